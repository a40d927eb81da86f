"""Fills the templates: NAME.S, NAME.h, NAME.c and NAME.json."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

from limbforge import templates
from limbforge.gen.emit import describe, manifest
from limbforge.gen.emit.in_c import DefinedInC, WrittenInC
from limbforge.gen.emit.kernels import CompiledFunction, Cost, compile_function
from limbforge.gen.emit.programs import CompiledProgram, local_label
from limbforge.gen.model.contracts import Contract
from limbforge.gen.model.spec import AUTO, Plan, Spec
from limbforge.gen.program.field import Field, portable_field


def template_context(
    field: Field, spec: Spec, functions: Sequence[CompiledFunction]
) -> dict[str, object]:
    layout = field.layout
    loops = [function for function in functions if isinstance(function, DefinedInC)]
    programs = [function for function in functions if isinstance(function, CompiledProgram)]
    return {
        "field": field,
        "name": field.name,
        "layout": layout,
        "prime_text": spec.prime_text,
        "type_aliases": spec.type_aliases,
        "alias_declaration": partial(describe.alias_declaration, field),
        "structs": spec.structs,
        "constants": [(symbol, layout.encode(value)) for symbol, value in spec.constants],
        "wide": layout.wide(layout.element, layout.element),
        "functions": functions,
        "compiled": [each for each in functions if not isinstance(each, DefinedInC)],
        "private": (),
        "needs_word_helpers": not all(isinstance(each, WrittenInC) for each in loops),
        "loops": [function.body for function in loops],
        "local_labels": {s: local_label(s) for program in programs for s in program.callees},
        "prototype": partial(describe.prototype, field),
        "type_name": partial(describe.type_name, field),
        "polynomial": describe.polynomial,
        "reads_nested_arrays": partial(describe.reads_nested_arrays, field),
        "contract_lines": partial(describe.contract_lines, field),
        "limb_ranges": describe.limb_ranges,
        "value_range": partial(describe.value_range, field),
        "schedule": lambda plan: ", ".join(str(t) for t in vars(plan).values() if t != AUTO),
    }


def defined_in_c(field: Field, contract: Contract, plan: Plan) -> DefinedInC:
    """Return a kernel that is C even where the others are assembly."""
    body = compile_function(portable_field(field), contract, plan, "quick").body
    return DefinedInC(contract, f"{describe.prototype(field, contract)}\n{{\n{body}\n}}\n", Cost(0))


def c_definitions(
    field: Field, spec: Spec, functions: Sequence[CompiledFunction], declared: Collection[str]
) -> str:
    """Return portable functions as a fallback. A symbol that is not `declared` stays private."""
    private = {function.contract.symbol for function in functions}.difference(declared)
    context = template_context(field, spec, functions) | {"private": private}
    return templates.fill("field/definitions.c.j2", **context)


def render(
    field: Field,
    spec: Spec,
    functions: Sequence[CompiledFunction],
    *,
    has_c_file: bool,
    fallback: str = "",
) -> dict[str, str]:
    """Return each file's text by its name."""
    isa = field.target.isa
    context = template_context(field, spec, functions) | {"fallback": fallback}
    kinds = {"header": (".h", "header.h.j2")}
    if isa:
        kinds["assembly"] = ".S", isa.template
    if has_c_file or fallback or context["loops"] or spec.constants or not isa:
        kinds["c"] = f"{field.platform.c_suffix}.c", "loops.c.j2" if isa else "portable.c.j2"
    names = {kind: f"{field.name}{suffix}" for kind, (suffix, _) in kinds.items()}
    files = {
        names[kind]: templates.fill(f"field/{template}", **context)
        for kind, (_, template) in kinds.items()
    }
    return {**files, f"{field.name}.json": manifest.render(field, functions, names)}
