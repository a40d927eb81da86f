"""`limbforge kat`."""

from __future__ import annotations

import click

from limbforge.commands.sike_options import WARNING, export_or_exit, sike_options
from limbforge.sike.kat import run_known_answers
from limbforge.sike.known_answers import VECTORS
from limbforge.sike.order import Order
from limbforge.sike.runners import EMULATORS, choose_runner


@click.command("kat", short_help="Run SIKE (broken; a test workload) and print its known answers.")
@sike_options
@click.option(
    "--count",
    metavar="N",
    type=click.IntRange(1, VECTORS),
    default=VECTORS,
    show_default=True,
    help="How many vectors.",
)
@click.option(
    "--emulator",
    type=click.Choice(EMULATORS, case_sensitive=False),
    default="auto",
    help="[default: QEMU where it is installed, else Unicorn]",
)
def command(order: Order, cc: str | None, quiet: bool, count: int, emulator: str) -> None:
    """Build SIKE, run it in an emulator, and print the known-answer file.

    SET is SIKEp434, SIKEp503, SIKEp610 or SIKEp751, or one of those with _compressed. The exit
    status is 1 if the two sides disagree, or if the first vector or the whole file is not the
    known one.

    SIKE was broken in 2022. It is a test workload: never protect data with it.
    """
    choose_runner(order.specs()[0].target, emulator)  # refuse before the search, not after it
    export = export_or_exit(order, cc, quiet)
    answers = run_known_answers(
        export, count, emulator=emulator, cc=cc, show=lambda line: click.echo(line, nl=False)
    )
    title = f"{export.scheme.title} on {export.target} ({answers.runner})"
    if answers.fault:
        click.echo(f"{title}: {answers.fault}", err=True)
        raise SystemExit(1)
    if not quiet:
        for line in (*answers.remarks, f"{title}: {answers.verdict}", f"warning: {WARNING}"):
            click.echo(line, err=True)
