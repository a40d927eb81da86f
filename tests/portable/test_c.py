"""64-bit C, and C as the fallback of assembly."""

import json
import platform
import random

import pytest
from elftools.elf.elffile import ELFFile

from limbforge.api import VerificationError, generate, load
from limbforge.gen.emit.portable.c import CWriter
from limbforge.gen.emit.portable.chains import arranged
from limbforge.gen.ir.builder import Builder, Capabilities
from limbforge.gen.ir.program import Address, Kind
from limbforge.verify.judge import verify_manifest
from limbforge.verify.trusted.loading.toolchain import zig

KERNELS = "mul, sqr, add, sub, inv, from_bytes, to_bytes"
STRICT = ("-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wmissing-prototypes", "-Werror")
DENSE = 2**250 - 3**150 - 1544
FOLDING = 2**130 - 5


def bundled_clang(triple):
    headers = zig().parent / "lib" / "include"
    return zig(), "clang", f"--target={triple}", "-ffreestanding", f"-isystem{headers}"


@pytest.mark.parametrize("spelling", ["gcc", "clang", "iso"])
@pytest.mark.parametrize("p", [2**192 - 2**64 - 1, FOLDING], ids=["full", "folding"])
def test_each_spelling_of_the_carries(
    compiled, run, need_tool, check_natively, tmp_path, p, spelling
):
    source = compiled(p, "c64", kernels=KERNELS).with_suffix(".c")
    gcc = need_tool("gcc")
    compiler = {
        "gcc": (gcc,),
        "clang": bundled_clang(f"{platform.machine()}-linux-gnu"),
        "iso": (gcc, "-DLIMBFORGE_ISO_C"),
    }[spelling]
    run(*compiler, *STRICT, "-fPIC", "-c", source, "-o", tmp_path / "f.o")
    run(gcc, "-shared", "f.o", "-o", "f.so", cwd=tmp_path)
    check_natively(tmp_path / "f.so", p)


def test_it_is_proved_once_compiled(compiled):
    manifest = compiled(FOLDING, "c64", kernels="mul, sqr, sub")
    assert {result.status for result in verify_manifest(manifest).results} == {"tested"}
    assert {result.status for result in verify_manifest(manifest, prove_c=True).results} == {
        "proved"
    }


def test_the_search_prefers_fewer_operations(compiled):
    manifest = compiled(2**255 - 19, "c64", kernels="sqr", effort=1)
    (square,) = json.loads(manifest.read_text())["functions"]
    assert square["schedule"]["mul"].startswith("triangle")


@pytest.mark.parametrize("seed", range(20))
def test_arranging_keeps_every_dependency_and_joins_chains(seed):
    rng, k = random.Random(seed), Builder(Capabilities(word_bits=64, registers=14))
    words = [k.load(Address("a", 8 * i, 8), k.ones, f"a[{i}]") for i in range(4)]
    for _ in range(6):
        operands, carry = [*words], None
        for _ in range(rng.randrange(1, 5)):
            x, y = rng.choices(operands, k=2)
            total, carry = k.add(k.mul_low(x, y), k.mul_high(x, y), carry)
            words += [total, k.xor(total, x)]
    for i, word in enumerate(words):
        k.store(Address("out", 8 * i, 8), word, "")
    before = k.program({}).code
    after = arranged(before)
    made = set()
    for previous, ins in zip([None, *after], after):
        assert all(value in made or value.home for value in ins.ins)
        assert all(value in previous.outs for value in ins.ins if value.kind is Kind.FLAG)
        made.update(ins.outs)
    assert made == {value for ins in before for value in ins.outs}
    assert [ins.address for ins in after if ins.address] == [i.address for i in before if i.address]
    assert not any(ins.op in ("mul_low", "mul_high") for ins in after)


def defined_symbols(path):
    with path.open("rb") as stream:
        tables = ELFFile(stream).iter_sections("SHT_SYMTAB")
        return {
            symbol.name
            for table in tables
            for symbol in table.iter_symbols()
            if symbol["st_info"]["bind"] == "STB_GLOBAL" and symbol["st_shndx"] != "SHN_UNDEF"
        }


@pytest.mark.parametrize(
    ("target", "layout", "p", "triple"),
    [
        ("armv8", "saturated", FOLDING, ("aarch64-linux-gnu",)),
        ("armv8", "redundant", DENSE, ("aarch64-linux-gnu",)),
        (
            "armv7-neon",
            "redundant(form = plain)",
            2**255 - 19,
            ("armv7a-linux-gnueabihf", "-mfpu=neon"),
        ),
        ("cortex-m4", "saturated", FOLDING, ("thumbv7em-none-eabi",)),
        *(
            pytest.param(
                "armv8", layout, 2**127 - 1, ("aarch64-linux-gnu",), marks=pytest.mark.full
            )
            for layout in ("redundant(limbs = 5)", "unsaturated(limbs = 5)")
        ),
    ],
    ids=["armv8", "armv8-lanes", "armv7-lanes", "cortex-m4", "mixed-lanes", "unsaturated"],
)
def test_exactly_one_file_defines_the_functions(
    compiled, run, need_tool, check_natively, tmp_path, target, layout, p, triple
):
    manifest = compiled(p, target, kernels=KERNELS, layout=layout, fallback="c")
    declared = {function["symbol"] for function in json.loads(manifest.read_text())["functions"]}
    gcc = need_tool("gcc")

    def build(*compiler):
        run(*compiler, "-c", manifest.with_suffix(".S"), "-o", tmp_path / "s.o")
        run(*compiler, *STRICT, "-c", manifest.with_suffix(".c"), "-o", tmp_path / "c.o")
        return defined_symbols(tmp_path / "s.o"), defined_symbols(tmp_path / "c.o")

    assert build(*bundled_clang(triple[0]), *triple[1:]) == (declared, set())
    elsewhere = ("-DLIMBFORGE_NO_ASSEMBLY",) if platform.machine() != "x86_64" else ()
    assert build(gcc, "-fPIC", *elsewhere) == (set(), declared)
    run(gcc, "-shared", "-Wl,--fatal-warnings", "s.o", "c.o", "-o", "f.so", cwd=tmp_path)
    check_natively(tmp_path / "f.so", p)


@pytest.mark.parametrize(
    ("triple", "definer"),
    [("arm64-apple-macos11", ".S"), ("x86_64-apple-macos11", ".c"), ("riscv32-none-elf", ".c")],
)
def test_a_universal_build(compiled, run, tmp_path, triple, definer):
    manifest = compiled(FOLDING, "armv8", kernels=KERNELS, layout="saturated", fallback="c")
    for suffix in (".S", ".c"):
        source, built = manifest.with_suffix(suffix), tmp_path / "f.o"
        run(*bundled_clang(triple), "-Werror", "-c", source, "-o", built)
        assert (b"f_mul" in built.read_bytes()) == (suffix == definer)


def test_a_wrong_fallback_is_not_written(monkeypatch, tmp_path):
    monkeypatch.setattr("limbforge.build.run_all", lambda tasks: (task() for task in tasks))
    monkeypatch.setitem(CWriter.expressions, "borrow_mask", "{0}")
    settings = {"kernels": "sub", "fallback": "c", "effort": 0}
    with pytest.raises(VerificationError, match="wrong"):
        generate(load(prime=2**61 - 1, target="armv8", settings=settings), tmp_path)
    assert not any(tmp_path.iterdir())
