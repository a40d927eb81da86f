"""A modulus as digits of a reduced radix, and the bounds of Montgomery reduction."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from limbforge.gen.model.contracts import Shape

# Widest first. A digit needs two spare bits in its signed 32-bit lane to hold a sum.
RADIXES = range(29, 19, -1)


def reduced_bound(bound: int, p: int, r_bits: int) -> int:
    """Return the largest (t + q * p) / R for t at most `bound` and q below R."""
    return (bound + ((1 << r_bits) - 1) * p) >> r_bits


def count_digits(value: int, radix: int) -> int:
    """Return how many digits of `radix` bits a value has."""
    return -(-value.bit_length() // radix)


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1


def to_digits(value: int, radix: int, count: int) -> list[int]:
    """Return `count` digits; the last takes all that is left."""
    return digits_at(value, range(0, radix * count, radix))


def digits_at(value: int, starts: Sequence[int]) -> list[int]:
    """Return the digits that start at these bits; the last takes all that is left."""
    lower = [(value >> start) % (1 << end - start) for start, end in pairwise(starts)]
    return [*lower, value >> starts[-1]]


def limb_starts(shape: Shape) -> list[int]:
    """Return the bit at which each limb starts, without any padding."""
    widths = shape.widths or [shape.radix] * shape.limbs
    return [0, *accumulate(widths[: shape.used_limbs - 1])]


@dataclass(frozen=True)
class Radix:
    """Every `limbs` limbs share `bits` bits: limb i starts at bit ceil(i * bits / limbs).

    With 255 bits for 10 limbs that is the mixed radix 2^25.5 of Bernstein, "Curve25519: New
    Diffie-Hellman Speed Records", PKC 2006.
    """

    bits: int
    limbs: int = 1

    @property
    def is_mixed(self) -> bool:
        return self.bits % self.limbs != 0

    @property
    def widest(self) -> int:
        return self.width(0)

    def start(self, index: int) -> int:
        return -(-index * self.bits // self.limbs)

    def starts(self, count: int) -> list[int]:
        return [self.start(index) for index in range(count)]

    def width(self, index: int) -> int:
        return self.start(index + 1) - self.start(index)

    def widths(self, count: int) -> tuple[int, ...]:
        return tuple(self.width(index) for index in range(count))

    def repeats_after(self, count: int) -> bool:
        """Do the limbs from `count` on have the widths of those from 0 on?"""
        return count * self.bits % self.limbs == 0

    def excess(self, i: int, j: int) -> int:
        """Return by how many bits, 0 or 1, limb i times limb j lies above the start of i + j."""
        return self.start(i) + self.start(j) - self.start(i + j)

    def count(self, value: int) -> int:
        """Return how many limbs a value has."""
        return (value.bit_length() - 1) * self.limbs // self.bits + 1

    def digits(self, value: int, count: int) -> list[int]:
        return digits_at(value, self.starts(count))

    def value(self, limbs: Iterable[int]) -> int:
        return sum(limb << self.start(index) for index, limb in enumerate(limbs))


class QuotientEstimate(NamedTuple):
    """value / p is about ((top limb >> dropped) * reciprocal) >> precision."""

    dropped: int
    reciprocal: int
    precision: int

    def quotient(self, top: int) -> int:
        return (top >> self.dropped) * self.reciprocal >> self.precision


@dataclass(frozen=True)
class Modulus:
    """Only folding takes a mixed radix. Montgomery's quotient digits all have `radix` bits."""

    p: int
    radix: int  # the bits of the widest limb
    shared_by: int = 0  # if set, that many limbs share the bits of p evenly

    @classmethod
    def in_limbs(cls, p: int, limbs: int) -> Modulus:
        return cls(p, Radix(p.bit_length(), limbs).widest, shared_by=limbs)

    @cached_property
    def places(self) -> Radix:
        return Radix(self.p.bit_length(), self.shared_by) if self.shared_by else Radix(self.radix)

    @cached_property
    def limbs(self) -> int:
        return self.places.count(self.p)

    @property
    def options(self) -> dict[str, int]:
        """How a layout's term names these limbs."""
        return {"limbs": self.shared_by} if self.shared_by else {"radix": self.radix}

    def mixed_widths(self, count: int) -> tuple[int, ...]:
        """Return the `widths` of a shape of that many limbs."""
        return self.places.widths(count) if self.places.is_mixed else ()

    @cached_property
    def top_bits(self) -> int:
        """The bits of p in its top limb."""
        return self.p.bit_length() - self.places.start(self.limbs - 1)

    @cached_property
    def worth(self) -> int:
        """What the place above the top limb is worth modulo p."""
        return pow(2, self.places.start(self.limbs), self.p)

    @cached_property
    def wrapped_digits(self) -> int:
        """How many digits a product in lanes has above its top limb, if it wraps round; else 0.

        To wrap, a factor times c must fit a signed lane, and so must a column of two products.
        """
        is_short = 3 * self.worth << self.radix < 1 << 32
        has_room = self.limbs * self.worth << 2 * self.radix + 2 < 1 << 63
        if not (self.shared_by and is_short and has_room):
            return 0
        return min(2 if self.limbs << self.radix + 1 < 1 << 31 else 3, self.limbs)

    @cached_property
    def inverse(self) -> int:
        """-1/p modulo 2^radix."""
        return -pow(self.p, -1, 1 << self.radix) % (1 << self.radix)

    @cached_property
    def zeros(self) -> int:
        """The number of zero digits at the bottom of p + 1."""
        return trailing_zeros(self.p + 1) // self.radix

    @cached_property
    def digits(self) -> list[int]:
        """What a quotient digit multiplies: p + 1 above its zero digits if it has any, else p."""
        rest = (self.p + 1) >> self.radix * self.zeros if self.zeros else self.p
        return to_digits(rest, self.radix, count_digits(rest, self.radix))

    @cached_property
    def balanced(self) -> list[int]:
        """The digits of p, all but the top within half the radix of zero."""
        halves = [1 << width - 1 for width in self.places.widths(self.limbs - 1)]
        *lower, top = self.places.digits(self.p + self.places.value(halves), self.limbs)
        return [*(digit - half for digit, half in zip(lower, halves)), top]

    @cached_property
    def estimate(self) -> QuotientEstimate:
        """Ten bits of the top limb and 24 of precision keep the product inside a lane."""
        top = self.balanced[-1]
        dropped = max(top.bit_length() - 10, 0)
        return QuotientEstimate(dropped, (1 << 24 + dropped) // top, 24)
