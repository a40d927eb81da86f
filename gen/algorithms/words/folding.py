"""Reduction by folding: x = low + 2^m * high is congruent to low + (2^m mod p) * high.

For p = 2^k - c with a short c, one fold of the upper words and one at bit k finish a product:
Crandall, US patent 5,159,632, 1992. Where c is a few signed powers of two, a fold is shifts and
additions: Solinas, "Generalized Mersenne Numbers", 1999. For any other p, the fold is a whole
modular product.
"""

from __future__ import annotations

from dataclasses import dataclass

from limbforge.gen.algorithms.layouts import sparsity
from limbforge.gen.algorithms.words import corrections, montgomery, numbers
from limbforge.gen.algorithms.words.combinations import Combiner, WordCombination, combination
from limbforge.gen.algorithms.words.numbers import Number
from limbforge.gen.algorithms.words.products import ProductSum
from limbforge.gen.ir.builder import Builder
from limbforge.gen.model.spec import Term

# A number is short if it is longer than p by no more than a word and the carries of a few sums.
CARRY_BITS = 8
QUOTIENT_STRIPS = Term("hybrid_scanning", options=(("width", 4), ("interleaved", "no")))
QUOTIENT_ROWS = Term("operand_scanning", options=(("interleaved", "no"),))
STRIPS = Term("operand_scanning", options=(("strip", 4),))


def reduce(combiner: Combiner, total: WordCombination, p: int, limit: int) -> Number:
    """Return a number congruent to `total` and at most `limit`, which is at least p - 1."""
    k = combiner.k
    # What is congruent modulo a multiple of p is so modulo p.
    near = sparsity.near_multiple(p, limit, k.bits)
    if near is None:
        x = _computed(combiner, total, p)
        # An estimate serves for a quotient of a word or so, as from an element times a word.
        if x.max >> (k.bits + 3) > p:
            x = _shorten(combiner, x, p)
        return corrections.correct(k, x, p, limit)
    while (result := _finish(combiner, total, near, limit)) is None:
        x = _computed(combiner, total, near)
        if not total.is_computed:
            total = combination((x, 1))
        elif _is_long(k, x, near):
            total = _fold_words(combiner, x, near)
        elif x.max > limit + near:
            total = _TopFold.at_top_word(combiner, total, near).folded()
        else:
            return corrections.correct(k, x, near, limit)
    return result


def _computed(combiner: Combiner, total: WordCombination, p: int) -> Number:
    with combiner.k.step("add up the terms"):
        return combiner.number(total.lifted(p))


def _is_long(k: Builder, x: Number, p: int) -> bool:
    return x.max.bit_length() > p.bit_length() + k.bits + CARRY_BITS


def _shorten(combiner: Combiner, x: Number, p: int) -> Number:
    """Return a number congruent to x that is no longer than p by more than a few bits."""
    k = combiner.k
    whole_words = (1 << k.bits * numbers.word_count(k, p)) - 1
    if multiple := sparsity.near_multiple(p, whole_words, k.bits):
        words = reduce(combiner, combination((x, 1)), multiple, whole_words).words
        # Forget how small the top word is: that bound rests on every fold, and is hard to prove.
        if words[-1].const is None:
            words[-1].max = k.ones
        return Number(words, (1 << k.bits * len(words)) - 1)
    # For any other p, a Montgomery product by 2^cut * R gives the high part's worth, below 2p.
    cut = p.bit_length() - 1
    with k.step(f"cut at bit {cut}"), k.on_demand():
        low, high = numbers.low_bits(k, x, cut), numbers.shift_right(k, x, cut, "high")
    factor = numbers.constant(k, pow(2, cut + k.bits * len(high), p), f"(2^{cut}*R)")
    product = ProductSum(k)
    product.add_product(high, factor, STRIPS if k.machine.has_mul_add2 else corrections.ROWS)
    reduction = QUOTIENT_STRIPS if k.machine.has_mul_add2 else QUOTIENT_ROWS
    worth = montgomery.reduce(k, product, p, len(high), reduction)
    with k.step("add the low part"):
        return numbers.add(k, low, worth)


def _fold_words(combiner: Combiner, x: Number, p: int) -> WordCombination:
    """Fold at the word that leaves the shortest result, and of those at the cheapest."""
    k = combiner.k

    def worth(column: int) -> int:
        return pow(2, k.bits * column, p)

    def folded(column: int) -> WordCombination:
        low, high = numbers.part(k, x, 0, column), numbers.part(k, x, column)
        return combination((low, 1), (high, worth(column)))

    def size_and_cost(column: int) -> tuple[int, int]:
        digits = combiner.digits(worth(column))
        lowest, _ = digits[0]
        words = numbers.word_count(k, folded(column).max >> CARRY_BITS)
        return words, len(digits) * (len(x) - column) + (column - lowest)

    columns = range(numbers.word_count(k, p), len(x))
    column = min((each for each in columns if 2 * folded(each).max < x.max), key=size_and_cost)
    return folded(column)


@dataclass(frozen=True)
class _TopFold:
    """A fold at bit k of p = 2^k - c, before the sum that it folds has been computed.

    The terms of the top columns come first, and give the quotient q. Then q * c joins the other
    terms, so one pass both adds them up and reduces them. Their carry into the top stays unfolded,
    which is why the result may pass 2^k a little.
    """

    combiner: Combiner
    p: int
    column: int
    lower: WordCombination
    upper: WordCombination  # in units of W^column; neither part is ever negative

    @classmethod
    def at(cls, combiner: Combiner, total: WordCombination, p: int, column: int) -> _TopFold:
        lower, upper = combiner.split(total, column)
        unit = 1 << combiner.k.bits * column
        lent = max(-(lower.min // unit), 0)  # the upper part lends this much to the lower
        lift = max(-((upper.min - lent) * unit // p), 0) * p
        lower = lower.offset(lift % unit + lent * unit)
        return cls(combiner, p, column, lower, upper.offset(lift // unit - lent))

    @classmethod
    def at_top_word(cls, combiner: Combiner, total: WordCombination, p: int) -> _TopFold:
        return cls.at(combiner, total, p, numbers.word_count(combiner.k, p) - 1)

    @property
    def kept_bits(self) -> int:
        return self.p.bit_length() - self.combiner.k.bits * self.column

    @property
    def max(self) -> int:
        kept = min(self.upper.max, (1 << self.kept_bits) - 1) << self.combiner.k.bits * self.column
        return self.lower.max + kept + (self.upper.max >> self.kept_bits) * sparsity.gap(self.p)

    def folded(self, *, further: int = 0) -> WordCombination:
        """Compute the quotient, and return the folded sum plus `further` times c."""
        k = self.combiner.k
        with k.step("fold: the quotient by p, from the top words"):
            top = self.combiner.number(self.upper, name="top")
            quotient = numbers.shift_right(k, top, self.kept_bits, "q")
            kept = numbers.low_bits(k, top, self.kept_bits)
            if further:
                quotient = numbers.add(k, quotient, numbers.constant(k, further, "further"), "q")
        return self.lower.plus(kept, 1 << k.bits * self.column).plus(quotient, sparsity.gap(self.p))


def _finish(combiner: Combiner, total: WordCombination, p: int, limit: int) -> Number | None:
    """Return the result if one fold at bit k and at most one subtraction of p reach it."""
    k, c = combiner.k, sparsity.gap(p)
    absorbs = k.machine.has_mul_add2
    if total.lifted(p).max <= limit:
        return None
    # Where additions run in chains, the quotient needs a free place in one: beside a product.
    has_products = any(abs(coefficient) > 1 for _, coefficient in total.terms)
    is_mixed = any(digit < 0 for _, each in total.terms for _, digit in combiner.digits(each))
    if not (absorbs or total.is_computed or (has_products and not is_mixed)):
        return None
    top_word = numbers.word_count(k, p) - 1
    folds = [_TopFold.at(combiner, total, p, at) for at in (top_word, top_word - 1) if at >= 0]

    if fold := next((fold for fold in folds if fold.max <= limit), None):
        folded = fold.folded()
        with k.step("fold: add up the terms and q * c"):
            return combiner.number(folded)
    if c.bit_length() + k.bits >= p.bit_length():
        return None  # with c in the top two words, the prover cannot follow what comes next
    # With c added, bit k says whether the value has reached p.
    if total.lifted(p).max < 2 * p:
        is_short = all(digit > 0 for _, digit in combiner.digits(c)) and c >> 2 * k.bits == 0
        if not (absorbs and is_short) or total.is_computed:
            return None
        advanced = total.lifted(p).offset(c)
    elif fold := next((fold for fold in folds if fold.max < 2 * p), None):
        advanced = fold.folded(further=1)
    else:
        return None
    with k.step("add up the terms, and c more than is due"):
        x = combiner.number(advanced)
    return corrections.subtract_if_at_least(k, x, p, advance=c)
