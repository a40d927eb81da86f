"""Private calls: when they are chosen, that they prove, and when they must not."""

import json
import random
import re
import subprocess

import pytest

from limbforge.gen.emit import programs
from limbforge.gen.emit.private_calls import PrivateCalls
from limbforge.gen.pipeline import Compiler
from limbforge.gen.schedulers.flash import RecentCalls
from limbforge.gen.schedulers.handover import last_moves
from limbforge.gen.targets import TARGETS
from limbforge.verify.judge import verify_manifest
from limbforge.verify.trusted.loading.toolchain import zig

CHAIN = "formula g(a, b: fp) -> (r) {\n r = a * b\n repeat 20 { r = r^2 }\n r = r + b }"
COPY = "f_sqr_held_local"


@pytest.fixture
def always_private(monkeypatch):
    """Every kernel that can have a copy gets one, whatever the model says, and none is inlined."""

    def every_copy(self, *_, **__):
        labels = [label for label, kernel in self.called.items() if self._is_copyable(kernel)]
        return {label: self._copy(label, may_hold=i % 4 < 3) for i, label in enumerate(labels)}

    monkeypatch.setattr(PrivateCalls, "fastest", every_copy)
    monkeypatch.setattr(programs, "as_one_block", lambda *_, **__: None)


def copies(build):
    return {each.label for each in build.functions["g"].subroutines if each.stated}


def verdicts(build, folder, change=lambda text: text, change_manifest=lambda entries: None):
    manifest = json.loads(build.files["f.json"])
    change_manifest({entry["symbol"]: entry for entry in manifest["functions"]})
    (folder / "f.json").write_text(json.dumps(manifest))
    (folder / "f.S").write_text(change(build.files["f.S"]))
    report = verify_manifest(folder / "f.json", search=50)
    return {result.symbol: result for result in report.results}


def changing(symbol, old, new):
    """Replace a pattern once, or wherever it stands, inside one function."""

    def change(text):
        start = text.index(f"own_section {symbol}\n")
        end = text.index(f"end_function {symbol}\n")
        body, count = re.subn(old, new, text[start:end])
        assert count
        return text[:start] + body + text[end:]

    return change


def random_formula(rng):
    """Chains, values that are read again later, flags between calls, and nested loops."""
    names = ["a", "b", "r", "s"]

    def statement(depth):
        target, x, y = (rng.choice(names) for _ in range(3))
        if depth < 2 and rng.random() < 0.3:
            body = "\n".join(statement(depth + 1) for _ in range(rng.randint(1, 3)))
            return f"repeat {rng.randint(2, 3)} {{\n{body}\n}}"
        forms = [
            f"{target}^2",
            f"{target} * {x}",
            f"{x} * {target} + {y}",
            f"{x} - {target}^2",
            f"select({target}, {x}, f and is_zero({y}))",
        ]
        return f"{target} = {rng.choice(forms)}"

    body = "\n".join(statement(0) for _ in range(6))
    return f"formula g(a, b: fp; f: flag) -> (r, s: fp) {{\nr = a * b\ns = a + b\n{body}\n}}"


PLATFORMS = [
    ("cortex-m4", "2^122 - 113", {}),
    ("armv8", "2^130 - 5", {"core": "neoverse-v2"}),
    ("cortex-m4", "2^110 * 3^67 - 1", {"r9": "reserved", "wait_states": 5, "fpu": "auto"}),
    ("armv7-neon", "2^130 - 5", {"layout": "redundant"}),
    ("cortex-m4", "2^31 - 19", {"execute_only": "yes"}),
    ("armv8", "2^250 - 3^150 - 1544", {"core": "neoverse-n1", "layout": "saturated"}),
]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 24))]
)
def test_random_formulas_prove(spec_of, always_private, tmp_path, seed):
    target, prime, settings = PLATFORMS[seed % len(PLATFORMS)]
    text = random_formula(random.Random(seed))
    build = Compiler(spec_of(text, target, prime, effort=1, **settings)).build()
    assert copies(build)
    results = verdicts(build, tmp_path)
    assert copies(build) < results.keys()
    assert [str(each) for each in results.values() if not each.ok or each.status != "proved"] == []


def test_a_chain_of_squares_stays_in_registers(build_of):
    build, plain = build_of(CHAIN, effort=1), build_of(CHAIN, effort=0)
    assert copies(build) == {COPY} and not copies(plain)
    assert build.functions["g"].cost.cycles < 0.8 * plain.functions["g"].cost.cycles
    loop = build.functions["g"].body.partition("2:")[2].partition("bne")[0]
    assert f"bl {COPY}" in loop and not re.search("ldm|stm", loop)
    assert COPY not in build.files["f.h"] and f"global_function {COPY}" not in build.files["f.S"]


def test_the_librarys_short_wrappers_take_no_copies(build_of):
    build = build_of("", effort=1, kernels="fp2_half, fp2_equal, fp2_is_zero")
    assert not any(function.subroutines for function in build.functions.values())


def test_small_code_takes_a_copy_only_if_that_saves_bytes(build_of):
    def built(squares):
        text = f"formula g(a: fp) -> (r) {{\n r = a\n{squares}}}"
        return build_of(text, prime="2^31 - 19", effort=1, optimize="size", kernels="add")

    assert not copies(built("r = r * a\n" * 2))
    assert copies(built("r = r * a\n" * 40)) == {"f_mul_held_local"}


def test_a_wrong_copy_leaves_its_caller_unproved(build_of, tmp_path):
    results = verdicts(build_of(CHAIN, effort=1), tmp_path, changing(COPY, "umull", "smull"))
    assert results[COPY].status == "wrong" and results["f_g"].status != "proved"
    assert results["f_mul"].status == "proved"


def test_a_copy_may_change_only_the_registers_that_it_lists(build_of, tmp_path):
    build = build_of(CHAIN, "armv8", core="neoverse-v2", effort=1)
    results = verdicts(build, tmp_path, changing(COPY, "    ret", "    mov x28, #0\n    ret"))
    assert "x28" in results[COPY].convention[0] and not results["f_g"].ok


@pytest.mark.parametrize(
    ("target", "core", "register"),
    [("cortex-m4", "cortex-m4", "d9"), ("armv8", "neoverse-v2", "x28")],
)
def test_a_public_caller_must_save_all_that_a_copy_may_change(
    build_of, tmp_path, target, core, register
):
    """The code is right and no emulation can fault it, but the contract now promises too little."""

    def widen(entries):
        entries[COPY]["clobbers"] = [*entries[COPY].get("clobbers", []), register]

    results = verdicts(
        build_of(CHAIN, target, core=core, effort=1), tmp_path, change_manifest=widen
    )
    assert results[COPY].ok and not results["f_g"].ok
    assert register in results["f_g"].convention[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"    ldm.*\n", ""),  # the operand is never fetched
        (r"(stm.w r12, \{)r4, (.*)\}", r"\1\2, r8}"),  # the result is taken from other registers
        (rf"(bl {COPY}\n)", r"\1    mov r5, r4\n"),
    ],
)
def test_a_caller_that_misplaces_a_held_element_is_not_proved(build_of, tmp_path, old, new):
    results = verdicts(build_of(CHAIN, effort=1), tmp_path, changing("f_g", old, new))
    assert results[COPY].status == "proved" != results["f_g"].status


def test_an_unproved_copy_gives_way_to_plain_calls(spec_of):
    compiler = Compiler(spec_of(CHAIN, effort=1))
    assert copies(compiler.build())
    assert compiler.reject([COPY]) and not copies(compiler.build())


def test_copies_link_for_mach_o_and_coff_and_under_branch_protection(spec_of, tmp_path):
    build = Compiler(spec_of(CHAIN, "armv8", "2^383 - 187", core="neoverse-v2", effort=1)).build()
    assert copies(build) and ".cfi_undefined x19" in build.files["f.S"]
    (source := tmp_path / "f.S").write_text(build.files["f.S"])
    for triple in ("aarch64-linux-gnu", "arm64-apple-macos11", "aarch64-pc-windows-msvc"):
        flags = [f"--target={triple}", "-Werror", "-c", source, "-o", tmp_path / "f.o"]
        protection = ["-mbranch-protection=standard"] * ("linux" in triple)
        subprocess.run([zig(), "clang", *flags, *protection], check=True)
    options = ["-dll", "-noentry", "-opt:ref", "-WX", "-export:f_g", f"-out:{tmp_path / 'f.dll'}"]
    subprocess.run([zig(), "lld-link", *options, tmp_path / "f.o"], check=True)


@pytest.mark.parametrize("seed", range(20))
def test_the_last_moves_act_all_at_once(seed):
    rng, linkage = random.Random(seed), TARGETS["cortex-m4"].isa.linkage
    words = [*range(13), 14]
    drawn = rng.sample(linkage.held, 8) if seed % 2 else rng.choices(words, k=8)
    sources = dict(zip(linkage.held, drawn))
    contents = {linkage.listed([number]): number for number in words}
    for line in last_moves(sources, linkage):
        target, source = line.text.removeprefix("mov ").split(", ")
        contents[target] = contents[source]
    assert {number: contents[f"r{number}"] for number in sources} == sources


def test_a_callee_stays_cached_until_others_push_it_out():
    recent = RecentCalls()
    calls = [("mul", 500), ("add", 100), ("mul", 500), ("sqr", 400), ("add", 100), ("sqr", 400)]
    cached = [recent.call(*call, position=10 * i) for i, call in enumerate(calls)]
    assert cached == [False, False, True, False, False, True]
