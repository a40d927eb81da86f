"""The field's own functions that are written in the language: `templates/library/`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import count

import gmpy2

from limbforge import templates
from limbforge.gen.dsl.blocks import parse_file
from limbforge.gen.dsl.formulas.definitions import FormulaBook
from limbforge.gen.model.formulas import Binding, TypedFormula
from limbforge.gen.model.towers import FieldLevel, FieldTower
from limbforge.gen.model.types import Encoding, Scalar, ValueType
from limbforge.gen.program.offers import Offer
from limbforge.reading.text import Source, Span

_BY_DEGREE = {1: "prime_field.limb", 2: "quadratic.limb", 3: "cubic.limb"}
_METHODS = {
    (2, "mul"): ("karatsuba", "schoolbook"),
    (2, "sqr"): ("complex", "karatsuba", "schoolbook"),
    (3, "mul"): ("karatsuba", "schoolbook", "toom_cook"),
    (3, "sqr"): ("chung_hasan2", "chung_hasan3"),
}


class Library:
    """A formula is read when it is first asked for, in the terms of one level."""

    def function(self, offer: Offer) -> TypedFormula:
        title = offer.row.formula or offer.operation
        book = _book(offer.level, _files(title, offer.level))
        formula = replace(book.formula(title), name=offer.name)
        is_in_place = any(slot.access == "inout" for slot in offer.slots)
        return _in_place(formula) if is_in_place else formula

    def methods(self, offer: Offer) -> Sequence[TypedFormula]:
        names = _METHODS.get((offer.level.degree, offer.operation), ("by_coefficients",))
        return [self.helper(f"{offer.operation}_{name}", offer.level) for name in names]

    def helper(self, name: str, level: FieldLevel) -> TypedFormula:
        """A formula that is no operation. Symbols that start with NAME_glue_ are kept for these."""
        book = _book(level, _files(name, level))
        return replace(book.formula(name), name=f"glue_{level.name}_{name}")


def _in_place(formula: TypedFormula) -> TypedFormula:
    """Return the formula with its first output going back into its only input."""
    (argument,), (result, *others) = formula.inputs, formula.outputs
    body = (*formula.body, Binding(argument.name, result))
    return replace(formula, outputs=(argument, *others), body=body)


def _files(title: str, level: FieldLevel) -> tuple[str, ...]:
    if title == "sqrt" and level.below is None:
        return "root_power.limb", "prime_root.limb.j2"
    if title == "sqrt" and level.is_complex:
        return "root_power.limb", "complex_root.limb"
    return "every_level.limb", _BY_DEGREE[level.degree], "root_power.limb", "adapters.limb"


@cache
def _blocks(file: str, two_adicity: int) -> list[Span]:
    text = templates.fill(f"library/{file}", s=two_adicity)
    return parse_file(Source(file, text, is_file=True)).definitions["formula"]


@cache
def _book(level: FieldLevel, files: tuple[str, ...]) -> FormulaBook:
    *_, fp = level.downwards()
    p = level.prime
    odd_part, two_adicity = map(int, gmpy2.remove(p - 1, 2))
    non_square = next(z for z in count(2) if gmpy2.legendre(z, p) < 0)
    integers = {
        "p": p,
        "q": odd_part,
        "root_of_unity": pow(non_square, odd_part, p),
        "byte_count": -(-p.bit_length() // 8),
    }
    types: dict[str, ValueType] = {
        "fp": fp,
        "this": level,
        "flag": Scalar.FLAG,
        "word": Scalar.WORD,
        "bytes": Encoding(level),
        "big_endian_bytes": Encoding(level, big_endian=True),
    }
    if level.below:
        types["below"], integers["below_order"] = level.below, level.below.order
    blocks = [block for file in files for block in _blocks(file, two_adicity)]
    return FormulaBook(blocks, FieldTower((fp,)), types, integers, is_library=True)
