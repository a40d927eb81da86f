"""What the back end makes of a function."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from limbforge.gen.ir.program import Instruction, Kind, ShortForm, Value
from limbforge.gen.schedulers.pipeline import Timeline
from limbforge.gen.schedulers.spilling import Fitted
from limbforge.gen.targets.target import FrameLine, FrameUse, Isa, RegisterFile


@dataclass(frozen=True)
class Routine:
    """A function, ready to print."""

    isa: Isa
    fitted: Fitted  # its code is in the baseline order
    code: list[Instruction]
    files: Mapping[Kind, RegisterFile]
    registers: Mapping[Value, int]
    prologue: list[FrameLine]
    epilogue: list[FrameLine]
    stack_bytes: int
    timeline: Timeline  # of the prologue, the code and the epilogue
    issue: list[int]  # for each instruction of `code`, its first event in the timeline
    floor: int  # cycles of the busiest multiplier
    use: FrameUse
    callee_stack_bytes: int = 0
    callee_footprint: int = 0  # the bytes of code that its calls run through
    short: Mapping[Instruction, ShortForm] = field(default_factory=dict)  # the encodings chosen
    rivals: tuple[tuple[Timeline, float], ...] = ()  # on other cores that count, with their weights
    chain_waits: float = 0  # what its calls would add if each waited for the one before
    saving_cycles: int = 0  # what the private convention would spare it

    @property
    def score(self) -> float:
        """The weighted geometric mean over the cores, so that a loss of 1% counts alike on each."""
        score = own = self.timeline.score
        for timeline, weight in self.rivals:
            score *= (timeline.score / own) ** weight if own else 1
        return score

    def sizes(self, ins: Instruction) -> tuple[int, ...]:
        """Return the bytes of each machine instruction that it stands for."""
        return (2,) if ins in self.short else self.isa.sizes(ins)
