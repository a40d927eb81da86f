"""Unsaturated limbs: unsigned digits of a reduced radix, one to a word.

A sum may leave its carries undone, in the spare bits. An element has them all done, which is how
other libraries hold theirs; but a lazy element of a field 2^k - c in plain form is any limbs that
exceed their widths by a little, so that its sums need no chain of carries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from limbforge.gen.algorithms.layouts.layout import ScaledShapes
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.algorithms.layouts.saturated import Saturated
from limbforge.gen.algorithms.layouts.sparsity import gap
from limbforge.gen.model.contracts import Shape
from limbforge.gen.model.errors import Unfit

FEWEST_LIMB_BITS = 20
SPARE_LIMB_BITS = 2  # at the least: one for a sum, and one because the limbs' C type is signed
FOLDED_SLACK_BITS = 5  # a folded limb may exceed 2^width by 2^(width - 5)
LEAST_FOLDED_SLACK = 8  # for a top limb of few bits


class Unsaturated(Saturated):
    """Its carried values are those of saturated words of as many bits."""

    def __init__(self, modulus: Modulus, word_bits: int, r_bits: int | None, *, lazy: bool) -> None:
        super().__init__(modulus.p, modulus.radix, "lazy" if lazy else "canonical", r_bits)
        self.modulus, self.places, self.word_bits = modulus, modulus.places, word_bits
        self.term = self._term("unsaturated", **modulus.options)
        # The largest limbs that a fold leaves; none if products cannot be folded limb by limb.
        self.folded = folded_limbs(modulus, word_bits) if self.is_plain else ()
        self.prefers_columns = (
            bool(self.folded)
            if self.is_plain
            else word_bits == 64 and not self.r_bits % modulus.radix
        )
        if lazy and self.folded:
            self.element = self._shape(self.folded, self.places.value(self.folded))
        else:
            self.element = self._carried(modulus.limbs, self.element.max)

    def result(self, operation: str, inputs: Sequence[Shape]) -> tuple[Shape, int]:
        if operation not in ("add_exact", "sub_offset"):
            return super().result(operation, inputs)
        a, b = inputs
        multiple, added, bound = 0, largest_limbs(b), a.max + b.max
        if operation == "sub_offset":
            added = covering_multiple(self.modulus, largest_limbs(b))
            multiple = self.places.value(added) // self.p
            bound = a.max + multiple * self.p
        limbs = [x + y for x, y in zip(largest_limbs(a), added)]
        if max(limbs) >> self.word_bits - 1:
            raise Unfit(f"a limb of a sum could reach {max(limbs):#x}, beyond a signed word")
        return replace(self._shape(limbs, bound), components=a.components), multiple

    def wide(self, a: Shape, b: Shape) -> Shape:
        return self._carried_wide(super().wide(a, b))

    def wide_sum(self, terms: ScaledShapes) -> Shape:
        return self._carried_wide(super().wide_sum(terms))

    def _wide_within(self, shape: Shape, bound: int) -> Shape:
        """The top limb's spare bits hold a sum of products. Else the upper words are reduced."""
        if bound >> self.places.start(shape.limbs - 1) + self.word_bits - 1:
            bound = (self.p << self.word_bits * -(-self.p.bit_length() // self.word_bits)) - 1
        return replace(shape, max=bound)

    def _carried_wide(self, wide: Shape) -> Shape:
        shape = self._carried(wide.limbs, wide.max)
        if (top := largest_limbs(shape)[-1]) >> self.word_bits - 1:
            raise Unfit(f"the top limb of a product could reach {top:#x}, beyond a signed word")
        return replace(shape, components=wide.components)

    def _carried(self, limbs: int, bound: int) -> Shape:
        lower = [(1 << width) - 1 for width in self.places.widths(limbs - 1)]
        top = max(bound >> self.places.start(limbs - 1), 1)  # (0, 0) would mark it as padding
        return self._shape([*lower, top], bound)

    def _shape(self, largest: Sequence[int], bound: int) -> Shape:
        return Shape(
            limbs=len(largest),
            limb_bytes=self.word_bits // 8,
            radix=self.modulus.radix,
            min=0,
            max=bound,
            limb_ranges=tuple((0, limb) for limb in largest),
            widths=self.modulus.mixed_widths(len(largest)),
        )


def limb_bits(word_bits: int) -> range:
    """Return the widths that a limb may have."""
    return range(FEWEST_LIMB_BITS, word_bits - SPARE_LIMB_BITS + 1)


def largest_limbs(shape: Shape) -> list[int]:
    return [largest for _, largest in shape.limb_ranges or ()]


def folded_limbs(modulus: Modulus, word_bits: int) -> tuple[int, ...]:
    """Limbs fold if c is shorter than a limb, and the place above the top one is worth a word."""
    c, limbs = gap(modulus.p), modulus.limbs
    above_top = modulus.places.width(limbs - 1) - modulus.top_bits
    if limbs < 2 or c >> modulus.radix - FOLDED_SLACK_BITS or c << above_top >> word_bits - 1:
        return ()
    widths = [*modulus.places.widths(limbs - 1), modulus.top_bits]
    return tuple(
        (1 << width) + max(1 << width >> FOLDED_SLACK_BITS, LEAST_FOLDED_SLACK) for width in widths
    )


def covering_multiple(modulus: Modulus, subtracted: Sequence[int]) -> list[int]:
    """Return the limbs of the least multiple of p from which these come off without a borrow.

    Those of p, each times the multiple, have few different values. They serve if they are enough.
    """
    p, places, count = modulus.p, modulus.places, len(subtracted)
    total = places.value(subtracted)
    multiple = -(-total // p)
    scaled = [multiple * digit for digit in places.digits(p, count)]
    if all(limb >= least for limb, least in zip(scaled, subtracted)):
        return scaled
    return [sum(pair) for pair in zip(subtracted, places.digits(-total % p, count))]
