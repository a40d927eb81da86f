"""One kernel, through every stage: contract and plan -> IR -> machine code -> text."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple

from limbforge.gen.algorithms.looped.kernels import is_offered
from limbforge.gen.emit import assembly
from limbforge.gen.emit.portable.c import CWriter
from limbforge.gen.emit.portable.statements import constants_used, limb_rows, operations
from limbforge.gen.ir.program import CACHE, Callee, Program
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.spec import Plan
from limbforge.gen.program.field import Field
from limbforge.gen.program.lowering import build_program
from limbforge.gen.program.operations import OPERATIONS
from limbforge.gen.schedulers import backend, blocks
from limbforge.gen.schedulers.backend import Tuning
from limbforge.gen.schedulers.list_scheduler import Priorities
from limbforge.gen.schedulers.merging import merge_units
from limbforge.gen.schedulers.routine import Routine
from limbforge.gen.schedulers.shortening import shortened
from limbforge.gen.schedulers.spilling import SpillPolicy
from limbforge.gen.targets.core import CoreModel

Care = Literal["unscheduled", "quick", "thorough", "patient", "tireless"]

# How many instructions the local search may time, for each one of the code.
_BUDGETS: dict[Care, int] = {"thorough": 40, "patient": 400, "tireless": 2000}

# Below this many operations, saving a register may cost more than the scheduler gains from it.
SMALL_KERNEL = 160


@dataclass(frozen=True)
class Cost:
    """Model readings. For `--target c`, the number of operations stands in for cycles."""

    cycles: int  # one of many independent calls
    latency: int = 0  # one call on an empty pipeline
    stalls: int = 0  # read-after-write
    instructions: int = 0
    code_bytes: int = 0
    stack_bytes: int = 0
    floor: int = 0  # cycles of the busiest multiplier
    flash_stalls: int = 0  # those of `cycles` that it waits for flash
    footprint: int = 0  # the bytes of code that a call runs through
    saving_cycles: int = 0  # those of `cycles` that go to saving and restoring registers
    latency_beyond: int = 0  # what it takes beyond `cycles` if no call overlaps the next

    @property
    def time(self) -> float:
        """Some of a program's calls overlap and others wait, so this lies half way."""
        return self.cycles + self.latency_beyond / 2


class DataText(NamedTuple):
    """Read-only data as the output spells it. A file holds one copy for each label."""

    label: str
    name: str
    text: str
    size: int


class PrivateContract(NamedTuple):
    """The contract of a function that has the private calling convention."""

    contract: Contract
    held: Mapping[str, str]  # the registers of each argument that is not passed by a pointer
    clobbers: Sequence[str]


class LocalFunction(NamedTuple):
    """A subroutine that kernels share. A file holds one copy for each label."""

    label: str
    heading: str
    body: str
    cost: Cost
    constants: tuple[DataText, ...]
    table: str = ""  # the constants that lie before the label
    stated: PrivateContract | None = None  # without one, the verifier steps into it


@dataclass(frozen=True)
class CompiledFunction:
    contract: Contract
    body: str  # assembly from after the label to the return, or the statements of a C function
    cost: Cost
    plan: Plan = Plan()
    table: str = ""  # the constants that lie before the label
    manifest: dict[str, Any] | None = None  # further keys of its manifest entry
    constants: tuple[DataText, ...] = ()
    uses_fpu: bool = False  # it keeps words in floating-point registers
    is_straight: bool = False  # assembly with no call and no loop
    program: Program | None = None  # of portable code, to print it in another language
    readings: tuple[tuple[str, int], ...] = ()  # a product's cycles on each of the target's cores
    subroutines: tuple[LocalFunction, ...] = ()  # those that it calls, however deeply

    def as_callee(self, label: str, casts: tuple[str, ...] = ()) -> Callee:
        return callee_for(label, self.contract, self.cost, casts)


def callee_for(label: str, contract: Contract, cost: Cost, casts: tuple[str, ...] = ()) -> Callee:
    return Callee(
        label,
        cost.stack_bytes,
        cost.cycles,
        contract.returns,
        casts,
        cost.flash_stalls,
        cost.footprint,
        latency_beyond=cost.latency_beyond,
    )


def care_for(effort: int, contract: Contract) -> Care:
    """A conversion of bytes is as long as a product but seldom runs, so it gets less."""
    row = OPERATIONS.get(contract.operation)
    if row and row.on_words and row.schedules:
        effort = max(effort - 1, 0)
    cares: tuple[Care, ...] = ("quick", "thorough", "patient", "tireless")
    return cares[effort]


def score(field: Field, contract: Contract, plan: Plan, care: Care = "quick") -> float:
    """Return what a search compares plans by. It skips the work that cannot change that."""
    program = build_program(field, contract, plan)
    if field.target.isa is None:
        return operations(program)
    return _lower(field, program, plan, care).score


def compile_routine(field: Field, contract: Contract, plan: Plan, care: Care) -> Routine:
    return lower_program(field, build_program(field, contract, plan), plan, care)


def lower_program(field: Field, program: Program, plan: Plan, care: Care) -> Routine:
    routine = _lower(field, program, plan, care)
    is_final = field.platform.wait_states or not program.is_one_block
    return routine if is_final else shortened(routine, _conditions(field))


def _conditions(field: Field) -> CoreModel:
    platform = field.platform
    return replace(field.core, wait_states=platform.wait_states, saves_bytes=platform.is_small)


def _lower(field: Field, program: Program, plan: Plan, care: Care) -> Routine:
    """Its score is final, but a kernel's encodings may not be chosen yet."""
    assert field.target.isa
    isa = field.target.isa.fitted_to(field.platform)
    core = _conditions(field)
    program, _ = _with_subroutines(field, program, care)
    selected, tunings = backend.select(program, isa), partial(_tunings, field, plan, care)
    if program.has_two_streams:
        selected = replace(selected, code=merge_units(selected.code, core))
    budget = _BUDGETS.get(care, 0)
    if program.is_one_block:
        return backend.lower(selected, isa, core, tunings(len(selected.code)), budget=budget)
    return blocks.lower(selected, isa, core, tunings, budget)


def _with_subroutines(
    field: Field, program: Program, care: Care
) -> tuple[Program, list[LocalFunction]]:
    """Compile the local subroutines that it calls. Return it with their labels and costs."""
    compiled: dict[str, LocalFunction] = {}
    code = []
    for ins in program.code:
        if (callee := ins.callee) and callee.body:
            label = f"{field.name}_{callee.label}_loop_local"
            if label not in compiled:
                compiled |= {each.label: each for each in _subroutine(field, label, callee, care)}
            cost = compiled[label].cost
            known = replace(
                callee,
                label=label,
                stack_bytes=cost.stack_bytes,
                cycles=cost.cycles,
                flash_stalls=cost.flash_stalls,
                footprint=cost.footprint,
            )
            ins = replace(ins, callee=known)
        code.append(ins)
    return replace(program, code=code), list(compiled.values())


_SUBROUTINES: dict[tuple[object, ...], list[LocalFunction]] = {}


def _subroutine(field: Field, label: str, callee: Callee, care: Care) -> list[LocalFunction]:
    """Return it after those that it calls. Every kernel asks for the same few, so they are kept."""
    body, core = callee.body, field.core
    assert body
    # It is short, it runs in loops, and even a rare kernel's copy may be the one that all call.
    care = "patient" if care in ("quick", "thorough") else care
    key = (
        label,
        field.layout.p,
        field.target.name,
        core.name,
        bool(core.rivals),
        field.fpu,
        field.platform,
        care,
    )
    if key not in _SUBROUTINES:
        routine = lower_program(field, body, Plan(), care)
        heading = f"({', '.join(body.arguments)}): {callee.promise}"
        own = LocalFunction(
            label, heading, assembly.body(routine), cost_of(routine), constants_of(routine)
        )
        _SUBROUTINES[key] = [*_with_subroutines(field, body, care)[1], own]
    return _SUBROUTINES[key]


def constants_of(routine: Routine) -> tuple[DataText, ...]:
    return tuple(
        DataText(each.label, each.name, assembly.data(each, routine.isa.word_bytes), len(each.data))
        for each in routine.fitted.constants.values()
    )


def uses_fpu(routine: Routine) -> bool:
    return any(ins.address and ins.address.region == CACHE for ins in routine.code)


def _tunings(
    field: Field, plan: Plan, care: Care, length: int, *, is_hot: bool = False
) -> list[Tuning]:
    """Return the back end's settings to try, the likeliest first."""
    if field.target.is_microcontroller:  # short latencies: mostly loads and stores are at stake
        caches = [False, True] if field.fpu and not field.platform.is_small else [False]
        asked = [dict(t.options).get("cache") for t in (*plan.mul.walk(), *plan.reduce.walk())]
        if any(asked):
            caches = ["fpu" in asked]
        tunings = [
            Tuning(SpillPolicy(inline, cache, reserve), Priorities(window=12))
            for cache, reserve, inline in product(caches, (1, 0), (False, True))
        ]
    else:
        policy = SpillPolicy()
        tunings = [
            Tuning(policy, Priorities(window=64)),
            Tuning(policy, Priorities(window=64, critical_first=True)),
            Tuning(policy, Priorities(window=24)),
            Tuning(policy, None),
        ]
    if care in ("patient", "tireless"):  # a longer reach gains about 1% on some kernels
        tunings += [
            replace(tuning, priorities=replace(each, window=each.window * stretch // 3))
            for stretch in (4, 6)
            for tuning in tunings
            if (each := tuning.priorities)
        ]
    if length < SMALL_KERNEL:
        tunings = [replace(tuning, spare=spare) for spare in (0, 1, 2, 4) for tuning in tunings]
    if care == "unscheduled":
        return [replace(tunings[0], priorities=None)]
    return tunings if care in _BUDGETS or is_hot else tunings[:1]


def cost_of(routine: Routine) -> Cost:
    timeline = routine.timeline
    return Cost(
        timeline.cycles,
        timeline.latency,
        timeline.stalls,
        assembly.instruction_count(routine),
        assembly.code_bytes(routine),
        routine.stack_bytes + routine.callee_stack_bytes,
        routine.floor,
        timeline.flash_stalls,
        assembly.footprint(routine),
        routine.saving_cycles,
        max(timeline.latency - timeline.cycles, 0) + round(routine.chain_waits),
    )


def compile_function(field: Field, contract: Contract, plan: Plan, care: Care) -> CompiledFunction:
    program = build_program(field, contract, plan)
    return _compile(field, contract, program, plan, care)


def compile_program(
    field: Field,
    contract: Contract,
    program: Program,
    care: Care = "quick",
    plan: Plan | None = None,
) -> CompiledFunction:
    """Its cycles and its stack include its callees'. Raises `Unfit` if its frame is too large."""
    return _compile(field, contract, program, plan or Plan(), care)


def compile_to_c(
    field: Field, contract: Contract, program: Program, plan: Plan
) -> CompiledFunction:
    writer = CWriter(field, contract, program)
    constants = tuple(
        DataText(
            writer.constant_name(each),
            each.name,
            limb_rows(each, writer.limb_bytes),
            len(each.data),
        )
        for each in constants_used(program)
    )
    cost = Cost(operations(program))
    return CompiledFunction(
        contract, writer.body(), cost, plan, constants=constants, program=program
    )


def _compile(
    field: Field,
    contract: Contract,
    program: Program,
    plan: Plan,
    care: Care,
) -> CompiledFunction:
    isa = field.target.isa
    if isa is None:
        return compile_to_c(field, contract, program, plan)
    routine = lower_program(field, program, plan, care)
    body, table = assembly.body(routine), assembly.table(routine)
    is_product = contract.operation == "mul"
    return CompiledFunction(
        contract,
        body,
        cost_of(routine),
        plan,
        table,
        constants=constants_of(routine),
        subroutines=tuple(_with_subroutines(field, program, care)[1]),
        uses_fpu=uses_fpu(routine),
        readings=_readings(field, routine) if is_product and program.is_one_block else (),
        is_straight=not any(ins.op in ("call", "loop") for ins in program.code),
    )


def _readings(field: Field, routine: Routine) -> tuple[tuple[str, int], ...]:
    cores = field.target.cores if field.target.blend else {}
    return tuple(
        (
            name,
            (
                routine.timeline if name == field.core.name else backend.timeline_on(routine, core)
            ).cycles,
        )
        for name, core in cores.items()
    )


def totals(functions: Collection[CompiledFunction]) -> tuple[int, int]:
    """Return the bytes of assembly and constants, without padding, and the deepest stack."""
    local = {each.label: each for function in functions for each in function.subroutines}
    pieces: list[CompiledFunction | LocalFunction] = [*functions, *local.values()]
    copies = [data for piece in pieces for data in piece.constants]
    shared = {data.label: data.size for data in copies}
    code = sum(piece.cost.code_bytes for piece in pieces) - sum(data.size for data in copies)
    deepest = max((function.cost.stack_bytes for function in functions), default=0)
    return max(code + sum(shared.values()), 0), deepest


def estimate(field: Field, contract: Contract, plan: Plan) -> float:
    """Return the cycles by which a formula chooses among kernels. Small code takes only loops."""
    if field.platform.is_small and not is_offered(contract, field.layout.p):
        raise Unfit(f"'{contract.operation}' is not offered to small code")
    if field.target.isa is None:
        return len(build_program(field, contract, plan).code)
    return score(field, contract, plan, "unscheduled")
