"""Line-based games and puzzles, for pipes and plain terminals."""

import sys
import time
from collections.abc import Callable, Iterator

import click

from agents.cli.base import print_text
from agents.interactive.agent_inspector import AgentFailure, AgentInspector
from agents.interactive.coach import Coach, Hints, find_best_columns
from agents.interactive.history import History
from agents.interactive.puzzles import Attempt, PuzzleGenerator
from agents.interactive.session import Session
from agents.interactive.wording import describe_agent_result, describe_review, describe_verdict
from agents.utils.textfiles import iterate_lines
from envs import Board, IllegalMoveError

HELP_TEMPLATE = "1-{} play, u undo, r redo, h hint, hints on/off, n new game, s swap sides, q quit"


class LineMode:
    def __init__(self, session: Session, always_hint: bool, pace_seconds: float | None) -> None:
        self.session = session
        self.always_hint = always_hint
        self.pace_seconds = pace_seconds
        self.coach = session.coach
        self._column_count = session.start_board.game.columns
        self._printed_board: Board | None = None

    def run(self) -> None:
        session = self.session
        commands = read_commands(self._get_prompt)
        print_text(f"{session.format_matchup()}\n{HELP_TEMPLATE.format(self._column_count)}")
        while True:
            _print_save_notice(session.history)
            if session.is_opponent_turn:
                self._play_agent_move()
                continue
            self._print_position()
            if session.is_agent_turn and self.pace_seconds is not None:
                time.sleep(self.pace_seconds)
                self._play_agent_move()
                continue
            if (command := next(commands, None)) is None:
                return
            try:
                self._dispatch_command(command)
            except IllegalMoveError as error:
                print_text(f"Not played: {error}.")

    def _get_prompt(self) -> str:
        if self.session.board.is_over:
            return "n for a new game, q to quit"
        if self.session.is_agent_turn:
            return "Enter for the next move"
        return self.session.format_label(self.session.board.player)

    def _dispatch_command(self, command: str) -> None:
        session = self.session
        match command:
            case "" if session.is_agent_turn:
                self._play_agent_move()
            case "":
                raise IllegalMoveError(
                    f"the line is empty; type a column from 1 to {self._column_count}"
                )
            case "u" | "undo":
                session.undo_turn()
            case "r" | "redo":
                session.redo_turn()
            case "n" | "new" | "s" | "swap":
                session.start_game(swap=command.startswith("s"))
                print_text(session.format_matchup())
                self._printed_board = None
            case "h" | "hint":
                self._print_hints()
            case "hints" | "hints on" | "hints off":
                self.always_hint = command != "hints off"
                self._printed_board = None
            case "?" | "help":
                print_text(HELP_TEMPLATE.format(self._column_count))
            case _:
                session.play_input(command)

    def _play_agent_move(self) -> None:
        session = self.session
        column = session.current_player.agent(session.board, session.rng)
        print_text(f"{session.format_label(session.board.player)} plays {column + 1}.")
        session.play_column(column)

    def _print_position(self) -> None:
        """Print the board with its hints or review, unless it was the last one printed."""
        session = self.session
        board = session.board
        if board is self._printed_board:
            return
        self._printed_board = board
        print_text(f"\n{board}\n")
        if board.is_over:
            wins = [f"{player.name} {session.count_wins(player)}" for player in session.players]
            print_text(f"{session.describe_result()} Moves: {board.moves}")
            print_text(f"Score: {'; '.join(wins)}; drawn {session.count_wins(None)}.")
            review = self.coach.review_game(board)
            session.store_mistakes(review, board)
            print_text("\n".join(describe_review(review)))
        elif self.always_hint:
            self._print_hints()

    def _print_hints(self) -> None:
        self.session.mark_assisted()
        print_text(format_hints(self.coach, self.session.board))


def _print_save_notice(history: History | None) -> None:
    if history and (notice := history.poll_notice()):
        print_text(notice, err=True)


def format_hints(coach: Coach, board: Board) -> str:
    descriptions = _describe_hints(coach.compute_final_hints(board), board)
    return "\n".join(f"  {description}" for description in descriptions.values())


def format_agent_comparison(coach: Coach, inspector: AgentInspector, board: Board) -> str:
    """The hints, with the agent's value beside each and `>` at its move."""
    hints = coach.compute_final_hints(board)
    result = inspector.analyse_board(board)
    descriptions = _describe_hints(hints, board)
    width = max(map(len, descriptions.values())) + 2
    chosen_column = None if isinstance(result, AgentFailure) else result.best
    verdicts = {} if isinstance(result, AgentFailure) else result.columns
    lines = [f"  {'   exact':<{width}}{inspector.name}"] if verdicts else []
    for column, description in descriptions.items():
        marker = ">" if column == chosen_column else " "
        value = ""
        if verdict := verdicts.get(column):
            value = f"{verdict.value:+.2f}  {describe_verdict(verdict, board)}"
        lines.append(f"{marker} {description:<{width}}{value}".rstrip())
    lines.append(describe_agent_result(inspector.name, result, board, hints))
    if isinstance(result, AgentFailure) and result.details:
        lines.append(result.details)
    return "\n".join(lines)


def _describe_hints(hints: Hints, board: Board) -> dict[int, str]:
    descriptions = {}
    best_columns = find_best_columns(hints)
    for column, verdict in hints.items():
        note = ""
        if verdict.score is None:
            note = " (an opinion)"
        elif column in best_columns:
            note = " (best)"
        descriptions[column] = f"{column + 1}: {describe_verdict(verdict, board)}{note}"
    return descriptions


def read_commands(get_prompt: Callable[[], str]) -> Iterator[str]:
    """Yield each line of standard input in lower case, until `q` or EOF."""
    file = click.open_file("-", encoding="utf-8-sig", errors="replace")
    lines = iterate_lines(file, "standard input")
    while True:
        print_text(f"{get_prompt()}> ", nl=False)
        line = next(lines, "")
        if not (line and sys.stdin.isatty()):
            print_text(line.strip())  # Only a terminal echoes its input.
        if not line or line.strip().lower() in ("q", "quit"):
            return
        yield " ".join(line.lower().split())


def run_puzzles(puzzles: PuzzleGenerator) -> None:
    print_text(f"1-{puzzles.game.columns} play, h show the move, n next puzzle, q quit")
    commands = read_commands(lambda: attempt.prompt)
    while True:
        attempt = puzzles.start_attempt()
        print_text(f"\nPosition {attempt.board.moves}. {attempt.puzzle.caption}\n{attempt.board}\n")
        while not attempt.board.is_over:
            _print_save_notice(puzzles.history)
            if (command := next(commands, None)) is None:
                return
            if command in ("n", "next"):
                break
            _dispatch_puzzle_command(attempt, command)
        else:
            print_text(f"{attempt.prompt} Your puzzle rating is {puzzles.rating}.")


def _dispatch_puzzle_command(attempt: Attempt, command: str) -> None:
    if command in ("h", "hint"):
        print_text(f"The move is {attempt.reveal_best_move() + 1}.")
        return
    try:
        attempt.play_input(command)
    except IllegalMoveError as error:
        print_text(f"No: {error}.")
        return
    if not attempt.board.is_over:
        attempt.play_defence()
        print_text(f"The defence plays {attempt.board.moves[-1]}.")
    print_text(f"{attempt.board}\n")
