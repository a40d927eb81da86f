"""The kernels that have no schedule in any layout: bytes, tests, choices, small factors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from limbforge.gen.algorithms.arithmetic import Job
from limbforge.gen.algorithms.lanes.digits import LANES
from limbforge.gen.algorithms.layouts.redundant import LANE_BYTES
from limbforge.gen.algorithms.words import corrections, folding, numbers, storage
from limbforge.gen.algorithms.words.arithmetic import WordArithmetic
from limbforge.gen.algorithms.words.combinations import combination
from limbforge.gen.algorithms.words.numbers import Number
from limbforge.gen.algorithms.words.products import ProductSum, multiply
from limbforge.gen.ir.program import Address, Kind, Value
from limbforge.gen.ir.vectors import Vectors

MOST_BYTES_IN_LANES = 1024  # the offset of a vector load reaches no further on every target


def from_bytes(f: WordArithmetic) -> None:
    """in * (R * W^n) / W^n, for the n words that hold any input."""
    k = f.k
    for part in f.job.parts("out"):
        value = f.load("in", part)
        if f.job.r_bits == 0:
            f.store("out", part, f.settle(value, "out"))
            continue
        bits = k.bits * len(value)
        total = ProductSum(k)
        factor = numbers.constant(k, pow(2, f.job.r_bits + bits, f.p), "R^2")
        total.add_product(value, factor, f.plan.mul)
        f.store("out", part, f.settle(f.montgomery(total, bits), "out"))


def to_bytes(f: WordArithmetic) -> None:
    for part in f.job.parts("out"):
        f.store("out", part, f.reduced_sum([(f.load("a", part), 1)], "out"))


def is_canonical(f: WordArithmetic) -> None:
    """Return 1 if every coefficient is below p, which is when subtracting p borrows."""
    k, modulus = f.k, numbers.constant(f.k, f.p, "p")
    masks = []
    for part in f.job.parts("in"):
        value = f.load("in", part)
        with k.step(f"all ones if {f.job.label('in', part)} is below p"):
            _, borrow = numbers.sub_words(k, value.words, modulus.words, len(value))
            masks.append(k.borrow_mask(borrow))
    with k.step("1 if every coefficient is below p"):
        with k.at_once():
            all_below = reduce(k.and_, masks)
        k.give(k.field(all_below, 0, 1))


def half(f: WordArithmetic) -> None:
    for part in f.job.parts("out"):
        f.store("out", part, f.settle(corrections.halve(f.k, f.load("a", part), f.p), "out"))


def mul_small(f: WordArithmetic) -> None:
    factor = f.load("k")
    for part in f.job.parts("out"):
        product = multiply(f.k, factor, f.load("a", part), corrections.ROWS)
        f.store("out", part, f.settle(product, "out"))


def is_zero(f: WordArithmetic) -> None:
    _give_is_zero(f, f.load("a"))


def equal(f: WordArithmetic) -> None:
    a, b = f.load("a"), f.load("b")
    _give_is_zero(f, corrections.subtract(f.k, a, b, -(-b.max // f.p) * f.p))


def _give_is_zero(f: WordArithmetic, x: Number) -> None:
    k, canonical = f.k, folding.reduce(f.combiner, combination((x, 1)), f.p, f.p - 1)
    with k.step("1 if every word of the canonical value is zero"):
        with k.at_once():
            any_bit = reduce(k.or_, canonical.words)
        k.give(k.field(k.borrow_mask(k.sub(any_bit, k.const(1))[1]), 0, 1))


def copy(f: WordArithmetic) -> None:
    with f.k.step("copy each limb"):
        for piece in _pieces(f):
            piece.store("out", piece.load("a"))


def select(f: WordArithmetic) -> None:
    for piece, chosen, _ in _exchanged(f):
        piece.store("out", chosen)


def cswap(f: WordArithmetic) -> None:
    for piece, a, b in _exchanged(f):
        piece.store("a", a)
        piece.store("b", b)


class _Piece(NamedTuple):
    """What one register holds of any argument: a limb, or a pair of limbs in lanes."""

    job: Job
    part: int
    position: int
    kind: Kind

    def load(self, name: str) -> Value:
        k = self.job.k
        return k.load(self._address(name), k.ones, self._label(name), self.kind)

    def store(self, name: str, value: Value) -> None:
        self.job.k.store(self._address(name), value, self._label(name))

    def _address(self, name: str) -> Address:
        limb = storage.limb_address(self.job, name, self.part, self.position)
        return limb if self.kind is Kind.WORD else limb.at(0, LANES * limb.size)

    def _label(self, name: str) -> str:
        at = self.position
        limbs = f"{at}" if self.kind is Kind.WORD else f"{at},{at + 1}"
        return f"{self.job.label(name, self.part)}[{limbs}]"


def _pieces(f: WordArithmetic) -> list[_Piece]:
    shape = f.job.contract["a"].shape
    fills_lanes = shape.limb_ranges and shape.limb_bytes == LANE_BYTES and shape.limbs % LANES == 0
    in_lanes = f.k.machine.has_vectors and fills_lanes and shape.bytes <= MOST_BYTES_IN_LANES
    kind, step = (Kind.PAIR, LANES) if in_lanes else (Kind.WORD, 1)
    positions = range(0, shape.limbs, step)
    return [_Piece(f.job, part, at, kind) for part in f.job.parts("a") for at in positions]


def _exchanged(f: WordArithmetic) -> Iterator[tuple[_Piece, Value, Value]]:
    """Yield each piece with its values in a and b, which change places unless the flag is 0."""
    k, pieces = f.k, _pieces(f)
    in_lanes = pieces[0].kind is Kind.PAIR
    with k.step("all ones unless the flag is 0"):
        _, is_zero = k.sub(k.zero, storage.value_argument(f.job, "flag"))
        mask = k.borrow_mask(is_zero)
        if in_lanes:
            mask = Vectors(k).from_word(mask) if k.bits == 64 else Vectors(k).from_words(mask, mask)
        mask.name = mask.name or "mask"
    with k.step("exchange each limb unless the flag is 0"):
        for piece in pieces:
            a, b = piece.load("a"), piece.load("b")
            if in_lanes:
                v = Vectors(k)
                difference = v.and_(v.xor(a, b), mask)
                yield piece, v.xor(a, difference), v.xor(b, difference)
            elif is_zero and k.machine.has_select:
                yield piece, k.select(is_zero, a, b), k.select(is_zero, b, a)
            else:
                difference = k.and_(k.xor(a, b), mask)
                yield piece, k.xor(a, difference), k.xor(b, difference)
