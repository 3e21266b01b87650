"""A digest of what a kernel is compiled from, and of nothing else.

That is its bytecode, that of each function that it reaches, the constants that they use, and the
modules that extend Numba. So a comment or an unrelated function recompiles nothing.
"""

import functools
import hashlib
import re
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

PACKAGES = ("agents", "dropfour_jit", "envs", "nnet")
# An extension registers its code with Numba, so no kernel refers to that code. A module that
# imports `nnet.lanewise` can create extensions too.
_EXTENSION_IMPORT = re.compile(
    rb"^from (llvmlite|numba\.extending|nnet\.lanewise) import", re.MULTILINE
)


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def compute_kernel_digest(function: Any) -> str:
    parts = [_digest_extensions()]
    pending, visited = [function], {function}
    while pending:
        for part in _describe_function(pending.pop()):
            if not isinstance(part, types.FunctionType):
                parts.append(part)
            elif part not in visited:
                visited.add(part)
                pending.append(part)
    return compute_digest("\n".join(parts).encode())


def describe_type(numba_type: Any) -> str:
    """Its name, and what that leaves out: a named tuple's fields, and the values of constants."""
    members = getattr(numba_type, "types", ())
    module = getattr(getattr(numba_type, "instance_class", None), "__module__", "")
    details = getattr(numba_type, "fields", None), getattr(numba_type, "values", None)
    return f"{numba_type!r} {module} {details} {list(map(describe_type, members))}"


@functools.cache
def _digest_extensions() -> str:
    root = Path(__file__).parent.parent
    paths = sorted(
        path for package in ("dropfour_jit", "nnet") for path in (root / package).glob("*.py")
    )
    return compute_digest(b"".join(filter(_EXTENSION_IMPORT.search, map(Path.read_bytes, paths))))


@functools.cache
def _describe_function(function: types.FunctionType) -> list[str | types.FunctionType]:
    """Text for its own content, and the functions that it refers to."""
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    options = vars(function).get("jit_options")
    names = sorted({name for code in _list_code(function.__code__) for name in code.co_names})
    parts: list[str | types.FunctionType] = [function.__module__, function.__qualname__]
    for code in _list_code(function.__code__):
        constants = [each for each in code.co_consts if not isinstance(each, types.CodeType)]
        if function.__doc__ is not None and code is function.__code__:
            del constants[0]
        parts += [code.co_code.hex(), repr((code.co_argcount, code.co_names, constants))]
    referenced = [function.__globals__[name] for name in names if name in function.__globals__]
    parts += _describe_value((function.__defaults__, repr(options), closure, referenced), names)
    return parts


def _list_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _list_code(constant)


def _describe_value(value: Any, attribute_names: list[str]) -> Iterator[str | types.FunctionType]:
    if isinstance(value, Dispatcher):
        value = value.py_func
    if isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _describe_value(item, attribute_names)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] in PACKAGES:
            for name in attribute_names:
                if name in vars(value) and not isinstance(vars(value)[name], types.ModuleType):
                    yield from _describe_value(vars(value)[name], [])
    elif isinstance(value, types.FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        if "jit_options" in vars(value):  # Any other is part of an extension or of a library.
            yield value
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tolist()))
    elif isinstance(value, type):
        yield repr((value, getattr(value, "_fields", None)))
    else:
        yield repr(value)
