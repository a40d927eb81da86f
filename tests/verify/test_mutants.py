"""Mutants of the compiler's output: none that fails in the emulator may be proved."""

import random
import re
from collections import Counter
from functools import partial

import pytest

from limbforge.verify.contracts.manifest import read_manifest
from limbforge.verify.emulate.emulation import Emulation
from limbforge.verify.judge import verify_manifest
from limbforge.verify.search import prove
from limbforge.verify.trusted.loading.image import build_image
from limbforge.verify.trusted.loading.toolchain import Toolchain, ToolError
from limbforge.workers import run_all

BACK_ENDS = [
    ("cortex-m4", "saturated"),
    ("armv7-neon", "saturated"),
    ("armv7-neon", "redundant"),
    ("armv8", "saturated"),
    ("armv8", "redundant"),
]
# Small, so that corner inputs reach every carry: p + 1 with zero words, dense, and no spare bit.
FRIENDLY, DENSE, FULL = "2^73 * 3^30 - 1", "2^125 - 3^70 - 184", "2^128 - 173"
KERNELS = [
    "mul",
    "sqr",
    "redc",
    "add",
    "sub",
    "neg",
    "half",
    "mul_small",
    "fp2_mul",
    "fp2_sqr",
    "from_bytes",
    "to_bytes",
]
KERNELS += ["select", "cswap", "is_zero", "equal"]
PRODUCTS = {
    "cortex-m4": ["karatsuba(form = subtractive)", "product_scanning"],
    "armv7-neon": ["karatsuba(form = refined)", "cos", "split"],
    "armv8": ["karatsuba(form = subtractive)", "karatsuba(form = additive)", "neon"],
}

REGISTER = r"\b([rxwvdqs])(\d+)\b"
NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"


def exchanging(*pairs):
    """Replace a word by its partner, in either direction."""
    partners = dict(pairs) | {b: a for a, b in pairs}
    pattern = "|".join(map(re.escape, sorted(partners, key=len, reverse=True)))
    return rf"\b(?:{pattern})\b", lambda match, rng, code: partners[match[0]]


def other_register(match, rng, code):
    return rng.choice(
        [name for name in re.findall(rf"\b{match[1]}\d+\b", code) if name != match[0]] or [match[0]]
    )


def other_constant(match, rng, code):
    value = int(match[0], 0)
    return hex(
        rng.choice([value + 1, value - 1, value ^ 1 << rng.randrange(value.bit_length() + 1)])
    )


def other_offset(match, rng, code):
    return f"{match[1]}, #{int(match[2] or '0', 0) + rng.choice([-8, -4, -1, 4, 8])}]"


CARRY = [("adc", "add"), ("adcs", "adds"), ("sbc", "sub"), ("sbcs", "subs"), ("umaal", "umlal")]
SIGNS = [("asr", "lsr"), ("s32", "u32"), ("s64", "u64"), ("sbfx", "ubfx"), ("ldrsb", "ldrb")]
SIGNS += [
    (f"s{name}", f"u{name}")
    for name in ["mull", "mlal", "mlsl", "mulh", "shr", "sra", "shll", "addw"]
]
# Each kind of mutant: what it looks for in a line, and what it puts there.
MUTATIONS = {
    "carry in": exchanging(*CARRY, ("cs", "cc"), ("hs", "lo")),
    "carry out": exchanging(*((name, f"{name}s") for name in ("add", "adc", "sub", "sbc"))),
    "register": (REGISTER, other_register),
    "constant": (rf"(?:(?<=#)|(?<=\.quad )|(?<=\.long )){NUMBER}\b(?!\])", other_constant),
    "offset": (rf"(\[(?:[rx]\d+|sp|lr))(?:, #({NUMBER}))?\]", other_offset),
    "shift": (
        r"^(.*\b(?:ls[lr]|asr|extr|[su]?bf[xi]|[suv]?(?:sh[lr]|sra|sli|ext)\w*)\b.*#)(\d+)",
        lambda match, rng, code: f"{match[1]}{int(match[2]) + rng.choice([-1, 1])}",
    ),
    "signedness": exchanging(*SIGNS),
    "deletion": (r"^ +[a-z].*", lambda match, rng, code: ""),
}


def dissect(manifest):
    """The lines of a file with one kernel, and the indices of its instructions and constants."""
    lines = [
        line.split("//")[0].rstrip() for line in manifest.with_suffix(".S").read_text().split("\n")
    ]
    start, end = (
        next(i for i, line in enumerate(lines) if line.startswith(f"    {word} f_"))
        for word in ("own_section", "end_function")
    )
    is_code = re.compile(r" +(\.quad|\.long|(?!\w+_function)[a-z])").match
    return lines, [index for index in range(start + 1, end) if is_code(lines[index])]


def outcome(manifest, kind, seed, folder):
    """What became of one mutant; None if there is no such mutant, or it does not assemble."""
    rng, (lines, body) = random.Random(seed), dissect(manifest)
    pattern, change = MUTATIONS[kind]
    sites = [(index, match) for index in body for match in re.finditer(pattern, lines[index])]
    if not sites:
        return None
    index, match = rng.choice(sites)
    before, code = lines[index], "\n".join(lines[i] for i in body)
    lines[index] = before[: match.start()] + change(match, rng, code) + before[match.end() :]
    if lines[index] == before:
        return None
    contracts, source = read_manifest(manifest), folder / f"{seed}.S"
    source.write_text("\n".join(lines))
    try:
        image = build_image([source], Toolchain(contracts.target))
    except ToolError:
        return None
    function = contracts.functions[0]
    proof, emulation = prove(image, function), Emulation(image, function)
    failure = emulation.test(1500 if proof.proved else 100) or emulation.replay(proof.candidates)
    description = f"{manifest}:{index + 1}: {before.strip()} -> {lines[index].strip()}"
    if proof.proved and (failure or (emulation.convention and not proof.convention)):
        return "UNSOUND", kind, f"{description}: {failure or emulation.convention}"
    if failure or proof.convention:
        return "caught", kind, description
    return "harmless" if proof.proved else "unproved", kind, description


def campaign(manifests, attempts, folder):
    kinds = list(MUTATIONS)
    tasks = [
        partial(
            outcome,
            manifests[seed // len(kinds) % len(manifests)],
            kinds[seed % len(kinds)],
            seed,
            folder,
        )
        for seed in range(attempts)
    ]
    outcomes = list({found for found in run_all(tasks) if found})
    assert not [description for verdict, _, description in outcomes if verdict == "UNSOUND"]
    verdicts = Counter(verdict for verdict, _, _ in outcomes)
    print(len(outcomes), "distinct mutants:", dict(verdicts))
    # The campaign shows nothing unless the originals are proved and most mutants are really wrong.
    assert verdicts["caught"] > len(outcomes) / 2
    return outcomes


def originals(compiled, target, layout, primes, kernels, products=()):
    manifests = [
        compiled(prime, target, layout=layout, kernels=kernel)
        for prime in primes
        for kernel in kernels
    ]
    for product in products:
        if layout == "saturated" or product.startswith("karatsuba"):
            manifests += [compiled(DENSE, target, layout=layout, kernels="mul", mul=product)]
    for manifest in manifests:
        report = verify_manifest(manifest)
        assert report.ok, str(report)
    return manifests


@pytest.mark.parametrize(("target", "layout"), BACK_ENDS)
def test_a_sample_of_mutants(compiled, tmp_path, target, layout):
    manifests = originals(compiled, target, layout, [FRIENDLY], ["mul", "sub", "to_bytes"])
    assert len(campaign(manifests, 24, tmp_path)) >= 12


@pytest.mark.full
@pytest.mark.parametrize(("target", "layout"), BACK_ENDS)
def test_the_whole_campaign(compiled, tmp_path, target, layout):
    """At least 400 mutants for each of the five back ends."""
    primes = [FRIENDLY, DENSE, FULL]
    manifests = originals(compiled, target, layout, primes, KERNELS, PRODUCTS[target])
    outcomes = campaign(manifests, 620, tmp_path)
    assert len(outcomes) >= 400
    assert layout == "redundant" or {kind for _, kind, _ in outcomes} == set(MUTATIONS)


def edited(manifest, folder, edit):
    """Verify the kernel with `edit` applied to its list of instructions."""
    lines, body = dissect(manifest)
    body = [index for index in body if not lines[index].lstrip().startswith(".")]
    code = edit([lines[index] for index in body])
    (folder / "f.S").write_text("\n".join(lines[: body[0]] + code + lines[body[-1] + 1 :]))
    (result,) = verify_manifest(manifest, folder / "f.S").results
    return result


# Without a branch, flip a bit of out if one 32-bit word of the result has one particular value.
RARE_FAULT = {
    32: """ldr r1, [r0]; movw r2, #{low}; movt r2, #{high}; eor r2, r2, r1
        subs r2, r2, #1; sbc r2, r2, r2; and r2, r2, #1; eor r1, r1, r2; str r1, [r0]""",
    64: """ldr w1, [r0]; mov w2, #{low}; movk w2, #{high}, lsl #16
        cmp w1, w2; cset w2, eq; eor w1, w1, w2; str w1, [r0]""".replace("r0", "x0"),
}


def after_return(code, target, extra):
    """Call the kernel, then run `extra` with the first argument as it was."""
    if target == "armv8":
        call = ["stp x0, x30, [sp, #-16]!; bl 9f; ldp x0, x30, [sp], #16", extra, "ret"]
    else:
        call = ["push {r0, lr}; bl 9f; pop {r0, lr}", extra, "bx lr"]
    return [*call, "9:", *code]


@pytest.mark.parametrize(("target", "layout"), BACK_ENDS)
def test_a_fault_on_one_input_in_four_billion_is_not_proved(compiled, tmp_path, target, layout):
    manifest = compiled(FRIENDLY, target, layout=layout, kernels="mul")
    fault = RARE_FAULT[64 if target == "armv8" else 32].format(low=0x79B9, high=0x0037)
    result = edited(manifest, tmp_path, lambda code: after_return(code, target, fault))
    assert result.status in ("wrong", "unproved")
    assert result.status == "wrong" or re.fullmatch(r"f\.S:\d+", result.source)
    # Plain emulation cannot see it: the proof is what stops it.
    contracts = read_manifest(manifest)
    image = build_image([tmp_path / "f.S"], Toolchain(target))
    assert Emulation(image, contracts.functions[0]).test(300) is None


def commuted(code):
    """Exchange the operands of each product and sum."""
    mnemonic = r"(?:um(?:ull|aal) \w+,|v?mul\S*|[vs]mlal\S*|smull|umulh|v?ad[dc]\S*)"
    operand = r"([rxqdv]\d+(?:\.\w+)?)"
    pattern = rf"^( +{mnemonic} [\w.]+), {operand}, {operand}$"
    return [re.sub(pattern, r"\1, \3, \2", line) for line in code]


def renamed(code):
    """Exchange two scratch registers that hold no argument."""
    names = {"r3": "r12", "x3": "x16", "w3": "w16"}
    names |= {b: a for a, b in names.items()}
    return [re.sub(r"\b[rxw]\d+\b", lambda m: names.get(m[0], m[0]), line) for line in code]


HARMLESS = {
    "no-ops": lambda code, target: [part for line in code for part in ("nop", line)],
    "commuted operands": lambda code, target: commuted(code),
    "renamed registers": lambda code, target: renamed(code),
    "a call, and a store of what is there": lambda code, target: after_return(
        code,
        target,
        "ldr w1, [x0]; str w1, [x0]" if target == "armv8" else "ldr r1, [r0]; str r1, [r0]",
    ),
}


@pytest.mark.parametrize(("target", "layout"), BACK_ENDS)
@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_edits_still_prove(compiled, tmp_path, target, layout, name):
    def edit(code):
        changed = HARMLESS[name](code, target)
        assert changed != code
        return changed

    result = edited(compiled(FRIENDLY, target, layout=layout, kernels="mul"), tmp_path, edit)
    assert result.ok, str(result)
