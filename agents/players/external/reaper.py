"""Kills an external agent and its descendants once standard input closes.

The match holds the other end of that pipe, so this happens however the match ends, `kill -9`
included. The agent's processes are identified by a token in the environment that they inherit.
"""

import contextlib
import shutil
import sys

import psutil

TOKEN_VARIABLE = "DROPFOUR_AGENT"


def kill_agent_processes(token: str) -> None:
    has_match = True
    while has_match:  # Repeat, as a process may have forked during the scan.
        has_match = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(TOKEN_VARIABLE) == token:
                    has_match = True
                    for target in [process, *process.children(recursive=True)]:
                        target.kill()


if __name__ == "__main__":
    _, agent_token, temporary_directory = sys.argv
    sys.stdin.buffer.read()
    kill_agent_processes(agent_token)
    if temporary_directory:
        shutil.rmtree(temporary_directory, ignore_errors=True)
