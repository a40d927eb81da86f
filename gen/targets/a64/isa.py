"""Instruction selection, registers and the calling convention (AAPCS64) for A64."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.ir.program import KEPT, Address, Form, Instruction, Kind, Value
from limbforge.gen.ir.vectors import LANE_MASK
from limbforge.gen.targets.a64 import instructions
from limbforge.gen.targets.a64.instructions import FORMS
from limbforge.gen.targets.a64.linkage import (
    FAR,
    LARGEST_IMMEDIATE,
    SAVED_VECTORS,
    SAVED_WORDS,
    A64Linkage,
)
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import FLAGS, Isa, RegisterFile, Selected

WORD = 1 << 64


@cache
def _with_zero_register(form: Form, zeros: tuple[bool, ...]) -> Form:
    """Name xzr for each input that is zero, and renumber the others."""

    def rename(match: re.Match[str]) -> str:
        index = int(match[1])
        if zeros[index]:
            return "wzr" if match[2] else "xzr"
        return f"{{i{index - sum(zeros[:index])}{match[2] or ''}}}"

    return replace(form, text=re.sub(r"\{i(\d)(:w)?\}", rename, form.text))


@cache
def _arithmetic(mnemonic: str, sets_flag: bool, operand: str) -> Form:
    text = f"{mnemonic}{'s' * sets_flag} {{o0}}, {{i0}}, {operand}"
    return Form(text, "alu_flags" if sets_flag else "alu")


class A64(Isa):
    template = "a64.S.j2"
    word_bytes = 8
    argument_registers = 8
    linkage = A64Linkage()

    def reaches(self, kind: Kind, address: Address) -> bool:
        """An offset counts in units of the access, unless it is small."""
        units, rest = divmod(address.offset, min(address.size, 16 if kind is Kind.WIDE else 8))
        return address.offset < 256 or (units <= LARGEST_IMMEDIATE and not rest)

    def machine(self, core: CoreModel) -> Capabilities:
        def held(name: str) -> float:
            timing = core.timing(name)
            return timing.busy / len(timing.ports)

        return Capabilities(
            word_bits=64,
            registers=28,
            has_select=True,
            has_vectors=True,
            has_cursors=True,
            slow_multiply=held("mul_low") + held("mul_high") > 4 * held("mul_short"),
        )

    def select(self, ins: Instruction) -> list[Instruction]:
        match ins.op:
            case "add" | "sub":
                return [self._add_or_subtract(ins)]
            case "and" | "or" | "xor" if instructions.is_bitmask(mask := ins.ins[1].const or 0):
                return [ins.derive(instructions.WITH_BITMASK[ins.op], ins.outs, ins.ins[:1], mask)]
            case "fold":
                high = Value(Kind.PAIR)
                return [
                    ins.derive(FORMS["lane1"], [high], ins.ins[1:]),
                    ins.derive(FORMS["add_lane0"], ins.outs, [high, ins.ins[0]]),
                ]
            case "fold_two":
                lows, highs = Value(Kind.WIDE), Value(Kind.WIDE)
                return [
                    ins.derive(instructions.SECOND_OF_WIDES, [highs], ins.ins[1::2]),
                    ins.derive(instructions.FIRST_OF_WIDES, [lows], ins.ins[::2]),
                    ins.derive(FORMS["add64"], ins.outs, [lows, highs]),
                ]
            case "transpose":
                forms = instructions.FIRST_OF_PAIRS, instructions.SECOND_OF_PAIRS
                return [ins.derive(form, [out], ins.ins) for form, out in zip(forms, ins.outs)]
        return [self._using_zero_register(ins, FORMS[ins.op])]

    def _add_or_subtract(self, ins: Instruction) -> Instruction:
        a, b, *carry = ins.ins
        sets_flag = len(ins.outs) > 1
        if carry and ins.op == "add" and a.const == b.const == 0:
            return ins.derive(instructions.CARRY_BIT, ins.outs, carry)
        if not carry and a.const is None and b.const and b.const <= LARGEST_IMMEDIATE:
            return ins.derive(_arithmetic(ins.op, sets_flag, "#{k0}"), ins.outs, [a], b.const)
        if not carry and a.const is None and b.const and WORD - b.const <= LARGEST_IMMEDIATE:
            # a + (W - n) carries just when a - n does not borrow.
            opposite = _arithmetic("sub" if ins.op == "add" else "add", sets_flag, "#{k0}")
            return ins.derive(opposite, ins.outs, [a], WORD - b.const)
        mnemonic = {"add": "adc", "sub": "sbc"}[ins.op] if carry else ins.op
        return self._using_zero_register(ins, _arithmetic(mnemonic, sets_flag, "{i1}"))

    def _using_zero_register(self, ins: Instruction, form: Form) -> Instruction:
        zeros = tuple(value.const == 0 and value.kind is Kind.WORD for value in ins.ins)
        others = [value for value, zero in zip(ins.ins, zeros) if not zero]
        form = _with_zero_register(form, zeros) if any(zeros) else form
        return ins.derive(form, ins.outs, others, *ins.immediates)

    def register_files(self, code: Sequence[Instruction], far: bool) -> dict[Kind, RegisterFile]:
        scratch = range(FAR if far else FAR + 1)
        words = RegisterFile("core", (*scratch, *SAVED_WORDS), len(scratch))
        vectors = RegisterFile("vector", (*range(8), *range(16, 32), *SAVED_VECTORS), 24)
        return {Kind.WORD: words, Kind.FLAG: FLAGS, Kind.PAIR: vectors, Kind.WIDE: vectors}

    def constant(self, value: Value, inline: bool) -> Selected | None:
        bits = value.const or 0
        if value.kind is Kind.WIDE and bits == LANE_MASK | LANE_MASK << 64:
            return Form("movi {o0:2d}, #0xffffffff", "valu"), ()
        if value.kind is not Kind.WORD:
            return None if bits else (Form("movi {o0:2d}, #0", "valu"), ())
        for mnemonic, pattern in (("movz", bits), ("movn", bits ^ (1 << 64) - 1)):
            for shift in range(0, 64, 16):
                if pattern == pattern & 0xFFFF << shift:
                    form = Form(mnemonic + " {o0}, #{k0:#x}, lsl #{k1}", "alu")
                    return form, (pattern >> shift, shift)
        return (instructions.BITMASK, (bits,)) if instructions.is_bitmask(bits) else None

    def load(self, kind: Kind, address: Address) -> Form:
        if address.region == KEPT:
            return Form("mov {o0}, {m}", "alu")
        if kind is not Kind.WORD:
            return Form(f"ldr {{o0:{'single' if kind is Kind.PAIR else 'q'}}}, {{m}}", "vload")
        narrow = {1: "ldrb {o0:w}", 4: "ldrsw {o0}" if address.signed else "ldr {o0:w}"}
        return Form(narrow.get(address.size, "ldr {o0}") + ", {m}", "load")

    def store(self, kind: Kind, address: Address) -> Form:
        if address.region == KEPT:
            return Form("mov {m}, {i0}", "alu")
        if kind is not Kind.WORD:
            return Form(f"str {{i0:{'single' if kind is Kind.PAIR else 'q'}}}, {{m}}", "vstore")
        narrow = {1: "strb {i0:w}", 4: "str {i0:w}"}
        return Form(narrow.get(address.size, "str {i0}") + ", {m}", "store")

    def paired(self, kind: Kind, address: Address, *, is_load: bool) -> Form | None:
        units, rest = divmod(address.offset, address.size)
        if address.size < 8 or units > 63 or rest:
            return None
        view = {Kind.WORD: "x", Kind.PAIR: "single", Kind.WIDE: "q"}[kind]
        mnemonic, side, timing = ("ldp", "o", "load") if is_load else ("stp", "i", "store")
        text = f"{mnemonic} {{{side}0:{view}}}, {{{side}1:{view}}}, {{m}}"
        return Form(text, "v" * (kind is not Kind.WORD) + timing + "_pair")

    def advance(self, distance: int) -> Form:
        return Form(f"{'add' if distance > 0 else 'sub'} {{o0}}, {{i0}}, #{{k0}}", "alu", ((0, 0),))

    def move(self, kind: Kind) -> Form:
        if kind is Kind.WORD:
            return Form("mov {o0}, {i0}", "alu")
        return FORMS["lane0"] if kind is Kind.PAIR else Form("mov {o0:16b}, {i0:16b}", "valu_wide")

    def register(self, kind: Kind, number: int, view: str) -> str:
        if kind is Kind.WORD:
            return f"{view or 'x'}{number}"
        whole = {"half": f"s{number}", "single": f"d{number}", "q": f"q{number}"}
        return whole.get(view, f"v{number}.{view}")

    def far_slot(self, base: str, offset: int) -> tuple[list[str], str]:
        pages, rest = divmod(offset, 4096)
        far = f"x{FAR}"
        return [f"add {far}, {base}, #{pages}, lsl #12", f"add {far}, {far}, #{rest}"], far

    def vector_registers(self, kind: Kind, number: int) -> tuple[int, ...]:
        return (number,)
