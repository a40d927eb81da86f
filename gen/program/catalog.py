"""The contract of each function. Its code is built to it, and the verifier holds the code to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from limbforge.gen.algorithms.layouts.layout import Layout
from limbforge.gen.model.contracts import Contract, ContractArgument, Shape
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.formulas import TypedFormula
from limbforge.gen.model.spec import KernelSpec
from limbforge.gen.model.towers import FieldLevel
from limbforge.gen.model.types import Encoding, Scalar, Unreduced, Unsized, ValueType
from limbforge.gen.program.fiat import fiat_contract
from limbforge.gen.program.field import Field
from limbforge.gen.program.foreign import UINT32, foreign_contract, with_extras
from limbforge.gen.program.offers import Offer, offer_for
from limbforge.gen.program.operations import Holds, Slot
from limbforge.reading.errors import SpecError
from limbforge.reading.text import suggest


def shape_of(layout: Layout, kind: ValueType) -> Shape:
    """Return the shape that holds any value of a type."""
    if isinstance(kind, Scalar | Unsized):
        return UINT32
    if isinstance(kind, Unreduced):
        element = shape_of(layout, kind.level)
        return layout.wide(element, element)
    if not isinstance(kind, Encoding):
        return replace(layout.element, components=kind.components)
    size = -(-layout.p.bit_length() // 8)
    return Shape(
        limbs=size,
        limb_bytes=1,
        radix=8,
        min=0,
        max=256**size - 1,
        components=kind.level.components,
        big_endian=kind.big_endian,
    )


def slot_type(slot: Slot, level: FieldLevel) -> ValueType:
    types: dict[Holds, ValueType] = {
        Holds.WIDE: Unreduced(level),
        Holds.BYTES: Encoding(level),
        Holds.BIG_ENDIAN_BYTES: Encoding(level, big_endian=True),
        Holds.WORD: Scalar.WORD,
        Holds.FLAG: Scalar.FLAG,
        Holds.COUNT: Scalar.COUNT,
        Holds.ANY_BYTES: Unsized.BYTES,
        Holds.ANY_WORDS: Unsized.WORDS,
        Holds.TEXT: Unsized.TEXT,
    }
    return types.get(slot.holds, level)


def contract_for(field: Field, kernel: KernelSpec) -> Contract:
    """Return the contract of a function that a spec asks for."""
    return contract_of(field, offer_for(field.tower, kernel), kernel)


def contract_of(
    field: Field, offer: Offer, kernel: KernelSpec, given: Sequence[Shape] = ()
) -> Contract:
    """Return an operation's contract, for field elements or else for the `given` operands."""
    layout, row = field.layout, offer.row
    slots = _ordered_slots(kernel, offer)
    is_c = field.target.isa is None or row.in_c
    named = Contract(
        kernel.name,
        kernel.symbol or f"{field.name}_{kernel.name}",
        offer.operation,
        arguments=(),
        returns=row.returns,
        returns_mask=row.returns_mask,
        language="c" if is_c else "assembly",
    )
    if row.fiat:
        return with_extras(layout, kernel, fiat_contract(layout, kernel, named, slots))
    if row.foreign:
        return with_extras(layout, kernel, foreign_contract(layout, kernel, named, slots))
    try:
        shapes, multiple = _shapes(layout, offer, kernel, given)
    except Unfit as error:
        raise SpecError(f"'{kernel.name}' cannot be built: {error}", kernel.place) from error
    arguments = tuple(
        ContractArgument(slot.name, shapes[slot.name], slot.access, slot_type(slot, offer.level))
        for slot in slots
    )
    element = layout.element
    contract = replace(named, arguments=arguments)
    contract = replace(
        contract,
        aliasing=_aliasing(contract, element) if kernel.aliasing is None else kernel.aliasing,
        multiple=multiple,
        factors=offer.factors,
        ensures=_relations(offer),
        closed=not kernel.maxima and all(_closes(each, element) for each in arguments),
    )
    return with_extras(layout, kernel, contract)


def formula_contract(field: Field, formula: TypedFormula) -> Contract:
    """The outputs come first, but for a flag, which is returned."""
    outputs = [each for each in formula.outputs if each.type is not Scalar.FLAG]
    arguments = [
        ContractArgument(o.name, shape_of(field.layout, o.type), "out", o.type) for o in outputs
    ]
    for each in formula.inputs:
        shape = shape_of(field.layout, each.type)
        is_value = isinstance(each.type, Scalar)
        arguments.append(
            ContractArgument(each.name, shape, "value" if is_value else "in", each.type)
        )
    return Contract(
        formula.name,
        f"{field.name}_{formula.name}",
        "formula",
        tuple(arguments),
        tuple((o.name, i.name) for o in outputs for i in formula.inputs if o.type == i.type),
        returns=len(outputs) < len(formula.outputs),
        closed=True,
        language="assembly" if field.target.isa else "c",
    )


def sum_text(factors: Sequence[int], names: Sequence[str]) -> str:
    """Return a sum of multiples, such as `3 * a - b`."""
    terms = [
        f"{'-' if factor < 0 else '+'} {f'{abs(factor)} * ' if abs(factor) > 1 else ''}{name}"
        for factor, name in zip(factors, names)
    ]
    text = " ".join(terms)
    return text.removeprefix("+ ") if factors[0] > 0 else "-" + text.removeprefix("- ")


def _relations(offer: Offer) -> tuple[str, ...]:
    """The promise of an operation that the manifest has no name for."""
    if not offer.factors:
        return offer.row.relations[offer.level.components - 1] if offer.row.relations else ()
    parts = {1: [""], 2: [".re", ".im"], 3: [".c0", ".c1", ".c2"]}[offer.level.components]
    names = [slot.name for slot in offer.slots[1:]]
    return tuple(
        f"out{part} = {sum_text(offer.factors, [name + part for name in names])} mod p"
        for part in parts
    )


def _ordered_slots(kernel: KernelSpec, offer: Offer) -> list[Slot]:
    slots = {slot.name: slot for slot in offer.slots}
    order = kernel.order or tuple(slots)
    for name in (*order, *(kernel.maxima.keys() - {"out"})):
        if name not in slots:
            cause = f"'{kernel.name}' has no argument '{name}'"
            raise SpecError(cause, kernel.place, suggest(name, slots))
    if sorted(order) != sorted(slots):
        cause = f"the order of '{kernel.name}' must name each argument once"
        raise SpecError(cause, kernel.place, f"arrange {', '.join(slots)}")
    return [slots[name] for name in order]


def _shapes(
    layout: Layout, offer: Offer, kernel: KernelSpec, given: Sequence[Shape]
) -> tuple[dict[str, Shape], int]:
    """Return each argument's shape, and the multiple of p that the operation adds."""
    row = offer.row

    def usual(slot: Slot) -> Shape:
        return shape_of(layout, slot_type(slot, offer.level))

    inputs = {slot.name: usual(slot) for slot in offer.slots if slot.access != "out"}
    inputs = _with_maxima(inputs | dict(zip(inputs, given)), kernel.maxima)
    operands = list(inputs.values())
    outputs: dict[str, Shape] = {}
    multiple = 0
    for slot in (slot for slot in offer.slots if slot.access == "out"):
        if offer.factors:
            terms = list(zip(operands, offer.factors))
            out = layout.wide_sum(terms) if slot.holds is Holds.WIDE else layout.settled_sum(terms)
        elif slot.holds is Holds.WIDE:
            out = layout.wide(operands[0], operands[-1])
        elif slot.holds is not Holds.ELEMENT:
            out = replace(usual(slot), max=layout.p - 1)
        elif offer.is_kernel:
            out, multiple = layout.result(offer.operation, operands)
            out = replace(out, components=offer.level.components)
        else:
            out = usual(slot)
        if offer.operation == "sub_offset" and kernel.multiple is not None:
            if kernel.multiple < multiple:
                raise Unfit(f"a - b + {kernel.multiple}p could be negative")
            out = replace(out, max=out.max + (kernel.multiple - multiple) * layout.p)
            multiple = kernel.multiple
        outputs |= _with_maxima({slot.name: out}, kernel.maxima)
        if outputs[slot.name].max < (out.max if row.is_exact else layout.p - 1):
            raise Unfit("the range given for its output is too small")
    return inputs | outputs, multiple


def _with_maxima(shapes: dict[str, Shape], maxima: Mapping[str, int]) -> dict[str, Shape]:
    for name, largest in maxima.items():
        if shape := shapes.get(name):
            if largest >> shape.radix * shape.limbs:
                raise Unfit(f"the range given for '{name}' does not fit its {shape.limbs} limbs")
            shapes[name] = replace(shape, max=largest)
    return shapes


def _is_element_sized(argument: ContractArgument, element: Shape) -> bool:
    shape = argument.shape
    has_its_limbs = (shape.limbs, shape.radix) == (element.limbs, element.radix)
    return argument.access != "value" and has_its_limbs and not isinstance(argument.type, Unsized)


def _closes(argument: ContractArgument, element: Shape) -> bool:
    if not _is_element_sized(argument, element):
        return True
    if argument.access == "out":
        return element.holds(argument.shape)
    return argument.shape.holds(element)


def _aliasing(contract: Contract, element: Shape) -> tuple[tuple[str, ...], ...]:
    """Any output with any input, any two inputs, and any output with all of them."""
    if contract.has_arrays_of_elements:
        return ()  # the output array is working space while the input is still needed
    pointers = [each for each in contract.arguments if _is_element_sized(each, element)]
    outputs = [each.name for each in pointers if each.access == "out"]
    inputs = [each.name for each in pointers if each.access != "out"]
    groups = [(out, name) for out in outputs for name in inputs] + [*combinations(inputs, 2)]
    return (*groups, *((out, *inputs) for out in outputs if len(inputs) > 1))
