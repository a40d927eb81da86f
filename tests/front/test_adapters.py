"""The field's functions as other libraries call them, and exported constants."""

import json
import subprocess

import pytest

from limbforge.api import SpecError, generate, load, verify
from limbforge.gen.program.operations import OPERATIONS
from limbforge.gen.program.operations.adapters import ADAPTERS

# The verifier holds each function to its manifest. This checks what a manifest cannot say.
USER = r"""
#include <string.h>
#include "f.h"
#define CHECK(truth) do { if (!(truth)) return __LINE__; } while (0)

static void set(f_fp2_t x, uint32_t re, uint32_t im)
{
    f_set_small(x[0], re);
    f_set_small(x[1], im);
}

static int is(f_fp2_t x, uint32_t re, uint32_t im)
{
    f_fp2_t expected;

    set(expected, re, im);
    return f_fp2_equal(x, expected);
}

int main(void)
{
    enum { P = 65519 };
    f_fp2_t x, y, all[3];

    for (uint32_t re = 0; re < 4; re++) {
        for (uint32_t im = 0; im < 4; im++) {
            int is_odd = (re ? re : im) % 2;

            set(x, re, im);
            f_fp2_sqr(x, x);
            CHECK(f_x_fp2_even_sqrt_in_place(x) == 0xffffffff);
            CHECK(is_odd ? is(x, P - re, P - im) : is(x, re, im));
        }
    }

    CHECK(f_x_fp2_decode_or_zero(x, (const uint8_t[]){7, 0, 0xf0, 0xff}) == 0 && is(x, 7, 0));
    CHECK(f_x_fp2_decode_or_zero(x, (const uint8_t[]){0xf1, 0xff, 0, 1}) == 0 && is(x, 0, 256));

    f_x_reduce_bytes(x[1], NULL, 0);
    CHECK(f_is_zero(x[1]));
    set(x, 3, 5);
    f_x_fp2_power(y, x, NULL, 0);
    CHECK(is(y, 1, 0));

    set(all[0], 2, 0), set(all[1], 0, 0), set(all[2], 1, 1);
    f_x_fp2_batch_inv_in_place(all, 0);
    CHECK(is(all[0], 2, 0));
    f_x_fp2_batch_inv_in_place(all, 3);
    CHECK(is(all[0], 0, 0) && is(all[1], 0, 0) && is(all[2], 0, 0));

    f_copy(x[0], MINUS_TWO), f_copy(x[1], NOUGHT);
    CHECK(is(x, P - 2, 0));
    set(x, 0x1234, 10);
    f_x_fp2_print("x = ", x);
    return 0;
}
"""


def spec_with(folder, operations, text="", prime=65519, **request):
    blocks = "".join(f"kernel x_{name} {{ operation = {name} }}\n" for name in operations)
    own = "set_small, is_zero, copy, fp2_equal, fp2_sqr"
    listed = ", ".join([own, *(f"x_{name}" for name in operations)])
    path = folder / "f.limb"
    path.write_text(f"name = f; prime = {prime}; effort = 0; kernels = {listed}\n{blocks}{text}")
    return load(path, **request)


@pytest.mark.parametrize(
    ("target", "settings", "compiler", "emulator"),
    [
        ("armv8", {}, "aarch64-linux-gnu-gcc", "qemu-aarch64"),
        pytest.param("c", {}, "gcc", "env", marks=pytest.mark.full),
        pytest.param("cortex-m4", {"fallback": "c"}, "gcc", "env", marks=pytest.mark.full),
    ],
)
def test_every_adapter(tmp_path, need_tool, target, settings, compiler, emulator):
    only_on_fp = ("root_power", "reduce_bytes", "sqrt_in_place")
    names = [name if name in only_on_fp else f"fp2_{name}" for name in ADAPTERS]
    constants = "constants = NOUGHT: 0, MINUS_TWO: -2"
    spec = spec_with(tmp_path, names, constants, target=target, settings=settings)
    (output,) = generate(spec, tmp_path)
    statuses = {each.symbol: each.status for each in output.report.results}
    for name, row in zip(names, ADAPTERS.values()):
        if name != "fp2_print":
            assert statuses[f"f_x_{name}"] == ("tested" if row.in_c or target == "c" else "proved")

    (tmp_path / "main.c").write_text(USER)
    flags = ["-O2", "-std=c99", "-static", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    sources = sorted(tmp_path.glob("*.[Sc]"))
    subprocess.run([need_tool(compiler), *flags, *sources, "-o", tmp_path / "main"], check=True)
    done = subprocess.run([need_tool(emulator), tmp_path / "main"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "x = 0x1234 + i*0x000a\n")


@pytest.mark.full
def test_every_adapter_on_a_cubic_extension(tmp_path):
    level = "extension fp3 = fp[v] / (v^3 - 2)"
    (tower,) = spec_with(tmp_path, [], level, prime=7, target="armv8")
    cubic = tower.tower.levels[-1]
    names = [f"fp3_{name}" for name in ADAPTERS if OPERATIONS[name].offered_on.has(cubic)]
    (output,) = generate(spec_with(tmp_path, names, level, prime=7, target="armv8"), tmp_path)
    assert {f"f_x_{name}" for name in names} - {each.symbol for each in output.report.results} == {
        "f_x_fp3_print"
    }


@pytest.mark.parametrize("operation", ["is_zero_mask", "is_one_mask"])
def test_a_mask_is_not_taken_for_1_nor_1_for_a_mask(tmp_path, operation):
    (output,) = generate(spec_with(tmp_path, [operation], target="armv8"), tmp_path)
    document = json.loads(output.manifest.read_text())
    tests = {"f_is_zero", f"f_x_{operation}"}
    for function in document["functions"]:
        if function["symbol"] in tests:
            function["returns_mask"] = not function.get("returns_mask")
    output.manifest.write_text(json.dumps(document))
    results = verify(output.manifest).results
    assert {each.symbol for each in results if not each.ok} == tests


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("constants = ONE", "a symbol and a value"),
        ("constants = ONE: 1, ONE: 2", "taken"),
        ("constants = t: 1; types = t: element", "taken"),
        ("constants = f_mul: 1", "own names"),
        ("constants = int: 1", "reserved"),
        ("constants = ONE: one", "one"),
        ("formula g() -> (b: fp) { b = 1 }", "no input"),
    ],
)
def test_a_bad_constant_is_refused_at_its_line(tmp_path, text, cause):
    with pytest.raises(SpecError, match=rf"f\.limb:2: .*{cause}"):
        spec_with(tmp_path, [], text, target="armv8")
