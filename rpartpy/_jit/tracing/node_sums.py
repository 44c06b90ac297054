"""Summing each node's statistics, calling compiled code on the sums, and judging its rounding.

Rounding error is estimated by *nudging* the sums, so nothing need be known of the function. If it
subtracts one large number from another, as a sum of squares about a huge mean does, then its value
moves under the slightest nudge.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..compilation import kernel
from ..criterion import STRIDE, call_criterion
from ..simd.lanes import maximum
from ..simd.memory import load, store
from ..simd.vector import LANES

# Nudges, as shares of a statistic's sum of absolute values.
_NODE_ROUNDING = 4 * np.finfo(np.float64).eps  # the error of a node's sums
_SCAN_ROUNDING = 1e-11  # the error of the running sums in a search
_REAL_DIFFERENCE = 0.1  # between two sides that are not alike

_LEFT_SHARE = 0.2**0.5  # of a node's sums; irrational, so as to meet no threshold on a count
_HIGHEST_FLOOR = 1e-6  # as a share of the gain from a real difference


class NodeSums(NamedTuple):
    """The sums of some nodes' statistics. Both arrays are (node, statistic)."""

    sums: np.ndarray
    sizes: np.ndarray  # the sums of absolute values, to which rounding error is proportional

    def values(self, address: int, constants: np.ndarray, n_results: int) -> np.ndarray:
        """Call the compiled function at `address` on each node's sums. Returns (node, result)."""
        no_nudge = np.zeros((self.sums.shape[1], 1))
        return self.nudged_values(address, constants, n_results, no_nudge)[:, 0].T.copy()

    def nudged_values(
        self,
        address: int,
        constants: np.ndarray,
        n_results: int,
        nudges: np.ndarray,
        left_share: float = 1.0,
    ) -> np.ndarray:
        """Call a compiled function on sums near each node's. Returns (result, trial, node).

        `nudges` is (statistic, trial). In trial j the function reads the node's sums as TOTAL, and
        `left_share * (sums + nudges[:, j] * sizes)` as LEFT.
        """
        n_statistics, n_trials = nudges.shape
        left = np.zeros((n_statistics, STRIDE))
        scores = np.empty((n_results, STRIDE))
        out = np.empty((n_results, n_trials, len(self.sums)))
        _call_on_nudged_sums(
            address, constants, self.sums, self.sizes, nudges, left_share, left, scores, out
        )
        return out


@kernel
def _call_on_nudged_sums(
    address: int,
    constants: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    nudges: np.ndarray,
    left_share: float,
    left: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` for `NodeSums.nudged_values`. `left` and `scores` are workspace."""
    n_statistics, n_trials = nudges.shape
    for node in range(len(sums)):
        for k in range(n_statistics):
            # Spare lanes repeat the last trial, since a user's loop might never end on zeros.
            for trial in range(max(n_trials, LANES)):
                nudge = nudges[k, min(trial, n_trials - 1)]
                left[k, trial] = left_share * (sums[node, k] + nudge * sizes[node, k])
        call_criterion(address, left, sums[node], 0.0, constants, scores, n_trials)
        for result in range(len(out)):
            for trial in range(n_trials):
                out[result, trial, node] = scores[result, trial]


# Summing


def as_table(*columns: np.ndarray) -> np.ndarray:
    """Join columns and tables side by side, in a new table that `sum_nodes` may read.

    Spare floats follow its last row, since rows are read eight floats at a time.
    """
    tables = [each.reshape(len(each), -1) for each in columns]
    n_rows = len(tables[0])
    width = sum(each.shape[1] for each in tables)
    memory = np.zeros(n_rows * width + LANES)
    return np.concatenate(tables, axis=1, out=memory[:-LANES].reshape(n_rows, width))


def sum_nodes(
    stats: np.ndarray, width: int, one_hot: bool, rows: np.ndarray, open_nodes: np.ndarray
) -> NodeSums:
    """Sum `width` statistics over the rows of each node, which are `rows[node.start : node.stop]`.

    `stats` comes from `as_table`, and is (row, statistic). If `one_hot`, a row has only one
    statistic that is not 0, and `stats` holds that statistic's index and its value.
    """
    sums, sizes = np.zeros((2, len(open_nodes), width + LANES))
    if one_hot:
        _sum_one_hot(stats, rows, open_nodes, sums, sizes)
    else:
        _sum_dense(stats, rows, open_nodes, sums, sizes)
    return NodeSums(sums[:, :width].copy(), sizes[:, :width].copy())


@kernel
def _sum_dense(
    stats: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> None:
    """Fill `sums` and `sizes`, eight statistics at a time. Their spare columns get junk.

    The summation is compensated (Knuth's two-sum), so its error does not grow with the rows.
    """
    width = stats.shape[1]
    for node in range(len(open_nodes)):
        node_rows = rows[open_nodes[node].start : open_nodes[node].stop]
        for first in range(0, width, LANES):
            total = lost = size = maximum(0.0, 0.0)  # zero in every lane
            for position in range(len(node_rows)):
                values = load(stats, node_rows[position] * width + first)
                new_total = total + values
                added = new_total - total
                lost += (total - (new_total - added)) + (values - added)
                total = new_total
                size = size + maximum(values, 0.0 - values)
            store(sums[node], first, total + lost)
            store(sizes[node], first, size)


@kernel
def _sum_one_hot(
    stats: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> None:
    """Fill `sums` and `sizes`, which are equal, as the values are weights."""
    for node in range(len(open_nodes)):
        for position in range(open_nodes[node].start, open_nodes[node].stop):
            row = rows[position]
            k = int(stats[row, 0])
            sums[node, k] += stats[row, 1]
            sizes[node, k] = sums[node, k]


# Rounding


@cache
def unit_nudges(n_statistics: int) -> np.ndarray:
    """Return fixed random nudges of at most 1, as (statistic, 16).

    The trials are no nudge and seven upward, then no nudge and seven downward.
    """
    nudges = np.random.default_rng(0).random((n_statistics, 2, LANES))
    nudges[:, 1] *= -1
    nudges[:, :, 0] = 0
    return nudges.reshape(n_statistics, -1)


def risks_and_errors(
    nodes: NodeSums, address: int, constants: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's risk, by the function at `address`, and how far rounding may move it."""
    nudges = _NODE_ROUNDING * unit_nudges(nodes.sums.shape[1])
    (values,) = nodes.nudged_values(address, constants, 1, nudges)
    by_direction = values.reshape(2, LANES, -1)
    with np.errstate(invalid="ignore"):
        upward_spread, downward_spread = by_direction.max(axis=1) - by_direction.min(axis=1)
    # A sum that sits on a threshold makes the risk jump, but only for nudges in one direction.
    errors = 2 * np.fmin(upward_spread, downward_spread)
    # The search's sums may have just passed a rule that these just fail.
    risks = np.where(values[0] == np.inf, np.fmin.reduce(values), values[0])
    return risks, np.where(errors < np.inf, errors, 0)


def gain_floors(nodes: NodeSums, address: int, constants: np.ndarray) -> np.ndarray:
    """Return, for each node, the gain that rounding could give a split whose sides are alike."""
    unit = unit_nudges(nodes.sums.shape[1])
    mixed = unit[:, :LANES] + unit[:, LANES:]  # some statistics up, and some down
    nudges = np.hstack([_SCAN_ROUNDING * unit, _REAL_DIFFERENCE * mixed])
    (gains,) = nodes.nudged_values(address, constants, 1, nudges, _LEFT_SHARE)
    gains[~np.isfinite(gains)] = np.nan

    alike = gains[: 2 * LANES]
    spreads = np.fmax.reduce(alike) - np.fmin.reduce(alike)
    # A criterion may jump where the sides are alike. That is no rounding, so the floor is held to
    # a tiny share of what sides that really differ would score.
    real_gains = np.fmax.reduce(abs(gains[2 * LANES :]))
    return np.fmax(np.minimum(8 * spreads, _HIGHEST_FLOOR * real_gains), 0)
