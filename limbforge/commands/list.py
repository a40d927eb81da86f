"""`limbforge list`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from limbforge.gen.algorithms.schedules import SCHEDULES
from limbforge.gen.dsl.layers import Profile, SpecFile
from limbforge.gen.dsl.primes import read_prime, spell_prime
from limbforge.gen.dsl.request import PROFILES, SPECS, shipped
from limbforge.gen.targets import TARGETS
from limbforge.reading.text import Source

Rows = Iterator[Sequence[str]]  # the first holds the headings
PRIME_COLUMNS = 34


def _summary(path: Path) -> str:
    """A shipped file opens with a line that says what it is."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def _specs() -> Rows:
    yield "spec", "bits", "prime", ""
    for name, path in shipped(SPECS).items():
        layer = SpecFile.parse(Source.read(path)).general
        prime = read_prime(layer.settings["prime"].value, layer.constant_values())
        text = spell_prime(prime)
        if len(text) > PRIME_COLUMNS:
            text = f"{text[: PRIME_COLUMNS - 11]}...{text[-8:]}"
        yield name, str(prime.bit_length()), text, _summary(path)


def _targets() -> Rows:
    yield "target", ""
    yield from ((name, target.summary) for name, target in TARGETS.items())


def _cores() -> Rows:
    yield "core", "target", "", "sources"
    for name, target in TARGETS.items():
        for core in target.cores.values() if target.isa else ():
            mark = "the default" if core.name == target.default_core and not target.blend else ""
            if core.name in target.blend:
                mark = f"{target.blend[core.name]:.0%} of the default"
            yield core.name, name, mark, core.sources


def _schedules() -> Rows:
    keys = {"product": "mul, sqr", "reduction": "reduce", "fp2": "fp2"}
    yield "schedule", "for", "targets", ""
    for schedule in SCHEDULES:
        inside = ", ".join([*map(str.upper, schedule.parts), *(o.name for o in schedule.options)])
        targets = ", ".join(schedule.targets) if schedule.need else "all"
        name = f"{schedule.name}({inside})" if inside else schedule.name
        yield name, keys[schedule.role], targets, schedule.summary


def _profiles() -> Rows:
    yield "profile", "targets", ""
    for name, path in shipped(PROFILES).items():
        yield name, ", ".join(Profile.parse(Source.read(path)).targets) or "any", _summary(path)


TABLES: dict[str, Callable[[], Rows]] = {
    "specs": _specs,
    "targets": _targets,
    "cores": _cores,
    "schedules": _schedules,
    "profiles": _profiles,
}


@click.command("list", short_help="Show specs, targets, cores, schedules and profiles.")
@click.argument("what", nargs=-1, type=click.Choice([*TABLES], case_sensitive=False))
def command(what: tuple[str, ...]) -> None:
    """Show what can be named: everything, or only the given kinds."""
    for index, kind in enumerate(what or TABLES):
        rows = [*TABLES[kind]()]
        widths = [max(map(len, column)) for column in zip(*rows)]
        heading, *lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        click.secho("\n" * bool(index) + heading.upper(), bold=True)
        click.echo("\n".join(lines))
