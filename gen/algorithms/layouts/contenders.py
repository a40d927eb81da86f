"""The limbs that the search tries besides the usual ones, where the modulus gives them a chance."""

from __future__ import annotations

from contextlib import suppress

from limbforge.gen.algorithms.lanes.digits import LANES
from limbforge.gen.algorithms.layouts.layout import Layout, NumberForm
from limbforge.gen.algorithms.layouts.radix import RADIXES, Modulus, count_digits
from limbforge.gen.algorithms.layouts.redundant import Redundant
from limbforge.gen.algorithms.layouts.unsaturated import Unsaturated, limb_bits
from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.model.errors import Unfit

SPARE_BITS = 4  # in a limb, for sums of sums; and in R, so that their products need no correction
SHORT_WORD_BITS = 32  # of the factors that a slow multiplier takes four times as fast
MOST_SHORT_LIMBS = 8  # two longer factors and their multiples outgrow the registers


def mixed_in_lanes(p: int) -> list[Layout]:
    """Return the fewest limbs in lanes whose products wrap round, if that is not many more."""
    fewest = count_digits(p, RADIXES[0])
    for limbs in range(max(fewest, 2), fewest + fewest // 8 + 2):
        modulus = Modulus.in_limbs(p, limbs)
        if modulus.wrapped_digits and modulus.radix in RADIXES:
            with suppress(Unfit):
                return [Redundant(modulus, 0, lazy=True, lane_count=LANES)]
    return []


def on_scalar_unit(p: int, machine: Capabilities, form: NumberForm) -> list[Layout]:
    """Return unsaturated limbs if they keep the multiplier no busier than full words do.

    With as many limbs as words, they win only by what folding saves.
    """
    words = count_digits(p, machine.word_bits)
    bits = p.bit_length() + (0 if form == "plain" else SPARE_BITS)
    if machine.slow_multiply:
        limbs = -(-bits // (SHORT_WORD_BITS - SPARE_BITS))
        has_chance = limbs <= min(2 * words, MOST_SHORT_LIMBS)
    else:
        limbs = -(-bits // (machine.word_bits - SPARE_BITS))
        has_chance = limbs == words and form == "plain"
    if words < 2 or not has_chance or -(-bits // limbs) not in limb_bits(machine.word_bits):
        return []
    if form == "montgomery":
        return [Unsaturated(Modulus(p, -(-bits // limbs)), machine.word_bits, None, lazy=True)]
    layout = Unsaturated(Modulus.in_limbs(p, limbs), machine.word_bits, 0, lazy=True)
    return [layout] if layout.folded else []
