"""From a request to one checked spec for each target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from limbforge.gen.dsl import values
from limbforge.gen.dsl.formulas.reader import read_definitions
from limbforge.gen.dsl.generators import read_generator
from limbforge.gen.dsl.kernels import Scope, read_constants, read_type_aliases
from limbforge.gen.dsl.layers import (
    Layer,
    Profile,
    SpecFile,
    options_layer,
    read_effort,
    read_fpu,
    read_range,
    read_targets,
)
from limbforge.gen.dsl.pins import fingerprint, read_pins, with_pins
from limbforge.gen.dsl.platform import read_platform
from limbforge.gen.dsl.primes import read_prime, spell_prime
from limbforge.gen.dsl.request import PROFILES, SPECS, LoadedSpec, Request, locate
from limbforge.gen.dsl.selection import chosen_kernels, unused_block
from limbforge.gen.model.spec import AUTO, Plan, Term
from limbforge.gen.model.towers import FieldTower
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import Place, SpecError
from limbforge.reading.integers import evaluate
from limbforge.reading.text import Source, Span

ARM_TARGETS = tuple(name for name, target in TARGETS.items() if target.isa)
MAX_R_EXCESS = 128  # bits by which R may pass the prime


@dataclass(frozen=True)
class Stack:
    """A request's layers, lowest first, with the profile's case for the prime already chosen."""

    prime: int
    file: SpecFile
    profile: Profile | None
    case: tuple[str, Layer]
    options: Layer

    def of_profile(self, target: str) -> Layer:
        if not self.profile:
            return Layer()
        general = self.profile.general.under(self.case[1])
        of_case = self.profile.field_targets.get(self.case[0], {}).get(target, Layer())
        return general.under(self.profile.targets.get(target, Layer())).under(of_case)

    def of_spec(self, target: str) -> Layer:
        return self.file.general.under(self.file.targets.get(target, Layer()))

    def flattened(self, target: str) -> Layer:
        ours, theirs = self.of_spec(target), self.of_profile(target)
        if theirs.kernels:  # the library's functions take the place of the field's own
            ours.kernels.clear()
            ours.settings.pop("kernels", None)
        return ours.under(theirs).under(self.options)


def resolve(request: Request) -> list[LoadedSpec]:
    options = options_layer(request.options)
    spec_path = None if request.spec is None else locate(request.spec, SPECS, "spec")
    file = SpecFile.parse(Source.read(spec_path)) if spec_path else SpecFile()
    general = file.general.under(options)
    if (written := general.get("prime")) is None:
        if spec_path:
            fix = "write 'field NAME { prime = 2^255 - 19 }'"
            raise SpecError("the spec gives no prime", Place(str(spec_path)), fix)
        raise SpecError("no field was given", fix="name a spec, such as p434, or give --prime")
    prime = read_prime(written, general.constant_values())

    profile_path = None if request.profile is None else locate(request.profile, PROFILES, "profile")
    profile = Profile.parse(Source.read(profile_path)) if profile_path else None
    stack = Stack(prime, file, profile, _case(profile, prime), options)
    pins = read_pins(file.pins) | read_pins(profile.pins if profile else ())

    again = Request(
        _findable(spec_path, SPECS),
        _findable(profile_path, PROFILES),
        options=tuple(("--set", setting) for setting in _restated(options, prime)),
    )

    specs = []
    for target in _targets(request, stack):
        spec = _spec(stack, target)
        key = fingerprint(spec)
        if options.get("effort") is None:
            spec = with_pins(spec, pins)
        specs.append(replace(spec, request=replace(again, targets=(target,)), fingerprint=key))
    return specs


def _findable(path: Path | None, shipped: Path) -> str | Path | None:
    """A shipped file by its name, which holds on any machine; any other by its full path."""
    return path and (path.stem if path.parent == shipped else path.absolute())


def _restated(options: Layer, prime: int) -> list[str]:
    """The options in one order and spelling, since the manifest records them."""
    stated = {key: setting.value.text for key, setting in options.settings.items()}
    for name, kernel in options.kernels.items():
        stated |= {f"{name}.{key}": s.value.text for key, s in kernel.settings.items()}
    if "prime" in stated:
        stated["prime"] = spell_prime(prime)
    return [f"{key}={' '.join(value.split())}" for key, value in sorted(stated.items())]


def _case(profile: Profile | None, prime: int) -> tuple[str, Layer]:
    if not profile or not profile.fields:
        return "", Layer()
    known = []
    for label, layer in sorted(profile.fields, key=lambda case: "prime" not in case[1].settings):
        if "prime" not in layer.settings:
            return label, layer
        constants = profile.general.under(layer).constant_values()
        known.append(read_prime(layer.settings["prime"].value, constants))
        if known[-1] == prime:
            return label, layer
    fix = f"it has {', '.join(map(spell_prime, known))}"
    raise profile.heading.error("the profile has no field with this prime", fix)


def _targets(request: Request, stack: Stack) -> list[str]:
    offered = stack.profile.targets if stack.profile else {}
    asked = []
    for text in request.targets:
        span = Source("--target", text).whole()
        asked += read_targets(span)
        if offered and not set(asked) <= set(offered):
            raise span.error("the profile is not for this target", f"it has {', '.join(offered)}")
    if asked:
        return list(dict.fromkeys(asked))
    # A core says which target is meant.
    if (core := stack.file.general.under(stack.options).get("core")) is not None:
        homes = {name: home for home in offered or TARGETS for name in TARGETS[home].cores}
        return [homes[values.choice(core, "core", homes)]]
    if stack.profile and (default := stack.profile.general.get("default_target")) is not None:
        return [values.choice(default, "target", offered or TARGETS)]
    return list(offered or stack.file.targets or ARM_TARGETS)


def _spec(stack: Stack, target: str) -> LoadedSpec:
    layer, prime = stack.flattened(target), stack.prime
    given = {key: setting.value for key, setting in layer.settings.items()}

    def term(key: str) -> Term:
        return values.term(given[key]) if key in given else AUTO

    bits = prime.bit_length()
    name = values.field_name(given["name"]) if "name" in given else f"p{bits}"
    constants = layer.constant_values() | {"p": prime, "bits": bits}
    montgomery_bits = _montgomery_bits(given["r"], constants) if "r" in given else None
    if montgomery_bits is not None:
        constants["r"] = 1 << montgomery_bits
    scope = Scope(constants, {"name": name, "bits": str(bits), "field": stack.case[0] or name})
    foreign = bool(stack.of_profile(target).kernels)
    platform = read_platform(given, target)
    defined = read_definitions(
        {} if foreign else stack.file.definitions,
        prime,
        layer.constant_values(),
        is_small=platform.is_small,
    )
    tower = FieldTower.over(prime, defined.extensions, is_small=platform.is_small)
    symbols = [f"{name}_{formula.name}" for formula in defined.formulas]
    chosen = chosen_kernels(layer, scope, tower, symbols, has_usual=not foreign)
    aliases = read_type_aliases(given["types"], scope) if "types" in given else ()
    taken = {*(kernel.symbol for kernel in chosen.kernels or ()), *dict(aliases)}
    exported = read_constants(given["constants"], scope, taken) if "constants" in given else ()
    replaced = stack.of_spec(target).kernels.values() if foreign else ()
    warnings = [unused_block(block, "the profile's functions take its place") for block in replaced]
    canonical = "range" in given and read_range(given["range"]) == "canonical"
    return LoadedSpec(
        name=name,
        prime=prime,
        prime_text=spell_prime(prime),
        target=target,
        core=_core(given["core"], target) if "core" in given else None,
        range="canonical" if canonical else "lazy",
        layout=term("layout"),
        plan=Plan(term("mul"), term("reduce"), term("fp2")),
        sqr=term("sqr"),
        fpu=_may_use_fpu(given, target),
        platform=platform,
        effort=read_effort(given["effort"]) if "effort" in given else LoadedSpec.effort,
        montgomery_bits=montgomery_bits,
        kernels=chosen.kernels,
        formulas=tuple(
            replace(f, compact=f.compact or platform.is_small) for f in defined.formulas
        ),
        extensions=defined.extensions,
        structs=defined.structs,
        type_aliases=aliases,
        constants=exported,
        generator=read_generator(given["generator"], constants) if "generator" in given else None,
        warnings=(*warnings, *chosen.warnings),
        places={"R" if key == "r" else key: span.place for key, span in given.items()},
    )


def _may_use_fpu(given: Mapping[str, Span], target: str) -> bool:
    """Where the FPU is optional, only a spec that asks for it gets it: by key, or by schedule."""
    isa = TARGETS[target].isa
    if not (isa and isa.cache_slots):
        return True
    if "fpu" in given:
        return read_fpu(given["fpu"])
    schedules = (values.term(given[key]) for key in ("mul", "sqr", "reduce") if key in given)
    return any(schedule.sets("cache", "fpu") for schedule in schedules)


def _core(span: Span, target: str) -> str:
    for home in TARGETS.values():
        if span.text.lower() in set(home.cores) - set(TARGETS[target].cores):
            fix = (
                f"use --target {home.name}, or one of {', '.join(TARGETS[target].cores) or 'none'}"
            )
            raise span.error(f"{span} is not a core of {target}", fix)
    return values.choice(span, f"{target} core", TARGETS[target].cores)


def _montgomery_bits(span: Span, constants: dict[str, int]) -> int | None:
    if values.word(span) == "auto":
        return None
    r, bits = evaluate(span, constants), constants["bits"]
    is_power_above_p = r > constants["p"] and r.bit_count() == 1
    if r != 1 and not (is_power_above_p and r.bit_length() - 1 <= bits + MAX_R_EXCESS):
        cause = f"R must be 1, or a power of two from 2^{bits} to 2^{bits + MAX_R_EXCESS}"
        raise span.error(cause, f"write it as in 'R = 2^{-(-bits // 64) * 64}'")
    return r.bit_length() - 1
