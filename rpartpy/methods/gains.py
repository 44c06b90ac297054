"""The arithmetic that the built-in criteria share.

A criterion is `goodness(left, total, weight, parms)`. `left[k]` is statistic k summed over the left
side, for eight cuts at once (`Lanes`); `total[k]` is its sum over both sides, and `weight` is
theirs. Most are written through the *excess* of a statistic, `left[k] - share * total[k]`: its sum
on the left, less what that would be if both sides were alike. That is W_L W_R / W times the
difference between the sides' means, and keeps its precision where the two nearly agree.
"""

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
    """Add up a side's statistics. For classes, that gives its weight."""
    total = left[0]
    for k in range(1, len(left)):
        total += left[k]
    return total


@inlined
def balance(share: Lanes, weight: float) -> Lanes:
    """Return W_L W_R / W, given the left side's share of the weight W. It is never 0."""
    return maximum(share * (1 - share), _LEAST_SHARE) * weight


@inlined
def log_likelihood_gain(left: Lanes, total: float, share: Lanes) -> Lanes:
    """Return the sum over both sides of observed * log(observed / expected), for one count.

    `left` of the `total` are observed on the left side, where `share` of it would be expected.
    """
    right = maximum(total - left, 0.0)
    right_share = maximum(1 - share, _LEAST_SHARE)
    return left * _log_ratio(left, share * total) + right * _log_ratio(right, right_share * total)


@inlined
def _log_ratio(observed: Lanes, expected: Lanes) -> Lanes:
    """Return log(observed / expected), but finite at 0, so that 0 * log(0) is 0."""
    return log_ratio(maximum(observed, _TINY), maximum(expected, _TINY))
