"""The cycles that a microcontroller waits for its flash, after the STM32F4's (ST's RM0090, 3.5).

The flash gives one line at a time, in one cycle more than its wait states, and reads the next line
ahead. Lines of code and of constants have a cache each. A kernel is read as starting with both
empty, as it does among others that together overflow them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from limbforge.gen.ir.program import Address, is_read_only

LINE_BYTES = 16
CODE_CACHE_BYTES = 1024
DATA_CACHE_LINES = 8
HIDDEN_WAIT_STATES = LINE_BYTES // 4 - 1  # the next line comes while this one's four words run
QUEUE_BYTES = 12  # the core itself fetches three words ahead


class Fetch(NamedTuple):
    size: int  # of an instruction
    cycle: int  # when it would issue from memory with no wait states
    constant: Address | None = None  # what it loads from flash


def starves(wait_states: int) -> bool:
    """Does the flash deliver less than one 32-bit instruction in each cycle?"""
    return wait_states > HIDDEN_WAIT_STATES


def fits_cache(code_bytes: int) -> bool:
    """Code may start anywhere in a line, and two lines past its end are read ahead."""
    return code_bytes + 3 * LINE_BYTES <= CODE_CACHE_BYTES


class RecentCalls:
    """Which callees of straight-line code are still cached. The cache drops its oldest line."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[int, int]] = {}  # footprint and position, the latest last

    def call(self, label: str, footprint: int, position: int) -> bool:
        """Note a call that comes after `position` bytes of its caller. Is the callee cached?"""
        is_cached, since = False, 0
        for other, (size, called_at) in reversed(self._calls.items()):
            since += size
            if other == label:
                is_cached = fits_cache(since + position - called_at)
        self._calls.pop(label, None)
        self._calls[label] = footprint, position
        return is_cached


def constant_lines(addresses: Iterable[Address | None]) -> int:
    """Count the lines of flash that these accesses read."""
    return len({(a.region, a.offset // LINE_BYTES) for a in addresses if a and is_read_only(a)})


def constant_stalls(lines: int, wait_states: int) -> int:
    """Return what a later pass of a loop loses to its constants, which may straddle one more line.

    If they overflow their cache, each line has just been evicted when its turn comes again.
    """
    return (lines + 1) * wait_states if lines + 1 > DATA_CACHE_LINES else 0


def stalls(fetches: Iterable[Fetch], wait_states: int) -> int:
    """Return the cycles that straight-line code loses."""
    arrivals: list[int] = []  # of each line of code that has been asked for
    cached: list[tuple[str, int]] = []  # lines of constants, the latest last
    address = idle_from = lost = 0
    for size, cycle, constant in fetches:
        while len(arrivals) <= (address + QUEUE_BYTES) // LINE_BYTES + 1:
            idle_from = max(idle_from, cycle + lost) + wait_states + 1
            arrivals.append(idle_from)
        address += size
        lost = max(lost, arrivals[(address - 1) // LINE_BYTES] - 1 - cycle)
        if constant:
            line = constant.region, constant.offset // LINE_BYTES
            if line not in cached:
                idle_from = max(idle_from, cycle + lost) + wait_states + 1
                lost += wait_states
            cached = [*(other for other in cached if other != line), line][-DATA_CACHE_LINES:]
    return lost


def streaming_stalls(code_bytes: int, cycles: int, wait_states: int) -> float:
    """Estimate the same for a few instructions, from the rate at which the flash delivers."""
    return max(code_bytes * (wait_states + 1) / LINE_BYTES - cycles, 0) if wait_states else 0
