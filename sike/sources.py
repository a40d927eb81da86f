"""The files of an export that are not the compiler's: the runtime, its constants, a board."""

from __future__ import annotations

from importlib import resources
from pathlib import PurePosixPath

from limbforge import templates
from limbforge.gen.targets import TARGETS
from limbforge.sike.scheme import Scheme
from limbforge.sike.strategy import Strategies

BOARD = "board"  # the subfolder with the known-answer program
_PROGRAM = ("board.h", "kat.c", "drbg.c")
_FIRMWARE = ("stm32f407.c", "stm32f407.ld")


def runtime_text(path: str) -> str:
    """A file below runtime_c/."""
    return resources.files("limbforge.runtime_c").joinpath(path).read_text("utf-8")


def runtime_files(
    scheme: Scheme, target: str, strategies: Strategies, wipe_bytes: int
) -> dict[str, str]:
    """By their path in the export."""
    board = (*_PROGRAM, *(_FIRMWARE if TARGETS[target].is_microcontroller else ("hosted.c",)))
    files = {PurePosixPath(path).name: runtime_text(path) for path in scheme.sources}
    files |= {f"{BOARD}/{name}": runtime_text(f"{BOARD}/{name}") for name in board}
    # A core has the bases and the strategies in its microcode.
    tables = () if TARGETS[target].is_hardware else ("constants.c",)
    for name in ("api.h", "constants.h", *tables):
        files[name] = templates.fill(
            f"sike/{name}.j2",
            scheme=scheme,
            parameters=scheme.parameters,
            strategies=strategies,
            wipe_bytes=wipe_bytes,
        )
    return files
