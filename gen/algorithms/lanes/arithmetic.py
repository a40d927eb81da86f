"""Field arithmetic on the redundant layout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from limbforge.gen.algorithms.arithmetic import Arithmetic, Job, Product
from limbforge.gen.algorithms.lanes import digits, folding, montgomery, sums
from limbforge.gen.algorithms.lanes.columns import Columns
from limbforge.gen.algorithms.lanes.corrections import correct
from limbforge.gen.algorithms.lanes.digits import Digits
from limbforge.gen.algorithms.lanes.products import can_wrap, columns_in_flight
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.algorithms.layouts.redundant import is_heavy
from limbforge.gen.ir.program import Address, Kind
from limbforge.gen.ir.vectors import Vectors

PAIR_BYTES = 8
COLUMNS_OF_A_SUM = 2  # in flight; each has only a few products


class DigitArithmetic(Arithmetic[Digits]):
    def __init__(self, job: Job, modulus: Modulus) -> None:
        super().__init__(job)
        self.v, self.modulus = Vectors(job.k), modulus

    def _address(self, name: str, part: int, pair: int) -> Address:
        start = part * self.job.contract[name].shape.component_bytes
        return Address(name, start + PAIR_BYTES * pair, PAIR_BYTES)

    def load(self, name: str, part: int = 0) -> Digits:
        shape = self.job.contract[name].shape
        sizes = [max(-low, high) for low, high in shape.limb_ranges or ()]
        pairs = [
            self.job.k.load(self._address(name, part, i), max(two), "", Kind.PAIR)
            for i, two in enumerate(zip(sizes[::2], sizes[1::2]))
        ]
        x = digits.named(pairs, shape.used_limbs, self.job.label(name, part))
        return replace(x, ranges=(shape.limb_ranges or ())[: shape.used_limbs])

    def store(self, name: str, part: int, x: Digits) -> None:
        for i, pair in enumerate(x.pairs):
            note = f"{self.job.label(name, part)}[{2 * i},{2 * i + 1}]"
            self.job.k.store(self._address(name, part, i), pair, note)

    def add(self, x: Digits, y: Digits) -> Digits:
        return digits.add(self.v, x, y)

    def sub(self, x: Digits, y: Digits, multiple: int | None = None) -> Digits:
        return digits.sub(self.v, x, y)

    def settled_sum(self, terms: Sequence[tuple[Digits, int]], name: str) -> Digits:
        if self._holds_centred(terms, name):
            return digits.combine(self.v, [*terms, (self._p(), -1)])
        if self.job.r_bits == 0 and is_heavy([factor for _, factor in terms]):
            return folding.reduce(sums.widen(self.v, terms), self.modulus, COLUMNS_OF_A_SUM)[0]
        return correct(self.v, digits.combine(self.v, terms), self.modulus)

    def _p_digits(self) -> Sequence[int]:
        return self.modulus.places.digits(self.modulus.p, self.modulus.limbs)

    def _p(self) -> Digits:
        return digits.constant(self.v, self._p_digits(), "p")

    def _holds_centred(self, terms: Sequence[tuple[Digits, int]], name: str) -> bool:
        """Has the result room for the terms' sum less p, with no carry? An element never has."""
        if len(terms) != 2 or not all(factor == 1 and x.ranges for x, factor in terms):
            return False
        (x, _), (y, _) = terms
        room = self.job.contract[name].shape.limb_ranges or ()
        return all(
            low <= one[0] + other[0] - digit and one[1] + other[1] - digit <= high
            for (low, high), one, other, digit in zip(room, x.ranges, y.ranges, self._p_digits())
        )

    def wide_sum(self, terms: Sequence[tuple[Digits, int]], name: str) -> Digits:
        return digits.combine(self.v, terms)

    def reduced_sum(self, terms: Sequence[tuple[Digits, int]], name: str) -> Digits:
        return self._reduced(sums.widen(self.v, terms))[0]

    def reduced_products(
        self,
        products: Sequence[Sequence[Product[Digits]]],
        shared: Sequence[Product[Digits]],
        name: str,
    ) -> Iterable[Digits]:
        plan = self.job.plan
        wraps = bool(self.modulus.wrapped_digits) and plan.mul.name != "karatsuba"
        if wraps:
            shared, *products = ([*map(self._to_wrap, each)] for each in (shared, *products))
        return self._reduced(
            sums.of_products(self.v, products, shared, plan, self.modulus, wraps=wraps)
        )

    def _to_wrap(self, product: Product[Digits]) -> Product[Digits]:
        """Return a congruent product whose second factor has room to be multiplied by c."""
        x, y, sign = product
        if can_wrap(y, self.modulus):
            return product
        if can_wrap(x, self.modulus):
            return Product(y, x, sign)
        modulus_digits = self._p_digits()
        for other, factor in ((x, y), (y, x)):
            if can_wrap(smaller := digits.centred(self.v, factor, modulus_digits), self.modulus):
                return Product(smaller if x.pairs == y.pairs else other, smaller, sign)
        return product

    def wide_products(
        self,
        products: Sequence[Sequence[Product[Digits]]],
        shared: Sequence[Product[Digits]],
        name: str,
    ) -> Iterable[Digits]:
        total = sums.of_products(self.v, products, shared, self.job.plan, self.modulus)
        block = columns_in_flight(self.job.plan.mul, total)
        return montgomery.reduce(total, self.modulus, 0, 2 * self.modulus.limbs, block)

    def _reduced(self, total: Columns) -> list[Digits]:
        block = columns_in_flight(self.job.plan.reduce, total)
        if self.job.r_bits == 0:
            return folding.reduce(total, self.modulus, block)
        quotient_digits = self.job.r_bits // self.modulus.radix
        return montgomery.reduce(total, self.modulus, quotient_digits, self.modulus.limbs, block)
