"""The search for the split that best explains one or more columns of values, by least squares."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.search.subsets import MOST_LEVELS_TRIED_IN_FULL
from ..engine.simd.compilation import kernel, unrolled
from ..engine.simd.criterion import Criterion
from ..engine.simd.lanes import Lanes
from .gains import ROUNDING, balance

_LAST_BITS = 2 * np.finfo(np.float64).eps  # Values that differ by no more than this are equal.


@Criterion
def between_squares(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    share, squares = left[0] * (1 / weight), 0.0
    for k in range(1, len(left)):
        excess = left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


@kernel
@unrolled
def standardise(
    values: np.ndarray,
    wt: np.ndarray,
    rows: np.ndarray,
    open_nodes: np.ndarray,
    stats: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Find each node's sum of squares about its means. `values` has a row for each output.

    Unless `stats` is empty, write there by position each row's weight, and its weighted residuals
    scaled so that the node's squares sum to 1.
    """
    for index in range(len(open_nodes)):
        start, stop = open_nodes[index].start, open_nodes[index].stop
        own, first, total, size = rows[start:stop], 0, 0.0, 0.0
        own_stats = stats[start:stop] if len(stats) else stats
        while first < len(own) - 1 and wt[own[first]] == 0:
            first += 1
        for k in range(len(values)):
            # Measured from one of the node's own values, a huge mean costs no precision.
            column, weight, shift = values[k], 0.0, 0.0
            origin = column[own[first]]
            for at in range(len(own)):
                weight += wt[own[at]]
                shift += wt[own[at]] * (column[own[at]] - origin)
            shift = shift / weight if weight else 0.0
            for at in range(len(own)):
                residual = column[own[at]] - origin - shift
                total += wt[own[at]] * residual * residual
                if len(own_stats):
                    own_stats[at, 0], own_stats[at, k + 1] = wt[own[at]], wt[own[at]] * residual
            size += weight * (_LAST_BITS * origin) ** 2
        squares[index] = total = total if total > size else 0.0
        scale = 1 / math.sqrt(total) if total else 0.0
        for k in range(1, stats.shape[1]):
            for at in range(len(own_stats)):
                own_stats[at, k] *= scale


def least_squares(
    outputs: int, restate: Callable[[np.ndarray, np.ndarray, np.ndarray], None]
) -> dict[str, Any]:
    """The fields of a `Scoring` for statistics that `restate` writes as `standardise` does."""
    weights, means = np.eye(2, outputs + 1)
    return {
        "stats": np.empty((0, outputs + 1)),
        "weights": weights,
        "means": means,
        "criterion": between_squares,
        "noise": np.zeros(outputs + 1),
        "floor": ROUNDING,
        # With one output, the order of the levels' means holds the best split.
        "full_search_levels": MOST_LEVELS_TRIED_IN_FULL if outputs > 1 else 0,
        "restate": restate,
        "is_convex": True,
    }
