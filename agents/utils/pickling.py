"""Pickling a user's callables for our own workers."""

import annotationlib
import io
import types
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        try:
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates annotations, even names under TYPE_CHECKING.
            if not isinstance(value, types.FunctionType):
                raise
            return super().reducer_override(_copy_with_string_annotations(value))


def pickle_by_value(value: object) -> bytes:
    """Functions and classes that a worker cannot import are included as code."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


def _copy_with_string_annotations(function: types.FunctionType) -> types.FunctionType:
    copy = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    copy.__qualname__ = function.__qualname__
    copy.__module__ = function.__module__
    copy.__dict__.update(function.__dict__)
    as_strings = annotationlib.Format.STRING
    copy.__annotations__ = annotationlib.get_annotations(function, format=as_strings)
    return copy
