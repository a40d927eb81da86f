"""Recognises each divstep in the code, so that no polynomial grows beyond one step."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from limbforge.verify.contracts.model import Divsteps
from limbforge.verify.search.divsteps.congruences import (
    NARROWEST_WORD,
    Congruences,
    KnownValue,
    reduced,
)
from limbforge.verify.search.writer import Writer
from limbforge.verify.trusted.checker.certificate import Certificate, Poly
from limbforge.verify.trusted.checker.divsteps import ONE, DefinedStep, StepDefinitions, linear
from limbforge.verify.trusted.checker.meaning import multiply, variable_of
from limbforge.verify.trusted.checker.statement import Goal, Run, definition_of, statement_of
from limbforge.verify.trusted.errors import Unproved
from limbforge.verify.trusted.terms import Node, Op, cone


def find_divsteps_certificate(run: Run, promise: Divsteps) -> Certificate:
    assumptions, goals = statement_of(run)
    definition, writer = definition_of(run, promise), Writer(assumptions)
    bounds = [fact for fact in assumptions if _is_a_variable(fact.poly) and not fact.modulus]
    terms = Congruences(run.graph, writer, bounds, definition.divisions)
    stepper = _Stepper(terms, definition)
    for node in cone(limb for limbs in run.outputs.values() for limb in limbs):
        terms.record(variable_of(node), stepper.renamed(node, terms.value_of(node)))
    conclusions = [_conclude(terms, goal) for goal in goals]
    return Certificate(writer.steps, conclusions)


def _is_a_variable(poly: Poly) -> bool:
    return [(len(variables), c) for variables, c in poly.items()] == [(1, 1)]


def _conclude(terms: Congruences, goal: Goal) -> int:
    fact = goal.fact

    def precise(variable: int) -> KnownValue | None:
        value = terms.operand(variable)
        return value if value and (not value.modulus or 0 < fact.modulus <= value.modulus) else None

    words = terms.substituted(fact.poly, precise)
    rest = terms.modulo(words.poly, fact.modulus)
    low, high = terms.bound(reduced(rest.poly, fact.modulus))
    if low < fact.low or high > fact.high:
        raise Unproved(f"{goal.text} does not follow", terms.graph.address)
    return terms.writer.combine(fact, [*words.reasons, *rest.reasons]).cite()


class _Stepper:
    """A word that has gone through a step is written in that step's unknowns.

    It is delta, or else a row of the matrix times the pair of words with which the run began.
    """

    def __init__(self, terms: Congruences, definition: StepDefinitions) -> None:
        self.terms, self.definition = terms, definition
        self._steps = {(x.odd, x.positive): i for i, x in enumerate(definition.steps)}
        self._pairs: dict[int, list[tuple[Poly, Poly]]] = {}  # by a run's first step

    def renamed(self, node: Node, value: KnownValue) -> KnownValue:
        present = {variable for variables in value.poly for variable in variables}
        index = next((i for bits, i in self._steps.items() if present.issuperset(bits)), None)
        if index is None or node.width < NARROWEST_WORD or node.op is Op.PRODUCT:
            return value
        value = value._replace(modulus=value.modulus or 1 << node.width)
        step = self.definition.steps[index]
        for candidate in self._candidates(node, value, index):
            rest = self._expanded(linear((1, value.poly), (-1, candidate)), step)
            if not reduced(rest.poly, value.modulus):
                return KnownValue(candidate, value.modulus, [*value.reasons, *rest.reasons])
        return value

    def _expanded(self, poly: Poly, step: DefinedStep) -> KnownValue:
        @cache
        def defined(unknown: int) -> KnownValue | None:
            if unknown != step.delta and {(unknown,): 1} not in step.matrix:
                return None
            equation = self.definition.equations[unknown]
            value = linear((1, {(unknown,): 1}), (-1, equation.poly))
            return KnownValue(value, 0, [(self.terms.writer.given(equation), (), 1)])

        return self.terms.substituted(poly, defined)

    def _candidates(self, node: Node, value: KnownValue, index: int) -> Iterator[Poly]:
        step = self.definition.steps[index]
        pairs = self._pairs.setdefault(index - step.place, [(ONE, {}), ({}, ONE)])
        yield {(step.delta,): 1}
        for pair in pairs:
            yield from _rows_times(step, pair)
        if step.place == 0 and (new_pair := _pair_behind(node, value, step)):
            pairs.append(new_pair)
            yield from _rows_times(step, new_pair)


def _rows_times(step: DefinedStep, pair: tuple[Poly, Poly]) -> Iterator[Poly]:
    for row in (step.matrix[2:], step.matrix[:2]):
        yield linear(*((1, multiply(entry, word)) for entry, word in zip(row, pair)))


def _pair_behind(node: Node, value: KnownValue, step: DefinedStep) -> tuple[Poly, Poly] | None:
    """The (f, g) of a word that is g + odd * f - 2 * swaps * f, or a choice between f and g."""
    bits = {step.odd, step.positive}

    def cofactor(*of: int) -> Poly:
        chosen = (x for x in value.poly if bits.intersection(x) == set(of))
        part = {tuple(v for v in x if v not in bits): value.poly[x] for x in chosen}
        return reduced(part, value.modulus)

    always, if_odd, if_swapped = cofactor(), cofactor(step.odd), cofactor(*bits)
    if always and if_odd:
        return if_odd, always
    if always and node.op is Op.SELECT:
        return always, reduced(linear((1, always), (1, if_swapped)), value.modulus)
    return None
