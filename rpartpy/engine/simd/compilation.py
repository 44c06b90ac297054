"""How the package's functions are compiled and cached."""

import gc
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Compiled code never allocates, so it can do without reference counts, which slow small nodes.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

# numba checks only a function's own file for changes, not the files of those that it calls.
_PACKAGE = Path(__file__).parents[2]
_SOURCES = sorted([*_PACKAGE.glob("engine/**/*.py"), *_PACKAGE.glob("methods/**/*.py")])
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def cached(compiler: Callable[..., Any], function: Any, *signature: Any, **options: Any) -> Any:
    """Compile with a disk cache, or without one where no folder is writable."""
    function.__qualname__ += f"_{_DIGEST:08x}"
    try:
        return compiler(*signature, cache=True, **OPTIONS, **options)(function)
    except RuntimeError:
        return compiler(*signature, **OPTIONS, **options)(function)


class _Library(JITCodeLibrary):
    """numba optimises each function three times, and a helper again within each of its callers.

    That more than doubles the wait for a first fit. Here a kernel is optimised once, whole.
    """

    def __init__(self, context: Any, function: Any) -> None:
        super().__init__(context.codegen(), function.__name__)
        self.unrolls = hasattr(function, "is_unrolled")

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # Most loops here are over a few statistics, and those that gain are in lanes already.
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
        tuning.loop_unrolling = self.unrolls
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_Library):
    def _optimize_final_module(self) -> None:
        if self.unrolls:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx, function)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        context, self.state.flags.no_compile = self.state.targetctx, True
        self.state.library = _HelperLibrary(context, function)
        # Callers find the library by its entry point, for which any new built-in method will do.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a function that Python calls. It trusts its input."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler}
    return cached(numba.njit, function, **options)


def unrolled(function: Any) -> Any:
    """Mark a function whose loops are so tight that unrolling them repays the time to compile."""
    function.is_unrolled = True
    return function


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only compiled code calls."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
    return numba.njit(pipeline_class=_HelperCompiler, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that is too small or too hot to be worth a call."""
    return helper(function, forceinline=True)


class _Compiling(event.Listener):
    """Tells someone at a terminal why their first fit is slow, and shortens it a little."""

    is_announced = was_collecting = False
    outermost: Any = None

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if self.outermost or not (dispatcher.py_func.__module__ or "").startswith("rpartpy."):
            return
        if not self.is_announced and sys.stderr and sys.stderr.isatty():
            print("rpartpy: compiling for this machine; later fits skip this.", file=sys.stderr)
        self.is_announced, self.outermost, self.was_collecting = True, dispatcher, gc.isenabled()
        gc.disable()  # The compiler's many small objects set off collections that free little.

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.outermost:
            self.outermost = None
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()  # They are now old, and so not due a collection each.
            if self.was_collecting:
                gc.enable()


event.register("numba:compile", _Compiling())
