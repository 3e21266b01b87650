"""A running program that answers requests a line at a time, and cannot block or outlive us."""

import os
import queue
import secrets
import subprocess
import sys
import weakref

from agents.players.external import reaper
from agents.players.external.pipes import ProcessPipes, get_detach_options
from agents.players.external.transcript import Transcript
from agents.utils.stopwatch import POLL_SECONDS, Stopwatch


class Program:
    """A program that `is_trusted` replies exactly once to each request.

    `temporary_directory`, if given, is its working directory, and is deleted when it ends.
    """

    def __init__(
        self,
        arguments: list[str],
        transcript: Transcript,
        is_trusted: bool,
        temporary_directory: str = "",
    ) -> None:
        token = secrets.token_hex(8)
        reaper_process = subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, token, temporary_directory],
            stdin=subprocess.PIPE,
            **get_detach_options(),
        )
        self._pipes = ProcessPipes(transcript, is_trusted)
        self.close = weakref.finalize(self, _terminate_program, reaper_process, self._pipes)
        environment = os.environ | {reaper.TOKEN_VARIABLE: token}
        try:
            self._pipes.start_process(arguments, environment, temporary_directory or None)
        except OSError:
            self.close()
            raise

    @property
    def ignored_lines(self) -> list[str]:
        """The last few lines since the latest request that were not replies."""
        return list(self._pipes.ignored_lines)

    @property
    def exit_status(self) -> int | None:
        return self._pipes.process.poll() if self._pipes.process else None

    def send_request(
        self, line: str, timeout: float, expects_reply: bool = True
    ) -> tuple[str | None, float]:
        """Return the reply to this request, never to an earlier one, and the elapsed seconds.

        The reply is None if the program has exited. Without `expects_reply` it is empty, as soon
        as the program has read the request. Time for which this process is suspended is excluded.
        """
        pipes = self._pipes
        stopwatch = Stopwatch()
        is_direct = pipes.is_direct and expects_reply
        if is_direct:
            pipes.send_directly(line)
        else:
            pipes.requests.put((line, expects_reply))
        remaining_seconds = timeout
        while remaining_seconds > 0:
            poll_timeout = min(remaining_seconds, POLL_SECONDS)
            try:
                if is_direct:
                    reply = pipes.receive_directly(poll_timeout)
                else:
                    reply = pipes.replies.get(timeout=poll_timeout)
            except queue.Empty:
                remaining_seconds = timeout - stopwatch.read()
            else:
                return reply, stopwatch.read()
        pipes.has_timed_out = True
        raise TimeoutError

    def sync_transcript(self) -> None:
        """Wait until the transcript has all that the program has printed."""
        self._pipes.sync_transcript()


def _terminate_program(reaper_process: subprocess.Popen[bytes], pipes: ProcessPipes) -> None:
    pipes.request_quit()
    reaper_process.communicate()
    if pipes.process:
        pipes.process.kill()
        pipes.process.wait()
    pipes.close()
