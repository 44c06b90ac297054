"""A short sort for compiled code. numba's own sorts take seconds to compile."""

import numpy as np

from .simd.compilation import helper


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
