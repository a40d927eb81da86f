"""`make pins`: search again, and replace the pinned winners at the end of a spec or a profile.

A block that stands before them was pinned on purpose, so it stays and is not searched for.
"""

import argparse
from pathlib import Path

from limbforge.api import load
from limbforge.build import build_verified
from limbforge.gen.dsl.blocks import parse_file
from limbforge.gen.dsl.layers import Profile
from limbforge.gen.dsl.pins import read_pins, write_pins
from limbforge.output import write_files
from limbforge.progress import show_progress
from limbforge.reading.text import Source

HEADING = "\n# The search's winners, written by `make pins`.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--core", action="append", default=[], help="pin this core as well")
    arguments = parser.parse_args()
    file, settings = arguments.file, {"effort": arguments.effort}

    if file.parent.name == "profiles":
        profile = Profile.parse(Source.read(file))
        primes = [
            case.settings["prime"].value.text
            for _, case in profile.fields
            if "prime" in case.settings
        ]
        choices = [(target, None) for target in profile.targets or [None]]
        choices += [(None, core) for core in arguments.core]
        specs = [
            spec
            for prime in primes
            for target, core in choices
            for spec in load(prime=prime, profile=file, target=target, core=core, settings=settings)
        ]
    else:
        specs = load(file, settings=settings)
        specs += [
            spec for core in arguments.core for spec in load(file, core=core, settings=settings)
        ]

    by_hand = file.read_text(encoding="utf-8").partition(HEADING)[0]
    kept = read_pins(parse_file(Source(str(file), by_hand)).children("pinned"))
    specs = [spec for spec in specs if spec.fingerprint not in kept]

    blocks = []
    with show_progress() as progress:
        for spec in specs:
            build, _ = build_verified(spec, progress=progress)
            blocks.append(write_pins(spec, build.layout, build.plans))
    write_files({file: by_hand + HEADING + "\n".join(dict.fromkeys(blocks))}, force=True)
    print(f"{file}: pinned {len(blocks)} searches")


if __name__ == "__main__":
    main()
