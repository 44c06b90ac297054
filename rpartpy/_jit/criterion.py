"""The calling convention between the scan and a split criterion.

A criterion is compiled apart and reached through its address, once for a block of cuts. So the
scan is compiled and cached once, whatever criteria it will meet.

    left[k, j]   statistic k summed over the left side of cut j; rows lie STRIDE floats apart
    total[k]     statistic k summed over both sides
    scores[j]    the result
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from .compilation import callback, inlined
from .lanes import lanes
from .memory import data_of
from .vector import LANES

BLOCK = 128
STRIDE = BLOCK + LANES  # Not a power of two, or the rows would share the same few cache sets.

_POINTER = types.CPointer(types.float64)
# left, total, width, weight, parms, scores, count
SIGNATURE = types.void(
    _POINTER, _POINTER, types.intp, types.float64, _POINTER, _POINTER, types.intp
)


def _view(element: types.Type) -> Any:
    kind = types.Array(element, 1, "A", aligned=False)

    @intrinsic
    def view(context: Any, pointer: Any, first: Any, length: Any, step: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            pointer, first, length, step = values
            array = context.make_array(kind)(context, builder)
            data = builder.bitcast(builder.gep(pointer, [first]), array.data.type)
            size = context.get_abi_sizeof(context.get_data_type(element))
            populate_array(array, data, [length], [builder.mul(step, step.type(8))], size, None)
            return array._getvalue()

        return kind(pointer, types.intp, types.intp, types.intp), emit

    return view


lanes_at, floats_at = _view(lanes), _view(types.float64)


class Criterion:
    """A split criterion, compiled when first needed.

    It decorates `goodness(left, total, weight, parms)`, where `left` is an array of lanes,
    `weight` is that of both sides, and `parms` points to the method's constants.
    """

    def __init__(self, goodness: Callable[..., Any]) -> None:
        self.goodness = goodness
        self._compiled: Any = None

    def __call__(self) -> int:
        """Its address."""
        if self._compiled is None:
            with global_compiler_lock:
                scorer = _scorer_of(inlined(self.goodness))
                self._compiled = self._compiled or callback(scorer, SIGNATURE, self.goodness)
        return self._compiled.address


def _scorer_of(compiled_goodness: Any) -> FunctionType:
    # As a global, not a closure's cell, the criterion stays out of numba's cache key.
    return FunctionType(_score_block.__code__, globals() | {"goodness": compiled_goodness})


goodness: Any = None


def _score_block(
    left: Any, total: Any, width: int, weight: float, parms: Any, scores: Any, count: int
) -> None:
    totals = floats_at(total, 0, width, 1)
    for cut in range(0, count, LANES):
        sums = lanes_at(left, cut, width, STRIDE)
        lanes_at(scores, cut, 1, 1)[0] = goodness(sums, totals, weight, parms)


@intrinsic
def call_criterion(
    context: Any, address: Any, left: Any, total: Any, weight: Any, parms: Any, out: Any, count: Any
) -> Any:
    """Call the criterion at `address`, with arrays or views in place of pointers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, total, parms, out = (
            data_of(context, builder, signature.args[at], values[at]) for at in (1, 2, 4, 5)
        )
        length = context.get_function(len, types.intp(signature.args[2]))
        width = length(builder, [values[2]])
        operands = [left, total, width, values[3], parms, out, values[6]]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), operands)

    return types.void(types.intp, left, total, types.float64, parms, out, types.intp), emit
