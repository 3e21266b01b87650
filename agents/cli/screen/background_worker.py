"""A thread that runs jobs sequentially, outside the UI event loop."""

import queue
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from textual.app import App

from agents.utils.errors import JobCancelledError


class _Job(NamedTuple):
    generation: int
    function: Callable[[], Iterable[Any]]
    callback: Callable[[Any], object]


class BackgroundWorker:
    """Uses a daemon thread, because Textual joins its own workers and would delay exit."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._generation = 0  # Jobs of earlier generations are cancelled.
        self._running_generation = 0
        self._jobs = queue.SimpleQueue[_Job]()
        threading.Thread(target=self._run_jobs, daemon=True).start()

    def submit_job[Result](
        self, function: Callable[[], Result], callback: Callable[[Result], object]
    ) -> None:
        """`callback` runs on the UI thread. An exception from `function` exits the app."""
        self.submit_streaming_job(lambda: [function()], callback)

    def submit_streaming_job[Result](
        self, function: Callable[[], Iterable[Result]], callback: Callable[[Result], object]
    ) -> None:
        """Like `submit_job`, but `callback` receives each result that `function` yields."""
        self._jobs.put(_Job(self._generation, function, callback))

    def cancel_jobs(self) -> None:
        """Skip the queued jobs, and discard all undelivered results."""
        self._generation += 1

    def is_stale(self) -> bool:
        """Whether the running job has been cancelled."""
        return self._running_generation != self._generation

    def _run_jobs(self) -> None:
        while True:
            job = self._jobs.get()
            self._running_generation = job.generation
            if self.is_stale():
                continue
            try:
                for result in job.function():
                    self._app.call_later(partial(self._deliver_result, job, result))
                    if self.is_stale():
                        break
            except JobCancelledError:
                pass
            except Exception as error:
                self._app.call_later(self._app.exit, error)

    def _deliver_result(self, job: _Job, result: Any) -> None:
        if job.generation == self._generation:
            job.callback(result)
