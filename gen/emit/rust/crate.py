"""What a crate needs of a spec, and the crate's files."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from limbforge import templates
from limbforge.gen.algorithms.layouts.radix import trailing_zeros
from limbforge.gen.emit import describe
from limbforge.gen.emit.rust import constants
from limbforge.gen.emit.rust.backends import CrateBackend
from limbforge.gen.emit.rust.formulas import wrapped
from limbforge.gen.emit.rust.names import check_names, rust_type, value_name
from limbforge.gen.model.platform import Platform
from limbforge.gen.model.spec import AUTO, KernelSpec, Plan, Spec
from limbforge.gen.model.towers import FieldLevel, FieldValue
from limbforge.gen.program import offers
from limbforge.gen.program.offers import Offer
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import SpecError

CARGO_FILE = "Cargo.toml"

# In the order in which the `field!` macro takes them.
_OPERATIONS = (
    *("add", "sub", "neg", "mul", "sqr", "half", "mul_small", "inv", "sqrt", "is_square"),
    *("is_zero", "equal", "select", "from_bytes", "to_bytes"),
)
# Methods that a level has if the whole field offers them on it.
_MAPS = {
    "conj": ("conjugate", "Returns the conjugate over the field below."),
    "frobenius": ("frobenius", "Returns the p-th power."),
}


def backend_specs(specs: Sequence[Spec]) -> list[Spec]:
    """Return a spec for each Arm target among these, and then one for each size of word."""
    first = specs[0]
    check_names(first)
    if any(_interface(spec) != _interface(first) for spec in specs):
        raise SpecError("a crate holds one field", fix="generate each in a folder of its own")
    for spec in (spec for spec in specs if TARGETS[spec.target].is_hardware):
        raise SpecError(
            f"a crate cannot hold the target {spec.target}", fix="leave out --emit rust"
        )
    if len({spec.target for spec in specs}) < len(specs):
        raise SpecError("two specs have the same name and target", fix="leave one of them out")
    for kernel in (kernel for spec in specs for kernel in spec.kernels or ()):
        if kernel != KernelSpec(kernel.name):
            cause = f"a crate cannot give '{kernel.name}' a symbol or a contract of its own"
            raise SpecError(cause, kernel.place, "leave out the profile or the kernel block")
    given = {spec.target: spec for spec in specs}
    # Limbs are private to a crate, so portable code need not follow what was chosen for Arm.
    unchosen = replace(
        first, core=None, layout=AUTO, plan=Plan(), sqr=AUTO, pinned={}, platform=Platform()
    )
    chosen = [spec for spec in specs if TARGETS[spec.target].isa]
    chosen += [
        given.get(name) or replace(unchosen, target=name, montgomery_bits=None)
        for name, target in TARGETS.items()
        if not (target.isa or target.is_hardware)
    ]
    return [
        replace(spec, kernels=_kernels(first), platform=replace(spec.platform, has_fallback=False))
        for spec in chosen
    ]


def _interface(spec: Spec) -> tuple[object, ...]:
    return spec.name, spec.prime, spec.generator, spec.extensions, spec.structs, spec.formulas


def _kernels(spec: Spec) -> tuple[KernelSpec, ...]:
    """The traits need the same functions whatever `kernels` lists."""
    symbols = [f"{spec.name}_{formula.name}" for formula in spec.formulas]
    offered = offers.offers(spec.tower)
    return tuple(
        kernel
        for kernel in offers.usual_kernels(spec.tower, spec.name, symbols)
        if offered[kernel.name].operation in (*_OPERATIONS, *_MAPS)
    )


def render(backends: Sequence[CrateBackend], source: Mapping[str, object]) -> dict[str, str]:
    """Return each file's text by its path. `source` says how to ask for the crate again."""
    spec = backends[0].spec
    kernels = {kernel.name for kernel in spec.kernels or ()}

    def symbols(level: FieldLevel, operations: Sequence[str]) -> dict[str, str]:
        names = {operation: Offer(operation, level).name for operation in operations}
        return {key: f"{spec.name}_{name}" for key, name in names.items() if name in kernels}

    context = {
        "spec": spec,
        "name": spec.name,
        "levels": spec.tower.levels,
        "fp_bytes": -(-spec.prime.bit_length() // 8),
        "two_adicity": trailing_zeros(spec.prime - 1),
        "assembled": [backend for backend in backends if backend.field.target.isa],
        "source": {key: json.dumps(value, ensure_ascii=False) for key, value in source.items()},
        "operations": _OPERATIONS,
        "maps": _MAPS,
        "symbols": symbols,
        "formulas": [wrapped(formula) for formula in spec.formulas],
        "rust_type": rust_type,
        "value_name": value_name,
        "polynomial": describe.polynomial,
        "non_square": lambda level: _expression(level, constants.non_square(level)),
        "known_answers": constants.known_answers,
    }
    paths = (
        CARGO_FILE,
        *("src/lib.rs", "src/field.rs", "src/backend.rs", "src/backend/words.rs"),
        *("tests/arithmetic.rs", "tests/known_answers.txt"),
    )
    files = {
        path: templates.fill(f"rust/{path.rpartition('/')[2]}.j2", **context) for path in paths
    }
    for backend in backends:
        files[f"src/backend/{backend.module}.rs"] = backend.source()
        if backend.field.target.isa:
            assembly = backend.assembly_files()
            files |= {f"{backend.folder}/{name}": text for name, text in assembly.items()}
    return files


def _expression(level: FieldLevel, value: FieldValue) -> str:
    if level.below is None:
        return f"Fp::ONE.mul_small({value[0]})"
    parts = (f"c{i}: {_expression(level.below, x)}" for i, x in enumerate(level.split(value)))
    return f"{rust_type(level)} {{ {', '.join(parts)} }}"
