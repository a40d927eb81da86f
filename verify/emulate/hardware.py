"""Tests a core in Verilog: its own test bench, and its C functions against their contracts."""

from __future__ import annotations

import io
import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from limbforge.verify.contracts.expectation import Mismatch, mismatch, variables
from limbforge.verify.contracts.homes import InMemory
from limbforge.verify.contracts.model import Argument, CoreFiles, Function, Manifest, Operands
from limbforge.verify.contracts.samples import Samples
from limbforge.verify.emulate import verilator
from limbforge.verify.report import Counterexample, Fault, Report, Result

# A function gets as many calls as fit in these cycles, within these bounds.
CYCLES_FOR_EACH = 200_000
FEWEST_CALLS, MOST_CALLS = 5, 64

_DRIVER = "limbforge_driver.c"
_CYCLES_REGISTER = 3
_ANSWER = struct.Struct("=II")  # what the function returned, and the cycles of its run


def simulate_core(
    manifest: Manifest, home: Path, cc: str | None, progress: Callable[[Result], None]
) -> Report:
    """`home` is the manifest's folder."""
    files = manifest.core
    assert files
    verilator.verilator_command()  # refuse before any work
    with (
        tempfile.TemporaryDirectory(prefix="limbforge-") as scratch,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        folder = Path(scratch)
        for name in (*files.verilog, files.test_bench, *files.host):
            shutil.copyfile(home / name, folder / name)
        bench = pool.submit(_run_test_bench, folder, manifest.name, files)
        (folder / _DRIVER).write_text(_driver(manifest))
        sources = [*files.verilog, *(n for n in files.host if not n.endswith(".h")), _DRIVER]
        program = verilator.build_host_program(folder, f"{manifest.name}_core", sources, cc=cc)
        numbered = enumerate(manifest.functions)
        tests = [pool.submit(_simulate_function, program, *each) for each in numbered]
        for test in (*tests, bench):
            progress(test.result())
    return Report(manifest.name, manifest.target, tuple(test.result() for test in (*tests, bench)))


def _run_test_bench(folder: Path, name: str, files: CoreFiles) -> Result:
    top = f"{name}_tb"
    program = verilator.build_test_bench(folder, top, [*files.verilog, files.test_bench])
    done = subprocess.run(
        [program], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode == 0 and done.stdout.startswith("PASS"):
        return Result(top, "test bench", "tested")
    printed = (done.stdout + done.stderr).strip().partition("\n")[0]
    return Result(top, "test bench", "wrong", reason=printed or "it did not print PASS")


def _offset(argument: Argument) -> int:
    home = argument.home
    return home.offset if isinstance(home, InMemory) and argument.access != "value" else 0


def _parameters(function: Function) -> dict[str, list[Argument]]:
    """Return the arguments that lie in each parameter of the C function. A struct has several."""
    parameters: dict[str, list[Argument]] = {}
    for argument in function.arguments:
        home, is_value = argument.home, argument.access == "value"
        name = home.buffer if isinstance(home, InMemory) and not is_value else argument.name
        parameters.setdefault(name, []).append(argument)
    return parameters


def _size(arguments: Sequence[Argument]) -> int:
    """In whole words."""
    return -(-max(_offset(each) + each.type.size for each in arguments) // 4)


def _driver(manifest: Manifest) -> str:
    """Return C that reads a function's parameters, calls it and writes them back, over and over."""
    read = f"{manifest.name}_core_read"
    lines = ["#include <stdint.h>", "#include <stdio.h>", "#include <stdlib.h>"]
    lines.append(f"uint32_t {read}(unsigned);")
    cases = []
    for number, function in enumerate(manifest.functions):
        kinds, passed, words = [], [], 0
        for arguments in _parameters(function).values():
            is_value = arguments[0].access == "value"
            kinds.append("uint32_t" if is_value else "void *")
            passed.append(f"{'' if is_value else '&'}words[{words}]")
            words += _size(arguments)
        result = "uint32_t" if function.returns else "void"
        lines.append(f"{result} {function.symbol}({', '.join(kinds)});")
        cases += [
            f"if (atoi(argv[1]) == {number})",
            f"for (uint32_t words[{words}]; fread(words, sizeof words, 1, stdin);) {{",
            "uint32_t answer[2] = {0};",
            f"{'answer[0] = ' if function.returns else ''}{function.symbol}({', '.join(passed)});",
            f"answer[1] = {read}({_CYCLES_REGISTER});",
            "fwrite(answer, sizeof answer, 1, stdout); fwrite(words, sizeof words, 1, stdout); }",
        ]
    return "\n".join([*lines, "int main(int argc, char **argv) { (void)argc;", *cases, "}\n"])


def _places(function: Function) -> Iterator[tuple[int, Argument]]:
    """Yield where each argument lies among the driver's words, in bytes."""
    start = 0
    for arguments in _parameters(function).values():
        yield from ((start + _offset(each), each) for each in arguments)
        start += 4 * _size(arguments)


def _simulate_function(program: Path, number: int, function: Function) -> Result:
    calls = min(max(CYCLES_FOR_EACH // max(function.cycles, 1), FEWEST_CALLS), MOST_CALLS)
    samples, places = [*islice(Samples(function), calls)], [*_places(function)]
    size = 4 * sum(map(_size, _parameters(function).values()))
    requests = bytearray()
    for operands in samples:
        words = bytearray(b"\xa5" * size)
        for start, argument in (place for place in places if place[1].is_input):
            words[start : start + argument.type.size] = argument.type.pack(operands[argument.name])
        requests += words
    done = subprocess.run([program, str(number)], input=requests, capture_output=True)
    answers = io.BytesIO(done.stdout)
    for made, operands in enumerate(samples, 1):
        answer = answers.read(_ANSWER.size + size)
        if len(answer) < _ANSWER.size + size:
            reason = done.stderr.decode(errors="replace").strip() or "the simulation stopped"
            return _wrong(function, made, "timing", Mismatch(reason, "a result", "none"), operands)
        returned, cycles = _ANSWER.unpack_from(answer)
        outputs = {
            argument.name: argument.type.unpack(answer[_ANSWER.size + start :])
            for start, argument in places
            if argument.is_output
        }
        if found := mismatch(function, operands, outputs, returned):
            return _wrong(function, made, "arithmetic", found, operands)
        if cycles != function.cycles:
            found = Mismatch("it must take its stated cycles", str(function.cycles), str(cycles))
            return _wrong(function, made, "timing", found, operands)
    return Result(function.symbol, function.operation, "tested", calls)


def _wrong(
    function: Function, calls: int, fault: Fault, found: Mismatch, operands: Operands
) -> Result:
    inputs = {name: hex(value) for name, value in variables(function, operands, {}).items()}
    example = Counterexample(fault, inputs, found.expected, found.actual, "", operands)
    return Result(
        function.symbol, function.operation, "wrong", calls, found.broken, counterexample=example
    )
