"""The workers of an existing Dask cluster. Dask reschedules the tasks of a lost worker."""

import contextlib
import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from typing import Any

from agents.utils.errors import require_extra
from agents.utils.workers import Workers

CONNECT_TIMEOUT_SECONDS = 10
NO_WORKERS_SECONDS = 60  # For a replacement to join, once all workers are lost.
POLL_SECONDS = 1
_DASK_LOGGERS = ("distributed", "distributed.client", "tornado.application", "asyncio")

logger = logging.getLogger("dropfour")


@contextlib.contextmanager
def connect_cluster(address: str, cleanup: Callable[[], object] | None = None) -> Iterator[Workers]:
    """Each worker calls `cleanup` at the end."""
    with require_extra("cluster", "--scheduler needs Dask"):
        from distributed import Client
    for name in _DASK_LOGGERS:  # They would repeat our error messages, with tracebacks.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise ValueError(f"the Dask scheduler at {address} has no workers") from None
        with contextlib.closing(ClusterExecutor(client, address)) as executor:
            if cleanup:
                executor.cleanups.append(cleanup)
            try:
                yield Workers(executor, sum(client.nthreads().values()))
            finally:
                if not executor.failure:
                    with contextlib.suppress(OSError):
                        for function in executor.cleanups:
                            client.run(function, on_error="ignore")


def get_worker_address() -> str:
    """The address of the worker that runs the calling task."""
    from distributed import get_worker

    return str(get_worker().address)


class ClusterExecutor(Executor):
    """Fails the pending tasks with `failure`, once the scheduler or all workers are lost."""

    def __init__(self, client: Any, address: str) -> None:
        self.failure: str | None = None
        self.cleanups: list[Callable[[], object]] = []  # Each worker calls them at the end.
        self._client = client
        self._address = address
        self._lost_message = f"lost the connection to the Dask scheduler at {address}"
        self._pending: set[Future[Any]] = set()
        self._lock = threading.RLock()
        self._stop = threading.Event()
        threading.Thread(target=self._monitor, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._submit(partial(function, *args, **kwargs))

    def submit_to(self, address: str, task: Callable[[], Any]) -> Future[Any]:
        """Run `task` on the worker at `address`, or on another if that one is lost or busy."""
        return self._submit(task, workers=[address], allow_other_workers=True)

    def list_thread_addresses(self) -> list[str]:
        """A worker's address for each thread. All workers' first threads come before any second."""
        threads = [
            (thread_index, address)
            for address, thread_count in self._client.nthreads().items()
            for thread_index in range(thread_count)
        ]
        if not threads:
            raise ConnectionError(f"the Dask scheduler at {self._address} has no workers")
        return [address for _, address in sorted(threads)]

    def _submit(self, task: Callable[[], Any], **options: Any) -> Future[Any]:
        if self._client.status != "running":
            self._fail(self._lost_message)
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()  # A cancelled future would reject its result.
        with self._lock:
            if self.failure:
                raise ConnectionError(self.failure)
            self._pending.add(future)
        try:
            with warnings.catch_warnings():  # Data that is used once gains nothing by scattering.
                warnings.filterwarnings("ignore", "Sending large graph")
                remote_future = self._client.submit(task, pure=False, **options)
            self._client.loop.add_callback(self._copy_result, remote_future, future)
        except Exception:
            if self._client.status == "running":
                raise
            self._fail(self._lost_message)
        return future

    def close(self) -> None:
        self._stop.set()

    async def _copy_result(self, source: Any, target: Future[Any]) -> None:
        """Dask's own executor only logs a failure to fetch a result, and never ends that future."""
        try:
            complete = partial(target.set_result, await source)
        except BaseException as error:
            if source.status != "error":  # It is not the task's exception.
                self._fail(self._lost_message)
                return
            complete = partial(target.set_exception, error)
        with self._lock:
            if target not in self._pending:
                return
            self._pending.remove(target)
        complete()

    def _fail(self, message: str) -> None:
        with self._lock:
            self.failure = self.failure or message
            while self._pending:
                self._pending.pop().set_exception(ConnectionError(self.failure))

    def _monitor(self) -> None:
        no_workers_message = f"the Dask scheduler at {self._address} has no workers"
        deadline = None
        while not (self._stop.wait(POLL_SECONDS) or self.failure):
            try:
                has_workers = bool(self._client.nthreads())
            except AttributeError, OSError, RuntimeError, CancelledError:  # The client is closing.
                self._fail(self._lost_message)
                return
            if has_workers:
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + NO_WORKERS_SECONDS
                logger.warning("Waiting up to %d s: %s.", NO_WORKERS_SECONDS, no_workers_message)
            elif time.monotonic() > deadline:
                self._fail(f"{no_workers_message} after {NO_WORKERS_SECONDS} s")
