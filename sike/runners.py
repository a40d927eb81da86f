"""Runs a known-answer program: natively, under QEMU where that is installed, else in Unicorn."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from limbforge.reading.errors import SpecError
from limbforge.sike.emulator import Console, Emulator
from limbforge.verify.emulate.verilator import verilator_command
from limbforge.verify.targets import TARGETS

EMULATORS = ("auto", "qemu", "unicorn")

# An STM32F405, which has the F407's flash, SRAM and USART2: its second serial port.
_QEMU_BOARD = (
    "qemu-system-arm -M netduinoplus2 -nodefaults -display none -semihosting"
    " -serial null -serial stdio -kernel"
)


def qemu_command(target: str) -> list[str]:
    """Return the words that go before a program's path."""
    machine = TARGETS[target]
    if machine.is_microcontroller:
        return _QEMU_BOARD.split()
    return (
        ["qemu-aarch64", "-cpu", "cortex-a53"]
        if machine.is_64_bit
        else ["qemu-arm", "-cpu", "cortex-a15"]
    )


def choose_runner(target: str, emulator: str = "auto") -> str:
    """One of "native", "verilator", "qemu" and "unicorn"."""
    if TARGETS[target].is_hardware:
        if emulator != "auto":
            raise SpecError(f"the target {target} runs in Verilator", fix="leave out --emulator")
        verilator_command()
        return "verilator"
    if TARGETS[target].is_portable:
        if emulator != "auto":
            raise SpecError(f"the target {target} runs natively", fix="leave out --emulator")
        return "native"
    qemu = qemu_command(target)[0]
    if emulator == "qemu" and not shutil.which(qemu):
        raise SpecError(f"{qemu} is not installed", fix="install it, or use --emulator unicorn")
    return "qemu" if emulator != "unicorn" and shutil.which(qemu) else "unicorn"


def run_program(program: Path, target: str, runner: str, output: Console) -> int:
    """Gives `output` what the program prints, as it comes. Returns the exit status."""
    if runner == "unicorn":
        return Emulator(program, target, output).run()
    command = [*(qemu_command(target) if runner == "qemu" else ()), str(program.absolute())]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, bufsize=0, cwd=program.parent
    ) as process:
        assert process.stdout is not None
        try:
            while chunk := process.stdout.read(1 << 16):
                output(chunk)
        except BaseException:
            process.kill()
            raise
    return process.returncode
