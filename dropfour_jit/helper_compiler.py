"""Compiles a helper only as far as LLVM IR, which each caller links in.

Numba would optimise each helper and generate its machine code, and then do both again within each
kernel. This overrides private methods, so it applies only to the versions that it is known to fit.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_IS_VERSION_SUPPORTED = (0, 60) <= numba.version_info.short <= (0, 68)

# Numba asks for a helper again for each kind of caller: kernel, subroutine, inline and view.
_compile_results: dict[tuple[Any, ...], Any] = {}


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """The caller's optimisation includes the helper."""

    def _finalize_final_module(self) -> None:
        """Load only the global that points to the helper's environment, as Numba writes to it."""
        self._finalize_dynamic_globals()
        variables = self._final_module.global_variables
        definitions = [str(variable) for variable in variables if "NumbaEnv" in variable.name]
        self.codegen._add_module(binding.parse_assembly("\n".join(definitions)))
        self._finalized = True


class HelperCompiler(Compiler):  # type: ignore[misc]
    """The `pipeline_class` of a function that only compiled code calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        if not _IS_VERSION_SUPPORTED:
            return super().compile_extra(function)
        key = function, tuple(state.args), state.flags.copy()
        if key not in _compile_results:
            state.library = _HelperLibrary(state.targetctx.codegen(), function.__qualname__)
            _compile_results[key] = super().compile_extra(function)
        return _compile_results[key]._replace(metadata={})  # Each dispatcher adds its timings.
