"""The docs' commands and examples really run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from limbforge.api import generate, load
from limbforge.gen.pipeline import Compiler

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    fenced = re.findall(
        r"^```(\w*)\n(.*?)^```$", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE
    )
    return [text for kind, text in fenced if kind == language]


@pytest.mark.parametrize("added", ["effort = 0;", pytest.param("", marks=pytest.mark.full)])
def test_the_tutorial(tmp_path, need_tool, added):
    """The search is most of the page's time, so CI turns it off in the page's spec."""
    script = "\n".join(blocks("tutorial.md", "sh")).replace("field fe {", f"field fe {{ {added}")
    for tool in re.findall(r"^(qemu-\S+|\S*gcc|cc) ", script, re.MULTILINE):
        need_tool(tool)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    expected = f"6/7 = 0x{6 * pow(7, -1, 2**130 - 5) % (2**130 - 5):034x}\n"
    assert blocks("tutorial.md", "text") == [expected]
    assert done.stdout.count(expected) == 4


def test_the_python_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = blocks("python-api.md", "python")
    exec(example)
    assert "m127.S" in capsys.readouterr().out
    assert (tmp_path / "build/m127.json").is_file()


@pytest.mark.parametrize(
    "example",
    [
        text
        for page in ("language.md", "formulas.md", "towers.md", "architecture.md")
        for text in blocks(page, "")
        if text.startswith("field")
    ],
    ids=len,
)
def test_the_specs_of_the_reference_load(tmp_path, example):
    (tmp_path / "example.limb").write_text(example)
    assert load(tmp_path / "example.limb")[0].name == example.split()[1]


def test_the_formulas_page_shows_what_the_header_declares(tmp_path):
    (tmp_path / "fe.limb").write_text(blocks("formulas.md", "")[0])
    (spec,) = load(tmp_path / "fe.limb", target="c", settings={"effort": 0})
    header = Compiler(spec).build().files["fe.h"]
    assert all(part in header for part in blocks("formulas.md", "c")[0].strip().split("\n\n"))


def test_the_example_profile(tmp_path):
    (example,) = blocks("profiles.md", "")
    (tmp_path / "mylib.limb").write_text(example)
    specs = load(prime="2^107 - 1", profile=tmp_path / "mylib.limb", settings={"effort": 0})
    proved = [str(result).split() for o in generate(specs, tmp_path) for result in o.report.results]
    assert proved == [["proved", "mylib_small_mul"], ["proved", "mylib_small_mul64"]]
