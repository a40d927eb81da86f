"""The layouts that a spec leaves open, from what it names and from the shape of its prime."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress

from limbforge.gen.algorithms import schedules
from limbforge.gen.algorithms.lanes import digits
from limbforge.gen.algorithms.layouts import contenders, sparsity
from limbforge.gen.algorithms.layouts.layout import Layout, NumberForm, ValueRange
from limbforge.gen.algorithms.layouts.radix import RADIXES, Modulus, count_digits
from limbforge.gen.algorithms.layouts.redundant import Redundant
from limbforge.gen.algorithms.layouts.saturated import Saturated
from limbforge.gen.algorithms.layouts.unsaturated import Unsaturated, limb_bits
from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.spec import AUTO, Plan, Spec, Term
from limbforge.reading.errors import SpecError
from limbforge.reading.text import suggest

_FORMS = ("montgomery", "plain")
_LIMB_COUNTS = range(2, 129)
# Each layout's parameters with their values, and how to write it.
_LAYOUTS: dict[str, tuple[dict[str, tuple[int | str, ...]], str]] = {
    "auto": ({}, "write auto alone"),
    "saturated": (
        {"form": _FORMS, "range": ("words",)},
        "write saturated, with form = plain or range = words if you want them",
    ),
    "redundant": (
        {"form": _FORMS, "radix": (*RADIXES, "auto"), "limbs": (*_LIMB_COUNTS,)},
        f"write redundant(radix = N), with N from {RADIXES[-1]} to {RADIXES[0]} or auto; "
        "or redundant(limbs = N)",
    ),
    "unsaturated": (
        {"form": _FORMS, "radix": (*limb_bits(64),), "limbs": (*_LIMB_COUNTS,)},
        f"write unsaturated(radix = N), with N from {limb_bits(32)[0]} to {limb_bits(32)[-1]}, or "
        f"to {limb_bits(64)[-1]} on 64-bit words; or unsaturated(limbs = N)",
    ),
}
MOST_RADIXES = 3  # to fall back on, where a named schedule needs more room in a lane


def open_layouts(spec: Spec, machine: Capabilities, *, prefers_lanes: bool) -> list[Layout]:
    """Return the layouts to choose among; with no search, the likeliest first.

    Any but the last may be unfit.
    """
    term = _checked(spec.layout)
    forms = _forms(spec, machine)
    why_saturated = _why_saturated(spec, machine)
    if term.name == "unsaturated":
        return [_unsaturated(spec, machine, forms[0])]
    if term.name == "redundant":
        if why_saturated:
            fix = "use layout = saturated, or leave the layout out"
            raise SpecError(f"no redundant layout: {why_saturated}", term.place, fix)
        return [*_redundant(spec, forms[0])]
    layouts: list[Layout] = []
    has_lanes = term == AUTO and spec.range == "lazy" and prefers_lanes and not why_saturated
    if has_lanes:
        # Few primes fold in lanes. Those that do need no Montgomery form there.
        is_free = _is_left_open(spec) and not any(_demands(spec))
        in_lanes: list[NumberForm] = ["plain", "montgomery"] if is_free else forms
        for form in in_lanes:
            with suppress(SpecError):
                layouts = layouts or [_redundant(spec, form)[0]]
    names_schedules = spec.plan != Plan() or spec.sqr != AUTO or spec.pinned
    if spec.effort and spec.range == "lazy" and _is_left_open(spec) and not names_schedules:
        if has_lanes and "plain" in forms:
            layouts += contenders.mixed_in_lanes(spec.prime)
        layouts += contenders.on_scalar_unit(spec.prime, machine, forms[0])
    return layouts + [layout for form in forms for layout in _saturated(spec, machine, form)]


def _checked(term: Term) -> Term:
    if term.name not in _LAYOUTS:
        raise SpecError(f"unknown layout '{term}'", term.place, suggest(term.name, list(_LAYOUTS)))
    parameters, fix = _LAYOUTS[term.name]
    if term.parts or any(value not in parameters.get(key, ()) for key, value in term.options):
        raise SpecError(f"unknown layout '{term}'", term.place, fix)
    if {"radix", "limbs"} <= dict(term.options).keys():
        raise SpecError(
            f"'{term}' names a radix and its limbs", term.place, "leave one of them out"
        )
    return term


def _is_left_open(spec: Spec) -> bool:
    """May the representation be chosen? Not if the spec names R, a reduction or its own ranges."""
    has_own_contracts = any(
        kernel.operation or kernel.maxima or kernel.ensures or kernel.multiple is not None
        for kernel in spec.kernels or ()
    )
    names_montgomery = bool(spec.montgomery_bits) or any(
        form == "montgomery" for form, _, _ in _demands(spec)
    )
    return spec.layout == AUTO and not names_montgomery and not has_own_contracts


def _demands(spec: Spec) -> Iterator[tuple[NumberForm, str, Term]]:
    """Yield each form that something in the spec calls for, what that is, and where it stands."""
    for form in ("montgomery", "plain"):
        if spec.layout.sets("form", form):
            yield form, f"'{spec.layout}'", spec.layout
    if "limbs" in dict(spec.layout.options):  # they share the bits of p, with none to spare for R
        yield "plain", f"'{spec.layout}'", spec.layout
    if spec.montgomery_bits is not None:
        is_one = spec.montgomery_bits == 0
        yield (
            "plain" if is_one else "montgomery",
            "R = 1" if is_one else f"R = 2^{spec.montgomery_bits}",
            Term("R", place=spec.places.get("R")),
        )
    for plan in (spec.plan, *spec.pinned.values()):
        if plan.reduce != AUTO:
            yield schedules.lookup(plan.reduce, "reduction").form, f"'{plan.reduce}'", plan.reduce


def _forms(spec: Spec, machine: Capabilities) -> list[NumberForm]:
    demands = {form: (reason, term) for form, reason, term in reversed([*_demands(spec)])}
    if len(demands) > 1:
        (plain, _), (montgomery, term) = demands["plain"], demands["montgomery"]
        cause = f"{plain} is for plain form, but {montgomery} is for Montgomery form"
        raise SpecError(cause, term.place, "leave one of them out")
    if demands or not _is_left_open(spec):
        return [*demands] or ["montgomery"]
    p, bits = spec.prime, machine.word_bits
    modulus = sparsity.near_multiple(p, (1 << bits * count_digits(p, bits)) - 1, bits)
    # Each fold costs a row for each word of c, and leaves as many bits to fold again as c has.
    gap_bits = sparsity.gap(modulus).bit_length() if modulus else p.bit_length()
    if modulus == p and 4 * gap_bits <= p.bit_length():
        return ["plain"]
    if 2 * gap_bits <= p.bit_length() + 2:
        return ["montgomery", "plain"]
    return ["montgomery"]


def _saturated(spec: Spec, machine: Capabilities, form: NumberForm) -> list[Saturated]:
    def layout(values: ValueRange) -> Saturated:
        r_bits = 0 if form == "plain" else spec.montgomery_bits
        return Saturated(spec.prime, machine.word_bits, values, r_bits)

    if spec.layout.sets("range", "words"):
        if spec.range == "canonical":
            cause = f"'{spec.layout}' is a lazy range, but the spec asks for the canonical one"
            raise SpecError(cause, spec.layout.place, "leave one of them out")
        return [layout("words")]
    usual = layout(spec.range)
    if spec.range == "canonical" or not _is_left_open(spec):
        return [usual]
    words = layout("words")
    modulus = sparsity.near_multiple(spec.prime, words.element.max, machine.word_bits)
    only_a_multiple_folds = form == "plain" and modulus not in (None, spec.prime)
    return [usual, words] if usual.is_canonical or only_a_multiple_folds else [usual]


def _unsaturated(spec: Spec, machine: Capabilities, form: NumberForm) -> Unsaturated:
    term = spec.layout
    if reason := _own_ranges(spec):
        raise SpecError(f"no unsaturated layout: {reason}", term.place, "use layout = saturated")
    if not (modulus := _named_limbs(spec, limb_bits(machine.word_bits))):
        raise SpecError("the layout needs a radix", term.place, _LAYOUTS[term.name][1])
    r_bits = 0 if form == "plain" else spec.montgomery_bits
    return Unsaturated(modulus, machine.word_bits, r_bits, lazy=spec.range == "lazy")


def _named_limbs(spec: Spec, widths: Collection[int]) -> Modulus | None:
    """Return p in the limbs that the spec's layout names, if it does."""
    term, bits = spec.layout, spec.prime.bit_length()
    options = dict(term.options)
    if "limbs" in options:
        modulus = Modulus.in_limbs(spec.prime, term.number("limbs"))
    elif options.get("radix", "auto") != "auto":
        modulus = Modulus(spec.prime, term.number("radix"))
    else:
        return None
    if modulus.radix in widths:
        return modulus
    cause = (
        f"'{term}' has limbs of {modulus.radix} bits, but on {spec.target} they may have "
        f"{min(widths)} to {max(widths)}"
    )
    counts = [count for count in _LIMB_COUNTS if -(-bits // count) in widths]
    fix = f"use from {counts[0]} to {counts[-1]} limbs" if counts and modulus.shared_by else None
    raise SpecError(cause, term.place, fix or "use another radix, or layout = saturated")


def _why_saturated(spec: Spec, machine: Capabilities) -> str:
    if not machine.has_vectors:
        return f"{spec.target} has no vector unit"
    for term in (spec.plan.mul, spec.sqr):
        if schedules.needs_saturated(term, "product"):
            return f"'{term}' works on saturated limbs"
    if schedules.needs_saturated(spec.plan.reduce, "reduction"):
        return f"'{spec.plan.reduce}' works on saturated limbs"
    return _own_ranges(spec)


def _own_ranges(spec: Spec) -> str:
    for kernel in spec.kernels or ():
        if kernel.maxima or kernel.multiple is not None:
            return f"the ranges given for '{kernel.name}' are those of saturated limbs"
    return ""


def _redundant(spec: Spec, form: NumberForm) -> list[Redundant]:
    """Return the layout at the radix given; or else the cheapest one whose bounds close.

    A schedule or a kernel that the spec names may need more room in a lane, so smaller radixes
    follow then.
    """
    named = _named_limbs(spec, RADIXES)
    r_bits, lazy = 0 if form == "plain" else spec.montgomery_bits, spec.range == "lazy"
    layouts, reasons = [], []
    for modulus in [named] if named else [Modulus(spec.prime, radix) for radix in RADIXES]:
        try:
            layouts.append(Redundant(modulus, r_bits, lazy=lazy, lane_count=digits.LANES))
        except Unfit as error:
            reasons.append(f"at radix {modulus.radix}, {error}")
        if len(layouts) == MOST_RADIXES:
            break
    if not layouts:
        fix = "leave the radix out, or try another" if named else "use layout = saturated"
        cause = f"the redundant layout does not close: {reasons[0]}"
        raise SpecError(cause, spec.layout.place, fix)
    cheapest = min(layouts[:2], key=lambda layout: layout.digit_products)
    is_named = spec.plan.mul != AUTO or spec.sqr != AUTO or spec.kernels
    return layouts[layouts.index(cheapest) :] if is_named else [cheapest]
