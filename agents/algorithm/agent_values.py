"""The values of positions and moves from any agent with values, by the fastest way that it has."""

import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from agents.agent import Analysis, Analyst, can_choose_in_batches
from agents.search.search_agent import SearchAgent
from agents.value.lookahead import OPEN, Bitboards, Children
from envs import Board, Game
from envs.observations import observe_positions


def is_plain_evaluator(agent: SearchAgent, tactics: bool) -> bool:
    """Whether it has no search, and its evaluator knows the positions of games with `tactics`."""
    return agent.nodes == 1 and agent.tactics == tactics


def compute_position_values(
    agent: Analyst, game: Game, tactics: bool, own: Bitboards, occupied: Bitboards
) -> NDArray[np.float64]:
    """The (positions,) values for the side to move."""
    if isinstance(agent, SearchAgent) and is_plain_evaluator(agent, tactics):
        return agent.evaluate_positions(own, occupied)
    if can_choose_in_batches(agent):
        return np.asarray(agent.choose_all(own, occupied)["value"])
    return np.array([each.verdict.value for each in _analyse_each(agent, game, own, occupied)])


def set_move_values(
    agent: Analyst,
    game: Game,
    tactics: bool,
    views: int,
    own: Bitboards,
    occupied: Bitboards,
    children: Children,
) -> None:
    """Set `value` for the OPEN records of `children`, (positions, columns), of these positions."""
    if isinstance(agent, SearchAgent) and is_plain_evaluator(agent, tactics):
        agent.evaluate_children(children, views)
        return
    if can_choose_in_batches(agent):
        values = agent.evaluate_moves(own, occupied)
    else:
        values = np.zeros(children.shape)
        for row, analysis in zip(values, _analyse_each(agent, game, own, occupied), strict=True):
            for column, verdict in analysis.columns.items():
                row[column] = verdict.value
    child_values = np.take_along_axis(values, children["column"], axis=1)
    np.copyto(children["value"], child_values, where=children["score"] == OPEN)


def _analyse_each(
    agent: Analyst, game: Game, own: Bitboards, occupied: Bitboards
) -> Iterator[Analysis]:
    """An analysis is seeded by its position alone, so that it is the same in any batch."""
    for planes in observe_positions(game, own, occupied).astype(np.int8):
        is_second_to_move = planes.sum() % 2
        marks = (2, 1) if is_second_to_move else (1, 2)
        board = Board.from_grid(planes @ marks, game)
        yield agent.analyse(board, random.Random(board.own + board.occupied))
