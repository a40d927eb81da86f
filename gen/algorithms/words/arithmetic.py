"""Field arithmetic on saturated words. No value is ever negative."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from limbforge.gen.algorithms import crossing
from limbforge.gen.algorithms.arithmetic import Arithmetic, Job, Product
from limbforge.gen.algorithms.layouts import sparsity
from limbforge.gen.algorithms.layouts.radix import reduced_bound
from limbforge.gen.algorithms.looped.strips import Strips
from limbforge.gen.algorithms.schedules import has_loops
from limbforge.gen.algorithms.words import (
    corrections,
    folding,
    montgomery,
    numbers,
    sparse,
    storage,
)
from limbforge.gen.algorithms.words.combinations import Combiner, WordCombination, combination
from limbforge.gen.algorithms.words.numbers import ZERO, Number
from limbforge.gen.algorithms.words.products import ProductSum
from limbforge.gen.model.errors import Unfit


class WordArithmetic(Arithmetic[Number]):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.k, self.p, self.plan = job.k, job.p, job.plan
        self._temporaries = 0
        # A kernel with no reduction to plan keeps its constants off a slow multiplier.
        by = dict(job.plan.reduce.options).get("by")
        by_shifts = by == "shifts" if by else job.k.machine.slow_multiply
        self.combiner = Combiner(job.k, by_shifts=by_shifts)

    def _temporary(self) -> str:
        self._temporaries += 1
        return f"s{self._temporaries}"

    def load(self, name: str, part: int = 0) -> Number:
        return storage.load(self.job, name, part)

    def store(self, name: str, part: int, x: Number) -> None:
        storage.store(self.job, name, part, x)

    def add(self, x: Number, y: Number) -> Number:
        name = self._temporary()
        with self.k.step(f"{name} = {x.name} + {y.name}"):
            return numbers.add(self.k, x, y, name)

    def sub(self, x: Number, y: Number, multiple: int | None = None) -> Number:
        multiple = -(-y.max // self.p) if multiple is None else multiple
        name = self._temporary()
        with self.k.step(f"{name} = {x.name} - {y.name} + {multiple}p"):
            return numbers.sub_offset(self.k, x, y, multiple * self.p, name)

    def _limit(self, name: str) -> int:
        return storage.largest(self.job.contract[name].shape)

    def settled_sum(self, terms: Sequence[tuple[Number, int]], name: str) -> Number:
        limit = self._limit(name)
        if difference := _as_difference(terms):
            # A plain difference needs no estimate: its borrow says whether to add the offset.
            x, y = difference
            offset = -(-y.max // self.p) * self.p
            if offset <= limit + 1 or not sparsity.near_multiple(self.p, limit, self.k.bits):
                terms = [(corrections.subtract(self.k, x, y, offset), 1)]
        return folding.reduce(self.combiner, combination(*terms), self.p, limit)

    def wide_sum(self, terms: Sequence[tuple[Number, int]], name: str) -> Number:
        k, limit = self.k, self._limit(name)
        total = combination(*terms)
        if total.lifted(self.p).max <= limit:
            return self._computed(total.lifted(self.p))
        # Multiples of p times the lower half's weight touch only the upper half.
        half = numbers.word_count(k, self.p)
        upper_p = self.p << k.bits * half
        if difference := _as_difference(terms):
            x, y = difference
            wide = corrections.subtract(k, x, y, -(-y.max // upper_p) * upper_p)
        else:
            wide = self._computed(total.lifted(upper_p))
        if wide.max <= limit:
            return wide
        upper_limit = ((limit + 1) >> k.bits * half) - 1
        if upper_limit < self.p - 1:
            raise Unfit(f"the range of '{name}' is too small for a wide value")
        upper = combination((numbers.part(k, wide, half), 1))
        upper_words = folding.reduce(self.combiner, upper, self.p, upper_limit).words
        bound = ((upper_limit + 1) << k.bits * half) - 1
        return numbers.bounded(k, [*wide.words[:half], *upper_words], bound)

    def reduced_sum(self, terms: Sequence[tuple[Number, int]], name: str) -> Number:
        dividend = self._computed(combination(*terms).lifted(self.p))
        return self._reduced(self._sum([], dividend), name)

    def _computed(self, total: WordCombination) -> Number:
        with self.k.step("add up the terms"):
            return self.combiner.number(total)

    def reduced_products(
        self,
        products: Sequence[Sequence[Product[Number]]],
        shared: Sequence[Product[Number]],
        name: str,
    ) -> Iterator[Number]:
        if self.plan.mul.name == self.plan.reduce.name == "neon":
            common, *sums = self._all_positive([shared, *products])
            results = crossing.reduced_sums(
                self.k, sums, common, self.p, self.job.r_bits, self.plan
            )
            return (self.settle(result, name) for result in results)
        return (self._reduced(total, name) for total in self._sums(products, shared))

    def wide_products(
        self,
        products: Sequence[Sequence[Product[Number]]],
        shared: Sequence[Product[Number]],
        name: str,
    ) -> Iterator[Number]:
        return (self.wide_sum([(each.number(), 1)], name) for each in self._sums(products, shared))

    def _all_positive(
        self, sums: Sequence[Sequence[Product[Number]]]
    ) -> list[list[Product[Number]]]:
        negated = cache(lambda x: self.sub(ZERO, x))
        return [[Product(negated(x) if sign < 0 else x, y) for x, y, sign in each] for each in sums]

    def _sums(
        self, products: Sequence[Sequence[Product[Number]]], shared: Sequence[Product[Number]]
    ) -> Iterator[ProductSum]:
        common, *sums = self._all_positive([shared, *products])
        if self.plan.mul.name == "looped":
            yield from self._looped_sums(common, sums)
            return
        start = self._sum(common, name=self._temporary()).number() if common else ZERO
        for each in sums:
            yield self._sum(each, start)

    def _looped_sums(
        self, common: Sequence[Product[Number]], sums: Sequence[Sequence[Product[Number]]]
    ) -> Iterator[ProductSum]:
        """All loops run before any result is stored, so they read their operands in place."""
        strips, width = Strips(self.job), self.plan.mul.number("strip")
        shared, *own = ([strips.product(x, y, width) for x, y, _ in s] for s in (common, *sums))
        for terms in own:
            total = ProductSum(self.k)
            for term in (*shared, *terms):
                total.add_number(strips.reloaded(term))
            yield total

    def _reduced(self, total: ProductSum, name: str) -> Number:
        """Return total / R, settled."""
        k, p, r_bits = self.k, self.p, self.job.r_bits
        if r_bits == 0:
            return self.settle(total.number(), name)
        limit = self._limit(name)
        bound = reduced_bound(total.max, p, r_bits)
        subtracts_once = limit < bound <= limit + p and limit < 2 * p - 1
        needs_only_carry = (limit + 1).bit_count() == 1
        may_advance = k.machine.has_mul_add2 and self.plan.reduce.name != "neon"
        if needs_only_carry or has_loops(self.plan) or not (subtracts_once and may_advance):
            return self.settle(self.montgomery(total, r_bits), name)
        if self.plan.reduce.name == "sparse" and r_bits % k.bits == 0:
            advance = sparsity.gap(p) if sparsity.is_near_a_power(p, k.bits) else 0
            result = sparse.reduce(self.combiner, total.number(), p, r_bits // k.bits, advance)
            return corrections.subtract_if_at_least(k, result, p, advance)
        advance = corrections.advance_on(k, p)
        # A product's low columns have room for two more words each, and its high ones for none.
        # So R goes in as (W - 1) * R/W and R/W, which starts no chain of carries.
        ends_in_one = (advance & k.ones) == 1
        lent = 1 << max(r_bits - k.bits, 0) if total.has_products and ends_in_one else 0
        total.add_number(numbers.constant(k, (advance << r_bits) - lent, "advance*R"))
        total.add_number(numbers.constant(k, lent, "R/W"))
        return corrections.subtract_if_at_least(k, self.montgomery(total, r_bits), p, advance)

    def _sum(
        self, products: Sequence[Product[Number]], start: Number = ZERO, name: str = "t"
    ) -> ProductSum:
        total = ProductSum(self.k, name)
        total.add_number(start)
        for x, y, _ in products:
            total.add_product(x, y, self.plan.mul)
        return total

    def montgomery(self, total: ProductSum, r_bits: int) -> Number:
        """Return a number congruent to total / 2^r_bits."""
        k, schedule = self.k, self.plan.reduce
        if schedule.name == "neon":
            return crossing.reduce(k, total.number(), self.p, r_bits, schedule)
        if shift := -r_bits % k.bits:
            dividend = total.number()
            with k.step("scale up, so that R is whole words"):
                total = self._sum([], numbers.shift_left(k, dividend, shift))
        count = (r_bits + shift) // k.bits
        if schedule.name == "sparse":
            return sparse.reduce(self.combiner, total.number(), self.p, count)
        if schedule.name == "looped":
            return Strips(self.job).reduce(total.number(), count, schedule.number("width"))
        return montgomery.reduce(k, total, self.p, count, schedule)


def _as_difference(terms: Sequence[tuple[Number, int]]) -> tuple[Number, Number] | None:
    """Return x and y if the terms are x - y, or -y alone."""
    match sorted(terms, key=lambda term: term[1]):
        case [(y, -1)]:
            return ZERO, y
        case [(y, -1), (x, 1)]:
            return x, y
    return None
