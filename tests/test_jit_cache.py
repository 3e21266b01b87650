"""The cache runs only code from the current sources, and recompiles only what has changed."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import event

from dropfour_jit import fingerprint, inline, subroutine

CALLER = """
from dropfour_jit import kernel
import cached_callee as callee

@kernel
def multiply(x):
    return x * callee.get_factor()
"""
CALLEE = """
from typing import NamedTuple
from dropfour_jit import inline, subroutine
FACTOR = 1

class Pair(NamedTuple):
    first: int
    second: int

@inline
def get_factor():
    "A docstring."
    return Pair(FACTOR, 5).first

def unrelated():
    return 0
"""


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Imports the kernel afresh, with an edited callee. Returns its result and its cache hits."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(fingerprint, "PACKAGES", ("cached_callee",))
    (tmp_path / "cached_caller.py").write_text(CALLER)

    def run_kernel(old="", new=""):
        (tmp_path / "cached_callee.py").write_text(CALLEE.replace(old, new))
        for name in "cached_caller", "cached_callee":
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        multiply = importlib.import_module("cached_caller").multiply
        return multiply(1), sum(multiply.stats.cache_hits.values())

    return run_kernel


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("FACTOR = 1", "FACTOR = 2", 2),
        ("(FACTOR, 5)", "(FACTOR + 2, 5)", 3),
        ("first: int\n    second", "second: int\n    first", 5),
        ("@inline", "@subroutine", 1),
    ],
)
def test_changed_callee_recompiles(run_kernel, tmp_path, old, new, expected):
    assert [run_kernel(), run_kernel()] == [(1, 0), (1, 1)]
    assert [run_kernel(old, new), run_kernel(old, new)] == [(expected, 0), (expected, 1)]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [("@inline", "# A comment.\n@inline"), ("A docstring", "Another"), ("return 0", "return 1")],
)
def test_unrelated_edit_keeps_cache(run_kernel, old, new):
    assert [run_kernel(), run_kernel(old, new)] == [(1, 0), (1, 1)]


def test_failed_write_does_not_restore_old_code(run_kernel, monkeypatch):
    def fail_to_replace(source, target):
        raise OSError(28, "No space left on device")

    run_kernel()
    with monkeypatch.context() as patch:
        patch.setattr("os.replace", fail_to_replace)
        assert run_kernel("FACTOR = 1", "FACTOR = 2") == (2, 0)
    assert run_kernel("FACTOR = 1", "FACTOR = 2") == (2, 0)


@pytest.mark.parametrize(
    ("name", "is_used"),
    [
        ("instructions.py", True),
        ("vectors.py", True),
        ("helper_compiler.py", True),
        ("guards.py", False),
    ],
)
def test_only_extension_modules_are_in_every_key(monkeypatch, name, is_used):
    read_bytes = Path.read_bytes
    before = fingerprint._digest_extensions()
    monkeypatch.setattr(
        Path,
        "read_bytes",
        lambda path: read_bytes(path) + (b"# Edited." if path.name == name else b""),
    )
    assert (fingerprint._digest_extensions.__wrapped__() != before) == is_used


def test_damaged_file_recompiles(run_kernel, tmp_path):
    run_kernel()
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:100])
    assert [run_kernel(), run_kernel()] == [(1, 0), (1, 1)]


def test_only_the_caller_of_a_helper_gets_machine_code(capsys):
    @subroutine
    def print_and_double(number):
        print("number", number)  # The string is a constant in the helper's environment.
        if number < 0:
            raise ValueError("number must not be negative")
        return 2 * number

    caller = numba.njit(lambda number: print_and_double(number) + 1)
    with event.install_recorder("numba:compile") as recorder:
        assert caller(3) == 7
    assert capsys.readouterr().out == "number 3\n"
    with pytest.raises(ValueError, match="must not be negative"):
        caller(-1)

    def has_machine_code(dispatcher):
        (compiled,) = dispatcher.overloads.values()
        return compiled.library._final_module._owned  # By the execution engine.

    dispatchers = [each.data["dispatcher"] for _, each in recorder.buffer if each.is_start]
    assert list(map(has_machine_code, dispatchers)) == [True, False]


def test_loading_cached_code_does_not_import_the_compiler(run_kernel, tmp_path):
    run_kernel()
    source = (
        "import sys, cached_caller; from dropfour_jit import fingerprint;"
        "fingerprint.PACKAGES = ('cached_callee',);"
        "print(cached_caller.multiply(3), 'numba.np.linalg' in sys.modules)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    output = subprocess.check_output([sys.executable, "-c", source], cwd=tmp_path, env=environment)
    assert output.split() == [b"3", b"False"]


def test_helper_is_compiled_once_for_all_kinds_of_caller():
    @subroutine
    def double(number):
        return 2 * number

    @inline
    def quadruple(number):
        return double(double(number))

    with event.install_recorder("numba:run_pass") as recorder:
        assert numba.njit(lambda number: double(number) + quadruple(number))(1) == 6
    pass_names = [each.data["name"] for _, each in recorder.buffer if each.is_start]
    assert pass_names.count(f"native_lowering [{double.__qualname__}]") == 1
