"""The private calling convention, as two rewritings of the IR: of a kernel, and of its callers.

A private copy of a kernel saves no register; a formula that calls it saves them all, once. Where an
element fits the *held* registers, the copy also takes its first operand there and leaves its result
there. The caller fetches the operand, unless the call before has just left it, and puts the result
in memory only if something will read it there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from limbforge.gen.ir.program import Address, Callee, Instruction, Kind, Program, Transfer, Value


class Holding(NamedTuple):
    """The arguments of a kernel that travel in registers."""

    registers: tuple[int, ...]
    operand: str
    result: str


def can_hold(kernel: Program, holding: Holding, word_bytes: int) -> bool:
    """Does it touch those two arguments only a whole word at a time, and write all the result?"""
    written = set()
    for ins in kernel.code:
        accesses = [(value, value.home) for value in ins.ins]
        accesses += [(ins.ins[0], ins.address)] if ins.address else []
        for value, place in accesses:
            if place and place.region in (holding.operand, holding.result):
                if value.kind is not Kind.WORD or place.size != word_bytes:
                    return False
                written |= {place.offset} if place.region == holding.result else set()
    return len(written) == len(holding.registers)


def private_kernel(kernel: Program, holding: Holding | None) -> Program:
    """Return a kernel of one block under the private convention."""
    if holding is None:
        return replace(kernel, is_private=True)
    words: dict[int, Value] = {}  # of the operand, by their register
    results: dict[int, Value] = {}

    def register(place: Address) -> int:
        return holding.registers[place.offset // place.size]

    def arriving(value: Value) -> Value:
        if value.home and value.home.region == holding.operand:
            return words.setdefault(register(value.home), replace(value, home=None))
        return value

    code = []
    for ins in kernel.code:
        ins = replace(ins, ins=tuple(map(arriving, ins.ins)))
        if ins.op == "mul_add2" and ins.ins[3] in words.values():
            # The low word replaces the first addend, so a sum then stays in its operand's place.
            x, y, first, second = ins.ins
            ins.ins = x, y, second, first
        if ins.address and ins.address.region == holding.result:
            results[register(ins.address)] = ins.ins[0]
        else:
            code.append(ins)
    note = f"{holding.result} goes back in registers"
    code.append(Instruction("result", (), (*results.values(),), (*results,), note=note))
    gone = (holding.operand, holding.result)
    return replace(
        kernel,
        arguments={name: value for name, value in kernel.arguments.items() if name not in gone},
        code=code,
        overlaps=frozenset(each for each in kernel.overlaps if not {*each[:2]} & {*gone}),
        is_private=True,
        held={value: number for number, value in words.items()},
    )


@dataclass(frozen=True)
class PrivateCallee:
    """What a caller must know of a private copy. Positions are those in the kernel's own call."""

    callee: Callee
    registers: tuple[int, ...] = ()  # none, if all its arguments stay in memory
    result: int = 0
    operands: tuple[int, ...] = ()  # the one that it holds; then any that may change places with it


def with_private_calls(
    program: Program, copies: Mapping[str, PrivateCallee], outputs: Mapping[str, Sequence[int]]
) -> Program:
    """Both mappings go by the labels that it calls. `outputs` are the arguments only written."""
    rewriting = _Rewriting(program, copies, outputs)
    rewriting.forward(rewriting.items, held=None)
    everything = dict.fromkeys(program.arguments, -1)
    rewriting.needed_before(rewriting.items, everything, drops=True)
    return replace(program, code=rewriting.code)


class _LoopItem(NamedTuple):
    start: Instruction
    body: list[_Item]
    end: Instruction


class _BlockItem(NamedTuple):
    """Code between barriers. It may use any register."""

    reads: list[Address]


_Item = Instruction | _LoopItem | _BlockItem  # an instruction here is a call
_Bytes = Mapping[str, int]  # for each region, a bit for each byte


class _Rewriting:
    """It edits copies of the program's barriers."""

    def __init__(
        self,
        program: Program,
        copies: Mapping[str, PrivateCallee],
        outputs: Mapping[str, Sequence[int]],
    ) -> None:
        self.code: list[Instruction] = []
        self.items: list[_Item] = []
        self.copies: dict[Instruction, PrivateCallee] = {}
        self.written: dict[Instruction, list[Value]] = {}  # the pointers to each call's outputs
        loads: dict[int, list[Address]] = {}
        for value in (value for ins in program.code for value in ins.ins):
            if value.home:
                loads.setdefault(value.block, []).append(value.home)
        open_loops: list[tuple[Instruction, list[_Item]]] = []
        for index, (code, original) in enumerate(program.blocks()):
            self.code += code
            if code or index in loads:
                self.items.append(_BlockItem(loads.get(index, [])))
            if original is None:
                break
            self.code.append(barrier := replace(original))
            if barrier.callee:
                self.items.append(barrier)
                self.written[barrier] = [barrier.ins[at] for at in outputs[barrier.callee.label]]
                if copy := copies.get(barrier.callee.label):
                    barrier.callee, self.copies[barrier] = copy.callee, copy
            elif barrier.op == "loop":
                open_loops.append((barrier, self.items))
                self.items = []
            elif barrier.op == "end_loop":
                (start, outer), body = open_loops.pop(), self.items
                self.items = [*outer, _LoopItem(start, body, barrier)]

    def forward(self, items: Sequence[_Item], held: Address | None) -> None:
        """Give each call its transfers. `held` is the place whose contents the registers have."""
        for item in items:
            left = self._left_by(item)
            if isinstance(item, _LoopItem):
                self._carry(item, held, left)
            elif isinstance(item, Instruction) and left:
                self._hold(item, held)
            held = left.put.points_to if left and left.put else None

    def _left_by(self, item: _Item) -> Transfer | None:
        """Return the registers in which the item leaves a result, and where that belongs."""
        if isinstance(item, _LoopItem):
            return self._left_by(item.body[-1]) if item.body else None
        copy = self.copies.get(item) if isinstance(item, Instruction) else None
        if isinstance(item, Instruction) and copy and copy.registers:
            return Transfer(copy.registers, None, item.ins[copy.result])
        return None

    def _can_start_from(self, item: _Item, place: Address | None) -> bool:
        if isinstance(item, _LoopItem):
            left = self._left_by(item)
            is_carried = bool(left and left.put and left.put.points_to == place)
            return is_carried and self._can_start_from(item.body[0], place)
        if isinstance(item, _BlockItem) or item not in self.copies:
            return False
        return any(item.ins[at].points_to == place for at in self.copies[item].operands)

    def _carry(self, loop: _LoopItem, held: Address | None, left: Transfer | None) -> None:
        """A pass that starts from the result of the pass before finds it in the registers."""
        pointer = left.put if left else None
        place = pointer.points_to if pointer else None
        is_carried = place is not None and self._can_start_from(loop, place)
        if left and is_carried and held != place:
            loop.start.transfer = Transfer(left.registers, pointer, None)
        loop.end.transfer = left
        self.forward(loop.body, place if is_carried else None)

    def _hold(self, call: Instruction, held: Address | None) -> None:
        copy, passed = self.copies[call], list(call.ins)
        first = copy.operands[0]
        chosen = next((at for at in copy.operands if passed[at].points_to == held), first)
        passed[first], passed[chosen] = passed[chosen], passed[first]
        fetch = None if passed[first].points_to == held else passed[first]
        call.transfer = Transfer(copy.registers, fetch, passed[copy.result])
        call.ins = tuple(each for at, each in enumerate(passed) if at not in (first, copy.result))
        self.written[call] = []

    def needed_before(self, items: Sequence[_Item], needed: _Bytes, *, drops: bool) -> _Bytes:
        """Follow the bytes that will be read, backwards. With `drops`, omit needless puts."""
        for item in reversed(items):
            if isinstance(item, _BlockItem):
                needed = _with(needed, item.reads)
            elif isinstance(item, _LoopItem):
                needed = self._needed_before_loop(item, needed, drops=drops)
            else:
                needed = self._needed_before_put(item, needed, drops=drops)
                needed = _without(needed, _places(self.written[item]))
                read = [value for value in item.ins if value not in self.written[item]]
                needed = _with(needed, _places([*read, item.transfer and item.transfer.fetch]))
        return needed

    def _needed_before_loop(self, loop: _LoopItem, needed: _Bytes, *, drops: bool) -> _Bytes:
        on_leaving = self._needed_before_put(loop.end, needed, drops=drops)
        again = self.needed_before(loop.body, on_leaving, drops=False)
        either = {key: again.get(key, 0) | on_leaving.get(key, 0) for key in (*again, *on_leaving)}
        needed = self.needed_before(loop.body, either, drops=drops)
        if drops and loop.end.transfer and _puts_last(loop.body):
            loop.end.transfer = None
        return _with(needed, _places([loop.start.transfer and loop.start.transfer.fetch]))

    def _needed_before_put(self, barrier: Instruction, needed: _Bytes, *, drops: bool) -> _Bytes:
        transfer = barrier.transfer
        for place in _places([transfer and transfer.put]):
            if drops and transfer and not needed.get(place.region, 0) & _mask(place):
                barrier.transfer = transfer._replace(put=None)
            needed = _without(needed, [place])
        return needed


def _puts_last(items: Sequence[_Item]) -> bool:
    """Is the result that they leave in the registers in memory too?"""
    last = items[-1]
    if isinstance(last, _LoopItem):
        return bool(last.end.transfer and last.end.transfer.put) or _puts_last(last.body)
    return isinstance(last, Instruction) and bool(last.transfer and last.transfer.put)


def _places(pointers: Sequence[Value | None]) -> Iterator[Address]:
    return (each.points_to for each in pointers if each and each.points_to)


def _mask(place: Address) -> int:
    return ((1 << place.size) - 1) << place.offset


def _with(known: _Bytes, places: Iterable[Address]) -> _Bytes:
    result = dict(known)
    for place in places:
        result[place.region] = result.get(place.region, 0) | _mask(place)
    return result


def _without(known: _Bytes, places: Iterable[Address]) -> _Bytes:
    result = dict(known)
    for place in places:
        result[place.region] = result.get(place.region, 0) & ~_mask(place)
    return result
