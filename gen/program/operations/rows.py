"""What a row of the table of operations says, and the arguments that most rows share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal

from limbforge.gen.model.towers import FieldLevel


class Holds(Enum):
    """What an argument is."""

    ELEMENT = auto()  # of the operation's level
    WIDE = auto()  # an element of twice the length, such as a product before its reduction
    BYTES = auto()
    BIG_ENDIAN_BYTES = auto()
    WORD = auto()  # a uint32_t
    FLAG = auto()  # a uint32_t that is true unless it is 0
    COUNT = auto()  # a size_t: the length of the argument that has none, or else of all the others
    # Other libraries' interfaces also have these.
    ANY_BYTES = auto()
    ANY_WORDS = auto()  # of 32 bits
    TEXT = auto()
    PAIR = auto()  # an element of Fp2, in an operation on Fp
    WIDE_PAIR = auto()
    LIMB = auto()  # by value
    TWO_LIMBS = auto()
    BIT = auto()  # a uint8_t that is 0 or 1
    DIGIT = auto()  # a limb, or as many of its bits as the kernel's bound on `a` says
    ANY_LIMBS = auto()  # as many as an element has, with any contents
    SIGNED = auto()  # one limb more than an element, in two's complement
    TIGHT = auto()  # unsaturated limbs after their carries
    LOOSE = auto()  # unsaturated limbs that may hold a sum or a difference


class Levels(Enum):
    """A set of a tower's levels."""

    NONE = auto()
    FP = auto()
    FP_AND_COMPLEX = auto()  # Fp, and Fp2 with i^2 = -1
    FP_AND_ABOVE = auto()  # Fp, and the extensions of Fp itself
    EXTENSIONS = auto()
    DECLARED = auto()  # the extensions of a spec that has `extension` lines
    ALL = auto()

    def has(self, level: FieldLevel, *, is_declared: bool = False) -> bool:
        is_fp = level.below is None
        return {
            Levels.NONE: False,
            Levels.FP: is_fp,
            Levels.FP_AND_COMPLEX: is_fp or level.is_complex,
            Levels.FP_AND_ABOVE: level.components == level.degree,
            Levels.EXTENSIONS: not is_fp,
            Levels.DECLARED: is_declared and not is_fp,
            Levels.ALL: True,
        }[self]


@dataclass(frozen=True)
class Slot:
    """An argument of an operation."""

    name: str
    holds: Holds = Holds.ELEMENT
    access: Literal["in", "out", "inout", "value"] = "in"


class Offset(Enum):
    """What keeps a difference from being negative, or is taken off a sum."""

    NONE = auto()
    MULTIPLE_OF_P = auto()  # the kernel's `multiple`
    P_TIMES_R = auto()


@dataclass(frozen=True)
class ForeignRanges:
    """The ranges of an operation that works on other libraries' terms."""

    # The largest result, given the largest a and b and the offset; None if any range can be met.
    largest: Callable[[int, int, int], int] | None = None
    aliasing: tuple[str, ...] = ()
    subtracted: str = ""  # the argument that must not exceed the offset
    offset: Offset = Offset.NONE


class FiatConstant(Enum):
    """The constant that an operation stores or multiplies by."""

    MULTIPLE = auto()  # the kernel's `multiple`
    ONE = auto()  # in Montgomery form
    MODULUS = auto()
    DIVSTEP_SCALE = auto()  # undoes the doubling of a whole inversion's divsteps


@dataclass(frozen=True)
class FiatTerms:
    """What an operation of fiat-crypto's interface promises; `gen.program.fiat` has the ranges."""

    relations: tuple[str, ...] = ()  # where the manifest has no name for it
    constant: FiatConstant | None = None
    only_tested: bool = False  # the prover cannot follow it, so it is C on every target


@dataclass(frozen=True)
class CallsFromC:
    """What an operation calls that is written in C, in `templates/field/in_c/`."""

    operations: tuple[str, ...] = ()
    helpers: tuple[str, ...] = ()  # formulas of the library
    on_coefficients: bool = False  # they are those of Fp, and not of its own level


@dataclass(frozen=True)
class OperationRow:
    slots: tuple[Slot, ...]  # in the default order
    promise: str  # for the reader; the verifier has its own definition
    step: str = ""  # as a step of a formula, over its operands {0}... and its results
    build: Callable[[Any], None] | None = None  # takes an `Arithmetic`
    kernel_on: Levels = Levels.NONE
    offered_on: Levels = Levels.ALL  # where a spec may ask for it
    usual_on: Levels = Levels.ALL  # where the whole field has it
    has_name: bool = True  # else only `operation = ...` in a kernel block asks for it
    stated_as: str = ""  # the manifest's operation, where that has another name
    schedules: tuple[str, ...] = ()  # the parts of a plan that it uses
    on_words: bool = False  # runs on the scalar unit in every layout, with no search
    returns: bool = False  # a flag
    returns_mask: bool = False  # with 32 ones for true
    is_exact: bool = False  # its result is a given integer, and not only a residue
    takes_loose: bool = False  # its operands may be sums that were not reduced
    commutes: bool = False  # its operands may change places, two by two
    inlines: bool = False  # a program may have it written out, in place of a call
    relations: tuple[tuple[str, ...], ...] = ()  # its promise in the manifest, on Fp and on Fp2
    by_divsteps: bool = False  # an inversion that has no other way to be built
    yields: bool = False  # the whole field leaves it out where a spec has a use for its name
    formula: str = ""  # the library's formula, where that has another name
    in_c: CallsFromC | None = None  # where no contract that can be proved would say all of it
    foreign: ForeignRanges | None = None
    fiat: FiatTerms | None = None

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(slot.name for slot in self.slots)

    def has_kernel(self, level: FieldLevel) -> bool:
        is_called = self.schedules and level.below and level.below.is_small
        return self.kernel_on.has(level) and not (is_called and self.usual_on is Levels.ALL)


OUT, A, B, C, D = Slot("out", access="out"), Slot("a"), Slot("b"), Slot("c"), Slot("d")
K, FLAG = Slot("k", Holds.WORD, "value"), Slot("flag", Holds.FLAG, "value")
IN, COUNT = Slot("in", Holds.BYTES), Slot("n", Holds.COUNT, "value")
UNARY, BINARY = (OUT, A), (OUT, A, B)
BOTH = ("mul", "reduce")


def holding(holds: Holds, *slots: Slot) -> tuple[Slot, ...]:
    return tuple(replace(slot, holds=holds) for slot in slots)


def in_place(slot: Slot) -> Slot:
    return replace(slot, access="inout")
