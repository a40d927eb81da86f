"""Known answers in QEMU, in Unicorn and natively; and both sides agreeing on new primes."""

from dataclasses import replace

import pytest

from limbforge.sike import known_answers, sets
from limbforge.sike.kat import run_known_answers

QEMU = {"cortex-m4": "qemu-system-arm", "armv7-neon": "qemu-arm", "armv8": "qemu-aarch64"}
SLIDES = [  # Koziel, Jalali, Azarderakhsh, Jao and Mozaffari-Kermani, CANS 2016
    *("2^251*3^155*5-1", "2^250*3^159-1", "2^252*3^159*37-1"),
    *("2^372*3^239-1", "2^378*3^237*17-1", "2^382*3^238*79-1"),
    *("2^493*3^307-1", "2^499*3^315*49-1", "2^501*3^316*41-1", "2^508*3^319*35-1"),
]
SMALL = "2^33*3^19-1"


def passed(export, count, **options):
    answers = run_known_answers(export, count, **options)
    assert (answers.fault, answers.vectors) == ("", count)
    return answers


@pytest.mark.parametrize(
    ("target", "isogenies"),
    [("cortex-m4", "projective"), ("armv7-neon", "projective"), ("armv8", "affine")],
)
def test_the_first_vector(exported, target, isogenies):
    assert passed(exported(target, name="SIKEp434", isogenies=isogenies), 1).checked == 1


@pytest.mark.full
@pytest.mark.parametrize("isogenies", ["projective", "affine"])
@pytest.mark.parametrize("target", [*QEMU, "c"])
@pytest.mark.parametrize("name", sets.PLAIN)
def test_the_first_vector_from_a_verified_field(exported, name, target, isogenies):
    export = exported(target, name=name, isogenies=isogenies, verified=True)
    assert passed(export, 1).checked == 1


@pytest.mark.parametrize(
    ("target", "isogenies"), [("armv7-neon", "projective"), ("armv8", "affine")]
)
def test_the_formulas_are_proved(exported, target, isogenies):
    """An export raises VerificationError otherwise. test_commands.py has Cortex-M4."""
    passed(exported(target, prime=SMALL, isogenies=isogenies, verified=True), 1)


@pytest.mark.parametrize(
    ("target", "prime"),
    [
        ("cortex-m4", SMALL),
        ("armv7-neon", SMALL),
        ("c", SMALL),
        pytest.param("c", "2^4*3^3-1", marks=pytest.mark.full),
    ],
)
def test_affine_isogenies_change_no_answer(exported, target, prime):
    affine, projective = (
        exported(target, prime=prime, isogenies="affine"),
        exported("c", prime=prime),
    )
    assert passed(affine, 40).text == passed(projective, 40).text


def test_affine_isogenies_have_strategies_of_their_own(exported):
    """They save more on a push than on a doubling, so their best strategy doubles less often."""
    affine = exported("armv8", name="SIKEp434", isogenies="affine")
    projective = exported("armv8", name="SIKEp434")
    assert sum(affine.strategies.a) < sum(projective.strategies.a)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "target"), [*(("SIKEp434", t) for t in QEMU), *((name, "c") for name in sets.PLAIN)]
)
def test_every_vector(exported, name, target):
    assert passed(exported(target, name=name), 100).checked == 100


@pytest.mark.full
@pytest.mark.parametrize("target", QEMU)
@pytest.mark.parametrize("prime", SLIDES)
def test_both_sides_agree_on_the_primes_of_the_slides(exported, prime, target):
    passed(exported(target, prime=prime, verified=True), 1)


@pytest.mark.parametrize("target", QEMU)
def test_qemu_and_unicorn_print_what_the_host_does(exported, need_tool, target):
    need_tool("cc"), need_tool(QEMU[target])
    native = passed(exported("c", prime=SMALL), 3)
    for emulator in ("qemu", "unicorn"):
        answers = passed(exported(target, prime=SMALL), 3, emulator=emulator)
        assert (answers.runner, answers.text) == (emulator, native.text)


@pytest.mark.parametrize(
    "prime",
    [
        "2^5*3^3-1",
        *(pytest.param(p, marks=pytest.mark.full) for p in ("2^4*3^3-1", "2^32*3^20*23-1")),
    ],
)
def test_both_sides_agree_on_tiny_primes_and_with_a_cofactor(exported, prime):
    assert passed(exported("cortex-m4", prime=prime), 20).checked == 0


@pytest.mark.parametrize(
    ("target", "setting"),
    [("cortex-m4", "fpu=auto"), ("armv8", "layout=redundant")],
)
def test_a_setting_changes_the_code_but_no_answer(exported, target, setting):
    usual, other = exported(target, prime=SMALL), exported(target, prime=SMALL, settings=(setting,))
    assert (other.fpu, other.files) != (usual.fpu, usual.files)
    assert passed(other, 2).text == passed(usual, 2).text


def test_a_given_strategy_changes_no_answer(exported):
    optimal = exported("cortex-m4", prime=SMALL)
    given = exported(
        "cortex-m4", prime=SMALL, strategy_a=(1,) * 15, strategy_b=tuple(range(18, 0, -1))
    )
    assert given.strategies.points_held == 16 > optimal.strategies.points_held
    assert passed(given, 2).text == passed(optimal, 2).text


def edited(export, file, right, wrong):
    assert right in export.files[file]
    return replace(export, files={**export.files, file: export.files[file].replace(right, wrong)})


def test_a_wrong_answer_fails_even_if_both_sides_agree(exported):
    export = edited(exported("cortex-m4", name="SIKEp434"), "shake.c", "0x1F", "0x06")
    assert run_known_answers(export, 1).fault == "the first vector differs from the known answer"


@pytest.mark.parametrize(
    ("target", "emulator"),
    [
        ("cortex-m4", "auto"),
        ("cortex-m4", "unicorn"),
        ("armv7-neon", "auto"),
        ("armv8", "unicorn"),
        pytest.param("armv7-neon", "unicorn", marks=pytest.mark.full),
        pytest.param("armv8", "auto", marks=pytest.mark.full),
    ],
)
def test_disagreement_and_a_crash_fail(exported, target, emulator):
    export = exported(target, prime=SMALL)
    disagreeing = edited(export, "sidh.c", "{SIDH_SECRET_BITS_B, sike_basis_b", "{9, sike_basis_a")
    assert "another shared secret" in run_known_answers(disagreeing, 1, emulator=emulator).fault
    crashing = edited(
        export, "api.c", "sike_decapsulate(ss, ct, sk);", "(void)ss, __builtin_trap();"
    )
    assert "after 0 of 1 vectors" in run_known_answers(crashing, 1, emulator=emulator).fault


def test_a_digest_is_used_only_if_the_run_covers_it():
    assert known_answers.compare("SIKEp434", b"", 99) == {1: False}
    assert known_answers.compare("SIKEp434", b"", 100) == {1: False, 100: False}
    assert set(known_answers.DIGESTS) == set(sets.NAMES)
