"""Formulas of every shape compile, prove and agree with big integers, on every target."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limbforge.api import generate
from limbforge.build import build_verified
from limbforge.verify.trusted.loading.code import load

FIELDS = [
    ("cortex-m4", "2^122 - 113", {}),
    ("cortex-m4", "2^64 - 189", {}),  # no spare bit
    ("cortex-m4", "7", {"range": "canonical"}),
    ("armv8", "2^122 - 113", {}),
    ("armv8", "2^127 - 1", {"layout": "redundant"}),
    ("armv7-neon", "2^127 - 1", {"layout": "redundant(radix = 26)"}),
    ("armv7-neon", "2^89 - 1", {"layout": "redundant", "range": "canonical"}),
    ("c", "2^61 - 1", {}),
]
# More pointers than registers, exchanged inputs, equal outputs, constants and every operation.
AWKWARD = """formula g(a, b, c, d, e, unused: {field}) -> (u, v, w, x, y, z) {{
  u = b; v = a
  w = -(a * b) - c * d + e + a * e - d^2 + 5
  x = w
  y = 0x123456789abcdef0123 * (w - a - b)^5 - 1000 * (a * c) * (b * d)
  z = -c
}}"""


def assert_verified(spec):
    _, report = build_verified(spec)
    status = "tested" if spec.target == "c" else "proved"
    assert {result.status for result in report.results if result.operation == "formula"} == {status}


@pytest.mark.parametrize(("target", "prime", "options"), FIELDS)
def test_awkward_formula(spec_of, target, prime, options):
    assert_verified(spec_of(AWKWARD.format(field="fp"), target, prime, **options))


@pytest.mark.parametrize(("target", "prime", "options"), [FIELDS[0], FIELDS[4], FIELDS[-1]])
def test_awkward_formula_over_fp2(spec_of, target, prime, options):
    assert_verified(spec_of(AWKWARD.format(field="fp2"), target, prime, **options))


LADDER = """
struct point { x, z: fp }
struct pair { left, right: point }
formula double(p: point) -> (q: point) {
  AA = (p.x + p.z)^2
  BB = (p.x - p.z)^2
  q = point(AA * BB, (AA - BB) * (AA + 121665 * (AA - BB)))
}
formula differential_add(p, q: point; x1: fp) -> (r: point) {
  DA = (q.x - q.z) * (p.x + p.z)
  CB = (q.x + q.z) * (p.x - p.z)
  r.x = (DA + CB)^2
  r.z = x1 * (DA - CB)^2
}
formula ladder(p, q: point; x1: fp; swap: flag) -> (p2, q2: point) {
  p, q = cswap(p, q, swap)
  q2 = differential_add(p, q, x1)
  p2 = double(p)
}
formula everything(s: pair; c: fp; f, g: flag) -> (t: pair; ok: flag) {
  let d = -1 / 4
  let e = (p - 1) / 2
  t = s
  seen = f xor g
  repeat 3 {
    t.left, t.right = ladder(t.right, t.left, c * d, seen)
    repeat 2 { t.left.x = t.left.x / 2 + c }
    seen = not seen or is_zero(t.left.x)
  }
  t.right.z = t.right.z^e * inv(c) + c^-3
  ok = seen and is_square(c) and not equal(c, 1)
}
"""


@pytest.mark.parametrize(("target", "prime", "options"), [FIELDS[n] for n in (0, 3, 5, 7)])
def test_structs_flags_calls_and_loops(spec_of, target, prime, options):
    assert_verified(spec_of(LADDER, target, prime, **options))


@pytest.mark.parametrize(("target", "core"), [("cortex-m4", "cortex-m4"), ("armv8", "neoverse-v2")])
def test_an_inlined_ladder_step_is_proved(spec_of, target, core):
    text = LADDER[: LADDER.index("formula everything")]
    build, report = build_verified(spec_of(text, target, "2^127 - 1", core=core, effort=1))
    assert not build.functions["ladder"].callees
    assert {result.status for result in report.results} == {"proved"}


def test_mixed_fields_and_a_loop_whose_value_widens(spec_of):
    text = """formula g(a, b: fp2; k: fp) -> (r: fp2; n: fp) {
      r = 1
      repeat 4 { r = conj(r) * a * k + i * b / (1 + i) }
      n = (r * conj(r)).re - b.im / 3
    }"""
    assert_verified(spec_of(text, "armv8"))


def test_a_long_formula_is_called_and_not_written_out(spec_of):
    text = """struct point { x, z: fp }
    formula long(p: point; f: flag) -> (ok: flag; q: point) { q = point(p.z^(2^40), p.x); ok = f }
    formula g(a, b: fp) -> (r) {
      ok, q = long(point(a + b, b), is_zero(a))
      r = select(q.x, q.z, ok)
    }"""
    spec = spec_of(text)
    assert "f_long" in build_verified(spec)[0].functions["g"].callees


def test_the_square_of_a_sum_whose_halves_fill_a_lane(spec_of):
    """Twice Karatsuba's sum of halves would overflow 32 bits, and a doubling multiply 64."""
    text = "formula g(a, b: fp) -> (r) { r = (a + b)^2 }"
    options = {"layout": "redundant(radix = 28)", "mul": "karatsuba(form = refined)"}
    assert_verified(spec_of(text, "armv8", "2^372 * 3^239 - 1", **options))


@st.composite
def formulas(draw, name):
    known = ["a", "b", "c"]
    field = draw(st.sampled_from(["fp", "fp", "fp2"]))
    lines = []
    for index in range(draw(st.integers(2, 6))):
        expressions = st.recursive(
            st.sampled_from([*known, *known, *known, "0", "1", "2", "3", "77"]),
            lambda inner: (
                st.tuples(inner, st.sampled_from("+-*"), inner).map(lambda t: f"({' '.join(t)})")
                | st.tuples(inner, st.integers(0, 3)).map(lambda t: f"({t[0]}^{t[1]})")
                | inner.map(lambda text: f"(-{text})")
                | inner.map(lambda text: f"(conj({text}) / 2)")
                | st.tuples(inner, inner).map(lambda t: f"select({t[0]}, {t[1]}, f)")
            ),
            max_leaves=6,
        )
        lines.append(f"t{index} = {draw(expressions)} {draw(st.sampled_from('+-*'))} {known[-1]}")
        known.append(f"t{index}")
        if draw(st.integers(0, 3)) == 0:
            lines.append(f"repeat 2 {{ t{index}, a = {draw(expressions)}, t{index} }}")
    lines += [f"r = {known[-1]}", f"s = {draw(st.sampled_from(known))}"]
    return (
        f"formula {name}(a, b: {field}; c: fp; f: flag) -> (r, s: {field}) {{ {'; '.join(lines)} }}"
    )


def check_random(spec_of, field, texts):
    target, prime, options = field
    assert_verified(spec_of("\n".join(texts), target, prime, **options))


RANDOM = {"field": st.sampled_from(FIELDS), "texts": st.tuples(*map(formulas, "ghjk"))}


@settings(max_examples=4)
@given(**RANDOM)
def test_random_formulas(spec_of, field, texts):
    check_random(spec_of, field, texts)


@pytest.mark.full
@settings(max_examples=120)
@given(**RANDOM)
def test_many_random_formulas(spec_of, field, texts):
    check_random(spec_of, field, texts)


@pytest.mark.parametrize("target", ["cortex-m4", "armv8"])
def test_a_frame_beyond_the_reach_of_an_immediate(spec_of, target):
    """All the sums are alive at once, as each is needed on the way up and on the way down."""
    count = 130
    lines = ["t0 = a + b", *(f"t{i + 1} = t{i} + a" for i in range(count)), "r = b"]
    lines += [f"r = r - t{i}" for i in reversed(range(count + 1))]
    text = "formula g(a, b, c, d, e: fp) -> (r) {\n" + "\n".join(lines) + "\n r = r + e }"
    spec = spec_of(text, target, "2^256 - 189", kernels="add", layout="saturated")
    build, _ = build_verified(spec)
    assert build.functions["g"].cost.stack_bytes > 4096


@pytest.mark.parametrize(("target", "landing_pad"), [("cortex-m4", 0), ("armv8", 4)])
def test_code_size_is_the_assemblers(spec_of, build_of, target, landing_pad, tmp_path):
    text = AWKWARD.format(field="fp")
    (output,) = generate(spec_of(text, target), tmp_path)
    _, image = load(output.manifest)
    function = build_of(text, target).functions["g"]
    code_bytes = function.cost.code_bytes - sum(data.size for data in function.constants)
    assert code_bytes + landing_pad == image.symbols["f_g"].size


def test_users_can_ask_for_fused_and_batched_kernels(spec_of):
    names = [prefix + name for prefix in ("", "fp2_") for name in ("mul2", "mul_sum", "mul_diff")]
    spec = spec_of("", "armv7-neon", "2^127 - 1", layout="redundant", kernels=", ".join(names))
    _, report = build_verified(spec)
    assert {r.symbol: r.status for r in report.results} == {f"f_{name}": "proved" for name in names}
