"""Moving 32-bit indexes eight at a time. Arrays need SLACK more of them beyond what is in use."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .compilation import helper, inlined
from .memory import address_of, data_of, load_four, prefetch, store_four
from .vector import LANES
from .views import WORD

SLACK = LANES
_AHEAD = 512
_INDEX = ir.IntType(32)
_INDEXES = ir.VectorType(_INDEX, LANES)
_JUMPS = (1, 2, 4)


def _jumps_for(mask: int) -> list[int]:
    """How to move the masked lanes to the front, by jumps of each length in turn.

    A lane's result is the sum of the jumps that land on it. No two ever land together.
    """
    landings = [0] * LANES
    for target, lane in enumerate(lane for lane in range(LANES) if mask >> lane & 1):
        for jump in _JUMPS:
            if (lane - target) & jump:
                lane -= jump
                landings[lane] += jump
    return landings


def _repeat(builder: Any, word: ir.Value) -> ir.Value:
    first = builder.insert_element(_INDEXES(None), builder.trunc(word, _INDEX), _INDEX(0))
    return builder.shuffle_vector(first, first, _INDEXES(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, at: int) -> ir.Value:
    """That of `array[index]`, given as the arguments from `at` on."""
    return address_of(context, builder, signature.args[at], values[at], values[at + 1], _INDEXES)


@intrinsic
def _store_eight(context: Any, target: Any, at: Any, first: Any, step: Any) -> Any:
    """Write `first`, `first + step`, ... to the eight places from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        steps = builder.mul(_repeat(builder, values[3]), _INDEXES(list(range(LANES))))
        run = builder.add(_repeat(builder, values[2]), steps)
        builder.store(run, _address(context, builder, signature, values, 0), align=4)

    return types.void(target, *[types.intp] * 3), emit


@inlined
def store_run(target: np.ndarray, at: int, count: int, first: int, step: int) -> None:
    """Write `count` indexes from `at` on: `first`, `first + step`, and so on. Junk follows them."""
    done = 0
    while True:
        _store_eight(target, at + done, first + done * step, step)
        done += LANES
        if done >= count:
            return


@intrinsic
def _mask_below(context: Any, keys: Any, at: Any, limit: Any) -> Any:
    """A bit for each of the eight keys from `at` on, set where it is below the limit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        keys = builder.load(_address(context, builder, signature, values, 0), align=4)
        is_below = builder.icmp_signed("<", keys, _repeat(builder, values[2]))
        return builder.zext(builder.bitcast(is_below, ir.IntType(LANES)), WORD)

    return types.int64(keys, types.intp, types.intp), emit


@intrinsic
def _compress(context: Any, source: Any, at: Any, target: Any, to: Any, mask: Any) -> Any:
    """Copy the masked ones of eight indexes, and then junk. Returns how many were masked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        jumps = np.array([_jumps_for(mask) for mask in range(1 << LANES)], np.uint32)
        table = context.insert_const_bytes(builder.module, jumps.tobytes(), "jumps_by_mask")
        table = builder.bitcast(table, _INDEXES.as_pointer())
        landings = builder.load(builder.gep(table, [values[4]]), align=1)
        result = builder.load(_address(context, builder, signature, values, 0), align=4)
        for jump in _JUMPS:
            sources = _INDEXES([(lane + jump) % LANES for lane in range(LANES)])
            lands = builder.and_(landings, _INDEXES([jump] * LANES))
            moved = builder.shuffle_vector(result, result, sources)
            result = builder.select(builder.icmp_signed("!=", lands, _INDEXES(None)), moved, result)
        builder.store(result, _address(context, builder, signature, values, 2), align=4)
        return builder.ctpop(values[4])

    return types.int64(source, types.intp, target, types.intp, types.intp), emit


@intrinsic
def _look_up_eight(context: Any, values: Any, at: Any, table: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, table = (data_of(context, builder, signature.args[k], arguments[k]) for k in (0, 2))
        found = _INDEXES(None)
        for lane in range(LANES):
            index = builder.load(builder.gep(values, [builder.add(arguments[1], WORD(lane))]))
            entry = builder.load(builder.gep(table, [builder.zext(index, WORD)]))
            found = builder.insert_element(found, entry, _INDEX(lane))
        builder.store(found, _address(context, builder, signature, arguments, 0), align=4)

    return types.void(values, types.intp, table), emit


@inlined
def look_up(values: np.ndarray, table: np.ndarray) -> None:
    """Replace each value by its entry in the table."""
    whole = len(values) & -LANES
    for at in range(0, whole, LANES):
        prefetch(values, at + _AHEAD)
        _look_up_eight(values, at, table)
    for at in range(whole, len(values)):
        values[at] = table[values[at]]


@helper
def partition(
    values: np.ndarray, keys: np.ndarray, middle: int, end: int, spare: np.ndarray
) -> None:
    """Put first the values whose keys are below `middle`, and then those below `end`, in order.

    Any others are dropped. `keys` may be `values` itself. `spare` must be SLACK longer than it.
    """
    beyond, lows, highs = load_four(values, len(values)), 0, 0
    for at in range(0, len(values), LANES):
        in_use = (1 << min(LANES, len(values) - at)) - 1
        is_low = _mask_below(keys, at, middle) & in_use
        is_kept = _mask_below(keys, at, end) & in_use
        highs += _compress(values, at, spare, highs, is_kept ^ is_low)
        lows += _compress(values, at, values, lows, is_low)
    values[lows : lows + highs] = spare
    store_four(values, len(values), beyond)  # The junk may have reached the next node's values.
