"""The list scheduler and the pipeline models."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limbforge.gen.emit import assembly, kernels
from limbforge.gen.model.spec import KernelSpec
from limbforge.gen.pipeline import Compiler
from limbforge.gen.program import catalog
from limbforge.gen.schedulers.pipeline import simulate
from limbforge.gen.targets import TARGETS

CORES = {name: core for t in TARGETS.values() if t.isa for name, core in t.cores.items()}


def routines(spec, *cares):
    build = Compiler(spec).build()
    contract, plan = catalog.contract_for(build.field, KernelSpec("mul")), build.plans["mul"]
    return [kernels.compile_routine(build.field, contract, plan, care) for care in cares]


@pytest.mark.parametrize("core", ["cortex-a7", "cortex-a53"])
@pytest.mark.parametrize("field", ["p434", "p503", "bls12-381"])
def test_in_order_cores_lose_at_least_half_of_their_stalls(spec_of, field, core):
    before, after = routines(spec_of(field, core), "unscheduled", "thorough")
    assert 2 * after.timeline.stalls <= before.timeline.stalls
    assert after.timeline.cycles < before.timeline.cycles


@settings(max_examples=20)
@given(
    core=st.sampled_from(sorted(CORES)),
    field=st.sampled_from(["p25519", "sqisign376", "bn254", "2^127-1"]),
    care=st.sampled_from(["quick", "thorough"]),
)
def test_no_register_is_overwritten_while_its_value_is_needed(spec_of, core, field, care):
    (routine,) = routines(spec_of(field, core), care)

    def home(value):
        return routine.files[value.kind], routine.registers[value]

    holders = {home(value): value for value in routine.fitted.incoming}
    for instruction in routine.code:
        assert all(holders[home(value)] is value for value in instruction.ins)
        holders |= {home(value): value for value in instruction.outs}
    assert sorted(map(id, routine.code)) == sorted(map(id, routine.fitted.code))


def cycles(core, classes, chained=False):
    operations = []
    for i, name in enumerate(classes):
        waits = [(i - 1, CORES[core].timing(classes[i - 1]).latency)] if chained and i else []
        operations.append((name, CORES[core].timing(name), waits))
    return simulate(operations, CORES[core])


@pytest.mark.parametrize(
    ("classes", "expected"),
    [("load", 2), ("load load", 3), ("load load load", 4), ("load mul_add2 load", 5)],
)
def test_cortex_m4_pipelines_neighbouring_loads(classes, expected):
    assert cycles("cortex-m4", classes.split()).cycles == expected


@pytest.mark.parametrize(
    ("core", "each"),
    [
        ("cortex-a72", 7),
        ("neoverse-n1", 7),
        ("neoverse-v2", 1),
        ("cortex-a76", 7),
        ("neoverse-v1", 1),
        ("apple-m1", 1),
    ],
)
def test_a_full_product_takes_the_multipliers_published_time(core, each):
    assert cycles(core, ["mul_low", "mul_high"] * 60).cycles == 60 * each


def test_only_a_wait_for_an_operand_is_a_stall():
    assert cycles("cortex-a53", ["mul_high"] * 3).stalls == 0
    assert cycles("cortex-a53", ["load", "alu"], chained=True).stalls == 2


@pytest.mark.parametrize(
    ("core", "classes", "expected"),
    [
        ("cortex-m4", "load store", 2),
        ("cortex-m4", "load_constant store", 3),  # flash and RAM are different blocks
        ("cortex-m33", "load load mul_add2 store", 4),
        ("cortex-m7", "load mul_add2 alu alu", 2),
        ("cortex-m7", "mul_add2 store", 2),
        ("cortex-a53", "mul_low mul_low mul_high", 10),
    ],
)
def test_measured_sequences(core, classes, expected):
    assert cycles(core, classes.split()).cycles == expected


def test_the_local_search_gains_cycles_and_always_finds_the_same_code(spec_of, monkeypatch):
    spec = spec_of("p434", "cortex-m4")
    searched, again = routines(spec, "thorough", "thorough")
    monkeypatch.setitem(kernels._BUDGETS, "thorough", 0)
    (plain,) = routines(spec, "thorough")
    assert searched.timeline.cycles < plain.timeline.cycles
    assert len(searched.code) <= len(plain.code)
    assert assembly.body(searched) == assembly.body(again)
