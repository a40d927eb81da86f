"""Each shipped profile is held to its library's symbols and contracts, without the library.

The tables restate what the libraries' callers need, apart from the profiles' own text. `generate`
proves each contract; the tests check that the contracts are the right ones, and run their edges.
"""

import random
from dataclasses import dataclass
from itertools import product

import pytest

from limbforge.api import SpecError, VerificationError, generate, load
from limbforge.verify.emulate.machine import Machine
from limbforge.verify.trusted.loading import code

SIKE_R = {"p434": 448, "p503": 512, "p610": 640, "p751": 768}
SQISIGN = {"sqisign248": (1, 256, 251), "sqisign376": (3, 384, 383), "sqisign500": (5, 512, 505)}
# The limbs and the radix of SQIsign's reference code on 32-bit words. R is 2 to their product.
SQISIGN_LIMBS = {"sqisign248": (9, 29), "sqisign376": (14, 28), "sqisign500": (18, 29)}
# The functions of its files fp_*_32.c, fp.c and fp2.c.
_ON_BOTH_FIELDS = (
    "set_zero set_one set_small copy select cswap is_zero is_equal add sub neg half mul mul_small "
    "sqr inv is_square sqrt encode decode"
)
SQISIGN_REFERENCE = [
    *(f"{level}_{name}" for level in ("fp", "fp2") for name in _ON_BOTH_FIELDS.split()),
    *("fp_div3", "fp_exp3div4", "fp_decode_reduce", "fp2_is_one", "fp2_add_one"),
    *("fp2_sqrt_verify", "fp2_batched_inv", "fp2_pow_vartime", "fp2_print"),
]
THUMB_TARGETS = ["cortex-m4", "armv7-neon"]
MASK = 0xFFFFFFFF
ANY = "out=a out=b a=b out=a=b"


@dataclass
class Need:
    order: str
    largest: dict  # the largest value that callers pass, by argument
    aliasing: str
    accepts: object  # accepts(out, *inputs): would the library work with this result?


def sidh_needs(p, r, target):
    n = p.bit_length()
    both = {
        "fpadd{n}": Need(
            "a b out",
            {"a": 4 * p - 1, "b": 4 * p - 1},
            ANY,
            lambda c, a, b: c == a + b - 2 * p * (a + b >= 2 * p),
        ),
        "fpsub{n}": Need(
            "a b out",
            {"a": 4 * p - 1, "b": 2 * p},
            "out=a out=b",
            lambda c, a, b: c == a - b + 2 * p * (a < b),
        ),
        "mp_sub{n}_p2": Need(
            "a b out",
            {"a": 4 * p - 1, "b": 2 * p},
            "out=a out=b",
            lambda c, a, b: c == a - b + 2 * p,
        ),
        "mp_sub{n}_p4": Need(
            "a b out", {"a": 4 * p, "b": 4 * p}, "", lambda c, a, b: c == a - b + 4 * p
        ),
    }
    mul = Need("a b out", {"a": r - 1, "b": r - 1}, "a=b", lambda c, a, b: c == a * b)
    rdc = Need(
        "a out", {"a": p * r - 1}, "", lambda c, a: (c * r - a) % p == 0 and c * r < p * r + a
    )
    wide = dict.fromkeys("ab", 24 * p * p)
    if target == "armv8":
        needs = {f"{symbol}_asm": need for symbol, need in both.items()} | {
            "mul{n}_asm": mul,
            "rdc{n}_asm": rdc,
            "mp_add{n}_asm": Need(
                "a b out", dict.fromkeys("ab", 20 * p - 1), ANY, lambda c, a, b: c == a + b
            ),
            "mp_subadd{n}x2_asm": Need(
                "a b out", wide, "out=a", lambda c, a, b: c == a - b + p * r * (a < b)
            ),
            "mp_dblsub{n}x2_asm": Need(
                "a b c",
                wide | {"c": 96 * p * p},
                "",
                lambda out, a, b, c: c < a + b or out == c - a - b,
            ),
        }
    else:
        word = dict.fromkeys("ab", 2**32 - 1)
        needs = both | {
            "mp_mul": Need(
                "a b out nwords", mul.largest | {"nwords": 24}, "a=b", lambda c, a, b, _: c == a * b
            ),
            "rdc_mont": rdc,
            "fpneg{n}": Need("a", {"a": 2 * p}, "", lambda c, a: c == 2 * p - a),
            "fpdiv2_{n}": Need("a out", {"a": 5 * p}, "out=a", lambda c, a: 2 * c == a + a % 2 * p),
            "fpcorrection{n}": Need("a", {"a": 2 * p}, "", lambda c, a: c == a - p * (a >= p)),
            "digit_x_digit": Need("a b out", word, "", mul.accepts),
        }
    return {symbol.format(n=n): need for symbol, need in needs.items()}


def pqm4_needs(p, r):
    n, reduced = p.bit_length(), dict.fromkeys("ab", 2 * p - 1)
    wire = 256 ** -(-n // 8) - 1

    def gives(formula):
        return lambda c, *inputs: c < 2 * p and (c - formula(*inputs)) % p == 0

    over_r = pow(r, -1, p)
    return {
        f"fpmul{n}_mont": Need(
            "a b out",
            {"a": max(wire, 4 * p - 1), "b": 4 * p - 1},
            "out=a out=b",
            gives(lambda a, b: a * b * over_r),
        ),
        f"fpsqr{n}_mont": Need("a out", {"a": 2 * p}, "out=a", gives(lambda a: a * a * over_r)),
        "mp_addfast": Need("a b out", reduced, "a=b", lambda c, a, b: c == a + b),
        f"fpadd{n}": Need("a b out", reduced, ANY, gives(lambda a, b: a + b)),
        f"fpsub{n}": Need("a b out", reduced, "out=a out=b", gives(lambda a, b: a - b)),
    }


def sqisign_needs(p, r, level, limit):
    over_r = pow(r, -1, p)

    def need(inputs, aliasing, formula):
        return Need(
            " ".join(["out", *inputs]),
            dict.fromkeys(inputs, limit - 1),
            aliasing,
            lambda out, *values: out < limit and (out - formula(*values)) % p == 0,
        )

    halves = "out=a.im out=b.im a=b out=a.im=b.im"
    needs = {
        "fp_add": need("ab", ANY, lambda a, b: a + b),
        "fp_sub": need("ab", ANY, lambda a, b: a - b),
        "fp_mul": need("ab", ANY, lambda a, b: a * b * over_r),
        "fp_sqr": need("a", "out=a", lambda a: a * a * over_r),
        "fp2_mul_c0": need("ab", "a=b", lambda a, b, c, d: (a * c - b * d) * over_r),
        "fp2_mul_c1": need("ab", halves, lambda a, b, c, d: (a * d + b * c) * over_r),
        "fp2_sq_c0": need("a", "", lambda a, b: (a * a - b * b) * over_r),
        "fp2_sq_c1": need("a", "out=a.im", lambda a, b: 2 * a * b * over_r),
    }
    return {f"sqisign_lvl{level}_broadwell_{name}": need for name, need in needs.items()}


EVERY = [
    *product(["pqcrypto-sidh"], SIKE_R, ["armv8", "armv7-neon", "cortex-m4"]),
    *product(["pqm4"], SIKE_R, ["cortex-m4"]),
    *product(["sqisign"], SQISIGN, ["armv8"]),
]
# In CI, each profile on each target, at the prime with the least headroom.
CASES = [
    pytest.param(*case, marks=() if case[1] in ("p503", "sqisign376") else pytest.mark.full)
    for case in EVERY
]


@pytest.mark.parametrize(
    ("profile", "field", "target"),
    [*EVERY, ("blst", "bls12-381", "armv8"), *product(["sqisign"], SQISIGN, THUMB_TARGETS)],
)
def test_the_winners_are_pinned(profile, field, target):
    (spec,) = load(field, profile=profile, target=target)
    assert spec.pinned, f"run `make pins PINNED=profiles/{profile}`"


@pytest.mark.parametrize(("profile", "field", "target"), CASES)
def test_symbols_and_contracts(tmp_path, profile, field, target):
    (spec,) = load(field, profile=profile, target=target)
    (output,) = generate(spec, tmp_path)
    assert {result.status for result in output.report.results} == {"proved"}
    assert sorted(path.suffix for path in output.files) == [".S", ".h", ".json"]

    manifest, image = code.load(output.manifest)
    p, r_bits = spec.prime, SQISIGN[field][1] if profile == "sqisign" else SIKE_R[field]
    assert manifest.montgomery_bits == r_bits
    if profile == "sqisign":
        needs = sqisign_needs(p, 2**r_bits, SQISIGN[field][0], 2 ** SQISIGN[field][2])
    else:
        needs = pqm4_needs(p, 2**r_bits) if profile == "pqm4" else sidh_needs(p, 2**r_bits, target)
    assert {function.symbol for function in manifest.functions} == set(needs)
    check_needs(manifest, image, needs, p)


def check_needs(manifest, image, needs, p):
    machine = Machine(image)
    for symbol, need in needs.items():
        function = next(each for each in manifest.functions if each.symbol == symbol)
        assert [argument.name for argument in function.arguments] == need.order.split()
        allowed = {
            frozenset(name + ".im" * bool(offset) for name, offset in group)
            for group in function.aliasing
        }
        assert {frozenset(group.split("=")) for group in need.aliasing.split()} <= allowed, symbol
        assert all(function[name].type.max >= top for name, top in need.largest.items()), symbol
        run_edges(machine, function, need, p)


def run_edges(machine, function, need, p):
    draw = random.Random(function.symbol)
    for _ in range(60):
        values, operands = [], {}
        for argument in function.inputs:
            kind, top = argument.type, need.largest[argument.name]
            edges = [x for x in (0, 1, p, 2 * p - 1, 2 * p, top, draw.randint(0, top)) if x <= top]
            parts = draw.choices(edges, k=kind.components)
            values += parts
            operands[argument.name] = tuple(
                x >> kind.radix * i & (1 << kind.radix) - 1
                for x in parts
                for i in range(kind.limbs)
            )
        call = machine.call(function, operands)
        results = [x for out in function.outputs for x in out.type.values(call.outputs[out.name])]
        assert need.accepts(*(results or [call.returned]), *values), (function.symbol, values)


def blst_needs(p, r):
    """The modulus and -1/p come last, and `accepts` gets them too."""
    over_r, wide = pow(r, -1, p), p * r

    def need(inputs, ignored, largest, aliasing, accepts):
        tops = dict.fromkeys(inputs, largest) | dict.fromkeys(ignored.split(), 1)
        return Need(" ".join(["out", *tops]), tops, aliasing, accepts)

    def product_of(a, b, c, d, scale):
        return (a * c - b * d) * scale % p, (a * d + b * c) * scale % p

    def reduces(out, value):
        return out < (p if value < wide else r) and (out * r - value) % p == 0

    def is_wide(parts, expected):
        return max(parts) < wide and tuple(part % p for part in parts) == expected

    # fmt: off
    return {
        "mul_mont_384": need("ab", "modulus n0", r - 1, ANY, lambda c, a, b, *_: reduces(c, a * b)),
        "sqr_mont_384": need("a", "modulus n0", p - 1, "out=a", lambda c, a, *_: reduces(c, a * a)),
        "redc_mont_384": need("a", "modulus n0", r * r - 1, "out=a",
                              lambda c, a, *_: reduces(c, a)),
        "ct_inverse_mod_384": need("a", "modulus aligned_modulus", r - 1, "",
                                   lambda c, a, *_: c == pow(a, p - 2, p) * r * r % p),
        "mul_mont_384x": need("ab", "modulus n0", p - 1, ANY,
                              lambda *x: x[:2] == product_of(*x[2:6], over_r)),
        "sqr_mont_384x": need("a", "modulus n0", p - 1, "out=a",
                              lambda *x: x[:2] == product_of(*x[2:4] * 2, over_r)),
        "mul_382x": need("ab", "modulus", p - 1, "a=b",
                         lambda *x: is_wide(x[:2], product_of(*x[2:6], 1))),
        "sqr_382x": need("a", "modulus", p - 1, "",
                         lambda *x: is_wide(x[:2], product_of(*x[2:4] * 2, 1))),
        "add_mod_384x": need("ab", "modulus", p - 1, ANY,
                             lambda x, y, a, b, c, d, _: (x, y) == ((a + c) % p, (b + d) % p)),
        "sub_mod_384x": need("ab", "modulus", p - 1, ANY,
                             lambda x, y, a, b, c, d, _: (x, y) == ((a - c) % p, (b - d) % p)),
        "add_mod_384x384": need("ab", "modulus", wide - 1, ANY,
                                lambda c, a, b, _: c == (a + b) % wide),
        "sub_mod_384x384": need("ab", "modulus", wide - 1, ANY,
                                lambda c, a, b, _: c == (a - b) % wide),
    }
    # fmt: on


def sqisign_reference_needs(p, r, level):
    over_r = pow(r, -1, p)

    def need(inputs, aliasing, accepts, order=""):
        largest = {name: MASK if name == "flag" else 2 * p - 1 for name in inputs.split()}
        return Need(order or f"out {inputs}", largest, aliasing, accepts)

    def gives(count, formula):
        return lambda *values: all(
            out < 2 * p and (out - expected) % p == 0
            for out, expected in zip(values[:count], formula(*values[count:]), strict=True)
        )

    def power(a, exponent):
        return pow(a * over_r, exponent, p) * r

    def fp2_mul(a, b, c, d):
        return (a * c - b * d) * over_r, (a * d + b * c) * over_r

    # fmt: off
    needs = {
        "fp_add": need("a b", ANY, gives(1, lambda a, b: [a + b])),
        "fp_sub": need("a b", ANY, gives(1, lambda a, b: [a - b])),
        "fp_mul": need("a b", ANY, gives(1, lambda a, b: [a * b * over_r])),
        "fp_sqr": need("a", "out=a", gives(1, lambda a: [a * a * over_r])),
        "fp_inv": need("a", "", gives(1, lambda a: [pow(a, p - 2, p) * r * r]), "a"),
        "fp_is_zero": need("a", "", lambda mask, a: mask == MASK * (a % p == 0), "a"),
        "fp_is_equal": need("a b", "a=b", lambda mask, a, b: mask == MASK * (a % p == b % p),
                            "a b"),
        "fp_is_square": need("a", "", lambda mask, a: mask == MASK * (pow(a * r, p // 2, p) < 2),
                             "a"),
        "fp_sqrt": need("a", "", gives(1, lambda a: [power(a, (p + 1) // 4)]), "a"),
        "fp_exp3div4": need("a", "out=a", gives(1, lambda a: [power(a, (p - 3) // 4)])),
        "fp_div3": need("a", "out=a", gives(1, lambda a: [a * pow(3, -1, p)])),
        "fp2_add_one": need("a", "out=a", gives(2, lambda a, b: [a + r, b])),
        "fp2_add": need("a b", ANY, gives(2, lambda a, b, c, d: [a + c, b + d])),
        "fp2_sub": need("a b", ANY, gives(2, lambda a, b, c, d: [a - c, b - d])),
        "fp2_mul": need("a b", ANY, gives(2, fp2_mul)),
        "fp2_sqr": need("a", "out=a", gives(2, lambda a, b: fp2_mul(a, b, a, b))),
        "fp2_copy": need("a", "out=a", gives(2, lambda a, b: [a, b])),
        "fp2_select": need("a b flag", ANY,
                           gives(2, lambda a, b, c, d, flag: [c, d] if flag else [a, b])),
        "fp2_cswap": need("a b flag", "",
                          gives(4, lambda a, b, c, d, flag: [c, d, a, b] if flag else [a, b, c, d]),
                          "a b flag"),
    }
    # fmt: on
    return {f"sqisign_lvl{level}_ref_{name}": need for name, need in needs.items()}


@pytest.mark.parametrize("core", [None, pytest.param("neoverse-n1", marks=pytest.mark.full)])
def test_functions_that_are_linked_before_blsts(tmp_path, core):
    (spec,) = load("bls12-381", profile="blst", core=core)
    (output,) = generate(spec, tmp_path)
    assert {result.status for result in output.report.results} == {"proved"}
    manifest, image = code.load(output.manifest)
    needs = blst_needs(spec.prime, 2**384)
    assert {each.symbol for each in manifest.functions if not each.is_helper} == set(needs)
    check_needs(manifest, image, needs, spec.prime)


@pytest.mark.parametrize(("field", "target"), [*product(SQISIGN, THUMB_TARGETS)])
def test_every_symbol_of_sqisigns_reference_files_is_there(field, target):
    (spec,) = load(field, profile="sqisign", target=target)
    prefix = f"sqisign_lvl{SQISIGN[field][0]}_ref_"
    assert {kernel.symbol for kernel in spec.kernels if kernel.symbol} == {
        prefix + name for name in SQISIGN_REFERENCE
    }
    assert dict(spec.constants) == {"ZERO": 0, "ONE": 1}


@pytest.mark.full
@pytest.mark.parametrize(("field", "target"), [*product(SQISIGN, THUMB_TARGETS)])
def test_sqisigns_reference_files_are_replaced(tmp_path, field, target):
    (spec,) = load(field, profile="sqisign", target=target)
    (output,) = generate(spec, tmp_path)
    manifest, image = code.load(output.manifest)
    in_c = {each.symbol for each in manifest.functions if each.language == "c"}
    results = [each for each in output.report.results if each.symbol not in in_c]
    assert [each.symbol for each in results if each.status != "proved"] == [f"{field}_fp2_sqrt"]
    limbs, radix = SQISIGN_LIMBS[field]
    element = manifest.types["element"]
    assert (element.limbs, element.radix, element.limb_bytes) == (limbs, radix, 4)
    needs = sqisign_reference_needs(spec.prime, 2 ** (limbs * radix), SQISIGN[field][0])
    check_needs(manifest, image, needs, spec.prime)


def test_a_profile_may_name_its_default_target(tmp_path):
    assert [spec.target for spec in load("sqisign248", profile="sqisign")] == ["armv8"]
    path = tmp_path / "mine.limb"
    path.write_text("profile mine { default_target = armv8\n target cortex-m4 { fpu = none } }")
    with pytest.raises(SpecError, match=r"mine\.limb:1: .*armv8"):
        load("p256", profile=path)


@pytest.mark.parametrize(
    ("prime", "target", "settings"),
    [
        ("2^61 - 1", "cortex-m4", {"layout": "unsaturated(radix = 24)"}),
        pytest.param(
            "0x9e3779b97f4a7cb7",
            "armv7-neon",
            {"layout": "unsaturated(radix = 30)"},
            marks=pytest.mark.full,
        ),
        pytest.param(
            "2^89 - 1",
            "c",
            {"layout": "unsaturated(radix = 27)", "range": "canonical"},
            marks=pytest.mark.full,
        ),
    ],
)
def test_the_whole_field_on_unsaturated_limbs(tmp_path, prime, target, settings):
    (output,) = generate(
        load(prime=prime, target=target, settings=settings | {"effort": 0}), tmp_path
    )
    # One half of a square root's contract may be left to tests, in any layout.
    statuses = {each.status for each in output.report.results if each.operation != "sqrt"}
    assert statuses == {"tested" if target == "c" else "proved"}


@pytest.mark.parametrize(
    ("target", "settings", "cause"),
    [
        ("cortex-m4", {"layout": "unsaturated(radix = 32)"}, "may have 20 to 30"),
        ("cortex-m4", {"layout": "unsaturated"}, "needs a radix"),
        ("cortex-m4", {"layout": "unsaturated(radix = 64)"}, "unknown layout"),
        ("cortex-m4", {"layout": "unsaturated(limbs = 3)", "R": "2^64"}, "Montgomery form"),
        ("cortex-m4", {"layout": "unsaturated(radix = 29)", "add.requires": "a < p"}, "ranges"),
    ],
)
def test_an_unsaturated_layout_is_refused_with_its_reason(tmp_path, target, settings, cause):
    with pytest.raises(SpecError, match=cause):
        generate(load(prime="2^61 - 1", target=target, settings=settings), tmp_path)


@pytest.mark.parametrize(
    ("field", "target", "cause"),
    [("p256", "cortex-m4", "no field with this prime"), ("p434", "armv8", "not for this target")],
)
def test_a_profile_refuses_what_its_library_lacks(field, target, cause):
    with pytest.raises(SpecError, match=cause):
        load(field, profile="pqm4", target=target)


def test_options_override_a_profile_and_a_profile_the_spec(tmp_path):
    path = tmp_path / "f.limb"
    path.write_text("prime = 2^216 * 3^137 - 1; R = 2^480; kernels = neg; fpu = none")
    (spec,) = load(path, profile="pqm4", settings={"mul.symbol": "mine"})
    assert (spec.montgomery_bits, spec.fpu) == (448, False)
    assert [kernel.symbol for kernel in spec.kernels[:2]] == ["mine", "fpsqr434_mont"]


def with_own_profile(folder, kernel):
    path = folder / "mine.limb"
    path.write_text(f"profile mine {{ R = 2^128; effort = 0\n kernel f {{ {kernel} }} }}")
    return generate(load(prime="2^107 - 1", profile=path, target="armv8"), folder / "out")


@pytest.mark.parametrize(
    "kernel",
    [
        "operation = add; ensures = out < p, out = a + b",
        "operation = add_once; multiple = 4; case { ensures = out < 2p }",
        "operation = correct_in_place; multiple = 2; case { ensures = out < p }",
    ],
)
def test_a_promise_that_the_code_does_not_keep_is_caught(tmp_path, kernel):
    with pytest.raises(VerificationError, match="wrong"):
        with_own_profile(tmp_path, kernel)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ("operation = add_once", "needs a 'multiple'"),
        ("operation = sub_wide; multiple = 2", "takes no 'multiple'"),
        ("operation = sub_once; multiple = 1; requires = b < 2p", "negative"),
        ("operation = add_once; multiple = 1; ensures = out < p", "can pass the bound"),
        ("operation = fp2_sqr_re; requires = a < 2^129", "does not fit"),
        ("operation = add; requires = a < b", "constant upper bound"),
        ("operation = add; requires = a < p, a < 2p", "two bounds"),
        ("operation = add; requires = c < p", "no argument 'c'"),
        ("operation = add; case { requires = c < p }", "no argument 'c'"),
        ("operation = add; ensures = out <= a + c", "unknown name 'c'"),
        ("operation = add; ensures = out <= a / 2", "cannot divide"),
        ("operation = add; ensures = out", "expected a relation"),
        ("operation = add; aliasing = out = c", "no buffer 'c'"),
        ("operation = add; aliasing = out", "one buffer"),
        ("operation = add; ignored = a", "taken"),
        ("operation = add; ignored = int", "reserved"),
        ("operation = plus", "unknown operation"),
    ],
)
def test_a_bad_contract_is_refused_at_its_line(tmp_path, kernel, cause):
    with pytest.raises(SpecError, match=rf"mine\.limb:2: .*{cause}"):
        with_own_profile(tmp_path, kernel)
