"""A process pool whose workers never outlive their parent."""

import contextlib
import os
import signal
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any

import psutil

EXIT_TIMEOUT_SECONDS = 2
CLEANUP_TIMEOUT_SECONDS = 5
EXIT_POLL_SECONDS = 0.01

_main_module_lock = threading.Lock()


class _WorkerProcess(SpawnProcess):
    def start(self) -> None:
        with _block_terminal_signals(), _hide_main_module():
            super().start()


@contextlib.contextmanager
def _block_terminal_signals() -> Iterator[None]:
    """A child process inherits the mask, so only its parent reacts to Ctrl-C and to a hangup."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


@contextlib.contextmanager
def _hide_main_module() -> Iterator[None]:
    """Otherwise `spawn` runs the caller's script in each worker. Tasks are pickled by value."""
    with _main_module_lock:
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = types.ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main_module


class _RecordingContext(SpawnContext):
    """Records the processes that it creates, to distinguish them from the caller's own."""

    def __init__(self) -> None:
        self.processes: list[_WorkerProcess] = []

    def Process(self, **options: Any) -> _WorkerProcess:  # type: ignore[override]  # noqa: N802
        self.processes.append(_WorkerProcess(**options))
        return self.processes[-1]


@contextlib.contextmanager
def open_process_pool(
    count: int, cleanup: Callable[[], object] | None = None
) -> Iterator[Executor]:
    """`count` workers that are killed, even during a task, when the block or this process ends.

    Each worker first calls `cleanup`, on a separate thread from its task.
    """
    context = _RecordingContext()
    stop_reader, stop_writer = context.Pipe(duplex=False)
    with _block_terminal_signals():  # This starts multiprocessing's resource tracker.
        pool = ProcessPoolExecutor(count, context, _exit_on_close, (stop_reader, cleanup))
    try:
        yield pool
    finally:
        descendants = _list_descendants(context.processes)
        with stop_reader, stop_writer:
            if cleanup:
                _stop_after_cleanup(context.processes, stop_writer)
            for worker in filter(_WorkerProcess.is_alive, context.processes):
                worker.kill()
        pool.shutdown(cancel_futures=True)
        _wait_for_exit(descendants)


def _list_descendants(workers: list[_WorkerProcess]) -> list[psutil.Process]:
    descendants = []
    for worker in filter(_WorkerProcess.is_alive, workers):
        with contextlib.suppress(psutil.Error):
            descendants += psutil.Process(worker.pid).children(recursive=True)
    return descendants


def _wait_for_exit(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(EXIT_POLL_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _stop_after_cleanup(workers: list[_WorkerProcess], stop_writer: Connection) -> None:
    stop_writer.close()
    deadline = time.monotonic() + CLEANUP_TIMEOUT_SECONDS
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))


def _exit_on_close(stop_reader: Connection, cleanup: Callable[[], object] | None) -> None:
    """A worker's initializer. The pipe closes when the parent is done, or has died."""

    def wait_and_exit() -> None:
        with contextlib.suppress(OSError):
            stop_reader.poll(None)
        if cleanup:
            cleanup()
        os._exit(1)

    if cleanup:  # Once one worker has exited, the pool would terminate the others.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_exit, daemon=True).start()
