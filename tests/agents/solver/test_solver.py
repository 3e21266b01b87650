import functools
import random
from collections import Counter

import bitbully
import pytest

import nnet
from agents import Solver
from agents.evaluation.solved import load_bundled_suite, read_solved_positions
from agents.search.alphabeta import AlphaBeta
from agents.solver.zugzwang import compute_upper_bound
from envs import Board, Game, rules
from envs.game import STANDARD
from tests import naive


@pytest.fixture(scope="module")
def solver():
    return Solver()


@pytest.mark.parametrize("stones", [32, 35, 39, 40, 41])
def test_endgames_match_minimax(solver, stones):
    for moves in naive.generate_quiet_positions(stones, 8):
        expected = {
            int(digit) - 1: -naive.compute_score(moves + digit)
            for digit in naive.list_legal_moves(moves)
        }
        assert solver.scores(Board(moves)) == expected
        columns = AlphaBeta(12).analyse(Board(moves), random.Random(0)).columns
        assert {column: verdict.score or 0 for column, verdict in columns.items()} == expected


def test_empty_board_matches_published_scores(solver):
    assert list(solver.scores(Board()).values()) == [-2, -1, 0, 1, 0, -1, -2]
    assert list(solver.scores(Board(), weak=True).values()) == [-1, -1, 0, 1, 0, -1, -1]
    assert rules.plies_to_end(STANDARD, 1, 0) == 41
    assert len(solver.analyse(Board(), random.Random(0)).line) == 41


def test_bundled_suite_scores(solver):
    for positions in load_bundled_suite().values():
        for position in positions[:25]:
            assert solver.score(position.board) == position.score


def test_reference_set_scores(solver, reference_data):
    for path in (reference_data / "solved").glob("*.txt"):
        for position in read_solved_positions(path)[::25]:
            assert solver.score(position.board) == position.score


def test_scores_independent_of_table_book_and_network():
    untrained_network = nnet.Network(42, [nnet.Layer(1, "tanh")], seed=0)
    solver = Solver(book=False, megabytes=1, network=untrained_network)
    oracle = bitbully.BitBully()
    for moves in naive.generate_quiet_positions(12, 10):
        expected = oracle.mtdf(bitbully.Board([int(digit) - 1 for digit in moves]))
        assert solver.score(Board(moves)) == expected


def test_reuse_after_interrupt():
    def raise_interrupt(nodes):
        raise KeyboardInterrupt

    solver = Solver(book=False, on_progress=raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        solver.score(Board())
    assert solver.score(Board("4455")) == 18


def test_node_count_fingerprint():
    """The network orders no moves at this depth, so only a change to the search alters this."""
    solver = Solver(book=False)
    for moves in naive.generate_quiet_positions(22, 10):
        solver.score(Board(moves))
    assert solver.nodes == 20_647


@pytest.mark.parametrize(
    ("game", "stones"), [(Game(8, 7), 47), (Game(9, 6), 45), (Game(5, 5, 5), 16)], ids=str
)
def test_other_games_match_minimax(game, stones):
    solver = Solver(game)
    alphabeta = AlphaBeta(12, game)
    for moves in naive.generate_quiet_positions(stones, 3, game=game):
        board = Board(moves, game)
        expected = {
            int(digit) - 1: -naive.compute_score(moves + digit, game)
            for digit in naive.list_legal_moves(moves, game)
        }
        assert solver.scores(board) == expected
        verdicts = alphabeta.analyse(board, random.Random(0)).columns
        assert {column: verdict.score or 0 for column, verdict in verdicts.items()} == expected
        variation = solver.analyse(board, random.Random(0)).line
        assert len(variation) == rules.plies_to_end(game, max(expected.values()), board.occupied)


def test_solver_switches_games(solver):
    assert [solver.score(Board(game=Game(6, rows))) for rows in (4, 5)] == [-1, 0]
    assert solver.score(Board("4455")) == 18


@pytest.mark.parametrize("size", ["6x5", "8x7", "9x6"])
def test_reference_board_scores(solver, reference_data, size):
    for position in read_solved_positions(reference_data / f"boards/{size}.txt", Game.parse(size))[
        ::50
    ]:
        assert solver.score(position.board) == position.score


@pytest.mark.parametrize(
    ("game", "stones"),
    [
        (Game(4, 4, 3), 0),
        (Game(4, 5, 3), 2),
        (Game(5, 5), 11),
        (Game(5, 4), 7),
        (Game(5, 7, 5), 23),
    ],
    ids=str,
)
def test_zugzwang_upper_bound(game, stones):
    """Check the bound in every position that a plain minimax visits, without the solver."""
    bound_counts = Counter()

    @functools.cache
    def compute_outcome(board):
        if board.is_over:
            return 0 if board.winner is None else -1
        if rules.winning_moves(game, board.own, board.occupied):
            return 1
        best = max(-compute_outcome(board.play(column)) for column in board.legal_moves)
        opponent_threats = rules.threats(game, board.own ^ board.occupied, board.occupied)
        bound = compute_upper_bound(game, board.own, board.occupied, opponent_threats)
        bound_counts[bound] += 1
        assert best <= bound, board
        return best

    for moves in naive.generate_quiet_positions(stones, 4, game=game):
        compute_outcome(Board(moves, game))
    assert bound_counts[0] + bound_counts[-1] > 20
