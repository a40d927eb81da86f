"""Blockwise Montgomery reduction of columns, with the carry chain that turns them into digits.

Where p = -1 mod 2^radix, a quotient digit is the low part of its column, and
q * p = q * (p + 1) - q: carrying only the high part on subtracts q, and the zero digits of p + 1
cost nothing.

After Seo, Sanal and Azarderakhsh, "SIKE in 32-bit ARM Processors Based on Redundant Number System
for NIST Level-II", ACM TECS 2021.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

from limbforge.gen.algorithms.lanes import digits
from limbforge.gen.algorithms.lanes.columns import Columns
from limbforge.gen.algorithms.lanes.digits import Digits
from limbforge.gen.algorithms.lanes.products import schoolbook
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.ir.program import Value

# Packing two quotient digits in a register makes the first wait for the second, which only
# goes unnoticed when this many columns pass before it is needed.
ZEROS_TO_PACK = 4


def reduce(total: Columns, modulus: Modulus, count: int, limbs: int, block: int) -> list[Digits]:
    """Return total / 2^(radix * count) mod p in `limbs` digits; two results if side by side.

    Every digit but the last is in [0, 2^radix). With a count of 0 this only carries.
    """
    chain = (_TwoLanes if total.side_by_side else _OneLane)(total, modulus, count)
    k, last = total.v.k, count + limbs
    carried = []
    for start in range(0, last, block):
        columns = range(start, min(start + block, last))
        with k.step(f"columns {start} to {columns[-1]}: products"):
            total.evaluate(columns)
        for column in columns:
            if column < count:
                with k.step(f"columns {start} to {columns[-1]}: quotient digits"):
                    chain.cancel(column)
                continue
            with k.step(f"columns {start} to {columns[-1]}: carry"):
                carried.append(chain.carry(column))
                if len(carried) == 2 or column == last - 1:
                    widths = [modulus.places.width(column - i) for i in range(len(carried))][::-1]
                    chain.finish(carried, [*widths[:-1], 32] if column == last - 1 else widths)
                    carried = []
    return [digits.named(pairs, limbs, "t") for pairs in chain.results]


class _CarryChain(ABC):
    def __init__(self, total: Columns, modulus: Modulus, count: int) -> None:
        self.total, self.v, self.count = total, total.v, count
        self.radix, self.zeros, self.inverse = modulus.radix, modulus.zeros, modulus.inverse
        self.places = modulus.places
        self.modulus = digits.constant(self.v, modulus.digits, "(p+1)" if self.zeros else "p")
        self.previous: Value | None = None  # the column before, with its carry still in it
        self.results: list[list[Value]] = [[] for _ in range(1 + total.side_by_side)]

    @abstractmethod
    def carry(self, column: int) -> Value | None:
        """Return the column's whole sum, with the carry from the one before."""

    @abstractmethod
    def cancel(self, column: int) -> None:
        """Add the multiple of p that clears the column's low digit."""

    @abstractmethod
    def finish(self, sums: list[Value | None], widths: list[int]) -> None:
        """Turn that many bits of one or two carried columns into a pair of each result."""

    def _with_carry(self, total: Value | None, column: int) -> Value | None:
        if self.previous:
            total = self.v.carry_into(total, self.previous, self.places.width(column - 1))
        if total and not total.name:
            total.name = "column with its carry"
        return total


class _OneLane(_CarryChain):
    """Column k is lane 0 of accumulator k plus lane 1 of accumulator k - 1."""

    _unpaired: Value | None = None

    def carry(self, column: int) -> Value | None:
        own = self.v.fold(self.total[column], self.total[column - 1])
        self.previous = self._with_carry(own, column)
        return self.previous

    def cancel(self, column: int) -> None:
        v, radix = self.v, self.radix
        if not self.zeros:
            base = self._with_carry(v.fold(None, self.total[column - 1]), column)
            own = self.total[column]
            low = (v.add_lane0(base, own) if own else base) or v.zero
            inverse = digits.named_constant(v, self.inverse, 0, "-1/p")
            self._add_multiple(digits.mask(v, v.mul_low(low, inverse), radix, 0), column)
            own = self.total[column]
            self.previous = v.add_lane0(base, own) if own else base
            return
        low = self.carry(column) or v.zero
        if self._unpaired:
            q = digits.mask(v, v.join(self._unpaired, low), radix, radix)
            self._unpaired = None
            self._add_multiple(q, column - 1, 2)
        elif self.zeros >= ZEROS_TO_PACK and column + 1 < self.count:
            self._unpaired = low
        else:
            self._add_multiple(digits.mask(v, low, radix, 0), column)

    def _add_multiple(self, q: Value, column: int, count: int = 1) -> None:
        q.name = f"q[{column}]" if count == 1 else f"q[{column},{column + 1}]"
        if count == 2:
            schoolbook(self.total, self.modulus, Digits((q,), 2, "q"), column + self.zeros)
            return
        for i, pair in self.modulus.vectors():
            self.total.add_product(column + self.zeros + i, pair, q, 0, 1)

    def finish(self, sums: list[Value | None], widths: list[int]) -> None:
        v, (low, *high) = self.v, (total or self.v.zero for total in sums)
        pair, kept = (v.join(low, high[0]), widths) if high else (low, [32, 0])
        self.results[0].append(digits.mask(v, pair, *kept))


class _TwoLanes(_CarryChain):
    """Two sums side by side: one shift carries both."""

    def carry(self, column: int) -> Value | None:
        self.previous = self._with_carry(self.total[column], column)
        return self.previous

    def cancel(self, column: int) -> None:
        v = self.v
        if not (total := self.carry(column)):
            return
        low = v.low_halves(total)
        if not self.zeros:
            low = v.mul_low(low, digits.named_constant(v, self.inverse, self.inverse, "-1/p"))
        q = digits.mask(v, low, self.radix, self.radix)
        q.name = f"q[{column}]"
        schoolbook(self.total, Digits((q,), 1, "q", True), self.modulus, column + self.zeros)
        if not self.zeros:
            self.total[column] = total
            self.previous = self.total[column]

    def finish(self, sums: list[Value | None], widths: list[int]) -> None:
        v = self.v
        lows = [v.low_halves(total) if total else v.zero for total in sums]
        for i, width in enumerate(widths):
            if width < 32:  # the top digit keeps its sign
                lows[i] = digits.mask(v, lows[i], width, width)
        for result, pair in zip(self.results, v.transpose(*[*lows, v.zero][:2])):
            result.append(pair)
