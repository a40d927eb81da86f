"""The strict reader of `NAME.json`, whose format is in `docs/manifest.md`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import gmpy2

from limbforge.verify.contracts.aliasing import read_aliasing
from limbforge.verify.contracts.document import Table, place, read_text, shown
from limbforge.verify.contracts.errors import InputError
from limbforge.verify.contracts.formulas import Formula, read_formula
from limbforge.verify.contracts.homes import BELOW_SP, InRegisters
from limbforge.verify.contracts.model import Argument, CoreFiles, Function, Manifest, Type
from limbforge.verify.contracts.operations import OPERATIONS, promises
from limbforge.verify.contracts.prototype import Prototype, register_names
from limbforge.verify.contracts.relations import Vocabulary
from limbforge.verify.contracts.towers import Tower, read_tower
from limbforge.verify.contracts.types import Structure, read_types
from limbforge.verify.targets import TARGETS, Target

FORMAT = 1
MAX_PRIME_BITS = 4096


def read_manifest(path: Path) -> Manifest:
    with place(path):
        try:
            document = json.loads(read_text(path), object_pairs_hook=_without_duplicates)
        except RecursionError:
            raise InputError("it is nested too deeply") from None
        except ValueError as error:
            raise InputError(f"it is not valid JSON: {error}") from None
        return parse_manifest(document)


def parse_manifest(document: object) -> Manifest:
    """Check a decoded manifest, and expand each function's operation to its promises."""
    table = Table(document)
    version = table.get("format", int)
    if version != FORMAT:
        raise InputError(f"it has format {shown(version)}; this limbforge reads format {FORMAT}")
    target = TARGETS[table.choice("target", TARGETS)]
    prime = checked_prime(table.large("prime"))
    montgomery_bits = table.count("montgomery_bits", 0, 2 * MAX_PRIME_BITS)
    listed = Table(table.get("files", dict, {}))
    with place("files"):
        files = [listed.get(kind, str) for kind in ("assembly", "c") if kind in listed]
    kernels = 1 if target.is_portable or "assembly" in listed else 0
    extensions = table.get("extensions", list, [])
    tower = read_tower(extensions, prime)
    types = read_types(table.get("types", dict), tower, target.word_bytes)
    functions = []
    for index, entry in enumerate(table.get("functions", list)):
        symbol = entry.get("symbol") if isinstance(entry, dict) else None
        with place(f"function {shown(symbol) if isinstance(symbol, str) else index + 1}"):
            own, own_tower = Table(entry), tower
            if "prime" in own:
                own_tower = read_tower(extensions, checked_prime(own.large("prime")))
            own_bits = own.count("montgomery_bits", 0, 2 * MAX_PRIME_BITS, montgomery_bits)
            functions.append(_function(own, types, own_tower, own_bits, target))
    if not functions:
        raise InputError("it lists no functions, so there is nothing to verify")
    name, fpu = table.get("name", str), table.get("fpu", bool, True)
    code, glue = tuple(files[:kernels]), tuple(files[kernels:])
    numbers = {name: kind for name, kind in types.items() if isinstance(kind, Type)}
    manifest = Manifest(
        name, target.name, fpu, prime, montgomery_bits, numbers, tuple(functions), code, glue
    )
    if not target.is_hardware:
        return manifest
    for word in (name, *(function.symbol for function in functions)):
        if not (word.isascii() and word.isidentifier()):
            raise InputError(f"{shown(word)} is not an identifier of C")
    with place("files"):
        return replace(manifest, core=_core_files(listed))


def _core_files(listed: Table) -> CoreFiles:
    """Verilator hands these names to `make`, which has no way to quote them."""
    host = [listed.get(kind, str) for kind in ("header", "port_header", "c", "simulation")]
    files = CoreFiles(tuple(listed.strings("verilog")), listed.get("test_bench", str), tuple(host))
    for name in (*files.verilog, files.test_bench, *files.host):
        if not re.fullmatch(r"\w+\.(v|h|c|cpp)", name, re.ASCII):
            raise InputError(f"{shown(name)} is not the plain name of a source file")
    return files


@lru_cache(maxsize=16)
def checked_prime(prime: int) -> int:
    if prime.bit_length() > MAX_PRIME_BITS:
        raise InputError(f"prime: it has more than {MAX_PRIME_BITS} bits")
    if prime < 3 or not gmpy2.is_prime(prime):
        raise InputError(f"prime: {shown(prime)} is not an odd prime")
    return prime


def _function(
    table: Table,
    types: Mapping[str, Type | Structure],
    tower: Tower,
    montgomery_bits: int,
    target: Target,
) -> Function:
    symbol, operation = table.symbol("symbol"), table.choice("operation", OPERATIONS)
    is_formula = operation == "formula"
    prototype = Prototype(types, target.architecture)
    for index, entry in enumerate(table.get("arguments", list), 1):
        with place(f"argument {index}"):
            prototype.add(Table(entry))
            if not is_formula and (taken := prototype.parameters.keys() & {"p", "R"}):
                raise InputError(f"the name {min(taken)!r} is taken by a constant")
    arguments = prototype.arguments
    constants = {"p": tower.prime, "R": 1 << montgomery_bits, "k": table.large("multiple", 0)}
    returns = table.get("returns", bool, OPERATIONS[operation].returns)
    if returns != OPERATIONS[operation].returns and not is_formula:
        raise InputError(f"returns: {operation} returns {'nothing' if returns else '0 or 1'}")
    returns_mask = table.get("returns_mask", bool, False)
    if returns_mask and not returns:
        raise InputError("returns_mask: the function returns nothing")
    closed = table.get("closed", bool, False)
    if closed and not isinstance(types.get("element"), Type):
        raise InputError("closed: there is no type called `element`")
    language = table.choice("language", ("assembly", "c"), "assembly")
    function = Function(
        table.get("name", str, symbol),
        symbol,
        operation,
        tower,
        montgomery_bits,
        tuple(arguments),
        tuple(prototype.buffers),
        promises(operation, Vocabulary(arguments, tower, constants), table.strings("ensures")),
        returns=returns,
        closed=closed,
        is_helper=table.get("helper", bool, False),
        language="c" if language == "c" or target.is_portable else "assembly",
        formula=_formula(table, arguments, tower) if is_formula else None,
        stacked_bytes=prototype.stacked_bytes,
        addresses=tuple(prototype.addresses),
        clobbers=_clobbers(table, prototype),
        returns_mask=returns_mask,
        cycles=table.count("cycles", 1, (1 << 32) - 1) if target.is_hardware else 0,
    )
    groups = table.get("aliasing", list, [])
    with place("aliasing"):
        return replace(function, aliasing=read_aliasing(groups, function))


def _formula(table: Table, arguments: Sequence[Argument], tower: Tower) -> Formula:
    inputs = {
        argument.name: None if argument.access == "value" else tower[argument.type.field]
        for argument in arguments
        if argument.is_input
    }
    outputs = {a.name: tower[a.type.field] for a in arguments if a.is_output}
    returned = table.get("returned", str) if table.get("returns", bool, False) else None
    return read_formula(table.any("formula"), inputs, outputs, tower, returned)


def _clobbers(table: Table, prototype: Prototype) -> frozenset[str]:
    """What the contract lists, and the registers in which a result comes back."""
    prefix, texts = prototype.architecture.register_prefix, table.strings("clobbers")
    memory = {BELOW_SP}.intersection(texts)
    texts = [text for text in texts if text != BELOW_SP]
    with place("clobbers"):
        listed = [register for text in texts for register in register_names(text)]
        for letter, number in listed:
            if letter not in (prefix, "d") or number > 31:
                raise InputError(f"{letter}{number} is neither {prefix}N nor dN")
    for argument in prototype.arguments:
        if argument.is_output and isinstance(argument.home, InRegisters):
            listed += [(prefix, number) for number in argument.home.numbers]
    return frozenset(f"{letter}{number}" for letter, number in listed) | memory


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise InputError(f"the key {shown(key)} stands twice")
        entries[key] = value
    return entries
