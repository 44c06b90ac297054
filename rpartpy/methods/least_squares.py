"""The search for the split that best explains one or more columns of values, by least squares.

It serves `anova`, `Method.from_scores`, and any risk from sums that is a sum of squares. Values
are standardised within each node, so a split's goodness is a share of the node's sum of squares.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._jit.compilation import kernel
from .._jit.criterion import Criterion
from .._jit.simd.lanes import Lanes
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from ..engine.search.scoring import Scoring
from ..engine.search.statistics import moments
from .gains import ROUNDING, balance

_LAST_BITS = 2 * np.finfo(np.float64).eps  # Values that differ by no more than this are equal.


@Criterion
def between_squares(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The sum of squares between the sides. The statistics are w, then w * y for each output."""
    share = left[0] * (1 / weight)
    squares = 0.0
    for k in range(1, len(left)):
        excess = left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


def scoring_of_response(y: np.ndarray, wt: np.ndarray) -> Scoring:
    """Describe the search of one fixed column, which the scan standardises for itself."""
    return _scoring(np.column_stack([wt, wt * y]), response=y)


def scoring_by_node(
    n_rows: int, n_outputs: int, restate: Callable[[np.ndarray, np.ndarray, np.ndarray], None]
) -> Scoring:
    """Describe the search of values that `restate` writes for each node, through `standardise`."""
    return _scoring(np.zeros((n_rows, 1 + n_outputs)), restate=restate)


def _scoring(stats: np.ndarray, **options: Any) -> Scoring:
    width = stats.shape[1]
    picks_weight, picks_first_output = np.eye(2, width)
    return Scoring(
        stats,
        weights=picks_weight,
        means=picks_first_output,
        criterion=between_squares,
        noise=np.zeros(width),
        floor=ROUNDING,
        # With one output, the order of the levels' means holds the best split.
        full_search_levels=0 if width == 2 else MOST_LEVELS_TRIED_IN_FULL,
        is_convex=True,
        **options,
    )


@kernel
def node_squares(
    values: np.ndarray, wt: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, out: np.ndarray
) -> None:
    """Write into `out` each open node's sum of squares, added up over the outputs.

    `values` is (outputs, rows), and `wt` is empty if all weights are 1. An output that varies only
    in its last bits adds nothing.
    """
    for index in range(len(open_nodes)):
        node_rows = rows[open_nodes[index].start : open_nodes[index].stop]
        weight = float(len(node_rows))
        if len(wt):
            weight = 0.0
            for at in range(len(node_rows)):
                weight += wt[node_rows[at]]
        out[index] = 0.0
        for k in range(len(values)):
            mean, squares = moments(values[k], wt, node_rows)
            if squares > weight * (_LAST_BITS * mean) ** 2:
                out[index] += squares
