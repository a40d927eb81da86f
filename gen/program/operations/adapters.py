"""The field's functions as other libraries call them: in place, with masks, or with a length.

None is a kernel. Each is a formula of the library, or a few lines of C round the field's own
functions, so they work in any layout.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from limbforge.gen.program.operations.field import FIELD_OPERATIONS
from limbforge.gen.program.operations.rows import (
    COUNT,
    IN,
    OUT,
    UNARY,
    A,
    CallsFromC,
    Holds,
    Levels,
    OperationRow,
    Slot,
    in_place,
)


def _adapter(slots: tuple[Slot, ...], promise: str, **others: Any) -> OperationRow:
    """Unless it says otherwise, the manifest states it by its formula."""
    row = OperationRow(
        slots, promise, usual_on=Levels.NONE, has_name=False, stated_as="formula", yields=True
    )
    return replace(row, **others)


def _with_mask(operation: str, formula: str) -> OperationRow:
    row = FIELD_OPERATIONS[operation]
    promise = row.promise.replace("returns 1", "returns 0xffffffff")
    return _adapter(row.slots, promise, stated_as=operation, formula=formula, **_MASK)


def _in_place(operation: str, formula: str) -> OperationRow:
    row = FIELD_OPERATIONS[operation]
    return _adapter(
        (in_place(A),), row.promise, stated_as=operation, formula=formula, returns=row.returns
    )


_MASK: dict[str, Any] = {"returns": True, "returns_mask": True}

# fmt: off
ADAPTERS = {
    "zero": _adapter((OUT,), "out = 0 mod p"),
    "one": _adapter((OUT,), "out = R mod p"),
    "add_one": _adapter(UNARY, "out = a + R mod p"),
    "third": _adapter(UNARY, "3 * out = a mod p"),
    "root_power": _adapter(
        UNARY, "out / R = (a / R)^((q - 1) / 2) mod p, for the odd part q of p - 1",
        offered_on=Levels.FP),

    "is_zero_mask": _with_mask("is_zero", formula="is_zero"),
    "equal_mask": _with_mask("equal", formula="equal"),
    "is_square_mask": _with_mask("is_square", formula="call_is_square"),
    "is_one_mask": _adapter((A,), "returns 0xffffffff if a = R mod p, else 0", **_MASK),
    "inv_in_place": _in_place("inv", formula="call_inv"),
    "sqrt_in_place": _in_place("sqrt", formula="sqrt"),

    "even_sqrt_in_place": _adapter(
        (in_place(A),),
        "returns 0xffffffff and out^2 = a * R mod p if there is such a root, else 0; "
        "the first coefficient of out / R that is not 0 is even",
        stated_as="sqrt", in_c=CallsFromC(("sqrt", "to_bytes", "neg", "select")), **_MASK),
    "decode_or_zero": _adapter(
        (OUT, IN), "out = in * R mod p, but 0 for a coefficient of in that is not below p; "
        "returns 0xffffffff if there is none, else 0",
        offered_on=Levels.FP_AND_ABOVE, stated_as="decode",
        in_c=CallsFromC(("decode",), helpers=("or_zero",), on_coefficients=True), **_MASK),
    "reduce_bytes": _adapter(
        (OUT, Slot("in", Holds.ANY_BYTES), COUNT), "out = in * R mod p, for an in of n bytes",
        offered_on=Levels.FP, stated_as="from_bytes",
        in_c=CallsFromC(("set_small", "from_bytes"), helpers=("append_bytes",))),
    "power": _adapter(
        (*UNARY, Slot("e", Holds.ANY_WORDS), COUNT),
        "out / R = (a / R)^e, for an e of n words, the lowest first",
        in_c=CallsFromC(("set_small", "copy"), helpers=("power_step",))),
    "batch_inv_in_place": _adapter(
        (in_place(A), COUNT),
        "out[j] * a[j] = R^2 mod p for each j below n; one 0 makes them all 0",
        in_c=CallsFromC(("set_small", "copy", "mul", "inv"))),
    "print": _adapter(
        (Slot("label", Holds.TEXT), A), "prints the label and a / R, in hexadecimal, as one line",
        offered_on=Levels.FP_AND_ABOVE, in_c=CallsFromC(("to_bytes",))),
}
# fmt: on
