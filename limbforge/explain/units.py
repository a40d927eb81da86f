"""What each unit of a core does in each cycle of a function."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from limbforge import templates
from limbforge.bench.hardware import description, multiplier_load
from limbforge.gen.emit import describe
from limbforge.gen.hardware.core import CoreFunction, FieldCore
from limbforge.gen.hardware.microcode import call_note, with_callees
from limbforge.gen.hardware.routines import MicroBlock, MicroCall, MicroOperation, Microroutine
from limbforge.gen.hardware.units import CoreUnit, Datapath
from limbforge.gen.model.spec import Spec
from limbforge.gen.pipeline import build_core
from limbforge.reading.errors import Place, SpecError
from limbforge.reading.text import suggest

CORE_STAGES = ("steps",)
MOST_BLOCKS_DRAWN = 12  # of one routine; a long power has hundreds, which the listing shows

_READS, _WRITES = "memory, reading", "memory, writing"


class UnitSpell(NamedTuple):
    row: str
    kind: str  # a class of the page's style
    start: int
    cycles: int
    note: str


@dataclass(frozen=True)
class CoreSubject:
    spec: Spec
    core: FieldCore
    function: CoreFunction

    @classmethod
    def choose(cls, spec: Spec, name: str) -> CoreSubject:
        core = build_core(spec).core
        assert core
        functions = {function.contract.name: function for function in core.functions}
        if name not in functions:
            cause = f"the core of {spec.name} has no function '{name}'"
            raise SpecError(cause, Place("--kernel"), suggest(name, functions))
        return cls(spec, core, functions[name])

    def dump(self, stage: str) -> str:
        if stage not in CORE_STAGES:
            cause = f"a core's function has no stage '{stage}'"
            raise SpecError(cause, Place("--stage"), suggest(stage, CORE_STAGES))
        routines = with_callees([self.function.routine])
        return "\n".join("".join(_listing(each, self.core.datapath)) for each in routines)

    def page(self) -> str:
        field, datapath, routine = self.core.field, self.core.datapath, self.function.routine
        blocks = {
            each: [part for part in each.parts if isinstance(part, MicroBlock)]
            for each in with_callees([routine])
        }
        return templates.fill(
            "explain/core.html.j2",
            spec=self.spec,
            field=field,
            function=self.function,
            prototype=describe.prototype(field, self.function.contract),
            contract=describe.contract_lines(field, self.function.contract),
            description=description(self.core),
            load=multiplier_load(self.core, routine.products, routine.cycles),
            rows=_rows(datapath),
            charts={
                each: [[*_spells(block, datapath)] for block in own[:MOST_BLOCKS_DRAWN]]
                for each, own in blocks.items()
            },
            undrawn={each: len(own[MOST_BLOCKS_DRAWN:]) for each, own in blocks.items()},
            dumps={stage: self.dump(stage) for stage in CORE_STAGES},
        )


def _multiplier_row(unit: int, stage: int) -> str:
    return f"multiplier {unit}, product {stage}"


def _rows(datapath: Datapath) -> list[str]:
    timing = datapath.timing(CoreUnit.MULTIPLIER)
    products = [_multiplier_row(u, s) for u in range(timing.units) for s in range(timing.stages)]
    return [*products, CoreUnit.ADDER.value, CoreUnit.RESOLVER.value, _READS, _WRITES]


def _row(operation: MicroOperation, datapath: Datapath) -> str:
    unit = operation.opcode.unit
    if unit is CoreUnit.MULTIPLIER:
        return _multiplier_row(operation.unit, operation.read % datapath.timing(unit).stages)
    return str(unit.value)


def _spells(block: MicroBlock, datapath: Datapath) -> Iterator[UnitSpell]:
    for each in block.operations:
        unit, note = each.opcode.unit, f"cycles {each.read} to {each.write}: {each.note}"
        kind = "scalar-mul" if unit is CoreUnit.MULTIPLIER else "vector"
        yield UnitSpell(_row(each, datapath), kind, each.read, datapath.timing(unit).busy, note)
        yield UnitSpell(_READS, "memory", each.read, 1, note)
        yield UnitSpell(_WRITES, "memory", each.write, 1, note)


def _listing(routine: Microroutine, datapath: Datapath) -> Iterator[str]:
    yield f"{routine.name}: {routine.cycles} cycles\n"
    yield f"{'read':>8}{'write':>8}  unit\n"
    start = 0
    for part in routine.parts:
        if isinstance(part, MicroCall):
            yield f"{start:8}{'':8}  {CoreUnit.SEQUENCER.value:<25}{call_note(part)}\n"
        else:
            for each in part.operations:
                times = f"{start + each.read:8}{start + each.write:8}"
                yield f"{times}  {_row(each, datapath):<25}{each.note}\n"
        start += part.cycles
