"""The prover's meaning of each instruction against Unicorn's, and its algebra on short programs.

a32.txt and a64.txt list forms of instructions. In them `<a b 1..5>` is one of a, b and those
numbers; R, W, X, D, Q and V are registers; C is a condition, and T what the line's prefix gives,
the same throughout the line. A heading names the features that its forms need; those marked
`alone` touch memory, branch or are slow, and stay out of the programs. So do those marked
`opaque`, whose results the prover leaves unknown: all else that they leave behind must agree.
"""

import random
import re
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st
from unicorn import (
    UC_ERR_EXCEPTION,
    UC_ERR_FETCH_UNMAPPED,
    UC_ERR_INSN_INVALID,
    UcError,
    arm64_const,
    arm_const,
)

from limbforge.verify.contracts.model import Argument, Type
from limbforge.verify.contracts.samples import Components
from limbforge.verify.emulate.processor import CONVENTIONS, bare_processor
from limbforge.verify.search.algebra.demand import Demand
from limbforge.verify.search.algebra.words import Words
from limbforge.verify.search.writer import Writer
from limbforge.verify.trusted.checker.certificate import Fact
from limbforge.verify.trusted.checker.meaning import variable_of
from limbforge.verify.trusted.checker.replay import Replay
from limbforge.verify.trusted.checker.statement import type_facts
from limbforge.verify.trusted.errors import Unproved
from limbforge.verify.trusted.loading.image import build_image
from limbforge.verify.trusted.loading.objects import Section
from limbforge.verify.trusted.loading.toolchain import Toolchain
from limbforge.verify.trusted.machine.alu import CONDITIONS
from limbforge.verify.trusted.machine.call import new_core
from limbforge.verify.trusted.machine.decode import Unsupported
from limbforge.verify.trusted.machine.memory import STACK, Region
from limbforge.verify.trusted.terms import Graph, Op, cone, evaluate

MACHINES = {
    "cortex-m4": ("cortex-m4", "a32.txt", {"scalar", "thumb", "fpu"}),
    "thumb": ("armv7-neon", "a32.txt", {"scalar", "thumb", "fpu", "vector"}),
    "arm": ("armv7-neon", "a32.txt", {"scalar", "arm", "fpu", "vector"}),
    "a64": ("armv8", "a64.txt", {"scalar", "vector"}),
}
# Few registers, so that the instructions of a program feed each other.
REGISTERS = {"R": "r<1..4>", "W": "w<1..4>", "X": "x<1..4>", "D": "d<0..7>", "Q": "q<0..3>"}
REGISTERS["V"] = "v<0..3>"
INSTANCES = 12  # of each form, and more where it offers many choices
CODE, DATA, SPAN = 0x10_0000, 0x20_0000, 0x2000  # each area reaches SPAN either way
BASES = {"buffer": DATA, STACK: DATA + 2 * SPAN}
FORGETS_CARRY = re.compile(r"(ands|orrs|orns|eors|bics|movs|mvns|tst|teq) .*#0x")
FLAGS = ("negative", "zero", "carry", "overflow")


def instance(form, rng):
    def choose(match):
        choice = rng.choice(match[1].split(" "))
        low, dots, high = choice.partition("..")
        return str(rng.randint(int(low), int(high))) if dots else choice

    if prefix := re.match(r"T=<(.*?)>: ", form):
        form = form[prefix.end() :].replace("T", choose(prefix))
    form = re.sub("<(.*?)>", choose, form.replace("C", rng.choice(CONDITIONS)))
    return re.sub("<(.*?)>", choose, re.sub("[RWXDQV]", lambda m: REGISTERS[m[0]], form))


class Bench:
    """One kind of processor: Unicorn's, and assembled instances of every form for it."""

    def __init__(self, name):
        self.target, file, features = MACHINES[name]
        self.thumb, self.is_a64, rng = "thumb" in features, name == "a64", random.Random(0)
        lines = []  # heading, form, text
        for form in Path(__file__).with_name(file).read_text().splitlines()[1:]:
            if form[0] == "[":
                heading = set(form[1:-1].split())
            elif heading - {"alone", "opaque"} <= features:
                count = INSTANCES + 2 * sum(c.count(" ") for c in re.findall("<.*?>", form))
                lines += [(heading, form, instance(form, rng)) for _ in range(count)]
        self.image = self._assemble([text for *_, text in lines])
        starts = [self.image.symbols[f"at{i}"].address for i in range(len(lines) + 1)]
        self.pool = [
            (*line, self.image.read(start, end - start))
            for line, start, end in zip(lines, starts, starts[1:])
        ]
        self.uc, self.convention = bare_processor(self.target), CONVENTIONS[self.target]
        self.uc.mem_map(CODE - SPAN, 2 * SPAN)
        self.uc.mem_map(DATA - SPAN, 4 * SPAN)
        self.tables, self.memory = rng.randbytes(2 * SPAN), rng.randbytes(4 * SPAN)
        self.clean = self.uc.context_save()
        if self.is_a64:
            names = [*(f"X{n}" for n in range(31)), "SP"]
            self.registers = [getattr(arm64_const, f"UC_ARM64_REG_{name}") for name in names]
            self.vectors = [getattr(arm64_const, f"UC_ARM64_REG_Q{n}") for n in range(32)]
        else:
            self.registers = [getattr(arm_const, f"UC_ARM_REG_R{n}") for n in range(15)]
            count = 32 if "vector" in features else 16
            self.vectors = [getattr(arm_const, f"UC_ARM_REG_D{n}") for n in range(count)]

    def _assemble(self, texts):
        head = "" if self.is_a64 else f".syntax unified; {'.thumb' if self.thumb else '.arm'}"
        with TemporaryDirectory() as folder:
            source = Path(folder, "forms.S")
            body = [f"at{i}: {text}" for i, text in enumerate([*texts, ""])]
            source.write_text("\n".join([head, *body, ""]))
            return build_image([source], Toolchain(self.target))

    def load(self, code, address):
        """Give both sides this code among random constants. Returns the prover's processor."""
        at = address - CODE + SPAN
        text = self.tables[:at] + code + self.tables[at + len(code) :]
        self.image.sections = [Section(CODE - SPAN, text, executable=True, writable=False)]
        self.image.is_fixed = True
        self.uc.mem_write(CODE - SPAN, text)
        self.uc.ctl_remove_cache(CODE - SPAN, CODE + SPAN)
        core = new_core(self.image, self.thumb)
        core.next_pc = address
        return core

    def emulate(self, state, address, size, count=0):
        """From one state to the next. A state lists the registers, the doubles and the flags."""
        uc, first = self.uc, len(self.registers)
        uc.context_restore(self.clean)
        uc.mem_write(DATA - SPAN, self.memory)
        doubles = state[first:-4]
        if self.is_a64:
            doubles = [low | high << 64 for low, high in zip(doubles[::2], doubles[1::2])]
        for register, value in zip(self.registers + self.vectors, state[:first] + doubles):
            uc.reg_write(register, value)
        uc.reg_write(self.convention.flags, sum(bit << 31 - i for i, bit in enumerate(state[-4:])))
        try:
            uc.emu_start(address | self.thumb, address + size, count=count)
        except UcError as error:
            if error.errno != UC_ERR_FETCH_UNMAPPED:  # as after a long branch
                raise
        doubles = [uc.reg_read(register) for register in self.vectors]
        if self.is_a64:
            doubles = [half for quad in doubles for half in divmod(quad, 2**64)[::-1]]
        flags = uc.reg_read(self.convention.flags)
        return [
            *map(uc.reg_read, self.registers),
            *doubles,
            *(flags >> 31 - i & 1 for i in range(4)),
        ]


bench_for = cache(Bench)


def state_of(core):
    return [*core.registers, *core.doubles, *(getattr(core, flag)() for flag in FLAGS)]


def step(core, end):
    """Run one instruction; or, if `end` is given, all those before it."""
    while True:
        core.step()
        if end is None or core.next_pc >= end:
            return


def corner(rng, width):
    """Lanes of a random size, each at a corner or random."""
    lane = min(rng.choice((8, 16, 32, 32, 64, 64)), width)
    half = 1 << lane - 1
    picks = (0, 1, -1, -1, half, half - 1, rng.getrandbits(lane), rng.getrandbits(lane))
    return sum(rng.choice(picks) % 2**lane << at for at in range(0, width, lane))


def values_of(nodes, leaves):
    """Their values; None for those that the prover leaves unknown."""
    order = cone(nodes)
    known = {}
    for node in order:
        is_given = node in leaves or node.op is Op.CONSTANT
        if node.op is Op.POINTER:
            leaves[node], is_given = (BASES[node.data[0]] + node.data[1]) % 2**node.width, True
        known[node] = all(map(known.get, node.operands)) if node.operands else is_given
    values = evaluate(order, leaves)
    assert all(not values[node] & ~node.ones for node in order)
    return [values[node] if known[node] else None for node in nodes]


def assert_agree(proved, emulated, label, is_opaque=False):
    # The carry may be unknown after a logical operation with a large immediate or count.
    assert is_opaque or None not in proved[:-2], label
    assert proved == [None if a is None else b for a, b in zip(proved, emulated)], label


class Contents(dict):
    """Memory whose bytes become terms when they are first read."""

    def __init__(self, graph, leaves, memory, start):
        self.graph, self.leaves, self.memory, self.start = graph, leaves, memory, start

    def __contains__(self, offset):
        if offset not in self.keys():
            self[offset] = (byte := self.graph.unknown(8)), 0
            self.leaves[byte] = self.memory[self.start + offset]
        return True


def run_one(bench, code, rng, count=1, is_opaque=False):
    """Compare one instruction. Returns False if the prover refuses it in this state."""
    address = CODE + rng.randrange(0, 64, 4) + 2 * (bench.thumb and rng.getrandbits(1))
    core, leaves = bench.load(code, address), {}
    graph, memory = core.graph, core.memory
    memory.regions["buffer"] = Region(-SPAN, SPAN, 32, writable=True)
    memory.stack.start, memory.stack.end = -256, SPAN
    for name, region in memory.regions.items():
        region.contents = Contents(graph, leaves, bench.memory, BASES[name] - DATA + SPAN)
    mix = rng.choice(["data", "data", "any", "any", "pointer"])
    for number in range(len(core.registers)):
        kind = rng.choice(["data", "constant", "pointer"]) if mix == "any" else mix
        if kind == "pointer":
            core.registers[number] = graph.pointer(core.bits, "buffer", rng.randrange(-64, 64, 8))
        elif kind == "constant":
            value = rng.choice([0, 1, 8, 32, rng.randrange(70), CODE + 256 + bench.thumb, -3])
            core.registers[number] = graph.constant(core.bits, value)
        else:
            core.registers[number] = graph.unknown(core.bits)
    core.registers[core.stack_register] = graph.pointer(core.bits, STACK, -256)
    for flag in FLAGS * (mix == "any"):
        setattr(core, flag, partial(graph.constant, 1, rng.getrandbits(1)))
    before = state_of(core)
    leaves |= {node: corner(rng, node.width) for node in before if node.op is Op.UNKNOWN}
    try:
        step(core, None if count else address + len(code))
    except (Unproved, Unsupported, LookupError, ValueError):  # all that `Core.run` refuses
        return False
    if memory.reaches_below_stack:
        return False
    label = f"{code.hex()}: {bench.image.instructions(address, len(code))}"
    size = len(code) if not count else 2 * SPAN
    emulated = bench.emulate(values_of(before, leaves), address, size, count)
    assert_agree(values_of(state_of(core), leaves), emulated, label, is_opaque)
    assert core.next_pc == bench.uc.reg_read(bench.convention.pc), label
    if bench.target == "armv7-neon":
        assert core.thumb == bool(bench.uc.reg_read(arm_const.UC_ARM_REG_CPSR) & 0x20), label
    expected = bytearray(bench.memory)
    for region in memory.regions.values():
        for offset, (node, index) in region.contents.items():
            (value,) = values_of([node], leaves)
            expected[region.contents.start + offset] = value >> 8 * index & 255
    actual, stack = bench.uc.mem_read(DATA - SPAN, 4 * SPAN), memory.stack.contents.start
    freed = slice(stack - 256, stack + memory.stack.start)  # the prover forgets these bytes
    expected[freed] = actual[freed]
    is_same = expected == actual  # too long for a diff
    assert is_same, label
    return True


@pytest.mark.parametrize("machine", MACHINES)
def test_every_form(machine):
    bench, rng, refused = bench_for(machine), random.Random(0), set()
    for heading, _, text, code in bench.pool[::3]:
        runs = (run_one(bench, code, rng, ";" not in text, "opaque" in heading) for _ in range(400))
        if not any(runs):
            refused.add(text)
    # No function may touch what lies below the stack pointer, and no return address is known.
    assert not [text for text in refused if not re.search(r"\[sp, #-|pc}", text)]


def compare_neighbours(machine, rng):
    """Flip bits of a valid encoding. Whatever the prover takes that for, it must be right."""
    bench, compared = bench_for(machine), 0
    while compared < 10:
        code = rng.choice(bench.pool)[-1][:4].ljust(4, b"\0")
        word = int.from_bytes(code, "little")
        for _ in range(rng.choice((1, 1, 2, 3, 6, 32))):
            word ^= 1 << rng.randrange(32)
        if bench.thumb and word & 0xFF00 == 0xBF00:  # an IT does nothing by itself
            continue
        try:
            compared += run_one(bench, word.to_bytes(4, "little"), rng, is_opaque=True)
        except UcError as error:
            # Capstone knows instructions that this core lacks. A function has one path, and so
            # the emulation ahead of its proof always meets such an instruction.
            assert error.errno in (UC_ERR_INSN_INVALID, UC_ERR_EXCEPTION), f"{word:#x}"


@pytest.mark.parametrize("machine", MACHINES)
@settings(max_examples=50)
@given(seed=st.integers(0, 2**32))
def test_neighbouring_encodings(machine, seed):
    compare_neighbours(machine, random.Random(seed))


def random_type(rng, width):
    """One limb, with a range that makes some carries possible and others not."""
    bits = rng.choice((1, width // 2, width - 4, width - 2, width - 1, width, width))
    if rng.getrandbits(1) or bits == 1:
        return Type(1, width // 8, width, 0, 2**bits - 1)
    ends = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return Type(1, width // 8, width, *ends, (ends,))


def certify(graph, roots, types, runs, rng):
    """Let the algebra read some roots as unsigned and some as signed. The checker must agree."""
    limbs = {node.data[0]: [node] for node in graph.nodes if node.op is Op.INPUT}
    inputs = [(Argument(name, kind, "in", None), limbs[name]) for name, kind in types.items()]
    assumptions = [fact for each in inputs for facts in type_facts(*each) for fact in facts]
    writer = Writer(assumptions)
    demand = Demand(graph, *(rng.sample(roots, rng.randint(0, len(roots))) for _ in range(2)))
    with suppress(Unproved):  # products of products can spend the budget
        words = Words(writer, demand, inputs, runs)
        for node in demand.results:
            for variable in variable_of(node), variable_of(node, signed=True):
                if variable in words.exact and demand.bits[node] == node.width:
                    form, reasons = words.exact[variable]
                    form = words.bounds.tighten(form)
                    fact = Fact({(variable,): 1}, form.low, form.high)
                    writer.combine(fact, reasons + form.reasons())
    replay = Replay(graph.nodes, assumptions)
    for fact, rule in writer.steps:
        replay.add(fact, rule)
    return writer.steps, replay


def compare_program(audit, z3_terms, machine, unit, rng):
    bench = bench_for(machine)
    wanted = [{"scalar", "thumb", "arm"}, {"vector", "fpu"}][unit == "vector"]
    pool = [e for e in bench.pool if e[0] <= wanted and not FORGETS_CARRY.search(e[2])]
    *_, texts, codes = zip(*rng.choices(pool, k=rng.randint(1, 10)))
    code, types = b"".join(codes), {}
    core = bench.load(code, CODE)
    graph = core.graph

    def fresh(width):
        types[name := f"x{len(types)}"] = random_type(rng, width)
        return graph.input(width, name, 0)

    zero = graph.constant(core.bits, 0)
    core.registers = [fresh(core.bits) if 0 < n < 5 else zero for n in range(len(core.registers))]
    core.doubles = [graph.constant(64, 0)] * len(core.doubles)
    for index in range(8 * (unit == "vector")):
        core.doubles[index] = graph.join([fresh(32), fresh(32)]) if index % 3 else fresh(64)
    for flag in FLAGS:
        setattr(core, flag, partial(graph.field, fresh(32), 0, 1))
    before = state_of(core)
    step(core, CODE + len(code))
    after = state_of(core)
    roots = [node for node, old in zip(after, before) if node is not old]
    if unit == "vector":
        roots += [graph.field(node, at, 32) for node in roots for at in (0, 32) if node.width == 64]
    sources = {name: Components(kind, 3, rng) for name, kind in types.items()}
    runs = [{name: source.mixed() for name, source in sources.items()} for _ in range(8)]
    expressions = z3_terms(roots)
    steps, replay = certify(graph, roots, types, runs, rng)
    for operands in runs:
        inputs = [node for node in cone(before) if node.op is Op.INPUT]
        leaves = {node: operands[node.data[0]][0] % 2**node.width for node in inputs}
        emulated = bench.emulate(values_of(before, leaves), CODE, len(code))
        assert_agree(values_of(after, leaves), emulated, texts)
        audit(replay, steps, leaves)
    given_ = [
        (expressions[x], z3.BitVecVal(v, x.width)) for x, v in leaves.items() if x in expressions
    ]
    for node, value in zip(roots, values_of(roots, leaves)):
        if value is not None:
            assert z3.simplify(z3.substitute(expressions[node], given_)).as_long() == value, texts


UNITS = [(machine, unit) for machine in MACHINES for unit in ("scalar", "vector")]


@pytest.mark.parametrize(("machine", "unit"), UNITS)
@settings(max_examples=7)
@given(seed=st.integers(0, 2**32))
def test_programs(audit, z3_terms, machine, unit, seed):
    """Terms agree with Unicorn; a certificate's facts and z3's formulas agree with the terms."""
    compare_program(audit, z3_terms, machine, unit, random.Random(seed))


@pytest.mark.parametrize("mask", [0x0009_0009, 0x000A_0000, 0x5555_5555])
def test_a_mask_cuts_through_the_copies_of_a_sign(audit, mask):
    ends = -(2**15), 2**15 - 1
    types, graph = {"x": Type(1, 4, 32, *ends, (ends,))}, Graph()
    x = graph.input(32, "x", 0)
    masked = graph.and_(x, graph.constant(32, mask))
    values = [*ends, -1, 0, 1]
    runs = [{"x": (value,)} for value in values]
    for seed in range(8):  # which decides whether the result is read as signed, unsigned or both
        steps, replay = certify(graph, [masked], types, runs, random.Random(seed))
        for value in values:
            audit(replay, steps, {x: value % 2**32})


@pytest.mark.full
@pytest.mark.parametrize(("machine", "unit"), UNITS)
def test_many_more(audit, z3_terms, machine, unit):
    for seed in range(300):
        compare_program(audit, z3_terms, machine, unit, random.Random(seed))
        compare_neighbours(machine, random.Random(f"{unit} {seed}"))
