"""Products of polynomials, two digit products an instruction. No carry moves between columns.

After Seo, Sanal and Azarderakhsh, "SIKE in 32-bit ARM Processors Based on Redundant Number System
for NIST Level-II", ACM TECS 2021. The refined form is from Bernstein, "Batch Binary Edwards",
CRYPTO 2009.
"""

from __future__ import annotations

from collections.abc import Callable

from limbforge.gen.algorithms.lanes import digits
from limbforge.gen.algorithms.lanes.columns import Columns
from limbforge.gen.algorithms.lanes.digits import Digits
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.model.spec import Term


def add_product(
    total: Columns, x: Digits, y: Digits, schedule: Term, shift: int = 0, sign: int = 1
) -> None:
    """Add sign * x * y, `shift` columns up. It is a square if x is y."""
    half = (max(x.count, y.count) + 2) // 4 * 2  # even, so that both halves start on a pair
    # In a mixed radix, the upper half must have the same widths as the lower.
    is_periodic = not total.modulus or total.modulus.places.repeats_after(half)
    if schedule.name == "karatsuba" and 0 < half < min(x.count, y.count) and is_periodic:
        _karatsuba(total, x, y, half, schedule, shift, sign)
    elif x is y:
        _square(total, x, shift, sign)
    else:
        schoolbook(total, x, y, shift, sign)


def schoolbook(total: Columns, x: Digits, y: Digits, shift: int, sign: int = 1) -> None:
    if not (x.side_by_side or y.side_by_side) and x.count % 2 > y.count % 2:
        x, y = y, x  # an odd operand wastes no lane as the multiplier
    _add_terms(total, x, y, shift, lambda i, j: sign)


def _square(total: Columns, x: Digits, shift: int, sign: int) -> None:
    """Each pair times itself, and twice each product of two different pairs."""

    def scale(i: int, j: int) -> int:
        return 0 if j < i else sign if j < i + x.stride else 2 * sign

    _add_terms(total, x, x, shift, scale)


def _add_terms(
    total: Columns, x: Digits, y: Digits, shift: int, scale: Callable[[int, int], int]
) -> None:
    """Add pair i of x times digit j of y, that many times, for every i and j.

    In a mixed radix, a lane of the pair is doubled where the product lies a bit above its column.
    Where the sum wraps, a product above the top limb takes c times the digit, a whole turn down.
    """
    modulus = total.modulus
    wraps = modulus and total.wraps and can_wrap(y, modulus)
    for j, multiplier, lane in y.multipliers():
        for i, vector in x.vectors():
            if not scale(i, j):
                continue
            column, digit = shift + i + j, multiplier
            if modulus:
                second = min(i + x.stride, x.count) - 1  # the digit in the pair's other lane
                low, high = (1 << modulus.places.excess(at, j) for at in (i, second))
                vector = total.multiple(vector, low, high)
            if modulus and wraps and column >= modulus.limbs:
                column -= modulus.limbs
                digit = total.multiple(multiplier, modulus.worth, modulus.worth)
            total.add_product(column, vector, digit, lane, scale(i, j))


def can_wrap(y: Digits, modulus: Modulus) -> bool:
    return all(pair.max * modulus.worth < 1 << 31 for pair in y.pairs)


def _karatsuba(
    total: Columns, x: Digits, y: Digits, half: int, schedule: Term, shift: int, sign: int
) -> None:
    """With H = 2^(radix * half), z0 = x0 * y0 and z2 = x1 * y1, x * y is:

    additive:     z0 + ((x0 + x1)(y0 + y1) - z0 - z2) * H + z2 * H^2
    refined:      (1 - H)(z0 - z2 * H) + (x0 + x1)(y0 + y1) * H
    subtractive:  (1 + H)(z0 + z2 * H) - (x0 - x1)(y0 - y1) * H
    """
    v, inner, form = total.v, schedule.parts[0], schedule.word("form")
    twist = 1 if form == "subtractive" else -1
    combine = digits.sub if form == "subtractive" else digits.add

    def halves(z: Digits) -> tuple[Digits, Digits, Digits]:
        low, high = z.part(0, half), z.part(half, z.count)
        return low, high, combine(v, low, high)

    x0, x1, xm = halves(x)
    y0, y1, ym = (x0, x1, xm) if x is y else halves(y)
    z0 = Columns(v, total.side_by_side, "z0", modulus=total.modulus)
    z2 = Columns(v, total.side_by_side, "z2", modulus=total.modulus) if form == "additive" else z0
    add_product(z0, x0, y0, inner)
    add_product(z2, x1, y1, inner, half, twist)
    for outer in dict.fromkeys((z0, z2)):
        total.add_columns(outer, shift, sign)
        total.add_columns(outer, shift + half, sign * twist)
    add_product(total, xm, ym, inner, shift + half, -sign * twist)


def columns_in_flight(schedule: Term, total: Columns) -> int:
    """Return how many accumulators a schedule works on at a time."""
    match schedule.name:
        case "karatsuba":
            return columns_in_flight(schedule.parts[0], total)
        case "product_scanning":  # as a reduction, it has no parameter
            return int(dict(schedule.options).get("columns", 1))
        case "blockwise" | "folding":
            return schedule.number("block")
        case "hybrid_scanning":
            return schedule.number("width")
    return max(total.length, 1)
