"""Products and reductions as loops over strips, and the search's choice of them for slow flash."""

import pytest

from limbforge.api import load
from limbforge.build import build_verified
from limbforge.gen.algorithms.schedules import has_loops
from limbforge.gen.pipeline import Compiler
from limbforge.gen.schedulers import flash
from limbforge.reading.errors import SpecError

ZERO_WORDS = "2^110*3^67-1"  # p + 1 ends in three
GENERAL = "2^200+235"
NO_SPARE_BIT = "2^192-2^64-1"


def is_proved(spec):
    return {result.status for result in build_verified(spec)[1].results} == {"proved"}


@pytest.mark.parametrize(
    ("prime", "width", "settings"),
    [
        (ZERO_WORDS, 2, {"kernels": "mul, mul_wide, redc, from_bytes"}),
        (ZERO_WORDS, 4, {"range": "canonical"}),
        (GENERAL, 3, {"kernels": "sqr", "R": "2^210"}),
        (NO_SPARE_BIT, 2, {}),
        pytest.param(ZERO_WORDS, 3, {"kernels": "fp2_mul, fp2_sqr"}, marks=pytest.mark.full),
        pytest.param("2^1279-1", 5, {}, marks=pytest.mark.full),  # in two panels
    ],
)
def test_loops_prove(spec_of, prime, width, settings):
    loops = {"mul": f"looped(strip = {width})", "reduce": f"looped(width = {width})"}
    assert is_proved(spec_of(prime, "cortex-m4", wait_states=5, **loops, **settings))


def test_a_loop_takes_a_fraction_of_the_bytes_and_waits_less(spec_of):
    def cost(**schedules):
        spec = spec_of("p503", "cortex-m4", wait_states=9, **schedules)
        return Compiler(spec).build().functions["mul"].cost

    straight, looped = cost(), cost(mul="looped(strip = 4)", reduce="looped(width = 4)")
    assert looped.code_bytes < 0.6 * straight.code_bytes
    assert looped.flash_stalls < 0.7 * straight.flash_stalls


@pytest.mark.parametrize(("wait_states", "is_looped"), [(3, False), (15, True)])
def test_the_search_takes_loops_only_from_slow_flash(spec_of, wait_states, is_looped):
    build = Compiler(spec_of("sqisign376", "cortex-m4", wait_states=wait_states, effort=1)).build()
    tried = {has_loops(candidate.plan) for candidate in build.candidates["mul"]}
    assert tried == {False, is_looped}
    assert has_loops(build.plans["mul"]) == is_looped


@pytest.mark.parametrize(
    ("target", "settings", "reason"),
    [
        ("cortex-m4", {"mul": "karatsuba(looped)"}, "cannot run inside"),
        ("cortex-m4", {"reduce": "shifted(looped)"}, "cannot run inside"),
        ("cortex-m4", {"mul": "looped(strip = 9)"}, "no value for 'strip'"),
        ("c", {"mul": "looped"}, "needs assembly"),
    ],
)
def test_a_loop_is_refused_where_it_cannot_run(target, settings, reason):
    with pytest.raises(SpecError, match=reason):
        Compiler(*load(prime=GENERAL, target=target, settings=settings))


def test_constants_that_overflow_their_cache_wait_in_every_pass():
    assert flash.constant_stalls(flash.DATA_CACHE_LINES - 1, 5) == 0
    assert flash.constant_stalls(flash.DATA_CACHE_LINES, 5) == 45
