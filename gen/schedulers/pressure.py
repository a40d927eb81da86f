"""Register pressure along the instructions that are still to be scheduled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from limbforge.gen.ir.program import Instruction, Kind, Value
from limbforge.gen.targets.target import RegisterFile

# The guard keeps its counts in bytes, which can be searched and shifted without a loop in Python.
DONE = 255  # in place of the count of an instruction that has been scheduled
_ONE_MORE = bytes([*range(1, DONE + 1), DONE])
_ONE_FEWER = bytes([0, *range(DONE - 1), DONE])


def profile(
    code: Sequence[Instruction], files: Mapping[Kind, RegisterFile], incoming: Collection[Value]
) -> dict[RegisterFile, list[int]]:
    """Return how many registers of each file hold a value just after each instruction."""
    last_use = {value: at for at, ins in enumerate(code) for value in ins.ins}
    changes = {file: [0] * (len(code) + 1) for file in files.values()}
    by_kind = {kind: changes[file] for kind, file in files.items()}
    for value in incoming:
        if value in last_use:
            by_kind[value.kind][0] += 1
            by_kind[value.kind][last_use[value]] -= 1
    for at, ins in enumerate(code):
        for value in ins.outs:
            steps = by_kind[value.kind]
            steps[at] += 1
            steps[last_use.get(value, at + 1)] -= 1
    return {file: list(accumulate(steps[:-1])) for file, steps in changes.items()}


class PressureGuard:
    """Lets an instruction jump the queue only if the rest, in their old order, would still fit.

    So the scheduler can never run out of registers: the head of the queue is always allowed.
    """

    def __init__(
        self,
        code: Sequence[Instruction],
        files: Mapping[Kind, RegisterFile],
        incoming: Collection[Value],
        spare: int,
    ) -> None:
        self.code, self.files = code, files
        live = profile(code, files, incoming)
        self.ahead = {file: bytearray(counts) for file, counts in live.items()}
        self.limit = {
            file: min(max([file.scratch, *counts]) + spare, len(file.registers))
            for file, counts in live.items()
        }
        self.readers: defaultdict[Value, list[int]] = defaultdict(list)
        self.inputs = [tuple(dict.fromkeys(ins.ins)) for ins in code]
        for at, values in enumerate(self.inputs):
            for value in values:
                self.readers[value].append(at)
        self.live = dict.fromkeys(self.ahead, 0)
        self.live[files[Kind.WORD]] = sum(value in self.readers for value in incoming)
        self._growths: dict[int, dict[RegisterFile, int]] = {}

    def _growth(self, at: int) -> dict[RegisterFile, int]:
        """Return how many more registers of each file are taken after an instruction."""
        growth: dict[RegisterFile, int] = {}
        for value in self.code[at].outs:
            file = self.files[value.kind]
            growth[file] = growth.get(file, 0) + 1
        for value in self.inputs[at]:
            if len(self.readers[value]) == 1 and (file := self.files[value.kind]) in growth:
                growth[file] -= 1
        return growth

    def allows(self, at: int, head: int) -> bool:
        if at == head:
            return True
        if at not in self._growths:
            self._growths[at] = self._growth(at)
        for file, more in self._growths[at].items():
            # No count is above the limit, so only these few leave too little room.
            too_full = self.limit[file]
            while more > 0:
                if self.live[file] >= too_full or self.ahead[file].find(too_full, head, at) >= 0:
                    return False
                more, too_full = more - 1, too_full - 1
        return True

    def schedule(self, at: int, head: int) -> None:
        for value in self.code[at].outs:
            if self.readers[value]:
                file = self.files[value.kind]
                self.live[file] += 1
                if head < at:
                    self._shift(file, head, at, _ONE_MORE)
        for value in self.inputs[at]:
            file, readers = self.files[value.kind], self.readers[value]
            was_last = readers[-1] == at
            readers.remove(at)
            if not readers:
                self.live[file] -= 1
            elif len(readers) == 1:  # which will now free its register
                self._growths.pop(readers[0], None)
            if was_last and head < at:
                self._shift(file, readers[-1] if readers else head, at, _ONE_FEWER)
        for counts in self.ahead.values():
            counts[at] = DONE

    def _shift(self, file: RegisterFile, start: int, stop: int, table: bytes) -> None:
        counts = self.ahead[file]
        counts[start:stop] = counts[start:stop].translate(table)
