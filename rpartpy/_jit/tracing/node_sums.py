"""Each open node's sums, and what a compiled function makes of sums near them."""

from typing import NamedTuple

import numpy as np

from ..compilation import kernel
from ..criterion import STRIDE, call_criterion
from ..lanes import maximum
from ..memory import load, store
from ..vector import LANES


def as_table(*columns: np.ndarray) -> np.ndarray:
    """Columns and tables side by side, with the slack that `sum_nodes` needs."""
    parts = [each.reshape(len(each), -1) for each in columns]
    rows, width = len(parts[0]), sum(each.shape[1] for each in parts)
    table = np.zeros(rows * width + LANES)[:-LANES].reshape(rows, width)
    return np.concatenate(parts, axis=1, out=table)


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
    """Sum the rows of what `as_table` made. The error does not grow with the number of rows."""
    sums, sizes = np.zeros((2, len(open_nodes), width + LANES))
    (_sum_one_hot if one_hot else _sum_dense)(stats, rows, open_nodes, sums, sizes)
    return NodeSums(sums[:, :width].copy(), sizes[:, :width].copy())


@kernel
def _sum_dense(
    stats: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> None:
    """A row's statistics fill the lanes. Lanes beyond its last take whatever follows, unread."""
    width = stats.shape[1]
    for index in range(len(open_nodes)):
        own = rows[open_nodes[index].start : open_nodes[index].stop]
        for first in range(0, width, LANES):
            total = lost = size = maximum(0.0, 0.0)
            for at in range(len(own)):
                values = load(stats, own[at] * width + first)
                larger = total + values
                added = larger - total
                lost += (total - (larger - added)) + (values - added)  # what rounding took away
                total, size = larger, size + maximum(values, 0.0 - values)
            store(sums[index], first, total + lost)
            store(sizes[index], first, size)


@kernel
def _sum_one_hot(
    stats: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> None:
    for index in range(len(open_nodes)):
        for at in range(open_nodes[index].start, open_nodes[index].stop):
            k = int(stats[rows[at], 0])
            sums[index, k] = sizes[index, k] = sums[index, k] + stats[rows[at], 1]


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
