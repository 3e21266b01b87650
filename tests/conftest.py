import compileall
import contextlib
import gc
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from agents.cli.main import run_command
from agents.cli.signals import get_stop_signals
from dropfour_jit.fingerprint import PACKAGES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests" / "stored"  # Samples of each format, which must always open.
COMMAND = [sys.executable, "-m", "agents.cli"]
TOURNAMENT = ["tournament", "mcts,nodes=150", "alphabeta,depth=2", "champion,nodes=2"]
# The command, which sends itself SIGSTOP before one call of a method.
SUSPENDING_SOURCE = """
import itertools, os, pkgutil, signal
from agents.cli.__main__ import start

owner = pkgutil.resolve_name({class_name!r})
method, call_numbers = getattr(owner, {method_name!r}), itertools.count(1)

def suspend_and_call(*arguments, **options):
    if next(call_numbers) == {call_number}:
        os.kill(os.getpid(), signal.SIGSTOP)
    return method(*arguments, **options)

setattr(owner, {method_name!r}, suspend_and_call)
start()
"""
# Their processes would each compile the same kernels, so they run once the cache is warm.
MULTIPROCESS_TEST_FILES = ("test_faults.py", "test_cluster.py")


def pytest_configure():
    # As in the command. Otherwise OpenBLAS threads spin in each process that imports NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and compiling allocate many objects, and each collection scans all libraries.
    gc.set_threshold(50_000)


def pytest_sessionstart(session):
    """With PYTHONDONTWRITEBYTECODE, each process that a test starts would parse the sources."""
    if not hasattr(session.config, "workerinput"):
        for package in PACKAGES:
            compileall.compile_dir(ROOT / package, quiet=1)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name in MULTIPROCESS_TEST_FILES)


@pytest.fixture(autouse=True)
def reduce_saving_time(request, monkeypatch):
    """A short run would spend most of its time on validations, and on waiting for the disk."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    if not request.node.get_closest_marker("all_validation_points"):
        monkeypatch.setattr("agents.training.schedule.POINTS", 2)


@pytest.fixture
def skip_figure_rendering(monkeypatch):
    """For tests that ignore a sweep's figure. Laying it out takes longer than their training."""
    from agents.utils import figures

    image = figures.render_figure(figures.Figure(figsize=(1, 1)), "png")
    monkeypatch.setattr(figures, "render_figure", lambda figure, file_format: image)


@pytest.fixture(scope="session")
def cache_directory(tmp_path_factory):
    """Shared by the xdist workers, so that each game's solved positions are generated once."""
    directory = tmp_path_factory.getbasetemp()
    return (directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory) / "cache"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, cache_directory, monkeypatch):
    """Isolates each test from the user's history, cache and state directories."""
    directory = tmp_path_factory.getbasetemp() / "homes" / secrets.token_hex(6)
    monkeypatch.setenv("DROPFOUR_HOME", str(directory))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_directory))
    monkeypatch.setenv("XDG_STATE_HOME", str(directory.with_suffix(".state")))
    return directory


@pytest.fixture(scope="session")
def reference_data():
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return directory


def list_messages(errors):
    return [line for line in errors.splitlines() if not line.startswith("Compiling")]


class Cli:
    """The command in a scratch directory: `run` calls it in this process, `start` in a new one."""

    def __init__(self, directory):
        self.directory = directory
        self.processes = []

    def start(self, *arguments, env=None, program=COMMAND, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        environment = os.environ | {"PYTHONWARNINGS": "error::DeprecationWarning"} | (env or {})
        command = [*program, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.directory, env=environment, text=True, **pipes)
        self.processes.append(process)
        return process

    def start_suspended(self, method, call_number, *arguments):
        """Returns once the process has stopped before that call, so it cannot finish too early."""
        source = SUSPENDING_SOURCE.format(
            class_name=f"{method.__module__}:{method.__qualname__.partition('.')[0]}",
            method_name=method.__name__,
            call_number=call_number,
        )
        process = self.start(*arguments, program=[sys.executable, "-c", source])
        _, status = os.waitpid(process.pid, os.WUNTRACED)
        assert os.WIFSTOPPED(status), process.stderr.read()
        return process

    def run(self, *arguments, stdin="", status=0):
        """Standard output and the lines of standard error. It defaults to one worker."""
        handlers = {number: signal.getsignal(number) for number in get_stop_signals()}
        runner = CliRunner(env={"OMP_NUM_THREADS": "1"})
        with contextlib.chdir(self.directory), runner.isolation(stdin) as (stdout, stderr, _):
            actual_status = run_command(list(map(str, arguments)))
            sys.stdout.flush()
            sys.stderr.flush()
            output, errors = stdout.getvalue().decode(), stderr.getvalue().decode()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        assert actual_status == status, errors
        return output, list_messages(errors)

    def run_process(self, *arguments, stdin="", status=0, **options):
        """As `run`, in a new process."""
        process = self.start(*arguments, **options)
        output, errors = process.communicate(stdin, timeout=240)
        assert process.returncode == status, errors
        return output, list_messages(errors)

    def __call__(self, *arguments, **options):
        return self.run(*arguments, **options)[0]

    @staticmethod
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"the condition is still false after {seconds} s"
            time.sleep(0.02)


@pytest.fixture
def cli(tmp_path):
    yield (runner := Cli(tmp_path))
    for process in runner.processes:
        with contextlib.suppress(BrokenPipeError), process:  # It closes the pipes, and waits.
            process.kill()
