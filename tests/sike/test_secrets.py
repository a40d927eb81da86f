"""What the runtime lets show of a secret: by its trace, its stack, its registers, a rejection.

The C is the same for every prime, so CI uses a small one, whose odd e2 takes every path.
"""

import hashlib
import random
from dataclasses import replace

import pytest

SMALL = {"prime": "2^33*3^19-1"}
AFFINE = {**SMALL, "isogenies": "affine"}
BUILDS = [
    ("cortex-m4", SMALL, None),
    pytest.param(("armv7-neon", SMALL, None), marks=pytest.mark.full),
    ("armv8", SMALL, None),
    ("cortex-m4", AFFINE, None),
    pytest.param(("armv7-neon", AFFINE, None), marks=pytest.mark.full),
    pytest.param(("armv8", AFFINE, "aarch64-linux-gnu-gcc"), marks=pytest.mark.full),
    pytest.param(("cortex-m4", AFFINE, "arm-none-eabi-gcc -O0"), marks=pytest.mark.full),
    ("cortex-m4", SMALL, "arm-none-eabi-gcc"),
    ("cortex-m4", SMALL, "arm-none-eabi-gcc -O0"),
    pytest.param(("armv7-neon", SMALL, "arm-linux-gnueabihf-gcc"), marks=pytest.mark.full),
    ("armv8", SMALL, "aarch64-linux-gnu-gcc"),
    *(
        pytest.param((target, {"name": "SIKEp434"}, None), marks=pytest.mark.full)
        for target in ("cortex-m4", "armv7-neon", "armv8")
    ),
]
ENTROPIES = [bytes(128), b"\xff" * 128, random.Random(1).randbytes(128)]


def build_name(build):
    target, order, cc = build
    return "-".join([target, *order.values(), cc or "clang"]).replace(" ", "")


@pytest.fixture(scope="module", params=BUILDS, ids=build_name)
def runtime(request, exported, load_runtime, need_tool):
    target, order, cc = request.param
    if cc:
        need_tool(cc.split()[0])
    return load_runtime(exported(target, **order), cc)


def flipped(data, bit):
    return (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")


def rejection(sk, ct, size):
    return hashlib.shake_256(sk[:size] + ct).digest(size)


def assert_alike(calls):
    assert len({tuple(call.outputs) for call in calls}) == len(calls)
    assert calls[0].trace[1] > 10_000
    for call in calls:
        assert call.trace == calls[0].trace
        assert call.residue == calls[0].residue
        assert call.registers == calls[0].registers


def test_no_secret_and_no_rejection_shows_in_the_trace_the_stack_or_the_registers(runtime):
    keys = [runtime.keypair(entropy, traced=True) for entropy in ENTROPIES]
    assert_alike(keys)
    sent = [
        runtime.encapsulate(key.outputs[0], entropy, traced=True)
        for key, entropy in zip(keys, reversed(ENTROPIES))
    ]
    assert_alike(sent)

    cases = [(call.outputs[0], key.outputs[1]) for call, key in zip(sent, keys)]
    ct, sk = cases[-1]
    cases += [(flipped(ct, 0), sk), (flipped(ct, 8 * len(ct) - 1), sk), (bytes(len(ct)), sk)]
    received = [runtime.decapsulate(ct, sk, traced=True) for ct, sk in cases]
    assert_alike(received)
    size = runtime.scheme.parameters.message_bytes
    wanted = [call.outputs[1] for call in sent] + [rejection(sk, ct, size) for ct, sk in cases[3:]]
    assert [call.outputs[0] for call in received] == wanted
    assert {call.status for call in keys + sent + received} == {0}


def test_both_sides_of_sidh_agree_and_show_nothing(runtime):
    public, shared = runtime.scheme.public_key_bytes, runtime.scheme.public_key_bytes // 3
    secrets = {"a": ENTROPIES[1:], "b": ENTROPIES[::2]}
    keys, results = {}, {}
    for side, own in secrets.items():
        keys[side] = [runtime.call(f"sidh_public_key_{side}", public, s, traced=True) for s in own]
        assert_alike(keys[side])
    for side, other in ("ab", "ba"):
        results[side] = [
            runtime.call(f"sidh_shared_secret_{side}", shared, secret, *key.outputs, traced=True)
            for secret, key in zip(secrets[side], keys[other])
        ]
        assert_alike(results[side])
    assert [call.outputs for call in results["a"]] == [call.outputs for call in results["b"]]


def test_a_failure_of_randombytes_is_passed_on(runtime):
    message = bytes(runtime.scheme.parameters.message_bytes)
    assert runtime.keypair(b"").status != 0
    assert runtime.keypair(message).status != 0
    assert runtime.encapsulate(bytes(runtime.scheme.public_key_bytes), b"").status != 0


@pytest.mark.parametrize(
    ("file", "right", "wrong", "shows_in"),
    [
        (
            "curve.c",
            "swap_points(stays, moves, swapped);",
            "if (swapped) swap_points(stays, moves, 1);",
            "trace",
        ),
        ("secret.c", "*word++ = 0;", "(void)*word++;", "residue"),
    ],
)
def test_a_planted_leak_is_seen(exported, load_runtime, file, right, wrong, shows_in):
    export = exported("cortex-m4", **SMALL)
    assert right in export.files[file]
    files = {**export.files, file: export.files[file].replace(right, wrong)}
    runtime = load_runtime(replace(export, files=files))
    first, second = (runtime.keypair(entropy, traced=True) for entropy in ENTROPIES[:2])
    assert getattr(first, shows_in) != getattr(second, shows_in)
