"""Any prime, on any target, under any schedule: the output proves, or the spec is refused.

A case is a function of its number alone, so `test_sweep[137]` is the same request on any machine.
"""

import random

import gmpy2
import pytest

from limbforge.api import load
from limbforge.build import build_verified
from limbforge.gen.algorithms.schedules import SCHEDULES
from limbforge.gen.dsl.request import SPECS, shipped
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import SpecError

FP = "mul sqr mul_wide redc add sub neg half mul_small select cswap is_zero equal"
FP_KERNELS = [*FP.split(), "from_bytes", "to_bytes", "mul_sum", "mul_diff", "mul2"]
FP2_KERNELS = ["fp2_mul", "fp2_sqr", "fp2_add", "fp2_sub", "fp2_neg", "fp2_mul_diff"]
CPU_TARGETS = ["cortex-m4", "armv7-neon", "armv8", "c", "c64"]
LANE_TARGETS = ["armv7-neon", "armv8"]
MOST_DRAWS = 50  # for one case, while its spec is refused
REFUSALS = (
    "works on saturated limbs",
    "the redundant layout does not close",
    "cannot run inside",
    "no floating-point registers",
    "beyond a signed 32-bit lane",
    "beyond its slack",  # a sum of products, in a named layout that folds a single one at most
    "is for plain form",
    "is a lazy range",
    "needs 64-bit limbs",
    "they may have 20 to",
)


def first_prime(start, step):
    while not gmpy2.is_prime(start) or start == 2:
        start += step
    return start


def size(rng, fewest_bits, most_bits):
    """Half of all sizes are at a word's edge."""
    edges = [word + step for word in range(32, most_bits + 1, 32) for step in (-2, -1, 0, 1)]
    return rng.choice(
        [rng.choice([e for e in edges if e >= fewest_bits]), rng.randint(fewest_bits, most_bits)]
    )


def any_prime(rng, most_bits, fewest_bits=2):
    """Dense, next to a power of two, Montgomery-friendly or sparse."""
    bits = size(rng, fewest_bits, most_bits)
    top, low = 1 << bits - 1, rng.randrange(1, bits)
    starts = [
        (top | rng.getrandbits(bits) | 1, 2),
        (2 * top - 1, -2),
        (2 * top - (rng.getrandbits(low // 2 + 1) | 1), -2),
        (top + 1, 2),
        (((top | rng.getrandbits(bits)) >> low << low) - 1, 1 << low),
        (((top | rng.getrandbits(bits)) >> low << low) + 1, 1 << low),
        (2 * top - (1 << low) - 1, 2),
    ]
    return first_prime(*rng.choice(starts))


def near_power(rng, most_bits, most_gap_bits):
    """2^k - c."""
    gap = rng.getrandbits(rng.randint(1, most_gap_bits)) | 1
    return first_prime((1 << size(rng, 62, most_bits)) - gap, -2)


def solinas_prime(rng, most_bits):
    """A sum of a few powers of 2^16 or 2^32, like NIST's: its words are far from random."""
    step = rng.choice([16, 32, 32])
    while True:
        top = rng.randrange(4, most_bits // step + 1)
        powers = [0, *rng.sample(range(1, top), rng.randrange(1, 4))]
        candidate = (1 << step * top) + sum(rng.choice((-1, 1)) << step * i for i in powers)
        if gmpy2.is_prime(candidate):
            return candidate


def divisor_of_near_power(rng, most_bits):
    """A prime of which only a small multiple is 2^k - c."""
    return first_prime((1 << rng.randint(40, most_bits)) // rng.choice([3, 5, 7, 11, 13]), -1)


def schedule_term(rng, role, target, depth=0):
    offered = [s for s in SCHEDULES if s.role == role and target in s.targets]
    schedule = rng.choice([s for s in offered if depth < 2 or not s.parts])
    parts = schedule.parts[: rng.randint(0, len(schedule.parts))]
    inside = [schedule_term(rng, part, target, depth + 1) for part in parts]
    for option in schedule.options:
        if rng.randrange(2):
            values = option.choices or range(1, min(option.most, 7) + 1)
            inside.append(f"{option.name} = {rng.choice(values)}")
    return f"{schedule.name}({', '.join(inside)})" if inside else schedule.name


def request_for(rng, prime, targets=CPU_TARGETS, **fixed):
    """Random kernels, range and schedules. A setting that is fixed as None is left out."""
    target = rng.choice(targets)
    names = FP_KERNELS + FP2_KERNELS * (prime % 4 == 3)
    settings = {"effort": 0, "kernels": ", ".join(sorted({"mul", *rng.choices(names, k=3)}))}
    settings["range"] = rng.choice(["lazy", "lazy", "canonical"])
    for key, role in (("mul", "product"), ("reduce", "reduction"), ("fp2", "fp2")):
        if rng.randrange(4):
            settings[key] = schedule_term(rng, role, target)
    settings = {key: value for key, value in (settings | fixed).items() if value is not None}
    core = rng.choice(list(TARGETS[target].cores))
    return {"prime": prime, "target": target, "core": core, "settings": settings}


# The families of cases. Each takes a random source and the most bits, and draws a request.


def anything(rng, bits):
    prime = rng.choice([*[any_prime] * 4, solinas_prime, divisor_of_near_power])(rng, bits)
    form = {"R": "1", "reduce": None} if rng.randrange(4) == 0 else {}
    return request_for(rng, prime, layout=rng.choice(["auto", "saturated"]), **form)


def folding(rng, bits):
    prime = near_power(rng, bits, 40) if rng.randrange(4) else divisor_of_near_power(rng, bits)
    reduction = rng.choice(["folding", "folding(by = shifts)", "folding(by = products)"])
    return request_for(rng, prime, reduce=reduction)


def signed_sparse(rng, bits):
    reduction = rng.choice(["sparse", "sparse(by = shifts)", "folding"])
    return request_for(rng, solinas_prime(rng, bits), reduce=reduction)


def lazy_range(rng, bits):
    prime = rng.choice([any_prime(rng, bits), near_power(rng, bits, 40), solinas_prime(rng, bits)])
    form = {"R": "1", "reduce": None} if rng.randrange(2) else {}
    return request_for(rng, prime, layout="saturated(range = words)", range="lazy", **form)


def lanes(rng, bits):
    if rng.randrange(3):
        return request_for(rng, any_prime(rng, bits), LANE_TARGETS, layout="redundant")
    layout = "redundant(form = plain)"
    return request_for(rng, near_power(rng, bits, 8), LANE_TARGETS, layout=layout, reduce=None)


def on_limbs(rng, prime, layout, target, **fixed):
    """Mostly with the layout's own schedules, which a random one would seldom be."""
    own = {"mul": None, "reduce": None} if rng.randrange(4) else {}
    return request_for(rng, prime, [target], layout=layout, **(own | fixed))


def any_width(rng, target):
    word_bits = TARGETS[target].word_bits
    return rng.choice([rng.randint(20, word_bits - 2), rng.randint(word_bits - 8, word_bits - 2)])


def unsaturated_folding(rng, bits):
    prime = near_power(rng, bits, 24) if rng.randrange(5) else any_prime(rng, bits)
    target = rng.choice(CPU_TARGETS)
    layout = f"unsaturated(radix = {any_width(rng, target)}, form = plain)"
    return on_limbs(rng, prime, layout, target, reduce=None)


def unsaturated_montgomery(rng, bits):
    target = rng.choice(CPU_TARGETS)
    layout = f"unsaturated(radix = {any_width(rng, target)})"
    by_columns = {"mul": "product_scanning", "reduce": "product_scanning"}
    return on_limbs(
        rng, any_prime(rng, bits), layout, target, **by_columns if rng.randrange(2) else {}
    )


def mixed_radix(rng, bits):
    prime = near_power(rng, bits, 8)
    if rng.randrange(2):
        target, name, width = rng.choice(LANE_TARGETS), "redundant", rng.randint(23, 29)
    else:
        target, name = rng.choice(CPU_TARGETS), "unsaturated"
        width = any_width(rng, target)
    limbs = -(-prime.bit_length() // width)
    return on_limbs(rng, prime, f"{name}(limbs = {limbs})", target, reduce=None)


FAMILIES = [
    *[anything] * 3,
    folding,
    signed_sparse,
    lazy_range,
    lanes,
    unsaturated_folding,
    unsaturated_montgomery,
    mixed_radix,
]


def prove(request):
    (spec,) = load(**request)
    _, report = build_verified(spec)
    verdict = "proved" if TARGETS[spec.target].isa else "tested"
    assert {result.status for result in report.results} == {verdict}


def prove_case(number, most_bits):
    """Draw requests of the case's family until one is not refused. That one must prove."""
    rng = random.Random(f"{number} {most_bits}")
    for _ in range(MOST_DRAWS):
        request = FAMILIES[number % len(FAMILIES)](rng, most_bits)
        print(request)
        try:
            return prove(request)
        except SpecError as error:
            assert any(reason in error.cause for reason in REFUSALS), error.cause
    raise AssertionError("every request was refused")


@pytest.mark.parametrize("number", range(30))
def test_small_primes(number):
    prove_case(number, most_bits=192)


@pytest.mark.full
@pytest.mark.parametrize("number", range(500))
def test_sweep(number):
    is_large = number // len(FAMILIES) % 2
    prove_case(number, most_bits=640 if is_large else 320)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.full)


WHOLE_WORDS = {"layout": "saturated(range = words)"}


@pytest.mark.parametrize(
    ("prime", "core", "settings"),
    [
        # The c of 2^k - c reaches the top words.
        ("2^64 - 2^32 + 1", "cortex-m4", {"R": 1, "range": "canonical", "mul": "triangle"}),
        slow("2^320 - 2^288 + 1", "cortex-m4", {**WHOLE_WORDS, "kernels": "add, neg"}),
        # A carry joins a product's top word, which is just short of all ones.
        slow("2^320 - 2^288 + 1", "cortex-a57", {"R": 1, "mul": "neon"}),
        # A count of a few carries, times c, just fits a word.
        slow(
            "2^382 - 0x11d4886b1",
            "cortex-m7",
            {**WHOLE_WORDS, "R": 1, "mul": "operand_scanning", "kernels": "mul_diff"},
        ),
        slow(
            "2^639 - 0x7d7d2a71",
            "cortex-a8",
            {**WHOLE_WORDS, "mul": "cos", "reduce": "product_scanning"},
        ),
        # Karatsuba's halves are of words that were gathered from limbs.
        (
            "2^251 - 9",
            "cortex-a76",
            {"layout": "redundant", "range": "canonical", "mul": "karatsuba(form = additive)"},
        ),
        # The widest radix has room for a product, but not for a sum of two.
        ("2^160 - 47", "neoverse-v1", {"layout": "redundant(form = plain)", "kernels": "mul_sum"}),
        # Unsaturated limbs in plain form, of a prime that does not fold.
        ("2^62 + 135", "neoverse-v2", {"layout": "unsaturated(radix = 22, form = plain)"}),
    ],
)
def test_requests_at_the_edge_of_a_bound(prime, core, settings):
    prove({"prime": prime, "core": core, "settings": {"effort": 0, "kernels": "mul", **settings}})


@pytest.mark.full
@pytest.mark.parametrize("name", shipped(SPECS))
def test_every_shipped_spec_proves(name):
    for spec in load(name):
        assert build_verified(spec)[1].ok
