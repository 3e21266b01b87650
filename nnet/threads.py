"""A thread pool in which the calling thread also executes tasks."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from dropfour_jit.guards import SetOnce, validate_integer

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
MIN_PARALLEL_MULTIPLICATIONS = 6_000_000  # Below this, waking a thread costs more than it saves.


@functools.cache
def count_cpus() -> int:
    """The CPUs that this process can use, given its affinity and its container's quota."""
    from loky import cpu_count  # Not needed to play, so an exported agent runs without it.

    return int(cpu_count())


def get_thread_count(requested: int | None = None) -> int:
    """`requested`, or by default the lowest of THREAD_VARIABLES, and at most `count_cpus()`."""
    if requested is not None:
        return min(requested, count_cpus())
    limits = [count_cpus()]
    for variable in THREAD_VARIABLES:
        outer_level = os.environ.get(variable, "").partition(",")[0].strip()  # OpenMP takes a list.
        if outer_level.isdecimal() and int(outer_level) > 0:
            limits.append(int(outer_level))
    return min(limits)


class ThreadPool(SetOnce):
    """The calling thread and `size - 1` workers, which start tasks in submission order."""

    def __init__(self, size: int) -> None:
        self.size = validate_integer("threads", size, 1)
        self._executor = ThreadPoolExecutor(max(size - 1, 1), "nnet")

    def __reduce__(self) -> tuple[Any, ...]:
        return ThreadPool, (self.size,)

    def run(self, task: Callable[[], object]) -> None:
        """Call `task` in this thread and any idle workers. It must divide the work by itself."""
        if self.size == 1:
            task()
            return
        with self._submit_and_join(task):
            pass

    @contextmanager
    def map_in_background(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[list[Result]]:
        """Map in the background. The caller processes any remaining items when the block exits.

        The yielded list then holds the results, in the order of `items`.
        """
        pending = iter(list(enumerate(items)))  # A list iterator, so that threads can share it.
        result_by_index: dict[int, Result] = {}

        def process_pending() -> None:
            for index, item in pending:
                result_by_index[index] = function(item)

        results: list[Result] = []
        with self._submit_and_join(process_pending):
            yield results
        results += (result_by_index[index] for index in range(len(result_by_index)))

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with self.map_in_background(function, items) as results:
            pass
        return results

    @contextmanager
    def _submit_and_join(self, task: Callable[[], object]) -> Iterator[None]:
        futures = [self._executor.submit(task) for _ in range(self.size - 1)]
        try:
            yield
            task()
        finally:
            for future in futures:
                if not future.cancel():
                    future.result()


@functools.cache
def _get_cached_pool(size: int) -> ThreadPool:
    return ThreadPool(size)


def get_thread_pool(threads: "int | ThreadPool | None", multiplications: int) -> ThreadPool:
    """Return `threads` if it is a pool, or else a cached pool of at most that size.

    None means all cores. Below `MIN_PARALLEL_MULTIPLICATIONS` the cached pool has size 1.
    """
    if isinstance(threads, ThreadPool):
        return threads
    if threads is not None:
        threads = validate_integer("threads", threads, 1)
    return _get_cached_pool(
        get_thread_count(threads) if multiplications >= MIN_PARALLEL_MULTIPLICATIONS else 1
    )
