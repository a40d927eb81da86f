"""Chooses 16-bit encodings, and the registers that allow most of them."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import accumulate

from limbforge.gen.ir.program import Instruction, Kind, Value
from limbforge.gen.schedulers.assignment import assign
from limbforge.gen.targets.target import RegisterFile

# A Cortex-M fetches aligned words. So many 32-bit instructions in a row, each astride two words,
# empty its queue, which costs a cycle.
DRAINING_RUN = 3

Choices = Sequence[Sequence[tuple[int, ...]]]  # for each piece of code, the sizes that it may take


def choose_sizes(choices: Choices, prices: Sequence[float]) -> tuple[list[int], list[int]]:
    """Return the choice for each piece, and the cycles that each loses to straddling.

    At each piece a cycle is worth its price in bytes. This is a shortest path through the states
    (halfword alignment, straddling instructions so far), so the result is the best there is.
    """
    costs = {(0, 0): 0.0}
    trail: list[dict[tuple[int, int], tuple[tuple[int, int], int, int]]] = []
    for options, bytes_per_cycle in zip(choices, prices, strict=True):
        reached: dict[tuple[int, int], float] = {}
        trail.append({})
        for state, cost in costs.items():
            for option, sizes in enumerate(options):
                following, size, lost = _after(state, sizes)
                total = cost + size + lost * bytes_per_cycle
                if following not in reached or total < reached[following]:
                    reached[following], trail[-1][following] = total, (state, option, lost)
        costs = reached
    state = min(costs, key=costs.__getitem__)
    chosen, losses = [], []
    for step in reversed(trail):
        state, option, lost = step[state]
        chosen.append(option)
        losses.append(lost)
    return chosen[::-1], losses[::-1]


@cache
def _after(state: tuple[int, int], sizes: tuple[int, ...]) -> tuple[tuple[int, int], int, int]:
    """Return the state after instructions of these sizes, their bytes and the cycles lost."""
    (odd, run), lost = state, 0
    for size in sizes:
        run = min(run + 1, DRAINING_RUN + 1) if odd and size == 4 else 0
        lost += run == DRAINING_RUN
        odd ^= size == 2
    return (odd, run), sum(sizes), lost


def carry_is_live(code: Sequence[Instruction]) -> list[bool]:
    """Say for each instruction whether a carry from before it is read after it."""
    live, answers = False, []
    for ins in reversed(code):
        if any(value.kind is Kind.FLAG for value in ins.outs):
            live = False
        answers.append(live)
        live = live or any(value.kind is Kind.FLAG for value in ins.ins)
    return answers[::-1]


def assign_low(
    code: Sequence[Instruction],
    files: Mapping[Kind, RegisterFile],
    incoming: Mapping[Value, int],
    used: Collection[int],
    low: Collection[int],
    fixed: Mapping[Value, int],
) -> dict[Value, int]:
    """Share out the core registers in `used` again, so that `low` ones go where they save bytes."""
    ordered = [number for number in files[Kind.WORD].registers if number in used]
    lows = [number for number in ordered if number in low]
    highs = [number for number in ordered if number not in low]

    def is_free(value: Value) -> bool:
        return value.kind is Kind.WORD and value not in fixed

    # Values that tied instructions hand on share a register. Each such chain goes by its first.
    first = {value: value for value in incoming}
    spans = dict.fromkeys(incoming, (0, 0))
    savings: Counter[Value] = Counter()
    for at, ins in enumerate(code):
        assert ins.form
        for value in ins.ins:
            if is_free(value):
                spans[first[value]] = spans[first[value]][0], at
        tied = {ins.outs[out]: ins.ins[index] for out, index in ins.form.tied}
        for value in ins.outs:
            if is_free(value):
                first[value] = first[tied[value]] if value in tied else value
                spans[first[value]] = spans.get(first[value], (at,))[0], at + 1
        if ins.form.short and all(short.needs_low for short in ins.form.short):
            operands = [value for value in (*ins.outs, *ins.ins) if is_free(value)]
            savings.update({first[value]: 6 // len(operands) for value in operands})

    changes = [0] * (len(code) + 1)
    for start, end in spans.values():
        changes[start] += 1
        changes[end] -= 1
    needed = [max(live - len(lows), 0) for live in accumulate(changes[:-1])]
    free = [value for value in spans if value not in incoming]
    taken = _cheapest_cover([(*spans[v], savings[v]) for v in free], needed, len(highs))
    allowed = {value: highs if is_high else lows for value, is_high in zip(free, taken)}
    return assign(code, files, incoming, allowed, fixed)


def _cheapest_cover(
    intervals: Sequence[tuple[int, int, int]], needed: Sequence[int], registers: int
) -> list[bool]:
    """Choose (start, end, cost) intervals so that from needed[t] to `registers` cover each time t.

    Each register is a unit of flow along the time line, which it may leave to take an interval
    (Carlisle and Lloyd, "On the k-coloring of intervals", 1995). Successive shortest paths give
    the cheapest flow. Edge e ^ 1 is the reverse of edge e.
    """
    last = len(needed)
    leaving: list[list[int]] = [[] for _ in range(last + 1)]
    heads, costs, room = list[int](), list[int](), list[int]()
    idle = [(time, time + 1, 0, registers - count) for time, count in enumerate(needed)]
    for start, end, cost, capacity in [(*interval, 1) for interval in intervals] + idle:
        leaving[start].append(len(heads))
        leaving[end].append(len(heads) + 1)
        heads += end, start
        costs += cost, -cost
        room += capacity, 0

    potentials = [0] * (last + 1)  # they keep every cost non-negative, for Dijkstra's algorithm
    for _ in range(registers):
        distances, came_by, queue = {0: 0}, {}, [(0, 0)]
        while queue:
            distance, node = heapq.heappop(queue)
            if distance > distances[node]:
                continue
            for edge in leaving[node]:
                if not room[edge]:
                    continue
                head = heads[edge]
                further = distance + costs[edge] + potentials[node] - potentials[head]
                if further < distances.get(head, further + 1):
                    distances[head], came_by[head] = further, edge
                    heapq.heappush(queue, (further, head))
        for node, distance in distances.items():
            potentials[node] += distance
        node = last
        while node:
            edge = came_by[node]
            room[edge] -= 1
            room[edge ^ 1] += 1
            node = heads[edge ^ 1]
    return [room[2 * index] == 0 for index in range(len(intervals))]
