"""A digest of a callable and of all that it refers to, which is equal in every process.

A pickle is unsuitable: it omits what an importable function refers to, and cloudpickle gives
each class of a script a random identifier.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import io
import os
import pickle
import site
import sys
import sysconfig
import threading
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from agents.utils.dependencies import digest_dependencies
from agents.utils.digests import DIGEST_LENGTH, compute_file_digest
from agents.utils.user_code import PROJECT_PACKAGES
from dropfour_jit.cache import compute_sources_digest

_SCALAR_TYPES = (type(None), bool, int, float, complex)
# Their state does not affect a callable's result.
_STATELESS_TYPES = (threading.Lock, type(threading.RLock()), io.TextIOWrapper)
_PICKLE_PROTOCOL = 4


def compute_object_digest(value: object) -> str | None:
    """None if some part has no inspectable state, as an inference session of a C library."""
    try:
        return _Hasher().hash_value(value).hex()[:DIGEST_LENGTH]
    except (
        NotImplementedError,
        RecursionError,
        RuntimeError,
        TypeError,
        ValueError,
        pickle.PicklingError,
    ):
        return None


def list_global_values(function: types.FunctionType) -> list[object]:
    return [
        function.__globals__[name]
        for name in _list_names(function.__code__)
        if name in function.__globals__
    ]


def is_library_module(name: str | None) -> bool:
    """Whether a module is installed or part of Python, and so is identified by its version."""
    if name is None or name == "__main__":
        return False
    top_level_name = name.partition(".")[0]
    if top_level_name in PROJECT_PACKAGES or top_level_name in sys.builtin_module_names:
        return True
    return _is_installed(getattr(sys.modules.get(top_level_name), "__file__", None))


class _Hasher:
    def __init__(self) -> None:
        # By id. Each value is kept, so that no other object can get its id.
        self._visited: dict[int, tuple[object, bytes]] = {}

    def hash_value(self, value: Any) -> bytes:
        if type(value) in _SCALAR_TYPES:
            return f"{value!r};".encode()
        if id(value) not in self._visited:
            self._visited[id(value)] = value, b"cycle"
            digest = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._split_value(value):
                digest.update(part if type(part) is bytes else self.hash_value(part))
            self._visited[id(value)] = value, digest.digest()
        return self._visited[id(value)][1]

    def _split_value(self, value: Any) -> Iterator[object]:
        """The parts that determine `value`. Those of type bytes are hashed as they are."""
        if type(value) is bytes:
            yield value
        elif type(value) is str or isinstance(value, Path):
            yield from _split_text(str(value))
        elif type(value) in (list, tuple):
            yield from map(self.hash_value, value)
        elif type(value) in (set, frozenset):
            yield from sorted(map(self.hash_value, value))
        elif type(value) in (dict, types.MappingProxyType):
            for key, item in value.items():
                yield repr(key).encode() if type(key) is str else key  # A key names no file.
                yield self.hash_value(item)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (repr((value.dtype, value.shape)).encode(), value.tobytes())
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, repr(value.co_names).encode(), value.co_consts)
        elif isinstance(value, types.FunctionType):
            yield from _split_function(value)
        elif isinstance(value, type):
            yield from _split_class(value)
        elif isinstance(value, types.ModuleType):
            yield from _split_module(value, [name for name in vars(value) if name[:2] != "__"])
        elif not isinstance(value, _STATELESS_TYPES):
            yield from _split_instance(value)


def _split_text(text: str) -> Iterator[bytes]:
    """A path includes its file's digest, as a model may be loaded lazily."""
    yield text.encode(errors="backslashreplace")
    if os.path.isfile(text):  # noqa: PTH113  # It accepts any string.
        yield compute_file_digest(Path(text)).encode()


def _split_function(function: types.FunctionType) -> Iterator[object]:
    yield function.__defaults__, function.__kwdefaults__, vars(function)
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    module_name = function.__globals__.get("__name__")
    if is_library_module(module_name):
        yield _describe_library_object(module_name, function.__qualname__)
        return
    yield function.__code__
    for value in list_global_values(function):
        if isinstance(value, types.ModuleType):
            yield from _split_module(value, _list_names(function.__code__))
        else:
            yield (value,)
    yield from _digest_local_imports(function.__code__)


def _split_class(cls: type) -> Iterator[object]:
    module = sys.modules.get(cls.__module__)
    is_defined_by_exec = cls.__module__ == "builtins" and hasattr(cls, "__firstlineno__")
    if module and is_library_module(cls.__module__) and not is_defined_by_exec:
        yield _describe_library_object(cls.__module__, cls.__qualname__)
        return
    yield cls.__bases__
    for name, member in sorted(vars(cls).items()):
        is_special = name.startswith("_") and (name.endswith("_") or name == "_abc_impl")
        is_method = isinstance(member, types.FunctionType) and "annotate" not in name
        if is_method or not is_special:
            yield name.encode(), member


def _split_module(module: types.ModuleType, names: list[str]) -> Iterator[object]:
    if is_library_module(module.__name__):
        yield _describe_library_object(module.__name__, "")
    else:
        yield {name: vars(module)[name] for name in names if name in vars(module)}


def _split_instance(value: Any) -> Iterator[object]:
    if isinstance(value, property):
        yield value.fget, value.fset
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif hasattr(type(value), "tolist"):  # A tensor's pickle holds its address.
        yield repr(value.tolist()).encode()
    elif hasattr(type(value), "recompile"):  # That of a Numba function holds a random identifier.
        yield value.py_func
    else:
        reducers: Mapping[type, Any] = copyreg.dispatch_table
        reducer = reducers.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
        if isinstance(reduced, str):  # A global's name, as for a function under `functools.cache`.
            yield reduced.encode(), getattr(value, "__wrapped__", None)
        else:
            yield [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _describe_library_object(module_name: Any, name: str) -> bytes:
    top_level_name = module_name.partition(".")[0]
    version = getattr(sys.modules.get(top_level_name), "__version__", "")
    if top_level_name == "agents":  # Our search changes without a new version number.
        version = compute_sources_digest()
    return f"{module_name}.{name} {version}".encode()


def _list_code_objects(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _list_code_objects(constant)


def _list_names(code: types.CodeType) -> list[str]:
    """The globals and attributes that the code or a nested function may use."""
    return sorted({name for nested in _list_code_objects(code) for name in nested.co_names})


def _digest_local_imports(code: types.CodeType) -> Iterator[bytes]:
    """The files of the user's modules that are imported within a function."""
    for nested in _list_code_objects(code):
        for instruction in dis.get_instructions(nested):
            if instruction.opname != "IMPORT_NAME" or not instruction.argval:
                continue
            name = instruction.argval.partition(".")[0]
            spec = None if name in PROJECT_PACKAGES else importlib.util.find_spec(name)
            if spec and spec.origin and spec.has_location and not _is_installed(spec.origin):
                path = Path(spec.origin)
                digests = compute_file_digest(path), digest_dependencies(path, path.parent)
                yield repr(digests).encode()


@functools.cache
def _is_installed(file: str | None) -> bool:
    roots = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return file is not None and any(map(Path(file).is_relative_to, roots))
