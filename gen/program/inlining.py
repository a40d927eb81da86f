"""A whole program as one block: every step written out by its operation's algorithm.

Values then pass from step to step as words of the IR, and not through memory. So nothing is saved,
stored or loaded for a call's sake, and the scheduler overlaps one step with the next.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

from limbforge.gen.algorithms.lanes.digits import LANES
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Address, Kind, Placement, Program, Value
from limbforge.gen.ir.scalar_unit import ScalarUnit
from limbforge.gen.model.contracts import Contract, Shape
from limbforge.gen.model.formulas import leaves_of
from limbforge.gen.model.spec import KernelSpec, Plan, Term
from limbforge.gen.model.types import Scalar
from limbforge.gen.program import catalog, lowering
from limbforge.gen.program.field import Field
from limbforge.gen.program.graph import PRODUCTS, NodeKind, components_of
from limbforge.gen.program.linking import LinkedProgram
from limbforge.gen.program.notes import Narrator
from limbforge.gen.program.offers import Offer
from limbforge.gen.program.steps import FieldStep, side_by_side
from limbforge.gen.program.storage import PlacedStep

_IN_LANES_TOO = ("select", "copy")  # of the operations that otherwise run on words


class InlinedStep(NamedTuple):
    placed: PlacedStep
    plan: Plan  # of the kernel that it would otherwise call
    on_scalar_unit: bool = False  # though its layout is for lanes
    wider: Shape | None = None  # the range of its result, if that is left partly reduced


def can_inline(field: Field, linked: LinkedProgram) -> bool:
    """Only a spec's arithmetic in Fp: on words, or on digits that both units can multiply.

    The prover cuts inlined code at the values of its formula, which an extension's coefficients
    are not.
    """
    in_lanes = bool(field.layout.lanes) and field.shares_products
    if field.layout.element.limb_ranges and not in_lanes:
        return False
    if linked.formula.is_library or linked.contract.returns:
        return False

    def inlines(offer: Offer) -> bool:
        needs_words = offer.row.on_words and offer.operation not in _IN_LANES_TOO
        return (
            offer.level == field.tower.fp and offer.row.inlines and not (in_lanes and needs_words)
        )

    variables = leaves_of(linked.formula.inputs + linked.formula.outputs)
    offers = (placed.step.does for placed in linked.placed.steps)
    return all(each.type in (field.tower.fp, Scalar.FLAG) for each in variables) and all(
        isinstance(offer, Offer) and inlines(offer) for offer in offers
    )


@dataclass
class _Buffer:
    """What an algorithm takes for an argument's memory."""

    before: Sequence[Value]
    after: dict[int, Value]


class _ForwardingBuilder(Builder):
    """While `buffers` names an argument, its loads and stores touch no memory."""

    buffers: dict[str, _Buffer]

    def load(self, address: Address, bound: int, name: str, kind: Kind = Kind.WORD) -> Value:
        if address.region not in self.buffers:
            return super().load(address, bound, name, kind)
        value = self.buffers[address.region].before[address.offset // address.size]
        if kind is Kind.PAIR:  # the layout knows a digit's range better than its making shows
            value.max = min(value.max, bound)
        return value

    def store(self, address: Address, value: Value, note: str) -> None:
        if address.region not in self.buffers:
            return super().store(address, value, note)
        self.buffers[address.region].after[address.offset // address.size] = value
        return None


def listed_order(linked: LinkedProgram) -> list[PlacedStep]:
    """Return the steps that compute something, in the order that calls would take."""
    return [each for each in linked.placed.steps if each.step.operands != each.step.results]


def longest_path_first(
    linked: LinkedProgram, steps: Sequence[InlinedStep], latency: Callable[[PlacedStep], int]
) -> list[InlinedStep]:
    """Return the steps, by the time from the start of each to the end of the program.

    The listed order keeps few values alive, but may end in a chain that nothing overlaps.
    """
    placed_at = {each.placed.step: each.placed for each in steps}
    remaining: dict[int, int] = {}  # for each value, the longest path through its users
    height: dict[PlacedStep, int] = {}
    for step in reversed(linked.placed.ranged.steps):
        path = max((remaining.get(result, 0) for result in step.results), default=0)
        if placed := placed_at.get(step):
            height[placed] = path = path + latency(placed)
        for operand in step.operands:
            remaining[operand] = max(remaining.get(operand, 0), path)
    return sorted(steps, key=lambda each: -height[each.placed])


def inline_steps(field: Field, linked: LinkedProgram, order: Sequence[InlinedStep]) -> Program:
    return _Inliner(field, linked).run(order)


def lone_step(field: Field, linked: LinkedProgram, step: InlinedStep) -> Program:
    """Return one step's arithmetic, to be timed. Its operands and its results lie nowhere."""
    return _Inliner(field, linked).run_alone(step)


class _Inliner:
    def __init__(self, field: Field, linked: LinkedProgram) -> None:
        self.field, self.linked = field, linked
        self.ranged, self.listed = linked.placed.ranged, linked.placed.ranged.source
        self.narrator = Narrator(self.ranged, field.layout.p, depth=0)
        self.k = _ForwardingBuilder(field.machine)
        self.k.buffers = {}
        self.scalar_unit = ScalarUnit(self.k)
        self.arguments = lowering.argument_words(self.k, linked.contract)
        self.makers = {value: step for step in self.ranged.steps for value in step.results}
        # Each value's limbs, as registers hold them: one to a word, or two to a pair of lanes.
        self.limbs: dict[int, Sequence[Value]] = {}
        self.shapes = dict(self.ranged.shapes)
        self.kind = Kind.PAIR if field.layout.lanes else Kind.WORD
        self.register_bytes = field.layout.element.limb_bytes * (LANES if field.layout.lanes else 1)
        self.registers = field.layout.element.bytes // self.register_bytes  # for one element

    def run(self, order: Sequence[InlinedStep]) -> Program:
        steps = [each.placed.step for each in order]
        for each, step in zip(order, steps):
            if step.results[0] not in self.limbs:
                with self.k.step(str(self.narrator.note(each.placed, cycles=0)), keep=True):
                    self._write_out(each, next((o for o in steps if _swaps(step, o)), None))
        for delivery in self.listed.deliveries:
            name = self.linked.formula.outputs[delivery.output].name
            self._deliver(delivery.value, name, delivery.start * self.registers)
        return self.k.program(self.arguments, lowering.overlaps(self.linked.contract))

    def run_alone(self, inlined: InlinedStep) -> Program:
        step = inlined.placed.step
        for operand in step.operands:
            if isinstance(self.listed.type(operand), Scalar):
                self.limbs[operand] = [Value(Kind.WORD, self.k.ones)]
            else:
                self.limbs[operand] = self._loaded(
                    Address("in", 0, self.field.layout.element.bytes)
                )
        self._write_out(inlined, twin=None)
        for result in step.results:
            self._deliver(result, f"out {result}", 0)
        return self.k.program({})

    def _deliver(self, value: int, name: str, start: int) -> None:
        size = self.register_bytes
        for index, limb in enumerate(self._limbs(value), start):
            store = self.scalar_unit.store if self.scalar_unit.has_made(limb) else self.k.store
            store(Address(name, index * size, size), limb, self._label(name, index))

    def _label(self, name: str, index: int) -> str:
        in_lanes = self.kind is Kind.PAIR
        return f"{name}[{LANES * index},{LANES * index + 1}]" if in_lanes else f"{name}[{index}]"

    def _loaded(self, start: Address, name: str = "") -> list[Value]:
        k, size = self.k, self.register_bytes
        places = (start.at(at, size) for at in range(0, start.size, size))
        return [k.load(at, k.ones, self._label(name, i), self.kind) for i, at in enumerate(places)]

    def _limbs(self, value: int) -> Sequence[Value]:
        if value not in self.limbs:
            self.limbs[value] = self._view(value, self.makers[value])
        return self.limbs[value]

    def _view(self, value: int, step: FieldStep) -> Sequence[Value]:
        """The words of a value that no step computes."""
        k, node, shape = self.k, self.listed.node(value), self.ranged.shapes[value]
        if step.role is NodeKind.JOIN:
            return [limb for operand in step.operands for limb in self._limbs(operand)]
        if step.role is NodeKind.PART:
            first, count = node.start * self.registers, components_of(node.type) * self.registers
            return self._limbs(step.operands[0])[first : first + count]
        name = self.narrator.name(value)
        if step.role is NodeKind.CONSTANT and isinstance(node.type, Scalar):
            return [k.const(node.value[0])]
        if step.role is NodeKind.CONSTANT:
            start = k.constant_data(lowering.encoded(self.field.layout, node.value), name)
        else:
            name = self.linked.formula.inputs[self.listed.graph.inputs.index(value)].name
            start = Address(name, 0, shape.bytes)
        if isinstance(node.type, Scalar):
            return [self.arguments[name]]
        return self._loaded(start, name)

    def _write_out(self, inlined: InlinedStep, twin: FieldStep | None) -> None:
        """Two selections that make an exchange share their work, as `cswap` does."""
        step, plan = inlined.placed.step, inlined.plan
        if inlined.on_scalar_unit and step.operation in PRODUCTS:
            # Side by side with itself it has one sum for each column, and the twin costs nothing.
            step = side_by_side(step, step)
        if step.operation == "mul2":
            plan = replace(plan, fp2=Term("lanes"))
        assert isinstance(step.does, Offer)
        offer = Offer("cswap", step.does.level) if twin else step.does
        results = (*step.results, *twin.results) if twin else step.results
        contract = self._contract(offer, step)
        if inlined.wider:
            out, *others = contract.arguments
            contract = replace(contract, arguments=(replace(out, shape=inlined.wider), *others))
            self.shapes[step.results[0]] = inlined.wider
        inputs = [slot for slot in offer.slots if slot.access != "out"]
        outputs = [slot for slot in offer.slots if slot.access in ("out", "inout")]
        given = {slot.name: self._limbs(value) for slot, value in zip(inputs, step.operands)}
        words = {slot.name: given[slot.name][0] for slot in inputs if slot.access == "value"}
        buffers = {slot.name: _Buffer(given.get(slot.name, ()), {}) for slot in offer.slots}
        self.k.buffers = buffers
        first = len(self.k.code)
        with self.scalar_unit.running() if inlined.on_scalar_unit else nullcontext():
            lowering.write_out(self.k, self.field, contract, plan, words)
        self.k.buffers = {}
        for slot, value in zip(outputs, results):
            stored = buffers[slot.name].after
            self.limbs[value] = [stored[index] for index in sorted(stored)]
            for index, limb in enumerate(self.limbs[value]):
                if limb.const is None and limb.home is None:
                    limb.name = self._label(self.narrator.name(value), index)
        if self.kind is Kind.PAIR and not inlined.on_scalar_unit:
            # Made on demand, a sum for the scalar unit would wait behind the lanes' next product.
            made = {limb for value in results for limb in self.limbs[value]}
            for ins in self.k.code[first:]:
                if ins.placement is Placement.ON_DEMAND and made.intersection(ins.outs):
                    ins.placement = Placement.AS_WRITTEN

    def _contract(self, offer: Offer, step: FieldStep) -> Contract:
        """Each step is built for its own operands, which may be narrower than its kernel's."""
        shapes = [self.shapes[operand] for operand in step.operands]
        return catalog.contract_of(self.field, offer, KernelSpec(offer.name), shapes)


def _swaps(one: FieldStep, other: FieldStep) -> bool:
    if not one.operation == other.operation == "select":
        return False
    a, b, flag = one.operands
    return other.operands == (b, a, flag)
