"""Runs a Python agent of Kaggle ConnectX's convention, in any Python from 3.8 on.

Its argument is the agent's path, and its first input line is the source as a JSON string. Then it
answers each request of the line protocol, `newgame` too.

An agent whose parameters are `(board, rng)` gets dropfour's arguments instead of Kaggle's. Only for
such an agent does this module import anything of dropfour's.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib.machinery
import inspect
import io
import json
import math
import operator
import os
import random
import re
import site
import sys
import sysconfig
import traceback
import types
from pathlib import Path
from typing import Any, TextIO

MODULE_NAME = "kaggle_agent"
# In standard error, it precedes a JSON list of "file" or "note", and a string.
EVENT_PREFIX = "\0event "
# Kaggle's configuration values.
EPISODE_STEPS = 1000
RUN_TIMEOUT = 1200

BOARD_STYLE = "board"  # It follows `ready` in the reply to `newgame`, for a (board, rng) agent.
DROPFOUR_PACKAGES = "agents", "dropfour_jit", "envs", "nnet"
# The messages of exceptions which show that an agent expects the other style's arguments.
EXPECTS_BOARD_PATTERN = re.compile(
    r"'Struct' object has no attribute '(legal_moves|play|moves|grid|player|game|own|occupied"
    r"|is_over|last_cell|stones|random|choice|randrange|randint)'|expected a Board"
)
EXPECTS_OBSERVATION_PATTERN = re.compile(
    r"'Board' object (is not subscriptable|has no attribute '(board|mark|step)')"
    r"|'Random' object (is not subscriptable|has no attribute '(rows|columns|inarow)')"
)


class Struct(dict):  # type: ignore[type-arg]
    """Kaggle's agents use fields both as keys and as attributes."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(fields)
        vars(self).update(fields)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        self[name] = value


class ImportWatcher:
    """A meta path finder that only reports the imports that would fail on Kaggle.

    There the agent's directory is last on `sys.path`, and only while the file loads.
    """

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.original_sys_path = list(sys.path)
        self.is_loading = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        find_spec = importlib.machinery.PathFinder.find_spec
        spec = find_spec(name, [self.directory]) if path is None else None
        has_added_directory = list(map(os.path.realpath, sys.path)).count(self.directory) > 1
        if spec is None or spec.origin is None or has_added_directory:
            return
        if find_spec(name, self.original_sys_path):
            send_event(
                "note", f"on Kaggle, `import {name}` gives the installed module, not its own"
            )
        elif not self.is_loading:
            send_event("note", f"it imports {name} during a move, which fails on Kaggle")


def send_event(event_type: str, text: str) -> None:
    os.write(2, f"{EVENT_PREFIX}{json.dumps([event_type, text])}\n".encode())


def is_board_signature(parameter_names: list[str]) -> bool:
    """Kaggle's parameters may have any names, but no bot names its configuration `rng`."""
    return [name.lstrip("_") for name in parameter_names[:2]] == ["board", "rng"]


def _list_parameter_names(agent: Any) -> list[str]:
    # A decorator may adapt one style to the other, so the outermost signature counts.
    options: dict[str, Any] = {"follow_wrapped": False}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.STRING  # An annotation may name an undefined type.
    try:
        return list(inspect.signature(agent, **options).parameters)
    except Exception:  # A built-in may have no signature, and an object's `__getattr__` may raise.
        return []


class KaggleHost:
    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.source = source
        self.code: types.CodeType | None = None
        self.initial_bank: float | None = None  # In seconds.
        self.directory = os.path.realpath(Path(path).parent)
        self.watcher = ImportWatcher(self.directory)
        self.known_modules = set(sys.modules)
        self.agent: Any = None
        self.is_board_style = False
        self.package_directories: tuple[str, ...] = ()  # Of dropfour, once it is imported here.

    def start_game(self, seed: int, columns: int = 7, rows: int = 6, connect: int = 4) -> str:
        """Re-execute the file and its own modules, so that no state persists between games."""
        self.columns = columns
        self.rows = rows
        self.connect = connect
        self.initial_bank = None
        self.agent = None
        self.is_board_style = False
        for name in sys.modules.keys() - self.known_modules:
            file = getattr(sys.modules[name], "__file__", None) or ""
            is_local = file.startswith(self.directory) and "-packages" not in file
            # The agent's directory may contain dropfour, whose kernels are slow to load again.
            if is_local and file.endswith(".py") and not file.startswith(self.package_directories):
                del sys.modules[name]
            else:
                self.known_modules.add(name)
        _seed_global_generators(seed)
        module = types.ModuleType(MODULE_NAME)
        sys.modules[MODULE_NAME] = module
        module.__file__ = self.path
        self.code = self.code or compile(self.source, self.path, "exec", dont_inherit=True)
        sys.path[:] = [self.directory, *self.watcher.original_sys_path]
        self.watcher.is_loading = True
        exec(self.code, vars(module))
        self.watcher.is_loading = False
        callables = [value for value in vars(module).values() if callable(value)]
        if not callables:
            return "error the file defines nothing to call"
        self.agent = callables[-1]
        self.is_board_style = is_board_signature(_list_parameter_names(self.agent))
        return self._start_board_game(seed) if self.is_board_style else "ready"

    def _start_board_game(self, seed: int) -> str:
        agent_sys_path = list(sys.path)
        # An unrelated `envs` beside the agent must not shadow dropfour's.
        sys.path[:] = [*self.watcher.original_sys_path, self.directory]
        try:
            import envs

            game = envs.Game(self.columns, self.rows, self.connect)
            self.create_board = functools.partial(envs.Board, game=game)
        except Exception as error:  # An older Python may fail in any way.
            reason = " ".join(str(error).split())[:300]
            return (
                f"error a (board, rng) agent needs dropfour, and {sys.executable} "
                f"cannot import its envs package: {reason}"
            )
        finally:
            sys.path[:] = agent_sys_path
        root = Path(envs.__file__).parent.parent
        self.package_directories = tuple(f"{root / name}{os.sep}" for name in DROPFOUR_PACKAGES)
        _seed_global_generators(seed)  # The imports of the first game may have advanced them.
        self.rng = random.Random(seed)
        return f"ready {BOARD_STYLE}"

    def select_move(self, moves: str, move_ms: str, bank_ms: str) -> str:
        answer = self._call_agent(moves, move_ms, bank_ms)
        last_column = self.columns - 1
        is_integer = type(answer) is not bool and hasattr(answer, "__index__")
        if not (is_integer and 0 <= answer <= last_column):
            summary = " ".join(repr(answer).split())[:40]
            return f"error answered {summary}, which is not a column from 0 to {last_column}"
        column = operator.index(answer)
        if moves.count(str(column + 1)) == self.rows:
            return f"error illegal move: column {column} is full, counting from 0"
        type_suffix = "" if isinstance(answer, int) else f" {type(answer).__name__}"
        return f"bestmove {column + 1}{type_suffix}"

    def rehearse_move(self, moves: str, move_ms: str, bank_ms: str) -> str:
        """Run the first turn that an opening skipped, as agents initialise in it."""
        with contextlib.suppress(Exception):
            self._call_agent(moves, move_ms, bank_ms)
        return "ready"

    def report_crash(self, error: Exception) -> str:
        """Print the traceback without the host's frames. The reply names the agent's last frame."""
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [frame for frame in frames if frame.filename != __file__]
        lines = frames.format() + traceback.format_exception_only(type(error), error)
        print("Traceback (most recent call last):\n", *lines, sep="", end="")
        locations = [
            (frame.filename, frame.lineno)
            for frame in frames
            if frame.filename.startswith(self.directory)
        ]
        if isinstance(error, SyntaxError):
            locations.append((error.filename or self.path, error.lineno))
        location = ""
        if locations:
            file, line_number = locations[-1]
            location = f" in {Path(file).name}, line {line_number}"
        message = " ".join(str(getattr(error, "msg", error)).split())[:300]
        hint = self._format_style_hint(message)
        return f"error crashed with {type(error).__name__}{location}: {message}{hint}"

    def _format_style_hint(self, message: str) -> str:
        """Return a suffix for an exception's `message`, if the agent expects the other style."""
        if self.agent is None:
            return ""
        name = getattr(self.agent, "__name__", type(self.agent).__name__)
        signature = f"{name}({', '.join(_list_parameter_names(self.agent))})"[:100]
        if not self.is_board_style and EXPECTS_BOARD_PATTERN.search(message):
            return (
                f"; {signature} got Kaggle's arguments: for a Board, "
                "the parameters of the file's last callable must be named (board, rng)"
            )
        if self.is_board_style and EXPECTS_OBSERVATION_PATTERN.search(message):
            return (
                f"; {signature} got a Board and a Random: for Kaggle's arguments, "
                "name its parameters (observation, configuration)"
            )
        return ""

    def _call_agent(self, moves: str, move_ms: str, bank_ms: str) -> Any:
        if moves == "start":
            moves = ""
        if self.is_board_style:
            return self.agent(self.create_board(moves), self.rng)
        move_seconds = _parse_seconds(move_ms)
        bank_seconds = _parse_seconds(bank_ms)
        if self.initial_bank is None:
            self.initial_bank = bank_seconds
        step = len(moves)
        cells = self._create_cells(moves)
        observation = Struct(
            remainingOverageTime=bank_seconds, step=step, board=cells, mark=1 + step % 2
        )
        configuration = Struct(
            episodeSteps=EPISODE_STEPS,
            actTimeout=move_seconds,
            runTimeout=RUN_TIMEOUT,
            columns=self.columns,
            rows=self.rows,
            inarow=self.connect,
            agentTimeout=self.initial_bank,
            timeout=math.ceil(move_seconds),
            __raw_path__=self.path,
        )
        arguments = [observation, configuration]
        if isinstance(self.agent, types.FunctionType):
            arguments = arguments[: self.agent.__code__.co_argcount]
        return self.agent(*arguments)

    def _create_cells(self, moves: str) -> list[int]:
        """Kaggle's board: row-major from the top, with 0 for an empty cell and marks 1 and 2."""
        cell_count = self.rows * self.columns
        cells = [0] * cell_count
        next_cells = list(range(cell_count - self.columns, cell_count))
        for ply, digit in enumerate(moves):
            column = int(digit) - 1
            cells[next_cells[column]] = 1 + ply % 2
            next_cells[column] -= self.columns
        return cells


def _seed_global_generators(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def _parse_seconds(milliseconds: str) -> float:
    """An int where possible, as on Kaggle."""
    seconds = float(milliseconds) / 1000
    return int(seconds) if seconds.is_integer() else seconds


def _reserve_stream(descriptor: int, mode: str, replacement: int) -> TextIO:
    """Duplicate `descriptor` for the protocol, and redirect the original to `replacement`."""
    stream: Any = os.fdopen(os.dup(descriptor), mode, encoding="utf-8", errors="replace")
    os.dup2(replacement, descriptor)
    return stream  # type: ignore[no-any-return]


def _report_files_read() -> None:
    """Wrap `open`, to name each data file that the agent reads without having written it.

    An audit hook would also run for each `id`, and slow down agents that use `deepcopy`.
    """
    library_directories = [
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    ]
    ignored_prefixes = tuple(
        os.path.realpath(path) + os.sep for path in [*library_directories, "/dev", "/proc", "/sys"]
    )
    original_open = builtins.open
    opened_paths: set[Any] = set()

    def report_and_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, (str, os.PathLike)) and file not in opened_paths:
            path = os.path.realpath(file)
            is_data = not path.startswith(ignored_prefixes) and "__pycache__" not in path
            if "r" in mode and is_data and path not in opened_paths:
                send_event("file", path)
            opened_paths.update((file, path))
        return original_open(file, mode, *args, **kwargs)

    builtins.open = report_and_open
    io.open = report_and_open


def main(path: str) -> None:
    requests = _reserve_stream(0, "r", os.open(os.devnull, os.O_RDONLY))
    replies = _reserve_stream(1, "w", 2)
    sys.stderr = os.fdopen(2, "w", 1, "utf-8", "replace", closefd=False)
    sys.stdout = sys.stderr
    sys.dont_write_bytecode = True
    if sys.path[0] == str(Path(__file__).parent):
        del sys.path[0]
    with contextlib.suppress(ImportError):
        import numpy.random  # noqa: F401  # It is seeded for each game.
    host = KaggleHost(path, json.loads(requests.readline()))
    sys.argv[:] = [path]  # An agent may parse its arguments.
    sys.meta_path.insert(0, host.watcher)
    _report_files_read()
    for command, *arguments in map(str.split, requests):
        try:
            if command == "newgame":
                reply = host.start_game(*map(int, arguments))
            elif command == "move":
                reply = host.select_move(*arguments)
            else:
                reply = host.rehearse_move(*arguments)
        except Exception as error:
            reply = host.report_crash(error)
        sys.stdout.flush()
        replies.write(reply + "\n")
        replies.flush()


if __name__ == "__main__":
    main(sys.argv[1])
