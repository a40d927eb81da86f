"""A contract in words and in C, for the header and for the head of each function."""

from __future__ import annotations

from collections.abc import Iterable

from limbforge.gen.algorithms.layouts.radix import limb_starts
from limbforge.gen.algorithms.unsaturated import limb_widths
from limbforge.gen.model.contracts import Contract, ContractArgument, LimbBounds, Shape
from limbforge.gen.model.errors import Unfit
from limbforge.gen.model.towers import FieldLevel, FieldValue
from limbforge.gen.model.types import Record, Scalar, Unreduced, Unsized
from limbforge.gen.program.field import Field
from limbforge.gen.program.operations import OPERATIONS
from limbforge.reading.errors import SpecError


def type_name(field: Field, kind: FieldLevel | Record) -> str:
    return f"{field.name}_t" if kind == field.tower.fp else f"{field.name}_{kind.name}_t"


def alias_declaration(field: Field, name: str, meaning: str) -> str:
    """Return the typedef for one of the names that the key `types` lists."""
    if meaning == "byte":
        return f"typedef unsigned char {name};"
    layout, limbs = field.layout, field.layout.element.limbs
    if meaning == "unsaturated":
        try:
            limbs = len(limb_widths(layout.p, layout.element.radix))
        except Unfit as error:
            raise SpecError(f"the type '{name}' cannot be declared: {error}") from error
    return f"typedef {field.name}_limb_t {name}[{limbs}];"


def polynomial(level: FieldLevel) -> str:
    """Return the equation of an extension's generator, such as `v^3 = 1 + i`."""
    assert level.below
    return f"{level.generator}^{level.degree} = {_element(level.non_residue, level.below)}"


def _element(value: FieldValue, level: FieldLevel) -> str:
    if level.below is None:
        return str(min(value[0], value[0] - level.prime, key=abs))
    terms = []
    for exponent, part in enumerate(level.split(value)):
        factor, power = (
            _element(part, level.below),
            ("", level.generator, f"{level.generator}^2")[exponent],
        )
        if power and any(part):
            terms.append(power if factor == "1" else f"({factor}) * {power}")
        elif any(part):
            terms.append(factor)
    return " + ".join(terms) or "0"


def prototype(field: Field, contract: Contract) -> str:
    arguments = ", ".join(_declaration(field, contract, each) for each in contract.arguments)
    return f"{'uint32_t' if contract.returns else 'void'} {contract.symbol}({arguments})"


def _level(field: Field, argument: ContractArgument) -> FieldLevel | None:
    """Return the field of which the argument is one element, if it is one."""
    is_element_sized = argument.shape.limbs == field.layout.element.limbs
    if argument.access == "value" or argument.members or not is_element_sized:
        return None
    if argument.type is None:
        return field.tower.complex if argument.shape.components == 2 else field.tower.fp
    return argument.type if isinstance(argument.type, FieldLevel) else None


def parameter_type(field: Field, argument: ContractArgument) -> str:
    """Return the argument's type in C, with an array as the pointer that it is passed as."""
    shape, level = argument.shape, _level(field, argument)
    if argument.access == "value":
        return "size_t" if argument.type is Scalar.COUNT else f"uint{8 * shape.limb_bytes}_t"
    if isinstance(argument.type, Record):
        target = type_name(field, argument.type)
    elif isinstance(argument.type, Unsized):
        target = argument.type.value
    elif shape.limb_bytes == 1 or argument.members:
        target = f"uint{8 * shape.limb_bytes}_t"
    elif isinstance(argument.type, Unreduced) and shape.components > 1:
        target = f"{field.name}_wide_t"
    elif level and level.below:
        target = type_name(field, level.below)
    else:
        target = f"{field.name}_limb_t"
    return f"{'const ' if argument.access == 'in' else ''}{target} *"


def _declaration(field: Field, contract: Contract, argument: ContractArgument) -> str:
    """An extension's element is spelled as a pointer.

    Spelled as an array, it makes gcc 11 and later warn of overflows in correct calls.
    """
    shape, element, level = argument.shape, field.layout.element, _level(field, argument)
    const = "const " if argument.access == "in" else ""
    is_wide = (shape.limbs, shape.components) == (field.layout.wide(element, element).limbs, 1)
    if level and contract.has_arrays_of_elements:
        return f"{const}{type_name(field, level)} *{argument.name}"
    if level == field.tower.fp:
        return f"{const}{field.name}_t {argument.name}"
    if is_wide and shape.limb_bytes > 1 and argument.access != "value" and not argument.members:
        return f"{const}{field.name}_wide_t {argument.name}"
    spelled = parameter_type(field, argument)
    return f"{spelled}{'' if spelled.endswith('*') else ' '}{argument.name}"


def reads_nested_arrays(field: Field, contract: Contract) -> bool:
    """Before C23, adding `const` to an array of arrays is an extension, which gcc remarks on."""
    levels = [_level(field, each) for each in contract.arguments if each.access == "in"]
    return any(level and (level.below or contract.has_arrays_of_elements) for level in levels)


def contract_lines(field: Field, contract: Contract) -> list[tuple[str, str]]:
    """Return what the function takes, requires and ensures, and what may overlap."""

    def grouped(pairs: Iterable[tuple[str, str]], link: str) -> list[str]:
        names: dict[str, list[str]] = {}
        for name, text in pairs:
            names.setdefault(text, []).append(name)
        return [f"{', '.join(group)} {link} {text}" for text, group in names.items()]

    def ranges(*accesses: str) -> list[str]:
        numbers = (x for x in contract.arguments if not (x.members or isinstance(x.type, Unsized)))
        chosen = (x for x in numbers if x.access in accesses)
        return grouped(((each.name, value_range(field, each.shape)) for each in chosen), "in")

    levels = {each.name: _level(field, each) for each in contract.arguments}
    extensions = {name: level for name, level in levels.items() if level and level.below}
    row = OPERATIONS.get(contract.operation)
    is_in_ensures = row and row.foreign and row.stated_as == "custom"
    promise = [row.promise.format(multiple=contract.multiple)] if row and not is_in_ensures else []
    overlap = [" = ".join(group) for group in contract.aliasing] or ["none"]
    is_formula = contract.operation == "formula"
    lines = {
        "takes": grouped(((n, type_name(field, level)) for n, level in extensions.items()), "as")
        + [f"{x.name} as the manifest lays it out" for x in contract.arguments if x.members],
        "requires": ranges("in", "inout"),
        "ensures": [*promise, *contract.ensures, *ranges("out")],
        "overlap": ["any output = any input of its type"] if is_formula else overlap,
    }
    own = [(label, "; ".join(filter(None, parts))) for label, parts in lines.items() if parts]
    further = [dict(contract_lines(field, case)) for case in contract.also]
    return own + [("also", f"{case.get('requires')} gives {case['ensures']}") for case in further]


def limb_ranges(shape: Shape) -> str:
    """Return the sentences that say what each limb stands for, and in what range it lies."""
    value = f"The value is the sum of limb[i] * 2^({shape.radix} * i)."
    if shape.widths:
        starts = ", ".join(map(str, limb_starts(shape)))
        value = f"The value is the sum of limb[i] * 2^s[i], for s = {starts}."
    by_range: dict[LimbBounds, list[int]] = {}
    for index, bounds in enumerate((shape.limb_ranges or ())[: shape.used_limbs]):
        by_range.setdefault(bounds, []).append(index)

    def named(limbs: list[int]) -> str:
        if len(limbs) == 1:
            return f"Limb {limbs[0]} lies"
        is_run = limbs[-1] - limbs[0] == len(limbs) - 1
        listed = f"{limbs[0]} to {limbs[-1]}" if is_run else ", ".join(map(str, limbs))
        return f"Limbs {listed} lie"

    ranges = [f"{named(limbs)} in [{low}, {high}]." for (low, high), limbs in by_range.items()]
    padding = ["The last limb is padding, and 0."] if shape.used_limbs < shape.limbs else []
    return " ".join([value, *ranges, *padding])


def value_range(field: Field, shape: Shape) -> str:
    p = field.layout.p
    factor = shape.limb_ranges[0][1] >> shape.widths[0] if shape.widths and shape.limb_ranges else 0
    if factor and shape.limb_ranges == tuple((0, factor << width) for width in shape.widths):
        widths = ", ".join(map(str, shape.widths))
        return f"limbs of widths {widths}, each at most {f'{factor} * ' * (factor > 1)}2^width"
    if shape.min == 0 and shape.max & shape.max + 1 == 0:
        return f"[0, 2^{shape.max.bit_length()})"
    is_product = shape.limb_bytes > 1 and shape.limbs > field.layout.element.limbs
    unit, name = (p * p, "p^2") if is_product else (p, "p")

    def multiple(value: int) -> str:
        hundredths = (200 * value + unit) // (2 * unit)
        whole, rest = divmod(abs(hundredths), 100)
        digits = f"{whole}.{rest:02}".rstrip("0").rstrip(".")
        return "0" if value == 0 else "-" * (value < 0) + (digits if digits != "1" else "") + name

    if shape.min == 0 and (shape.max + 1) % unit == 0:
        return f"[0, {multiple(shape.max + 1)})"
    is_exact = shape.min % unit == shape.max % unit == 0
    return f"{'' if is_exact else 'about '}[{multiple(shape.min)}, {multiple(shape.max)}]"
