"""What a user asks of `sike` or `kat`, and the scheme and the fields' specs that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from limbforge.gen.dsl.formulas.reader import read_definitions
from limbforge.gen.dsl.layers import SpecFile, options_layer, read_targets
from limbforge.gen.dsl.request import SPECS, Request, shipped
from limbforge.gen.dsl.resolve import resolve
from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.spec import KernelSpec, Spec, Term
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import Place, SpecError
from limbforge.reading.text import Source
from limbforge.sike import sets
from limbforge.sike.scheme import FIELD, Scheme, on_a_core, with_affine_isogenies
from limbforge.sike.strategy import Strategy, points_held

PROJECTIVE, AFFINE = "projective", "affine"
_DEGREE_2_FORMULAS = ("make2", "push2")


@dataclass(frozen=True, kw_only=True)
class Order:
    target: str
    name: str | None = None  # of a set; or else
    prime: str | None = None
    core: str | None = None
    settings: tuple[str, ...] = ()  # as "range=canonical"
    effort: str | None = None
    strategy_a: Strategy | None = None  # None: optimal for the core
    strategy_b: Strategy | None = None
    isogenies: str = PROJECTIVE  # or AFFINE

    @cached_property
    def scheme(self) -> Scheme:
        if self.name is not None:
            scheme = sets.by_name(self.name)
        else:
            scheme = sets.by_prime(self._resolve(None, self.prime or "").prime)
        self._check_strategies(scheme)
        if self.is_for_hardware:
            return self._for_hardware(scheme)
        if self.isogenies != AFFINE:
            return scheme
        if scheme.fixed_strategy_b:  # the known answers show how the points are scaled
            cause = f"the ciphertexts of {scheme.name} depend on the projective formulas"
            raise SpecError(
                cause, Place("--isogenies"), "leave this option out, or use a plain set"
            )
        return with_affine_isogenies(scheme)

    @property
    def is_for_hardware(self) -> bool:
        return TARGETS[read_targets(Source("--target", self.target).whole())[0]].is_hardware

    def _for_hardware(self, scheme: Scheme) -> Scheme:
        if scheme.extra_fields:
            cause = f"{scheme.name} needs arithmetic on the host, which a core does not have"
            raise SpecError(cause, Place("--target"), "use a plain set, or an Arm target")
        if self.isogenies == AFFINE:
            cause = "a core inverts by a power, which would make affine isogenies far too slow"
            raise SpecError(cause, Place("--isogenies"), "leave this option out")
        return on_a_core(scheme)

    def specs(self) -> list[Spec]:
        """The field of the curves, then any others; each with only what the runtime calls."""
        scheme, parameters = self.scheme, self.scheme.parameters
        spec = self._resolve(_shipped_spec(parameters.prime), parameters.prime_text)
        is_small = spec.platform.is_small
        by_name = {
            formula.name: formula
            for file in scheme.formula_files
            for formula in _read_formulas(file, spec.prime, is_small=is_small)
        }
        formulas = [*by_name.values()]
        if parameters.e2 % 2 == 0:
            formulas = [formula for formula in formulas if formula.name not in _DEGREE_2_FORMULAS]
        if TARGETS[spec.target].is_microcontroller or is_small:
            # A fused product would add a quarter to the flash, for 0.2% of the time.
            formulas = [replace(formula, compact=True) for formula in formulas]
        kernels = tuple(map(KernelSpec, scheme.kernels))
        extras = (
            Spec(
                field.name,
                field.modulus,
                field.modulus_text,
                spec.target,
                spec.core,
                layout=Term("saturated"),
                fpu=spec.fpu,
                platform=spec.platform,
                effort=0,
                kernels=field.kernels,
            )
            for field in scheme.extra_fields
        )
        return [replace(spec, name=FIELD, kernels=kernels, formulas=tuple(formulas)), *extras]

    def _resolve(self, spec: str | None, prime: str) -> Spec:
        settings = [("--set", setting) for setting in self.settings]
        layer = options_layer(settings)
        if fixed := [*sorted(layer.settings.keys() & {"prime", "name", "kernels"}), *layer.kernels]:
            cause = f"the SIKE runtime decides '{fixed[0]}' itself"
            raise SpecError(cause, Place("--set"), "leave this setting out")
        named = (("--prime", prime), ("--core", self.core), ("--effort", self.effort))
        options = (*((key, value) for key, value in named if value is not None), *settings)
        first, *others = resolve(Request(spec, None, (self.target,), options))
        if others:
            raise SpecError("a SIKE build is for one target", Place("--target"), "name only one")
        return first

    def _check_strategies(self, scheme: Scheme) -> None:
        if scheme.fixed_strategy_b and self.strategy_b not in (None, scheme.fixed_strategy_b):
            cause = f"the ciphertexts of {scheme.name} depend on its own strategy"
            raise SpecError(cause, Place("--strategy-b"), "leave this option out")
        for option, strategy, steps in (
            ("--strategy-a", self.strategy_a, scheme.parameters.e2 // 2),
            ("--strategy-b", self.strategy_b, scheme.parameters.e3),
        ):
            try:
                if strategy is not None:
                    points_held(strategy, steps)
            except ValueError as error:
                raise SpecError(str(error), Place(option)) from None


def _read_formulas(file: str, prime: int, *, is_small: bool) -> tuple[TypedFormula, ...]:
    definitions = SpecFile.parse(Source.read(SPECS / "formulas" / file)).definitions
    return read_definitions(definitions, prime, {}, is_small=is_small).formulas


def _shipped_spec(prime: int) -> str | None:
    """The name of this prime's own spec, whose pins spare a search."""
    name = f"p{prime.bit_length()}"
    return name if name in shipped(SPECS) and resolve(Request(name))[0].prime == prime else None
