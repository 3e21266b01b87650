import contextlib
import json
import sqlite3

import pytest

from agents.interactive.history import History, PuzzleKey, summarise_rating
from agents.interactive.player import Player
from agents.interactive.rating import LEVEL_RATINGS, compute_rating
from agents.interactive.session import Session
from envs import Board
from envs.game import STANDARD


def create_session(level, is_second=False, start=""):
    players = [Player("You"), Player.from_spec("champion", STANDARD).copy_with_level(level)]
    if is_second:
        players.reverse()
    return Session(players, Board(start), history=History())


def play_moves(session, moves):
    for digit in moves:
        session.play_column(int(digit) - 1)
    return session


def list_saved_moves():
    return [game.moves for game in History().list_games()]


def test_save_each_move_and_keep_finished_game_on_undo():
    session = create_session(3)
    for length in range(1, 8):
        play_moves(session, "1212121"[length - 1])
        assert list_saved_moves() == ["1212121"[:length]]
    session.undo_turn()
    play_moves(session, "7")
    assert [(game.moves, game.is_rated) for game in History().list_games()] == [
        ("1212127", False),
        ("1212121", True),
    ]


def test_only_complete_unassisted_games_are_rated():
    play_moves(create_session(3, is_second=True), "1212121")
    play_moves(create_session(3, start="12"), "12121")
    assisted = create_session(3)
    assisted.mark_assisted()
    play_moves(assisted, "1212121")
    undone = play_moves(create_session(3), "77")
    undone.undo_turn()
    play_moves(undone, "1212121")
    play_moves(create_session(3), "12")
    games = History().list_games()
    assert [game.is_rated for game in games] == [False] * 4 + [True]
    assert summarise_rating(games)[:2] == (compute_rating([(LEVEL_RATINGS[3], 0)]), 1)


def test_rating_converges():
    """A score of 75% corresponds to 191 Elo."""
    assert compute_rating([(1000, index % 4 > 0) for index in range(400)]) == pytest.approx(
        1191, abs=20
    )


def test_initial_rating_converges_in_12_games():
    assert compute_rating([(1300, index % 2) for index in range(12)]) == pytest.approx(
        1300, abs=100
    )


def test_concurrent_sessions_keep_both_continuations():
    first = play_moves(create_session(3), "44")
    second = create_session(3)
    second.restore_game(History().list_games()[0], has_same_players=True)
    play_moves(first, "11")
    play_moves(second, "77")
    play_moves(first, "1")
    assert list_saved_moves() == ["44111", "4477"]


def test_resume_after_new_game_and_sigkill(cli):
    cli("play", "random", "--second", "--seed", 1, stdin="1\nn\n")
    process = cli.start("play", "--resume")
    process.stdin.write("2\n")
    process.stdin.flush()
    cli.wait_until(lambda: len(list_saved_moves()[0]) == 5)
    process.kill()
    (game,) = map(json.loads, cli("history", "--json").splitlines())
    assert (game["moves"][1::2], game["first"], game["rated"]) == ("12", "random", False)
    assert str(Board(game["moves"])) in cli("play", "--resume", game["id"])


def test_resume_requires_named_code(cli):
    (cli.directory / "bot.py").write_text("def act(observation, configuration): return 6")
    cli("play", "bot.py", stdin="1\n")
    assert "name it again" in cli.run("play", "--resume", status=2)[1][0]
    cli("play", "bot.py", "--resume", stdin="2\n")
    assert list_saved_moves() == ["1727"]


@pytest.mark.parametrize("fault", ["home_is_file", "corrupt", "newer_schema"])
def test_unusable_history_is_left_unchanged(home, fault):
    home.parent.mkdir(exist_ok=True)
    if fault == "home_is_file":
        path = home
        path.write_text("user data")
    else:
        home.mkdir()
        path = home / "history.sqlite"
        path.write_text("user data" * 99 if fault == "corrupt" else "")
    if fault == "newer_schema":
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 2")
    original_bytes = path.read_bytes()
    session = play_moves(create_session(1), "4455")
    assert str(home) in session.history.error_message
    assert (session.board.moves, path.read_bytes()) == ("4455", original_bytes)


@contextlib.contextmanager
def hold_read_lock(home):
    with contextlib.closing(sqlite3.connect(home / "history.sqlite", autocommit=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM games").fetchall()
        yield


def test_failed_writes_are_retried_after_read_lock(home, monkeypatch):
    monkeypatch.setattr("agents.interactive.history.BUSY_TIMEOUT_SECONDS", 0.01)
    session = play_moves(create_session(3), "12")
    history = session.history
    with hold_read_lock(home):
        play_moves(session, "12121")
        history.add_attempt(PuzzleKey("7x6", 4, "44"), 900, is_solved=True)
        assert "locked" in history.poll_notice()
        assert (session.recorder.stored_game, history.list_attempts()) == (None, [(900, 1)])
        session.start_game()
        play_moves(session, "4")
    play_moves(session, "4")
    assert list_saved_moves() == ["44", "1212121"]
    assert (history.error_message, history.poll_notice()) == ("", "Saving works again.")
    assert History().list_attempts() == [(900, 1)]


def test_line_mode_reports_corrupt_history(cli, home):
    home.mkdir(parents=True)
    (home / "history.sqlite").write_text("user data" * 99)
    process = cli.start("play", "--two-players")
    assert "Not saved." in process.stderr.readline()
    assert process.poll() is None


@pytest.mark.parametrize("seat_option", [[], ["--second"]])
def test_resume_with_watch_copies_game(cli, seat_option):
    cli("play", "alphabeta,depth=1", *seat_option, stdin="4\n")
    (original,) = History().list_games()
    cli("play", "--resume", "--watch", "random", "--pace", 0)
    watched, unchanged = History().list_games()
    expected = [original.first_spec or "random", original.second_spec or "random"]
    assert [watched.first_spec, watched.second_spec] == expected
    assert watched.result
    assert watched.moves.startswith(original.moves)
    assert unchanged == original
