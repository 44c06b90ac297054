"""The decorators that compile the package's functions, each on first use.

    @kernel     Python calls it. It is cached on disk, and runs without the interpreter's lock.
    @helper     Only compiled code calls it.
    @inlined    A helper that is too small, or too hot, to be worth a call.

Compiled code cannot allocate an array, and checks no index unless NUMBA_BOUNDSCHECK is set. So
Python makes the arrays for a kernel's results, and checks its input first.

The private classes here make numba do less work, which nearly halves the wait for a first fit.
They extend classes that numba does not promise to keep, which is why `pyproject.toml` caps it.
"""

from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any, ClassVar, NoReturn

import numba
from llvmlite import binding as llvm
from numba import types
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from .cache import KernelCache

# Code that never allocates can do without reference counts (`_nrt`), which slow small nodes.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

# numba's passes for closures, array expressions, `with` and reference counts, which we never use.
_UNUSED_PASSES = {
    "inline_closure_likes",
    "inline_overloads",
    "ir_legalization",
    "nopython_rewrites",
    "with_lifting",
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It trusts its input."""
    if numba.config.DISABLE_JIT:
        return _refuse_to_interpret
    decorate = numba.njit(
        nogil=True, no_cfunc_wrapper=True, pipeline_class=_KernelCompiler, **OPTIONS
    )
    dispatcher = decorate(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def helper(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Compile a function that only compiled code calls."""
    decorate = numba.njit(
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        forceinline=forceinline,  # Unless it is given, a function inherits its caller's.
        pipeline_class=_HelperCompiler,
        **OPTIONS,
    )
    return decorate(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into each of its callers."""
    return helper(function, forceinline=True)


def unrolled(function: Any) -> Any:
    """Mark a function whose loops are so tight that unrolling them repays the time to compile.

    It goes beneath `@kernel` or `@helper`.
    """
    function.is_unrolled = True
    return function


def cached_cfunc(function: Any, signature: Any) -> Any:
    """Compile a function now, as `numba.cfunc` does, but through our cache.

    Compiled code can call the result through its `address`, for as long as it is kept alive.
    """
    compiled = CFunc(function, (signature.args, signature.return_type), {}, dict(OPTIONS))
    compiled._cache = KernelCache(function)
    compiled.compile()
    return compiled


def _refuse_to_interpret(*arguments: Any) -> NoReturn:
    raise RuntimeError(
        "rpartpy cannot run with NUMBA_DISABLE_JIT set, since its kernels use vector instructions "
        "that exist only in compiled code. Unset it before Python starts."
    )


class _KernelLibrary(JITCodeLibrary):
    """The LLVM code of a kernel and its helpers, which is optimised once, whole.

    numba would optimise each function three times, and a helper again in each of its callers.
    """

    def __init__(self, context: Any, function: Any) -> None:
        super().__init__(context.codegen(), function.__name__)
        self.is_unrolled = hasattr(function, "is_unrolled")

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # Most loops here are over a few statistics, and those that gain are in lanes already.
        tuning.loop_vectorization = False
        tuning.slp_vectorization = False
        tuning.loop_interleaving = False
        tuning.loop_unrolling = self.is_unrolled
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """The LLVM code of a helper. It becomes machine code only as part of a kernel."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            # The optimiser's time grows faster than a function's length.
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        if self.is_unrolled:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Typing:
    """numba's typing context, spared two kinds of repeated work.

    numba would compile a helper again for each constant that it is called with, and work out the
    type of an operator again at each use.
    """

    _signatures: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if isinstance(function, types.Dispatcher):
            arguments = tuple(types.unliteral(argument) for argument in arguments)
        if keywords or not isinstance(function, BuiltinFunctionType | types.Function):
            return self._context.resolve_function_type(function, arguments, keywords)
        key = (function, *arguments)
        if self._signatures.get(key) is None:
            self._signatures[key] = self._context.resolve_function_type(function, arguments, {})
        return self._signatures[key]


class _LeanCompiler(Compiler):
    """numba's compiler, without the passes that we never use."""

    def __init__(self, typing: Any, *others: Any) -> None:
        super().__init__(_Typing(typing), *others)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx, function)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(_LeanCompiler):
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _HelperLibrary(context, function)
        # Callers find the library by its entry point, for which any new built-in method will do.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
