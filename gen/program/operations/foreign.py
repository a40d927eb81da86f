"""Kernels that only other libraries' interfaces call for. The manifest states their promises."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from limbforge.gen.algorithms import field, foreign
from limbforge.gen.program.operations.rows import (
    BINARY,
    BOTH,
    OUT,
    A,
    B,
    C,
    ForeignRanges,
    Holds,
    Levels,
    Offset,
    OperationRow,
    Slot,
    holding,
    in_place,
)


def _foreign(
    slots: tuple[Slot, ...],
    promise: str,
    build: Callable[[Any], None] | None,
    ranges: ForeignRanges,
    schedules: tuple[str, ...] = (),
) -> OperationRow:
    """The promise is one relation, or several with "; " between them."""
    return OperationRow(
        slots,
        promise,
        build=build,
        kernel_on=Levels.FP,
        offered_on=Levels.FP,
        usual_on=Levels.NONE,
        has_name=False,
        stated_as="custom",
        schedules=schedules,
        yields=True,
        foreign=ranges,
    )


_ANY_OVERLAP = ("out a", "out b", "a b", "out a b")
_WIDE_PRODUCT = ForeignRanges(lambda a, b, offset: offset - 1, ("a b",), offset=Offset.P_TIMES_R)
_HALF_SQUARE, _HALF_PRODUCT = (OUT, *holding(Holds.PAIR, A)), (OUT, *holding(Holds.PAIR, A, B))

# fmt: off
FOREIGN_OPERATIONS = {
    "add_once": _foreign(BINARY, "out = a + b mod p", foreign.add_once, ForeignRanges(
        lambda a, b, offset: max(min(a + b, offset - 1), a + b - offset),
        _ANY_OVERLAP, offset=Offset.MULTIPLE_OF_P)),
    "sub_once": _foreign(BINARY, "out = a - b mod p", foreign.sub_once, ForeignRanges(
        lambda a, b, offset: max(a, offset - 1),
        _ANY_OVERLAP, subtracted="b", offset=Offset.MULTIPLE_OF_P)),
    "correct_in_place": _foreign(
        (in_place(A),), "out = a mod p", foreign.correct_in_place, ForeignRanges(
            lambda a, _, offset: max(min(a, offset - 1), a - offset), offset=Offset.MULTIPLE_OF_P)),
    "neg_in_place": _foreign(
        (in_place(A),), "out = {multiple} * p - a", foreign.neg_in_place, ForeignRanges(
            lambda a, _, offset: offset, subtracted="a", offset=Offset.MULTIPLE_OF_P)),
    "sub_wide": _foreign(
        holding(Holds.WIDE, *BINARY), "out = a - b mod (p * R)", foreign.sub_wide, ForeignRanges(
            lambda a, b, offset: max(a, offset - 1),
            _ANY_OVERLAP, subtracted="b", offset=Offset.P_TIMES_R)),
    "sub_wide_twice": _foreign(
        holding(Holds.WIDE, in_place(C), A, B), "out = c - a - b mod 2^{wide_bits}",
        foreign.sub_wide_twice, ForeignRanges(aliasing=("a b",))),
    "mul_words": _foreign(
        (*holding(Holds.TWO_LIMBS, OUT), *(Slot(name, Holds.LIMB, "value") for name in "ab")),
        "out = a * b", foreign.mul_words, ForeignRanges(lambda a, b, _: a * b)),
    "fp2_mul_re": _foreign(
        _HALF_PRODUCT, "out * R = a.re * b.re - a.im * b.im mod p", foreign.fp2_mul_re,
        ForeignRanges(aliasing=("a b",)), BOTH),
    "fp2_mul_im": _foreign(
        _HALF_PRODUCT, "out * R = a.re * b.im + a.im * b.re mod p", foreign.fp2_mul_im,
        ForeignRanges(aliasing=("out a.im", "out b.im", "a b", "out a.im b.im")), BOTH),
    "fp2_sqr_re": _foreign(
        _HALF_SQUARE, "out * R = a.re^2 - a.im^2 mod p", foreign.fp2_sqr_re, ForeignRanges(),
        BOTH),
    "fp2_sqr_im": _foreign(
        _HALF_SQUARE, "out * R = 2 * a.re * a.im mod p", foreign.fp2_sqr_im,
        ForeignRanges(aliasing=("out a.im",)), BOTH),
    "add_wide": _foreign(
        holding(Holds.WIDE, *BINARY), "out = a + b mod (p * R)", foreign.add_wide, ForeignRanges(
            lambda a, b, offset: max(min(a + b, offset - 1), a + b - offset),
            _ANY_OVERLAP, offset=Offset.P_TIMES_R)),
    "mul_once": _foreign(
        BINARY, "out * R = a * b mod p", foreign.mul_once, ForeignRanges(aliasing=_ANY_OVERLAP),
        BOTH),
    "redc_once": _foreign(
        (OUT, *holding(Holds.WIDE, A)), "out * R = a mod p", foreign.redc_once,
        ForeignRanges(aliasing=("out a",)), ("reduce",)),
    "inv_wide": replace(
        _foreign((*holding(Holds.WIDE, OUT), A), "out * a = R^2 mod p; 0 gives 0", None,
                 ForeignRanges()),
        stated_as="inv", by_divsteps=True),
    "fp2_mul_wide": _foreign(
        (*holding(Holds.WIDE_PAIR, OUT), *holding(Holds.PAIR, A, B)),
        "out.re = a.re * b.re - a.im * b.im mod p; out.im = a.re * b.im + a.im * b.re mod p",
        field.mul_wide, _WIDE_PRODUCT, ("mul",)),
    "fp2_sqr_wide": _foreign(
        (*holding(Holds.WIDE_PAIR, OUT), *holding(Holds.PAIR, A)),
        "out.re = a.re^2 - a.im^2 mod p; out.im = 2 * a.re * a.im mod p",
        field.sqr_wide, replace(_WIDE_PRODUCT, aliasing=()), ("mul",)),
}
# fmt: on
