"""The adder's corrections, and a check that no digit outgrows its wires, whatever the input."""

from __future__ import annotations

from typing import NamedTuple

from limbforge.gen.hardware.digits import (
    DIGIT_BITS,
    LARGEST_DIGIT,
    STEP_BITS,
    STORED_BITS,
    TOP_BITS,
    DigitFormat,
)

PRODUCT_BITS = STEP_BITS + 1 + STORED_BITS
ESTIMATE_BITS = 5  # of each operand, from the highest bit that a number below 2p can have


class DigitOverflow(Exception):
    """A fault of the generator: its hardware would be wrong for some input."""


class Correction(NamedTuple):
    """The multiple of p that brings a + b or a - b to near p, for these estimates of it."""

    is_difference: bool
    multiple: int
    estimates: range


def estimate_shift(form: DigitFormat) -> int:
    """An operand's estimate is its exact top, without the bits below this one."""
    return max(form.p.bit_length() + 1 - ESTIMATE_BITS, 0)


def _possible(form: DigitFormat, estimate: int, *, is_difference: bool) -> tuple[int, int]:
    """Return the least and the greatest a + b or a - b that have this estimate."""
    shift, top_weight = estimate_shift(form), 1 << DIGIT_BITS * form.low_digits
    unseen = (1 << shift) - top_weight + form.largest_low_part  # of one operand
    seen = estimate << shift
    return (seen - unseen, seen + unseen) if is_difference else (seen, seen + 2 * unseen)


def corrections(form: DigitFormat) -> list[Correction]:
    p, largest = form.p, 2 * form.p - 1 >> estimate_shift(form)
    estimates: dict[tuple[bool, int], list[int]] = {}
    for is_difference, first in ((False, 0), (True, -largest)):
        for estimate in range(first, first + 2 * largest + 1):
            middle = sum(_possible(form, estimate, is_difference=is_difference)) // 2
            nearest_multiple = (middle + p // 2) // p
            estimates.setdefault((is_difference, 1 - nearest_multiple), []).append(estimate)
    return [Correction(*key, range(each[0], each[-1] + 1)) for key, each in estimates.items()]


def addend(form: DigitFormat, correction: Correction) -> int:
    """Return what the adder adds. It subtracts by adding b's inverted bits, which this undoes."""
    low_bits = DIGIT_BITS * form.low_digits
    all_ones = form.largest_low_part + ((1 << TOP_BITS) - 1 << low_bits)
    inverted = all_ones if correction.is_difference else 0
    return (correction.multiple * form.p - inverted) % (1 << low_bits + TOP_BITS)


def _require(holds: bool, claim: str) -> None:
    if not holds:
        raise DigitOverflow(f"it does not hold that {claim}")


def check_bounds(form: DigitFormat) -> None:
    _require(2 * form.p <= 1 << DIGIT_BITS * form.low_digits + TOP_BITS, "2p fits the digits")
    _check_adder(form)
    _check_multiplier(form)


def _check_adder(form: DigitFormat) -> None:
    plain_digit = (1 << DIGIT_BITS) - 1
    carry = 2 * LARGEST_DIGIT + plain_digit >> DIGIT_BITS
    _require(plain_digit + carry <= LARGEST_DIGIT, "a digit holds its neighbour's carry")
    # The top is computed modulo its width. That is right only if it is not negative.
    low_part = form.value([plain_digit + carry] * form.low_digits)
    for each in corrections(form):
        ends = each.estimates[0], each.estimates[-1]
        (least, _), (_, most) = (_possible(form, e, is_difference=each.is_difference) for e in ends)
        _require(least + each.multiple * form.p >= low_part, "a sum covers its own low digits")
        _require(most + each.multiple * form.p < 2 * form.p, "a sum is below 2p")


def _check_multiplier(form: DigitFormat) -> None:
    p, step = form.p, 1 << STEP_BITS
    # A factor's digit is 23 of its plain bits, plus the redundant bits that fall among them.
    redundant_bits = (step >> 1) + (step >> 1 >> DIGIT_BITS)
    factor, quotient = step - 1 + redundant_bits, step - 1
    _require(factor < 2 * step, "a factor's digit fits the DSP block's 24 bits")
    _require(factor * LARGEST_DIGIT < 1 << PRODUCT_BITS, "a product of digits fits")
    accumulated = quotient * ((1 << DIGIT_BITS) - 1) + LARGEST_DIGIT
    _require(accumulated < 1 << PRODUCT_BITS, "a digit of the sum plus a product fits")

    element, plain = 2 * p - 1, (1 << DIGIT_BITS * form.digits) - 1
    total = 0
    for _ in range(form.steps + 1):
        total += quotient * form.reducer
        _require(total < 1 << DIGIT_BITS * form.sum_digits, "the running sum fits its digits")
        total = total // step + factor * max(element, plain)
    r = 1 << form.r_bits
    for a, b in ((element, element), (plain, p - 1)):
        _require(max(a, b) < r, "the steps cover a factor")
        _require((a * b + (r - 1) * p) // r < 2 * p, "a product is below 2p")
