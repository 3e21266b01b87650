"""Static analysis of an external agent's files."""

import ast
import os
import shutil
from itertools import pairwise
from pathlib import Path

from agents.players.external.kaggle_host import is_board_signature
from agents.utils.dependencies import (
    digest_dependencies,
    find_module_files,
    get_relative_name,
    parse_source,
)
from agents.utils.digests import compute_file_digest


def digest_command_files(arguments: list[str]) -> dict[str, str]:
    """A digest of the program, each argument that is a file, and its scripts' dependencies."""
    digests = {arguments[0]: compute_file_digest(Path(shutil.which(arguments[0]) or arguments[0]))}
    modules = [name for flag, name in pairwise(arguments) if flag == "-m"]
    for module in modules:
        for path in find_module_files(f"{module}.__main__", [Path()]):
            digests[get_relative_name(path, Path())] = compute_file_digest(path)
            digests |= digest_dependencies(path, Path())
    for argument in filter(os.path.isfile, arguments):
        digests[argument] = compute_file_digest(Path(argument))
        if argument.lower().endswith(".py"):
            digests |= digest_dependencies(Path(argument), Path(argument).parent)
    return digests


def ends_with_kaggle_function(source: str) -> bool:
    """Whether the last statement defines a function whose parameters are not `(board, rng)`."""
    match parse_source(source):
        case [ast.Module(body=[*_, ast.FunctionDef(args=arguments)]), *_]:
            parameters = arguments.posonlyargs + arguments.args
            return not is_board_signature([parameter.arg for parameter in parameters])
    return False


def has_unguarded_file_attribute(source: str) -> bool:
    """Whether `source` uses `__file__` outside a `try`, and never tests for it by name."""
    nodes = parse_source(source)
    guarded_nodes = {part for node in nodes if isinstance(node, ast.Try) for part in ast.walk(node)}
    references = {node for node in nodes if isinstance(node, ast.Name) and node.id == "__file__"}
    has_name_lookup = any(
        isinstance(node, ast.Constant) and node.value == "__file__" for node in nodes
    )
    return bool(references - guarded_nodes) and not has_name_lookup
