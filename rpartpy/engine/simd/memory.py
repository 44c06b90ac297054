"""Moving lanes to and from arrays. Nothing here checks its bounds."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .lanes import lanes
from .vector import FLOATS, LANES


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """An array that starts on a cache line. A load that straddles two takes twice as long."""
    room = np.zeros(rows * columns + LANES)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start - LANES].reshape(rows, columns)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> ir.Value:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), FLOATS.as_pointer())


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """Read eight floats of a contiguous array, from a flat index on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature.args[0], *values[:2]), align=8)

    return lanes(array, types.intp), emit


@intrinsic
def gather(context: Any, array: Any, order: Any, at: Any, width: Any, column: Any) -> Any:
    """Read one column of the eight rows that `order` lists from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        array, order = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:2], values)
        )
        (at, width, column), result = values[2:], ir.Constant(FLOATS, None)
        for lane in range(LANES):
            row = builder.load(builder.gep(order, [builder.add(at, at.type(lane))]))
            index = builder.add(builder.mul(builder.zext(row, at.type), width), column)
            value = builder.load(builder.gep(array, [index]))
            result = builder.insert_element(result, value, at.type(lane))
        return result

    return lanes(array, order, types.intp, types.intp, types.intp), emit


@intrinsic
def store(context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write eight floats to a contiguous array, from a flat index on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, signature.args[0], *values[:2]), align=8
        )

    return types.void(array, types.intp, lanes), emit


@intrinsic
def add_four(context: Any, array: Any, index: Any, value: Any) -> Any:
    """Add the first four lanes to a contiguous array, from a flat index on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first_four = ir.Constant(ir.VectorType(ir.IntType(32), 4), [0, 1, 2, 3])
        addends = builder.shuffle_vector(values[2], values[2], first_four)
        address = _address(context, builder, signature.args[0], *values[:2])
        address = builder.bitcast(address, addends.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), addends), address, align=8)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def copy_word(context: Any, source: Any, start: Any, target: Any, index: Any) -> Any:
    """Copy one float between flat indexes, as an integer, which stores faster."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        words = ir.IntType(64).as_pointer()
        source = builder.bitcast(_address(context, builder, signature.args[0], *values[:2]), words)
        target = builder.bitcast(_address(context, builder, signature.args[2], *values[2:]), words)
        builder.store(builder.load(source), target)

    return types.void(source, types.intp, target, types.intp), emit


@intrinsic
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, bytes_ = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [bytes_, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [bytes_], kind)
        address = builder.bitcast(_address(context, builder, signature.args[0], *values), bytes_)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), emit
