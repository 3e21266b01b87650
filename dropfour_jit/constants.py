"""Objects whose attributes are constants in compiled code, so that each gets its own machine code.

That is as fast as module constants. Passing the same numbers in a named tuple costs about 30%.
"""

from typing import Any

from numba import types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox


class _ConstantsType(types.Dummy):  # type: ignore[misc]
    """It holds plain numbers and not the object, so the cache can read it back at any time."""

    def __init__(self, name: str, values: dict[str, Any]) -> None:
        self.values = values
        super().__init__(name)


class Constants:
    """Immutable. A kernel may take one as an argument, but not within a tuple, which is slow."""

    _numba_type_: Any

    def _define(self, **values: int | tuple[int, ...]) -> None:
        """Set the attributes. `repr` must then tell this object from any with other values."""
        self.__dict__.update(values)
        self.__dict__["_numba_type_"] = _ConstantsType(repr(self), values)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} never changes")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)


register_model(_ConstantsType)(models.OpaqueModel)
unbox(_ConstantsType)(lambda numba_type, value, c: NativeValue(c.context.get_dummy_value()))


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _ConstantsType

    def generic_resolve(self, numba_type: _ConstantsType, name: str) -> Any:
        return (
            self.context.resolve_value_type(numba_type.values[name])
            if name in numba_type.values
            else None
        )


@lower_getattr_generic(_ConstantsType)  # type: ignore[untyped-decorator]
def _lower_constant(
    context: Any, builder: Any, numba_type: _ConstantsType, value: Any, name: str
) -> Any:
    constant = numba_type.values[name]
    constant_type = context.typing_context.resolve_value_type(constant)
    return context.get_constant_generic(builder, constant_type, constant)
