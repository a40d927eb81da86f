"""Takes one kernel's IR to scheduled machine code in registers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from limbforge.gen.ir.program import BARRIERS, ConstantData, Form, Instruction, Kind, Program
from limbforge.gen.schedulers.assignment import assign
from limbforge.gen.schedulers.coalescing import coalesce
from limbforge.gen.schedulers.dependencies import Dependencies
from limbforge.gen.schedulers.handover import handed_over, in_place, last_moves
from limbforge.gen.schedulers.list_scheduler import Priorities, schedule
from limbforge.gen.schedulers.pairing import pair_accesses
from limbforge.gen.schedulers.pipeline import (
    MicroOp,
    Timeline,
    independent_cycles,
    multiplier_floor,
    simulate,
)
from limbforge.gen.schedulers.pressure import PressureGuard
from limbforge.gen.schedulers.refinement import Refinement
from limbforge.gen.schedulers.routine import Routine as Routine
from limbforge.gen.schedulers.shortening import shortened
from limbforge.gen.schedulers.spilling import POINTER, Fitted, SpillPolicy, Surroundings, fit
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import FrameLine, FrameUse, Isa, RegisterFile

ALL = 32


@dataclass(frozen=True)
class Tuning:
    spilling: SpillPolicy
    priorities: Priorities | None = None  # None leaves the code unscheduled
    spare: int = ALL  # registers that the scheduler may use beyond those that the code needs


class _Fitting(NamedTuple):
    fitted: Fitted
    files: Mapping[Kind, RegisterFile]
    graph: Dependencies


def select(program: Program, isa: Isa) -> Program:
    code = []
    for ins in program.code:
        if ins.op in BARRIERS or ins.variable:
            code.append(ins)
        elif ins.op == "advance":
            (distance,) = ins.immediates
            code.append(ins.derive(isa.advance(distance), ins.outs, ins.ins, abs(distance)))
        elif ins.address:
            code.append(ins.derive(isa.store(ins.ins[0].kind, ins.address), (), ins.ins))
        elif ins.op == "result" and ins.immediates:  # the epilogue puts them in those registers
            code.append(ins.derive(Form("", "alu", encoded=()), (), ins.ins, *ins.immediates))
        elif ins.op == "result":
            code.append(ins.derive(isa.result(), (), ins.ins))
        else:
            code += isa.select(ins)
    return replace(program, code=code)


def lower(
    program: Program,
    isa: Isa,
    core: CoreModel,
    tunings: Iterable[Tuning],
    surroundings: Surroundings | None = None,
    budget: int = 0,
) -> Routine:
    """Return the fastest routine that any of the tunings gives for a block of selected code.

    With `surroundings` it is a part of a larger function, and gets no frame of its own. The local
    search may time `budget` instructions for each one of the code.
    """
    is_whole = surroundings is None
    surroundings = surroundings or Surroundings.on_entry(program, isa)
    orders = _different_orders(program, isa, core, tunings, surroundings, is_whole=is_whole)
    routines = (_finish(*fitting, order, isa, core, is_whole=is_whole) for fitting, order in orders)
    best = min(routines, key=lambda routine: routine.score)
    if budget:
        refined = _refined(best, program, core, budget * len(best.code), is_whole=is_whole)
        best = min(refined, best, key=lambda routine: routine.score)
    return _coalesced(best, core) if surroundings.occupied else best


def _different_orders(
    program: Program,
    isa: Isa,
    core: CoreModel,
    tunings: Iterable[Tuning],
    surroundings: Surroundings,
    *,
    is_whole: bool,
) -> Iterator[tuple[_Fitting, Sequence[int]]]:
    """Yield what each tuning gives, unless an earlier one has given the same."""
    fittings: dict[SpillPolicy, _Fitting] = {}
    scheduled: set[tuple[SpillPolicy, Priorities, tuple[int, ...]]] = set()
    given: set[tuple[SpillPolicy, tuple[int, ...]]] = set()
    for tuning in tunings:
        policy, with_table = tuning.spilling, replace(tuning.spilling, inline_constants=False)
        if with_table in fittings and not fittings[with_table].fitted.table:
            policy = with_table  # there is no constant to inline
        if policy not in fittings:
            fitted, files = _fit(program, isa, policy, surroundings)
            _place_constants(fitted, program, isa, may_have_pool=is_whole)
            graph = Dependencies(fitted.code, core, program.overlaps)
            fittings[policy] = _Fitting(fitted, files, graph)
        fitted, files, graph = fittings[policy]
        order = tuple(range(len(fitted.code)))
        if tuning.priorities:
            pressure = PressureGuard(fitted.code, files, fitted.incoming, tuning.spare)
            problem = policy, tuning.priorities, tuple(pressure.limit.values())
            if problem in scheduled:  # more spare registers than there are
                continue
            scheduled.add(problem)
            order = tuple(schedule(graph, pressure, core, tuning.priorities))
        if (policy, order) not in given:
            given.add((policy, order))
            yield fittings[policy], order


def _coalesced(part: Routine, core: CoreModel) -> Routine:
    code, fixed = coalesce(part.code, list(part.fitted.incoming))
    if not fixed:
        return part
    fitted, graph = replace(part.fitted, code=code, fixed=fixed), Dependencies(code, core, ())
    return _finish(fitted, part.files, graph, range(len(code)), part.isa, core, is_whole=False)


def _refined(
    routine: Routine, program: Program, core: CoreModel, budget: int, *, is_whole: bool
) -> Routine:
    isa, files, fitted = routine.isa, routine.files, routine.fitted
    copies = {ins: replace(ins) for ins in routine.code}
    search = Refinement(list(copies.values()), isa, files, fitted.incoming, program.overlaps)
    code = search.run(core, budget)
    graph = Dependencies(code, core, program.overlaps)
    result = _finish(
        replace(fitted, code=code), files, graph, range(len(code)), isa, core, is_whole=is_whole
    )
    remaining = set(code)
    baseline = [copies[ins] for ins in fitted.code if copies[ins] in remaining]
    return replace(result, fitted=replace(fitted, code=baseline))


def _fit(
    program: Program, isa: Isa, policy: SpillPolicy, surroundings: Surroundings
) -> tuple[Fitted, Mapping[Kind, RegisterFile]]:
    for far in (False, True):
        files = isa.register_files(program.code, far)
        files[Kind.WORD] = files[Kind.WORD].without(surroundings.occupied)
        fitted = fit(program, isa, files, policy, surroundings)
        if not any(isa.is_far(ins) for ins in fitted.code):
            break
    return pair_accesses(fitted, isa, files, program.overlaps), files


def _place_constants(fitted: Fitted, program: Program, isa: Isa, *, may_have_pool: bool) -> None:
    """Give the pointers to constants their instructions. A pool must lie near the one it has."""
    sizes = [isa.value_bytes(value.kind) for value in fitted.table]
    data = b"".join((v.const or 0).to_bytes(size, "little") for v, size in zip(fitted.table, sizes))
    names = (value.name for value in fitted.table)
    table = ConstantData(data, "a kernel's constants", tuple(zip(sizes, names)))
    for ins in fitted.code:
        if ins.form is not POINTER:
            continue
        target = ins.outs[0].points_to
        if target is None and isa.pool_pointer and may_have_pool:
            ins.form, fitted.pool = isa.pool_pointer, table
        elif constant := program.constants.get(target.region) if target else table:
            ins.form = isa.linkage.point_at_data("{o0}", constant.label, 0)
            fitted.constants[constant.label] = constant


def _finish(
    fitted: Fitted,
    files: Mapping[Kind, RegisterFile],
    graph: Dependencies,
    order: Sequence[int],
    isa: Isa,
    core: CoreModel,
    *,
    is_whole: bool,
) -> Routine:
    code = [fitted.code[at] for at in order]
    registers = assign(code, files, fitted.incoming, fixed=fitted.fixed)
    if results := handed_over(code):
        taken = {number for value, number in registers.items() if value.kind is Kind.WORD}
        registers = in_place(code, registers, sorted({*taken, *results}))
    used = {(value.kind, number) for value, number in registers.items()}
    words = [number for kind, number in used if kind is Kind.WORD]
    vectors = [d for kind, n in used if kind > Kind.FLAG for d in isa.vector_registers(kind, n)]
    use = FrameUse({*words, *results}, {*vectors}, fitted.spill_bytes, is_private=fitted.is_private)
    prologue, epilogue, stack_bytes = isa.linkage.frame(use) if is_whole else ([], [], 0)
    sources = {number: registers[value] for number, value in results.items()}
    epilogue = last_moves(sources, isa.linkage) + epilogue
    operations, issue = _operations(code, graph, order, (prologue, epilogue), isa, core)
    timeline, floor = simulate(operations, core), multiplier_floor(operations)
    routine = Routine(
        isa,
        fitted,
        code,
        files,
        registers,
        prologue,
        epilogue,
        stack_bytes,
        timeline,
        issue,
        floor,
        use,
    )
    rivals = [(timeline_on(routine, rival), weight) for rival, weight in core.rivals]
    saving = _saving_cycles(use, isa, core) if is_whole else 0
    routine = replace(routine, rivals=tuple(rivals), saving_cycles=saving)
    # Wait states make bytes cost cycles, so they must be known before routines are compared.
    return shortened(routine, core) if core.wait_states else routine


def _saving_cycles(use: FrameUse, isa: Isa, core: CoreModel) -> int:
    def cycles(frame_use: FrameUse) -> int:
        prologue, epilogue, _ = isa.linkage.frame(frame_use)
        return independent_cycles([t for line in prologue + epilogue for t in line.timings], core)

    return max(cycles(use) - cycles(replace(use, is_private=True)), 0)


def timeline_on(routine: Routine, core: CoreModel) -> Timeline:
    """Read a single block on any core, with arguments that do not overlap."""
    code, frame = routine.code, (routine.prologue, routine.epilogue)
    graph = Dependencies(code, core, ())
    operations, _ = _operations(code, graph, range(len(code)), frame, routine.isa, core)
    return simulate(operations, core)


def rough_timeline(program: Program, isa: Isa, core: CoreModel) -> Timeline:
    """Time one block of IR as it stands: with no load, no spill and no frame."""
    code = select(program, isa).code
    graph = Dependencies(code, core, ())
    operations, _ = _operations(code, graph, range(len(code)), ((), ()), isa, core)
    return simulate(operations, core)


def _operations(
    code: Sequence[Instruction],
    graph: Dependencies,
    order: Sequence[int],
    frame: tuple[Sequence[FrameLine], Sequence[FrameLine]],
    isa: Isa,
    core: CoreModel,
) -> tuple[list[MicroOp], list[int]]:
    """Also return the first operation of each instruction. `order` places each in `graph`."""

    def untracked(names: Iterable[str]) -> list[MicroOp]:
        return [(name, core.timing(name), ()) for name in names]

    prologue, epilogue = ([name for line in lines for name in line.timings] for lines in frame)
    operations = untracked(prologue)
    first: dict[int, int] = {}
    for at, ins in zip(order, code):
        assert ins.form
        count = len(ins.form.sizes)
        if ins.address and isa.is_far(ins):
            operations += untracked(["alu"] * (len(isa.sizes(ins)) - count))
        first[at] = len(operations)
        before = []
        for source, wait in graph.before[at]:
            before.append((first[source], wait))
        operations += [(graph.classes[at], graph.timings[at], before)] * count
    return operations + untracked(epilogue), list(first.values())
