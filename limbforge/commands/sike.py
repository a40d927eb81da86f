"""`limbforge sike`."""

from __future__ import annotations

from pathlib import Path

import click

from limbforge.commands.sike_options import WARNING, export_or_exit, sike_options
from limbforge.output import check_destinations
from limbforge.sike.order import Order


@click.command("sike", short_help="Export SIKE (broken; a test workload) as C and assembly.")
@sike_options
@click.option(
    "-o",
    "--output",
    "folder",
    required=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where to write.",
)
@click.option("--force", is_flag=True, help="Overwrite files that limbforge did not generate.")
def command(order: Order, cc: str | None, quiet: bool, folder: Path, force: bool) -> None:
    """Write the SIKE runtime and its verified kernels as one folder of C and assembly.

    SET is SIKEp434, SIKEp503, SIKEp610 or SIKEp751, or one of those with _compressed. The
    subfolder board/ holds a known-answer program; for Cortex-M4, firmware for the STM32F407. For an
    FPGA, the folder holds a core in Verilog and the C of its host.

    SIKE was broken in 2022. It is a test workload: never protect data with it.
    """
    check_destinations([folder / "api.h"], force=force)  # before the search, not after it
    export = export_or_exit(order, cc, quiet)
    export.write(folder, force=force)
    if not quiet:
        click.echo(f"{folder}: wrote {export.scheme.title} for {export.core or export.target}")
        click.echo(f"warning: {WARNING}", err=True)
