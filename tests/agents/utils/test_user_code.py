"""Loading user code, and calling the API from user scripts."""

import subprocess
import sys

import pytest

import agents
from agents.utils.user_code import UserFunction
from envs import Board

TYPED_ENCODING = """
from typing import TYPE_CHECKING
import planes
from lib.bits import invert
if TYPE_CHECKING:
    from envs import Game

def encode(game: Game, own: int, occupied: int) -> tuple[int, ...]:
    return planes.get_other(game, own, occupied), invert(own)
"""
RULE_WITH_DATACLASS = """
from __future__ import annotations
from dataclasses import dataclass

@dataclass
class Options:
    scale: float = 2

def targets(steps):
    from helper import VALUE
    return Options().scale * VALUE
"""
UNGUARDED_SCRIPT = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
import agents
if TYPE_CHECKING:
    from envs import Board, Game

@dataclass
class Favourite:
    column: int
    game: Game | None = None
    def __call__(self, board: Board, rng) -> int:
        return min(board.legal_moves, key=lambda column: abs(column - self.column))

def leftmost(board: Board, rng) -> int:
    return board.legal_moves[0] if board.moves in {"a", "b", "c"} else board.legal_moves[-1]

standings = agents.tournament([Favourite(3), leftmost], 4, out="cup", workers=2)
print(standings["loaded"], standings["played"])
"""


def test_encoding_imports_annotated_sibling_modules(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "code.py").write_text(TYPED_ENCODING)
    (tmp_path / "planes.py").write_text(
        "def get_other(game: Game, own, occupied): return own ^ occupied"
    )
    (tmp_path / "lib/bits.py").write_text("from .deeper import invert")
    (tmp_path / "lib/deeper.py").write_text("def invert(bits): return ~bits")
    (inputs,) = agents.encode([Board("2")], str(tmp_path / "code.py"))
    assert inputs.tolist() == [0, 1] + [cell == 6 for cell in range(42)] + [1] * 42


def test_sibling_modules_are_isolated_and_reloaded(tmp_path):
    functions = []
    for directory, value in ("a", 1), ("b", 2), ("a", 3):
        (tmp_path / directory).mkdir(exist_ok=True)
        (tmp_path / directory / "rule.py").write_text(RULE_WITH_DATACLASS)
        (tmp_path / directory / "helper.py").write_text(f"VALUE = {value}")
        functions.append(UserFunction.read(str(tmp_path / directory / "rule.py"), "targets"))
    assert [function(None) for function in functions] == [2, 4, 6]
    assert "helper" not in sys.modules


def test_script_without_main_guard_resumes(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    outputs = [
        subprocess.check_output(
            [sys.executable, name], input=UNGUARDED_SCRIPT, cwd=tmp_path, text=True
        )
        for name in ("-", "script.py")
    ]
    assert outputs == ["0 4\n", "4 0\n"]


class ScalarTensor:
    """As PyTorch's: it has `__index__`, and hashes by identity."""

    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


def test_evaluate_accepts_any_integer_type():
    def select_first_column(board, rng):
        return board.legal_moves[0]

    def select_as_tensor(board, rng):
        return ScalarTensor(select_first_column(board, rng))

    expected = agents.evaluate(select_first_column)["mistakes"]
    assert agents.evaluate(select_as_tensor)["mistakes"] == expected
    assert 0 < expected < 3000


@pytest.mark.parametrize("answer", [None, 3.0, "3", True, [3]])
def test_evaluate_rejects_non_integer_move(answer):
    with pytest.raises(TypeError, match="must return an integer column"):
        agents.evaluate(lambda board, rng: answer)
