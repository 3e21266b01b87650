"""Only unmodified outputs are overwritten, and only within the locked directory."""

import json
import os
import stat

import matplotlib.figure
import pytest

import agents
from agents.arena.datasets import GameWriter
from nnet.atomic import open_atomic, open_partial
from tests.agents.training.test_runs import SMALL_RUN, read_directory_contents

COMMANDS = {
    "games.jsonl": ("selfplay", "random", "--games", 2, "--out"),
    "figure.png": ("report", "run", "--out"),
    "figure.svg": ("report", "run", "--out"),
    "bot.py": ("export", "run", "--kaggle"),
    "model.onnx": ("export", "run", "--onnx"),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_overwrite_preserves_mode_and_rejects_modified_output(cli, name):
    cli("train", "run", "--games", 2, "--hidden", 2)
    path = cli.directory / name
    cli(*COMMANDS[name], name)
    path.chmod(0o640)
    inode = path.stat().st_ino
    cli(*COMMANDS[name], name)
    assert path.stat().st_ino != inode
    assert stat.S_IMODE(path.stat().st_mode) == 0o640

    edited_content = path.read_bytes() + b"\n"
    path.write_bytes(edited_content)
    _, (error,) = cli.run(*COMMANDS[name], name, status=1)
    assert "--force" in error
    assert path.read_bytes() == edited_content


def test_overwrite_rejects_unregistered_files(cli):
    cli("train", "run", "--games", 2, "--hidden", 2)
    (cli.directory / "games.jsonl").write_text('{"name":"mine","values":[1]}')
    matplotlib.figure.Figure(figsize=(13, 4.4), dpi=110).savefig(cli.directory / "figure.png")
    cli("selfplay", "random", "--games", 2, "--out", "model.onnx")  # Another output type.
    original_files = read_directory_contents(cli.directory)
    for name in "games.jsonl", "figure.png", "model.onnx":
        assert "--force" in cli.run(*COMMANDS[name], name, status=1)[1][0]
    assert read_directory_contents(cli.directory) == original_files


def test_atomic_write_rejects_fifo(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"), open_atomic(tmp_path / "pipe"):
        pass
    assert (tmp_path / "pipe").is_fifo()


def test_interrupted_selfplay_writes_separate_file(tmp_path):
    def fail_after_one_game():
        yield {"game": 1, "moves": "4"}
        raise KeyboardInterrupt

    path = tmp_path / "games.jsonl"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        GameWriter(path, force=True).write(fail_after_one_game(), lambda: None)
    assert read_directory_contents(tmp_path) == {
        path: b"earlier",
        tmp_path / "games.new-1.jsonl": b'{"game":1,"moves":"4"}\n',
    }


def test_selfplay_preserves_concurrently_created_file(tmp_path):
    path = tmp_path / "games.jsonl"
    writer = GameWriter(path)
    writer.write(agents.selfplay("random", 1), lambda: path.write_text("mine"))
    assert path.read_text() == "mine"
    assert json.loads(writer.path.read_text())["game"] == 1


def test_run_deletes_only_own_temporary_files(tmp_path):
    agents.train(tmp_path, {"games": 2})
    names = "games.jsonl", "mine.net", "state.npz", "checkpoints/000000000001.net"
    partial_files = []
    for name in names:
        with open_partial(tmp_path / name) as file:
            partial_files.append(file.name)
    agents.train(tmp_path, {"games": 4})
    assert list(map(os.path.exists, partial_files)) == [True, True, False, False]


def start_training(path, on_progress):
    agents.train(path, SMALL_RUN, on_report=on_progress)


def start_sweep(path, on_progress):
    agents.sweep(path, seeds=2, games=2, workers=1, on_progress=on_progress)


def start_tournament(path, on_progress):
    agents.tournament(["random", "mcts,nodes=2"], 4, out=path, workers=1, on_progress=on_progress)


@pytest.mark.parametrize("start_writer", [start_training, start_sweep, start_tournament])
@pytest.mark.usefixtures("skip_figure_rendering")
def test_writer_detects_replaced_directory(tmp_path, start_writer):
    path = tmp_path / "a"
    replacement_files = {}

    def rename_and_replace(*_):
        if not replacement_files:
            path.rename(tmp_path / "renamed")
            start_writer(path, lambda *_: None)
            replacement_files.update(read_directory_contents(path))

    with pytest.raises(ValueError, match="was moved or deleted while in use"):
        start_writer(path, rename_and_replace)
    assert read_directory_contents(path) == replacement_files
    start_writer(tmp_path / "renamed", lambda *_: None)


def test_tournament_backs_up_modified_files(tmp_path):
    agents.tournament(["random", "random"], 2, out=tmp_path, workers=1)
    agents.tournament(["random", "random"], 4, out=tmp_path, workers=1)
    assert not list(tmp_path.glob("*.kept-*"))
    names = ["games.pgn", "ratings.png", "standings.csv", "standings.json"]
    for name in names:
        (tmp_path / name).write_text(f"my {name}")
    agents.tournament(["random", "random"], 4, out=tmp_path, workers=1)
    backup_contents = [path.read_text() for path in sorted(tmp_path.glob("*.kept-1.*"))]
    assert backup_contents == [f"my {name}" for name in names]
