"""Running a function with the contracts of proved callees in place of their code.

A call's results are new unknowns here. Whether its operands are in range, and what follows about
its results, is settled once the run is over.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

from limbforge.verify.contracts.homes import CALLER_STACK, Aliasing, Home, InRegisters
from limbforge.verify.contracts.model import Argument, Choice, Function
from limbforge.verify.targets import Architecture
from limbforge.verify.trusted.errors import Unproved
from limbforge.verify.trusted.loading.image import Image
from limbforge.verify.trusted.machine.call import Call
from limbforge.verify.trusted.machine.core import Core
from limbforge.verify.trusted.terms import Graph, Node, Op

LimbTerms = Mapping[str, Sequence[Node]]  # the limbs of each argument


class Activation(NamedTuple):
    """One use of some code. Each contract holds of it, if the inputs are in that one's ranges."""

    contracts: Sequence[Function]
    inputs: LimbTerms
    outputs: LimbTerms
    result: Node | None
    address: int


class Execution:
    """The one run of a function, with its buffers laid over each other as `groups` say."""

    def __init__(
        self,
        image: Image,
        function: Function,
        proved: Sequence[Function],
        groups: tuple[Aliasing, ...] = (),
    ) -> None:
        self.function, self.activations = function, list[Activation]()
        # For two buffers that may share memory, where in the first the second may start.
        self._shifts: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        for group in function.aliasing:
            for (first, at), (second, other_at) in permutations(group, 2):
                self._shifts[first, second].add(at - other_at)
        self._allowed: dict[tuple[object, ...], list[Function]] = {}
        contracts: defaultdict[int, list[Function]] = defaultdict(list)
        architecture = image.machine.architecture
        for callee in (each for each in proved if _can_stand_in(each, architecture)):
            alike = contracts[image.symbols[callee.symbol].address]
            if not alike or _footprint(callee) == _footprint(alike[0]):
                alike.append(callee)
        hooks = {address: partial(self._stand_in, alike) for address, alike in contracts.items()}
        self.call = call = Call(image, function, groups, hooks)
        result = call.result if function.returns else None
        self.whole = Activation([function], call.inputs, call.outputs, result, call.core.pc)

    def _stand_in(self, contracts: list[Function], core: Core) -> None:
        callee, graph = contracts[0], core.graph
        try:
            frame = _CallFrame(core, callee)
            allowed = self._allowing_overlaps(contracts, frame.pointers)
            inputs = {argument.name: frame.read(argument) for argument in callee.inputs}
            outputs = {a.name: _new_limbs(graph, allowed, a, inputs) for a in callee.outputs}
            for argument in callee.arguments:
                if argument.is_writable and not argument.is_output:
                    frame.write(argument, [graph.unknown(8 * argument.type.size)])
            for argument in callee.outputs:
                frame.write(argument, outputs[argument.name])
        except Unproved as error:
            raise type(error)(f"in this call of {callee.symbol}, {error.reason}") from None
        result = graph.field(graph.unknown(1), 0, 32) if callee.returns else None
        self.activations.append(Activation(allowed, inputs, outputs, result, core.pc))
        stacked_words = -(-8 * callee.stacked_bytes // core.bits)
        core.return_from_call(core.argument_registers + stacked_words, result)
        core.clobber_preserved(callee.clobbers)
        for argument in callee.outputs:
            frame.hand_back(argument, outputs[argument.name])

    def _allowing_overlaps(
        self, contracts: list[Function], pointers: Mapping[str, Node]
    ) -> list[Function]:
        key = (contracts[0].symbol, *pointers.values())
        if key not in self._allowed:
            allowed = contracts
            for overlap in self._overlaps(contracts[0], pointers):
                allowed = [f for f in allowed if overlap in map(_from_lowest, f.aliasing)]
                if not allowed:
                    names = " and ".join(f"`{name}`" for name in sorted(overlap))
                    raise Unproved(f"{names} may overlap in a way that the contract forbids")
            self._allowed[key] = allowed
        return self._allowed[key]

    def _overlaps(self, callee: Function, pointers: Mapping[str, Node]) -> Iterator[dict[str, int]]:
        """Each way in which buffers may lie on a written one, under any of the caller's aliasings.

        Buffers that are only read may overlap as they like.
        """
        sizes = {buffer.name: buffer.size for buffer in callee.buffers}
        sizes[CALLER_STACK] = callee.stacked_bytes
        starts: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by the caller's region
        for name, pointer in pointers.items():
            if pointer.op is Op.POINTER and sizes[name]:
                starts[pointer.data[0]][name] = pointer.data[1]
        written = [name for name, size in sizes.items() if size and callee.writable(name)]

        def lying_on(target: str, region: str, shift: int) -> dict[str, int]:
            origin = pointers[target].data[1] - shift
            offsets = {name: start - origin for name, start in starts[region].items()}
            return {name: at for name, at in offsets.items() if -sizes[name] < at < sizes[target]}

        for target in written:
            if pointers[target].op is not Op.POINTER:
                raise Unproved(f"`{target}` is not in writable memory")
            home = pointers[target].data[0]
            options = [[lying_on(target, home, 0)]]
            for region in starts:
                possible = [lying_on(target, region, at) for at in self._shifts[home, region]]
                options.append([{}, *filter(None, possible)])
            for case in product(*options):
                overlap = {name: at for part in case for name, at in part.items()}
                # Groups must be disjoint, so no buffer may lie on two written ones.
                is_partial = any(at or sizes[name] != sizes[target] for name, at in overlap.items())
                if is_partial and len(written) > 1:
                    raise Unproved(f"`{target}` may overlap a part of another argument")
                if len(overlap) > 1:
                    yield _from_lowest(tuple((name, -at) for name, at in overlap.items()))


def _from_lowest(group: Aliasing) -> dict[str, int]:
    """Where each buffer of a group starts, counted from the lowest."""
    furthest = max(offset for _, offset in group)
    return {name: furthest - offset for name, offset in group}


def _can_stand_in(callee: Function, architecture: Architecture) -> bool:
    """The run steps into any other callee, as it does into one that has no contract.

    A callee may clobber ordinary registers, but neither the platform's nor memory below sp.
    """
    if callee.addresses or callee.returns_mask or not callee.constant_time:
        return False
    words = (*architecture.scratch_registers, *architecture.preserved_registers)
    ordinary = {f"{architecture.register_prefix}{number}" for number in words}
    return callee.clobbers <= ordinary | {f"d{number}" for number in range(32)}


def _footprint(function: Function) -> object:
    """All that the run takes from a contract."""
    arguments = [
        (a.name, a.access, a.overwritten, a.home, a.type.size, a.type.layout, a.type.signed)
        for a in function.arguments
    ]
    choices = [promise for promise in function.promises if isinstance(promise, Choice)]
    convention = function.stacked_bytes, function.returns, function.clobbers
    return arguments, choices, function.buffers, convention


def chosen_limbs(graph: Graph, choice: Choice, inputs: LimbTerms) -> list[Node]:
    is_clear = graph.is_zero(graph.join(inputs[choice.flag]))
    pairs = zip(inputs[choice.if_zero], inputs[choice.otherwise], strict=True)
    return [graph.select(is_clear, if_zero, otherwise) for if_zero, otherwise in pairs]


def _new_limbs(
    graph: Graph, contracts: Sequence[Function], output: Argument, inputs: LimbTerms
) -> list[Node]:
    """Unknowns, but for a selection, and for padding that every contract fixes."""
    for promise in contracts[0].promises:
        if isinstance(promise, Choice) and promise.output == output.name:
            return chosen_limbs(graph, promise, inputs)
    kind, width = output.type, 8 * output.type.limb_bytes
    is_agreed = all(other[output.name].type.ranges == kind.ranges for other in contracts[1:])
    return [
        graph.constant(width, low) if low == high and is_agreed else graph.unknown(width)
        for low, high in kind.ranges * kind.components
    ]


class _CallFrame:
    """A callee's arguments at the moment of the call. Memory checks every access."""

    def __init__(self, core: Core, callee: Function) -> None:
        self.core = core
        self.pointers = {CALLER_STACK: core.registers[core.stack_register]}
        for buffer in callee.buffers:
            pointer = core.memory.settled(self._contents(buffer.home, core.bits // 8))
            self.pointers[buffer.name] = pointer
            # The callee may read all of a buffer, but its arguments are accessed below anyway.
            held = sum(argument.type.size for _, argument in callee.held_in(buffer.name))
            core.memory.load(pointer, 1 if held == buffer.size else buffer.size, buffer.alignment)

    def _contents(self, home: Home, size: int) -> Node:
        core, graph = self.core, self.core.graph
        if isinstance(home, InRegisters):
            return graph.field(graph.join([core.registers[n] for n in home.numbers]), 0, 8 * size)
        return core.memory.load(core.offset(self.pointers[home.buffer], home.offset), size)

    def read(self, argument: Argument) -> Sequence[Node]:
        whole = self._contents(argument.home, argument.type.size)
        width = 8 * argument.type.limb_bytes
        if whole.op is Op.JOIN and all(part.width == width for part in whole.operands):
            return whole.operands
        return [self.core.graph.field(whole, at, width) for at in range(0, whole.width, width)]

    def write(self, argument: Argument, limbs: Sequence[Node]) -> None:
        """Change an argument that lies in memory."""
        home, core = argument.home, self.core
        if isinstance(home, InRegisters):
            return
        region, start = self.pointers[home.buffer].data
        core.memory.store_parts(core.graph.pointer(core.bits, region, start + home.offset), limbs)

    def hand_back(self, output: Argument, limbs: Sequence[Node]) -> None:
        """Set an output that lies in registers, once all that the call changes is forgotten."""
        if isinstance(output.home, InRegisters):
            self.core.fill(output.home.numbers, self.core.graph.join(limbs))
