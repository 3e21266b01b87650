"""Write a suite of solved positions, reached by random play and scored by BitBully.

    python scripts/make_suite.py agents/data/suite --each 500 OTHER_SETS/*.txt

The six sets are split by the stones on the board and by how long perfect play still lasts.
Positions in the OTHERS files, and their mirror images, are excluded.
"""

import random
from pathlib import Path

import bitbully
import click

from envs import Board, rules
from envs.game import STANDARD

STAGES = {"begin": range(1, 15), "middle": range(15, 29), "end": range(29, 42)}
SETS = {"begin": ("easy", "medium", "hard"), "middle": ("easy", "medium"), "end": ("easy",)}
MEDIUM_MIN_PLIES, HARD_MIN_PLIES = 14, 28  # Plies still to be played.


def sample_position(stone_count: int, rng: random.Random) -> Board:
    """Return a position after `stone_count` random moves, none of which allows an instant win."""
    board = Board()
    while len(board.moves) < stone_count:
        columns = board.columns_of(rules.safe_moves(STANDARD, board.own, board.occupied))
        board = board.play(rng.choice(columns)) if columns else Board()
    return board


def classify_difficulty(board: Board, score: int) -> str:
    remaining_plies = rules.plies_to_end(STANDARD, score, board.occupied)
    return (
        "hard"
        if remaining_plies >= HARD_MIN_PLIES
        else "medium"
        if remaining_plies >= MEDIUM_MIN_PLIES
        else "easy"
    )


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.argument("others", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--each", default=500, help="Positions in each set.")
@click.option("--seed", default=1)
def main(directory: Path, others: tuple[Path, ...], each: int, seed: int) -> None:
    rng, oracle = random.Random(seed), bitbully.BitBully()
    excluded_boards = [
        Board(line.split()[0]) for path in others for line in path.read_text().splitlines()
    ]
    seen = {rules.position_key(STANDARD, board.own, board.occupied) for board in excluded_boards}
    directory.mkdir(parents=True, exist_ok=True)
    for stage, stone_counts in STAGES.items():
        sets = {name: [] for name in SETS[stage]}
        while any(len(lines) < each for lines in sets.values()):
            board = sample_position(rng.choice(stone_counts), rng)
            if (key := rules.position_key(STANDARD, board.own, board.occupied)) in seen:
                continue
            seen.add(key)
            oracle_board = bitbully.Board([int(digit) - 1 for digit in board.moves])
            score = oracle.mtdf(oracle_board)
            lines = sets.get(classify_difficulty(board, score))
            if lines is not None and len(lines) < each:
                scores = oracle.score_all_moves(oracle_board)
                columns = " ".join(str(scores.get(column, "-")) for column in range(7))
                lines.append(f"{board.moves} {score} {columns}\n")
        for name, lines in sets.items():
            (directory / f"{stage}-{name}.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
