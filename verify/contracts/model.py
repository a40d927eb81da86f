"""Contracts, as the emulator and the prover see them. `docs/manifest.md` gives their meaning.

Promises speak of *variables*, one for each component of an argument: `a`; or `a.re` and `a.im`; or
`a.c0`, `a.c1` and so on. An `inout` argument has its own name on entry and a primed one, `a'`, on
return. Each member of a structure is an argument of its own, with a name such as `point.x`.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

from limbforge.verify.contracts.expression import Relation
from limbforge.verify.contracts.homes import (
    CALLER_STACK,
    Buffer,
    Home,
    InMemory,
    SymbolAddress,
)
from limbforge.verify.contracts.homes import Aliasing as Aliasing
from limbforge.verify.contracts.towers import PRIME_FIELD, Level, Tower

if TYPE_CHECKING:
    from limbforge.verify.contracts.formulas import Formula

Interval = tuple[int, int]  # both ends included
Limbs = tuple[int, ...]  # the limbs of all components in a row, negative where they are signed
Operands = Mapping[str, Limbs]  # by argument name
Use = Literal["in", "out", "inout", "value", "scratch"]


@dataclass(frozen=True)
class Type:
    """`components` integers in a row, each sum(limb[i] << shifts[i]) and in [min, max]."""

    limbs: int
    limb_bytes: int
    radix: int  # the bits that a limb stands for; the most, where they differ
    min: int
    max: int
    limb_ranges: tuple[Interval, ...] | None = None  # signed, redundant limbs; None if saturated
    components: int = 1
    field: str = PRIME_FIELD
    mixed_radix: tuple[int, ...] | None = None  # the bits of each limb, where they differ
    big_endian: bool = False  # a byte string whose highest byte comes first

    @property
    def signed(self) -> bool:
        return self.limb_ranges is not None

    @property
    def size(self) -> int:
        """In bytes."""
        return self.components * self.limbs * self.limb_bytes

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The bits that each limb of one component stands for."""
        return self.mixed_radix or (self.radix,) * self.limbs

    @cached_property
    def shifts(self) -> tuple[int, ...]:
        """The position of each limb's lowest bit in the value of its component."""
        rising = (0, *accumulate(self.widths[:-1]))
        return rising[::-1] if self.big_endian else rising

    @cached_property
    def ranges(self) -> tuple[Interval, ...]:
        """The range of each limb of one component, before `min` and `max` narrow it."""
        return self.limb_ranges or ((0, (1 << self.radix) - 1),) * self.limbs

    @property
    def layout(self) -> tuple[int, tuple[int, ...]]:
        return self.limb_bytes, self.shifts

    def holds(self, other: Type) -> bool:
        """Is each component of `other`, which has the same layout, also one of this type?"""
        pairs = zip([(self.min, self.max), *self.ranges], [(other.min, other.max), *other.ranges])
        return all(mine[0] <= theirs[0] and theirs[1] <= mine[1] for mine, theirs in pairs)

    def digits(self, value: int) -> Limbs:
        """The usual limbs of one component: each but the highest is cut to its width."""
        top = max(self.shifts)
        return tuple(
            value >> shift if shift == top else value >> shift & (1 << width) - 1
            for shift, width in zip(self.shifts, self.widths)
        )

    def _format(self, count: int) -> str:
        code = {1: "b", 2: "h", 4: "i", 8: "q"}[self.limb_bytes]
        return f"<{count}{code if self.signed else code.upper()}"

    def pack(self, limbs: Sequence[int]) -> bytes:
        return struct.pack(self._format(len(limbs)), *limbs)

    def unpack(self, data: bytes | bytearray) -> Limbs:
        """The limbs with which `data` begins."""
        return struct.unpack_from(self._format(self.components * self.limbs), data)

    def split(self, limbs: Sequence[int]) -> list[Sequence[int]]:
        return [limbs[start : start + self.limbs] for start in range(0, len(limbs), self.limbs)]

    def values(self, limbs: Sequence[int]) -> list[int]:
        """The integer that each component stands for."""
        return [
            sum(limb << shift for limb, shift in zip(component, self.shifts))
            for component in self.split(limbs)
        ]

    @cached_property
    def reach(self) -> Interval:
        """The least and the greatest value that the limbs' ranges allow."""
        lows, highs = zip(*self.ranges)
        return self.values(lows)[0], self.values(highs)[0]

    def fit(self, wanted: Sequence[int], within: Interval | None = None) -> Limbs | None:
        """One component whose value is `within`, with limbs as near as may be to `wanted`.

        From the top down, each limb is clamped so that the lower ones can still reach the range.
        """
        least, most = within or (self.min, self.max)
        least, most = max(least, self.min), min(most, self.max)
        below, above = self.reach  # of the limbs that are not chosen yet
        limbs = [0] * self.limbs
        for i in range(self.limbs) if self.big_endian else reversed(range(self.limbs)):
            shift, (low, high) = self.shifts[i], self.ranges[i]
            below, above = below - (low << shift), above - (high << shift)
            low, high = max(low, -((above - least) >> shift)), min(high, (most - below) >> shift)
            if low > high:
                return None
            limbs[i] = min(max(wanted[i], low), high)
            least, most = least - (limbs[i] << shift), most - (limbs[i] << shift)
        return tuple(limbs)

    def violation(self, limbs: Sequence[int]) -> str:
        """Why these limbs are not a value of this type; empty if they are."""
        if len(limbs) != self.components * self.limbs:
            return f"has {len(limbs)} limbs"
        for i, (limb, (low, high)) in enumerate(zip(limbs, self.ranges * self.components)):
            if not low <= limb <= high:
                return f"has limb {i} = {limb:#x} outside [{low:#x}, {high:#x}]"
        if not all(self.min <= value <= self.max for value in self.values(limbs)):
            return f"lies outside [{self.min:#x}, {self.max:#x}]"
        return ""


@dataclass(frozen=True)
class Argument:
    """An operand or a result. Access "value" is an input that is a plain integer or a flag."""

    name: str
    type: Type
    access: Use
    home: Home  # of its limbs
    overwritten: bool = False  # an input that the function may also use as scratch space
    width_assumed: bool = False  # a value narrower than its register, though nobody said so

    @property
    def is_writable(self) -> bool:
        return self.is_output or self.overwritten or self.access == "scratch"

    @property
    def is_input(self) -> bool:
        return self.access in ("in", "inout", "value")

    @property
    def is_output(self) -> bool:
        return self.access in ("out", "inout")

    @property
    def on_entry(self) -> tuple[str, ...]:
        """The variable of each component on entry."""
        return self._variables(self.name) if self.is_input else ()

    @property
    def on_return(self) -> tuple[str, ...]:
        """The variable of each component on return."""
        name = f"{self.name}'" if self.access == "inout" else self.name
        return self._variables(name) if self.is_output else ()

    def _variables(self, name: str) -> tuple[str, ...]:
        return component_names(name, self.type.components)


def component_names(name: str, components: int) -> tuple[str, ...]:
    if components > 2:
        return tuple(f"{name}.c{index}" for index in range(components))
    return (name,) if components == 1 else (f"{name}.re", f"{name}.im")


@dataclass(frozen=True)
class Choice:
    """Argument `output` ends with the limbs that `if_zero` had if `flag` is 0, else `otherwise`."""

    output: str
    flag: str
    if_zero: str
    otherwise: str


@dataclass(frozen=True)
class Predicate:
    """The function returns 1 if all of these congruences between its inputs hold, else 0."""

    congruences: tuple[Relation, ...]


@dataclass(frozen=True)
class Inverse:
    """`product` holds, unless `argument` is 0 mod p: then `of_zero` does."""

    argument: str
    product: tuple[Relation, ...]
    of_zero: tuple[Relation, ...]
    output: str


@dataclass(frozen=True)
class Square:
    """The function returns 1 if `argument` / R is a square or 0, and then `root` holds; else 0."""

    argument: str
    root: tuple[Relation, ...]
    output: str | None  # the argument that gets the root


@dataclass(frozen=True)
class Canonical:
    """The function returns 1 if each component of the input `argument` is below p, else 0."""

    argument: str


@dataclass(frozen=True)
class SingleDivstep:
    """The outputs are what `single_divstep.outputs` makes of the inputs. It is never proved."""

    arguments: tuple[tuple[str, str], ...]  # each role, and the argument that plays it


@dataclass(frozen=True)
class Divsteps:
    """Modulo `divsteps.wrap_of` each, the outputs are what `divsteps.batch` makes of the inputs.

    With a tally, they are what `divsteps.batch_with_tally` makes of them.
    """

    inputs: tuple[str, ...]  # the arguments for delta, f and g
    outputs: tuple[str, ...]  # for the next delta, and u, v, q and r
    tally: tuple[str, ...] = ()  # for the tally and the signs of f and v, which change in place


Promise = Relation | Choice | Predicate | Inverse | Square | Canonical | SingleDivstep | Divsteps


@dataclass(frozen=True)
class Function:
    """One contract of one symbol. Besides its promises, every output lies in its type."""

    name: str
    symbol: str
    operation: str
    tower: Tower
    montgomery_bits: int
    arguments: tuple[Argument, ...]  # in the prototype's order
    buffers: tuple[Buffer, ...]  # each after any that holds the pointer to it
    promises: tuple[Promise, ...]
    aliasing: tuple[Aliasing, ...] = ()
    returns: bool = False  # a uint32_t, 0 or 1
    closed: bool = False
    is_helper: bool = False  # a part of another function, which means nothing in the field
    language: Literal["assembly", "c"] = "assembly"
    formula: Formula | None = None  # what the operation of that name promises
    stacked_bytes: int = 0  # of the caller's stack that hold arguments, and belong to the function
    addresses: tuple[SymbolAddress, ...] = ()
    clobbers: frozenset[str] = frozenset()  # callee-saved registers that it need not give back
    constant_time: bool = True  # False only to judge the arithmetic of code that is known to leak
    returns_mask: bool = False  # it returns 32 ones in place of 1
    cycles: int = 0  # that a core in Verilog takes for it, on any input

    @property
    def prime(self) -> int:
        return self.tower.prime

    def level(self, argument: Argument) -> Level:
        return self.tower[argument.type.field]

    def buffer(self, name: str) -> Buffer:
        return next(buffer for buffer in self.buffers if buffer.name == name)

    def held_in(self, buffer: str) -> list[tuple[int, Argument]]:
        """The arguments that lie in a buffer, each with its offset."""
        return [
            (argument.home.offset, argument)
            for argument in self.arguments
            if isinstance(argument.home, InMemory) and argument.home.buffer == buffer
        ]

    def writable(self, buffer: str) -> list[range]:
        """The offsets in a buffer that the function may write to, in maximal stretches."""
        if buffer == CALLER_STACK:
            return [range(self.stacked_bytes)]
        stretches: list[range] = []
        for start, argument in sorted(self.held_in(buffer), key=lambda held: held[0]):
            if argument.is_writable:
                end = start + argument.type.size
                if stretches and stretches[-1].stop == start:
                    start = stretches.pop().start
                stretches.append(range(start, end))
        return stretches

    def __getitem__(self, name: str) -> Argument:
        return next(argument for argument in self.arguments if argument.name == name)

    @property
    def inputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.is_input]

    @property
    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.is_output]


@dataclass(frozen=True)
class CoreFiles:
    """Of a core in Verilog. Each is a plain name in the manifest's folder."""

    verilog: tuple[str, ...]
    test_bench: str
    host: tuple[str, ...]  # the headers, the C, and the C++ that wires it to a simulation


@dataclass(frozen=True)
class Manifest:
    name: str
    target: str
    fpu: bool
    prime: int
    montgomery_bits: int
    types: Mapping[str, Type]
    functions: tuple[Function, ...]
    code: tuple[str, ...]  # the kernels' files; all paths are relative to the manifest
    glue: tuple[str, ...]  # C that calls the kernels
    includes: tuple[str, ...] = ()  # folders for the preprocessor
    defines: tuple[str, ...] = ()
    data: Mapping[str, bytes] = field(default_factory=dict)  # for symbols that the code lacks
    core: CoreFiles | None = None
