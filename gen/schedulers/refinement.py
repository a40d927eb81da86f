"""A local search that improves scheduled code, with two kinds of move.

- Allocation: a value that is fetched again stays in its register instead, where the new order has
  left one free. Its spill goes too, once nothing reads it.
- Order: an instruction at a stall slides to the best place within reach.

Neither move needs a register that the code did not have. The budget counts instructions timed,
never seconds, so every machine finds the same code.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from limbforge.gen.ir.program import Address, Instruction, Kind, Value
from limbforge.gen.schedulers.dependencies import (
    Cell,
    Dependencies,
    Overlaps,
    cells_read,
    cells_written,
)
from limbforge.gen.schedulers.pipeline import InOrder
from limbforge.gen.schedulers.pressure import profile
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import Isa, RegisterFile

REACH = 12  # how far one move takes an instruction
FETCHES = ("load", "constant")  # the operations by which the spiller brings a value in


class Refinement:
    """It edits the instructions that it is given."""

    def __init__(
        self,
        code: Sequence[Instruction],
        isa: Isa,
        files: Mapping[Kind, RegisterFile],
        incoming: Mapping[Value, int],
        overlaps: Overlaps,
    ) -> None:
        self.code, self.isa, self.files = list(code), isa, files
        self.incoming, self.overlaps = incoming, overlaps
        live = profile(code, files, incoming)
        self.limits = {file: max(file.scratch, *counts) for file, counts in live.items()}

    def run(self, core: CoreModel, budget: int) -> list[Instruction]:
        """Stop early once two rounds, one leaning each way, have gained nothing."""
        self._keep_in_registers()
        idle_rounds, leans_up = 0, True
        while budget > 0 and idle_rounds < 2 and not core.window:
            slider = _Slider(self, core, budget)
            gained = slider.sweep(leans_up=leans_up)
            self.code, budget = [self.code[index] for index in slider.order], slider.budget
            gained += self._keep_in_registers()
            idle_rounds, leans_up = 0 if gained else idle_rounds + 1, not leans_up
        return self.code

    def _keep_in_registers(self) -> int:
        """Return how many instructions this saves. The shortest gaps are bridged first."""
        live = profile(self.code, self.files, self.incoming)
        kept: dict[Value, Value] = {}
        for start, end, held in sorted(self._gaps(), key=lambda gap: gap[1] - gap[0]):
            file = self.files[held.kind]
            counts = live[file]
            if max(counts[start:end]) < self.limits[file]:
                counts[start:end] = [count + 1 for count in counts[start:end]]
                kept[self.code[end].outs[0]] = held
        if not kept:
            return 0
        for fetched in [ins.outs[0] for ins in self.code if ins.outs and ins.outs[0] in kept]:
            kept[fetched] = kept.get(kept[fetched], kept[fetched])
        for ins in self.code:
            ins.ins = tuple(kept.get(value, value) for value in ins.ins)
        before, self.code = len(self.code), self._without_waste()
        return before - len(self.code)

    def _gaps(self) -> Iterator[tuple[int, int, Value]]:
        """Yield a value's last use, a later fetch of the same bits, and the value."""
        last_use = {value: at for at, ins in enumerate(self.code) for value in ins.ins}
        holders: dict[object, Value] = {}
        keys: dict[Cell, list[Address]] = {}  # the addresses in `holders` that cover each cell
        spent: set[Value] = set()  # destroyed, or already promised to a fetch

        def hold(address: Address, value: Value) -> None:
            holders[address] = value
            for cell in cells_read(address):
                keys.setdefault(cell, []).append(address)

        for at, ins in enumerate(self.code):
            assert ins.form
            spent.update(ins.ins[index] for _, index in ins.form.tied)
            if ins.op in FETCHES and len(ins.outs) == 1:
                key, fetched = ins.address or (ins.form, ins.immediates), ins.outs[0]
                held = holders.get(key)
                is_idle = held and held not in spent and last_use.get(held, at) < at
                if held and is_idle and held.kind is fetched.kind:
                    spent.add(held)
                    yield last_use[held], at, held
                if ins.address:
                    hold(ins.address, fetched)
                else:
                    holders[key] = fetched
            elif ins.address and not ins.outs:
                for cell in cells_written(ins.address, self.overlaps):
                    for address in keys.pop(cell, ()):
                        holders.pop(address, None)
                is_single = ins.address.size == self.isa.value_bytes(ins.ins[0].kind)
                if ins.op == "spill" and is_single:
                    hold(ins.address, ins.ins[0])

    def _without_waste(self) -> list[Instruction]:
        """Drop the fetches and the spills that nothing reads."""
        needed: set[Value | Cell] = set()
        code = []
        for ins in reversed(self.code):
            cells = cells_read(ins.address) if ins.address else ()
            if ins.op in FETCHES and needed.isdisjoint(ins.outs):
                continue
            if ins.op == "spill":
                if needed.isdisjoint(cells):
                    continue
                needed.difference_update(cells)
            needed.update(ins.ins, cells if ins.outs else ())
            code.append(ins)
        return code[::-1]


class _Slider:
    """Reorders by exchanging neighbours. Instructions go by their positions at the start."""

    def __init__(self, search: Refinement, core: CoreModel, budget: int) -> None:
        code, files = search.code, search.files
        self.core, self.budget = core, budget
        self.graph = Dependencies(code, core, search.overlaps)
        self.sources = [{source for source, _ in edges} for edges in self.graph.before]
        self.order = list(range(len(code)))
        self._last_issues: dict[tuple[int, ...], int] = {}
        # A move is timed with so many instructions on each side, which is as far as it is felt.
        self.margin = 1 + max(t.latency for t in self.graph.timings) * len(core.timing("alu").ports)

        numbers = {file: number for number, file in enumerate(search.limits)}
        self.limits = list(search.limits.values())
        self.file_of = {kind: numbers[file] for kind, file in files.items()}
        self.inputs = [set(ins.ins) for ins in code]
        self.last_reader = {value: at for at, ins in enumerate(code) for value in ins.ins}
        # For each file: the registers that each instruction takes for good and for a moment, and
        # those that are taken before each position.
        self.growth = [[0] * len(numbers) for _ in code]
        self.unread = [[0] * len(numbers) for _ in code]
        for at, ins in enumerate(code):
            for value in ins.outs:
                counts = self.growth if value in self.last_reader else self.unread
                counts[at][self.file_of[value.kind]] += 1
        for value, at in self.last_reader.items():
            self.growth[at][self.file_of[value.kind]] -= 1
        self.taken = [[0] * len(numbers)]
        self.taken[0][self.file_of[Kind.WORD]] = sum(v in self.last_reader for v in search.incoming)
        for growth in self.growth:
            self.taken.append([count + more for count, more in zip(self.taken[-1], growth)])

    def sweep(self, *, leans_up: bool) -> int:
        """Return the cycles gained. Moves that gain nothing go one way, to open others."""
        self.budget -= len(self.order)
        cycles = self._issue_cycles(self.order)
        stalled = [at for at in range(1, len(cycles)) if cycles[at] > cycles[at - 1] + 1]
        gained = 0
        for index in dict.fromkeys(at + step for at in stalled for step in (0, -1)):
            if self.budget <= 0:
                break
            first = max(index - 4 * REACH, 0)  # earlier moves have shifted it, seldom by more
            nearby = self.order[first : index + 4 * REACH]
            if index in nearby:
                gained += self._slide(first + nearby.index(index), leans_up=leans_up)
        return gained

    def _slide(self, start: int, *, leans_up: bool) -> int:
        best, place = (0, False), start  # the gain, then whether the move leans the right way
        for step in (-1, 1):
            first = max(start - REACH - self.margin, 0)
            old, at = self.order[first : start + REACH + self.margin + 1], start
            while abs(at - start) < REACH and self._exchange(min(at, at + step)):
                at += step
                low, high = max(min(at, start) - self.margin, 0), max(at, start) + self.margin + 1
                before = self._last_issue(old[low - first : high - first])
                gain = before - self._last_issue(self.order[low:high])
                if (gain, leans_up == (step < 0)) > best:
                    best, place = (gain, leans_up == (step < 0)), at
            self._move(at, start)
        self._move(start, place)
        return best[0]

    def _move(self, start: int, end: int) -> None:
        """Along a way that is known to be open."""
        for at in range(start, end) if start < end else reversed(range(end, start)):
            self._swap(at)

    def _exchange(self, at: int) -> bool:
        """Exchange positions `at` and `at + 1`, if their operands and the registers allow it."""
        if not 0 <= at < len(self.order) - 1 or self.order[at] in self.sources[self.order[at + 1]]:
            return False
        self._swap(at)
        fits = all(
            count + extra <= limit
            for position in (at, at + 1)
            for count, extra, limit in zip(
                self.taken[position + 1], self.unread[self.order[position]], self.limits
            )
        )
        if not fits:
            self._swap(at)
        return fits

    def _swap(self, at: int) -> None:
        first, second = self.order[at], self.order[at + 1]
        self.order[at], self.order[at + 1] = second, first
        for value in self.inputs[first] & self.inputs[second]:
            if self.last_reader[value] == second:
                self.last_reader[value] = first
                self.growth[second][self.file_of[value.kind]] += 1
                self.growth[first][self.file_of[value.kind]] -= 1
        self.taken[at + 1] = [n + more for n, more in zip(self.taken[at], self.growth[second])]

    def _last_issue(self, window: Sequence[int]) -> int:
        """Neighbouring moves ask about the same windows. Each time counts against the budget."""
        self.budget -= len(window)
        key = tuple(window)
        if key not in self._last_issues:
            self._last_issues[key] = self._issue_cycles(window)[-1]
        return self._last_issues[key]

    def _issue_cycles(self, window: Sequence[int]) -> list[int]:
        """Time instructions on an empty pipeline, with all earlier results ready."""
        pipeline, issued = InOrder(self.core), dict[int, int]()
        for index in window:
            name, timing = self.graph.classes[index], self.graph.timings[index]
            cycle = pipeline.earliest(name, timing)
            for source, wait in self.graph.before[index]:
                if source in issued and issued[source] + wait > cycle:
                    cycle = issued[source] + wait
            pipeline.issue(name, timing, cycle)
            issued[index] = cycle
        return list(issued.values())
