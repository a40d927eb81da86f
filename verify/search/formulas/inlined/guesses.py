"""Guessing which words hold the result of an operation, from the values that they take in runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, product

from limbforge.verify.contracts.model import Function, Type
from limbforge.verify.search.formulas.inlined.rows import Quadratic, WordRow, spellings, value_at
from limbforge.verify.trusted.terms import Graph, Node, Op, to_signed

MAX_MULTIPLE = 64  # of p, by which a row may exceed its residue
MAX_CONSTANTS = 6  # of a formula, that are tried as factors
# The factors that are tried in a sum, by the number of its terms.
SMALL_FACTORS = {1: range(1, 33), 2: (1, 2, 3, 4, 6, 8, 9, 12, 16), 3: (1, 2, 3, 4), 4: (1, 2)}

Runs = Sequence[Mapping[Node, int]]  # the value of every term, in each of a few runs


def usual_operations(function: Function, count: int) -> Iterator[Quadratic]:
    """What one reduction may make of so many operands, using all of them."""
    prime, r = function.prime, 1 << function.montgomery_bits
    over_r, positions = pow(r, -1, prime), range(count)
    evaluations = function.formula.evaluations if function.formula else ()
    listed = (c for each in evaluations if each.operator == "constant" for c in each.data)
    constants = [c for c in dict.fromkeys(listed) if c > 1][:MAX_CONSTANTS]
    signs = ((1, 1), (1, -1), (-1, 1))

    products: list[tuple[int, ...]] = list(combinations_with_replacement(positions, 2))
    for pair in products:
        if len(set(pair)) == count:
            yield from ({pair: factor * over_r} for factor in SMALL_FACTORS[2])
    for first, second in combinations(products, 2):
        if len({*first, *second}) == count:
            yield from ({first: one * over_r, second: other * over_r} for one, other in signs)

    sizes = {*SMALL_FACTORS[count], *(constants if count < 4 else ())}
    if count == 1:
        sizes |= {(prime + 1) // 2, over_r}
        for constant in (1, *constants):
            yield from ({(0,): one, (): other * constant * r} for one, other in signs)
    factors = sorted({sign * size % prime for size in sizes for sign in (1, -1)})
    for chosen in product(factors, repeat=count):
        yield {(position,): factor for position, factor in enumerate(chosen)}


class Lookup:
    """Some terms, by their values. Of those with equal values, `rank` says which is preferred."""

    def __init__(
        self,
        graph: Graph,
        kind: Type,
        terms: Iterable[Node],
        runs: Runs,
        rank: Callable[[Node], int],
    ) -> None:
        self.graph, self.kind, self.runs, self.width = graph, kind, runs, 8 * kind.limb_bytes
        words = sorted((term for term in terms if term.width == self.width), key=rank)
        self._values = {word: tuple(run[word] for run in runs) for word in words}
        self._by_low_bits: dict[int, defaultdict[tuple[int, ...], list[Node]]] = {}
        for bits in set(kind.widths):
            table = self._by_low_bits[bits] = defaultdict(list)
            for word, values in self._values.items():
                table[tuple(value % (1 << bits) for value in values)].insert(0, word)
        self._lowest: defaultdict[int, list[tuple[int, ...]]] = defaultdict(
            list
        )  # by the first run
        for values in self._by_low_bits[kind.widths[0]]:
            self._lowest[values[0]].append(values)

    def results(
        self, operation: Quadratic, operands: Sequence[Sequence[int]], prime: int
    ) -> list[WordRow]:
        """The rows that are congruent to the operation's result, given its operands in each run.

        A product that has no final correction may have one more word, for its last carry.
        """
        is_product = [len(factors) for factors in operation] == [2]
        may_carry = is_product and not self.kind.signed and self.kind.radix == self.width
        rows = list(self._congruent(operation, operands, prime, may_carry=may_carry))
        # Of the longer rows, all but the first are the next sum's, with a multiple of p added.
        first = sorted(rows, key=lambda row: row.time)[:1]
        return [row for row in rows if row.kind == self.kind] or first

    def _congruent(
        self,
        operation: Quadratic,
        operands: Sequence[Sequence[int]],
        prime: int,
        *,
        may_carry: bool,
    ) -> Iterator[WordRow]:
        bits, first = self.kind.widths[0], value_at(operation, operands[0]) % prime
        base, least, most = 1 << bits, *((end << may_carry) // prime for end in self.kind.reach)
        for multiple in range(max(least, -MAX_MULTIPLE), min(most, MAX_MULTIPLE) + 1):
            for lows in self._lowest.get((first + multiple * prime) % base, ()):
                # The lowest limb gives away the multiple of p in each run.
                residues = [value_at(operation, values) % prime for values in operands]
                inverse = pow(prime, -1, base)
                multiples = [
                    to_signed((low - x) * inverse % base, bits) for low, x in zip(lows, residues)
                ]
                if max(map(abs, multiples)) <= MAX_MULTIPLE:
                    wholes = [x + k * prime for x, k in zip(residues, multiples)]
                    if words := self._spelling(wholes, (), may_carry=may_carry):
                        is_longer = len(words) > self.kind.limbs
                        yield WordRow(_with_carry(self.kind) if is_longer else self.kind, words)

    def _spelling(
        self, wholes: Sequence[int], lower: tuple[Node, ...], *, may_carry: bool
    ) -> tuple[Node, ...] | None:
        """All words, given the lower ones. A redundant limb is chosen so that the rest fits."""
        limb = len(lower)
        if limb == self.kind.limbs:
            if may_carry and (carry := self._carry_word(tuple(wholes), lower)):
                return (*lower, carry)
            return None if any(wholes) else lower
        bits, tried = self.kind.widths[limb], set()
        candidates = self._by_low_bits[bits].get(tuple(x % (1 << bits) for x in wholes), [])
        if not any(wholes) and (self.kind.ranges[limb] == (0, 0) or not candidates):
            return lower + (self.graph.constant(self.width, 0),) * (self.kind.limbs - limb)
        # A word that is computed from the lower ones mostly belongs to the next operation.
        if len(candidates) > 1:
            candidates = sorted(candidates, key=lambda word: _depends_on(word, lower))
        for word in candidates:
            if (values := self._values[word]) not in tried:
                tried.add(values)
                limbs = [to_signed(x, self.width) if self.kind.signed else x for x in values]
                higher = [(whole - x) >> bits for whole, x in zip(wholes, limbs)]
                if words := self._spelling(higher, (*lower, word), may_carry=may_carry):
                    return words
        return None

    def _carry_word(self, values: tuple[int, ...], lower: Sequence[Node]) -> Node | None:
        """The first word with these values that comes from the sum which gave the top word.

        Samples alone would not show it, since it may be 0 in every one of them.
        """
        top = lower[-1]
        if top.op is not Op.FIELD:
            return None
        alike = (word for word, own in self._values.items() if own == values)
        carries = (w for w in alike if _depends_on(w, top.operands) and not _depends_on(w, lower))
        return min((w for w in carries if w not in lower), key=lambda w: w.index, default=None)

    def selections(self, first: WordRow, second: WordRow) -> Iterator[WordRow]:
        """The rows that equal one of the two in each run."""
        by_values = {values: word for word, values in self._values.items()}
        by_values[(0,) * len(self.runs)] = self.graph.constant(self.width, 0)  # for padding
        one, other = self._limbs(first), self._limbs(second)
        for lows in by_values:
            if all(low in (x[0], y[0]) for low, x, y in zip(lows, one, other)):
                chosen = [x if low == x[0] else y for low, x, y in zip(lows, one, other)]
                if all(values in by_values for values in zip(*chosen)):
                    yield WordRow(self.kind, tuple(by_values[values] for values in zip(*chosen)))

    def selections_with_constant(self, row: WordRow) -> Iterator[WordRow]:
        """The row that equals this one in some runs, and has one fixed value in the others."""
        words = []
        for own, limbs in zip(row.words, zip(*self._limbs(row))):
            fitting = [
                word
                for word, values in self._values.items()
                if len({x for x, limb in zip(values, limbs) if x != limb}) <= 1
                and any(x == limb for x, limb in zip(values, limbs))
            ]
            words += fitting[-1:] if spellings(own) else [own]
        if len(words) == len(row.words):
            yield WordRow(self.kind, tuple(words))

    def _limbs(self, row: WordRow) -> list[list[int]]:
        return [[run[word] for word in row.words] for run in self.runs]


def _with_carry(kind: Type) -> Type:
    return replace(kind, limbs=kind.limbs + 1, max=2 * kind.reach[1] + 1)


def _depends_on(word: Node, others: Sequence[Node]) -> bool:
    earliest = min((other.index for other in others), default=word.index)
    seen, pending = set(), list(word.operands)
    while pending:
        if (node := pending.pop()) in others:
            return True
        if node.index > earliest and node not in seen:
            seen.add(node)
            pending += node.operands
    return False


def stored_rows(
    graph: Graph, kind: Type, stores: Iterable[tuple[str, int, Node]]
) -> Iterator[WordRow]:
    """Each stretch of memory of an element's size, whenever all of it has been written anew."""
    size, width = kind.limb_bytes, 8 * kind.limb_bytes
    contents: dict[tuple[str, int], Node] = {}
    fresh: defaultdict[tuple[str, int], set[int]] = defaultdict(set)  # by a stretch's start
    for region, offset, value in stores:
        for part in range(value.width // width):
            at = offset + part * size
            contents[region, at] = graph.field(value, part * width, width)
            for limb in range(kind.limbs):
                start = at - limb * size
                fresh[region, start].add(limb)
                if len(fresh[region, start]) == kind.limbs:
                    del fresh[region, start]
                    yield WordRow(
                        kind, tuple(contents[region, start + i * size] for i in range(kind.limbs))
                    )
