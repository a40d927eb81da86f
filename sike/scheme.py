"""A scheme: everything that `limbforge sike` needs to know to export one KEM."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from limbforge.gen.model.spec import KernelSpec
from limbforge.sike.parameters import Basis, Parameters, basis_a, basis_b
from limbforge.sike.strategy import Strategy

FIELD = "sike_gf"  # the name that runtime_c/field.h expects
Manifests = Mapping[str, Mapping[str, Any]]  # by field name

CORE_SOURCES = (
    *("field.h", "kem.h", "api.c"),
    *(f"{stem}.{kind}" for stem in ("curve", "isogeny", "secret", "shake") for kind in "hc"),
)
CORE_KERNELS = tuple(
    f"fp2_{name}"
    for name in (
        *("add", "sub", "mul", "sqr", "inv", "half", "copy", "cswap"),
        *("set_small", "from_bytes", "to_bytes"),
    )
)


@dataclass(frozen=True)
class ExtraField:
    """A further prime field, or ring of odd modulus, that a scheme's C computes in."""

    name: str
    modulus: int
    modulus_text: str
    kernels: tuple[KernelSpec, ...]


def _no_tables(_: Manifests) -> dict[str, str]:
    return {}


@dataclass(frozen=True)
class Scheme:
    name: str
    parameters: Parameters
    basis_a: Basis
    basis_b: Basis
    public_key_bytes: int
    secret_key_bytes: int
    ciphertext_bytes: int
    sources: tuple[str, ...]  # below runtime_c/; they are exported into one flat folder
    kernels: tuple[str, ...] = CORE_KERNELS  # what the C calls in FIELD, besides formulas
    # In specs/formulas/. A formula replaces the one of its name in an earlier file.
    formula_files: tuple[str, ...] = ("sike.limb",)
    is_affine: bool = False  # whether the isogenies keep the curve's C at 1
    extra_fields: tuple[ExtraField, ...] = ()
    tables: Callable[[Manifests], dict[str, str]] = _no_tables  # generated files: name to text
    fixed_strategy_b: Strategy | None = None  # where the known answers depend on it
    extra_stack_elements: int = 0  # Fp2 elements of stack to wipe, beyond what plain SIDH uses
    line_ending: str = "\r\n"  # of the known-answer file

    @property
    def title(self) -> str:
        """The name, with the form of the isogenies unless that is the usual one."""
        return f"{self.name} with affine isogenies" if self.is_affine else self.name


def with_affine_isogenies(scheme: Scheme) -> Scheme:
    """The same keys and answers, from formulas that invert once at each step."""
    return replace(
        scheme, formula_files=(*scheme.formula_files, "sike_affine.limb"), is_affine=True
    )


def on_a_core(scheme: Scheme) -> Scheme:
    """The same keys and answers from hardware, whose microcode holds the formulas and the walks."""
    for_software = ("curve.h", "curve.c", "isogeny.h", "isogeny.c", "sidh.c")
    sources = tuple(source for source in scheme.sources if source not in for_software)
    # secret.c calls these two, to overwrite what the units last held.
    return replace(scheme, sources=sources, kernels=("fp2_mul", "fp2_sqr"), formula_files=())


def plain(name: str, parameters: Parameters) -> Scheme:
    public_key_bytes = 6 * parameters.fp_bytes
    scalar_bytes = (parameters.secret_bits_b + 7) // 8
    return Scheme(
        name,
        parameters,
        basis_a(parameters),
        basis_b(parameters),
        public_key_bytes,
        secret_key_bytes=parameters.message_bytes + scalar_bytes + public_key_bytes,
        ciphertext_bytes=public_key_bytes + parameters.message_bytes,
        sources=(*CORE_SOURCES, "sidh.h", "sidh.c", "kem.c"),
    )
