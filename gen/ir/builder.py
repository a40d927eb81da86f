"""The word-level builder that algorithms are written against.

Every word carries an upper bound, so a carry that cannot occur is never computed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from limbforge.gen.ir.ordering import tidy
from limbforge.gen.ir.program import (
    CONSTANT,
    Address,
    Callee,
    ConstantData,
    Instruction,
    Kind,
    Placement,
    Program,
    Reservation,
    Value,
)
from limbforge.gen.model.errors import Unfit

MAX_CONSTANT_BYTES = 30 * 1024  # an offset into it must fit a Thumb relocation's signed 16 bits
MAX_PASSES = (1 << 32) - 1


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What an algorithm may know about the target and the core."""

    word_bits: int
    registers: int
    has_mul_add2: bool = False  # a * b + c + d in one instruction
    has_select: bool = False
    has_vectors: bool = False
    has_cursors: bool = False  # loops may move pointers, which portable code does not offer
    cheap_multiply: bool = False  # a full product costs no more than an addition
    slow_multiply: bool = False  # it has `mul_halves`, and a full product costs more than four


class Builder:
    def __init__(self, machine: Capabilities) -> None:
        self.machine = machine
        self.bits = machine.word_bits
        self.ones = (1 << self.bits) - 1
        self.code: list[Instruction] = []
        # Called once, before the next instruction that sets the flag, by whoever still needs it.
        self.save_flag: Callable[[], None] | None = None
        self.has_two_streams = False  # see `Program`
        self._step, self._keep_step = "", False
        self._placement = Placement.AS_WRITTEN
        self._constants: dict[tuple[Kind, int], Value] = {}
        self.zero = self.const(0)
        self._block = 0
        self._assignments: list[tuple[Value, Value]] = []
        self._reservations: dict[str, Reservation] = {}
        self._reserved_bytes = 0
        self._data: dict[str, ConstantData] = {}
        self._cursors: dict[str, Value] = {}

    def program(
        self, arguments: dict[str, Value], overlaps: frozenset[tuple[str, str, int]] = frozenset()
    ) -> Program:
        """Return all that was built, in its baseline order."""
        code, storage = tidy(self.code), (self._reservations, self._data, self._cursors)
        return Program(arguments, code, overlaps, *storage, has_two_streams=self.has_two_streams)

    # Calls and loops. Each starts a new block; words and vectors outlive it, the flag does not.

    def call(
        self, callee: Callee, arguments: Sequence[Address | Value], note: str = ""
    ) -> Value | None:
        """Pass a pointer for each address and a word for each value. Return the callee's result."""
        words = [
            Value(Kind.WORD, self.ones, points_to=each) if isinstance(each, Address) else each
            for each in arguments
        ]
        register = Value(Kind.WORD, self.ones, name=note)
        self._end_block("call", [register] if callee.returns else [], words, note=note)
        self.code[-1].callee = callee
        if not callee.returns:
            return None
        if callee.body:
            return register
        result = self.field(register, 0, 32)  # the rest of a wider register is unspecified
        result.max, result.name = 1, note
        return result

    @contextmanager
    def repeat(self, count: int, note: str = "") -> Iterator[None]:
        """Run what is made here `count` times. Memory and variables outlive a pass."""
        if not 1 <= count <= MAX_PASSES:
            raise Unfit(f"a loop runs from 1 to {MAX_PASSES} times, not {count}")
        self._end_block("loop", [], [], count, note=note or f"repeat {count} times")
        yield
        self._end_block("end_loop", [], [])

    def variable(self, initial: Value, name: str) -> Value:
        """Return a word that loops can carry. It may be read from the next block on."""
        variable = Value(Kind.WORD, self.ones, name=name)
        self.assign(variable, initial)
        return variable

    def assign(self, variable: Value, value: Value) -> None:
        """Set a variable as the block ends. `value` is a constant, or is computed in this block."""
        self._assignments.append((variable, value))

    def advance(self, pointer: Value, distance: int) -> None:
        """Move an argument on by less than 256 bytes. Do this last in a block."""
        moved = Value(Kind.WORD, self.ones, name=pointer.name)
        self.assign(pointer, self.emit("advance", [moved], [pointer], distance, note=pointer.name))

    def cursor(self, start: Address, argument: Value | None = None) -> Address:
        """Return a region that begins at `start`, from the next block on, and that can move on.

        `start` lies in the frame, or behind the pointer `argument`. A block may reach each byte
        through one region only.
        """
        if argument:
            pointer = self.add_low(argument, self.const(start.offset))
        else:
            pointer = Value(Kind.WORD, self.ones, points_to=start)
        name = argument.name if argument else self._reservations[start.region].name
        region = f"(cursor {len(self._cursors)})"
        self._cursors[region] = self.variable(pointer, f"the place in {name}")
        return Address(region, 0, start.size)

    def move_on(self, cursor: Address, distance: int) -> None:
        """As `advance`."""
        self.advance(self._cursors[cursor.region], distance)

    def fence(self) -> None:
        """Start a new block, so that later loads see what has been stored."""
        self._end_block("fence", [], [])

    def _end_block(
        self, op: str, outs: Sequence[Value], ins: Sequence[Value], *immediates: int, note: str = ""
    ) -> None:
        self._release_flag()
        with self._placed(Placement.AS_WRITTEN):
            for variable, value in self._assignments:
                self.emit("assign", [], [value], note=variable.name)
                self.code[-1].variable = variable
            self._assignments = []
            self.emit(op, outs, ins, *immediates, note=note)
        self._block += 1

    # Structure

    def emit(
        self,
        op: str,
        outs: Sequence[Value],
        ins: Sequence[Value],
        *immediates: int,
        address: Address | None = None,
        note: str = "",
    ) -> Value:
        """Append an instruction and return its first output."""
        self.code.append(
            Instruction(
                op, tuple(outs), tuple(ins), immediates, address, self._step, note, self._placement
            )
        )
        return outs[0] if outs else self.zero

    @contextmanager
    def step(self, text: str, *, keep: bool = False) -> Iterator[None]:
        """Name a phase of the algorithm. The name follows its instructions into the listing.

        With `keep`, it also stands for the phases inside it.
        """
        outer = self._step, self._keep_step
        if not self._keep_step:
            self._step, self._keep_step = text, keep
        yield
        self._step, self._keep_step = outer

    def on_demand(self) -> AbstractContextManager[None]:
        """Compute each value made here just before its first use. Not for carry chains."""
        return self._placed(Placement.ON_DEMAND)

    def at_once(self) -> AbstractContextManager[None]:
        """Run each instruction made here as soon as its operands exist. Not for carry chains."""
        return self._placed(Placement.AT_ONCE)

    @contextmanager
    def _placed(self, placement: Placement) -> Iterator[None]:
        outer, self._placement = self._placement, placement
        yield
        self._placement = outer

    @contextmanager
    def stream(self) -> Iterator[list[Instruction]]:
        """Collect the instructions made here in a list of their own, to be interleaved."""
        self._release_flag()
        outer, self.code = self.code, []
        yield self.code
        self._release_flag()
        self.code = outer

    def _release_flag(self) -> None:
        save, self.save_flag = self.save_flag, None
        if save:
            save()

    def _new_flag(self) -> Value:
        self._release_flag()
        return Value(Kind.FLAG, 1)

    def _word(
        self, op: str, bound: int, ins: Sequence[Value], *immediates: int, note: str = ""
    ) -> Value:
        if bound == 0:
            return self.zero
        return self.emit(op, [Value(Kind.WORD, min(bound, self.ones))], ins, *immediates, note=note)

    # Constants and memory

    def const(self, bits: int, kind: Kind = Kind.WORD, name: str = "") -> Value:
        if (kind, bits) not in self._constants:
            self._constants[kind, bits] = Value(kind, bits, bits, name=name)
        return self._constants[kind, bits]

    def load(self, address: Address, bound: int, name: str, kind: Kind = Kind.WORD) -> Value:
        """Return what `address` held on entry, or at the last call, fence or edge of a loop."""
        return Value(kind, bound, home=address, name=name, block=self._block)

    def reserve(self, size: int, name: str) -> Address:
        """Return bytes of the function's own frame, aligned to two words as the stack is."""
        region = f"(frame {len(self._reservations)})"
        self._reservations[region] = Reservation(self._reserved_bytes, size, name)
        self._reserved_bytes += size + -size % (self.bits // 4)
        return Address(region, 0, size)

    def constant_data(self, data: bytes, name: str) -> Address:
        """Return read-only limbs, given as little-endian bytes. Equal data is shared."""
        if not 0 < len(data) <= MAX_CONSTANT_BYTES:
            raise Unfit(f"'{name}' takes {len(data)} bytes; the limit is {MAX_CONSTANT_BYTES}")
        constant = ConstantData(data + bytes(-len(data) % (self.bits // 8)), name)
        region = CONSTANT + constant.label
        self._data.setdefault(region, constant)
        return Address(region, 0, len(data))

    def store(self, address: Address, value: Value, note: str) -> None:
        """Store a result at once. The allocator rescues any input that this may overwrite."""
        with self.at_once():
            self.emit("store", [], [value], address=address, note=note)

    def give(self, value: Value) -> None:
        """Make `value` the function's result."""
        self.emit("result", [], [value])

    # Arithmetic. A flag of None means no carry, or no borrow.

    def add(self, a: Value, b: Value, carry: Value | None = None) -> tuple[Value, Value | None]:
        if a.const is not None:
            a, b = b, a
        if carry is None and b is self.zero:
            return a, None
        ins, bound = [a, b, carry] if carry else [a, b], a.max + b.max + bool(carry)
        if bound <= self.ones:
            return self._word("add", bound, ins), None
        flag = self._new_flag()
        return self.emit("add", [Value(Kind.WORD, self.ones), flag], ins), flag

    def sub(self, a: Value, b: Value, borrow: Value | None = None) -> tuple[Value, Value | None]:
        if borrow is None and b is self.zero:
            return a, None
        flag = self._new_flag()
        ins = [a, b, borrow] if borrow else [a, b]
        return self.emit("sub", [Value(Kind.WORD, self.ones), flag], ins), flag

    def add_low(self, a: Value, b: Value, carry: Value | None = None) -> Value:
        """Return a + b + carry modulo the word size, leaving the flag alone."""
        if carry is None and self.zero in (a, b):
            return b if a is self.zero else a
        if a.const is not None:
            a, b = b, a
        return self._word("add", a.max + b.max + bool(carry), [a, b, carry] if carry else [a, b])

    def negate(self, a: Value) -> Value:
        return self._word("sub", self.ones, [self.zero, a])

    def borrow_mask(self, borrow: Value | None) -> Value:
        """Return all ones if the subtraction borrowed, else zero."""
        return self._word("borrow_mask", self.ones, [borrow]) if borrow else self.zero

    def select(self, flag: Value, if_set: Value, if_clear: Value) -> Value:
        return self._word("select", max(if_set.max, if_clear.max), [if_set, if_clear, flag])

    def negate_if(self, borrow: Value, a: Value) -> Value:
        """Return -a if the subtraction borrowed, else a. It needs `has_select`."""
        return self._word("negate_if", self.ones, [a, borrow])

    def invert_if(self, borrow: Value, a: Value) -> Value:
        """Return ~a if the subtraction borrowed, else a. It needs `has_select`."""
        return self._word("invert_if", self.ones, [a, borrow])

    def add_shl(self, a: Value, b: Value, count: int) -> Value:
        """Return a + (b << count) modulo the word size, leaving the flag alone."""
        if count == 0 or a is self.zero or b.const is not None:
            return self.add_low(a, self.shl(b, count))
        return self._word("add_shl", a.max + (b.max << count), [a, b], count)

    def add_shr(self, a: Value, b: Value, count: int) -> Value:
        """Return a + (b >> count) modulo the word size, leaving the flag alone."""
        if count == 0 or a is self.zero or b.const is not None:
            return self.add_low(a, self.shr(b, count))
        return self._word("add_shr", a.max + (b.max >> count), [a, b], count)

    def mul_halves(self, a: Value, b: Value, addend: Value | None = None, note: str = "") -> Value:
        """Return (a mod 2^32) * (b mod 2^32) + addend modulo 2^64. It needs 64-bit words."""
        half = (1 << 32) - 1
        bound = min(a.max, half) * min(b.max, half)
        if addend is None or addend is self.zero:
            return self._word("mul_halves", bound, [a, b], note=note)
        if bound == 0:
            return addend
        return self._word("mul_add_halves", bound + addend.max, [a, b, addend], note=note)

    def mul_low(self, a: Value, b: Value, note: str = "") -> Value:
        return self._word("mul_low", a.max * b.max, [a, b], note=note)

    def mul_add_low(self, a: Value, b: Value, c: Value) -> Value:
        """Return a * b + c modulo the word size."""
        return self._word("mul_add_low", a.max * b.max + c.max, [a, b, c])

    def mul_high(self, a: Value, b: Value, note: str = "") -> Value:
        return self._word("mul_high", a.max * b.max >> self.bits, [a, b], note=note)

    def mul_add2(
        self, a: Value, b: Value, c: Value, d: Value, note: str = ""
    ) -> tuple[Value, Value]:
        """Return the two words of a * b + c + d, which is at most W^2 - 1 in base W."""
        bound = a.max * b.max + c.max + d.max
        low = Value(Kind.WORD, min(bound, self.ones))
        high = Value(Kind.WORD, bound >> self.bits)
        if c is self.zero and d is self.zero:
            self.emit("mul_long", [low, high], [a, b], note=note)
        else:
            self.emit("mul_add2", [low, high], [a, b, c, d], note=note)
        return low, high if high.max else self.zero

    # Bits

    def and_(self, a: Value, b: Value) -> Value:
        if a.const is not None:
            a, b = b, a
        return a if b.const == self.ones else self._word("and", min(a.max, b.max), [a, b])

    def or_(self, a: Value, b: Value) -> Value:
        return self._combine("or", a, b)

    def xor(self, a: Value, b: Value) -> Value:
        return self._combine("xor", a, b)

    def _combine(self, op: str, a: Value, b: Value) -> Value:
        if a.const is not None:
            a, b = b, a
        if self.zero in (a, b):
            return b if a is self.zero else a
        return self._word(op, (1 << max(a.max, b.max).bit_length()) - 1, [a, b])

    def shl(self, a: Value, count: int) -> Value:
        if a.const is not None:
            return self.const(a.const << count & self.ones)
        return self._word("shl", a.max << count, [a], count) if count else a

    def shr(self, a: Value, count: int) -> Value:
        if a.const is not None:
            return self.const(a.const >> count)
        return self._word("shr", a.max >> count, [a], count) if count else a

    def or_shl(self, a: Value, b: Value, count: int) -> Value:
        """Return a + (b << count) modulo the word size, for a below 2^count."""
        if a is self.zero or b.const is not None:
            return self.or_(a, self.shl(b, count))
        return self._word("or_shl", a.max + (b.max << count), [a, b], count)

    def field(self, a: Value, start: int, width: int) -> Value:
        """Return `width` bits of a, from bit `start`."""
        if a.max >> start < 1 << width:
            return self.shr(a, start)
        if a.const is not None:
            return self.const(a.const >> start & (1 << width) - 1)
        return self._word("field", (1 << width) - 1, [a], start, width)
