"""A function of several blocks: lowers each as a kernel, then joins them with calls and loops.

From the stack pointer up, its frame holds the stack arguments of its calls, the values that outlive
their blocks, and then its reservations and the blocks' spill slots. Reservations come first while
they are small; large ones come last, and blocks reach them through pointers.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from limbforge.gen.ir.program import (
    INCOMING,
    KEPT,
    Address,
    ConstantData,
    Form,
    Instruction,
    Kind,
    Program,
    Value,
)
from limbforge.gen.model.errors import Unfit
from limbforge.gen.schedulers import backend, flash
from limbforge.gen.schedulers.backend import Tuning
from limbforge.gen.schedulers.dependencies import through_memory
from limbforge.gen.schedulers.keeping import Keeping
from limbforge.gen.schedulers.pipeline import Timeline, independent_cycles
from limbforge.gen.schedulers.routine import Routine
from limbforge.gen.schedulers.shortening import shortened, with_encodings
from limbforge.gen.schedulers.spilling import POINTER, Fitted, Surroundings
from limbforge.gen.targets.core import CoreModel
from limbforge.gen.targets.target import FrameLine, FrameUse, Isa

MAX_FRAME = 60 * 1024  # so that every offset fits 16 bits
MAX_LOOP = (1 << 20) - 16  # the bytes that a conditional branch can span
LOOP_BYTES = 16  # about what counting the passes and pointing at constants add to a body
FIRST_LOOP_LABEL = 2  # numeric labels are local in every object format; a loop adds its depth


class Tunings(Protocol):
    def __call__(self, length: int, *, is_hot: bool = False) -> Iterable[Tuning]:
        """Return those for a block of this many instructions. A hot one repays more care."""


def lower(program: Program, isa: Isa, core: CoreModel, tunings: Tunings, budget: int) -> Routine:
    """Return the routine of selected code. Its timeline has totals, but no events."""
    joiner = _Joiner(program, isa, core, tunings, budget)
    routine, _ = with_encodings(joiner.routine(), core, joiner.cached)
    return routine


@dataclass
class _Level:
    """One run of the function, or one pass of a loop, as far as it has been joined."""

    loop: Instruction | None
    start: int  # the bytes of code before it, in long encodings
    shortened_by: int = 0  # the bytes that short encodings save in it
    constant_lines: int = 0  # of flash, that its blocks load
    cycles: float = 0  # with no wait states
    flash_stalls: float = 0
    chain_waits: float = 0
    footprints: dict[str, int] = field(default_factory=dict)  # of its callees


class _Joiner:
    def __init__(
        self, program: Program, isa: Isa, core: CoreModel, tunings: Tunings, budget: int
    ) -> None:
        self.program, self.isa, self.linkage, self.core = program, isa, isa.linkage, core
        self.blocks = program.blocks()
        self.callees = [ins.callee for ins in program.code if ins.callee]
        most = max((len(ins.ins) for ins in program.code if ins.callee), default=0)
        self.keeping = Keeping(program, isa, max(most - isa.argument_registers, 0) * isa.word_bytes)
        self.cached: set[Instruction] = set()  # the code of loops that was made for the cache
        self.parts = self._lay_out(tunings, budget)
        self.prologue, self.epilogue, self.stack_bytes = self.linkage.frame(self.use)
        # One call of a local subroutine, with nothing kept in the frame, needs none: it jumps.
        is_one_call = len(program.code) == 1 and any(callee.body for callee in self.callees)
        saves_nothing = self.keeping.registers.isdisjoint(self.linkage.keepers)
        self.forwards = is_one_call and saves_nothing and not self.use.local_bytes
        if self.forwards:
            self.prologue, self.epilogue, self.stack_bytes = [], [], 0
        if self.stack_bytes > MAX_FRAME:
            raise Unfit(f"it needs {self.stack_bytes} bytes of stack; the limit is {MAX_FRAME}")

        self.code: list[Instruction] = []
        self.code_bytes = 0
        self.constants: dict[str, ConstantData] = {}
        self.levels = [_Level(None, 0)]  # the function, then each loop that is open
        self._recent = flash.RecentCalls()
        self._readings: dict[tuple[str, ...], int] = {}

    def _lay_out(self, tunings: Tunings, budget: int) -> dict[int, Routine]:
        """Lower the blocks that hold any code, and with that settle the frame."""
        reservations = self.program.reservations
        reserved = self._aligned(max((r.offset + r.size for r in reservations.values()), default=0))
        start = self._aligned(self.keeping.end_of_slots)
        is_near = reserved <= self.linkage.near_bytes
        on_stack = {name: start + r.offset for name, r in reservations.items()} if is_near else {}
        first_slot = start + reserved if is_near else start

        parts, arriving = {}, self.keeping.entry.arriving
        for index, (code, barrier) in enumerate(self.blocks):
            code = self._with_keeping(code, self.keeping.made_in(index))
            if code:
                own = set(self.keeping.made_in(index))
                homes = {
                    value: self.keeping.places[value]
                    for value in self.keeping.needs(code, index)
                    if value in self.keeping.places and value not in own
                }
                occupied = self.keeping.occupied(index)
                arriving = {v: number for v, number in arriving.items() if number not in occupied}
                around = Surroundings(arriving, homes, occupied, on_stack, first_slot)
                block = replace(self.program, code=code)
                parts[index] = self._lower(index, block, tunings, around, budget)
            arriving = dict.fromkeys(barrier.outs if barrier else (), 0)

        end = self._aligned(max([first_slot, *(part.use.local_bytes for part in parts.values())]))
        self.first_reserved = start if is_near else end
        self.use = FrameUse(
            self.keeping.registers.union(
                *(part.use.words for part in parts.values()),
                *(callee.unsaved_words for callee in self.callees),
            ),
            set[int]().union(
                *(part.use.vectors for part in parts.values()),
                *(callee.unsaved_vectors for callee in self.callees),
            ),
            end if is_near else end + reserved,
            calls=bool(self.callees),
        )
        return parts

    def _lower(
        self, index: int, block: Program, tunings: Tunings, around: Surroundings, budget: int
    ) -> Routine:
        """A whole loop that fits the cache is made for few cycles, and not for few bytes."""
        isa, core, length = self.isa, self.core, len(block.code)
        edges = [end.op if end else "" for _, end in self.blocks[max(index - 1, 0) : index + 1]]
        is_starved = flash.starves(core.wait_states) and not core.saves_bytes
        if is_starved and edges == ["loop", "end_loop"]:
            ideal, tried = replace(core, wait_states=0), tunings(length, is_hot=True)
            fastest = backend.lower(block, isa, ideal, tried, around, budget)
            # Some instructions stay long to keep the others aligned, if there is room for that.
            for conditions in (replace(core, runs_from_cache=True), core):
                part = shortened(fastest, conditions)
                if flash.fits_cache(sum(sum(part.sizes(ins)) for ins in part.code) + LOOP_BYTES):
                    self.cached.update(part.code if conditions.runs_from_cache else ())
                    return part
        part = backend.lower(block, isa, core, tunings(length), around, budget)
        return part if core.wait_states else shortened(part, core)

    def _aligned(self, size: int) -> int:
        return size + -size % (2 * self.isa.word_bytes)

    def _with_keeping(self, code: list[Instruction], kept: Sequence[Value]) -> list[Instruction]:
        """Store each value that outlives the block as soon as it exists."""

        def keep(value: Value, step: str) -> Instruction:
            place = self.keeping.places[value]
            form = self.isa.store(value.kind, place)
            return Instruction("keep", (), (value,), (), place, step, value.name, form=form)

        result, computed = [keep(value, "") for value in kept if value.home], set(kept)
        for ins in code:
            if ins.variable:
                result.append(replace(keep(ins.variable, ins.step), ins=ins.ins))
                continue
            result += [ins, *(keep(value, ins.step) for value in ins.outs if value in computed)]
        return result

    def routine(self) -> Routine:
        self._keep_arguments()
        registers: dict[Value, int] = {}
        for index, (_, barrier) in enumerate(self.blocks):
            if part := self.parts.get(index):
                registers |= part.registers
                self._add_block(part)
            if barrier and barrier.callee:
                self._call(barrier, is_first=index == 0 and not part)
            elif barrier and barrier.op == "loop":
                self._start_loop(barrier)
            elif barrier and barrier.op == "end_loop":
                self._end_loop(barrier)
            if barrier and (transfer := barrier.transfer) and transfer.put:
                self._add([self._aim(transfer.put)], barrier.step)
                self._add_lines(self.linkage.store_words(transfer.registers), barrier.step)
        for lines in (self.prologue, self.epilogue):
            self._spend(self._reading(tuple(name for line in lines for name in line.timings)), 0)
        (whole,) = self.levels
        waits = round(whole.flash_stalls)
        cycles = round(whole.cycles) + waits
        return Routine(
            self.isa,
            Fitted(self.code, {}, [], self.use.local_bytes, constants=self.constants),
            self.code,
            self.isa.register_files(self.code, far=False),
            registers,
            self.prologue,
            self.epilogue,
            self.stack_bytes,
            Timeline(records=[], latency=cycles, cycles=cycles, stalls=0, flash_stalls=waits),
            issue=[],
            floor=0,
            use=self.use,
            chain_waits=whole.chain_waits,
            callee_stack_bytes=max((callee.stack_bytes for callee in self.callees), default=0),
            callee_footprint=sum(whole.footprints.values()),
        )

    def _keep_arguments(self) -> None:
        entry, places = self.keeping.entry, self.keeping.places
        spare = self.linkage.spare
        for name, argument in self.program.arguments.items():
            place, given = places.get(argument), entry.homes.get(argument)
            if place is None or place == given:
                continue
            if given is None:
                forms = self._put(place, entry.arriving[argument])
            else:
                register = place.offset // 8 if place.region == KEPT else spare
                forms = self._get(register, given) + self._put(place, register)
            self._add([(forms, name)])

    def _add_block(self, part: Routine) -> None:
        waits = part.timeline.flash_stalls
        self._spend(part.timeline.cycles - waits, waits)
        self.constants |= part.fitted.constants
        level = self.levels[-1]
        level.shortened_by += sum(sum(self.isa.sizes(ins)) - 2 for ins in part.short)
        level.constant_lines += flash.constant_lines(ins.address for ins in part.code)
        for ins in part.code:
            if ins.form is POINTER:  # into the frame, whose layout is settled now
                pointer = ins.outs[0]
                assert pointer.points_to
                first, *rest = self._point(part.registers[pointer], pointer.points_to)
                self._add([([first], ins.note)], ins.step, is_timed=False)  # the block counted it
                self._add([(rest, "")], ins.step)
            else:
                self.code.append(ins)
                self.code_bytes += sum(self.isa.sizes(ins))

    def _call(self, call: Instruction, *, is_first: bool) -> None:
        assert call.callee
        count, spare = self.isa.argument_registers, self.linkage.spare
        transfer = call.transfer
        # The operand's pointer comes first, as it may lie in a register that an argument takes.
        groups = [self._aim(transfer.fetch)] if transfer and transfer.fetch else []
        for index, value in enumerate(call.ins[count:]):
            place = self.keeping.places.get(self.keeping.source(value))
            offset = value.points_to.offset if value.points_to else 0
            if place and place.region == KEPT and offset == 0:
                register, forms = place.offset // 8, []
            else:
                register = spare if is_first or self._is_in_use(0, call) else 0
                forms = self._pass(register, value)
            forms += self.linkage.store_slot(register, index * self.isa.word_bytes)
            groups.append((forms, self._describe(value)))
        passed = []
        for register, value in enumerate(call.ins[:count]):
            if is_first and self.keeping.entry.arriving.get(self.keeping.source(value)) == register:
                offset = value.points_to.offset if value.points_to else 0
                forms = self.linkage.add(register, register, offset)
            else:
                forms = self._pass(register, value)
            if forms:
                passed.append((forms, self._describe(value)))
        if any(self._is_in_use(register, call) for register in range(count)):
            groups += reversed(passed)
        else:
            # Loads go first and together: a Cortex-M overlaps them, and others hide their latency.
            groups += sorted(passed, key=lambda group: group[0][0].timing != "load")
        self._heading(call)
        if transfer and transfer.fetch:
            self._add(groups, call.step)
            self._fetch(transfer.registers, call.step)
            groups = []
        branch = self.linkage.jump if self.forwards else self.linkage.call
        groups.append(([branch(call.callee.label)], ""))
        for result in call.outs:
            if result in self.keeping.places:
                groups.append((self._put(self.keeping.places[result], 0), "its result"))
        self._add(groups, call.step)
        callee = call.callee
        # The line that it returns to is fetched again.
        waits = callee.flash_stalls + self.core.wait_states
        is_cached = self._recent.call(callee.label, callee.footprint, self.code_bytes)
        self._spend(callee.cycles - callee.flash_stalls, 0 if is_cached else waits)
        self.levels[-1].chain_waits += callee.latency_beyond
        self.levels[-1].footprints[callee.label] = callee.footprint

    def _is_in_use(self, register: int, call: Instruction) -> bool:
        """Is something that the call passes kept in this argument register?"""
        place = Address(KEPT, 8 * register, self.isa.word_bytes)
        return any(self.keeping.places.get(self.keeping.source(v)) == place for v in call.ins)

    def _start_loop(self, loop: Instruction) -> None:
        counter, count = self.keeping.counters[loop], loop.immediates[0]
        place = self.keeping.places[counter]
        register = self._counting_register(place)
        label = Form(f"{FIRST_LOOP_LABEL + len(self.levels) - 1}:", "", encoded=())
        forms = self.linkage.set(register, count) + self._put(place, register)
        self._heading(loop)
        if loop.transfer and loop.transfer.fetch:
            self._add([self._aim(loop.transfer.fetch)], loop.step)
            self._fetch(loop.transfer.registers, loop.step)
        self._add([(forms, counter.name), ([label], "")], loop.step)
        self.levels.append(_Level(loop, self.code_bytes))

    def _end_loop(self, end: Instruction) -> None:
        body = self.levels[-1]
        assert body.loop
        loop, start = body.loop, body.start
        counter = self.keeping.counters[loop]
        place = self.keeping.places[counter]
        register = self._counting_register(place)
        forms = self._get(register, place)
        forms += [self.linkage.count_down(register), *self._put(place, register)]
        distance = self.code_bytes - start + sum(sum(form.sizes) for form in forms)
        if distance > MAX_LOOP:
            raise Unfit(f"a loop's body takes {distance} bytes; the limit is {MAX_LOOP}")
        label = f"{FIRST_LOOP_LABEL + len(self.levels) - 2}b"
        forms.append(self.linkage.branch_unless_zero(label, distance))
        self._add([(forms, counter.name)], end.step)
        self.levels.pop()
        passes = loop.immediates[0]
        later_stalls = body.flash_stalls
        if flash.fits_cache(distance - body.shortened_by + sum(body.footprints.values())):
            later_stalls = flash.constant_stalls(body.constant_lines, self.core.wait_states)
        self._spend(passes * body.cycles, body.flash_stalls + (passes - 1) * later_stalls)
        self.levels[-1].footprints |= body.footprints
        self.levels[-1].chain_waits += passes * body.chain_waits
        self.levels[-1].shortened_by += body.shortened_by

    def _counting_register(self, counter: Address) -> int:
        if counter.region == KEPT:
            return counter.offset // 8
        return self.linkage.spare if 0 in self.keeping.registers else 0

    def _spend(self, cycles: float, flash_stalls: float) -> None:
        self.levels[-1].cycles += cycles
        self.levels[-1].flash_stalls += flash_stalls

    def _aim(self, pointer: Value) -> tuple[list[Form], str]:
        return self._pass(self.linkage.spare, pointer), self._describe(pointer)

    def _fetch(self, registers: Sequence[int], step: str) -> None:
        self._add_lines(self.linkage.load_words(registers), step)
        self.levels[-1].chain_waits += through_memory(self.core)

    def _pass(self, register: int, value: Value) -> list[Form]:
        if value.points_to:
            return self._point(register, value.points_to)
        if value.const is not None:
            return self.linkage.set(register, value.const)
        return self._get(register, self.keeping.places[value])

    def _point(self, register: int, address: Address) -> list[Form]:
        if constant := self.program.constants.get(address.region):
            self.constants[constant.label] = constant
            name = self.isa.register(Kind.WORD, register, "")
            return [self.linkage.point_at_data(name, constant.label, address.offset)]
        if reservation := self.program.reservations.get(address.region):
            offset = self.first_reserved + reservation.offset + address.offset
            return self.linkage.add(register, self.linkage.stack_pointer, offset)
        place = self.keeping.places[self.program.arguments[address.region]]
        if place.region == KEPT:
            return self.linkage.add(register, place.offset // 8, address.offset)
        return self._get(register, place) + self.linkage.add(register, register, address.offset)

    def _get(self, register: int, place: Address) -> list[Form]:
        if place.region == KEPT:
            return self.linkage.add(register, place.offset // 8, 0)
        above = self.stack_bytes if place.region == INCOMING else 0
        return self.linkage.load_slot(register, above + place.offset)

    def _put(self, place: Address, register: int) -> list[Form]:
        if place.region == KEPT:
            return self.linkage.add(place.offset // 8, register, 0)
        return self.linkage.store_slot(register, place.offset)

    def _describe(self, value: Value) -> str:
        if not (address := value.points_to):
            return value.name
        region = address.region
        storage = self.program.reservations.get(region) or self.program.constants.get(region)
        name = storage.name if storage else region
        return (
            f"{name} {'-' if address.offset < 0 else '+'} {abs(address.offset)}"
            if address.offset
            else name
        )

    def _heading(self, barrier: Instruction) -> None:
        if barrier.note:
            self.code.append(barrier.derive(Form("", "", encoded=()), (), ()))

    def _add(
        self, groups: Sequence[tuple[list[Form], str]], step: str = "", *, is_timed: bool = True
    ) -> None:
        """Append instructions that name their own registers. Each group has a comment."""
        classes, start = [], self.code_bytes
        for forms, note in groups:
            for index, form in enumerate(forms):
                comment = "" if index else note
                self.code.append(Instruction("link", (), (), step=step, note=comment, form=form))
                self.code_bytes += sum(form.sizes)
                classes += [form.timing] * len(form.sizes)
        if is_timed:
            cycles, size = self._reading(tuple(classes)), self.code_bytes - start
            self._spend(cycles, flash.streaming_stalls(size, cycles, self.core.wait_states))

    def _add_lines(self, lines: Sequence[FrameLine], step: str) -> None:
        texts = (line.text.replace("{", "{{").replace("}", "}}") for line in lines)
        forms = [Form(text, "", encoded=(line.size,)) for text, line in zip(texts, lines)]
        self._add([(forms, "")], step, is_timed=False)
        cycles = self._reading(tuple(name for line in lines for name in line.timings))
        size = sum(line.size for line in lines)
        self._spend(cycles, flash.streaming_stalls(size, cycles, self.core.wait_states))

    def _reading(self, classes: tuple[str, ...]) -> int:
        """Return the cycles of independent instructions."""
        if classes not in self._readings:
            self._readings[classes] = independent_cycles(classes, self.core)
        return self._readings[classes]
