"""A run preserves user files, and recovers from corruption of its own files."""

import json
import shutil
import threading

import pytest

import nnet
from agents import load_agent, train_rounds
from agents.utils.run_files import resolve_network_path
from agents.value.champion import CHAMPION_FILE
from envs import Board
from tests.agents.training.test_runs import SMALL_RUN, read_directory_contents, train_to_completion


def test_run_without_state_is_rejected(tmp_path):
    train_to_completion(tmp_path / "a")
    ignored = shutil.ignore_patterns("state.npz", "latest.net", "metrics.jsonl", "written.json")
    shutil.copytree(tmp_path / "a", tmp_path / "b", ignore=ignored)
    before = read_directory_contents(tmp_path)
    with pytest.raises(ValueError, match=r"no state\.npz"):
        train_to_completion(tmp_path / "b", {})
    assert read_directory_contents(tmp_path) == before


@pytest.fixture
def user_files(tmp_path):
    """A finished run, modified by a user. Returns the contents of the user's files by name."""
    train_to_completion(tmp_path)
    config = (tmp_path / "config.toml").read_bytes() + b"# my notes\n"
    files = {"latest.net": CHAMPION_FILE.read_bytes(), "config.toml": config}
    names = "best.net", ".my.partial", *(f"checkpoints/{n}.net" for n in ("20270102", "7"))
    for name in *names, "checkpoints/000000003000.net", "checkpoints/000000003200.net":
        files[name] = name.encode()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    return files


def test_finished_run_is_not_modified(tmp_path, user_files):
    def read_mtimes():
        return {
            path: path.stat().st_mtime_ns
            for path in read_directory_contents(tmp_path)
            if path.suffix
        }

    before = read_directory_contents(tmp_path), read_mtimes()
    train_to_completion(tmp_path, {})
    assert (read_directory_contents(tmp_path), read_mtimes()) == before


@pytest.mark.all_validation_points
def test_extension_preserves_user_files(tmp_path, user_files):
    last = train_to_completion(tmp_path, {"games": 5000, "checkpoints": 2})
    assert set(user_files.values()) <= set(read_directory_contents(tmp_path).values())
    assert (tmp_path / "checkpoints/20270102.net").exists()
    assert {path.name for path in last.set_aside} == {
        "latest.kept-1.net",
        "best.kept-1.net",
        "config.kept-1.toml",
        "000000003200.kept-1.net",
    }
    assert resolve_network_path(tmp_path).read_bytes() == user_files["latest.net"]


@pytest.fixture(scope="module")
def intact_runs(tmp_path_factory):
    """The directories of a finished run, and of a copy that was then extended."""
    finished, extended = (tmp_path_factory.mktemp(name) for name in ("finished", "extended"))
    train_to_completion(finished)
    shutil.copytree(finished, extended, dirs_exist_ok=True)
    train_to_completion(extended, {"games": 4000})
    return finished, extended


@pytest.mark.parametrize(
    "corrupt_content", [b"", b"\xff\x00{", b"[1]", b'{"games": "x"}', b"1 1 0 3 1 1"]
)
@pytest.mark.all_validation_points
def test_resume_with_corrupt_files(tmp_path, intact_runs, corrupt_content):
    finished, extended = intact_runs
    run = shutil.copytree(finished, tmp_path / "corrupt")
    for name in "best.net", "latest.net", "written.json":
        (run / name).write_bytes(corrupt_content)
    (run / "metrics.jsonl").write_bytes(
        corrupt_content + b"\n" + (run / "metrics.jsonl").read_bytes()
    )
    train_to_completion(run, {"games": 4000})
    assert (run / "latest.net").read_bytes() == (extended / "latest.net").read_bytes()
    assert nnet.load(run / "best.net").inputs == nnet.load(resolve_network_path(run)).inputs
    lines = (run / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["games"] for line in lines] == [
        *range(0, 3001, 120),
        *range(3040, 4001, 160),
    ]


@pytest.mark.all_validation_points
def test_interrupted_extension_plays_held_network(tmp_path):
    def analyse_position():
        return load_agent(f"{tmp_path},nodes=1").analyse(Board("4453"))

    train_to_completion(tmp_path, SMALL_RUN | {"games": 10_000})
    expected_analysis = analyse_position()
    latest = (tmp_path / "latest.net").read_bytes()
    for _ in range(2):
        stop = threading.Event()
        for report in train_rounds(tmp_path, {"games": 50_000}, stop=stop):
            if report.totals.games > 10_500:
                stop.set()
        assert (tmp_path / "latest.net").read_bytes() != latest
        assert analyse_position() == expected_analysis
    train_to_completion(tmp_path, {})
    assert resolve_network_path(tmp_path) == tmp_path / "latest.net"
