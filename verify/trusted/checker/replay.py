"""The rules. Each derives a fact about a step's polynomial, which must imply the step's own."""

from __future__ import annotations

from collections.abc import Sequence

from limbforge.verify.contracts.model import Interval
from limbforge.verify.trusted.checker import certificate as rules
from limbforge.verify.trusted.checker.bitvectors import question, solve
from limbforge.verify.trusted.checker.certificate import Fact, Poly, Refused, Variables, require
from limbforge.verify.trusted.checker.meaning import interval_of, meaning, multiply, term_of
from limbforge.verify.trusted.checker.statement import Run, statement_of
from limbforge.verify.trusted.terms import Node


def check(run: Run, certificate: rules.Certificate) -> None:
    """Return if the certificate proves the run's contract for all inputs; else raise `Refused`."""
    assumptions, goals = statement_of(run)
    replay = Replay(run.graph.nodes, assumptions)
    for number, (fact, rule) in enumerate(certificate.steps):
        try:
            replay.add(fact, rule)
        except (Refused, LookupError) as error:  # the second: no such premise or variable
            raise Refused(f"fact {number} ({type(rule).__name__}): {error}") from None
    require(len(certificate.conclusions) == len(goals), "not every goal has its conclusion")
    for goal, number in zip(goals, certificate.conclusions):
        require(0 <= number < len(replay.facts), "a conclusion is not among the facts")
        supposed = [replay.facts[each] for each in replay.suppositions[number]]
        require(all(fact in goal.conditions for fact in supposed), "a conclusion supposes too much")
        require(implies(replay.facts[number], goal.fact), "a conclusion is weaker than its goal")


def implies(known: Fact, wanted: Fact) -> bool:
    if known.low > known.high:
        return True
    if known.poly != wanted.poly or not _divides(wanted.modulus, known.modulus):
        return False
    above = (known.low - wanted.low) % wanted.modulus if wanted.modulus else known.low - wanted.low
    return above >= 0 and above + known.high - known.low <= wanted.high - wanted.low


def _divides(divisor: int, number: int) -> bool:
    return number % divisor == 0 if divisor else number == 0


def _corners(first: Interval, second: Interval) -> Interval:
    (a, b), (c, d) = first, second
    corners = a * c, a * d, b * c, b * d
    return min(corners), max(corners)


class Replay:
    """The facts that have been accepted so far."""

    def __init__(self, nodes: Sequence[Node], assumptions: Sequence[Fact]) -> None:
        self.nodes, self.assumptions = nodes, assumptions
        self.facts: list[Fact] = []
        self.suppositions: list[frozenset[int]] = []  # on which each fact rests
        self._intervals: dict[int, Interval] = {}  # of variables; these rest on no supposition
        self._supposed: frozenset[int] = frozenset()  # by the step in hand

    def add(self, fact: Fact, rule: rules.Rule) -> None:
        poly, low, high, modulus = fact
        require(set(map(type, (low, high, modulus, *poly.values()))) == {int}, "not integers")
        require(modulus >= 0, "a negative modulus")
        self._supposed = frozenset()
        require(implies(self.derive(fact, rule), fact), "it does not follow")
        self.facts.append(fact)
        self.suppositions.append(self._supposed)
        if len(poly) == 1 and not modulus and not self._supposed:
            ((variables, coefficient),) = poly.items()
            if len(variables) == 1 and coefficient == 1:
                least, most = self.interval(variables[0])
                require(max(low, least) <= min(high, most), "the assumptions contradict each other")
                self._intervals[variables[0]] = max(low, least), min(high, most)

    def derive(self, fact: Fact, rule: rules.Rule) -> Fact:
        match rule:
            case rules.Combine(parts, scale):
                return self._combine(fact, parts, scale)
            case rules.Intersect(premises):
                return self._intersect(fact.poly, premises)
            case rules.Cut(low, high):
                return self._cut(fact.poly, low, high)
            case rules.Define(variable):
                return self._define(fact.poly, variable)
            case rules.Multiply(first, second):
                return self._multiply(first, second)
            case rules.Given(assumption):
                return self.assumptions[assumption]
            case rules.Suppose():
                self._supposed = frozenset([len(self.facts)])
                return fact
            case rules.Cases(subject, cases):
                return self._cases(fact, subject, cases)
            case rules.BitVectors(premises, terms):
                facts = [self._premise(number) for number in premises]
                text, _ = question(self.nodes, terms, facts, fact, self.interval)
                require(solve(text) is None, "z3 finds a counterexample")
                return fact
        raise Refused("there is no such rule")

    def _premise(self, number: int) -> Fact:
        if number < 0:
            index, signed = term_of(number)
            return meaning(self.nodes[index], signed=signed)
        if self.suppositions[number]:
            self._supposed |= self.suppositions[number]
        return self.facts[number]

    def interval(self, variable: int) -> Interval:
        if variable < 0 and variable not in self._intervals:
            index, signed = term_of(variable)
            return interval_of(self.nodes[index], signed=signed)
        return self._intervals[variable]

    def _bound(self, poly: Poly) -> Interval:
        """Bound each monomial on its own, by the intervals of its variables."""
        low = high = 0
        for variables, coefficient in poly.items():
            ends = self.interval(variables[0]) if variables else (1, 1)
            for variable in variables[1:]:
                ends = _corners(ends, self.interval(variable))
            if len(variables) == 2 and variables[0] == variables[1]:
                ends = max(ends[0], 0), ends[1]
            least, most = ends if coefficient > 0 else reversed(ends)
            low, high = low + coefficient * least, high + coefficient * most
        return low, high

    def _declare(self, variable: int, interval: Interval) -> None:
        require(variable >= 0 and variable not in self._intervals, "the variable is not new")
        self._intervals[variable] = interval

    def _define(self, poly: Poly, variable: int) -> Fact:
        value = {variables: -c for variables, c in poly.items() if variables != (variable,)}
        require(poly[variable,] == 1, "it is not solved for the new variable")
        self._declare(variable, self._bound(value))  # which fails unless the others are older
        return Fact(poly)

    def _cut(self, poly: Poly, low: int, high: int) -> Fact:
        value = {
            variables: -c for variables, c in poly.items() if variables not in ((low,), (high,))
        }
        divisor, (least, most) = poly[high,], self._bound(value)
        require(poly[low,] == 1 and divisor > 0, "it is not a division with remainder")
        self._declare(low, (0, divisor - 1))
        self._declare(high, (least // divisor, most // divisor))
        return Fact(poly)

    def _combine(self, fact: Fact, parts: Sequence[tuple[int, Variables, int]], scale: int) -> Fact:
        """Each part is a monomial times (premise - premise.low), which lies in [0, its width]."""
        require(type(scale) is int and scale > 0, "the scale is not a positive integer")
        modulus, low, high = scale * fact.modulus, 0, 0
        rest = {variables: scale * c for variables, c in fact.poly.items()}
        for number, times, coefficient in parts:
            premise = self._premise(number)
            if (width := premise.high - premise.low) < 0:
                return premise
            require(type(coefficient) is int, "a multiple is not an integer")
            if premise.modulus:
                require(_divides(modulus, coefficient * premise.modulus), "the moduli do not fit")
            for variables, c in premise.poly.items():
                key = tuple(sorted(variables + times, reverse=True)) if times else variables
                rest[key] = rest.get(key, 0) - coefficient * c
            if premise.low:
                rest[times] = rest.get(times, 0) + coefficient * premise.low
            if width:
                least, most = self._bound({times: coefficient * width})
                low, high = low + min(least, 0), high + max(most, 0)
        least, most = self._bound(self._simplified(rest, modulus))
        return Fact(fact.poly, -(-(low + least) // scale), (high + most) // scale, fact.modulus)

    def _simplified(self, poly: Poly, modulus: int) -> Poly:
        """Without squares of bits, which equal the bits, and without multiples of the modulus."""
        merged: Poly = {}
        for variables, coefficient in poly.items():
            if not coefficient:
                continue
            kept: list[int] = []
            for variable in variables:
                if variable not in kept or self.interval(variable) not in ((0, 0), (0, 1), (1, 1)):
                    kept.append(variable)
            merged[tuple(kept)] = merged.get(tuple(kept), 0) + coefficient
        return {variables: c for variables, c in merged.items() if not _divides(modulus, c)}

    def _multiply(self, first: int, second: int) -> Fact:
        x, y = self._premise(first), self._premise(second)
        require(not x.modulus and not y.modulus, "a congruence is no bound")
        low, high = _corners((x.low, x.high), (y.low, y.high))
        return Fact(multiply(x.poly, y.poly), max(low, 0) if first == second else low, high)

    def _intersect(self, poly: Poly, premises: Sequence[int]) -> Fact:
        low, high = self._bound(poly)
        for premise in map(self._premise, premises):
            require(premise.poly == poly, "a premise is about another polynomial")
            if modulus := premise.modulus:
                # The premise allows a row of intervals. Take the first and the last within reach.
                low = max(low, premise.low - (premise.high - low) // modulus * modulus)
                high = min(high, premise.high + (high - premise.low) // modulus * modulus)
            else:
                low, high = max(low, premise.low), min(high, premise.high)
        return Fact(poly, low, high)

    def _cases(self, fact: Fact, subject: int, cases: Sequence[tuple[int, int]]) -> Fact:
        poly, uncovered, high, modulus = self._premise(subject)
        require(not modulus, "a congruence is no bound")
        for supposition, conclusion in cases:
            require(min(supposition, conclusion) >= 0, "a case is not among the facts")
            case = self.facts[supposition]
            require(case.poly == poly and case.low <= uncovered, "the cases leave a gap")
            require(implies(self.facts[conclusion], fact), "it does not hold in every case")
            self._supposed |= self.suppositions[conclusion] - {supposition}
            uncovered = case.high + 1
        require(uncovered > high, "the cases leave a gap")
        return fact
