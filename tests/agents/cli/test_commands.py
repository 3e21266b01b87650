import json
import subprocess
import sys

import pytest
from matplotlib.image import imread

import nnet


def test_help_has_examples_and_imports_no_heavy_library():
    code = (
        "import sys; from agents.cli.main import dropfour\n"
        "for name in dropfour.commands: dropfour([name, '--help'], standalone_mode=False)\n"
        "print(len(dropfour.commands), {'numpy', 'numba', 'rich'} & set(sys.modules))"
    )
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert out.splitlines()[-1] == f"{out.count('Examples:')} set()"


def test_cold_run_prints_notice_and_matches_warm_run(cli):
    env, outputs = {"NUMBA_CACHE_DIR": str(cli.directory / "cache")}, []
    for _ in range(2):
        arguments = (
            "tournament",
            "alphabeta,depth=3",
            "champion,nodes=5",
            "--games",
            4,
            "--workers",
            1,
            "--json",
        )
        out, err = cli.start(*arguments, env=env).communicate()
        outputs.append(
            ([agent["score"] for agent in json.loads(out)["agents"]], "Compiling" in err)
        )
    assert outputs == [(outputs[0][0], True), (outputs[0][0], False)]


def test_analyze_reads_arguments_and_standard_input(cli):
    out = cli(
        "analyze", "champion", "4,4,5,5,6,6", "-", "--json", stdin="\ufeff1 2 1 2 1\r\n\r\nstart\n"
    )
    win, block, start = map(json.loads, out.splitlines())
    assert (win["moves"], win["value"], win["best"] in (3, 7)) == ("445566", 1, True)
    assert (block["best"], start["moves"], start["best"]) == (1, "start", 4)
    assert "> 3  +1.00  wins in 2" in cli("analyze", "champion", "4 4 5 5")


def test_solve_gives_each_column(cli):
    result = json.loads(cli("solve", "start", "--json"))
    assert (result["best"], result["outcome"], result["in"]) == (4, "win", 21)
    assert [column["score"] for column in result["columns"]] == [-2, -1, 0, 1, 0, -1, -2]
    assert "1  full" in cli("solve", "111111", "--weak")


def test_evaluate_takes_the_mean_over_files(cli):
    (cli.directory / "a.txt").write_text("121212 18\n" * 3)
    (cli.directory / "b.txt").write_text("212121 18\n")
    (cli.directory / "left.py").write_text(
        "def act(observation): return 0 if observation.board[35] == 1 else 6"
    )
    result = json.loads(cli("evaluate", "left.py", "a.txt", "b.txt", "--json"))
    assert (result["mistakes"], result["positions"], result["mistake_rate"]) == (1, 4, 0.5)


def test_train_report_inspect_rank_and_replay(cli):
    (cli.directory / "s.toml").write_text("hidden = [8]\nminutes = 9\nseed = 4")
    out = cli("train", "--games", 2000, "--config", "s.toml", "--lambda", 0.5)
    (run,) = (path.relative_to(cli.directory) for path in (cli.directory / "runs").iterdir())
    assert f"Next: dropfour play {run}" in out
    assert "lambda = 0.5" in (cli.directory / run / "config.toml").read_text()
    assert "It can play" in cli("inspect", run)
    cli("report", run)
    table = cli("tournament", run, "random,name=[red]x$^$", "--games", 6, "--out", "cup")
    assert "[red]x$^$" in table
    for picture in run / "curves.png", "cup/ratings.png":
        assert imread(cli.directory / picture).std() > 0
    second = json.loads((cli.directory / "cup/games.jsonl").read_text().splitlines()[1])
    assert cli("replay", "cup", 2).count("1 2 3 4 5 6 7") == len(second["moves"]) + 1


def test_engine_answers_every_request(cli):
    out = cli(
        "engine", "champion", stdin="newgame 3\nmove 12121 2000 0\nmove 9\nwhat\nquit\nmove 4\n"
    )
    assert [line.split()[0] for line in out.splitlines()] == ["bestmove", "error", "error"]
    assert out.startswith("bestmove 1\n")


def test_line_mode_rejects_illegal_moves_with_reason(cli):
    out = cli("play", "--from", "111111", "--level", 2, stdin="1\n0\n8\n-1\nx\n\n")
    assert out.count("Not played: ") == 6
    assert "column 1 is full" in out
    assert out.endswith("To continue this game: dropfour play --level 2 --from 111111\n")


def test_line_mode_ends_with_review(cli):
    out = cli("play", "--two-players", stdin="1\n2\n1\n2\n1\n3\nu\nr\nh\n1\ns\n4\nq\n")
    assert "1: wins in 1" in out
    assert "Player 1 (X) wins. Moves: 1212131" in out
    assert "Move 1: X's 1 turned a win into a loss; 4 was better." in out
    assert out.endswith("dropfour play --from 4 --two-players --second\n")


def test_watch_two_agents(cli):
    assert "champion (O) wins" in cli("play", "--watch", "random", "--pace", 0, "--seed", 1)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("trian", 2, "'train'"),
        ("train --minutes 0", 2, "minutes must be"),
        ("train --minutes 1 --games 5", 2, "not both"),
        ("train --activation gelu", 2, "unknown activation 'gelu'"),
        ("train --workers -1", 2, "--workers"),
        ("train --config folder", 1, "folder: Is a directory"),
        ("train small.net", 1, "small.net is a file"),
        ("train small.net/run", 1, "Not a directory"),
        ("analyze missing.net", 1, "missing.net: No such file"),
        ("analyze small.net", 1, "small.net cannot play: it has 2 inputs"),
        ("analyze random 1111111", 2, "move 7"),
        ("solve 1212121", 2, "already over"),
        ("evaluate random small.net", 1, "small.net, line 1"),
        ("play --level 3 mcts", 2, "--level needs a network"),
        ("tournament random", 2, "2 to"),
        ("tournament random mcts --games 3", 2, "even"),
        ("tournament random mcts --anchor mtcs", 2, "did you mean 'mcts'"),
        ("tournament random mcts --move-time nan", 2, "--move-time"),
        ("tournament random cmd:no-such-program", 1, "no such program"),
        ("replay folder", 1, "folder is not a tournament directory"),
        ("report folder", 1, "folder is not a run directory"),
        ("analyze folder", 1, "folder is not a run directory"),
        ("inspect folder", 1, "folder is not a run directory"),
        ("train run --init folder", 1, "folder is not a run directory"),
        ("train --epsilon 0.1", 2, "'--random-moves'?"),
        ("train --temp 0.1", 2, "'--temperature'?"),
        ("sweep s --vary epsilon=0,1", 2, "did you mean 'random_moves'"),
        ("exploit random --from 4453 --stones 2", 2, "--stones must be 4 or more"),
        (f"sweep s --seeds 2 --seed {2**63 - 1}", 2, f"from 0 to {2**63 - 1},"),
        ("export champion,nodes=x --onnx a.onnx", 2, "nodes must be"),
        ("export champion --kaggle none/a.py", 1, "none/a.py: No such file"),
    ],
)
def test_invalid_input_prints_one_line_and_creates_no_file(cli, arguments, status, cause):
    (cli.directory / "folder").mkdir()
    nnet.save(nnet.Network(2, [nnet.Layer(1)]), cli.directory / "small.net")
    _, (line,) = cli.run(*arguments.split(), status=status)
    assert cause in line
    assert len(list(cli.directory.rglob("*"))) == 2


def test_closed_pipe_prints_no_traceback(cli):
    process = cli.start("analyze", "random", "-")
    process.stdout.close()
    process.stdin.write("44\n" * 100)
    process.stdin.close()
    assert (process.wait(), process.stderr.read()) == (1, "")
