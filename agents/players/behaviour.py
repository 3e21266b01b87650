"""A digest of how our own code makes an agent play, which its options and weights do not show.

A digest of the source would change with each rename, and stored tournaments could not resume after
an upgrade. This one changes only with the agent's answers in some fixed positions.
"""

import dataclasses
import random

from agents.agent import analyse
from agents.players.agent_spec import AgentSpec
from agents.players.random_games import play_random_game
from agents.players.registry import SOLVER
from agents.utils.digests import compute_digest
from envs import Game

MAX_PROBE_BUDGETS = {"nodes": 250, "depth": 4}
# More decimals would make the digest depend on the CPU's floating-point rounding.
VALUE_DECIMALS = 2


def compute_behaviour_digest(spec: AgentSpec, game: Game) -> str | None:
    """None for the user's own code, and for the solver, whose answers the rules determine."""
    if spec.program or spec.agent_type.function is not None or spec.agent_type is SOLVER.agent_type:
        return None
    agent = dataclasses.replace(spec, options=_get_probe_options(spec)).build(game)
    outputs: list[object] = [sorted((spec.options or spec.agent_type.default_options).items())]
    for board in play_random_game(game, random.Random(1)):
        rng = random.Random(len(board.moves))
        analysis = analyse(agent, board, rng)
        # Adding 0.0 turns -0.0 into 0.0.
        values = [
            round(verdict.value, VALUE_DECIMALS) + 0.0 for verdict in analysis.columns.values()
        ]
        outputs.append((agent(board, rng), analysis.line, analysis.nodes, values))
    return compute_digest(repr(outputs).encode())


def _get_probe_options(spec: AgentSpec) -> dict[str, int]:
    if "level" in spec.options:
        return {"level": spec.options["level"]}
    return {
        key: min(spec.options.get(key, default), MAX_PROBE_BUDGETS[key])
        for key, default in spec.agent_type.default_options.items()
    }
