"""From an order for a SIKE build to its files, with every kernel verified."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from limbforge.build import Progress, build_verified
from limbforge.gen.hardware.core import FieldCore
from limbforge.gen.pipeline import Build
from limbforge.gen.targets import TARGETS
from limbforge.output import SIKE_MARK, is_sike_export, write_files
from limbforge.sike.hardware.host import check_exchange, sidh_source
from limbforge.sike.hardware.phases import SikePhases
from limbforge.sike.order import Order
from limbforge.sike.scheme import Scheme
from limbforge.sike.sources import BOARD, runtime_files
from limbforge.sike.strategy import Strategies, optimal

_SUFFIXES = (".c", ".h", ".S", ".ld", ".v", ".cpp")

# The deepest C frames are those of sidh.c's `make_public_key`, and of a walk below it.
_OWN_ELEMENTS = 11 + 4  # besides the multiples of the kernel
_OWN_WORDS = 160  # saved registers and small locals; also enough for SHAKE256 under kem.c
# Nothing bounds the frames that a C compiler gives to portable kernels; an optimiser needs this.
_PORTABLE_KERNEL_ELEMENTS = 64


@dataclass(frozen=True)
class Export:
    scheme: Scheme
    target: str
    core: str | None  # None for portable C
    fpu: bool
    files: Mapping[str, str]  # by relative path
    strategies: Strategies
    kernel_cycles: Mapping[str, int]  # modelled, by symbol, for the straight-line kernels
    hardware: FieldCore | None = None

    def write(self, folder: Path, *, force: bool = False) -> None:
        """Also removes what an earlier export left there, which would not link with this one."""
        paths = {folder / name: text for name, text in self.files.items()}
        write_files(paths, force=force)
        for path in {*folder.iterdir(), *(folder / BOARD).iterdir()} - set(paths):
            if path.suffix in _SUFFIXES and is_sike_export(path):
                path.unlink()


def export(order: Order, *, cc: str | None = None, progress: Progress | None = None) -> Export:
    scheme, specs = order.scheme, order.specs()
    # The verifier runs portable kernels as Arm code, which a compiler for the host cannot make.
    cc = cc if TARGETS[specs[0].target].isa else None
    phases = SikePhases(order, specs[0]) if order.is_for_hardware else None
    further = phases.further_routines if phases else None
    builds = [build_verified(s, cc=cc, progress=progress, further=further)[0] for s in specs]
    field, core = builds[0].field, builds[0].core
    strategies = phases.strategies if phases else _strategies(order, builds[0])
    target = field.target.name

    files = runtime_files(scheme, target, strategies, _wipe_bytes(scheme, strategies, builds[0]))
    if core:
        check_exchange(core)
        files["sidh.c"] = sidh_source(core)
    for build in builds:
        files |= {name: text for name, text in build.files.items() if name.endswith(_SUFFIXES)}
    manifests = {b.field.name: json.loads(b.files[f"{b.field.name}.json"]) for b in builds}
    files |= scheme.tables(manifests)
    heading = (
        f"{SIKE_MARK}: {scheme.title} for {target}. SIKE is broken: a test workload only. */\n"
    )
    return Export(
        scheme,
        target,
        field.core.name if field.target.isa else None,
        field.fpu,
        {name: heading + text for name, text in sorted(files.items())},
        strategies,
        {
            function.contract.symbol: function.cost.cycles
            for build in builds
            for function in build.functions.values()
            if function.is_straight
        },
        core,
    )


def _strategies(order: Order, build: Build) -> Strategies:
    scheme = order.scheme
    cycles = {name: function.cost.cycles for name, function in build.functions.items()}
    quadruple = 2 * cycles["twice"]
    return Strategies(
        order.strategy_a or optimal(scheme.parameters.e2 // 2, quadruple, cycles["push4"]),
        order.strategy_b
        or scheme.fixed_strategy_b
        or optimal(scheme.parameters.e3, cycles["triple"], cycles["push3"]),
    )


def _wipe_bytes(scheme: Scheme, strategies: Strategies, build: Build) -> int:
    """A bound on the stack that a public function uses below its own frame."""
    field, multiples = build.field, strategies.points_held
    elements = _OWN_ELEMENTS + 2 * multiples + scheme.extra_stack_elements
    if not field.target.isa:
        elements += _PORTABLE_KERNEL_ELEMENTS
    own = elements * 2 * field.layout.element.bytes
    own += (_OWN_WORDS + 2 * multiples) * field.target.word_bits // 8
    generated = max(function.cost.stack_bytes for function in build.functions.values())
    return (own + generated + 15) // 16 * 16
