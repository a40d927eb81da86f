"""How each term is used. Most sums may wrap freely, because only their low bits are ever read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from limbforge.verify.search.algebra.idioms import StandIn, stand_in
from limbforge.verify.trusted.terms import Graph, Node, Op

_MOVES = (Op.FIELD, Op.SUM, Op.JOIN, Op.OR)


class Demand:
    """This only picks among readings of a term; each consumer still asks for the one it needs."""

    def __init__(self, graph: Graph, unsigned: Sequence[Node], signed: Sequence[Node]) -> None:
        self.graph, self.results = graph, [*unsigned, *signed]
        self.stand_ins: dict[Node, StandIn] = {}
        self.nodes = self._in_order()
        self.bits: defaultdict[Node, int] = defaultdict(int)  # how many of the low bits matter
        self.unsigned, self.signed = set(unsigned), set(signed)  # whose exact value is needed
        self.factors: set[Node] = set()  # multiplied by a variable
        self.words: set[Node] = set()  # such factors, or what they are digits of
        self._in_factors: set[Node] = set()
        self._quotient_words: set[Node] = set()  # shifted ones, which constants multiply
        self._cuts: set[tuple[Node, int]] = set()  # bits from which a field of a node is read
        for node in reversed(self.nodes):
            if node in self.unsigned or node in self.signed:
                self.bits[node] = node.width
            if node in self.stand_ins:
                self._need(self.stand_ins[node].term, self.bits[node] + (node in self.unsigned))
            elif node.operands:
                self._visit(node, self.bits[node])
            if node in self._in_factors:
                self._trace_factor(node)
        for node in self.nodes:
            if node in self.words and self._adds_digits(node):
                self.words.remove(node)
            # Where Karatsuba adds or subtracts two of those, their own ranges come to matter.
            halves = self._quotient_words.intersection(node.operands)
            if node.op is Op.SUM and len(halves) > 1:
                self.words |= halves
        # A word whose carry is used has been cut off anyway.
        self.unsigned.update(node for node in self.nodes if self.has_carry(node))

    def _sources(self, node: Node) -> Sequence[Node]:
        return [self.stand_ins[node].term] if node in self.stand_ins else node.operands

    def _in_order(self) -> list[Node]:
        """All terms that are needed, in the order of the code, each stand-in before its term."""
        needed, pending = set[Node](), list(self.results)
        while pending:
            if (node := pending.pop()) not in needed:
                needed.add(node)
                self.graph.address = node.address
                if found := stand_in(self.graph, node):
                    self.stand_ins[node] = found
                pending += self._sources(node)
        ordered: dict[Node, None] = {}
        pending = sorted(needed, key=lambda node: -node.index)
        while pending:
            if missing := [x for x in self._sources(pending[-1]) if x not in ordered]:
                pending += missing
            else:
                ordered[pending.pop()] = None
        return list(ordered)

    def has_carry(self, node: Node) -> bool:
        """Does the code also read the bits just above this field?"""
        return node.op is Op.FIELD and (node.operands[0], node.data + node.width) in self._cuts

    def ends_chain(self, node: Node) -> bool:
        """Is it the top word of a sum of several words? Then it is worth bounding on its own."""
        total = node.operands[0] if node.op is Op.FIELD and not node.data else node
        if total.op is not Op.SUM or node.width not in (32, 64):
            return False
        operands = total.operands
        has_carry_in = any(operand.width == 1 for operand in operands) and len(operands) > 1
        return has_carry_in or (total.width == 2 * node.width and operands[-1].width == node.width)

    def _adds_digits(self, node: Node) -> bool:
        """Karatsuba's sums of digits are digits too."""
        return node.op is Op.SUM and all(
            operand in self._in_factors and operand not in self.words and operand.width > 1
            for operand in node.operands
        )

    def _need(self, node: Node, bits: int) -> None:
        if bits > node.width:
            self.unsigned.add(node)
        if bits > self.bits[node]:
            self.bits[node] = min(bits, node.width)

    def _visit(self, node: Node, bits: int) -> None:
        op, first = node.op, node.operands[0]
        if op is Op.FIELD:
            self._need(first, node.data + bits)
            self._cuts.add((first.operands[0] if first.op is Op.SIGNED else first, node.data))
        elif op is Op.SUM or op is Op.JOIN:
            for weight, operand in weighted(node):
                self._need(operand, needed_bits(weight, bits))
        elif op is Op.PRODUCT:
            for operand in node.operands:
                self._need(operand, bits)
            if all(operand.op is not Op.CONSTANT for operand in node.operands):
                self.factors.update(node.operands)
                self._in_factors.update(node.operands)
            else:
                self._quotient_words.update(filter(_is_shifted_in, node.operands))
        elif op is Op.SIGNED or op is Op.SATURATE:
            self._need(first, min(bits, first.width))
            if op is Op.SATURATE or bits > first.width:
                self.signed.add(first)
        elif op is Op.IS_ZERO:
            self.unsigned.add(first)
        else:
            for operand in node.operands:
                # Such as -x beside x: it is only chosen where it does not wrap.
                is_variant = operand.op is Op.SUM and set(operand.operands) <= set(
                    node.operands[1:]
                )
                is_exact = node in self.unsigned and not (op is Op.SELECT and is_variant)
                self._need(operand, bits + is_exact)
            if op is Op.SELECT:
                self.unsigned.add(first)

    def _trace_factor(self, node: Node) -> None:
        """Where a factor is a digit, it is the word that it was cut from that counts."""
        has_gaps = node.ones != (1 << node.width) - 1
        is_narrow = node.op is Op.FIELD and 1 < node.width < 32
        # Without gaps, an OR gathers limbs into a word, and it is that word that counts.
        if node.op is Op.SIGNED or is_narrow or (has_gaps and node.op in _MOVES):
            self._in_factors.update(node.operands)
            return
        self.words.add(node)
        # The top digit of a number needs no mask, so it looks like a word.
        source = node.operands[0] if node.op is Op.FIELD and not node.data else node
        if node.width == 32 and _is_shifted_in(source):
            self._in_factors.update(source.operands)


def _is_shifted_in(node: Node) -> bool:
    """Is it a whole word, put together from the ends of two others?"""
    if node.op is not Op.SUM or len(node.operands) != 2 or node.data != ((1, 1), 0):
        return False
    low, high = node.operands
    return low.ones ^ high.ones == (1 << node.width) - 1


def weighted(node: Node) -> Iterable[tuple[int, Node]]:
    """The terms of a sum, or of a join read as one."""
    if node.op is Op.SUM:
        return zip(node.data[0], node.operands)
    terms, shift = [], 0
    for operand in node.operands:
        terms.append((1 << shift, operand))
        shift += operand.width
    return terms


def needed_bits(weight: int, bits: int) -> int:
    """How many bits of x decide the low `bits` of weight * x."""
    return bits if weight & 1 else max(bits - (weight & -weight).bit_length() + 1, 0)
