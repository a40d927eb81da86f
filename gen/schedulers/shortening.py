"""The last pass: 16-bit encodings wherever they cost no cycle, or where flash repays the cycle."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from limbforge.gen.ir.program import INCOMING, STACK, Instruction, Kind, ShortForm, is_read_only
from limbforge.gen.schedulers import encoding, flash
from limbforge.gen.schedulers.handover import handed_over
from limbforge.gen.schedulers.routine import Routine
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import FrameLine

PRICELESS = 1 << 30  # the bytes that a cycle is worth while flash keeps up with the core


def shortened(routine: Routine, core: CoreModel) -> Routine:
    """Return a block with its registers and encodings chosen, and with what fetching it costs."""
    isa = routine.isa
    if not isa.low_registers or not routine.code:
        return routine
    fitted, used = routine.fitted, routine.use.words
    registers = routine.registers
    if not handed_over(routine.code):  # whose last moves depend on the registers that it has
        registers = encoding.assign_low(
            routine.code, routine.files, fitted.incoming, used, isa.low_registers, fitted.fixed
        )
    routine, straddling = with_encodings(replace(routine, registers=registers), core)
    timeline, waits = routine.timeline, 0
    if core.wait_states:
        waits = flash.stalls(_fetches(routine, straddling), core.wait_states)
    more = sum(straddling) + waits
    slower = replace(
        timeline, cycles=timeline.cycles + more, latency=timeline.latency + more, flash_stalls=waits
    )
    return replace(routine, timeline=slower)


def with_encodings(
    routine: Routine, core: CoreModel, cached: Collection[Instruction] = ()
) -> tuple[Routine, list[int]]:
    """Also return the cycles that each line and instruction loses by straddling two words.

    The `cached` instructions are those of loops that run from the instruction cache.
    """
    isa, code = routine.isa, routine.code
    is_starved = flash.starves(core.wait_states) and not core.runs_from_cache
    wants_short = is_starved or core.saves_bytes
    if not isa.low_registers or (core.pairs_only_wide and not wants_short):
        return routine, [0] * (len(routine.prologue) + len(code) + len(routine.epilogue))
    shorts = [
        _short_form(routine, ins, carry_is_live=live)
        for ins, live in zip(code, encoding.carry_is_live(code))
    ]
    choices = [
        *map(_line_choices, routine.prologue),
        *(
            [isa.sizes(ins), (2,)] if short else [isa.sizes(ins)]
            for ins, short in zip(code, shorts)
        ),
        *map(_line_choices, routine.epilogue),
    ]
    # A starved core waits for the flash anyway, and that hides a cycle lost to straddling.
    price = PRICELESS if isa.is_microcontroller and not wants_short else 0
    prices = [price] * len(choices)
    for at, ins in enumerate(code, len(routine.prologue)):
        prices[at] = PRICELESS if ins in cached else price
    chosen, straddling = encoding.choose_sizes(choices, prices)
    start, end = len(routine.prologue), len(routine.prologue) + len(code)
    result = replace(
        routine,
        prologue=_lines(routine.prologue, chosen[:start]),
        short={ins: s for ins, s, is_short in zip(code, shorts, chosen[start:]) if s and is_short},
        epilogue=_lines(routine.epilogue, chosen[end:]),
    )
    return result, straddling if isa.is_microcontroller else [0] * len(straddling)


def _line_choices(line: FrameLine) -> list[tuple[int, ...]]:
    if not line.timings:
        return [()]
    return [(line.size,), (2,)] if line.short else [(line.size,)]


def _lines(lines: Sequence[FrameLine], chosen: Sequence[int]) -> list[FrameLine]:
    return [
        FrameLine(line.short, line.timings, size=2) if is_short else line
        for line, is_short in zip(lines, chosen)
    ]


def _short_form(routine: Routine, ins: Instruction, *, carry_is_live: bool) -> ShortForm | None:
    assert ins.form
    if not ins.form.short:
        return None
    isa, registers, address = routine.isa, routine.registers, ins.address
    words = [registers[value] for value in (*ins.outs, *ins.ins) if value.kind is Kind.WORD]
    is_low = all(number in isa.low_registers for number in words)
    for short in ins.form.short:
        if address and address.region in (STACK, INCOMING):
            above = routine.stack_bytes if address.region == INCOMING else 0
            fits = address.offset + above in (short.stack_offsets or ())
        else:
            numbers = (address.offset,) if address else ins.immediates
            fits = short.immediates is None or numbers[0] in short.immediates
        if short.overwrites is not None:
            fits &= registers[ins.outs[0]] == registers[ins.ins[short.overwrites]]
        # A larger core would have to merge the flags that it sets with those that it leaves.
        may_set_flags = isa.is_microcontroller and not (short.changes_carry and carry_is_live)
        if fits and (is_low or not short.needs_low) and (may_set_flags or not short.sets_flags):
            return short
    return None


def _fetches(routine: Routine, straddling: Sequence[int]) -> Iterator[flash.Fetch]:
    events, losses = routine.timeline.events, iter(straddling)
    late = event = 0
    pieces: list[FrameLine | Instruction] = [*routine.prologue, *routine.code, *routine.epilogue]
    for piece in pieces:
        late += next(losses)
        if isinstance(piece, FrameLine):
            if piece.timings:
                yield flash.Fetch(piece.size, events[event].cycle + late)
            event += len(piece.timings)
            continue
        constant = piece.address if piece.address and is_read_only(piece.address) else None
        for size in routine.sizes(piece):
            yield flash.Fetch(size, events[event].cycle + late, constant)
            event += 1
