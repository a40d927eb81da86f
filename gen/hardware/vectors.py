"""The test bench's inputs, with the results that big integers give."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from limbforge.gen.hardware.core import CoreFunction, FieldCore
from limbforge.gen.hardware.digits import DIGIT_BITS, LARGEST_DIGIT, DigitFormat
from limbforge.gen.hardware.execution import execute, result_of
from limbforge.gen.hardware.tracing import cells_of
from limbforge.gen.hardware.units import Opcode
from limbforge.gen.model.types import Scalar, ValueType

MIXED_PAIRS = 16
# Longer functions are left to `limbforge verify`, since Icarus Verilog would take minutes for each.
LONGEST_RUN = 2000  # cycles

_PLAIN = (1 << DIGIT_BITS) - 1
_CORNER_DIGITS = (0, 1, _PLAIN, _PLAIN + 1, LARGEST_DIGIT)
_SCALAR_LIMITS: dict[ValueType, int] = {Scalar.FLAG: 2, Scalar.WORD: 1 << 32}


class UnitVector(NamedTuple):
    a: int  # as words of memory
    b: int
    product: int  # below p
    sum: int
    difference: int


class FunctionVector(NamedTuple):
    function: CoreFunction
    inputs: dict[int, int]  # by cell
    outputs: dict[int, int]


def _near(form: DigitFormat, value: int, low: list[int]) -> tuple[int, int]:
    """Return the element next to `value` that has these low digits, and its word of memory."""
    weight, low_part = 1 << DIGIT_BITS * form.low_digits, form.value(low)
    reached = low_part + max(value - low_part, 0) // weight * weight
    return reached, form.stored(reached, low)


def unit_vectors(form: DigitFormat) -> Iterator[UnitVector]:
    """Operands with digits that no host can store: full, empty, or with only the spare bit set."""
    p, rng = form.p, random.Random(form.p)
    full = [LARGEST_DIGIT] * form.low_digits
    ends = [(value, form.stored(value)) for value in (0, p, 2 * p - 1)]
    ends += [_near(form, value, full) for value in (0, 2 * p - 1)]

    def mixed() -> tuple[int, int]:
        palette = rng.sample(_CORNER_DIGITS, k=2)
        return _near(form, rng.randrange(2 * p), rng.choices(palette, k=form.low_digits))

    def aimed(result: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """A small result of large factors comes out with p added, which may set the highest bit."""
        a, b = 2 * p - 1, p + form.montgomery(-result)
        return (a, form.stored(a)), (b, form.stored(b))

    pairs = [*product(ends, ends), *((mixed(), mixed()) for _ in range(MIXED_PAIRS))]
    pairs += map(aimed, (1, p * p >> form.r_bits))
    for (a, stored_a), (b, stored_b) in pairs:
        results = (
            result_of(form, op, a, b) for op in (Opcode.MULTIPLY, Opcode.ADD, Opcode.SUBTRACT)
        )
        yield UnitVector(stored_a, stored_b, *results)


def function_vectors(core: FieldCore) -> Iterator[FunctionVector]:
    form, rng = core.datapath.form, random.Random(core.datapath.form.p)
    for function in core.functions:
        if function.routine.cycles > LONGEST_RUN:
            continue
        inputs = {}
        for argument, first in function.places(of_outputs=False):
            limit = _SCALAR_LIMITS.get(argument.type, form.p)
            for cell in range(first, first + cells_of(argument.type)):
                inputs[cell] = rng.randrange(limit)
        memory = dict(inputs)
        execute(form, function.routine, memory)
        outputs = {cell.number: memory[cell.number] % form.p for cell in function.routine.outputs}
        yield FunctionVector(function, inputs, outputs)
