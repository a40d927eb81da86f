"""Cuts that need no new unknown, because their high part can be told in advance."""

from __future__ import annotations

from math import gcd

from limbforge.verify.search.algebra.decisions import Decisions
from limbforge.verify.search.algebra.forms import (
    BoundedPoly,
    Parts,
    combine,
    constant,
)
from limbforge.verify.trusted.checker.certificate import Poly

FEW_CARRIES = 8  # samples of a high part that differ by more are not worth a search


class Predictions:
    def __init__(self, decisions: Decisions) -> None:
        self.ring, self.bounds, self.decisions = decisions.ring, decisions.bounds, decisions

    def two_valued(self, form: BoundedPoly) -> tuple[BoundedPoly, int, int] | None:
        """A form that is 0 or 1, and the value of `form` in each case."""
        if form.high - form.low == 1 or form.single():
            form = self.ring.name(form)
        if not (single := form.single()):
            return None
        scale, atom = single[0], self.ring.atoms[single[1]]
        if atom.high - atom.low != 1:
            return None
        first = scale * atom.low + form.constant
        return self.ring.form(single[1]).plus(-atom.low), first, first + scale

    def from_interval(self, form: BoundedPoly, bits: int) -> Parts | None:
        high = form.low >> bits
        if high == form.high >> bits:
            return Parts(form.plus(-high << bits), constant(high))
        if not (two := self.two_valued(form)):
            return None
        bit, (high, low), (other_high, other_low) = two[0], *(divmod(v, 1 << bits) for v in two[1:])
        return Parts(
            combine([(other_low - low, bit)], low), combine([(other_high - high, bit)], high)
        )

    def predicted(self, form: BoundedPoly, bits: int, *, likely: bool = False) -> Parts | None:
        """Show that the high part is a constant, or else a sum of bits and of earlier carries.

        The second is what arithmetic modulo a power of two needs, where single steps overflow but
        the result does not.
        """
        if parts := self.from_interval(form, bits):
            return parts
        rest, multiple = self._without_multiples(form, bits)
        if multiple.terms and (parts := self._predicted(rest, bits, likely=likely)):
            return Parts(parts.low, combine([(1, parts.high), (1, multiple)]))
        return self._predicted(form, bits, likely=likely)

    def dropped(self, form: BoundedPoly, bits: int) -> Parts | None:
        """The same, with more effort: the code ignores the high part, so it must be known."""
        parts = self.predicted(form, bits) or self._sign_word(form, bits)
        parts = parts or self._corrected(form, bits) or self._small_multiple(form, bits)
        return parts or self._short_top_word(form, bits)

    def _without_multiples(self, form: BoundedPoly, bits: int) -> Parts:
        """Take out the multiples of 2^bits that are plain to see. The rest may still be wide.

        A word of all ones, by which a negative number is extended, is better written -1. And a word
        that stands beside its own top field is better written as its two fields.
        """
        ring, modulus = self.ring, 1 << bits
        whole = ring.unfold(form)
        multiples: Poly = {}
        for monomial, coefficient in whole.terms.items():
            low, high = ring.interval(monomial)
            cut = ring.atoms[monomial[0]].cut if len(monomial) == 1 else None
            if high - low == 1 and abs(coefficient) == modulus - 1:
                multiples[monomial] = 1 if coefficient > 0 else -1
            elif cut and cut.high == monomial[0] and coefficient * 2 == modulus:
                scale = coefficient >> cut.bits
                if all(whole.terms.get(m) == scale * c for m, c in cut.source.terms.items()):
                    fields = [(scale, ring.form(cut.low)), (coefficient, ring.form(cut.high))]
                    whole = combine([(1, whole), (-scale, cut.source), *fields])
                    multiples[monomial] = 1
        multiple = ring.plain(multiples)
        rest = combine([(1, whole), (-modulus, multiple)])
        return Parts(ring.from_terms(rest.terms, rest.constant) if multiples else form, multiple)

    def _predicted(self, form: BoundedPoly, bits: int, *, likely: bool) -> Parts | None:
        ring, modulus = self.ring, 1 << bits
        if parts := self.from_interval(form, bits):
            return parts
        first, second = ring.samples(form)
        is_near = likely or abs((first >> bits) - (second >> bits)) <= FEW_CARRIES
        coefficients = ring.unfold(form).terms.values()
        is_proper_sum = len(coefficients) > 1 and gcd(*coefficients) == 1
        attempts = [False] if is_near else []
        if is_proper_sum and (is_near or bits in (32, 64)):
            attempts.append(True)

        def fits(low: int, high: int) -> bool:
            return low >> bits == high >> bits

        for wrapping in attempts:
            patience = modulus * (2 if wrapping else 2 * FEW_CARRIES)
            quotient, rest = self.bounds.reduce(
                form, modulus, fits, wrapping=wrapping, patience=patience
            )
            if quotient:
                carry = rest.low >> bits
                return Parts(ring.name(rest).plus(-carry << bits), quotient.plus(carry))
            if (rest.low, rest.high) != (form.low, form.high):
                form = ring.name(rest)
                if parts := self.from_interval(form, bits):  # a mask, or a borrow
                    return parts
        return self.from_interval(self._without_negatives(form), bits) if is_near else None

    def _sign_word(self, form: BoundedPoly, bits: int) -> Parts | None:
        """The top word of a remainder is -1 or 0 if its quotient was estimated well enough."""
        cells = {divmod(sample + 1, 1 << bits) for sample in self.ring.samples(form)}
        if bits < 32 or len({cell for cell, _ in cells}) > 1 or any(rest > 1 for _, rest in cells):
            return None
        top = min(cells)[0] << bits
        form = self.decisions.tighten(form, lambda low, high: top - 1 <= low and high <= top)
        return self.from_interval(form, bits) if form.high - form.low <= 1 else None

    def _corrected(self, form: BoundedPoly, bits: int) -> Parts | None:
        """The top word of a conditional correction, whose carry only tells that it was made."""
        ring, modulus = self.ring, 1 << bits
        whole = ring.unfold(form)
        steering = [
            (m[0], c) for m, c in whole.terms.items() if len(m) == 1 and ring.atoms[m[0]].condition
        ]
        if len(steering) != 1 or ring.atoms[steering[0][0]].is_sign:
            return None
        ((bit, weight),) = steering
        high = combine([(1 if weight > 0 else -1, ring.form(bit))])
        rest = combine([(1, whole), (-modulus, high)])
        first, second = (sample >> bits for sample in ring.samples(rest))
        if first != second:
            return None
        low = self.decisions.tighten(
            rest.plus(-first << bits), lambda low, high: low >= 0 and high < modulus
        )
        if low.low < 0 or low.high >= modulus:
            return None
        return Parts(self.decisions.top_of_number(low, bit), high.plus(first))

    def _small_multiple(self, form: BoundedPoly, bits: int) -> Parts | None:
        """A constant times a sum of a few carries. That sum is bounded as a plain integer."""
        ring, whole = self.ring, self.ring.unfold(form)
        factor = gcd(*whole.terms.values())
        count = ring.from_terms({term: c // factor for term, c in whole.terms.items()})
        if factor < 2 or count.high - count.low > FEW_CARRIES:
            return None

        def fits(low: int, high: int) -> bool:
            return (factor * low + whole.constant) >> bits == (
                factor * high + whole.constant
            ) >> bits

        narrower = combine([(factor, self.decisions.tighten(count, fits))], whole.constant)
        return self.from_interval(ring.meet(form, narrower), bits)

    def _short_top_word(self, form: BoundedPoly, bits: int) -> Parts | None:
        """A carry joins the top word of a number, which on its own can be shown to have room."""
        ring, whole = self.ring, self.ring.unfold(form)
        excess = form.high - ((1 << bits) - 1)
        if form.low < 0 or not 0 < excess <= FEW_CARRIES or set(whole.terms.values()) != {1}:
            return None
        index, *others = max(whole.terms, key=lambda term: ring.interval(term)[1])
        if others or not ring.atoms[index].definition:
            return None
        most = ring.atoms[index].high - excess
        ring.name(self.bounds.tighten(ring.form(index), lambda _, high: high <= most))
        narrower = ring.plain(whole.terms, whole.constant)
        return self.from_interval(ring.meet(form, narrower), bits)

    def _without_negatives(self, form: BoundedPoly) -> BoundedPoly:
        """The form with a better interval, if atoms in it that seem never negative are not.

        The top digit of a signed product is such an atom, and expanding the whole form hides that.
        """
        ring, whole = self.ring, self.ring.unfold(form)
        if form.low >= 0:
            return form
        for index, *others in whole.terms:
            atom = ring.atoms[index]
            if not others and atom.low < 0 <= min(atom.samples):
                ring.name(self.bounds.tighten(ring.form(index), lambda low, _: low >= 0))
        return ring.meet(form, ring.from_terms(whole.terms, whole.constant))
