"""One symbolic call of a function, set up from its contract."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations

from limbforge.verify.contracts.homes import (
    BELOW_SP,
    CALLER_STACK,
    Aliasing,
    Home,
    InMemory,
    InRegisters,
)
from limbforge.verify.contracts.model import Argument, Function, Operands
from limbforge.verify.trusted.errors import Unproved
from limbforge.verify.trusted.loading.image import Image
from limbforge.verify.trusted.machine.core import Core, Hook
from limbforge.verify.trusted.machine.memory import STACK, Byte, Region
from limbforge.verify.trusted.machine.neon32 import Neon32
from limbforge.verify.trusted.machine.neon64 import Neon64
from limbforge.verify.trusted.machine.paths import follow_all
from limbforge.verify.trusted.terms import Node, Op, cone


def new_core(image: Image, thumb: bool) -> Core:
    return Neon64(image) if image.machine.is_64_bit else Neon32(image, thumb)


class Entry:
    """A processor on entry to a function, with every argument in its home.

    Buffers are distinct, but for those that `groups` lay over each other.
    """

    def __init__(self, image: Image, function: Function, groups: tuple[Aliasing, ...] = ()) -> None:
        self.image, self.function, self.symbol = image, function, image.symbols[function.symbol]
        self.core = new_core(image, self.symbol.thumb)
        self.core.tolerates_leaks = not function.constant_time
        self.graph = self.core.graph
        self.graph.address = self.symbol.address
        self._make_regions(groups)
        for buffer in function.buffers:
            self._put(buffer.home, self.graph.pointer(self.core.bits, buffer.name, 0))
        for stored in function.addresses:
            self._put(stored.home, self._address_of(stored.symbol))
        for argument in function.inputs:
            self._pass(argument)
        # Each argument's limbs on entry.
        self.inputs = {argument.name: self.limbs(argument) for argument in function.inputs}
        self._preserved_on_entry = self._preserved()

    @property
    def regions(self) -> Mapping[str, Region]:
        return self.core.memory.regions

    def _region(self, buffer: str) -> Region:
        return self.regions[STACK if buffer == CALLER_STACK else buffer]

    def _make_regions(self, groups: tuple[Aliasing, ...]) -> None:
        self.core.memory.stack.end = self.function.stacked_bytes
        shared: dict[str, tuple[dict[int, Byte], int]] = {}
        for group in groups:
            contents: dict[int, Byte] = {}
            shared |= {name: (contents, -offset) for name, offset in group}
        for buffer in self.function.buffers:
            contents, base = shared.get(buffer.name, ({}, 0))
            writable = bool(self.function.writable(buffer.name))
            region = Region(0, buffer.size, buffer.alignment, writable, contents, base)
            self.core.memory.regions[buffer.name] = region

    def _address_of(self, symbol: str) -> Node:
        return self.core.addresses.of_symbol(symbol)

    def _put(self, home: Home, value: Node) -> None:
        if isinstance(home, InMemory):
            self._region(home.buffer).put(home.offset, value)
        else:
            self.core.fill(home.numbers, value)

    def _pass(self, argument: Argument) -> None:
        kind, home = argument.type, argument.home
        indices = range(kind.limbs * kind.components)
        if isinstance(home, InRegisters):
            self._put(home, self.graph.join([self._input(argument, i) for i in indices]))
            return
        region = self._region(home.buffer)
        for index in indices:
            offset = home.offset + index * kind.limb_bytes
            # An input that shares this memory may have filled it already.
            if not any(region.base + offset + i in region.contents for i in range(kind.limb_bytes)):
                region.put(offset, self._input(argument, index))

    def _input(self, argument: Argument, index: int) -> Node:
        kind, width = argument.type, 8 * argument.type.limb_bytes
        if not kind.signed and kind.min == kind.max:
            return self.graph.constant(width, kind.digits(kind.min)[index % kind.limbs])
        low, high = kind.ranges[index % kind.limbs]
        if low == high:
            return self.graph.constant(width, low)
        return self.graph.input(width, argument.name, index)

    def limbs(self, argument: Argument) -> list[Node]:
        """What the argument's home holds now."""
        graph, home, size = self.graph, argument.home, argument.type.limb_bytes
        starts = range(0, argument.type.size, size)
        if isinstance(home, InRegisters):
            whole = graph.join([self.core.registers[number] for number in home.numbers])
            return [graph.field(whole, 8 * start, 8 * size) for start in starts]
        return [self._region(home.buffer).get(graph, home.offset + start, size) for start in starts]

    def _preserved(self) -> dict[str, Node]:
        return self.core.preserved() | {"sp": self.core.registers[self.core.stack_register]}

    def convention_faults(self) -> tuple[str, ...]:
        """Once the function has returned."""
        free, before = self.function.clobbers, self._preserved_on_entry
        reserved = [name for name in self.core.reserved_writes if name not in free]
        kept = {name: node for name, node in self._preserved().items() if name not in free}
        changed = [name for name, node in kept.items() if node is not before[name]]
        is_below_sp = self.core.memory.reaches_below_stack and BELOW_SP not in free
        return (
            *(f"{name} is written, but the platform reserves it" for name in reserved),
            *(f"{name} does not come back as it was" for name in changed),
            *(["it uses memory below sp"] if is_below_sp else []),
        )

    def check_writes(self) -> None:
        """A region is writable as a whole, but a structure may hold inputs beside its outputs."""
        for buffer in self.function.buffers:
            allowed = self.function.writable(buffer.name)
            for offset in self.regions[buffer.name].first_write:
                if not any(offset in stretch for stretch in allowed):
                    raise Unproved(f"it writes at offset {offset} of `{buffer.name}`, in no output")


class Call(Entry):
    """The same processor once the function has returned."""

    def __init__(
        self,
        image: Image,
        function: Function,
        groups: tuple[Aliasing, ...] = (),
        hooks: Mapping[int, Hook] | None = None,
    ) -> None:
        super().__init__(image, function, groups)
        self.core.hooks.update(hooks or {})
        follow_all(self.core, self.symbol.address)
        self.check_writes()
        self.outputs = {argument.name: self.limbs(argument) for argument in function.outputs}
        self.result = self.graph.field(self.core.registers[0], 0, 32)
        if function.returns_mask:  # negation is one to one, and takes 32 ones to 1
            self.result = self.graph.negate(self.result)
        self.convention = self.convention_faults()

    @property
    def input_limbs(self) -> list[Node]:
        return [limb for limbs in self.inputs.values() for limb in limbs]

    def leaves(self, operands: Operands) -> dict[Node, int]:
        """The value of each input node in a call with these arguments."""
        return {
            limb: operands[limb.data[0]][limb.data[1]] % (1 << limb.width)
            for limb in cone(self.input_limbs)
            if limb.op is Op.INPUT
        }

    def covers(self, group: Aliasing) -> bool:
        """Is a call with this group in one buffer merely a special case of this one?

        It is if no byte is touched through one name after it was written through another, and
        an output's bytes are not written through another name at all.
        """
        for (writer, at), (other, other_at) in permutations(group, 2):
            region = self.regions[other]
            is_output = any(argument.is_output for _, argument in self.function.held_in(other))
            for offset, when in self.regions[writer].first_write.items():
                byte = offset - at + other_at
                if region.last_access.get(byte, 0) > when or (is_output and 0 <= byte < region.end):
                    return False
        return True

    def aliasings_to_run(self) -> Iterator[tuple[Aliasing, ...]]:
        """Each set of disjoint groups that this call does not cover.

        Covered groups change nothing when added to such a set, as long as the order of accesses is
        the same in every run, which it is: no branch or address depends on data.
        """
        uncovered = [group for group in self.function.aliasing if not self.covers(group)]
        for count in range(1, len(uncovered) + 1):
            found = False
            for groups in combinations(uncovered, count):
                names = [name for group in groups for name, _ in group]
                if len(set(names)) == len(names):
                    found = True
                    yield groups
            if not found:
                return
