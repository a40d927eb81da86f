"""examples/, built and run against published vectors on every target."""

import subprocess
from pathlib import Path

import pytest

from limbforge.api import generate, load

EXAMPLES = Path(__file__).parents[2] / "examples"
# Cortex-M4 code runs as Thumb code on a larger core, since QEMU has no user mode for it.
TOOLS = {
    "cortex-m4": ("arm-linux-gnueabihf-gcc", "qemu-arm"),
    "armv7-neon": ("arm-linux-gnueabihf-gcc", "qemu-arm"),
    "armv8": ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    "c": ("gcc", "env"),
}
MAIN = r"""
#include <stdint.h>
#include <stdio.h>
%(prototype)s;
int main(void) {
    uint8_t scalar[32], point[%(size)d], out[%(size)d] = {0};
    while (fread(scalar, 32, 1, stdin) && fread(point, sizeof point, 1, stdin)) {
        %(call)s;
        for (unsigned i = 0; i < sizeof out; i++) printf("%%02x", out[i]);
        puts("");
    }
    return 0;
}
"""

NINE = "09" + "00" * 31
RFC_7748 = [
    (
        "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
        "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
        "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
    ),
    (
        "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
        "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
        "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
    ),
    (NINE, NINE, "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079"),
]

# The generator and its order, and the first P-256 vector of NIST's ECC CDH primitive tests.
G_X = "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
G_Y = "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
ORDER = "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"
SECRET = "7d7dc5f71eb29ddaf80d6214632eeae03d9058af1fb6d22ed80badb62bc1a534"
PUBLIC = (
    "ead218590119e8876b29146ff89ca61770c4edbbf97d38ce385ed281d8a6b230"
    "28af61281fd35e2fa7002523acc85a429cb06ee6648325389f59edfce1405141"
)
PEER = (
    "700c48f77f56584c5cc632ca65640db91b6bacce3a4df6b42ce7cc838833d287"
    "db71e509e3fd9b060ddb20ba5c51dcc5948d46fbf640dfe0441782cab85fa4ac"
)
SHARED_X = "46fc62106420ff012e54a434fbdd2d25ccc5852060561e68040dd7778997bd7b"


@pytest.fixture
def run_example(tmp_path, need_tool):
    def run(spec, source, target, main, cases, **settings):
        compiler, emulator = map(need_tool, TOOLS[target])
        generate(load(spec, target=target, settings={"effort": 0, **settings}), tmp_path)
        (tmp_path / "main.c").write_text(MAIN % main)
        flags = ["-O2", "-static", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        flags.append("-Wl,--no-warn-mismatch")  # of a Cortex-M object among the others
        sources = [EXAMPLES / source, *sorted(tmp_path.glob("*.[Sc]"))]
        program = tmp_path / "example"
        subprocess.run([compiler, *flags, f"-I{tmp_path}", *sources, "-o", program], check=True)
        given = bytes.fromhex("".join(scalar + point for scalar, point in cases))
        done = subprocess.run([emulator, program], input=given, capture_output=True, check=True)
        return done.stdout.decode().splitlines()

    return run


@pytest.mark.parametrize("target", TOOLS)
def test_x25519(run_example, target):
    main = {
        "prototype": "void x25519(uint8_t *, const uint8_t *, const uint8_t *)",
        "size": 32,
        "call": "x25519(out, scalar, point)",
    }
    kernels = "from_bytes, to_bytes, copy, set_small, inv, mul"
    cases = [vector[:2] for vector in RFC_7748]
    results = run_example("x25519", "x25519.c", target, main, cases, kernels=kernels)
    assert results == [vector[2] for vector in RFC_7748]


# CI runs X25519 on every target, so one is enough here.
@pytest.mark.parametrize(
    "target", [pytest.param(t, marks=() if t == "cortex-m4" else pytest.mark.full) for t in TOOLS]
)
def test_p256(run_example, target):
    main = {
        "prototype": "uint32_t p256_scalar_mul(uint8_t *, const uint8_t *, const uint8_t *)",
        "size": 64,
        "call": 'printf("%u ", (unsigned)p256_scalar_mul(out, scalar, point))',
    }
    generator, one = G_X + G_Y, f"{1:064x}"
    cases = [(SECRET, generator), (SECRET, PEER), (one, generator)]
    refused = [(ORDER, generator), (one, G_X + G_X), (one, "ff" * 64)]
    results = run_example(EXAMPLES / "p256.limb", "p256.c", target, main, cases + refused)
    assert results[0] == f"1 {PUBLIC}"
    assert results[1].startswith(f"1 {SHARED_X}")
    assert results[2] == f"1 {generator}"
    assert [line[0] for line in results[3:]] == ["0"] * len(refused)
