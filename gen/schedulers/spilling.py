"""Makes code fit the registers, by Belady's rule: evict the value that is needed last.

Each stay of a value in a register becomes a value of its own, so the result is again in
single-assignment form. An input or a constant is fetched again instead of being spilled, unless
a store to an aliased output may have overwritten it.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, islice

from limbforge.gen.ir.program import (
    CACHE,
    INCOMING,
    STACK,
    TABLE,
    Address,
    ConstantData,
    Form,
    Instruction,
    Kind,
    Program,
    Value,
)
from limbforge.gen.schedulers.dependencies import cells_read, cells_written
from limbforge.gen.targets.target import Isa, RegisterFile

NEVER = 1 << 30
LOOKAHEAD = 48  # how many uses of a buffer to inspect when judging its pointer
CLEAN_BIAS = 1.5  # evicting a value that is already in memory saves a store


@dataclass(frozen=True)
class SpillPolicy:
    inline_constants: bool = False
    use_cache: bool = False  # spill to floating-point registers while there are any
    reserve: int = 0  # core registers left over for the scheduler


@dataclass
class Fitted:
    """Code that fits the registers. A load or store through a pointer has it as its last input."""

    code: list[Instruction]
    incoming: dict[Value, int]  # the arguments that arrive in registers
    table: list[Value]  # constants, in address order
    spill_bytes: int  # where its spill slots end
    pool: ConstantData | None = None  # the table, if it lies in the code section
    constants: dict[str, ConstantData] = field(default_factory=dict)  # read-only data, by label
    fixed: Mapping[Value, int] = field(default_factory=dict)  # values that use kept registers
    is_private: bool = False  # as its program


@dataclass(frozen=True)
class Surroundings:
    """What a block finds when it starts."""

    arriving: Mapping[Value, int]  # values in registers
    homes: Mapping[Value, Address]  # values that wait in a slot or in a callee-saved register
    occupied: frozenset[int] = frozenset()  # core registers that it must leave alone
    on_stack: Mapping[str, int] = field(default_factory=dict)  # regions, by their offset from sp
    first_slot: int = 0  # where its spill slots start

    @staticmethod
    def on_entry(program: Program, isa: Isa) -> Surroundings:
        arguments, size = list(program.arguments.values()), isa.word_bytes
        in_registers = arguments[: isa.argument_registers]
        stacked = arguments[isa.argument_registers :]
        return Surroundings(
            {**{argument: n for n, argument in enumerate(in_registers)}, **program.held},
            {argument: Address(INCOMING, i * size, size) for i, argument in enumerate(stacked)},
        )


# Stands for the instructions that make a pointer, until the layout of memory is known.
POINTER = Form("point {o0}", "alu")


def fit(
    program: Program,
    isa: Isa,
    files: Mapping[Kind, RegisterFile],
    policy: SpillPolicy,
    surroundings: Surroundings,
) -> Fitted:
    """`program` is a single block."""
    return _Spiller(program, isa, files, policy, surroundings).run()


class _Slots:
    """Spill slots, each free again after its tenant's last use."""

    def __init__(self, word_bytes: int, cache_slots: int, first_slot: int) -> None:
        self.sizes = {Kind.WORD: word_bytes, Kind.PAIR: 8, Kind.WIDE: 16}
        self.stack_bytes = first_slot
        self._free_after: defaultdict[Kind, dict[Address, int]] = defaultdict(dict)
        self._free_after[Kind.WORD] = {Address(CACHE, 4 * i, 4): -2 for i in range(cache_slots)}

    def take(self, kind: Kind, start: int, end: int) -> Address:
        slots, size = self._free_after[kind], self.sizes[kind]
        slot = next((slot for slot, after in slots.items() if after < start), None)
        if slot is None:
            slot = Address(STACK, self.stack_bytes + -self.stack_bytes % size, size)
            self.stack_bytes = slot.offset + size
        slots[slot] = end
        return slot


class _Spiller:
    def __init__(
        self,
        program: Program,
        isa: Isa,
        files: Mapping[Kind, RegisterFile],
        policy: SpillPolicy,
        surroundings: Surroundings,
    ) -> None:
        self.program, self.isa, self.files, self.policy = program, isa, files, policy
        self.surroundings = surroundings
        cache_slots = isa.cache_slots if policy.use_cache else 0
        self.slots = _Slots(isa.word_bytes, cache_slots, surroundings.first_slot)
        self.pointers = {**program.pointers, TABLE: Value(Kind.WORD, name="constants")}
        self.resident: dict[RegisterFile, dict[Value, Value]] = {f: {} for f in files.values()}
        self.capacity = {file: len(file.registers) for file in files.values()}
        self.capacity[files[Kind.WORD]] -= policy.reserve
        self.homes: dict[Value, Address] = {}  # where a value can be fetched from right now
        self.table: list[Value] = []
        self.table_bytes = 0
        # A value's latest copy, when it was made, and the list to which a spill of it is added.
        self.latest: dict[Value, tuple[Value, int, list[Instruction]]] = {}
        self.groups: list[list[Instruction]] = [[]]
        self.now = -1
        self.current = Instruction("entry", (), ())
        self.pinned: set[Value] = set()
        self.uses: defaultdict[Value, deque[int]] = defaultdict(deque)
        self.accesses: defaultdict[str, deque[tuple[int, Value | None]]] = defaultdict(deque)
        self.tenants: defaultdict[tuple[str, int], list[Value]] = defaultdict(list)
        self.first_uses: dict[Value, int] = {}
        # For each value: its instruction, which output it is, and which of its kind in its step.
        self.makers: dict[Value, tuple[Instruction, int, int]] = {}
        self._survey()
        for region in self.accesses:
            storage = program.reservations.get(region) or program.constants.get(region)
            if storage and region not in surroundings.on_stack:
                start = Address(region, 0, 0)
                self.pointers[region] = Value(Kind.WORD, name=storage.name, points_to=start)
        self.regions = {pointer: region for region, pointer in self.pointers.items()}

    def _survey(self) -> None:
        """Find when each value, and each pointer, is or may be needed."""
        in_table: dict[Value, bool] = {}
        counts: defaultdict[tuple[str, str], int] = defaultdict(int)
        for at, ins in enumerate(self.program.code):
            sort = ins.step, ins.op
            for index, value in enumerate(ins.outs):
                self.makers[value] = ins, index, counts[sort]
            counts[sort] += 1
            if ins.address:
                self.accesses[ins.address.region].append((at, None))
            for value in ins.ins:
                if value in self.surroundings.homes:
                    self.uses[value].append(at)
                    continue
                if value not in self.uses and value.home:
                    self.homes[value] = value.home
                    for cell in cells_read(value.home):
                        self.tenants[cell].append(value)
                elif value not in self.uses and value.const is not None:
                    self.first_uses[value] = at
                    in_table[value] = not self.isa.constant(value, self.policy.inline_constants)
                self.uses[value].append(at)
                if value.home or in_table.get(value):
                    self.accesses[value.home.region if value.home else TABLE].append((at, value))
        # Wide entries first, so that each is aligned.
        for value in sorted(filter(in_table.get, in_table), key=lambda v: -v.kind):
            size = self.slots.sizes[value.kind]
            self.homes[value] = Address(TABLE, self.table_bytes, size)
            self.table.append(Value(value.kind, const=value.const, name=self._name(value)))
            self.table_bytes += size

    def run(self) -> Fitted:
        arriving, homes = self.surroundings.arriving, self.surroundings.homes
        incoming = {self._arrive(v): n for v, n in arriving.items() if self._last_use(v) >= 0}
        self.homes |= homes
        if self.table:
            self._make_room(Kind.WORD)
            self._define(self.pointers[TABLE], POINTER, "table", [])
        for at, ins in enumerate(self.program.code):
            self.now, self.current = at, ins
            self._step(ins)
        code = [ins for group in self.groups for ins in group]
        spill_bytes, is_private = self.slots.stack_bytes, self.program.is_private
        return Fitted(code, incoming, self.table, spill_bytes, is_private=is_private)

    def _step(self, ins: Instruction) -> None:
        if ins.address:
            self._rescue_inputs(ins.address)
        self.pinned = set(ins.ins)
        tied = [index for _, index in ins.form.tied] if ins.form else []
        for value in ins.ins:
            self.uses[value].popleft()
        copies = [None if i in tied else self._fetch(v) for i, v in enumerate(ins.ins)]
        consumed = []
        for i in tied:
            value = ins.ins[i]
            if self._last_use(value) >= 0 or value in (ins.ins[j] for j in tied if j > i):
                value = self._duplicate(value)
            copies[i] = self._fetch(value)
            consumed.append(value)
        inputs = [copy for copy in copies if copy]
        if ins.address:
            inputs += self._base(ins.address)

        self.pinned = set()
        for value in (*ins.ins, *consumed):
            # A zero is as cheap to make as to copy, so it stays only through a run of stores.
            is_spent_zero = value.const == 0 and not (ins.address and self._is_stored_next(value))
            if self._last_use(value) < 0 or value in consumed or is_spent_zero:
                self.resident[self.files[value.kind]].pop(value, None)
        outs = []
        self.groups.append([])
        for value in ins.outs:
            self._make_room(value.kind)
            outs.append(self._arrive(value))
            self.pinned.add(value)
        assert ins.form
        fitted = ins.derive(ins.form, outs, inputs, *ins.immediates)
        fitted.address = ins.address and self._located(ins.address)
        self.groups[-1].append(fitted)
        for value in ins.outs:
            if self._last_use(value) < 0:
                del self.resident[self.files[value.kind]][value]

    def _is_stored_next(self, value: Value) -> bool:
        uses = self.uses[value]
        return bool(uses and uses[0] == self.now + 1 and self.program.code[uses[0]].address)

    def _rescue_inputs(self, store: Address) -> None:
        """Read now whatever this store may overwrite, if it is still needed and was never read."""
        for cell in cells_written(store, self.program.overlaps):
            for value in self.tenants.pop(cell, ()):
                if self.uses[value] and value not in self.latest:
                    self.pinned = set(self.current.ins)
                    self._fetch(value)
                if self.homes.get(value) is value.home:
                    del self.homes[value]

    def _duplicate(self, value: Value) -> Value:
        """Return a copy that a tied instruction may destroy."""
        twin = Value(value.kind, const=value.const, name=self._name(value))
        self.pinned.add(twin)
        held = self.resident[self.files[value.kind]].get(value)
        if held and value.const != 0:
            self._make_room(value.kind)
            self._define(twin, self.isa.move(value.kind), "move", [held])
        else:
            self._load(value, twin)
        return twin

    def _fetch(self, value: Value) -> Value:
        self.pinned.add(value)
        return self.resident[self.files[value.kind]].get(value) or self._load(value, value)

    def _load(self, value: Value, into: Value) -> Value:
        if value.const is not None and value not in self.homes:
            selected = self.isa.constant(value, self.policy.inline_constants)
            assert selected
            self._make_room(value.kind)
            return self._define(into, selected[0], "constant", [], *selected[1])
        if value.points_to:
            self._make_room(value.kind)
            pointer = self._define(into, POINTER, "pointer", [])
            pointer.points_to = value.points_to
            return pointer
        address = self._located(self.homes.get(value) or self._spill(value))
        was_pinned = set(self.pinned)
        base = self._base(address)
        self.pinned = was_pinned  # the load may overwrite its own pointer
        self._make_room(value.kind)
        return self._define(into, self.isa.load(value.kind, address), "load", base, address=address)

    def _located(self, address: Address) -> Address:
        start = self.surroundings.on_stack.get(address.region)
        if start is None:
            return address
        return address._replace(region=STACK, offset=start + address.offset)

    def _base(self, address: Address) -> list[Value]:
        pointer = self.pointers.get(address.region)
        return [self._fetch(pointer)] if pointer else []

    def _spill(self, value: Value) -> Address:
        """Go back and store a value just after it last entered a register."""
        assert value.kind is not Kind.FLAG, "two carry chains overlap"
        copy, when, group = self.latest[value]
        slot = self.slots.take(value.kind, when, max(self._last_use(value), self.now))
        step, form = group[0].step if group else "", self.isa.store(value.kind, slot)
        group.append(
            Instruction("spill", (), (copy,), (), slot, step, self._name(value), form=form)
        )
        self.homes[value] = slot
        return slot

    def _define(
        self,
        value: Value,
        form: Form,
        op: str,
        ins: Sequence[Value],
        *immediates: int,
        address: Address | None = None,
    ) -> Value:
        self.groups.append([])
        copy = self._arrive(value)
        self.groups[-1].append(
            Instruction(
                op,
                (copy,),
                tuple(ins),
                immediates,
                address,
                self.current.step,
                self._name(value),
                form=form,
            )
        )
        return copy

    def _name(self, value: Value) -> str:
        """Return what the listing calls a value. One that has no name is named for its origin."""
        if value.name or value.const == 0:
            return value.name
        if value.const is not None:
            user = self.program.code[self.first_uses[value]]
            if user.op == "keep":
                return user.note
            role = "mask" if user.op in ("and", "vand") else "constant"
            return f"{role} for {user.step or user.op}"
        if value not in self.makers:
            return "a word from an earlier block"
        maker, index, count = self.makers[value]
        if maker.note:
            halves = [out for out in maker.outs if out.kind is not Kind.FLAG][1:]
            return f"{('low', 'high')[index]} half of {maker.note}" if halves else maker.note
        return f"{maker.op} {count} of {maker.step}" if maker.step else f"{maker.op} {count}"

    def _arrive(self, value: Value) -> Value:
        copy = Value(value.kind, value.max, name=value.name)
        self.resident[self.files[value.kind]][value] = copy
        self.latest[value] = copy, self.now, self.groups[-1]
        return copy

    def _make_room(self, kind: Kind) -> None:
        file = self.files[kind]
        resident = self.resident[file]
        if len(resident) >= self.capacity[file]:
            del resident[max(filterfalse(self.pinned.__contains__, resident), key=self._distance)]

    def _distance(self, value: Value) -> float:
        uses = self.uses[value]
        next_use = uses[0] if uses else NEVER
        if value in self.regions:
            next_use = min(next_use, next(self._pointer_uses(value), NEVER))
        is_clean = value in self.homes or value.const is not None or value.points_to
        return (next_use - self.now) * (CLEAN_BIAS if is_clean else 1)

    def _pointer_uses(self, pointer: Value) -> Iterator[int]:
        accesses = self.accesses[self.regions[pointer]]
        while accesses and accesses[0][0] < self.now:
            accesses.popleft()
        for at, value in islice(accesses, LOOKAHEAD):
            if value is None or value not in self.resident[self.files[value.kind]]:
                yield at
        if len(accesses) > LOOKAHEAD:
            yield accesses[LOOKAHEAD][0]

    def _last_use(self, value: Value) -> int:
        """Return when a value may be needed for the last time; -1 if it no longer is."""
        uses = self.uses[value]
        if value in self.regions and (accesses := self.accesses[self.regions[value]]):
            access = accesses[-1][0] if accesses[-1][0] >= self.now else -1
            return max(access, uses[-1] if uses else -1)
        return uses[-1] if uses else -1
