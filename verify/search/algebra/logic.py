"""AND, OR and XOR as arithmetic: with a mask, with a constant, or on bits that cannot overlap.

Each finding is a small lemma for z3, about a few words.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from limbforge.verify.search.algebra.forms import BoundedPoly, combine, constant
from limbforge.verify.search.algebra.readings import Rendering, respelt
from limbforge.verify.search.algebra.translation import Translation
from limbforge.verify.search.writer import Lemma
from limbforge.verify.trusted.checker.certificate import Fact, Poly
from limbforge.verify.trusted.checker.meaning import collect, multiply, variable_of
from limbforge.verify.trusted.terms import Node, Op, compute

Item = TypeVar("Item")


class Parity(NamedTuple):
    """The XOR of some words and a constant. The XORs in a masked swap cancel in this shape."""

    words: frozenset[Node]
    constant: int


class Masked(NamedTuple):
    """A term's value for each value of a bit."""

    bit: int | None  # an atom; None if the two cases are the same
    values: tuple[Parity, ...]  # where the bit is 0, and where it is 1
    masks: tuple[Lemma, ...] = ()  # which tie the masks that it comes from to the bit
    through: tuple[Node, ...] = ()  # the operations between those masks and the term


class Logic:
    def __init__(self, words: Translation) -> None:
        self.words, self.ring = words, words.ring
        self._masked: dict[Node, Masked] = {}
        self._chosen: set[Node] = set()  # those of them that are one word in each case

    def translate(self, node: Node) -> Rendering:
        found = self._of_two_carries(node) or self._of_a_carry(node)
        found = found or self._disjoint(node) or self._by_cases(node)
        found = found or self._top_bit_flipped(node) or self._bit_fields(node)
        return found or self.words.opaque(node, "the prover cannot follow this bit operation")

    def _ones(self, node: Node) -> int:
        """The bits of the term that matter."""
        return (1 << self.words.demand.bits[node]) - 1

    def _by_solver(
        self,
        node: Node,
        value: Poly,
        mentioned: Iterable[Node],
        premises: Iterable[Lemma],
        through: Iterable[Node] = (),
    ) -> Rendering:
        """The term is congruent to a polynomial in atoms and in the terms that are mentioned."""
        words = self.words
        poly = {(variable_of(node),): 1, **{monomial: -c for monomial, c in value.items()}}
        fact = Fact(poly, modulus=self._ones(node) + 1)
        lemma = words.writer.bit_vectors(fact, premises, [node, *through])
        return words.rendered(value, {x: words.congruent[x] for x in mentioned}, [(lemma, (), 1)])

    def _disjoint(self, node: Node) -> Rendering | None:
        """OR and XOR add, if one operand is smaller than the lowest bit of the other."""
        if node.op is Op.AND:
            return None
        words = self.words
        for small, large in node.operands, node.operands[::-1]:
            (form, reasons), limit = words.congruent[small], large.ones & -large.ones
            if limit == 1 or not all(0 <= sample < limit for sample in self.ring.samples(form)):
                continue
            form = words.bounds.tighten(form, _below(limit))
            if _below(limit)(form.low, form.high):
                fact = Fact({(variable_of(small),): 1}, 0, limit - 1, self._ones(node) + 1)
                fits = words.writer.combine(fact, reasons + form.reasons())
                value: Poly = {(variable_of(small),): 1, (variable_of(large),): 1}
                total = combine([(1, self.ring.name(form)), (1, words.congruent[large].form)])
                return respelt(
                    self.ring, self._by_solver(node, value, node.operands, [fits]), total
                )
        return None

    def _bit_fields(self, node: Node) -> Rendering | None:
        """With a constant, each run of its ones keeps, sets or inverts one field."""
        x, mask = sorted(node.operands, key=lambda operand: operand.op is Op.CONSTANT)
        if mask.op is not Op.CONSTANT:
            return None
        pattern = mask.data & self._ones(node)
        scale = {Op.AND: 1, Op.OR: -1, Op.XOR: -2}[node.op]
        value: Poly = {} if node.op is Op.AND else {(variable_of(x),): 1, (): pattern}
        parts = [] if node.op is Op.AND else [(1, self.words.congruent[x].form.plus(pattern))]
        premises = []
        for run in re.finditer("1+", f"{pattern:b}"[::-1]):
            field, atom, lemmas = self._field(x, run.start(), run.end(), self._ones(node))
            value[atom,] = scale << run.start()
            parts.append((scale << run.start(), field))
            premises += lemmas
        found = self._by_solver(node, value, [x], premises, [mask])
        return respelt(self.ring, found, combine(parts))

    def _field(
        self, x: Node, start: int, end: int, ones: int
    ) -> tuple[BoundedPoly, int, list[Lemma]]:
        """Some bits of a term: their form, an atom that equals it, and what z3 needs of that."""
        ring, cut, (form, reasons) = self.ring, self.words.cuts.cut, self.words.congruent[x]
        below, field = cut(form, start)
        above = constant(0)
        if ones >> end:
            field, above = cut(field, end - start)
        if below.terms.keys() & above.terms.keys():
            # A sign's copies lie on both sides. The checker drops only whole terms that are
            # multiples of the modulus, so the lower copies need an atom of their own.
            below = ring.form(ring.abbreviation(below))
        atom = ring.abbreviation(field)
        parts = [(1, form), (-1, below), (-1 << start, ring.form(atom)), (-1 << end, above)]
        fact = Fact({(variable_of(x),): 1, (atom,): -1 << start}, 0, (1 << start) - 1, 1 << end)
        lemmas = [ring.writer.combine(fact, reasons + ring.identity(parts) + below.reasons())]
        if ones >> end:
            lemmas.append(ring.writer.combine(Fact({(atom,): 1}, 0, (1 << end - start) - 1), []))
        return field, atom, lemmas

    def _by_cases(self, node: Node) -> Rendering | None:
        ring, ones = self.ring, self._ones(node)
        x, y = (self._masked_of(operand) for operand in node.operands)
        if None not in (x.bit, y.bit) and x.bit != y.bit:
            if _is_mask(x) and _is_mask(y):
                return self._of_two_bits(node, x, y)
            x, y = (
                masked if _is_mask(masked) else _whole(operand)
                for masked, operand in zip((x, y), node.operands)
            )
        values = _outcomes(node.op, x, y, ones)
        if values and node.op is Op.XOR and all(len(value.words) > 1 for value in values):
            # Nothing has cancelled, so this is the start of a swap and not its end.
            x, y = (
                _whole(operand) if operand in self._chosen else masked
                for masked, operand in zip((x, y), node.operands)
            )
            values = _outcomes(node.op, x, y, ones)
        if not values:
            return None
        bit = x.bit if y.bit is None else y.bit
        masks, through = _union(x.masks, y.masks), _union(x.through, y.through)
        self._masked[node] = Masked(bit, values, masks, (*through, node))
        clear, set_ = self._polynomial(node, values[0]), self._polynomial(node, values[1])
        if clear is None or set_ is None:
            return None
        mentioned = [*values[0].words, *values[1].words]
        if bit is None:
            return self._by_solver(node, clear, mentioned, masks, through)
        weighted = multiply(set_, {(bit,): 1}), multiply(clear, {(): 1, (bit,): -1})
        value = collect((c, monomial) for poly in weighted for monomial, c in poly.items())
        known = {word: self.words.congruent[word] for word in mentioned}
        if_set, if_clear = (self.words.rendered(poly, known, []).form for poly in (set_, clear))
        self._chosen.add(node)
        chosen = self.words.choose(ring.form(bit), if_set, if_clear)
        return respelt(ring, self._by_solver(node, value, mentioned, masks, through), chosen)

    def _of_two_bits(self, node: Node, x: Masked, y: Masked) -> Rendering:
        assert x.bit is not None and y.bit is not None
        ring = self.ring
        xs, ys = ([value.constant for value in masked.values] for masked in (x, y))
        value = self._interpolated(node, xs, ys, ring.form(x.bit), ring.form(y.bit))
        found = self._by_solver(node, value.poly, [], x.masks + y.masks, x.through + y.through)
        return self.words.masks.tabulated(found, self.words.demand.bits[node])

    def _of_two_carries(self, node: Node) -> Rendering | None:
        """Such as the OR of the carries of a + b and of adding a third to that."""
        words, ring, ones = self.words, self.ring, self._ones(node)
        x, y = (
            words.predictions.two_valued(words.congruent[operand].form) for operand in node.operands
        )
        if not (x and y) or not words.masks.excluded(x[0], y[0]):
            return None
        bits, premises = [], []
        for operand, (bit, clear, set_) in zip(node.operands, (x, y)):
            bits.append(ring.form(ring.abbreviation(bit)))
            spelt = combine([(set_ - clear, bits[-1])], clear)
            premises.append(
                words.congruence(operand, respelt(ring, words.congruent[operand], spelt))
            )
        ends = [[end & ones for end in pair[1:]] for pair in (x, y)]
        value = self._interpolated(node, ends[0], ends[1], bits[0], bits[1])
        return words.masks.linear(self._by_solver(node, value.poly, [], premises))

    def _of_a_carry(self, node: Node) -> Rendering | None:
        """A carry and the constant 1. That does not make the carry a mask."""
        x, one = sorted(node.operands, key=lambda operand: operand.op is Op.CONSTANT)
        form, reasons = self.words.congruent[x]
        if one.op is not Op.CONSTANT or one.data != 1 or form.low < 0 or form.high > 1:
            return None
        fact = Fact({(variable_of(x),): 1}, 0, 1, self._ones(node) + 1)
        is_bit = self.words.writer.combine(fact, reasons + form.reasons())
        clear, set_ = (compute(node.op, node.width, (), None, [bit, 1]) for bit in (0, 1))
        value = collect([(clear, ()), (set_ - clear, (variable_of(x),))])
        return self._by_solver(node, value, [x], [is_bit], [one])

    def _interpolated(
        self, node: Node, xs: Iterable[int], ys: Sequence[int], s: BoundedPoly, t: BoundedPoly
    ) -> BoundedPoly:
        """The operation on one of `xs` and one of `ys`, which the bits s and t choose."""
        a, b, c, d = (compute(node.op, node.width, (), None, [x, y]) for x in xs for y in ys)
        return combine([(c - a, s), (b - a, t), (a - b - c + d, self.ring.product(s, t))], a)

    def _top_bit_flipped(self, node: Node) -> Rendering | None:
        """Nothing is carried out of the top bit, so XOR adds there."""
        top = self._ones(node) + 1 >> 1
        if node.op is not Op.XOR or all(x.ones & top - 1 for x in node.operands):
            return None
        return self._by_solver(
            node, {(variable_of(x),): 1 for x in node.operands}, node.operands, []
        )

    def _masked_of(self, node: Node) -> Masked:
        if node in self._masked:
            return self._masked[node]
        words, ones = self.words, self._ones(node)
        form, reasons = words.congruent[node]
        looks_like_mask = all(sample & ones in (0, ones) for sample in self.ring.samples(form))
        if looks_like_mask and not words.predictions.two_valued(form):
            form = words.decisions.tighten(
                self._centred(form, ones + 1), lambda low, high: high - low <= 1
            )
        masked = _whole(node)
        if not form.terms or words.predictions.two_valued(form):
            mask = words.steered(Rendering(form, reasons))
            slope, bit = mask.form.single() or (0, None)
            ends = mask.form.constant, mask.form.constant + slope
            values = tuple(Parity(frozenset(), end & ones) for end in ends)
            masked = Masked(bit, values, (words.congruence(node, mask),))
        self._masked[node] = masked
        return masked

    def _centred(self, form: BoundedPoly, modulus: int) -> BoundedPoly:
        """A congruent form, with -1 in place of each coefficient of all ones."""
        if all(abs(c) != modulus - 1 for c in form.terms.values()):
            return form
        terms = {m: -c // abs(c) if abs(c) == modulus - 1 else c for m, c in form.terms.items()}
        return self.ring.from_terms(terms, form.constant)

    def _polynomial(self, node: Node, value: Parity) -> Poly | None:
        """Where the term may wrap, all ones is better written -1."""
        ones = self._ones(node)
        all_ones = ones if node in self.words.demand.unsigned else -1
        if not value.words:
            return {(): all_ones if value.constant == ones else value.constant}
        if len(value.words) > 1 or value.constant not in (0, ones):
            return None
        (word,) = value.words
        return (
            {(variable_of(word),): -1, (): all_ones}
            if value.constant
            else {(variable_of(word),): 1}
        )


def _below(limit: int) -> Callable[[int, int], bool]:
    return lambda low, high: low >= 0 and high < limit


def _union(first: tuple[Item, ...], second: tuple[Item, ...]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(first + second))


def _whole(node: Node) -> Masked:
    return Masked(None, (Parity(frozenset([node]), 0),) * 2)


def _is_mask(masked: Masked) -> bool:
    return not any(value.words for value in masked.values)


def _outcomes(op: Op, x: Masked, y: Masked, ones: int) -> tuple[Parity, Parity] | None:
    clear, set_ = (_apply(op, first, second, ones) for first, second in zip(x.values, y.values))
    return (clear, set_) if clear and set_ else None


def _apply(op: Op, x: Parity, y: Parity, ones: int) -> Parity | None:
    if op is Op.XOR:
        return Parity(x.words ^ y.words, (x.constant ^ y.constant) & ones)
    x, y = (Parity(each.words, each.constant & ones) for each in ((x, y) if x.words else (y, x)))
    if not x.words:
        return Parity(x.words, x.constant & y.constant if op is Op.AND else x.constant | y.constant)
    if y.words or y.constant not in (0, ones):
        return x if x == y else None
    return x if bool(y.constant) == (op is Op.AND) else y
