"""What the core can do, and how long each operation holds which unit.

Every operation reads two cells through the memory's two ports, and writes one cell a fixed number
of cycles later. Nothing in the core waits for anything, so the microcode must keep these times.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from limbforge.gen.hardware.digits import DigitFormat

READ_CYCLES = 2  # from an address to the units' inputs: the block RAM, and a register after it


class CoreUnit(Enum):
    MULTIPLIER = "multiplier"
    ADDER = "adder"
    RESOLVER = "resolver"  # passes the carries along, digit by digit, and compares with p
    SEQUENCER = "sequencer"


class Opcode(Enum):
    """A flag is the lowest bit of a cell."""

    MULTIPLY = CoreUnit.MULTIPLIER, "{a} * {b}"
    ADD = CoreUnit.ADDER, "{a} + {b}"
    SUBTRACT = CoreUnit.ADDER, "{a} - {b}"
    KEEP_IF = CoreUnit.ADDER, "{a} if {b}"  # and else 0
    KEEP_UNLESS = CoreUnit.ADDER, "{a} unless {b}"
    MERGE = CoreUnit.ADDER, "{a} or {b}"  # of which one is 0
    SHIFT = CoreUnit.ADDER, "{a} >> 1"  # of plain digits, as the host stores them
    IS_ZERO = CoreUnit.RESOLVER, "{a} is 0"
    IS_BELOW_P = CoreUnit.RESOLVER, "{a} is below p"
    CALL = CoreUnit.SEQUENCER, "call"
    RETURN = CoreUnit.SEQUENCER, "return"

    def __init__(self, unit: CoreUnit, text: str) -> None:
        self.unit: CoreUnit = unit
        self.text: str = text


class UnitTiming(NamedTuple):
    units: int
    stages: int  # in its loop, each of which holds an operation of its own
    busy: int  # cycles for which an operation holds its stage
    latency: int  # from its read to its write
    write_port: int


@dataclass(frozen=True)
class Datapath:
    form: DigitFormat
    multipliers: int

    def timing(self, unit: CoreUnit) -> UnitTiming:
        stages, steps, digits = self.form.interleaved, self.form.steps, self.form.digits
        match unit:
            case CoreUnit.MULTIPLIER:
                # One cycle loads the factors. The last pass only reduces, and its sum is there
                # after three stages, before the next quotient would be.
                latency = READ_CYCLES + 1 + stages * steps + 3
                return UnitTiming(self.multipliers, stages, stages * (steps + 1), latency, 0)
            case CoreUnit.ADDER:
                return UnitTiming(1, 1, busy=1, latency=READ_CYCLES + 2, write_port=1)
        assert unit is CoreUnit.RESOLVER
        return UnitTiming(1, 1, busy=digits + 1, latency=READ_CYCLES + 1 + digits, write_port=1)
