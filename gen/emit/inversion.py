"""Compiles `inv` or `is_square` by divsteps, and chooses between that and a power."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from limbforge.gen.algorithms.divsteps.inverse import CALLS, IN_THE_LOOP
from limbforge.gen.emit import kernels
from limbforge.gen.emit.kernels import CompiledFunction
from limbforge.gen.emit.programs import CompiledProgram, callee_of
from limbforge.gen.model.contracts import Contract
from limbforge.gen.program.field import Field
from limbforge.gen.program.inversion import DivstepProgram
from limbforge.gen.program.notes import StepNote


def compile_divsteps(field: Field, contract: Contract, care: kernels.Care) -> list[CompiledProgram]:
    """Return the helpers, and then the function itself."""
    whole, helpers, notes = DivstepProgram(field, contract), {}, []
    for role, own in whole.helper_contracts().items():
        program = whole.helper_program(role, own)
        function = kernels.compile_program(
            field, own, program, care if role in IN_THE_LOOP else "quick"
        )
        if role == IN_THE_LOOP[0]:
            notes.append(_note("repeat", f"repeat {whole.state.batches} times", 0))
        note = _note(role, CALLS[role], function.cost.cycles)
        notes.append(_note(role, CALLS[role], note.cycles, depth=int(role in IN_THE_LOOP)))
        function = replace(function, manifest={"helper": True})
        helpers[role] = CompiledProgram(**vars(function), notes=[note])
    program = whole.program({role: callee_of(field, each) for role, each in helpers.items()})
    function = kernels.compile_program(field, contract, program)
    symbols = frozenset(helper.contract.symbol for helper in helpers.values())
    return [*helpers.values(), CompiledProgram(**vars(function), notes=notes, callees=symbols)]


def _note(operation: str, equation: str, cycles: float, depth: int = 0) -> StepNote:
    return StepNote(operation, equation, bounds="", is_loose=False, cycles=cycles, depth=depth)


def divsteps_or_power(
    field: Field,
    by_divsteps: Sequence[CompiledFunction],
    power: CompiledFunction,
    rejected: Collection[str],
) -> Sequence[CompiledFunction]:
    """Return the power, or the functions that take its place if none of them was `rejected`."""
    if any(function.contract.symbol in rejected for function in by_divsteps):
        return [power]
    if field.platform.is_small:  # the products that a power calls are there in any case
        wins = kernels.totals(by_divsteps)[0] < power.cost.code_bytes
    else:
        wins = by_divsteps[-1].cost.cycles < power.cost.cycles
    return by_divsteps if wins else [power]
