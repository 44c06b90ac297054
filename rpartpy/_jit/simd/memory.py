"""Moving lanes to and from arrays and views.

An index here counts floats from the start of the array, as `array.flat` does. Nothing checks its
bounds, even under NUMBA_BOUNDSCHECK, and a whole move may run past the last value in use. So such
arrays are made with spare room: see `padded`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic

from ..compilation import inlined
from ..views import WORD, ViewType
from .lanes import Lanes, lane_numbers, lanes, where_at_least
from .vector import FLOATS, LANES

_INT32 = ir.IntType(32)


def aligned(rows: int, columns: int, allocate: Callable[[int], np.ndarray]) -> np.ndarray:
    """A table of floats that starts on a cache line, where loads are twice as fast.

    `allocate` is `np.zeros` or `np.empty`.
    """
    memory = allocate(rows * columns + LANES)
    start = (-memory.ctypes.data // 8) % LANES
    return memory[start : start + rows * columns].reshape(rows, columns)


def padded(rows: int, columns: int) -> np.ndarray:
    """An empty table with spare room at both ends, so that lanes can be moved across any row."""
    return np.empty(rows * columns + 2 * LANES)[LANES:-LANES].reshape(rows, columns)


def data_of(context: Any, builder: Any, array_type: Any, array: ir.Value) -> ir.Value:
    """Emit the pointer to the first element of an array or a view."""
    if isinstance(array_type, ViewType):
        return builder.extract_value(array, 0)
    if array_type.layout != "C":  # Flat indexes know nothing of strides.
        raise TypingError(f"an array that is read in lanes must be contiguous; got {array_type}")
    return context.make_array(array_type)(context, builder, array).data


def element_pointer(
    context: Any, builder: Any, array_type: Any, array: ir.Value, index: ir.Value, to: ir.Type
) -> ir.Value:
    """Emit the address of `array.flat[index]`, as a pointer `to` another type."""
    data = data_of(context, builder, array_type, array)
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _resize(builder: Any, vector: ir.Value, size: int) -> ir.Value:
    """Emit a vector without its later lanes, or with more lanes of zero."""
    if size == vector.type.count:
        return vector
    picks = [min(lane, vector.type.count) for lane in range(size)]
    zeros = ir.Constant(vector.type, None)
    return builder.shuffle_vector(vector, zeros, ir.VectorType(_INT32, size)(picks))


def _make_load_and_store(size: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Make `load(array, index)` and `store(array, index, value)` for the first `size` lanes."""
    floats = ir.VectorType(ir.DoubleType(), size)

    def load(context: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            array, index = values
            address = element_pointer(context, builder, signature.args[0], array, index, floats)
            return _resize(builder, builder.load(address, align=4), LANES)

        return lanes(array, types.intp), emit

    def store(context: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            array, index, value = values
            address = element_pointer(context, builder, signature.args[0], array, index, floats)
            builder.store(_resize(builder, value, size), address, align=4)

        return types.void(array, types.intp, lanes), emit

    return intrinsic(load), intrinsic(store)


load, store = _make_load_and_store(LANES)
load_four, store_four = _make_load_and_store(4)


def _emit_gather(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    """Emit `gather`, or `_gather_up_to` if there is one more argument."""
    table = data_of(context, builder, signature.args[0], values[0])
    order = data_of(context, builder, signature.args[1], values[1])
    at, width, column, spacing = values[2:6]
    first_in_column = builder.gep(table, [column])
    result = ir.Constant(FLOATS, None)
    for lane in range(LANES):
        place = at
        if len(values) > 6:
            last = values[6]
            place = builder.select(builder.icmp_signed("<", at, last), at, last)
        row = builder.zext(builder.load(builder.gep(order, [place])), WORD)
        value = builder.load(builder.gep(first_in_column, [builder.mul(row, width)]))
        result = builder.insert_element(result, value, _INT32(lane))
        at = builder.add(at, spacing)
    return result


@intrinsic
def gather(
    context: Any, table: Any, order: Any, at: Any, width: Any, column: Any, spacing: Any
) -> Any:
    """Read `table[order[at + lane * spacing], column]` into each lane. Rows are `width` wide."""
    return lanes(table, order, *[types.intp] * 4), _emit_gather


@intrinsic
def _gather_up_to(
    context: Any, table: Any, order: Any, at: Any, width: Any, column: Any, spacing: Any, last: Any
) -> Any:
    return lanes(table, order, *[types.intp] * 5), _emit_gather


@inlined
def gather_some(
    table: np.ndarray, order: np.ndarray, at: int, width: int, column: int, spacing: int
) -> Lanes:
    """Like `gather`, but the last row in `order` stands in for any that would lie beyond it."""
    if at + (LANES - 1) * spacing < len(order):
        return gather(table, order, at, width, column, spacing)
    return _gather_up_to(table, order, at, width, column, spacing, len(order) - 1)


@inlined
def values_from(values: np.ndarray, rows: np.ndarray, at: int) -> Lanes:
    """`values[rows[at : at + 8]]`. If the rows are too few, the last is repeated."""
    return gather_some(values, rows, at, 1, 0, 1)


@inlined
def only_first(count: int, values: Lanes) -> Lanes:
    """The values, with zeros after the first `count` lanes."""
    return where_at_least(count - 1, lane_numbers(), values)


@inlined
def store_some(array: np.ndarray, at: int, values: Lanes) -> None:
    """Store as many lanes as fit. The memory beyond the array is read, and written as it was."""
    if at + LANES > len(array):
        count = len(array) - at
        beyond = where_at_least(lane_numbers(), count, load(array, at))
        values = only_first(count, values) + beyond
    store(array, at, values)


@intrinsic
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element from memory. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, index = values
        address = element_pointer(context, builder, signature.args[0], array, index, ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        # For reading, into every cache, as data.
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.intp), emit
