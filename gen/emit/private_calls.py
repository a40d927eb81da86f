"""Private copies of kernels, and the choice of those that a program is better off calling."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from limbforge.gen.emit import assembly, kernels
from limbforge.gen.emit.kernels import CompiledFunction, Cost, LocalFunction
from limbforge.gen.ir.private import (
    Holding,
    PrivateCallee,
    can_hold,
    private_kernel,
    with_private_calls,
)
from limbforge.gen.ir.program import Program
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.spec import Plan
from limbforge.gen.program.field import Field
from limbforge.gen.program.lowering import build_program, runs_in_lanes
from limbforge.gen.program.operations import OPERATIONS
from limbforge.gen.schedulers.dependencies import through_memory
from limbforge.gen.schedulers.pipeline import independent_cycles

FEWEST_CALLS = 2  # for a single call, the saving of registers would only move to the caller
FEWEST_CALLS_IN_THE_LIBRARY = 8  # its short wrappers are in every field, needed or not
LEAST_GAIN_OF_A_COPY = 0.01  # of its caller's cycles, since each takes flash and a proof


@dataclass(frozen=True)
class PrivateCopy:
    function: LocalFunction
    use: PrivateCallee
    uses_fpu: bool


_COPIES: dict[tuple[object, ...], PrivateCopy] = {}


class PrivateCalls:
    """One program, whose calls of the functions in `called`, by label, may become private."""

    def __init__(
        self,
        field: Field,
        contract: Contract,
        program: Program,
        called: Mapping[str, CompiledFunction],
        care: kernels.Care,
    ) -> None:
        assert field.target.isa
        self.field, self.isa = field, field.target.isa.fitted_to(field.platform)
        self.contract, self.program, self.called, self.care = contract, program, called, care
        self._outputs = {
            label: [at for at, each in enumerate(f.contract.arguments) if each.access == "out"]
            for label, f in called.items()
        }

    def fastest(self, plain: Cost, goal: float, *, is_library: bool) -> dict[str, PrivateCopy]:
        """Return the copies to call, by the labels that they replace; none unless `goal` is beaten.

        Holding an element costs a fetch and a put wherever calls form no chain. So a kernel whose
        holding copy does not pay gets a second chance, with its arguments in memory.
        """
        fewest = FEWEST_CALLS_IN_THE_LIBRARY if is_library else FEWEST_CALLS
        counts = {label: n for label, n in _call_counts(self.program).items() if n >= fewest}
        least, time = LEAST_GAIN_OF_A_COPY * plain.time, plain.time
        chosen: dict[str, PrivateCopy] = {}
        for may_hold in (True, False):
            hopes = {
                label: count * self._most_saved(self.called[label], may_hold=may_hold)
                for label, count in counts.items()
                if label not in chosen
            }
            hopes = {label: saved for label, saved in hopes.items() if saved and saved >= least}
            # A copy is compiled only if the most that it could save gives it a chance.
            if not hopes or time - sum(hopes.values()) >= goal:
                break
            new = sorted(hopes, key=hopes.__getitem__)
            chosen |= {label: self._copy(label, may_hold=may_hold) for label in new}
            time = self._cost(chosen).time
            for label in new:
                others = {key: copy for key, copy in chosen.items() if key != label}
                if (without := self._cost(others).time) < time + least:
                    chosen, time = others, without
        return chosen if time < goal else {}

    def smallest(self, plain: Cost) -> dict[str, PrivateCopy]:
        """Return the copies whose shorter calls repay their own bytes."""
        sites = Counter(ins.callee.label for ins in self.program.code if ins.callee)
        chosen: dict[str, PrivateCopy] = {}
        least = plain.code_bytes
        for label, count in sites.most_common():
            kernel = self.called[label]
            # A call saves at most the two instructions that point at its operand and its result.
            if not self._is_copyable(kernel) or 8 * count < kernel.cost.code_bytes / 2:
                continue
            copies = chosen | {label: self._copy(label, may_hold=True)}
            size = self._cost(copies).code_bytes
            size += sum(copy.function.cost.code_bytes for copy in copies.values())
            if size < least:
                chosen, least = copies, size
        return chosen

    def compiled(self, copies: Mapping[str, PrivateCopy]) -> CompiledFunction:
        function = kernels.compile_program(self.field, self.contract, self._rewritten(copies))
        return replace(
            function,
            subroutines=(*function.subroutines, *(copy.function for copy in copies.values())),
            uses_fpu=function.uses_fpu or any(copy.uses_fpu for copy in copies.values()),
        )

    def _rewritten(self, copies: Mapping[str, PrivateCopy]) -> Program:
        uses = {label: copy.use for label, copy in copies.items()}
        return with_private_calls(self.program, uses, self._outputs)

    def _cost(self, copies: Mapping[str, PrivateCopy]) -> Cost:
        program = self._rewritten(copies)
        return kernels.cost_of(kernels.lower_program(self.field, program, Plan(), "quick"))

    def _is_copyable(self, function: CompiledFunction) -> bool:
        """Only a kernel of one block has a copy."""
        row = OPERATIONS.get(function.contract.operation)
        return bool(row and row.build and function.is_straight and not function.manifest)

    def _most_saved(self, kernel: CompiledFunction, *, may_hold: bool) -> float:
        """Return the cycles of its saving of registers, and of moving the element that it holds."""
        if not self._is_copyable(kernel):
            return 0
        saved, linkage, core = float(kernel.cost.saving_cycles), self.isa.linkage, self.field.core
        if may_hold and (holding := self._holding(kernel.contract)):
            lines = linkage.load_words(holding.registers) + linkage.store_words(holding.registers)
            saved += independent_cycles([t for line in lines for t in line.timings], core)
            saved += through_memory(core) / 2
        return saved

    def _holding(self, contract: Contract) -> Holding | None:
        """Return the kernel's one result and its first operand, if they fit the registers."""
        results = [each for each in contract.arguments if each.access in ("out", "inout")]
        operands = [each for each in contract.arguments if each.access == "in"]
        if contract.returns or runs_in_lanes(self.field, contract):
            return None
        if not operands or [each.access for each in results] != ["out"]:
            return None
        (result,), operand, held = results, operands[0], self.isa.linkage.held
        words, rest = divmod(result.shape.bytes, self.isa.word_bytes)
        fits = words <= len(held) and not rest and operand.shape.bytes == result.shape.bytes
        has_stack_arguments = len(contract.arguments) - 2 > self.isa.argument_registers
        if not fits or has_stack_arguments or result.members or operand.members:
            return None
        return Holding(held[:words], operand.name, result.name)

    def _copy(self, label: str, *, may_hold: bool) -> PrivateCopy:
        """All programs ask for the same few, so they are kept."""
        field, kernel = self.field, self.called[label]
        holding = self._holding(kernel.contract) if may_hold else None
        core = field.core.name, bool(field.core.rivals)
        conditions = field.name, field.target.name, *core, field.fpu, field.platform, self.care
        code = kernel.body, kernel.table, kernel.constants
        key = (*conditions, kernel.contract, kernel.plan, *code, holding)
        if key not in _COPIES:
            program = build_program(field, kernel.contract, kernel.plan)
            if holding and not can_hold(program, holding, self.isa.word_bytes):
                _COPIES[key] = self._copy(label, may_hold=False)
            else:
                _COPIES[key] = self._compile(kernel, program, holding)
        return _COPIES[key]

    def _compile(
        self, kernel: CompiledFunction, program: Program, holding: Holding | None
    ) -> PrivateCopy:
        field, contract = self.field, kernel.contract
        program = private_kernel(program, holding)
        routine = kernels.lower_program(field, program, kernel.plan, self.care)
        name = f"{contract.name}_{'held' if holding else 'private'}_local"
        label, cost = f"{field.name}_{name}", kernels.cost_of(routine)
        callee = replace(
            kernels.callee_for(label, contract, cost),
            unsaved_words=frozenset(routine.use.words),
            unsaved_vectors=frozenset(routine.use.vectors),
        )
        use, places = PrivateCallee(callee), {}
        if holding:
            names = [each.name for each in contract.arguments]
            operands = (*map(names.index, (holding.operand, *_partners(contract, holding))),)
            use = PrivateCallee(callee, holding.registers, names.index(holding.result), operands)
            places = dict.fromkeys(holding[1:], self.isa.linkage.listed(holding.registers))
        clobbers = self.isa.linkage.callee_saved(routine.use)
        held = "".join(f"; {name} in {where}" for name, where in places.items())
        function = LocalFunction(
            label,
            f"({', '.join(program.arguments)}): as {contract.symbol}, but saves no register{held}",
            assembly.body(routine),
            cost,
            kernels.constants_of(routine),
            assembly.table(routine),
            kernels.PrivateContract(_private(contract, name, label, places), places, clobbers),
        )
        return PrivateCopy(function, use, kernels.uses_fpu(routine))


def _partners(contract: Contract, holding: Holding) -> list[str]:
    """Return the other operand, if the two may change places."""
    operands = [each.name for each in contract.arguments if each.access == "in"]
    if len(operands) != 2 or not OPERATIONS[contract.operation].commutes:
        return []
    first, second = holding.operand, operands[1]
    is_even = all(each[first].shape == each[second].shape for each in (contract, *contract.also))
    return [second] if is_even else []


def _private(contract: Contract, name: str, label: str, held: Mapping[str, str]) -> Contract:
    """The same promises under another name. What lies in registers overlaps nothing."""
    groups = (
        tuple(place for place in group if place.partition(".")[0] not in held)
        for group in contract.aliasing
    )
    return replace(
        contract,
        name=name,
        symbol=label,
        aliasing=tuple(dict.fromkeys(group for group in groups if len(group) > 1)),
        closed=False,
        also=tuple(_private(other, name, label, held) for other in contract.also),
    )


def _call_counts(program: Program) -> Counter[str]:
    """Count the calls of each label in one run."""
    counts, passes = Counter[str](), [1]
    for ins in program.code:
        if ins.op == "loop":
            passes.append(passes[-1] * ins.immediates[0])
        elif ins.op == "end_loop":
            passes.pop()
        elif ins.callee:
            counts[ins.callee.label] += passes[-1]
    return counts
