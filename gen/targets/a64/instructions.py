"""The A64 instructions that we emit, by the IR's operation."""

from __future__ import annotations

from limbforge.gen.ir.program import Form

ACCUMULATE = ((0, 2),)
INTO_SECOND = ((0, 1),)


def _lanes(mnemonic: str, view: str, timing: str = "valu") -> Form:
    return Form(f"{mnemonic} {{o0:{view}}}, {{i0:{view}}}, {{i1:{view}}}", timing)


FORMS = {
    "mul_low": Form("mul {o0}, {i0}, {i1}", "mul_low"),
    "mul_add_low": Form("madd {o0}, {i0}, {i1}, {i2}", "mul_low"),
    "mul_high": Form("umulh {o0}, {i0}, {i1}", "mul_high"),
    "mul_halves": Form("umull {o0}, {i0:w}, {i1:w}", "mul_short"),
    "mul_add_halves": Form("umaddl {o0}, {i0:w}, {i1:w}, {i2}", "mul_short"),
    "negate_if": Form("cneg {o0}, {i0}, cc", "alu"),
    "invert_if": Form("cinv {o0}, {i0}, cc", "alu"),
    "borrow_mask": Form("csetm {o0}, cc", "alu"),
    "select": Form("csel {o0}, {i0}, {i1}, cs", "alu"),
    "and": Form("and {o0}, {i0}, {i1}", "alu"),
    "or": Form("orr {o0}, {i0}, {i1}", "alu"),
    "xor": Form("eor {o0}, {i0}, {i1}", "alu"),
    "shl": Form("lsl {o0}, {i0}, #{k0}", "alu"),
    "shr": Form("lsr {o0}, {i0}, #{k0}", "alu"),
    "or_shl": Form("orr {o0}, {i0}, {i1}, lsl #{k0}", "alu_shifted"),
    "add_shl": Form("add {o0}, {i0}, {i1}, lsl #{k0}", "alu_shifted"),
    "add_shr": Form("add {o0}, {i0}, {i1}, lsr #{k0}", "alu_shifted"),
    "field": Form("ubfx {o0}, {i0}, #{k0}, #{k1}", "alu"),
    "signed_field": Form("sbfx {o0}, {i0}, #{k0}, #{k1}", "alu"),
    "signed_shr": Form("asr {o0}, {i0}, #{k0}", "alu"),
    "sub_shl": Form("sub {o0}, {i0}, {i1}, lsl #{k0}", "alu_shifted"),
    "unless_negative": Form("bic {o0}, {i0}, {i1}, asr #{k0}", "alu_shifted"),
    "signed_mul": Form("smull {o0}, {i0:w}, {i1:w}", "mul_short"),
    "signed_mul_add": Form("smaddl {o0}, {i0:w}, {i1:w}, {i2}", "mul_short"),
    "signed_mul_sub": Form("smsubl {o0}, {i0:w}, {i1:w}, {i2}", "mul_short"),
    "add_halves_low": Form("add {o0:w}, {i0:w}, {i1:w}", "alu"),
    "sub_halves_low": Form("sub {o0:w}, {i0:w}, {i1:w}", "alu"),
    "mul_add_halves_low": Form("madd {o0:w}, {i0:w}, {i1:w}, {i2:w}", "mul_short"),
    "mul_sub_halves_low": Form("msub {o0:w}, {i0:w}, {i1:w}, {i2:w}", "mul_short"),
    "test_bit": Form("tst {i0}, #{k0:#x}", "alu_flags"),
    "select_by_bit": Form("csel {o0}, {i0}, {i1}, ne", "alu"),
    "test_sign": Form("ccmp {i0}, #0, #8, ne", "alu_flags"),  # 8 is the flag for negative
    "select_by_sign": Form("csel {o0}, {i0}, {i1}, pl", "alu"),
    "negate_by_sign": Form("csneg {o0}, {i0}, {i1}, mi", "alu"),
    "mul32": _lanes("mul", "2s", "vmul"),
    "mls32_lane": Form("mls {o0:2s}, {i0:2s}, {i1:s}[{k0}]", "vmul", ACCUMULATE),
    "add32": _lanes("add", "2s"),
    "sub32": _lanes("sub", "2s"),
    "add64": _lanes("add", "2d", "valu_wide"),
    "sub64": _lanes("sub", "2d", "valu_wide"),
    "vand": _lanes("and", "8b"),
    "vxor": _lanes("eor", "8b"),
    "sar32": Form("sshr {o0:2s}, {i0:2s}, #{k0}", "vshift"),
    "sar64x1": Form("sshr {o0:single}, {i0:single}, #{k0}", "vshift"),
    "sar64x2": Form("sshr {o0:2d}, {i0:2d}, #{k0}", "vshift_wide"),
    "sra64x1": Form("ssra {o0:single}, {i0:single}, #{k0}", "vsra", INTO_SECOND),
    "sra64x2": Form("ssra {o0:2d}, {i0:2d}, #{k0}", "vsra_wide", INTO_SECOND),
    "widen": Form("sshll {o0:2d}, {i0:2s}, #0", "vshift_wide"),
    "narrow": Form("xtn {o0:2s}, {i0:2d}", "valu"),
    "lane0": Form("mov {o0:8b}, {i0:8b}", "valu"),
    "lane1": Form("mov {o0:single}, {i0:d}[1]", "valu"),
    "add_lane0": _lanes("add", "single"),
    "join": Form("zip1 {o0:2s}, {i1:2s}, {i0:2s}", "valu"),
    "straddle": Form("ext {o0:8b}, {i0:8b}, {i1:8b}, #4", "valu"),
    "from_words": Form("fmov {o0:single}, {i0}", "to_vector"),
    "from_half": Form("fmov {o0:half}, {i0:w}", "to_vector"),
    "insert_half": Form("mov {o0:s}[1], {i0:w}", "to_vector", INTO_SECOND),
    "insert_word": Form("mov {o0:d}[1], {i0}", "to_vector", INTO_SECOND),
    "both_lanes": Form("dup {o0:2d}, {i0}", "to_vector"),
    "to_words": Form("fmov {o0}, {i0:single}", "from_vector"),
    "high_word": Form("mov {o0}, {i0:d}[1]", "from_vector"),
    "and_wide": _lanes("and", "16b", "valu_wide"),
    "even_halves": _lanes("trn1", "4s", "valu_wide"),
    "odd_halves": _lanes("trn2", "4s", "valu_wide"),
    "add_odd_halves": Form("usra {o0:2d}, {i0:2d}, #32", "vsra_wide", INTO_SECOND),
}
for _op, _mnemonic in {
    "mull": "smull",
    "mlal": "smlal",
    "mlsl": "smlsl",
    "umull": "umull",
    "umlal": "umlal",
    "dmull": "sqdmull",
    "dmlal": "sqdmlal",
    "dmlsl": "sqdmlsl",
}.items():
    _timing, _tied = "vqdmlal" if _op[0] == "d" else "vmlal", () if "mull" in _op else ACCUMULATE
    FORMS[_op] = Form(_mnemonic + " {o0:2d}, {i0:2s}, {i1:2s}", _timing, _tied)
    FORMS[_op + "_lane"] = Form(_mnemonic + " {o0:2d}, {i0:2s}, {i1:s}[{k0}]", _timing, _tied)

FIRST_OF_PAIRS, SECOND_OF_PAIRS = _lanes("zip1", "2s"), _lanes("zip2", "2s")
FIRST_OF_WIDES, SECOND_OF_WIDES = (
    _lanes("zip1", "2d", "valu_wide"),
    _lanes("zip2", "2d", "valu_wide"),
)
CARRY_BIT = Form("cset {o0}, cs", "alu")
BITMASK = Form("mov {o0}, #{k0:#x}", "alu")
WITH_BITMASK = {
    op: Form(mnemonic + " {o0}, {i0}, #{k0:#x}", "alu")
    for op, mnemonic in {"and": "and", "or": "orr", "xor": "eor"}.items()
}


def is_bitmask(bits: int) -> bool:
    """Is it a logical immediate: a rotated run of ones, repeated every 2, 4, ... or 64 bits?"""
    period = 64
    while period > 2 and bits >> period // 2 == bits & (1 << period // 2) - 1:
        period //= 2
        bits >>= period
    rotated = bits >> 1 | (bits & 1) << period - 1
    return (bits ^ rotated).bit_count() == 2  # one run has two edges
