"""Unsaturated limbs and mixed radix: their places, whole fields on them, and their choice."""

import json
import random
from fractions import Fraction
from math import ceil

import pytest

from limbforge.api import generate, load, verify
from limbforge.build import build_verified
from limbforge.gen.algorithms.layouts.radix import Modulus, Radix
from limbforge.gen.algorithms.layouts.unsaturated import covering_multiple
from limbforge.gen.dsl.pins import write_pins
from limbforge.gen.pipeline import Compiler
from limbforge.gen.program.field import candidate_fields
from limbforge.reading.errors import SpecError

CURVE = """
field f { prime = %s }

formula step(x, z: fp; swap: flag) -> (x2, z2: fp) {
  x, z = cswap(x, z, swap)
  AA = (x + z)^2
  BB = (x - z)^2
  x2 = AA * BB
  z2 = (AA - BB) * (AA + 121665 * (AA - BB))
}
"""


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.full)


@pytest.mark.parametrize("seed", range(10))
def test_a_radix_places_limbs_and_their_products(seed):
    rng = random.Random(seed)
    limbs = rng.randint(1, 20)
    bits = rng.randint(20 * limbs, 60 * limbs)
    radix = Radix(bits, limbs)
    assert radix.starts(2 * limbs) == [ceil(Fraction(i * bits, limbs)) for i in range(2 * limbs)]
    x, y = rng.getrandbits(bits), rng.getrandbits(rng.randint(1, bits)) | 1
    assert radix.start(radix.count(y) - 1) < y.bit_length() <= radix.start(radix.count(y))
    columns = [0] * 2 * limbs
    for i, first in enumerate(radix.digits(x, limbs)):
        for j, second in enumerate(radix.digits(y, limbs)):
            assert radix.excess(i, j) in (0, 1)
            columns[i + j] += first * second << radix.excess(i, j)
    assert radix.value(columns) == x * y


@pytest.mark.parametrize("p", [2**255 - 19, 2**255 + 95, 3**160 + 2])
def test_a_covering_multiple_leaves_no_borrow(p):
    modulus, rng = Modulus.in_limbs(p, 10), random.Random(0)
    for _ in range(20):
        subtracted = [rng.getrandbits(rng.randint(1, 29)) for _ in range(10)]
        limbs = covering_multiple(modulus, subtracted)
        assert modulus.places.value(limbs) % p == 0
        assert all(limb >= least for limb, least in zip(limbs, subtracted, strict=True))


@pytest.mark.parametrize(
    ("core", "layout"),
    [
        ("cortex-m4", "unsaturated(limbs = 5)"),
        ("cortex-a53", "unsaturated(radix = 28)"),
        ("neoverse-v2", "unsaturated(radix = 51, form = plain)"),
        ("cortex-a15", "redundant(limbs = 5)"),
    ],
)
def test_a_formula_proves_with_sums_that_do_not_carry(tmp_path, core, layout):
    (tmp_path / "f.limb").write_text(CURVE % "2^127 - 1")
    settings = {"effort": 0, "kernels": "mul", "layout": layout}
    (spec,) = load(tmp_path / "f.limb", core=core, settings=settings)
    build, report = build_verified(spec)
    assert {result.status for result in report.results} == {"proved"}
    lazy_sum = build.functions["add_exact"].contract["out"].shape
    assert lazy_sum.limb_ranges[1][1] >= 2 * build.field.layout.element.limb_ranges[1][1]


@pytest.mark.parametrize(
    ("prime", "target", "layout"),
    [
        slow("2^255 - 19", "cortex-m4", "unsaturated(limbs = 10)"),
        slow("2^255 - 19", "armv7-neon", "redundant(limbs = 10)"),
        slow("2^255 - 19", "armv8", "unsaturated(limbs = 5)"),
        slow("2^251 - 9", "armv7-neon", "unsaturated(radix = 29, form = plain)"),
        slow("2^414 - 17", "armv8", "redundant(limbs = 16)"),
        slow("2^521 - 1", "c64", "unsaturated(limbs = 9)"),
        slow("2^130 - 5", "c", "unsaturated(limbs = 5)"),
        slow("5 * 2^248 - 1", "armv8", "unsaturated(radix = 51)"),
    ],
)
def test_a_whole_field(tmp_path, prime, target, layout):
    (tmp_path / "f.limb").write_text(CURVE % prime)
    (spec,) = load(tmp_path / "f.limb", target=target, settings={"effort": 0, "layout": layout})
    _, report = build_verified(spec)
    # One half of a square root's contract may be left to tests, in any layout.
    statuses = {each.status for each in report.results if "sqrt" not in each.symbol}
    assert statuses == {"tested" if target in ("c", "c64") else "proved"}


def test_the_verifier_holds_code_to_the_widths_in_its_manifest(spec_of, tmp_path):
    generate([spec_of("2^127 - 1", "cortex-m4", layout="unsaturated(limbs = 5)")], tmp_path)
    (manifest,) = tmp_path.rglob("f.json")
    document = json.loads(manifest.read_text())
    assert document["types"]["element"]["radix"] == [26, 25, 26, 25, 25]
    assert "for s = 0, 26, 51, 77, 102." in manifest.with_suffix(".h").read_text()
    document["types"]["element"]["radix"] = [26, 26, 25, 25, 25]
    manifest.write_text(json.dumps(document))
    report = verify(manifest)
    assert [result.status for result in report.results] == ["wrong"]


@pytest.mark.parametrize(
    ("core", "winner"),
    [
        ("cortex-a53", "unsaturated(limbs = 5, form = plain)"),
        ("cortex-a15", "redundant(limbs = 5, form = plain)"),
    ],
)
def test_the_search_finds_them_and_a_pin_keeps_them(tmp_path, core, winner):
    path = tmp_path / "f.limb"
    path.write_text("field f { prime = 2^130 - 5; kernels = mul, add }\n")
    (spec,) = load(path, core=core)
    searched = Compiler(spec).build()
    assert str(searched.layout) == winner
    path.write_text(path.read_text() + write_pins(spec, searched.layout, searched.plans))
    (pinned,) = load(path, core=core)
    assert (pinned.layout, pinned.pinned) == (searched.layout, searched.plans)
    assert Compiler(pinned).build().functions["mul"].body == searched.functions["mul"].body


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-a15", "neoverse-n1", "neoverse-v2"])
def test_a_large_dense_prime_pays_nothing_for_them(spec_of, core):
    fields = candidate_fields(spec_of("3^322 + 1994", core, effort=1))
    terms = [field.layout.term for field in fields]
    assert not any(term.name == "unsaturated" or "limbs" in dict(term.options) for term in terms)


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (
            "unsaturated(limbs = 5)",
            "has limbs of 51 bits, but on armv7-neon they may have 20 to 30",
        ),
        ("redundant(limbs = 20)", "has limbs of 13 bits"),
        ("redundant(limbs = 10, radix = 26)", "names a radix and its limbs"),
        ("unsaturated(limbs = 10, form = montgomery)", "is for plain form"),
        ("unsaturated(limbs = 1)", "unknown layout"),
    ],
)
def test_limbs_that_cannot_be_are_refused(spec_of, layout, cause):
    with pytest.raises(SpecError, match=cause):
        Compiler(spec_of("2^255 - 19", "cortex-a15", layout=layout))
