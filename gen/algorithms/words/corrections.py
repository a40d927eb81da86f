"""Bringing a number into range by adding or subtracting multiples of p, in constant time."""

from __future__ import annotations

from collections.abc import Sequence

from limbforge.gen.algorithms.layouts.radix import to_digits
from limbforge.gen.algorithms.words import numbers
from limbforge.gen.algorithms.words.heap import new_heap
from limbforge.gen.algorithms.words.numbers import Number, sub_words
from limbforge.gen.algorithms.words.products import multiply
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Value
from limbforge.gen.model.spec import Term

ROWS = Term("operand_scanning", options=(("strip", 1),))
MOST_SUBTRACTIONS = 3  # beyond that, estimating the quotient is cheaper


def correct(k: Builder, x: Number, p: int, limit: int) -> Number:
    """Return a number congruent to x and at most `limit`, which is at least p - 1."""
    words = numbers.word_count(k, limit)
    fills_its_words = limit + 1 == 1 << k.bits * words
    while fills_its_words and limit < x.max <= 2 * limit + 1:
        x = _wrap_carry(k, x, p, words)
    if x.max >> MOST_SUBTRACTIONS > limit:
        x = _subtract_estimate(k, x, p)
    while x.max > limit:
        # Straight into range where one multiple does it, else halve the range.
        multiple = max((limit + 1) // p, (x.max + 2 * p) // (2 * p))
        x = subtract_if_at_least(k, x, multiple * p)
    return x


def _wrap_carry(k: Builder, x: Number, p: int, count: int) -> Number:
    """Replace the single bit above `count` words by what it is worth modulo p.

    Yanik, Savaş and Koç, "Incomplete Reduction in Modular Arithmetic", IEE Proceedings, 2002.
    """
    capacity = 1 << k.bits * count
    worth = capacity % p
    bound = max(capacity - 1, x.max - capacity + worth)
    with k.step("replace the carry by what it is worth modulo p"):
        mask = k.negate(x.words[count])
        mask.name = mask.name or "carry"
        low = numbers.padded(k, x.words[:count], numbers.word_count(k, bound))
        return numbers.bounded(k, _add_masked(k, low, mask, worth), bound)


def subtract_if_at_least(k: Builder, x: Number, m: int, advance: int = 0) -> Number:
    """Return y - m, or y if that is negative, where x = y + advance: see `advance_on`."""
    bound = max(m - 1, x.max - advance - m)
    multiple_name = "(k*p + advance)" if advance else "k*p"
    with k.step("subtract a multiple of p, unless that borrows"):
        top_weight = 1 << k.bits * (len(x) - 1)
        if advance and bound < m + advance == top_weight and (carry := _last_carry(k, x)):
            # Taking 1 from that top word would borrow just if the carry was clear.
            return _add_if_borrowed(k, x.words[:-1], carry, m, bound)
        words, borrow = sub_words(
            k, x.words, numbers.constant(k, m + advance, multiple_name).words, len(x)
        )
        if borrow and k.machine.has_select and not advance:
            chosen = [k.select(borrow, new, old) for new, old in zip(words, x.words)]
            return numbers.bounded(k, chosen, bound)
        return _add_if_borrowed(k, words, borrow, m, bound)


def _last_carry(k: Builder, x: Number) -> Value | None:
    """Return the flag that is the whole top word of x, if it has only just been added."""
    last = k.code[-1]
    is_top = last.op == "add" and last.outs == x.words[-1:]
    return last.ins[2] if is_top and last.ins[:2] == (k.zero, k.zero) and last.ins[2:] else None


def advance_on(k: Builder, m: int) -> int:
    """Return a sparse number that rounds m up to whole words, or 0 if none is worth having.

    A sum of products absorbs it almost for nothing, and then subtracting m skips the low words.
    """

    def words_saved(count: int) -> int:
        advance = to_digits(-m % (1 << k.bits * count), k.bits, count + 1)
        return count - 2 * sum(word != 0 for word in advance)

    return -m % (1 << k.bits * max(range(numbers.word_count(k, m) + 1), key=words_saved))


def subtract(k: Builder, x: Number, y: Number, m: int) -> Number:
    """Return x - y, plus m if that is negative; y is at most m."""
    bound = max(x.max, m - 1)
    with k.step("subtract"):
        count = max(len(y), numbers.word_count(k, bound))
        words, borrow = sub_words(k, x.words, y.words, count)
    with k.step("add a multiple of p if that borrowed"):
        return _add_if_borrowed(k, words, borrow, m, bound)


def _add_if_borrowed(
    k: Builder, words: Sequence[Value], borrow: Value | None, m: int, bound: int
) -> Number:
    mask = k.borrow_mask(borrow)
    if borrow:
        mask.name = "borrow"
    words = words[: numbers.word_count(k, bound)]
    return numbers.bounded(k, _add_masked(k, words, mask, m), bound)


def _add_masked(k: Builder, words: Sequence[Value], mask: Value, m: int) -> list[Value]:
    """Return words + m where `mask` is all ones, else words, in as many words."""
    addend = numbers.constant(k, m, "k*p").words
    dense = sum(word.const not in (0, k.ones) for word in addend)
    if k.machine.cheap_multiply and k.machine.has_mul_add2 and dense > 3:
        # Multiplying by the mask's bit masks, adds and carries in one instruction.
        heap, bit = new_heap(k), k.field(mask, 0, 1)
        bit.name = mask.name
        every = (1 << k.bits * len(words)) - 1
        heap.add_number(Number(tuple(words), every), 0)
        heap.add_row([(bit, word) for word in addend], 0)
        return list(heap.finish(0, every).words)
    with k.on_demand():
        masked = numbers.label([k.and_(mask, word) for word in addend], "masked k*p")
    return numbers.add_words(k, words, masked, len(words))


def _subtract_estimate(k: Builder, x: Number, p: int) -> Number:
    """Return x - q * p, below 2p, for Barrett's estimate q of x / p.

    Three truncations make q too small: of x and of 1/p, by at most 1/16 each, and of the product,
    by less than 1.

    Barrett, "Implementing the Rivest Shamir and Adleman Public Key Encryption Algorithm on a
    Standard Digital Signal Processor", CRYPTO 1986.
    """
    dropped = max(p.bit_length() - 5, 0)
    precision = (x.max >> dropped).bit_length() + 4
    with k.step("estimate the quotient by p", keep=True):
        reciprocal = numbers.constant(k, (1 << (dropped + precision)) // p, "(1/p)")
        scaled = multiply(k, numbers.shift_right(k, x, dropped), reciprocal, ROWS)
        q = numbers.shift_right(k, scaled, precision)
    with k.step("subtract that multiple of p", keep=True):
        multiple = multiply(k, q, numbers.constant(k, p, "p"), ROWS, "q*p")
        words, _ = sub_words(k, x.words, multiple.words, numbers.word_count(k, 2 * p - 1))
    return numbers.bounded(k, words, 2 * p - 1)


def halve(k: Builder, x: Number, p: int) -> Number:
    with k.step("add p to an odd value, and halve"):
        odd = k.negate(k.field(x.words[0], 0, 1))
        odd.name = "odd"
        words = numbers.padded(k, x.words, numbers.word_count(k, x.max + p))
        even = numbers.bounded(k, _add_masked(k, words, odd, p), x.max + p)
        return numbers.shift_right(k, even, 1)
