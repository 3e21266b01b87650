"""Registers the environments with Gymnasium and PettingZoo, without importing either.

A program may import them after `envs`, and neither has a plugin mechanism. So an import hook
registers with each as soon as it has loaded.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _register_with_gymnasium(gymnasium: Any) -> None:
    gymnasium.register(
        "DropFour-v0",
        entry_point="envs.single:DropFourEnv",
        vector_entry_point="envs.vector:DropFourVectorEnv",
    )


def _register_with_pettingzoo(pettingzoo: Any) -> None:
    pettingzoo.register("aec", "dropfour/dropfour-v0", entry_point="envs.aec:aec_env")


_REGISTER_BY_LIBRARY = {
    "gymnasium": _register_with_gymnasium,
    "pettingzoo": _register_with_pettingzoo,
}


class _RegisteringFinder:
    def __init__(self) -> None:
        self._is_delegating = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _REGISTER_BY_LIBRARY or self._is_delegating:
            return None
        self._is_delegating = True  # Python holds its import lock during this call.
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_delegating = False
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _REGISTER_BY_LIBRARY[name](module)

            loader.exec_module = execute_and_register
        return spec


def register_environments() -> None:
    for name, register in _REGISTER_BY_LIBRARY.items():
        if library := sys.modules.get(name):
            register(library)
    sys.meta_path.insert(0, _RegisteringFinder())
