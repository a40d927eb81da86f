"""List scheduling of a block's operations on the units, within the memory's two ports.

In each cycle the ports either read one operation's operands or write results. Of the operations
that are ready, the one with the longest way to the block's end goes first.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from limbforge.gen.hardware.cells import Wire
from limbforge.gen.hardware.units import CoreUnit, Datapath, UnitTiming


class Issued(NamedTuple):
    wire: Wire
    read: int  # the cycle, from the block's start
    write: int
    unit: int  # which of its kind


def schedule_block(wires: Sequence[Wire], datapath: Datapath) -> list[Issued]:
    """Return the operations in the order of their reads. Each of `wires` follows what it needs."""
    kinds = [_kind(wire) for wire in wires]
    timings = {kind: datapath.timing(kind) for kind in dict.fromkeys(kinds)}
    successors, waits_for = _dependencies(wires, [timings[kind].latency for kind in kinds])
    height = [0] * len(wires)
    for index in reversed(range(len(wires))):
        onward = (delay + height[later] for later, delay in successors[index])
        height[index] = max(onward, default=timings[kinds[index]].latency)

    earliest = [0] * len(wires)
    coming = [(0, index) for index, needs in enumerate(waits_for) if not needs]
    ready: dict[CoreUnit, list[tuple[int, int]]] = {kind: [] for kind in timings}
    reserved, issued = _Reservations(), list[Issued]()
    for cycle in count():
        if len(issued) == len(wires):
            break
        while coming and coming[0][0] <= cycle:
            _, index = heapq.heappop(coming)
            heapq.heappush(ready[kinds[index]], (-height[index], index))
        choices = [
            (queue[0], unit)
            for kind, queue in ready.items()
            if queue and (unit := reserved.free_unit(kind, timings[kind], cycle)) is not None
        ]
        if not choices:
            continue
        (_, index), unit = min(choices)
        kind = kinds[index]
        heapq.heappop(ready[kind])
        reserved.take(kind, timings[kind], cycle, unit)
        issued.append(Issued(wires[index], cycle, cycle + timings[kind].latency, unit))
        for later, delay in successors[index]:
            earliest[later] = max(earliest[later], cycle + delay)
            waits_for[later] -= 1
            if not waits_for[later]:
                heapq.heappush(coming, (earliest[later], later))
    return issued


def _kind(wire: Wire) -> CoreUnit:
    assert wire.opcode
    return wire.opcode.unit


def _dependencies(
    wires: Sequence[Wire], latencies: Sequence[int]
) -> tuple[list[list[tuple[int, int]]], list[int]]:
    """Return who follows each operation and by how many cycles, and how many each one follows."""
    position = {wire: index for index, wire in enumerate(wires)}
    successors: list[list[tuple[int, int]]] = [[] for _ in wires]
    waits_for = []
    for index, wire in enumerate(wires):
        makers = [position[operand] for operand in wire.operands if operand in position]
        edges = [(maker, latencies[maker] + 1) for maker in makers]
        edges += [(position[reader], 1) for reader in wire.after]
        for earlier, delay in edges:
            successors[earlier].append((index, delay))
        waits_for.append(len(edges))
    return successors, waits_for


class _Reservations:
    def __init__(self) -> None:
        self._writes: defaultdict[int, set[int]] = defaultdict(set)  # the ports, by cycle
        self._free_from: defaultdict[tuple[CoreUnit, int, int], int] = defaultdict(int)

    def free_unit(self, kind: CoreUnit, timing: UnitTiming, cycle: int) -> int | None:
        """A unit's stages turn like a wheel, and an operation takes the one at the entrance."""
        if self._writes[cycle] or timing.write_port in self._writes[cycle + timing.latency]:
            return None
        stage = cycle % timing.stages
        units = range(timing.units)
        return next((unit for unit in units if self._free_from[kind, unit, stage] <= cycle), None)

    def take(self, kind: CoreUnit, timing: UnitTiming, cycle: int, unit: int) -> None:
        self._writes[cycle + timing.latency].add(timing.write_port)
        self._free_from[kind, unit, cycle % timing.stages] = cycle + timing.busy
