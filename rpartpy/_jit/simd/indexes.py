"""Rearranging arrays of 32-bit indexes, eight at a time and without branches.

Each public function gives the numpy that it equals. A move of eight may run past the last index in
use, so arrays need SLACK spare places there. Where a docstring says that junk follows, the caller
must have no use for those places, or must write them later.

Within the functions, a mask is an integer with a bit for each of eight places.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compilation import helper, inlined
from ..views import WORD
from .memory import data_of, element_pointer, load_four, prefetch, store_four
from .vector import LANES

SLACK = LANES
_PREFETCH_DISTANCE = 512
_INDEX = ir.IntType(32)
_INDEXES = ir.VectorType(_INDEX, LANES)

# These tables have a row for each mask, and a column for each lane.
_BITS = ((np.arange(1 << LANES)[:, None] >> np.arange(LANES)) & 1).astype(np.uint8)
_TABLES = {
    "masked_lanes_first": np.argsort(1 - _BITS, kind="stable").astype(np.uint8),
    "masked_lanes_before": _BITS.cumsum(1, np.uint8) - _BITS,
}


@inlined
def fill_range(target: np.ndarray, at: int, count: int, first: int, step: int) -> None:
    """`target[at : at + count] = first + step * np.arange(count)`. Junk follows."""
    done = 0
    while True:  # Most counts are 0, 1 or 2, and an unconditional first store needs no branch.
        _store_eight(target, at + done, first + done * step, step)
        done += LANES
        if done >= count:
            return


@helper
def find_all(keys: np.ndarray, key: int, out: np.ndarray) -> np.ndarray:
    """`np.flatnonzero(keys == key)`, as the start of `out`."""
    count = 0
    for at in range(0, len(keys), LANES):
        is_equal = _mask_below(keys, at, key + 1) ^ _mask_below(keys, at, key)
        _store_eight(out, count, at, 1)
        count += _compress(out, count, out, count, is_equal & _mask_in_use(keys, at))
    return out[:count]


@inlined
def look_up(values: np.ndarray, table: np.ndarray) -> None:
    """`values[:] = table[values]`."""
    whole = len(values) // LANES * LANES
    for at in range(0, whole, LANES):
        prefetch(values, at + _PREFETCH_DISTANCE)
        _look_up_eight(values, at, table)
    for at in range(whole, len(values)):
        values[at] = table[values[at]]


@helper
def partition(
    values: np.ndarray, keys: np.ndarray, middle: int, end: int, scratch: np.ndarray
) -> tuple[int, int]:
    """Start `values` with `values[keys < middle]`, and then `values[middle <= keys < end]`.

    Returns how many there are of each. Any others are dropped. `keys` may be `values` itself.
    """
    # Junk may reach the next eight indexes, which are in use. They are as wide as four floats.
    next_values = load_four(values, len(values))
    n_low = 0
    n_high = 0
    for at in range(0, len(values), LANES):
        in_use = _mask_in_use(values, at)
        is_low = _mask_below(keys, at, middle) & in_use
        is_kept = _mask_below(keys, at, end) & in_use
        n_high += _compress(values, at, scratch, n_high, is_kept ^ is_low)
        n_low += _compress(values, at, values, n_low, is_low)
    values[n_low : n_low + n_high] = scratch
    store_four(values, len(values), next_values)
    return n_low, n_high


@inlined
def find_destinations(
    keys: np.ndarray, middle: int, end: int, firsts: tuple[int, int, int], out: np.ndarray
) -> None:
    """Write to `out` the place where `partition` will put each value. Junk follows.

    `firsts` has the place of the first low value, that of the first high one, and the one place
    that every dropped value is given.
    """
    next_low, next_high, dropped = firsts
    for at in range(0, len(keys), LANES):
        is_low = _mask_below(keys, at, middle)
        is_kept = _mask_below(keys, at, end)
        _store_eight(out, at, dropped, 0)
        next_low += _number_masked(out, at, is_low, next_low)
        next_high += _number_masked(out, at, is_kept ^ is_low, next_high)


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@inlined
def _mask_in_use(values: np.ndarray, at: int) -> int:
    """The mask of those of the eight places from `at` on that the array has."""
    return (1 << min(LANES, len(values) - at)) - 1


@intrinsic
def _mask_below(context: Any, keys: Any, at: Any, limit: Any) -> Any:
    """The mask of those of the eight keys from `at` on that are below the limit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        keys = builder.load(_pointer(context, builder, signature, values, 0), align=4)
        is_below = builder.icmp_signed("<", keys, _repeat(builder, values[2]))
        return builder.zext(builder.bitcast(is_below, ir.IntType(LANES)), WORD)

    return types.int64(keys, types.intp, types.intp), emit


@intrinsic
def _store_eight(context: Any, target: Any, at: Any, first: Any, step: Any) -> Any:
    """Write `first`, `first + step`, ... to the eight places from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _, _, first, step = values
        steps = builder.mul(_repeat(builder, step), _INDEXES(list(range(LANES))))
        eight = builder.add(_repeat(builder, first), steps)
        builder.store(eight, _pointer(context, builder, signature, values, 0), align=4)

    return types.void(target, types.intp, types.intp, types.intp), emit


@intrinsic
def _compress(context: Any, source: Any, at: Any, target: Any, to: Any, mask: Any) -> Any:
    """Copy the masked ones of eight indexes, and then junk. Returns how many were masked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        mask = values[4]
        picks = _table_row(context, builder, "masked_lanes_first", mask)
        source = builder.load(_pointer(context, builder, signature, values, 0), align=4)
        result = _INDEXES(None)
        for lane in map(_INDEX, range(LANES)):  # LLVM makes one shuffle of these.
            index = builder.extract_element(source, builder.extract_element(picks, lane))
            result = builder.insert_element(result, index, lane)
        builder.store(result, _pointer(context, builder, signature, values, 2), align=4)
        return builder.ctpop(mask)

    return types.int64(source, types.intp, target, types.intp, types.intp), emit


@intrinsic
def _number_masked(context: Any, target: Any, at: Any, mask: Any, first: Any) -> Any:
    """Write `first`, `first + 1`, ... to the masked ones of eight places. Returns how many."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        _, _, mask, first = values
        address = _pointer(context, builder, signature, values, 0)
        before = _table_row(context, builder, "masked_lanes_before", mask)
        numbers = builder.add(_repeat(builder, first), before)
        bits = builder.trunc(mask, ir.IntType(LANES))
        is_masked = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
        result = builder.select(is_masked, numbers, builder.load(address, align=4))
        builder.store(result, address, align=4)
        return builder.ctpop(mask)

    return types.int64(target, types.intp, types.intp, types.intp), emit


@intrinsic
def _look_up_eight(context: Any, indexes: Any, at: Any, table: Any) -> Any:
    """Replace each of the eight indexes from `at` on by its entry in the table."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        indexes = data_of(context, builder, signature.args[0], values[0])
        table = data_of(context, builder, signature.args[2], values[2])
        entries = _INDEXES(None)
        for lane in range(LANES):
            index = builder.load(builder.gep(indexes, [builder.add(values[1], WORD(lane))]))
            entry = builder.load(builder.gep(table, [builder.zext(index, WORD)]))
            entries = builder.insert_element(entries, entry, _INDEX(lane))
        builder.store(entries, _pointer(context, builder, signature, values, 0), align=4)

    return types.void(indexes, types.intp, table), emit


def _pointer(context: Any, builder: Any, signature: Any, values: Any, argument: int) -> ir.Value:
    """Emit a pointer to eight indexes. One argument is their array, and the next their place."""
    array, at = values[argument : argument + 2]
    return element_pointer(context, builder, signature.args[argument], array, at, _INDEXES)


def _repeat(builder: Any, word: ir.Value) -> ir.Value:
    """Emit an integer in all eight lanes."""
    first = builder.insert_element(_INDEXES(None), builder.trunc(word, _INDEX), _INDEX(0))
    return builder.shuffle_vector(first, first, _INDEXES(None))


def _table_row(context: Any, builder: Any, name: str, mask: ir.Value) -> ir.Value:
    """Emit a mask's row of one of `_TABLES`."""
    table = context.insert_const_bytes(builder.module, _TABLES[name].tobytes(), name)
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), LANES).as_pointer())
    return builder.zext(builder.load(builder.gep(rows, [mask]), align=1), _INDEXES)
