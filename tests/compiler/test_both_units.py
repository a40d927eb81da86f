"""Whole products on the scalar unit, beside others in NEON lanes."""

import random
import re

import pytest

from limbforge.api import load
from limbforge.build import build_verified
from limbforge.gen.pipeline import Compiler

SCALAR, VECTOR = r"sm(add|sub)l", r"(s|sqd)m(ull|lal|lsl)\s+v"


def multipliers(function):
    """Return an S or a V for each multiplication of digits, in the listing's order."""
    lines = [line.strip() for line in function.body.splitlines()]
    units = {"V": VECTOR, "S": SCALAR}
    return "".join(unit for line in lines for unit in units if re.match(units[unit], line))


def turns(order):
    return len(re.findall("SV|VS", order))


@pytest.mark.parametrize("prime", ["2^127 - 1", "2^110 * 3^67 - 1"])
def test_the_shared_product_of_fp2_runs_on_the_scalar_unit(spec_of, prime):
    settings = {"kernels": "fp2_mul", "layout": "redundant(radix = 28)", "mul": "product_scanning"}
    build, report = build_verified(spec_of(prime, "neoverse-n1", **settings))
    assert {result.status for result in report.results} == {"proved"}
    order, limbs = multipliers(build.functions["fp2_mul"]), build.field.layout.lanes.limbs
    assert order.count("S") == limbs**2
    assert order.count("V") >= limbs**2
    assert turns(order) > limbs


@pytest.mark.parametrize(
    ("core", "is_tried"), [("cortex-a72", True), ("cortex-a53", False), ("cortex-a57", False)]
)
def test_the_cores_table_decides_whether_both_units_are_tried(spec_of, core, is_tried):
    spec = spec_of("2^127 - 1", core, kernels="fp2_mul", layout="redundant")
    assert (Compiler(spec).build().plans["fp2_mul"].fp2.name == "both_units") == is_tried


def test_both_units_beat_the_lanes_alone_on_a_long_prime(spec_of):
    def cycles(form):
        settings = {"kernels": "fp2_mul", "layout": "redundant(radix = 29)", "fp2": form}
        return (
            Compiler(spec_of("p434", "neoverse-n1", **settings))
            .build()
            .functions["fp2_mul"]
            .cost.cycles
        )

    assert cycles("both_units") < 0.9 * min(cycles("three_products"), cycles("lanes"))


FORMULA = """
formula g(a, b, c: fp; swap: flag) -> (r, s) {
  a, b = cswap(a, b, swap)
  u = (a + b) * c
  v = (a - b) * a
  w = b^2
  r = (u - v) * (w + 3 * u)
  s = u * w - c^2
}
"""


@pytest.mark.parametrize(
    ("prime", "form"),
    [("2^127 - 1", "plain"), pytest.param("2^130 - 5", "montgomery", marks=pytest.mark.full)],
)
def test_a_formula_multiplies_on_both_units_in_one_proved_block(tmp_path, prime, form):
    path = tmp_path / "f.limb"
    layout = f"redundant(radix = 27, form = {form})"
    path.write_text(
        f"field f {{\n prime = {prime}\n layout = {layout}\n kernels = mul\n}}{FORMULA}"
    )
    (spec,) = load(path, core="neoverse-n1")
    build, report = build_verified(spec)
    assert {result.status for result in report.results} == {"proved"}
    function, limbs = build.functions["g"], build.field.layout.lanes.limbs
    order = multipliers(function)
    assert not function.callees
    assert order.count("S") >= limbs**2
    assert order.count("V") >= limbs**2
    assert turns(order) > limbs


def random_formula(rng):
    """Each statement reads earlier values, and the last three are the outputs."""
    names, lines = ["a", "b", "c"], []
    shapes = ["{} * {}", "{}^2", "({} + {}) * ({} - {})", "{} * {} - {} * {}", "3 * {} - {}"]
    shapes += ["({} + {})^2", "select({}, {}, swap)", "-{} * {}", "{} * {} + 5"]
    for name in ("u", "v", "w", "r", "s", "t"):
        lines.append(f"{name} = " + rng.choice(shapes).format(*rng.choices(names, k=4)))
        names.append(name)
    return f"formula g(a, b, c: fp; swap: flag) -> (r, s, t) {{ {'; '.join(lines)} }}"


LAYOUTS = [
    ("2^127 - 1", "redundant(radix = 27, form = plain)"),
    ("2^130 - 5", "redundant(limbs = 5)"),
    ("2^110 * 3^67 - 1", "redundant(radix = 28)"),
    ("2^128 - 2^97 - 1", "redundant(radix = 27)"),
]


@pytest.mark.full
@pytest.mark.parametrize("seed", range(12))
def test_random_formulas_on_both_units(tmp_path, seed):
    prime, layout = LAYOUTS[seed % len(LAYOUTS)]
    path, formula = tmp_path / "f.limb", random_formula(random.Random(seed))
    path.write_text(
        f"field f {{\n prime = {prime}\n layout = {layout}\n kernels = mul\n}}\n{formula}"
    )
    (spec,) = load(path, core=("neoverse-n1", "cortex-a72")[seed // 6])
    build, report = build_verified(spec)
    assert {result.status for result in report.results} == {"proved"}
    assert not build.functions["g"].callees


@pytest.mark.full
def test_the_search_gives_x25519_to_both_units():
    (spec,) = load("x25519", core="neoverse-n1", settings={"kernels": "mul"})
    ladder = Compiler(spec).build().functions["ladder"]
    order = multipliers(ladder)
    assert not ladder.callees
    assert min(order.count("S"), order.count("V")) > 150
    assert ladder.cost.cycles < 430
