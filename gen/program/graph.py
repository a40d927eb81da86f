"""A field program as a typed graph of operations, in which equal subexpressions are one node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import accumulate

from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.towers import FieldLevel, FieldValue
from limbforge.gen.model.types import Encoding, Scalar, Unreduced, Unsized, ValueType
from limbforge.gen.program.offers import Offer

PRODUCTS = ("mul", "sqr")
SUMS = ("add", "sub")


class NodeKind(Enum):
    """What a node is."""

    # These four cost no code: they name a value, or a stretch of one.
    INPUT = auto()
    CONSTANT = auto()
    PART = auto()  # the coefficients of its operand, from number `start` on
    JOIN = auto()  # its operands in a row
    OPERATION = auto()  # a row of the table, on one level
    LOGIC = auto()  # on flags
    CALL = auto()  # of a formula
    LOOP = auto()
    RESULT = auto()  # the one with the number `start`, of a call or a loop


class Gate(Enum):
    TRUTH = "not 0"  # makes any flag 0 or 1
    AND = "and"
    OR = "or"
    XOR = "xor"


@dataclass(frozen=True, eq=False)
class Loop:
    """The body's outputs take the place of its first inputs, `count` times."""

    count: int
    body: FieldGraph


@dataclass(frozen=True, eq=False)
class Subroutine:
    formula: TypedFormula


@dataclass(frozen=True)
class FieldNode:
    """Operands are earlier nodes."""

    role: NodeKind
    type: ValueType | None  # None for a call or a loop, whose results have nodes of their own
    operands: tuple[int, ...] = ()
    does: Offer | Gate | Subroutine | Loop | None = None
    start: int = 0
    value: FieldValue = ()

    @property
    def operation(self) -> str:
        return self.does.operation if isinstance(self.does, Offer) else ""


@dataclass(frozen=True)
class Signed:
    """A node or its negative. Signs ride along until a sum absorbs them, which is free."""

    sign: int
    node: int

    def times(self, sign: int) -> Signed:
        return Signed(self.sign * sign, self.node)


def components_of(kind: ValueType | None) -> int:
    assert kind is not None and not isinstance(kind, Scalar | Unsized)
    return kind.level.components if isinstance(kind, Encoding | Unreduced) else kind.components


class FieldGraph:
    def __init__(self) -> None:
        self.nodes: list[FieldNode] = []
        self.names: dict[int, str] = {}
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self._numbers: dict[FieldNode, int] = {}

    def add_node(self, node: FieldNode) -> int:
        if node.operation in ("add", "mul"):
            node = replace(node, operands=tuple(sorted(node.operands)))
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def level(self, a: Signed) -> FieldLevel:
        kind = self.nodes[a.node].type
        assert isinstance(kind, FieldLevel)
        return kind

    def input(self, kind: ValueType) -> int:
        self.inputs.append(self.add_node(FieldNode(NodeKind.INPUT, kind, start=len(self.nodes))))
        return self.inputs[-1]

    def constant(self, value: FieldValue, kind: ValueType) -> int:
        return self.add_node(FieldNode(NodeKind.CONSTANT, kind, value=value))

    def part(self, whole: int, start: int, kind: ValueType) -> int:
        node = self.nodes[whole]
        if node.role is NodeKind.PART:
            return self.part(node.operands[0], node.start + start, kind)
        if node.type == kind:
            return whole
        if node.role is NodeKind.JOIN and (inside := self._pieces(node, start, kind)):
            return inside[0] if self.nodes[inside[0]].type == kind else self.join(inside, kind)
        return self.add_node(FieldNode(NodeKind.PART, kind, (whole,), start=start))

    def _pieces(self, join: FieldNode, start: int, kind: ValueType) -> tuple[int, ...]:
        """Return the operands of a join that make up a part of it exactly, if any do."""
        edges = [0, *accumulate(components_of(self.nodes[each].type) for each in join.operands)]
        stop = start + components_of(kind)
        if start not in edges or stop not in edges:
            return ()
        return join.operands[edges.index(start) : edges.index(stop)]

    def join(self, parts: Sequence[int], kind: ValueType) -> int:
        """Parts that already lie in a row stay where they are."""
        flat = [
            inner
            for part in parts
            for inner in (self.nodes[part].operands if self.is_join(part) else (part,))
        ]
        first, expected = self.nodes[flat[0]], self.nodes[flat[0]].start
        for node in (self.nodes[part] for part in flat):
            if (node.role, node.operands, node.start) != (NodeKind.PART, first.operands, expected):
                return self.add_node(FieldNode(NodeKind.JOIN, kind, tuple(flat)))
            expected += components_of(node.type)
        return self.part(first.operands[0], first.start, kind)

    def is_join(self, node: int) -> bool:
        return self.nodes[node].role is NodeKind.JOIN

    def apply(self, operation: str, level: FieldLevel, *operands: int) -> Signed:
        """An operation whose result is an element of its level."""
        node = FieldNode(NodeKind.OPERATION, level, operands, Offer(operation, level))
        return Signed(1, self.add_node(node))

    def with_results(self, node: FieldNode, types: Sequence[ValueType]) -> list[int]:
        """Add a call or a loop, and return its results."""
        source = self.add_node(node)
        return [
            self.add_node(FieldNode(NodeKind.RESULT, kind, (source,), start=position))
            for position, kind in enumerate(types)
        ]

    def sum(self, a: Signed, b: Signed) -> Signed:
        if a.sign == b.sign:
            return self.apply("add", self.level(a), a.node, b.node).times(a.sign)
        plus, minus = (a, b) if a.sign > 0 else (b, a)
        return self.apply("sub", self.level(a), plus.node, minus.node)

    def product(self, a: Signed, b: Signed) -> Signed:
        if a.node == b.node:
            return self.apply("sqr", self.level(a), a.node).times(a.sign * b.sign)
        return self.apply("mul", self.level(a), a.node, b.node).times(a.sign * b.sign)

    def positive(self, a: Signed) -> int:
        """Return a node that holds the value itself, for a reader that absorbs no sign."""
        node = self.nodes[a.node]
        if a.sign > 0:
            return a.node
        if node.role is NodeKind.CONSTANT:
            return self.constant(self.level(a).negate(node.value), self.level(a))
        if node.operation == "sub":
            return self.apply("sub", self.level(a), *reversed(node.operands)).node
        return self.apply("neg", self.level(a), a.node).node

    def uses(self) -> Counter[int]:
        """How often each node is read; nodes that no output needs are left out."""
        uses = Counter(self.outputs)
        for index in reversed(range(len(self.nodes))):
            if index in uses:
                uses.update(self.nodes[index].operands)
        return uses
