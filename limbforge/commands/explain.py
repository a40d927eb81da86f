"""`limbforge explain`."""

from __future__ import annotations

from pathlib import Path

import click

from limbforge.cli import BadInput
from limbforge.commands.options import field_options
from limbforge.explain.page import render_page
from limbforge.explain.subject import FORMULA_STAGES, KERNEL_STAGES, Subject, choose_subject
from limbforge.explain.units import CoreSubject
from limbforge.gen.model.spec import Spec
from limbforge.gen.targets import TARGETS
from limbforge.output import check_destinations, write_files
from limbforge.progress import show_progress


@click.command("explain", short_help="Show why a kernel or a formula costs what it does.")
@field_options
@click.option(
    "--kernel", default="mul", show_default=True, metavar="NAME", help="A kernel or a formula."
)
@click.option(
    "-o",
    "--output",
    "path",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Where to write the page. [default: SYMBOL.html]",
)
@click.option(
    "--stage",
    type=click.Choice(list(dict.fromkeys(KERNEL_STAGES + FORMULA_STAGES)), case_sensitive=False),
    help="Print this stage as text, in place of the page.",
)
@click.option("--force", is_flag=True, help="Overwrite a file that limbforge did not generate.")
def command(
    specs: list[Spec], kernel: str, path: Path | None, stage: str | None, force: bool
) -> None:
    """Write one self-contained HTML page on a kernel: its partial products, pipeline, registers
    and the candidates that lost. For a formula, the page is a table of its steps. For a core in
    Verilog, it shows what each unit does in each cycle.
    """
    if len(specs) > 1:
        targets = ", ".join(spec.target for spec in specs)
        raise BadInput(f"a page is about one target; choose one of {targets} with --target")
    if stage and path:
        raise click.UsageError("--stage prints to standard output, so it takes no --output")
    check_destinations([path] if path else [], force=force)
    subject: Subject | CoreSubject
    if TARGETS[specs[0].target].is_hardware:
        subject = CoreSubject.choose(specs[0], kernel)
    else:
        with show_progress(quiet=bool(stage)) as progress:
            subject = choose_subject(specs[0], kernel, progress)
    if stage:
        click.echo(subject.dump(stage), nl=False)
        return
    path = path or Path(f"{subject.function.contract.symbol}.html")
    page = subject.page() if isinstance(subject, CoreSubject) else render_page(subject)
    write_files({path: page}, force=force)
    click.echo(f"wrote {path}")
