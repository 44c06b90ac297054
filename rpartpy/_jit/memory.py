"""Moving lanes to and from arrays and views, by flat index. Nothing here checks its bounds."""

from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic

from .compilation import inlined
from .lanes import Lanes, lane_numbers, lanes, where_at_least
from .vector import FLOATS, LANES
from .views import WORD, ViewType

_LANE_NUMBER = ir.IntType(32)


def aligned(room: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A table within `room` that starts on a cache line, where loads are twice as fast.

    `room` must have LANES floats to spare.
    """
    start = -addressof(c_char.from_buffer(room.data)) // 8 % LANES  # `room.ctypes` is slow.
    return room[start : start + rows * columns].reshape(rows, columns)


def padded(rows: int, columns: int, allocate: Callable[[int], np.ndarray] = np.empty) -> np.ndarray:
    """An empty table with slack at both ends, so that lanes can be loaded across any row."""
    return allocate(rows * columns + 2 * LANES)[LANES:-LANES].reshape(rows, columns)


def data_of(context: Any, builder: Any, kind: Any, array: ir.Value) -> ir.Value:
    if isinstance(kind, ViewType):
        return builder.extract_value(array, 0)
    if kind.layout != "C":  # Flat indexes know nothing of strides.
        raise TypingError(f"an array that is read in lanes must be contiguous; got {kind}")
    return context.make_array(kind)(context, builder, array).data


def address_of(
    context: Any, builder: Any, kind: Any, array: ir.Value, index: ir.Value, to: ir.Type
) -> ir.Value:
    """That of `array[index]`, as a pointer `to` another type."""
    data = data_of(context, builder, kind, array)
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _resize(builder: Any, vector: ir.Value, size: int) -> ir.Value:
    """Drop the later lanes, or add lanes of zero."""
    if size == vector.type.count:
        return vector
    picks = [min(lane, vector.type.count) for lane in range(size)]
    zeros = ir.Constant(vector.type, None)
    return builder.shuffle_vector(vector, zeros, ir.VectorType(_LANE_NUMBER, size)(picks))


def _mover(size: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    floats = ir.VectorType(ir.DoubleType(), size)

    def load(context: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
            address = address_of(context, builder, signature.args[0], values[0], values[1], floats)
            return _resize(builder, builder.load(address, align=4), LANES)

        return lanes(array, types.intp), emit

    def store(context: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            address = address_of(context, builder, signature.args[0], values[0], values[1], floats)
            builder.store(_resize(builder, values[2], size), address, align=4)

        return types.void(array, types.intp, lanes), emit

    return intrinsic(load), intrinsic(store)


load, store = _mover(LANES)
load_four, store_four = _mover(4)  # the first four lanes


def _emit_gather(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    data, order = (data_of(context, builder, *pair) for pair in zip(signature.args[:2], values))
    at, width, column, spacing, last = [*values[2:], None][:5]
    data, result = builder.gep(data, [column]), ir.Constant(FLOATS, None)
    for lane in range(LANES):
        place = at if last is None else builder.select(builder.icmp_signed("<", at, last), at, last)
        row = builder.zext(builder.load(builder.gep(order, [place])), WORD)
        value = builder.load(builder.gep(data, [builder.mul(row, width)]))
        result = builder.insert_element(result, value, _LANE_NUMBER(lane))
        at = builder.add(at, spacing)
    return result


@intrinsic
def gather(
    context: Any, table: Any, order: Any, at: Any, width: Any, column: Any, spacing: Any
) -> Any:
    """Read one column of eight rows, which `order` lists from `at` on, `spacing` apart."""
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
    """Those of the rows from `at` on. If the rows are too few, the last is repeated."""
    return gather_some(values, rows, at, np.int64(1), np.int64(0), np.int64(1))


@inlined
def only_first(count: int, values: Lanes) -> Lanes:
    """The values, with zeros after the first `count` lanes."""
    return where_at_least(count - 1, lane_numbers(), values)


@inlined
def store_some(array: np.ndarray, at: int, values: Lanes) -> None:
    """Store as many lanes as fit. The memory beyond the array is read, and written as it was."""
    if at + LANES > len(array):
        count = len(array) - at
        values = only_first(count, values) + where_at_least(lane_numbers(), count, load(array, at))
    store(array, at, values)


@intrinsic
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(
            context, builder, signature.args[0], values[0], values[1], ir.IntType(8)
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[_LANE_NUMBER] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(_LANE_NUMBER, (0, 3, 1))])

    return types.void(array, types.intp), emit


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit
