"""Numbers to and from memory, whatever the limbs: words, bytes or redundant digits."""

from __future__ import annotations

from collections.abc import Sequence

from limbforge.gen.algorithms.arithmetic import Job
from limbforge.gen.algorithms.layouts.radix import digits_at, limb_starts
from limbforge.gen.algorithms.words import numbers
from limbforge.gen.algorithms.words.numbers import Number
from limbforge.gen.ir.builder import Builder
from limbforge.gen.ir.program import Address, Value
from limbforge.gen.model.contracts import Shape


def limb_address(job: Job, name: str, part: int, index: int) -> Address:
    """Return the place of a coefficient's limb, counted from the least significant."""
    shape = job.contract[name].shape
    position = shape.limbs - 1 - index if shape.big_endian else index
    offset = part * shape.component_bytes + position * shape.limb_bytes
    return Address(name, offset, shape.limb_bytes)


def largest(shape: Shape) -> int:
    """Return the largest number that `store` can write to a shape."""
    if not shape.limb_ranges:
        return shape.max
    top = shape.used_limbs - 1
    return min(shape.max, ((shape.limb_ranges[top][1] + 1) << limb_starts(shape)[top]) - 1)


def load(job: Job, name: str, part: int = 0) -> Number:
    """Return an argument's value; plus a multiple of p, if it could be negative."""
    k, shape, label = job.k, job.contract[name].shape, job.label(name, part)
    if job.contract[name].access == "value":
        return numbers.bounded(k, [value_argument(job, name)], shape.max, label)
    if shape.limb_ranges and any(low < 0 for low, _ in shape.limb_ranges):
        return _load_signed(job, name, part)
    ranges = shape.limb_ranges or [(0, (1 << shape.radix) - 1)] * shape.limbs
    limbs = [
        k.load(limb_address(job, name, part, i), most, f"{label}[{i}]")
        for i, (_, most) in enumerate(ranges[: shape.used_limbs])
    ]
    return gather(k, limbs, limb_starts(shape), shape.max, label)


def gather(
    k: Builder, limbs: Sequence[Value], starts: Sequence[int], bound: int, name: str
) -> Number:
    """Return unsigned limbs as words. Their carries may still be to do."""
    with k.step(f"gather {name} into words"), k.on_demand():
        return numbers.pack_at(k, numbers.carried(k, limbs, starts), starts, bound, name)


def value_argument(job: Job, name: str) -> Value:
    """Return a by-value argument, without whatever the caller left above it in the register."""
    return job.k.field(job.arguments[name], 0, 8 * job.contract[name].shape.limb_bytes)


def _load_signed(job: Job, name: str, part: int) -> Number:
    k, shape, label = job.k, job.contract[name].shape, job.label(name, part)
    ranges, starts = (shape.limb_ranges or ())[: shape.used_limbs], limb_starts(shape)
    lift = sum(-low << start for start, (low, _) in zip(starts, ranges))
    rounding = digits_at(-lift % job.p, starts)
    digits, carry = [], k.zero
    with k.step(f"add a multiple of p that makes the limbs of {label} positive, and carry"):
        for i, ((low, high), extra) in enumerate(zip(ranges, rounding)):
            address = limb_address(job, name, part, i)._replace(signed=True)
            offset = k.const(extra - low, name=f"offset[{i}]")
            lifted = k.add_low(k.load(address, k.ones, f"{label}[{i}]"), offset)
            lifted.max = high - low + extra
            total = k.add_low(lifted, carry)
            width = shape.widths[i] if shape.widths else shape.radix
            digits.append(total if i == len(ranges) - 1 else k.field(total, 0, width))
            carry = k.shr(total, width)
        numbers.label(digits, f"{label} digit")
        with k.at_once():
            return numbers.pack_at(k, digits, starts, shape.max + lift + -lift % job.p, label)


def store(job: Job, name: str, part: int, x: Number) -> None:
    k, shape = job.k, job.contract[name].shape
    assert x.max <= largest(shape)
    limbs = list(x.words)
    with k.step(f"store {job.label(name, part)}"), k.at_once():
        if shape.limb_ranges:
            limbs = numbers.cut_at(k, x, limb_starts(shape))
        elif shape.radix < k.bits:  # a narrow store drops the higher bits by itself
            limbs = [k.shr(word, at) for word in x.words for at in range(0, k.bits, shape.radix)]
        for i, limb in enumerate(numbers.padded(k, limbs, shape.limbs)):
            k.store(limb_address(job, name, part, i), limb, f"{job.label(name, part)}[{i}]")
