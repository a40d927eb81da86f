"""The reports of `bench` on a core for an FPGA, as plain text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from limbforge.bench.synthesis import LogicPath, Synthesis
from limbforge.bench.tables import table
from limbforge.gen.hardware.core import FieldCore
from limbforge.gen.hardware.routines import Microroutine
from limbforge.gen.hardware.units import CoreUnit

_NO_CLOCK = "Nothing is placed or routed, so no clock frequency is claimed."


def multiplier_load(core: FieldCore, products: int, cycles: int) -> str:
    """Return the share of the multipliers' stages that hold a product."""
    timing = core.datapath.timing(CoreUnit.MULTIPLIER)
    return f"{products * timing.busy / (cycles * timing.units * timing.stages):.0%}"


def description(core: FieldCore) -> list[str]:
    form, code = core.datapath.form, core.microcode
    timing = core.datapath.timing(CoreUnit.MULTIPLIER)
    return [
        f"Multipliers: {timing.units}, each with {timing.stages} products every {timing.busy} "
        f"cycles; one product takes {timing.latency + 1} from memory to memory.",
        f"Memory: {code.cells:,} cells of {form.bits} bits, and {code.length:,} words of "
        f"microcode of {code.word_bits} bits.",
    ]


def _rows(core: FieldCore, runs: Iterable[tuple[str, int, int]], heading: str) -> list[str]:
    rows: list[Sequence[object]] = [(heading, "cycles", "products", "multipliers busy")]
    rows += [(name, cycles, n, multiplier_load(core, n, cycles)) for name, cycles, n in runs]
    return table(rows)


def functions_report(core: FieldCore) -> str:
    runs = [(f.contract.name, f.routine.cycles, f.routine.products) for f in core.functions]
    heading = f"{core.field.name} on {core.field.target.name}"
    note = "Cycles are the microcode's, without the host's moves. `gen` confirms them."
    return "\n".join([heading, *_rows(core, runs, "function"), *description(core), note])


def phases_report(title: str, core: FieldCore, cycles: Mapping[str, int]) -> str:
    phases: Sequence[Microroutine] = core.further
    runs = [(phase.name, cycles[phase.name], phase.products) for phase in phases]
    runs.append(("all four", sum(cycles.values()), sum(phase.products for phase in phases)))
    heading = f"{title} on {core.field.target.name}"
    note = "Cycles are the simulated core's own count, without the host's hashing and moves."
    return "\n".join([heading, *_rows(core, runs, "phase"), *description(core), note])


def _levels(path: LogicPath) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(path.items()))
    return f"{path.total()} ({kinds})" if kinds else "0"


def synthesis_report(result: Synthesis) -> str:
    rows = [
        ("DSP blocks", result.dsp_blocks),
        ("block RAMs of 36 Kb for data", f"{result.data_rams:g}"),
        ("block RAMs of 36 Kb for microcode", f"{result.microcode_rams:g}"),
        ("LUTs as logic", result.logic_luts),
        ("LUTs as shift registers and memory", result.storage_luts),
        ("flip-flops", result.flip_flops),
        ("levels of logic on the longest path", _levels(result.longest_path)),
        ("on the path with the most LUTs", _levels(result.most_luts)),
        ("on the longest path through a DSP block", _levels(result.through_dsp)),
    ]
    return "\n".join([f"{result.tool}, for the 7 series", *table(rows), _NO_CLOCK])
