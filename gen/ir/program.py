"""Values, instructions and programs. One form serves from the algorithms down to emission."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple


class Kind(IntEnum):
    WORD = 0  # a core register
    FLAG = 1  # the carry flag; after a subtraction it is set when nothing was borrowed
    PAIR = 2  # 64 vector bits: two 32-bit lanes, or one 64-bit lane
    WIDE = 3  # two 64-bit lanes


class Placement(IntEnum):
    """Where an instruction belongs in the baseline order."""

    AS_WRITTEN = 0
    ON_DEMAND = 1  # just before its first use
    AT_ONCE = 2  # as soon as its operands exist


class Address(NamedTuple):
    """A place in memory. `region` names an argument, a reservation, constant data or one below."""

    region: str
    offset: int
    size: int
    signed: bool = False

    def at(self, offset: int, size: int, *, signed: bool = False) -> Address:
        """Return the part that lies `offset` bytes further on."""
        return Address(self.region, self.offset + offset, size, signed)


STACK = "(stack)"  # spill slots
CACHE = "(cache)"  # floating-point registers that serve as spill slots
TABLE = "(table)"  # the function's constants
INCOMING = "(incoming)"  # arguments that the caller left on the stack
KEPT = "(kept)"  # callee-saved registers that carry words past calls; register n is at 8 * n
CONSTANT = "(constant) "  # followed by the label of some constant data

# The operations that end a block. Nothing is scheduled across one.
BARRIERS = frozenset({"call", "loop", "end_loop", "fence"})


def is_read_only(address: Address) -> bool:
    return address.region == TABLE or address.region.startswith(CONSTANT)


@dataclass(frozen=True)
class Callee:
    """A function that follows the platform's calling convention, but for what it leaves unsaved."""

    label: str
    stack_bytes: int
    cycles: float
    returns: bool = False  # a uint32_t, 0 or 1; or any word, from a local subroutine
    casts: tuple[str, ...] = ()  # for C: each parameter's type; by default, a pointer to limbs
    flash_stalls: int = 0  # those of its cycles that it is spared once it lies in the cache
    footprint: int = 0  # the bytes of code that a call runs through
    # A subroutine that is local to the file. The back end compiles it, and finds its costs.
    body: Program | None = field(default=None, compare=False)
    promise: str = ""  # what that computes, for the reader
    latency_beyond: float = 0  # what it takes beyond `cycles` if the next call waits for it
    # The registers that a private function changes. Its caller must save them.
    unsaved_words: frozenset[int] = frozenset()
    unsaved_vectors: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Reservation:
    """Bytes of a function's own frame."""

    offset: int  # from the first reservation
    size: int
    name: str


@dataclass(frozen=True)
class ConstantData:
    """Read-only bytes. Their label depends on nothing else, so functions share equal data."""

    data: bytes
    name: str
    entries: tuple[tuple[int, str], ...] = ()  # the size and the name of each part, if it has parts

    @cached_property
    def label(self) -> str:
        return f"constant_{hashlib.sha256(self.data).hexdigest()[:12]}"


@dataclass(eq=False, slots=True)
class Value:
    """A value that is set once, unless it is a variable that a loop carries.

    One with a `const`, a `home` or a `points_to` is fetched when it is needed.
    """

    kind: Kind
    max: int = 0  # a word's largest value; a vector's largest magnitude in any lane
    const: int | None = None  # the bit pattern
    home: Address | None = None
    name: str = ""
    block: int = 0  # it is what its home held at the start of this block
    points_to: Address | None = None


class Transfer(NamedTuple):
    """Moves between memory and the registers in which private calls hold an element."""

    registers: tuple[int, ...]
    fetch: Value | None  # points at what they take, before a call or a loop
    put: Value | None  # points at where they go, after it


@dataclass(frozen=True, slots=True)
class ShortForm:
    """A 16-bit encoding, and what it asks of the operands."""

    text: str
    needs_low: bool = True  # every register is one of the low ones
    overwrites: int | None = None  # output 0 is in the register of this input
    immediates: range | None = None  # of immediate 0, or the offset from a pointer
    stack_offsets: range | None = None
    changes_carry: bool = False
    sets_flags: bool = False  # which the long form leaves alone


@dataclass(frozen=True, slots=True)
class Form:
    """A machine instruction: its text, its timing class and its operand constraints.

    The text names outputs `o0`.., inputs `i0`.., immediates `k0`.. and the address `m`. Text of
    several lines stands for that many instructions.
    """

    text: str
    timing: str
    tied: tuple[tuple[int, int], ...] = ()  # (output, input) pairs that share a register
    encoded: tuple[int, ...] | None = None  # each instruction's bytes, unless they are all 4
    short: tuple[ShortForm, ...] = ()
    # The bytes of each of its instructions. A label or a comment has none.
    sizes: tuple[int, ...] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        long = (4,) * (1 + self.text.count("\n"))
        object.__setattr__(self, "sizes", long if self.encoded is None else self.encoded)


@dataclass(eq=False, slots=True)
class Instruction:
    op: str
    outs: tuple[Value, ...]
    ins: tuple[Value, ...]
    immediates: tuple[int, ...] = ()
    address: Address | None = None
    step: str = ""  # the phase of the algorithm, for the reader
    note: str = ""
    placement: Placement = Placement.AS_WRITTEN
    form: Form | None = None  # set by instruction selection
    callee: Callee | None = None
    variable: Value | None = None  # what an `assign` sets
    transfer: Transfer | None = None  # of a barrier

    def derive(
        self, form: Form, outs: Sequence[Value], ins: Sequence[Value], *immediates: int
    ) -> Instruction:
        """Return a machine instruction that does (part of) this one's work."""
        return Instruction(
            self.op,
            tuple(outs),
            tuple(ins),
            immediates,
            self.address,
            self.step,
            self.note,
            form=form,
        )


@dataclass
class Program:
    """A function: blocks of straight-line code, with barriers between them.

    `overlaps` holds (x, y, d): byte i of x may be byte i + d of y.
    """

    arguments: dict[str, Value]
    code: list[Instruction] = field(default_factory=list)
    overlaps: frozenset[tuple[str, str, int]] = frozenset()
    reservations: Mapping[str, Reservation] = field(default_factory=dict)  # by region
    constants: Mapping[str, ConstantData] = field(default_factory=dict)  # by region
    cursors: Mapping[str, Value] = field(default_factory=dict)  # moving pointers, by region
    has_two_streams: bool = False  # each unit has work of its own, which the back end should merge
    is_private: bool = False  # it saves no register for its caller
    held: Mapping[Value, int] = field(default_factory=dict)  # words that come in further registers

    @property
    def pointers(self) -> dict[str, Value]:
        """The value through which each region is reached, unless its address is fixed."""
        return {**self.arguments, **self.cursors}

    @property
    def is_one_block(self) -> bool:
        """Is it straight-line code that names no memory but its arguments'?"""
        has_storage = bool(self.reservations or self.constants)
        return not has_storage and not any(ins.op in BARRIERS for ins in self.code)

    def blocks(self) -> list[tuple[list[Instruction], Instruction | None]]:
        """Return each block's code with the barrier that ends it. The last block has none."""
        blocks: list[tuple[list[Instruction], Instruction | None]] = []
        code: list[Instruction] = []
        for ins in self.code:
            if ins.op in BARRIERS:
                blocks.append((code, ins))
                code = []
            else:
                code.append(ins)
        return [*blocks, (code, None)]

    def dump(self) -> str:
        """Return the code as text, for people."""
        numbers: dict[Value, int] = {}

        def show(value: Value) -> str:
            if value.const is not None:
                return hex(value.const)
            if value.points_to:
                return f"&{value.points_to.region} + {value.points_to.offset}"
            return value.name or f"%{numbers.setdefault(value, len(numbers))}"

        lines = []
        for ins in self.code:
            operands = [*map(show, ins.ins), *(f"#{k}" for k in ins.immediates)]
            if ins.address:
                operands.append(f"[{ins.address.region} + {ins.address.offset}]")
            op = ins.form.text.partition(" ")[0] if ins.form else ins.op
            op += f" {ins.callee.label}" if ins.callee else ""
            outs = ", ".join(map(show, ins.outs)) + " = " if ins.outs else ""
            lines.append(f"{outs + op + ' ' + ', '.join(operands):<56} ; {ins.step}")
        return "\n".join(lines) + "\n"
