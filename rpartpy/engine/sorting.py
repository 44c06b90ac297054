"""Two sorts for compiled code: a radix sort for columns, and Shell's for a few keys.

numba's own sorts take seconds to compile, and numpy's argsort is several times slower.
"""

import numpy as np

from .._jit.compilation import helper, inlined
from .._jit.structs import Indexes, IndexTable, Integers, Struct

_PASSES = 3  # An odd number of them leaves the items in `Sorter.sorted_items`.
_MIN_DIGIT_BITS = 6
_MAX_DIGIT_BITS = 11
_MAX_COMPARED = 256  # A longer run of equal keys gets a radix sort of its own.
_ROW_BITS = 31
_ROW_MASK = (1 << _ROW_BITS) - 1
_LARGEST = np.iinfo(np.int64).max


class Sorter(Struct):
    """One thread's workspace for sorting columns.

    An item is one integer, with a short key in its high bits and a row in its low ones.
    """

    digit_bits: int  # how many bits each pass sorts by
    counts: IndexTable  # (passes, digits)
    items: Integers
    sorted_items: Integers
    order: Indexes  # the result


def make_sorter(n_rows: int) -> Sorter:
    digit_bits = min(max(n_rows.bit_length() - 1, _MIN_DIGIT_BITS), _MAX_DIGIT_BITS)
    return Sorter(
        digit_bits=digit_bits,
        counts=np.empty((_PASSES, 1 << digit_bits), np.uint32),
        items=np.empty(n_rows, np.int64),
        sorted_items=np.empty(n_rows, np.int64),
        order=np.empty(n_rows, np.uint32),
    )


@helper
def sort_column(sorter: Sorter, values: np.ndarray) -> int:
    """Fill `sorter.order` with `np.argsort(values, kind="stable")`, which has NaN last.

    Returns about how many values differ.

    The radix sort looks only at the leading bits in which the values differ. A run of values that
    those do not tell apart is then sorted by comparing. A long run, as where one outlier lies far
    from all the rest, first gets a radix sort of its own.
    """
    order = sorter.order
    for row in range(len(values)):
        order[row] = row
    _sort_by_leading_bits(sorter, values, 0, len(values))
    n_runs = 0
    start = 0
    sorted_twice = 0  # The places before this are not given another radix sort.
    while start < len(values):
        limit = sorted_twice if start < sorted_twice else len(values)
        stop, is_sorted = _read_run(sorter, values, start, limit)
        if not is_sorted:
            if stop - start > _MAX_COMPARED and stop > sorted_twice:
                _sort_by_leading_bits(sorter, values, start, stop)
                sorted_twice = stop
                continue
            sort_by_key(values, order[start:stop])
        n_runs += 1
        start = stop
    return n_runs


@inlined
def _read_run(sorter: Sorter, values: np.ndarray, start: int, limit: int) -> tuple[int, bool]:
    """Copy to `sorter.order` the rows of the run of equal keys that begins at `start`.

    Returns where the run stops, and whether its values are in order.
    """
    items = sorter.sorted_items
    order = sorter.order
    key = items[start] >> _ROW_BITS
    order[start] = items[start] & _ROW_MASK
    is_sorted = True
    stop = start + 1
    while stop < limit and items[stop] >> _ROW_BITS == key:
        order[stop] = items[stop] & _ROW_MASK
        if values[order[stop]] < values[order[stop - 1]]:
            is_sorted = False
        stop += 1
    return stop, is_sorted


@inlined
def bits_of(value: float) -> np.int64:
    """A float's bits as an integer, the same for -0.0 as for 0.0."""
    return np.float64(value + 0.0).view(np.int64)


@inlined
def _full_key(value: float) -> np.int64:
    """An integer that sorts as the value does, but for its last bit. NaN gets the largest."""
    if np.isnan(value):
        return np.int64(_LARGEST)
    bits = bits_of(value)
    if bits < 0:  # The bits of a negative float grow as it falls.
        bits ^= _LARGEST
    return bits >> 1  # Halved, so that the difference of two keys cannot overflow.


@helper
def _sort_by_leading_bits(sorter: Sorter, values: np.ndarray, start: int, stop: int) -> None:
    """Make items of the rows `sorter.order[start:stop]`, and sort them into `sorted_items`."""
    rows = sorter.order[start:stop]
    source = sorter.items[start:stop]
    target = sorter.sorted_items[start:stop]
    lowest = _LARGEST >> 1
    highest = -_LARGEST >> 1
    for i in range(len(rows)):
        key = _full_key(values[rows[i]])
        source[i] = key
        if key != _LARGEST:
            lowest = min(lowest, key)
            highest = max(highest, key)

    # Shorten the keys to as many bits as the passes cover, and count each pass's digits.
    bits = sorter.digit_bits
    digit_mask = (1 << bits) - 1
    key_of_nan = (1 << (_PASSES * bits)) - 1
    shift = 0
    while highest > lowest and (highest - lowest) >> shift >= key_of_nan:
        shift += 1
    counts = sorter.counts
    counts[:] = 0
    for i in range(len(rows)):
        key = key_of_nan if source[i] == _LARGEST else (source[i] - lowest) >> shift
        source[i] = (key << _ROW_BITS) | rows[i]
        for digit_place in range(_PASSES):
            counts[digit_place, (key >> (digit_place * bits)) & digit_mask] += 1

    for digit_place in range(_PASSES):
        next_places = counts[digit_place]
        total = 0
        for digit in range(len(next_places)):
            count = next_places[digit]
            next_places[digit] = total
            total += count
        shift = _ROW_BITS + digit_place * bits
        for i in range(len(source)):
            item = source[i]
            digit = (item >> shift) & digit_mask
            place = next_places[digit]
            target[place] = item
            next_places[digit] = place + 1
        source, target = target, source


@helper
def sort_by_key(keys: np.ndarray, order: np.ndarray) -> None:
    """Sort the indexes in `order` by ascending key, and then by index, by Shell's method."""
    gap = len(order)
    while gap > 1:
        gap = max(1, (5 * gap - 1) // 11)
        for end in range(gap, len(order)):
            moving = order[end]
            place = end
            while place >= gap:
                other = order[place - gap]
                if keys[other] < keys[moving] or (keys[other] == keys[moving] and other < moving):
                    break
                order[place] = other
                place -= gap
            order[place] = moving
