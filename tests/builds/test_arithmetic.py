"""Arithmetic faults that users of similar tools met."""

import json
import re

import pytest

from limbforge.gen.algorithms.schedules import SCHEDULES
from limbforge.verify.emulate.emulation import Emulation
from limbforge.verify.judge import verify_function, verify_manifest
from limbforge.verify.trusted.loading.code import load

TARGETS = ["cortex-m4", "armv7-neon", "armv8"]
SECP256K1 = "2^256 - 2^32 - 977"
P256 = "2^256 - 2^224 + 2^192 + 2^96 - 1"
KEYS = {"product": "mul", "reduction": "reduce", "fp2": "fp2"}


def statuses(manifest):
    contracts, image = load(manifest)
    results = [verify_function(image, function) for function in contracts.functions]
    return {str(result) if not result.ok else result.status for result in results}


def every_schedule():
    for schedule in SCHEDULES:
        for target in set(schedule.targets) & set(TARGETS):
            yield KEYS[schedule.role], schedule.name, target


@pytest.mark.full  # in CI, compiler/test_schedules.py gives each schedule one of these primes
@pytest.mark.parametrize(("key", "schedule", "target"), sorted(every_schedule()))
@pytest.mark.parametrize("prime", [SECP256K1, P256, "2^64 - 59"])
def test_primes_with_no_spare_bit_under_every_schedule(compiled, prime, key, schedule, target):
    if key == "fp2" and prime == "2^64 - 59":
        prime = "2^64 - 189"  # the nearest that is 3 mod 4
    kernels = "fp2_mul" if key == "fp2" else "mul"
    assert statuses(compiled(prime, target, kernels=kernels, **{key: schedule})) == {"proved"}


@pytest.mark.parametrize("target", TARGETS)
def test_dropping_any_carry_of_a_full_width_sum_fails(compiled, tmp_path, target):
    """The last carry of the sum is the one that the final subtraction must not ignore."""
    manifest = compiled(SECP256K1, target, kernels="add", layout="saturated")
    source = manifest.with_suffix(".S").read_text()
    carries = list(re.finditer(r"^ +(adc|sbc)", source, re.MULTILINE))
    assert len(carries) >= 6
    for carry in carries:
        plain = {"adc": "add", "sbc": "sub"}[carry[1]]
        (tmp_path / "f.S").write_text(source[: carry.start(1)] + plain + source[carry.end(1) :])
        (result,) = verify_manifest(manifest, tmp_path / "f.S").results
        assert result.status == "wrong", source[carry.start() :].partition("\n")[0]


@pytest.mark.parametrize("target", TARGETS)
def test_a_congruent_result_outside_its_range_is_wrong(compiled, tmp_path, target):
    manifest = compiled("2^125 - 9", target, kernels="mul", layout="saturated")
    document = json.loads(manifest.read_text())
    document["types"]["canonical"] = document["types"]["element"] | {"max": hex(2**125 - 10)}
    document["functions"][0]["arguments"][0]["type"] = "canonical"
    (tmp_path / "f.json").write_text(json.dumps(document))
    (result,) = verify_manifest(tmp_path / "f.json", manifest.with_suffix(".S")).results
    assert result.status == "wrong" and "out lies outside" in result.reason


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("prime", [P256, "2^192 - 2^64 - 1", "2^224 - 2^96 + 1"])
def test_moduli_with_zero_and_all_ones_words(compiled, prime, target):
    manifest = compiled(prime, target, kernels="sqr, neg, half, mul_small, to_bytes, is_zero")
    assert statuses(manifest) == {"proved"}


@pytest.mark.parametrize(
    ("prime", "target", "layout"),
    [
        # -1/p is sparse too, and meets a word with trailing zeros.
        ("2^384 - 2^128 - 2^96 + 2^32 - 1", "armv8", "redundant(radix = 28)"),
        ("2^174 + 2^32 - 1", "armv8", "saturated"),
        ("2^176 - 2^48 + 1", "armv8", "saturated"),
        ("2^144 + 2^48 - 1", "armv8", "redundant"),
        ("2^62 - 2^16 + 1", "armv8", "redundant"),
        # A correction's mask meets only words that are 0, 1 or all ones.
        ("2^224 - 2^192 + 2^32 + 1", "cortex-m4", "saturated"),
        ("2^128 + 2^64 + 2^32 + 1", "armv7-neon", "redundant"),
        ("2^56 - 2^32 + 1", "armv7-neon", "redundant"),
    ],
)
def test_sums_of_a_few_powers_of_two(compiled, prime, target, layout):
    kernels = "mul, half, mul_small, from_bytes, to_bytes"
    assert statuses(compiled(prime, target, layout=layout, kernels=kernels)) == {"proved"}


def test_a_top_word_whose_carries_always_sum_to_zero(compiled):
    options = {"layout": "saturated", "kernels": "mul", "mul": "karatsuba(form = additive)"}
    assert statuses(compiled("2^125 - 3^70 - 184", "armv8", **options)) == {"proved"}


@pytest.mark.parametrize(
    "target",
    ["armv7-neon", "c", *(pytest.param(t, marks=pytest.mark.full) for t in ("cortex-m4", "armv8"))],
)
def test_the_output_may_be_any_input(compiled, target):
    contracts, image = load(compiled("2^127 - 1", target))
    for function in contracts.functions:
        names = [argument.name for argument in function.arguments]
        if "out" not in names:
            continue
        out = function["out"].type
        alike = [a.name for a in function.inputs if a.type == out]
        groups = [{name for name, _ in group} for group in function.aliasing]
        assert all({"out", name} in groups for name in alike), function.symbol
        assert not alike or {"out", *alike} in groups, function.symbol
        assert Emulation(image, function).test(6) is None
