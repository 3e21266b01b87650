"""Commands for studying the game: `explore`, `review`, `puzzle` and `history`."""

import contextlib
import functools
import json
import os
import sys
from typing import TYPE_CHECKING

import click

from agents.cli.base import (
    SEED_RANGE,
    Command,
    add_game_options,
    has_terminal,
    json_option,
    print_text,
)
from agents.cli.inputs import game_number_option, read_selected_position, read_selected_positions

if TYPE_CHECKING:
    from agents.cli.screen.study import StudyScreen
    from agents.formats.position import ParsedPosition
    from agents.interactive.agent_inspector import AgentInspector
    from agents.interactive.coach import Coach
    from agents.interactive.history import SavedGame
    from agents.interactive.study import Study

OUTCOME_SYMBOLS = {1: "X", 0: "=", -1: "O", None: "?"}

plain_option = click.option("--plain", is_flag=True, help="Print lines, as on a pipe.")


def _create_screen(study: Study, inspector: AgentInspector | None = None) -> StudyScreen:
    from agents.cli.screen.play import create_study_screen
    from agents.interactive.coach import Coach
    from agents.interactive.history import History

    return create_study_screen(study, Coach(study.board.game), History(), inspector=inspector)


def open_study(study: Study, plain: bool = False, inspector: AgentInspector | None = None) -> None:
    """Open the analysis board or, without a terminal, print the analysis."""
    from agents.cli.line_mode import format_agent_comparison, format_hints
    from agents.interactive.coach import Coach
    from agents.interactive.wording import describe_review

    if has_terminal() and not plain:
        from agents.cli.screen.app import run_screen

        run_screen(_create_screen(study, inspector))
        return
    board = study.board
    coach = Coach(board.game)
    print_text(f"{study.title or board.moves or 'start'}\n{board}\n")
    if len(board.moves) > study.opening_length:
        print_text("\n".join(describe_review(coach.review_game(board, study.opening_length))))
    if board.is_over:
        if inspector:
            print_text(f"The game is over, so {inspector.name} has no move.")
        return
    if inspector:
        print_text(format_agent_comparison(coach, inspector, board))
    else:
        print_text(format_hints(coach, board))
    if variation := coach.find_principal_variation(board):
        print_text(f"Best line: {' '.join(variation)}")


@click.command(
    cls=Command,
    epilog="dropfour explore 4453\ndropfour explore episode.json\n"
    "dropfour explore 4453 --agent runs/a,nodes=1",
)
@click.argument("position", default="start")
@click.option(
    "--agent", metavar="AGENT", help="Show its values and its move beside the exact ones."
)
@game_number_option
@plain_option
@add_game_options
def explore(
    position: str,
    agent: str | None,
    game_number: int | None,
    plain: bool,
    board: str | None,
    connect: int | None,
) -> None:
    """Open an analysis board, with exact results, side lines and each mistake."""
    from agents.interactive.agent_inspector import AgentInspector
    from agents.interactive.study import Study
    from agents.interactive.wording import describe_game
    from agents.players.game_choice import resolve_game
    from agents.players.specs import read_spec

    specs = [] if agent is None else [read_spec(agent)]
    game = resolve_game(specs, board, connect)
    allow_any_game = not (board or connect)
    has_screen = sys.stdout.isatty() and not plain
    if has_screen:
        positions = [read_selected_position(position, game, game_number, allow_any_game)]
    else:
        positions = read_selected_positions(position, game, game_number, allow_any_game)
    for parsed in positions:  # A record has its own board size, which a network may not play.
        resolve_game(specs, parsed.board.game.size, parsed.board.game.connect)
    if position == "-" and has_screen and os.name == "posix":
        # Standard input held the position, so reattach it to the terminal for key presses.
        os.dup2(os.open(os.ttyname(sys.stdout.fileno()), os.O_RDWR), sys.stdin.fileno())
    inspector = AgentInspector(specs[0]) if specs else None
    with contextlib.closing(inspector) if inspector else contextlib.nullcontext():
        for parsed in positions:
            open_study(Study(parsed.board, parsed.opening, describe_game(parsed)), plain, inspector)


@click.command(cls=Command, epilog="dropfour review 4453623\ndropfour review episode.json --json")
@click.argument("game")
@game_number_option
@add_game_options
@json_option
def review(
    game: str, game_number: int | None, board: str | None, connect: int | None, as_json: bool
) -> None:
    """List the moves of GAME that gave away a win or a draw, and how each is punished.

    GAME may be a file of several games, or a tournament's directory.
    """
    from agents.interactive.coach import Coach
    from agents.players.game_choice import resolve_game

    default_game = resolve_game([], board, connect)
    allow_any_game = not (board or connect)
    positions = read_selected_positions(game, default_game, game_number, allow_any_game)
    for position in positions:
        if position.is_grid:
            raise position.create_error(
                "a grid does not say in which order its discs fell: try explore"
            )
    get_coach = functools.cache(Coach)
    for position in positions:
        _print_review(position, get_coach(position.board.game), as_json)


def _print_review(position: ParsedPosition, coach: Coach, as_json: bool) -> None:
    from agents.interactive.json_records import serialise_review
    from agents.interactive.wording import describe_game, describe_move, describe_review

    board = position.board
    game_review = coach.review_game(board, position.opening)
    refutations = [coach.find_refutation(mistake) for mistake in game_review.mistakes]
    if as_json:
        click.echo(json.dumps(serialise_review(position, game_review, refutations)))
        return
    if position.details:
        print_text(describe_game(position))
    symbols = "".join(OUTCOME_SYMBOLS[outcome] for outcome in game_review.outcomes[1:])
    print_text(f"{board}\n\nMoves    {board.moves}\nWinning  {symbols}\n")
    mistake_sentences = map(describe_move, game_review.mistakes)
    refutation_by_sentence = dict(zip(mistake_sentences, refutations, strict=True))
    for sentence in describe_review(game_review):
        print_text(sentence)
        if refutation := refutation_by_sentence.get(sentence):
            print_text(f"  Best play then: {refutation}")
    print_text("")


@click.command(cls=Command, epilog="dropfour puzzle\ndropfour puzzle --board 9x6")
@click.option("--seed", type=SEED_RANGE, metavar="S", help="Make the puzzles repeat themselves.")
@plain_option
@add_game_options
def puzzle(seed: int | None, plain: bool, board: str | None, connect: int | None) -> None:
    """Find the only winning or saving move, and play it out."""
    from agents.interactive.history import History
    from agents.interactive.puzzles import PuzzleGenerator
    from agents.players.game_choice import resolve_game

    puzzles = PuzzleGenerator(resolve_game([], board, connect), History(), seed)
    if plain or not has_terminal():
        from agents.cli.line_mode import run_puzzles

        run_puzzles(puzzles)
    else:
        from agents.cli.screen.app import run_screen
        from agents.cli.screen.puzzle import PuzzleScreen

        run_screen(PuzzleScreen(puzzles))
    puzzles.history.flush_puzzle_results()
    if puzzles.history.error_message:
        print_text(f"Results are not being saved: {puzzles.history.error_message}", err=True)


@click.command(cls=Command, epilog="dropfour history\ndropfour history 12")
@click.argument("number", type=click.IntRange(min=1), required=False)
@plain_option
@json_option
def history(number: int | None, plain: bool, as_json: bool) -> None:
    """List your games with your rating, or open the game of that NUMBER."""
    from agents.interactive.history import History, summarise_rating
    from agents.interactive.json_records import serialise_saved_game

    game_history = History()
    games = [game for game in game_history.list_games() if number in (None, game.id)]
    if game_history.error_message and not games:
        raise ValueError(game_history.error_message)
    if number and not games:
        raise ValueError(f"there is no game {number}")
    if as_json:
        for game in games:
            click.echo(json.dumps(serialise_saved_game(game)))
    elif number:
        open_study(_load_study(games[0]), plain)
    elif plain or not (games and has_terminal()):
        print_text("\n".join([*map(str, reversed(games)), str(summarise_rating(games))]))
    else:
        from agents.cli.screen.app import run_screen
        from agents.cli.screen.history import HistoryScreen

        run_screen(HistoryScreen(games, lambda game: _create_screen(_load_study(game))))


def _load_study(saved: SavedGame) -> Study:
    from agents.interactive.study import Study  # Listing games must load no compiled code.

    return Study.from_saved_game(saved)
