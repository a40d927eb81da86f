"""Modelled cycles of a whole KEM, with a profile by kernel.

The first known-answer vector runs in Unicorn, which counts how often each block of code is
entered. A kernel is straight-line, so it costs its calls times the core model's reading. The
rest, which is the C and the formulas' call sequences, is estimated from its instructions.
"""

from __future__ import annotations

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from unicorn import unicorn_const as const
from unicorn.unicorn_py3.unicorn import Uc

from limbforge.reading.errors import SpecError
from limbforge.sike.emulator import Emulator
from limbforge.sike.export import Export
from limbforge.sike.program import build_program

OPERATIONS = {
    "keygen": "crypto_kem_keypair",
    "encaps": "crypto_kem_enc",
    "decaps": "crypto_kem_dec",
}
OTHER = "(C and calls)"
_BRANCH_CYCLES = 2  # a block ends in a branch; its other instructions count one cycle each
_PAINT = bytes.fromhex("a55a3cc3")

Blocks = Counter[tuple[int, int]]  # entries, by address and size


@dataclass(frozen=True)
class Share:
    kernel: str
    calls: int
    cycles: int


@dataclass(frozen=True)
class KemOperation:
    name: str
    stack_bytes: int
    profile: tuple[Share, ...]  # dearest first

    @property
    def cycles(self) -> int:
        return sum(share.cycles for share in self.profile)


@dataclass(frozen=True)
class KemReport:
    """Cycle figures are model readings."""

    scheme: str
    target: str
    core: str
    operations: tuple[KemOperation, ...]  # in the order of OPERATIONS
    flash_bytes: int  # code and constants of the whole known-answer program


def measure_kem(export: Export) -> KemReport:
    if export.core is None:
        raise SpecError("portable C has no core to model", fix="choose an Arm target")
    with tempfile.TemporaryDirectory(prefix="limbforge-") as scratch:
        export.write(Path(scratch))
        program = build_program(Path(scratch), export.target, 1, fpu=export.fpu)
        printed = bytearray()
        emulator = Emulator(program, export.target, printed.extend)
    recorder = _Recorder(emulator)
    if emulator.run():
        raise RuntimeError(printed.decode(errors="replace").rpartition("# ")[2].strip())
    operations = tuple(
        KemOperation(name, stack_bytes, _profile(emulator, export, blocks))
        for name, (blocks, stack_bytes) in zip(OPERATIONS, recorder.finished)
    )
    name = export.scheme.title
    return KemReport(name, export.target, export.core, operations, emulator.image_bytes)


class _Recorder:
    """Counts blocks, and finds the deepest stack, from each operation's entry to its return."""

    def __init__(self, emulator: Emulator) -> None:
        self.finished: list[tuple[Blocks, int]] = []
        self._emulator = emulator
        self._entries = {emulator.symbols[symbol].address for symbol in OPERATIONS.values()}
        self._blocks: Blocks = Counter()
        self._return_address: int | None = None
        self._stack_bytes = 0  # that were free on entry
        emulator.uc.hook_add(const.UC_HOOK_BLOCK, self._on_block)

    def _on_block(self, uc: Uc, address: int, size: int, _: object) -> None:
        if self._return_address is None:
            if address not in self._entries:
                return
            convention, limit = self._emulator.convention, self._emulator.stack_limit
            self._blocks, self._return_address = Counter(), uc.reg_read(convention.lr) & ~1
            self._stack_bytes = uc.reg_read(convention.sp) - limit
            uc.mem_write(limit, _PAINT * (self._stack_bytes // len(_PAINT)))
        elif address == self._return_address:
            stack = uc.mem_read(self._emulator.stack_limit, self._stack_bytes)
            self.finished.append((self._blocks, len(stack.lstrip(_PAINT))))
            self._return_address = None
            return
        self._blocks[address, size] += 1


def _profile(emulator: Emulator, export: Export, blocks: Blocks) -> tuple[Share, ...]:
    linked = {name: s for name, s in emulator.symbols.items() if name in export.kernel_cycles}
    calls: Counter[str] = Counter()
    other_cycles = 0
    for (address, size), entries in blocks.items():
        name = next((name for name, s in linked.items() if 0 <= address - s.address < s.size), None)
        if name is None:
            other_cycles += entries * (_instructions(emulator, address, size) - 1 + _BRANCH_CYCLES)
        elif address == linked[name].address:
            calls[name] += entries
    shares = [Share(name, n, n * export.kernel_cycles[name]) for name, n in calls.items()]
    shares.append(Share(OTHER, 0, other_cycles))
    return tuple(sorted(shares, key=lambda share: -share.cycles))


def _instructions(emulator: Emulator, address: int, size: int) -> int:
    if emulator.machine.is_64_bit:
        return size // 4
    code, offset, count = emulator.uc.mem_read(address, size), 0, 0
    while offset < size:  # a Thumb halfword from 0xE800 up begins a 32-bit instruction
        offset, count = offset + (4 if code[offset + 1] >= 0xE8 else 2), count + 1
    return count
