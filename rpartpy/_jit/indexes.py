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
_MASKS = (np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1).astype(np.uint8)
_TABLES = {
    "masked_lanes_first": np.argsort(1 - _MASKS, kind="stable").astype(np.uint8),
    "masked_lanes_before": _MASKS.cumsum(1, np.uint8) - _MASKS,
}


def _row_for(context: Any, builder: Any, name: str, mask: ir.Value) -> ir.Value:
    """That of one of the tables, which have a row for each mask and a column for each lane."""
    table = context.insert_const_bytes(builder.module, _TABLES[name].tobytes(), name)
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), LANES).as_pointer())
    return builder.zext(builder.load(builder.gep(rows, [mask]), align=1), _INDEXES)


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
        lanes, result = _row_for(context, builder, "masked_lanes_first", values[4]), _INDEXES(None)
        source = builder.load(_address(context, builder, signature, values, 0), align=4)
        for lane in map(_INDEX, range(LANES)):  # The compiler makes one shuffle of these.
            index = builder.extract_element(source, builder.extract_element(lanes, lane))
            result = builder.insert_element(result, index, lane)
        builder.store(result, _address(context, builder, signature, values, 2), align=4)
        return builder.ctpop(values[4])

    return types.int64(source, types.intp, target, types.intp, types.intp), emit


@helper
def find_all(keys: np.ndarray, key: int, places: np.ndarray) -> np.ndarray:
    """The places where the keys equal one, listed in `places`, which must be SLACK longer."""
    count = 0
    for at in range(0, len(keys), LANES):
        is_equal = _mask_below(keys, at, key + 1) ^ _mask_below(keys, at, key)
        _store_eight(places, count, at, 1)
        count += _compress(places, count, places, count, is_equal & _in_use(keys, at))
    return places[:count]


@inlined
def _in_use(values: np.ndarray, at: int) -> int:
    """A bit for each of the eight places from `at` on that the array has."""
    return (1 << min(LANES, len(values) - at)) - 1


@intrinsic
def _number_masked(context: Any, target: Any, at: Any, mask: Any, first: Any) -> Any:
    """Write `first`, `first + 1`, ... to the masked ones of eight places. Returns how many."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        address = _address(context, builder, signature, values, 0)
        before = _row_for(context, builder, "masked_lanes_before", values[2])
        bits = builder.trunc(values[2], ir.IntType(LANES))
        is_masked = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
        numbers = builder.add(_repeat(builder, values[3]), before)
        result = builder.select(is_masked, numbers, builder.load(address, align=4))
        builder.store(result, address, align=4)
        return builder.ctpop(values[2])

    return types.int64(target, *[types.intp] * 3), emit


@inlined
def number_parts(
    keys: np.ndarray, middle: int, end: int, firsts: tuple[int, int, int], numbers: np.ndarray
) -> None:
    """Say where `partition` will put each value, if its two parts start at the first two `firsts`.

    Each value that it will drop gets the third. Junk follows the numbers.
    """
    low, high, dropped = firsts
    for at in range(0, len(keys), LANES):
        is_low, is_kept = _mask_below(keys, at, middle), _mask_below(keys, at, end)
        _store_eight(numbers, at, dropped, 0)
        low += _number_masked(numbers, at, is_low, low)
        high += _number_masked(numbers, at, is_kept ^ is_low, high)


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
        in_use = _in_use(values, at)
        is_low = _mask_below(keys, at, middle) & in_use
        is_kept = _mask_below(keys, at, end) & in_use
        highs += _compress(values, at, spare, highs, is_kept ^ is_low)
        lows += _compress(values, at, values, lows, is_low)
    values[lows : lows + highs] = spare
    store_four(values, len(values), beyond)  # The junk may have reached the next node's values.
