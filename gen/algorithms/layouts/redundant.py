"""Redundant limbs: signed digits of a reduced radix, one to a 32-bit lane.

A lazy element is any limbs in their ranges. Each lower limb lies within SLACK of [0, 2^radix), and
the top limb keeps the value within about a quarter of p of [0, p]. In Montgomery form, products
come back into that range because R is at least 13p or so, with a further quotient digit if the
limbs alone leave less room. In plain form they are folded, and the lowest limb has more slack. Sums
come back through `lanes.corrections.correct`. In plain form the radix may be mixed.

After Seo, Sanal and Azarderakhsh, "SIKE in 32-bit ARM Processors Based on Redundant Number System
for NIST Level-II", ACM TECS 2021.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from limbforge.gen.algorithms.layouts.layout import Layout, ScaledShapes
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.algorithms.layouts.sparsity import gap
from limbforge.gen.model.contracts import Shape
from limbforge.gen.model.errors import Unfit

SLACK = 8  # the largest carry that a correction moves into a limb
SMALLEST_TOP = 8 * SLACK  # such a carry must be small beside the top limb of p
FOLD_SLACK_BITS = 6  # in plain form, the lowest limb may stray by 2^(radix - 6)
WRAPPED_SLACK_BITS = 4  # more where the limbs are narrower, for the sake of small multiples
MOST_TERMS_TO_CORRECT = 3  # in plain form, a heavier sum is multiplied out and folded
LANE_BYTES = 4

LimbRanges = Sequence[tuple[int, int]]


class Redundant(Layout):
    def __init__(
        self, modulus: Modulus, r_bits: int | None, *, lazy: bool, lane_count: int
    ) -> None:
        """`lane_count` limbs share a vector register, and an element fills whole registers."""
        p, radix = modulus.p, modulus.radix
        self.p, self.radix, self.modulus, self.lane_count = p, radix, modulus, lane_count
        self.places = modulus.places
        limbs, top = self.modulus.limbs, self.modulus.balanced[-1]
        self.r_bits = radix * limbs if r_bits is None else r_bits
        self.term = self._term("redundant", **modulus.options)
        if not lazy:
            self.element = self._carried(limbs, 0, p - 1)
            return
        if top < SMALLEST_TOP:
            raise Unfit(f"limb {limbs - 1} of p is {top}; corrections need at least {SMALLEST_TOP}")
        self.lanes = self.modulus
        ranges = [(-SLACK, (1 << width) + SLACK - 1) for width in self.places.widths(limbs - 1)]
        if self.is_plain:
            above = self.places.start(limbs)
            if limbs < 2 or gap(p) << (above - p.bit_length()) >> radix:
                raise Unfit(f"lanes fold only where 2^{above} is a single digit modulo p")
            slack = 1 << (radix - (WRAPPED_SLACK_BITS if modulus.shared_by else FOLD_SLACK_BITS))
            ranges[0] = (-slack, (1 << radix) + slack - 1)
        elif self.r_bits % radix or self.r_bits < radix * limbs:
            raise Unfit(f"R must be a power of 2^{radix}, at least 2^{radix * limbs}")
        self.element = self._shape([*ranges, (-(top // 4), top + top // 4)])
        widest = replace(self.element, components=2 if p % 4 == 3 else 1)
        if r_bits is None and not self._reduces(widest.components * _size(widest) ** 2):
            self.r_bits += radix
        for operation in ("mul", "add", "sub"):
            self.result(operation, [widest, widest])

    @property
    def digit_products(self) -> int:
        """How many multiplying instructions a schoolbook product and its reduction take."""
        limbs = self.modulus.limbs
        product = limbs * self._registers(limbs)
        if self.is_plain:
            return product + self._registers(limbs)
        return product + self.r_bits // self.radix * self._registers(len(self.modulus.digits))

    def _registers(self, limbs: int) -> int:
        return -(-limbs // self.lane_count)

    def result(self, operation: str, inputs: Sequence[Shape]) -> tuple[Shape, int]:
        if not self.lanes and operation in ("add_exact", "sub_offset"):
            raise Unfit("canonical limbs have no room for an uncorrected sum")
        if not self.lanes:
            return super().result(operation, inputs)
        match operation:
            case "add_exact":
                return self.wide_sum([*zip(inputs, (1, 1))]), 0
            case "sub_offset":
                return self.wide_sum([*zip(inputs, (1, -1))]), 0
            case "add" | "correct":
                self.settled_sum([(shape, 1) for shape in inputs])
            case "sub":
                self.settled_sum([*zip(inputs, (1, -1))])
            case "neg":
                self.settled_sum([(inputs[0], -1)])
            case "redc":
                self.reduced_sum([(inputs[0], 1)])
            case "mul" | "sqr":
                self._can_multiply([(inputs[0], inputs[-1])])
            case "mul_sum" | "mul_diff":
                self._can_multiply(list(zip(inputs[::2], inputs[1::2])))
            case "mul2":
                for factors in zip(inputs[::2], inputs[1::2]):
                    self._can_multiply([factors])
        return super().result(operation, inputs)

    def wide(self, a: Shape, b: Shape) -> Shape:
        bound = a.components * _size(a) * _size(b)  # a part of an Fp2 product sums two products
        if self.lanes:
            self._carry_out_of(self._product_columns([(a, b)]))
        elif a.components > 1:
            raise Unfit("canonical limbs have no room for an unreduced product in Fp2")
        shape = self._carried(2 * self.modulus.limbs, -bound if self.lanes else 0, bound)
        _check_lanes(shape)
        return replace(shape, components=a.components)

    def settled_sum(self, terms: ScaledShapes) -> Shape:
        if self.lanes and self.is_plain and is_heavy([factor for _, factor in terms]):
            self._can_fold(_sum_columns(terms))
        elif self.lanes:
            self._can_correct(self.wide_sum(terms))
        return super().settled_sum(terms)

    def wide_sum(self, terms: ScaledShapes) -> Shape:
        if not self.lanes:
            raise Unfit("canonical limbs have no room for an uncorrected sum")
        scaled = [
            [sorted((factor * low, factor * high)) for low, high in _ranges(shape)]
            for shape, factor in terms
        ]
        shape = self._shape(
            [(sum(low for low, _ in limb), sum(high for _, high in limb)) for limb in zip(*scaled)]
        )
        _check_lanes(shape)
        return replace(shape, components=terms[-1][0].components)

    def centred_sum(self, a: Shape, b: Shape) -> Shape:
        """Return the shape of a + b - p, limb by limb."""
        digits = self.places.digits(self.p, self.modulus.limbs)
        modulus = self._shape([(digit, digit) for digit in digits])
        return self.wide_sum([(a, 1), (b, 1), (modulus, -1)])

    def reduced_sum(self, terms: ScaledShapes) -> Shape:
        if self.lanes:
            bound = sum(abs(factor) * _size(shape) for shape, factor in terms)
            self._can_reduce(_sum_columns(terms), bound)
        return super().reduced_sum(terms)

    def _can_correct(self, shape: Shape) -> None:
        """Check that no limb of x - q * p overflows its lane, or carries more than SLACK."""
        ranges = _ranges(shape)
        quotients = [self.modulus.estimate.quotient(top) for top in ranges[-1]]
        for i, (ends, digit) in enumerate(zip(ranges, self.modulus.balanced)):
            limit = min(1 << 31, SLACK << self.places.width(i))
            reach = max(abs(end - q * digit) for end in ends for q in quotients)
            if i == len(ranges) - 1:  # here q follows the limb, so only q itself can overflow
                reach = max(map(abs, quotients)) * limit // (4 * SLACK)
            if reach >= limit:
                raise Unfit(f"limb {i} could reach {reach:#x} in a correction, beyond {limit:#x}")

    def _can_multiply(self, products: Sequence[tuple[Shape, Shape]]) -> None:
        bound = sum(a.components * _size(a) * _size(b) for a, b in products)
        columns = self._product_columns(products)
        self._can_reduce(self._wrapped(columns) if self.modulus.wrapped_digits else columns, bound)

    def _wrapped(self, columns: list[int]) -> list[int]:
        """Bound the columns of products of which any may wrap round, times c, and any may not."""
        limbs, places = self.modulus.limbs, self.places
        above_top = columns[limbs] + (columns[limbs - 1] >> places.width(limbs - 1)) + 1
        if (last := above_top >> places.start(self.modulus.wrapped_digits - 1)) >> 31:
            raise Unfit(f"the top digit of a product could reach {last:#x}")
        lower = [low + high * self.modulus.worth for low, high in zip(columns, columns[limbs:])]
        return [*lower, *columns[limbs:]]

    def _product_columns(self, products: Sequence[tuple[Shape, Shape]]) -> list[int]:
        """Return the largest magnitude of each column of a sum of products."""
        terms = products[0][0].components  # a part of an Fp2 product sums two products
        columns = [0] * (2 * self.modulus.limbs)
        for a, b in products:
            for i, x in enumerate(_sizes(a)):
                if terms * max(x, *_sizes(b)) >= 1 << 31:
                    raise Unfit(f"limb {i} of a factor leaves no room for the sum of its parts")
                for j, y in enumerate(_sizes(b)):
                    columns[i + j] += terms * x * y << self.places.excess(i, j)
        return columns

    def _can_reduce(self, columns: list[int], bound: int) -> None:
        """Check that columns whose sum is at most `bound` in magnitude reduce to an element."""
        if self.is_plain:
            self._can_fold(columns)
            return
        quotient_digits = self.r_bits // self.radix
        columns = columns + [0] * (quotient_digits + self.modulus.limbs)
        for i in range(quotient_digits):
            for j, digit in enumerate(self.modulus.digits):
                columns[i + j + self.modulus.zeros] += digit << self.radix
        self._carry_out_of(columns)
        if not self._reduces(bound):
            raise Unfit(f"R = 2^{self.r_bits} is too small to bring a product back into range")

    def _can_fold(self, columns: list[int]) -> None:
        """Follow `lanes.folding.reduce` with the largest magnitudes."""
        limbs, worth, digit = self.modulus.limbs, self.modulus.worth, 1 << self.radix
        lower, top = columns[: limbs - 1], columns[limbs - 1]
        if len(columns) > limbs:
            top_digit = columns[-1] + self._carry_out_of(columns[limbs - 1 : -1], limbs - 1)
            if top_digit >= 1 << 31:
                raise Unfit(f"the top digit of a product could reach {top_digit:#x}")
            lower, top = [column + digit * worth for column in lower], digit + top_digit * worth
        quotient = ((top + self._carry_out_of(lower)) >> self.modulus.top_bits) + 1
        folded, slack = quotient * gap(self.p), -_ranges(self.element)[0][0]
        if folded > slack:
            raise Unfit(f"a fold could add {folded:#x} to limb 0, beyond its slack of {slack:#x}")

    def _carry_out_of(self, columns: Sequence[int], first: int = 0) -> int:
        """Check that a chain of carries stays inside its lanes. Return the last one's bound."""
        carry = 0
        for i, column in enumerate(columns, first):
            if column + carry >= 1 << 63:
                raise Unfit(
                    f"limb {i} of a product could reach {column + carry:#x}, "
                    "beyond a signed 64-bit lane"
                )
            carry = ((column + carry) >> self.places.width(i)) + 1
        return carry

    def _reduces(self, bound: int) -> bool:
        """Does (t + q * p) / R land in the element's range for every |t| <= bound?"""
        low, high = _ranges(self.element)[-1]
        below_top, excess = self.radix * (self.modulus.limbs - 1), (bound >> self.r_bits) + 1
        return low < (-excess >> below_top) and ((self.p + excess) >> below_top) < high

    def _shape(self, ranges: LimbRanges) -> Shape:
        """Return the shape of any limbs in `ranges`, padded to whole registers."""
        low, high = (self.places.value(ends) for ends in zip(*ranges))
        padded = (*ranges, *[(0, 0)] * (-len(ranges) % self.lane_count))
        widths = self.modulus.mixed_widths(len(padded))
        return Shape(len(padded), LANE_BYTES, self.radix, low, high, padded, widths=widths)

    def _carried(self, limbs: int, low: int, high: int) -> Shape:
        """Return the shape of the values from `low` to `high`, with every carry done."""
        below_top = self.places.start(limbs - 1)
        lower = [(0, (1 << width) - 1) for width in self.places.widths(limbs - 1)]
        shape = self._shape([*lower, (low >> below_top, max(high >> below_top, 1))])
        return replace(shape, min=low, max=high)


def is_heavy(factors: Sequence[int]) -> bool:
    return sum(map(abs, factors)) > MOST_TERMS_TO_CORRECT


def _sum_columns(terms: ScaledShapes) -> list[int]:
    """Return the largest magnitude of each limb of a sum, when it is taken in 64-bit lanes."""
    if any(abs(factor) >= 1 << 31 for _, factor in terms):
        raise Unfit("a factor does not fit a signed 32-bit lane")
    scaled = [[abs(factor) * size for size in _sizes(shape)] for shape, factor in terms]
    return [sum(limb) for limb in zip_longest(*scaled, fillvalue=0)]


def _check_lanes(shape: Shape) -> None:
    for i, size in enumerate(_sizes(shape)):
        if size >= 1 << 31:
            raise Unfit(f"limb {i} of a sum could reach {size:#x}, beyond a signed 32-bit lane")


def _ranges(shape: Shape) -> LimbRanges:
    return (shape.limb_ranges or ())[: shape.used_limbs]


def _sizes(shape: Shape) -> list[int]:
    return [max(-low, high) for low, high in _ranges(shape)]


def _size(shape: Shape) -> int:
    return max(-shape.min, shape.max)
