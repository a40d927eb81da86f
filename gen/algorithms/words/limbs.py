"""Field arithmetic on unsaturated limbs.

Sums stay on the limbs, and leave their carries undone until a result must be an element. The
schedule `product_scanning` multiplies the limbs as they are. Any other gathers them into full
words, which take fewer multiplications.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from limbforge.gen.algorithms.arithmetic import Job, Product
from limbforge.gen.algorithms.layouts.radix import reduced_bound, to_digits
from limbforge.gen.algorithms.layouts.sparsity import gap
from limbforge.gen.algorithms.layouts.unsaturated import (
    Unsaturated,
    covering_multiple,
    largest_limbs,
)
from limbforge.gen.algorithms.words import corrections, numbers, storage
from limbforge.gen.algorithms.words.arithmetic import WordArithmetic
from limbforge.gen.algorithms.words.limb_columns import LimbColumns, LimbMultiplier, LimbWords
from limbforge.gen.algorithms.words.numbers import Number
from limbforge.gen.algorithms.words.products import ProductSum, multiply
from limbforge.gen.ir.program import Value
from limbforge.gen.ir.signed import SignedWords
from limbforge.gen.model.spec import AUTO

LimbProducts = Sequence[Product[Number]]


@dataclass(frozen=True, eq=False)
class NumberWithLimbs(Number):
    """A number in both forms. The instructions of a form that nothing reads are dropped."""

    limbs: tuple[Value, ...]


class UnsaturatedArithmetic(WordArithmetic):
    def __init__(self, job: Job, layout: Unsaturated) -> None:
        super().__init__(job)
        self.layout, self.modulus, self.places = layout, layout.modulus, layout.places
        self.multiplier = LimbMultiplier(job.k, self.modulus, by_shifts=self.combiner.by_shifts)
        self._gathers = job.plan.mul != AUTO and not self._multiplies_limbs()

    def _multiplies_limbs(self) -> bool:
        """Only if the reduction can stay on the limbs too. Else all is faster on words."""
        mul, reduce, r_bits = self.plan.mul, self.plan.reduce, self.job.r_bits
        divides = reduce.name == "product_scanning" and r_bits % self.modulus.radix == 0
        reduces = reduce == AUTO or bool(self.layout.folded) or divides
        return mul.name == "product_scanning" and reduces

    def load(self, name: str, part: int = 0) -> Number:
        job, shape = self.job, self.job.contract[name].shape
        if not shape.limb_ranges:
            return super().load(name, part)
        label = job.label(name, part)
        limbs = [
            self.k.load(storage.limb_address(job, name, part, i), largest, f"{label}[{i}]")
            for i, largest in enumerate(largest_limbs(shape))
        ]
        return self._from_limbs(limbs, shape.max, label)

    def store(self, name: str, part: int, x: Number) -> None:
        k, shape = self.k, self.job.contract[name].shape
        if not (isinstance(x, NumberWithLimbs) and 0 < len(x.limbs) <= len(largest_limbs(shape))):
            super().store(name, part, x)
            return
        label, limbs = self.job.label(name, part), numbers.padded(k, x.limbs, shape.limbs)
        with k.step(f"store {label}"):
            if not self._fits(x, name):
                assert x.max <= self._limit(name)
                limbs = numbers.carried(k, limbs, self.places.starts(shape.limbs))
            for i, limb in enumerate(limbs):
                k.store(storage.limb_address(self.job, name, part, i), limb, f"{label}[{i}]")

    def _fits(self, x: Number, name: str) -> bool:
        """Are its limbs, as they stand, in the argument's ranges?"""
        shape = self.job.contract[name].shape
        largest = largest_limbs(shape)
        if not isinstance(x, NumberWithLimbs) or len(x.limbs) > len(largest) or x.max > shape.max:
            return False
        return all(
            min(limb.max, x.max >> self.places.start(i)) <= most
            for i, (limb, most) in enumerate(zip(x.limbs, largest))
        )

    def _from_limbs(self, limbs: LimbWords, bound: int, name: str = "t") -> NumberWithLimbs:
        """The value is at most `bound`, and at most what the limbs can hold."""
        bound = min(bound, self.places.value(limb.max for limb in limbs))
        count = max(min(len(limbs), self.places.count(bound)), self.modulus.limbs)
        limbs = numbers.label(numbers.padded(self.k, limbs, count), name)
        gathered = storage.gather(self.k, limbs, self.places.starts(count), bound, f"{name} word")
        return NumberWithLimbs(gathered.words, bound, tuple(limbs))

    def _limbs(self, x: Number) -> LimbWords:
        if isinstance(x, NumberWithLimbs):
            return x.limbs
        count = max(self.places.count(x.max), self.modulus.limbs)
        with self.k.step(f"cut {x.name} into limbs"), self.k.on_demand():
            return numbers.cut_at(self.k, x, self.places.starts(count))

    # Sums

    def add(self, x: Number, y: Number) -> Number:
        if self._gathers or not self._have_room(x, y):
            return super().add(x, y)
        name = self._temporary()
        with self.k.step(f"{name} = {x.name} + {y.name}, limb by limb"), self.k.on_demand():
            limbs = [*map(self.k.add_low, self._limbs(x), self._limbs(y))]
        return self._from_limbs(limbs, x.max + y.max, name)

    def sub(self, x: Number, y: Number, multiple: int | None = None) -> Number:
        """The layout has chosen any `multiple` as this does."""
        if self._gathers or (multiple is None and not self._have_room(x, y, y)):
            return super().sub(x, y, multiple)
        k, subtracted = self.k, self._limbs(y)
        offsets = covering_multiple(self.modulus, [limb.max for limb in subtracted])
        offset, name, limbs = self.places.value(offsets), self._temporary(), []
        assert multiple in (None, offset // self.p)
        step = f"{name} = {x.name} - {y.name} + {offset // self.p}p, limb by limb"
        with k.step(step), k.on_demand():
            for a, b, lift in zip(self._limbs(x), subtracted, offsets):
                lifted = k.add_low(a, k.const(lift, name="limb of k*p"))
                limbs.append(SignedWords(k).sub_shl(lifted, b, 0))
                limbs[-1].max = lifted.max
        return self._from_limbs(limbs, x.max + offset, name)

    def _have_room(self, *operands: Number) -> bool:
        """Does the sum of these, limb by limb, fit the signed words that hold limbs?"""
        all_limbs = [self._limbs(each) for each in operands]
        is_short = all(len(limbs) == self.modulus.limbs for limbs in all_limbs)
        largest = max(sum(limb.max for limb in column) for column in zip(*all_limbs))
        return is_short and not largest >> self.k.bits - 1

    def settled_sum(self, terms: Sequence[tuple[Number, int]], name: str) -> Number:
        shape, limit = self.job.contract[name].shape, self._limit(name)
        match terms:
            case [(x, 1)] if x.max <= limit or self._fits(x, name):
                return x
        if not (shape.limb_ranges and all(isinstance(x, NumberWithLimbs) for x, _ in terms)):
            return super().settled_sum(terms, name)
        if self.layout.folded and not self.layout.is_canonical:
            total = self._folded_sum(terms)
        else:
            total = self._corrected_sum(terms, limit)
        return total or super().settled_sum(terms, name)

    def _folded_sum(self, terms: Sequence[tuple[Number, int]]) -> Number | None:
        if any(abs(factor) >> self.k.bits - 1 for _, factor in terms):
            return None
        match sorted(terms, key=lambda term: -term[1]):
            case [(x, 1), (y, 1)] if self._have_room(x, y):
                terms = [(self.add(x, y), 1)]
            case [(x, 1), (y, -1)] if self._have_room(x, y, y):
                terms = [(self.sub(x, y), 1)]
        positive = [(x, f) if f > 0 else (self.sub(numbers.ZERO, x), -f) for x, f in terms]
        match positive:
            case [(x, 1)] if limbs := self._carried_once(self._limbs(x)):
                return self._from_limbs(limbs, self.layout.element.max)
        total = LimbColumns(self.multiplier)
        for x, factor in positive:
            total.add_multiple(self._limbs(x), factor)
        return self._from_limbs(total.folded(self.layout.folded), self.layout.element.max)

    def _carried_once(self, limbs: LimbWords) -> LimbWords:
        """Move each limb's carry one place, the top one's times c; if that makes an element."""
        k, c = self.k, gap(self.p)
        widths = [*self.places.widths(self.modulus.limbs - 1), self.modulus.top_bits]
        if len(limbs) > len(widths) or (limbs[-1].max >> widths[-1]) * c > k.ones:
            return []
        with k.step("carry each limb one place"), k.on_demand():
            kept = [k.field(limb, 0, width) for limb, width in zip(limbs, widths)]
            round_the_top = self.multiplier.times(k.shr(limbs[-1], widths[-1]), c)
            carried = [k.add_low(kept[0], round_the_top), *map(k.add_shr, kept[1:], limbs, widths)]
        fits = all(limb.max <= most for limb, most in zip(carried, self.layout.folded))
        return carried if fits else []

    def _corrected_sum(self, terms: Sequence[tuple[Number, int]], limit: int) -> Number | None:
        added, subtracted = (
            [self._limbs(x) for x, factor in terms if factor == sign] for sign in (1, -1)
        )
        lengths = [len(limbs) for limbs in (*added, *subtracted)]
        if self.places.is_mixed or lengths != [self.modulus.limbs] * len(terms):
            return None
        plan = _OnePass(self.p, self.modulus.radix, self.k.bits, added, subtracted)
        if not (plan.fits_words and plan.largest <= limit):
            return None
        return self._from_limbs(self._in_one_pass(plan), plan.largest, self._temporary())

    def _in_one_pass(self, plan: _OnePass) -> list[Value]:
        k, top = self.k, len(plan.offset) - 1

        def column(i: int) -> Value:
            total = k.const(plan.offset[i], name="limb of k*p" if plan.offset[i] else "")
            for limbs in plan.added:
                total = k.add_low(limbs[i], total)
            for limbs in plan.subtracted:
                total, _ = k.sub(total, limbs[i])
            total.max = min(total.max, plan.columns[i])
            return total

        with k.step("estimate the quotient by p from the top limbs"):
            top_column = column(top)
            reciprocal = k.const(plan.reciprocal, name="1/p")
            if k.machine.has_mul_add2:
                _, q = k.mul_add2(top_column, reciprocal, k.zero, k.zero)
            else:
                q = k.mul_high(top_column, reciprocal)
            q.name = q.name or "q"
            rest, _ = k.sub(top_column, k.mul_low(q, k.const(plan.divisor, name="top limb of p")))
            rest.max = min(rest.max, plan.largest_rest)
        limbs, total = [], k.zero
        with k.step("add up each column, subtract q * p and carry"):
            for i, digit in enumerate(plan.shortfall):
                share = q if digit == 1 else k.mul_low(q, k.const(digit))
                total = k.add_shr(k.add_low(column(i), share), total, plan.radix)
                limbs.append(k.field(total, 0, plan.radix))
            return [*limbs, k.add_shr(rest, total, plan.radix)]

    # Products

    def reduced_products(
        self, products: Sequence[LimbProducts], shared: LimbProducts, name: str
    ) -> Iterator[Number]:
        if self._gathers:
            return super().reduced_products(products, shared, name)
        sums = self._columns(products, shared, wraps=bool(self.layout.folded))
        return (self._reduced_columns(total, bound, name) for total, bound in sums)

    def wide_products(
        self, products: Sequence[LimbProducts], shared: LimbProducts, name: str
    ) -> Iterator[Number]:
        if self._gathers:
            return super().wide_products(products, shared, name)
        sums = self._columns(products, shared, wraps=False)
        wides = (
            self._from_limbs(total.carried(2 * self.modulus.limbs), bound) for total, bound in sums
        )
        return (x if self._fits(x, name) else self.wide_sum([(x, 1)], name) for x in wides)

    def _columns(
        self, products: Sequence[LimbProducts], shared: LimbProducts, *, wraps: bool
    ) -> Iterator[tuple[LimbColumns, int]]:
        """Yield each sum with its bound. A shared product is made again, and not kept."""
        common, *sums = self._all_positive([shared, *products])
        for own in sums:
            total, terms = LimbColumns(self.multiplier), [*common, *own]
            for x, y, _ in terms:
                first = self._limbs(x)
                total.add_product(first, first if x is y else self._limbs(y), wraps=wraps)
            yield total, sum(x.max * y.max for x, y, _ in terms)

    def _reduced_columns(self, total: LimbColumns, bound: int, name: str) -> Number:
        r_bits = self.job.r_bits
        if largest := self.layout.folded:
            result = self._from_limbs(total.folded(largest), self.places.value(largest))
        else:
            limbs = total.divided(r_bits // self.modulus.radix)
            result = self._from_limbs(limbs, reduced_bound(bound, self.p, r_bits))
        return self.settle(result, name)

    def montgomery(self, total: ProductSum, r_bits: int) -> Number:
        """Divide by R's whole words, and then by its last bits in one short step.

        That step's shift costs nothing, because the result is cut into limbs anyway.
        """
        k, p, radix = self.k, self.p, self.modulus.radix
        extra = r_bits % k.bits
        if extra in (0, r_bits) or self.plan.reduce.name == "neon":
            return super().montgomery(total, r_bits)
        x = super().montgomery(total, r_bits - extra)
        inverse, bound = -pow(p, -1, 1 << extra) % (1 << extra), reduced_bound(x.max, p, extra)
        with k.step(f"reduction: the last {extra} bits", keep=True):
            low = x.words[0] if inverse == 1 else k.mul_low(x.words[0], k.const(inverse))
            q = numbers.bounded(k, [k.field(low, 0, extra)], (1 << extra) - 1, "last q")
            # If q is the low bits themselves, q * (p + 1) adds only what the shift drops again.
            value, name = (p + 1, "(p+1)") if inverse == 1 else (p, "p")
            modulus = numbers.constant(k, value, name)
            scaled = numbers.add(k, x, multiply(k, q, modulus, corrections.ROWS))
            words = numbers.shift_right(k, scaled, extra).words
        with k.step("cut into limbs"), k.at_once():
            limbs = numbers.cut(k, scaled, radix, -(-bound.bit_length() // radix), -extra)
        return NumberWithLimbs(numbers.bounded(k, words, bound).words, bound, tuple(limbs))


class _OnePass:
    """The constants and bounds of a sum that is corrected as it is carried.

    Let B be the top limb's weight, and p = divisor * B - shortfall. With q near the top column over
    `divisor`, subtracting q * p takes q * divisor from that column and adds q * shortfall below it.
    So no column is ever negative.
    """

    def __init__(
        self,
        p: int,
        radix: int,
        word_bits: int,
        added: Sequence[Sequence[Value]],
        subtracted: Sequence[Sequence[Value]],
    ) -> None:
        self.radix, self.added, self.subtracted = radix, added, subtracted
        count, word = len([*added, *subtracted][0]), 1 << word_bits
        top_weight = 1 << radix * (count - 1)
        self.divisor = -(-p // top_weight)
        self.shortfall = to_digits(-p % top_weight, radix, count)[:-1]
        self.reciprocal = (word - 1) // self.divisor

        # A multiple of p, each of whose limbs covers all that its column subtracts.
        lifts = [sum(limbs[i].max for limbs in subtracted) for i in range(count)]
        rounding = -sum(lift << radix * i for i, lift in enumerate(lifts)) % p
        self.offset = [sum(pair) for pair in zip(lifts, to_digits(rounding, radix, count))]
        self.columns = [
            offset + sum(limbs[i].max for limbs in added) for i, offset in enumerate(self.offset)
        ]

        # q falls short by its own rounding, and by that of the reciprocal.
        top = self.columns[-1]
        largest_q, error = top * self.reciprocal // word, word - self.reciprocal * self.divisor
        self.largest_rest = self.divisor + top * error // word
        carry, self.fits_words = 0, top < word
        for column, digit in zip(self.columns, self.shortfall):
            total = column + largest_q * digit + carry
            carry, self.fits_words = total >> radix, self.fits_words and total < word
        self.largest = (self.largest_rest + carry + 1) * top_weight - 1
