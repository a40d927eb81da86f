"""Merges the scalar unit's instructions with the vector unit's, so that both are busy at once.

Each unit has its own registers, and its instructions keep their order. So the merge needs hardly
more registers than the baseline did, though it may move an instruction hundreds of places, far
beyond the reach of the list scheduler.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from limbforge.gen.ir.program import Instruction, Kind, Value
from limbforge.gen.schedulers.dependencies import Dependencies
from limbforge.gen.targets.core import CoreModel

REACH = 24  # how many earlier instructions of its unit one may overtake, once scheduled


def merge_units(code: Sequence[Instruction], core: CoreModel) -> list[Instruction]:
    """`code` is one block of selected instructions, before any load or spill is made."""
    graph = Dependencies(code, core, ())
    streams: tuple[list[int], list[int]] = ([], [])
    for at, ins in enumerate(code):
        streams[_is_vector(ins)].append(at)
    issued = _issue_cycles(graph, streams)
    due = [0] * len(code)  # an instruction is due when it, or one that it holds up, could issue
    for stream in streams:
        backwards = stream[::-1]
        for at, cycle in zip(backwards, accumulate((issued[at] for at in backwards), min)):
            due[at] = cycle
    waiting = [stream[::-1] for stream in streams]
    order: dict[int, None] = {}
    while any(waiting):
        ready = (s for s in waiting if s and all(at in order for at, _ in graph.before[s[-1]]))
        order[min(ready, key=lambda stream: due[stream[-1]]).pop()] = None
    return [code[at] for at in order]


def _is_vector(ins: Instruction) -> bool:
    """A move between the units belongs to the one that takes the value."""
    values: Sequence[Value] = ins.outs or ins.ins
    return values[0].kind >= Kind.PAIR


def _issue_cycles(graph: Dependencies, streams: Sequence[Sequence[int]]) -> list[int]:
    """Time each unit as if it had a window of its own."""
    overtaken = {at: earlier for stream in streams for earlier, at in zip(stream, stream[REACH:])}
    taken: defaultdict[str, set[int]] = defaultdict(set)
    issued: list[int] = []
    for at, timing in enumerate(graph.timings):
        cycle = issued[overtaken[at]] if at in overtaken else 0
        cycle = max([cycle, *(issued[source] + wait for source, wait in graph.before[at])])
        while not (free := [port for port in timing.ports if cycle not in taken[port]]):
            cycle += 1
        taken[free[0]].update(range(cycle, cycle + timing.busy))
        issued.append(cycle)
    return issued
