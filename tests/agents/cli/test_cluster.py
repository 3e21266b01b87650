"""A Dask cluster on loopback, whose workers share no directory with the client."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest
from distributed import Client, WorkerPlugin

from agents.arena.game_log import read_games
from agents.utils import cluster as cluster_module
from agents.utils.cluster import connect_cluster
from tests.conftest import ROOT, TOURNAMENT, list_messages

pytestmark = pytest.mark.all_validation_points  # Runs are compared with those of subprocesses.

TRAIN = ["--games", 3000, "--seed", 1, "--hidden", 16, "--replicas", 2]
SWEEP = [
    "--vary",
    "targets=lambda,rule.py",
    "--seeds",
    3,
    "--games",
    12,
    "--hidden",
    8,
    "--board",
    "6x5",
]


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []
        self.scheduler = self._start("scheduler", "--port", "0")
        self.first_worker = self.add_worker()
        self.client = Client(
            scheduler_file=directory / "scheduler.json", timeout=120, set_as_default=False
        )
        self.address = self.client.scheduler.address
        self.client.wait_for_workers(1)

    def add_worker(self):
        return self._start("worker", "--nthreads", "1", "--no-nanny")

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, *arguments):
        network = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *network,
            "--scheduler-file",
            "scheduler.json",
        ]
        environment = os.environ | {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
        self.processes.append(
            subprocess.Popen(
                command, cwd=self.directory, env=environment, stderr=subprocess.DEVNULL
            )
        )
        return self.processes[-1]


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.close()


def run_and_kill_worker(cli, cluster, *arguments, task_count=5):
    """Run on two workers. The first to start more than `task_count` tasks is killed."""
    marker_file = cluster.directory / f"killed-during-{arguments[0]}"

    class KillingPlugin(WorkerPlugin):  # Local, so that it is pickled by value.
        started_count = 0

        def transition(self, key, start, finish, **details):
            self.started_count += finish == "executing"
            if self.started_count > task_count:
                with contextlib.suppress(FileExistsError):
                    marker_file.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    client = cluster.client
    cli.wait_until(lambda: len(client.nthreads()) == 1)
    cluster.add_worker()
    client.wait_for_workers(2)
    client.register_plugin(KillingPlugin(), name=marker_file.name)
    cli(*arguments, "--scheduler", cluster.address)
    assert marker_file.exists()


def list_results(directory):
    return sorted((g["first"], g["second"], g["moves"], g["result"]) for g in read_games(directory))


def test_losing_a_worker_does_not_change_results(cli, cluster):
    (cli.directory / "rule.py").write_text("def targets(steps): return steps.best")
    cli(*TOURNAMENT, "--games", 100, "--out", "local")
    cli("train", "local-run", *TRAIN)
    killed = cli.start("sweep", "local-sweep", *SWEEP)
    cli.wait_until(lambda: len([*cli.directory.glob("local-sweep/*/checkpoints/*")]) > 13)
    killed.kill()
    killed.communicate()  # Its workers hold the pipes until they have exited too.
    cli("sweep", "local-sweep", *SWEEP)

    # The next command extends this tournament.
    cli(*TOURNAMENT[:3], "--games", 20, "--out", "remote", "--scheduler", cluster.address)
    run_and_kill_worker(cli, cluster, *TOURNAMENT, "--games", 100, "--out", "remote")
    run_and_kill_worker(cli, cluster, "train", "remote-run", *TRAIN)
    run_and_kill_worker(cli, cluster, "sweep", "remote-sweep", *SWEEP, task_count=1)

    assert list_results(cli.directory / "remote") == list_results(cli.directory / "local")
    local, remote = (
        [path.read_bytes() for path in sorted(cli.directory.glob(f"{side}-*/**/latest.net"))]
        for side in ("local", "remote")
    )
    assert local == remote
    assert len(local) == 7


def test_a_lost_scheduler_is_named(cli, cluster):
    process = cli.start(
        "tournament",
        "random",
        "mcts",
        "--games",
        10**5,
        "--out",
        "cup",
        "--scheduler",
        cluster.address,
    )
    cli.wait_until(
        lambda: (
            (cli.directory / "cup/games.pgn").exists()
            and (cli.directory / "cup/games.pgn").stat().st_size
        )
    )
    cluster.client.close()
    cluster.scheduler.kill()
    assert process.wait(timeout=60) == 1
    message = f"Error: lost the connection to the Dask scheduler at {cluster.address}"
    assert list_messages(process.stderr.read()) == [message]


def test_losing_all_workers_is_reported_and_times_out(cluster, monkeypatch, caplog):
    monkeypatch.setattr(cluster_module, "NO_WORKERS_SECONDS", 1)
    monkeypatch.setattr(cluster_module, "POLL_SECONDS", 0.1)
    with connect_cluster(cluster.address) as workers:
        cluster.first_worker.kill()
        cluster.first_worker.wait()
        with pytest.raises(ConnectionError, match="has no workers after 1 s"):
            workers.executor.submit(int).result(timeout=60)
    assert "Waiting up to 1 s" in caplog.text


def test_the_documented_worker_command_gives_one_thread_for_each_core(monkeypatch):
    from click.testing import CliRunner
    from distributed.cli import dask_worker

    def record_worker(*arguments, nthreads, **options):
        thread_counts.append(nthreads)
        if len(thread_counts) == 16:
            raise SystemExit

    thread_counts = []
    monkeypatch.setattr(dask_worker, "CPU_COUNT", 16)
    monkeypatch.setattr(dask_worker, "Nanny", record_worker)
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    (options,) = re.findall(r"dask worker \S+ (.*?) *#", pages)
    CliRunner().invoke(dask_worker.main, ["tcp://127.0.0.1:1", *options.split()])
    assert thread_counts == [1] * 16
