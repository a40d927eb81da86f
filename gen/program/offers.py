"""The functions that a field offers, by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from limbforge.gen.model.spec import KernelSpec
from limbforge.gen.model.towers import FieldLevel, FieldTower
from limbforge.gen.program.operations import OPERATIONS, OperationRow, Slot
from limbforge.reading.errors import SpecError
from limbforge.reading.text import suggest

MAX_TERMS = 4  # of a sum of multiples
MAX_FACTOR = (1 << 32) - 1


class Offer(NamedTuple):
    """An operation on one level of the tower."""

    operation: str
    level: FieldLevel
    factors: tuple[int, ...] = ()  # of a sum of multiples

    @property
    def name(self) -> str:
        """Such as `fp2_mul`; or `sum_3_m1`, for 3a - b."""
        factors = (f"m{-factor}" if factor < 0 else str(factor) for factor in self.factors)
        return "_".join(
            [*([self.level.name] if self.level.below else []), self.operation, *factors]
        )

    @property
    def slots(self) -> tuple[Slot, ...]:
        return self.row.slots[: 1 + len(self.factors)] if self.factors else self.row.slots

    @property
    def row(self) -> OperationRow:
        return OPERATIONS[self.operation]

    @property
    def is_kernel(self) -> bool:
        """Else it is a formula of the library, or is written in C."""
        return self.row.has_kernel(self.level)

    @property
    def level_of_calls(self) -> FieldLevel:
        """Where the functions work that it calls from C."""
        *_, fp = self.level.downwards()
        return fp if self.row.in_c and self.row.in_c.on_coefficients else self.level


# A function of Fp, or of Fp2 with i^2 = -1, comes with these functions of Fp. Programs link with
# them although their specs name only the first, so the lists stay, whatever the library calls.
_POWER = ("mul", "sqr", "copy")
_FP_COMPANIONS = {
    "set_small": ("mul_small",),
    "inv": _POWER,
    "is_square": (*_POWER, "equal"),
    "sqrt": (*_POWER, "equal"),
}
_COMPLEX_COMPANIONS = {
    **{name: (name,) for name in ("half", "mul_small", "select", "cswap", "is_zero", "equal")},
    **{name: (name,) for name in ("from_bytes", "to_bytes", "set_small", "copy")},
    "conj": ("copy", "neg"),
    "inv": ("mul", "sqr", "add", "neg", "inv"),
    "is_square": ("sqr", "add", "is_square"),
    "sqrt": ("mul", "sqr", "add", "neg", "half", "select", "is_zero", "equal", "copy", "sqrt"),
}


@cache
def offers(tower: FieldTower) -> Mapping[str, Offer]:
    """Return all that a kernel block's `operation` can name."""
    every = (Offer(operation, level) for level in tower.levels for operation in OPERATIONS)
    return {offer.name: offer for offer in every if offer.row.offered_on.has(offer.level)}


def known_kernels(tower: FieldTower) -> list[str]:
    """Return every name that needs no `operation`."""
    return [name for name, offer in offers(tower).items() if offer.row.has_name]


def whole_field(tower: FieldTower) -> tuple[str, ...]:
    """Return the names of the functions that a spec gets unless it chooses."""
    return tuple(
        name
        for name, offer in offers(tower).items()
        if offer.row.usual_on.has(offer.level, is_declared=tower.is_declared)
    )


def usual_kernels(tower: FieldTower, field_name: str, symbols: Iterable[str]) -> list[KernelSpec]:
    """Return the whole field, less the functions that yield to these symbols of the spec's own."""
    taken = set(symbols)
    return [
        KernelSpec(name)
        for name in whole_field(tower)
        if not (offers(tower)[name].row.yields and f"{field_name}_{name}" in taken)
    ]


def offer_for(tower: FieldTower, kernel: KernelSpec) -> Offer:
    wanted = kernel.operation or kernel.name
    known = list(offers(tower)) if kernel.operation else known_kernels(tower)
    if wanted in known:
        return offers(tower)[wanted]
    with_fp2 = offers(FieldTower.over(3))
    if wanted in with_fp2 and not any(level.name == "fp2" for level in tower.levels):
        cause = f"'{wanted}' needs p = 3 mod 4, so that i^2 = -1 makes a field"
        raise SpecError(cause, kernel.place, "leave it out, or define fp2 by an 'extension' line")
    what = "operation" if kernel.operation else "kernel"
    raise SpecError(f"unknown {what} '{wanted}'", kernel.place, suggest(wanted, known))


def companions(tower: FieldTower, kernel: KernelSpec) -> tuple[str, ...]:
    """Return the names of the functions that come with this one."""
    offer = None if kernel.operation else offers(tower).get(kernel.name)
    if offer is None or not (offer.level.is_complex or offer.level == tower.fp):
        return ()
    if offer.level.is_complex:
        return _COMPLEX_COMPANIONS.get(offer.operation, ())
    selects = offer.operation == "sqrt" and tower.fp.prime % 4 == 1
    return _FP_COMPANIONS.get(offer.operation, ()) + (("select",) if selects else ())


def has_c_file(tower: FieldTower, kernels: Iterable[KernelSpec]) -> bool:
    """Builds name NAME.c wherever a field has more than kernels, even if it holds no code."""
    for kernel in kernels:
        offer = offer_for(tower, kernel)
        is_copy = offer.operation == "copy" and not kernel.operation
        if is_copy or not offer.is_kernel or companions(tower, kernel):
            return True
    return False


def with_companions(tower: FieldTower, kernels: Iterable[KernelSpec]) -> list[KernelSpec]:
    result = list(kernels)
    names = {kernel.name for kernel in result}
    for kernel in result:  # which grows
        for name in companions(tower, kernel):
            if name not in names:
                names.add(name)
                result.append(KernelSpec(name))
    return result
