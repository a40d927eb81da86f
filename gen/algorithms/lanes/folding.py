"""Reduction of columns by folding, for p = 2^k - c where a limb's worth of c fits one digit.

The upper columns are carried into digits, which are multiplied by 2^(radix * limbs) mod p and added
to the lower columns. Those are carried in turn, and what passes bit k comes back as a multiple of c
in the lowest limb, which has room for it. The two chains of carries run side by side, and no
quotient digit waits for a multiplication. `Redundant._can_fold` holds the bounds.

A product that has wrapped round has no upper columns but for a carry of two or three digits.

After Bernstein and Schwabe, "NEON Crypto", CHES 2012.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from limbforge.gen.algorithms.lanes import digits
from limbforge.gen.algorithms.lanes.columns import Columns
from limbforge.gen.algorithms.lanes.digits import Digits
from limbforge.gen.algorithms.layouts.radix import Modulus, Radix
from limbforge.gen.algorithms.layouts.sparsity import gap
from limbforge.gen.ir.program import Kind, Value

LARGEST_DIGIT = (1 << 31) - 1  # the layout has checked that the top digit fits a signed lane


def reduce(total: Columns, modulus: Modulus, block: int) -> list[Digits]:
    """Return digits congruent to the columns' sum; two results if they are side by side."""
    v, places, limbs = total.v, modulus.places, modulus.limbs
    top, top_column = limbs - 1, None
    if total.wraps and total.length <= limbs + 1:
        top_column = _fold_upper_columns(total, modulus, modulus.wrapped_digits, block)
    elif total.length > limbs:
        top_column = _fold_upper_columns(total, modulus, limbs, block)
    lower = list(_carried(total, range(top if top_column else limbs), places, block))
    with v.k.step("fold what passes the top bit of p"):
        if top_column:
            lower.append(v.carry_into(top_column, lower[-1], places.width(top - 1)))
        quotients = v.carry_into(None, lower[top], modulus.top_bits)
        quotients = v.low_halves(quotients) if total.side_by_side else quotients
        quotients.name = "q"
        results = _into_pairs(total, lower, [*places.widths(top), modulus.top_bits])
        minus_c = digits.named_constant(v, -gap(modulus.p), 0, "-c")
        for lane, pairs in enumerate(results):
            pairs[0] = v.mul_sub_low(pairs[0], minus_c, quotients, lane)
    return [digits.named(pairs, limbs, "t") for pairs in results]


def _fold_upper_columns(total: Columns, modulus: Modulus, count: int, block: int) -> Value:
    """Add the worth of `count` upper digits to the columns below the top limb's. Return that one.

    The chain starts in the top limb's column, which leaves it short enough to give a quotient.
    """
    v, places, limbs = total.v, modulus.places, modulus.limbs
    own, *upper = _carried(total, range(limbs - 1, limbs + count), places, block)
    own_width, widths = places.width(limbs - 1), [*places.widths(count - 1), 32]
    name = f"2^{places.start(limbs)} mod p"
    worth = digits.named_constant(v, modulus.worth, modulus.worth, name)
    with v.k.step("fold the upper digits"):
        with v.k.at_once():
            if total.side_by_side:
                high = _side_by_side_digits(total, upper, widths)
                remainder = v.widen(digits.mask(v, v.low_halves(own), own_width, own_width))
            else:
                (high,) = _into_pairs(total, upper, widths)
                remainder = digits.mask(v, own, own_width, 0)
        high[-1].max = LARGEST_DIGIT
        for column, pair in digits.named(high, count, "high", total.side_by_side).vectors():
            if column < limbs - 1:
                total.add_product(column, pair, worth, None, 1)
        if count < limbs:
            return remainder
        if total.side_by_side:
            return v.multiply(remainder, high[-1], worth, None)
        return v.add_lane0(remainder, v.multiply(None, worth, high[-1], (limbs - 1) % 2))


def _carried(total: Columns, columns: range, places: Radix, block: int) -> Iterator[Value]:
    """Yield each column's whole sum, with the carry from the one before it in `columns`."""
    v, previous = total.v, None
    for start in range(columns.start, columns.stop, block):
        some = range(start, min(start + block, columns.stop))
        with v.k.step(f"columns {start} to {some[-1]}: products"):
            total.evaluate(some)
        for column in some:
            with v.k.step(f"columns {start} to {some[-1]}: carry"):
                own = total[column]
                own = own if total.side_by_side else v.fold(own, total[column - 1])
                if previous:
                    own = v.carry_into(own, previous, places.width(column - 1))
            previous = own or v.k.const(0, Kind.WIDE if total.side_by_side else Kind.PAIR)
            previous.name = previous.name or f"column {column}"
            yield previous


def _side_by_side_digits(total: Columns, sums: list[Value], widths: Sequence[int]) -> list[Value]:
    v = total.v
    lows = [v.low_halves(each) for each in sums]
    return [
        low if bits == 32 else digits.mask(v, low, bits, bits) for low, bits in zip(lows, widths)
    ]


def _into_pairs(total: Columns, sums: list[Value], widths: Sequence[int]) -> list[list[Value]]:
    """Return each result's digits, of these widths, two to a pair."""
    v = total.v
    with v.k.at_once():
        if total.side_by_side:
            both = [*_side_by_side_digits(total, sums, widths), v.zero]
            transposed = [v.transpose(*both[i : i + 2]) for i in range(0, len(sums), 2)]
            return [list(pairs) for pairs in zip(*transposed)]
        pairs, padded = [], [*widths, 0]
        for i in range(0, len(sums), 2):
            pair = v.join(sums[i], sums[i + 1]) if i + 1 < len(sums) else sums[i]
            pairs.append(digits.mask(v, pair, padded[i], padded[i + 1]))
        return [pairs]
