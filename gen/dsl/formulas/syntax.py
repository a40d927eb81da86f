"""The grammar of `formula`, `struct` and `extension`, and the limits on their text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from lark import Lark, Token, Tree

from limbforge.reading.text import Span

MAX_OPERATORS = 512
MAX_LINE_OPERATORS = 64

_GRAMMAR = r"""
    formula: "formula"i NAME "(" arguments ")" "->" results attributes block
    struct: "struct"i NAME "{" _END* (group _END+)* group? "}"
    extension: "extension"i NAME "=" NAME "[" NAME "]" OVER "(" sum ")"

    arguments: (group (_END group)*)?
    results: "(" group (_END group)* ")" | group
    group: typed ("," typed)*
    typed: NAME (":" NAME)?
    attributes: NAME*

    block: "{" _END* (_statement _END+ | repeat _END*)* _statement? "}"
    _statement: assignment | let
    assignment: targets "=" values
    targets: target ("," target)*
    target: NAME ("." NAME)*
    values: either ("," either)*
    let: _LET NAME "=" sum
    repeat: REPEAT sum block

    ?either: both | either (OR | XOR) both -> logic
    ?both: negation | both AND negation -> logic
    ?negation: sum | NOT negation -> logic_not
    ?sum: product | sum (PLUS | MINUS) product -> binary
    ?product: signed | product (TIMES | OVER) signed -> binary
    ?signed: power | MINUS signed -> negated
    ?power: atom | atom _POWER exponent
    exponent: MINUS? (NUMBER | NAME | "(" sum ")" | "{" sum "}")
    ?atom: NAME | NUMBER | bracket | call | member
    bracket: "(" either ")"
    call: NAME "(" either ("," either)* ")"
    member: atom "." NAME

    NAME: /[a-z_][a-z0-9_]*/i
    NUMBER: /0x[0-9a-f][0-9a-f_]*|[0-9][0-9_]*/i
    // Each of these two may also be the name of a variable.
    _LET.2: /let(?= +[a-z_])/i
    REPEAT.2: /repeat\b(?= *[\w(])/i
    NOT.2: /not\b/
    AND.2: /and\b/
    OR.2: /or\b/
    XOR.2: /xor\b/
    PLUS: "+"
    MINUS: "-"
    TIMES: "*"
    OVER: "/"
    _POWER.2: "^" | "**"
    _END: /[\n;]/
    %ignore / +/
"""
_EXAMPLES = {
    "formula": "'formula f(a, b: fp) -> (c) { c = (a + b)^2 - 3 * a }', one assignment a line",
    "struct": "'struct point { x, z: fp }'",
    "extension": "'extension fp2 = fp[i] / (i^2 + 1)'",
}
_OPERATOR = re.compile(r"\*\*|[-+*/^.](?!>)|\b(not|and|or|xor)\b")


@dataclass(frozen=True)
class Phrase:
    """A node of the parse tree that can point at its own text."""

    node: Tree[Token] | Token
    whole: Span

    @property
    def rule(self) -> str:
        """The grammar's name for it."""
        return self.node.type if isinstance(self.node, Token) else str(self.node.data)

    @property
    def parts(self) -> list[Phrase]:
        children = self.node.children if isinstance(self.node, Tree) else []
        return [Phrase(child, self.whole) for child in children]

    @property
    def span(self) -> Span:
        if isinstance(self.node, Token):
            return self.whole.of(self.node)
        return self.whole.part(self.node.meta.start_pos, self.node.meta.end_pos)

    @property
    def text(self) -> str:
        return self.span.text

    @property
    def tokens(self) -> list[str]:
        return [token for part in self.parts for token in part.tokens] or [self.text]


@cache
def _parser(start: str) -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=start, propagate_positions=True)


def parse_definition(block: Span, kind: str) -> Phrase:
    """Read a `formula`, a `struct` or an `extension`, from that word to its end."""
    text = _joined_lines(block.text)
    tree = block.parse(_parser(kind), f"this {kind}", f"write {_EXAMPLES[kind]}", text)
    return Phrase(tree, block)


def body_lines(formula: Span) -> tuple[str, ...]:
    """Return a formula's statements, one to a line."""
    text = _joined_lines(formula.text)
    lines, depth = [], 0
    for line in re.split(r"[\n;]", text[text.index("{") + 1 : text.rindex("}")]):
        if words := " ".join(line.split()):
            lines.append("  " * (depth - words.startswith("}")) + words)
            depth += words.count("{") - words.count("}")
    return tuple(lines)


def _joined_lines(text: str) -> str:
    """Blank the line ends in the heading, inside brackets, next to an operator and before `{`."""
    characters, depth, body = list(text), 0, text.find("{")
    for match in re.finditer(r"[()]|(?P<before>[^\s()])? *(?P<ends>\n[ \n]*)", text):
        if not match["ends"]:
            depth += 1 if match[0] == "(" else -1
            continue
        after = text[match.end() : match.end() + 1]
        continues = match["before"] in (*"+-*/=,",) or after in (*"+-*/{",)
        if depth > 0 or match.start("ends") < body or continues:
            characters[slice(*match.span("ends"))] = " " * len(match["ends"])
    return "".join(characters)


def limit_operators(formula: Span) -> None:
    """Refuse a long formula before it is parsed, which also bounds the depth of its tree."""
    total = 0
    for line in re.finditer(r"[^\n;]+", _joined_lines(formula.text)):
        operators = [match[0] for match in _OPERATOR.finditer(line[0])]
        members = operators.count(".")
        count = len(operators) - members
        total += count or "=" in line[0]
        where = formula.part(*line.span()).strip()
        if count > MAX_LINE_OPERATORS or members > 4 * MAX_LINE_OPERATORS:
            cause = f"this assignment has more than the limit of {MAX_LINE_OPERATORS} operators"
            raise where.error(cause, "give a part of it a name")
        if total > MAX_OPERATORS:
            cause = f"this formula has more than the limit of {MAX_OPERATORS} operators"
            raise where.error(cause, "split it in two")
