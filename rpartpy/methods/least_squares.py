"""The search for the split that best explains one or more columns of values, by least squares."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.search.scoring import Scoring
from ..engine.search.subsets import MOST_LEVELS_TRIED_IN_FULL
from ..engine.simd.compilation import kernel, unrolled
from ..engine.simd.criterion import Criterion
from ..engine.simd.lanes import Lanes
from .gains import ROUNDING, balance


@Criterion
def between_squares(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    share, squares = left[0] * (1 / weight), 0.0
    for k in range(1, len(left)):
        excess = left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


@kernel
@unrolled
def standardise(values: np.ndarray, wt: np.ndarray, stats: np.ndarray) -> None:
    """Write a node's weights, and its weighted values, centred and with squares that sum to 1.

    Measured from one of its own values, a constant column has no squares at all.
    """
    first, weight, squares = 0, 0.0, 0.0
    while first < len(wt) - 1 and wt[first] == 0:
        first += 1
    for at in range(len(wt)):
        stats[at, 0] = wt[at]
        weight += wt[at]
    for k in range(values.shape[1]):
        origin, shift = values[first, k], 0.0
        for at in range(len(wt)):
            shift += wt[at] * (values[at, k] - origin)
        shift = shift / weight if weight else 0.0
        for at in range(len(wt)):
            residual = values[at, k] - origin - shift
            stats[at, k + 1] = wt[at] * residual
            squares += wt[at] * residual * residual
    scale = 1 / math.sqrt(squares) if squares else 0.0
    for k in range(1, stats.shape[1]):
        for at in range(len(wt)):
            stats[at, k] *= scale


def least_squares(
    outputs: int, restate: Callable[[np.ndarray, np.ndarray, np.ndarray], None]
) -> Scoring:
    """The `Scoring` of statistics that `restate` writes as `standardise` does."""
    weights, means = np.eye(2, outputs + 1)
    return Scoring(
        np.empty((0, outputs + 1)),
        weights,
        means,
        between_squares,
        np.zeros(outputs + 1),
        ROUNDING,
        # With one column, the order of the levels' means holds the best split.
        full_search_levels=MOST_LEVELS_TRIED_IN_FULL if outputs > 1 else 0,
        restate=restate,
        is_convex=True,
    )
