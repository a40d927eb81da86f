"""A checked spec: one field on one target. The language produces it, the compiler consumes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.platform import Platform
from limbforge.gen.model.towers import FieldLevel, FieldTower
from limbforge.gen.model.types import Record
from limbforge.reading.errors import Place


@dataclass(frozen=True)
class Term:
    """A layout or schedule as written: `karatsuba(operand_scanning, form = refined)`.

    The language only parses terms; `gen.algorithms.schedules` knows which exist and what they take.
    """

    name: str
    parts: tuple[Term, ...] = ()
    options: tuple[tuple[str, int | str], ...] = ()
    place: Place | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        inside = [*map(str, self.parts), *(f"{key} = {value}" for key, value in self.options)]
        return f"{self.name}({', '.join(inside)})" if inside else self.name

    def number(self, key: str) -> int:
        return int(dict(self.options)[key])

    def word(self, key: str) -> str:
        return str(dict(self.options)[key])

    def walk(self) -> Iterator[Term]:
        """Yield this term and every term inside it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def sets(self, key: str, value: int | str) -> bool:
        """Does it, or a term inside it, give a parameter this value?"""
        return any((key, value) in term.options for term in self.walk())

    def with_options(self, **options: int | str) -> Term:
        merged = {**dict(self.options), **options}
        return Term(self.name, self.parts, tuple(merged.items()), self.place)


AUTO = Term("auto")


@dataclass(frozen=True)
class Plan:
    """How a kernel multiplies: the schedules of its products, its reduction and its Fp2 form."""

    mul: Term = AUTO
    reduce: Term = AUTO
    fp2: Term = AUTO


@dataclass(frozen=True)
class KernelSpec:
    """One function that a spec asks for. Whatever is left out takes the operation's default."""

    name: str  # as in `gen.program.offers`, such as "fp2_mul"; or any name, with `operation`
    operation: str | None = None
    symbol: str | None = None
    order: tuple[str, ...] | None = None  # argument names, in the C prototype's order
    maxima: Mapping[str, int] = field(default_factory=dict)  # largest value of each argument
    multiple: int | None = None  # the k of the k * p that a correction adds or subtracts
    aliasing: tuple[tuple[str, ...], ...] | None = None
    ignored: tuple[str, ...] = ()  # by-value arguments after the others, which it never reads
    ensures: tuple[str, ...] = ()  # further relations, as the manifest writes them
    cases: tuple[KernelSpec, ...] = ()  # other maxima and relations that the same code must meet
    place: Place | None = field(default=None, compare=False, repr=False)

    @property
    def has_usual_contract(self) -> bool:
        """Does it change no more than its symbol and the order of its arguments?"""
        return replace(self, operation=None, symbol=None, order=None) == KernelSpec(self.name)


@dataclass(frozen=True)
class Spec:
    name: str
    prime: int
    prime_text: str  # the prime as an ASCII expression, for comments
    target: str
    core: str | None = None  # None: the target's default
    range: Literal["lazy", "canonical"] = "lazy"
    layout: Term = AUTO
    plan: Plan = Plan()
    sqr: Term = AUTO  # the product schedule of squares, where it differs from `plan.mul`
    pinned: Mapping[str, Plan] = field(default_factory=dict)  # a search's winners, by kernel
    fpu: bool = False  # Cortex-M4: may kernels use the FP registers?
    effort: int = 1  # 0 takes a good default without searching
    montgomery_bits: int | None = None  # R = 2^montgomery_bits
    kernels: tuple[KernelSpec, ...] | None = None  # None: the whole field
    formulas: tuple[TypedFormula, ...] = ()
    places: Mapping[str, Place] = field(default_factory=dict, compare=False)  # by key
    platform: Platform = Platform()
    warnings: tuple[str, ...] = field(default=(), compare=False)  # about what was written
    extensions: tuple[FieldLevel, ...] = ()
    structs: tuple[Record, ...] = ()
    type_aliases: tuple[tuple[str, str], ...] = ()  # further C type names, and what each stands for
    constants: tuple[tuple[str, int], ...] = ()  # elements of Fp to export, each with its symbol
    generator: int | None = None  # of Fp's multiplicative group, for `ff::PrimeField`

    @property
    def tower(self) -> FieldTower:
        return FieldTower.over(self.prime, self.extensions, is_small=self.platform.is_small)
