import functools
import random
from itertools import pairwise

import bitbully
import numpy as np
import pytest

from agents import load_agent, play_game
from agents.formats.results import POINTS
from agents.interactive.coach import Coach
from agents.interactive.player import Player
from agents.interactive.session import Session
from agents.interactive.study import Study
from agents.interactive.wording import describe_verdict
from agents.players.specs import read_spec
from envs import Board, IllegalMoveError
from tests import naive

get_coach = functools.cache(Coach)


def test_undo_and_redo_stop_at_human_turns():
    human = Player("You")
    session = Session([Player("r", read_spec("random")), human], Board("43434"))
    session.play_input("3")
    with pytest.raises(IllegalMoveError, match="r's turn"):
        session.play_input("3")
    session.play_column(3)
    assert (session.describe_result(), session.count_wins(session.players[0])) == ("r (X) wins.", 1)
    for moves in "43434", "434", "4":
        session.undo_turn()
        assert session.board.moves == moves
    assert session.count_wins(session.players[0]) == 0
    with pytest.raises(IllegalMoveError, match="nothing to undo"):
        session.undo_turn()
    for _ in range(3):
        session.redo_turn()
    session.start_game(swap=True)
    assert (session.players[0], session.count_wins(session.players[1])) == (human, 1)


def test_hints_match_reference_scores(reference_data):
    for path in sorted((reference_data / "solved").iterdir()):
        for moves, _, *scores in map(str.split, path.read_text().splitlines()[:5]):
            hints = get_coach().compute_final_hints(Board(moves))
            assert [
                str(hints[column].score) if column in hints else "-" for column in range(7)
            ] == scores
            assert all(verdict.exact for verdict in hints.values())


def test_hints_are_exact_where_estimates_fail():
    board = Board("44444333")
    assert describe_verdict(get_coach().compute_final_hints(board)[2], board) == "wins in 17"
    assert get_coach().compute_final_hints(Board("4453"))[3].score < 0


def test_principal_variation_matches_score():
    board = Board("4453")
    final_board = Board(board.moves + get_coach().find_principal_variation(board))
    assert final_board.final_score == bitbully.BitBully().mtdf(bitbully.Board([3, 3, 4, 2])) < 0


def test_review_mistakes_match_bitbully():
    moves = naive.generate_quiet_positions(30, 2)[1]
    oracle = bitbully.BitBully()

    def solve_outcome(prefix):
        return np.sign(oracle.mtdf(bitbully.Board([int(digit) - 1 for digit in prefix])))

    outcomes = [solve_outcome(moves[:length]) for length in range(31)]
    mistakes, _ = get_coach().review_game(Board(moves))
    expected_numbers = [
        number for number, (before, after) in enumerate(pairwise(outcomes), 1) if -after < before
    ]
    assert expected_numbers
    assert [mistake.move_number for mistake in mistakes] == expected_numbers
    for mistake in mistakes:
        corrected_moves = f"{moves[: mistake.move_number - 1]}{mistake.better_column + 1}"
        assert -solve_outcome(corrected_moves) == mistake.outcome_before


def test_levels_increase_in_strength_and_vary_games():
    rng = random.Random(0)
    agents = [
        load_agent("random"),
        *(load_agent(f"champion,level={level}") for level in (1, 3, 5, 8)),
    ]
    for weak, strong in pairwise(agents):
        games = [play_game(weak, strong, Board(), rng) for _ in range(60)]
        assert sum(POINTS[game.result] for game in games) < 24
        assert len({game.moves for game in games}) > 50


def test_study_variations():
    study = Study(Board("4453"))
    study.step_plies(-2)
    for column in 0, 1:
        study.play_column(column)
    study.step_plies(-1)
    study.play_column(6)
    assert (study.variations, study.board.moves) == (["4453", "4412", "4417"], "4417")
    assert study.list_branches() == [(2, 2, "4412"), (2, 3, "4417")]
    study.go_to_main_variation()
    study.play_column(4)
    study.step_plies(9)
    study.play_column(3)
    assert (study.variations, study.board.moves) == (["44534", "4412", "4417"], "44534")
