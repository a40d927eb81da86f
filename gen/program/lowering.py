"""From a field program to the IR.

A kernel is a program of one step, which its operation's algorithm writes out. Any other program's
steps become calls, counted loops and a few instructions on flags.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from limbforge.gen.algorithms.arithmetic import Arithmetic, Job
from limbforge.gen.algorithms.lanes.arithmetic import DigitArithmetic
from limbforge.gen.algorithms.layouts.layout import Layout
from limbforge.gen.algorithms.layouts.unsaturated import Unsaturated
from limbforge.gen.algorithms.looped import kernels as looped
from limbforge.gen.algorithms.words.arithmetic import WordArithmetic
from limbforge.gen.algorithms.words.limbs import UnsaturatedArithmetic
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Address, Callee, Kind, Program, Value
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.formulas import Named
from limbforge.gen.model.spec import Plan
from limbforge.gen.model.towers import FieldValue
from limbforge.gen.model.types import Scalar
from limbforge.gen.program.field import Field
from limbforge.gen.program.graph import Gate, NodeKind
from limbforge.gen.program.linking import CallSite, LinkedProgram
from limbforge.gen.program.notes import Narrator, StepNote
from limbforge.gen.program.operations import OPERATIONS
from limbforge.gen.program.steps import LoopSteps
from limbforge.gen.program.storage import FLAG_BYTES, Area, PlacedProgram, PlacedStep, Residence

FLAG_BITS = 32


def runs_in_lanes(field: Field, contract: Contract) -> bool:
    return bool(field.layout.lanes) and not OPERATIONS[contract.operation].on_words


def build_program(field: Field, contract: Contract, plan: Plan) -> Program:
    """Return a kernel's IR."""
    k = Builder(field.machine)
    arguments = argument_words(k, contract)
    write_out(k, field, contract, plan, arguments)
    return k.program(arguments, overlaps(contract))


def write_out(
    k: Builder, field: Field, contract: Contract, plan: Plan, arguments: dict[str, Value]
) -> None:
    """Add one operation's instructions, by its algorithm."""
    layout = field.layout
    job = Job(k, contract, plan, layout.p, layout.r_bits, arguments)
    if field.platform.is_small and looped.has_loop(contract, layout.p):
        looped.build(job)
        return
    arithmetic: Arithmetic[Any] = WordArithmetic(job)
    if layout.lanes and runs_in_lanes(field, contract):
        arithmetic = DigitArithmetic(job, layout.lanes)
    elif isinstance(layout, Unsaturated):
        arithmetic = UnsaturatedArithmetic(job, layout)
    build = OPERATIONS[contract.operation].build
    assert build
    build(arithmetic)


def encoded(layout: Layout, value: FieldValue) -> bytes:
    """Return an element as it lies in memory."""
    size = layout.element.limb_bytes
    limbs = (limb % (1 << 8 * size) for part in value for limb in layout.encode(part))
    return b"".join(limb.to_bytes(size, "little") for limb in limbs)


def overlaps(contract: Contract) -> frozenset[tuple[str, str, int]]:
    def place(text: str) -> tuple[str, int]:
        name, _, part = text.partition(".")
        return name, contract[name].shape.component_bytes * (part == "im")

    return frozenset(
        (x, y, y_start - x_start)
        for group in contract.aliasing
        for (x, x_start), (y, y_start) in permutations(map(place, group), 2)
    )


def argument_words(k: Builder, contract: Contract) -> dict[str, Value]:
    return {each.name: Value(Kind.WORD, k.ones, name=each.name) for each in contract.arguments}


Operand = Address | Value
Callees = Callable[[PlacedStep], tuple[CallSite, Callee]]


def lower_steps(
    field: Field, linked: LinkedProgram, callees: Callees
) -> tuple[Program, list[StepNote]]:
    """Return a program's IR, and a note on each of its steps."""
    k, contract, formula = Builder(field.machine), linked.contract, linked.formula
    arguments = argument_words(k, contract)

    def outside(variable: Named) -> Operand:
        if isinstance(variable.type, Scalar):
            return arguments.get(variable.name, k.zero)  # a flag that is an output has no argument
        return Address(variable.name, 0, contract[variable.name].shape.bytes)

    inputs, outputs = ([*map(outside, side)] for side in (formula.inputs, formula.outputs))
    frame = (
        k.reserve(linked.placed.frame_bytes, "temporaries") if linked.placed.frame_bytes else None
    )
    lowering = _Lowering(k, field.layout, callees, linked.placed, inputs, outputs, frame)
    for flag in lowering.run().values():
        k.give(k.field(k.negate(flag), 0, FLAG_BITS) if contract.returns_mask else flag)
    return k.program(arguments, overlaps(contract)), lowering.notes


@dataclass
class _Lowering:
    """One list of steps: a program's, or a loop's body."""

    k: Builder
    layout: Layout
    callees: Callees
    placed: PlacedProgram
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    frame: Address | None
    depth: int = 0

    def __post_init__(self) -> None:
        self.listed = self.placed.ranged.source
        self.narrator = Narrator(self.placed.ranged, self.layout.p, self.depth)
        self.notes: list[StepNote] = []
        given = zip(self.listed.graph.inputs, self.inputs)
        self.words = {node: word for node, word in given if isinstance(word, Value)}

    def run(self) -> dict[int, Value]:
        """Return the flags among the outputs, by their position."""
        for placed in self.placed.steps:
            if isinstance(placed.step.does, LoopSteps):
                self._loop(placed, placed.step.does.count)
            elif isinstance(placed.step.does, Gate):
                self._gate(placed, placed.step.does)
            else:
                self._call(placed)
        flags = (
            each for each in self.listed.deliveries if self.listed.type(each.value) is Scalar.FLAG
        )
        return {each.output: self._word(each.value) for each in flags}

    def _word(self, value: int) -> Value:
        node = self.listed.node(value)
        return self.k.const(node.value[0]) if node.role is NodeKind.CONSTANT else self.words[value]

    def _operand(self, value: int, home: Residence | None) -> Operand:
        if home is None:
            return self._word(value)
        if home.area is Area.CONSTANT:
            data = encoded(self.layout, self.listed.node(home.owner).value)
            start: Operand | None = self.k.constant_data(data, self.narrator.name(home.owner))
        elif home.area is Area.FRAME:
            start = self.frame
        else:
            start = (self.inputs if home.area is Area.INPUT else self.outputs)[home.owner]
        assert isinstance(start, Address)
        return start.at(home.offset, home.size)

    def _note(self, placed: PlacedStep, cycles: float = 0) -> str:
        self.notes.append(self.narrator.note(placed, cycles))
        return str(self.notes[-1])

    def _call(self, placed: PlacedStep) -> None:
        step, (site, callee) = placed.step, self.callees(placed)
        passed = dict(zip(site.inputs, map(self._operand, step.operands, placed.operands)))
        results = [(value, home) for value, home in zip(step.results, placed.results) if home]
        passed |= {name: self._operand(*result) for name, result in zip(site.outputs, results)}
        arguments = [passed[argument.name] for argument in site.contract.arguments]
        flag = self.k.call(callee, arguments, self._note(placed, callee.cycles))
        for value, home in zip(step.results, placed.results):
            if home is None:
                assert flag
                flag.name, self.words[value] = self.narrator.name(value), flag

    def _gate(self, placed: PlacedStep, gate: Gate) -> None:
        k, (result,) = self.k, placed.step.results
        first, *others = map(self._word, placed.step.operands)
        with k.step(self._note(placed)):
            if gate is Gate.TRUTH:
                _, borrow = k.sub(k.zero, k.field(first, 0, FLAG_BITS))
                flag = k.field(k.borrow_mask(borrow), 0, 1)
            else:
                flag = {Gate.AND: k.and_, Gate.OR: k.or_, Gate.XOR: k.xor}[gate](first, *others)
        flag.name = flag.name or self.narrator.name(result)
        self.words[result] = flag

    def _loop(self, placed: PlacedStep, count: int) -> None:
        """Elements change where they lie. Flags pass from one round to the next in the frame."""
        k, step, frame, body = self.k, placed.step, self.frame, placed.body
        assert frame and body
        operands = [*map(self._operand, step.operands, placed.operands)]
        flags = [position for position, home in enumerate(placed.results) if home is None]
        slots = {
            position: frame.at(placed.workspace + index * FLAG_BYTES, FLAG_BITS // 8)
            for index, position in enumerate(flags)
        }

        def save(position: int, flag: Operand) -> None:
            assert isinstance(flag, Value)
            k.store(slots[position], flag, self.narrator.name(step.results[position]))

        def restore(position: int) -> Value:
            return k.load(
                slots[position], (1 << FLAG_BITS) - 1, self.narrator.name(step.results[position])
            )

        for position in flags:
            save(position, operands[position])
        inner_frame = frame.at(placed.workspace + len(flags) * FLAG_BYTES, body.frame_bytes)
        with k.repeat(count, self._note(placed)):
            inputs = [restore(at) if at in slots else each for at, each in enumerate(operands)]
            inner = _Lowering(
                k, self.layout, self.callees, body, inputs, operands, inner_frame, self.depth + 1
            )
            for position, flag in inner.run().items():
                save(position, flag)
        self.notes += inner.notes
        self.words |= {step.results[position]: restore(position) for position in flags}
