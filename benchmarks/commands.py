"""Each command on two boards: with a cold cache, a warm cache, and ten times the work."""

import tempfile
from pathlib import Path

from benchmarks.tools import command, generate_random_games, print_timings
from envs import Game

CACHE_VARIABLES = "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"


def generate_cases(game, agent, scale, directory):
    """Yield each command's label, arguments and stdin. `scale` is 1 or 10."""
    board, games = ("--board", game.size), generate_random_games(game, 3000 * scale)
    (positions_file := directory / "late.txt").write_text(
        "".join(f"{m[:-8] or m[0]}\n" for m in games)
    )
    endings = [moves[:-8] for moves in games if len(moves) > game.cells - 10][: 100 * scale]
    sweep_dir, records, longest = (
        directory / "sweep",
        directory / "cup",
        max(games[:100], key=len),
    )
    sweep_options = "--vary", "lambda=0,1", "--seeds", 2 * scale, "--games", 10_000, *board
    tournament = "tournament", f"{agent},nodes=10", "alphabeta,depth=4", "--games"
    selfplay = "selfplay", f"{agent},nodes=100", "--out", directory / "games", "--games"
    yield (
        "train, 50,000 games",
        ("train", directory / "run", "--games", 50_000 * scale, *board),
        "",
    )
    yield "sweep, 4 runs of 10,000 games", ("sweep", sweep_dir, *sweep_options), ""
    yield "report on that", ("report", sweep_dir), ""
    yield "selfplay, 500 games at nodes=100", (*selfplay, 500 * scale), ""
    yield ("tournament, 1,000 games", (*tournament, 1000 * scale, "--out", records), "")
    yield ("the same again, from its records", (*tournament, 1000 * scale, "--out", records), "")
    yield ("tournament --accuracy, 10 games", (*tournament, 10 * scale, "--accuracy"), "")
    yield ("replay, listing 10 games", ("replay", records, "--limit", 10 * scale), "")
    yield "analyze, 3,000 positions", ("analyze", f"{agent},nodes=1", positions_file, "--json"), ""
    yield "solve, 100 endings", ("solve", "-", "--json", *board), "\n".join(endings)
    yield "puzzle, 5 of them", ("puzzle", "--seed", 1, *board), "n\n" * (5 * scale - 1)
    if scale == 1:
        yield "evaluate at nodes=1", ("evaluate", f"{agent},nodes=1"), ""
        yield "exploit, 6 stones on", ("exploit", agent, *build_exploit_options(longest, game)), ""
        yield "review of a long game", ("review", longest, *board), ""
        yield "explore, after 4 moves", ("explore", longest[:4], *board), ""
        yield "play, 3 moves", ("play", agent), "1\n2\n3\n"
        yield "export --onnx", ("export", agent, "--onnx", directory / "a.onnx"), ""


def build_exploit_options(moves, game):
    start = moves[: game.cells - 42]  # As many empty cells as the standard board has.
    return "--from", start or "start", "--stones", len(start) + 6


def warm_up(game, agent, temp_dir):
    """Compile every kernel, and generate the validation and evaluation suites."""
    command("train", tempfile.mkdtemp(dir=temp_dir), "--games", 1, "--board", game.size)
    command("tournament", f"{agent},nodes=1", "alphabeta", "--games", 2, "--accuracy")
    command("evaluate", f"{agent},nodes=1")


def run():
    print_timings("--help", None, command("--help").seconds)
    with tempfile.TemporaryDirectory() as temp_dir:
        command(
            "train", run_directory := Path(temp_dir, "9x6"), "--board", "9x6", "--games", 200_000
        )
        for game, agent in (Game(), "champion"), (Game(9, 6), run_directory):
            seconds = {}
            warm_up(game, agent, temp_dir)
            for scale, is_cold in (1, True), (1, False), (10, False):
                directory = Path(tempfile.mkdtemp(dir=temp_dir))
                for label, arguments, stdin in generate_cases(game, agent, scale, directory):
                    env = {"DROPFOUR_HOME": str(directory)}
                    if is_cold:
                        env |= dict.fromkeys(CACHE_VARIABLES, tempfile.mkdtemp(dir=temp_dir))
                    elapsed = command(*arguments, stdin=stdin, env=env).seconds
                    seconds.setdefault(label, []).append(elapsed)
            for label, durations in seconds.items():
                print_timings(f"{game.size}: {label}", *durations)
