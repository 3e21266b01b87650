import asyncio
import random
import threading

import pytest

from agents import Solver
from agents.cli.screen.app import DropfourApp
from agents.cli.screen.discs import rasterise_disc
from agents.cli.screen.history import HistoryScreen
from agents.cli.screen.play import PlayScreen, create_study_screen
from agents.cli.screen.puzzle import PuzzleScreen
from agents.interactive.coach import Coach
from agents.interactive.history import History
from agents.interactive.player import Player
from agents.interactive.puzzles import PuzzleGenerator
from agents.interactive.session import Session
from agents.interactive.study import Study
from agents.interactive.wording import describe_move
from agents.players.specs import read_spec
from envs import Board, Game
from envs.game import STANDARD

TERMINAL_SIZES = [(40, 15), (80, 24), (160, 50)]
WIDE_GAME = Game(9, 6)


def run_with_pilot(screen, test, size=(80, 24)):
    async def run_test():
        async with DropfourApp(screen).run_test(size=size) as pilot:
            await pilot.pause()
            await test(screen, pilot)
            assert pilot.app.return_value is None

    asyncio.run(run_test())


def play_screen_test(create_players, moves="", game=STANDARD, **options):
    """Turn a coroutine that takes (screen, pilot) into a test of a PlayScreen."""

    def wrap_test(test):
        def run_test():
            session = Session(create_players(), Board(moves, game), seed=0, history=History())
            run_with_pilot(PlayScreen(session, **options), test)

        return run_test

    return wrap_test


def create_humans():
    return [Player("[red]A"), Player("B")]


def create_agent(spec="alphabeta,depth=2"):
    return Player(spec, read_spec(spec))


def get_text(screen, widget_id):
    return str(screen.query_one(f"#{widget_id}").render())


async def wait_until(pilot, condition):
    async with asyncio.timeout(120):
        while not condition():
            await pilot.pause(0.02)


@play_screen_test(create_humans)
async def test_keys_and_mouse_play_moves(screen, pilot):
    await pilot.press("1", "right", "right", "enter", "left", "space")
    await pilot.click(screen.view, offset=(45, 9))
    assert screen.session.board.moves == "1327"
    await pilot.press("u", "u", "r", "8")
    assert screen.session.board.moves == "132"
    assert "not a column" in get_text(screen, "status")
    assert "[red]A (X)" in get_text(screen, "title")


@play_screen_test(create_humans, "121212")
async def test_win_is_marked_scored_and_reviewed(screen, pilot):
    assert str(screen.view.render()).count("◆") == 1
    await pilot.press("h")
    await wait_until(pilot, lambda: "W 1 " in str(screen.view.render()))
    await pilot.press("1")
    await wait_until(
        pilot, lambda: "was better" in get_text(screen, "notes") and screen.view.falling_row is None
    )
    assert str(screen.view.render()).count("★") == 4
    assert "[red]A (X) wins" in get_text(screen, "status")
    await pilot.press("s")
    assert " 0 : 1   ○ [red]A (O)" in get_text(screen, "title")


@play_screen_test(lambda: [Player("You"), create_agent()])
async def test_stale_agent_move_is_discarded(screen, pilot):
    may_reply = threading.Event()
    requests = []

    def select_move(board, rng):
        requests.append(board)
        may_reply.wait()
        return 6

    await pilot.pause()
    screen.session.players[1].agent = select_move
    await pilot.press("1")
    await wait_until(pilot, lambda: requests)
    await pilot.press("2")
    assert "turn" in get_text(screen, "status")
    await pilot.press("u", "3")
    may_reply.set()
    await wait_until(pilot, lambda: len(screen.session.board.moves) > 1)
    assert screen.session.board.moves == "37"


@play_screen_test(lambda: [create_agent(), create_agent("random")])
async def test_watch_step_and_autoplay(screen, pilot):
    await pilot.press("enter")
    await wait_until(pilot, lambda: screen.session.board.moves)
    await pilot.pause(0.3)
    assert len(screen.session.board.moves) == 1
    screen.pace_seconds = 0
    await pilot.press("p")
    await wait_until(pilot, lambda: screen.session.board.is_over)


@pytest.mark.parametrize("game", [STANDARD, WIDE_GAME])
def test_board_resizes_and_stays_centred(game):
    async def check_screen(screen, pilot):
        widths = []
        for size in TERMINAL_SIZES:
            await pilot.resize_terminal(*size)
            await pilot.pause()
            board = screen.view.region
            panel = screen.query_one("#panel").region
            for region in board, panel, screen.query_one("#keys").region:
                assert screen.region.contains_region(region)
            assert board.x >= size[0] - panel.right - 1
            widths.append(board.width)
            await pilot.click(screen.view, offset=(board.width - 1, 2))
        assert screen.session.board.moves == str(game.columns) * 3
        assert widths[0] < widths[1] < widths[2]
        await pilot.resize_terminal(30, 10)
        await pilot.pause()
        assert screen.query_one("#size-warning").display
        assert not screen.query_one("#middle").display

    run_with_pilot(PlayScreen(Session(create_humans(), Board(game=game))), check_screen)


@pytest.mark.parametrize("height", [3, 5, 7])
def test_disc_and_ring_shapes(height):
    def is_full(block):
        return block == (" ", True)

    solid, ring = (rasterise_disc(2 * height + 1, height, is_hollow) for is_hollow in (False, True))
    assert is_full(solid[height // 2][height])
    assert ring[height // 2][height] == solid[0][0] == solid[-1][-1] == (" ", False)


@play_screen_test(lambda: [Player("You"), create_agent("champion")])
async def test_level_picker_and_help(screen, pilot):
    await pilot.press("question_mark")
    assert pilot.app.screen is not screen
    await pilot.press("escape", "l", "home", "down", "enter")
    await wait_until(pilot, lambda: "champion, level 2" in get_text(screen, "title"))
    await pilot.press("4")
    await wait_until(pilot, lambda: len(screen.session.board.moves) == 2)
    (saved,) = History().list_games()
    assert (saved.level, saved.second_spec, saved.assisted) == (2, "champion,level=2", False)


@play_screen_test(create_humans, "44444333")
async def test_exact_hints_align_with_columns(screen, pilot):
    await pilot.press("h")
    await wait_until(pilot, lambda: "proven" in get_text(screen, "notes"))
    hints = str(screen.view.render()).splitlines()[-1]
    assert [hints[7 * column : 7 * column + 7].strip() for column in (1, 2)] == ["L 16", "W 17"]


@play_screen_test(create_humans, game=WIDE_GAME)
async def test_estimates_are_marked_and_do_not_block(screen, pilot):
    await pilot.press("h")
    await wait_until(pilot, lambda: "opinions" in get_text(screen, "notes"))
    assert str(screen.view.render()).count("?") == 9
    await pilot.press("5")
    assert (screen.session.board.moves, screen.view.hints) == ("5", {})


@pytest.mark.parametrize(
    ("game", "moves", "size"),
    [(STANDARD, "4453623", (40, 15)), (Game(9, 4, 3), "1199", (80, 24))],
)
def test_mistake_navigation_refutation_and_retry(game, moves, size):
    study = Study(Board(moves, game))
    coach = Coach(game)
    mistake = coach.review_game(study.board).mistakes[0]
    before = moves[: mistake.move_number - 1]

    async def check_screen(screen, pilot):
        await wait_until(pilot, lambda: screen.graph.verdicts)
        await pilot.press("m")
        assert study.board.moves == before
        assert get_text(screen, "status").splitlines()[0] == describe_move(mistake)
        await pilot.press("p")
        await wait_until(pilot, lambda: len(study.board.moves) > len(before))
        await pilot.press("end")
        assert study.board.is_over
        assert study.board.winner != len(before) % 2
        await pilot.press("home")
        await pilot.click("#moves", offset=(5, 0))
        assert study.board.moves == moves[0]
        await pilot.click(screen.graph, offset=(0, 0))
        assert study.board.moves == ""
        await pilot.press("up", "end", "m", "t", str(mistake.better_column + 1))
        practice_session = pilot.app.screen.session
        await wait_until(pilot, lambda: len(practice_session.board.moves) == len(before) + 2)
        await pilot.press("escape")
        assert (pilot.app.screen, study.main_variation) == (screen, moves)

    run_with_pilot(create_study_screen(study, coach, History()), check_screen, size)


@play_screen_test(create_humans, "445")
async def test_analysis_board_leaves_game_unchanged(screen, pilot):
    await pilot.press("3", "a", "left", "1", "2")
    assert pilot.app.screen.study.variations == ["4453", "44512"]
    await pilot.press("escape")
    assert screen.view.board.moves == "4453"
    assert History().list_games()[0].assisted


@pytest.mark.parametrize("game", [STANDARD, WIDE_GAME])
def test_puzzle_attempts_are_scored(game):
    async def check_screen(screen, pilot):
        await wait_until(pilot, lambda: "Find the only" in get_text(screen, "status"))
        attempt = screen.attempt
        oracle = Solver(game)
        while not attempt.board.is_over:
            before = attempt.board
            await pilot.press(str(oracle(before, random.Random(0)) + 1))
            await wait_until(
                pilot, lambda before=before: screen.view.board != before and not screen._is_busy
            )
        await wait_until(pilot, lambda: "Solved" in get_text(screen, "status"))
        await pilot.press("n")
        await wait_until(pilot, lambda: "Find the only" in get_text(screen, "status"))
        wrong_column = min({*screen.attempt.board.legal_moves} - {screen.attempt.puzzle.solution})
        await pilot.press(str(wrong_column + 1))
        await wait_until(pilot, lambda: "Try again" in get_text(screen, "status"))
        assert [solved for _, solved in History().list_attempts()] == [1, 0]

    run_with_pilot(PuzzleScreen(PuzzleGenerator(game, History(), seed=0)), check_screen, (40, 15))


def create_history_screen(game_count):
    session = Session(create_humans(), Board(), history=History())
    for index in range(game_count):
        session.start_game()
        session.play_column(index % 7)

    def create_game_screen(saved):
        return create_study_screen(Study.from_saved_game(saved), Coach(), None)

    return HistoryScreen(History().list_games(), create_game_screen)


def test_history_opens_selected_game():
    async def check_screen(screen, pilot):
        game_list = screen.query_one("#games")
        assert sum("[red]A against B" in game_list.render_line(y).text for y in range(9)) == 3
        await pilot.press("down", "enter")
        assert pilot.app.screen.study.main_variation == "2"
        await pilot.press("escape")
        assert pilot.app.screen is screen
        await pilot.click("#games", offset=(5, 2))
        await pilot.pause()
        assert pilot.app.screen.study.main_variation == "1"

    run_with_pilot(create_history_screen(3), check_screen)


def test_history_navigation_is_clamped_and_rows_do_not_wrap():
    async def check_screen(screen, pilot):
        game_list = screen.query_one("#games")
        assert game_list.virtual_size.height == 30
        for key, expected_index in ("up", 0), ("pagedown", 20), ("pagedown", 29), ("down", 29):
            await pilot.press(key)
            assert game_list.highlighted == expected_index

    run_with_pilot(create_history_screen(30), check_screen, (40, 15))


def test_resume_saved_game():
    Session(create_humans(), Board("44"), history=History()).play_column(4)
    session = Session(create_humans(), Board(), history=History())
    session.restore_game(History().list_games()[0], has_same_players=True)

    async def check_screen(screen, pilot):
        assert screen.view.board.moves == "445"
        await pilot.press("3")
        assert [game.moves for game in History().list_games()] == ["4453"]

    run_with_pilot(PlayScreen(session), check_screen)
