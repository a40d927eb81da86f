"""The generated Verilog, under Verilator, Icarus Verilog and Yosys."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from limbforge.api import generate, load, verify
from limbforge.gen.pipeline import build_core
from limbforge.sike.known_answers import compare

pytestmark = pytest.mark.verilog

ROOT = Path(__file__).parents[2]
SMALL = {"kernels": "mul, add, sub, equal", "multipliers": 2}


def written(folder, prime, **settings):
    (spec,) = load(prime=prime, name="f", target="fpga", settings=settings)
    for name, text in build_core(spec).files.items():
        (folder / name).write_text(text)
    return sorted(path.name for path in folder.glob("*.v"))


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run_test_bench(need_tool, folder, sources):
    built = run(folder, need_tool("iverilog"), "-Wall", "-o", "tb", *sources)
    assert (built.returncode, built.stderr) == (0, "")
    return run(folder, need_tool("vvp"), "tb")


@pytest.mark.parametrize(
    ("prime", "multipliers"),
    [("3", 1), ("2^31-1", 2), ("2^33-9", 5), ("2^64-59", 8), ("2^89-1", 3), ("2^130-5", 4)],
)
def test_it_is_clean_and_passes_its_test_bench(need_tool, tmp_path, prime, multipliers):
    sources = written(tmp_path, prime, multipliers=multipliers)
    for top in (["f_core"], ["f_tb", "--timing"]):
        lint = run(
            tmp_path, need_tool("verilator"), "--lint-only", "-Wall", "--top", *top, *sources
        )
        assert (lint.returncode, lint.stderr) == (0, "")
    done = run_test_bench(need_tool, tmp_path, sources)
    assert (done.returncode, done.stdout[:4]) == (0, "PASS")


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("f_multiplier.v", "b_0[17 * j +: 17]", "b_0[17 * j +: 16]"),
        ("f_multiplier.v", "!= 7'b0;", "== 7'd64;"),
        ("f_multiplier.v", "sum[17 * DIGITS - 1] | sum[17 * DIGITS]", "1'b0"),
        ("f_converter.v", "= element[17 * j + 16];", "= 1'b0;"),
        ("f_adder.v", "= corrected[18:16];", "= {2'b0, corrected[16]};"),
        ("f_resolver.v", "<= difference_digit[17:16];", "<= {1'b0, difference_digit[16]};"),
        ("f_sequencer.v", "pause_left <= pause;", "pause_left <= pause + 1'b1;"),
    ],
)
def test_the_test_bench_finds_a_fault(need_tool, tmp_path, file, right, wrong):
    sources = written(tmp_path, "2^96-17", **SMALL)
    text = (tmp_path / file).read_text()
    assert right in text
    (tmp_path / file).write_text(text.replace(right, wrong))
    done = run_test_bench(need_tool, tmp_path, sources)
    assert done.returncode != 0 and "FAIL" in done.stdout


def test_no_data_reaches_the_controller_or_an_address(need_tool, tmp_path):
    sources = " ".join(written(tmp_path, "2^61-1", **SMALL))
    read = f"read_verilog {sources}; hierarchy -top f_core; proc; flatten; opt_clean"
    data = "t:$memrd* c:*memory.* %i"  # the two ports, through which every element passes

    def is_apart(wires):
        check = f"select -assert-any w:{wires}; select -assert-none w:{wires} %ci* {data} %i"
        return run(tmp_path, need_tool("yosys"), "-p", f"{read}; {check}").returncode == 0

    assert all(map(is_apart, ["memory.cell_*", "memory.write_*", "port.busy"]))
    assert not is_apart("memory.in_a") and not is_apart("read_data")


def test_verify_and_check_judge_a_written_core(need_tool, limbforge, tmp_path):
    need_tool("verilator")
    (output,) = generate(load(prime="2^96-17", name="f", target="fpga", settings=SMALL), tmp_path)
    assert {result.status for result in output.report.results} == {"tested"}
    assert limbforge("check", tmp_path).returncode == 0
    microcode = tmp_path / "f_microcode.v"
    microcode.write_text(microcode.read_text().replace("] = {ADD,", "] = {SUBTRACT,"))
    assert limbforge("check", tmp_path).returncode == 1
    wrong = [result.symbol for result in verify(output.manifest).results if not result.ok]
    assert wrong == ["f_add", "f_tb"]


def test_the_commands_of_the_docs_give_x25519(need_tool, tmp_path, monkeypatch):
    """They run RFC 7748's first vector, through examples/x25519.c."""
    need_tool("verilator")
    page = (ROOT / "docs" / "fpga.md").read_text().partition("\n## The files")[0]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "main.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    tools = 'limbforge() { "$PYTHON" -m limbforge "$@"; }'
    monkeypatch.setenv("PYTHON", sys.executable)
    done = run(tmp_path, "bash", "-ec", f"{tools}\n{script}")
    assert done.returncode == 0, done.stderr
    assert "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552" in done.stdout


def test_yosys_counts_a_small_core(need_tool, limbforge):
    need_tool("yosys")
    done = limbforge(
        "bench", "--prime=2^61-1", "--target=fpga", "--set=kernels=mul", "--synthesize"
    )
    assert re.search(r"DSP blocks +12\n", done.stdout), done.stdout + done.stderr
    assert re.search(r"through a DSP block +1 \(1 DSP\)", done.stdout)
    assert re.search(r"for data +2\n", done.stdout)


@pytest.mark.parametrize(
    "name",
    ["SIKEp434", *(pytest.param(f"SIKEp{n}", marks=pytest.mark.full) for n in (503, 610, 751))],
)
def test_the_first_known_answer_of_sike(need_tool, limbforge, name):
    need_tool("verilator")
    done = limbforge("kat", name, "--target=fpga", "--count=1")
    assert done.returncode == 0, done.stderr
    assert compare(name, done.stdout.replace("\n", "\r\n").encode(), 1) == {1: True}
