"""Two sorts for compiled code: a fast one for columns, and a short one for a few keys.

numba's own sorts take seconds to compile, and numpy's argsort is several times slower.
"""

import numpy as np

from .._jit.compilation import helper, inlined
from .._jit.structs import Indexes, IndexTable, Integers, Struct

_PASSES = 3  # An odd number of them leaves the items in the spare array.
_FEWEST_BITS, _MOST_BITS = 6, 11
_MOST_COMPARED = 256
_ROW_BITS = 31
_LARGEST = np.iinfo(np.int64).max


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
    items, spare = np.empty(rows, np.int64), np.empty(rows, np.int64)
    return Sorter(bits, counts, items, spare, np.empty(rows, np.uint32))


@inlined
def bits_of(value: float) -> np.int64:
    """A float as an integer, the same for -0.0 as for 0.0."""
    return np.float64(value + 0.0).view(np.int64)


@helper
def sort_column(sorter: Sorter, values: np.ndarray) -> int:
    """Fill `sorter.order` with the rows by value, NaN last. Returns about how many values differ.

    It is a radix sort by the leading bits in which the values differ. A run of values that those
    do not tell apart is then sorted by comparing. A long run, as where one outlier lies far from
    all the rest, first gets a radix sort of its own.
    """
    order, items, size = sorter.order, sorter.spare, len(values)
    for row in range(size):
        sorter.items[row] = _key_of(values[row])
    _sort_by_leading_bits(sorter, np.int64(0), size, np.bool_(False))
    runs, start, at, sorted_twice, is_mixed = 0, 0, 0, 0, False
    while at < size:
        order[at] = items[at] & (1 << _ROW_BITS) - 1
        if at > start:
            is_mixed |= values[order[at]] < values[order[at - 1]]
        at += 1
        if at < size and not (items[at] ^ items[at - 1]) >> _ROW_BITS and at != sorted_twice:
            continue
        if is_mixed and at - start > _MOST_COMPARED and at > sorted_twice:
            for place in range(start, at):
                sorter.items[place] = _key_of(values[order[place]])
            _sort_by_leading_bits(sorter, np.int64(start), np.int64(at), np.bool_(True))
            sorted_twice, at, is_mixed = at, start, False
            continue
        if is_mixed:
            sort_by_key(values, order[start:at])
        runs, start, is_mixed = runs + 1, at, False
    return runs


@inlined
def _key_of(value: float) -> np.int64:
    """An integer that sorts as the value does, but for its last bit. NaN gets the largest."""
    bits = bits_of(value)
    return (bits >> 63 & _LARGEST ^ bits) >> 1 if value == value else np.int64(_LARGEST)


@helper
def _sort_by_leading_bits(sorter: Sorter, start: int, stop: int, is_run: bool) -> None:
    """Make items of a range of the keys in `sorter.items`, and sort them into `sorter.spare`.

    The rows of a run are in `sorter.order`. Those of a whole column are 0, 1, 2, and so on.
    """
    items, spare = sorter.items[start:stop], sorter.spare[start:stop]
    order, counts, bits = sorter.order[start:stop], sorter.counts, sorter.bits
    low, high, shift, mask = _LARGEST >> 1, -_LARGEST >> 1, 0, (1 << bits) - 1
    for at in range(len(items)):
        if items[at] != _LARGEST:
            low, high = min(low, items[at]), max(high, items[at])
    missing = (1 << _PASSES * bits) - 1
    while high > low and high - low >> shift >= missing:
        shift += 1
    counts[:] = 0
    for at in range(len(items)):
        key = items[at] - low >> shift if items[at] != _LARGEST else missing
        items[at] = key << _ROW_BITS | (order[at] if is_run else at)
        for turn in range(_PASSES):
            counts[turn, key >> turn * bits & mask] += 1
    for turn in range(_PASSES):
        places, total, skipped = counts[turn], 0, _ROW_BITS + turn * bits
        for digit in range(len(places)):
            places[digit], total = total, total + places[digit]
        for at in range(len(items)):
            item = items[at]
            place = places[item >> skipped & mask]
            spare[place], places[item >> skipped & mask] = item, place + 1
        items, spare = spare, items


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
