"""The pieces that the built-in criteria share. Each works on lanes, eight cuts at once."""

import sys

import numpy as np

from .._jit.compilation import inlined
from .._jit.simd.lanes import Lanes, log_ratio, maximum

ROUNDING = 1e-12
"""A gain of at most this share of a node's scale is rounding error."""

_TINY = sys.float_info.min
# The right side is found by subtraction, which cannot resolve a smaller share than this.
_LEAST_SHARE = 1e-13


@inlined
def sum_of(left: np.ndarray) -> Lanes:
    """The sum of a side's statistics: for classes, its weight."""
    total = left[0]
    for k in range(1, len(left)):
        total += left[k]
    return total


@inlined
def balance(share: Lanes, weight: float) -> Lanes:
    """W_L W_R / W, given the left side's share of the weight W."""
    return maximum(share * (1 - share), _LEAST_SHARE) * weight


@inlined
def surprise(left: Lanes, total: float, share: Lanes) -> Lanes:
    """The sum over both sides of observed * log(observed / expected)."""
    right, rest = maximum(total - left, 0.0), maximum(1 - share, _LEAST_SHARE)
    return left * _log_ratio(left, share * total) + right * _log_ratio(right, rest * total)


@inlined
def _log_ratio(observed: Lanes, expected: Lanes) -> Lanes:
    return log_ratio(maximum(observed, _TINY), maximum(expected, _TINY))
