"""Follows terms from first to last, and gives each a polynomial modulo a power of two.

The algebra for kernels wants to know where words wrap. Divsteps wrap all the time, and only low
bits matter, so they get this much simpler treatment.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from limbforge.verify.contracts.model import Interval
from limbforge.verify.search.writer import Lemma, Multiple, Writer, scaled
from limbforge.verify.trusted.checker.certificate import Fact, Poly, Variables
from limbforge.verify.trusted.checker.divsteps import ONE, Division, linear
from limbforge.verify.trusted.checker.meaning import (
    interval_of,
    meaning,
    multiply,
    term_of,
    variable_of,
)
from limbforge.verify.trusted.errors import Unproved
from limbforge.verify.trusted.terms import Graph, Node, Op

NARROWEST_WORD = 32
MAX_MONOMIALS = 200  # a word that misses its steps would double them with each one


class KnownValue(NamedTuple):
    """A variable less `poly` is the sum of the reasons, modulo `modulus` unless that is 0."""

    poly: Poly
    modulus: int
    reasons: Sequence[Multiple] = ()


def reduced(poly: Poly, modulus: int) -> Poly:
    """With each coefficient at most half the modulus in magnitude."""
    if not modulus:
        return poly
    half = modulus // 2
    small = ((x, c if abs(c) <= half else (c + half) % modulus - half) for x, c in poly.items())
    return {x: c for x, c in small if c}


def _weaker(first: int, second: int) -> int:
    return min(first, second) if first and second else first or second


class Congruences:
    def __init__(
        self, graph: Graph, writer: Writer, bounds: Sequence[Fact], divisions: Sequence[Division]
    ) -> None:
        self.graph, self.writer, self.divisions = graph, writer, divisions
        self.known: dict[int, KnownValue] = {}
        self._intervals: dict[int, Interval] = {}
        for fact in bounds:
            writer.given(fact)
            ((variable,),) = fact.poly
            self._intervals[variable] = fact.low, fact.high

    # Polynomials

    def _interval(self, variable: int) -> Interval:
        index, signed = term_of(variable)
        return self._intervals.get(variable) or interval_of(self.graph.nodes[index], signed=signed)

    def bound(self, poly: Poly) -> Interval:
        low = high = 0
        for variables, coefficient in poly.items():
            ends = [coefficient]
            for variable in variables:
                ends = [end * x for end in (min(ends), max(ends)) for x in self._interval(variable)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def substituted(self, poly: Poly, value_of: Callable[[int], KnownValue | None]) -> KnownValue:
        """The polynomial with each variable replaced once, and without squares of bits."""
        total: Poly = {}
        modulus, reasons = 0, list[Multiple]()
        for variables, coefficient in poly.items():
            values = [*map(value_of, variables)]
            if not any(values):  # as for most products
                key = self._without_squares_of_bits(variables)
                total[key] = total.get(key, 0) + coefficient
                continue
            done: Poly = {(): coefficient}
            for position, variable in enumerate(variables):
                value = values[position] or KnownValue({(variable,): 1}, 0)
                for lemma, times, c in value.reasons:
                    later = times + variables[position + 1 :]
                    reasons += [(lemma, x + later, c * d) for x, d in done.items()]
                done, modulus = multiply(done, value.poly), _weaker(modulus, value.modulus)
            for product, c in done.items():
                key = self._without_squares_of_bits(product)
                total[key] = total.get(key, 0) + c
        return KnownValue({x: c for x, c in total.items() if c}, modulus, reasons)

    def _without_squares_of_bits(self, product: Variables) -> Variables:
        if len(set(product)) == len(product):
            return product
        return tuple(
            x for i, x in enumerate(product) if x not in product[:i] or self._interval(x) != (0, 1)
        )

    # Terms

    def operand(self, variable: int) -> KnownValue | None:
        """A few bits cut from a word stand for themselves, since their bound is what matters."""
        index, signed = term_of(variable)
        node = self.graph.nodes[index]
        if signed and variable not in self.known and node.op is not Op.INPUT:
            poly, modulus, reasons = self.known[variable_of(node)]
            modulus = _weaker(modulus, 1 << node.width)
            self.record(variable, KnownValue(poly, modulus, [*reasons, (Lemma(variable), (), 1)]))
        value = self.known.get(variable)
        return None if value and value.modulus and node.width < NARROWEST_WORD else value

    def modulo(self, poly: Poly, modulus: int) -> KnownValue:
        """The polynomial without the variables that stood for themselves, if enough is known."""

        def low_bits(variable: int) -> KnownValue | None:
            value = self.known.get(variable)
            return value if value and 0 < modulus <= value.modulus else None

        return self.substituted(poly, low_bits)

    def record(self, variable: int, value: KnownValue) -> None:
        """Write the fact down; as an equation, if the polynomial cannot wrap."""
        index, signed = term_of(variable)
        modulus, poly = value.modulus, reduced(value.poly, value.modulus)
        exact = self._within(poly, modulus, interval_of(self.graph.nodes[index], signed=signed))
        poly = poly if exact is None else exact
        difference = linear((1, {(variable,): 1}), (-1, poly))
        lemma = self.writer.combine(Fact(difference, modulus=modulus), value.reasons)
        if exact is not None:
            lemma, modulus = self.writer.intersect(Fact(difference), [lemma]), 0
        self.known[variable] = KnownValue(poly, modulus, [(lemma, (), 1)])

    def _within(self, poly: Poly, modulus: int, interval: Interval) -> Poly | None:
        """A congruent polynomial that stays in the interval. Modulo 2, signs mean nothing."""
        least, most = interval
        if modulus <= most - least:
            return None
        for option in (poly, linear((-1, poly))) if modulus == 2 else (poly,):
            low, high = self.bound(option)
            excess = (low - least) // modulus * modulus
            if high - excess <= most:
                return linear((1, option), (-excess, ONE))
        return None

    def value_of(self, node: Node) -> KnownValue:
        """From what is known of its operands."""
        own = variable_of(node)
        if node.op is Op.INPUT:
            signed = variable_of(node, signed=True)
            if signed not in self._intervals:
                return KnownValue({(own,): 1}, 0)
            return KnownValue({(signed,): 1}, 1 << node.width, [(Lemma(signed), (), -1)])
        if node.op is Op.FIELD:
            return self._field(node)
        if node.op is Op.IS_ZERO:
            return self._is_zero(node)
        if node.op in (Op.AND, Op.XOR):
            fact, terms, premises = self._bitwise(node)
            lemma = self.writer.bit_vectors(fact, premises, terms)
        elif node.op in (Op.CONSTANT, Op.SUM, Op.PRODUCT, Op.SIGNED, Op.SELECT):
            fact, lemma = meaning(node, signed=False), Lemma(own)
        else:
            raise _lost(node)
        value = self.substituted(linear((1, {(own,): 1}), (-1, fact.poly)), self.operand)
        if len(value.poly) > MAX_MONOMIALS:
            raise _lost(node)
        modulus = _weaker(value.modulus, 1 << node.width)
        return KnownValue(value.poly, modulus, [(lemma, (), 1), *value.reasons])

    def _bitwise(self, node: Node) -> tuple[Fact, list[Node], list[Lemma]]:
        """One operand must be a mask, or a constant that picks one bit."""
        own: Poly = {(variable_of(node),): 1}
        modulus = 1 << node.width
        for mask, other in (node.operands, node.operands[::-1]):
            if node.op is Op.AND and mask.op is Op.CONSTANT and mask.data.bit_count() == 1:
                picked = self.graph.field(other, mask.data.bit_length() - 1, 1)
                self.record(variable_of(picked), self.value_of(picked))
                claim = linear((1, own), (-mask.data, {(variable_of(picked),): 1}))
                return Fact(claim), [mask, picked, node], []
            word: Poly = {(variable_of(other),): 1}
            known = self.known[variable_of(mask)]
            bit = reduced(linear((-1, known.poly)), modulus)
            if self.bound(bit) == (0, 1):
                value = multiply(bit, word)
                if node.op is Op.XOR:
                    value = linear((1, word), (-2, value), (-1, bit))
                claim = linear((1, own), (-1, value))
                return Fact(claim, modulus=modulus), [node], [x for x, _, _ in known.reasons]
        raise _lost(node)

    def _is_zero(self, node: Node) -> KnownValue:
        """The operand must be a bit times a constant."""
        (operand,), own = node.operands, variable_of(node)
        tested, modulus, reasons = self.known[variable_of(operand)]
        bit, limit = dict.fromkeys(tested, 1), 1 << operand.width
        if modulus or self.bound(bit) != (0, 1):
            raise _lost(node)
        poly = linear((1, ONE), (-1, bit))
        fact = Fact(linear((1, {(own,): 1}), (-1, poly)))
        lemma = self.writer.combine(fact, [(Lemma(own), (), 1), *scaled(reasons, -1)], limit)
        return KnownValue(poly, 0, [(lemma, (), 1)])

    def _field(self, node: Node) -> KnownValue:
        """The operand is the unit times a quotient, and a remainder that bounds keep below it."""
        own, unit = variable_of(node), 1 << node.data
        word = self.substituted({(variable_of(node.operands[0]),): 1}, self.operand)
        modulus = _weaker(word.modulus, unit << node.width)
        if modulus <= unit:
            raise _lost(node)
        dividend = self.modulo(word.poly, modulus)
        reasons = [*word.reasons, *dividend.reasons, (Lemma(own), (), -1)]
        for division in self.divisions:
            is_alike = division.modulus in (0, modulus) and division.bits <= node.data
            is_alike = is_alike and dividend.poly.keys() & division.dividend.keys() != set()
            if is_alike and not reduced(
                linear((1, dividend.poly), (-1, division.dividend)), modulus
            ):
                quotient = division.quotient
                low, high = self.bound(linear(((1 << division.bits) - unit, quotient)))
                if low >= 0 and high + division.fact.high < unit:
                    reasons.append((self.writer.given(division.fact), (), 1))
                    break
        else:
            low, high = self.bound({x: c for x, c in dividend.poly.items() if c % unit})
            if low // unit != high // unit:
                raise _lost(node)
            multiples = {x: c // unit for x, c in dividend.poly.items() if c % unit == 0}
            quotient = linear((1, multiples), (low // unit, ONE))
        fact = Fact(linear((1, {(own,): 1}), (-1, quotient)), modulus=modulus // unit)
        lemma = self.writer.combine(fact, reasons, unit)
        return KnownValue(quotient, fact.modulus, [(lemma, (), 1)])


def _lost(node: Node) -> Unproved:
    return Unproved("what this computes is no part of the divsteps that it promises", node.address)
