"""Positions and games in JSON: Kaggle's episodes and refmoves, and what dropfour itself writes."""

import contextlib
from typing import Any

from agents.formats.notation import expand_leading_float
from agents.formats.position import GameDetails, ParsedPosition, StatedScores, validate_scores
from agents.formats.results import DRAW, POINTS, WIN_FOR_SEAT
from envs import Board, Game
from envs.game import STANDARD
from envs.rules import outcome

REFMOVES_FULL_COLUMN_SCORE = -99
_IN_PROGRESS_STATUSES = {"ACTIVE", "INACTIVE", None}


def parse_json_record(record: Any, game: Game) -> ParsedPosition:
    """A record that names its own game is read in that, and any other in `game`."""
    if not isinstance(record, dict):
        raise ValueError(f"expected a JSON object, found {str(record)[:40]!r}")
    if "steps" in record:
        return _parse_episode(record)
    if type(record.get("moves")) in (str, int, float):
        return _parse_own_record(record, game)
    if isinstance(record.get("board"), list):
        return _parse_refmoves(record, game)
    raise ValueError(
        "expected JSON with `moves`, with a `board` of cells, or with an episode's `steps`"
    )


def _parse_integer(value: Any, name: str) -> int:
    """Accept `7`, `7.0` and `"7"`. `name` is the key, for the error message."""
    with contextlib.suppress(ValueError):
        number = float(str(value))  # Through `str`, so that a boolean is rejected.
        if number.is_integer():
            return int(number)
    raise ValueError(f"`{name}` must be a whole number; got {str(value)[:20]!r}")


def _parse_integers(values: list[Any], name: str) -> list[int]:
    return [_parse_integer(value, name) for value in values]


def _normalise_text(value: Any, default: str = "") -> str:
    """Collapse whitespace, including no-break spaces. A null `value` gives `default`."""
    return default if value is None else " ".join(str(value).split())


def _parse_own_record(record: dict[str, Any], game: Game) -> ParsedPosition:
    """A line of games.jsonl, or of a command's --json."""
    fields = {key: value for key, value in record.items() if value is not None}
    if "board" in record or "reason" in record:  # A tournament leaves out the standard board.
        size = _normalise_text(record.get("board"), STANDARD.size)
        game = Game.parse(size, _parse_integer(fields.get("connect", 4), "connect"))
    board = Board(expand_leading_float(str(record["moves"])), game)
    if "result" not in record:
        return ParsedPosition(board)
    opening = _parse_integer(fields.get("opening", 0), "opening")
    result = _normalise_text(record["result"]) or None
    if not 0 <= opening <= len(board.moves):
        raise ValueError(f"`opening` must be a whole number from 0 to {len(board.moves)}")
    if result and result not in POINTS:
        raise ValueError(f"`result` must be one of {', '.join(POINTS)}; got {result[:20]!r}")
    first = _normalise_text(record.get("first"), "X")
    second = _normalise_text(record.get("second"), "O")
    details = GameDetails(first, second, result, _normalise_text(record.get("reason")), opening)
    return ParsedPosition(board, details=details)


def _parse_refmoves(record: dict[str, Any], game: Game) -> ParsedPosition:
    """Only the signs of its scores are reliable. With no scores it is an agent's observation."""
    with contextlib.suppress(KeyError, TypeError):
        if len(record["board"]) == game.cells:
            board = Board.from_grid(_parse_integers(record["board"], "board"), game)
            if "move score" not in record:
                return ParsedPosition(board, is_grid=True)
            signs = {
                column: int(outcome(score))
                for column, score in enumerate(_parse_integers(record["move score"], "move score"))
                if score != REFMOVES_FULL_COLUMN_SCORE
            }
            scores = StatedScores(int(outcome(_parse_integer(record["score"], "score"))), signs)
            validate_scores(board, scores)
            return ParsedPosition(board, True, scores)
    raise ValueError(
        f"expected JSON with a `board` of {game.cells} cells, `score` and `move score`"
    )


def _parse_episode(episode: dict[str, Any]) -> ParsedPosition:
    try:
        configuration = episode["configuration"]
        if "openSpielGameParameters" in configuration:
            board = _replay_actions(configuration, episode["info"]["actionHistory"])
        else:
            grids = [step[0]["observation"]["board"] for step in episode["steps"]]
            board = _replay_grids(configuration, grids)
        first, second = (episode.get("info") or {}).get("TeamNames") or ("X", "O")
        result, reason = _find_result(episode, board)
    except AttributeError, LookupError, TypeError:
        raise ValueError(
            "a Kaggle episode needs `configuration`, and `steps` with boards"
        ) from None
    details = GameDetails(_normalise_text(first, "X"), _normalise_text(second, "O"), result, reason)
    return ParsedPosition(board, details=details)


def _create_game(parameters: dict[str, Any], connect_key: str) -> Game:
    return Game(*(_parse_integer(parameters[key], key) for key in ("columns", "rows", connect_key)))


def _replay_grids(configuration: dict[str, Any], grids: list[list[Any]]) -> Board:
    """An episode of ConnectX."""
    board = Board(game=_create_game(configuration, "inarow"))
    for step, grid in enumerate(grids):
        cells = _parse_integers(grid, "board")
        candidates = board, *map(board.play, board.legal_moves)  # A forfeit repeats the board.
        matches = [
            candidate for candidate in candidates if candidate.grid().ravel().tolist() == cells
        ]
        if not matches:
            raise ValueError(f"no move leads to the board of step {step}")
        board = matches[0]
    return board


def _replay_actions(configuration: dict[str, Any], actions: list[str]) -> Board:
    """An episode of Game Arena, which runs OpenSpiel."""
    if (name := configuration.get("openSpielGameName", "connect_four")) != "connect_four":
        raise ValueError(f"the episode is of {str(name)[:40]!r}, not of connect_four")
    parameters = {"columns": 7, "rows": 6, "x_in_row": 4} | configuration["openSpielGameParameters"]
    board = Board(game=_create_game(parameters, "x_in_row"))
    for action in _parse_integers(actions, "actionHistory"):
        board = board.play(action)
    return board


def _find_result(episode: dict[str, Any], board: Board) -> tuple[str | None, str]:
    """The result and its reason, where the board does not show them. A null reward is a forfeit."""
    last_step = episode["steps"][-1] if episode["steps"] else []
    statuses = episode.get("statuses") or [state.get("status") for state in last_step]
    if board.is_over or len(statuses) != 2 or set(statuses) <= _IN_PROGRESS_STATUSES:
        return None, ""
    rewards = episode.get("rewards") or [state.get("reward") for state in last_step]
    first_reward, second_reward = (
        -float("inf") if reward is None else float(reward) for reward in rewards
    )
    if first_reward == second_reward:
        return DRAW, "stopped"
    winner = 0 if first_reward > second_reward else 1
    status = _normalise_text(statuses[1 - winner], "done").lower()
    return WIN_FOR_SEAT[winner], "forfeit" if status == "done" else f"forfeit: {status}"
