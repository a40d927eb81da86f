"""From the graph of a field program to the core's operations on single coefficients.

A formula with no loop is written out where it is called, so that its products fill the
multipliers together with its caller's.
"""

from __future__ import annotations

from collections.abc import Sequence

from limbforge.gen.hardware.cells import Wire
from limbforge.gen.hardware.routines import MicroCall, Microroutine, RoutineBuilder
from limbforge.gen.hardware.units import Datapath, Opcode
from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.types import Scalar, ValueType
from limbforge.gen.program.expansion import expand
from limbforge.gen.program.graph import (
    FieldGraph,
    FieldNode,
    Gate,
    Loop,
    NodeKind,
    Subroutine,
    components_of,
)
from limbforge.gen.program.offers import Offer
from limbforge.gen.program.plan import FormulaKey, FormulaLibrary

LONGEST_WRITTEN_OUT = 512  # operations; a longer routine fills the multipliers on its own

Wires = Sequence[Wire]  # the coefficients of one value; a flag or a word has one

# What `RoutineTracer.operation` can do. The library's formulas come down to these.
KERNELS = (
    *("mul", "sqr", "mul_sum", "mul_diff", "mul2", "add", "sub", "neg", "half", "mul_small"),
    *("copy", "select", "cswap", "is_zero", "equal", "is_canonical", "is_canonical_be"),
    *("from_bytes", "from_bytes_be", "to_bytes", "to_bytes_be"),
)


def cells_of(kind: ValueType | None) -> int:
    return 1 if isinstance(kind, Scalar) else components_of(kind)


def name_wires(wires: Wires, name: str) -> None:
    """A value keeps the first name that it is given."""
    for position, wire in enumerate(wires):
        wire.name = wire.name or (name if len(wires) == 1 else f"{name}[{position}]")


class Routines:
    """Builds each formula's routine once. Cells below `first_free` belong to no frame."""

    def __init__(self, datapath: Datapath, library: FormulaLibrary, first_free: int = 0) -> None:
        self.datapath, self.library, self.first_free = datapath, library, first_free
        self._graphs: dict[tuple[FormulaKey, tuple[ValueType, ...]], FieldGraph] = {}
        self._built: dict[FieldGraph, Microroutine] = {}

    def method(self, offer: Offer) -> TypedFormula:
        """The library lists first the way with the fewest sums, among those with few products."""
        return self.library.methods(offer)[0]

    def has_mul_small(self) -> bool:
        return False

    def tracer(self, name: str) -> RoutineTracer:
        return RoutineTracer(self, RoutineBuilder(name, self.datapath, self.first_free))

    def graph(self, formula: TypedFormula) -> FieldGraph:
        key = FormulaKey.of(formula), tuple(each.type for each in formula.inputs)
        if key not in self._graphs:
            self._graphs[key] = expand(formula, self)
        return self._graphs[key]

    def of_formula(self, formula: TypedFormula) -> Microroutine:
        return self.of_graph(self.graph(formula), formula.name, is_loop=False)

    def of_graph(self, graph: FieldGraph, name: str, *, is_loop: bool) -> Microroutine:
        """A loop's body leaves its outputs in the cells of its first inputs."""
        if graph not in self._built:
            tracer = self.tracer(name)
            builder = tracer.builder
            cells = [builder.new_cells(cells_of(graph.nodes[node].type)) for node in graph.inputs]
            results = _joined(tracer.graph(graph, [builder.inputs(each) for each in cells]))
            carried = [cell for each in cells[: len(graph.outputs)] for cell in each]
            outputs = carried if is_loop else builder.new_cells(len(results))
            self._built[graph] = builder.finish(results, outputs)
        return self._built[graph]


def _joined(values: Sequence[Wires]) -> list[Wire]:
    return [wire for value in values for wire in value]


class RoutineTracer:
    """Adds field operations to one routine."""

    def __init__(self, routines: Routines, builder: RoutineBuilder) -> None:
        self.routines, self.builder = routines, builder
        self._form = routines.datapath.form

    def formula(self, formula: TypedFormula, *operands: Wires) -> list[Wires]:
        graph, routine = self.routines.graph(formula), self.routines.of_formula(formula)
        if not routine.calls and routine.words <= LONGEST_WRITTEN_OUT:
            return self.graph(graph, operands, named=not formula.is_library)
        return self._call(MicroCall(routine), graph, operands)

    def graph(
        self, graph: FieldGraph, operands: Sequence[Wires], *, named: bool = True
    ) -> list[Wires]:
        # Only a call and a loop have more than one value.
        values = {node: [wires] for node, wires in zip(graph.inputs, operands, strict=True)}
        for index in sorted(graph.uses()):
            node = graph.nodes[index]
            if node.role is NodeKind.RESULT:
                values[index] = [values[node.operands[0]][node.start]]
            elif node.role is not NodeKind.INPUT:
                values[index] = self._node(node, [values[each][0] for each in node.operands])
            if named and index in graph.names:
                name_wires(values[index][0], graph.names[index])
        return [values[node][0] for node in graph.outputs]

    def _node(self, node: FieldNode, operands: Sequence[Wires]) -> list[Wires]:
        match node.role, node.does:
            case NodeKind.CONSTANT, _ if isinstance(node.type, Scalar):
                return [[self.builder.constant(node.value[0])]]
            case NodeKind.CONSTANT, _:
                return [[self.element(coefficient) for coefficient in node.value]]
            case NodeKind.PART, _:
                return [operands[0][node.start :][: cells_of(node.type)]]
            case NodeKind.JOIN, _:
                return [_joined(operands)]
            case _, Offer() as offer:
                return self.operation(offer, *operands)
            case _, Gate() as gate:
                return [[self.gate(gate, operands[0][0], operands[-1][0])]]
            case _, Subroutine(formula):
                return self.formula(formula, *operands)
        assert isinstance(node.does, Loop)
        body = self.routines.of_graph(node.does.body, "the body of a loop", is_loop=True)
        return self._call(MicroCall(body, node.does.count), node.does.body, operands)

    def _call(self, call: MicroCall, graph: FieldGraph, operands: Sequence[Wires]) -> list[Wires]:
        results = iter(self.builder.call(call, _joined(operands)))
        sizes = [cells_of(graph.nodes[node].type) for node in graph.outputs]
        return [[next(results) for _ in range(size)] for size in sizes]

    def operation(self, offer: Offer, *operands: Wires) -> list[Wires]:
        """Bytes are plain numbers here: their order is the host's business."""
        if not offer.is_kernel:
            return self.formula(self.routines.library.function(offer), *operands)
        level, operate = offer.level, self.builder.operate
        match offer.operation, operands:
            case "mul" | "sqr", _ if level.below:
                method = self.routines.graph(self.routines.method(offer))
                return self.graph(method, operands, named=False)
            case "mul2" | "mul_sum" | "mul_diff", (a, b, c, d):
                mul = Offer("mul", level)
                products = self.operation(mul, a, b) + self.operation(mul, c, d)
                total = {"mul_sum": "add", "mul_diff": "sub"}.get(offer.operation)
                return self.operation(Offer(total, level), *products) if total else products
            case "add", (a, b):
                return [[*map(self._add, a, b)]]
            case "sub", (a, b):
                return [[operate(Opcode.SUBTRACT, x, y) for x, y in zip(a, b)]]
            case "neg", (a,):
                return [[operate(Opcode.SUBTRACT, self.element(0), x) for x in a]]
            case "copy", (a,):
                return [a]
            case "select", (a, b, (flag,)):
                return [[self._select(x, y, flag) for x, y in zip(a, b)]]
            case "cswap", (a, b, (flag,)):
                first = [self._select(x, y, flag) for x, y in zip(a, b)]
                return [first, [self._select(y, x, flag) for x, y in zip(a, b)]]
        return [[self._on_fp(offer.operation, operands[0][0], operands[-1][0])]]

    def _on_fp(self, operation: str, a: Wire, b: Wire) -> Wire:
        operate, p = self.builder.operate, self._form.p
        match operation:
            case "mul" | "sqr":
                return operate(Opcode.MULTIPLY, a, b)
            case "half":
                return operate(Opcode.MULTIPLY, a, self.element((p + 1) // 2))
            case "mul_small":
                factor = self._on_fp("from_bytes", b, b)
                return factor if a is self.element(1) else operate(Opcode.MULTIPLY, a, factor)
            case "from_bytes" | "from_bytes_be":
                r_squared = self.builder.constant(pow(4, self._form.r_bits, p), "R^2")
                return operate(Opcode.MULTIPLY, a, r_squared)
            case "to_bytes" | "to_bytes_be":  # the host's port takes the result below p
                return operate(Opcode.MULTIPLY, a, self.builder.constant(1))
            case "is_zero":
                return operate(Opcode.IS_ZERO, a)
            case "equal":
                return operate(Opcode.IS_ZERO, operate(Opcode.SUBTRACT, a, b))
        assert operation in ("is_canonical", "is_canonical_be")
        return operate(Opcode.IS_BELOW_P, a)

    def element(self, value: int) -> Wire:
        signed = min(value, value - self._form.p, key=abs)
        name = "a constant" if abs(signed) >> 32 else str(signed)
        return self.builder.constant(self._form.montgomery(value), name)

    def _add(self, a: Wire, b: Wire) -> Wire:
        """(x - y) + y is x, which an extension's general square leaves where i^2 = -1."""
        for difference, other in ((a, b), (b, a)):
            if difference.opcode is Opcode.SUBTRACT and difference.operands[1] is other:
                return difference.operands[0]
        return self.builder.operate(Opcode.ADD, a, b)

    def _select(self, a: Wire, b: Wire, flag: Wire) -> Wire:
        operate = self.builder.operate
        kept = operate(Opcode.KEEP_UNLESS, a, flag), operate(Opcode.KEEP_IF, b, flag)
        return operate(Opcode.MERGE, *kept)

    def gate(self, gate: Gate, f: Wire, g: Wire) -> Wire:
        """A flag is 0 or 1 already, since the host makes it so."""
        operate = self.builder.operate
        match gate:
            case Gate.TRUTH:
                return f
            case Gate.AND:
                return operate(Opcode.KEEP_IF, f, g)
            case Gate.OR:
                return operate(Opcode.MERGE, f, operate(Opcode.KEEP_UNLESS, g, f))
        only_f, only_g = operate(Opcode.KEEP_UNLESS, f, g), operate(Opcode.KEEP_UNLESS, g, f)
        return operate(Opcode.MERGE, only_f, only_g)
