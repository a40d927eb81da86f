"""The final reduction of redundant digits: no comparison, and no carry chain."""

from __future__ import annotations

from limbforge.gen.algorithms.lanes import digits
from limbforge.gen.algorithms.lanes.digits import Digits
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.ir.vectors import Vectors


def correct(v: Vectors, x: Digits, modulus: Modulus) -> Digits:
    """Subtract the multiple of p that the top digit suggests, then carry all digits at once.

    `Redundant.can_correct` holds the bounds.
    """
    k, estimate = v.k, modulus.estimate
    lane = (x.count - 1) % 2
    with k.step("estimate the quotient by p from the top limb"):
        low, high = (0, estimate.reciprocal) if lane else (estimate.reciprocal, 0)
        reciprocal = digits.named_constant(v, low, high, "1/p")
        scaled = v.mul_low(v.shift_right(x.pairs[-1], estimate.dropped), reciprocal)
        q = v.shift_right(scaled, estimate.precision)
        q.name = "q"

    result, carries_below = [], v.zero
    with k.step("subtract that multiple of p, and carry one place"):
        modulus_pairs = digits.constant(v, modulus.balanced, "p").pairs
        for i, (pair, p) in enumerate(zip(x.pairs, modulus_pairs)):
            pair = pair if p is v.zero else v.mul_sub_low(pair, p, q, lane)
            is_last = i == len(x.pairs) - 1
            even_width, odd_width = modulus.places.width(2 * i), modulus.places.width(2 * i + 1)
            even_carry = odd_carry = v.zero  # each in its own lane
            if lane or not is_last:  # the top digit keeps its high bits
                even_carry = odd_carry = v.shift_right(pair, even_width)
                if odd_width != even_width:
                    odd_carry = v.shift_right(pair, odd_width)
                pair = digits.mask(v, pair, even_width, 32 if is_last else odd_width)
            result.append(v.add(pair, v.straddle(carries_below, even_carry)))
            carries_below = odd_carry
    return digits.named(result, x.count, "t")
