"""A field on a core in one layout, and the layouts that a spec allows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from limbforge.gen.algorithms.layouts.choice import open_layouts
from limbforge.gen.algorithms.layouts.layout import Layout
from limbforge.gen.algorithms.layouts.radix import RADIXES
from limbforge.gen.algorithms.layouts.saturated import Saturated
from limbforge.gen.algorithms.looped.layout import looped_layout
from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.model.platform import Platform
from limbforge.gen.model.spec import Spec
from limbforge.gen.model.towers import FieldTower
from limbforge.gen.targets import TARGETS
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import OutputTarget
from limbforge.reading.errors import SpecError
from limbforge.reading.text import suggest

FEWEST_BITS_FOR_LANES = 128  # below that, moving between units costs more than the products


@dataclass(frozen=True)
class Field:
    name: str
    target: OutputTarget
    core: CoreModel
    fpu: bool
    layout: Layout
    tower: FieldTower
    platform: Platform = Platform()

    @cached_property
    def machine(self) -> Capabilities:
        return self.target.machine(self.core, self.platform)

    @cached_property
    def prefers_lanes(self) -> bool:
        """Does the vector unit multiply more bits a cycle than the scalar unit?"""
        if not self.machine.has_vectors or self.layout.p.bit_length() < FEWEST_BITS_FOR_LANES:
            return False

        def cycles(*classes: str) -> float:
            return sum(t.busy / len(t.ports) for t in map(self.core.timing, classes))

        scalar = cycles("mul_add2") if self.machine.has_mul_add2 else cycles("mul_low", "mul_high")
        return cycles("vmlal") / (2 * RADIXES[1] ** 2) < scalar / self.machine.word_bits**2

    @cached_property
    def shares_products(self) -> bool:
        """Can the scalar unit make whole products of digits, while the lanes make others?

        It must take a product of two digits a cycle, and find issue slots that the lanes leave.
        """
        if not (self.machine.has_vectors and self.machine.slow_multiply):
            return False
        scalar, vector = self.core.timing("mul_short"), self.core.timing("vmlal")
        return scalar.busy <= vector.busy and scalar.slots + vector.slots < self.core.width


def portable_field(field: Field) -> Field:
    """Return the field in the same layout, for C on words of the same size."""
    bits = field.target.word_bits
    target = next(each for each in TARGETS.values() if not each.isa and each.word_bits == bits)
    platform = replace(field.platform, is_small=False, wait_states=0)
    return replace(field, target=target, core=target.cores[target.default_core], platform=platform)


def candidate_fields(spec: Spec) -> list[Field]:
    """Return the field in each layout that the spec leaves open, the likeliest first."""
    target = TARGETS[spec.target]
    if spec.core and spec.core not in target.cores:
        fix = suggest(spec.core, list(target.cores))
        raise SpecError(f"{target.name} has no core '{spec.core}'", spec.places.get("core"), fix)
    core = target.core_for(spec.core, searches=spec.effort > 0)

    def field(layout: Layout) -> Field:
        return Field(spec.name, target, core, spec.fpu, layout, spec.tower, spec.platform)

    if spec.platform.is_small:
        return [field(looped_layout(spec, target.word_bits))]
    # Whether lanes pay depends on the core and on the size of p, which any layout gives.
    probe = field(Saturated(spec.prime, target.word_bits, spec.range, None))
    layouts = open_layouts(spec, probe.machine, prefers_lanes=probe.prefers_lanes)
    return [field(layout) for layout in layouts]
