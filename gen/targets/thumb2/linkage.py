"""Frames, calls and loops in Thumb-2, by the AAPCS. Each takes a 16-bit encoding where it can."""

from __future__ import annotations

from collections.abc import Sequence

from limbforge.gen.ir.program import Form
from limbforge.gen.targets.target import FrameLine, FrameUse, Linkage
from limbforge.gen.targets.thumb2.instructions import is_immediate

FAR, STACK_POINTER, LINK = 12, 13, 14
LOW = range(8)  # the registers that most 16-bit encodings can name
SAVED_WORDS = (4, 5, 6, 7, 8, 9, 10, 11, LINK)
SAVED_VECTORS = range(8, 16)
PAGE = 4096


def word_name(number: int) -> str:
    return {STACK_POINTER: "sp", LINK: "lr"}.get(number, f"r{number}")


def _narrow(text: str, timing: str = "alu") -> Form:
    return Form(text, timing, encoded=(2,))


class Thumb2Linkage(Linkage):
    stack_pointer = STACK_POINTER
    spare = FAR
    keepers = (4, 5, 6, 7, 8, 10)

    def __init__(self, *, has_vectors: bool, saved_words: Sequence[int] = SAVED_WORDS) -> None:
        self.has_vectors = has_vectors
        self.held = tuple(number for number in saved_words if number != LINK)
        self.near_bytes = 512 if has_vectors else 3072  # which leaves spill slots within reach

    def callee_saved(self, use: FrameUse) -> list[str]:
        words = [word_name(n) for n in SAVED_WORDS if n in use.words and n != LINK]
        return words + [f"d{number}" for number in SAVED_VECTORS if number in use.vectors]

    def listed(self, registers: Sequence[int]) -> str:
        return ", ".join(map(word_name, registers))

    def load_words(self, registers: Sequence[int]) -> list[FrameLine]:
        if len(registers) == 1:
            return [FrameLine(f"ldr.w {self.listed(registers)}, [r{FAR}]", ("load",))]
        timings = ("alu", *["restore"] * len(registers))
        return [FrameLine(f"ldm.w r{FAR}, {{{self.listed(registers)}}}", timings)]

    def store_words(self, registers: Sequence[int]) -> list[FrameLine]:
        if len(registers) == 1:
            return [FrameLine(f"str.w {self.listed(registers)}, [r{FAR}]", ("store",))]
        timings = ("alu", *["save"] * len(registers))
        return [FrameLine(f"stm.w r{FAR}, {{{self.listed(registers)}}}", timings)]

    def add(self, target: int, source: int, offset: int) -> list[Form]:
        to, base = word_name(target), word_name(source)
        if source == STACK_POINTER and target in LOW and offset in range(0, 1024, 4):
            return [_narrow(f"add {to}, sp, #{offset}")]
        if offset == 0:
            return [] if target == source else [_narrow(f"mov {to}, {base}")]
        if offset < 0:
            return [Form(f"subw {to}, {base}, #{-offset}", "alu")]
        if target == source and target in LOW and offset < 256:
            return [_narrow(f"adds {to}, #{offset}")]
        if offset < PAGE:
            return [Form(f"addw {to}, {base}, #{offset}", "alu")]
        rest = 0 if is_immediate(offset) else offset % PAGE
        pages = Form(f"add.w {to}, {base}, #{offset - rest}", "alu")
        return [pages, Form(f"addw {to}, {to}, #{rest}", "alu")] if rest else [pages]

    def set(self, target: int, bits: int) -> list[Form]:
        to = word_name(target)
        if target in LOW and bits < 256:
            return [_narrow(f"movs {to}, #{bits}")]
        if is_immediate(bits):
            return [Form(f"mov.w {to}, #{bits:#x}", "alu")]
        high = [Form(f"movt {to}, #{bits >> 16:#x}", "alu")] if bits >> 16 else []
        return [Form(f"movw {to}, #{bits & 0xFFFF:#x}", "alu"), *high]

    def load_slot(self, target: int, offset: int) -> list[Form]:
        return self._slot("ldr", "load", target, offset, pointer=target)

    def store_slot(self, source: int, offset: int) -> list[Form]:
        return self._slot("str", "store", source, offset, pointer=FAR)

    def _slot(self, mnemonic: str, timing: str, word: int, offset: int, pointer: int) -> list[Form]:
        name, rest = word_name(word), offset % PAGE
        if word in LOW and offset < 1024:
            return [_narrow(f"{mnemonic} {name}, [sp, #{offset}]", timing)]
        if offset < PAGE:
            return [Form(f"{mnemonic}.w {name}, [sp, #{offset}]", timing)]
        access = Form(f"{mnemonic}.w {name}, [{word_name(pointer)}, #{rest}]", timing)
        return [*self.add(pointer, STACK_POINTER, offset - rest), access]

    def point_at_data(self, target: str, label: str, offset: int) -> Form:
        """The addition reads the pc as 12 bytes past the first instruction."""
        place = f"{label} + {offset}" if offset else label
        lines = (
            f"movw {target}, #:lower16:({place} - (. + 12))",
            f"movt {target}, #:upper16:({place} - (. + 8))",
            f"add {target}, pc",
        )
        return Form("\n".join(lines), "alu", encoded=(4, 4, 2))

    def jump(self, label: str) -> Form:
        return Form(f"b.w {label}", "branch")

    def count_down(self, counter: int) -> Form:
        name = word_name(counter)
        if counter in LOW:
            return _narrow(f"subs {name}, #1")
        return Form(f"subs.w {name}, {name}, #1", "alu")

    def branch_unless_zero(self, label: str, distance: int) -> Form:
        if distance <= 252:
            return _narrow(f"bne {label}", "branch")
        return Form(f"bne.w {label}", "branch")

    def frame(self, use: FrameUse) -> tuple[list[FrameLine], list[FrameLine], int]:
        frame = _Thumb2Frame()
        words = [n for n in SAVED_WORDS if n in use.words or (n == LINK and use.calls)]
        if use.is_private:
            frame.enter += self.disowned(use)
            words = [LINK] if LINK in words else []
        elif len(words) == 1:  # a wide push takes at least two registers
            words = sorted({*words, SAVED_WORDS[0], LINK})
        if words:
            frame.save_words(words)
        if LINK not in words:
            frame.leave.append(FrameLine("bx lr", ("branch",), size=2))
        saved = [number for number in use.vectors if number in SAVED_VECTORS]
        if saved and not use.is_private:
            frame.save_vectors(max(saved))
        # The stack is aligned to 8 bytes on entry, as it must be at a call and for vector slots.
        local_bytes = use.local_bytes
        if use.calls or (self.has_vectors and local_bytes):
            local_bytes += -(frame.depth + local_bytes) % 8
        frame.allocate(local_bytes)
        return frame.enter, frame.leave, frame.depth


class _Thumb2Frame:
    """A prologue and its epilogue, built from the outside in, with their unwinding directives."""

    def __init__(self) -> None:
        self.enter: list[FrameLine] = []
        self.leave: list[FrameLine] = []
        self.depth = 0

    def save_words(self, words: Sequence[int]) -> None:
        names, returns = [word_name(number) for number in words], LINK in words
        is_narrow = all(number in LOW or number == LINK for number in words)
        popped = [*names[:-1], "pc"] if returns else names
        saves = ("alu", *["save"] * len(words))
        restores = ("alu", *["restore"] * len(words), *["branch"] * returns)

        def line(mnemonic: str, registers: list[str], timings: tuple[str, ...]) -> FrameLine:
            listed = "{" + ", ".join(registers) + "}"
            short = f"{mnemonic} {listed}" if is_narrow else ""
            if len(registers) == 1:  # which has no wide form
                return FrameLine(short, timings, size=2)
            return FrameLine(f"{mnemonic}.w {listed}", timings, short=short)

        push, pop = line("push", names, saves), line("pop", popped, restores)
        self._grow(4 * len(words), names, push, pop, returns=returns)

    def save_vectors(self, last: int) -> None:
        names = [f"d{number}" for number in range(SAVED_VECTORS[0], last + 1)]
        listed = f"{{{names[0]}-{names[-1]}}}" if names[1:] else f"{{{names[0]}}}"
        push = FrameLine(f"vpush {listed}", ("vstore",) * len(names))
        self._grow(
            8 * len(names), names, push, FrameLine(f"vpop {listed}", ("vload",) * len(names))
        )

    def allocate(self, size: int) -> None:
        """Touch each page in turn, so that a large frame cannot step over a stack's guard."""
        while size:
            step = min(size, PAGE - 8)
            size -= step
            operands = f"sp, sp, #{step}"
            push, pop = (
                FrameLine(
                    f"{op}w {operands}", ("alu",), short=f"{op} {operands}" if step < 512 else ""
                )
                for op in ("sub", "add")
            )
            self._grow(step, [], push, pop)
            if size:
                self.enter.append(FrameLine("str.w lr, [sp]", ("store",)))

    def _grow(
        self,
        size: int,
        names: Sequence[str],
        push: FrameLine,
        pop: FrameLine,
        *,
        returns: bool = False,
    ) -> None:
        unwound = [f".cfi_def_cfa_offset {self.depth}", *(f".cfi_restore {name}" for name in names)]
        self.leave[:0] = [pop] if returns else [pop, *map(FrameLine, unwound)]
        self.depth += size
        self.enter += [push, FrameLine(f".cfi_def_cfa_offset {self.depth}")]
        for i, name in enumerate(names):
            self.enter.append(
                FrameLine(f".cfi_offset {name}, {i * size // len(names) - self.depth}")
            )
