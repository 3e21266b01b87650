"""The files that a Python script depends on, by static analysis of its source."""

import ast
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from agents.utils.digests import compute_file_digest
from agents.utils.textfiles import read_text

_WRITE_MODES = ("w", "a", "x")
_WRITE_CALLS = {"write_text", "write_bytes", "touch", "basicConfig", "FileHandler"}


def find_imported_files(
    scripts: Iterable[Path],
    roots: Sequence[Path],
    read_source: Callable[[Path], str] = read_text,
    is_included: Callable[[str], bool] = lambda top_level_name: True,
) -> list[Path]:
    """The modules under `roots` that `scripts` import, directly or not, as absolute paths."""
    pending = [script.absolute() for script in scripts]
    visited = {os.path.normpath(script) for script in pending}
    modules = []
    while pending:
        importer = pending.pop()
        for name, level in _list_imports(parse_nodes(importer, read_source)):
            if level == 0 and not is_included(name.partition(".")[0]):
                continue
            search_path = importer.parents[level - 1 : level] if level else roots
            for module in find_module_files(name, search_path):
                if os.path.normpath(module) not in visited:
                    visited.add(os.path.normpath(module))
                    modules.append(module)
                    pending.append(module)
    return modules


def find_module_files(name: str, roots: Iterable[Path]) -> Iterator[Path]:
    """The files of a dotted name, and of the packages that contain it."""
    for root in roots:
        directory = root.absolute()
        for part in name.split("."):
            yield from filter(
                Path.is_file, (directory / f"{part}.py", directory / part / "__init__.py")
            )
            directory /= part


def digest_dependencies(
    script: Path,
    base_directory: Path,
    is_included: Callable[[str], bool] = lambda top_level_name: True,
) -> dict[str, str]:
    """A digest of each module that `script` imports and each file that they name, by its path.

    Modules are searched for in `base_directory`, and in each directory that the code may add to
    `sys.path`. Paths are relative to `base_directory`.
    """
    roots = [base_directory]
    while True:
        modules = find_imported_files([script], roots, is_included=is_included)
        new_roots: list[Path] = []
        data_files: list[Path] = []
        for path in script, *modules:
            nodes = parse_nodes(path)
            directories = _find_named_paths(nodes, [path.parent, Path()], os.path.isdir)
            if any(isinstance(node, ast.Attribute) and node.attr == "path" for node in nodes):
                known_roots = roots + new_roots
                new_roots += [root for root in directories if root not in known_roots]
            data_files += _find_named_paths(
                nodes, [path.parent, Path(), *directories], os.path.isfile
            )
        if not new_roots:
            break
        roots += new_roots
    files = {path.resolve() for path in modules + data_files} - {script.resolve()}
    return {
        get_relative_name(path, base_directory): compute_file_digest(path) for path in sorted(files)
    }


def get_relative_name(path: Path, base_directory: Path) -> str:
    with contextlib.suppress(ValueError):  # On Windows, a path on another drive has none.
        path = Path(os.path.relpath(path, base_directory.resolve()))
    return path.as_posix()


def parse_nodes(path: Path, read_source: Callable[[Path], str] = read_text) -> list[ast.AST]:
    """All syntax nodes of a file, or none if it does not parse."""
    with contextlib.suppress(ValueError):
        return parse_source(read_source(path))
    return []


def parse_source(source: str) -> list[ast.AST]:
    with contextlib.suppress(MemoryError, RecursionError, SyntaxError, ValueError):
        return list(ast.walk(ast.parse(source)))
    return []


def _list_imports(nodes: list[ast.AST]) -> Iterator[tuple[str, int]]:
    """Dotted names, each with its number of leading dots. `from a import b` gives `a.b`."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, 0
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield f"{node.module or ''}.{alias.name}".strip("."), node.level


def _find_named_paths(
    nodes: list[ast.AST], bases: list[Path], predicate: Callable[[Path], bool]
) -> list[Path]:
    """The paths that string literals name, other than those that the code writes to."""
    names = sorted(_list_strings(nodes) - _list_written_names(nodes))
    return [base / name for name in names for base in bases if predicate(base / name)]


def _list_strings(nodes: Iterable[ast.AST]) -> set[str]:
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {constant for constant in constants if isinstance(constant, str)}


def _list_written_names(nodes: list[ast.AST]) -> set[str]:
    """The literals in each call that writes a file, or in an assignment to one of its variables."""
    call_nodes = [part for node in nodes if _is_write_call(node) for part in ast.walk(node)]
    variables = {part.id for part in call_nodes if isinstance(part, ast.Name)}
    names = _list_strings(call_nodes)
    for node in nodes:
        if isinstance(node, ast.Assign) and variables & set(map(ast.unparse, node.targets)):
            names |= _list_strings(ast.walk(node.value))
    return names


def _is_write_call(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    function_name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    if function_name != "open":
        return function_name in _WRITE_CALLS
    arguments = _list_strings([*node.args, *(keyword.value for keyword in node.keywords)])
    return any(argument.rstrip("bt+") in _WRITE_MODES for argument in arguments)
