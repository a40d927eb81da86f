"""What the 32-bit and 64-bit processors share: fetching, control flow and calls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence

from limbforge.verify.trusted.errors import Leak, Unproved
from limbforge.verify.trusted.loading.image import Image
from limbforge.verify.trusted.loading.objects import Relocation, Section
from limbforge.verify.trusted.loading.relocations import RelocationUse
from limbforge.verify.trusted.machine.alu import Alu
from limbforge.verify.trusted.machine.decode import Unsupported, require
from limbforge.verify.trusted.machine.library import run_memory_function
from limbforge.verify.trusted.machine.memory import RETURN, STACK, Memory
from limbforge.verify.trusted.terms import Graph, Node, Op, to_signed

MAX_INSTRUCTIONS = 1_000_000

Hook = Callable[["Core"], None]

_NO_CODE = Section(0, b"", executable=False, writable=False)


class Core(Alu, ABC):
    """A processor whose registers hold terms. `pc` is an address in the verifier's own link."""

    def __init__(self, image: Image, thumb: bool = False) -> None:
        super().__init__(Memory(Graph(), image))
        graph, architecture = self.graph, image.machine.architecture
        self.image, self.architecture, self.addresses = image, architecture, self.memory.addresses
        self.bits = 8 * architecture.word_bytes
        self.argument_registers = architecture.argument_registers
        self.link_register = architecture.link_register
        self.stack_register = architecture.stack_register
        self.registers = [graph.unknown(self.bits) for _ in range(architecture.registers)]
        self.registers[self.link_register] = graph.pointer(self.bits, RETURN, 0)
        self.registers[self.stack_register] = graph.pointer(self.bits, STACK, 0)
        self.doubles = [graph.unknown(64) for _ in range(image.machine.doubles)]
        self.thumb = thumb
        self.block: list[str] = []  # the conditions that are left of an IT block
        self.pc = self.next_pc = 0
        self.section = _NO_CODE  # which is left only by a jump or a relocated branch
        self.relocation: Relocation | None = None  # of the running instruction, until it is used
        self.returned = False
        self.reserved_writes: set[str] = set()
        # By a function's address, what runs in place of its code. It ends with `return_from_call`.
        self.hooks: dict[int, Hook] = {}
        # If set, a run says nothing of constant time, and follows both ways of a branch on data.
        self.tolerates_leaks = False
        self._instructions_left = MAX_INSTRUCTIONS

    @property
    def doubles(self) -> list[Node]:
        """The halves of the vector registers."""
        self._are_doubles_fresh = False
        return self._doubles

    @doubles.setter
    def doubles(self, doubles: list[Node]) -> None:
        self._doubles, self._are_doubles_fresh = doubles, False

    @abstractmethod
    def execute(self) -> None:
        """Fetch and run the instruction at `pc`, and set `next_pc`."""

    def preserved(self) -> dict[str, Node]:
        """The contents of the registers that a function must give back."""
        architecture = self.architecture
        prefix, doubles = architecture.register_prefix, enumerate(architecture.preserved_doubles, 8)
        core = {f"{prefix}{n}": self.registers[n] for n in architecture.preserved_registers}
        return core | {f"d{number}": self.doubles[index] for number, index in doubles}

    # Running

    def run_one_way(self, address: int) -> None:
        self.pc = self.next_pc = address
        self.section, self.returned = self.image.unlinked_at(address) or _NO_CODE, False
        try:
            self.step()
            while not self.returned:
                self._instructions_left -= 1
                if self._instructions_left < 0:
                    raise Unproved(f"it has not returned after {MAX_INSTRUCTIONS:,} instructions")
                hook = self.hooks.get(self.next_pc)
                if hook and self.next_pc in self.section:
                    self._check_call(self.image.is_thumb(self.next_pc))
                    hook(self)
                else:
                    self.step()
        except Unproved as error:
            is_one_of_several = self.memory.decisions.assumed and not isinstance(error, Leak)
            where = "on one of the ways through it, " if is_one_of_several else ""
            raise type(error)(where + error.reason, self.pc, error.candidates) from None
        except (Unsupported, LookupError, ValueError):  # an operand that no pattern fits
            raise Unproved("the prover does not know this instruction", self.pc) from None

    def step(self) -> None:
        if self.next_pc not in self.section:
            self.section = self._fixed_section(self.next_pc)
        self.graph.address = self.pc = self.next_pc
        self.execute()
        if self.relocation:
            raise self._unknown_relocation(self.relocation)

    def _fixed_section(self, address: int) -> Section:
        section = self.image.section_at(address) if self.image.is_fixed else None
        if section is None:
            raise Unproved("it runs out of its section, into whatever the linker puts there")
        return section

    def fetch(self, size: int) -> bytes:
        section, offset = self.section, self.pc - self.section.address
        encoding = section.data[offset : offset + size]
        if len(encoding) < size or not section.executable or section.entry_size:
            raise Unproved("it runs outside the code")
        if section.writable:
            raise Unproved(f"it runs in section {section.name}, which is writable")
        self.next_pc, self.relocation = self.pc + size, None
        for at in range(offset, offset + size) if section.relocations else ():
            if relocation := section.relocations.get(at):
                if relocation.offset != offset or relocation.recipe.use in (
                    RelocationUse.WORD,
                    RelocationUse.UNKNOWN,
                ):
                    raise self._unknown_relocation(relocation)
                self.relocation = relocation
        return encoding

    @staticmethod
    def _unknown_relocation(relocation: Relocation) -> Unproved:
        name = relocation.symbol.name
        return Unproved(f"the prover does not know how the linker puts `{name}` in here")

    def take_relocation(self, use: RelocationUse) -> Relocation | None:
        """The running instruction's, if it is of this kind. One that is left ends the proof."""
        relocation = self.relocation
        if relocation is None or relocation.recipe.use is not use:
            return None
        require(relocation.recipe.size == self.next_pc - self.pc)
        self.relocation = None
        return relocation

    # Addresses

    def offset(self, address: Node, offset: int) -> Node:
        return self.graph.sum(self.bits, ((1, address),), offset) if offset else address

    def code_address(self, address: int) -> Node:
        """A place in the running section, wherever that is linked."""
        return self.addresses.in_section(self.section, address - self.section.address)

    def with_halfword(self, old: Node, relocation: Relocation, immediate: int) -> Node:
        """`old` with 16 bits of a relocated value. All the pieces of one value join up again."""
        graph, first = self.graph, relocation.recipe.first_bit
        value = self.addresses.value(self.section, relocation, to_signed(immediate, 16))
        pieces = range(0, old.width, 16)
        return graph.join([graph.field(value if at == first else old, at, 16) for at in pieces])

    # Control

    def decided(self, bit: Node) -> bool:
        return self.memory.decisions.decide(bit)

    def branch(self, offset: int, taken: Node | None = None) -> None:
        relocation = self.take_relocation(RelocationUse.BRANCH)
        if taken is not None and not self.decided(taken):
            return
        if relocation is None:
            self.next_pc = (self.pc + offset) % (1 << self.bits)
        else:
            self._branch_to_symbol(relocation, offset)

    def _branch_to_symbol(self, relocation: Relocation, offset: int) -> None:
        """The linker may put a veneer or a stub on the way, and switches state for a function."""
        symbol, architecture = relocation.symbol, self.architecture
        target = self.addresses.target(relocation, offset)
        switches = symbol.is_function and symbol.thumb != self.thumb
        require(relocation.recipe.size == 4 or not switches)
        if symbol.is_exported and not self.image.machine.is_microcontroller:
            require(not offset and not relocation.addend)  # a stub has only one entry
            self.clobber(architecture.binding_registers)
            self.clobber_doubles(kept=architecture.argument_doubles)
        elif symbol.is_exported or switches or symbol.section is not self.section:
            self.clobber(architecture.veneer_registers)
        self.jump(target, sets_state=symbol.is_function)

    def jump(self, target: Node, sets_state: bool = True) -> None:
        """On the 32-bit targets the lowest bit chooses between Arm and Thumb, if `sets_state`."""
        require(not self.block)
        target = self.memory.settled(target)
        if target.op is Op.POINTER and target.data == (RETURN, 0):
            self.returned = True
            return
        extent, offset = self.addresses.locate(target) or (None, 0)
        if extent and extent.unknown:
            if not extent.unknown.is_memory_function or offset:
                raise Unproved(f"it calls {extent.label}, which {extent.unknown.doubt}")
            self._check_call(self.thumb)
            result = run_memory_function(self.memory, extent.unknown.name, self.registers[:3])
            self.return_from_call(3, result)
            return
        if extent is None or extent.section is None or not 0 <= offset < extent.size:
            raise Unproved("it jumps to an address that is neither in the code nor its caller's")
        self.section, self.next_pc = extent.section, extent.section.address + extent.start + offset
        if sets_state and self.bits == 32:
            self.thumb, self.next_pc = bool(self.next_pc & 1), self.next_pc & -2

    # Calls

    def _check_call(self, callee_is_thumb: bool) -> None:
        """`pc` stays at the call, which is where a fault is reported."""
        if self.thumb != callee_is_thumb or self.block:
            raise Unproved("it enters a function in the wrong instruction set state")
        if self.memory.stack.start % self.architecture.stack_alignment:
            raise Unproved("the stack is not aligned at this call")

    def argument(self, index: int) -> Node:
        """A word of the arguments of the function that is being entered."""
        beyond = index - self.argument_registers
        if beyond < 0:
            return self.registers[index]
        return self.memory.load(self._stacked_argument(beyond), self.bits // 8)

    def _stacked_argument(self, index: int) -> Node:
        return self.offset(self.registers[self.stack_register], index * self.bits // 8)

    def return_from_call(self, arguments: int, result: Node | None = None) -> None:
        """Forget all that a callee with so many words of arguments may change, and return.

        `result` goes into the low bits of the first register. Nothing is ever known of the stack
        below the stack pointer.
        """
        graph, architecture = self.graph, self.architecture
        for index in range(arguments - self.argument_registers):  # these belong to the callee
            self.memory.store(self._stacked_argument(index), graph.unknown(self.bits))
        back = self.registers[self.link_register]
        self.clobber((*architecture.scratch_registers, self.link_register))
        self.clobber_doubles()
        if result is not None:
            spare = self.bits - result.width
            self.registers[0] = graph.join([result, graph.unknown(spare)]) if spare else result
        self.jump(back)

    def clobber(self, registers: Iterable[int]) -> None:
        """Make these registers and the flags unknown."""
        for number in registers:
            self.registers[number] = self.graph.unknown(self.bits)
        self.forget_flags()

    def clobber_preserved(self, names: Container[str]) -> None:
        """Make those registers unknown that `preserved` calls by these names."""
        architecture = self.architecture
        prefix = architecture.register_prefix
        self.clobber(n for n in architecture.preserved_registers if f"{prefix}{n}" in names)
        for number, index in enumerate(architecture.preserved_doubles, 8):
            if f"d{number}" in names:
                self._doubles[index] = self.graph.unknown(64)

    def fill(self, registers: Sequence[int], value: Node) -> None:
        """Lay a value over these registers, lowest bits first. What it leaves over is unknown."""
        graph, bits = self.graph, self.bits
        if spare := len(registers) * bits - value.width:
            value = graph.join([value, graph.unknown(spare)])
        for index, number in enumerate(registers):
            self.registers[number] = graph.field(value, index * bits, bits)

    def clobber_doubles(self, kept: Container[int] = ()) -> None:
        """Make the vector registers unknown, but for those that a callee preserves."""
        if self._are_doubles_fresh:  # they hold unknowns that nothing has looked at
            return
        for index in range(len(self._doubles)):
            if index not in self.architecture.preserved_doubles and index not in kept:
                self._doubles[index] = self.graph.unknown(64)
        self._are_doubles_fresh = not kept

    def divide(self, x: Node, y: Node, signed: bool) -> Node:
        """Dividers stop early, so their time depends on the operands."""
        if x.op is not Op.CONSTANT or y.op is not Op.CONSTANT:
            if not self.tolerates_leaks:
                raise Leak("the time that a division takes depends on the data")
            return self.graph.unknown(x.width)
        dividend, divisor = (to_signed(n.data, n.width) if signed else n.data for n in (x, y))
        magnitude = abs(dividend) // abs(divisor) if divisor else 0
        return self.graph.constant(x.width, -magnitude if dividend * divisor < 0 else magnitude)
