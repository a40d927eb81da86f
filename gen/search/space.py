"""The candidates that are worth trying on a field, likeliest first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from limbforge.gen.algorithms import schedules
from limbforge.gen.algorithms.layouts.radix import count_digits, trailing_zeros
from limbforge.gen.algorithms.layouts.sparsity import signed_digits, weight
from limbforge.gen.algorithms.schedules import ScheduleRole
from limbforge.gen.model.spec import AUTO, Plan, Term
from limbforge.gen.program.field import Field
from limbforge.gen.schedulers import flash
from limbforge.gen.search.patterns import Axis, OpenParameter, ParameterValue, Pattern

ROLES: dict[str, ScheduleRole] = {"mul": "product", "reduce": "reduction", "fp2": "fp2"}

ROWS = Term("operand_scanning")
COLUMNS = Term("product_scanning")
STRIPS = ROWS.with_options(strip="auto")
CACHING = Term("operand_caching")
HYBRID = Term("hybrid_scanning")
BLOCKS = Term("blockwise")
TRIANGLE = Term("triangle")
LANE_ROWS = Term("lane_rows")
SPARSE = Term("sparse")
FOLDING = Term("folding")
LOOPED = Term("looped")

# Sizes at which a family starts or stops winning on some core, found by searching without them.
MOST_WORDS_FOR_PLAIN_ROWS = 10
FEWEST_WORDS_FOR_KARATSUBA = 24  # where a multiplication also adds
MOST_BITS_FOR_ONE_KARATSUBA_LEVEL = 640  # in lanes
MOST_WORDS_FOR_SHARED_ROWS_FIRST = 6
MOST_WORDS_FOR_TRIANGLES = 10
MOST_WORDS_FOR_TWO_KARATSUBA_LEVELS = 8
FEWEST_WORDS_FOR_LOOPS = 10
FEWEST_WAITS_FOR_LOOPS = 40  # the words, times the wait states that straight code cannot hide
MOST_POWERS_FOR_SPARSE = 6  # of two, in the modulus

Family = tuple[Term, Term]  # a product and a reduction
LIMB_COLUMNS = COLUMNS, COLUMNS.with_options(interleaved="yes")


def _karatsuba(inner: Term = AUTO) -> Term:
    return Term("karatsuba", (inner,))


def _neon(inner: Term = AUTO) -> Term:
    return Term("neon", (inner,))


def _shifted(inner: Term = AUTO) -> Term:
    return Term("shifted", (inner,))


class Space:
    def __init__(self, field: Field, *, in_lanes: bool, scalar_only: bool = False) -> None:
        self.field, self.machine, self.in_lanes = field, field.machine, in_lanes
        self.tries_lanes = field.prefers_lanes and not scalar_only
        self.on_limbs = field.layout.prefers_columns and not scalar_only
        p, bits = field.layout.p, self.machine.word_bits
        self.words = count_digits(p, bits)
        self.zero_words, further_zeros = divmod(trailing_zeros(p + 1), bits)
        is_shorter_shifted = count_digits((p + 1) >> further_zeros, bits) < self.words
        self.shift_helps = self.zero_words > 0 and is_shorter_shifted
        # Where the modulus has few different words, they can all stay in registers.
        modulus = p + 1 if self.zero_words else p
        distinct = {(modulus >> bits * i) % (1 << bits) for i in range(self.words)} - {0}
        self.modulus_fits_registers = 2 * len(distinct) + 3 <= self.machine.registers
        signed = signed_digits(modulus, bits)
        has_runs_of_ones = (
            any(digit < 0 for _, digit in signed) and len(signed) <= MOST_POWERS_FOR_SPARSE
        )
        has_few_powers = weight(p) <= MOST_POWERS_FOR_SPARSE and not self.machine.has_mul_add2
        self.is_sparse = has_runs_of_ones or has_few_powers

    def patterns(
        self,
        wanted: Plan,
        keys: Sequence[str],
        *,
        is_square: bool = False,
        shares_a_product: bool = False,
    ) -> list[Pattern]:
        """Return the patterns that agree with `wanted`. Only its `keys` matter to the kernel."""
        given = {key: getattr(wanted, key) for key in keys if getattr(wanted, key) != AUTO}
        unused = {key: AUTO for key in ROLES if key not in keys}
        families = self._families()
        if is_square:
            families += [(square, reduce) for _, reduce in families for square in self._squares()]
        plans = [
            replace(Plan(mul, reduce, Term(fp2)), **given, **unused)
            for mul, reduce in families
            for fp2 in self._fp2_forms(mul, shares_a_product=shares_a_product)
        ]
        return [self._pattern(plan) for plan in dict.fromkeys(plans)]

    def _families(self) -> list[Family]:
        families = [LIMB_COLUMNS] if self.on_limbs else self._montgomery_families()
        if self.field.layout.is_plain:
            return [(product, FOLDING) for product, _ in families]
        return families

    def _squares(self) -> list[Term]:
        """Return the schedules that only a square gains from."""
        if self.in_lanes or self.on_limbs or self.words > MOST_WORDS_FOR_TRIANGLES:
            return []
        return [TRIANGLE, _karatsuba(TRIANGLE)] if self.machine.slow_multiply else [TRIANGLE]

    def _montgomery_families(self) -> list[Family]:
        if self.in_lanes:
            products = [COLUMNS, _karatsuba()]
            if self.field.layout.p.bit_length() > MOST_BITS_FOR_ONE_KARATSUBA_LEVEL:
                products.append(_karatsuba(_karatsuba()))
            return [(product, BLOCKS) for product in products]
        scalar = self._absorbing_families() if self.machine.has_mul_add2 else self._chain_families()
        if not self.tries_lanes:
            return scalar
        _, scalar_reduction = scalar[0]
        in_digits = [
            (_neon(), _neon()),
            (_neon(_karatsuba()), _neon()),
            (_neon(), scalar_reduction),
        ]
        if not schedules.LONG_WORDS.met(self.machine):
            return [*in_digits, (Term("split"), _neon()), *scalar]
        if self.words <= MOST_WORDS_FOR_SHARED_ROWS_FIRST:
            return [self._shared_rows(), *in_digits, *scalar]
        return [*in_digits, self._shared_rows(), *scalar]

    def _shared_rows(self) -> Family:
        """For machines whose lanes can take 64-bit words in halves, beside the scalar unit."""
        # The scalar unit multiplies by those words of p that the block's own quotient waits for.
        block = max(self.zero_words, 2)
        in_lanes = Term("blockwise", (LANE_ROWS.with_options(rows=block),), (("block", block),))
        return LANE_ROWS, SPARSE if self.is_sparse else in_lanes

    def _absorbing_families(self) -> list[Family]:
        """For machines whose multiplication also adds two words."""
        families = [(CACHING, HYBRID), (STRIPS, HYBRID)]
        if self.words <= MOST_WORDS_FOR_PLAIN_ROWS:
            families.append((ROWS, ROWS))
        if self.modulus_fits_registers:
            families += [(CACHING, COLUMNS), (CACHING, ROWS)]
        if self.words >= FEWEST_WORDS_FOR_KARATSUBA:
            families.append((_karatsuba(), HYBRID))
        if self.is_sparse:
            families.append((CACHING, SPARSE))
        if self._may_gain_by_loops():
            families += [(LOOPED, LOOPED), (CACHING, LOOPED), (LOOPED, HYBRID)]
        return families

    def _may_gain_by_loops(self) -> bool:
        """A loop adds instructions, so it gains only where straight code waits for the flash."""
        waits = self.words * (self.field.platform.wait_states - flash.HIDDEN_WAIT_STATES)
        is_long = self.words >= FEWEST_WORDS_FOR_LOOPS and waits >= FEWEST_WAITS_FOR_LOOPS
        return is_long and schedules.STRIP_LOOPS.met(self.machine)

    def _chain_families(self) -> list[Family]:
        """For machines that add a product's halves in carry chains."""
        families = [(ROWS, ROWS), (ROWS, HYBRID), (_karatsuba(), ROWS)]
        if self.shift_helps:
            families.append((ROWS, _shifted(ROWS)))
        if self.is_sparse or self.field.layout.is_plain:
            families.append((ROWS, SPARSE))
            if self.machine.slow_multiply:
                families.append((_karatsuba(), SPARSE))
            if self.machine.slow_multiply and self.words <= MOST_WORDS_FOR_TWO_KARATSUBA_LEVELS:
                families.append((_karatsuba(_karatsuba()), SPARSE))
        return families

    def _fp2_forms(self, mul: Term, *, shares_a_product: bool) -> list[str]:
        if shares_a_product and self.in_lanes and self.field.shares_products:
            return ["both_units", "lanes"]
        if self.on_limbs:
            return ["sums"]
        return ["three_products", "lanes" if self.in_lanes or mul.name == "neon" else "sums"]

    def _pattern(self, plan: Plan) -> Pattern:
        """Spell out every part and parameter of a plan, and give each open one an axis."""
        axes: list[Axis] = []

        def complete(
            term: Term, role: ScheduleRole, key: str, path: tuple[int, ...], lanes: bool
        ) -> Term:
            if term == AUTO:
                term = self._usual(role, in_lanes=lanes)
            schedule, given = schedules.lookup(term, role), dict(term.options)
            options = []
            for option in schedule.options:
                value = given.get(option.name, option.default)
                is_open = value == "auto"
                if not option.applies(in_lanes=lanes) or (is_open and option.left_to_back_end):
                    continue
                if is_open:
                    choices = self._choices(term.name, option.name, in_lanes=lanes)
                    parameter = OpenParameter(key, path, term.name, option.name)
                    axes.append(Axis(parameter, tuple(dict.fromkeys(choices))))
                options.append((option.name, value))
            parts = [*term.parts, AUTO, AUTO]
            if term.name == "split" and parts[1] == AUTO:
                parts[1] = Term("cos") if schedules.WORD_LANES.met(self.machine) else _neon()
            # In lanes, a block's products join the columns in flight, and have no schedule.
            roles = () if lanes and term.name == "blockwise" else schedule.parts
            inner = tuple(
                complete(part, part_role, key, (*path, i), lanes or term.name == "neon")
                for i, (part, part_role) in enumerate(zip(parts, roles))
            )
            return Term(term.name, inner, tuple(options))

        terms = {
            key: complete(getattr(plan, key), role, key, (), self.in_lanes)
            for key, role in ROLES.items()
            if getattr(plan, key) != AUTO
        }
        return Pattern(Plan(**terms), tuple(axes))

    def _usual(self, role: ScheduleRole, *, in_lanes: bool) -> Term:
        if in_lanes:
            return COLUMNS if role == "product" else BLOCKS
        if self.machine.has_mul_add2:
            return CACHING if role == "product" else HYBRID
        return ROWS

    def _choices(self, schedule: str, option: str, *, in_lanes: bool) -> Sequence[ParameterValue]:
        if in_lanes:
            return self._choices_in_lanes(option)
        match option:
            case "strip" | "width" if schedule == "looped":
                widest = (self.machine.registers - 3) // 2
                return (widest, widest - 1)
            case "form" if schedule == "split":
                return ("subtractive", "additive", "rows")
            case "form":
                return ("subtractive", "additive")
            case "by" if self.machine.has_mul_add2:
                return ("products",)
            case "by":
                return (
                    ("shifts", "products") if self.machine.slow_multiply else ("products", "shifts")
                )
            case "rows":
                # A row takes about half as long in lanes, and the scalar unit has all the sums too.
                most = round(0.8 * self.words)
                return (most, max(most - 1, 1), min(most + 1, self.words))
            case "diagonal":
                return self._diagonals()
            case "interleaved":
                return ("no", "yes") if self.machine.has_mul_add2 else ("yes", "no")
            case "vector":
                return (2, 1)
            case "block":
                return ((self.words + 1) // 2, max(self.zero_words, 1))
        return self._strip_widths()

    def _diagonals(self) -> Sequence[str]:
        if self.tries_lanes and schedules.LONG_WORDS.met(self.machine):
            return ("lanes", "halves")
        return ("halves", "words") if self.machine.slow_multiply else ("words",)

    def _choices_in_lanes(self, option: str) -> Sequence[ParameterValue]:
        match option:
            case "form":
                return ("refined",)
            case "interleaved":
                return ("yes",)
            case "columns":
                return (4,)
        # What remains counts the accumulators in flight.
        return (4, 2, 3, 6) if self.machine.registers < 16 else (6, 4, 2, 8)

    def _strip_widths(self) -> Sequence[int]:
        # A strip of w words takes 2w + 2 registers, and a pointer.
        widest = min((self.machine.registers - 3) // 2, self.words)
        strips = -(-self.words // widest)
        even = -(-self.words // strips)  # as few strips, but of equal width
        if self.machine.has_mul_add2:
            return (widest, even, max(widest - 1, 1), min(widest + 1, self.words))
        return (min(4, self.words), min(2, self.words), even)
