"""Unsigned integers of several words, with exact bounds: sums, differences and shifts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Value


@dataclass(frozen=True, eq=False)
class Number:
    words: tuple[Value, ...]  # little-endian; as many as `max` needs
    max: int

    def __len__(self) -> int:
        return len(self.words)

    @property
    def name(self) -> str:
        """What its words are called in comments."""
        return (self.words[0].name.partition("[")[0] or "t") if self.words else "0"


ZERO = Number((), 0)


def word_count(k: Builder, value: int) -> int:
    return -(-value.bit_length() // k.bits)


def padded(k: Builder, words: Sequence[Value], count: int) -> list[Value]:
    return [*words[:count], *[k.zero] * (count - len(words))]


def label(words: Sequence[Value], name: str, start: int = 0) -> list[Value]:
    """Call each word that has no name yet `name[i]`. Spills and products show that name."""
    for i, word in enumerate(words, start):
        if not word.name and word.const is None:
            word.name = f"{name}[{i}]"
    return list(words)


def bounded(k: Builder, words: Sequence[Value], bound: int, name: str = "t") -> Number:
    """Return the number in `words`, which the caller knows to be at most `bound`."""
    kept = padded(k, words, word_count(k, bound))
    if kept and kept[-1].const is None:
        kept[-1].max = min(kept[-1].max, bound >> k.bits * (len(kept) - 1))
    return Number(tuple(label(kept, name)), bound)


def constant(k: Builder, value: int, name: str) -> Number:
    words = [k.const((value >> k.bits * i) & k.ones) for i in range(word_count(k, value))]
    for i, word in enumerate(words):
        # Equal words share one name, and 0 and 1 have too many uses to take that of the first.
        if not word.name and word.const not in (0, 1):
            word.name = f"{name}[{i}]"
    return Number(tuple(words), value)


def part(k: Builder, x: Number, start: int, stop: int | None = None) -> Number:
    """Return words `start` to `stop` of x as a number."""
    words = x.words[start:stop]
    by_words = sum(word.max << k.bits * i for i, word in enumerate(words))
    return bounded(k, words, min(by_words, x.max >> k.bits * start))


def add_words(
    k: Builder,
    xs: Sequence[Value],
    ys: Sequence[Value],
    count: int,
    carry: Value | None = None,
    name: str = "t",
) -> list[Value]:
    """Return xs + ys + carry modulo W^count."""
    total = []
    for x, y in zip(padded(k, xs, count), padded(k, ys, count)):
        word, carry = k.add(x, y, carry)
        total.append(word)
    return label(total, name)


def sub_words(
    k: Builder, xs: Sequence[Value], ys: Sequence[Value], count: int, name: str = "t"
) -> tuple[list[Value], Value | None]:
    """Return xs - ys modulo W^count, and the borrow."""
    difference, borrow = [], None
    for x, y in zip(padded(k, xs, count), padded(k, ys, count)):
        word, borrow = k.sub(x, y, borrow)
        difference.append(word)
    return label(difference, name), borrow


def add(k: Builder, x: Number, y: Number, name: str = "t") -> Number:
    bound = x.max + y.max
    return bounded(k, add_words(k, x.words, y.words, word_count(k, bound), name=name), bound)


def sub_offset(k: Builder, x: Number, y: Number, offset: int, name: str = "t") -> Number:
    """Return x - y + offset, for an offset that keeps it from going negative."""
    bound = x.max + offset
    count = word_count(k, bound)
    offsets = padded(k, constant(k, offset, "offset").words, count)
    if not (k.machine.cheap_multiply and k.machine.has_mul_add2 and x.max):
        words, _ = sub_words(k, offsets, y.words, count, name)
        return bounded(k, add_words(k, words, x.words, count, name=name), bound)
    # One pass: the flag holds the borrow, and a multiplication by 1 holds the carry.
    words, borrow, carry = [], None, k.zero
    for a, b, c in zip(padded(k, x.words, count), padded(k, y.words, count), offsets):
        difference, borrow = k.sub(a, b, borrow)
        word, carry = k.mul_add2(c, k.const(1), difference, carry)
        label([carry], "carry", len(words) + 1)
        words.append(word)
    return bounded(k, words, bound, name)


def bit_field(k: Builder, x: Number, start: int, width: int) -> Value:
    """Return `width` bits of x from bit `start`, which may be negative; at most a word."""
    if start < 0:
        return k.shl(bit_field(k, x, 0, width + start), -start) if width + start > 0 else k.zero
    index, skip = divmod(start, k.bits)
    low, high = padded(k, x.words[index:], 2)
    in_low = k.bits - skip
    if width <= in_low:
        return k.field(low, skip, width)
    if width < k.bits:
        high = k.field(high, 0, width - in_low)
    return k.or_shl(k.shr(low, skip), high, in_low)


def low_bits(k: Builder, x: Number, count: int) -> Number:
    """Return x modulo 2^count."""
    bound = min(x.max, (1 << count) - 1)
    starts = range(0, count, k.bits)
    return bounded(k, [bit_field(k, x, at, min(count - at, k.bits)) for at in starts], bound)


def shift_right(k: Builder, x: Number, count: int, name: str = "t") -> Number:
    bound = x.max >> count
    words = [bit_field(k, x, count + k.bits * i, k.bits) for i in range(word_count(k, bound))]
    return bounded(k, words, bound, name)


def shift_left(k: Builder, x: Number, count: int) -> Number:
    whole, rest = divmod(count, k.bits)
    words = list(x.words)
    if rest:
        neighbours = zip_longest([k.zero, *words], words, fillvalue=k.zero)
        words = [k.or_shl(k.shr(low, k.bits - rest), high, rest) for low, high in neighbours]
    return bounded(k, [*[k.zero] * whole, *words], x.max << count)


def pack(k: Builder, digits: Sequence[Value], radix: int, bound: int, name: str) -> Number:
    """Return sum(digits[i] * 2^(radix * i)), where all but the last are below 2^radix."""
    return pack_at(k, digits, range(0, radix * len(digits), radix), bound, name)


def pack_at(
    k: Builder, digits: Sequence[Value], starts: Sequence[int], bound: int, name: str
) -> Number:
    """Return sum(digits[i] * 2^starts[i]), where no digit reaches into the next."""
    words = [k.zero] * (max(starts, default=0) // k.bits + 2)
    for digit, start in zip(digits, starts):
        index, skip = divmod(start, k.bits)
        words[index] = k.or_shl(words[index], digit, skip)
        if skip:
            words[index + 1] = k.shr(digit, k.bits - skip)
        label(words[index : index + 2], name, index)
    return bounded(k, words, bound)


def cut(k: Builder, x: Number, radix: int, count: int, shift: int = 0) -> list[Value]:
    """Return the first `count` digits of x * 2^shift."""
    return [bit_field(k, x, radix * i - shift, radix) for i in range(count)]


def cut_at(k: Builder, x: Number, starts: Sequence[int]) -> list[Value]:
    """Return the digits that start at these bits. The last takes all that is left, up to a word."""
    lower = [bit_field(k, x, start, end - start) for start, end in pairwise(starts)]
    return [*lower, bit_field(k, x, starts[-1], k.bits)]


def carried(k: Builder, limbs: Sequence[Value], starts: Sequence[int]) -> list[Value]:
    """Return limbs of the same value, of which none reaches into the next.

    Each limb must leave room in its word for the carry.
    """
    digits, total, width = [], k.zero, 0
    for limb, (start, end) in zip(limbs, pairwise(starts)):
        total = k.add_shr(limb, total, width) if total.max >> width else limb
        width = end - start
        digits.append(k.field(total, 0, width))
    return [*digits, k.add_shr(limbs[-1], total, width) if total.max >> width else limbs[-1]]
