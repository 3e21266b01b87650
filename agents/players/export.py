"""A Kaggle ConnectX submission: this project's own modules and a network, embedded in one file."""

import base64
import io
import tempfile
import zipfile
from pathlib import Path
from string import Template

import nnet
from agents.players.agent_spec import AgentSpec
from agents.players.export_loader import NETWORK_FILE, load_kaggle_agent
from agents.utils.dependencies import find_imported_files, find_module_files
from agents.utils.errors import UsageError
from agents.utils.user_code import PROJECT_PACKAGES
from envs import Board, Game, IllegalMoveError

DEFAULT_MS = 500
_PROJECT_ROOT = Path(__file__).parent.parent.parent
_ENCODING_DIRECTORY = "encoding"
# The real files would register environments, and export modules that are not embedded.
_INIT_FILE_OVERRIDES = {
    "agents/__init__.py": "",
    "envs/__init__.py": "".join(
        f"from {cls.__module__} import {cls.__name__}\n" for cls in (Board, IllegalMoveError, Game)
    ),
}

_SUBMISSION_TEMPLATE = Template('''\
"""A dropfour agent for Kaggle ConnectX. It needs NumPy and Numba, and compiles at move one."""

import atexit
import base64
import io
import shutil
import sys
import tempfile
import types
import zipfile

ARCHIVE = """
$archive
"""
# Cached in a module, so that running this file again for the next game does not recompile.
cache = sys.modules.setdefault("dropfour_$digest", types.ModuleType("dropfour_$digest"))


def list_project_modules():
    return [name for name in sys.modules if name.partition(".")[0] in $packages]


def load_embedded_agent():
    """Import the embedded modules, then restore any other modules of the same names."""
    directory = tempfile.mkdtemp(prefix="dropfour-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    zipfile.ZipFile(io.BytesIO(base64.b64decode(ARCHIVE))).extractall(directory)
    shadowed_modules = {name: sys.modules.pop(name) for name in list_project_modules()}
    sys.path.insert(0, directory)
    try:
        from $loader_module import $loader_function

        return $loader_function(directory, $encoding_file, $options)
    finally:
        sys.path.remove(directory)
        for name in list_project_modules():
            del sys.modules[name]
        sys.modules.update(shadowed_modules)


def agent(observation, configuration):
    if not hasattr(cache, "select_move"):
        cache.select_move = load_embedded_agent()
    return cache.select_move(observation, configuration)
''')


def create_kaggle_submission(spec: AgentSpec) -> str:
    if spec.checkpoint is None:
        raise UsageError(f"only a network can be exported, and {spec.name} is not one")
    sources = dict(sorted(collect_sources().items()))
    encoding = spec.checkpoint.encoding.definition
    encoding_file = None
    if not isinstance(encoding, str):
        encoding_file = f"{_ENCODING_DIRECTORY}/{Path(encoding.path).name}"
        sources[encoding_file] = encoding.source
        for name, source in encoding.modules:
            sources[f"{_ENCODING_DIRECTORY}/{name}"] = source
    archive = _create_archive(sources, spec.checkpoint.network)
    return _SUBMISSION_TEMPLATE.substitute(
        archive=base64.encodebytes(archive).decode().strip(),
        digest=spec.fingerprint,
        packages=repr(PROJECT_PACKAGES),
        loader_module=load_kaggle_agent.__module__,
        loader_function=load_kaggle_agent.__name__,
        encoding_file=repr(encoding_file),
        options=repr(spec.options or {"ms": DEFAULT_MS}),
    )


def collect_sources() -> dict[str, str]:
    """The source of the loader and of its transitive imports from this project, by path."""
    roots = [_PROJECT_ROOT]
    paths = list(find_module_files(load_kaggle_agent.__module__, roots))
    paths += find_imported_files(paths, roots, _read_source, PROJECT_PACKAGES.__contains__)
    return {_get_archive_name(path): _read_source(path) for path in paths}


def _create_archive(sources: dict[str, str], network: nnet.Network) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, source in sources.items():
            archive.writestr(name, source)
        with tempfile.TemporaryDirectory() as directory:
            network_path = Path(directory, NETWORK_FILE)
            nnet.save(network, network_path)
            archive.write(network_path, NETWORK_FILE)
    return buffer.getvalue()


def _get_archive_name(path: Path) -> str:
    return path.relative_to(_PROJECT_ROOT).as_posix()


def _read_source(path: Path) -> str:
    return _INIT_FILE_OVERRIDES.get(_get_archive_name(path), path.read_text("utf-8"))
