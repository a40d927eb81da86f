"""Functions that are a few lines of C round proved ones, and the cases in which they are tested.

No proof follows a length that the caller gives, and a manifest cannot state one either. So the
manifest lists such a function once for each of a few lengths.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from limbforge import templates
from limbforge.gen.emit import describe
from limbforge.gen.emit.kernels import CompiledFunction, Cost
from limbforge.gen.model.contracts import Contract, Shape
from limbforge.gen.model.towers import FieldLevel
from limbforge.gen.model.types import Encoding, Record, ValueType
from limbforge.gen.program.catalog import shape_of
from limbforge.gen.program.field import Field

TESTED_LENGTHS = (1, 2, 5)
TESTED_EXPONENT = 0x80000003_C5A06F12  # two words, each with bits of both kinds

TestedCase = tuple[Contract, dict[str, object]]  # with further keys for its manifest entry


@dataclass(frozen=True)
class DefinedInC(CompiledFunction):
    """It is C on every target, and `body` is its whole definition."""


@dataclass(frozen=True)
class WrittenInC(DefinedInC):
    """Its text comes from a template, and the manifest states its `tested_cases`."""


def write_in_c(
    field: Field, contract: Contract, level: FieldLevel, callees: Mapping[str, Contract]
) -> WrittenInC:
    """`callees` has the operations and the helpers that its row lists."""

    def call(name: str, **passed: str) -> str:
        callee = callees[name]
        arguments = [
            passed[each.name]
            if each.access != "in"
            else f"({describe.parameter_type(field, each)}){passed[each.name]}"
            for each in callee.arguments
        ]
        return f"{callee.symbol}({', '.join(arguments)})"

    body = templates.fill(
        f"field/in_c/{contract.operation}.c.j2",
        prototype=describe.prototype(field, contract),
        element=describe.type_name(field, level),
        coefficients=level.components,
        generator=level.generator,
        byte_count=_byte_count(field),
        call=call,
    )
    return WrittenInC(contract, body, Cost(0))


def tested_cases(field: Field, contract: Contract) -> list[TestedCase]:
    return list(_CASES[contract.operation](field, contract))


def _batch_inv_cases(field: Field, contract: Contract) -> Iterator[TestedCase]:
    for length in TESTED_LENGTHS:
        formula = [[f"out.{j}", ["inv", f"a.{j}"]] for j in range(length)]
        yield _with_arrays(field, contract, length), {"formula": formula}


def _batch_inv_in_place_cases(field: Field, contract: Contract) -> Iterator[TestedCase]:
    for length in TESTED_LENGTHS:
        names = [f"a.{j}" for j in range(length)]
        tests: list[object] = [["is_zero", name] for name in names]
        formula = [["has_zero", reduce(lambda left, right: ["or", left, right], tests)]]
        formula += [[name, ["select", ["inv", name], "0x0", "has_zero"]] for name in names]
        yield _with_arrays(field, contract, length), {"formula": formula}


def _power_cases(field: Field, contract: Contract) -> Iterator[TestedCase]:
    words = Shape(limbs=2, limb_bytes=4, radix=32, min=TESTED_EXPONENT, max=TESTED_EXPONENT)
    case = _with_count(field, _with_argument(contract, "e", words), words.limbs)
    yield replace(case, closed=False), {"formula": [["out", ["^", "a", hex(TESTED_EXPONENT)]]]}


def _reduce_bytes_cases(field: Field, contract: Contract) -> Iterator[TestedCase]:
    block = _byte_count(field)
    for length in (1, block, 2 * block + 1):
        string = Shape(limbs=length, limb_bytes=1, radix=8, min=0, max=256**length - 1)
        yield _with_count(field, _with_argument(contract, "in", string), length), {}


def _decode_or_zero_cases(field: Field, contract: Contract) -> Iterator[TestedCase]:
    """Every coefficient is below p, or none is."""
    given, p = contract["in"], field.layout.p
    yield _with_argument(contract, "in", replace(given.shape, max=p - 1), given.type), {}
    refused = _with_argument(contract, "in", replace(given.shape, min=p), given.type)
    zero = replace(contract["out"].shape, max=0)
    refused = _with_argument(refused, "out", zero, contract["out"].type)
    yield replace(refused, closed=False), {"operation": "is_canonical"}


_CASES: Mapping[str, Callable[[Field, Contract], Iterator[TestedCase]]] = {
    "batch_inv": _batch_inv_cases,
    "batch_inv_in_place": _batch_inv_in_place_cases,
    "power": _power_cases,
    "reduce_bytes": _reduce_bytes_cases,
    "decode_or_zero": _decode_or_zero_cases,
    "even_sqrt_in_place": lambda _, contract: iter([(contract, {})]),  # but not which root
    "print": lambda _, contract: iter([]),  # no contract can speak of output
}


def _byte_count(field: Field) -> int:
    return shape_of(field.layout, Encoding(field.tower.fp)).bytes


def _with_argument(
    contract: Contract, name: str, shape: Shape, kind: ValueType | None = None
) -> Contract:
    arguments = (
        replace(each, shape=shape, type=kind) if each.name == name else each
        for each in contract.arguments
    )
    return replace(contract, arguments=tuple(arguments))


def _with_count(field: Field, contract: Contract, count: int) -> Contract:
    # --target c is tested as 64-bit code.
    size = field.target.word_bits // 8 if field.target.isa else 8
    word = Shape(limbs=1, limb_bytes=size, radix=8 * size, min=count, max=count)
    return _with_argument(contract, "n", word)


def _with_arrays(field: Field, contract: Contract, length: int) -> Contract:
    """Return the contract with a struct of so many elements in place of each array."""
    for each in contract.arguments:
        if isinstance(level := each.type, FieldLevel):
            members = tuple((str(index), level) for index in range(length))
            array = Record(f"{level.name}x{length}", members)
            contract = _with_argument(contract, each.name, each.shape, array)
    return _with_count(field, contract, length)
