"""Instruction selection, registers and the calling convention (AAPCS) for Thumb-2."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.ir.program import (
    CACHE,
    KEPT,
    Address,
    Form,
    Instruction,
    Kind,
    Value,
    is_read_only,
)
from limbforge.gen.model.platform import Platform
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import FLAGS, Isa, RegisterFile, Selected
from limbforge.gen.targets.thumb2.instructions import (
    FOLD_INTO_HIGH,
    FOLD_INTO_LOW,
    FORMS,
    MOVE,
    MOVE_IMMEDIATE,
    is_immediate,
    short_access,
    short_arithmetic,
)
from limbforge.gen.targets.thumb2.linkage import (
    FAR,
    LOW,
    SAVED_VECTORS,
    SAVED_WORDS,
    Thumb2Linkage,
    word_name,
)

STATIC_BASE = 9  # what some platforms keep in this register
SCRATCH = (0, 1, 2, 3, FAR)
ONES = 0xFFFFFFFF
REACH = {Kind.WORD: 4095, Kind.PAIR: 1020, Kind.WIDE: 1012}
BITWISE = {"and": "and", "or": "orr", "xor": "eor"}
# The same result and the same carry, from the complement of the immediate.
COMPLEMENTED = {"adc": "sbc", "sbc": "adc", "and": "bic", "orr": "orn"}


@cache
def _alu(mnemonic: str, operand: str, *, sets_flag: bool) -> Form:
    is_always_wide = operand != "{i1}" and mnemonic not in ("add", "sub", "rsb")
    width = "" if is_always_wide else ".w"
    text = f"{mnemonic}{'s' * sets_flag}{width} {{o0}}, {{i0}}, {operand}"
    short = short_arithmetic(mnemonic, sets_flag=sets_flag, has_immediate=operand != "{i1}")
    return Form(text, "alu", short=short)


@cache
def _word_access(mnemonic: str, register: str, size: int, timing: str) -> Form:
    mnemonic += "b" if size == 1 else ""
    short = short_access(mnemonic, register, size)
    return Form(f"{mnemonic}.w {{{register}}}, {{m}}", timing, short=short)


class Thumb2(Isa):
    template = "thumb2.S.j2"
    word_bytes = 4
    argument_registers = 4
    low_registers = LOW

    def __init__(
        self, *, neon: bool, execute_only: bool = False, reserves_r9: bool = False
    ) -> None:
        self.neon, self.is_microcontroller = neon, not neon
        self.cache_slots = 0 if neon else 16  # s0-s15 need no saving
        self.pool_pointer = None if execute_only else Form("adr.w {o0}, {m}", "alu")
        self.saved_words = tuple(n for n in SAVED_WORDS if not (reserves_r9 and n == STATIC_BASE))
        self.linkage = Thumb2Linkage(has_vectors=neon, saved_words=self.saved_words)

    def fitted_to(self, platform: Platform) -> Isa:
        return Thumb2(
            neon=self.neon, execute_only=platform.execute_only, reserves_r9=platform.reserves_r9
        )

    def reaches(self, kind: Kind, address: Address) -> bool:
        return address.offset <= REACH[kind]

    def machine(self, core: CoreModel) -> Capabilities:
        product = core.timing("mul_add2")
        return Capabilities(
            word_bits=32,
            registers=len(SCRATCH) + len(self.saved_words),
            has_mul_add2=True,
            has_vectors=self.neon,
            has_cursors=True,
            cheap_multiply=product.busy == 1 and (product.accumulate or product.latency) == 1,
        )

    def select(self, ins: Instruction) -> list[Instruction]:
        if ins.op in ("add", "sub") or ins.op in BITWISE:
            return [self._two_operands(ins)]
        if ins.op == "fold_two":
            half = Value(Kind.WIDE)
            return [
                ins.derive(FOLD_INTO_LOW, [half], ins.ins[:2]),
                ins.derive(FOLD_INTO_HIGH, ins.outs, [*ins.ins[2:], half]),
            ]
        return [ins.derive(FORMS[ins.op], ins.outs, ins.ins, *ins.immediates)]

    def _two_operands(self, ins: Instruction) -> Instruction:
        a, b, *carry = ins.ins
        sets_flag = len(ins.outs) > 1
        mnemonic = BITWISE.get(ins.op) or (
            {"add": "adc", "sub": "sbc"}[ins.op] if carry else ins.op
        )
        options = [(mnemonic, a, b.const)]
        if b.const is not None and mnemonic in COMPLEMENTED:
            options.append((COMPLEMENTED[mnemonic], a, b.const ^ ONES))
        if b.const and mnemonic in ("add", "sub"):
            options.append(("sub" if mnemonic == "add" else "add", a, -b.const & ONES))
        if mnemonic == "sub":
            options.append(("rsb", b, a.const))
        for name, register, immediate in options:
            if immediate is not None and is_immediate(immediate):
                form = _alu(name, "#{k0:#x}", sets_flag=sets_flag)
                return ins.derive(form, ins.outs, [register, *carry], immediate)
        return ins.derive(_alu(mnemonic, "{i1}", sets_flag=sets_flag), ins.outs, ins.ins)

    def register_files(self, code: Sequence[Instruction], far: bool) -> dict[Kind, RegisterFile]:
        """D and Q registers overlap, so each kernel splits the bank between pairs and wide values.

        Pairs stay in d0-d15 wherever one is a multiplier by lane, which can name no other.
        """
        scratch = SCRATCH[:-1] if far else SCRATCH
        pairs = RegisterFile("pair", tuple(range(16)), 8)
        wides = RegisterFile("wide", tuple(range(8, 16)), 8)
        if not any(ins.op.endswith("_lane") for ins in code):
            if not any(value.kind is Kind.WIDE for ins in code for value in ins.outs):
                pairs = RegisterFile("pair", (*range(8), *range(16, 32), *SAVED_VECTORS), 24)
        elif any(ins.op == "fold_two" for ins in code):  # two sums: more accumulators
            pairs = RegisterFile("pair", tuple(range(12)), 8)
            wides = RegisterFile("wide", (*range(8, 16), 7, 6), 8)
        words = RegisterFile("core", (*scratch, *self.saved_words), len(scratch))
        return {Kind.WORD: words, Kind.FLAG: FLAGS, Kind.PAIR: pairs, Kind.WIDE: wides}

    def constant(self, value: Value, inline: bool) -> Selected | None:
        bits = value.const or 0
        if value.kind is not Kind.WORD:
            return None if bits else (Form("vmov.i32 {o0}, #0", "valu"), ())
        if is_immediate(bits):
            return MOVE_IMMEDIATE, (bits,)
        if is_immediate(bits ^ ONES):
            return Form("mvn {o0}, #{k0:#x}", "alu"), (bits ^ ONES,)
        if bits <= 0xFFFF:
            return Form("movw {o0}, #{k0:#x}", "alu"), (bits,)
        both = Form("movw {o0}, #{k0:#x}\nmovt {o0}, #{k1:#x}", "alu")
        return (both, (bits & 0xFFFF, bits >> 16)) if inline else None

    def load(self, kind: Kind, address: Address) -> Form:
        if address.region == CACHE:
            return Form("vmov {o0}, {m}", "cache")
        if address.region == KEPT:
            return Form("mov {o0}, {m}", "alu", encoded=(2,))
        if kind is Kind.WORD:
            timing = "load_constant" if is_read_only(address) else "load"
            return _word_access("ldr", "o0", address.size, timing)
        if kind is Kind.PAIR:
            return Form("vldr {o0}, {m}", "vload")
        return Form("vldr {o0:low}, {m}\nvldr {o0:high}, {m:8}", "vload")

    def store(self, kind: Kind, address: Address) -> Form:
        if address.region == CACHE:
            return Form("vmov {m}, {i0}", "cache")
        if address.region == KEPT:
            return Form("mov {m}, {i0}", "alu", encoded=(2,))
        if kind is Kind.WORD:
            return _word_access("str", "i0", address.size, "store")
        if kind is Kind.PAIR:
            return Form("vstr {i0}, {m}", "vstore")
        return Form("vstr {i0:low}, {m}\nvstr {i0:high}, {m:8}", "vstore")

    def advance(self, distance: int) -> Form:
        return replace(
            _alu("add" if distance > 0 else "sub", "#{k0:#x}", sets_flag=False), tied=((0, 0),)
        )

    def move(self, kind: Kind) -> Form:
        if kind is Kind.WORD:
            return MOVE
        return Form("vmov {o0}, {i0}", "valu" if kind is Kind.PAIR else "valu_wide")

    def register(self, kind: Kind, number: int, view: str) -> str:
        if kind is Kind.WORD:
            return word_name(number)
        if kind is Kind.PAIR:
            return f"d{number}"
        return f"d{2 * number + (view == 'high')}" if view else f"q{number}"

    def far_slot(self, base: str, offset: int) -> tuple[list[str], str]:
        if offset <= REACH[Kind.WORD]:
            return [f"addw r{FAR}, {base}, #{offset}"], f"r{FAR}"
        return [f"movw r{FAR}, #{offset}", f"add.w r{FAR}, {base}, r{FAR}"], f"r{FAR}"

    def vector_registers(self, kind: Kind, number: int) -> tuple[int, ...]:
        return (number,) if kind is Kind.PAIR else (2 * number, 2 * number + 1)
