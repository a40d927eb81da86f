"""Routines become words of microcode, and cells become addresses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from limbforge.gen.hardware.cells import CellSpace, CoreCell
from limbforge.gen.hardware.routines import MAX_WORDS, MicroBlock, MicroCall, Microroutine
from limbforge.gen.hardware.units import Datapath, Opcode
from limbforge.gen.model.errors import Unfit

MAX_CELLS = 1 << 12
OPCODE_BITS = 4


class MicroWord(NamedTuple):
    """For a call, the fields are the callee, the further passes and the window. For an operation,
    they are the unit, the result and the two operands."""

    opcode: Opcode
    pause: int  # cycles without an instruction that follow it
    fields: tuple[int, ...]
    note: str


def _bits_for(largest: int) -> int:
    return max(largest.bit_length(), 1)


class Microcode:
    """The memory holds the frames, and above them the constants."""

    def __init__(self, datapath: Datapath, entries: Sequence[Microroutine]) -> None:
        self.routines = with_callees(entries)
        self.starts: dict[Microroutine, int] = {}
        self.length = 0
        for routine in self.routines:
            self.starts[routine] = self.length
            self.length += routine.words
        operands = (c for r in self.routines for each in r.operations for c in each.operands)
        values = dict.fromkeys(c.number for c in operands if c.space is CellSpace.CONSTANT)
        self.first_constant = max(routine.frame_end for routine in entries)
        self.constants = {value: self.first_constant + i for i, value in enumerate(values)}
        self.cells = self.first_constant + len(values)
        if self.length > MAX_WORDS:
            raise Unfit(f"it needs more than {MAX_WORDS:,} words of microcode")
        if self.cells > MAX_CELLS:
            raise Unfit(f"it needs more than {MAX_CELLS:,} cells of memory")

        self.cell_bits = _bits_for(self.cells)
        self.pc_bits = _bits_for(self.length - 1)
        self.unit_bits = _bits_for(datapath.multipliers - 1)
        self.depth_bits = _bits_for(max(routine.depth for routine in entries))
        self.words = {routine: [*self._words(routine)] for routine in self.routines}
        self.pause_bits = _bits_for(max(w.pause for words in self.words.values() for w in words))
        passes = (call.times - 1 for routine in self.routines for call in routine.calls)
        self.pass_bits = _bits_for(max(passes, default=0))
        operation_bits = self.unit_bits + 3 * (1 + self.cell_bits)
        self.field_bits = max(operation_bits, self.pc_bits + self.pass_bits + self.cell_bits)
        self.word_bits = OPCODE_BITS + self.pause_bits + self.field_bits

    def address(self, cell: CoreCell) -> int:
        """The bit above an address says that it counts from the window."""
        if cell.space is CellSpace.CONSTANT:
            return self.constants[cell.number]
        return cell.number + (1 << self.cell_bits if cell.space is CellSpace.WINDOW else 0)

    def _words(self, routine: Microroutine) -> Iterator[MicroWord]:
        for part in routine.parts:
            if isinstance(part, MicroCall):
                fields = self.starts[part.callee], part.times - 1, part.window
                yield MicroWord(Opcode.CALL, 0, fields, call_note(part))
            else:
                yield from self._block(part)
        yield MicroWord(Opcode.RETURN, 0, (0, 0, 0), "return")

    def _block(self, block: MicroBlock) -> Iterator[MicroWord]:
        next_reads = [*(each.read for each in block.operations[1:]), block.cycles]
        for each, next_read in zip(block.operations, next_reads):
            fields = each.unit, *map(self.address, (each.result, *each.operands))
            yield MicroWord(each.opcode, next_read - each.read - 1, fields, each.note)

    def field_widths(self, word: MicroWord) -> tuple[int, ...]:
        """The first field takes whatever the others leave."""
        is_control = word.opcode in (Opcode.CALL, Opcode.RETURN)
        others = (self.pass_bits, self.cell_bits) if is_control else (1 + self.cell_bits,) * 3
        return self.field_bits - sum(others), *others


def call_note(call: MicroCall) -> str:
    times = f", {call.times} times" if call.times > 1 else ""
    return f"call {call.callee.name}{times}"


def with_callees(entries: Sequence[Microroutine]) -> list[Microroutine]:
    found = dict.fromkeys(entries)
    waiting = list(entries)
    for routine in waiting:  # which grows
        for call in routine.calls:
            if call.callee not in found:
                found[call.callee] = None
                waiting.append(call.callee)
    return waiting
