"""The disk cache of compiled code. Whatever is wrong with it, the code is compiled anew.

numba's own cache falls short in two ways. It runs a damaged file, which crashes the process. And
it looks for changes only in a function's own file, not in those of the functions that it calls.
"""

import pickle
import re
import sys
import zlib
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
_CACHE_FILE = re.compile(r".*_(?P<digest>[0-9a-f]{8})-\d+\.py\d+\w*(\.\d+)?\.nb[ic]")


def digest_sources(package: Path) -> str:
    """A checksum of the files that compiled code is made from.

    Those are the files of the three folders named here, and any other that imports from `_jit`.
    """
    checksum = 0
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        folder = path.relative_to(package).parts[0]
        if folder in ("_jit", "engine", "methods") or b"._jit" in source:
            checksum = zlib.crc32(source, checksum)
    return f"{checksum:08x}"


DIGEST = digest_sources(_PACKAGE)


class _ChecksummedContents(CompileResultCacheImpl):
    """Stores machine code beside its checksum, and refuses to load any that does not match."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        contents = dumps(super().reduce(compiled))
        return zlib.crc32(contents), contents

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, contents = stored
        if zlib.crc32(contents) != checksum:
            raise ValueError("the cached code is damaged")
        return super().rebuild(context, pickle.loads(contents))


class _ChecksummedCache(FunctionCache):
    _impl_class = _ChecksummedContents


class KernelCache(NullCache):
    """Takes the place of numba's cache for one function.

    It adds `DIGEST` to the function's name, and so to the names of its files.
    """

    def __init__(self, function: Any) -> None:
        function.__qualname__ += f"_{DIGEST}"
        self._function = function

    @cached_property
    def _disk(self) -> Any:
        try:
            return _ChecksummedCache(self._function)
        except RuntimeError:  # No folder is writable, or the function has no file.
            return NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The function's compiled code for these types, or None if it must be compiled."""
        try:
            compiled = self._disk.load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            compiled = None
            with suppress(OSError):
                self._disk.flush()
        if compiled is None:
            _explain_the_wait()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write the function's compiled code, if the disk allows."""
        with suppress(Exception):  # The index may still be damaged, or the disk full.
            self._disk.save_overload(signature, compiled)
            if _PACKAGE in Path(self._function.__code__.co_filename).parents:
                _remove_other_versions(self._disk.cache_path)


@cache
def _remove_other_versions(folder: str) -> None:
    """Delete, from one of the package's cache folders, the code compiled from other sources."""
    for path in Path(folder).iterdir():
        match = _CACHE_FILE.fullmatch(path.name)
        if match and match["digest"] != DIGEST:
            path.unlink(missing_ok=True)


@cache
def _explain_the_wait() -> None:
    """Say once, where someone is watching, that the package is compiling."""
    if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
        print("rpartpy: compiling for this machine; later fits skip this.", file=sys.stderr)
