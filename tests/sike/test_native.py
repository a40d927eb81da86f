"""The runtime on `--target c`, under AddressSanitizer and UBSan."""

import ctypes
import hashlib
import random
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbforge.sike.kat import run_known_answers
from limbforge.sike.sources import runtime_text

SMALL = "2^33*3^19-1"
SANITIZERS = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Werror"]


@pytest.mark.parametrize(
    ("order", "checked"),
    [({"prime": SMALL}, 0), pytest.param({"name": "SIKEp434"}, 1, marks=pytest.mark.full)],
)
def test_the_known_answer_program_under_the_sanitizers(exported, need_tool, order, checked):
    cc = " ".join([need_tool("gcc"), *SANITIZERS])
    answers = run_known_answers(exported("c", **order), 3, cc=cc)
    assert (answers.fault, answers.runner, answers.checked) == ("", "native", checked)


@pytest.mark.parametrize("isogenies", ["projective", "affine"])
def test_malformed_input_is_rejected_without_a_crash(exported, need_tool, tmp_path, isogenies):
    export = exported("c", prime=SMALL, isogenies=isogenies)
    scheme, noise = export.scheme, random.Random(0)
    p, size = scheme.parameters.prime, scheme.parameters.fp_bytes
    corners = [0, 1, 2, p - 1, p, p + 1, 256**size - 1]
    keys = [value.to_bytes(size, "little") * 6 for value in corners]
    keys += [scheme.basis_a.to_bytes(), scheme.basis_b.to_bytes()]
    for _ in range(200):
        keys.append(b"".join(noise.choice(corners).to_bytes(size, "little") for _ in range(6)))
        keys.append(noise.randbytes(6 * size))
    secret_bytes = scheme.parameters.message_bytes
    requests = [
        (noise.randbytes(scheme.secret_key_bytes), key, key + key[:secret_bytes]) for key in keys
    ]

    export.write(tmp_path)
    sources = [*tmp_path.glob("*.c"), Path(__file__).with_name("malformed.c")]
    build = [need_tool("gcc"), *SANITIZERS, f"-I{tmp_path}", *sources, "-o", tmp_path / "run"]
    subprocess.run(build, check=True)
    stream = b"".join(part for request in requests for part in request)
    done = subprocess.run([tmp_path / "run"], input=stream, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == b"".join(
        hashlib.shake_256(sk[:secret_bytes] + ct).digest(secret_bytes) for sk, _, ct in requests
    )


@pytest.fixture(scope="module")
def shake256(need_tool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shake")
    for name in ("shake.c", "shake.h"):
        (folder / name).write_text(runtime_text(name))
    build = [need_tool("cc"), "-O2", "-shared", "-fPIC", "shake.c", "-o", "shake.so"]
    subprocess.run(build, cwd=folder, check=True)
    function = ctypes.CDLL(str(folder / "shake.so")).sike_shake256
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 3
    return function


LENGTHS = st.sampled_from([0, 1, 134, 135, 136, 137, 271, 272]) | st.integers(0, 600)


@given(LENGTHS, LENGTHS, LENGTHS)
def test_shake256(shake256, first_bytes, second_bytes, out_bytes):
    data = random.Random(first_bytes).randbytes(first_bytes + second_bytes)
    out = ctypes.create_string_buffer(out_bytes)
    shake256(out, out_bytes, data, first_bytes, data[first_bytes:], second_bytes)
    assert out.raw == hashlib.shake_256(data).digest(out_bytes)
