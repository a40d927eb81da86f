"""The field's own operations, and the steps that the compiler makes of formulas."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from limbforge.gen.algorithms import field, utilities
from limbforge.gen.program.operations.rows import (
    BINARY,
    BOTH,
    COUNT,
    FLAG,
    IN,
    OUT,
    UNARY,
    A,
    B,
    C,
    CallsFromC,
    D,
    Holds,
    K,
    Levels,
    OperationRow,
    Slot,
    holding,
    in_place,
)


def _product(
    slots: tuple[Slot, ...], promise: str, step: str, build: Callable[[Any], None]
) -> OperationRow:
    return OperationRow(
        slots,
        promise,
        step,
        build,
        Levels.FP_AND_COMPLEX,
        schedules=BOTH,
        takes_loose=True,
        commutes=True,
        inlines=True,
    )


def _fused(row: OperationRow) -> OperationRow:
    return replace(row, offered_on=Levels.FP_AND_COMPLEX, usual_on=Levels.NONE)


def _linear(
    slots: tuple[Slot, ...], promise: str, step: str, build: Callable[[Any], None]
) -> OperationRow:
    return OperationRow(slots, promise, step, build, Levels.FP_AND_ABOVE, inlines=True)


def _loose(row: OperationRow, *, is_exact: bool, commutes: bool = False) -> OperationRow:
    """A step that formulas use to put off a reduction, or to make up for that."""
    return replace(
        row,
        offered_on=Levels.FP_AND_ABOVE,
        usual_on=Levels.NONE,
        has_name=False,
        takes_loose=True,
        is_exact=is_exact,
        commutes=commutes,
    )


def _internal(row: OperationRow, **others: Any) -> OperationRow:
    """A step that only the compiler asks for."""
    hidden = {"offered_on": Levels.NONE, "usual_on": Levels.NONE, "stated_as": "custom"}
    changes: dict[str, Any] = {**hidden, "takes_loose": True, "yields": True, **others}
    return replace(row, **changes)


def _with_factors(build: Callable[[Any, Mapping[str, int]], None]) -> Callable[[Any], None]:
    return lambda f: build(f, dict(zip("abcd", f.job.contract.factors)))


def _utility(
    slots: tuple[Slot, ...],
    promise: str,
    step: str,
    build: Callable[[Any], None],
    **others: Any,
) -> OperationRow:
    row = OperationRow(slots, promise, step, build, Levels.FP, on_words=True)
    return replace(row, **others)


def _big_endian(row: OperationRow, stated_as: str) -> OperationRow:
    """Only on Fp, because libraries disagree on the order of an extension's coefficients."""
    slots = tuple(
        replace(slot, holds=Holds.BIG_ENDIAN_BYTES) if slot.holds is Holds.BYTES else slot
        for slot in row.slots
    )
    return replace(
        row, slots=slots, stated_as=stated_as, offered_on=Levels.FP, usual_on=Levels.FP, yields=True
    )


def _helper(promise: str) -> OperationRow:
    return OperationRow(
        (), promise, offered_on=Levels.NONE, usual_on=Levels.NONE, has_name=False, yields=True
    )


# fmt: off
FIELD_OPERATIONS = {
    "mul": _product(BINARY, "out * R = a * b mod p", "{out} = {0} * {1}", field.mul),
    "sqr": _product(UNARY, "out * R = a^2 mod p", "{out} = {0}^2", field.sqr),
    "mul_sum": _fused(_product(
        (*BINARY, C, D), "out * R = a * b + c * d mod p", "{out} = {0} * {1} + {2} * {3}",
        field.mul_sum)),
    "mul_diff": _fused(_product(
        (*BINARY, C, D), "out * R = a * b - c * d mod p", "{out} = {0} * {1} - {2} * {3}",
        field.mul_diff)),
    "mul2": replace(_fused(_product(
        (*BINARY, Slot("out2", access="out"), C, D),
        "out * R = a * b and out2 * R = c * d mod p", "{out} = {0} * {1}; {out2} = {2} * {3}",
        field.mul2)), schedules=(*BOTH, "fp2")),
    "mul_wide": OperationRow(
        (*holding(Holds.WIDE, OUT), A, B), "out = a * b", build=field.mul_wide,
        kernel_on=Levels.FP, offered_on=Levels.FP, usual_on=Levels.FP, schedules=("mul",),
        is_exact=True),
    "redc": OperationRow(
        (OUT, *holding(Holds.WIDE, A)), "out * R = a mod p", build=field.redc,
        kernel_on=Levels.FP, offered_on=Levels.FP, usual_on=Levels.FP, schedules=("reduce",)),

    "add": _linear(BINARY, "out = a + b mod p", "{out} = {0} + {1} mod p", field.add),
    "sub": _linear(BINARY, "out = a - b mod p", "{out} = {0} - {1} mod p", field.sub),
    "neg": _linear(UNARY, "out = -a mod p", "{out} = -{0} mod p", field.neg),
    "add_exact": _loose(
        _linear(BINARY, "out = a + b", "{out} = {0} + {1}", field.add_exact),
        is_exact=True, commutes=True),
    "sub_offset": _loose(
        _linear(BINARY, "out = a - b + {multiple}p", "{out} = {0} - {1}{offset}",
                field.sub_offset),
        is_exact=True),
    "correct": _loose(
        _linear(UNARY, "out = a mod p", "{out} = {0} mod p", field.correct), is_exact=False),
    "sum": _internal(_linear((*BINARY, C, D), "", "", _with_factors(field.linear))),

    "mul_unreduced": _internal(
        _product((*holding(Holds.WIDE, OUT), A, B), "", "{out} = {0} * {1}, unreduced",
                 field.mul_wide),
        schedules=("mul",), inlines=False, relations=(("out = a * b",), (
            "out.re = a.re * b.re - a.im * b.im mod p",
            "out.im = a.re * b.im + a.im * b.re mod p"))),
    "sqr_unreduced": _internal(
        _product((*holding(Holds.WIDE, OUT), A), "", "{out} = {0}^2, unreduced", field.sqr_wide),
        schedules=("mul",), inlines=False, relations=(("out = a^2",), (
            "out.re = a.re^2 - a.im^2 mod p", "out.im = 2 * a.re * a.im mod p"))),
    "sum_unreduced": _internal(
        _linear(holding(Holds.WIDE, *BINARY, C, D), "", "", _with_factors(field.linear_wide)),
        inlines=False),
    "reduce": _internal(
        _linear((OUT, *holding(Holds.WIDE, A)), "out * R = a mod p", "{out} = {0}, reduced",
                field.redc),
        stated_as="redc", schedules=("reduce",), inlines=False),

    "half": _utility(UNARY, "2 * out = a mod p", "{out} = {0} / 2", utilities.half, inlines=True),
    "mul_small": _utility(
        (*UNARY, K), "out = a * k mod p", "{out} = {1} * {0}", utilities.mul_small,
        inlines=True),
    "select": _utility(
        (*BINARY, FLAG), "out = a if flag is 0, else b", "{out} = {1} if {2}, else {0}",
        utilities.select, kernel_on=Levels.FP_AND_ABOVE, is_exact=True, inlines=True),
    "cswap": _utility(
        (in_place(A), in_place(B), FLAG), "a and b change places unless flag is 0", "",
        utilities.cswap, kernel_on=Levels.ALL),
    "is_zero": _utility(
        (A,), "returns 1 if a = 0 mod p, else 0", "{out} = ({0} is 0)", utilities.is_zero,
        returns=True),
    "equal": _utility(
        (A, B), "returns 1 if a = b mod p, else 0", "{out} = ({0} equals {1})", utilities.equal,
        returns=True),
    "from_bytes": _utility(
        (OUT, IN), "out = in * R mod p", "{out} = {0} as an element", utilities.from_bytes,
        schedules=BOTH),
    "to_bytes": _utility(
        (*holding(Holds.BYTES, OUT), A), "out * R = a mod p", "{out} = {0} as bytes",
        utilities.to_bytes, schedules=("reduce",)),
    "copy": _utility(
        UNARY, "out = a", "{out} = {0}", utilities.copy, kernel_on=Levels.ALL, inlines=True),
    "is_canonical": _utility(
        (IN,), "returns 1 if in < p, else 0", "{out} = ({0} is below p)", utilities.is_canonical,
        returns=True, yields=True),

    "set_small": OperationRow((OUT, K), "out = k * R mod p"),
    "conj": OperationRow(
        UNARY, "out = the conjugate of a", offered_on=Levels.EXTENSIONS,
        usual_on=Levels.EXTENSIONS),
    "frobenius": OperationRow(
        UNARY, "out stands for the p-th power of what a stands for",
        offered_on=Levels.EXTENSIONS, usual_on=Levels.DECLARED, yields=True),
    "inv": OperationRow(UNARY, "out * a = R^2 mod p; 0 gives 0", "{out} = 1 / {0}"),
    "is_square": OperationRow(
        (A,), "returns 1 if a / R is a square or 0, else 0", "{out} = ({0} is a square)",
        returns=True),
    "sqrt": OperationRow(
        UNARY, "returns 1 and out^2 = a * R mod p if there is such a root, else 0",
        "{out} = a square root of {0}", returns=True),
    "decode": OperationRow(
        (OUT, IN), "out = in * R mod p; returns 1 if in < p, else 0", returns=True, yields=True),
    "batch_inv": OperationRow(
        (*UNARY, COUNT),
        "out[j] * a[j] = R^2 mod p for each j below n; 0 gives 0",
        usual_on=Levels.NONE, stated_as="formula", yields=True,
        in_c=CallsFromC(("set_small", "inv"), helpers=("batch_up", "batch_down"))),

    # Helpers of `inv` and `is_square`, which `program/inversion.py` builds.
    "divsteps": _helper("u, v, q, r = the matrix of 30 divsteps from delta, f and g"),
    "divsteps_with_tally": _helper("the matrix of 30 divsteps, and their effect on (g | f)"),
    "divsteps_update": _helper("f, g and any d, e (mod p) = that matrix times them, over 2^30"),
}
# fmt: on
FIELD_OPERATIONS |= {
    f"{name}_be": _big_endian(FIELD_OPERATIONS[name], name)
    for name in ("from_bytes", "to_bytes", "is_canonical", "decode")
}
