"""`limbforge sike` and `limbforge kat`, as a user runs them."""

import re
import subprocess

import pytest
from click.testing import CliRunner

from limbforge.cli import cli
from limbforge.commands import sike_options
from limbforge.sike import known_answers
from limbforge.sike.export import export

SMALL = ("--prime", "2^33*3^19-1", "--effort", "0")
M4 = ("--target", "cortex-m4")
CALLER = """
#include "api.h"
#include "sidh.h"
int randombytes(unsigned char *out, unsigned long long n) {
    while (n--) *out++ = (unsigned char)(37 * n + 1);
    return 0;
}
int main() {
    unsigned char pk[CRYPTO_PUBLICKEYBYTES], sk[CRYPTO_SECRETKEYBYTES];
    unsigned char ct[CRYPTO_CIPHERTEXTBYTES], sent[CRYPTO_BYTES], got[CRYPTO_BYTES];
    return crypto_kem_keypair(pk, sk) || crypto_kem_enc(ct, sent, pk)
        || crypto_kem_dec(got, ct, sk) || __builtin_memcmp(sent, got, CRYPTO_BYTES);
}
"""


@pytest.fixture(autouse=True)
def shared_exports(monkeypatch, export_once):
    """A compiler of the user's own is for the verifier, so only then does the verifier run."""

    def shared(order, cc, progress):
        return export(order, cc=cc) if cc else export_once(order, verified=False)

    monkeypatch.setattr(sike_options, "export", shared)


def invoke(*arguments):
    return CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False)


def test_an_export_is_a_flat_library_that_gcc_links(tmp_path, need_tool):
    out = tmp_path / "a folder"
    done = invoke("sike", *SMALL, "--target", "armv8", "-o", out)
    assert done.exit_code == 0
    assert "broken in 2022" in done.stderr
    assert {path.suffix or path.name for path in out.iterdir()} == {".c", ".h", ".S", "board"}
    (tmp_path / "caller.c").write_text(CALLER)
    gcc = [need_tool("aarch64-linux-gnu-gcc"), "-O2", "-Wall", "-Wextra", "-Werror", "-static"]
    for own in ([tmp_path / "caller.c"], [*out.glob("board/*.c")]):
        sources = [*out.glob("*.[cS]"), *own]
        subprocess.run([*gcc, f"-I{out}", *sources, "-o", tmp_path / "run"], check=True)
        subprocess.run([need_tool("qemu-aarch64"), tmp_path / "run"], check=True)


def test_a_new_export_replaces_the_old_one_and_spares_the_users_files(tmp_path):
    assert invoke("sike", *SMALL, *M4, "-o", tmp_path).exit_code == 0
    (tmp_path / "main.c").write_text("mine")
    assert invoke("sike", *SMALL, "--target", "c", "-o", tmp_path).exit_code == 0
    assert not [*tmp_path.glob("*.S"), *tmp_path.glob("board/stm32*")]
    assert (tmp_path / "main.c").read_text() == "mine"

    (tmp_path / "kem.c").write_text("mine")
    done = invoke("sike", *SMALL, *M4, "-o", tmp_path)
    assert (done.exit_code, (tmp_path / "kem.c").read_text()) == (2, "mine")
    assert "kem.c" in done.stderr
    assert not [*tmp_path.glob("*.S")]


def test_kat_prints_only_the_file(limbforge):
    done = limbforge("kat", "--prime", "2³³·3¹⁹ - 1", "--effort", 0, *M4, "--count", 2)
    assert done.returncode == 0
    vector = r"count = \d\n" + "".join(
        f"{key} = [0-9A-F]+\n" for key in ("seed", "pk", "sk", "ct", "ss")
    )
    assert re.fullmatch(rf"# SIDHp64\n\n({vector}\n){{2}}", done.stdout)
    assert "both sides agree in 2 of 2 vectors" in done.stderr


def test_kat_exits_1_if_the_answer_is_not_the_known_one(monkeypatch):
    monkeypatch.setitem(known_answers.DIGESTS, "SIDHp64", {1: "another"})
    done = invoke("kat", *SMALL, *M4, "--count", 1)
    assert done.exit_code == 1
    assert "differs from the known answer" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (M4, "give either SET"),
        (("SIKEp434", *SMALL, *M4), "give either SET"),
        (("SIKEp435", *M4), "no SIKE set 'SIKEp435'"),
        (("--prime", "2^250*3^158-1", *M4), "composite|not prime"),
        (("--prime", "2^255-19", *M4), "SIDH needs a prime"),
        (("--prime", "", *M4), "--prime"),
        (("SIKEp434", "--target", "riscv"), "riscv"),
        (("SIKEp434", "--target", ""), "--target"),
        (("SIKEp434", "--target", "armv8,c"), "one target"),
        (("SIKEp434", *M4, "--core", "cortex-a53"), "not a core of cortex-m4"),
        (("SIKEp434", *M4, "--set", "name=mine"), "decides 'name'"),
        (("SIKEp434", *M4, "--set", "mul.symbol=mine"), "decides 'mul'"),
        (("SIKEp434", *M4, "--strategy-a", "[2, 1, 1]"), "108 steps need 107 numbers, not 3"),
        (("SIKEp434", *M4, "--strategy-b", "1,x"), "not 'x'"),
        ((*SMALL, *M4, "--strategy-a", "16" + ",1" * 14), "number 1 is 16, but must be 1 to 15"),
        (("SIKEp434_compressed", *M4, "--strategy-b", "1"), "depend on its own strategy"),
        (("SIKEp434_compressed", *M4, "--isogenies", "affine"), "on the projective formulas"),
        (("SIKEp434", *M4, "--isogenies", "edwards"), "'edwards' is not one of"),
        ((*SMALL, *M4, "--cc", "no-such-compiler"), "cannot run no-such-compiler"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, arguments, cause):
    for command in (("sike", "-o", tmp_path / "out"), ("kat",)):
        done = invoke(*command, *arguments)
        assert (done.exit_code, done.stdout) == (2, "")
        assert re.search(cause, done.stderr)
    assert not [*tmp_path.iterdir()]


def test_an_emulator_that_cannot_be_had_is_refused(monkeypatch, tmp_path):
    assert "natively" in invoke("kat", *SMALL, "--target", "c", "--emulator", "qemu").stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in invoke("kat", *SMALL, *M4, "--emulator", "qemu").stderr
    assert "(unicorn)" in invoke("kat", *SMALL, *M4, "--count", 1).stderr


def test_each_command_takes_affine_isogenies(tmp_path):
    affine = (*SMALL, *M4, "--isogenies", "affine")
    assert "with affine isogenies" in invoke("sike", *affine, "-o", tmp_path).stdout
    assert "#define SIKE_AFFINE" in (tmp_path / "constants.h").read_text()
    answers = invoke("kat", *affine, "--count", 1)
    assert "with affine isogenies" in answers.stderr
    assert answers.stdout == invoke("kat", *SMALL, *M4, "--count", 1).stdout
    report = invoke("bench", *affine)
    assert report.stdout.startswith("SIDHp64 with affine isogenies on cortex-m4")
    assert "broken in 2022" in report.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "needs a SIKE set"),
        (("p503",), "needs a SIKE set"),
        (("SIKEp434_compressed",), "on the projective formulas"),
        (("--prime", "2^255-19"), "SIDH needs a prime"),
        ((*SMALL, "--run"), "--run does not go with --isogenies"),
        (("--generation", 64), "--isogenies does not go with --generation"),
    ],
)
def test_bench_refuses_affine_isogenies_where_they_mean_nothing(arguments, cause):
    done = invoke("bench", *arguments, "--isogenies", "affine")
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr
