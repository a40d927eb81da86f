"""The core's microcode and bounds, on big integers. Nothing here needs a Verilog tool."""

import json
import random
from collections import Counter
from itertools import islice

import gmpy2
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from limbforge.api import InputError, SpecError, VerificationError, generate, load
from limbforge.bench.synthesis import summary
from limbforge.cli import cli
from limbforge.gen.hardware import bounds
from limbforge.gen.hardware.digits import DigitFormat
from limbforge.gen.hardware.execution import execute
from limbforge.gen.hardware.routines import MicroBlock
from limbforge.gen.hardware.units import CoreUnit
from limbforge.gen.pipeline import build_core
from limbforge.sike.hardware import phases
from limbforge.sike.hardware.host import check_exchange
from limbforge.sike.order import Order
from limbforge.verify.contracts.expectation import mismatch
from limbforge.verify.contracts.manifest import parse_manifest
from limbforge.verify.contracts.samples import Samples


def built(folder, text, **keys):
    (folder / "f.limb").write_text(text)
    return build_core(load(folder / "f.limb", name="f", target="fpga", settings=keys)[0])


def call(core, function, contract, operands):
    """Does what the host's C does, with the model in place of the core."""
    form, memory = core.datapath.form, {}

    def members(argument):
        return [each for each in contract.arguments if each.name.split(".")[0] == argument.name]

    for argument, first in function.places(of_outputs=False):
        values = [x for each in members(argument) for x in each.type.values(operands[each.name])]
        is_flag = getattr(argument.type, "value", "") == "flag"
        memory.update(enumerate([int(any(values))] if is_flag else values, first))
    execute(form, function.routine, memory)
    outputs, returned = {}, 0
    for argument, cell in function.places(of_outputs=True):
        if getattr(argument.type, "value", "") == "flag":
            returned = memory[cell]
            continue
        for each in members(argument):
            values = [memory[cell + i] for i in range(each.type.components)]
            outputs[each.name] = sum(map(each.type.digits, values), ())
            cell += each.type.components
    return outputs, returned


def assert_meets_contracts(build, calls):
    manifest = parse_manifest(json.loads(build.files["f.json"]))
    for function, contract in zip(build.core.functions, manifest.functions, strict=True):
        for operands in islice(Samples(contract), calls):
            results = call(build.core, function, contract, operands)
            assert mismatch(contract, operands, *results) is None, contract.name


def assert_fits_units(core):
    for routine in core.microcode.routines:
        for block in (part for part in routine.parts if isinstance(part, MicroBlock)):
            ports, free_from = Counter(), {}
            for each in block.operations:
                timing = core.datapath.timing(each.opcode.unit)
                ports.update([(each.read, 0), (each.read, 1), (each.write, timing.write_port)])
                stage = each.opcode.unit, each.unit, each.read % timing.stages
                assert each.unit < timing.units and free_from.get(stage, 0) <= each.read
                free_from[stage] = each.read + timing.busy
            assert max(ports.values()) == 1


@pytest.mark.parametrize(
    "text",
    [
        "prime = 3",
        "prime = 2^64 - 2^32 + 1",
        "prime = 2^61 - 1\nextension fp6 = fp2[v] / (v^3 - (3 + i))",
    ],
)
def test_a_whole_field_meets_its_contracts(tmp_path, text):
    build = built(tmp_path, text)
    assert {"mul", "inv", "sqrt", "decode_be"} <= build.functions.keys()
    assert_meets_contracts(build, calls=8)
    assert_fits_units(build.core)


NAMES = st.sampled_from("abcd")
EXPRESSIONS = st.recursive(
    NAMES,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds("select({}, {}, {})".format, inner, inner, st.sampled_from(["f", "not f"])),
        st.builds("select({}, {}, f xor equal({}, c) or is_zero(d))".format, inner, inner, NAMES),
        st.builds("({} * 7 / 2)".format, inner),
        st.builds("({}^67)".format, NAMES),
    ),
    max_leaves=3,
)
STATEMENTS = st.recursive(
    st.one_of(
        st.builds("{} = {}".format, NAMES, EXPRESSIONS),
        st.sampled_from(["a, b = b, a", "a, b, c = b, c, a", "c, d = cswap(c, d, f)"]),
    ),
    lambda inner: st.one_of(
        st.builds("{}\n{}".format, inner, inner),
        st.builds("repeat {} {{\n{}\n}}".format, st.integers(2, 3), inner),
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(
    body=st.lists(STATEMENTS, min_size=1, max_size=3),
    level=st.sampled_from(["fp", "fp2"]),
    multipliers=st.integers(1, 4),
)
def test_any_formula_meets_its_contract(tmp_path_factory, body, level, multipliers):
    heading = f"formula g(a, b, c, d: {level}; f: flag) -> (w, x, y, z: {level})"
    statements = "\n".join([*body, "w, x, y, z = a, b, c, a"])
    text = f"prime = 2^89 - 1\nkernels = copy\n{heading} {{\n{statements}\n}}"
    try:
        build = built(tmp_path_factory.mktemp("formula"), text, multipliers=multipliers)
    except SpecError as error:
        assert "nested" in str(error) or "deep" in str(error)
        return
    assert_meets_contracts(build, calls=7)
    assert_fits_units(build.core)


def test_products_of_separate_formulas_run_side_by_side(tmp_path):
    steps = "  b = b + a * 2\n" * 28  # so that software would call it
    text = f"""prime = 2^127 - 1\nkernels = copy
formula one(a: fp) -> (b) {{\n  b = a^16\n{steps}\n}}
formula two(a, c: fp) -> (b, d) {{\n  b = one(a)\n  d = one(c)\n}}"""
    cycles = {name: each.cost.cycles for name, each in built(tmp_path, text).functions.items()}
    assert cycles["two"] < 1.2 * cycles["one"]


def test_the_digits_hold_for_primes_of_every_size():
    rng = random.Random(0)
    for bits in (*range(2, 200), 751, 752, 2048):
        ends = 1 << bits - 1, (1 << bits) - 1
        for p in (ends[0] + 1, ends[1], rng.randrange(*ends) | 1):
            bounds.check_bounds(DigitFormat(p))


def test_the_check_of_the_digits_can_fail(monkeypatch):
    p = int(gmpy2.next_prime(3 << 205))  # of 207 bits, which is 9 steps
    with monkeypatch.context() as patch, pytest.raises(bounds.DigitOverflow, match="a sum"):
        patch.setattr(bounds, "ESTIMATE_BITS", 2)
        bounds.check_bounds(DigitFormat(p))
    with monkeypatch.context() as patch, pytest.raises(bounds.DigitOverflow, match="factor"):
        patch.setattr(DigitFormat, "steps", 9)
        bounds.check_bounds(DigitFormat(p))


def sike_core(**given):
    order = Order(target="fpga", **given)
    (spec,) = order.specs()
    return build_core(spec, phases.SikePhases(order, spec).further_routines).core


@pytest.mark.parametrize(
    "given",
    [
        {"prime": "2^33*3^19-1"},
        {"prime": "2^13*3^7-1", "strategy_a": (1,) * 5, "strategy_b": (1,) * 6},
        {"prime": "2^18*3^13-1", "settings": ("multipliers=1",)},
    ],
    ids=["odd e2", "given strategies", "one multiplier"],
)
def test_both_sides_of_sike_agree(given):
    core = sike_core(**given)
    check_exchange(core)
    assert_fits_units(core)


def test_a_wrong_phase_is_not_written(monkeypatch):
    monkeypatch.setattr(phases, "DEGREE_4", phases.DEGREE_4._replace(multiply="times2"))
    with pytest.raises(VerificationError, match="different secrets"):
        check_exchange(sike_core(prime="2^18*3^13-1"))


def test_sikep751_beats_the_paper():
    core = sike_core(name="SIKEp751")
    assert sum(phase.cycles for phase in core.further) <= 6_000_000
    assert core.datapath.timing(CoreUnit.MULTIPLIER).busy <= 110
    assert core.datapath.form.bits <= 45 * 18 and core.microcode.cells <= 1024


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gen p434 --set multipliers=9", "multipliers is a number from 1 to 8"),
        ("gen p434 --set kernels=mul_wide", "a core cannot have mul_wide"),
        ("gen p434 --set optimize=size", "is for assembly"),
        ("gen p434 --set mul.symbol=p434_core_run", "the core's port"),
        ("gen p434 --emit rust", "a crate cannot hold"),
        ("sike SIKEp434_compressed", "needs arithmetic on the host"),
        ("sike SIKEp434 --isogenies affine", "--isogenies"),
        ("explain p434 --set kernels=mul --kernel mull", "has no function 'mull'"),
    ],
)
def test_refusals(tmp_path, arguments, cause):
    done = CliRunner().invoke(cli, [*arguments.split(), "--target=fpga", f"-o{tmp_path / 'out'}"])
    assert (done.exit_code, cause in done.output) == (2, True), done.output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("routines.MAX_WORDS", "'fp2_mul' cannot be built: .* 6 words"),
        ("microcode.MAX_WORDS", "the core cannot be built: .* 6 words"),
        ("microcode.MAX_CELLS", "the core cannot be built: .* 6 cells"),
    ],
)
def test_a_core_beyond_a_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(f"limbforge.gen.hardware.{limit}", 6)
    with pytest.raises(SpecError, match=cause):
        built(tmp_path, "prime = 2^61 - 1\nkernels = fp2_mul")


def test_a_missing_verilator_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda tool: None if tool == "verilator" else tool)
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(InputError, match="install your system's package `verilator`"):
        generate(load(prime=7, target="fpga", settings={"kernels": "mul"}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"name": "f; rm"},
        {"files": {"verilog": ["../x.v"]}},
        {"files": {"test_bench": "$(shell x).v"}},
        {"files": {"verilog": "f_core.v"}},
    ],
)
def test_a_manifest_names_only_plain_files(tmp_path, change):
    document = json.loads(built(tmp_path, "prime = 7\nkernels = mul").files["f.json"])
    assert parse_manifest(document).core.test_bench == "f_tb.v"
    files = document["files"] | change.get("files", {})
    with pytest.raises(InputError):
        parse_manifest(document | change | {"files": files})


def test_explain_shows_each_unit(limbforge, tmp_path):
    subject = ("explain", "x25519", "--target=fpga", "--set=kernels=mul", "--kernel=ladder")
    assert limbforge(*subject, "-o", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert "multiplier 2, product 3</text>" in page and "memory, writing</text>" in page
    assert page.count('<rect class="scalar-mul"') == 10


def test_levels_of_logic_end_at_registers():
    def cell(kind, inputs, output, **parameters):
        pins = {"A": "input", "O": "output"}
        connections = {"A": inputs, "O": [output]}
        return dict(type=kind, port_directions=pins, connections=connections, parameters=parameters)  # noqa: C408

    cells = {
        "a": cell("LUT2", [1], 2),
        "b": cell("CARRY4", [2], 3),
        "c": cell("DSP48E1", [3], 4, AREG="0", MREG="0", PREG="0"),
        "d": cell("FDRE", [4], 1),
        "e": cell("DSP48E1", [2], 5, MREG="0", PREG="1"),
        "f": cell("LUT6", [5], 6),
        "memory.g": cell("RAMB18E1", [6], 7),
    }
    # A small memory's write address may depend on what it reads, and that is no loop.
    pins = {"ADDRA": "input", "ADDRD": "input", "DOA": "output", "DOD": "output"}
    connections = {"ADDRA": [1], "ADDRD": [9], "DOA": [8], "DOD": [10]}
    cells["h"] = {"type": "RAM32M", "port_directions": pins, "connections": connections}
    cells["i"] = cell("MUXF7", [8], 9)
    result = summary("Yosys", cells)
    assert result.longest_path == result.through_dsp == {"LUT": 1, "CARRY4": 1, "DSP": 1}
    assert (result.dsp_blocks, result.logic_luts, result.data_rams) == (2, 2, 0.5)
