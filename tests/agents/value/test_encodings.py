import numpy as np
import pytest

import agents
import nnet
from agents import NetworkAgent
from agents.value.champion import load_champion
from envs import Board, Game
from envs.game import STANDARD
from tests import naive


def compute_reference_features(moves, game=STANDARD):
    """A reference implementation of the features in docs/encodings.md."""
    cells = [(column, row) for column in range(game.columns) for row in range(game.rows)]
    lines = naive.list_lines(game)
    owners = naive.get_cell_owners(moves)
    has_separate_diagonals = game.rows > 2 * game.connect - 2

    def get_sort_key(line):
        (_, first_row), (_, second_row) = line[:2]
        return first_row != second_row, has_separate_diagonals and first_row > second_row, line[0]

    non_vertical = sorted((line for line in lines if line[0][0] != line[1][0]), key=get_sort_key)
    empty = set(cells) - owners.keys()
    playable = {(c, r) for c, r in empty if (c, r - 1) not in empty}
    stones = [{cell for cell in owners if owners[cell] == player} for player in (0, 1)]

    def find_open_lines(gap_count, own_stones):
        open_lines = [line for line in lines if set(line) <= own_stones | empty]
        return [line for line in open_lines if len(empty & set(line)) == gap_count]

    def collect_empty_cells(lines):
        return {cell for line in lines for cell in line} & empty

    def encode_one_hot(index, size):
        return [i == index for i in range(size)]

    threats = [collect_empty_cells(find_open_lines(1, own_stones)) for own_stones in stones]
    one_hot_groups = encode_one_hot(len(moves) % 2, 2) + encode_one_hot(
        len(moves) * 11 // (len(cells) + 2), 11
    )
    planes = []
    for player, own_stones in enumerate(stones):
        plays_last_stone = (len(cells) - 1) % 2 == player
        due = {(c, r) for c, r in empty if (game.rows - r) % 2 == plays_last_stone}
        opponent_threats = threats[1 - player]
        blocked = {(c, up) for c, r in opponent_threats - due for up in range(r, game.rows)}
        attainable_sets = [due - blocked, empty - due - blocked, due | playable, due - playable]
        has_line = [
            any(set(line) <= own_stones | attainable for line in lines)
            for attainable in attainable_sets
        ]
        live = {
            (c, r) for c, r in threats[player] if not {(c, x) for x in range(r)} & opponent_threats
        }
        one_hot_groups += encode_one_hot(sum(flag << i for i, flag in enumerate(has_line)), 16)
        one_hot_groups += encode_one_hot(min(len(live & due), 2) + 3 * min(len(live - due), 2), 9)
        two_gap_lines = find_open_lines(2, own_stones)
        threatening = collect_empty_cells(two_gap_lines)
        forcing = collect_empty_cells(
            line
            for line in two_gap_lines
            if line not in non_vertical or set(line) <= own_stones | playable
        )
        above_playable = {(c, r + 1) for c, r in playable}
        stacked = {(c, r + step) for c, r in threats[player] for step in (-1, 1)}
        for plane in (
            own_stones,
            threats[player],
            threatening & playable,
            threatening & above_playable,
            forcing & playable,
            threatening & stacked,
        ):
            planes += [cell in plane for cell in cells]
        planes += [line in two_gap_lines for line in non_vertical]
        planes += [set(line) <= own_stones | due | playable for line in non_vertical]
    return one_hot_groups + planes


@pytest.mark.parametrize("game", [STANDARD, Game(8, 7), Game(9, 5, 5), Game(5, 5, 3)], ids=str)
def test_features_match_reference(game):
    max_stones = game.cells * 3 // 4 if game.connect > 3 else 8
    lengths = range(1, max_stones, 3)
    positions = [
        moves
        for stones in lengths
        for moves in naive.generate_quiet_positions(stones, 2, game=game)
    ]
    inputs = agents.encode([Board(moves, game) for moves in positions])
    assert inputs.dtype == np.float32
    assert inputs.tolist() == [compute_reference_features(moves, game) for moves in positions]


def test_stones_encoding():
    board = Board("18827", Game(8, 7))
    expected = np.choose(board.grid().ravel(), [0, -1, 1])
    assert agents.encode([board], "stones").tolist() == [expected.tolist()]
    assert agents.encode([]).shape == (0, 759)


def mirror_moves(moves):
    return moves.translate(str.maketrans("1234567", "7654321"))


def test_root_values_match_network():
    analysis = NetworkAgent(load_champion(), nodes=1).analyse(Board("453"))
    for column, verdict in analysis.columns.items():
        child_moves = f"453{column + 1}"
        first_player_values = load_champion().predict(
            [
                compute_reference_features(child_moves),
                compute_reference_features(mirror_moves(child_moves)),
            ]
        )
        assert verdict.value == pytest.approx(-first_player_values.mean(), abs=1e-4)


@pytest.mark.parametrize("activation", nnet.ACTIVATIONS)
def test_42_input_network_uses_stones_encoding(activation):
    network = nnet.Network(42, [nnet.Layer(5, activation), nnet.Layer(1, "tanh")], seed=0)

    def predict_value(moves):
        return network.predict(np.choose(Board(moves).grid().ravel(), [0, -1, 1])).item()

    for column, verdict in NetworkAgent(network, nodes=1).analyse(Board("45")).columns.items():
        child_moves = f"45{column + 1}"
        expected = -(predict_value(child_moves) + predict_value(mirror_moves(child_moves))) / 2
        assert verdict.value == pytest.approx(expected, abs=1e-4)
