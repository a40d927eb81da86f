"""Runs vector code on a 64-bit scalar unit, a word for each lane.

Any algorithm for lanes then also keeps the scalar multiplier busy, on the same digits and with the
same bounds. Moves between lanes cost nothing here, two lanes with equal operands are computed once,
and a lane that nothing reads is dropped.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Address, Instruction, Kind, Placement, Value
from limbforge.gen.ir.vectors import LANE_MASK
from limbforge.gen.model.errors import Unfit

LANE_BITS, LANE_BYTES = 32, 4

# A word for each lane; one word for a single. Of a 32-bit lane's word, only the low half counts.
LaneWords = tuple[Value, ...]

_SCALES = {"mull": 1, "mlal": 1, "mlsl": -1, "dmull": 2, "dmlal": 2, "dmlsl": -2}


class ScalarUnit:
    """A vector crosses between the units only where the other one reads it."""

    def __init__(self, k: Builder) -> None:
        self.k = k
        self._words: dict[Value, LaneWords] = {}
        self._made: set[Value] = set()
        self._known: dict[tuple[object, ...], Value] = {}
        self._current = Instruction("entry", (), ())

    @contextmanager
    def running(self) -> Iterator[None]:
        """Move all vector arithmetic that is built here to the scalar unit."""
        self.k.has_two_streams = True
        with self.k.stream() as code:
            yield
        for ins in code:
            if not ins.outs or ins.outs[0].kind < Kind.PAIR:
                self.k.code.append(ins)
                continue
            self._current = ins
            for vector, words in zip(ins.outs, self._results(ins), strict=True):
                self._define(vector, words)

    def has_made(self, vector: Value) -> bool:
        return vector in self._made

    def store(self, address: Address, pair: Value, note: str) -> None:
        """Store a pair that this unit has made, straight from its words."""
        for lane, word in enumerate(self._halves(pair)):
            self.k.store(address.at(LANE_BYTES * lane, LANE_BYTES), word, note)

    def _results(self, ins: Instruction) -> Sequence[LaneWords]:
        """Return the words of each output. `Vectors` says what the operations mean."""
        halves, longs, operands = self._halves, self._longs, ins.ins
        if scale := _SCALES.get(ins.op.removesuffix("_lane")):
            return [self._products(ins, scale)]
        match ins.op:
            case "add32" | "sub32":
                op = "add_halves_low" if ins.op == "add32" else "sub_halves_low"
                return [tuple(self._sum(op, *two) for two in zip(*map(halves, operands)))]
            case "add64" | "sub64":
                op = "add" if ins.op == "add64" else "sub"
                return [tuple(self._sum(op, *two) for two in zip(*map(longs, operands)))]
            case "mul32":
                return [tuple(self._low_product(*two) for two in zip(*map(halves, operands)))]
            case "mls32_lane":
                xs, ys, totals = map(halves, operands)
                y = ys[ins.immediates[0]]
                return [tuple(self._less_low_product(t, x, y) for t, x in zip(totals, xs))]
            case "vand" if operands[1].const is not None:
                return [tuple(self._masked(*two) for two in zip(*map(halves, operands)))]
            case "sar32":
                (count,) = ins.immediates
                width = LANE_BITS - count
                return [
                    tuple(self._unary("signed_field", x, count, width) for x in halves(*operands))
                ]
            case "sar64x1" | "sar64x2":
                return [
                    tuple(self._unary("signed_shr", x, *ins.immediates) for x in longs(*operands))
                ]
            case "sra64x1" | "sra64x2":
                both = zip(*map(longs, operands))
                return [tuple(self._with_carry(total, x, *ins.immediates) for x, total in both)]
            case "widen":
                return [tuple(map(self._widened, halves(*operands)))]
            case "narrow":
                return [longs(*operands)]
            case "lane0" | "lane1":
                return [(longs(*operands)[ins.op == "lane1"],)]
            case "add_lane0" | "fold":
                xs, ys = map(longs, operands)
                return [(self._sum("add", xs[0], ys[ins.op == "fold"]),)]
            case "join":
                y, x = (self._lanes(each)[0] for each in operands)
                return [(x, y)]
            case "straddle":
                xs, ys = map(halves, operands)
                return [(xs[1], ys[0])]
            case "transpose":
                return list(zip(*map(halves, operands)))
        raise Unfit(f"the scalar unit has no counterpart of the vector operation '{ins.op}'")

    # Arithmetic on one lane

    def _products(self, ins: Instruction, scale: int) -> LaneWords:
        x, y, *total = ins.ins
        xs, ys = self._halves(x), self._halves(y)
        ys = (ys[ins.immediates[0]],) * 2 if ins.immediates else ys
        totals = self._longs(*total) if total else (self.k.zero,) * 2
        times = abs(scale)
        if times == 2 and min(x.max, y.max) >> (LANE_BITS - 2) == 0:  # twice that fits its lane
            xs, ys = (xs, ys) if x.max <= y.max else (ys, xs)
            xs, times = tuple(self._sum("add_halves_low", each, each) for each in xs), 1
        op = "signed_mul_add" if scale > 0 else "signed_mul_sub"
        for _ in range(times):
            totals = tuple(self._accumulated(op, *three) for three in zip(xs, ys, totals))
        return totals

    def _accumulated(self, op: str, x: Value, y: Value, total: Value) -> Value:
        return total if self.k.zero in (x, y) else self._word(op, (x, y, total))

    def _low_product(self, x: Value, y: Value) -> Value:
        return self._accumulated("mul_add_halves_low", x, y, self.k.zero)

    def _less_low_product(self, total: Value, x: Value, y: Value) -> Value:
        if x.const and x.const >> (self.k.bits - 1):  # a small positive constant is easier to make
            return self._accumulated("mul_add_halves_low", self._constant(-x.const), y, total)
        return self._accumulated("mul_sub_halves_low", x, y, total)

    def _sum(self, op: str, x: Value, y: Value) -> Value:
        if y is self.k.zero:
            return x
        is_addition = op in ("add", "add_halves_low")
        return y if x is self.k.zero and is_addition else self._word(op, (x, y))

    def _with_carry(self, total: Value, x: Value, count: int) -> Value:
        return self._sum("add", total, self._unary("signed_shr", x, count))

    def _masked(self, x: Value, mask: Value) -> Value:
        if mask.const == self.k.ones:
            return x
        if self.k.zero in (x, mask):
            return self.k.zero
        word = self._word("and", (x, mask))
        word.max = mask.max
        return word

    def _widened(self, x: Value) -> Value:
        return x if x.max >> (LANE_BITS - 1) == 0 else self._unary("signed_field", x, 0, LANE_BITS)

    def _unary(self, op: str, x: Value, *immediates: int) -> Value:
        return x if x is self.k.zero else self._word(op, (x,), *immediates)

    def _word(
        self, op: str, ins: tuple[Value, ...], *immediates: int, on_demand: bool = False
    ) -> Value:
        key = (op, ins, immediates)
        if key not in self._known:
            self._known[key] = word = Value(Kind.WORD, self.k.ones)
            self._append(op, word, ins, immediates, on_demand=on_demand)
        return self._known[key]

    def _append(
        self,
        op: str,
        out: Value,
        ins: tuple[Value, ...],
        immediates: tuple[int, ...] = (),
        *,
        on_demand: bool,
    ) -> None:
        """It takes the step, the note and the placement of the instruction that it stands for."""
        placement = Placement.ON_DEMAND if on_demand else self._current.placement
        self.k.code.append(
            replace(
                self._current,
                op=op,
                outs=(out,),
                ins=ins,
                immediates=immediates,
                placement=placement,
            )
        )

    # From the vector unit

    def _lanes(self, vector: Value) -> LaneWords:
        if vector not in self._words:
            self._words[vector] = self._fetched(vector)
            self._name_words(vector)
        return self._words[vector]

    def _halves(self, pair: Value) -> LaneWords:
        """Return the two 32-bit lanes of a pair, or the halves of a single."""
        words = self._lanes(pair)
        if len(words) == 2:
            return words
        return words[0], self._word("shr", words, LANE_BITS, on_demand=True)

    def _longs(self, vector: Value) -> LaneWords:
        """Return the two lanes of a wide value, or the one of a single."""
        words = self._lanes(vector)
        if vector.kind is Kind.WIDE or len(words) == 1:
            return words
        low, high = words
        if low.max > LANE_MASK or high is not self.k.zero:
            raise Unfit("the scalar unit does not join two digits into one lane")
        return (low,)

    def _fetched(self, vector: Value) -> LaneWords:
        k = self.k
        if vector.const is not None:
            bits = LANE_BITS if vector.kind is Kind.PAIR else k.bits
            lanes = ((vector.const >> at) % (1 << bits) for at in (0, bits))
            return tuple(self._constant(lane - (lane >> (bits - 1) << bits)) for lane in lanes)
        if vector.kind is Kind.WIDE:
            moves = ("to_words", "high_word")
            return tuple(self._word(op, (vector,), on_demand=True) for op in moves)
        if vector.home:
            homes = (vector.home.at(at, LANE_BYTES) for at in (0, LANE_BYTES))
            return tuple(Value(Kind.WORD, k.ones, home=each, block=vector.block) for each in homes)
        return (self._word("to_words", (vector,), on_demand=True),)

    def _constant(self, value: int) -> Value:
        return self.k.const(value & self.k.ones)

    # To the vector unit

    def _define(self, vector: Value, words: LaneWords) -> None:
        """Also make the vector itself from its words, should anything read it."""
        self._words[vector] = words
        self._made.add(vector)
        self._name_words(vector)
        is_wide = vector.kind is Kind.WIDE
        if len(words) == 1:
            self._append("from_words", vector, words, on_demand=True)
        elif is_wide and words[0] is words[1]:
            self._append("both_lanes", vector, words[:1], on_demand=True)
        elif not is_wide and words[1] is self.k.zero:
            self._append("from_half", vector, words[:1], on_demand=True)
        else:
            first = Value(vector.kind, vector.max, name=vector.name)
            start, finish = (
                ("from_words", "insert_word") if is_wide else ("from_half", "insert_half")
            )
            self._append(start, first, words[:1], on_demand=True)
            self._append(finish, vector, (words[1], first), on_demand=True)

    def _name_words(self, vector: Value) -> None:
        for lane, word in enumerate(self._words[vector]):
            if vector.name and not word.name and word.const is None:
                word.name = f"{vector.name}.{lane}"
