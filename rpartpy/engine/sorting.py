"""Two sorts: a fast one for columns, and a short one for compiled code."""

import numpy as np

from .simd.compilation import helper


def argsort_rows(x: np.ndarray) -> np.ndarray:
    """Each row's positions by ascending value, NaN last.

    numpy sorts integers at twice the speed of its argsort, and at many times that if there is a
    NaN. So each position rides in the low bits of an integer that sorts as its value does.
    """
    low_bits, largest = (1 << x.shape[1].bit_length()) - 1, np.iinfo(np.int64).max
    keys = x.view(np.int64) >> 63 & largest ^ x.view(np.int64)
    keys[np.isnan(x)] = largest
    keys &= ~low_bits
    keys |= np.arange(x.shape[1])
    keys.sort(axis=1)
    keys &= low_bits
    values = x.take(keys + np.arange(0, x.size, x.shape[1])[:, None])
    # Values that differ only in those bits may be out of order; a merge sort soon mends that.
    for row in np.flatnonzero((values[:, 1:] < values[:, :-1]).any(axis=1)):
        keys[row] = keys[row, values[row].argsort(kind="stable")]
    return keys


@helper
def sort_by_key(keys: np.ndarray, order: np.ndarray) -> None:
    """Fill `order` with the indexes by ascending key, then by index.

    This is Shell's method. numba's own sorts take seconds to compile.
    """
    for index in range(len(order)):
        order[index] = index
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
