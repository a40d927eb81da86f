"""Shares a formula's steps between the lanes and the scalar unit.

A product runs in lanes, alone or side by side with another, or wholly on the scalar unit. This is
scheduling on two unlike machines, which a beam search does here on each step's own timing. It only
proposes: the core's model then times the best few as whole blocks.

Bernstein and Schwabe, "NEON Crypto", CHES 2012, pair the products of a ladder step in lanes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

from limbforge.gen.algorithms.lanes.digits import LANES
from limbforge.gen.model.errors import Unfit
from limbforge.gen.program.field import Field
from limbforge.gen.program.graph import PRODUCTS
from limbforge.gen.program.inlining import InlinedStep, lone_step
from limbforge.gen.program.linking import LinkedProgram
from limbforge.gen.program.offers import Offer
from limbforge.gen.program.steps import FieldStep, apart, side_by_side
from limbforge.gen.schedulers.backend import rough_timeline

BEAM = 48  # partial orders that are kept for each number of products
MOST_READY = 4  # of the products that could come next, those on the longest paths compete
PROPOSALS = 4
# Accumulators in flight. A kernel may take more, but here other values hold registers too.
MOST_COLUMNS_IN_LANES, MOST_COLUMNS_IN_WORDS = 4, 3


class _Duration(NamedTuple):
    busy: float  # until its unit takes the next step
    latency: float


class _Made(NamedTuple):
    cycle: float
    on_scalar_unit: bool


class _Order(NamedTuple):
    """The start of an order, and when it leaves each unit and each value."""

    steps: tuple[InlinedStep, ...]
    free: tuple[float, float]  # the lanes, then the scalar unit
    made: Mapping[int, _Made]


def shared_orders(
    field: Field, linked: LinkedProgram, steps: Sequence[InlinedStep]
) -> list[list[InlinedStep]]:
    """Return a few promising orders of the steps, with their products paired anew."""
    singles = [_as_step(each, step) for each in steps for step in apart(each.placed.step)]
    in_lanes = [_on_unit(each, on_scalar_unit=False) for each in singles]
    return _Sharing(field, linked, in_lanes).run()


def _as_step(inlined: InlinedStep, step: FieldStep) -> InlinedStep:
    return inlined._replace(placed=replace(inlined.placed, step=step))


def _on_unit(inlined: InlinedStep, *, on_scalar_unit: bool) -> InlinedStep:
    plan, most = inlined.plan, MOST_COLUMNS_IN_WORDS if on_scalar_unit else MOST_COLUMNS_IN_LANES
    if "block" in dict(plan.reduce.options) and plan.reduce.number("block") > most:
        plan = replace(plan, reduce=plan.reduce.with_options(block=most))
    return inlined._replace(plan=plan, on_scalar_unit=on_scalar_unit)


def _is_product(inlined: InlinedStep) -> bool:
    does = inlined.placed.step.does
    return isinstance(does, Offer) and "mul" in does.row.schedules


class _Sharing:
    """A step goes by its result. Sums are placed just before the first product that needs them."""

    def __init__(self, field: Field, linked: LinkedProgram, steps: Sequence[InlinedStep]) -> None:
        self.field, self.linked = field, linked
        self.steps = {each.placed.step.results[0]: each for each in steps}
        self.products = [value for value, each in self.steps.items() if _is_product(each)]
        self._durations: dict[object, _Duration | None] = {}
        self.ancestors: dict[int, set[int]] = {}
        for step in linked.placed.ranged.steps:
            for single in apart(step):
                above = {x for o in single.operands for x in (o, *self.ancestors.get(o, ()))}
                self.ancestors |= dict.fromkeys(single.results, above & self.steps.keys())
        self.earlier = {each: self.ancestors[each] & {*self.products} for each in self.products}
        # A value changes units in about one move for each register.
        self.crossing = field.layout.element.limbs / LANES * field.core.timing("to_vector").busy

        self.work = {each: self._work(self.steps[each]) for each in self.products}
        moved = (_on_unit(self.steps[each], on_scalar_unit=True) for each in self.products)
        scalar_time = sum(each.busy for each in map(self._duration, moved) if each)
        self.scalar_speed = sum(self.work.values()) / scalar_time if scalar_time else 0
        self.height: dict[int, float] = {}  # the least time from a product's start to the end
        for each in reversed(self.products):
            later = (path for other, path in self.height.items() if each in self.earlier[other])
            self.height[each] = self._in_lanes(self.steps[each]).latency + max(later, default=0)

    def run(self) -> list[list[InlinedStep]]:
        beams: defaultdict[int, list[_Order]] = defaultdict(list)
        beams[0].append(_Order((), (0, 0), {}))
        for count in range(len(self.products)):
            for order in self._best(beams.pop(count), BEAM):
                for more, longer in self._extended(order):
                    beams[count + more].append(longer)
        finished = [
            complete
            for order in self._best(beams[len(self.products)], BEAM)
            for complete in self._with_sums(order, set(self.steps))
        ]
        return [list(order.steps) for order in self._best(finished, PROPOSALS)]

    def _best(self, orders: Sequence[_Order], count: int) -> list[_Order]:
        """Orders that give each unit the same steps in the same sequence are one."""
        distinct: dict[object, _Order] = {}
        for order in sorted(orders, key=self._promise):
            products = sorted(filter(_is_product, order.steps), key=lambda s: s.on_scalar_unit)
            distinct.setdefault(tuple((s.placed.step, s.on_scalar_unit) for s in products), order)
            if len(distinct) == count:
                break
        return list(distinct.values())

    def _promise(self, order: _Order) -> float:
        """The sum of two lower bounds of its end: by the work that is left, and by a path."""
        left = [each for each in self.products if each not in order.made]
        lanes, scalar = order.free
        work = lanes + self.scalar_speed * scalar + sum(self.work[each] for each in left)
        ends = [made.cycle for made in order.made.values()]
        for each in self._ready(order):
            operands = (order.made[earlier].cycle for earlier in self.earlier[each])
            ends.append(max([min(order.free), *operands]) + self.height[each])
        by_work = work / (1 + self.scalar_speed)
        return by_work + max([by_work, *ends])

    def _ready(self, order: _Order) -> list[int]:
        made = order.made.keys()
        ready = [each for each in self.products if each not in made and self.earlier[each] <= made]
        return sorted(ready, key=lambda each: -self.height[each])[:MOST_READY]

    def _extended(self, order: _Order) -> Iterator[tuple[int, _Order]]:
        """Yield the order with one or two further products, and how many."""
        ready = self._ready(order)
        choices = [
            _on_unit(self.steps[each], on_scalar_unit=on_scalar_unit)
            for each, on_scalar_unit in product(ready, (False, True))
        ]
        plain = [self.steps[each] for each in ready if _operation(self.steps[each]) in PRODUCTS]
        choices += [_paired(*two) for two in combinations(plain, 2)]
        for choice in choices:
            results = choice.placed.step.results
            needed = {each for result in results for each in self.ancestors[result]}
            for prepared in self._with_sums(order, needed):
                if longer := self._appended(prepared, choice):
                    yield len(results), longer

    def _with_sums(self, order: _Order, needed: set[int]) -> Iterator[_Order]:
        """Yield the order with those steps that it lacks: all in lanes, or on the scalar unit."""
        missing = [each for at, each in self.steps.items() if at in needed and at not in order.made]
        for on_scalar_unit in (False, True) if missing else (False,):
            longer = order
            for each in missing:
                moved = self._appended(longer, _on_unit(each, on_scalar_unit=on_scalar_unit))
                longer = moved or self._appended(longer, each) or longer
            yield longer

    def _appended(self, order: _Order, inlined: InlinedStep) -> _Order | None:
        step, on_scalar_unit = inlined.placed.step, inlined.on_scalar_unit
        if not (duration := self._duration(inlined)):
            return None
        operands = [order.made[each] for each in set(step.operands) if each in order.made]
        start = max([order.free[on_scalar_unit], *(made.cycle for made in operands)])
        start += sum(self.crossing for made in operands if made.on_scalar_unit != on_scalar_unit)
        lanes, scalar = order.free
        free = (lanes, start + duration.busy) if on_scalar_unit else (start + duration.busy, scalar)
        results = dict.fromkeys(step.results, _Made(start + duration.latency, on_scalar_unit))
        return _Order((*order.steps, inlined), free, {**order.made, **results})

    def _duration(self, inlined: InlinedStep) -> _Duration | None:
        """None if the scalar unit cannot run it."""
        step = inlined.placed.step
        squares = tuple(a == b for a, b in zip(step.operands[::2], step.operands[1::2]))
        key = (step.does, squares, inlined.on_scalar_unit, inlined.wider)
        if key not in self._durations:
            try:
                program = lone_step(self.field, self.linked, inlined)
            except Unfit:
                if not inlined.on_scalar_unit:
                    raise
                self._durations[key] = None
            else:
                assert self.field.target.isa
                timeline = rough_timeline(program, self.field.target.isa, self.field.core)
                self._durations[key] = _Duration(timeline.cycles, timeline.latency)
        return self._durations[key]

    def _in_lanes(self, inlined: InlinedStep) -> _Duration:
        duration = self._duration(inlined)
        assert duration
        return duration

    def _work(self, inlined: InlinedStep) -> float:
        """The lanes' time for a product, if it finds a partner."""
        if _operation(inlined) in PRODUCTS:
            twins = (each for each in self.steps.values() if each is not inlined)
            if twin := next((t for t in twins if _operation(t) == _operation(inlined)), None):
                return self._in_lanes(_paired(inlined, twin)).busy / 2
        return self._in_lanes(inlined).busy


def _operation(inlined: InlinedStep) -> str:
    return inlined.placed.step.operation


def _paired(first: InlinedStep, second: InlinedStep) -> InlinedStep:
    return _as_step(first, side_by_side(first.placed.step, second.placed.step))
