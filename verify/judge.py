"""The verifier's entry points: emulate, prove, and look for a failing input where a proof fails."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from limbforge.verify.contracts.model import Function, Manifest
from limbforge.verify.emulate.emulation import Emulation, Failure
from limbforge.verify.emulate.hardware import simulate_core
from limbforge.verify.report import Report, Result, Status
from limbforge.verify.search import prove
from limbforge.verify.search.callgraph import callees
from limbforge.verify.search.formulas import is_composed, prove_composed
from limbforge.verify.trusted.loading.code import image_of, read_contracts
from limbforge.verify.trusted.loading.image import Image
from limbforge.verify.trusted.proof import Proof
from limbforge.workers import run_after

# Calls in the emulator: ahead of a proof, or round proved kernels; with no proof at all;
# after a proof has failed.
QUICK_CALLS = 48
TESTING_CALLS = 160
SEARCH_CALLS = 3000
THOROUGH_SEARCH_CALLS = 20_000
TRACED_CALLS = 32  # in search of an address that depends on the data

_REGISTER = re.compile(r"\b(?:[rxd]\d+|sp)\b")

ResultListener = Callable[[Result], None]
Adviser = Callable[[Image, Function, Result], str]  # gives a hint for a result that is not ok


def verify_manifest(
    path: Path,
    asm: Path | None = None,
    *,
    cc: str | None = None,
    search: int = SEARCH_CALLS,
    progress: ResultListener | None = None,
    advise: Adviser | None = None,
    prove_c: bool = False,
) -> Report:
    """Hold the files that a manifest names, or `asm` in place of its assembly, to its contracts.

    Generated C is only tested, unless `prove_c` asks for a proof of what this compiler makes of it.
    """
    manifest = read_contracts(path)
    if manifest.core and not (asm or prove_c):
        return simulate_core(manifest, path.parent, cc, progress or (lambda _: None))
    image = image_of(manifest, path, asm, cc)
    if prove_c:
        compiled = tuple(replace(function, language="assembly") for function in manifest.functions)
        manifest = replace(manifest, functions=compiled)
    return verify_image(image, manifest, search, progress, advise=advise)


def verify_image(
    image: Image,
    manifest: Manifest,
    search: int = SEARCH_CALLS,
    progress: ResultListener | None = None,
    only: Sequence[Function] = (),
    advise: Adviser | None = None,
) -> Report:
    """Verify the manifest's functions, or `only` some of them."""
    reported = list(only or manifest.functions)
    others = [f for f in manifest.functions if f not in reported] if only else []
    functions, needs = _with_callees(image, reported, others)
    check = partial(_verify_caller, image, manifest, search, advise)
    checks = [
        partial(check, function, [functions[index] for index in need])
        for function, need in zip(functions, needs)
    ]
    results = []
    for result in run_after(checks, needs):
        results.append(result)
        if progress:
            progress(result)
    ordered, faults = tuple(results[: len(reported)]), tuple(closure_faults(manifest))
    return Report(manifest.name, manifest.target, ordered, faults, image.commands)


def _with_callees(
    image: Image, wanted: list[Function], others: list[Function]
) -> tuple[list[Function], list[list[int]]]:
    """The wanted functions, then the others on which their proofs may rest; and what each needs."""
    known = wanted + others
    needs = [
        [i for i in called if known[i].language == function.language == "assembly"]
        for function, called in zip(known, callees(image, known))
    ]
    kept = sorted({*range(len(wanted))}.union(*needs[: len(wanted)]))
    return [known[i] for i in kept], [[kept.index(need) for need in needs[i]] for i in kept]


def _verify_caller(
    image: Image,
    manifest: Manifest,
    search: int,
    advise: Adviser | None,
    function: Function,
    called: Sequence[Function],
    *verdicts: Result,
) -> Result:
    """Verify a function, given the verdicts on those that it calls."""
    proved = [callee for callee, verdict in zip(called, verdicts) if _is_proved(verdict)]
    result = verify_function(image, function, manifest.functions, proved, search)
    if result.ok or advise is None:
        return result
    return replace(result, hint=advise(image, function, result))


def _is_proved(result: Result) -> bool:
    return result.ok and (result.status == "proved" or bool(result.only_tested))


def verify_function(
    image: Image,
    function: Function,
    others: Sequence[Function] = (),
    proved: Sequence[Function] = (),
    search: int = SEARCH_CALLS,
) -> Result:
    """`proved` holds the contracts of callees on which the proof may rest."""
    if function.symbol not in image.symbols or function.symbol in image.ambiguous:
        reason = "the code does not define this symbol"
        if function.symbol in image.ambiguous:
            reason = "several files define this symbol, and none makes it global"
        return Result(function.symbol, function.operation, "unproved", reason=reason)
    if function.language == "c":
        emulation = Emulation(image, function, _callees(image, function, others))
        is_glue = any(other.language == "assembly" for other in others)
        return _result(emulation, None, emulation.test(QUICK_CALLS if is_glue else TESTING_CALLS))
    emulation = Emulation(image, function, _callees(image, function, proved))
    proof = _attempt_proof(image, function, proved)
    is_settled = proof.proved and not proof.only_tested
    failure = emulation.confirm(QUICK_CALLS) if is_settled else emulation.test(QUICK_CALLS)
    failure = failure or emulation.replay(proof.candidates)
    if proof.proved:
        return _result(emulation, proof, failure)
    if proof.leaks:
        failure = failure or emulation.seek_leak(TRACED_CALLS)
    failure = _naming_unknown_symbols(emulation, failure or emulation.test(search))
    result = _result(emulation, proof, failure)
    fault = result.counterexample.fault if result.counterexample else None
    if function.constant_time and (fault == "timing" or (proof.leaks and not failure)):
        rest = verify_function(
            image, replace(function, constant_time=False), others, proved, search
        )
        convention = _merged(result.convention, rest.convention)
        rest = replace(rest, convention=())
        return replace(result, convention=convention, apart_from_timing=rest)
    return result


def _naming_unknown_symbols(emulation: Emulation, failure: Failure | None) -> Failure | None:
    """A result or a path is no evidence if it comes from values that only this link has."""
    example = failure.example if failure else None
    unknown = emulation.unknown_symbols(example.operands if example else None)
    if not unknown:
        return failure
    uses = f"it uses {'; and '.join(unknown)}"
    if failure and example and example.fault != "arithmetic":
        return replace(failure, reason=f"{failure.reason}; {uses}")
    return Failure(f"{uses}. Supply the definition, or give the value under `data`", None)


def _attempt_proof(image: Image, function: Function, proved: Sequence[Function]) -> Proof:
    try:
        if is_composed(function):
            return prove_composed(image, function, proved)
        # Callees' contracts are the quick way, but they may say too little for this caller.
        if proved and (proof := prove_composed(image, function, proved)).proved:
            return proof
        return prove(image, function)
    except Exception as error:  # a bug of ours must not hide the verdicts on the other functions
        return Proof(False, f"the prover failed on this code, which is its own bug: {error!r}")


def _callees(image: Image, function: Function, others: Sequence[Function]) -> list[Function]:
    own = image.symbols[function.symbol].address
    present = [other for other in others if other.symbol in image.symbols]
    return [other for other in present if image.symbols[other.symbol].address != own]


def _result(emulation: Emulation, proof: Proof | None, failure: Failure | None) -> Result:
    image, function = emulation.image, emulation.function
    # The prover's account of a register covers all inputs, so it replaces the emulator's.
    convention = _merged(proof.convention if proof else (), emulation.convention)
    convention += tuple(_entry_faults(image, function))
    result = Result(
        function.symbol, function.operation, "tested", emulation.calls, convention=convention
    )
    address = proof.address if proof and not proof.proved else None
    if failure:
        status: Status = "wrong" if failure.example else "unproved"
        result = replace(
            result, status=status, reason=failure.reason, counterexample=failure.example
        )
        if failure.address is not None or (failure.example and failure.example.fault == "memory"):
            address = failure.address
    elif proof and not proof.proved:
        result = replace(result, status="unproved", reason=proof.reason)
    elif proof:
        status = "tested" if proof.only_tested else "proved"
        return replace(
            result, status=status, rests_on=proof.rests_on, only_tested=proof.only_tested
        )
    if address is None:
        return result
    return replace(
        result, instruction=image.instruction(address), source=image.source_line(address)
    )


def _merged(faults: Sequence[str], further: Iterable[str]) -> tuple[str, ...]:
    """Each fault, and each register, is named once."""
    named = set(_REGISTER.findall(" ".join(faults)))
    new = [fault for fault in further if fault not in faults and fault.split()[0] not in named]
    return (*faults, *new)


def _entry_faults(image: Image, function: Function) -> Iterator[str]:
    """Linkers switch between Arm and Thumb only for a symbol that is marked as a function."""
    symbol = image.symbols[function.symbol]
    if image.machine.is_64_bit or symbol.is_function:
        return
    if symbol.thumb:
        yield "the symbol lacks `.type`, so a call may enter Thumb code in Arm state"
    elif symbol.is_global:
        yield "the symbol lacks `.type`, so a call may enter Arm code in Thumb state"


def closure_faults(manifest: Manifest) -> Iterator[str]:
    """Among the functions that claim to be closed, any output must be a valid input."""
    for function in manifest.functions:
        if not function.closed:
            continue
        element = manifest.types["element"]
        for argument in function.arguments:
            if argument.access == "value" or argument.type.layout != element.layout:
                continue
            if argument.is_input and not argument.type.holds(element):
                yield f"{function.symbol} does not take every element as `{argument.name}`"
            if argument.is_output and not element.holds(argument.type):
                yield f"`{argument.name}` of {function.symbol} may lie outside the elements"
