"""Decides a spec's layout and each kernel's plan: by its pins, by a search or by default."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import inf

from limbforge.gen.algorithms.looped.kernels import has_loop
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.spec import AUTO, KernelSpec, Plan, Spec, Term
from limbforge.gen.model.towers import FieldLevel
from limbforge.gen.program import catalog, lowering
from limbforge.gen.program.field import Field
from limbforge.gen.program.operations import OPERATIONS
from limbforge.gen.search.climb import Candidate, Climb, TaskRunner, advance
from limbforge.gen.search.patterns import Pattern
from limbforge.gen.search.space import Space
from limbforge.reading.errors import SpecError

# In a formula, the scalar unit makes a product while the lanes make two, and few sums carry.
MOST_GAIN_OF_TWO_UNITS = 2


class Planner:
    def __init__(
        self,
        spec: Spec,
        fields: Sequence[Field],
        run: TaskRunner,
        progress: Callable[[str], None],
        workload: Mapping[str, int] | None = None,
    ) -> None:
        """`workload` counts the uses of the field's own kernels in the spec's formulas."""
        self.spec, self.run, self.progress = spec, run, progress
        self._climbs: dict[tuple[Term, Contract], Climb] = {}
        self._finished: set[Climb] = set()
        fields = [*filter(self._takes_kernels, fields[:-1]), fields[-1]]
        if spec.plan != Plan() or spec.sqr != AUTO:
            fields = [*filter(self._has_room, fields[:-1]), fields[-1]]
        self.field = fields[0]
        self.rival: Field | None = None  # loses by its kernels, but may win by whole formulas
        if workload and any(field.layout.lanes and field.shares_products for field in fields):
            # There a formula in lanes has the scalar unit's short products as well.
            fields = [field for field in fields if not field.layout.prefers_columns]
        if len(fields) > 1 and spec.effort:
            costs = self._costs(fields, workload or self._usual_workload(fields))
            self.field = min(fields, key=lambda field: costs[field.layout.term])
            self.rival = self._rival(fields, costs) if workload else None

    def plans(self, contracts: Sequence[Contract]) -> list[Plan]:
        """Return the plan of each. `mul` is searched widely, and guides the other kernels."""
        climbs = [self._climb(self.field, contract) for contract in contracts]
        searched = [climb for climb in climbs if self._is_searched(climb.contract)]
        if searched:
            guide, effort = self._named(self.field, "mul"), self.spec.effort
            self._finish([guide], rounds=effort + 2, width=effort + 1)
            for climb in searched:
                climb.follow(guide, effort + 1)
            self._finish(searched, rounds=effort, width=effort)
        return [
            climb.ranking[0].plan if climb in searched or climb.rejected else self.usual(contract)
            for contract, climb in zip(contracts, climbs)
        ]

    def usual(self, contract: Contract) -> Plan:
        """Return the pin of the kernel, of its operation or of a product; else the likeliest."""
        tower, pins = self.field.tower, self.spec.pinned
        level = tower.complex if tower.complex and _is_complex(contract) else tower.fp
        names = (contract.name, _kernel(level, contract.operation), _kernel(level, "mul"))
        pin = next((pins[name] for name in names if name in pins), None)
        return self._patterns(self.field, contract, pin)[0].likeliest.plan

    def candidates(self, contract: Contract) -> list[Candidate]:
        return self._climb(self.field, contract).ranking

    def reject(self, contract: Contract, plan: Plan) -> bool:
        """Never choose this plan again. Return whether another is left."""
        climb = self._climb(self.field, contract)
        climb.rejected.add(plan)
        if OPERATIONS[contract.operation].schedules:
            climb.restart()
            advance([climb], 0, self.run, self.progress)
        return bool(climb.ranking) and climb.ranking[0].cycles < inf

    def _takes_kernels(self, field: Field) -> bool:
        """Do the bounds of every kernel that the spec lists close, in this layout?"""
        try:
            for kernel in self.spec.kernels or ():
                catalog.contract_for(field, kernel)
        except SpecError:
            return False
        return True

    def _has_room(self, field: Field) -> bool:
        """Do the schedules that the spec names keep every lane in range, in this layout?"""
        levels = filter(None, (field.tower.fp, field.tower.complex))
        for level, operation in product(levels, ("mul", "sqr")):
            climb = self._named(field, _kernel(level, operation))
            try:
                lowering.build_program(field, climb.contract, climb.points[0].plan)
            except Unfit:
                return False
        return True

    def _usual_workload(self, fields: Sequence[Field]) -> dict[str, int]:
        """Curve arithmetic has about one sum for each product. Count what the spec asks for."""
        level = self.spec.tower.complex
        fp2_products = {_kernel(level, "mul"), _kernel(level, "sqr")} if level else set()
        if self.spec.kernels is None:
            asked = {"mul", "add", "sub", *fp2_products}
        else:
            asked = {kernel.name for kernel in self.spec.kernels}
        # A product in Fp2 is slow to try, and tells more than `mul` only if it may fill lanes.
        has_lanes = any(field.layout.lanes for field in fields)
        if level and asked & fp2_products and has_lanes:
            return {"mul": 2, _kernel(level, "mul"): 2, "add": 3, "sub": 3}
        if asked and asked <= {"mul", "sqr"}:
            return {"mul": 1}
        return {"mul": 2, "add": 1, "sub": 1}

    def _rival(self, fields: Sequence[Field], costs: Mapping[Term, float]) -> Field | None:
        """Return the best layout that could catch up by inlining, or by the use of both units."""
        if self.field.layout.prefers_columns and self.field.target.isa:  # its formulas are calls
            others = [field for field in fields if not field.layout.prefers_columns]
            return min(others, key=lambda field: costs[field.layout.term])
        shared = [field for field in fields if field.layout.lanes and field.shares_products]
        if not shared or self.field in shared:
            return None
        best = min(shared, key=lambda field: costs[field.layout.term])
        has_chance = (
            costs[best.layout.term] < MOST_GAIN_OF_TWO_UNITS * costs[self.field.layout.term]
        )
        return best if has_chance else None

    def best_plans(self, field: Field) -> dict[str, Plan]:
        """Return the winners so far in a layout that was tried, by kernel."""
        climbs = (climb for (term, _), climb in self._climbs.items() if term == field.layout.term)
        return {climb.contract.name: climb.ranking[0].plan for climb in climbs if climb.ranking}

    def _costs(self, fields: Sequence[Field], workload: Mapping[str, int]) -> dict[Term, float]:
        """Try every family of products once for each kind of layout, and the best on the rest."""
        leaders: dict[tuple[str, bool], Climb] = {}
        for field in fields:
            kind = field.layout.term.name, field.layout.is_plain
            leaders.setdefault(kind, self._named(field, "mul"))
        advance(leaders.values(), 0, self.run, self.progress)
        followers = []
        # A formula's products mostly run two at a time in lanes, which gains more in some radixes.
        in_lanes = [field for field in fields if field.layout.lanes]
        paired = in_lanes if self.spec.formulas and in_lanes[1:] and "mul" in workload else []
        for field, name in (*product(fields, workload), *product(paired, ["mul2"])):
            climb = self._named(field, name)
            leader = leaders[field.layout.term.name, field.layout.is_plain]
            if climb is not leader:
                climb.follow(leader, 2)
                followers.append(climb)
        advance(followers, 0, self.run, self.progress)
        for field in fields:
            self._named(field, "mul").restart()

        def cost(field: Field) -> float:
            cycles = {name: self._named(field, name).ranking[0].cycles for name in workload}
            if field in paired:
                cycles["mul"] = min(cycles["mul"], self._named(field, "mul2").ranking[0].cycles / 2)
            return sum(count * cycles[name] for name, count in workload.items())

        return {field.layout.term: cost(field) for field in fields}

    def _finish(self, climbs: Sequence[Climb], rounds: int, width: int) -> None:
        climbs = [climb for climb in climbs if climb not in self._finished]
        self._finished.update(climbs)
        for each in (0, *[width] * rounds):
            advance(climbs, each, self.run, self.progress)

    def _is_searched(self, contract: Contract) -> bool:
        operation = OPERATIONS[contract.operation]
        # C is scored by its operations, which tell plans apart only where carries take some.
        is_scored = self.field.target.isa or not self.field.machine.has_mul_add2
        has_choices = operation.schedules and not operation.on_words and is_scored
        return bool(self.spec.effort and has_choices) and not (
            self.spec.pinned or self.spec.platform.is_small
        )

    def _named(self, field: Field, name: str) -> Climb:
        return self._climb(field, catalog.contract_for(field, KernelSpec(name)))

    def _climb(self, field: Field, contract: Contract) -> Climb:
        key = (field.layout.term, contract)
        if key not in self._climbs:
            self._climbs[key] = Climb(field, contract, self._patterns(field, contract))
        return self._climbs[key]

    def _patterns(self, field: Field, contract: Contract, pin: Plan | None = None) -> list[Pattern]:
        operation, wanted = OPERATIONS[contract.operation], self.spec.plan
        keys = operation.schedules
        if field.platform.is_small and has_loop(contract, field.layout.p):
            keys = ()
        if operation.on_words:
            return Space(field, in_lanes=False, scalar_only=True).patterns(Plan(), keys)
        if "mul" in keys and _is_complex(contract):
            has_forms = contract.operation != "sqr" or field.machine.has_vectors
            keys = (*keys, "fp2") if has_forms else keys
        elif contract.operation == "sqr" and self.spec.sqr != AUTO:
            wanted = replace(wanted, mul=self.spec.sqr)
        space = Space(field, in_lanes=lowering.runs_in_lanes(field, contract))
        is_square = "sqr" in (contract.operation, operation.stated_as) and not _is_complex(contract)
        shares = _is_complex(contract) and "b" in operation.arguments
        return space.patterns(pin or wanted, keys, is_square=is_square, shares_a_product=shares)


def _is_complex(contract: Contract) -> bool:
    """Does it work on pairs of coefficients? A kernel multiplies those with i^2 = -1."""
    return any(argument.shape.components == 2 for argument in contract.arguments)


def _kernel(level: FieldLevel, operation: str) -> str:
    """Return the name of a level's own kernel for an operation."""
    return f"{level.name}_{operation}" if level.below else operation
