"""Whole `formula` blocks: their headings, and the calls between them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import partial

from limbforge.gen.dsl.formulas import work
from limbforge.gen.dsl.formulas.scope import LocalScope, SpecScope
from limbforge.gen.dsl.formulas.statements import Statements
from limbforge.gen.dsl.formulas.syntax import (
    Phrase,
    body_lines,
    limit_operators,
    parse_definition,
)
from limbforge.gen.dsl.formulas.types import with_types
from limbforge.gen.dsl.values import choice, identifier
from limbforge.gen.model.formulas import Named, TypedFormula
from limbforge.gen.model.towers import FieldTower
from limbforge.gen.model.types import Scalar, ValueType
from limbforge.reading.text import Span

MAX_ARGUMENTS = 32
MAX_CALL_DEPTH = 8

_RESERVED = ("R", "mod")  # contracts give these a meaning
_TITLE = re.compile(r"formula\s+(\w+)", re.IGNORECASE)


class FormulaBook:
    """Formulas that may call each other, in any order. Each is checked when it is first needed."""

    def __init__(
        self,
        blocks: Sequence[Span],
        tower: FieldTower,
        types: Mapping[str, ValueType],
        integers: Mapping[str, int],
        *,
        is_library: bool = False,
    ) -> None:
        self.blocks: dict[str, Span] = {}
        for block in blocks:
            match = _TITLE.match(block.text)
            title = block.part(*match.span(1)) if match else block
            if title.text in self.blocks:
                raise title.error(f"there are two formulas called {title}", "rename one")
            self.blocks[title.text] = block
        callees = {name: partial(self._called, name) for name in self.blocks}
        self._surroundings = SpecScope(tower, types, integers, callees, is_library)
        self._checked: dict[str, TypedFormula] = {}
        self._depths: dict[str, int] = {}  # of the calls below each formula
        self._open: list[str] = []

    def formula(self, name: str) -> TypedFormula:
        if name not in self._checked:
            self._open.append(name)
            self._depths[name] = 0
            self._checked[name] = _read_formula(self.blocks[name], self._surroundings)
            self._open.pop()
        return self._checked[name]

    def _called(self, name: str, where: Span) -> TypedFormula:
        if name in self._open:
            circle = " -> ".join([*self._open[self._open.index(name) :], name])
            raise where.error(f"a formula cannot call itself: {circle}", "use 'repeat'")
        too_deep = where.error(f"calls are nested deeper than the limit of {MAX_CALL_DEPTH}")
        if len(self._open) > MAX_CALL_DEPTH:
            raise too_deep
        callee, caller = self.formula(name), self._open[-1]
        self._depths[caller] = max(self._depths[caller], self._depths[name] + 1)
        if self._depths[caller] > MAX_CALL_DEPTH:
            raise too_deep
        return callee


def _read_formula(block: Span, surroundings: SpecScope) -> TypedFormula:
    if not surroundings.is_library:
        limit_operators(block)
    name, arguments, results, attributes, body = parse_definition(block, "formula").parts
    if not arguments.parts and not surroundings.is_library:
        raise name.span.error(f"{name.span} has no input", "name a constant with 'let' instead")
    inputs, outputs = _signature(name.span, arguments, results, surroundings.types)
    offered = ["compact", "plain"] if surroundings.is_library else ["compact"]
    words = [choice(word.span, "attribute", offered) for word in attributes.parts]

    reader = Statements(LocalScope(surroundings))
    for argument in inputs:
        reader.variables.declare(argument, has_value=True)
    for output in outputs:
        reader.variables.declare(output, has_value=False)
    reader.block(body)
    for output, (where, _) in zip(outputs, with_types(results.parts, surroundings.types)):
        _finish_output(reader, output, where)

    return TypedFormula(
        identifier(name.span, "formula's name", stands_alone=False),
        tuple(inputs),
        tuple(outputs),
        tuple(reader.statements),
        work.work_of(reader.statements),
        compact="compact" in words or "plain" in words,
        plain="plain" in words,
        is_library=surroundings.is_library,
        text=body_lines(block),
        place=name.span.place,
    )


def _finish_output(reader: Statements, output: Named, where: Span) -> None:
    variables = reader.variables
    kind = variables.types.get(output.name, output.type)
    if missing := variables.unassigned(Named(output.name, kind)):
        fix = f"add '{missing[0]} = ...'; what a repeat sets must also be set before it"
        raise where.error(f"the output '{missing[0]}' is never set", fix)
    if kind != output.type:
        reader.assign(output, variables.value(where), where)


def _signature(
    title: Span, arguments: Phrase, results: Phrase, types: Mapping[str, ValueType]
) -> tuple[list[Named], list[Named]]:
    """A name with no type after it has the last type before it, other than `flag`."""
    inputs, outputs = with_types(arguments.parts, types), with_types(results.parts, types)
    _check_names([name for name, _ in inputs + outputs])
    written = [kind for _, kind in inputs + outputs if kind and not isinstance(kind, Scalar)]
    usual = written[0] if written else None
    typed = []
    for name, kind in inputs + outputs:
        if kind is None and usual is None:
            fix = "end the inputs with ': fp' or ': fp2'"
            raise title.error(f"{title} does not name its field", fix)
        usual = usual if kind is None or isinstance(kind, Scalar) else kind
        typed.append(Named(name.text, kind or usual or Scalar.FLAG))
    flags = [name for name, kind in outputs if kind is Scalar.FLAG]
    for second in flags[1:]:
        raise second.error("only one output may be a flag, since the function returns it")
    return typed[: len(inputs)], typed[len(inputs) :]


def _check_names(names: list[Span]) -> None:
    for index, name in enumerate(names):
        if index == MAX_ARGUMENTS:
            raise name.error(f"a formula may have at most {MAX_ARGUMENTS} inputs and outputs")
        if identifier(name, "argument") in _RESERVED:
            raise name.error(f"contracts reserve the name {name}", f"call it '{name.text}1'")
        if name.text in (other.text for other in names[:index]):
            fix = "give each input and output its own name; a caller may still pass one buffer"
            raise name.error(f"the argument {name} stands twice", fix)
