"""The routines that SIKE's phases are made of, and the cells that they share.

The multiples of a kernel lie on a stack, above any points that are carried to the public key. A
routine finds its part of the stack through the window that each call sets.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from limbforge.gen.hardware.cells import CellSpace, CoreCell, Wire
from limbforge.gen.hardware.routines import Microroutine
from limbforge.gen.hardware.tracing import Routines, RoutineTracer, Wires, name_wires
from limbforge.gen.hardware.units import Opcode
from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.towers import FieldLevel
from limbforge.gen.program.graph import Gate
from limbforge.gen.program.offers import Offer
from limbforge.sike.parameters import STARTING_A, Basis

FP2, POINT = 2, 4  # cells
BASIS_POINTS = 3


def _fixed(first: int, count: int) -> list[CoreCell]:
    return [CoreCell(CellSpace.FIXED, first + offset) for offset in range(count)]


SECRET = _fixed(0, 1)  # the bits that the ladder has not used yet
BYTES = _fixed(1, BASIS_POINTS * FP2)  # the other side's public key, and then the result
_SWAPPED = _fixed(7, 1)
_A24 = _fixed(8, FP2)
_CURVE = _fixed(10, 2 * FP2)
_STEP = _fixed(14, 3 * FP2)  # what carries a point to the codomain
_LADDER = _fixed(20, 3 * POINT)  # P, Q and P - Q at first
STACK = 32


def _window(first_point: int, points: int) -> list[CoreCell]:
    cells = range(first_point * POINT, (first_point + points) * POINT)
    return [CoreCell(CellSpace.WINDOW, offset) for offset in cells]


def _pieces(wires: Wires, size: int) -> list[Wires]:
    return [wires[start : start + size] for start in range(0, len(wires), size)]


class IsogenyFormulas(NamedTuple):
    """The names of one degree's formulas."""

    multiply: str
    make: str
    push: str
    constants: int  # elements of Fp2 that `make` gives to `push`


DEGREE_2 = IsogenyFormulas("times2", "make2", "push2", constants=2)
DEGREE_3 = IsogenyFormulas("triple", "make3", "push3", constants=2)
DEGREE_4 = IsogenyFormulas("times4", "make4", "push4", constants=3)


class StepRoutines:
    """Builds each routine once."""

    def __init__(
        self, routines: Routines, formulas: Mapping[str, TypedFormula], fp2: FieldLevel
    ) -> None:
        self._routines, self._formulas, self._fp2 = routines, formulas, fp2
        self.multiply = cache(self._multiply)
        self.step = cache(self._step)
        self.push = cache(self._push)

    # The ladder

    def begin_public_key(self, own: Basis, other: Basis) -> Microroutine:
        tracer = self._routines.tracer("the starting curve")

        def constants(basis: Basis) -> list[Wires]:
            return [[tracer.element(x.re), tracer.element(x.im)] for x in basis]

        a = [tracer.element(STARTING_A), tracer.element(0)]
        carried = _affine_points(tracer, constants(other))
        return self._begin(tracer, constants(own), a, carried)

    def begin_shared_secret(self) -> Microroutine:
        tracer = self._routines.tracer("the curve of a public key")
        decode = Offer("from_bytes", self._fp2)
        strings = _pieces(_read(tracer, BYTES, "key"), FP2)
        basis = [tracer.operation(decode, string)[0] for string in strings]
        (a,) = tracer.formula(self._formulas["a_through"], *basis)
        return self._begin(tracer, basis, a, carried=[])

    def _begin(
        self, tracer: RoutineTracer, basis: Sequence[Wires], a: Wires, carried: Wires
    ) -> Microroutine:
        curve = tracer.formula(self._formulas["curve_of"], a)
        values = [*curve, _affine_points(tracer, basis), [tracer.builder.constant(0)], carried]
        cells = [*_CURVE, *_A24, *_LADDER, *_SWAPPED, *_fixed(STACK, len(carried))]
        return _finish(tracer, values, cells)

    def rung(self) -> Microroutine:
        tracer = self._routines.tracer("a step of the ladder")
        (secret,), (swapped,) = _read(tracer, SECRET, "secret"), _read(tracer, _SWAPPED, "swapped")
        points = _pieces(_read(tracer, _LADDER, "points"), POINT)
        bit = tracer.gate(Gate.AND, tracer.builder.constant(1), secret)
        swap = tracer.gate(Gate.XOR, bit, swapped)
        moved = tracer.formula(self._formulas["rung"], *points, _read(tracer, _A24, "a24"), [swap])
        rest = tracer.builder.operate(Opcode.SHIFT, secret)
        return _finish(tracer, [*moved, [rest, bit]], [*_LADDER, *SECRET, *_SWAPPED])

    def end_ladder(self) -> Microroutine:
        """Puts the kernel at the window."""
        tracer = self._routines.tracer("the end of the ladder")
        stays, _, moves = _pieces(_read(tracer, _LADDER, "points"), POINT)
        swapped = _read(tracer, _SWAPPED, "swapped")
        kernel = tracer.operation(Offer("select", self._fp2), stays, moves, swapped)
        return _finish(tracer, kernel, _window(0, 1))

    # The walk

    def _multiply(self, family: IsogenyFormulas, *, in_place: bool) -> Microroutine:
        """Multiplies the point at the window by the degree, into that place or the next."""
        tracer = self._routines.tracer(family.multiply + (", in place" if in_place else ""))
        point, curve = _read(tracer, _window(0, 1), "point"), _read(tracer, _CURVE, "curve")
        operands = _pieces([*point, *curve], FP2)
        multiple = tracer.formula(self._formulas[family.multiply], *operands)
        return _finish(tracer, multiple, _window(0 if in_place else 1, 1))

    def _step(self, family: IsogenyFormulas, points: int) -> Microroutine:
        """Takes the step whose kernel lies above these points, and pushes them through it."""
        tracer = self._routines.tracer(f"{family.make}, and {family.push} of {points}")
        kernel = _pieces(_read(tracer, _window(points, 1), "kernel"), FP2)
        plus, minus, *constants = tracer.formula(self._formulas[family.make], *kernel)
        pushed = self._pushed(tracer, family, points, constants)
        cells = [*_CURVE, *_STEP[: FP2 * family.constants], *_window(0, points)]
        return _finish(tracer, [plus, minus, *constants, *pushed], cells)

    def _push(self, family: IsogenyFormulas, points: int) -> Microroutine:
        tracer = self._routines.tracer(f"{family.push} of {points}")
        constants = _pieces(_read(tracer, _STEP[: FP2 * family.constants], "k"), FP2)
        return _finish(tracer, self._pushed(tracer, family, points, constants), _window(0, points))

    def _pushed(
        self,
        tracer: RoutineTracer,
        family: IsogenyFormulas,
        points: int,
        constants: Sequence[Wires],
    ) -> list[Wires]:
        pushed = []
        for point in _pieces(_read(tracer, _window(0, points), "points"), POINT):
            pushed += tracer.formula(self._formulas[family.push], *_pieces(point, FP2), *constants)
        return pushed

    # The results

    def end_public_key(self) -> Microroutine:
        tracer = self._routines.tracer("the public key")
        points = _pieces(_read(tracer, _fixed(STACK, BASIS_POINTS * POINT), "points"), POINT)
        return self._end(tracer, tracer.formula(self._formulas["affine"], *points))

    def end_shared_secret(self) -> Microroutine:
        tracer = self._routines.tracer("the j-invariant")
        curve = _pieces(_read(tracer, _CURVE, "curve"), FP2)
        return self._end(tracer, tracer.formula(self._formulas["j_invariant"], *curve))

    def _end(self, tracer: RoutineTracer, results: Sequence[Wires]) -> Microroutine:
        strings = [tracer.operation(Offer("to_bytes", self._fp2), each)[0] for each in results]
        return _finish(tracer, strings, BYTES[: FP2 * len(results)])


def _read(tracer: RoutineTracer, cells: Sequence[CoreCell], name: str) -> Wires:
    wires = tracer.builder.inputs(cells)
    name_wires(wires, name)
    return wires


def _finish(
    tracer: RoutineTracer, values: Sequence[Wires], cells: Sequence[CoreCell]
) -> Microroutine:
    return tracer.builder.finish([wire for value in values for wire in value], cells)


def _affine_points(tracer: RoutineTracer, xs: Sequence[Wires]) -> list[Wire]:
    return [wire for x in xs for wire in (*x, tracer.element(1), tracer.element(0))]
