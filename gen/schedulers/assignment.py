"""Names a register for every value of code that is known to fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import filterfalse

from limbforge.gen.ir.program import Instruction, Kind, Value
from limbforge.gen.targets.target import RegisterFile


def assign(
    code: Sequence[Instruction],
    files: Mapping[Kind, RegisterFile],
    incoming: Mapping[Value, int],
    allowed: Mapping[Value, Sequence[int]] | None = None,
    fixed: Mapping[Value, int] | None = None,
) -> dict[Value, int]:
    """Always take the best free register, so that as few as possible have to be saved.

    A value in `allowed` takes one of those registers: an operand's, where that saves bytes.
    One that is `fixed` has a register outside the files.
    """
    last_use = {value: at for at, ins in enumerate(code) for value in ins.ins}
    registers = {value: number for value, number in incoming.items() if value in last_use}
    busy: dict[RegisterFile, set[int]] = {file: set() for file in files.values()}
    busy[files[Kind.WORD]].update(registers.values())
    registers |= fixed or {}
    busy_by_kind = {kind: busy[file] for kind, file in files.items()}
    for at, ins in enumerate(code):
        assert ins.form
        for value in ins.ins:
            if last_use[value] == at:
                busy_by_kind[value.kind].discard(registers[value])
        for out, index in ins.form.tied:
            assert last_use[ins.ins[index]] == at, "a live value is destroyed"
            value = ins.outs[out]
            registers[value] = registers[ins.ins[index]]
            busy_by_kind[value.kind].add(registers[value])
        for value in ins.outs:
            if value in registers:
                continue
            choices, taken = files[value.kind].registers, busy_by_kind[value.kind]
            if allowed and value in allowed:
                reused = (s.overwrites for s in ins.form.short if s.overwrites is not None)
                wished = [registers[ins.ins[index]] for index in reused]
                choices = (*(n for n in wished if n in allowed[value]), *allowed[value])
            registers[value] = next(filterfalse(taken.__contains__, choices))
            taken.add(registers[value])
        for value in ins.outs:
            if value not in last_use:
                busy_by_kind[value.kind].discard(registers[value])
    return registers
