"""Oversized input, and platform limits."""

import io
import subprocess
import sys
import time

import pytest

from agents.players.external import pipes
from agents.utils import stopwatch, textfiles, workers
from nnet import threads

LONG_LINE = "4" * 5000
DEEP_NESTING = "[" * 200_000


@pytest.mark.parametrize(
    "arguments", ["replay long.jsonl", "analyze random -", "engine random", "play --two-players"]
)
def test_line_length_limit(cli, monkeypatch, arguments):
    monkeypatch.setattr(textfiles, "MAX_LINE_CHARACTERS", 1000)
    (cli.directory / "long.jsonl").write_text(LONG_LINE)
    _, (error,) = cli.run(*arguments.split(), stdin=LONG_LINE, status=1)
    assert "line 1: the line is past the limit of 1,000 characters" in error


def test_infinite_input_size_limit(cli, monkeypatch):
    monkeypatch.setattr(textfiles, "MAX_BYTES", 1000)
    monkeypatch.setattr("nnet.textformat.MAX_FILE_BYTES", 1000)
    for command in "replay", "solve", "inspect":
        assert "past the limit" in cli.run(command, "/dev/zero", status=1)[1][0]


@pytest.mark.parametrize(
    ("name", "content", "arguments", "expected_message"),
    [
        ("e.json", '{"a":' + DEEP_NESTING, "review e.json", "nested too deeply"),
        ("e.json", '{"a":' + DEEP_NESTING, "evaluate random e.json", "nested too deeply"),
        ("s.toml", "a = " + DEEP_NESTING, "train --config s.toml", "nested too deeply"),
        ("games.jsonl", DEEP_NESTING + "\n", "replay .", "not valid JSON"),
        ("sweep.json", DEEP_NESTING, "report .", "is damaged"),
        ("metrics.jsonl", DEEP_NESTING, "report .", "no training metrics"),
        ("tournament.json", DEEP_NESTING, "tournament random mcts --out .", "not a tournament"),
    ],
    ids=lambda value: value[:20],
)
def test_deep_nesting_error_message(cli, name, content, arguments, expected_message):
    (cli.directory / name).write_text(content)
    _, (error,) = cli.run(*arguments.split(), status=1)
    assert expected_message in error


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 8),
        ({"NUMBA_NUM_THREADS": "3"}, 3),
        ({"NUMBA_NUM_THREADS": "3", "OMP_NUM_THREADS": "2,1"}, 2),
        ({"NUMBA_NUM_THREADS": "64", "OMP_NUM_THREADS": "none"}, 8),
    ],
)
def test_thread_variables_limit_worker_count(monkeypatch, variables, expected):
    monkeypatch.setattr(threads, "count_cpus", lambda: 8)
    for name in threads.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (
        workers.get_worker_count(None, 100) == threads.get_thread_pool(None, 10**9).size == expected
    )
    assert workers.get_worker_count(5, 100) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="it simulates a cgroup")
def test_cpu_quota_limits_cpu_count(monkeypatch):
    from loky.backend import context

    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(64)))
    monkeypatch.setattr("os.path.exists", lambda path: path == "/sys/fs/cgroup/cpu.max")
    monkeypatch.setattr(context, "open", lambda path: io.StringIO("200000 100000"), raising=False)
    assert threads.count_cpus.__wrapped__() == 2


def test_stopwatch_excludes_suspension(monkeypatch):
    clocks = {"perf_counter": 0.0, "process_time": 0.0}
    for name in clocks:
        monkeypatch.setattr(time, name, lambda name=name: clocks[name])
    timer = stopwatch.Stopwatch()
    readings = []
    for wall_seconds, cpu_seconds in (0.1, 0), (5, 9), (600, 0):
        clocks["perf_counter"] += wall_seconds
        clocks["process_time"] += cpu_seconds
        readings.append(timer.read())
    assert readings == pytest.approx([0.1, 5.1, 5.1 + stopwatch.POLL_SECONDS])


def test_windows_process_group(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    assert pipes.get_detach_options() == {"creationflags": 512}


def test_table_output_in_legacy_code_page(cli):
    arguments = "tournament", "random,name=é", "random", "--games", 4, "--workers", 1, "--sprt"
    output, _ = cli.run_process(*arguments, env={"PYTHONIOENCODING": "cp866"})
    header, _, *rows = output.splitlines()[:4]
    assert all("+/-" in row and len(row) == len(header) for row in rows)
    assert "\\xe9" in output
