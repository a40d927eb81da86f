"""What every layout offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from limbforge.gen.algorithms.layouts.radix import Modulus, digits_at, limb_starts
from limbforge.gen.model.contracts import Shape
from limbforge.gen.model.spec import Term

# In Montgomery form x is stored as x * R; in plain form R = 1, and products are folded.
NumberForm = Literal["montgomery", "plain"]
# Below p; wider, if the layout has room; or anything that the words can hold.
ValueRange = Literal["canonical", "lazy", "words"]
ScaledShapes = Sequence[tuple[Shape, int]]  # the operands of a sum, each with its constant factor


class Layout(ABC):
    p: int
    r_bits: int  # R = 2^r_bits
    term: Term
    element: Shape  # closed under the field's functions
    lane_count = 1  # the limbs that share a register
    lanes: Modulus | None = None  # set if the arithmetic works on the limbs in vector lanes
    prefers_columns = False  # its products are fastest on the limbs themselves, on the scalar unit

    def _term(self, name: str, **options: int) -> Term:
        """A term without a form means Montgomery's."""
        term = Term(name).with_options(**options)
        return term.with_options(form="plain") if self.is_plain else term

    @property
    def is_plain(self) -> bool:
        return self.r_bits == 0

    @property
    def is_canonical(self) -> bool:
        return (self.element.min, self.element.max) == (0, self.p - 1)

    def encode(self, value: int) -> list[int]:
        """Return the limbs of the element that stands for `value`."""
        shape = self.element
        limbs = digits_at((value << self.r_bits) % self.p, limb_starts(shape))
        return limbs + [0] * (shape.limbs - len(limbs))

    def result(self, operation: str, inputs: Sequence[Shape]) -> tuple[Shape, int]:
        """Return the shape of an operation's output, and the multiple of p that it adds.

        Raises `Unfit` if the layout cannot do that on such inputs.
        """
        return replace(self.element, components=inputs[0].components), 0

    # Each of the following raises `Unfit` too, and goes with the kernel that it names.

    def settled_sum(self, terms: ScaledShapes) -> Shape:
        """Return the shape of `field.linear`'s output: an element."""
        return replace(self.element, components=terms[0][0].components)

    def reduced_sum(self, terms: ScaledShapes) -> Shape:
        """Return the shape of `field.redc_linear`'s output: an element."""
        return replace(self.element, components=terms[0][0].components)

    @abstractmethod
    def wide_sum(self, terms: ScaledShapes) -> Shape:
        """Return the shape of `field.linear_wide`'s output that needs the least reduction."""

    @abstractmethod
    def wide(self, a: Shape, b: Shape) -> Shape:
        """Return the shape of the output of `field.mul_wide`, or of `field.sqr_wide`."""
