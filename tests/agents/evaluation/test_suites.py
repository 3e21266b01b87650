import sys
from unittest.mock import Mock

import numpy as np
import pytest

import agents
from agents.evaluation import suites
from agents.utils.digests import compute_file_digest
from envs import Game


@pytest.mark.skipif(sys.platform != "linux", reason="it moves the cache with XDG_CACHE_HOME")
def test_suite_is_cached_unless_file_is_invalid(tmp_path, monkeypatch):
    generate_suite = Mock(wraps=suites._generate_suite)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(suites, "SUITE_SIZE", 5)
    monkeypatch.setattr(suites, "_generate_suite", generate_suite)

    def load_uncached():
        return suites.load_suite.__wrapped__(Game(5, 4))

    expected = load_uncached()
    assert load_uncached() == expected
    assert generate_suite.call_count == 1
    (path,) = tmp_path.rglob("*.json")
    for content in b"", b"[]", path.read_bytes().replace(b'{"', b'{"other code '):
        path.write_bytes(content)
        assert load_uncached() == expected
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))  # A file, so nothing can be written.
    assert load_uncached() == expected
    assert generate_suite.call_count == 5


@pytest.mark.parametrize(
    "changed_file", ["evaluation/suites.py", "players/random_games.py", "solver/solver.py"]
)
def test_cache_key_covers_generator_and_solver(monkeypatch, changed_file):
    original_key = suites._compute_cache_key.__wrapped__()

    def compute_changed_digest(path):
        return "changed" if path.match(changed_file) else compute_file_digest(path)

    monkeypatch.setattr(suites, "compute_file_digest", compute_changed_digest)
    assert suites._compute_cache_key.__wrapped__() != original_key


@pytest.mark.parametrize("game", [Game(), Game(5, 4), Game(6, 5)])
def test_value_positions_have_each_outcome(game):
    outcomes = np.sign([position.score for position in suites.get_value_positions(game)])
    assert min(np.mean(outcomes == outcome) for outcome in (-1, 0, 1)) > 0.1


def test_trained_value_error_beats_constant(tmp_path):
    *_, last_report = agents.train(
        tmp_path, {"board": "6x5", "games": 20_000, "hidden": [16], "seed": 1}
    )
    outcomes = np.sign([position.score for position in suites.get_value_positions(Game(6, 5))])
    assert last_report.metrics["value_error"] < 0.8 * outcomes.std()
