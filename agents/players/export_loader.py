"""The entry point of an exported Kaggle submission, which embeds this module and its imports."""

import random
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import nnet
from agents.players.levels import create_network_agent
from agents.value.checkpoint import Checkpoint
from envs.board import Board

NETWORK_FILE = "agent.net"


def load_kaggle_agent(
    directory: str, encoding_file: str | None, options: Mapping[str, Any]
) -> Callable[[Mapping[str, Any], Mapping[str, Any]], int]:
    """Load the network in `directory`, to which `encoding_file` is relative."""
    network = nnet.load(Path(directory, NETWORK_FILE), "float32")
    encoding_path = f"{directory}/{encoding_file}" if encoding_file else None
    checkpoint = Checkpoint.from_network(network, encoding_path)
    game = checkpoint.game
    agent = create_network_agent(checkpoint, options)
    agent(Board(game=game), random)  # Compile while the embedded modules are importable.
    dimensions = {"columns": game.columns, "rows": game.rows, "inarow": game.connect}

    def select_move(observation: Mapping[str, Any], configuration: Mapping[str, Any]) -> int:
        if any(configuration.get(key, size) != size for key, size in dimensions.items()):
            raise ValueError(f"this agent plays {game} only")
        return agent(Board.from_grid(observation["board"], game), random)

    return select_move
