"""The learner of a run: from its plan to replicas, on threads or on a cluster."""

from typing import cast

from agents.algorithm.learner import LearnerSettings
from agents.algorithm.replicas import LocalReplicas, Replicas, ReplicaSpec, ReplicatedLearner
from agents.algorithm.selfplay import SelfPlaySettings
from agents.training.plan import Plan
from agents.training.remote_replicas import RemoteReplicas
from agents.training.settings import MONTE_CARLO, ON_POLICY_TD, Settings
from agents.utils.cluster import ClusterExecutor
from agents.utils.workers import Workers


def create_learner(plan: Plan, threads: int, cluster: Workers | None = None) -> ReplicatedLearner:
    """With the saved state restored, if the plan resumes a run."""
    specs = list_replica_specs(plan)
    replicas: Replicas
    if cluster:
        replicas = RemoteReplicas(specs, cast(ClusterExecutor, cluster.executor))
    else:
        replicas = LocalReplicas(specs, threads)
    arguments = plan.checkpoint, replicas, plan.settings.outer_momentum
    if state := plan.saved_state:
        return ReplicatedLearner(*arguments, state.counters, state.outer_velocity)
    return ReplicatedLearner(*arguments)


def list_replica_specs(plan: Plan) -> list[ReplicaSpec]:
    settings = plan.settings
    learner_settings = LearnerSettings(
        self_play=create_self_play_settings(settings),
        optimiser=settings.optimiser,
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
        batch_size=settings.batch_size,
        replay_capacity=settings.replay,
        reuse=settings.reuse,
        round_games=settings.round_games,
    )
    states = plan.saved_state.replicas if plan.saved_state else [None] * settings.replicas
    return [
        ReplicaSpec(index, plan.checkpoint, learner_settings, plan.sample_supply.source, state)
        for index, state in enumerate(states)
    ]


def create_self_play_settings(settings: Settings) -> SelfPlaySettings:
    """The textbook rules learn from whole games as they were played."""
    is_on_policy = settings.targets in (ON_POLICY_TD, MONTE_CARLO)
    values = vars(settings) | {"is_on_policy": is_on_policy}
    if is_on_policy:
        values |= {"takebacks": 0, "decided_value": 1.0}
    if settings.targets == MONTE_CARLO:
        values["lambda_"] = 1.0
    return SelfPlaySettings(*(values[name] for name in SelfPlaySettings._fields))
