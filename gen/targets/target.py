"""What the back end asks of an instruction set."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from limbforge.gen.ir.builder import Capabilities
from limbforge.gen.ir.program import Address, Form, Instruction, Kind, Value
from limbforge.gen.model.platform import Platform
from limbforge.gen.targets.core import CoreModel

Selected = tuple[Form, tuple[int, ...]]  # an instruction and its immediates


@dataclass(frozen=True, eq=False)
class RegisterFile:
    name: str
    registers: tuple[int, ...]  # best first
    scratch: int  # so many of the first need no saving

    def without(self, taken: Collection[int]) -> RegisterFile:
        registers = tuple(number for number in self.registers if number not in taken)
        scratch = sum(number not in taken for number in self.registers[: self.scratch])
        return RegisterFile(self.name, registers, scratch)


FLAGS = RegisterFile("flag", (0,), 1)


@dataclass(frozen=True)
class FrameUse:
    """What a function keeps on the stack."""

    words: Collection[int]  # the core registers that it uses
    vectors: Collection[int]  # the 64-bit vector registers that it uses
    local_bytes: int
    calls: bool = False
    is_private: bool = False  # it saves nothing but its return address


class FrameLine(NamedTuple):
    """A line of a prologue or an epilogue, with the timing class of each of its operations."""

    text: str
    timings: tuple[str, ...] = ()
    size: int = 4  # bytes, unless it has no operation: then it is a directive
    short: str = ""  # the same in 16 bits, if there is such an encoding


@dataclass(frozen=True)
class OutputTarget:
    """A target that the language can name. One without an `isa` is emitted as C."""

    name: str
    summary: str
    word_bits: int
    cores: Mapping[str, CoreModel]
    default_core: str
    isa: Isa | None
    is_microcontroller: bool = False  # it has no operating system, and little flash
    is_hardware: bool = False  # a core in Verilog; its C only moves words to and from it
    portable: Capabilities | None = None  # what stands in for a missing `isa`
    # When no core is named: the cores whose readings count, the fastest first, with their weights.
    blend: Mapping[str, float] = field(default_factory=dict)

    def core_for(self, name: str | None, *, searches: bool) -> CoreModel:
        """Return the core that is named; or else the one to schedule for, with its rivals.

        A search starts from the default core, whose slow multiplier keeps every choice open.
        Without one, the fastest core's first choice is the one that loses least elsewhere.
        """
        if name or not self.blend:
            return self.cores[name or self.default_core]
        own = self.default_core if searches else next(iter(self.blend))
        rivals = [
            (self.cores[other], weight) for other, weight in self.blend.items() if other != own
        ]
        return replace(self.cores[own], rivals=tuple(rivals))

    def machine(self, core: CoreModel, platform: Platform | None = None) -> Capabilities:
        if self.isa is None:
            assert self.portable
            return self.portable
        return self.isa.fitted_to(platform or Platform()).machine(core)


class Isa(ABC):
    template: str  # the frame of an assembly file
    word_bytes: int
    argument_registers: int
    cache_slots = 0  # floating-point registers that can hold spilled words
    linkage: Linkage
    # Points at the label `{m}`, which lies just before the function. Without it, code sections hold
    # no data, and constants lie in read-only data.
    pool_pointer: Form | None = None
    low_registers: Collection[int] = ()  # those that most 16-bit encodings can name
    # It fetches aligned words and runs in order, so alignment matters and needless flags do not.
    is_microcontroller = False

    def fitted_to(self, platform: Platform) -> Isa:
        """Return it under a platform's rules."""
        return self

    def value_bytes(self, kind: Kind) -> int:
        return {Kind.WORD: self.word_bytes, Kind.PAIR: 8, Kind.WIDE: 16}[kind]

    @abstractmethod
    def reaches(self, kind: Kind, address: Address) -> bool:
        """Does the offset fit a load or a store?"""

    def is_far(self, ins: Instruction) -> bool:
        """Is it a load or a store of a place that its offset cannot reach?"""
        return bool(ins.address and not self.reaches((ins.outs or ins.ins)[0].kind, ins.address))

    def sizes(self, ins: Instruction) -> tuple[int, ...]:
        """Return the bytes of each machine instruction that its long form stands for."""
        assert ins.form
        if ins.address and self.is_far(ins):
            return (4,) * len(self.far_slot("sp", ins.address.offset)[0]) + ins.form.sizes
        return ins.form.sizes

    @abstractmethod
    def machine(self, core: CoreModel) -> Capabilities: ...

    @abstractmethod
    def select(self, ins: Instruction) -> list[Instruction]:
        """Return the machine instructions for one of the IR's, other than a store or a result."""

    @abstractmethod
    def register_files(self, code: Sequence[Instruction], far: bool) -> dict[Kind, RegisterFile]:
        """Share out the registers. With `far`, keep one back for slots that are out of reach."""

    @abstractmethod
    def constant(self, value: Value, inline: bool) -> Selected | None:
        """Return how to make a constant, or None to load it. `inline` says that loads are dear."""

    @abstractmethod
    def load(self, kind: Kind, address: Address) -> Form: ...

    @abstractmethod
    def store(self, kind: Kind, address: Address) -> Form:
        """The value is input 0."""

    def paired(self, kind: Kind, address: Address, *, is_load: bool) -> Form | None:
        """Return the load or store of `address` and the slot above it, if that is any faster."""
        return None

    @abstractmethod
    def advance(self, distance: int) -> Form:
        """Adds to a pointer in its own register. Immediate 0 is the distance's magnitude."""

    @abstractmethod
    def move(self, kind: Kind) -> Form: ...

    def result(self) -> Form:
        """Puts input 0 in register 0. It ends a kernel, so nothing else is live."""
        move = self.move(Kind.WORD)
        first = self.register(Kind.WORD, 0, "")
        short = tuple(replace(each, text=each.text.replace("{o0}", first)) for each in move.short)
        return replace(move, text=move.text.replace("{o0}", first), short=short)

    @abstractmethod
    def register(self, kind: Kind, number: int, view: str) -> str:
        """Return a register's name; `view` is the format specifier in the form's text."""

    @abstractmethod
    def far_slot(self, base: str, offset: int) -> tuple[list[str], str]:
        """Return the lines that point the register kept back at base + offset, and its name."""

    @abstractmethod
    def vector_registers(self, kind: Kind, number: int) -> tuple[int, ...]:
        """Return the 64-bit vector registers that a value overwrites."""


class Linkage(ABC):
    """Frames, calls and loops. These name their registers, so each form's text is complete."""

    stack_pointer: int
    spare: int  # a register that carries no argument and needs no saving
    keepers: tuple[int, ...]  # the callee-saved registers that may carry words past calls
    held: tuple[int, ...]  # where private calls have an element: no argument, and not the spare
    near_bytes: int  # a frame's storage is addressed from the stack pointer up to this size

    @abstractmethod
    def frame(self, use: FrameUse) -> tuple[list[FrameLine], list[FrameLine], int]:
        """Return the prologue, the epilogue and the bytes of stack that they take."""

    @abstractmethod
    def callee_saved(self, use: FrameUse) -> list[str]:
        """Name the registers in use that a public function has to give back."""

    @abstractmethod
    def listed(self, registers: Sequence[int]) -> str: ...

    @abstractmethod
    def load_words(self, registers: Sequence[int]) -> list[FrameLine]:
        """Fill these registers, a first few of the `held`, from where the spare one points."""

    @abstractmethod
    def store_words(self, registers: Sequence[int]) -> list[FrameLine]: ...

    def disowned(self, use: FrameUse) -> list[FrameLine]:
        """Tell an unwinder which of its caller's registers a private function loses."""
        return [FrameLine(f".cfi_undefined {name}") for name in self.callee_saved(use)]

    @abstractmethod
    def add(self, target: int, source: int, offset: int) -> list[Form]:
        """target = source + offset, where the source may be the stack pointer.

        It may change the flags only if the target is the source.
        """

    @abstractmethod
    def set(self, target: int, bits: int) -> list[Form]: ...

    @abstractmethod
    def load_slot(self, target: int, offset: int) -> list[Form]: ...

    @abstractmethod
    def store_slot(self, source: int, offset: int) -> list[Form]: ...

    @abstractmethod
    def point_at_data(self, target: str, label: str, offset: int) -> Form:
        """Address read-only data, wherever the linker and the loader put it."""

    @abstractmethod
    def count_down(self, counter: int) -> Form:
        """Subtract one and set the flags."""

    @abstractmethod
    def branch_unless_zero(self, label: str, distance: int) -> Form:
        """Go back over `distance` bytes."""

    def call(self, label: str) -> Form:
        return Form(f"bl {label}", "branch")

    @abstractmethod
    def jump(self, label: str) -> Form:
        """A call that ends a function with no frame, and returns to that function's caller."""
