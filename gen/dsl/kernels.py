"""`kernel` blocks: a function's symbol, argument order and contract."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from limbforge.gen.dsl import values
from limbforge.gen.dsl.blocks import SpecBlock
from limbforge.gen.model.spec import KernelSpec
from limbforge.reading.integers import evaluate, names_in, restate
from limbforge.reading.text import Span, suggest

CASE_KEYS = ("requires", "ensures")
KERNEL_KEYS = ("operation", "symbol", "order", "ignored", *CASE_KEYS, "multiple", "aliasing")

_RELATION = re.compile(
    r"(?P<left>.+?)(?P<sign><=|(?<!<)<(?!<)|=)(?P<right>.+?)(\bmod\b(?P<modulus>.+))?",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Scope:
    """What a kernel block may refer to."""

    constants: Mapping[str, int]  # p, R, bits and every `let`, in lower case
    placeholders: Mapping[str, str]  # for `{name}` and its like in a symbol


def _name(span: Span, what: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", values.word(span)):
        raise span.error(f"expected the name of {what}, not {span}", "separate names with commas")
    return values.word(span)


def _names(span: Span, what: str) -> dict[str, Span]:
    names: dict[str, Span] = {}
    for piece in span.split():
        if (name := _name(piece, what)) in names:
            raise piece.error(f"{piece} stands twice in the list", "remove one of them")
        names[name] = piece
    return names


def kernel_names(span: Span) -> dict[str, Span]:
    return _names(span, "a kernel")


def check_kernel(block: SpecBlock) -> str:
    """Check a block's keys, and return the kernel's name."""
    block.allow(KERNEL_KEYS, ("case",))
    for case in block.blocks:
        case.allow(CASE_KEYS)
    return _name(block.label, "a kernel")


def read_kernel(name: str, block: SpecBlock, scope: Scope) -> KernelSpec:
    given = {key: setting.value for key, setting in block.settings.items()}
    maxima: dict[str, int] = {}
    relations = []
    for key in CASE_KEYS:
        for span in given[key].split() if key in given else ():
            if bound := _bound(span, scope):
                if maxima.setdefault(*bound) != bound[1]:
                    raise span.error(f"'{bound[0]}' has two bounds", "remove one of them")
            elif key == "ensures":
                relations.append(_relation(span, scope))
            else:
                fix = f"write it as in 'a < 4p', with the constants {', '.join(scope.constants)}"
                raise span.error(f"expected a constant upper bound, not {span}", fix)
    return KernelSpec(
        name,
        operation=_name(given["operation"], "an operation") if "operation" in given else None,
        symbol=_symbol(given["symbol"], scope) if "symbol" in given else None,
        order=tuple(_names(given["order"], "an argument")) if "order" in given else None,
        maxima=maxima,
        multiple=_multiple(given["multiple"], scope) if "multiple" in given else None,
        aliasing=_aliasing(given["aliasing"]) if "aliasing" in given else None,
        ignored=_ignored(given["ignored"]) if "ignored" in given else (),
        ensures=tuple(relations),
        cases=tuple(read_kernel(name, case, scope) for case in block.blocks),
        place=block.heading.place,
    )


def _ignored(span: Span) -> tuple[str, ...]:
    names = _names(span, "an argument")
    return tuple(values.identifier(piece, "argument", name) for name, piece in names.items())


def read_type_aliases(span: Span, scope: Scope) -> tuple[tuple[str, str], ...]:
    """`lib_element: element, lib_bit: byte`: further type names for the header."""
    aliases: dict[str, str] = {}
    for piece in span.split():
        sides = piece.split(":")
        if len(sides) != 2:
            raise piece.error(f"expected a name and a type, not {piece}", "write 'fe: element'")
        name = _symbol(sides[0], scope)
        if name in aliases:
            raise piece.error(f"'{name}' stands twice in the list", "remove one of them")
        aliases[name] = values.choice(sides[1], "type", ("element", "unsaturated", "byte"))
    return tuple(aliases.items())


def read_constants(
    span: Span, scope: Scope, taken: Collection[str | None]
) -> tuple[tuple[str, int], ...]:
    """`ZERO: 0, ONE: 1`: elements that the C file defines. `taken` holds the spec's other names."""
    constants: dict[str, int] = {}
    own_prefix = f"{scope.placeholders['name']}_".lower()
    for piece in span.split():
        sides = piece.split(":")
        if len(sides) != 2:
            raise piece.error(f"expected a symbol and a value, not {piece}", "write 'ONE: 1'")
        symbol = _symbol(sides[0], scope)
        if symbol in constants or symbol in taken:
            raise piece.error(f"the symbol '{symbol}' is taken", "choose another")
        if symbol.lower().startswith(own_prefix):
            raise piece.error(f"'{symbol}' starts like the field's own names", "choose another")
        constants[symbol] = evaluate(sides[1], scope.constants) % scope.constants["p"]
    return tuple(constants.items())


def _symbol(span: Span, scope: Scope) -> str:
    def expand(placeholder: re.Match[str]) -> str:
        key = placeholder[1].lower()
        if key not in scope.placeholders:
            cause = f"unknown placeholder '{placeholder[0]}'"
            raise span.part(*placeholder.span()).error(cause, suggest(key, scope.placeholders))
        return scope.placeholders[key]

    return values.identifier(span, "symbol", re.sub(r"\{(\w*)\}", expand, span.text))


def _bound(span: Span, scope: Scope) -> tuple[str, int] | None:
    """An argument and its largest value, if that is what the relation states."""
    match = _RELATION.fullmatch(span.text)
    if not match or match["sign"] == "=" or not match["left"].strip().isidentifier():
        return None
    right = span.part(match.start("right"), len(span.text)).strip()
    if not names_in(right) <= scope.constants.keys():
        return None
    largest = evaluate(right, scope.constants) - (match["sign"] == "<")
    if largest < 1:
        raise span.error("the bound leaves no value but 0")
    return match["left"].strip().lower(), largest


def _relation(span: Span, scope: Scope) -> str:
    match = _RELATION.fullmatch(span.text)
    if not match or (match["modulus"] and match["sign"] != "="):
        fix = "write it as in 'out < 2p', 'out * R < p * R + a' or 'out = a - b mod p'"
        raise span.error(f"expected a relation, not {span}", fix)
    spellings = {name: f"({value:#x})" for name, value in scope.constants.items()}
    spellings |= {"p": "p", "r": "R"}

    def side(name: str) -> str:
        return restate(span.part(*match.span(name)).strip(), spellings)

    modulus = f" mod {side('modulus')}" if match["modulus"] else ""
    return f"{side('left')} {match['sign']} {side('right')}{modulus}"


def _multiple(span: Span, scope: Scope) -> int:
    multiple = evaluate(span, scope.constants)
    if multiple < 0:
        raise span.error("the multiple is negative")
    return multiple


def _aliasing(span: Span) -> tuple[tuple[str, ...], ...]:
    """`out = a, out = a = b`: each group names arguments that may be one buffer."""
    if values.word(span) == "none":
        return ()
    groups = []
    for group in span.split():
        members = [values.word(member) for member in group.split("=")]
        named = all(re.fullmatch(r"[a-z]\w*(\.im)?", member) for member in members)
        if not named or len(set(members)) < max(len(members), 2):
            fix = "write it as in 'out = a, out = b', or 'none'"
            raise group.error(f"expected arguments that may be one buffer, not {group}", fix)
        groups.append(tuple(members))
    return tuple(groups)
