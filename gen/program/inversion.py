"""The contracts and the IR of `inv` and `is_square` by divsteps, and of their helpers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from limbforge.gen.algorithms.arithmetic import Job
from limbforge.gen.algorithms.divsteps import inverse, steps, symbol, update
from limbforge.gen.algorithms.divsteps.state import BATCH, MATRIX, DivstepState, StateAccess
from limbforge.gen.algorithms.words.arithmetic import WordArithmetic
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Address, Callee, Program
from limbforge.gen.model.contracts import Contract, ContractArgument, Shape, WordsMember
from limbforge.gen.model.spec import Plan
from limbforge.gen.program.field import Field
from limbforge.gen.program.lowering import argument_words, overlaps

STATE = "state"
_DIGIT = 0, (1 << BATCH) - 1
_ENTRY = -1 << BATCH, 1 << BATCH
_INT32 = -1 << 31, (1 << 31) - 1


class DivstepProgram:
    """An `inv` or an `is_square`. Its helpers go by roles: start, divsteps, update and finish."""

    def __init__(self, field: Field, contract: Contract) -> None:
        self.field, self.contract, inverts = field, contract, not contract.returns
        self.state = DivstepState(field.layout.p, field.machine.word_bits // 8, inverts=inverts)
        # Whether a / R is a square shows in a or in 2 * a, as R is an even or an odd power of 2.
        self._factor = 1 if inverts else 1 + field.layout.r_bits % 2

    def helper_contracts(self) -> dict[str, Contract]:
        """A helper's ranges are whatever its code can take. The caller's proof knows narrower."""
        state, member, number = self.state, self._member, self._number
        most_steps, word = state.batches * BATCH, 1 << 8 * state.word_bytes - 1
        delta, next_delta = (-most_steps, most_steps), (-most_steps - BATCH, most_steps + BATCH)
        in_steps = [member("delta", "in", delta), member("next_delta", "out", next_delta)]
        in_steps += [member(name, "out", (-word, word - 1)) for name in MATRIX]
        in_update = [member("delta", "out", next_delta), member("next_delta", "in", next_delta)]
        in_update += [member(name, "in", _ENTRY) for name in MATRIX]
        in_update += [member(f"{name}_rest", "out", _DIGIT) for name in "fg"]
        in_update += [number(name, "inout") for name in "fg"]
        if state.inverts:
            in_steps += [member(name, "in", _DIGIT) for name in "fg"]
            in_update += [number(name, "inout") for name in "de"]
            in_update += [member(f"{name}_multiple", "out", _DIGIT) for name in "de"]
        else:
            in_steps += [number(name, "in") for name in "fg"]
            in_steps.append(member("tally", "inout", (0, (1 << symbol.TALLY_BITS) - 1)))
            in_steps += [member(f"{name}_negative", "inout", (0, 1)) for name in "fv"]
        a = self.contract["a"]
        first_g = self._struct(number("g", "out", (0, state.p - 1)))
        from_a = "g = a mod p" if self._factor == 1 else f"g = {self._factor} * a mod p"
        batch = "divsteps" if state.inverts else "divsteps_with_tally"
        helpers = {
            "start": self._helper("start", "custom", (first_g, a), from_a),
            "divsteps": self._helper("divsteps", batch, (self._struct(*in_steps),)),
            "update": self._helper("update", "divsteps_update", (self._struct(*in_update),)),
        }
        if state.inverts:
            d = number("d", "in", (-state.largest_d, state.largest_d))
            arguments = self.contract["out"], self._struct(d, member("sign", "in", (-1, 1)))
            helpers["finish"] = self._helper("finish", "custom", arguments, "out = d * sign mod p")
        return helpers

    def _helper(
        self, role: str, operation: str, arguments: tuple[ContractArgument, ...], *ensures: str
    ) -> Contract:
        name = f"glue_{self.contract.name}_{role}"
        symbol, language = f"{self.field.name}_{name}", self.contract.language
        return Contract(name, symbol, operation, arguments, ensures=ensures, language=language)

    def _struct(self, *members: WordsMember) -> ContractArgument:
        """In C it is an array of limbs, as everything in a frame is."""
        size, total = self.field.layout.element.limb_bytes, self.state.size
        words = Shape(total // size, size, 8 * size, 0, 256**total - 1)
        is_read_only = all(member.access == "in" for member in members)
        return ContractArgument(STATE, words, "in" if is_read_only else "inout", members=members)

    def _member(
        self, name: str, access: Literal["in", "out", "inout"], values: tuple[int, int]
    ) -> WordsMember:
        """Return one word: all of a small member, or the lowest limb of a number."""
        shape = Shape(1, self.state.word_bytes, BATCH, *values, limb_ranges=(values,))
        return WordsMember(name, self.state.offset(name), shape, access)

    def _number(
        self, name: str, access: Literal["in", "out", "inout"], values: tuple[int, int] = (0, 0)
    ) -> WordsMember:
        """Without `values`, its highest limb may be any 32-bit integer."""
        count = self.state.limbs[name]
        shift = BATCH * (count - 1)
        low, high = values if any(values) else (_INT32[0] << shift, (_INT32[1] + 1 << shift) - 1)
        ranges = (*[_DIGIT] * (count - 1), (low >> shift, high >> shift))
        shape = Shape(count, self.state.word_bytes, BATCH, low, high, ranges)
        return WordsMember(name, self.state.offset(name), shape, access)

    def helper_program(self, role: str, contract: Contract) -> Program:
        k, layout = Builder(self.field.machine), self.field.layout
        arguments = argument_words(k, contract)
        state = StateAccess(k, self.state, Address(STATE, 0, contract[STATE].shape.bytes))
        numbers = WordArithmetic(Job(k, contract, Plan(), layout.p, layout.r_bits, arguments))
        batch = steps.batch_matrix if self.state.inverts else symbol.batch_with_tally
        {
            "start": lambda: inverse.start(numbers, state, self._factor),
            "divsteps": lambda: batch(state),
            "update": lambda: update.apply_matrix(state),
            "finish": lambda: inverse.finish(numbers, state),
        }[role]()
        return k.program(arguments)

    def program(self, helpers: Mapping[str, Callee]) -> Program:
        k, contract = Builder(self.field.machine), self.contract
        arguments = argument_words(k, contract)
        frame = k.reserve(self.state.size, STATE)
        state = StateAccess(k, self.state, frame)
        places = {x.name: Address(x.name, 0, x.shape.bytes) for x in contract.arguments}
        if self.state.inverts:
            inverse.invert(state, places["out"], places["a"], self.field.layout.r_bits, helpers)
        else:
            symbol.decide_square(state, places["a"], helpers)
        return k.program(arguments, overlaps(contract))
