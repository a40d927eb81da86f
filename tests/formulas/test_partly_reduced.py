"""Inlined steps that leave a correction to their readers."""

import pytest

from limbforge.build import build_verified
from limbforge.gen.pipeline import Compiler
from limbforge.gen.program.field import candidate_fields

NO_SPARE_BIT = "2^128 - 2^97 - 1"
SUM_OF_PRODUCTS = "formula g(a, b, c: fp) -> (r) { r = (a^2 - b * c - 3 * c^2) * a }"
WORDS = {"core": "neoverse-v2", "effort": 1, "layout": "saturated", "mul": "operand_scanning"}
DIGITS = {"core": "neoverse-n1", "effort": 1, "layout": "redundant(radix = 29, form = plain)"}


@pytest.mark.parametrize(
    ("prime", "form"), [(NO_SPARE_BIT, "montgomery"), ("2^192 - 237", "plain")]
)
def test_a_product_keeps_its_carry_for_a_sum_of_multiples(spec_of, prime, form):
    """With the second prime, no sample ever sets that carry."""
    settings = {**WORDS, "layout": f"saturated(form = {form})", "range": "canonical"}
    build, report = build_verified(spec_of(SUM_OF_PRODUCTS, "armv8", prime, **settings))
    assert build.functions["g"].postpones
    assert {result.status for result in report.results} == {"proved"}


def test_an_output_is_always_reduced(spec_of):
    text = "formula g(a, b: fp) -> (r, s) { r = a * b; s = 3 * r - 2 * a }"
    function = Compiler(spec_of(text, "armv8", NO_SPARE_BIT, **WORDS)).build().functions["g"]
    assert not function.callees and not function.postpones


def test_an_unproved_block_is_tried_fully_reduced_before_it_makes_calls(spec_of):
    compiler = Compiler(spec_of(SUM_OF_PRODUCTS, "armv8", NO_SPARE_BIT, **WORDS))
    first = compiler.build().functions["g"]
    assert compiler.reject(["f_g"])
    second = compiler.build().functions["g"]
    assert first.postpones and not second.postpones and not second.callees
    assert first.cost.instructions < second.cost.instructions
    assert compiler.reject(["f_g"])
    assert compiler.build().functions["g"].callees


@pytest.mark.full
def test_a_sum_of_digits_is_centred_for_its_square(spec_of):
    text = "formula g(a, b: fp) -> (r, s, t) { r = (a + b)^2; s = a * b; t = (a - b) * a }"
    build, report = build_verified(spec_of(text, "armv8", "2^255 - 19", **DIGITS))
    assert build.functions["g"].postpones
    assert {result.status for result in report.results} == {"proved"}


def test_a_centred_sum_is_no_larger_than_a_difference(spec_of):
    (field,) = candidate_fields(spec_of("", "armv8", "2^255 - 19", **DIGITS))
    layout, element = field.layout, field.layout.element
    centred = layout.centred_sum(element, element)
    difference, _ = layout.result("sub_offset", [element, element])
    assert (centred.min, centred.max) == (2 * element.min - layout.p, 2 * element.max - layout.p)
    for ends, limits in zip(centred.limb_ranges[1:-2], difference.limb_ranges[1:-2], strict=True):
        assert max(map(abs, ends)) <= max(map(abs, limits)) + 1
