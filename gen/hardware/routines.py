"""A routine of microcode: blocks of scheduled operations, with calls between them.

Nothing is recursive, so every routine has a fixed frame, which lies above those of its callees.
A caller writes the operands to the callee's cells, and copies the results out of them.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import count
from typing import NamedTuple

from limbforge.gen.hardware.cells import CellSpace, CoreCell, Wire
from limbforge.gen.hardware.scheduling import Issued, schedule_block
from limbforge.gen.hardware.units import Datapath, Opcode
from limbforge.gen.model.errors import Unfit

MAX_WORDS = 1 << 16  # of microcode


class MicroOperation(NamedTuple):
    opcode: Opcode
    read: int  # the cycle, from the block's start
    write: int
    unit: int
    result: CoreCell
    operands: tuple[CoreCell, ...]  # always two
    note: str


class MicroBlock(NamedTuple):
    operations: Sequence[MicroOperation]  # in the order of their reads

    @property
    def cycles(self) -> int:
        """The call or the return that follows runs in the cycle of the last write."""
        return max(operation.write for operation in self.operations)


class MicroCall(NamedTuple):
    callee: Microroutine
    times: int = 1
    window: int = 0

    @property
    def cycles(self) -> int:
        return 1 + self.times * self.callee.cycles


@dataclass(frozen=True, eq=False)
class Microroutine:
    name: str
    parts: Sequence[MicroBlock | MicroCall]
    inputs: Sequence[CoreCell]
    outputs: Sequence[CoreCell]
    frame_end: int

    @cached_property
    def cycles(self) -> int:
        """With its return."""
        return sum(part.cycles for part in self.parts) + 1

    @cached_property
    def calls(self) -> list[MicroCall]:
        return [part for part in self.parts if isinstance(part, MicroCall)]

    @cached_property
    def operations(self) -> list[MicroOperation]:
        return [each for part in self.parts if isinstance(part, MicroBlock) for each in part[0]]

    @cached_property
    def products(self) -> int:
        """Those that it runs, with its callees'."""
        own = sum(operation.opcode is Opcode.MULTIPLY for operation in self.operations)
        return own + sum(call.times * call.callee.products for call in self.calls)

    @cached_property
    def depth(self) -> int:
        """How deeply its calls nest."""
        return max((1 + call.callee.depth for call in self.calls), default=0)

    @property
    def words(self) -> int:
        return len(self.operations) + len(self.calls) + 1


@dataclass
class _OpenBlock:
    wires: list[Wire] = field(default_factory=list)
    stores: list[tuple[Wire, CoreCell]] = field(default_factory=list)  # done when the block ends
    call: MicroCall | None = None  # that follows it


class RoutineBuilder:
    """Takes operations and calls in any order that is valid. Equal operations are done once."""

    def __init__(self, name: str, datapath: Datapath, first_free: int) -> None:
        self._name, self._datapath, self._first_free = name, datapath, first_free
        self._blocks = [_OpenBlock()]
        self._known: dict[object, Wire] = {}
        self._inputs: list[CoreCell] = []
        self._frame_cells = 0

    def new_cells(self, number: int) -> list[CoreCell]:
        first, self._frame_cells = self._frame_cells, self._frame_cells + number
        return [CoreCell(CellSpace.FRAME, index) for index in range(first, self._frame_cells)]

    def inputs(self, cells: Sequence[CoreCell]) -> list[Wire]:
        """The routine changes these cells only where it has an output in one."""
        self._inputs += cells
        return [Wire(cell=cell) for cell in cells]

    def constant(self, value: int, name: str = "") -> Wire:
        wire = Wire(cell=CoreCell(CellSpace.CONSTANT, value), name=name or str(value))
        return self._known.setdefault(value, wire)

    def operate(self, opcode: Opcode, a: Wire, b: Wire | None = None) -> Wire:
        key = opcode, a, b or a
        if key not in self._known:
            if len(self._known) > MAX_WORDS:
                raise Unfit(f"it needs more than {MAX_WORDS:,} words of microcode")
            self._known[key] = Wire(opcode, (a, b or a))
            self._blocks[-1].wires.append(self._known[key])
        return self._known[key]

    def call(self, call: MicroCall, operands: Sequence[Wire] | None = None) -> list[Wire]:
        """Without `operands`, the callee finds and leaves its values where they already lie."""
        block, callee = self._blocks[-1], call.callee
        block.call = call
        self._blocks.append(_OpenBlock())
        if operands is None:
            return []
        block.stores += zip(operands, callee.inputs, strict=True)
        returned = [Wire(cell=cell, name="the result") for cell in callee.outputs]
        return [self._copy(wire, self._blocks[-1]) for wire in returned]

    def finish(self, results: Sequence[Wire], cells: Sequence[CoreCell]) -> Microroutine:
        self._blocks[-1].stores += zip(results, cells, strict=True)
        needed_later: set[Wire] = set()
        for block in reversed(self._blocks):
            needed = _drop_unused(block, needed_later)
            self._place_stores(block, needed_later)
            needed_later = needed
        schedules = [schedule_block(block.wires, self._datapath) for block in self._blocks]
        self._lay_out_frame(schedules)

        calls = [block.call for block in self._blocks if block.call]
        base = max([self._first_free, *(call.callee.frame_end for call in calls)])
        parts: list[MicroBlock | MicroCall] = []
        serials = count(1)
        for block, schedule in zip(self._blocks, schedules):
            if schedule:
                for issued in schedule:
                    issued.wire.name = issued.wire.name or f"t{next(serials)}"
                parts.append(MicroBlock([_operation(issued, base) for issued in schedule]))
            if block.call:
                parts.append(block.call)
        inputs, outputs = ([_fixed(cell, base) for cell in each] for each in (self._inputs, cells))
        return Microroutine(self._name, parts, inputs, outputs, base + self._frame_cells)

    def _copy(self, wire: Wire, block: _OpenBlock) -> Wire:
        block.wires.append(Wire(Opcode.MERGE, (wire, self.constant(0))))
        return block.wires[-1]

    def _place_stores(self, block: _OpenBlock, needed_later: set[Wire]) -> None:
        """Let a result go straight to its cell, once the old value there has been read."""
        own = set(block.wires)
        stores = [
            (wire if wire in own and wire not in needed_later else self._copy(wire, block), cell)
            for wire, cell in block.stores
            if wire.cell != cell
        ]
        readers: dict[CoreCell, list[Wire]] = {}
        for wire in block.wires:
            for operand in wire.operands:
                if operand.cell:
                    readers.setdefault(operand.cell, []).append(wire)
        for wire, cell in stores:
            earlier = readers.get(cell, [])
            if wire.cell or _follows([each for each in earlier if each is not wire], wire):
                wire = self._copy(wire, block)
            wire.cell, wire.after = cell, [each for each in earlier if each is not wire]
        own = set(block.wires)
        graph = {w: [each for each in (*w.operands, *w.after) if each in own] for w in block.wires}
        block.wires = [*TopologicalSorter(graph).static_order()]

    def _lay_out_frame(self, schedules: Sequence[Sequence[Issued]]) -> None:
        """A cell is free again after the last read of its value."""
        written: list[tuple[tuple[int, int], Wire]] = []
        last_read: dict[Wire, tuple[int, int]] = {}
        for number, schedule in enumerate(schedules):
            for issued in schedule:
                last_read |= dict.fromkeys(issued.wire.operands, (number, issued.read))
                if issued.wire.cell is None:
                    written.append(((number, issued.write), issued.wire))
        in_use: list[tuple[tuple[int, int], int]] = []
        for time, wire in sorted(written, key=lambda entry: entry[0]):
            if in_use and in_use[0][0] < time:
                wire.cell = CoreCell(CellSpace.FRAME, heapq.heappop(in_use)[1])
            else:
                (wire.cell,) = self.new_cells(1)
            heapq.heappush(in_use, (last_read[wire], wire.cell.number))


def _drop_unused(block: _OpenBlock, needed_later: set[Wire]) -> set[Wire]:
    """Return the values that this block or a later one needs from earlier ones."""
    needed = needed_later | {wire for wire, _ in block.stores}
    for wire in reversed(block.wires):
        if wire in needed:
            needed.update(wire.operands)
    block.wires = [wire for wire in block.wires if wire in needed]
    return needed.difference(block.wires)


def _follows(wires: Sequence[Wire], first: Wire) -> bool:
    """Must any of these wait for `first`?"""
    waiting, seen = list(wires), set(wires)
    while waiting:
        wire = waiting.pop()
        new = {*wire.operands, *wire.after} - seen
        seen |= new
        waiting += new
    return first in seen


def _fixed(cell: CoreCell | None, base: int) -> CoreCell:
    assert cell
    return CoreCell(CellSpace.FIXED, base + cell.number) if cell.space is CellSpace.FRAME else cell


def _operation(issued: Issued, base: int) -> MicroOperation:
    wire = issued.wire
    assert wire.opcode
    a, b = wire.operands
    is_copy = wire.opcode is Opcode.MERGE and b.cell == CoreCell(CellSpace.CONSTANT, 0)
    note = f"{wire.name} = {a.name if is_copy else wire.opcode.text.format(a=a.name, b=b.name)}"
    operands = _fixed(a.cell, base), _fixed(b.cell, base)
    result = _fixed(wire.cell, base)
    return MicroOperation(
        wire.opcode, issued.read, issued.write, issued.unit, result, operands, note
    )
