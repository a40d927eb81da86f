"""Running tasks on all processor cores.

On Linux the workers are forked, and inherit the tasks. Elsewhere forking is unsafe or impossible,
so they are spawned, and each task is pickled. Spawning is slow, so those workers are kept for the
next tasks. Results are always pickled.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any, TypeVar

MAX_WORKERS = 8  # each may hold a large proof in memory
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

T = TypeVar("T")


class WorkerLost(Exception):
    """A worker ended without a result. That says nothing about the work itself."""


def run_all(tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
    """The results of independent tasks, in order."""
    return run_after(tasks, [()] * len(tasks))


def run_after(tasks: Sequence[Callable[..., T]], needs: Sequence[Sequence[int]]) -> Iterator[T]:
    """The tasks' results, in order. Each task is called with the results of those that it needs.

    `needs` gives their indices, and has no cycle. A task starts as soon as it can.
    """
    results: dict[int, T] = {}
    waiting = list(range(len(tasks)))

    def take_ready() -> tuple[int, list[T]] | None:
        for index in waiting:
            if all(need in results for need in needs[index]):
                waiting.remove(index)
                return index, [results[need] for need in needs[index]]
        return None

    with _workers(tasks) as workers:
        for wanted in range(len(tasks)):
            while wanted not in results:
                if workers:
                    for worker in workers:
                        if worker.task is None and (ready := take_ready()):
                            worker.begin(tasks, *ready)
                    results.update(_finished(workers))
                else:
                    ready = take_ready()
                    assert ready is not None, "the tasks need each other"
                    results[ready[0]] = tasks[ready[0]](*ready[1])
            yield results[wanted]


def collect_garbage_rarely() -> None:
    """For a process of our own. Its graphs have millions of nodes and few cycles, so at Python's
    usual rate the collector takes a sixth of the time, and finds almost nothing."""
    gc.set_threshold(200_000, 20, 20)


def processor_cores() -> int:
    """How many cores this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker:
    """A process that runs one task at a time."""

    def __init__(self, tasks: Sequence[Callable[..., Any]]) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self.connection, theirs = context.Pipe()
        self.task: int | None = None  # the one that is running
        self.is_forked = START_METHOD == "fork"
        inherited = tasks if self.is_forked else ()
        self.process = context.Process(target=_serve, args=(theirs, inherited), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, tasks: Sequence[object], index: int, arguments: Sequence[object]) -> None:
        self.task = index
        message = (index if self.is_forked else tasks[index], arguments, os.getcwd())
        try:
            self.connection.send(message)
        except OSError:
            raise self._lost() from None

    def collect(self) -> tuple[int, Any]:
        assert self.task is not None
        task, self.task = self.task, None
        try:
            result, error, trace = self.connection.recv()
        except (EOFError, OSError):
            raise self._lost() from None
        if error is not None:
            raise error from ChildProcessError(trace)
        return task, result

    def _lost(self) -> WorkerLost:
        self.process.join()
        status = self.process.exitcode
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return WorkerLost(f"a worker process {how}, perhaps for lack of memory; nothing was judged")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def _finished(workers: Sequence[_Worker]) -> list[tuple[int, Any]]:
    """Wait for at least one result."""
    busy = {worker.connection: worker for worker in workers if worker.task is not None}
    assert busy, "the tasks need each other"
    return [busy[connection].collect() for connection in wait(list(busy))]


_idle: list[_Worker] = []


@contextmanager
def _workers(tasks: Sequence[Callable[..., Any]]) -> Iterator[list[_Worker]]:
    """One for each core; none if one would do, or inside a worker."""
    count = min(processor_cores(), len(tasks), MAX_WORKERS)
    if count < 2 or multiprocessing.current_process().daemon:
        count = 0
    workers: list[_Worker] = []
    try:
        with _without_main_module():
            while len(workers) < count:
                workers.append(_idle.pop() if _idle and START_METHOD == "spawn" else _Worker(tasks))
        yield workers
    finally:
        for worker in workers:
            if worker.is_forked or worker.task is not None or not worker.process.is_alive():
                worker.stop()
            else:
                _idle.append(worker)


@contextmanager
def _without_main_module() -> Iterator[None]:
    """A spawned process would run the user's script again, unless that has a `__main__` guard."""
    main = sys.modules["__main__"]
    if START_METHOD == "spawn":
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(connection: Connection, inherited: Sequence[Callable[..., Any]]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)  # end at once, and leave the report to the parent
    collect_garbage_rarely()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        while True:
            task, arguments, folder = connection.recv()
            try:
                os.chdir(folder)
                result = (inherited[task] if inherited else task)(*arguments)
                connection.send((result, None, ""))
            except Exception as error:
                connection.send((None, error, traceback.format_exc()))
    except (EOFError, BrokenPipeError):  # the parent has gone
        return


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
