"""Right programs prove from their callees' contracts, and wrong ones of every kind do not."""

from dataclasses import fields, replace

import pytest

from limbforge.verify.contracts.model import Function
from limbforge.verify.search.formulas import prove_composed

TARGETS = ["armv8", "cortex-m4"]

CURVE = "out:fp out2:fp x:fp z:fp"
CURVE_FORMULA = [
    ["u", ["+", ["-", ["^", "x", 2], ["^", "z", 2]], "0x3"]],
    ["out", ["*", "x", "u"]],
    ["out2", ["+", ["*", "z", "u"], ["*", ["*", "0x5", "x"], "z"]]],
]
CURVE_PROGRAM = """
    add_exact t0 x z; sub t1 x z; mul t0 t0 t1; add t0 t0 #3; mul_small t1 x $5
    mul_sum t2 z t0 t1 z; mul out x t0; move out2 t2
"""


def changed(program, old, new):
    assert old in program
    return program.replace(old, new, 1)


def assert_refused(proof, reason=""):
    assert not proof.proved
    assert reason in proof.reason


@pytest.mark.parametrize("target", TARGETS)
def test_a_formula_that_needs_multiplying_out(bench_of, target):
    proof = bench_of(target).prove(CURVE, CURVE_PROGRAM, formula=CURVE_FORMULA)
    assert proof.proved and not proof.rests_on and not proof.only_tested


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("sub t1 x z", "sub t1 z x", "`out` is not what the contract says"),
        ("#3", "#4", "is not what the contract says"),
        ("$5", "$6", "`out2` is not what the contract says"),
        ("mul t0 t0 t1", "add t0 t0 t1", "in this call of add, `a` may lie in"),
        ("mul out x t0", "add_exact out x t0", "on return, `out` may lie in"),
        ("sub t1 x z", "", "`b` holds no known value"),
        ("sub t1 x z", "sub t1+0.5 x z", "`b` holds no known value"),
        ("sub t1 x z", "sub t1+0.25 x z", "multiple of 8"),
        ("move out2 t2", "", "`out2` holds no known value"),
        ("sub t1 x z", "sub x x z", "writes to `x`"),
        ("sub t1 x z", "sub #1 x z", "in this call of sub"),
        ("sub t1 x z", "sub t1 x+1 z", "outside `x`"),
        ("mul_sum t2", "mul_sum t1", "`c` and `out` may overlap"),
        ("mul t0 t0 t1", "mul t0+0.5 t0 t1", "may overlap"),
        ("mul_sum t2 z t0 t1 z", "mul_sum out2 z t0 t1 z", "may overlap"),
        ("mul out x t0; move out2 t2", "move out2 t2; mul out x t0", "an output may have replaced"),
        ("move out2 t2", "! ldr x9, [x1]", "address"),
        ("move out2 t2", "move out2 t2; ! cbz x2, 9f; ! 9:", "depends on data"),
        ("sub t1 x z", "! mov x9, x0; sub t1 x z; ! str x1, [x9]", "address"),
    ],
)
def test_faults_in_a_formula(bench, old, new, reason):
    program = changed(CURVE_PROGRAM, old, new)
    assert_refused(bench.prove(CURVE, program, formula=CURVE_FORMULA), reason)


def test_an_early_output_is_right_where_nothing_may_alias(bench):
    program = changed(CURVE_PROGRAM, "mul out x t0; move out2 t2", "move out2 t2; mul out x t0")
    assert bench.prove(CURVE, program, formula=CURVE_FORMULA, aliasing=[]).proved


def test_a_call_one_past_its_range(bench):
    program, formula = "add_exact t0 a a; sqr out t0", [["out", ["^", ["+", "a", "a"], 2]]]
    for most, is_enough in ((4 * bench.prime - 2, True), (4 * bench.prime - 3, False)):
        bench.types["narrow"] = bench.type(most)
        bench.callee("sqr", "out:fp a:narrow")
        assert bench.prove("out:fp a:fp", program, formula=formula).proved == is_enough


def test_redundant_limbs_are_held_to_their_ranges(bench):
    def limbs(most):
        ranges = [[hex(-most), hex(most)]] * 2
        return bench.type(2 * bench.prime, radix=62, limb_ranges=ranges)

    bench.types |= {"tight": limbs(2**62), "slack": limbs(2**62 + 1)}
    bench.callee("neg", "out:slack a:tight")
    formula = [["out", ["-", "a"]]]
    assert bench.prove("out:slack a:tight", "neg out a", formula=formula).proved
    proof = bench.prove("out:slack a:tight", "neg t0 a; neg t0 t0; neg out t0", formula=formula)
    assert_refused(proof, "limb 0 of `a` may lie in")


def test_inputs_of_a_formula_may_repeat_while_an_output_is_one_of_them(bench):
    bench.callee("mul", "out:fp a:fp b:fp", aliasing=[["out", "a"], ["out", "b"]])
    proof = bench.prove("out:fp a:fp b:fp", "mul out a b", formula=[["out", ["*", "a", "b"]]])
    assert_refused(proof, "`a` and `b` and `out` may overlap")


def test_a_callee_without_a_proof_is_not_believed(bench):
    image, function, callees = bench.load(CURVE, CURVE_PROGRAM, formula=CURVE_FORMULA)
    assert not prove_composed(image, function, [f for f in callees if f.symbol != "sub"]).proved


def test_an_overwritten_operand_is_forgotten(bench):
    bench.callees["redc"]["arguments"][1]["overwritten"] = True
    program = "mul_wide t0 a a; redc t2 t0; redc out t0"
    proof = bench.prove("out:fp a:fp", program, formula=[["out", ["^", "a", 2]]])
    assert_refused(proof, "holds no known value")


# Operations, each against its own promise. The changes make the program wrong.
OPERATIONS = {
    "half": ("out:fp2 a:fp2", "half out a; half out+1 a+1", [("out+1 a+1", "out+1 a")]),
    "conj": ("out:fp2 a:fp2", "move out a; neg out+1 a+1", [("neg", "move")]),
    "set_small": ("out:fp k=word", "mul_small out #1 k", [("#1", "#2"), ("k", "$1")]),
    "add_exact": (
        "out:loose2 a:fp2 b:fp2",
        "add_exact out a b; add_exact out+1 a+1 b+1",
        [("add_exact", "add")],
    ),
    "mul": (
        "out:fp2 a:fp2 b:fp2",
        "neg t6 b+1; mul_wide t0 a b; mul_wide t2 a+1 t6; wide_add t0 t0 t2;"
        "mul_wide t2 a b+1; mul_wide t4 a+1 b; wide_add t2 t2 t4; redc out t0; redc out+1 t2",
        [("neg", "move"), ("redc out t0", "redc out t0+1"), ("t2 t2 t4", "t2 t2 t0")],
    ),
    "sqr": (
        "out:fp2 a:fp2",
        "add t0 a a+1; sub t1 a a+1; add t2 a a; mul out t0 t1; mul out+1 t2 a+1",
        [("add t2 a a; mul out t0 t1", "mul out t0 t1; add t2 a a")],
    ),
    "select": (
        "out:fp2 a:fp2 b:fp2 flag=word",
        "select out a b flag; select out+1 a+1 b+1 flag",
        [("a b", "b a"), ("flag", "$1")],
    ),
    "cswap": (
        "a&fp2 b&fp2 flag=word",
        "cswap a b flag; cswap a+1 b+1 flag",
        [("a+1 b+1", "a b+1")],
    ),
    "equal": (
        "a:fp2 b:fp2",
        "f0 = equal a b; sub t0 b+1 a+1; f1 = is_zero t0; and f0 f1; return f0",
        [("and", "or"), ("sub", "add"), ("return f0", "! lsl w0, w19, #1")],
    ),
    "decode": (
        "out:fp in:bytes",
        "f0 = is_canonical in; from_bytes out in; return f0",
        [("return f0", "! mov w0, #1"), ("return", "not f0; return")],
    ),
    "inv": (
        "out:fp2 a:fp2",
        "mul_sum t0 a a a+1 a+1; inv t0 t0; mul out a t0; neg t0 t0; mul out+1 a+1 t0",
        [("neg t0 t0", "")],
    ),
    "is_square": (
        "a:fp2",
        "mul_sum t0 a a a+1 a+1; is_square t0",
        [("is_square t0", "is_square a"), ("a a a+1", "a a+1 a+1")],
    ),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_operations_by_their_own_promises(bench_of, operation):
    signature, program, changes = OPERATIONS[operation]
    for target in TARGETS:
        assert bench_of(target).prove(signature, program, operation).proved
    for old, new in changes:
        assert_refused(bench_of().prove(signature, changed(program, old, new), operation))


LADDER = "out:point out2:point p:point q:point swap=word"
SWAPPED = [
    [f"{out}.{member}", ["select", f"{first}.{member}", f"{second}.{member}", "swap"]]
    for out, first, second in (("out", "p", "q"), ("out2", "q", "p"))
    for member in "xz"
]
SWAP = """
    move t0 p; move t1 p+1; move t2 q; move t3 q+1; cswap t0 t2 swap; cswap t1 t3 swap
    move out t0; move out+1 t1; move out2 t2; move out2+1 t3
"""


@pytest.mark.parametrize("target", TARGETS)
def test_structures_and_a_flag_on_the_stack(bench_of, target):
    assert bench_of(target).prove(LADDER, SWAP, formula=SWAPPED).proved
    assert_refused(bench_of(target).prove(LADDER, changed(SWAP, "t1 t3", "t1 t2"), formula=SWAPPED))


@pytest.mark.parametrize(
    ("normalise", "is_right"),
    [
        ("! cmp w19, #0; ! cset w19, ne", True),
        ("! neg w9, w19; ! orr w9, w9, w19; ! lsr w19, w9, #31", True),
        ("! and w19, w19, #1", False),
        ("! neg w9, w19; ! lsr w19, w9, #31", False),
        ("", False),
    ],
)
def test_a_flag_is_set_whatever_value_it_has_but_zero(bench, normalise, is_right):
    flag = ["and", "on", ["not", ["is_zero", "a"]]]
    formula = [["ok", flag], ["out", ["select", "a", "b", "ok"]]]
    program = f"""
        f0 = load on; {normalise}; f1 = is_zero a; not f1; and f0 f1; select out a b f0; return f0
    """
    proof = bench.prove("out:fp a:fp b:fp on=word", program, formula=formula, returned="ok")
    assert proof.proved == is_right


def test_a_returned_flag_must_be_zero_or_one(bench):
    proof = bench.prove("on=word", "load on", formula=[["ok", "on"]], returned="ok")
    assert_refused(proof, "neither 0 nor 1")


def power_program(exponent, prefix="", step=1):
    """t0 = a^exponent, by windows of two bits, with runs of squarings as loops."""
    cube, result = f"t{step}", "t0"
    lines = [f"{prefix}sqr {cube} a", f"{prefix}mul {cube} {cube} a"]
    lines += [f"move t0+{index} a+{index}" for index in range(step)]
    bits = f"{exponent:b}"[1:]
    while bits:
        zeros = len(bits) - len(bits.lstrip("0"))
        window = 2 if bits[zeros : zeros + 2] == "11" else int(zeros < len(bits))
        lines += [f"repeat {zeros + window}", f"{prefix}sqr {result} {result}", "end"]
        lines += [f"{prefix}mul {result} {result} {cube if window == 2 else 'a'}"] * bool(window)
        bits = bits[zeros + window :]
    return "; ".join(lines)


def test_inversion_is_a_power(bench):
    def inverting(exponent):
        return bench.prove("out:fp a:fp", f"{power_program(exponent)}; move out t0", "inv")

    proof = inverting(bench.prime - 2)
    assert proof.proved and "Fermat" in proof.rests_on[0]
    for wrong in (bench.prime - 1, bench.prime - 4, bench.prime - 2 + 2**100):
        assert_refused(inverting(wrong), "`out` is not what the contract says")


def test_eulers_criterion(bench):
    program = power_program(bench.prime // 2) + "; f0 = equal t0 #-1; not f0; return f0"
    proof = bench.prove("a:fp", program, "is_square")
    assert proof.proved and "Euler" in proof.rests_on[0]
    wrong_for_zero = changed(program, "#-1; not f0", "#1")
    assert_refused(bench.prove("a:fp", wrong_for_zero, "is_square"))


@pytest.mark.parametrize("formula", [
    [["out", ["^", "a", hex(2**300)]]],
    [["out", "a"], {"repeat": 300, "body": [["out", ["*", "out", "out"]]]}],
])  # fmt: skip
def test_a_loop_must_run_exactly_as_often(bench, formula):
    for count in (299, 300):
        program = f"move t0 a; repeat {count}; sqr t0 t0; end; move out t0"
        assert bench.prove("out:fp a:fp", program, formula=formula).proved == (count == 300)


def test_a_power_above_fp_follows_the_chain_of_the_code(bench):
    exponent = 0xD201_0000_0001_F37B
    bench.callee("helper", "out:fp2 a:fp2", "formula", formula=[["out", ["^", "a", 1001]]])
    program = power_program(exponent, "fp2_", step=2) + "; helper out t0"
    for claimed in (1001 * exponent, 1001 * exponent + 2):
        proof = bench.prove("out:fp2 a:fp2", program, formula=[["out", ["^", "a", hex(claimed)]]])
        assert proof.proved == (claimed == 1001 * exponent)


ROOT_TEST = "sqr t2 t0; f0 = equal t2 a; move out t0; return f0"


def test_a_root_by_one_power(bench):
    program = f"{power_program((bench.prime + 1) // 4)}; {ROOT_TEST}"
    proof = bench.prove("out:fp a:fp", program, "sqrt")
    assert proof.proved and not proof.only_tested and "Euler" in proof.rests_on[0]
    wrong_power = f"{power_program((bench.prime + 5) // 4)}; {ROOT_TEST}"
    assert_refused(bench.prove("out:fp a:fp", wrong_power, "sqrt"), "every square gets its root")
    assert_refused(
        bench.prove("out:fp a:fp", changed(program, "f0 = equal t2 a", "f0 = equal a a"), "sqrt")
    )


def test_a_root_by_cases(bench_of):
    bench = bench_of(prime=2**61 - 259)
    assert bench.prime % 8 == 5
    root = pow(2, bench.prime // 4, bench.prime)
    program = (
        f"{power_program((bench.prime + 3) // 8)}; sqr t2 t0; f0 = equal t2 a;"
        f"mul t2 t0 #{root}; select t0 t2 t0 f0; {ROOT_TEST}"
    )
    proof = bench.prove("out:fp a:fp", program, "sqrt")
    assert proof.proved and not proof.only_tested
    for old, new in (("t0 t2 t0 f0", "t0 t0 t2 f0"), (f"#{root}", "#-1")):
        proof = bench.prove("out:fp a:fp", changed(program, old, new), "sqrt")
        assert_refused(proof, "every square gets its root")


def test_a_root_above_fp_is_proved_in_part_and_says_so(bench):
    program = """
        f0 = sqrt t0 a; move t1 a+1; fp2_sqr t2 t0; f0 = equal t2 a; f1 = equal t3 a+1; and f0 f1
        move out t0; move out+1 t1; return f0
    """
    proof = bench.prove("out:fp2 a:fp2", program, "sqrt")
    assert proof.proved and "every square gets its root is only tested" in proof.only_tested
    assert_refused(bench.prove("out:fp2 a:fp2", changed(program, "and f0 f1", ""), "sqrt"))


def test_a_caller_may_not_assume_that_every_square_gets_its_root(bench):
    assert_refused(bench.prove("a:fp", "sqrt t0 a", "is_square"))


BN254 = 0x30644E72E131A029B85045B68181585D97816A916871CA8D3C208C16D87CFD47
TOWER = [
    {"name": "fp2", "over": "fp", "generator": "i", "degree": 2, "non_residue": [hex(BN254 - 1)]},
    {"name": "fp6", "over": "fp2", "generator": "v", "degree": 3, "non_residue": [9, 1]},
    {"name": "fp12", "over": "fp6", "generator": "w", "degree": 2, "non_residue": [0, 0, 1]},
]


def cubic_karatsuba(out, a, b):
    """Devegili, O hEigeartaigh, Scott and Dahab, "Multiplication and squaring on pairing-friendly
    fields", section 4."""

    def cross(result, i, j):
        return (
            f"fp2_add t6 {a}+{i} {a}+{j}; fp2_add t8 {b}+{i} {b}+{j}; fp2_mul {result} t6 t8;"
            f"fp2_sub {result} {result} t{i}; fp2_sub {result} {result} t{j};"
        )

    return (
        "".join(f"fp2_mul t{i} {a}+{i} {b}+{i};" for i in (0, 2, 4))
        + cross("t10", 2, 4) + cross("t12", 0, 2) + cross("t14", 0, 4)
        + f"fp2_mul t10 t10 #9,1; fp2_add {out} t0 t10; fp2_mul t4 t4 #9,1;"
        + f"fp2_add {out}+2 t12 t4; fp2_add {out}+4 t14 t2;"
    )  # fmt: skip


def test_karatsuba_at_two_levels_against_the_towers_definition(bench_of):
    bench = bench_of(prime=BN254, extensions=TOWER)
    program = (
        "".join(f"move t{16 + i} a+{6 + i}; move t{22 + i} b+{6 + i};" for i in range(6))
        + cubic_karatsuba("t28", "a", "b") + cubic_karatsuba("t34", "t16", "t22")
        + "fp6_add t16 t16 a; fp6_add t22 t22 b;" + cubic_karatsuba("t40", "t16", "t22")
        + "fp6_sub t40 t40 t28; fp6_sub out+6 t40 t34;"
        + "fp6_mul t34 t34 #0,0,1,0,0,0; fp6_add out t28 t34"
    )  # fmt: skip
    signature = "out:fp12 a:fp12 b:fp12"
    assert bench.prove(signature, program, "mul").proved
    assert_refused(bench.prove(signature, changed(program, "#9,1", "#1,1"), "mul"), "not follow")


def test_a_promise_of_an_unknown_kind_is_not_passed_over(bench):
    image, function, callees = bench.load("out:fp a:fp", "neg out a", "neg")
    assert prove_composed(image, function, callees).proved
    extended = replace(function, promises=(*function.promises, object()))
    assert_refused(prove_composed(image, extended, callees), "no proof from calls")


def test_no_part_of_a_contract_is_new_to_the_use_of_callees():
    """A new precondition must be checked at each call before it is listed here."""
    assert {each.name for each in fields(Function)} == {
        "name", "symbol", "operation", "tower", "montgomery_bits", "arguments", "buffers",
        "promises", "aliasing", "returns", "closed", "language", "formula", "stacked_bytes",
        "addresses", "clobbers", "constant_time", "is_helper", "returns_mask", "cycles",
    }  # fmt: skip
