"""The decorators that compile the package's functions, each on first use."""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import BuiltinFunctionType
from typing import Any, ClassVar, NoReturn

import numba
from llvmlite import binding as llvm
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from .cache import KernelCache

# Compiled code never allocates, so it can do without reference counts, which slow small nodes.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
# numba's passes for closures, array expressions, `with` and reference counts. Each costs time.
_IDLE_PASSES = {
    "inline_closure_likes",
    "inline_overloads",
    "ir_legalization",
    "nopython_rewrites",
    "with_lifting",
}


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
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            # The optimiser's time grows faster than a function's length.
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        if self.unrolls:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Typing:
    """numba's typing, with a memory. It would work out each operator's type again at each turn."""

    _found: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or not isinstance(function, BuiltinFunctionType | numba.types.Function):
            return self._context.resolve_function_type(function, arguments, keywords)
        key = function, *arguments
        if self._found.get(key) is None:
            self._found[key] = self._context.resolve_function_type(function, arguments, keywords)
        return self._found[key]


class _LeanCompiler(Compiler):
    def __init__(self, typing: Any, *others: Any) -> None:
        super().__init__(_Typing(typing), *others)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx, function)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(_LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        context, self.state.flags.no_compile = self.state.targetctx, True
        self.state.library = _HelperLibrary(context, function)
        # Callers find the library by its entry point, for which any new built-in method will do.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a function that Python calls. It trusts its input."""
    if numba.config.DISABLE_JIT:
        return _refuse_to_interpret
    options = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler}
    dispatcher = numba.njit(**OPTIONS, **options)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def cache_of(compiled: Any) -> KernelCache:
    """The cache of what `kernel` returned."""
    return compiled._cache


def callback(function: Any, signature: Any, source: Callable[..., Any]) -> Any:
    """Compile, now, a function that kernels call through its `address`.

    It is cached by the name and the file of `source`, the function that it wraps. It is not
    cached if that has no file.
    """
    compiled = CFunc(function, (signature.args, signature.return_type), {}, dict(OPTIONS))
    file = Path(source.__code__.co_filename)
    if file.is_file():
        contents = (
            file.read_bytes() + f"{source.__qualname__} {source.__code__.co_firstlineno}".encode()
        )
        function.__qualname__ = f"{source.__name__.strip('<>')}_{zlib.crc32(contents):x}"
        compiled._cache = KernelCache(function)
    compiled.compile()
    return compiled


def _refuse_to_interpret(*arguments: Any) -> NoReturn:
    raise RuntimeError(
        "rpartpy cannot run with NUMBA_DISABLE_JIT set, since its kernels use vector instructions "
        "that exist only in compiled code. Unset it before Python starts."
    )


def unrolled(function: Any) -> Any:
    """Mark a function whose loops are so tight that unrolling them repays the time to compile."""
    function.is_unrolled = True
    return function


def helper(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Compile a function that only compiled code calls. It stays a function of its own."""
    # Unless it is given, a function inherits `forceinline` from its caller.
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    return numba.njit(pipeline_class=_HelperCompiler, **options, **OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that is too small or too hot to be worth a call."""
    return helper(function, forceinline=True)
