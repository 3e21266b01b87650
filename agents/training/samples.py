"""Self-play samples as arrays, for a learner outside dropfour."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from agents.agent import Analyst
from agents.algorithm.batched_selfplay import play_agent_games
from agents.algorithm.selfplay import SelfPlaySettings
from agents.players.game_choice import resolve_game
from agents.players.specs import AgentLike, read_spec
from agents.training.defaults import create_run_settings
from agents.training.learners import create_self_play_settings
from agents.training.setting_fields import normalise_keys
from agents.training.target_function import extract_target_function, load_target_rule
from agents.training.teacher import prepare_value_spec
from agents.utils.errors import create_unknown_name_error
from dropfour_jit.guards import validate_integer
from envs.observations import observe_positions

SETTING_KEYS = (
    *(name.rstrip("_") for name in SelfPlaySettings._fields if name != "is_on_policy"),
    *("targets", "tactics"),
)
GAMES_PER_CALL = 16_384  # Bounds the buffers, and lets Python handle Ctrl-C.


class SampleArrays(NamedTuple):
    observations: NDArray[np.float32]  # (samples, rows, columns, 2), as a model receives them.
    targets: NDArray[np.float32]  # (samples,) From -1 to 1, for the side to move.


def generate_samples(
    agent: AgentLike,
    games: int = 1000,
    seed: int = 0,
    *,
    board: str | None = None,
    connect: int | None = None,
    **settings: Any,
) -> SampleArrays:
    """The positions of `agent`'s games against itself, with the targets that `train` would use.

    `settings` are those of a run that affect its samples, such as `temperature` or `lambda_`.
    """
    games = validate_integer("games", games, 1)
    overrides = normalise_keys(settings)
    for key in overrides.keys() - SETTING_KEYS:
        raise create_unknown_name_error("self-play setting", key, SETTING_KEYS)
    spec = read_spec(agent)
    game = resolve_game([spec], board, connect)
    player = cast(Analyst, prepare_value_spec(spec, game).build(game))
    overrides.setdefault("tactics", getattr(player, "tactics", True))
    target_function = extract_target_function(overrides)
    run_settings = create_run_settings(overrides | {"seed": validate_integer("seed", seed, 0)})

    rule = target_function or load_target_rule(run_settings.targets)
    self_play = create_self_play_settings(run_settings)
    chunks = []
    for start in range(0, games, GAMES_PER_CALL):
        game_indices = range(start, min(start + GAMES_PER_CALL, games))
        chunks.append(
            play_agent_games(player, game, run_settings.tactics, self_play, game_indices, rule)
        )
    samples = np.concatenate(chunks)
    observations = observe_positions(game, samples["own"], samples["occupied"])
    return SampleArrays(observations, samples["target"].copy())
