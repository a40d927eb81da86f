"""The cycles of SIKE on a core, as its own counter gives them in a simulation."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from limbforge.sike import known_answers
from limbforge.sike.export import Export
from limbforge.sike.hardware.phases import PHASES
from limbforge.sike.program import build_program


class WrongAnswer(Exception):
    """The simulated core did not give the known answer, so its cycles mean nothing."""


def measure_phases(export: Export) -> Mapping[str, int]:
    """Run the first known answer, in which each phase occurs."""
    core = export.hardware
    assert core
    with tempfile.TemporaryDirectory(prefix="limbforge-") as scratch:
        export.write(Path(scratch))
        program = build_program(Path(scratch), export.target, 1, defines=["LIMBFORGE_TRACE_RUNS"])
        done = subprocess.run([program], stdin=subprocess.DEVNULL, capture_output=True)
    answer = done.stdout.partition(b"# keypair")[0]
    if done.returncode or not all(known_answers.compare(export.scheme.name, answer, 1).values()):
        raise WrongAnswer(f"{export.scheme.title} on {export.target}: the first vector is wrong")
    runs = (line.split()[1:] for line in done.stderr.splitlines() if line.startswith(b"run "))
    cycles = {int(entry): int(count) for entry, count in runs}
    return {name: cycles[core.microcode.starts[phase]] for name, phase in zip(PHASES, core.further)}
