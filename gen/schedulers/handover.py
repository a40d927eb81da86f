"""Brings a private kernel's result into the registers in which its caller expects it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from limbforge.gen.ir.program import Instruction, Kind, Value
from limbforge.gen.targets.target import FrameLine, Linkage

ROUNDS = 3  # of looking for exchanges; later ones seldom find any


@dataclass(eq=False)
class _Stay:
    """Values that tied instructions hand on in one register. Instruction i reads at time 2i."""

    start: int
    end: int
    register: int
    wanted: int | None = None


def handed_over(code: Sequence[Instruction]) -> dict[int, Value]:
    """Return what each register must hold in the end, if the code is a private kernel's."""
    last = code[-1] if code else None
    return dict(zip(last.immediates, last.ins)) if last and last.op == "result" else {}


def in_place(
    code: Sequence[Instruction], registers: Mapping[Value, int], usable: Sequence[int]
) -> dict[Value, int]:
    """Return another assignment, under which more of the result is computed where it belongs.

    Two registers can exchange all their tenants from one moment at which neither has any to the
    next. That is Kempe's chain of two colours.
    """
    stay_of: dict[Value, _Stay] = {}
    for at, ins in enumerate(code):
        assert ins.form
        for value in (each for each in ins.ins if each.kind is Kind.WORD):
            stay_of.setdefault(value, _Stay(-1, -1, registers[value])).end = 2 * at
        tied = {ins.outs[out]: ins.ins[index] for out, index in ins.form.tied}
        for value in (each for each in ins.outs if each.kind is Kind.WORD):
            fresh = _Stay(2 * at + 1, 0, registers[value])
            stay_of[value] = stay_of[tied[value]] if value in tied else fresh
            stay_of[value].end = 2 * at + 1
    for number, value in handed_over(code).items():
        stay_of[value].wanted = number
    stays = sorted(dict.fromkeys(stay_of.values()), key=lambda stay: -stay.end)
    results = [stay for stay in stays if stay.wanted is not None]

    def misplaced() -> int:
        return sum(stay.register != stay.wanted for stay in results)

    for _, stay, between in product(range(ROUNDS), results, usable):
        if stay.wanted is None or stay.register == stay.wanted:
            continue
        before, first = misplaced(), stay.register
        # Going by way of a third register gives a different chain.
        if _exchange(stays, first, between):
            has_arrived = _exchange(stays, between, stay.wanted)
            if misplaced() > before:
                if has_arrived:
                    _exchange(stays, between, stay.wanted)
                _exchange(stays, first, between)
    return {**registers, **{value: stay.register for value, stay in stay_of.items()}}


def _exchange(stays: Sequence[_Stay], one: int, other: int) -> bool:
    """Exchange two registers in the chain that lasts longest, unless it holds an argument."""
    chain: list[_Stay] = []
    start = stays[0].end
    for stay in (each for each in stays if each.register in (one, other)):
        if stay.end < start:
            break
        chain.append(stay)
        start = min(start, stay.start)
    if start < 0:
        return one == other
    for stay in chain:
        stay.register = other if stay.register == one else one
    return True


def last_moves(sources: Mapping[int, int], linkage: Linkage) -> list[FrameLine]:
    """Return the moves that give each register what its source holds, as if all at once."""
    pending = {target: source for target, source in sources.items() if target != source}
    moves = []
    while pending:
        target = next((each for each in pending if each not in pending.values()), None)
        if target is None:  # only cycles are left, and the spare register is in none
            first = next(iter(pending))
            moves += linkage.add(linkage.spare, first, 0)
            pending = {to: linkage.spare if at == first else at for to, at in pending.items()}
        else:
            moves += linkage.add(target, pending.pop(target), 0)
    return [FrameLine(move.text, (move.timing,), sum(move.sizes)) for move in moves]
