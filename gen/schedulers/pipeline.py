"""Times code on a core's model. Every figure from here is a model reading, not a measurement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from limbforge.gen.targets.core import MULTIPLIES, CoreModel, Timing

CALLS = 3  # back-to-back calls over which an out-of-order core's throughput is read
CYCLES_AHEAD = 1024  # by which the record of a port grows at a time


# Its timing class, its timing, and the operations that it waits for, each with how long. A plain
# tuple, because a search makes millions of them.
MicroOp: TypeAlias = tuple[str, Timing, Sequence[tuple[int, int]]]


class Event(NamedTuple):
    cycle: int
    port: str
    operand_wait: int  # cycles lost because an operand was not ready: read after write
    port_wait: int  # cycles lost to a busy port or bus


@dataclass(frozen=True)
class Timeline:
    records: Sequence[tuple[int, str, int, int]]  # the fields of each event, which few callers read
    latency: int  # one call on an empty pipeline
    cycles: int  # one of many independent calls; the same on an in-order core
    stalls: int  # cycles in which nothing issues, for want of an operand
    flash_stalls: int = 0  # those of its cycles that it waits for flash

    @cached_property
    def events(self) -> list[Event]:
        return [Event(*record) for record in self.records]

    @property
    def score(self) -> float:
        """Callers chain some calls and overlap others, so latency counts too."""
        return self.cycles + (self.latency - self.cycles) / 8


class InOrder:
    def __init__(self, core: CoreModel) -> None:
        self.core, self.gaps = core, core.gaps
        self.cycle, self.slots_left, self.previous = 0, core.width, "*"
        self.free: defaultdict[str, int] = defaultdict(int)

    def earliest(self, name: str, timing: Timing) -> int:
        """Return when an instruction could issue if its operands were ready.

        This and `issue` are the back end's innermost calls, so they avoid `min` and `max`.
        """
        ports, free = timing.ports, self.free
        cycle = free[ports[0]]
        if len(ports) > 1:
            for port in ports:
                if free[port] < cycle:
                    cycle = free[port]
        if cycle <= self.cycle:
            cycle = self.cycle + 1 if timing.slots > self.slots_left else self.cycle
        if name in self.gaps:
            gaps = self.gaps[name]
            cycle += gaps[self.previous if self.previous in gaps else "*"]
        return cycle

    def issue(self, name: str, timing: Timing, cycle: int) -> str:
        if cycle > self.cycle:
            self.cycle, self.slots_left = cycle, self.core.width
        self.slots_left -= timing.slots
        self.previous = name
        for port in timing.ports:
            if self.free[port] <= cycle:
                break
        self.free[port] = cycle + timing.busy
        return port


def simulate(operations: Sequence[MicroOp], core: CoreModel) -> Timeline:
    if not operations:
        return Timeline([], 0, 0, 0)
    return _out_of_order(operations, core) if core.window else _in_order(operations, core)


def independent_cycles(classes: Sequence[str], core: CoreModel) -> int:
    """Return the cycles of instructions that do not wait for each other's results."""
    return simulate([(name, core.timing(name), ()) for name in classes], core).cycles


def multiplier_floor(operations: Sequence[MicroOp]) -> int:
    """Return the cycles for which the busiest multiplier is held: no order can do better."""
    busy: defaultdict[str, int] = defaultdict(int)
    for name, timing, _ in operations:
        if name in MULTIPLIES:
            busy[timing.ports] += timing.busy
    return max((-(-cycles // len(ports)) for ports, cycles in busy.items()), default=0)


def _in_order(operations: Sequence[MicroOp], core: CoreModel) -> Timeline:
    pipeline, issued, records, stalls = InOrder(core), list[int](), [], 0
    for name, timing, before in operations:
        structural, following = pipeline.earliest(name, timing), pipeline.cycle + 1
        cycle = structural
        for source, wait in before:
            if issued[source] + wait > cycle:
                cycle = issued[source] + wait
        port_wait = structural - following if structural > following else 0
        operand_wait = cycle - following - port_wait if cycle > following else 0
        stalls += operand_wait
        issued.append(cycle)
        records.append((cycle, pipeline.issue(name, timing, cycle), operand_wait, port_wait))
    cycles = max(pipeline.free.values())
    return Timeline(records, cycles, cycles, stalls)


def _out_of_order(operations: Sequence[MicroOp], core: CoreModel) -> Timeline:
    """Dispatch in order into a window; issue the oldest first.

    An instruction that several ports can run takes them in turn, with no foresight: it may hold up
    a later one that has no choice.
    """
    width, window = core.width, core.window
    taken: defaultdict[str, bytearray] = defaultdict(bytearray)  # by port: 1 for each busy cycle
    retired, last_retired = [0] * window, 0  # when each slot of the window is free again
    turns: dict[str, str] = {}
    dispatched = 0  # in slots: `width` to a cycle
    finished, records = [], []
    for call in range(CALLS):
        issued: list[int] = []
        for _, timing, before in operations:
            slots, busy = timing.slots, timing.busy
            if retired[slots - 1 - window] * width > dispatched:
                dispatched = retired[slots - 1 - window] * width
            arrival = ready = dispatched // width
            dispatched += slots
            for source, wait in before:
                if issued[source] + wait > ready:
                    ready = issued[source] + wait

            ports = turns.get(timing.ports, timing.ports)
            port, cycle = ports[0], ready
            row = taken[port]
            if busy == 1 and ready < len(row) and not row[ready]:  # by far the commonest case
                row[ready] = 1
            else:
                port, cycle = _take_port(taken, ports, busy, ready)
            if port != ports[-1]:
                turns[timing.ports] = ports.replace(port, "") + port

            issued.append(cycle)
            if cycle + timing.latency >= last_retired:
                last_retired = cycle + timing.latency + 1
            retired += [last_retired] * slots
            if call == 0:
                records.append((cycle, port, ready - arrival, cycle - ready))
        finished.append(last_retired)
        if call == 0:
            rows = (int.from_bytes(row, "little") for row in taken.values())
            idle = max(issued) + 1 - reduce(or_, rows).bit_count()
    steady = -((finished[0] - finished[-1]) // (CALLS - 1))
    return Timeline(records, finished[0], steady, max(idle, 0))


def _take_port(
    taken: defaultdict[str, bytearray], ports: str, busy: int, ready: int
) -> tuple[str, int]:
    """Mark the first of the ports that is free the soonest, and return it with that cycle."""
    port, cycle, gap = "", 0, bytes(busy)
    for each in ports:
        while (start := taken[each].find(gap, ready)) < 0:
            taken[each] += bytes(CYCLES_AHEAD)
        if not port or start < cycle:
            port, cycle = each, start
    taken[port][cycle : cycle + busy] = b"\1" * busy
    return port, cycle
