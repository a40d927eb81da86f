"""Finds a place for each value that outlives its block: a callee-saved register, or a slot.

Time counts in half blocks: block i runs at 2i and the barrier that ends it at 2i + 1. Registers go
to the values that are used most; slots are shared by a linear scan (Poletto and Sarkar, 1999).
"""

from __future__ import annotations

import heapq
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from limbforge.gen.ir.program import KEPT, STACK, Address, Instruction, Kind, Program, Value
from limbforge.gen.schedulers.spilling import Surroundings
from limbforge.gen.targets.target import Isa

ENTRY = -1
WORTH_A_REGISTER = 3  # fewer uses do not repay saving and restoring one
CROWDED = 24  # a block that computes so many values may want every register for itself


@dataclass(eq=False)
class _Life:
    value: Value
    start: int
    end: int
    uses: int = 0  # at run time, after its own block
    is_used_by_a_block: bool = False
    is_variable: bool = False


class Keeping:
    def __init__(self, program: Program, isa: Isa, first_slot: int) -> None:
        self.program, self.isa = program, isa
        self.entry = Surroundings.on_entry(program, isa)
        unsaved = {n for ins in program.code if ins.callee for n in ins.callee.unsaved_words}
        self._keepers = [number for number in isa.linkage.keepers if number not in unsaved]
        self._pointers = program.pointers
        self.counters: dict[Instruction, Value] = {}  # for each loop's start
        self.places: dict[Value, Address] = {}
        self.end_of_slots = first_slot
        self._made_in_block: dict[int, list[Value]] = {}
        self._tenancies: dict[int, list[tuple[int, int]]] = {
            n: [] for n in (*range(isa.argument_registers), *isa.linkage.keepers)
        }
        lives = [life for life in self._lives() if life.uses]
        for life in lives:
            assert life.value.kind is not Kind.FLAG, "a carry chain crosses a barrier"
            if life.start % 2 == 0 and not life.is_variable:
                self._made_in_block.setdefault(life.start // 2, []).append(life.value)
        self._give_registers(lives)
        self._give_slots([life for life in lives if life.value not in self.places])

    @property
    def registers(self) -> set[int]:
        return {number for number, tenancies in self._tenancies.items() if tenancies}

    def made_in(self, block: int) -> list[Value]:
        """Return the values that a block must put in their places."""
        return self._made_in_block.get(block, [])

    def occupied(self, block: int) -> frozenset[int]:
        time = 2 * block
        return frozenset(n for n in self._tenancies if not self._is_free(n, time, time))

    def needs(self, code: list[Instruction], block: int) -> Iterator[Value]:
        """Yield what a block reads, with the pointers through which it loads and stores."""
        for ins in code:
            places = [ins.address]
            for value in ins.ins:
                yield value
                places.append(value.home if value.block == block else None)
            for place in places:
                if place and place.region in self._pointers:
                    yield self._pointers[place.region]

    def _lives(self) -> list[_Life]:
        lives = {value: _Life(value, ENTRY, ENTRY) for value in self.program.arguments.values()}
        # Each open loop: when it started, its passes in all, and the older values that it reads.
        loops: list[tuple[int, int, set[_Life]]] = [(ENTRY - 1, 1, set())]
        loaded: dict[int, list[Value]] = {}
        for value in dict.fromkeys(v for ins in self.program.code for v in ins.ins if v.home):
            lives[value] = _Life(value, 2 * value.block, 2 * value.block)
            loaded.setdefault(value.block, []).append(value)

        def use(value: Value, time: int) -> None:
            life = lives.get(value)
            if life is None or life.start == time:
                return
            arrives = life.start == time - 1 and time % 2 == 0 and value not in self.entry.homes
            if (
                arrives and not life.is_variable
            ):  # an argument or a call's result is still in its register
                return
            life.end = max(life.end, time)
            life.uses += loops[-1][1]
            life.is_used_by_a_block |= time % 2 == 0
            outermost = next((loop for loop in loops[1:] if loop[0] >= life.start), None)
            if outermost:
                outermost[2].add(life)

        for block, (code, barrier) in enumerate(self.program.blocks()):
            now = 2 * block
            lives |= {value: _Life(value, now, now) for ins in code for value in ins.outs}
            for variable in (ins.variable for ins in code if ins.variable):
                lives.setdefault(variable, _Life(variable, now, now, uses=1)).is_variable = True
                use(variable, now)
            reads = Instruction("read", (), tuple(loaded.get(block, ())))
            for value in dict.fromkeys(self.needs([*code, reads], block)):
                use(value, now)
            if barrier is None:
                break
            now += 1
            _, fetch, put = barrier.transfer or (None, None, None)
            for value in filter(None, (*barrier.ins, fetch)):
                use(self.source(value), now)
            lives |= {value: _Life(value, now, now) for value in barrier.outs}
            if barrier.op == "loop":
                counter = self.counters[barrier] = Value(Kind.WORD, name="passes left")
                passes = loops[-1][1] * barrier.immediates[0]
                lives[counter] = _Life(counter, now, now, uses=2 * passes)
                loops.append((now, passes, {lives[counter]}))
            elif barrier.op == "end_loop":
                for life in loops.pop()[2]:  # the next pass reads them again
                    life.end = now
            if put:  # just after the barrier, so its pointer must outlive a call
                use(self.source(put), now + 1)
        return list(lives.values())

    def _give_registers(self, lives: list[_Life]) -> None:
        crowded = [
            2 * block
            for block, (code, _) in enumerate(self.program.blocks())
            if sum(len(ins.outs) for ins in code) > CROWDED
        ]
        blocks = enumerate(self.program.blocks())
        calls = {2 * block + 1: end for block, (_, end) in blocks if end and end.callee}
        words = [
            life
            for life in sorted(lives, key=lambda life: -life.uses)
            if life.value.kind is Kind.WORD
            and bisect_left(crowded, life.start) == bisect_left(crowded, life.end + 1)
        ]
        times = list(calls)
        for life in words:
            meets_no_call = bisect_left(times, life.start + 1) == bisect_left(times, life.end)
            number = self._argument_register(life, calls.get(life.end)) if meets_no_call else None
            if number is not None and self._is_free(number, life.start, life.end):
                insort(self._tenancies[number], (life.start, life.end))
                self.places[life.value] = Address(KEPT, 8 * number, self.isa.word_bytes)
        with_code = [2 * block for block, (code, _) in enumerate(self.program.blocks()) if code]
        self._busy_times = {
            number: [time for time in with_code if not self._is_free(number, time, time)]
            for number in range(self.isa.argument_registers)
        }
        for life in words:
            for number in () if life.value in self.places else self._keepers_for(life):
                tenancies = self._tenancies[number]
                is_worth_it = tenancies or life.uses >= WORTH_A_REGISTER
                if is_worth_it and self._is_free(number, life.start, life.end):
                    insort(tenancies, (life.start, life.end))
                    self.places[life.value] = Address(KEPT, 8 * number, self.isa.word_bytes)
                    break

    def _argument_register(self, life: _Life, call: Instruction | None) -> int | None:
        """Return the register in which a value came, or will leave, if it can stay there.

        A call sets its registers from the last down, so none may be a source for an earlier one.
        """
        targets = [
            index
            for index, value in enumerate(call.ins if call else ())
            if self.source(value) is life.value
        ]
        if life.start == ENTRY:
            number = self.entry.arriving.get(life.value)
            return number if number is not None and all(number <= n for n in targets) else None
        # Arguments arrive in the first block, and results in register 0.
        is_clear = life.start > 0 and targets and 0 < targets[0] < self.isa.argument_registers
        return targets[0] if is_clear else None

    def source(self, value: Value) -> Value:
        """Return the argument that a pointer is made from; else the value itself."""
        region = value.points_to.region if value.points_to else ""
        return self.program.arguments.get(region, value)

    def _keepers_for(self, life: _Life) -> Sequence[int]:
        """Leave one alone for each argument register that is taken, so that blocks have enough."""
        taken = sum(self._meets_a_block(n, life) for n in range(self.isa.argument_registers))
        return self._keepers[: max(len(self._keepers) - taken, 0)]

    def _meets_a_block(self, number: int, life: _Life) -> bool:
        """Is the register taken while any code of a block runs, during this life?"""
        times = self._busy_times[number]
        return bisect_left(times, life.start) < bisect_left(times, life.end + 1)

    def _is_free(self, number: int, start: int, end: int) -> bool:
        tenancies = self._tenancies[number]
        earlier = bisect_left(tenancies, (end + 1, ENTRY))
        return earlier == 0 or tenancies[earlier - 1][1] < start

    def _give_slots(self, lives: list[_Life]) -> None:
        let_until: dict[int, list[tuple[int, int]]] = {}
        for life in sorted(lives, key=lambda life: life.start):
            # Only a call's own instructions can reach the caller's stack past a frame of any size.
            if life.value in self.entry.homes and not life.is_used_by_a_block:
                self.places[life.value] = self.entry.homes[life.value]
                continue
            size = self.isa.value_bytes(life.value.kind)
            slots = let_until.setdefault(size, [])
            if slots and slots[0][0] < life.start:
                _, offset = heapq.heappop(slots)
            else:
                offset = self.end_of_slots + -self.end_of_slots % size
                self.end_of_slots = offset + size
            heapq.heappush(slots, (life.end, offset))
            self.places[life.value] = Address(STACK, offset, size)
