"""The search for the split that best explains one or more columns of values, by least squares."""

from typing import Any

import numpy as np

from .._jit.compilation import kernel
from .._jit.criterion import Criterion
from .._jit.simd.lanes import Lanes
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from ..engine.search.statistics import moments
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
def node_squares(
    values: np.ndarray, wt: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, out: np.ndarray
) -> None:
    """Each node's sum of squares. `values` has a row an output; `wt` is empty if all are 1."""
    for index in range(len(open_nodes)):
        own = rows[open_nodes[index].start : open_nodes[index].stop]
        weight, total = float(len(own)) if not len(wt) else 0.0, 0.0
        for at in range(len(own) if len(wt) else 0):
            weight += wt[own[at]]
        for k in range(len(values)):
            mean, squares = moments(values[k], wt, own)
            total += squares if squares > weight * (_LAST_BITS * mean) ** 2 else 0.0
        out[index] = total


def least_squares(rows: int, outputs: int) -> dict[str, Any]:
    """The fields of a `Scoring` of a weight and so many outputs, standardised within each node."""
    weights, means = np.eye(2, outputs + 1)
    return {
        "stats": np.zeros((rows, outputs + 1)),
        "weights": weights,
        "means": means,
        "criterion": between_squares,
        "noise": np.zeros(outputs + 1),
        "floor": ROUNDING,
        # With one output, the order of the levels' means holds the best split.
        "full_search_levels": MOST_LEVELS_TRIED_IN_FULL if outputs > 1 else 0,
        "is_convex": True,
    }
