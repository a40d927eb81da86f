"""What microcode computes, on big integers. The test bench holds the Verilog to this."""

from __future__ import annotations

from functools import cache

from limbforge.gen.hardware.cells import CellSpace, CoreCell
from limbforge.gen.hardware.digits import DigitFormat
from limbforge.gen.hardware.routines import MicroBlock, MicroCall, Microroutine
from limbforge.gen.hardware.units import Opcode


@cache
def _inverse_of_r(form: DigitFormat) -> int:
    return pow(2, -form.r_bits, form.p)


def result_of(form: DigitFormat, opcode: Opcode, a: int, b: int) -> int:
    """Where the result is an element, the core's may be this one plus p."""
    match opcode:
        case Opcode.MULTIPLY:
            return a * b * _inverse_of_r(form) % form.p
        case Opcode.ADD:
            return (a + b) % form.p
        case Opcode.SUBTRACT:
            return (a - b) % form.p
        case Opcode.KEEP_IF:
            return a if b & 1 else 0
        case Opcode.KEEP_UNLESS:
            return 0 if b & 1 else a
        case Opcode.MERGE:
            return a + b
        case Opcode.SHIFT:
            return a >> 1
        case Opcode.IS_ZERO:
            return int(a % form.p == 0)
    assert opcode is Opcode.IS_BELOW_P
    return int(a < form.p)


def execute(
    form: DigitFormat, routine: Microroutine, memory: dict[int, int], window: int = 0
) -> None:
    for part in routine.parts:
        if isinstance(part, MicroCall):
            window = part.window
            for _ in range(part.times):
                execute(form, part.callee, memory, window)
        else:
            _execute_block(form, part, memory, window)


def _execute_block(
    form: DigitFormat, block: MicroBlock, memory: dict[int, int], window: int
) -> None:
    """A result reaches its cell only in the cycle of its write."""

    def address(cell: CoreCell) -> int:
        return cell.number + (window if cell.space is CellSpace.WINDOW else 0)

    def read(cell: CoreCell) -> int:
        return cell.number if cell.space is CellSpace.CONSTANT else memory[address(cell)]

    under_way: dict[int, int] = {}
    events = [(cycle, i) for i, op in enumerate(block.operations) for cycle in (op.read, op.write)]
    for cycle, index in sorted(events):
        operation = block.operations[index]
        if cycle == operation.read:
            under_way[index] = result_of(form, operation.opcode, *map(read, operation.operands))
        else:
            memory[address(operation.result)] = under_way.pop(index)
