"""The state of an analysis board: a main variation, side variations and the current position."""

from typing import NamedTuple

from agents.interactive.history import SavedGame
from envs import Board, Game
from envs.board import DIGITS


class Branch(NamedTuple):
    """A side variation."""

    divergence_ply: int  # The length of its common prefix with the main variation.
    first_unique_ply: int  # The length of its longest common prefix with any earlier variation.
    variation: str


class Study:
    """Variations are move strings from the empty board. `board` lies on `current_variation`."""

    def __init__(self, last_board: Board, opening_length: int = 0, title: str = "") -> None:
        self.board = last_board
        self.opening_length = opening_length
        self.title = title
        self.variations = [last_board.moves]
        self.current_variation = last_board.moves

    @classmethod
    def from_saved_game(cls, saved: SavedGame) -> Study:
        last_board = Board(saved.moves, Game.parse(saved.board, saved.connect))
        return cls(last_board, saved.opening, f"{saved.first} (X) against {saved.second} (O)")

    @property
    def main_variation(self) -> str:
        return self.variations[0]

    def go_to_position(self, moves: str) -> None:
        """`moves` must be a prefix of a variation."""
        self.current_variation = self._find_variations(moves)[0]
        self.board = Board(moves, self.board.game)

    def step_plies(self, ply_count: int) -> None:
        ply = max(len(self.board.moves) + ply_count, 0)
        self.go_to_position(self.current_variation[:ply])

    def go_to_main_variation(self, ply: int | None = None) -> None:
        """`ply` defaults to where the current position diverges from the main variation."""
        if ply is None:
            ply = count_common_prefix(self.board.moves, self.main_variation)
        self.current_variation = self.main_variation
        self.go_to_position(self.main_variation[:ply])

    def play_column(self, column: int) -> None:
        self.board.play(column)  # Raises for an illegal move, before any state changes.
        self.add_variation(self.board.moves + DIGITS[column])
        self.step_plies(1)

    def add_variation(self, moves: str) -> None:
        """Select a variation that starts with `moves`, extending or adding one if necessary."""
        if matches := self._find_variations(moves):
            self.current_variation = matches[0]
            return
        self.current_variation = moves
        for index, variation in enumerate(self.variations):
            if moves.startswith(variation):
                self.variations[index] = moves
                return
        self.variations.append(moves)

    def list_branches(self) -> list[Branch]:
        branches = []
        for index, variation in enumerate(self.variations[1:], 1):
            lengths = [count_common_prefix(variation, other) for other in self.variations[:index]]
            branches.append(Branch(lengths[0], max(lengths), variation))
        return branches

    def _find_variations(self, prefix: str) -> list[str]:
        """The current variation comes first, so that navigation stays on it."""
        candidates = self.current_variation, *self.variations
        return [variation for variation in candidates if variation.startswith(prefix)]


def count_common_prefix(first: str, second: str) -> int:
    for index, (first_move, second_move) in enumerate(zip(first, second, strict=False)):
        if first_move != second_move:
            return index
    return min(len(first), len(second))
