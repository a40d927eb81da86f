"""Builds an export into its known-answer program."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from limbforge.sike.scheme import FIELD
from limbforge.sike.sources import BOARD, runtime_text
from limbforge.verify.emulate.verilator import build_host_program
from limbforge.verify.targets import TARGETS
from limbforge.verify.trusted.loading.toolchain import Toolchain, run, split_command, zig

_WARNINGS = ("-Wall", "-Wextra")


def build_program(
    folder: Path,
    target: str,
    count: int,
    cc: str | None = None,
    *,
    fpu: bool = True,
    defines: Sequence[str] = (),
) -> Path:
    """A program, made inside the export's `folder`, that prints `count` known answers.

    For Cortex-M4 it is the firmware image, and the linker's map lies beside it.
    """
    work = folder / "build"
    work.mkdir(exist_ok=True)
    program = work / "kat.elf"
    sources = sorted([*folder.glob("*.[cS]"), *folder.glob(f"{BOARD}/*.c")])
    macros = [f"-D{macro}" for macro in (f"KAT_COUNT={count}", *defines)]
    flags = [*_WARNINGS, *macros]
    if TARGETS[target].is_hardware:
        sources += sorted([*folder.glob("*.v"), *folder.glob("*.cpp")])
        names = [path.relative_to(folder).as_posix() for path in sources]
        return build_host_program(folder, f"{FIELD}_core", names, macros, cc)
    if TARGETS[target].is_portable:
        run([*host_compiler(cc), *flags, *sources, "-o", program])
        return program

    link_flags = ["--gc-sections", f"-Map={program.with_suffix('.map')}"]
    if TARGETS[target].is_microcontroller:
        link_flags.append(f"--script={folder / BOARD / 'stm32f407.ld'}")
    else:
        # The exported board needs a C library, and there is none for a foreign target.
        (work / "linux.c").write_text(runtime_text(f"{BOARD}/linux.c"))
        sources = [work / "linux.c", *(path for path in sources if path.name != "hosted.c")]
        flags.append(f"-I{folder / BOARD}")
    toolchain = Toolchain(target, cc, fpu)
    objects = [toolchain.compile(path, work / f"{path.name}.o", flags) for path in sources]
    return toolchain.link([*objects, toolchain.memory_functions(work)], program, link_flags)


def host_compiler(cc: str | None) -> list[str]:
    if cc is None:
        return ["cc", "-O2"] if shutil.which("cc") else [str(zig()), "cc", "-O2"]
    words = split_command(cc)
    return words if any(word.startswith("-O") for word in words) else [*words, "-O2"]
