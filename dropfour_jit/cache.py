"""Machine code on disk, under a name that says exactly what it was compiled from.

Numba's own cache watches a function's file but not its callees', and keeps an index apart from
numbered data files, so a failed write or a second process can pair the index with other code.
This replaces private parts of it, which is why pyproject.toml bounds Numba's version.
"""

import contextlib
import functools
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from dropfour_jit.fingerprint import PACKAGES, compute_digest, compute_kernel_digest, describe_type

_CHECKSUM_BYTES = 4


@functools.cache
def compute_sources_digest() -> str:
    """A digest of this package and of all modules that use it."""
    here = Path(__file__).parent
    paths = sorted(path for package in PACKAGES for path in (here.parent / package).rglob("*.py"))
    sources = ((path.parent == here, path.read_bytes()) for path in paths)
    return compute_digest(
        b"".join(text for is_own, text in sources if is_own or b"dropfour_jit" in text)
    )


def _append_checksum(payload: bytes) -> bytes:
    return payload + zlib.crc32(payload).to_bytes(_CHECKSUM_BYTES)


class _CacheFiles(IndexDataCacheFile):  # type: ignore[misc]
    """One file for each signature and version of a kernel, and no index."""

    def __init__(self, directory: str, name: str, function: Callable[..., Any]) -> None:
        super().__init__(directory, name, None)
        self._directory = Path(directory)
        self._name = name
        self._function = function

    @functools.cached_property
    def _version_prefix(self) -> str:
        """Computed on first use, as the kernel may refer to functions defined after it."""
        return f"{self._name}.{compute_kernel_digest(self._function)}."

    def load(self, key: Any) -> Any:
        """The code, or None if its file is missing or fails its checksum."""
        try:
            content = (self._directory / self._get_file_name(key)).read_bytes()
        except OSError:
            return None
        payload = content[:-_CHECKSUM_BYTES]
        return pickle.loads(payload) if payload and content == _append_checksum(payload) else None

    def save(self, key: Any, code: Any) -> None:
        for path in self._directory.glob(f"{self._name}.*.nbc"):
            if not path.name.startswith(self._version_prefix):
                path.unlink(missing_ok=True)
        self._save_data(self._get_file_name(key), code)

    def _dump(self, code: Any) -> bytes:
        return _append_checksum(super()._dump(code))

    def _get_file_name(self, key: Any) -> str:
        signature, target_machine, *_ = key
        argument_types = list(map(describe_type, getattr(signature, "args", signature)))
        description = repr((numba.__version__, argument_types, target_machine))
        return f"{self._version_prefix}{compute_digest(description.encode())}.nbc"


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        python_tag = self._impl.filename_base.rpartition(".")[2]
        self._cache_file = _CacheFiles(self.cache_path, f"{name}.{python_tag}", function)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Numba's would first import all of its compiler, which machine code does not need."""
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the cache, not the call.
            super().save_overload(signature, compiled)
