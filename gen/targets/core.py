"""A core is data: its issue width, its ports, and the timing of each class of instruction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

# A table may leave out a class that its core times like another.
SAME_AS = {
    "alu_shifted": "alu",
    "alu_flags": "alu",
    "mul_low": "mul",
    "mul_high": "mul",
    "mul_add2": "mul",
    "load_constant": "load",
    "cache": "alu",
    "save": "store",
    "restore": "load",
    "valu_wide": "valu",
    "vshift_wide": "vshift",
    "vsra_wide": "vsra",
    "vmul": "vmlal",
    "vqdmlal": "vmlal",
}
MULTIPLIES = {"mul", "mul_short", "mul_low", "mul_high", "mul_add2", "vmul", "vmlal", "vqdmlal"}


@dataclass(frozen=True)
class Timing:
    ports: str  # it runs on any one of these; a letter each
    latency: int
    busy: int = 1  # cycles until its port takes another instruction
    accumulate: int | None = None  # latency into the accumulator of another of its class
    slots: int = 1  # of the core's issue width
    estimate: bool = False  # no published figure: inferred from a relative or from measurements


Estimate = partial(Timing, estimate=True)


@dataclass(frozen=True)
class CoreModel:
    name: str
    width: int  # instructions a cycle
    window: int  # instructions in flight on an out-of-order core; 0 if it issues in order
    timings: Mapping[str, Timing]
    sources: str
    address_delay: int = 0  # extra latency of a value that becomes an address
    store_slack: int = 0  # cycles by which the value that a store writes may come late
    pairs_only_wide: bool = False  # 16-bit encodings upset its dual issue
    wait_states: int = 0  # of the flash that it runs from
    saves_bytes: bool = False  # a short encoding is worth a cycle
    runs_from_cache: bool = False  # the code is a loop that waits for flash in its first pass only
    # Other cores that must run its code well, each with its weight out of 1. The rest is its own.
    rivals: tuple[tuple[CoreModel, float], ...] = ()
    # Extra cycles before a class of instruction, by the class before it; "*" is any other.
    gaps: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def timing(self, name: str) -> Timing:
        return self.timings.get(name) or self.timing(SAME_AS[name])
