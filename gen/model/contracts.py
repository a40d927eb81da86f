"""Contracts: what a function takes and promises. `docs/manifest.md` gives their meaning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from limbforge.gen.model.types import Scalar, Unsized, ValueType

LimbBounds = tuple[int, int]  # both ends included


@dataclass(frozen=True)
class Shape:
    """An integer in memory, sum(limb[i] * 2^(radix * i)), and the values that it may take."""

    limbs: int
    limb_bytes: int
    radix: int
    min: int
    max: int
    limb_ranges: tuple[LimbBounds, ...] | None = None  # signed, redundant limbs; None if saturated
    components: int = 1  # an extension's coefficients over Fp, lowest first
    big_endian: bool = False  # of a byte string
    widths: tuple[int, ...] = ()  # the bits that each limb stands for, if not all have `radix`

    @property
    def used_limbs(self) -> int:
        """The limbs without the one that pads redundant limbs to whole pairs."""
        return self.limbs - bool(self.limb_ranges and self.limb_ranges[-1] == (0, 0))

    @property
    def component_bytes(self) -> int:
        return self.limbs * self.limb_bytes

    @property
    def bytes(self) -> int:
        return self.components * self.component_bytes

    def holds(self, other: Shape) -> bool:
        """Is every value of `other`, in the same layout, also a value of this shape?"""
        mine = [(self.min, self.max), *(self.limb_ranges or ())]
        theirs = [(other.min, other.max), *(other.limb_ranges or ())]
        return all(a <= c and d <= b for (a, b), (c, d) in zip(mine, theirs))


@dataclass(frozen=True)
class WordsMember:
    """A part of an argument that is an array of words, with a shape and a use of its own."""

    name: str
    offset: int  # in bytes
    shape: Shape
    access: Literal["in", "out", "inout"]


@dataclass(frozen=True)
class ContractArgument:
    """A pointer to a shape; or, with access "value", a one-limb shape passed in a register."""

    name: str
    shape: Shape
    access: Literal["in", "out", "inout", "value"]
    type: ValueType | None = None  # None for plain limbs, as other libraries pass them
    members: tuple[WordsMember, ...] = ()  # if it has any, the function touches nothing else of it


@dataclass(frozen=True)
class Contract:
    name: str
    symbol: str
    operation: str
    arguments: tuple[ContractArgument, ...]
    aliasing: tuple[tuple[str, ...], ...] = ()
    multiple: int = 0  # the k of the k * p that a correction adds or subtracts
    ensures: tuple[str, ...] = ()  # relations beyond the operation's own
    returns: bool = False  # a uint32_t, 0 or 1
    returns_mask: bool = False  # with 32 ones in place of 1
    closed: bool = False  # takes any field element and returns only field elements
    language: Literal["assembly", "c"] = "assembly"
    factors: tuple[int, ...] = ()  # of the terms, if it is a sum of multiples
    also: tuple[Contract, ...] = ()  # further contracts that the same code meets

    @property
    def has_arrays_of_elements(self) -> bool:
        """A count is that of the elements, unless there is another array for it to measure."""
        types = [argument.type for argument in self.arguments]
        return Scalar.COUNT in types and not any(isinstance(kind, Unsized) for kind in types)

    def __getitem__(self, name: str) -> ContractArgument:
        return next(argument for argument in self.arguments if argument.name == name)
