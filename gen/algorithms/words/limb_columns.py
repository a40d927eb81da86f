"""Products of unsaturated limbs, a column at a time, and their reductions.

The spare bits of the limbs let a column add up all its products before anything is carried. For
p = 2^k - c, one factor is multiplied by c beforehand, so that the upper columns join the lower.

After Bernstein, "Curve25519: New Diffie-Hellman Speed Records", PKC 2006.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.algorithms.layouts.sparsity import gap
from limbforge.gen.algorithms.words import numbers
from limbforge.gen.algorithms.words.heap import Factors, describe
from limbforge.gen.algorithms.words.numbers import ZERO, Number
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Value
from limbforge.gen.ir.signed import SignedWords

HALF_WORD = 32  # factors of that many bits have an instruction that multiplies and accumulates
MOST_POWERS_BY_SHIFTS = 3  # of two, in a constant factor

LimbWords = Sequence[Value]


class LimbMultiplier:
    """The machine's cheapest ways to multiply limbs. It makes each multiple of a limb once."""

    def __init__(self, k: Builder, modulus: Modulus, *, by_shifts: bool) -> None:
        self.k, self.modulus, self._by_shifts = k, modulus, by_shifts
        self._short_bits = HALF_WORD if k.machine.slow_multiply else HALF_WORD - 1  # else signed
        is_short = modulus.radix < HALF_WORD
        self.largest_factor = (1 << self._short_bits) - 1 if is_short else k.ones
        self.largest_sum = (1 << 2 * (HALF_WORD if is_short else k.bits)) - 1
        self.top_limb_bits = (HALF_WORD if is_short else k.bits) - 1
        self._multiples: dict[tuple[Value, int], Value] = {}

    def times(self, limb: Value, factor: int) -> Value:
        """Return a multiple that fits a word."""
        if factor == 1 or limb.const is not None:
            return limb if factor == 1 else self.k.const(limb.max * factor)
        if (limb, factor) not in self._multiples:
            with self.k.on_demand():
                self._multiples[limb, factor] = multiple = self._times(limb, factor)
            multiple.name = f"{factor}{limb.name}" if limb.name[:1].isalpha() else ""
        return self._multiples[limb, factor]

    def _times(self, limb: Value, factor: int) -> Value:
        k, powers = self.k, [at for at in range(factor.bit_length()) if factor >> at & 1]
        if len(powers) == 1 or (self._by_shifts and len(powers) <= MOST_POWERS_BY_SHIFTS):
            return reduce(lambda total, at: k.add_shl(total, limb, at), powers, k.zero)
        constant = k.const(factor, name=str(factor))
        if k.machine.slow_multiply and self._is_short((limb, constant)):
            return k.mul_halves(limb, constant)
        return k.mul_low(limb, constant)

    def _is_short(self, factors: Factors) -> bool:
        return not any(factor.max >> self._short_bits for factor in factors)

    def total(self, start: Number, products: Sequence[Factors]) -> Number:
        """Return `start` plus the products. Short ones accumulate for as long as 64 bits last."""
        k, parts = self.k, [start]
        for x, y in products:
            bound, note = x.max * y.max, describe(x, y)
            if not self._is_short((x, y)):
                parts[-1] = numbers.add(k, parts[-1], self._long_product(x, y, note))
                continue
            if (parts[-1].max + bound) >> 2 * HALF_WORD:
                parts.append(ZERO)
            parts[-1] = self._accumulated(parts[-1], x, y, note)
        return reduce(lambda total, part: numbers.add(k, total, part), parts)

    def _accumulated(self, total: Number, x: Value, y: Value, note: str) -> Number:
        k, bound = self.k, total.max + x.max * y.max
        if k.machine.slow_multiply:
            (addend,) = numbers.padded(k, total.words, 1)
            return numbers.bounded(k, [k.mul_halves(x, y, addend, note)], bound)
        before = numbers.padded(k, total.words, 2 * HALF_WORD // k.bits) if total.max else []
        words = SignedWords(k).accumulate(tuple(before), [(x, y)])
        k.code[-1].note = note
        return numbers.bounded(k, words, bound)

    def _long_product(self, x: Value, y: Value, note: str) -> Number:
        k = self.k
        if k.machine.has_mul_add2:
            return numbers.bounded(k, k.mul_add2(x, y, k.zero, k.zero, note), x.max * y.max)
        return numbers.bounded(k, [k.mul_low(x, y, note), k.mul_high(x, y, note)], x.max * y.max)


class LimbColumns:
    """A sum whose products wait in their columns until the chain of carries reaches them."""

    def __init__(self, multiplier: LimbMultiplier) -> None:
        self.multiplier, self.k, self.modulus = multiplier, multiplier.k, multiplier.modulus
        self.places = self.modulus.places
        self._products: defaultdict[int, list[Factors]] = defaultdict(list)
        self._addends: defaultdict[int, list[Value]] = defaultdict(list)

    @property
    def length(self) -> int:
        return max([*self._products, *self._addends], default=-1) + 1

    def add_multiple(self, limbs: LimbWords, factor: int, column: int = 0) -> None:
        """Add a constant of at most a word times the limbs. They may lie one whole period up."""
        for i, limb in enumerate(limbs, column):
            if not limb.max:
                continue
            if factor.bit_count() == 1 and limb.max * factor <= self.k.ones:
                self._addends[i].append(self.multiplier.times(limb, factor))
            else:
                self._products[i].append((limb, self.k.const(factor, name=str(factor))))

    def add_product(self, x: LimbWords, y: LimbWords, *, wraps: bool) -> None:
        """Add x * y, which is a square if x is y. If it `wraps`, only modulo p."""
        count, worth = self.modulus.limbs, self.modulus.worth
        if max(limb.max for limb in x) < max(limb.max for limb in y):
            x, y = y, x
        wraps = wraps and self._can_wrap(x, y)
        for i, first in enumerate(x):
            for j, second in enumerate(y):
                if (x is y and j < i) or not (first.max and second.max):
                    continue
                column, doublings = i + j, self.places.excess(i, j) + (x is y and i < j)
                if wraps and column >= count:
                    self._add_doubled(
                        column - count, first, self.multiplier.times(second, worth), doublings
                    )
                else:
                    self._add_doubled(column, first, second, doublings)

    def _can_wrap(self, x: LimbWords, y: LimbWords) -> bool:
        largest = max(limb.max for limb in y[1:]) * self.modulus.worth
        column = sum(limb.max for limb in x) * largest << self.places.is_mixed
        return largest <= self.multiplier.largest_factor and column <= self.multiplier.largest_sum

    def _add_doubled(self, column: int, x: Value, y: Value, doublings: int) -> None:
        """Add 2^doublings * x * y. What would make x too long is added by repeating the product."""
        fitting = doublings
        while fitting and x.max << fitting > self.multiplier.largest_factor:
            fitting -= 1
        product = self.multiplier.times(x, 1 << fitting), y
        self._products[column] += [product] * (1 << doublings - fitting)

    def _take(self, column: int, below: Number, width: int) -> Number:
        """Return a column's sum, with what the column `below` has above its `width`."""
        k, addends = self.k, self._addends.pop(column, [])
        start = reduce(
            lambda total, limb: numbers.add(k, total, numbers.bounded(k, [limb], limb.max)),
            addends,
            ZERO,
        )
        products = self._products.pop(column, [])
        if k.machine.has_mul_add2:  # with few registers and short latencies, the carry goes first
            return self.multiplier.total(_with_carry(k, start, below, width), products)
        return _with_carry(k, self.multiplier.total(start, products), below, width)

    def _cut(self, x: Number, column: int) -> list[Value]:
        """Return x as limbs from `column` up."""
        base = self.places.start(column)
        count = self.places.count(x.max << base) - column if x.max else 0
        starts = [self.places.start(column + i) - base for i in range(count)]
        return numbers.cut_at(self.k, x, starts) if starts else []

    def carried(self, count: int) -> list[Value]:
        """Return the sum with every carry done: in `count` limbs, if the top one can take it."""
        return self._carried_from(0, count, ZERO)

    def _carried_from(self, first: int, count: int, below: Number) -> list[Value]:
        """Remove the columns from `first` up. `below` is the whole of the column before them."""
        k, end = self.k, max(self.length, first + count)
        limbs: list[Value] = []
        width = self.places.width(first - 1)
        for column in range(first, end):
            with k.step(f"column {column}"):
                below, width = self._take(column, below, width), self.places.width(column)
                if column == end - 1 and not below.max >> self.multiplier.top_limb_bits:
                    return [*limbs, *numbers.padded(k, below.words, 1)]
                limbs.append(numbers.bit_field(k, below, 0, width))
        with k.step("the last carry"):
            return [*limbs, *self._cut(numbers.shift_right(k, below, width), end)]

    def divided(self, count: int) -> list[Value]:
        """Return the sum over 2^(radix * count) modulo p, by Montgomery's method.

        Where p = -1 modulo a limb, a quotient digit q is its column's low limb, and leaving that
        behind subtracts q. So q * (p + 1) is added, whose zero limbs cost nothing.
        """
        k, modulus, below = self.k, self.modulus, ZERO
        radix, zeros = modulus.radix, modulus.zeros
        name = "(p+1)" if zeros else "p"
        digits = [k.const(d, name=f"{name}[{i}]") for i, d in enumerate(modulus.digits, zeros)]
        for column in range(count):
            with k.step(f"column {column} and its quotient digit"):
                below = self._take(column, below, radix)
                if not below.max:
                    continue
                low = below.words[0]
                if not zeros:
                    low = k.mul_low(low, k.const(modulus.inverse, name="-1/p"))
                q = k.field(low, 0, radix)
                q.name = f"q[{column}]"
                for i, digit in enumerate(digits, column + zeros):
                    if i == column:
                        below = self.multiplier.total(below, [(q, digit)])
                    elif digit.const:
                        self.add_multiple([q], digit.const, i)
        return self._carried_from(count, modulus.limbs, below)

    def folded(self, largest: Sequence[int]) -> list[Value]:
        """Return limbs of the same residue, each at most its `largest`.

        Columns above the top limb are carried, and come back times their worth. Then each pass
        carries those columns that are too large, and what passes bit k comes back times c.
        """
        k, modulus, count = self.k, self.modulus, len(largest)
        while self.length > count:
            high = numbers.label(self._carried_from(count, 1, ZERO), "high")
            self.add_multiple(high, modulus.worth)
        widths = [*self.places.widths(count - 1), modulus.top_bits]
        while True:
            limbs, below, width = [], ZERO, 0
            for column, most in enumerate(largest):
                with k.step(f"column {column}"):
                    below, width = self._take(column, below, width), widths[column]
                    if below.max <= most:
                        width = below.max.bit_length()  # it keeps all, and carries nothing
                    limbs.append(numbers.bit_field(k, below, 0, width))
            if not below.max >> width:
                return limbs
            with k.step("what passes the top bit of p"):
                excess = self._cut(numbers.shift_right(k, below, width), 0)
            self.add_multiple(limbs, 1)
            self.add_multiple(numbers.label(excess, "excess"), gap(modulus.p))


def _with_carry(k: Builder, total: Number, below: Number, width: int) -> Number:
    """Return total + (below >> width)."""
    bound = total.max + (below.max >> width)
    if not below.max >> width:
        return total
    if len(below) == 1 and total.max and bound <= k.ones:
        return numbers.bounded(k, [k.add_shr(total.words[0], below.words[0], width)], bound)
    carry = numbers.shift_right(k, below, width, "carry")
    return numbers.add(k, total, carry) if total.max else carry
