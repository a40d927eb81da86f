"""A graph as a list of steps, with independent products side by side and the copies that it needs.

A join costs nothing if each of its operands is computed straight into its place there, and a loop
changes its values where they lie. So whatever lies elsewhere, or is needed again, is copied first.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from limbforge.gen.model.towers import FieldLevel
from limbforge.gen.model.types import Scalar, ValueType
from limbforge.gen.program.fusion import Wins
from limbforge.gen.program.graph import (
    PRODUCTS,
    FieldGraph,
    FieldNode,
    Gate,
    Loop,
    NodeKind,
    Subroutine,
    components_of,
)
from limbforge.gen.program.offers import Offer

VIEWS = (NodeKind.INPUT, NodeKind.CONSTANT, NodeKind.PART, NodeKind.JOIN)


@dataclass(frozen=True, eq=False)
class LoopSteps:
    count: int
    body: StepList


@dataclass(frozen=True)
class FieldStep:
    """One node's work, on numbered values. A node's value has the node's number."""

    role: NodeKind
    does: Offer | Gate | Subroutine | LoopSteps | None
    operands: tuple[int, ...]
    results: tuple[int, ...]
    position: int  # in the order in which the formula was written

    @property
    def operation(self) -> str:
        return self.does.operation if isinstance(self.does, Offer) else ""


def side_by_side(first: FieldStep, second: FieldStep) -> FieldStep:
    """Return two independent products or squares as one step, with a lane for each."""
    assert isinstance(first.does, Offer)
    factors = tuple(step.operands[end] for step in (first, second) for end in (0, -1))
    both, results = Offer("mul2", first.does.level), first.results + second.results
    return FieldStep(NodeKind.OPERATION, both, factors, results, first.position)


def apart(step: FieldStep) -> list[FieldStep]:
    """Undo `side_by_side`. Any other step stays as it is."""
    if not isinstance(step.does, Offer) or step.operation != "mul2":
        return [step]
    products = []
    for a, b, result in zip(step.operands[::2], step.operands[1::2], step.results):
        operation, factors = ("sqr", (a,)) if a == b else ("mul", (a, b))
        does = Offer(operation, step.does.level)
        products.append(replace(step, does=does, operands=factors, results=(result,)))
    return products


class Delivery(NamedTuple):
    """A value that ends up in an output, from its coefficient `start` on."""

    output: int
    start: int
    value: int


@dataclass(eq=False)
class StepList:
    graph: FieldGraph
    steps: list[FieldStep] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    copies: dict[int, int] = field(default_factory=dict)  # the node that each copy is one of

    def node(self, value: int) -> FieldNode:
        """The node of a value, or of its original. A negative number is a sum not yet reduced."""
        return self.graph.nodes[self.copies.get(value, max(value, ~value))]

    def type(self, value: int) -> ValueType:
        kind = self.node(value).type
        assert kind
        return kind


def list_steps(graph: FieldGraph, batch_wins: Wins | None = None) -> StepList:
    return _Lister(graph, batch_wins, bodies={}).run()


class _Lister:
    def __init__(
        self, graph: FieldGraph, batch_wins: Wins | None, bodies: dict[FieldGraph, StepList]
    ) -> None:
        self.graph, self.nodes, self.batch_wins = graph, graph.nodes, batch_wins
        self.bodies, self.listed = bodies, StepList(graph)
        self.fresh = count(len(graph.nodes))
        self.joined: set[int] = set()  # the values that have their place in some join
        self.pieces = [Delivery(*piece) for piece in self._pieces()]
        self.uses = Counter(piece.value for piece in self.pieces)
        self.results: defaultdict[int, list[int]] = defaultdict(list)
        for index in reversed(range(len(self.nodes))):
            node = self.nodes[index]
            if node.role is NodeKind.RESULT:
                self.results[node.operands[0]].insert(0, index)
            if index in self.uses:
                self.uses.update(node.operands)

    def _pieces(self) -> Iterator[tuple[int, int, int]]:
        """An output that is a join is delivered piece by piece."""
        for position, output in enumerate(self.graph.outputs):
            if not self.graph.is_join(output):
                yield position, 0, output
                continue
            start = 0
            for piece in self.nodes[output].operands:
                yield position, start, piece
                start += components_of(self.nodes[piece].type)

    def run(self) -> StepList:
        needed = sorted({*self.uses, *self.graph.inputs})
        for group in self._paired(needed) if self.batch_wins else ([index] for index in needed):
            if len(group) == 2:
                self._add_batch(*group)
            elif self.nodes[group[0]].role is not NodeKind.RESULT:
                self._add(group[0])
        for piece in self.pieces:
            node = self.nodes[piece.value]
            source = self.nodes[node.operands[0]] if node.role is NodeKind.PART else node
            if source.role is NodeKind.INPUT and node.type is not Scalar.FLAG:
                # Another output may overwrite it.
                piece = piece._replace(value=self._copy(piece.value, len(self.nodes)))
            self.listed.deliveries.append(piece)
        return self.listed

    def _add(self, index: int) -> None:
        node = self.nodes[index]
        operands, does = list(node.operands), node.does
        if node.role is NodeKind.JOIN:
            operands = [self._for_join(operand, index) for operand in operands]
        if isinstance(does, Loop):
            for at in range(len(does.body.outputs)):
                if not self._is_private(operands[at]):
                    operands[at] = self._copy(operands[at], index)
            if does.body not in self.bodies:
                self.bodies[does.body] = _Lister(does.body, self.batch_wins, self.bodies).run()
        action = LoopSteps(does.count, self.bodies[does.body]) if isinstance(does, Loop) else does
        results = (index,) if node.type else tuple(self.results[index])
        self.listed.steps.append(FieldStep(node.role, action, tuple(operands), results, index))

    def _add_batch(self, first: int, second: int) -> None:
        self._add(first)
        self._add(second)
        self.listed.steps[-2:] = [side_by_side(*self.listed.steps[-2:])]

    def _copy(self, value: int, position: int) -> int:
        level, copy = self.nodes[value].type, next(self.fresh)
        assert isinstance(level, FieldLevel)
        self.listed.copies[copy] = value
        step = FieldStep(NodeKind.OPERATION, Offer("copy", level), (value,), (copy,), position)
        self.listed.steps.append(step)
        return copy

    def _for_join(self, value: int, position: int) -> int:
        node = self.nodes[value]
        is_loop_result = (
            node.role is NodeKind.RESULT and self.nodes[node.operands[0]].role is NodeKind.LOOP
        )
        if node.role in VIEWS or is_loop_result or value in self.joined:
            return self._copy(value, position)
        self.joined.add(value)
        return value

    def _is_private(self, value: int) -> bool:
        """May its only reader change it in place?"""
        node = self.nodes[value]
        if node.type is Scalar.FLAG:
            return True
        if node.role is NodeKind.JOIN:
            members = (m for m in node.operands if self.nodes[m].role not in VIEWS)
            return self.uses[value] == 1 and all(self.uses[member] == 1 for member in members)
        return self.uses[value] == 1 and node.role not in VIEWS

    def _paired(self, needed: list[int]) -> Iterator[list[int]]:
        """Yield the nodes in order, and products in twos where that wins.

        This is Hu's list scheduling for two units ("Parallel sequencing and assembly line
        problems", 1961): of the products that are ready, those with the longest chain of products
        behind them go first, so that partners remain for the later ones.
        """
        assert self.batch_wins
        products = {
            index: offer
            for index in needed
            if isinstance(offer := self.nodes[index].does, Offer)
            and offer.operation in PRODUCTS
            and offer.is_kernel
        }
        height = dict.fromkeys(needed, 0)
        readers: defaultdict[int, list[int]] = defaultdict(list)
        for index in reversed(needed):
            height[index] += index in products
            for operand in self.nodes[index].operands:
                height[operand] = max(height[operand], height[index])
                readers[operand].append(index)
        missing = {index: len(self.nodes[index].operands) for index in needed}
        ready = [index for index in needed if not missing[index]]
        while ready:
            ready.sort(key=lambda index: (index in products, -height[index], index))
            group = [first := ready.pop(0)]
            if first in products:  # then so are all the others
                partners = (i for i in ready if products[i].level == products[first].level)
                partner = next(
                    (i for i in partners if self.batch_wins(products[first], products[i])), None
                )
                if partner is not None:
                    ready.remove(partner)
                    group.append(partner)
            yield group
            for reader in (reader for index in group for reader in readers[index]):
                missing[reader] -= 1
                if not missing[reader]:
                    ready.append(reader)
