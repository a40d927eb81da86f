"""Layers of settings. Options override a profile, a profile the spec, and a target its field."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from limbforge.gen.dsl import values
from limbforge.gen.dsl.blocks import Setting, SpecBlock, parse_file
from limbforge.gen.dsl.kernels import check_kernel, kernel_names
from limbforge.gen.dsl.platform import PLATFORM_KEYS
from limbforge.gen.targets import TARGETS
from limbforge.reading.integers import evaluate
from limbforge.reading.text import Source, Span

MAX_EFFORT = 3
ANY_OTHER_FIELD = "otherwise"  # the label of a profile's case that needs no prime

_FPU = ("none", "no", "off", "false", "auto", "yes", "on", "true", "fpv4-sp-d16")


def read_fpu(span: Span) -> bool:
    return _FPU.index(values.choice(span, "fpu", _FPU)) >= _FPU.index("auto")


def read_effort(span: Span) -> int:
    return int(values.choice(span, "effort", [str(level) for level in range(MAX_EFFORT + 1)]))


def read_range(span: Span) -> str:
    return values.choice(span, "range", ("lazy", "canonical"))


def read_targets(span: Span) -> list[str]:
    return [values.choice(name, "target", TARGETS) for name in span.split()]


# Values that need no prime are checked where they stand, even if a higher layer overrides them.
_CHECKS: dict[str, Callable[[Span], object]] = {
    "range": read_range,
    "layout": values.term,
    "mul": values.term,
    "sqr": values.term,
    "reduce": values.term,
    "fp2": values.term,
    "fpu": read_fpu,
    "effort": read_effort,
    "kernels": kernel_names,
    **PLATFORM_KEYS,
}
TARGET_KEYS = ("core", *_CHECKS, "r", "types", "constants")
FIELD_KEYS = ("prime", "name", "generator", *TARGET_KEYS)


@dataclass
class Layer:
    settings: dict[str, Setting] = field(default_factory=dict)
    constants: dict[str, Setting] = field(default_factory=dict)
    kernels: dict[str, SpecBlock] = field(default_factory=dict)

    @classmethod
    def of(cls, *blocks: SpecBlock) -> Layer:
        """Blocks of one rank, among which nothing may be said twice."""
        if not blocks:
            return cls()
        merged = SpecBlock("", blocks[0].heading, blocks[0].label)
        kernels: dict[str, SpecBlock] = {}
        for block in blocks:
            for setting in (*block.settings.values(), *block.constants.values()):
                merged.add(setting.key, setting.value)
            for kernel in block.children("kernel"):
                if (name := check_kernel(kernel)) in kernels:
                    raise kernel.label.error(f"duplicate kernel {kernel.label}", "merge the blocks")
                kernels[name] = kernel
        for key, setting in merged.settings.items():
            if key in _CHECKS:
                _CHECKS[key](setting.value)
        return cls(merged.settings, merged.constants, kernels)

    def under(self, upper: Layer) -> Layer:
        kernels = dict(self.kernels)
        for name, kernel in upper.kernels.items():
            lower = kernels.get(name, kernel)
            settings = lower.settings | kernel.settings
            kernels[name] = replace(lower, settings=settings, blocks=kernel.blocks or lower.blocks)
        return Layer(self.settings | upper.settings, self.constants | upper.constants, kernels)

    def get(self, key: str) -> Span | None:
        return self.settings[key].value if key in self.settings else None

    def constant_values(self) -> dict[str, int]:
        known: dict[str, int] = {}
        for name, setting in self.constants.items():
            if name in ("p", "r", "bits") or not name.isidentifier():
                raise setting.key.error(f"a constant cannot be called '{name}'", "rename it")
            known[name] = evaluate(setting.value, known)
        return known


def _by_target(blocks: Iterable[SpecBlock]) -> dict[str, Layer]:
    grouped: dict[str, list[SpecBlock]] = {}
    for block in blocks:
        block.allow(TARGET_KEYS, ("kernel",))
        for target in read_targets(block.label):
            grouped.setdefault(target, []).append(block)
    return {target: Layer.of(*group) for target, group in grouped.items()}


@dataclass
class SpecFile:
    general: Layer = field(default_factory=Layer)
    targets: dict[str, Layer] = field(default_factory=dict)
    definitions: Mapping[str, list[Span]] = field(default_factory=dict)
    pins: list[SpecBlock] = field(default_factory=list)

    @classmethod
    def parse(cls, source: Source) -> SpecFile:
        top = parse_file(source)
        for profile in top.children("profile"):
            raise profile.heading.error("this is a profile, not a spec", "pass it with --profile")
        top.allow(
            FIELD_KEYS, ("field", "target", "kernel", "pinned"), constants=True, definitions=True
        )
        fields = top.children("field")
        for extra in fields[1:]:
            raise extra.heading.error("duplicate field block", "give each field a file of its own")
        for block in fields:
            block.allow(FIELD_KEYS, ("kernel",), constants=True)
        general = Layer.of(top, *fields)
        for block in fields:
            if block.label.text:
                general.settings.setdefault("name", Setting(block.label, block.label))
        return cls(
            general, _by_target(top.children("target")), top.definitions, top.children("pinned")
        )


@dataclass
class Profile:
    """Another library's conventions. Its `field` blocks are cases, chosen by their prime."""

    heading: Span
    general: Layer
    fields: list[tuple[str, Layer]]
    targets: dict[str, Layer]
    pins: list[SpecBlock]
    field_targets: dict[str, dict[str, Layer]]  # by a field's label, then by target

    @classmethod
    def parse(cls, source: Source) -> Profile:
        top = parse_file(source)
        if len(top.children("profile")) != 1:
            fix = "write 'profile NAME { ... }' round the settings"
            raise source.whole().error("a profile's file holds exactly one profile block", fix)
        top.allow((), ("profile", "pinned"))
        (block,) = top.children("profile")
        block.allow((*TARGET_KEYS, "default_target"), ("field", "target", "kernel"), constants=True)
        fields, field_targets = [], {}
        for case in block.children("field"):
            case.allow(FIELD_KEYS, ("kernel", "target"), constants=True)
            if case.label.text in field_targets and case.children("target"):
                raise case.heading.error("another field has this label", "rename one of them")
            field_targets[case.label.text] = _by_target(case.children("target"))
            if "prime" not in case.settings and case.label.text != ANY_OTHER_FIELD:
                raise case.heading.error("the field has no prime", "add 'prime = ...'")
            fields.append((case.label.text, Layer.of(case)))
        targets = _by_target(block.children("target"))
        return cls(
            block.heading, Layer.of(block), fields, targets, top.children("pinned"), field_targets
        )


def options_layer(options: Iterable[tuple[str, str]]) -> Layer:
    """`--set KEY=VALUE`, `--set KERNEL.KEY=VALUE`, and `--KEY VALUE` for the commonest keys."""
    nowhere = Source("the command line", "").whole()
    block = SpecBlock("", nowhere, nowhere)
    kernels: dict[str, SpecBlock] = {}
    for option, text in options:
        value = Source(option, text).whole()
        key = Source(option, option.lstrip("-")).whole()
        if option == "--set":
            if (equals := value.text.find("=")) < 0:
                raise value.error("expected KEY=VALUE", "write it as in --set range=canonical")
            key, value = value.part(0, equals).strip(), value.part(equals + 1, len(value.text))
        *kernel, key = key.split(".")
        if kernel:
            label = Span(key.source, kernel[0].start, kernel[-1].end)
            kernels.setdefault(values.word(label), SpecBlock("kernel", label, label)).add(
                key, value
            )
        else:
            block.add(key, value)
    block.blocks += kernels.values()
    block.allow(FIELD_KEYS, ("kernel",))
    return Layer.of(block)
