"""`limbforge bench`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from limbforge.bench import hardware, synthesis, tables
from limbforge.bench.generation import time_generation
from limbforge.bench.host import build_and_run, host_for, is_native
from limbforge.bench.program import program_files
from limbforge.build import VerificationError, build_verified
from limbforge.cli import BadInput
from limbforge.commands.options import field_options
from limbforge.commands.sike_options import WARNING, export_or_exit, isogenies_option
from limbforge.gen.model.spec import Spec
from limbforge.gen.pipeline import Compiler, build_core
from limbforge.gen.targets import TARGETS
from limbforge.output import leftovers, write_files
from limbforge.progress import show_progress
from limbforge.provenance import with_source
from limbforge.sike.bench import measure_kem
from limbforge.sike.export import Export
from limbforge.sike.hardware.bench import WrongAnswer, measure_phases
from limbforge.sike.order import PROJECTIVE, Order
from limbforge.sike.scheme import FIELD
from limbforge.workers import run_all

_ARM_TARGETS = tuple(name for name, target in TARGETS.items() if target.isa)
_NO_SYSTEM = (
    "the program needs an operating system, and a microcontroller has none; "
    "`limbforge sike` writes firmware that counts cycles on an STM32F407"
)


def _other_subjects(fields: Callable[..., None]) -> Callable[..., None]:
    """Takes the runs that are not about a spec's kernels away, before the spec is looked for."""

    @wraps(fields)
    def dispatch(sizes: tuple[int, ...], **given: Any) -> None:
        spec = given["spec"] or ""
        is_set = spec.lower().startswith("sikep") and not Path(spec).is_file()
        refused = {"--name": "name", "--profile": "profile"}
        refused |= {"--export": "folder", "--run": "run", "--cc": "cc"}
        if sizes:
            subject = "--generation"
            refused |= {"--prime": "prime", "SPEC": "spec", "--isogenies": "isogenies"}
            refused |= {"--synthesize": "synthesize"}
        elif is_set:
            subject = "a SIKE set"
            refused |= {"--prime": "prime"}
        elif given["isogenies"]:
            subject = "--isogenies"
            if spec or given["prime"] is None:
                raise click.UsageError("--isogenies needs a SIKE set, such as SIKEp434, or --prime")
        else:
            del given["isogenies"]
            return fields(**given)
        for option, key in refused.items():
            if given[key] not in (None, False):
                raise click.UsageError(f"{option} does not go with {subject}")
        return _generation(sizes, **given) if sizes else _kem(**given)

    return dispatch


@click.command("bench", short_help="Print modelled costs, for a field's kernels or a SIKE set.")
@click.option(
    "--export",
    "folder",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write a program that times the kernels on real hardware.",
)
@click.option("--run", is_flag=True, help="Build that program here, run it and print its times.")
@click.option("--cc", metavar="COMMAND", help="The C compiler for --run.")
@click.option(
    "--synthesize", is_flag=True, help="Count a core's logic with Yosys; it takes minutes."
)
@click.option("--force", is_flag=True, help="Overwrite files that limbforge did not generate.")
@click.option(
    "--generation",
    "sizes",
    metavar="BITS",
    type=click.IntRange(16, 2048),
    multiple=True,
    help="Time `gen` itself on a prime of this size, in place of SPEC; may be repeated.",
)
@isogenies_option(default=None)
@_other_subjects
@field_options
def command(
    specs: list[Spec], folder: Path | None, run: bool, cc: str | None, synthesize: bool, force: bool
) -> None:
    """Print each kernel's modelled cycles, stalls, instructions, code and stack, scheduled and
    unscheduled. With a SIKE set such as SIKEp434 as SPEC, or with --prime and --isogenies, print
    those of the whole KEM. SIKE was broken in 2022: it is a test workload.

    For a core in Verilog, print the cycles of each function, or of SIKE's four phases.
    """
    _check_hardware(
        [spec.target for spec in specs], synthesize=synthesize, times=run or bool(folder)
    )
    if run and folder:
        raise click.UsageError("give --run or --export, not both")
    if cc is not None and not run:
        raise click.UsageError("--cc goes with --run")
    if run:
        _run(specs, cc)
        return
    if folder:
        _export(specs, folder, force)
        return
    if any(not (TARGETS[s.target].isa or TARGETS[s.target].is_hardware) for s in specs):
        raise BadInput("portable C has no core to model; time it with --run")
    for index, spec in enumerate(specs):
        with show_progress() as progress:
            is_hardware = TARGETS[spec.target].is_hardware
            build = build_core(spec) if is_hardware else Compiler(spec, progress, run_all).build()
        report = hardware.functions_report(build.core) if build.core else tables.field_report(build)
        click.echo("\n" * (index > 0) + report)
        if build.core and synthesize:
            _synthesize(spec.name, build.files)


def _check_hardware(targets: Sequence[str], *, synthesize: bool, times: bool = False) -> None:
    has_core = any(TARGETS[target].is_hardware for target in targets)
    if has_core and times:
        raise BadInput("--run and --export time code on a processor; a core's cycles are exact")
    if synthesize and not has_core:
        raise click.UsageError("--synthesize needs a target that is a core in Verilog")
    if synthesize:
        synthesis.yosys_command()  # refuse before any work


def _synthesize(name: str, files: Mapping[str, str]) -> None:
    with show_progress() as progress:
        progress(f"synthesising {name}_core")
        result = synthesis.synthesize(name, files)
    click.echo(f"\n{hardware.synthesis_report(result)}")


def _hosted(specs: list[Spec]) -> list[Spec]:
    hosted = [spec for spec in specs if not TARGETS[spec.target].is_microcontroller]
    if not hosted:
        raise BadInput(_NO_SYSTEM)
    return hosted


def _program(spec: Spec) -> dict[str, str]:
    try:
        with show_progress() as progress:
            build, _ = build_verified(spec, progress=progress)
    except VerificationError as error:
        click.echo(f"{error}\nNothing was written.", err=True)
        raise SystemExit(1) from error
    return program_files(build)


def _run(specs: list[Spec], cc: str | None) -> None:
    """Of several targets, it takes those that this processor runs, if there are any."""
    hosted = _hosted(specs)
    chosen = [spec for spec in hosted if is_native(spec.target)] or hosted
    hosts = [host_for(spec.target, cc) for spec in chosen]  # refuse before any search
    for index, (spec, host) in enumerate(zip(chosen, hosts)):
        status, printed = build_and_run(_program(spec), host)
        click.echo("\n" * (index > 0) + printed, nl=False)
        if host.emulator:
            click.echo(
                f"This ran under {host.emulator[0]}: the results count, the times mean nothing."
            )
        if status:
            cause = "a result is wrong" if status == 1 else f"it ended with status {status}"
            click.echo(f"{spec.name} on {spec.target}: {cause}", err=True)
            raise SystemExit(1)


def _export(specs: list[Spec], folder: Path, force: bool) -> None:
    hosted = _hosted(specs)
    if hosted != specs:
        click.echo(f"warning: {_NO_SYSTEM}", err=True)
    files: dict[Path, str] = {}
    replaced: list[Path] = []
    for spec in hosted:
        home = folder / spec.target if len(specs) > 1 else folder
        texts = with_source(_program(spec), spec, home)
        files |= {home / name: text for name, text in texts.items()}
        replaced += leftovers(home, spec.name, texts)
    write_files(files, force=force)
    for path in replaced:
        path.unlink()
    for path in files:
        if path.name == f"{specs[0].name}_bench.c":
            click.echo(f"wrote {path}, whose first lines say how to build it")


def _targets(targets: tuple[str, ...], core: str | None) -> tuple[str, ...]:
    """Those given; or else the Arm targets, narrowed to the one that has the core."""
    with_core = tuple(name for name in _ARM_TARGETS if (core or "").lower() in TARGETS[name].cores)
    return targets or with_core or _ARM_TARGETS


def _kem(
    spec: str | None,
    prime: str | None,
    isogenies: str | None,
    targets: tuple[str, ...],
    core: str | None,
    settings: tuple[str, ...],
    effort: str | None,
    synthesize: bool,
    **_: object,
) -> None:
    click.echo(WARNING, err=True)
    for index, target in enumerate(_targets(targets, core)):
        order = Order(
            target=target,
            name=spec,
            prime=prime,
            core=core,
            settings=settings,
            effort=effort,
            isogenies=isogenies or PROJECTIVE,
        )
        _check_hardware([order.specs()[0].target], synthesize=synthesize)
        export = export_or_exit(order, None, False)
        click.echo("\n" * (index > 0) + _kem_report(export))
        if synthesize:
            _synthesize(FIELD, export.files)


def _kem_report(export: Export) -> str:
    if not export.hardware:
        return tables.kem_report(measure_kem(export))
    try:
        return hardware.phases_report(export.scheme.title, export.hardware, measure_phases(export))
    except WrongAnswer as error:
        click.echo(str(error), err=True)
        raise SystemExit(1) from error


def _generation(
    sizes: tuple[int, ...],
    targets: tuple[str, ...],
    core: str | None,
    settings: tuple[str, ...],
    effort: str | None,
    **_: object,
) -> None:
    named = [("core", core), ("effort", effort), *(("set", setting) for setting in settings)]
    options = [f"--{key}={value}" for key, value in named if value is not None]
    rows: list[tuple[object, ...]] = [("target", "bits", "seconds", "CPU seconds", "peak MB")]
    with show_progress() as progress:
        for target in _targets(targets, core):
            for bits in sizes:
                progress(f"generating {bits} bits for {target}")
                reading = time_generation(bits, [f"--target={target}", *options])
                if reading.status:
                    click.echo(reading.errors, err=True, nl=False)
                    raise SystemExit(2 if reading.status == 2 else 1)
                times = (reading.seconds, reading.cpu_seconds)
                shown = ["-" if time is None else f"{time:.1f}" for time in times]
                rows.append((target, bits, *shown, reading.megabytes or "-"))
    click.echo("\n".join(tables.table(rows)))
    click.echo("Measured on this machine, proofs included, for a dense prime that is 3 mod 4.")
