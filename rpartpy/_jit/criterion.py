"""How the search calls a split criterion.

A criterion is compiled on its own, as a C function, and called through its address. So the search
is compiled and cached once, whatever criteria it will meet. One call scores a block of up to BLOCK
cuts, and has these arguments:

    left      left[k, j] is statistic k, summed over the left side of cut j; rows are STRIDE apart
    total     total[k] is statistic k, summed over both sides
    width     the number of statistics
    weight    that of both sides
    parms     the method's constants
    scores    scores[j] receives the goodness of cut j
    count     the number of cuts
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from .compilation import cached_cfunc, inlined
from .simd.lanes import lanes
from .simd.memory import data_of
from .simd.vector import LANES

BLOCK = 128
STRIDE = BLOCK + LANES  # Not a power of two, or the rows would share the same few cache sets.

_POINTER = types.CPointer(types.float64)
SIGNATURE = types.void(
    _POINTER, _POINTER, types.intp, types.float64, _POINTER, _POINTER, types.intp
)


class Criterion:
    """The criterion of a built-in method, which is compiled when it is first needed.

    It decorates a function `goodness(left, total, weight, parms)` that is written for one cut. Each
    `left[k]` is really `Lanes`, so the function scores eight cuts at a time.

    The compiled code is cached under the function's name. So the function must stand at the top of
    one of the package's modules, where no value that it reads can change.
    """

    def __init__(self, goodness: Callable[..., Any]) -> None:
        self.goodness = goodness
        self._compiled: Any = None

    def __call__(self) -> int:
        """The address of the compiled criterion."""
        if self._compiled is None:
            with global_compiler_lock:
                if self._compiled is None:  # Another thread may have had the lock first.
                    self._compiled = self._compile()
        return self._compiled.address

    def _compile(self) -> Any:
        # A copy of `_score_block`, in whose globals `_goodness` is ours. numba cannot cache a
        # closure over a compiled function.
        scope = globals() | {"_goodness": inlined(self.goodness)}
        score_block = FunctionType(_score_block.__code__, scope)
        module = self.goodness.__module__.rpartition(".")[2]
        score_block.__qualname__ = f"{module}_{self.goodness.__name__}"
        return cached_cfunc(score_block, SIGNATURE)


_goodness: Any = None


def _score_block(
    left: Any, total: Any, width: int, weight: float, parms: Any, scores: Any, count: int
) -> None:
    """The C function of a `Criterion`."""
    totals = floats_at(total, 0, width, 1)
    for cut in range(0, count, LANES):
        sums = lanes_at(left, cut, width, STRIDE)
        lanes_at(scores, cut, 1, 1)[0] = _goodness(sums, totals, weight, parms)


def _strided_array_of(element: types.Type) -> Any:
    """Make a function that gives compiled code an array of `element`, over a pointer to floats."""
    array_type = types.Array(element, 1, "A", aligned=False)

    @intrinsic
    def array_at(context: Any, pointer: Any, first: Any, length: Any, step: Any) -> Any:
        """`length` elements, which start at float `first` and lie `step` floats apart."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            pointer, first, length, step = values
            array = context.make_array(array_type)(context, builder)
            data = builder.bitcast(builder.gep(pointer, [first]), array.data.type)
            item_size = context.get_abi_sizeof(context.get_data_type(element))
            stride = builder.mul(step, step.type(8))
            populate_array(array, data, [length], [stride], item_size, None)
            return array._getvalue()

        return array_type(pointer, types.intp, types.intp, types.intp), emit

    return array_at


lanes_at = _strided_array_of(lanes)
floats_at = _strided_array_of(types.float64)


@intrinsic
def call_criterion(
    context: Any, address: Any, left: Any, total: Any, weight: Any, parms: Any, out: Any, count: Any
) -> Any:
    """Call the criterion at `address`, with arrays in place of pointers. `width` is len(total)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def pointer_to(argument: int) -> ir.Value:
            return data_of(context, builder, signature.args[argument], values[argument])

        address, _, total, weight, _, _, count = values
        length = context.get_function(len, types.intp(signature.args[2]))
        width = length(builder, [total])
        operands = [
            pointer_to(1),
            pointer_to(2),
            width,
            weight,
            pointer_to(4),
            pointer_to(5),
            count,
        ]
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.inttoptr(address, function_type.as_pointer()), operands)

    return types.void(types.intp, left, total, types.float64, parms, out, types.intp), emit
