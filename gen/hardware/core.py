"""A field's core: a routine for each of the spec's functions, and the microcode of them all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

from limbforge.gen.algorithms.layouts.saturated import Saturated
from limbforge.gen.hardware.bounds import check_bounds
from limbforge.gen.hardware.digits import DigitFormat
from limbforge.gen.hardware.microcode import Microcode
from limbforge.gen.hardware.routines import Microroutine
from limbforge.gen.hardware.tracing import KERNELS, Routines, cells_of, name_wires
from limbforge.gen.hardware.units import Datapath
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.formulas import Named, TypedFormula
from limbforge.gen.model.spec import KernelSpec, Spec
from limbforge.gen.model.types import Scalar
from limbforge.gen.program import catalog
from limbforge.gen.program.field import Field
from limbforge.gen.program.offers import Offer, offer_for
from limbforge.gen.program.plan import FormulaLibrary
from limbforge.gen.targets import TARGETS
from limbforge.reading.errors import Place, SpecError

OWN_PREFIX = "core_"  # after the field's name, in the symbols of the host's port


@dataclass(frozen=True)
class CoreFunction:
    contract: Contract
    routine: Microroutine
    inputs: Sequence[Named]
    outputs: Sequence[Named]  # with the flag that it returns
    formula: TypedFormula | None = None  # if it is one of the spec's

    def places(self, *, of_outputs: bool) -> list[tuple[Named, int]]:
        """Return the first cell of each argument. Its coefficients follow in a row."""
        arguments = self.outputs if of_outputs else self.inputs
        cells = self.routine.outputs if of_outputs else self.routine.inputs
        starts = accumulate((cells_of(each.type) for each in arguments), initial=0)
        return [(argument, cells[start].number) for argument, start in zip(arguments, starts)]


@dataclass(frozen=True)
class FurtherRoutines:
    """Microcode that no formula can state, with the cells from 0 up that it keeps for itself."""

    cells: int = 0
    build: Callable[[Routines], Sequence[Microroutine]] = lambda _: ()


@dataclass(frozen=True)
class FieldCore:
    field: Field
    datapath: Datapath
    functions: Sequence[CoreFunction]
    further: Sequence[Microroutine]
    microcode: Microcode
    warnings: tuple[str, ...]


def compile_core(
    spec: Spec, wanted: Iterable[KernelSpec], library: FormulaLibrary, further: FurtherRoutines
) -> FieldCore:
    form, target = DigitFormat(spec.prime), TARGETS[spec.target]
    check_bounds(form)
    # The host sees canonical words, since the core's port passes every result through its resolver.
    layout = Saturated(spec.prime, target.word_bits, "canonical", form.r_bits)
    any_core = target.cores[target.default_core]
    field = Field(spec.name, target, any_core, spec.fpu, layout, spec.tower, spec.platform)
    datapath = Datapath(form, spec.platform.multipliers)
    routines = Routines(datapath, library, further.cells)

    offered = [(kernel, offer_for(spec.tower, kernel)) for kernel in wanted]
    possible = [(kernel, offer) for kernel, offer in offered if _is_possible(kernel, offer)]
    left_out = [kernel.name for kernel, offer in offered if not _is_possible(kernel, offer)]
    functions = []
    for kernel, offer in possible:
        with _within_limits(f"'{kernel.name}'", kernel.place):
            functions.append(_of_offer(catalog.contract_for(field, kernel), offer, routines))
    for formula in spec.formulas:
        with _within_limits(f"'{formula.name}'", formula.place):
            contract, routine = (
                catalog.formula_contract(field, formula),
                routines.of_formula(formula),
            )
        functions.append(CoreFunction(contract, routine, formula.inputs, formula.outputs, formula))
    if not functions:
        cause = f"a core cannot have {', '.join(left_out) or 'no functions'}"
        raise SpecError(cause, spec.places.get("kernels"), "add one such as mul to 'kernels'")
    _check_symbols(spec, functions)
    with _within_limits("the core", None):
        others = further.build(routines)
        microcode = Microcode(datapath, [*(function.routine for function in functions), *others])
    return FieldCore(field, datapath, functions, others, microcode, _warnings(spec, form, left_out))


@contextmanager
def _within_limits(what: str, place: Place | None) -> Iterator[None]:
    try:
        yield
    except Unfit as error:
        fix = "list fewer functions in 'kernels', or put repeated steps in a 'repeat'"
        raise SpecError(f"{what} cannot be built: {error}", place, fix) from error


def _is_possible(kernel: KernelSpec, offer: Offer) -> bool:
    """A core holds only field elements: no double-length product, and no other library's ranges."""
    if not kernel.has_usual_contract or offer.row.in_c or not offer.row.has_name:
        return False
    return offer.operation in KERNELS or not offer.is_kernel


def _of_offer(contract: Contract, offer: Offer, routines: Routines) -> CoreFunction:
    if not offer.is_kernel:
        formula = routines.library.function(offer)
        return CoreFunction(contract, routines.of_formula(formula), formula.inputs, formula.outputs)
    typed = [(slot, Named(slot.name, catalog.slot_type(slot, offer.level))) for slot in offer.slots]
    inputs = [named for slot, named in typed if slot.access != "out"]
    outputs = [named for slot, named in typed if slot.access in ("out", "inout")]
    if offer.row.returns:
        outputs.append(Named("flag", Scalar.FLAG))
    tracer = routines.tracer(offer.name)
    builder = tracer.builder
    operands = [builder.inputs(builder.new_cells(cells_of(each.type))) for each in inputs]
    for argument, wires in zip(inputs, operands):
        name_wires(wires, argument.name)
    results = tracer.operation(offer, *operands)
    for argument, result in zip(outputs, results):
        name_wires(result, argument.name)
    flat = [wire for wires in results for wire in wires]
    return CoreFunction(
        contract, builder.finish(flat, builder.new_cells(len(flat))), inputs, outputs
    )


def _check_symbols(spec: Spec, functions: Iterable[CoreFunction]) -> None:
    prefix = f"{spec.name}_{OWN_PREFIX}"
    for function in functions:
        if function.contract.symbol.lower().startswith(prefix.lower()):
            cause = f"the core's port has its own use for the symbols that start with {prefix}"
            place = function.formula.place if function.formula else None
            raise SpecError(cause, place, f"rename '{function.contract.name}'")


def _warnings(spec: Spec, form: DigitFormat, left_out: Sequence[str]) -> tuple[str, ...]:
    warnings = []
    if left_out and spec.kernels is not None:
        names = ", ".join(left_out)
        warnings.append(f"the core has no {names}: it holds only elements, in their usual ranges")
    if spec.montgomery_bits not in (None, form.r_bits):
        warnings.append(f"the key R has no effect: the core's multiplier needs R = 2^{form.r_bits}")
    return tuple(warnings)
