"""A function from a Python file that the user named, run in this process."""

import __future__

import builtins
import contextlib
import functools
import inspect
import secrets
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from agents.utils.dependencies import digest_dependencies, find_imported_files
from agents.utils.digests import compute_digest
from agents.utils.errors import UsageError
from agents.utils.textfiles import read_text

PROJECT_PACKAGES = ("agents", "dropfour_jit", "envs", "nnet")

_provided_functions = ContextVar[Sequence["UserFunction"]]("provided")


@contextlib.contextmanager
def provide_functions(functions: Iterable["UserFunction"]) -> Iterator[None]:
    """Let `UserFunction.read` return these, on a worker that lacks their files."""
    token = _provided_functions.set(tuple(functions))
    try:
        yield
    finally:
        _provided_functions.reset(token)


def require_named_code(owner: str, code: str, is_named: bool, advice: str = "") -> None:
    """Stored data may refer to a user's `code`, which runs only if the user names it again."""
    if not is_named:
        raise UsageError(f"{owner} uses your code, {code}: name it again {advice}".rstrip())


@dataclass(frozen=True)
class UserFunction:
    """A function with the source of its file and sibling modules, so any machine can run it."""

    path: str
    name: str
    source: str
    modules: tuple[tuple[str, str], ...]  # (path relative to the file's directory, source) pairs.
    digest: str  # Of all that code, and of the data files that it names.

    @classmethod
    def read(cls, path: str, name: str) -> "UserFunction":
        for function in _provided_functions.get(()):
            if (function.path, function.name) == (path, name):
                return function
        script = Path(path).expanduser()
        source = read_text(script)
        base_directory = script.absolute().parent
        imported_paths = find_imported_files(
            [script], [base_directory], is_included=_is_user_module
        )
        modules = tuple(
            (module.relative_to(base_directory).as_posix(), read_text(module))
            for module in sorted(imported_paths)
            if module.is_relative_to(base_directory)
        )
        dependencies = digest_dependencies(script, base_directory, _is_user_module)
        digest = compute_digest(repr((source, dependencies)).encode())
        return cls(path, name, source, modules, digest)

    def load(self) -> Callable[..., Any]:
        function: Callable[..., Any] | None = getattr(_load_package(self).script, self.name, None)
        if not callable(function):
            raise ValueError(f"{self.path} defines no function called {self.name}")
        return function

    def list_helpers(self) -> list[Callable[..., Any]]:
        """The plain functions that the file and its modules define."""
        return [
            value
            for module in _load_package(self).loaded_modules
            for value in vars(module).values()
            if inspect.isfunction(value) and value.__globals__ is vars(module)
        ]

    def __call__(self, *arguments: Any) -> Any:
        function = self.load()
        try:
            return function(*arguments)
        except Exception as error:
            raise self.wrap_error(error) from error

    def wrap_error(self, error: Exception) -> ValueError:
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == self.path]
        location = f"{self.path}, line {line_numbers[-1]}" if line_numbers else self.path
        return ValueError(f"{location}: {type(error).__name__}: {error}")


def _is_user_module(top_level_name: str) -> bool:
    return top_level_name not in sys.stdlib_module_names and top_level_name not in PROJECT_PACKAGES


class _UserPackage:
    """Imports a UserFunction's code from its stored sources, as a package with a unique name.

    So two files can each have a `helper.py`, and an edited one is never served from `sys.modules`.
    It is a finder and a loader for `sys.meta_path`.
    """

    def __init__(self, function: UserFunction) -> None:
        self.loaded_modules: list[ModuleType] = []
        self._name = f"dropfour_user_code_{secrets.token_hex(4)}"
        self._directory = Path(function.path).parent
        self._sources = dict(function.modules)
        self._top_level_names = {Path(path).parts[0].removesuffix(".py") for path in self._sources}
        self.script = ModuleType(self._name)
        self.script.__path__ = []
        sys.modules[self._name] = self.script  # `dataclasses` looks a class's module up there.
        if self._sources:
            sys.meta_path.append(self)
        self._execute(self.script, function.path, function.source)

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != self._name:
            return None
        stem = name.replace(".", "/")
        loader: Any = self
        if any(file.startswith(f"{stem}/") for file in self._sources):
            return ModuleSpec(fullname, loader, origin=f"{stem}/__init__.py", is_package=True)
        if f"{stem}.py" in self._sources:
            return ModuleSpec(fullname, loader, origin=f"{stem}.py")
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """None selects the default."""

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.origin
        self._execute(module, str(self._directory / file), self._sources.get(file, ""))

    def _execute(self, module: ModuleType, path: str, source: str) -> None:
        self.loaded_modules.append(module)
        module.__file__ = path
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        # Numba evaluates annotations unless they are strings, even names under TYPE_CHECKING.
        flags = __future__.annotations.compiler_flag
        exec(compile(source, path, "exec", flags, dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top_level_name = name.partition(".")[0]
        if level or top_level_name not in self._top_level_names:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._name}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top_level_name}"]


@functools.cache
def _load_package(function: UserFunction) -> _UserPackage:
    try:
        return _UserPackage(function)
    except Exception as error:
        raise function.wrap_error(error) from error
