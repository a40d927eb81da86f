"""Sums of products of digits, as columns: where every multiplying kernel starts in lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from limbforge.gen.algorithms.arithmetic import Product
from limbforge.gen.algorithms.lanes import columns, digits
from limbforge.gen.algorithms.lanes.columns import Columns
from limbforge.gen.algorithms.lanes.digits import Digits
from limbforge.gen.algorithms.lanes.products import add_product, columns_in_flight
from limbforge.gen.algorithms.layouts.radix import Modulus
from limbforge.gen.ir.program import Value
from limbforge.gen.ir.scalar_unit import ScalarUnit
from limbforge.gen.ir.vectors import Vectors
from limbforge.gen.model.spec import Plan, Term

DigitProducts = Sequence[Product[Digits]]

# Side by side, each digit of each factor takes a register. Longer factors would be spilled.
MOST_DIGITS_SIDE_BY_SIDE = 12


def accumulate(
    v: Vectors,
    products: DigitProducts,
    schedule: Term,
    modulus: Modulus | None = None,
    *,
    wraps: bool = False,
) -> Columns:
    is_double = any(product.x.side_by_side for product in products)
    total = Columns(v, is_double, modulus=modulus, wraps=wraps)
    for x, y, sign in products:
        add_product(total, x, y, schedule, 0, sign)
    return total


def widen(v: Vectors, terms: Sequence[tuple[Digits, int]]) -> Columns:
    """Return the sum of each polynomial times its constant factor, as columns."""
    total = Columns(v)
    (first, first_factor), *others = sorted(terms, key=lambda term: term[1] != 1)
    if first_factor == 1:
        pairs = dict(first.vectors())
        total.add_source(
            lambda block: [v.widen(pairs[at]) if at in pairs else None for at in block], first.count
        )
    for x, factor in others if first_factor == 1 else terms:
        both = digits.named_constant(v, factor, factor, str(factor))
        for column, pair in x.vectors():
            total.add_product(column, pair, both, None, 1)
    return total


def of_products(
    v: Vectors,
    sums: Sequence[DigitProducts],
    shared: DigitProducts,
    plan: Plan,
    modulus: Modulus | None = None,
    *,
    wraps: bool = False,
) -> Columns:
    """Return the columns of shared + sum for one sum, or for two side by side."""

    def columns_of(products: DigitProducts) -> Columns:
        return accumulate(v, products, plan.mul, modulus, wraps=wraps)

    if plan.fp2.name == "lanes" and len(sums) == 2 and not shared:
        total = columns_of([_side_by_side(v, *two) for two in zip(*sums)])
    elif plan.fp2.name == "both_units" and len(sums) == 2 and shared:
        total = _on_both_units(v, sums, shared, plan.mul, columns_of)
    else:
        common = columns_of(shared)
        totals = [columns_of(products) for products in sums]
        for total in totals:
            total.add_columns(common)
        total = totals[0] if len(totals) == 1 else columns.side_by_side(v, *totals)
    if plan.reduce.sets("interleaved", "no"):
        block = columns_in_flight(plan.mul, total)
        for start in range(0, total.length, block):
            with v.k.step(f"product: columns {start} to {min(start + block, total.length) - 1}"):
                total.evaluate(range(start, start + block))
    return total


def _on_both_units(
    v: Vectors,
    sums: Sequence[DigitProducts],
    shared: DigitProducts,
    schedule: Term,
    columns_of: Callable[[DigitProducts], Columns],
) -> Columns:
    """The scalar unit makes the shared products, and only their columns cross to the lanes."""
    if schedule.name == "karatsuba" or shared[0].x.count <= MOST_DIGITS_SIDE_BY_SIDE:
        total = columns_of([_side_by_side(v, *two) for two in zip(*sums)])
    else:
        total = columns.side_by_side(v, *map(columns_of, sums))
    unit = ScalarUnit(v.k)
    with unit.running():
        twice = [Product(_in_both_lanes(v, x), _in_both_lanes(v, y), s) for x, y, s in shared]
        common = columns_of(twice)

    def evaluate(block: range) -> list[Value | None]:
        with unit.running():
            return common.evaluate(block)

    total.add_source(evaluate, common.length)
    return total


def _in_both_lanes(v: Vectors, x: Digits) -> Digits:
    return digits.side_by_side(v, x, x)


def _side_by_side(v: Vectors, first: Product[Digits], second: Product[Digits]) -> Product[Digits]:
    if all(x.pairs == y.pairs and sign > 0 for x, y, sign in (first, second)):  # two squares
        both = digits.side_by_side(v, first.x, second.x)
        return Product(both, both)
    xs = [digits.negate(v, each.x) if each.sign < 0 else each.x for each in (first, second)]
    y = first.y if first.y is second.y else digits.side_by_side(v, first.y, second.y)
    return Product(digits.side_by_side(v, *xs), y)
