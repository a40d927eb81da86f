"""Frames, calls and loops in A64, by the AAPCS64."""

from __future__ import annotations

from collections.abc import Sequence

from limbforge.gen.ir.program import Form
from limbforge.gen.targets.target import FrameLine, FrameUse, Linkage

# x18 belongs to the platform. x29 and x30 change only for a frame record, so that any unwinder
# can leave a function.
SAVED_WORDS = range(19, 29)
SAVED_VECTORS = range(8, 16)
FAR, STACK_POINTER = 17, 31
LARGEST_IMMEDIATE = 4095
PAGE = 4096


def _name(number: int) -> str:
    return "sp" if number == STACK_POINTER else f"x{number}"


class A64Linkage(Linkage):
    stack_pointer = STACK_POINTER
    spare = 16
    held = tuple(range(8, 16))
    keepers = tuple(SAVED_WORDS)
    near_bytes = 3072

    def callee_saved(self, use: FrameUse) -> list[str]:
        words = [f"x{number}" for number in SAVED_WORDS if number in use.words]
        return words + [f"d{number}" for number in SAVED_VECTORS if number in use.vectors]

    def listed(self, registers: Sequence[int]) -> str:
        return ", ".join(map(_name, registers))

    def load_words(self, registers: Sequence[int]) -> list[FrameLine]:
        return self._in_pairs("ld", "load", registers)

    def store_words(self, registers: Sequence[int]) -> list[FrameLine]:
        return self._in_pairs("st", "store", registers)

    def _in_pairs(self, stem: str, timing: str, registers: Sequence[int]) -> list[FrameLine]:
        lines = []
        for index in range(0, len(registers), 2):
            pair = registers[index : index + 2]
            mnemonic, name = (f"{stem}p", f"{timing}_pair") if pair[1:] else (f"{stem}r", timing)
            text = f"{mnemonic} {self.listed(pair)}, [x{self.spare}, #{8 * index}]"
            lines.append(FrameLine(text, (name,)))
        return lines

    def add(self, target: int, source: int, offset: int) -> list[Form]:
        to, base = _name(target), _name(source)
        if offset == 0:
            return [] if target == source else [Form(f"mov {to}, {base}", "alu")]
        if offset < 0:
            return [Form(f"sub {to}, {base}, #{-offset}", "alu")]
        if offset <= LARGEST_IMMEDIATE:
            return [Form(f"add {to}, {base}, #{offset}", "alu")]
        pages, rest = divmod(offset, PAGE)
        return [
            Form(f"add {to}, {base}, #{pages}, lsl #12", "alu"),
            *self.add(target, target, rest),
        ]

    def set(self, target: int, bits: int) -> list[Form]:
        if bits == (1 << 64) - 1:
            return [Form(f"mov x{target}, #-1", "alu")]
        forms = [Form(f"mov x{target}, #{bits & 0xFFFF}", "alu")]
        for shift in (16, 32, 48):
            if piece := bits >> shift & 0xFFFF:
                forms.append(Form(f"movk x{target}, #{piece:#x}, lsl #{shift}", "alu"))
        return forms

    def load_slot(self, target: int, offset: int) -> list[Form]:
        return self._slot("ldr", "load", target, offset, pointer=target)

    def store_slot(self, source: int, offset: int) -> list[Form]:
        return self._slot("str", "store", source, offset, pointer=FAR)

    def _slot(self, mnemonic: str, timing: str, word: int, offset: int, pointer: int) -> list[Form]:
        if offset <= 8 * LARGEST_IMMEDIATE:
            return [Form(f"{mnemonic} x{word}, [sp, #{offset}]", timing)]
        rest = offset % PAGE
        access = Form(f"{mnemonic} x{word}, [x{pointer}, #{rest}]", timing)
        return [*self.add(pointer, STACK_POINTER, offset - rest), access]

    def point_at_data(self, target: str, label: str, offset: int) -> Form:
        further = f" + {offset}" if offset else ""
        page = f"adrp {target}, PAGE({label}){further}"
        return Form(f"{page}\nadd {target}, {target}, PAGE_OFFSET({label}){further}", "alu")

    def jump(self, label: str) -> Form:
        return Form(f"b {label}", "branch")

    def count_down(self, counter: int) -> Form:
        return Form(f"subs x{counter}, x{counter}, #1", "alu_flags")

    def branch_unless_zero(self, label: str, distance: int) -> Form:
        return Form(f"b.ne {label}", "branch")

    def frame(self, use: FrameUse) -> tuple[list[FrameLine], list[FrameLine], int]:
        frame = _A64Frame()
        if use.calls:
            frame.save_record()
        if use.is_private:
            frame.enter += self.disowned(use)
        else:
            frame.save(
                [f"x{number}" for number in SAVED_WORDS if number in use.words],
                [f"d{number}" for number in SAVED_VECTORS if number in use.vectors],
            )
        frame.allocate(use.local_bytes + -use.local_bytes % 16, calls=use.calls)
        return frame.enter, frame.leave, frame.depth


class _A64Frame:
    """A prologue and its epilogue, built from the outside in, with their unwinding directives."""

    def __init__(self) -> None:
        self.enter: list[FrameLine] = []
        self.leave = [FrameLine("ret", ("branch",))]
        self.depth = 0

    def save_record(self) -> None:
        """The two macros are empty unless the build asks for pointer authentication."""
        self.leave[:0] = [
            FrameLine("ldp x29, x30, [sp], #16", ("load_pair",)),
            *map(FrameLine, (".cfi_def_cfa_offset 0", ".cfi_restore x29", ".cfi_restore x30")),
            FrameLine("check_return_address"),
        ]
        self.enter += [
            FrameLine("sign_return_address"),
            FrameLine("stp x29, x30, [sp, #-16]!", ("store_pair",)),
            FrameLine(".cfi_def_cfa_offset 16"),
            *map(FrameLine, (".cfi_offset x29, -16", ".cfi_offset x30, -8")),
            FrameLine("mov x29, sp", ("alu",)),
        ]
        self.depth = 16

    def save(self, words: Sequence[str], vectors: Sequence[str]) -> None:
        pairs = [(words[i : i + 2], "") for i in range(0, len(words), 2)]
        pairs += [(vectors[i : i + 2], "v") for i in range(0, len(vectors), 2)]
        size, saves, restores = 16 * len(pairs), [], []
        for i, (names, unit) in enumerate(pairs):
            operands = f"{'p' if names[1:] else 'r'} {', '.join(names)}, [sp, #{16 * i}]"
            paired = "_pair" if names[1:] else ""
            saves.append(FrameLine(f"st{operands}", (f"{unit}store{paired}",)))
            restores.append(FrameLine(f"ld{operands}", (f"{unit}load{paired}",)))
            for j, name in enumerate(names):
                saves.append(FrameLine(f".cfi_offset {name}, {16 * i + 8 * j - size - self.depth}"))
                restores.append(FrameLine(f".cfi_restore {name}"))
        if pairs:
            self._grow(size, saves, restores)

    def allocate(self, size: int, *, calls: bool) -> None:
        """Windows grows the stack only when each page is touched in turn.

        A callee's first store may lie some way below the stack pointer, so that counts too.
        """
        while size:
            step = min(size, PAGE - 16)
            size -= step
            is_probed = size > 0 or (calls and step > PAGE // 2)
            self._grow(step, [FrameLine("str xzr, [sp]", ("store",))] if is_probed else [], [])

    def _grow(self, size: int, push: list[FrameLine], pop: list[FrameLine]) -> None:
        self.leave[:0] = [*pop, FrameLine(f"add sp, sp, #{size}", ("alu",)), self._cfa()]
        self.depth += size
        self.enter += [FrameLine(f"sub sp, sp, #{size}", ("alu",)), self._cfa(), *push]

    def _cfa(self) -> FrameLine:
        return FrameLine(f".cfi_def_cfa_offset {self.depth}")
