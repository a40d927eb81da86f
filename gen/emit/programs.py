"""A program that is made of calls, from its placed steps to its text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from limbforge.gen.emit import assembly, describe, kernels, statements
from limbforge.gen.emit.inlined import as_one_block
from limbforge.gen.emit.kernels import CompiledFunction
from limbforge.gen.emit.private_calls import PrivateCalls
from limbforge.gen.ir.program import Callee
from limbforge.gen.model.errors import Unfit
from limbforge.gen.program.field import Field
from limbforge.gen.program.linking import CallSite, LinkedProgram, Linker
from limbforge.gen.program.lowering import lower_steps
from limbforge.gen.program.notes import StepNote
from limbforge.gen.program.operations import stated_as
from limbforge.gen.program.storage import PlacedStep
from limbforge.reading.errors import SpecError

LEAST_GAIN = 0.03  # inlining and private copies take more flash, so they must save this much
LONGEST_QUOTED_FORMULA = 80  # lines; a longer one is followed more easily by its steps' notes


@dataclass(frozen=True)
class CompiledProgram(CompiledFunction):
    """Its cost includes its callees' cycles and stack, but not their code."""

    notes: Sequence[StepNote] = ()
    callees: frozenset[str] = frozenset()  # their symbols
    postpones: bool = False  # it is one block, in which some values are only partly reduced

    @property
    def at_stake(self) -> set[str]:
        """The symbols that, if they stay unproved, are a reason to build it from plain calls."""
        copies = {each.label for each in self.subroutines if each.stated}
        return {self.contract.symbol, *copies} if copies or not self.callees else set()


def local_label(symbol: str) -> str:
    """Return the name by which the file calls one of its own functions, past any interposing."""
    return f"{symbol}_local"


def callee_of(field: Field, function: CompiledFunction) -> Callee:
    target = function.contract
    if field.target.isa:
        return function.as_callee(local_label(target.symbol))
    casts = tuple(describe.parameter_type(field, argument) for argument in target.arguments)
    return function.as_callee(target.symbol, casts)


def compile_linked(
    linker: Linker,
    linked: LinkedProgram,
    built: Mapping[str, CompiledFunction],
    care: kernels.Care,
    *,
    may_inline: bool,
    may_postpone: bool,
) -> CompiledProgram:
    """`built` holds every function that it calls, by name.

    With `may_inline`, the model chooses among plain calls, private calls and one block.
    """
    field, contract, formula = linker.field, linked.contract, linked.formula
    by_label: dict[str, CompiledFunction] = {}

    @cache
    def callee(name: str) -> Callee:
        result = callee_of(field, built[name])
        by_label[result.label] = built[name]
        return result

    def call(placed: PlacedStep) -> tuple[CallSite, Callee]:
        site = linker.call_site(placed.step, placed.variant)
        return site, callee(site.contract.name)

    try:
        program, notes = lower_steps(field, linked, call)
        function = kernels.compile_program(field, contract, program)
    except Unfit as error:
        cause = f"'{contract.name}' cannot be built: {error}"
        raise SpecError(
            cause, None if formula.is_library else formula.place, "split it in two"
        ) from error
    called = {each.contract.symbol for each in by_label.values()}
    postpones = False
    if may_inline and field.target.isa:
        plain, choice = function.cost, PrivateCalls(field, contract, program, by_label, care)
        goal = (1 - LEAST_GAIN) * plain.time
        block = as_one_block(linker, linked, built, care, may_postpone=may_postpone)
        if block and block.function.cost.time < goal:
            function, called, goal = block.function, set(), block.function.cost.time
            postpones = block.postpones
        # The library's formulas are compact only to spare the large fused kernels.
        is_compact = (formula.compact and not formula.is_library) or field.platform.is_small
        if is_compact:
            copies = choice.smallest(plain)
        else:
            copies = choice.fastest(plain, goal, is_library=formula.is_library)
        if copies:
            function, postpones = choice.compiled(copies), False
            called = {f.contract.symbol for label, f in by_label.items() if label not in copies}

            def private_call(placed: PlacedStep) -> tuple[CallSite, Callee]:
                site, public = call(placed)
                return site, copies[public.label].use.callee if public.label in copies else public

            _, notes = lower_steps(field, linked, private_call)  # with the copies' cycles
    quoted = formula.text if len(formula.text) <= LONGEST_QUOTED_FORMULA else ()
    heading = [assembly.commented("", line) for line in (*quoted, "In steps:")] if quoted else []
    stated = statements.manifest_keys(formula) if stated_as(contract) == "formula" else None
    function = replace(function, body="\n".join([*heading, function.body]), manifest=stated)
    return CompiledProgram(
        **vars(function), notes=notes, callees=frozenset(called), postpones=postpones
    )
