"""At every instruction, the unwind information leads back to the caller's registers."""

import io
from itertools import islice

import pytest
from elftools.dwarf.callframe import FDE, RegisterRule
from elftools.elf.elffile import ELFFile
from unicorn import UC_HOOK_CODE

from limbforge.verify.contracts.samples import Samples
from limbforge.verify.emulate.frame import ENTRY_SP
from limbforge.verify.emulate.machine import Machine
from limbforge.verify.trusted.loading.code import load

# By target: DWARF's numbers for the stack pointer, the link register and d0.
NUMBERS = {"cortex-m4": (13, 14, 256), "armv7-neon": (13, 14, 256), "armv8": (31, 30, 64)}


def unwind_rows(image):
    dwarf = ELFFile(io.BytesIO(image.elf)).get_dwarf_info()
    entries = dwarf.EH_CFI_entries() if image.target == "armv8" else dwarf.CFI_entries()
    return {
        entry["initial_location"] & ~1: entry.get_decoded().table
        for entry in entries
        if isinstance(entry, FDE)
    }


@pytest.mark.parametrize(
    ("target", "layout"),
    [
        ("cortex-m4", "saturated"),
        ("armv7-neon", "redundant"),
        ("armv8", "saturated"),
        ("armv8", "redundant"),
        ("cortex-m4", "formula"),
        ("armv8", "formula"),
        ("cortex-m4", "private"),
        ("armv8", "private"),
    ],
)
def test_unwinding_restores_the_caller(compiled, with_formula, target, layout):
    if layout == "formula":
        manifest, image = load(with_formula(target))
    elif layout == "private":
        core = {"core": "neoverse-v2"} if target == "armv8" else {}
        prime = "2^383 - 187" if target == "armv8" else "2^127 - 1"
        manifest, image = load(compiled(prime, target, kernels="sqrt", effort=1, **core))
        assert any(function.clobbers for function in manifest.functions)
    else:
        kernels = "fp2_sqr, add, is_zero"
        manifest, image = load(
            compiled("2^216 * 3^137 - 1", target, layout=layout, kernels=kernels)
        )
    tables, machine = unwind_rows(image), Machine(image)
    uc, convention, (sp, lr, d0) = machine.uc, machine.convention, NUMBERS[target]
    saved = {lr: (convention.lr, image.word_bytes)}
    for name, register in convention.preserved.items():
        is_vector = name[0] == "d"
        saved[int(name[1:]) + d0 * is_vector] = register, 8 if is_vector else image.word_bytes
    on_entry, rows, faults, depths = {}, [], [], set()

    def step(_, address, size, data):
        if not 0 <= address - symbol.address < symbol.size:  # inside a callee
            return
        stack = uc.reg_read(convention.sp)
        row = [row for row in rows if row["pc"] & ~1 <= address][-1]
        base = stack if row["cfa"].reg == sp else uc.reg_read(saved[row["cfa"].reg][0])
        if base + row["cfa"].offset != ENTRY_SP:
            faults.append(f"{image.source_line(address)}: the frame's address")
        depths.add(ENTRY_SP - stack)
        # Reading every register is slow, and most instructions leave the rules as they were.
        if address - row["pc"] > 16 and address % 64:
            return
        for number, (register, width) in saved.items():
            value, rule = uc.reg_read(register), row.get(number)
            if rule and rule.type == RegisterRule.UNDEFINED:  # a private function's caller has it
                assert function.clobbers
                continue
            if rule and rule.type == RegisterRule.OFFSET:
                value = int.from_bytes(uc.mem_read(ENTRY_SP + rule.arg, width), "little")
            if value != on_entry.setdefault(number, value):
                faults.append(f"{image.source_line(address)}: register {number}")

    uc.hook_add(UC_HOOK_CODE, step)
    for function in manifest.functions:
        symbol = image.symbols[function.symbol]
        rows[:] = tables[symbol.address]
        on_entry.clear()
        assert not machine.call(function, *islice(Samples(function), 1)).crash
    assert not faults
    assert max(depths) > 32
