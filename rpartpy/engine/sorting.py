"""Two sorts for compiled code: a fast one for columns, and a short one for a few keys.

numba's own sorts take seconds to compile, and numpy's argsort is several times slower.
"""

from dataclasses import dataclass

import numpy as np

from .simd.compilation import helper, inlined
from .simd.structs import Indexes, IndexTable, Integers, Struct

_PASSES, _FEWEST_BITS, _MOST_BITS = 3, 6, 11
_ROW_BITS = 31
_LARGEST = np.iinfo(np.int64).max


@dataclass(eq=False, repr=False)
class Sorter(Struct):
    """One thread's room to sort columns."""

    bits: int  # that each pass sorts by
    counts: IndexTable  # (passes, digits)
    items: Integers  # each holds a key in its high bits, and a row in its low ones
    spare: Integers
    order: Indexes  # the result


def make_sorter(rows: int) -> Sorter:
    bits = min(max(rows.bit_length() - 1, _FEWEST_BITS), _MOST_BITS)
    counts = np.empty((_PASSES, 1 << bits), np.uint32)
    (items, spare) = np.empty((2, rows), np.int64)
    return Sorter(bits, counts, items, spare, np.empty(rows, np.uint32))


@inlined
def bits_of(value: float) -> np.int64:
    """A float as an integer, the same for -0.0 as for 0.0."""
    return np.float64(value + 0.0).view(np.int64)


@helper
def sort_column(sorter: Sorter, values: np.ndarray) -> int:
    """Fill `sorter.order` with the rows by value, NaN last. Returns about how many values differ.

    It is a radix sort by the leading bits in which the values differ. The few values that those
    do not tell apart are then compared.
    """
    items = sorter.items
    spare = sorter.spare
    counts = sorter.counts
    order = sorter.order
    bits = sorter.bits
    low, high, shift, mask = _LARGEST >> 1, -_LARGEST >> 1, 0, (1 << bits) - 1
    for row in range(len(values)):
        key = bits_of(values[row])
        key = items[row] = (key >> 63 & _LARGEST ^ key) >> 1  # It sorts as its value does.
        if values[row] == values[row]:
            low, high = min(low, key), max(high, key)
    missing = (1 << _PASSES * bits) - 1
    while high > low and high - low >> shift >= missing:
        shift += 1
    counts[:] = 0
    for row in range(len(values)):
        key = items[row] - low >> shift if values[row] == values[row] else missing
        items[row] = key << _ROW_BITS | row
        for turn in range(_PASSES):
            counts[turn, key >> turn * bits & mask] += 1
    for turn in range(_PASSES):
        places, total, skipped = counts[turn], 0, _ROW_BITS + turn * bits
        for digit in range(len(places)):
            places[digit], total = total, total + places[digit]
        for row in range(len(values)):
            item = items[row]
            place = places[item >> skipped & mask]
            spare[place], places[item >> skipped & mask] = item, place + 1
        items, spare = spare, items
    runs, start, is_mixed = 0, 0, False
    for at in range(len(values)):
        order[at] = items[at] & (1 << _ROW_BITS) - 1
        if at > start:
            is_mixed |= values[order[at]] < values[order[at - 1]]
        if at + 1 == len(values) or (items[at + 1] ^ items[at]) >> _ROW_BITS:
            if is_mixed:
                sort_by_key(values, order[start : at + 1])
            runs, start, is_mixed = runs + 1, at + 1, False
    return runs


@helper
def sort_by_key(keys: np.ndarray, order: np.ndarray) -> None:
    """Sort the indexes in `order` by ascending key, and then by index, by Shell's method."""
    gap = len(order)
    while gap > 1:
        gap = max(1, (5 * gap - 1) // 11)
        for end in range(gap, len(order)):
            moving, at = order[end], end
            while at >= gap:
                other = order[at - gap]
                if keys[other] < keys[moving] or (keys[other] == keys[moving] and other < moving):
                    break
                order[at] = other
                at -= gap
            order[at] = moving
