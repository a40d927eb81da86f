"""The options that choose a SIKE build, shared by `sike` and `kat`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from limbforge.build import VerificationError
from limbforge.commands.options import TARGET_NAMES
from limbforge.progress import show_progress
from limbforge.sike.export import Export, export
from limbforge.sike.order import AFFINE, PROJECTIVE, Order
from limbforge.sike.strategy import Strategy

WARNING = "SIKE was broken in 2022. It is a test workload: never protect data with it."


def _read_strategy(_: click.Context, __: click.Parameter, text: str | None) -> Strategy | None:
    """Numbers as a paper, a C table or a JSON list has them."""
    if text is None:
        return None
    words = re.split(r"[\s,]+", text.strip().strip("[](){};").strip(", \t\r\n"))
    for word in words:
        if not re.fullmatch(r"[0-9]{1,5}", word):
            raise click.BadParameter(f"expected numbers with commas between, not {word[:20]!r}")
    return tuple(map(int, words))


def isogenies_option(*, default: str | None) -> Callable[..., Any]:
    return click.option(
        "--isogenies",
        type=click.Choice((PROJECTIVE, AFFINE), case_sensitive=False),
        default=default,
        help=f"SIKE's formulas; affine ones invert at each step. [default: {PROJECTIVE}]",
    )


_OPTIONS = (
    click.argument("name", metavar="[SET]", required=False),
    click.option("--prime", metavar="EXPR", help="A prime '2^a*3^b*f-1', in place of SET."),
    click.option("--target", required=True, metavar="T", help=f"One of {TARGET_NAMES}."),
    click.option("--core", metavar="C", help="The core to schedule for; see `limbforge list`."),
    click.option(
        "--set", "settings", metavar="KEY=VALUE", multiple=True, help="A setting of the field."
    ),
    click.option("--effort", metavar="0..3", help="How hard to search; 0 does not. Ignores pins."),
    isogenies_option(default=PROJECTIVE),
    *(
        click.option(
            f"--strategy-{side}",
            metavar="N,N,...",
            callback=_read_strategy,
            help=f"The strategy for the {degree}-isogenies. [default: optimal for the core]",
        )
        for side, degree in (("a", 4), ("b", 3))
    ),
    click.option("--cc", metavar="COMMAND", help="Compile with this, not the default compiler."),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary."),
)


def sike_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options to a command, which receives `order`, `cc` and `quiet`."""

    @wraps(command)
    def with_order(**given: Any) -> Any:
        if (given["name"] is None) == (given["prime"] is None):
            raise click.UsageError("give either SET, such as SIKEp434, or --prime")
        order = Order(**{field.name: given.pop(field.name) for field in fields(Order)})
        return command(order=order, **given)

    decorated: Callable[..., Any] = with_order
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def export_or_exit(order: Order, cc: str | None, quiet: bool) -> Export:
    try:
        with show_progress(quiet=quiet) as progress:
            return export(order, cc=cc, progress=progress)
    except VerificationError as error:
        click.echo(str(error), err=True)
        raise SystemExit(1) from error
