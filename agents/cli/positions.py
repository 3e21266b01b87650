"""Commands that evaluate positions: `analyze`, `solve` and `evaluate`."""

import json
import random
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agents.cli.base import Command, add_game_options, force_option, json_option
from agents.cli.inputs import load_agent_and_game, read_open_boards

if TYPE_CHECKING:
    from envs import Board


def _format_annotated_board(board: Board, notes: dict[int, str], best_columns: list[int]) -> str:
    """Draw `board` with one note per column on its right."""
    from envs.board import MARKS

    heading = f"{board.moves or 'start'}: {MARKS[board.player]} to move"
    board_rows = str(board).splitlines()
    note_rows = []
    for column in range(board.game.columns):
        note = notes.get(column, "-" if column in board.legal_moves else "full")
        note_rows.append(f"    {'>' if column in best_columns else ' '} {column + 1}  {note}")
    width = len(board_rows[0])
    row_pairs = zip_longest(board_rows, note_rows, fillvalue="")
    return "\n".join([heading, *(left.ljust(width) + right for left, right in row_pairs)])


@click.command(
    cls=Command, epilog="dropfour analyze champion 4453\ndropfour analyze runs/a,nodes=1 - --json"
)
@click.argument("agent")
@click.argument("moves", nargs=-1)
@add_game_options
@json_option
def analyze(
    agent: str, moves: tuple[str, ...], board: str | None, connect: int | None, as_json: bool
) -> None:
    """Show an agent's value for each column, and the line that it expects.

    Values are for the side to move, from -1 to 1. "-" reads a position a line from standard input.
    """
    from agents.agent import analyse
    from agents.interactive.json_records import serialise_analysis
    from agents.interactive.wording import describe_verdict

    player, game = load_agent_and_game(agent, board, connect)
    for position in read_open_boards(moves, game):
        analysis = analyse(player, position, random.Random(0))
        if as_json:
            click.echo(json.dumps(serialise_analysis(position, analysis)))
        else:
            notes = {
                column: f"{verdict.value:+.2f}  {describe_verdict(verdict, position)}"
                for column, verdict in analysis.columns.items()
            }
            variation = " ".join(str(column + 1) for column in analysis.line)
            click.echo(_format_annotated_board(position, notes, [analysis.best]))
            click.echo(f"Best: {analysis.best + 1}. Expected line: {variation}\n")


@click.command(cls=Command, epilog="dropfour solve 4453\ndropfour solve start --weak --json")
@click.argument("moves", metavar="MOVES...", nargs=-1, required=True)
@click.option("--weak", is_flag=True, help="The outcome alone, which is quicker.")
@click.option("--no-book", is_flag=True, help="Search without the opening book.")
@add_game_options
@json_option
def solve(
    moves: tuple[str, ...],
    weak: bool,
    no_book: bool,
    board: str | None,
    connect: int | None,
    as_json: bool,
) -> None:
    """Give the exact result of each column: win, draw or loss, and in how many moves."""
    from agents.agent import Verdict
    from agents.cli.display import show_status_line
    from agents.formats.results import OUTCOME_WORDS
    from agents.interactive.json_records import serialise_solution
    from agents.interactive.wording import describe_verdict
    from agents.players.game_choice import resolve_game
    from agents.solver.solver import Solver

    game = resolve_game([], board, connect)
    solver = Solver(game, book=not no_book)
    for position in read_open_boards(moves, game, allow_any_game=not (board or connect)):
        with show_status_line() as set_status:
            solver.on_progress = lambda nodes: set_status(f"Solving: {nodes:,} nodes")
            scores = solver.scores(position, weak)
        verdicts = {column: Verdict.from_score(score) for column, score in scores.items()}
        best_score = max(scores.values())
        best_columns = [column for column, score in scores.items() if score == best_score]
        if as_json:
            click.echo(json.dumps(serialise_solution(position, verdicts, best_columns[0], weak)))
        else:
            notes = {
                column: OUTCOME_WORDS[scores[column]]
                if weak
                else describe_verdict(verdict, position)
                for column, verdict in verdicts.items()
            }
            click.echo(f"{_format_annotated_board(position, notes, best_columns)}\n")


@click.command(
    cls=Command, epilog="dropfour evaluate runs/a,nodes=1\ndropfour evaluate champion solved/*.txt"
)
@click.argument("agent")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--mistakes-out",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write the positions of the mistakes there.",
)
@force_option
@add_game_options
@json_option
def evaluate(
    agent: str,
    files: tuple[Path, ...],
    mistakes_out: Path | None,
    force: bool,
    board: str | None,
    connect: int | None,
    as_json: bool,
) -> None:
    """Count the moves that give away a win or a draw, on solved positions.

    Without files it uses the game's own suite. The mistake rate is the mean over the files.
    """
    from agents.cli import display
    from agents.evaluation import evaluate as evaluation

    with display.show_progress_bar() as advance:
        results = evaluation.evaluate(
            agent,
            *files,
            board=board,
            connect=connect,
            mistakes_out=mistakes_out,
            force=force,
            on_progress=advance,
        )
    if as_json:
        click.echo(json.dumps(results))
        return
    table = display.create_table("set", "positions", "mistakes", "rate", "ms a move")
    rows: list[dict[str, Any]] = [*results["files"], results | {"file": "mean"}]
    for row in rows:
        table.add_row(
            row["file"],
            f"{row['positions']:,}",
            f"{row['mistakes']:,}",
            display.format_percent(row["mistake_rate"], 2),
            f"{row['ms_per_move']:.3f}",
        )
    display.create_console().print(table)
