"""The host's side of the phases: its C, and the same moves on the model of the microcode."""

from __future__ import annotations

import random
from collections.abc import Sequence

from limbforge import templates
from limbforge.build import VerificationError
from limbforge.gen.hardware.core import FieldCore
from limbforge.gen.hardware.execution import execute
from limbforge.sike.hardware.phases import PHASES
from limbforge.sike.hardware.steps import BYTES, FP2, SECRET
from limbforge.verify.report import Report, Result


def sidh_source(core: FieldCore) -> str:
    entries = {name: core.microcode.starts[phase] for name, phase in zip(PHASES, core.further)}
    return templates.fill(
        "sike/core.c.j2", entries=entries, secret_cell=SECRET[0].number, bytes_cell=BYTES[0].number
    )


def run_phase(core: FieldCore, name: str, secret: int, key: Sequence[int] = ()) -> list[int]:
    """Return a public key's six coefficients, or a j-invariant's two."""
    memory = {SECRET[0].number: secret, **{cell.number: x for cell, x in zip(BYTES, key)}}
    execute(core.datapath.form, core.further[PHASES.index(name)], memory)
    return [memory[cell.number] for cell in (BYTES[:FP2] if key else BYTES)]


def check_exchange(core: FieldCore) -> None:
    """An exchange of keys must reach one j-invariant, when the microcode runs on big integers."""
    p = core.datapath.form.p
    rng = random.Random(p)
    secret_a, secret_b = rng.randrange(p), rng.randrange(p)
    key_a, key_b = run_phase(core, PHASES[0], secret_a), run_phase(core, PHASES[1], secret_b)
    shared = run_phase(core, PHASES[2], secret_a, key_b)
    if not (any(key_a) and any(key_b) and shared == run_phase(core, PHASES[3], secret_b, key_a)):
        result = Result("the phases", "SIDH", "wrong", 1, "the two sides reach different secrets")
        raise VerificationError(Report(core.field.name, core.field.target.name, (result,)))
