"""Gives every program and everything that it calls a name, a contract and its places."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.spec import KernelSpec, Spec
from limbforge.gen.model.types import Scalar
from limbforge.gen.program.catalog import contract_for, contract_of, formula_contract
from limbforge.gen.program.field import Field
from limbforge.gen.program.graph import Subroutine
from limbforge.gen.program.offers import offer_for
from limbforge.gen.program.operations import OPERATIONS
from limbforge.gen.program.plan import FormulaKey, ProgramPlan
from limbforge.gen.program.ranges import Variant
from limbforge.gen.program.steps import FieldStep
from limbforge.gen.program.storage import PlacedProgram, PlacedStep, Storage
from limbforge.reading.errors import SpecError

REGISTER_ARGUMENTS = 8  # the most that any target passes in registers


@dataclass(frozen=True)
class CallSite:
    """A callee, and the names under which it takes a step's operands and gives its results."""

    contract: Contract
    inputs: Sequence[str]
    outputs: Sequence[str]


@dataclass(frozen=True)
class LinkedProgram:
    contract: Contract
    formula: TypedFormula
    placed: PlacedProgram


class Linker:
    """`contracts` starts with the functions that the spec asks for, and gains those they call."""

    def __init__(self, field: Field, wanted: Mapping[str, KernelSpec], plan: ProgramPlan) -> None:
        self.field, self.wanted, self.plan = field, wanted, plan
        self.contracts = {name: contract_for(field, kernel) for name, kernel in wanted.items()}
        self.offers = {name: offer_for(field.tower, kernel) for name, kernel in wanted.items()}
        self._own = {key.name for key in plan.formulas if not key.is_library}
        self._variants: dict[Variant, Contract] = {}
        self._storage = Storage(plan.ranged, self._may_share, field.machine.word_bits // 4)
        for variant in plan.operands:
            self.callee(variant)

    def callee(self, variant: Variant) -> Contract:
        """The field's own function, widened if need be; or a new one, such as `sub_offset_2p`."""
        if variant not in self._variants:
            offer = variant.offer
            name = next(filter(lambda each: self._is_free(each, variant), _names(variant)))
            kernel = self.wanted.get(name, KernelSpec(name))
            operands = self.plan.operands.get(variant, ()) if offer.is_kernel else ()
            self._variants[variant] = contract_of(self.field, offer, kernel, operands)
            self.contracts[name], self.offers[name] = self._variants[variant], offer
        return self._variants[variant]

    def _is_free(self, name: str, variant: Variant) -> bool:
        if name in self._own or any(each.name == name for each in self._variants.values()):
            return False
        if kernel := self.wanted.get(name):
            return self.offers[name] == variant.offer and kernel.has_usual_contract
        return all(each.symbol != f"{self.field.name}_{name}" for each in self.contracts.values())

    def call_site(self, step: FieldStep, variant: Variant | None) -> CallSite:
        if isinstance(step.does, Subroutine):
            formula = step.does.formula
            contract = formula_contract(self.field, formula)
            inputs, outputs = formula.inputs, formula.outputs
            pointers = [each.name for each in outputs if each.type is not Scalar.FLAG]
            return CallSite(contract, [each.name for each in inputs], pointers)
        assert variant
        slots = variant.offer.slots
        return CallSite(
            self.callee(variant),
            [slot.name for slot in slots if slot.access != "out"],
            [slot.name for slot in slots if slot.access == "out"],
        )

    def _may_share(
        self, step: FieldStep, variant: Variant | None, result: int, operands: Collection[int]
    ) -> bool:
        site = self.call_site(step, variant)
        if isinstance(step.does, Subroutine):  # whose results may have a flag among them
            output = step.does.formula.outputs[result].name
        else:
            output = site.outputs[result]
        group = {output, *(site.inputs[position] for position in operands)}
        return group in map(set, site.contract.aliasing)

    def link(self, formula: TypedFormula, contract: Contract) -> LinkedProgram:
        shared = [
            (o, i)
            for o, output in enumerate(formula.outputs)
            for i, argument in enumerate(formula.inputs)
            if output == argument
            or any(output.name in group and argument.name in group for group in contract.aliasing)
        ]
        placed = self._storage.place(self.plan.entries[FormulaKey.of(formula)], shared)
        for step in _every_step(placed):  # the last copies are known only now
            if step.variant:
                self.callee(step.variant)
        return LinkedProgram(contract, formula, placed)


def _every_step(program: PlacedProgram) -> Iterator[PlacedStep]:
    for step in program.steps:
        yield step
        if step.body:
            yield from _every_step(step.body)


def _names(variant: Variant) -> Iterator[str]:
    name = variant.offer.name + (f"_{variant.multiple}p" if variant.multiple > 0 else "")
    yield name
    yield from (f"{name}_v{serial}" for serial in count(2))


def check_formula_names(spec: Spec) -> None:
    """Refuse a name that the header or the field's own functions need."""
    levels = "|".join(f"{level.name}_" for level in spec.tower.levels[1:]) or "fp2_"
    operations = "|".join(name for name, row in OPERATIONS.items() if not row.yields)
    types = "|".join(f"{record.name}_" for record in spec.structs) or "limb_"
    reserved = re.compile(
        rf"({levels})?({operations})(_\d+p)?(_v\d+)?"
        rf"|({levels}|{types}|wide_|limb_)?t|BITS|BYTES|LIMBS|glue_.*|.*_local"
    )
    given = {name for kernel in spec.kernels or () for name in (kernel.name, kernel.symbol)}
    for formula in spec.formulas:
        place, title = formula.place, formula.name
        if reserved.fullmatch(title) or not given.isdisjoint((title, f"{spec.name}_{title}")):
            cause = (
                f"a formula cannot be called '{title}': the field uses {spec.name}_{title} itself"
            )
            raise SpecError(cause, place, f"choose another name, such as 'my_{title}'")
        for argument in formula.inputs + formula.outputs:
            if argument.name.upper().startswith(f"{spec.name.upper()}_"):
                cause = f"the argument '{argument.name}' starts like the field's own names"
                raise SpecError(cause, place, "rename the argument")
        _check_stacked_flags(formula)


def _check_stacked_flags(formula: TypedFormula) -> None:
    """Apple's systems pack two flags into one slot of the stack, and all others do not."""
    pointers = [each for each in formula.outputs if each.type is not Scalar.FLAG]
    stacked = [*pointers, *formula.inputs][REGISTER_ARGUMENTS:]
    for first, second in pairwise(stacked):
        if first.type is second.type is Scalar.FLAG:
            cause = f"the flags '{first.name}' and '{second.name}' stand side by side on the stack"
            fix = f"put one of them among the first {REGISTER_ARGUMENTS} arguments, or part them"
            raise SpecError(cause, formula.place, fix)
