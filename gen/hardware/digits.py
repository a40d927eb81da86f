"""How the core holds a number, and the size of the multiplier that follows from that.

A number is the sum of digit[j] * 2^(16 j), where a digit has 17 bits. The spare bit takes the carry
of a sum, so no carry runs further than one digit (Roy and Mukhopadhyay, "Post quantum ECC on FPGA
platform", 2019). Only the two highest digits are one exact number, from which the adder can tell
how large an element is. Every element lies in [0, 2p).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

# A DSP block of the 7 series multiplies 24 by 17 unsigned bits. One bit of each is redundant.
DIGIT_BITS = 16
STEP_BITS = 23
STORED_BITS = DIGIT_BITS + 1
TOP_BITS = DIGIT_BITS + STORED_BITS
LARGEST_DIGIT = (1 << STORED_BITS) - 1
ROWS = 3  # a product of two digits overlaps the next two, so a line of them lies in three rows


def split(value: int, bits: int, count: int) -> list[int]:
    """Return the lowest `count` plain digits of a number."""
    return [value >> bits * j & (1 << bits) - 1 for j in range(count)]


@dataclass(frozen=True)
class DigitFormat:
    p: int

    @cached_property
    def digits(self) -> int:
        return max(2, -(-self.p.bit_length() // DIGIT_BITS))

    @property
    def low_digits(self) -> int:
        """Those below the exact top."""
        return self.digits - 2

    @property
    def bits(self) -> int:
        """Of a word of memory."""
        return STORED_BITS * self.digits

    @property
    def words(self) -> int:
        """Of 32 bits, in which the host sees an element."""
        return -(-self.digits // 2)

    @property
    def largest_low_part(self) -> int:
        """The most that the digits below the top can stand for."""
        return self.value([LARGEST_DIGIT] * self.low_digits)

    @cached_property
    def steps(self) -> int:
        """The 23-bit digits of a factor.

        With R >= 4p, a product of two elements is below 2p with no final subtraction. With R above
        any plain digits, the same holds for a product of such digits and a constant below p.
        """
        return -(-max(self.p.bit_length() + 2, DIGIT_BITS * self.digits) // STEP_BITS)

    @property
    def r_bits(self) -> int:
        return STEP_BITS * self.steps

    @property
    def quotient_factor(self) -> int:
        """-1 / p, modulo the weight of one step."""
        return -pow(self.p, -1, 1 << STEP_BITS) % (1 << STEP_BITS)

    @property
    def has_free_quotient(self) -> bool:
        """If p = -1 mod 2^23, the sum's lowest bits are the quotient's digit as they stand."""
        return self.quotient_factor == 1

    @property
    def interleaved(self) -> int:
        """The stages of the multiplier's loop, each of which holds a product of its own."""
        return 3 if self.has_free_quotient else 4

    @property
    def sum_digits(self) -> int:
        """Of the multiplier's running sum, which is one step longer than an element."""
        return ROWS * -(-(self.digits + 2) // ROWS)

    @property
    def reducer(self) -> int:
        """What the quotient's digit multiplies. p + 1 has zero digits, which need no DSP block."""
        return self.p + 1 if self.has_free_quotient else self.p

    @property
    def sum_spans(self) -> list[range]:
        """The digits that each adder of the running sum makes.

        The lowest two are one number, for the quotient, and so are an element's highest two.
        """
        starts = [j for j in range(self.sum_digits) if j not in (1, self.digits - 1)]
        return [range(*ends) for ends in zip(starts, [*starts[1:], self.sum_digits])]

    def value(self, digits: Sequence[int]) -> int:
        return sum(digit << DIGIT_BITS * j for j, digit in enumerate(digits))

    def stored(self, value: int, low: Sequence[int] = ()) -> int:
        """Return the word of memory for a number; `low` may give its digits below the top."""
        low = low or split(value, DIGIT_BITS, self.low_digits)
        top = (value - self.value(low)) >> DIGIT_BITS * self.low_digits
        digits = [*low, top % (1 << DIGIT_BITS), top >> DIGIT_BITS]
        return sum(digit << STORED_BITS * j for j, digit in enumerate(digits))

    def montgomery(self, value: int) -> int:
        return (value << self.r_bits) % self.p
