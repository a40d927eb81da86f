"""Generated crates: built, run against big integers, linked for bare metal, and checked."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from limbforge.api import SpecError, generate, load, verify
from limbforge.crates import crate_request
from limbforge.freshness import find_manifests
from limbforge.gen.emit.rust.crate import backend_specs

SPEC = Path(__file__).with_name("curve.limb")
P = 2**89 - 1
ARM_TARGETS = ("armv8", "armv7-neon", "cortex-m4")
GNU = {
    "aarch64-unknown-linux-gnu": ("aarch64-linux-gnu", "qemu-aarch64"),
    "armv7-unknown-linux-gnueabihf": ("arm-linux-gnueabihf", "qemu-arm"),
}


@pytest.fixture(scope="session")
def cargo(run, need_tool):
    """`cargo(folder, "test", target=...)`, with the linker and the emulator for that target."""

    def run_cargo(folder, command, *options, target=None):
        program, variables = need_tool("cargo"), {}
        if target:
            libraries = run(need_tool("rustc"), "--print", "target-libdir", "--target", target)
            if not Path(libraries.strip()).is_dir():
                give_up = pytest.fail if os.environ.get("CI") else pytest.skip
                give_up(f"Rust's target {target} is not installed")
        if target in GNU:
            triple, qemu = GNU[target]
            prefix = f"CARGO_TARGET_{target.upper().replace('-', '_')}"
            variables[f"{prefix}_LINKER"] = need_tool(f"{triple}-gcc")
            variables[f"{prefix}_RUNNER"] = f"{need_tool(qemu)} -L /usr/{triple}"
        chosen = ("--target", target) if target else ()
        return run(program, command, "--quiet", *chosen, *options, cwd=folder, **variables)

    return run_cargo


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rust") / "curve"
    generate(load(SPEC, target=ARM_TARGETS), folder, emit="rust")
    return folder


def user_of(crate, name, source, further=""):
    folder = crate.with_name(name)
    (folder / "src").mkdir(parents=True, exist_ok=True)
    (folder / "src/main.rs").write_text(source)
    (folder / "Cargo.toml").write_text(
        f'[package]\nname = "{name}"\nversion = "0.0.0"\nedition = "2021"\n'
        f'[dependencies]\ncurve = {{ path = "../curve" }}\n{further}'
    )
    return folder


MIX = """
use curve::{subtle::Choice, *};

fn main() {
    println!("{BACKEND}");
    for (x, y, re, im, swap) in CASES {
        let fp = |n: u128| Fp::from_bytes(n.to_le_bytes()[..12].try_into().unwrap()).unwrap();
        let k = Fp2 { c0: fp(re), c1: fp(im) };
        let (q, w, same) = mix(&Point { x: fp(x), type_: fp(y) }, &k, Choice::from(swap));
        println!("{q:?} {w:?} {:?} Flag(0x{})", k.conjugate(), same.unwrap_u8());
    }
}
"""


def mix(x, y, real, imaginary, swap):
    w = (real * x + 5) % P, imaginary * x % P
    for _ in range(3):
        w = (w[0] ** 2 - w[1] ** 2) % P, 2 * w[0] * w[1] % P
    return [*((y, x) if swap else (x, y)), *w, real, -imaginary % P, int(x == y)]


@pytest.mark.parametrize(
    ("target", "features", "backend"),
    [
        (None, "portable", "portable"),
        ("aarch64-unknown-linux-gnu", "", "armv8"),
        ("armv7-unknown-linux-gnueabihf", "", "portable"),
        pytest.param("armv7-unknown-linux-gnueabihf", "neon", "armv7-neon", marks=pytest.mark.full),
    ],
)
def test_against_big_integers(crate, cargo, target, features, backend):
    tested = cargo(crate, "test", "--test=arithmetic", f"--features={features}", target=target)
    assert "3 passed" in tested

    rng = random.Random(1)
    cases = [(*(rng.randrange(P) for _ in range(4)), swap) for swap in (0, 1, 0, 1)]
    cases += [(P - 1, P - 1, P - 1, P - 1, 1), (0, 0, 0, 0, 0)]
    user = user_of(crate, "mixer", MIX.replace("CASES", str(cases)))
    chosen = f"--features=curve/{features}" if features else "--features="
    used, *lines = cargo(user, "run", chosen, target=target).splitlines()
    assert used == backend
    printed = [[int(number, 16) for number in re.findall(r"0x\w+", line)] for line in lines]
    assert printed == [mix(*case) for case in cases]


FIRMWARE = """
#![no_std]
#![no_main]

#[no_mangle]
extern "C" fn _start(seed: u32) -> u8 {
    curve::Fp2::from(u64::from(seed)).sqrt().unwrap_or(curve::Fp2::ONE).to_bytes()[0]
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
"""


def built_files(messages):
    artifacts = [json.loads(line) for line in messages.splitlines() if line.startswith("{")]
    return [Path(name) for each in artifacts for name in each.get("filenames", ())]


def test_it_links_for_a_cortex_m4(crate, cargo):
    user = user_of(crate, "firmware", FIRMWARE, "[profile.dev]\nlto = true\n")
    messages = cargo(user, "build", "--message-format=json", target="thumbv7em-none-eabihf")
    assert b"curve_mul_local" in built_files(messages)[-1].read_bytes()


@pytest.mark.parametrize(
    ("target", "ours"),
    [
        ("aarch64-unknown-linux-gnu", "armv8"),
        pytest.param("thumbv7em-none-eabihf", "cortex-m4", marks=pytest.mark.full),
    ],
)
def test_what_rustc_assembles_is_proved(crate, cargo, tmp_path, target, ours):
    built = tmp_path / "curve.o"
    cargo(crate, "rustc", "--lib", "--", f"--emit=obj={built}", "-Ccodegen-units=1", target=target)
    manifest = crate / "asm" / ours / "curve.json"
    report = verify(manifest, built)
    assert report.ok
    assert {"curve_mul", "curve_mix"} <= {r.symbol for r in report.results if r.status == "proved"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("target", "core", "ours"),
    [
        ("aarch64-unknown-linux-gnu", "neoverse-v2", "armv8"),
        ("thumbv7em-none-eabihf", "cortex-m4", "cortex-m4"),
    ],
)
def test_private_copies_are_proved_as_rustc_assembles_them(cargo, tmp_path, target, core, ours):
    folder, built = tmp_path / "curve", tmp_path / "curve.o"
    generate(load(prime="2^127 - 1", name="curve", core=core), folder, emit="rust")
    cargo(folder, "rustc", "--lib", "--", f"--emit=obj={built}", "-Ccodegen-units=1", target=target)
    report = verify(folder / "asm" / ours / "curve.json", built)
    proved = {result.symbol for result in report.results if result.status == "proved"}
    assert report.ok and {"curve_sqr_held_local", "curve_sqrt"} <= proved
    if ours == "armv8":
        cargo(folder, "build", target="aarch64-apple-darwin")


def test_it_assembles_for_macos(crate, cargo):
    messages = cargo(crate, "build", "--message-format=json", target="aarch64-apple-darwin")
    library = next(file for file in built_files(messages) if file.match("libcurve*.rlib"))
    assert b"curve_mul_local" in library.read_bytes()


@pytest.mark.parametrize("target", [None, "thumbv7em-none-eabihf"])
def test_it_is_clean_under_clippy(crate, cargo, need_tool, target):
    need_tool("cargo-clippy")
    assert not cargo(crate, "clippy", "--lib" if target else "--all-targets", target=target)


def test_it_is_formatted(crate, run, need_tool):
    assert not run(need_tool("rustfmt"), "--check", "--edition=2021", *crate.glob("[st]*/**/*.rs"))


def test_check_and_verify_find_the_crate(crate):
    found = find_manifests([crate])
    assert sorted(manifest.parent.name for manifest in found.manifests) == sorted(ARM_TARGETS)
    assert found.origins == [crate / "Cargo.toml"]


@pytest.mark.full
def test_check_and_verify_see_an_edit(limbforge, tmp_path):
    spec, crate = tmp_path / "f.limb", tmp_path / "f"
    spec.write_text("field f { prime = 2^31 - 19; effort = 0 }")
    generate(load(spec, target="cortex-m4"), crate, emit="rust")
    assert limbforge("check", crate).stdout == f"up to date: {crate / 'Cargo.toml'}\n"

    assembly = crate / "asm/cortex-m4/f.s"
    assembly.write_text(assembly.read_text().replace("\nf_half:\n", "\nf_half:\n    bx lr\n"))
    verified = limbforge("verify", crate)
    assert verified.returncode == 1
    assert re.search(r"wrong +f_half", verified.stdout)
    (crate / "src/lib.rs").unlink()
    checked = limbforge("check", crate)
    assert checked.returncode == 1
    assert f"{assembly} (differs)" in checked.stdout
    assert "lib.rs (missing)" in checked.stdout
    assert "--target cortex-m4 --emit rust" in checked.stdout

    generate(load(spec, target="c64"), crate, emit="rust")
    assert not assembly.exists()
    assert not (crate / "src/backend/cortex_m4.rs").exists()


@pytest.mark.parametrize("damage", ["targets = 5", "targets = []", "targets = [", "targets = [1]"])
def test_a_damaged_record_is_bad_input(tmp_path, damage):
    cargo_file, head = tmp_path / "Cargo.toml", "[package.metadata.limbforge]\nset = []\n"
    cargo_file.write_text(f'{head}targets = ["armv8", "c"]')
    assert crate_request(cargo_file).targets == ("armv8", "c")
    cargo_file.write_text(head + damage)
    with pytest.raises(SpecError, match="missing or damaged"):
        crate_request(cargo_file)


def test_a_users_crate_is_not_overwritten(tmp_path):
    (tmp_path / "Cargo.toml").write_text("[package]\n")
    with pytest.raises(SpecError, match="did not generate this file"):
        generate(load(SPEC), tmp_path, emit="rust")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("field core { prime = 101 }", "cannot be called 'core'"),
        ("field f { prime = 101; generator = 4 }", r"its order divides \(p - 1\) / 2"),
        ("field f { prime = 101; generator = 32 }", r"its order divides \(p - 1\) / 5"),
        ("field f { prime = 101; generator = p }", "cannot be 0"),
        ("field f { prime = 101; kernel mul { symbol = product } }", "contract of its own"),
        ("field f { prime = 101 }\nstruct a_b { x: fp }\nstruct aB { x: fp }", "both be 'AB'"),
    ],
)
def test_refusals(tmp_path, text, cause):
    (tmp_path / "f.limb").write_text(text)
    with pytest.raises(SpecError, match=cause):
        backend_specs(load(tmp_path / "f.limb"))


def test_the_page(follow_page, need_tool, tmp_path):
    need_tool("cargo")
    printed, promised = follow_page("rust.md", tmp_path)
    p = 2**130 - 5
    assert promised == f"6/7 = Fp(0x{6 * pow(7, -1, p) % p:034x})\n"
    assert promised in printed


@pytest.mark.full
def test_a_tower(cargo, need_tool, tmp_path):
    need_tool("cargo-clippy")
    (tmp_path / "t.limb").write_text(
        "extension fp2 = fp[i] / (i^2 + 1)\nextension fp6 = fp2[v] / (v^3 - (3 + i))\n"
        "field t { prime = 2^31 - 1; effort = 0 }\n"
    )
    generate(load(tmp_path / "t.limb", target="c64"), tmp_path / "t", emit="rust")
    assert "3 passed" in cargo(tmp_path / "t", "test")
    assert not cargo(tmp_path / "t", "clippy", "--all-targets")


@pytest.mark.full
@pytest.mark.parametrize(
    ("target", "limbs", "triple"),
    [
        ("c64", 2, None),
        ("c", 4, "armv7-unknown-linux-gnueabihf"),
        ("armv8", 4, "aarch64-unknown-linux-gnu"),
    ],
)
def test_unsaturated_limbs(cargo, tmp_path, target, limbs, triple):
    settings = {"effort": 0, "layout": f"unsaturated(limbs = {limbs})"}
    specs = load(prime="2^89 - 1", name="t", target=target, settings=settings)
    generate(specs, tmp_path / "t", emit="rust")
    assert "test result: ok" in cargo(tmp_path / "t", "test", target=triple)
