"""The rules and the environments, on every supported board size."""

import pickle
import random

import gymnasium
import numba
import numpy as np
import pyspiel
import pytest
from pettingzoo.test import api_test

import envs
from envs import Board, Game, rules
from tests import naive

ALL_GAMES = [
    Game(columns, rows, connect)
    for columns in range(4, 10)
    for rows in range(4, 64 // columns)
    for connect in range(3, 7)
]


def test_all_games_match_openspiel():
    rng = random.Random(0)
    for game in ALL_GAMES:
        sizes = {"rows": game.rows, "columns": game.columns, "x_in_row": game.connect}
        reference = pyspiel.load_game("connect_four", sizes)
        for _ in range(25):
            board = Board(game=game)
            state = reference.new_initial_state()
            while not state.is_terminal():
                assert list(board.legal_moves) == state.legal_actions()
                column = rng.choice(board.legal_moves)
                board = board.play(column)
                state.apply_action(column)
            assert board.is_over
            assert state.returns()[0] == {0: 1, 1: -1, None: 0}[board.winner]
            assert str(state).upper().split() == str(board).replace(" ", "").split()[:-1]


def evaluate_rules(game, own, occupied):
    return (
        rules.winning_moves(game, own, occupied),
        rules.safe_moves(game, own, occupied),
        rules.mirror(game, own),
        rules.and_above(game, own),
        int(rules.has_line(game, own ^ occupied)),
    )


evaluate_rules_compiled = numba.njit(evaluate_rules)


@pytest.mark.parametrize("game", naive.GAMES, ids=str)
def test_random_games_match_naive(game):
    rng = random.Random(0)
    digits = "123456789"[: game.columns]
    for _ in range(12):
        for board in Board(naive.generate_random_game(rng, game), game).history():
            moves = board.moves
            legal = naive.list_legal_moves(moves, game)
            stones = {(c, game.rows - 1 - r): v - 1 for (r, c), v in np.ndenumerate(board.grid())}
            assert {cell: v for cell, v in stones.items() if v >= 0} == naive.get_cell_owners(moves)
            assert board.winner == naive.find_winner(moves, game)
            assert [digits[column] for column in board.legal_moves] == legal
            expected = evaluate_rules(game, board.own, board.occupied)
            wins, safe, *_ = expected
            assert evaluate_rules_compiled(game, board.own, board.occupied) == expected
            winning = [d for d in legal if naive.find_winner(moves + d, game) is not None]
            assert [digits[column] for column in board.columns_of(wins)] == winning
            if not winning:
                safe_digits = [d for d in legal if naive.is_quiet(moves + d, game)]
                assert [digits[column] for column in board.columns_of(safe)] == safe_digits
        mirrored = Board(moves.translate(str.maketrans(digits, digits[::-1])), game)
        assert (board.mirrored(), board.mirrored().moves) == (mirrored, mirrored.moves)
        assert Board.from_grid(board.grid(), game) == pickle.loads(pickle.dumps(board)) == board
        owners = naive.get_cell_owners(moves)
        complete_lines = [
            x for x in naive.list_lines(game) if {owners.get(cell) for cell in x} in ({0}, {1})
        ]
        assert board.winning_cells() == {
            (game.rows - 1 - r, c) for x in complete_lines for c, r in x
        }


@pytest.mark.parametrize(
    ("game", "count"), [(Game(4, 4), 161_029), (Game(4, 5), 1_706_255), (Game(5, 4), 3_945_711)]
)
def test_position_counts_match_tromp(game, count):
    """The rules are plain arithmetic, so NumPy can apply them to a whole ply at once."""
    own = np.zeros(1, np.int64)
    occupied = np.zeros(1, np.int64)
    total = 0
    while len(own):
        total += len(own)
        is_non_terminal = ~rules.has_line(game, own ^ occupied)
        moves = [rules.landing(game, occupied, column) for column in range(game.columns)]
        children = [
            np.array(rules.play(own, occupied, m))[:, is_non_terminal & (m != 0)] for m in moves
        ]
        own, occupied = np.hstack(children)
        unique_indices = np.unique(own + occupied, return_index=True)[1]
        own, occupied = own[unique_indices], occupied[unique_indices]
    assert total == count


@pytest.mark.parametrize(
    ("numbers", "limit"),
    [
        ((3, 6), "columns must be from 4 to 9"),
        ((10, 5), "columns must be from 4 to 9"),
        ((9, 7), "with 9 columns, rows must be from 4 to 6"),
        ((8, 8), "from 4 to 7"),
        ((7, 3), "rows must be from 4"),
        ((7, 6, 2), "connect must be from 3 to 6"),
        ((7, 6, 7), "connect must be from 3 to 6"),
    ],
)
def test_game_rejects_out_of_range_size(numbers, limit):
    with pytest.raises(ValueError, match=limit):
        Game(*numbers)


def test_boards_of_different_games_differ():
    assert Game.parse(" 8X7", 5) is Game(columns=8, rows=7, connect=5)
    assert Board("44", game=Game(connect=5)) != Board("44") == Board("44", game=Game())
    with pytest.raises(ValueError, match="this is 7x6"):
        envs.aec_env().reset(options={"position": Board(game=Game(8, 7))})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sizes", [(8, 7, 5), (4, 4, 3)], ids=str)
def test_environments_agree(sizes):
    keywords = dict(zip(("columns", "rows", "connect"), sizes, strict=True))
    aec = envs.aec_env(render_mode="rgb_array", **keywords)
    api_test(aec, num_cycles=100)
    both_sides = gymnasium.make_vec("envs:DropFour-v0", opponent=None, **keywords)
    vector = gymnasium.make_vec("envs:DropFour-v0", seat="random", **keywords)
    single = gymnasium.make("envs:DropFour-v0", seat="random", **keywords)
    assert single.observation_space.shape == (sizes[1], sizes[0], 2)
    for seed, actions in enumerate(np.random.default_rng(0).integers(sizes[0], size=(100, 60))):
        for env in aec, both_sides, vector, single:
            env.reset(seed=seed)
        for action in actions:
            single_result, vector_result = single.step(action), vector.step([action])
            assert all(np.array_equal(single_result[i], vector_result[i][0]) for i in range(3))
            if single_result[2]:
                break
        for action in actions:
            mover = aec.agent_selection
            aec.step(action)
            planes, reward, terminated, *_ = both_sides.step([action])
            assert (reward[0], terminated[0]) == (aec.rewards[mover], aec.terminations[mover])
            if terminated[0]:
                break
            assert np.array_equal(planes[0], aec.last()[0]["observation"])


@pytest.mark.parametrize("game", naive.GAMES, ids=str)
def test_parsed_moves_match_played_moves(game):
    rng = random.Random(0)
    for _ in range(10):
        moves = naive.generate_random_game(rng, game)
        for played in Board(moves, game).history():
            parsed = Board(played.moves, game)
            assert parsed == played
            assert (parsed.legal_moves, parsed.winner) == (played.legal_moves, played.winner)
        for extra_moves in "1", "23", "412":
            with pytest.raises(ValueError, match=f"move {len(moves) + 1} of .* already over"):
                Board(moves + extra_moves, game)
