"""All that the verifier knows about each target. No other file of the verifier names one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    """An execution state and its procedure call standard: AAPCS32 or AAPCS64.

    Core registers are given by number, and vector registers by the index of a 64-bit half.
    """

    word_bytes: int
    elf_machine: int
    register_prefix: str
    registers: int  # with the stack pointer and the link register, without the program counter
    argument_registers: int
    preserved_registers: range
    scratch_registers: tuple[int, ...]  # what a call may change, besides the link register
    veneer_registers: tuple[int, ...]  # what code that the linker puts into a call may change
    binding_registers: tuple[int, ...]  # and what a dynamic linker may, on the first call
    reserved_register: int | None  # belongs to the platform on some systems
    link_register: int
    stack_register: int
    preserved_doubles: range  # d8 to d15
    argument_doubles: range
    return_instruction: bytes  # in the state that is not Thumb

    @property
    def stack_alignment(self) -> int:
        """At a call."""
        return 2 * self.word_bytes


AARCH32 = Architecture(
    word_bytes=4,
    elf_machine=40,
    register_prefix="r",
    registers=15,
    argument_registers=4,
    preserved_registers=range(4, 12),
    scratch_registers=(0, 1, 2, 3, 12),
    veneer_registers=(12,),
    binding_registers=(12,),
    reserved_register=None,
    link_register=14,
    stack_register=13,
    preserved_doubles=range(8, 16),
    argument_doubles=range(8),
    return_instruction=bytes.fromhex("1eff2fe1"),  # bx lr
)
AARCH64 = Architecture(
    word_bytes=8,
    elf_machine=183,
    register_prefix="x",
    registers=32,
    argument_registers=8,
    preserved_registers=range(19, 30),
    scratch_registers=tuple(range(18)),
    veneer_registers=(16, 17),
    binding_registers=tuple(range(9, 18)),
    reserved_register=18,
    link_register=30,
    stack_register=31,
    preserved_doubles=range(16, 32, 2),
    argument_doubles=range(16),
    return_instruction=bytes.fromhex("c0035fd6"),  # ret
)
THUMB_RETURN_INSTRUCTION = bytes.fromhex("7047")  # bx lr

InstructionSet = Literal["thumb-m", "thumb", "arm", "a64"]


@dataclass(frozen=True)
class Target:
    """What a manifest's `target` stands for."""

    name: str
    architecture: Architecture
    triple: str
    flags: tuple[str, ...]  # for every source file
    c_flags: tuple[str, ...]  # for C alone
    doubles: int  # the number of 64-bit halves of vector registers
    unicorn_model: str  # pinned: Unicorn's defaults differ between releases, and some lack UMAAL
    fpu_flags: tuple[str, ...] = ()
    no_fpu_flags: tuple[str, ...] = ()
    # Thumb only, with no NEON and no dynamic linker, and with an FPU that may be absent.
    is_microcontroller: bool = False
    # The code is C for any machine. It is judged on this record's, and is proved only on request.
    is_portable: bool = False
    # The code is Verilog, with portable C for its host. It is simulated, and never proved.
    is_hardware: bool = False

    @property
    def word_bytes(self) -> int:
        return self.architecture.word_bytes

    @property
    def is_64_bit(self) -> bool:
        return self.word_bytes == 8

    def instruction_set(self, thumb: bool) -> InstructionSet:
        if self.is_64_bit:
            return "a64"
        return "thumb-m" if self.is_microcontroller else "thumb" if thumb else "arm"


_CORTEX_M4 = Target(
    name="cortex-m4",
    architecture=AARCH32,
    triple="thumbv7em-none-eabi",
    flags=("-mcpu=cortex-m4", "-mthumb"),
    c_flags=(),
    doubles=16,
    unicorn_model="UC_CPU_ARM_CORTEX_M4",
    fpu_flags=("-mfpu=fpv4-sp-d16", "-mfloat-abi=softfp"),
    no_fpu_flags=("-mfloat-abi=soft",),
    is_microcontroller=True,
)
_ARMV7_NEON = Target(
    name="armv7-neon",
    architecture=AARCH32,
    triple="armv7a-linux-gnueabihf",
    flags=("-march=armv7-a", "-mfpu=neon", "-mfloat-abi=hard"),
    c_flags=("-mthumb",),
    doubles=32,
    unicorn_model="UC_CPU_ARM_CORTEX_A15",
)
_ARMV8 = Target(
    name="armv8",
    architecture=AARCH64,
    triple="aarch64-linux-gnu",
    flags=("-march=armv8-a",),
    c_flags=("-ffixed-x18",),
    doubles=64,
    unicorn_model="UC_CPU_ARM64_A72",
)
_PORTABLE = [replace(_ARMV8, name=name, is_portable=True) for name in ("c", "c64")]

_FPGA = replace(_ARMV8, name="fpga", is_portable=True, is_hardware=True)

TARGETS = {target.name: target for target in (_CORTEX_M4, _ARMV7_NEON, _ARMV8, *_PORTABLE, _FPGA)}
