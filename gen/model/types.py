"""The types of a formula's values."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from limbforge.gen.model.towers import FieldLevel


class Scalar(Enum):
    """An integer that is passed by value."""

    FLAG = "flag"  # a uint32_t that is true unless it is 0
    WORD = "word"  # a uint32_t
    COUNT = "count"  # a size_t


class Unsized(Enum):
    """An array whose length only the caller knows. Its value is the type of an item in C."""

    BYTES = "uint8_t"
    WORDS = "uint32_t"
    TEXT = "char"


@dataclass(frozen=True)
class Encoding:
    """An element as bytes: each coefficient over Fp in turn."""

    level: FieldLevel
    big_endian: bool = False


@dataclass(frozen=True)
class Unreduced:
    """A product or a sum of products, at twice an element's length. Only the compiler makes one."""

    level: FieldLevel


@dataclass(frozen=True)
class Record:
    """A `struct`: field elements in a row, behind one pointer."""

    name: str
    members: tuple[tuple[str, FieldLevel | Record], ...]

    @property
    def components(self) -> int:
        return sum(member.components for _, member in self.members)

    @property
    def elements(self) -> list[tuple[str, FieldLevel]]:
        """The field elements in memory order, with names such as `left.x` where structs nest."""
        found = []
        for name, member in self.members:
            if isinstance(member, Record):
                found += [(f"{name}.{inner}", level) for inner, level in member.elements]
            else:
                found.append((name, member))
        return found


ValueType: TypeAlias = FieldLevel | Record | Scalar | Unsized | Encoding | Unreduced


def type_name(kind: ValueType) -> str:
    if isinstance(kind, Scalar):
        return kind.value
    if isinstance(kind, Unreduced):
        return "unreduced"
    return "bytes" if isinstance(kind, Encoding) else kind.name
