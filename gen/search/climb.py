"""A deterministic search: try each pattern, then vary one parameter at a time of the best ones.

The budget counts candidates, never seconds, so every machine finds the same winners.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

from limbforge.gen.algorithms.schedules import has_loops
from limbforge.gen.emit import kernels
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.spec import AUTO, Plan
from limbforge.gen.program.field import Field
from limbforge.gen.search.patterns import Pattern, Tuned

# Runs independent tasks, perhaps in parallel, and yields their results in order.
TaskRunner = Callable[[Sequence[Callable[[], Any]]], Iterable[Any]]


def one_by_one(tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    return (task() for task in tasks)


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    cycles: float  # infinite if it does not fit
    reason: str = ""  # why not


class Climb:
    """The search for one kernel."""

    def __init__(self, field: Field, contract: Contract, patterns: Sequence[Pattern]) -> None:
        self.field, self.contract = field, contract
        self.patterns = patterns
        self.tried: dict[Plan, Candidate] = {}
        self.rejected: set[Plan] = set()
        self.restart()

    def restart(self) -> None:
        self.points = [pattern.likeliest for pattern in self.patterns]

    def follow(self, guide: Climb, count: int) -> None:
        """Start from the guide's `count` best points, where the patterns agree.

        A product that the guide could not try, such as a square's own, joins its reductions.
        """
        known = {pattern.plan.mul for pattern in guide.patterns}

        def agree(ours: Plan, theirs: Plan) -> bool:
            is_new = ours.mul != AUTO and ours.mul not in known
            return ours.reduce == theirs.reduce and (ours.mul == theirs.mul or is_new)

        starts = [
            pattern.like(theirs)
            for theirs in guide.best_points(count)
            for pattern in self.patterns
            if agree(pattern.plan, theirs.pattern.plan)
        ]
        if starts:
            self.points = starts + [point for point in self.points if self._cycles(point) < inf]

    def best_points(self, count: int) -> list[Tuned]:
        """Return the best point so far of each of the `count` best patterns.

        Those with loops are counted apart, since they suit other kernels than straight code does.
        """
        best: dict[Plan, Tuned] = {}
        for point in sorted(self.points, key=self._cycles):
            best.setdefault(point.pattern.plan, point)
        straight = [point for point in best.values() if not has_loops(point.plan)]
        looped = [point for point in best.values() if has_loops(point.plan)]
        return straight[:count] + looped[:count]

    def next_round(self, width: int) -> list[Plan]:
        """Return the untried plans, after adding the neighbours of the `width` best points."""
        for point in self.best_points(width):
            self.points += point.neighbours()
        plans = dict.fromkeys(point.plan for point in self.points)
        return [plan for plan in plans if plan not in self.tried]

    def _cycles(self, point: Tuned) -> float:
        candidate = self.tried.get(point.plan)
        return candidate.cycles if candidate else inf

    @property
    def ranking(self) -> list[Candidate]:
        standing = (each for each in self.tried.values() if each.plan not in self.rejected)
        return sorted(standing, key=lambda candidate: candidate.cycles)


def advance(
    climbs: Iterable[Climb], width: int, run: TaskRunner, progress: Callable[[str], None]
) -> None:
    """Take every climb one round further."""
    trials = [(climb, plan) for climb in climbs for plan in climb.next_round(width)]
    results = run([partial(_try, climb.field, climb.contract, plan) for climb, plan in trials])
    for done, ((climb, plan), candidate) in enumerate(zip(trials, results), 1):
        climb.tried[plan] = candidate
        progress(f"searching: {climb.contract.name}, candidate {done} of {len(trials)}")


def _try(field: Field, contract: Contract, plan: Plan) -> Candidate:
    try:
        return Candidate(plan, kernels.score(field, contract, plan))
    except Unfit as error:
        return Candidate(plan, inf, str(error))
