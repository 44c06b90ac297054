"""Sorting, for compiled code. numba's own sorts take seconds to compile."""

import numpy as np

from .compilation import helper


@helper
def sort_by_key(keys: np.ndarray, order: np.ndarray) -> None:
    """Fill `order` with the indexes by ascending key, then by index (Shell's method)."""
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
