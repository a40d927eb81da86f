"""Products and Montgomery reductions as loops over strips of rows, for slow flash.

One pass multiplies a few words, which stay in registers, by a whole number. Its code is short
enough for a microcontroller's instruction cache, so that only the first pass waits for the flash.

The sum in progress is a *window* of the frame, which every pass moves down by the strip's width w:

    low + W^w * window' = window + addend + factors * x

All of the window's addresses are therefore constants. The w words of `addend` cost nothing, since a
strip starts with as many free carries. Rows that do not fill a strip run first, before the loop,
where the window is still 0 and need not be loaded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from limbforge.gen.algorithms.arithmetic import Job
from limbforge.gen.algorithms.layouts.radix import reduced_bound, trailing_zeros
from limbforge.gen.algorithms.words import montgomery, numbers
from limbforge.gen.algorithms.words.numbers import ZERO, Number
from limbforge.gen.algorithms.words.products import ProductSum
from limbforge.gen.ir.program import Address, Value
from limbforge.gen.model.spec import Term

# A column of w rows takes w products of 4 bytes, two loads and a store: about 4w + 8 bytes. That
# leaves some of a cache of 1 KB for the start and the end of a pass.
BYTES_OF_COLUMNS = 900

# Takes the places of a pass's rows and their number, and the window. Returns the next window.
OnePass = Callable[[Sequence[Address], int, Number], Number]


class Strips:
    """The looped arithmetic of one kernel."""

    def __init__(self, job: Job) -> None:
        self.job, self.k, self.size = job, job.k, job.k.bits // 8

    def product(self, x: Number, y: Number, width: int) -> Number:
        """Return x * y, in the frame. An x that is too long for the cache goes in panels."""
        if not (x.max and y.max):
            return ZERO
        x_at = self._in_memory(x)
        y_at = x_at if x is y else self._in_memory(y)
        t = self.k.reserve((len(x) + len(y)) * self.size, "t")
        panels = -(-len(x) * (4 * width + 8) // BYTES_OF_COLUMNS)
        columns = -(-len(x) // panels)
        for start in range(0, len(x), columns):
            panel = x.words[start : start + columns]
            self._add_product(
                partial(self._load, self._from(x_at, start), self._largest(len(panel)), x.name),
                (y_at, self._from(t, start)),
                self._from(t, start + len(y)),
                len(y),
                width,
                has_addend=start > 0,
            )
        return self._load(t, x.max * y.max, "t")

    def reduce(self, t: Number, count: int, width: int) -> Number:
        """Return a number congruent to t / W^count, and below t / W^count + p."""
        k, p = self.k, self.job.p
        zeros = trailing_zeros(p + 1) // k.bits
        if zeros >= width:
            below = self._reduce_by_product(t, count, width, zeros)
        else:
            below, zeros = self._reduce_by_quotients(t, count, width), 0
        upper = self.reloaded(numbers.part(k, t, count + zeros))
        total = ProductSum(k)
        total.add_number(below)
        total.heap.add_number(upper, zeros)
        with k.step("reduction: add the upper half of t"):
            return total.heap.finish(0, reduced_bound(t.max, p, k.bits * count))

    def reloaded(self, x: Number) -> Number:
        """Return the same number. If it lies in the frame, it need not be kept through loops."""
        place = self._place(x.words)
        return self._load(place, x.max, x.name) if place else x

    def _reduce_by_product(self, t: Number, count: int, width: int, zeros: int) -> Number:
        """Where p + 1 ends in zero words, the quotient is the low end of t + q * (p + 1) itself.

        A strip is no wider than those zeros, so its own products cannot change its quotient words.
        Return what stands above the quotient, less the words of t from count + zeros on.
        """
        k = self.k
        modulus = numbers.part(k, numbers.constant(k, self.job.p + 1, "(p+1)"), zeros)
        t_at = self._in_frame(t, count + zeros)
        window = k.reserve(len(modulus) * self.size, "q*(p+1)")
        places = t_at, self._from(t_at, zeros)
        self._add_product(lambda: modulus, places, window, count, width, has_addend=True)
        finished = self._load(self._from(t_at, count), self._largest(zeros), "t")
        above = self._load(window, modulus.max, "u")
        bound = finished.max + (above.max << k.bits * zeros)
        return Number(finished.words + above.words, bound)

    def _reduce_by_quotients(self, t: Number, count: int, width: int) -> Number:
        """Return (t mod W^count + q * p) / W^count. Like every window, that is at most p."""
        k, p = self.k, self.job.p

        def one_pass(places: Sequence[Address], rows: int, window: Number) -> Number:
            total = ProductSum(k, "u")
            total.add_number(window)
            total.add_number(self._load(places[0], self._largest(rows), "t"))
            strip = Term("hybrid_scanning").with_options(width=rows, interleaved="no")
            return numbers.bounded(k, montgomery.reduce(k, total, p, rows, strip).words, p)

        t_at = self._in_frame(t, count)
        window = k.reserve(numbers.word_count(k, p) * self.size, "u")
        self._loop(one_pass, [t_at], window, count, width)
        return self._load(window, p, "u")

    def _add_product(
        self,
        load_x: Callable[[], Number],
        places: tuple[Address, Address],
        window: Address,
        length: int,
        width: int,
        *,
        has_addend: bool,
    ) -> None:
        """Multiply x by the `length` words at the first place. The low words go to the second.

        With `has_addend`, what stood there is added. No window exceeds x.
        """
        k = self.k

        def one_pass(moving: Sequence[Address], rows: int, window: Number) -> Number:
            (factors, low), x = moving, load_x()
            total = ProductSum(k, "u")
            total.add_number(window)
            if has_addend:
                total.add_number(self._load(low, self._largest(rows), "t"))
            strip = Term("operand_scanning").with_options(strip=rows)
            total.add_product(self._load(factors, self._largest(rows), "row"), x, strip)
            words = numbers.padded(k, total.number().words, rows + len(x))
            self._store(low, words[:rows], "t")
            return numbers.bounded(k, words[rows:], x.max)

        self._loop(one_pass, places, window, length, width)

    def _loop(
        self, one_pass: OnePass, places: Sequence[Address], window: Address, rows: int, width: int
    ) -> None:
        """Run all the rows. Each place moves on by a word for each row."""
        k, first = self.k, rows % width or width
        opening = one_pass(places, first, ZERO)
        self._store(window, opening.words, "u")
        if rows == first:
            k.fence()
            return
        # Places in one region keep their distance, so they share a pointer.
        starts = {place.region: place for place in reversed(places)}
        cursors = {
            region: k.cursor(self._from(start, first), self.job.arguments.get(region))
            for region, start in starts.items()
        }
        moving = [
            cursors[place.region].at(place.offset - starts[place.region].offset, self.size)
            for place in places
        ]
        with k.repeat((rows - first) // width, f"{width} more rows in each pass"):
            before = self._load(window, opening.max, "u")
            self._store(window, one_pass(moving, width, before).words, "u")
            for cursor in cursors.values():
                k.move_on(cursor, width * self.size)

    # Numbers in memory

    def _largest(self, count: int) -> int:
        return (1 << self.k.bits * count) - 1

    def _from(self, start: Address, index: int) -> Address:
        return start.at(index * self.size, self.size)

    def _load(self, start: Address, bound: int, name: str) -> Number:
        k, count = self.k, numbers.word_count(self.k, bound)
        words = [k.load(self._from(start, i), k.ones, f"{name}[{i}]") for i in range(count)]
        return numbers.bounded(k, words, bound)

    def _store(self, start: Address, words: Sequence[Value], name: str) -> None:
        for i, word in enumerate(words):
            self.k.store(self._from(start, i), word, f"{name}[{i}]")

    def _place(self, words: Sequence[Value]) -> Address | None:
        """Return where the words still lie in a row, if they do."""
        start = words[0].home if words else None
        if not start or any(word.home != self._from(start, i) for i, word in enumerate(words)):
            return None
        arguments = self.job.arguments
        has_written = any(ins.address and ins.address.region in arguments for ins in self.k.code)
        return None if start.region in arguments and has_written else start

    def _in_memory(self, x: Number) -> Address:
        return self._place(x.words) or self._copy(x.words, x.name)

    def _in_frame(self, t: Number, count: int) -> Address:
        """Return a place with the low `count` words of t, which may be overwritten."""
        words = numbers.padded(self.k, t.words, count)
        place = self._place(words)
        return place if place and place.region not in self.job.arguments else self._copy(words, "t")

    def _copy(self, words: Sequence[Value], name: str) -> Address:
        place = self.k.reserve(len(words) * self.size, name)
        self._store(place, words, name)
        self.k.fence()
        return place
