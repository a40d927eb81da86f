"""The values of a routine, and the cells of memory in which they lie."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from limbforge.gen.hardware.units import Opcode


class CellSpace(Enum):
    FIXED = auto()
    FRAME = auto()  # of the routine that is being built; it becomes fixed once that is done
    WINDOW = auto()  # counted from an address that the caller gives
    CONSTANT = auto()  # the index is its value, until the microcode is assembled


class CoreCell(NamedTuple):
    space: CellSpace
    number: int


@dataclass(eq=False)
class Wire:
    """A value: the result of an operation, or else one that already lies in its cell."""

    opcode: Opcode | None = None
    operands: tuple[Wire, ...] = ()
    cell: CoreCell | None = None  # None until the routine's frame is laid out
    name: str = ""
    after: list[Wire] = field(default_factory=list)  # these must read its cell before it writes
