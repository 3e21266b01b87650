"""Mapping tasks over a `concurrent.futures` executor, with a bounded number of pending tasks."""

import contextlib
import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from typing import Any, NamedTuple

from agents.utils.process_pool import open_process_pool
from dropfour_jit.guards import validate_integer
from nnet.threads import get_thread_count

PENDING_TASKS_PER_WORKER = 4
MAX_WINDOWS_WORKERS = 61  # ProcessPoolExecutor's limit on Windows.


class Workers(NamedTuple):
    """An executor, and the number of tasks that it runs concurrently."""

    executor: Executor
    thread_count: int


class SerialExecutor(Executor):
    """Runs each task synchronously, within `submit`."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


def create_serial_workers() -> Workers:
    return Workers(SerialExecutor(), 1)


@contextlib.contextmanager
def open_process_workers(
    count: int, cleanup: Callable[[], object] | None = None
) -> Iterator[Workers]:
    """`count` local worker processes. See `open_process_pool` for their lifetime and `cleanup`."""
    with open_process_pool(count, cleanup) as pool:
        yield Workers(pool, count)


def map_tasks[Result](workers: Workers, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Yield the results in task order. `tasks` is consumed lazily."""
    if workers.thread_count == 1:
        # `Executor.map` would run the next task before it yields the current result.
        for task in tasks:
            yield workers.executor.submit(task).result()
        return
    max_pending = workers.thread_count * PENDING_TASKS_PER_WORKER
    # `buffersize` excludes the task whose result is awaited.
    yield from workers.executor.map(operator.call, tasks, buffersize=max_pending - 1)


def map_chunks[Item, Result](
    workers: Workers,
    function: Callable[[list[Item]], list[Result]],
    items: list[Item],
    chunk_size: int,
) -> Iterator[Result]:
    """Call `function` on chunks of up to `chunk_size` items. Yield the results in item order."""
    chunks = itertools.batched(items, chunk_size, strict=False)
    tasks = (partial(function, list(chunk)) for chunk in chunks)
    return itertools.chain.from_iterable(map_tasks(workers, tasks))


def map_tasks_unordered[Key, Result](
    workers: Workers, tasks: Iterable[tuple[Key, Callable[[], Result]]]
) -> Iterator[tuple[Key, Result]]:
    """Yield each task's key and result in completion order. `tasks` is consumed lazily."""
    remaining_tasks = iter(tasks)
    pending: dict[Future[Result], Key] = {}
    max_pending = 1 if workers.thread_count == 1 else workers.thread_count + 1
    while True:
        for key, task in itertools.islice(remaining_tasks, max_pending - len(pending)):
            pending[workers.executor.submit(task)] = key
        if not pending:
            return
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            yield pending.pop(future), future.result()


def get_worker_count(requested_count: int | None, task_count: int) -> int:
    """`workers`, or the CPU count if it is None, capped by the task count and the platform."""
    if requested_count is not None:
        requested_count = validate_integer("workers", requested_count, 1)
    platform_limit = MAX_WINDOWS_WORKERS if os.name == "nt" else task_count
    return max(1, min(get_thread_count(requested_count), task_count, platform_limit))
