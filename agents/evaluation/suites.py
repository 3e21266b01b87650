"""Solved positions for any game: bundled for the standard game, and generated for others."""

import contextlib
import functools
import json
import random
from collections.abc import Callable
from pathlib import Path

import platformdirs

from agents.evaluation.solved import (
    SUITE_DIRECTORY,
    VALIDATION_DIRECTORY,
    SolvedPosition,
    load_bundled_suite,
)
from agents.players import random_games
from agents.solver.limits import NodeLimitError
from agents.solver.solver import Solver
from agents.utils.digests import compute_digest, compute_file_digest
from agents.utils.textfiles import read_json
from dropfour_jit.cache import compute_sources_digest
from envs import Board, rules
from envs.game import STANDARD, Game
from nnet.atomic import open_atomic

SUITE_SIZE = 1000
MAX_SUITE_GAMES = 1500
POSITIONS_PER_GAME = 4
# A game is solved backwards from its end, until one position takes more nodes than this.
NODE_THRESHOLD = 4000
POSITIONS_PER_OUTCOME = 300
MAX_VALUE_GAMES = 600


@functools.cache
def load_suite(game: Game, for_validation: bool = False) -> dict[str, list[SolvedPosition]]:
    """Deterministic sets of positions, by name.

    Validation selects a run's best network, so its positions are disjoint from the test suite's.
    """
    if game is STANDARD:
        return load_bundled_suite(VALIDATION_DIRECTORY if for_validation else SUITE_DIRECTORY)
    name = "checks" if for_validation else "suite"
    positions = _load_or_generate(name, game, lambda: _generate_suite(game, for_validation))
    return {f"random play on {game}": positions}


@functools.cache
def get_value_positions(game: Game) -> list[SolvedPosition]:
    """Won, drawn and lost positions, on which a run's `value_error` is measured.

    No move in a lost position is a mistake, so a generated validation suite has none.
    """
    if game is STANDARD:
        position_sets = load_suite(game, for_validation=True).values()
        return [position for positions in position_sets for position in positions]
    return _load_or_generate("values", game, lambda: _generate_value_positions(game))


@functools.cache
def _compute_cache_key() -> str:
    """A digest of all the code that generates positions."""
    this_file = Path(__file__)
    solver_files = sorted((this_file.parent.parent / "solver").glob("*.py"))
    file_digests = map(compute_file_digest, [this_file, Path(random_games.__file__), *solver_files])
    return compute_digest("".join([compute_sources_digest(), *file_digests]).encode())


def _load_or_generate(
    name: str, game: Game, generate: Callable[[], list[SolvedPosition]]
) -> list[SolvedPosition]:
    """Generating takes seconds, so the result is cached on disk until the code changes."""
    cache_directory = platformdirs.user_cache_path("dropfour", False)
    path = cache_directory / f"{name}-{game.size}-{game.connect}.json"
    with contextlib.suppress(KeyError, OSError, TypeError, ValueError):
        rows = read_json(path)[_compute_cache_key()]
        return [
            SolvedPosition(Board(moves, game), score, frozenset(optimal_columns))
            for moves, score, optimal_columns in rows
        ]
    positions = generate()
    rows = [
        (board.moves, score, [column for column in board.legal_moves if column in optimal_columns])
        for board, score, optimal_columns in positions
    ]
    with contextlib.suppress(OSError):
        cache_directory.mkdir(parents=True, exist_ok=True)
        with open_atomic(path) as file:
            file.write(json.dumps({_compute_cache_key(): rows}).encode())
    return positions


def _generate_value_positions(game: Game) -> list[SolvedPosition]:
    """Up to POSITIONS_PER_OUTCOME of each outcome, each with a choice of safe moves."""
    solver = create_node_limited_solver(game)
    rng = random.Random(1)
    by_outcome: dict[int, dict[Board, SolvedPosition]] = {1: {}, 0: {}, -1: {}}
    fallback: list[SolvedPosition] = []
    for _ in range(MAX_VALUE_GAMES):
        endgame = solve_random_endgame(solver, game, rng)
        fallback = endgame[:1] or fallback
        candidates = [
            position
            for position in endgame
            if _is_validation_position(position.board) and _has_choice(position.board)
        ]
        for position in candidates[-POSITIONS_PER_GAME:]:
            if len(by_outcome[position.score]) < POSITIONS_PER_OUTCOME:
                by_outcome[position.score][position.board] = position
        if all(len(positions) == POSITIONS_PER_OUTCOME for positions in by_outcome.values()):
            break
    selected = [position for positions in by_outcome.values() for position in positions.values()]
    return selected or fallback


def _has_choice(board: Board) -> bool:
    is_won = rules.winning_moves(board.game, board.own, board.occupied)
    return not is_won and rules.safe_moves(board.game, board.own, board.occupied).bit_count() > 1


def _generate_suite(game: Game, for_validation: bool) -> list[SolvedPosition]:
    solver = create_node_limited_solver(game)
    rng = random.Random(0)
    selected: dict[Board, SolvedPosition] = {}
    fallback: list[SolvedPosition] = []
    for _ in range(MAX_SUITE_GAMES):
        endgame = [
            position
            for position in solve_random_endgame(solver, game, rng)
            if _is_validation_position(position.board) == for_validation
        ]
        candidates = list(filter(_has_nontrivial_mistake, endgame))
        selected |= {position.board: position for position in candidates[-POSITIONS_PER_GAME:]}
        fallback = endgame or fallback
        if len(selected) >= SUITE_SIZE:
            break
    # In some games, such as those where no line fits, no safe move is ever a mistake.
    return list(selected.values())[:SUITE_SIZE] or fallback


def _is_validation_position(board: Board) -> bool:
    """True for half of all positions, and equal for mirror images."""
    return rules.position_key(board.game, board.own, board.occupied).bit_count() % 2 == 1


def create_node_limited_solver(game: Game) -> Solver:
    """A solver that raises NodeLimitError at its first progress report."""
    return Solver(game, megabytes=16, on_progress=_abort_search)


def _abort_search(node_count: int) -> None:
    raise NodeLimitError


def solve_random_endgame(solver: Solver, game: Game, rng: random.Random) -> list[SolvedPosition]:
    """The last positions of a random game, in reverse order. `solver` must have a node limit."""
    boards = random_games.play_random_game(game, rng)
    positions = []
    with contextlib.suppress(NodeLimitError):
        for board in reversed(boards):
            initial_nodes = solver.nodes
            outcomes = solver.scores(board, weak=True)
            best = max(outcomes.values())
            optimal_columns = frozenset(column for column in outcomes if outcomes[column] == best)
            positions.append(SolvedPosition(board, best, optimal_columns))
            if solver.nodes - initial_nodes > NODE_THRESHOLD:
                break
    return positions


def solve_sample_endgame(game: Game) -> list[SolvedPosition]:
    """The last positions of one seeded random game."""
    return solve_random_endgame(create_node_limited_solver(game), game, random.Random(0))


def _has_nontrivial_mistake(position: SolvedPosition) -> bool:
    """Whether a move that misses no immediate win or block is still a mistake."""
    board = position.board
    columns = board.columns_of(rules.sensible_moves(board.game, board.own, board.occupied))
    return any(column not in position.optimal_columns for column in columns)
