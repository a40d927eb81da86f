"""Compare affine isogenies with projective ones, for the table in docs/sike.md.

Both forms are compiled into one field, so that they share its kernels. Nothing is proved or run:
a key exchange costs its calls of each formula, times the core model's reading of that formula.
SIKE and SIDH were broken in 2022: they are a test workload.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from limbforge.api import load
from limbforge.gen.model.spec import KernelSpec
from limbforge.gen.pipeline import Compiler
from limbforge.sike.order import AFFINE, Order
from limbforge.sike.parameters import Parameters
from limbforge.sike.strategy import optimal

STEP_FORMULAS = ("twice", "triple", "make2", "push2", "make3", "push3", "make4", "push4")
KERNELS = ("mul", "inv", "fp2_cswap")
BASIS_POINTS = 3

Cycles = Mapping[str, int]  # by the name of a formula or a kernel


def readings(order: Order) -> tuple[Cycles, Cycles]:
    """Those of the projective form, and those of the affine one."""
    (projective,), (affine,) = order.specs(), replace(order, isogenies=AFFINE).specs()
    formulas = [f for f in projective.formulas if f.name in (*STEP_FORMULAS, "ladder_step")]
    renamed = {
        f.name: replace(f, name=f"affine_{f.name}")
        for f in affine.formulas
        if f.name in STEP_FORMULAS
    }
    both = replace(
        projective,
        kernels=tuple(map(KernelSpec, KERNELS)),
        formulas=(*formulas, *renamed.values()),
    )
    cycles = {name: f.cost.cycles for name, f in Compiler(both).build().functions.items()}
    return cycles, cycles | {name: cycles[formula.name] for name, formula in renamed.items()}


def pushes(strategy: Iterator[int], steps: int) -> int:
    """How often a strategy pushes a multiple of the kernel."""
    if steps == 1:
        return 0
    drop = next(strategy)
    return steps - drop + pushes(strategy, steps - drop) + pushes(strategy, drop)


def exchange_calls(parameters: Parameters, cycles: Cycles) -> Counter[str]:
    """The ladders and walks of both public keys and both shared secrets, by optimal strategies."""
    steps_a, steps_b = parameters.e2 // 2, parameters.e3
    strategy_a = optimal(steps_a, 2 * cycles["twice"], cycles["push4"])
    strategy_b = optimal(steps_b, cycles["triple"], cycles["push3"])
    bits = parameters.secret_bits_a + parameters.secret_bits_b
    calls: Counter[str] = Counter()
    for carried in (BASIS_POINTS, 0):
        calls.update(
            ladder_step=bits,
            fp2_cswap=2 * bits,
            twice=2 * sum(strategy_a),
            make4=steps_a,
            push4=pushes(iter(strategy_a), steps_a) + carried * steps_a,
            triple=sum(strategy_b),
            make3=steps_b,
            push3=pushes(iter(strategy_b), steps_b) + carried * steps_b,
        )
        if parameters.e2 % 2:
            calls.update(twice=parameters.e2 - 1, make2=1, push2=1 + carried)
    return calls


def exchange_cycles(parameters: Parameters, cycles: Cycles) -> int:
    return sum(count * cycles[name] for name, count in exchange_calls(parameters, cycles).items())


def table_row(name: str, core: str, parameters: Parameters, forms: tuple[Cycles, Cycles]) -> str:
    projective, affine = (exchange_cycles(parameters, cycles) for cycles in forms)
    inversion, product = forms[1]["inv"], forms[1]["mul"]
    inversions = 2 * ((parameters.e2 + 1) // 2 + parameters.e3)
    break_even = inversion + (projective - affine) / inversions
    cells = (
        *(name, core),
        *(f"{projective / 1e6:,.1f}", f"{affine / 1e6:,.1f}", f"{affine / projective:.3f}"),
        *(f"{inversion / product:.1f}", f"{break_even / product:.1f}"),
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", help="a spec with a prime for SIDH, such as p503")
    parser.add_argument("cores", nargs="+", metavar="core")
    arguments = parser.parse_args()
    print("| Prime | Core | Projective | Affine | Ratio | Inversion | Break-even |")
    for core in arguments.cores:
        (spec,) = load(arguments.spec, core=core)
        order = Order(target=spec.target, prime=str(spec.prime), core=core)
        print(table_row(spec.name, core, order.scheme.parameters, readings(order)), flush=True)


if __name__ == "__main__":
    main()
