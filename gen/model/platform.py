"""What the program round the generated code needs of it."""

from __future__ import annotations

from dataclasses import dataclass

DISTINCT_SUFFIX = "_c"


@dataclass(frozen=True)
class Platform:
    """Each field is set by a key of the language; `gen.dsl.platform` reads them.

    Only `wait_states` and `optimize` change which code wins, so only they drop a pin.
    """

    c_suffix: str = ""  # NAME.c becomes NAME{c_suffix}.c, so that its object is not NAME.o too
    execute_only: bool = False  # code sections hold no data; ARMv8's never do
    hides_symbols: bool = False  # a shared library does not export the functions
    reserves_r9: bool = False  # 32-bit code leaves r9 alone
    is_small: bool = False  # kernels are loops
    has_fallback: bool = False  # NAME.c takes over wherever NAME.S does not apply
    wait_states: int = 0  # of a microcontroller's flash
    multipliers: int = 3  # of a core for an FPGA
