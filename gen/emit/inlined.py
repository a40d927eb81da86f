"""A program as one block: the ways to write it out, and the model's choice among them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from limbforge.gen.emit import kernels
from limbforge.gen.emit.kernels import CompiledFunction
from limbforge.gen.ir.program import Program
from limbforge.gen.model.errors import Unfit
from limbforge.gen.program.field import Field
from limbforge.gen.program.inlining import (
    InlinedStep,
    can_inline,
    inline_steps,
    listed_order,
    longest_path_first,
)
from limbforge.gen.program.linking import LinkedProgram, Linker
from limbforge.gen.program.postponing import partly_reduced
from limbforge.gen.program.sharing import shared_orders
from limbforge.gen.program.storage import PlacedStep

# Instructions. At 16 KB a formula still shares the smallest cores' instruction cache with another.
LONGEST_INLINED = 4000


class OneBlock(NamedTuple):
    function: CompiledFunction
    postpones: bool  # some of its values are only partly reduced


def as_one_block(
    linker: Linker,
    linked: LinkedProgram,
    built: Mapping[str, CompiledFunction],
    care: kernels.Care,
    *,
    may_postpone: bool,
) -> OneBlock | None:
    """Return the fastest block; None if the program cannot be one, or would be too long."""
    field = linker.field

    def kernel(placed: PlacedStep) -> CompiledFunction:
        return built[linker.call_site(placed.step, placed.variant).contract.name]

    def latency(placed: PlacedStep) -> int:
        return kernel(placed).cost.latency

    def time_of(program: Program) -> int:
        """A formula's calls mostly wait for each other, so its latency counts in full."""
        cost = kernels.compile_program(field, linked.contract, program).cost
        return cost.cycles + cost.latency

    if linked.formula.compact or field.platform.is_small or not can_inline(field, linked):
        return None
    if not all(kernel(placed).is_straight for placed in linked.placed.steps):
        return None
    if sum(kernel(placed).cost.instructions for placed in linked.placed.steps) > LONGEST_INLINED:
        return None
    listed = [InlinedStep(placed, kernel(placed).plan) for placed in listed_order(linked)]
    try:
        orders = _orders(field, linked, listed, latency, may_postpone=may_postpone)
        ways = [(inline_steps(field, linked, order), order) for order in orders]
        program, order = min(ways, key=lambda way: time_of(way[0])) if ways[1:] else ways[0]
        function = kernels.compile_program(field, linked.contract, program, care)
    except Unfit:
        return None
    return OneBlock(function, postpones=any(step.wider for step in order))


def _orders(
    field: Field,
    linked: LinkedProgram,
    listed: list[InlinedStep],
    latency: Callable[[PlacedStep], int],
    *,
    may_postpone: bool,
) -> list[list[InlinedStep]]:
    def postponed(order: list[InlinedStep]) -> list[InlinedStep]:
        return partly_reduced(field, linked.placed.ranged, order) if may_postpone else order

    if field.layout.lanes:
        return shared_orders(field, linked, postponed(listed))
    orders = [listed]
    if field.core.window:  # an in-order core gains nothing, and has the fewer registers
        orders.append(longest_path_first(linked, listed, latency))
    return orders + [order for order in map(postponed, orders) if order not in orders]
