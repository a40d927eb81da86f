"""A list scheduler: of the instructions that are ready, take the one that can issue first.

An out-of-order core is scheduled as if it issued in order, which keeps its window full of work
that can start.
"""

from __future__ import annotations

from bisect import insort
from dataclasses import dataclass

from limbforge.gen.schedulers.dependencies import Dependencies
from limbforge.gen.schedulers.pipeline import InOrder
from limbforge.gen.schedulers.pressure import PressureGuard
from limbforge.gen.targets.core import CoreModel

NEVER = 1 << 30


@dataclass(frozen=True)
class Priorities:
    window: int = 48  # how far an instruction may move up
    critical_first: bool = False  # break ties by the longest path to the end, not by the old order


def schedule(
    graph: Dependencies, pressure: PressureGuard, core: CoreModel, priorities: Priorities
) -> list[int]:
    """Return the new order, as positions in the old one."""
    count, after = len(graph.before), graph.after()
    rank = _ranks(graph, after, core, priorities)
    blockers = [len(edges) for edges in graph.before]
    ready = [at for at in range(count) if not blockers[at]]
    operands_at, done = [0] * count, [False] * (count + 1)
    pipeline, order, head = InOrder(core), [], 0
    classes, timings, least_rank = graph.classes, graph.timings, min(rank, default=0)
    while ready:
        # The earliest wins, then the lowest rank, then the first. The head is always allowed.
        structural: dict[str, int] = {}
        at, cycle, horizon = head, NEVER, head + priorities.window
        soonest = pipeline.cycle if pipeline.slots_left > 0 else pipeline.cycle + 1
        for candidate in ready:
            if candidate > horizon:
                break
            start = operands_at[candidate]
            if start > cycle:
                continue
            name = classes[candidate]
            if name not in structural:
                structural[name] = pipeline.earliest(name, timings[candidate])
            if structural[name] > start:
                start = structural[name]
            is_better = start < cycle or (start == cycle and rank[candidate] < rank[at])
            if is_better and pressure.allows(candidate, head):
                at, cycle = candidate, start
                if cycle == soonest and rank[at] == least_rank:
                    break

        pipeline.issue(classes[at], timings[at], cycle)
        pressure.schedule(at, head)
        order.append(at)
        ready.remove(at)
        done[at] = True
        while done[head]:
            head += 1
        for successor, latency in after[at]:
            if cycle + latency > operands_at[successor]:
                operands_at[successor] = cycle + latency
            blockers[successor] -= 1
            if not blockers[successor]:
                insort(ready, successor)
    return order


def _ranks(
    graph: Dependencies, after: list[list[tuple[int, int]]], core: CoreModel, priorities: Priorities
) -> list[int]:
    """Return the tie-breakers: the lowest goes first."""
    if core.gaps:  # a class that gains from its neighbour takes the chance while it is there
        kinds = list(core.gaps.values())
        ranks = {name: kinds.index(gaps) for name, gaps in core.gaps.items()}
        return [ranks.get(name, len(kinds)) for name in graph.classes]
    heights = [0] * len(after)
    if priorities.critical_first:
        for at in reversed(range(len(after))):
            heights[at] = max((heights[later] + wait for later, wait in after[at]), default=0)
    return [-height for height in heights]
