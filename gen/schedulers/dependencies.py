"""The dependency graph of straight-line machine code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from limbforge.gen.ir.program import Address, Instruction, Value
from limbforge.gen.targets.core import CoreModel

Cell = tuple[str, int]  # four bytes of a region
Overlaps = frozenset[tuple[str, str, int]] | tuple[()]
STORE_TO_LOAD = 1  # on top of the load's own latency
MOST_ADDRESSES = 8192  # whose cells are kept at hand


def through_memory(core: CoreModel) -> int:
    """Return the cycles by which a store and a load delay a value, on a core that reorders."""
    if not core.window:
        return 0
    return core.timing("store").latency + STORE_TO_LOAD + core.timing("load").latency


@lru_cache(maxsize=MOST_ADDRESSES)
def cells_read(address: Address) -> tuple[Cell, ...]:
    first, last = address.offset // 4, (address.offset + address.size - 1) // 4
    return tuple((address.region, cell) for cell in range(first, last + 1))


@lru_cache(maxsize=MOST_ADDRESSES)
def cells_written(address: Address, overlaps: Overlaps) -> tuple[Cell, ...]:
    """Return the cells that a store changes, under every allowed aliasing."""
    cells = cells_read(address)
    for other, shift in _by_region(overlaps).get(address.region, ()):
        cells += cells_read(Address(other, address.offset + shift, address.size))
    return cells


@lru_cache(maxsize=16)
def _by_region(overlaps: Overlaps) -> Mapping[str, list[tuple[str, int]]]:
    others: dict[str, list[tuple[str, int]]] = {}
    for region, other, shift in sorted(overlaps):
        others.setdefault(region, []).append((other, shift))
    return others


class Dependencies:
    """For each instruction, the earlier ones that it waits for and the cycles that it waits.

    These are plain lists because the scheduler's inner loop reads them.
    """

    def __init__(self, code: Sequence[Instruction], core: CoreModel, overlaps: Overlaps) -> None:
        self.classes = [ins.form.timing if ins.form else "" for ins in code]
        by_class = {name: core.timing(name) for name in set(self.classes)}
        self.timings = [by_class[name] for name in self.classes]
        self.before: list[list[tuple[int, int]]] = []
        producers: dict[Value, tuple[int, int]] = {}  # the instruction, and its latency
        readers: defaultdict[Value | Cell, list[int]] = defaultdict(list)
        writers: dict[Cell, int] = {}
        for at, ins in enumerate(code):
            assert ins.form
            tied, edges = [], []
            # An instruction that destroys its input comes after the input's other readers.
            for _, index in ins.form.tied:
                tied.append(ins.ins[index])
                for reader in readers[ins.ins[index]]:
                    edges.append((reader, 0))
            for index, value in enumerate(ins.ins):
                readers[value].append(at)
                if value not in producers:
                    continue
                source, latency = producers[value]
                accumulate = self.timings[source].accumulate
                if accumulate and value in tied and self._same_unit(source, at):
                    latency = accumulate
                elif ins.address and index == (not ins.outs):
                    latency += core.address_delay
                elif ins.address and not ins.outs:
                    latency = max(latency - core.store_slack, 0)
                edges.append((source, latency))
            for value in ins.outs:
                producers[value] = at, self.timings[at].latency + len(ins.form.sizes) - 1
            if ins.address and ins.outs:
                for cell in cells_read(ins.address):
                    readers[cell].append(at)
                    edges += [(writers[cell], STORE_TO_LOAD)] if cell in writers else []
            elif ins.address:
                for cell in cells_written(ins.address, overlaps):
                    edges += [(reader, 0) for reader in readers[cell]]
                    edges += [(writers[cell], 0)] if cell in writers else []
                    writers[cell] = at
                for cell in cells_read(ins.address):
                    del readers[cell]
            if ins.op == "result":  # it takes register 0, whatever that holds
                edges += [(earlier, 0) for earlier in range(at)]
            self.before.append(edges)

    def _same_unit(self, first: int, second: int) -> bool:
        one, other = self.timings[first], self.timings[second]
        return bool(other.accumulate) and one.ports == other.ports

    def after(self) -> list[list[tuple[int, int]]]:
        successors: list[list[tuple[int, int]]] = [[] for _ in self.before]
        for at, edges in enumerate(self.before):
            for source, latency in edges:
                successors[source].append((at, latency))
        return successors

    def critical_path(self) -> int:
        """Return the cycles of the longest chain, which no amount of hardware could shorten."""
        import networkx  # slow to import, and only reports need it

        graph: networkx.DiGraph[int] = networkx.DiGraph()
        for at, edges in enumerate(self.before):
            graph.add_weighted_edges_from((source, at, wait) for source, wait in sorted(edges))
        return int(networkx.dag_longest_path_length(graph))
