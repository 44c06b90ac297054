"""Each open node's sums, and what a compiled function makes of sums near them."""

from typing import NamedTuple

import numpy as np

from ..simd.compilation import inlined, kernel
from ..simd.criterion import STRIDE, call_criterion
from ..simd.lanes import maximum, sum_lanes
from ..simd.memory import gather
from ..simd.vector import LANES


class NodeSums(NamedTuple):
    """A row for each node, and a column for each statistic."""

    sums: np.ndarray
    sizes: np.ndarray  # the sums of absolute values, to which rounding error is proportional

    def values(self, address: int, constants: np.ndarray, results: int) -> np.ndarray:
        """A function's results, in a row for each node."""
        unmoved = np.zeros((self.sums.shape[1], 1))
        return self.evaluate(address, constants, results, unmoved)[:, 0].T.copy()

    def evaluate(
        self,
        address: int,
        constants: np.ndarray,
        results: int,
        nudges: np.ndarray,
        share: float = 1.0,
    ) -> np.ndarray:
        """A function's values, by result, trial and node.

        In trial j, its left sums are `share * (sums + nudges[:, j] * sizes)`.
        """
        left, scores = np.zeros((len(nudges), STRIDE)), np.empty((results, STRIDE))
        out = np.empty((results, nudges.shape[1], len(self.sums)))
        _evaluate(address, constants, self.sums, self.sizes, nudges, share, left, scores, out)
        return out


def sum_nodes(
    stats: np.ndarray, width: int, one_hot: bool, rows: np.ndarray, open_nodes: np.ndarray
) -> NodeSums:
    """Sum the rows' statistics. The error does not grow with the number of rows."""
    sums, sizes, lost = np.zeros((3, len(open_nodes), width))
    _sum_nodes(stats, one_hot, rows, open_nodes, sums, sizes, lost)
    return NodeSums(sums + lost, sizes)


@inlined
def _add(sums: np.ndarray, lost: np.ndarray, k: int, value: float) -> None:
    """Add to a sum, and keep what rounding took away."""
    total = sums[k] + value
    added = total - sums[k]
    lost[k] += (sums[k] - (total - added)) + (value - added)
    sums[k] = total


@kernel
def _sum_nodes(
    stats: np.ndarray,
    one_hot: bool,
    rows: np.ndarray,
    open_nodes: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    lost: np.ndarray,
) -> None:
    width = stats.shape[1]
    for index in range(len(open_nodes)):
        start, stop = open_nodes[index].start, open_nodes[index].stop
        own, own_sizes, own_lost = sums[index], sizes[index], lost[index]
        rest = start if one_hot else stop - (stop - start) % LANES
        for at in range(start, rest, LANES):
            for k in range(width):
                values = gather(stats, rows, at, width, k)
                _add(own, own_lost, k, sum_lanes(values))
                own_sizes[k] += sum_lanes(maximum(values, 0.0 - values))
        for at in range(rest, stop):
            for column in range(int(one_hot), width):
                k, value = int(stats[rows[at], 0]) if one_hot else column, stats[rows[at], column]
                _add(own, own_lost, k, value)
                own_sizes[k] += abs(value)


@kernel
def _evaluate(
    address: int,
    constants: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    nudges: np.ndarray,
    share: float,
    left: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    width, trials = nudges.shape
    for node in range(len(sums)):
        for k in range(width):
            for trial in range(max(trials, LANES)):
                nudge = nudges[k, min(trial, trials - 1)]
                left[k, trial] = share * (sums[node, k] + nudge * sizes[node, k])
        call_criterion(address, left, sums[node], 0.0, constants, scores, trials)
        for result in range(len(out)):
            for trial in range(trials):
                out[result, trial, node] = scores[result, trial]
