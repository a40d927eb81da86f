"""Products of numbers under any schedule, and sums of such products."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial

from limbforge.gen.algorithms import crossing
from limbforge.gen.algorithms.words import numbers, scanning, triangle
from limbforge.gen.algorithms.words.cascade import cascade
from limbforge.gen.algorithms.words.heap import Heap, new_heap
from limbforge.gen.algorithms.words.karatsuba import SubProduct, can_halve, karatsuba
from limbforge.gen.algorithms.words.lane_words import lane_rows
from limbforge.gen.algorithms.words.numbers import Number
from limbforge.gen.algorithms.words.scanning import Grid, Pass
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.ordering import interleave
from limbforge.gen.model.spec import Term

CASCADE_WORDS = 8  # four accumulators, which leaves registers for their halves


class ProductSum:
    """A sum of products whose passes wait until their columns are needed."""

    def __init__(self, k: Builder, name: str = "t") -> None:
        self.k, self.heap, self.max = k, new_heap(k, name), 0
        self._waiting: list[deque[Pass]] = []

    @property
    def has_products(self) -> bool:
        return bool(self._waiting)

    def add_product(self, x: Number, y: Number, schedule: Term) -> None:
        self.max += x.max * y.max
        self._waiting.append(deque(passes(self.k, x, y, schedule)))

    def add_number(self, x: Number) -> None:
        self.max += x.max
        self.heap.add_number(x, 0)

    def complete(self, column: int | None = None) -> None:
        """Run every pass that adds to `column` or a lower one; by default, all of them."""
        for queue in self._waiting:
            while any(column is None or waiting.column <= column for waiting in queue):
                queue.popleft().run(self.heap, 0)

    def number(self) -> Number:
        self.complete()
        with self.k.step("product: add the remaining carries"):
            return self.heap.finish(0, self.max)


def multiply(k: Builder, x: Number, y: Number, schedule: Term, name: str = "t") -> Number:
    total = ProductSum(k, name)
    total.add_product(x, y, schedule)
    return total.number()


def passes(k: Builder, x: Number, y: Number, schedule: Term) -> Iterable[Pass]:
    """Return the passes that add x * y to a heap. It is a square if x is y."""
    if not (x.max and y.max):
        return []
    match schedule.name:
        case "operand_scanning" | "looped":  # a conversion's product runs the same strips straight
            return scanning.operand_scanning(Grid(k, x, y), schedule.number("strip"))
        case "product_scanning":
            return scanning.product_scanning(Grid(k, x, y))
        case "operand_caching":
            return scanning.operand_caching(Grid(k, x, y), schedule.number("row"))
        case "triangle" if x is y:
            return triangle.square(k, x, schedule.word("diagonal"))
        case "lane_rows":
            return lane_rows(Grid(k, x, y), schedule.number("rows"))
        case "triangle":  # only a square has a triangle
            grid = Grid(k, x, y)
            has_mul_add2 = k.machine.has_mul_add2
            return (
                scanning.product_scanning(grid)
                if has_mul_add2
                else scanning.operand_scanning(grid, 1)
            )
        case "karatsuba" if min(len(x), len(y)) < 2:
            return passes(k, x, y, schedule.parts[0])
    whole = {"karatsuba": _karatsuba, "split": _split, "cos": _cascade, "neon": _neon}
    return [Pass(0, partial(whole[schedule.name], k, x, y, schedule))]


def add_product(k: Builder, x: Number, y: Number, schedule: Term, heap: Heap, column: int) -> None:
    for each in passes(k, x, y, schedule):
        each.run(heap, column)


def _karatsuba(k: Builder, x: Number, y: Number, schedule: Term, heap: Heap, column: int) -> None:
    def in_turn(factors: Sequence[SubProduct]) -> list[Number]:
        return [multiply(k, a, b, schedule.parts[0], name) for a, b, name in factors]

    if can_halve(x, y):
        heap.add_number(karatsuba(k, x, y, schedule.word("form"), in_turn), column)
        return
    short, long = sorted((x, y), key=len)
    for start in range(0, len(long), len(short)):
        piece = numbers.part(k, long, start, start + len(short))
        add_product(k, short, piece, schedule, heap, column + start)


def _split(k: Builder, x: Number, y: Number, schedule: Term, heap: Heap, column: int) -> None:
    """Give the last of three sub-products, or the last two, to the vector unit, and interleave.

    Seo, Liu, Longa and Hu, "SIDH on ARM: Faster Modular Multiplications for Faster Post-Quantum
    Supersingular Isogeny Key Exchange", TCHES 2018.
    """
    scalar, vector = schedule.parts
    thirds = schedule.number("vector")

    def on_both_units(factors: Sequence[SubProduct]) -> list[Number]:
        on_scalar = max(len(factors) - thirds, 1)
        with k.stream() as scalar_code:
            products = [multiply(k, a, b, scalar, name) for a, b, name in factors[:on_scalar]]
        with k.stream() as vector_code:
            products += [multiply(k, a, b, vector, name) for a, b, name in factors[on_scalar:]]
        k.code += interleave(vector_code, scalar_code)
        return products

    if schedule.word("form") != "rows" and can_halve(x, y):
        heap.add_number(karatsuba(k, x, y, schedule.word("form"), on_both_units), column)
        return
    short, long = sorted((x, y), key=len)
    at = max(len(long) * (3 - thirds) // 3, 1)
    low, high = on_both_units(
        [
            SubProduct(numbers.part(k, long, 0, at), short, "low"),
            SubProduct(numbers.part(k, long, at), short, "high"),
        ]
    )
    heap.add_number(low, column)
    heap.add_number(high, column + at)


def _cascade(k: Builder, x: Number, y: Number, schedule: Term, heap: Heap, column: int) -> None:
    if x is y and len(x) > CASCADE_WORDS // 2:
        # x^2 = x0^2 + 2 * x0 * x1 * H + x1^2 * H^2: three quarters of the products.
        half = len(x) // 2
        x0, x1 = numbers.part(k, x, 0, half), numbers.part(k, x, half)
        add_product(k, x0, x0, schedule, heap, column)
        add_product(k, x0, numbers.add(k, x1, x1, f"2{x.name}"), schedule, heap, column + half)
        add_product(k, x1, x1, schedule, heap, column + 2 * half)
        return
    for start in range(0, len(x), CASCADE_WORDS):
        if (piece := numbers.part(k, x, start, start + CASCADE_WORDS)).max:
            cascade(k, heap, piece, y, column + start)


def _neon(k: Builder, x: Number, y: Number, schedule: Term, heap: Heap, column: int) -> None:
    heap.add_number(crossing.multiply(k, x, y, schedule), column)
