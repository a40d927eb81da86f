"""The kernels that read the same on words and on digits: sums and products in Fp and Fp2.

Sums work coefficient by coefficient, on any number of them. Products take one coefficient, or two
with i^2 = -1. A *wide* value is a product before its reduction; towers add several of them up and
reduce once, as in Aranha, Karabina, Longa, Gebotys and López, "Faster Explicit Formulas for
Computing Pairings over Ordinary Curves", EUROCRYPT 2011.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple

from limbforge.gen.algorithms.arithmetic import Arithmetic, Product, X

ArgumentFactors = Mapping[str, int]  # a constant of either sign for each argument

# Sums


def add_exact(f: Arithmetic[X]) -> None:
    for part in f.job.parts("out"):
        f.store("out", part, f.add(f.load("a", part), f.load("b", part)))


def sub_offset(f: Arithmetic[X]) -> None:
    for part in f.job.parts("out"):
        f.store("out", part, f.sub(f.load("a", part), f.load("b", part), f.job.contract.multiple))


def add(f: Arithmetic[X]) -> None:
    linear(f, {"a": 1, "b": 1})


def sub(f: Arithmetic[X]) -> None:
    linear(f, {"a": 1, "b": -1})


def neg(f: Arithmetic[X]) -> None:
    linear(f, {"a": -1})


def correct(f: Arithmetic[X]) -> None:
    linear(f, {"a": 1})


def linear(f: Arithmetic[X], factors: ArgumentFactors) -> None:
    """out = the sum of each argument times its factor, mod p. See `Layout.settled_sum`."""
    for part in f.job.parts("out"):
        f.store("out", part, f.settled_sum(_scaled(f, factors, part), "out"))


def linear_wide(f: Arithmetic[X], factors: ArgumentFactors) -> None:
    """The same on wide values, reduced only as far as `out` needs. See `Layout.wide_sum`."""
    for part in f.job.parts("out"):
        f.store("out", part, f.wide_sum(_scaled(f, factors, part), "out"))


def redc(f: Arithmetic[X]) -> None:
    redc_linear(f, {"a": 1})


def redc_linear(f: Arithmetic[X], factors: ArgumentFactors) -> None:
    """out * R = the sum of each wide argument times its factor, mod p. See `Layout.reduced_sum`."""
    for part in f.job.parts("out"):
        f.store("out", part, f.reduced_sum(_scaled(f, factors, part), "out"))


def _scaled(f: Arithmetic[X], factors: ArgumentFactors, part: int) -> list[tuple[X, int]]:
    return [(f.load(name, part), factor) for name, factor in factors.items()]


# Products


def mul(f: Arithmetic[X]) -> None:
    _store_reduced(f, "out", _sum_of_products(f, [Product("a", "b")]))


def mul_sum(f: Arithmetic[X]) -> None:
    _store_reduced(f, "out", _sum_of_products(f, [Product("a", "b"), Product("c", "d")]))


def mul_diff(f: Arithmetic[X]) -> None:
    _store_reduced(f, "out", _sum_of_products(f, [Product("a", "b"), Product("c", "d", -1)]))


def sqr(f: Arithmetic[X]) -> None:
    _store_reduced(f, "out", _square(f))


def mul2(f: Arithmetic[X]) -> None:
    if len(f.job.parts("out")) == 2:  # each Fp2 product fills both lanes by itself
        _store_reduced(f, "out", _sum_of_products(f, [Product("a", "b")]))
        _store_reduced(f, "out2", _sum_of_products(f, [Product("c", "d")]))
        return
    sums = [[Product(f.load("a"), f.load("b"))], [Product(f.load("c"), f.load("d"))]]
    for name, result in zip(("out", "out2"), f.reduced_products(sums, [], "out")):
        f.store(name, 0, result)


def mul_wide(f: Arithmetic[X]) -> None:
    """In Fp, out = a * b exactly. In Fp2 it is so only modulo p. See `Layout.wide`."""
    _store(f, "out", f.wide_products(*_sum_of_products(f, [Product("a", "b")]), "out"))


def sqr_wide(f: Arithmetic[X]) -> None:
    _store(f, "out", f.wide_products(*_square(f), "out"))


class _ProductSums(NamedTuple, Generic[X]):
    """The coefficients of a result as sums of products, the last coefficient first.

    The real part then reads only temporaries, so the output may overlap an input.
    """

    own: list[list[Product[X]]]
    shared: list[Product[X]]  # these belong to every coefficient


def _square(f: Arithmetic[X]) -> _ProductSums[X]:
    if len(f.job.parts("a")) == 1:
        a = f.load("a")
        return _ProductSums([[Product(a, a)]], [])
    a0, a1 = f.load("a", 0), f.load("a", 1)
    real = Product(f.add(a0, a1), f.sub(a0, a1))
    imaginary = Product(f.add(a0, a0), a1)
    return _ProductSums([[imaginary], [real]], [])


def _sum_of_products(f: Arithmetic[X], terms: Sequence[Product[str]]) -> _ProductSums[X]:
    if len(f.job.parts("a")) == 1:
        return _ProductSums([[Product(f.load(a), f.load(b), sign) for a, b, sign in terms]], [])
    shared: list[Product[X]] = []
    real: list[Product[X]] = []
    imaginary: list[Product[X]] = []
    for a, b, sign in terms:
        a0, a1, b0, b1 = f.load(a, 0), f.load(a, 1), f.load(b, 0), f.load(b, 1)
        if f.job.plan.fp2.name in ("three_products", "both_units"):
            # Gauss's form. Unlike Karatsuba's, it subtracts no wide product from another.
            shared.append(Product(a0, f.add(b0, b1), sign))
            real.append(Product(b1, f.add(a0, a1), -sign))
            imaginary.append(Product(b0, f.sub(a1, a0) if sign > 0 else f.sub(a0, a1)))
        else:
            # Longa, "Efficient Algorithms for Large Prime Characteristic Fields and Their
            # Application to Bilinear Pairings", TCHES 2023.
            real += [Product(b0, a0, sign), Product(b1, a1, -sign)]
            imaginary += [Product(b1, a0, sign), Product(b0, a1, sign)]
    return _ProductSums([imaginary, real], shared)


def _store_reduced(f: Arithmetic[X], out: str, sums: _ProductSums[X]) -> None:
    _store(f, out, f.reduced_products(sums.own, sums.shared, out))


def _store(f: Arithmetic[X], out: str, last_first: Iterable[X]) -> None:
    for part, result in zip(reversed(f.job.parts(out)), last_first):
        f.store(out, part, result)
