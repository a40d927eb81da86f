"""Testing one function in the emulator: results, memory, traces and calling convention."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, cycle, islice
from typing import TypeVar

from limbforge.verify.contracts.expectation import Mismatch, mismatch
from limbforge.verify.contracts.model import Function, Operands
from limbforge.verify.contracts.samples import Samples
from limbforge.verify.emulate import traces
from limbforge.verify.emulate.frame import Frame, frames
from limbforge.verify.emulate.machine import InstructionRun, Machine, Outcome, Tracer
from limbforge.verify.report import Counterexample, Fault
from limbforge.verify.trusted.loading.image import Image
from limbforge.verify.trusted.loading.linking import IMAGE_BASE

CANARY_CALLS = 16  # reading the registers back costs as much as the call
LEAST_CALLS = 6
CODE_BYTES_PER_CALL = 20_000  # a call that runs more code than this counts as several

AnyMachine = TypeVar("AnyMachine", bound=Machine)

# Starting a processor takes longer than testing a short function, and a caller would have to
# translate its callees again. So the functions of the latest image share one of each kind.
_machine_for, _tracer_for = lru_cache(maxsize=1)(Machine), lru_cache(maxsize=1)(Tracer)


def _cleared(machine: AnyMachine) -> AnyMachine:
    """No verdict may depend on what an earlier function left on the stack."""
    machine.ram[:] = bytes(len(machine.ram))
    return machine


@dataclass(frozen=True)
class Failure:
    reason: str
    example: Counterexample | None  # None if the fault lies with what was supplied, not the code
    address: int | None = None


def shown_inputs(function: Function, operands: Operands) -> dict[str, str]:
    shown = {}
    for argument in function.inputs:
        kind, limbs = argument.type, operands[argument.name]
        for name, value, part in zip(argument.on_entry, kind.values(limbs), kind.split(limbs)):
            shown[name] = hex(value) + f" (limbs {', '.join(map(hex, part))})" * kind.signed
    return shown


class Emulation:
    """The tests of one function. `callees` are functions whose own traces are checked elsewhere."""

    def __init__(self, image: Image, function: Function, callees: Sequence[Function] = ()) -> None:
        self.image, self.function, self.callees = image, function, callees
        self.machine, self.frames = _cleared(_machine_for(image)), frames(function)
        self.calls = 0
        self.convention: dict[str, None] = {}  # the faults found so far, in order
        self._stream = iter(Samples(function))
        self._blocks: dict[Frame, list[InstructionRun]] = {}  # of the first call in each frame
        self._weight, self._is_traced = 1, False

    @cached_property
    def _tracer(self) -> Tracer:
        if self.callees:
            return Tracer(self.image, self.callees)
        return _cleared(_tracer_for(self.image))

    def test(self, budget: int) -> Failure | None:
        """Try about `budget` more inputs, fewer if calls are long, and each aliasing."""
        distinct, *aliased = self.frames
        traced = []
        for index, frame in enumerate(cycle(aliased or [distinct])):
            if index * 2 >= budget // self._weight and index >= max(len(aliased), LEAST_CALLS):
                break
            traced.append(operands := next(self._stream))
            if failure := self.attempt(operands, distinct):
                return failure
            if self._is_long(budget) and index >= len(aliased):
                continue
            if failure := self.attempt(next(self._stream) if index > 8 else operands, frame):
                return failure
        if self._is_traced:
            return None
        self._is_traced = True
        # The first inputs of a stream are random, all zeros and all ones.
        return self._trace(traced[: 2 if self._is_long(budget) else 3])

    def confirm(self, budget: int) -> Failure | None:
        """Check a proof against the emulator. Where calls are long, a few untraced ones do."""
        distinct, first = self.frames[0], next(self._stream)
        self._stream = chain([first], self._stream)
        if failure := self.attempt(first, distinct):
            return failure
        if not self._is_long(budget):
            return self.test(budget)
        attempts = map(self.attempt, self._stream, [*self.frames[:LEAST_CALLS], distinct])
        return next(filter(None, attempts), None)

    def _is_long(self, budget: int) -> bool:
        return self._weight > budget // LEAST_CALLS

    def seek_leak(self, budget: int) -> Failure | None:
        """Compare the addresses of about `budget` calls, fewer if calls are long."""
        return self._trace(list(islice(Samples(self.function), 3 + budget // self._weight)))

    def replay(self, candidates: Iterable[Operands]) -> Failure | None:
        """Try the inputs that the prover suspects. Those outside the contract show nothing."""
        inputs = self.function.inputs
        for candidate in candidates:
            operands = {a.name: tuple(candidate.get(a.name, ())) for a in inputs}
            if any(a.type.violation(operands[a.name]) for a in inputs):
                continue
            for frame in self.frames:
                if failure := self.attempt(operands, frame):
                    return failure
        return None

    def unknown_symbols(self, operands: Operands | None = None) -> list[str]:
        """What a call uses that may be otherwise in the user's program, each with the reason."""
        call = self._tracer.call(self.function, operands or next(iter(Samples(self.function))))
        return list(dict.fromkeys(traces.unknown_symbols(self.image, call)))

    def attempt(self, wanted: Operands, frame: Frame) -> Failure | None:
        operands = frame.share(wanted)
        if operands is None:
            return None
        self.calls += 1
        state = self.calls + self.calls // 4
        call = self.machine.call(self.function, operands, frame, state)
        is_new_frame = frame not in self._blocks
        if (self.calls <= CANARY_CALLS or is_new_frame) and not call.crash:
            self.convention |= {
                f"{name} is not preserved": None for name in self.machine.clobbered()
            }
        if is_new_frame:
            self._blocks[frame] = call.blocks
            self._weight = 1 + sum(size for _, size in call.blocks) // CODE_BYTES_PER_CALL
        return self._judge(call, operands, frame, state)

    def _failure(
        self, fault: Fault, found: Mismatch, at: int | None, operands: Operands, frame: Frame
    ) -> Failure:
        inputs = shown_inputs(self.function, operands)
        example = Counterexample(fault, inputs, found.expected, found.actual, str(frame), operands)
        return Failure(found.broken, example, at)

    def _judge(self, call: Outcome, operands: Operands, frame: Frame, state: int) -> Failure | None:
        missing = call.missing_address
        if call.crash and self.image.undefined and missing is not None and missing < IMAGE_BASE:
            names = ", ".join(sorted(self.image.undefined))
            return Failure(f"it needs a symbol that is not defined: {names}", None)
        if call.stray_write is not None or missing is not None:
            # Only a record of the accesses shows which instruction it was.
            accesses = self._tracer.call(self.function, operands, frame, state).accesses
            if stray := traces.stray_access(self.image, frame, accesses):
                return self._failure("memory", *stray, operands, frame)
        if call.crash:
            actual = call.crash if missing is None else f"an access to {missing:#x}"
            found = Mismatch(call.crash, "a return to the caller", actual)
            return self._failure("memory", found, call.crash_address, operands, frame)
        if wrong := mismatch(self.function, operands, call.outputs, call.returned):
            return self._failure("arithmetic", wrong, None, operands, frame)
        if call.stray_write is not None:
            where = f"a write to {frame.place(call.stray_write)}"
            found = Mismatch("it writes outside its outputs", "no other memory changed", where)
            return self._failure("memory", found, None, operands, frame)
        if self.function.constant_time and call.blocks != self._blocks[frame]:
            branch = traces.different_branch(self.image, self._blocks[frame], call.blocks)
            return self._failure("timing", *branch, operands, frame)
        return None

    def _trace(self, inputs: Sequence[Operands]) -> Failure | None:
        """Run again with every load and store recorded."""
        image, frame = self.image, self.frames[0]
        first = self._tracer.call(self.function, inputs[0], frame)
        lacks_fpu = image.machine.is_microcontroller and not image.fpu
        if lacks_fpu and (use := traces.use_of_fpu(image, first.blocks)):
            self.convention[f"it needs the FPU, at {use}"] = None
        stray = traces.stray_access(image, frame, first.accesses)
        if found := stray or traces.misaligned_access(image, first.accesses):
            return self._failure("memory", *found, inputs[0], frame)
        for state, operands in enumerate(inputs[1:] if self.function.constant_time else (), 1):
            call = self._tracer.call(self.function, operands, frame, state)
            if call.blocks != first.blocks:
                found = traces.different_branch(image, first.blocks, call.blocks)
            elif call.accesses != first.accesses:
                found = traces.different_access(frame, first.accesses, call.accesses)
            if found:
                return self._failure("timing", *found, operands, frame)
        return None
