"""The whole pipeline for one spec: choose a layout, plan the programs, search, compile, emit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

from limbforge.gen.algorithms import schedules
from limbforge.gen.dsl.library import Library
from limbforge.gen.emit import files, kernels
from limbforge.gen.emit.in_c import write_in_c
from limbforge.gen.emit.inversion import compile_divsteps, divsteps_or_power
from limbforge.gen.emit.kernels import CompiledFunction
from limbforge.gen.emit.programs import CompiledProgram, compile_linked
from limbforge.gen.hardware import files as core_files
from limbforge.gen.hardware.core import FieldCore, FurtherRoutines, compile_core
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.spec import AUTO, KernelSpec, Plan, Spec, Term
from limbforge.gen.program import catalog, offers
from limbforge.gen.program.field import Field, candidate_fields, portable_field
from limbforge.gen.program.linking import LinkedProgram, Linker, check_formula_names
from limbforge.gen.program.offers import Offer
from limbforge.gen.program.operations import OPERATIONS, Levels
from limbforge.gen.program.plan import FormulaKey, ProgramPlanner
from limbforge.gen.program.ranges import Variant
from limbforge.gen.program.workload import workload
from limbforge.gen.search.climb import Candidate, TaskRunner, one_by_one
from limbforge.gen.search.planner import Planner
from limbforge.gen.search.probes import Prober
from limbforge.reading.errors import SpecError

_BY_DIVSTEPS = ("inv", "is_square")


@dataclass(frozen=True)
class Build:
    field: Field
    files: dict[str, str]  # text, by file name
    functions: dict[str, CompiledFunction]  # by name, such as "fp2_mul"
    candidates: dict[str, list[Candidate]]  # what the search tried for each kernel, fastest first
    fallback: Build | None = None  # the C that NAME.c holds, as files of its own, to be tested
    core: FieldCore | None = None  # if the target is hardware

    @property
    def layout(self) -> Term:
        return self.field.layout.term

    @property
    def plans(self) -> dict[str, Plan]:
        """The winners, as a spec can pin them."""
        return {
            name: function.plan
            for name, function in self.functions.items()
            if function.plan != Plan() and not OPERATIONS[function.contract.operation].on_words
        }


class Compiler:
    """`run` may spread independent work over processor cores; the output does not depend on it."""

    def __init__(
        self,
        spec: Spec,
        progress: Callable[[str], None] | None = None,
        run: TaskRunner = one_by_one,
        *,
        fallback_of: Compiler | None = None,
    ) -> None:
        self._original = fallback_of
        self.spec, self.run = schedules.checked_spec(spec), run
        self.progress = progress or (lambda _: None)
        check_formula_names(spec)
        self._wanted = _wanted_kernels(spec)
        fields = [portable_field(fallback_of.field)] if fallback_of else candidate_fields(self.spec)
        for kernel in self._wanted.values():
            catalog.contract_for(fields[-1], kernel)  # refuse a bad kernel before any search
        self._offers = {name: offers.offer_for(spec.tower, k) for name, k in self._wanted.items()}
        self._planner = Planner(self.spec, fields, run, self.progress, workload(spec))
        if rival := self._planner.rival:
            self._planner.field = self._faster_for_formulas([self._planner.field, rival])
        self.field: Field = self._planner.field
        self._library = Library()
        self._programs: list[CompiledProgram] = []
        self._with_calls: set[str] = set()  # programs that have failed without plain calls
        self._fully_reduced: set[str] = set()  # those that have failed with partly reduced values
        self._kernels: dict[Contract, CompiledFunction] = {}
        self._by_divsteps: dict[Contract, list[CompiledProgram]] = {}

    def _faster_for_formulas(self, fields: Sequence[Field]) -> Field:
        """No kernel shows what a formula gains from both units, so build the formulas in each."""
        formulas = tuple(formula for formula in self.spec.formulas if not formula.compact)
        if not formulas:
            return fields[0]
        self.progress("trying the formulas in two layouts")
        spec = replace(self.spec, formulas=formulas, kernels=())
        trials = [
            replace(spec, layout=f.layout.term, pinned=self._planner.best_plans(f)) for f in fields
        ]
        times = list(self.run([partial(_time_of_formulas, trial) for trial in trials]))
        return fields[times.index(min(times))]

    def build(self) -> Build:
        linker, programs = self._linked
        contracts = linker.contracts
        leaves = [contract for name, contract in contracts.items() if linker.offers[name].is_kernel]
        inversions = [each for each in leaves if OPERATIONS[each.operation].by_divsteps]
        leaves = [each for each in leaves if each not in inversions]
        powers = [each.contract for each in programs if self._has_divsteps(linker, each.contract)]
        self._compile(leaves, [*inversions, *powers])
        built = {contract.name: self._kernels[contract] for contract in leaves}
        for contract in inversions:
            built |= {each.contract.name: each for each in self._by_divsteps[contract]}
        for program in programs:
            may_inline = self.spec.effort > 0 and program.contract.symbol not in self._with_calls
            care = kernels.care_for(self.spec.effort, program.contract)
            may_postpone = program.contract.symbol not in self._fully_reduced
            function = compile_linked(
                linker, program, built, care, may_inline=may_inline, may_postpone=may_postpone
            )
            chosen: Sequence[CompiledFunction] = [function]
            if program.contract in powers:
                chosen = self._divsteps_or(function)
            built |= {each.contract.name: each for each in chosen}
            self.progress(f"compiled {program.contract.symbol}")
        self._programs = [each for each in built.values() if isinstance(each, CompiledProgram)]
        for name, offer in self._offers.items():
            if offer.row.in_c:
                built[name] = self._in_c(linker, contracts[name], offer)
        # The field's functions come in the order in which they were asked for, and formulas last.
        unused = self._unused(linker)
        functions = {name: built[name] for name in (*contracts, *built) if name not in unused}
        has_c_file = offers.has_c_file(self.field.tower, self._wanted.values())
        fallback, in_c = self._fallback, ""
        if fallback:
            declared = {function.contract.symbol for function in functions.values()}
            in_c = files.c_definitions(
                fallback.field, self.spec, [*fallback.functions.values()], declared
            )
        return Build(
            self.field,
            files.render(
                self.field, self.spec, [*functions.values()], has_c_file=has_c_file, fallback=in_c
            ),
            functions,
            {contract.name: self._planner.candidates(contract) for contract in leaves},
            fallback,
        )

    def _has_divsteps(self, linker: Linker, contract: Contract) -> bool:
        """Is it a power in Fp that divsteps may replace?"""
        offer = linker.offers.get(contract.name)
        return bool(
            offer and offer.operation in _BY_DIVSTEPS and offer.level == self.field.tower.fp
        )

    def _divsteps_or(self, power: CompiledFunction) -> Sequence[CompiledFunction]:
        """A fallback chooses as its original did, so that it has the helpers in the header."""
        by_divsteps = self._by_divsteps[power.contract]
        if not self._original:
            return divsteps_or_power(self.field, by_divsteps, power, self._with_calls)
        declared = {function.contract.symbol for function in self._original._programs}
        return by_divsteps if by_divsteps[0].contract.symbol in declared else [power]

    @cached_property
    def _fallback(self) -> Build | None:
        """The same functions on the same limbs, with the schedules that suit C."""
        if not (self.spec.platform.has_fallback and self.field.target.isa):
            return None
        portable = portable_field(self.field)
        unscheduled = replace(self.spec, core=None, plan=Plan(), sqr=AUTO, pinned={})
        spec = replace(unscheduled, target=portable.target.name, platform=portable.platform)
        return Compiler(spec, self.progress, self.run, fallback_of=self).build()

    def reject(self, symbols: Collection[str]) -> bool:
        """Drop these kernels' plans in favour of the runners-up, and go back to plain calls.

        A block that leaves values partly reduced first gets another try without that.
        Returns False if there is nothing else to try.
        """
        losers = [each for each in self._kernels.values() if each.contract.symbol in symbols]
        failed = [each for each in self._programs if not each.at_stake.isdisjoint(symbols)]
        new = {each.contract.symbol for each in failed} - self._with_calls
        for program in failed:
            retreat = self._fully_reduced if program.postpones else self._with_calls
            retreat.add(program.contract.symbol)
        for function in losers:
            del self._kernels[function.contract]
        return bool(losers or new) and all(self._planner.reject(f.contract, f.plan) for f in losers)

    def _unused(self, linker: Linker) -> set[str]:
        """Return the compiler's own kernels that no call is left to, after inlining."""
        called = {symbol for program in self._programs for symbol in program.callees}
        return {
            name
            for name, offer in linker.offers.items()
            if offer.row.offered_on is Levels.NONE and linker.contracts[name].symbol not in called
        }

    @cached_property
    def _linked(self) -> tuple[Linker, list[LinkedProgram]]:
        """Every program, after those that it calls. No kernel's schedule changes these."""
        library, field = self._library, self.field
        formulas = [f for offer in self._offers.values() for f in self._formulas_for(offer)]
        planner = ProgramPlanner(field.tower, Prober(field, self._planner), library)
        if self._original:  # a fallback makes the same calls, so that it has the same helpers
            plan = self._original._linked[0].plan
        else:
            plan = planner.plan([*formulas, *self.spec.formulas])
        linker = Linker(field, self._wanted, plan)
        for offer in self._offers.values():
            for called in _called_from_c(offer):
                linker.callee(Variant(called))
        # One formula of the library may be asked for under several names.
        stated: dict[FormulaKey, list[Contract]] = {}
        for name, offer in linker.offers.items():
            if not offer.is_kernel and not offer.row.in_c:
                key = FormulaKey.of(library.function(offer))
                stated.setdefault(key, []).append(linker.contracts[name])
        return linker, [
            linker.link(formula, contract)
            for key, formula in plan.formulas.items()
            for contract in stated.get(key) or [catalog.formula_contract(field, formula)]
        ]

    def _formulas_for(self, offer: Offer) -> list[TypedFormula]:
        offered = _called_from_c(offer) if offer.row.in_c else [offer]
        functions = [self._library.function(each) for each in offered if not each.is_kernel]
        return [*functions, *self._helpers_of(offer).values()]

    def _helpers_of(self, offer: Offer) -> dict[str, TypedFormula]:
        names = offer.row.in_c.helpers if offer.row.in_c else ()
        return {name: self._library.helper(name, offer.level_of_calls) for name in names}

    def _in_c(self, linker: Linker, contract: Contract, offer: Offer) -> CompiledFunction:
        callees = {each.operation: linker.callee(Variant(each)) for each in _called_from_c(offer)}
        for name, helper in self._helpers_of(offer).items():
            callees[name] = catalog.formula_contract(self.field, helper)
        return write_in_c(self.field, contract, offer.level, callees)

    def _compile(self, contracts: Sequence[Contract], by_divsteps: Sequence[Contract]) -> None:
        """Compile all that needs no other function to be compiled first, side by side."""
        new = [contract for contract in contracts if contract not in self._kernels]
        plans = self._planner.plans(new)
        # The longest go first, so that no worker is left alone with one at the end.
        jobs = sorted(zip(new, plans), key=lambda job: -_length(job[0]))
        field, effort = self.field, self.spec.effort
        inversions = [contract for contract in by_divsteps if contract not in self._by_divsteps]
        tasks: list[Callable[[], object]] = [
            partial(compile_divsteps, field, contract, kernels.care_for(effort, contract))
            for contract in inversions
        ]
        tasks += [partial(_compile, field, *job, effort) for job in jobs]
        results = iter(self.run(tasks))
        self._by_divsteps.update(zip(inversions, results))
        for function in results:
            self._kernels[function.contract] = function
            self.progress(f"compiled {function.contract.symbol}")


def build_core(spec: Spec, further: FurtherRoutines | None = None) -> Build:
    """The pipeline for hardware, which has no layout and no schedules to search for."""
    check_formula_names(spec)
    wanted = _wanted_kernels(spec).values()
    core = compile_core(spec, wanted, Library(), further or FurtherRoutines())
    functions = {function.contract.name: function for function in core_files.host_functions(core)}
    return Build(core.field, core_files.render(core, spec), functions, {}, core=core)


def _time_of_formulas(spec: Spec) -> float:
    try:
        functions = Compiler(spec).build().functions
    except SpecError:
        return inf
    return sum(functions[formula.name].cost.time for formula in spec.formulas)


def _wanted_kernels(spec: Spec) -> dict[str, KernelSpec]:
    symbols = [f"{spec.name}_{formula.name}" for formula in spec.formulas]
    listed = (
        offers.usual_kernels(spec.tower, spec.name, symbols)
        if spec.kernels is None
        else spec.kernels
    )
    return {kernel.name: kernel for kernel in offers.with_companions(spec.tower, listed)}


def _called_from_c(offer: Offer) -> list[Offer]:
    operations = offer.row.in_c.operations if offer.row.in_c else ()
    return [Offer(operation, offer.level_of_calls) for operation in operations]


def _length(contract: Contract) -> int:
    """A rough guess, for comparing kernels."""
    coefficients = sum(argument.shape.components for argument in contract.arguments)
    return coefficients * len(OPERATIONS[contract.operation].schedules)


def _compile(field: Field, contract: Contract, plan: Plan, effort: int) -> CompiledFunction:
    care = kernels.care_for(effort, contract)
    if (terms := OPERATIONS[contract.operation].fiat) and terms.only_tested:
        return files.defined_in_c(field, contract, plan)
    try:
        return kernels.compile_function(field, contract, plan, care)
    except Unfit as error:
        fix = "use a smaller radix, or fewer levels of Karatsuba"
        raise SpecError(f"'{contract.name}' cannot use {plan.mul}: {error}", None, fix) from error
