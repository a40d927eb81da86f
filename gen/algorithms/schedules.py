"""The schedules that the language can name, with their parameters, and the check of a term."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from limbforge.gen.algorithms.layouts.layout import NumberForm
from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.model.spec import AUTO, Plan, Spec, Term
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import SpecError
from limbforge.reading.text import suggest

ScheduleRole = Literal["product", "reduction", "fp2"]
DEEPEST = 4  # each level of Karatsuba halves the operands; deeper ones only add work


@dataclass(frozen=True)
class Need:
    """Something that only some targets have."""

    reason: str
    met: Callable[[Capabilities], bool]

    def is_met_on(self, target: str) -> bool:
        record = TARGETS[target]
        return self.met(record.machine(record.cores[record.default_core]))


@dataclass(frozen=True)
class Option:
    name: str
    choices: Sequence[str] = ()  # none: a whole number
    default: int | str = "auto"  # the search picks what is left to `auto`
    on: Literal["words", "lanes", "both"] = "both"
    most: int = 256  # of a whole number; no operand has that many limbs
    left_to_back_end: bool = False  # if it is `auto`, the search leaves it so
    needs: Mapping[str, Need] = field(default_factory=dict)  # of some of its choices

    def applies(self, *, in_lanes: bool) -> bool:
        return self.on in ("both", "lanes" if in_lanes else "words")


@dataclass(frozen=True)
class Schedule:
    name: str
    role: ScheduleRole
    summary: str
    options: tuple[Option, ...] = ()
    parts: tuple[ScheduleRole, ...] = ()  # the schedules that it takes; each has a default
    saturated: bool = False  # it needs, and selects, saturated limbs
    need: Need | None = None
    form: NumberForm = "montgomery"  # of a reduction

    @property
    def targets(self) -> list[str]:
        software = (name for name, target in TARGETS.items() if not target.is_hardware)
        return [name for name in software if not self.need or self.need.is_met_on(name)]


VECTORS = Need("a vector unit", lambda machine: machine.has_vectors)
MUL_ADD2 = Need("a multiply with two addends (UMAAL)", lambda machine: machine.has_mul_add2)
WORD_LANES = Need(
    "vector lanes as wide as a limb",
    lambda machine: machine.has_vectors and machine.word_bits == 32,
)

LONG_WORDS = Need(
    "64-bit limbs and a vector unit",
    lambda machine: machine.has_vectors and machine.word_bits == 64,
)

STRIP_LOOPS = Need(
    "assembly with a multiply with two addends (UMAAL)",
    lambda machine: machine.has_mul_add2 and machine.has_cursors,
)

WIDEST_LOOPED_STRIP = 8  # no machine with UMAAL has the registers for more

_FORMS = ("subtractive", "additive", "refined")
_INTERLEAVED = Option("interleaved", ("yes", "no"))
_BY = Option("by", ("products", "shifts"), on="words")

SCHEDULES = (
    Schedule(
        "operand_scanning",
        "product",
        "a row for each word, or for each strip of words",
        (Option("strip", default=1, on="words"),),
    ),
    Schedule(
        "product_scanning",
        "product",
        "a column at a time (Comba); in lanes, a few",
        (Option("columns", on="lanes"),),
    ),
    Schedule(
        "operand_caching",
        "product",
        "nested bands that hold `row` words in registers",
        (Option("row"), Option("cache", ("fpu", "stack"), left_to_back_end=True)),
        saturated=True,
        need=MUL_ADD2,
    ),
    Schedule(
        "karatsuba", "product", "three half-size products", (Option("form", _FORMS),), ("product",)
    ),
    Schedule(
        "triangle",
        "product",
        "a square's cross products once, doubled, and then its diagonal",
        (
            Option(
                "diagonal",
                ("words", "halves", "lanes"),
                needs={"halves": LONG_WORDS, "lanes": LONG_WORDS},
            ),
        ),
        saturated=True,
    ),
    Schedule(
        "lane_rows",
        "product",
        "a row for each word, with that many `rows` multiplied on the vector unit",
        (Option("rows"),),
        saturated=True,
        need=LONG_WORDS,
    ),
    Schedule(
        "looped",
        "product",
        "a loop whose passes take `strip` rows each, and fit an instruction cache",
        (Option("strip", most=WIDEST_LOOPED_STRIP),),
        saturated=True,
        need=STRIP_LOOPS,
    ),
    Schedule("cos", "product", "cascade operand scanning", saturated=True, need=WORD_LANES),
    Schedule(
        "neon",
        "product",
        "saturated words cut into digits for the vector unit",
        parts=("product",),
        saturated=True,
        need=VECTORS,
    ),
    Schedule(
        "split",
        "product",
        "three sub-products, `vector` of them on the vector unit and the rest on the scalar unit",
        (Option("form", (*_FORMS, "rows")), Option("vector", most=2)),
        ("product", "product"),
        saturated=True,
        need=VECTORS,
    ),
    Schedule("operand_scanning", "reduction", "a row for each quotient word", (_INTERLEAVED,)),
    Schedule("product_scanning", "reduction", "a column at a time", (_INTERLEAVED,)),
    Schedule(
        "hybrid_scanning",
        "reduction",
        "holds `width` quotient words while the modulus streams past",
        (Option("width"), _INTERLEAVED),
    ),
    Schedule(
        "blockwise",
        "reduction",
        "a block of the quotient, then its product with the modulus by any schedule",
        (Option("block"), _INTERLEAVED),
        ("product",),
    ),
    Schedule(
        "looped",
        "reduction",
        "a loop whose passes take `width` quotient words each, and fit an instruction cache",
        (Option("width", most=WIDEST_LOOPED_STRIP),),
        saturated=True,
        need=STRIP_LOOPS,
    ),
    Schedule(
        "shifted",
        "reduction",
        "p + 1 without its trailing zero bits, which may be a word shorter",
        parts=("reduction",),
        saturated=True,
    ),
    Schedule(
        "neon",
        "reduction",
        "saturated words cut into digits for the vector unit",
        parts=("reduction",),
        saturated=True,
        need=VECTORS,
    ),
    Schedule(
        "sparse",
        "reduction",
        "the modulus in signed digits, so that a run of ones costs one subtraction",
        (_BY,),
        saturated=True,
    ),
    Schedule(
        "folding",
        "reduction",
        "R = 1: the high part times what its weight is worth modulo p",
        (_BY, Option("block", on="lanes")),
        form="plain",
    ),
    Schedule("three_products", "fp2", "three products and two reductions"),
    Schedule(
        "both_units",
        "fp2",
        "three products, two in lanes and the shared one on the scalar unit",
        need=LONG_WORDS,
    ),
    Schedule("sums", "fp2", "two sums of two products, with one reduction each"),
    Schedule("lanes", "fp2", "the two sums side by side, a lane each", need=VECTORS),
)

# The schedules that cannot be a part of another.
_OUTERMOST: dict[ScheduleRole, tuple[str, ...]] = {
    "product": ("looped",),
    "reduction": ("looped", "shifted", "neon", "sparse", "folding"),
}

_BY_NAME = {(schedule.role, schedule.name): schedule for schedule in SCHEDULES}


def lookup(term: Term, role: ScheduleRole) -> Schedule:
    return _BY_NAME[role, term.name]


def checked(term: Term, role: ScheduleRole, target: str, depth: int = 0) -> Term:
    """Return the term, with a product that stands for a reduction spelled as `blockwise`."""
    if term == AUTO:
        return term
    if (
        role == "reduction"
        and (role, term.name) not in _BY_NAME
        and ("product", term.name) in _BY_NAME
    ):
        term = Term("blockwise", (term,), place=term.place)
    if (role, term.name) not in _BY_NAME:
        known = [schedule.name for schedule in SCHEDULES if schedule.role == role]
        raise SpecError(f"unknown {role} schedule '{term}'", term.place, suggest(term.name, known))
    schedule = lookup(term, role)
    if schedule.need and target not in schedule.targets:
        raise SpecError(
            f"'{term.name}' needs {schedule.need.reason}, which {target} does not have",
            term.place,
            f"choose another schedule, or one of the targets {', '.join(schedule.targets)}",
        )
    if len(term.parts) > len(schedule.parts):
        cause = f"'{term.name}' takes at most {len(schedule.parts)} other schedules"
        raise SpecError(cause, term.place, "write a parameter as name = value")
    if depth > DEEPEST:
        raise SpecError(f"schedules nest more than {DEEPEST} deep", term.place, "remove a level")
    for name, value in term.options:
        _check_option(term, schedule, name, value, target)
    parts = [checked(*part, target, depth + 1) for part in zip(term.parts, schedule.parts)]
    for part, part_role in zip(parts, schedule.parts):
        stands_alone = part.name in _OUTERMOST[part_role]
        if stands_alone or (term.name == "neon" and needs_saturated(part, part_role)):
            cause = f"'{part}' cannot run inside '{term.name}'"
            raise SpecError(cause, term.place, "use a scanning schedule there")
    return replace(term, parts=tuple(parts))


def _check_option(term: Term, schedule: Schedule, name: str, value: int | str, target: str) -> None:
    options = {option.name: option for option in schedule.options}
    if name not in options:
        fix = suggest(name, list(options)) if options else "it takes none"
        raise SpecError(f"'{term.name}' has no parameter '{name}'", term.place, fix)
    choices, most = options[name].choices, options[name].most
    need = options[name].needs.get(str(value))
    if need and not need.is_met_on(target):
        cause = f"'{name} = {value}' needs {need.reason}, which {target} does not have"
        raise SpecError(cause, term.place, f"leave '{name}' out")
    if value == "auto" or value in (choices or range(1, most + 1)):
        return
    fix = suggest(str(value), choices) if choices else f"use a number from 1 to {most}, or auto"
    raise SpecError(f"'{value}' is no value for '{name}' of '{term.name}'", term.place, fix)


def has_loops(plan: Plan) -> bool:
    return "looped" in (plan.mul.name, plan.reduce.name)


def needs_saturated(term: Term, role: ScheduleRole) -> bool:
    if term == AUTO:
        return False
    schedule = lookup(term, role)
    # In lanes, a block's products join the columns that are in flight: they have no schedule.
    has_own_product = term.name == "blockwise" and any(part != AUTO for part in term.parts)
    inside = any(needs_saturated(*part) for part in zip(term.parts, schedule.parts))
    return schedule.saturated or has_own_product or inside


def checked_spec(spec: Spec) -> Spec:
    def checked_plan(plan: Plan) -> Plan:
        return Plan(
            checked(plan.mul, "product", spec.target),
            checked(plan.reduce, "reduction", spec.target),
            checked(plan.fp2, "fp2", spec.target),
        )

    isa = TARGETS[spec.target].isa
    has_cache = spec.fpu and isa is not None and isa.cache_slots > 0
    for term in (spec.plan.mul, spec.sqr, spec.plan.reduce):
        if term.sets("cache", "fpu") and not has_cache:
            fix = "use cache = stack, or a Cortex-M4 with its FPU"
            raise SpecError("there are no floating-point registers to cache in", term.place, fix)
    return replace(
        spec,
        plan=checked_plan(spec.plan),
        sqr=checked(spec.sqr, "product", spec.target),
        pinned={name: checked_plan(plan) for name, plan in spec.pinned.items()},
    )
