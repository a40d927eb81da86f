"""fiat-crypto's interface: on single words, in Montgomery form, and on unsaturated limbs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from limbforge.gen.algorithms import fiat, unsaturated, utilities
from limbforge.gen.program.operations.rows import (
    BOTH,
    FLAG,
    IN,
    OUT,
    UNARY,
    A,
    B,
    FiatConstant,
    FiatTerms,
    Holds,
    Levels,
    OperationRow,
    Slot,
    holding,
)


def _fiat(
    slots: tuple[Slot, ...],
    build: Callable[[Any], None],
    *relations: str,
    like: str = "custom",
    promise: str = "",
    schedules: tuple[str, ...] = (),
    constant: FiatConstant | None = None,
    only_tested: bool = False,
) -> OperationRow:
    """`like` is the manifest's operation, and `promise` says that for the reader."""
    return OperationRow(
        slots,
        promise,
        build=build,
        kernel_on=Levels.FP,
        offered_on=Levels.FP,
        usual_on=Levels.NONE,
        has_name=False,
        stated_as=like,
        schedules=schedules,
        fiat=FiatTerms(relations, constant, only_tested),
    )


_CARRY = Slot("carry", Holds.BIT, "value")
_DIGITS = tuple(Slot(name, Holds.DIGIT, "value") for name in "ab")
_DIGIT_OUT = replace(OUT, holds=Holds.DIGIT)
_WITH_CARRY = (_DIGIT_OUT, Slot("out2", Holds.BIT, "out"), _CARRY, *_DIGITS)
_TIGHTENING = (*holding(Holds.TIGHT, OUT), *holding(Holds.LOOSE, A, B))
_LOOSENING = (*holding(Holds.LOOSE, OUT), *holding(Holds.TIGHT, A, B))
_STATE = (
    Slot("d", Holds.LIMB, "value"),
    Slot("f", Holds.SIGNED),
    Slot("g", Holds.SIGNED),
    Slot("v"),
    Slot("r"),
)
_NEXT_STATE = tuple(Slot(f"out_{slot.name}", slot.holds, "out") for slot in _STATE)

# fmt: off
FIAT_OPERATIONS = {
    "add_with_carry": _fiat(
        _WITH_CARRY, fiat.add_with_carry, "out + 2^{width} * out2 = a + b + carry"),
    "sub_with_borrow": _fiat(
        _WITH_CARRY, fiat.sub_with_borrow, "out - 2^{width} * out2 = a - b - carry"),
    "mul_to_halves": _fiat(
        (_DIGIT_OUT, Slot("out2", Holds.DIGIT, "out"), *_DIGITS), fiat.mul_to_halves,
        "out + 2^{width} * out2 = a * b"),
    "select_word": _fiat(
        (_DIGIT_OUT, _CARRY, *_DIGITS), fiat.select_word, "out = a + carry * (b - a)"),
    "select_limbs": _fiat(
        (*holding(Holds.ANY_LIMBS, OUT), replace(FLAG, holds=Holds.BIT),
         *holding(Holds.ANY_LIMBS, A, B)),
        utilities.select, like="select", promise="out = a if flag is 0, else b"),

    "from_montgomery": _fiat(
        UNARY, fiat.from_montgomery, "out * R = a mod p", schedules=("reduce",)),
    "to_montgomery": _fiat(UNARY, fiat.to_montgomery, "out = a * R mod p", schedules=BOTH),
    "limbs_to_bytes": _fiat((*holding(Holds.BYTES, OUT), A), fiat.repack, "out = a"),
    "bytes_to_limbs": _fiat((OUT, *holding(Holds.BYTES, A)), fiat.repack, "out = a"),
    "nonzero": _fiat(
        (*holding(Holds.LIMB, OUT), A), fiat.any_bit, "out <= a", "a <= out * 2^{bits}",
        only_tested=True),
    "set_one": _fiat((OUT,), fiat.set_constant, "out = R mod p", constant=FiatConstant.ONE),
    "set_modulus": _fiat(
        holding(Holds.SIGNED, OUT), fiat.set_constant, "out = p", constant=FiatConstant.MODULUS),
    "set_divstep_scale": _fiat(
        (OUT,), fiat.set_constant, "out = {constant}", constant=FiatConstant.DIVSTEP_SCALE),
    "single_divstep": _fiat(
        (*_NEXT_STATE, *_STATE), fiat.divstep, like="single_divstep", only_tested=True,
        promise="the outputs are (d, f, g, v, r) after one divstep"),

    "loose_mul": _fiat(
        _TIGHTENING, unsaturated.mul, like="mul", promise="out = a * b mod p", schedules=BOTH),
    "loose_sqr": _fiat(
        _TIGHTENING[:2], unsaturated.sqr, like="sqr", promise="out = a^2 mod p", schedules=BOTH),
    "loose_scale": _fiat(
        _TIGHTENING[:2], unsaturated.scale, "out = {constant} * a mod p",
        constant=FiatConstant.MULTIPLE),
    "tighten": _fiat(_TIGHTENING[:2], unsaturated.carry, like="correct", promise="out = a mod p"),
    "loosen": _fiat(_LOOSENING[:2], unsaturated.relax, like="copy", promise="out = a"),
    "tight_add": _fiat(_LOOSENING, unsaturated.add, like="add", promise="out = a + b mod p"),
    "tight_sub": _fiat(_LOOSENING, unsaturated.sub, like="sub", promise="out = a - b mod p"),
    "tight_neg": _fiat(_LOOSENING[:2], unsaturated.neg, like="neg", promise="out = -a mod p"),
    "tight_from_bytes": _fiat(
        (*holding(Holds.TIGHT, OUT), IN), unsaturated.from_bytes, like="from_bytes",
        promise="out = in mod p"),
    "tight_to_bytes": _fiat(
        (*holding(Holds.BYTES, OUT), *holding(Holds.TIGHT, A)), unsaturated.to_bytes,
        like="to_bytes", promise="out = a mod p"),
}
# fmt: on
