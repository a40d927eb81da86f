"""Every schedule that can be named proves, and the others are refused with the reason."""

import pytest

from limbforge.build import build_verified
from limbforge.gen.algorithms.schedules import SCHEDULES
from limbforge.gen.pipeline import Compiler
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import SpecError

KEYS = {"product": "mul", "reduction": "reduce", "fp2": "fp2"}
NO_SPARE_BIT = ["2^256-2^32-977", "2^256-2^224+2^192+2^96-1", "2^64-59"]


def is_proved(spec):
    return {result.status for result in build_verified(spec)[1].results} == {"proved"}


def each_schedule_target_and_prime():
    """CI gives each schedule and target one of the primes, in turn."""
    pairs = [(s, target) for s in SCHEDULES for target in s.targets if TARGETS[target].isa]
    for turn, (schedule, target) in enumerate(pairs):
        primes = NO_SPARE_BIT[:2] if schedule.role == "fp2" else NO_SPARE_BIT
        for i, prime in enumerate(primes):
            marks = () if i == turn % len(primes) else pytest.mark.full
            yield pytest.param(KEYS[schedule.role], schedule.name, target, prime, marks=marks)


@pytest.mark.parametrize(("key", "name", "target", "prime"), [*each_schedule_target_and_prime()])
def test_a_prime_with_no_spare_bit(spec_of, key, name, target, prime):
    kernels = {"mul": "mul, sqr", "reduce": "mul", "fp2": "fp2_mul"}[key]
    assert is_proved(spec_of(prime, TARGETS[target].default_core, kernels=kernels, **{key: name}))


@pytest.mark.parametrize(
    ("core", "layout", "form"),
    [
        ("cortex-a72", "saturated", "additive"),
        ("cortex-a72", "saturated", "subtractive"),
        ("cortex-a15", "redundant", "refined"),
        pytest.param("cortex-a72", "saturated", "refined", marks=pytest.mark.full),
        pytest.param("cortex-a15", "redundant", "additive", marks=pytest.mark.full),
        pytest.param("cortex-a15", "redundant", "subtractive", marks=pytest.mark.full),
    ],
)
def test_two_levels_of_karatsuba_on_an_odd_count_of_limbs(spec_of, core, layout, form):
    nested = f"karatsuba(karatsuba(form = {form}), form = {form})"
    layout += "(radix = 26)" * (layout == "redundant")
    assert is_proved(spec_of("p434", core, mul=nested, layout=layout))


def test_a_schedule_that_overflows_the_lanes_selects_saturated_limbs(spec_of):
    nested = "karatsuba(karatsuba(form = additive), form = additive)"
    build = Compiler(spec_of("p503", "neoverse-n1", kernels="fp2_sqr", mul=nested)).build()
    assert build.layout.name == "saturated"


PAPERS = [
    ("koziel2016", "cortex-a15"),
    ("seo2018", "cortex-a15"),
    ("seo2018", "cortex-a72"),
    ("seo2021", "cortex-a15"),
    ("anastasova2021", "cortex-m4"),
]


@pytest.mark.parametrize(("paper", "core"), PAPERS)
@pytest.mark.parametrize(
    "kernels", ["mul", pytest.param("sqr, fp2_mul, fp2_sqr", marks=pytest.mark.full)]
)
def test_a_papers_design(spec_of, paper, core, kernels):
    assert is_proved(spec_of(paper, core, kernels=kernels))


@pytest.mark.parametrize(("vector", "on_scalar"), [(1, 2 * 64), (2, 64)])
def test_split_shares_the_products_and_interleaves_them(spec_of, vector, on_scalar):
    split = f"split(operand_caching, cos, vector = {vector})"
    build = Compiler(spec_of("2^512-569", "cortex-a7", kernels="mul_wide", mul=split)).build()
    lines = build.functions["mul_wide"].body.splitlines()
    scalar = [i for i, line in enumerate(lines) if line.split()[0] in ("umaal", "umull")]
    in_lanes = [i for i, line in enumerate(lines) if line.split()[0] in ("vmlal.u32", "vmull.u32")]
    assert 2 * len(in_lanes) == 3 * 64 - on_scalar
    assert len(scalar) >= on_scalar
    assert sum(in_lanes[0] < i < in_lanes[-1] for i in scalar) > on_scalar / 2


def multiplications(build, kernel):
    lines = build.functions[kernel].body.splitlines()
    return sum(line.split()[0] in ("umaal", "umull", "mul", "umulh") for line in lines)


def test_the_reduction_skips_zero_words_and_a_square_its_mirror_image(spec_of):
    spec = spec_of("p434", "neoverse-v2", kernels="sqr, mul_wide, redc", layout="saturated")
    build = Compiler(spec).build()
    words, non_zero = 7, 4  # of p + 1; each product takes two instructions
    assert multiplications(build, "mul_wide") <= 2 * words * words
    assert multiplications(build, "redc") == 2 * words * non_zero
    assert multiplications(build, "sqr") <= words * (words + 1) + 2 * words * non_zero


def test_special_words_of_the_modulus_cost_no_multiplication(spec_of):
    spec = spec_of(
        "p521", "cortex-a72", kernels="redc", layout="saturated", reduce="operand_scanning"
    )
    assert multiplications(Compiler(spec).build(), "redc") == 0


@pytest.mark.parametrize(
    ("core", "settings", "reason"),
    [
        ("cortex-m4", {"mul": "cos"}, "needs vector lanes as wide as a limb"),
        ("cortex-m4", {"mul": "split"}, "needs a vector unit"),
        ("cortex-m4", {"layout": "redundant"}, "cortex-m4 has no vector unit"),
        ("cortex-m4", {"mul": "operand_caching(cache = fpu)", "fpu": "none"}, "no floating-point"),
        ("neoverse-n1", {"mul": "karatsuba(operand_caching)"}, "UMAAL"),
        ("neoverse-n1", {"mul": "cos"}, "armv8 does not have"),
        ("cortex-a15", {"mul": "cos", "layout": "redundant"}, "works on saturated limbs"),
        ("cortex-a15", {"mul": "karatsube"}, "did you mean 'karatsuba'"),
        ("cortex-a15", {"mul": "karatsuba(form = 2)"}, "no value for 'form'"),
        ("cortex-a15", {"mul": "split(vector = 3)"}, "from 1 to 2"),
        ("cortex-a15", {"reduce": "blockwise(block = 0)"}, "no value for 'block'"),
        ("cortex-a15", {"mul": "cos(row = 2)"}, "no parameter 'row'"),
        ("cortex-a15", {"mul": "karatsuba(" * 6 + "cos" + ")" * 6}, "nest more than"),
    ],
)
def test_a_refusal_gives_the_reason(spec_of, core, settings, reason):
    with pytest.raises(SpecError, match=reason):
        Compiler(spec_of("p434", core, **settings))
