"""Fills the templates of a core: its Verilog, the host's C, the simulation and the manifest."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from limbforge import templates
from limbforge.gen.emit import manifest, statements
from limbforge.gen.emit.files import template_context
from limbforge.gen.emit.kernels import CompiledFunction, Cost
from limbforge.gen.hardware import bounds, vectors
from limbforge.gen.hardware.core import CoreFunction, FieldCore
from limbforge.gen.hardware.digits import DIGIT_BITS, split
from limbforge.gen.hardware.tracing import cells_of
from limbforge.gen.hardware.units import CoreUnit, Opcode
from limbforge.gen.model.formulas import Named
from limbforge.gen.model.spec import Spec
from limbforge.gen.model.types import Encoding, Scalar

MODULES = (
    *("core", "port", "sequencer", "microcode", "memory"),
    *("converter", "multiplier", "adder", "resolver", "delay"),
)


class PortRegister(IntEnum):
    RUN = 0
    STORE = 1
    FETCH = 2
    CYCLES = 3
    WORDS = 128


def host_functions(core: FieldCore) -> list[CompiledFunction]:
    """Return each function as the C that moves its arguments and starts its routine."""
    functions = []
    for function in core.functions:
        cycles = function.routine.cycles
        stated = statements.manifest_keys(function.formula) if function.formula else {}
        body = "\n".join(f"    {statement}" for statement in _host_statements(core, function))
        keys = {"cycles": cycles, **stated}
        functions.append(CompiledFunction(function.contract, body, Cost(cycles), manifest=keys))
    return functions


def _host_statements(core: FieldCore, function: CoreFunction) -> Iterator[str]:
    port = f"{core.field.name}_core"

    def move(verb: str, argument: Named, cell: int) -> str:
        kind, name = argument.type, argument.name
        if isinstance(kind, Encoding):
            order = f"{port.upper()}_{'BIG' if kind.big_endian else 'LITTLE'}_ENDIAN"
            return f"{port}_{verb}_bytes({cell}, {name}, {cells_of(kind)}, {order});"
        if isinstance(kind, Scalar):
            return f"{port}_{verb}_{kind.value}({cell}, {name});"
        return f"{port}_{verb}({cell}, {name}, {cells_of(kind)});"

    yield from (move("store", *place) for place in function.places(of_outputs=False))
    yield f"{port}_run({core.microcode.starts[function.routine]});"
    outputs = function.places(of_outputs=True)
    yield from (move("fetch", each, cell) for each, cell in outputs if each.type is not Scalar.FLAG)
    for each, cell in outputs:
        if each.type is Scalar.FLAG:
            yield f"return {port}_fetch_flag({cell});"


def render(core: FieldCore, spec: Spec) -> dict[str, str]:
    """Return each file's text by its name."""
    name, form, functions = core.field.name, core.datapath.form, host_functions(core)
    corrections = bounds.corrections(form)
    context = template_context(core.field, spec, functions) | {
        "core": core,
        "form": form,
        "code": core.microcode,
        "registers": PortRegister,
        "opcodes": {opcode.name: number for number, opcode in enumerate(Opcode)},
        "latency": {
            unit.value: core.datapath.timing(unit).latency
            for unit in CoreUnit
            if unit is not CoreUnit.SEQUENCER
        },
        "reducer_digits": split(form.reducer, DIGIT_BITS, form.digits),
        "corrections": [(each, bounds.addend(form, each)) for each in corrections],
        "estimate_shift": bounds.estimate_shift(form) - DIGIT_BITS * form.low_digits,
        "unit_vectors": [*vectors.unit_vectors(form)],
        "function_vectors": [*vectors.function_vectors(core)],
        "longest_run": max(routine.cycles for routine in core.microcode.routines),
    }
    verilog = {f"{name}_{module}.v": f"hardware/{module}.v.j2" for module in MODULES}
    kinds = {
        "header": (f"{name}.h", "field/header.h.j2"),
        "c": (f"{name}.c", "hardware/host.c.j2"),
        "port_header": (f"{name}_core.h", "hardware/host.h.j2"),
        "test_bench": (f"{name}_tb.v", "hardware/tb.v.j2"),
        "simulation": (f"{name}_sim.cpp", "hardware/sim.cpp.j2"),
    }
    files = {
        file: templates.fill(template, **context)
        for file, template in (verilog | dict(kinds.values())).items()
    }
    listed = {"verilog": [*verilog], **{kind: file for kind, (file, _) in kinds.items()}}
    return files | {f"{name}.json": manifest.render(core.field, functions, listed)}
