"""Replicas on the workers of a Dask cluster, where they stay between averages.

Only weights travel in a period. This machine keeps each replica's last saved state and its periods
since then. Training is deterministic, so any worker can rebuild a lost replica from those.
"""

import copy
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from agents.algorithm.learner import Learner, LearnerState
from agents.algorithm.replicas import Period, PeriodResult, ReplicaSpec, train_period
from agents.utils.cluster import ClusterExecutor, get_worker_address

# On a worker, by run and by group: the number of requests that they have served, and the learners.
_groups: dict[str, dict[int, tuple[int, list[Learner]]]] = {}


class _Recovery(NamedTuple):
    specs: list[ReplicaSpec]  # With the states of the last save.
    periods: list[list[Period]]  # Since then. Each inner list has one for each replica.


@dataclass
class _Group:
    """The replicas that share one thread of a worker."""

    replica_indices: range
    address: str
    recovery: _Recovery
    request_count: int = 0


def _release_replicas(run_id: str) -> None:
    """Runs on each worker, when the run ends."""
    _groups.pop(run_id, None)


class RemoteReplicas:
    def __init__(self, specs: Sequence[ReplicaSpec], executor: ClusterExecutor) -> None:
        self._executor = executor
        self._run_id = secrets.token_hex(8)
        executor.cleanups.append(partial(_release_replicas, self._run_id))
        self._replica_count = len(specs)
        addresses = executor.list_thread_addresses()[: len(specs)]
        self._groups = []
        for group_index, address in enumerate(addresses):
            indices = range(group_index, len(specs), len(addresses))
            recovery = _Recovery([specs[index] for index in indices], [])
            self._groups.append(_Group(indices, address, recovery))

    def __len__(self) -> int:
        return self._replica_count

    def warm_up(self) -> None:
        self.get_states()  # The first request creates the replicas.

    def train(self, periods: Sequence[Period]) -> list[PeriodResult]:
        group_periods = [
            [periods[index] for index in each.replica_indices] for each in self._groups
        ]
        results = self._request(group_periods)
        for group, new_periods in zip(self._groups, group_periods, strict=True):
            group.recovery.periods.append(new_periods)
        return results

    def get_states(self) -> list[LearnerState]:
        states = self._request([None] * len(self._groups))
        for group in self._groups:
            specs = [
                spec._replace(state=states[spec.replica_index]) for spec in group.recovery.specs
            ]
            group.recovery = _Recovery(specs, [])
        return states

    def _request(self, group_periods: Sequence[list[Period] | None]) -> list[Any]:
        """Send each group its periods, or None for its states. Return a result for each replica."""
        results: list[Any] = [None] * self._replica_count
        pending = list(range(len(self._groups)))
        for is_recovery in False, True:
            futures = {
                index: self._submit(index, group_periods[index], is_recovery) for index in pending
            }
            pending = []
            for index, future in futures.items():
                group = self._groups[index]
                group.address, group_results = future.result()
                if group_results is None:
                    pending.append(index)
                else:
                    group.request_count += 1
                    results[index :: len(self._groups)] = group_results
        return results

    def _submit(self, group_index: int, periods: list[Period] | None, is_recovery: bool) -> Any:
        group = self._groups[group_index]
        recovery = group.recovery if is_recovery else None
        task = partial(_serve, self._run_id, group_index, group.request_count, periods, recovery)
        return self._executor.submit_to(group.address, task)


def _serve(
    run_id: str,
    group_index: int,
    request_count: int,
    periods: list[Period] | None,
    recovery: _Recovery | None,
) -> tuple[str, list[Any] | None]:
    """Runs on a worker. Returns its address, and no results if it lacks the current replicas."""
    run_groups = _groups.setdefault(run_id, {})
    # Removed while in use, so that a request that Dask repeats cannot see a later state.
    served_count, learners = run_groups.pop(group_index, (None, []))
    if recovery:
        learners = _rebuild_learners(recovery)
    elif served_count != request_count:
        return get_worker_address(), None
    results: list[Any]
    if periods is None:
        results = [learner.get_state() for learner in learners]
    else:
        results = list(map(train_period, learners, periods, strict=True))
    run_groups[group_index] = request_count + 1, learners
    return get_worker_address(), copy.deepcopy(results)  # They share the learners' arrays.


def _rebuild_learners(recovery: _Recovery) -> list[Learner]:
    learners = [spec.create_learner() for spec in recovery.specs]
    learners[0].warm_up()
    for periods in recovery.periods:
        for learner, period in zip(learners, periods, strict=True):
            train_period(learner, period)
    return learners
