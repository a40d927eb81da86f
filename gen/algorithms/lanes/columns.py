"""The columns of a product in 64-bit lanes, computed a block at a time as they are needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from itertools import count, pairwise
from typing import NamedTuple

from limbforge.gen.algorithms.lanes import digits
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.ir.program import Value
from limbforge.gen.ir.vectors import Vectors

ColumnSource = Callable[[range], list[Value | None]]


class _PendingProduct(NamedTuple):
    order: int
    column: int
    x: Value
    y: Value
    lane: int | None
    scale: int


class Columns:
    """Accumulator k holds part of columns k and k + 1; or, side by side, column k of two sums."""

    def __init__(
        self,
        v: Vectors,
        side_by_side: bool = False,
        name: str = "t",
        *,
        modulus: Modulus | None = None,
        wraps: bool = False,
    ) -> None:
        """A mixed radix needs its `modulus`. A sum that `wraps` is only wanted modulo that."""
        self.v, self.side_by_side, self.name = v, side_by_side, name
        self.modulus, self.wraps = modulus, wraps
        self.length = 0  # one past the last accumulator
        self._order = count()
        self._waiting: defaultdict[int, list[_PendingProduct]] = defaultdict(list)
        self._due: list[_PendingProduct] = []  # products of accumulators that are already open
        self._sources: list[tuple[int, ColumnSource]] = []
        self._open: dict[int, Value | None] = {}
        self._multiples: dict[tuple[Value, int, int], Value] = {}

    def multiple(self, x: Value, low: int, high: int) -> Value:
        """Return a pair with each lane times its factor. It is made once, when it is needed."""
        v, key = self.v, (x, low, high)
        if low == high == 1:
            return x
        if key not in self._multiples:
            name = f"{low}" if low == high else f"({low},{high})"
            with v.k.on_demand():
                if low == high == 2:
                    self._multiples[key] = v.add(x, x)
                else:
                    self._multiples[key] = v.mul_low(x, digits.named_constant(v, low, high, name))
            self._multiples[key].name = f"{name}{x.name}"
        return self._multiples[key]

    def add_product(self, column: int, x: Value, y: Value, lane: int | None, scale: int) -> None:
        queue = self._due if column in self._open else self._waiting[column]
        queue.append(_PendingProduct(next(self._order), column, x, y, lane, scale))
        self.length = max(self.length, column + 1)

    def add_source(self, source: ColumnSource, length: int, sign: int = 1) -> None:
        self._sources.append((sign, source))
        self._sources.sort(key=lambda signed: -signed[0])  # subtract last: nothing to negate
        self.length = max(self.length, length)

    def add_columns(self, other: Columns, shift: int = 0, sign: int = 1) -> None:
        def shifted(block: range) -> list[Value | None]:
            return other.evaluate(range(block.start - shift, block.stop - shift))

        self.add_source(shifted, other.length + shift, sign)

    def evaluate(self, block: range) -> list[Value | None]:
        """Return a block of accumulators with all that has been added so far; None is zero."""
        new = [column for column in block if column >= 0 and column not in self._open]
        if new:
            self._start(range(new[0], new[-1] + 1))
        for product in sorted(self._due):
            self[product.column] = self._accumulate(self._open[product.column], product)
        self._due = []
        return [self._open.get(column) for column in block]

    def __getitem__(self, column: int) -> Value | None:
        return self.evaluate(range(column, column + 1))[0]

    def __setitem__(self, column: int, total: Value | None) -> None:
        self._open[column] = self._named(total, column)

    def _named(self, total: Value | None, column: int) -> Value | None:
        if total and not total.name:
            columns = f"{column}" if self.side_by_side else f"{column},{column + 1}"
            total.name = f"{self.name}[{columns}]"
        return total

    def _start(self, block: range) -> None:
        totals: list[Value | None] = [None] * len(block)
        for sign, source in self._sources:
            for i, part in enumerate(source(block)):
                total = totals[i]
                if part and sign < 0:
                    totals[i] = self.v.sub(total, part)
                elif part:
                    totals[i] = self.v.add(total, part) if total else part
        for column, total in zip(block, totals):
            self._open.setdefault(column, self._named(total, column))
            self._due += self._waiting.pop(column, ())

    def _accumulate(self, total: Value | None, product: _PendingProduct) -> Value:
        _, _, x, y, lane, scale = product
        digit = y.name if lane is None else f"{y.name}.{lane}"
        note = f"{'2*' * (abs(scale) == 2)}{x.name}*{digit}"
        if abs(scale) == 2 and ((total.max if total else 0) + 2 * x.max * y.max) >> 63:
            # A doubling multiply could saturate here, where a plain one wraps harmlessly.
            if x.max >> 30:  # nor would twice x fit its lane
                once = product._replace(scale=scale // 2)
                return self._accumulate(self._accumulate(total, once), once)
            x, scale = self.multiple(x, 2, 2), scale // 2
        return self.v.multiply(total, x, y, lane, scale=scale, note=note)


def side_by_side(v: Vectors, first: Columns, second: Columns) -> Columns:
    """Return two sums in one, a lane each, so that they share a reduction and a carry chain."""

    def folded(block: range) -> list[Value | None]:
        wider = range(block.start - 1, block.stop)
        both = list(zip(first.evaluate(wider), second.evaluate(wider)))
        return [v.fold_two(this, before) for before, this in pairwise(both)]

    total = Columns(v, side_by_side=True, modulus=first.modulus, wraps=first.wraps)
    total.add_source(folded, max(first.length, second.length) + 1)
    return total
