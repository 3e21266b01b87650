from statistics import fmean

import bitbully
import numpy as np
import pytest

from agents.interactive.history import History
from agents.interactive.player import Player
from agents.interactive.puzzles import PuzzleGenerator
from agents.interactive.session import Session
from envs import Board, IllegalMoveError
from envs.game import STANDARD


def test_puzzles_match_bitbully_and_target_rating():
    puzzles = PuzzleGenerator(STANDARD, History(), seed=0)
    oracle = bitbully.BitBully()
    puzzles_by_rating = {
        rating: [puzzles.generate_puzzle(rating) for _ in range(25)] for rating in (700, 1400)
    }
    for rating, generated in puzzles_by_rating.items():
        assert fmean(puzzle.rating for puzzle in generated) == pytest.approx(rating, abs=80)
        for puzzle in generated:
            scores = oracle.score_all_moves(
                bitbully.Board([int(digit) - 1 for digit in puzzle.board.moves])
            )
            optimal_columns = [
                column for column in scores if np.sign(scores[column]) >= puzzle.outcome
            ]
            assert (optimal_columns, np.sign(max(scores.values()))) == (
                [puzzle.solution],
                puzzle.outcome,
            )
    assert {puzzle.outcome for generated in puzzles_by_rating.values() for puzzle in generated} == {
        0,
        1,
    }


def test_own_mistake_repeats_until_solved():
    session = Session([Player("You"), Player.from_spec("random", STANDARD)], Board(), 0, History())
    last_board = Board("12121277")  # Both players miss a win.
    session.store_mistakes(session.coach.review_game(last_board, opening_length=6), last_board)
    assert History().list_unsolved_mistakes("7x6", 4) == ["121212"]

    failed = PuzzleGenerator(STANDARD, History()).start_attempt()
    assert failed.puzzle.is_own
    with pytest.raises(IllegalMoveError, match="turns a win into"):
        failed.play_input(last_board.moves[len(failed.board.moves)])
    retry = PuzzleGenerator(STANDARD, History()).start_attempt()
    retry.play_input(str(retry.puzzle.solution + 1))
    assert (retry.puzzle, retry.prompt) == (failed.puzzle, "Solved.")
    assert not PuzzleGenerator(STANDARD, History()).start_attempt().puzzle.is_own
