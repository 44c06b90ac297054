"""How the package's functions are compiled and cached."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# Compiled code never allocates, so it can do without reference counts, which slow small nodes.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

# numba checks only a function's own file for changes, not the files of those that it calls.
_PACKAGE = Path(__file__).parent.parent
_SOURCES = sorted([*_PACKAGE.glob("engine/*.py"), *_PACKAGE.glob("methods/*.py")])
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def cached(compiler: Callable[..., Any], function: Any, *signature: Any, **options: Any) -> Any:
    """Compile with a disk cache, or without one where no folder is writable."""
    function.__qualname__ += f"_{_DIGEST:08x}"
    try:
        return compiler(*signature, cache=True, **OPTIONS, **options)(function)
    except RuntimeError:
        return compiler(*signature, **OPTIONS, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a function that Python calls. It trusts its input."""
    return cached(numba.njit, function, nogil=True, no_cfunc_wrapper=True)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that is too small or too hot to be worth a call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(**options, **OPTIONS)(function)


class _FirstCompilation(event.Listener):
    """Tell someone at a terminal why their first fit is slow."""

    is_announced = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("rpartpy.") and not self.is_announced:
            self.is_announced = True
            if sys.stderr and sys.stderr.isatty():
                print("rpartpy: compiling for this machine; later fits skip this.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
