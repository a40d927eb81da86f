"""Corrections that a step may leave out when it is inlined, because its readers do not need them.

A called kernel must return an element, whoever reads it. An inlined step knows its readers, and
may hand them a word more than an element has.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from limbforge.gen.algorithms.layouts.radix import count_digits
from limbforge.gen.algorithms.layouts.redundant import Redundant
from limbforge.gen.model.contracts import Shape
from limbforge.gen.model.errors import Unfit
from limbforge.gen.program.field import Field
from limbforge.gen.program.graph import PRODUCTS
from limbforge.gen.program.inlining import InlinedStep
from limbforge.gen.program.offers import Offer
from limbforge.gen.program.ranges import RangedSteps
from limbforge.gen.program.steps import FieldStep

Readers = Mapping[int, Sequence[FieldStep]]  # of each value that is no output


def partly_reduced(
    field: Field, ranged: RangedSteps, order: Sequence[InlinedStep]
) -> list[InlinedStep]:
    """Return the same order, with a wider range for each result that can do with one."""
    outputs = {delivery.value for delivery in ranged.source.deliveries}
    readers: defaultdict[int, list[FieldStep]] = defaultdict(list)
    for step in ranged.steps:
        for operand in set(step.operands) - outputs:
            readers[operand].append(step)
    if isinstance(field.layout, Redundant):
        wider = _sums_of_digits(field.layout, ranged, readers)
    else:
        wider = _products_of_words(field, ranged, readers)
    return [each._replace(wider=wider.get(each.placed.step.results[0])) for each in order]


def _products_of_words(field: Field, ranged: RangedSteps, readers: Readers) -> dict[int, Shape]:
    """A product skips its last subtraction of p, if only sums of multiples read it.

    Those estimate a quotient by p anyway.
    """
    element, p = field.layout.element, field.layout.p
    if element.limb_ranges or element.max >= 2 * p - 1:
        return {}
    most = element.max + p
    shape = replace(element, limbs=count_digits(most, element.radix), max=most)

    def may_wait(value: int) -> bool:
        offers = [step.does for step in readers.get(value, ())]
        return bool(offers) and all(isinstance(each, Offer) and each.factors for each in offers)

    products = (step.results[0] for step in ranged.steps if step.operation in PRODUCTS)
    return dict.fromkeys(filter(may_wait, products), shape)


def _sums_of_digits(layout: Redundant, ranged: RangedSteps, readers: Readers) -> dict[int, Shape]:
    """A sum that is too large for its products takes p off limb by limb, and carries nothing.

    Where the digits of p are large, that leaves it no larger than a difference.
    """
    wider: dict[int, Shape] = {}
    for step in ranged.steps:
        value = step.results[0]
        if step.operation != "add" or value not in readers:
            continue
        if any(reader.operation not in (*PRODUCTS, "mul2") for reader in readers[value]):
            continue
        try:
            shape = layout.centred_sum(*(ranged.shapes[each] for each in step.operands))
            shapes = {**ranged.shapes, **wider, value: shape}
            for reader in readers[value]:
                layout.result(reader.operation, [shapes[each] for each in reader.operands])
        except Unfit:
            continue
        wider[value] = shape
    return wider
