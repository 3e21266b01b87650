import csv
import shutil

import pytest

import agents
from agents.experiments.arms import format_arm_slug, parse_arm_options
from agents.training.relevance import resolve_relevant_settings
from tests.agents.training.test_runs import read_directory_contents
from tests.conftest import STORED

TINY_SETTINGS = {"games": 12, "hidden": [4], "workers": 1}
UNSAFE_NAME = "=../TD($λ$), [red]"


def get_best_values(steps):
    return steps.best


def train_network(directory, **settings):
    run = agents.Run(directory).train(**TINY_SETTINGS | {"seed": 1} | settings)
    return (run.folder / "latest.net").read_bytes()


@pytest.fixture
def skip_figure(monkeypatch):
    monkeypatch.setattr("agents.experiments.sweep.draw_figure", lambda *_: None)
    monkeypatch.setattr("agents.utils.figures.render_figure", lambda *_: b"")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a", {}),
        ("a:", {}),
        ("a:hidden=64,16, Learning-Rate=0.1", {"hidden": "64,16", "learning_rate": "0.1"}),
        ("a:init=c:/x,nodes=5,name=y,views=2", {"init": "c:/x,nodes=5,name=y", "views": "2"}),
    ],
)
def test_parse_arm_options(text, expected):
    assert parse_arm_options([text]) == {"a": expected}


def test_slugs_are_distinct_without_case():
    names = ["td-0", "TD-0", "td(0)", "td/0", "λ", "γ" * 50]  # noqa: RUF001
    slugs = {format_arm_slug(name).lower() for name in names}
    assert len(slugs) == len(names)
    assert all(slug.isascii() and "/" not in slug and len(slug) < 60 for slug in slugs)


def test_arms_match_individual_runs_and_extend(cli, tmp_path, skip_figure):
    common = "sweep", "s", "--games", 12, "--hidden", 4
    output = cli(*common, "--arm", "baseline", "--arm", f"{UNSAFE_NAME}:hidden=3,2,lambda=0")
    assert UNSAFE_NAME in output
    (run_path,) = (tmp_path / "s").glob("arm-*td*")
    expected = train_network(tmp_path / "alone", hidden=[3, 2], lambda_=0)
    assert (run_path / "latest.net").read_bytes() == expected

    before = read_directory_contents(run_path)
    agents.sweep(tmp_path / "s", arms={"_own": {"targets": get_best_values}}, workers=1)
    assert read_directory_contents(run_path) == before
    rows = csv.reader((tmp_path / "s/summary.csv").read_text("utf-8").splitlines())
    assert [row[0] for row in rows] == ["arm", "baseline", f"'{UNSAFE_NAME}", "_own"]
    labels = [text.get_text() for text in agents.curves(tmp_path / "s").legends[0].texts]
    assert labels == ["baseline", UNSAFE_NAME, "_own"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--arm lambda=0", "an arm needs a name"),
        ("--arm a --arm a:lambda=0", "two arms are named 'a'"),
        ("--arm a\x1b", "printable characters"),
        ("--arm a:views", "arm 'a': write KEY=VALUE"),
        ("--arm a:views=1,views=2", "views is given twice"),
        ("--arm a:views=1,nodes=2", "arm 'a': unknown setting 'nodes'"),
        ("--arm a:encoding=stones,lamda=0", "did you mean 'lambda'"),
        ("--arm a:encoding=stnes", "arm 'a': unknown encoding"),
        ("--arm a:seed=2", "share their seeds"),
        ("--arm a:views=2 --vary views=1,2", "both varied and set by arm 'a'"),
        ("--arm a --arm b:lambda=0.9", "'a' and 'b' are the same configuration"),
        ("--arm a --arm b:regret=1 --no-tactics", "'a' and 'b' are the same configuration"),
    ],
)
def test_invalid_arm_creates_no_directory(cli, tmp_path, arguments, message):
    _, (error,) = cli.run("sweep", "s", "--games", 2, *arguments.split(), status=2)
    assert message in error
    assert not (tmp_path / "s").exists()


def test_identical_combinations_train_once(tmp_path, skip_figure):
    vary = {"takebacks": [0, 2], "regret": [0.05, 0.2]}
    rows = agents.sweep(tmp_path, vary, arms={"a": {}}, **TINY_SETTINGS)
    labels = [(row["arm"], row["takebacks"], row["regret"]) for row in rows]
    assert labels == [("a", 0, None), ("a", 2, 0.05), ("a", 2, 0.2)]
    assert len(list(tmp_path.glob("*/latest.net"))) == 3


@pytest.mark.parametrize(
    ("condition", "changes"),
    [
        ({"takebacks": 0}, {"regret": 0.01, "cores": 64, "checkpoints": 2}),
        ({"hidden": []}, {"activation": "tanh", "slope": 1, "amplify": 1}),
        ({"lambda": 0, "random_moves": 1}, {"trace_tolerance": 0, "temperature": 0}),
        ({"temperature": 0, "random_moves": 0}, {"trace_tolerance": 0}),
        ({"targets": "rule.py"}, {"lambda": 0, "trace_tolerance": 0, "regret": 0.01}),
    ],
)
def test_irrelevant_settings_give_identical_networks(tmp_path, monkeypatch, condition, changes):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.py").write_text("def targets(steps): return steps.best")
    assert train_network("a", **condition) == train_network("b", **condition, **changes)
    base = {"games": 12}
    expected = resolve_relevant_settings(base | condition)
    assert resolve_relevant_settings(base | condition | changes) == expected
    assert resolve_relevant_settings(base | changes) != resolve_relevant_settings(base)


def test_extend_sweep_format_2(tmp_path, skip_figure):
    directory = shutil.copytree(STORED / "sweep_format_2", tmp_path / "s")
    (directory / ".lock").touch()
    before = read_directory_contents(directory)
    for arms, message in ({"TD(0)": {}}, "differs in arm"), ({"b": {"lambda": 0}}, "same config"):
        with pytest.raises(ValueError, match=message):
            agents.sweep(directory, arms=arms)
    assert read_directory_contents(directory) == before
    progress = []
    rows = agents.sweep(
        directory, arms={"b": {}}, workers=1, on_progress=lambda *counts: progress.append(counts)
    )
    assert [(row["arm"], row["slope"]) for row in rows] == [("TD(0)", None), ("b", None)]
    assert progress == [(1, 2), (2, 2)]


def test_sweep_format_1_keeps_every_combination(tmp_path):
    directory = shutil.copytree(STORED / "sweep_format_1", tmp_path / "s")
    path = directory / "sweep.json"
    path.write_text(path.read_text().replace('"vary": {', '"vary": {"slope": [4],'))
    (directory / "lambda-0.5_seed-1").rename(directory / "slope-4_lambda-0.5_seed-1")
    assert agents.summary(directory)[0]["slope"] == 4
    with pytest.raises(ValueError, match="has no arms"):
        agents.sweep(directory, arms={"a": {}})
