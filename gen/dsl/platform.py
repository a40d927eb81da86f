"""The keys that fit the output to a platform. A target that one does not concern ignores it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from limbforge.gen.dsl import values
from limbforge.gen.model.platform import DISTINCT_SUFFIX, Platform
from limbforge.gen.targets import TARGETS
from limbforge.reading.text import Span

MAX_WAIT_STATES = 15
MAX_MULTIPLIERS = 8  # the memory's two ports cannot keep more of them busy

KeyReader = Callable[[Span], dict[str, Any]]  # gives the fields of `Platform` that a key sets


def _one_of(key: str, field: str, meanings: Mapping[str, object]) -> KeyReader:
    return lambda span: {field: meanings[values.choice(span, f"value of {key}", meanings)]}


def _number(key: str, least: int, most: int, fix: str) -> KeyReader:
    def read(span: Span) -> dict[str, Any]:
        if span.text not in map(str, range(least, most + 1)):
            raise span.error(f"{key} is a number from {least} to {most}, not {span}", fix)
        return {key: int(span.text)}

    return read


PLATFORM_KEYS: dict[str, KeyReader] = {
    "file_names": _one_of("file_names", "c_suffix", {"same": "", "distinct": DISTINCT_SUFFIX}),
    "execute_only": _one_of("execute_only", "execute_only", {"no": False, "yes": True}),
    "visibility": _one_of("visibility", "hides_symbols", {"default": False, "hidden": True}),
    "r9": _one_of("r9", "reserves_r9", {"free": False, "reserved": True}),
    "fallback": _one_of("fallback", "has_fallback", {"none": False, "c": True}),
    "optimize": _one_of("optimize", "is_small", {"speed": False, "size": True}),
    "wait_states": _number("wait_states", 0, MAX_WAIT_STATES, "an STM32F4 at 168 MHz has 5"),
    "multipliers": _number("multipliers", 1, MAX_MULTIPLIERS, "the default is 3"),
}


def read_platform(given: Mapping[str, Span], target: str) -> Platform:
    fields: dict[str, Any] = {}
    for key, read in PLATFORM_KEYS.items():
        if key in given:
            fields |= read(given[key])
    if fields.get("is_small") and TARGETS[target].isa is None:
        fix = "put the key in the block of each Arm target, or leave this target out"
        raise given["optimize"].error(f"optimize = size is for assembly, and {target} is not", fix)
    if not TARGETS[target].is_microcontroller:
        fields.pop("wait_states", None)
    if not TARGETS[target].is_hardware:
        fields.pop("multipliers", None)
    return Platform(**fields)
