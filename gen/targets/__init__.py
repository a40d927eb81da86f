"""The targets: a folder for each instruction set, and a table for each core."""

from dataclasses import replace

from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.targets.a64.cores import CORES
from limbforge.gen.targets.a64.isa import A64
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import OutputTarget
from limbforge.gen.targets.thumb2.cores import A_PROFILE, M_PROFILE
from limbforge.gen.targets.thumb2.isa import Thumb2

_ANY = CoreModel("any", 1, 0, {}, "the C compiler schedules the code")

_DOUBLE_WORDS = Capabilities(word_bits=32, registers=16, has_mul_add2=True)
# No 64-bit machine adds as it multiplies, and chains of carries are the shorter code there.
_CARRY_CHAINS = Capabilities(word_bits=64, registers=14)


def _portable(name: str, summary: str, machine: Capabilities) -> OutputTarget:
    cores = {_ANY.name: _ANY}
    return OutputTarget(name, summary, machine.word_bits, cores, _ANY.name, None, portable=machine)


TARGETS = {
    target.name: target
    for target in (
        OutputTarget(
            "cortex-m4",
            "Thumb-2 with UMAAL",
            32,
            M_PROFILE,
            "cortex-m4",
            Thumb2(neon=False),
            is_microcontroller=True,
        ),
        OutputTarget(
            "armv7-neon",
            "Thumb-2 with NEON",
            32,
            A_PROFILE,
            "cortex-a15",
            Thumb2(neon=True),
            blend={"cortex-a15": 0.6, "cortex-a7": 0.4},
        ),
        OutputTarget(
            "armv8",
            "A64 with Advanced SIMD",
            64,
            CORES,
            "neoverse-n1",
            A64(),
            blend={"neoverse-v2": 0.6, "neoverse-n1": 0.3, "cortex-a53": 0.1},
        ),
        _portable("c", "portable C, tested but not proved", _DOUBLE_WORDS),
        _portable("c64", "portable C on 64-bit words, provable once compiled", _CARRY_CHAINS),
        replace(
            _portable("fpga", "a microcoded core in Verilog, tested but not proved", _DOUBLE_WORDS),
            is_hardware=True,
        ),
    )
}
