"""SIKE's four isogeny phases, each as one routine of microcode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from limbforge.gen.dsl.formulas.reader import read_definitions
from limbforge.gen.dsl.layers import SpecFile
from limbforge.gen.dsl.library import Library
from limbforge.gen.dsl.request import SPECS
from limbforge.gen.hardware.core import FurtherRoutines
from limbforge.gen.hardware.digits import DigitFormat
from limbforge.gen.hardware.routines import MicroCall, Microroutine
from limbforge.gen.hardware.tracing import Routines
from limbforge.gen.hardware.units import Datapath
from limbforge.gen.model.spec import Spec
from limbforge.reading.text import Source, Span
from limbforge.sike.hardware.steps import (
    BASIS_POINTS,
    DEGREE_2,
    DEGREE_3,
    DEGREE_4,
    POINT,
    STACK,
    IsogenyFormulas,
    StepRoutines,
)
from limbforge.sike.order import Order
from limbforge.sike.strategy import Strategies, Strategy, optimal

# As runtime_c/sidh.h names them.
PHASES = ("public_key_a", "public_key_b", "shared_secret_a", "shared_secret_b")
# Points that go through an isogeny in one block. More would save little, for longer microcode.
PUSHED_TOGETHER = 4

_FORMULA_FILES = ("sike.limb", "sike_core.limb")


class SikePhases:
    def __init__(self, order: Order, spec: Spec) -> None:
        self._scheme, self._parameters = order.scheme, order.scheme.parameters
        definitions: dict[str, list[Span]] = {}
        for file in _FORMULA_FILES:
            parsed = SpecFile.parse(Source.read(SPECS / "formulas" / file))
            for kind, blocks in parsed.definitions.items():
                definitions.setdefault(kind, []).extend(blocks)
        defined = read_definitions(definitions, spec.prime, {}, is_small=False)
        self._formulas = {formula.name: formula for formula in defined.formulas}
        assert spec.tower.complex
        self._fp2 = spec.tower.complex

        # The strategies decide how many cells the stack takes, so they are found on a draft.
        datapath = Datapath(DigitFormat(spec.prime), spec.platform.multipliers)
        draft = StepRoutines(Routines(datapath, Library()), self._formulas, self._fp2)
        self.strategies = Strategies(
            order.strategy_a or _optimal(draft, DEGREE_4, self._parameters.e2 // 2),
            order.strategy_b or _optimal(draft, DEGREE_3, self._parameters.e3),
        )

    @property
    def further_routines(self) -> FurtherRoutines:
        points = BASIS_POINTS + self.strategies.points_held
        return FurtherRoutines(STACK + POINT * points, self._build)

    def _build(self, routines: Routines) -> list[Microroutine]:
        """In the order of `PHASES`."""
        steps = StepRoutines(routines, self._formulas, self._fp2)
        scheme, parameters = self._scheme, self._parameters
        rung, end_ladder = steps.rung(), steps.end_ladder()
        key_a = steps.begin_public_key(scheme.basis_a, scheme.basis_b)
        key_b = steps.begin_public_key(scheme.basis_b, scheme.basis_a)
        any_key, public_key = steps.begin_shared_secret(), steps.end_public_key()
        j_invariant = steps.end_shared_secret()
        side_a = parameters.secret_bits_a, self._walk_a
        side_b = parameters.secret_bits_b, self._walk_b
        plans = (
            (key_a, side_a, BASIS_POINTS, public_key),
            (key_b, side_b, BASIS_POINTS, public_key),
            (any_key, side_a, 0, j_invariant),
            (any_key, side_b, 0, j_invariant),
        )
        phases = []
        for name, (begin, (bits, walk), carried, end) in zip(PHASES, plans):
            builder = routines.tracer(name).builder
            stack = _PointStack(steps, carried)
            ladder = MicroCall(rung, bits), MicroCall(end_ladder, window=stack.place_of(0))
            for call in (MicroCall(begin), *ladder, *walk(stack), MicroCall(end)):
                builder.call(call)
            phases.append(builder.finish([], []))
        return phases

    def _walk_a(self, stack: _PointStack) -> Iterator[MicroCall]:
        e2 = self._parameters.e2
        if e2 % 2:
            yield from stack.multiple(DEGREE_2, held=1, times=e2 - 1)
            yield from stack.step(DEGREE_2, held=2)
        yield from stack.follow(DEGREE_4, self.strategies.a)

    def _walk_b(self, stack: _PointStack) -> Iterator[MicroCall]:
        return stack.follow(DEGREE_3, self.strategies.b)


@dataclass(frozen=True)
class _PointStack:
    """`carried` points, and above them the multiples of the kernel that are held."""

    steps: StepRoutines
    carried: int

    def place_of(self, multiple: int) -> int:
        return STACK + POINT * (self.carried + multiple)

    def multiple(self, family: IsogenyFormulas, held: int, times: int) -> Iterator[MicroCall]:
        """Adds a multiple of the last point."""
        yield MicroCall(self.steps.multiply(family, in_place=False), 1, self.place_of(held - 1))
        if times > 1:
            again = self.steps.multiply(family, in_place=True)
            yield MicroCall(again, times - 1, self.place_of(held))

    def step(self, family: IsogenyFormulas, held: int) -> Iterator[MicroCall]:
        """Spends the last point as a kernel, and pushes all the others."""
        others = self.carried + held - 1
        later_blocks = max(others - 1, 0) // PUSHED_TOGETHER
        later = later_blocks * PUSHED_TOGETHER
        yield MicroCall(self.steps.step(family, others - later), window=STACK + POINT * later)
        for first in range(0, later, PUSHED_TOGETHER):
            yield MicroCall(self.steps.push(family, PUSHED_TOGETHER), window=STACK + POINT * first)

    def follow(self, family: IsogenyFormulas, strategy: Sequence[int]) -> Iterator[MicroCall]:
        """The walk of runtime_c/isogeny.c. It is the same for every key, so it is written out."""
        drops, heights = iter(strategy), [len(strategy) + 1]
        while heights:
            while heights[-1] > 1:
                drop = next(drops)
                yield from self.multiple(family, len(heights), drop)
                heights.append(heights[-1] - drop)
            yield from self.step(family, len(heights))
            heights = [height - 1 for height in heights[:-1]]


def _optimal(steps: StepRoutines, family: IsogenyFormulas, count: int) -> Strategy:
    """Pushes run side by side, so they are cheaper here than in software."""
    push = steps.push(family, PUSHED_TOGETHER).cycles // PUSHED_TOGETHER
    return optimal(count, steps.multiply(family, in_place=False).cycles, push)
