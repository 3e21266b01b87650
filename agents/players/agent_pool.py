"""Agents on workers: serialised once, built once per thread, and cached until their job ends."""

import contextlib
import pickle
import random
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from agents.agent import Agent, ForfeitError, is_managed
from agents.players.agent_spec import COMMAND, PYTHON_FILE, AgentSpec
from agents.players.external.process import TimeControl
from agents.utils.cluster import connect_cluster
from agents.utils.pickling import pickle_by_value
from agents.utils.workers import (
    Workers,
    create_serial_workers,
    get_worker_count,
    map_tasks,
    open_process_workers,
)
from envs import Board, Game

_agent_cache: dict[str, dict[tuple[int, str], Agent]] = {}  # By job, then by thread and spec index.


class SerialisedSpec(NamedTuple):
    """A spec in a task. A worker deserialises it only if the agent is not in its cache."""

    job_id: str  # Distinguishes this job from others on the same workers.
    spec_id: str
    payload: bytes | tuple[AgentSpec, Game, TimeControl]  # Not pickled for the serial executor.

    def get_agent(self) -> Agent:
        job_agents = _agent_cache.setdefault(self.job_id, {})
        key = threading.get_ident(), self.spec_id
        if key not in job_agents:
            payload = self.payload
            spec, game, clock = pickle.loads(payload) if isinstance(payload, bytes) else payload
            job_agents[key] = spec.build(game, clock)
        return job_agents[key]


class AgentPool(NamedTuple):
    workers: Workers
    specs: list[SerialisedSpec]


@contextlib.contextmanager
def open_agent_pool(
    specs: Sequence[AgentSpec],
    game: Game,
    time_control: TimeControl,
    *,
    task_count: int,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[AgentPool]:
    """Use the cluster at `scheduler`, or else local workers, at most `task_count` of them.

    Raises ValueError if the Python file of one of `specs` fails to load.
    """
    job_id = secrets.token_hex(8)
    close_agents = partial(_close_agents, job_id)
    serialise: Callable[[Any], Any] = pickle_by_value
    with contextlib.ExitStack() as stack:
        stack.callback(close_agents)
        if scheduler:
            pool = stack.enter_context(connect_cluster(scheduler, cleanup=close_agents))
        elif (worker_count := get_worker_count(workers, task_count)) == 1:
            pool = create_serial_workers()
            serialise = tuple
        else:
            _precompile_agents(specs, game)
            needs_quit = any(spec.agent_type is COMMAND for spec in specs)
            cleanup = close_agents if needs_quit else None
            pool = stack.enter_context(open_process_workers(worker_count, cleanup))
        serialised_specs = [
            SerialisedSpec(job_id, str(index), serialise((spec, game, time_control)))
            for index, spec in enumerate(specs)
        ]
        validation_tasks = (
            partial(_validate_python_agent, serialised_spec, spec.name, game)
            for spec, serialised_spec in zip(specs, serialised_specs, strict=True)
            if spec.agent_type is PYTHON_FILE
        )
        list(map_tasks(pool, validation_tasks))
        yield AgentPool(pool, serialised_specs)


def _precompile_agents(specs: Sequence[AgentSpec], game: Game) -> None:
    """Build one agent of each type, so that the workers find its kernels in the disk cache."""
    for spec in {spec.agent_type.name: spec for spec in specs}.values():
        spec.build(game)


def _validate_python_agent(spec: SerialisedSpec, name: str, game: Game) -> None:
    agent = spec.get_agent()
    assert is_managed(agent)
    try:
        agent.start_game(Board(game=game), random.Random(0), seat=0)
    except ForfeitError as error:
        raise ValueError(f"{name} cannot be loaded: {error}") from None
    agent.get_report()  # Discards the output, which belongs to no game.


def _close_agents(job_id: str) -> None:
    """Close the job's managed agents concurrently, as each may be slow to exit."""
    agents = list(_agent_cache.pop(job_id, {}).values())
    threads = [threading.Thread(target=agent.close) for agent in agents if is_managed(agent)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
