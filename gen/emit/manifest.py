"""The manifest: every contract as plain data. `docs/manifest.md` describes the format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from limbforge import templates
from limbforge.gen.emit.in_c import WrittenInC, tested_cases
from limbforge.gen.emit.kernels import CompiledFunction, PrivateContract
from limbforge.gen.model.contracts import Contract, ContractArgument, Shape
from limbforge.gen.model.spec import AUTO
from limbforge.gen.model.towers import FieldLevel
from limbforge.gen.model.types import Encoding, Record, Unreduced, ValueType
from limbforge.gen.program.catalog import shape_of
from limbforge.gen.program.field import Field
from limbforge.gen.program.operations import stated_as

FORMAT = 1


def render(field: Field, functions: Sequence[CompiledFunction], files: Mapping[str, object]) -> str:
    layout, types = field.layout, _Types(field)
    listed = [entry for function in functions for entry in _entries(field, function, types)]
    private = {each.label: each.stated for function in functions for each in function.subroutines}
    for stated in filter(None, private.values()):
        listed += _private_entries(stated, types)
    extensions = [_extension(level) for level in field.tower.levels[1:]]
    document = {
        "format": FORMAT,
        "generator": templates.generator(),
        "name": field.name,
        "target": field.target.name,
        "core": field.core.name,
        "fpu": field.fpu,
        "prime": hex(layout.p),
        **({"extensions": extensions} if field.tower.is_declared else {}),
        "montgomery_bits": layout.r_bits,
        "range": "canonical" if layout.is_canonical else "lazy",
        "layout": str(layout.term),
        "files": dict(files),
        "types": types.entries,
        "functions": listed,
    }
    return _innermost_on_one_line(json.dumps(document, indent=2)) + "\n"


class _Types:
    """The manifest's types, named as they are first needed."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self.entries = {"element": _type(field.layout.element)}

    def of(self, argument: ContractArgument) -> str:
        members = [
            {
                "name": member.name,
                "type": self.name(member.shape, None),
                "offset": member.offset,
                "access": member.access,
            }
            for member in argument.members
        ]
        if members:
            return self._named(argument.name, {"members": members})
        return self.name(argument.shape, argument.type)

    def name(self, shape: Shape, kind: ValueType | None) -> str:
        if isinstance(kind, Record):
            members = [
                {"name": name, "type": self.name(shape_of(self.field.layout, level), level)}
                for name, level in kind.elements
            ]
            return self._named(f"struct_{kind.name}", {"members": members})
        level = kind.level if isinstance(kind, Encoding | Unreduced) else kind
        entry, stem = _type(shape), "limbs"
        if shape.components > 1:
            level = level if isinstance(level, FieldLevel) else self.field.tower.complex
            assert level
            entry, stem = entry | {"field": level.name}, level.name
        return self._named("bytes" if shape.limb_bytes == 1 else stem, entry)

    def _named(self, stem: str, entry: dict[str, Any]) -> str:
        name = next((name for name, known in self.entries.items() if known == entry), None)
        name = name or f"{stem}_{len(self.entries)}"
        self.entries[name] = entry
        return name


def _entries(field: Field, function: CompiledFunction, types: _Types) -> Iterator[dict[str, Any]]:
    schedule = {key: str(term) for key, term in vars(function.plan).items() if term != AUTO}
    contracts = (function.contract, *function.contract.also)
    cases = [(contract, function.manifest or {}) for contract in contracts]
    if isinstance(function, WrittenInC):
        cases = tested_cases(field, function.contract)
    for contract, further_keys in cases:
        yield _entry(contract, types, {"schedule": schedule, **further_keys})


def _private_entries(stated: PrivateContract, types: _Types) -> Iterator[dict[str, Any]]:
    for contract in (stated.contract, *stated.contract.also):
        entry = _entry(contract, types, {"helper": True, "clobbers": stated.clobbers})
        for argument in entry["arguments"]:
            if registers := stated.held.get(argument["name"]):
                argument |= {"by_value": True, "at": registers}
        yield entry


def _entry(contract: Contract, types: _Types, further_keys: Mapping[str, Any]) -> dict[str, Any]:
    entry = {
        "name": contract.name,
        "symbol": contract.symbol,
        "operation": stated_as(contract),
        "language": contract.language,
        "arguments": [
            {
                "name": each.name,
                "type": types.of(each),
                "access": each.access,
            }
            for each in contract.arguments
        ],
        "aliasing": contract.aliasing,
        "multiple": contract.operation == "sub_offset" and hex(contract.multiple),
        "ensures": contract.ensures,
        "returns": contract.returns,
        "returns_mask": contract.returns_mask,
        "closed": contract.closed,
        **further_keys,
    }
    return {key: value for key, value in entry.items() if value}


def _extension(level: FieldLevel) -> dict[str, Any]:
    assert level.below
    return {
        "name": level.name,
        "over": level.below.name,
        "generator": level.generator,
        "degree": level.degree,
        "non_residue": [*map(hex, level.non_residue)],
    }


def _type(shape: Shape) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "limbs": shape.limbs,
        "limb_bytes": shape.limb_bytes,
        "radix": shape.widths or shape.radix,
        "components": shape.components,
        "min": hex(shape.min),
        "max": hex(shape.max),
    }
    if shape.big_endian:
        entry["byte_order"] = "big"
    return {**entry, "limb_ranges": shape.limb_ranges} if shape.limb_ranges else entry


def _innermost_on_one_line(text: str) -> str:
    return re.sub(r"\[\n[^][{}]*\]", lambda match: re.sub(r"\n *", " ", match[0]), text)
