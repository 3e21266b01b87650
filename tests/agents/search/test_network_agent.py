import itertools
import random
import subprocess
import sys
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest

import nnet
from agents import NetworkAgent, Solver, load_agent
from agents.evaluation.measurement import measure_mistakes
from agents.evaluation.solved import load_bundled_suite
from agents.interactive.wording import describe_verdict
from agents.search import budgets, search_agent
from agents.value.champion import CHAMPION_FILE, load_champion
from envs import Board
from tests import naive

ZERO_NETWORK = nnet.Network(42, [nnet.Layer(1, "tanh", initial_range=0)])


@pytest.mark.parametrize("stones", [31, 34, 38, 41])
def test_endgames_match_minimax(stones):
    agent = NetworkAgent(ZERO_NETWORK, nodes=50_000)
    for moves in naive.generate_quiet_positions(stones, 8):
        analysis = agent.analyse(Board(moves))
        expected = naive.compute_score(moves)
        assert np.sign(analysis.verdict.score) == analysis.verdict.value == np.sign(expected)
        assert np.sign(-naive.compute_score(f"{moves}{analysis.best + 1}")) == np.sign(expected)
        assert abs(analysis.verdict.score) <= abs(expected)
        (choice,) = agent.choose_all([Board(moves).own], [Board(moves).occupied])
        assert choice["value"] == np.sign(expected)


def test_proofs_are_correct_and_variations_legal():
    agent = NetworkAgent(load_champion(), nodes=400)
    solver = Solver()
    proof_count = 0
    for moves in ["", "44", "4444", *naive.generate_quiet_positions(18, 40)]:
        analysis = agent.analyse(Board(moves))
        final_board = Board(moves + "".join(str(column + 1) for column in analysis.line))
        assert final_board.moves[len(moves)] == str(analysis.best + 1)
        for column, verdict in analysis.columns.items():
            if verdict.score is not None:
                proof_count += 1
                assert verdict.value == -solver.outcome(Board(moves).play(column))
    assert proof_count > 80


def test_lost_position_avoids_fastest_loss():
    agent = NetworkAgent(ZERO_NETWORK, nodes=1000)
    lost_position_count = 0
    for moves in naive.generate_quiet_positions(33, 40):
        scores = {
            int(digit) - 1: -naive.compute_score(moves + digit)
            for digit in naive.list_legal_moves(moves)
        }
        if min(scores.values()) < max(scores.values()) < 0:
            lost_position_count += 1
            assert scores[agent(Board(moves))] > min(scores.values())
    assert lost_position_count >= 3


def test_search_is_stateless():
    reused_agent = NetworkAgent(load_champion(), nodes=300)
    reused_agent(Board("123"))
    expected = NetworkAgent(load_champion(), nodes=300).analyse(Board("4453"))
    assert reused_agent.analyse(Board("4453")) == expected


def test_saved_network_reproduces_analysis(tmp_path):
    network = nnet.Network(
        load_champion().inputs,
        [nnet.Layer(20, "softplus"), nnet.Layer(1, "softsign")],
        dtype="f4",
        seed=0,
    )
    path = tmp_path / "a.net"
    nnet.save(network, path)
    code = "import sys, agents, envs;"
    code += "print(agents.load_agent(sys.argv[1]).analyse(envs.Board('4453')))"
    output = subprocess.check_output([sys.executable, "-c", code, f"{path},nodes=50"], text=True)
    assert output.strip() == str(NetworkAgent(network, nodes=50).analyse(Board("4453")))


def test_champion_size_and_mistake_rate():
    assert CHAMPION_FILE.stat().st_size < 5_000_000
    suite = [position for positions in load_bundled_suite().values() for position in positions]
    assert measure_mistakes(NetworkAgent(load_champion(), nodes=1), suite).mistake_rate < 0.025
    assert (
        measure_mistakes(NetworkAgent(load_champion(), nodes=200), suite[::3]).mistake_rate < 0.012
    )


def test_score_bound_formatting():
    board = Board("32162233751655774411166645")
    exact_verdict = Solver().analyse(board, random.Random(0)).columns[1]
    assert describe_verdict(exact_verdict, board) == "loses in 6"
    text = describe_verdict(NetworkAgent(load_champion()).analyse(board).columns[1], board)
    assert text in ("loses in 6", "loses in at most 6", "loses in at most 7", "loses in at most 8")


def test_inexact_scores_are_conservative():
    agent = NetworkAgent(load_champion(), nodes=400)
    solver = Solver()
    counts_by_exactness = Counter()
    for board in map(Board, naive.generate_quiet_positions(22, 40)):
        expected = solver.scores(board)
        for column, (_, score, exact) in agent.analyse(board).columns.items():
            if score is not None:
                counts_by_exactness[exact] += 1
                assert abs(score) <= abs(expected[column])
                assert score == expected[column] or not exact
    assert min(counts_by_exactness[True], counts_by_exactness[False]) > 10


@pytest.mark.parametrize("nodes", [1, 2, 30, 700])
def test_mirror_symmetry(nodes):
    agent = NetworkAgent(load_champion(), nodes)
    for moves in (
        "2145",
        *naive.generate_quiet_positions(9, 6),
        *naive.generate_quiet_positions(24, 6),
    ):
        mirrored_board = Board(moves.translate(str.maketrans("1234567", "7654321")))
        left = agent.analyse(Board(moves))
        right = agent.analyse(mirrored_board)
        assert {6 - column: verdict for column, verdict in left.columns.items()} == right.columns
        assert [6 - column for column in left.line] == list(right.line)
        assert (6 - left.best, 6 - agent(Board(moves))) == (right.best, agent(mirrored_board))


def test_early_stop_preserves_move_unless_lost():
    agent = NetworkAgent(load_champion(), nodes=600)
    for position in load_bundled_suite()["begin-hard"][:150]:
        analysis = agent.analyse(position.board)
        assert analysis.nodes == 600 or analysis.verdict.score is not None
        assert agent(position.board) == analysis.best or analysis.verdict.value == -1


def test_search_stops_at_deadline(monkeypatch):
    ticks = itertools.count()  # Each call of perf_counter advances by 1 ms.
    monkeypatch.setattr(search_agent, "time", Mock(perf_counter=lambda: next(ticks) / 1000))
    monkeypatch.setattr(budgets, "time", search_agent.time)
    analysis = NetworkAgent(load_champion(), ms=4.5).analyse(Board())
    assert analysis.nodes == 5 * search_agent.FORCED_MOVE_CHECK_INTERVAL


@pytest.mark.parametrize("nodes", [1, 40])
def test_choose_all_matches_analyse(nodes):
    agent = load_agent(f"champion,nodes={nodes}")
    boards = [position.board for group in load_bundled_suite().values() for position in group[:60]]
    boards += map(Board, ["112233", "445533", "start"])
    choices = agent.choose_all(
        [board.own for board in boards], [board.occupied for board in boards]
    )
    assert choices["column"].tolist() == [agent.analyse(board).best for board in boards]


@pytest.mark.parametrize(
    "position", [([1], [0]), ([0], [2]), ([0], [-1]), ([0], [Board().game.board]), ([0, 0], [0])]
)
def test_choose_all_rejects_invalid_bitboards(position):
    with pytest.raises(ValueError, match="bitboards"):
        load_agent("champion,nodes=1").choose_all(*position)
