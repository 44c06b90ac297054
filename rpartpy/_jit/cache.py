"""The disk cache of compiled kernels. Whatever goes wrong with it, a kernel is simply compiled."""

import re
import sys
import zlib
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from subprocess import Popen
from typing import Any

from numba.core.caching import FunctionCache, NullCache

_PACKAGE = Path(__file__).parents[1]
_CACHE_FILE = re.compile(r".*_([0-9a-f]{8})-\d+\.py\d+\w*(\.\d+)?\.nb[ic]")

# numba looks for changes only in a function's own file, and not in those of the functions that
# it calls. So each cached name carries a digest of every file that holds compiled code.
_SOURCES = [
    path
    for path in sorted(_PACKAGE.rglob("*.py"))
    if path.relative_to(_PACKAGE).parts[0] in ("_jit", "engine", "methods")
    or b"._jit" in path.read_bytes()
]
DIGEST = f"{zlib.crc32(b''.join(path.read_bytes() for path in _SOURCES)):08x}"


class KernelCache(NullCache):
    """Takes the place of numba's cache for one function, which it renames after the digest."""

    def __init__(self, function: Any) -> None:
        function.__qualname__ += f"_{DIGEST}"
        self._function = function
        self.writer: Popen[bytes] | None = None  # a process that is compiling it

    @cached_property
    def _disk(self) -> Any:
        try:
            return FunctionCache(self._function)
        except RuntimeError:  # No folder is writable, or the function has no file.
            return NullCache()

    def is_empty(self) -> bool:
        """Whether there is a folder for the function's compiled code, and none is in it."""
        folder, name = self._disk.cache_path, self._function.__qualname__
        return folder is not None and not any(Path(folder).glob(f"*.{name}-*.nbi"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self.writer:
            self.writer.wait()
        try:
            found = self._disk.load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            found = None
            with suppress(OSError):
                self._disk.flush()
        if found is None:
            _explain_the_wait()
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # The index may still be damaged, or the disk full.
            self._disk.save_overload(signature, compiled)
            if _PACKAGE in Path(self._function.__code__.co_filename).parents:
                _remove_other_versions(self._disk.cache_path)


@cache
def _remove_other_versions(folder: str) -> None:
    """The folder is that of one of the package's own, so all of its kernels are ours."""
    for path in Path(folder).iterdir():
        match = _CACHE_FILE.fullmatch(path.name)
        if match and match[1] != DIGEST:
            path.unlink(missing_ok=True)


@cache
def _explain_the_wait() -> None:
    if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
        print("rpartpy: compiling for this machine; later fits skip this.", file=sys.stderr)
