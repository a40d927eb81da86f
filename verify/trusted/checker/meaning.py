"""What the terms of the machine code mean, as facts about integers."""

from __future__ import annotations

from collections.abc import Iterable

from limbforge.verify.contracts.model import Interval
from limbforge.verify.trusted.checker.certificate import Fact, Poly, Refused, Variables
from limbforge.verify.trusted.terms import Node, Op


def variable_of(node: Node, *, signed: bool = False) -> int:
    """Each term has two variables: its unsigned value, and its value in two's complement."""
    return ~(2 * node.index + signed)


def term_of(variable: int) -> tuple[int, bool]:
    """The index of a negative variable's term, and whether it is read as signed."""
    return ~variable // 2, ~variable % 2 == 1


def interval_of(node: Node, *, signed: bool) -> Interval:
    half = 1 << node.width - 1
    return (-half, half - 1) if signed else (0, node.ones)


def collect(monomials: Iterable[tuple[int, Variables]]) -> Poly:
    """The sum of these monomials, each a coefficient and its variables in any order."""
    total: Poly = {}
    for coefficient, variables in monomials:
        key = tuple(sorted(variables, reverse=True) if len(variables) > 1 else variables)
        total[key] = total.get(key, 0) + coefficient
    return {key: coefficient for key, coefficient in total.items() if coefficient}


def multiply(first: Poly, second: Poly) -> Poly:
    return collect((c * d, x + y) for x, c in first.items() for y, d in second.items())


def meaning(node: Node, *, signed: bool) -> Fact:
    """How a term's value follows from those of its operands. It agrees with `terms.compute`."""
    own, op, modulus = (variable_of(node),), node.op, 1 << node.width
    if signed:
        return Fact({(variable_of(node, signed=True),): 1, own: -1}, modulus=modulus)
    operands = [(variable_of(operand),) for operand in node.operands]
    if op is Op.CONSTANT:
        return Fact({own: 1, (): -node.data})
    if op is Op.FIELD:  # what the operand has below the field
        unit = 1 << node.data
        return Fact({operands[0]: 1, own: -unit}, 0, unit - 1, unit * modulus)
    if op is Op.IS_ZERO:
        limit = 1 << node.operands[0].width
        return Fact({operands[0]: 1, own: limit}, 1, limit)
    value: list[tuple[int, Variables]]
    if op is Op.SUM:
        value = [*zip(node.data[0], operands), (node.data[1], ())]
    elif op is Op.PRODUCT:
        value = [(1, operands[0] + operands[1])]
    elif op is Op.SIGNED:
        value = [(1, (variable_of(node.operands[0], signed=True),))]
    elif op is Op.SELECT:
        bit, if_set, if_clear = operands
        value = [(1, if_clear), (1, bit + if_set), (-1, bit + if_clear)]
    elif op is Op.JOIN:
        value, shift = [], 0
        for operand, variables in zip(node.operands, operands):
            value.append((1 << shift, variables))
            shift += operand.width
    else:
        raise Refused("this term has no meaning in arithmetic")
    return Fact(collect([(1, own), *((-c, variables) for c, variables in value)]), modulus=modulus)
