"""Polynomials in 2^radix whose signed coefficients, the digits, sit in vector lanes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from limbforge.gen.ir.program import Value
from limbforge.gen.ir.vectors import LANE_MASK, Vectors
from limbforge.gen.model.contracts import LimbBounds
from limbforge.gen.model.errors import Unfit

LANES = 2  # the digits that one multiplying instruction takes: a pair


@dataclass(frozen=True, eq=False)
class Digits:
    """Pair i holds digits 2i and 2i + 1; or, side by side, digit i of two polynomials."""

    pairs: tuple[Value, ...]
    count: int
    name: str
    side_by_side: bool = False
    ranges: tuple[LimbBounds, ...] = ()  # of the digits, where a contract gives them

    @property
    def stride(self) -> int:
        return 1 if self.side_by_side else LANES

    def part(self, start: int, stop: int) -> Digits:
        """Return digits `start` to `stop`, where `start` is even."""
        pairs = self.pairs[start // self.stride : -(-stop // self.stride)]
        return Digits(pairs, min(stop, self.count) - start, self.name, self.side_by_side)

    def vectors(self) -> Iterator[tuple[int, Value]]:
        """Yield each pair that may be non-zero, with the position of its first digit."""
        return ((self.stride * i, x) for i, x in enumerate(self.pairs) if x.const != 0)

    def multipliers(self) -> Iterator[tuple[int, Value, int | None]]:
        """Yield the position, pair and lane of each digit that may be non-zero."""
        for position, pair in self.vectors():
            if self.side_by_side:
                yield position, pair, None
                continue
            for lane in range(min(LANES, self.count - position)):
                if pair.const is None or (pair.const >> 32 * lane) & LANE_MASK:
                    yield position + lane, pair, lane


def named(pairs: Sequence[Value], count: int, name: str, side_by_side: bool = False) -> Digits:
    for i, pair in enumerate(pairs):
        if pair.const is None and not pair.name:
            pair.name = f"{name}[{i}]" if side_by_side else f"{name}[{2 * i},{2 * i + 1}]"
    return Digits(tuple(pairs), count, name, side_by_side)


def constant(v: Vectors, digits: Sequence[int], name: str) -> Digits:
    pairs = [v.const(*two) for two in zip_longest(digits[::2], digits[1::2], fillvalue=0)]
    for i, pair in enumerate(pairs):
        pair.name = pair.name or f"{name}[{2 * i},{2 * i + 1}]"
    return Digits(tuple(pairs), len(digits), name)


def named_constant(v: Vectors, low: int, high: int, name: str) -> Value:
    pair = v.const(low, high)
    pair.name = pair.name or name
    return pair


def mask(v: Vectors, x: Value, low_bits: int, high_bits: int) -> Value:
    """Keep that many low bits of each lane of a pair."""
    name = f"mask of {low_bits} and {high_bits} bits"
    named_constant(v, (1 << low_bits) - 1, (1 << high_bits) - 1, name)
    return v.mask(x, low_bits, high_bits)


def _combine(
    v: Vectors, op: Callable[[Value, Value], Value], x: Digits, y: Digits, name: str
) -> Digits:
    with v.k.on_demand():
        pairs = [op(a, b) for a, b in zip_longest(x.pairs, y.pairs, fillvalue=v.zero)]
    if (largest := max(pair.max for pair in pairs)) >> 31:
        raise Unfit(f"a digit of {name} could reach {largest:#x}, beyond a signed 32-bit lane")
    return named(pairs, max(x.count, y.count), name, x.side_by_side)


def add(v: Vectors, x: Digits, y: Digits) -> Digits:
    return _combine(v, v.add, x, y, f"({x.name}+{y.name})")


def sub(v: Vectors, x: Digits, y: Digits) -> Digits:
    return _combine(v, v.sub, x, y, f"({x.name}-{y.name})")


def negate(v: Vectors, x: Digits) -> Digits:
    return sub(v, Digits((), 0, "", x.side_by_side), x)


def combine(v: Vectors, terms: Sequence[tuple[Digits, int]]) -> Digits:
    """Return the sum of each polynomial times its factor, with no carry."""
    total = None
    for x, factor in sorted(terms, key=lambda term: term[1] < 0):  # nothing to negate first
        scaled = _scaled(v, x, abs(factor))
        if total is None:
            total = scaled if factor > 0 else negate(v, scaled)
        else:
            total = add(v, total, scaled) if factor > 0 else sub(v, total, scaled)
    assert total
    return total


def _scaled(v: Vectors, x: Digits, factor: int) -> Digits:
    if factor <= 2:
        return x if factor == 1 else add(v, x, x)
    both = named_constant(v, factor, factor, str(factor))
    return _combine(v, lambda a, _: v.mul_low(a, both), x, x, f"{factor}{x.name}")


def centred(v: Vectors, x: Digits, modulus_digits: Sequence[int]) -> Digits:
    """Subtract the multiple of p that takes the digits' ranges nearest to zero, if any does.

    A sum of two elements then has digits no larger than those of their difference.
    """
    if not x.ranges:
        return x
    multiple = (sum(x.ranges[1]) + modulus_digits[1]) // (2 * modulus_digits[1])
    offsets = [multiple * digit for digit in modulus_digits]
    sizes = [max(high - offset, offset - low) for (low, high), offset in zip(x.ranges, offsets)]
    if not multiple or any(size > max(-low, high) for size, (low, high) in zip(sizes, x.ranges)):
        return x
    with v.k.on_demand():
        pairs = [*map(v.sub, x.pairs, constant(v, offsets, f"{multiple}p").pairs)]
    for i, pair in enumerate(pairs):
        pair.max = max(sizes[2 * i : 2 * i + 2])
    return named(pairs, x.count, f"({x.name}-{multiple}p)")


def side_by_side(v: Vectors, x: Digits, y: Digits) -> Digits:
    with v.k.on_demand():
        pairs = [
            pair
            for a, b in zip_longest(x.pairs, y.pairs, fillvalue=v.zero)
            for pair in v.transpose(a, b)
        ]
    count = max(x.count, y.count)
    name = x.name if x.pairs == y.pairs else f"({x.name}|{y.name})"
    return named(pairs[:count], count, name, side_by_side=True)
