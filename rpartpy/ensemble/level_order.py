"""The order in which each of a forest's trees may cut a factor of many levels.

Where a node has few rows for each level, some subset of the levels always fits its noise, and wins
over real predictors. So there the engine cuts the factor only in an order that the tree fixed in
advance: see `LevelRanks`.

Ordering the levels by their means in the tree's sample would fit the noise too. So they are ordered
by effects drawn at random from their posterior, under a random-effects model of the sample. Such a
draw fits the sample no better than the true effects do. For a useless factor it is a random order.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel
from ..engine.columns import Columns
from ..engine.frontier import NO_LEVEL_RANKS, LevelRanks
from ..engine.tree import NONE
from ..methods.bound import BoundMethod
from .means_and_rates import LabelKind

_MOST_FREE_LEVELS = 8  # A factor of no more is always cut as a single tree would cut it.
_ORDER_STREAM = 2  # With the tree's seed, it makes the draws independent of the sample's.
_TINY = 1e-12  # of the scores' variance


class LevelOrderer(NamedTuple):
    """Orders levels by the mean of a score that each training row has."""

    variables: np.ndarray  # the factors that are ordered
    scores: np.ndarray  # by row; or, if `n_classes` is not 0, each row's class from 0
    n_classes: int  # of classes without an order, to which each tree gives random scores
    weights: np.ndarray  # by row

    def rank_levels(self, columns: Columns, copies: np.ndarray, seeds: np.ndarray) -> LevelRanks:
        """Order the levels for each tree, from its sample in `copies`, which is (trees, rows)."""
        if not len(self.variables):
            return NO_LEVEL_RANKS
        generators = [np.random.default_rng([seed, _ORDER_STREAM]) for seed in seeds.tolist()]
        if self.n_classes:
            class_scores = np.array([each.normal(size=self.n_classes) for each in generators])
            scores = class_scores.take(self.scores, axis=1)
        else:
            scores = np.tile(self.scores.astype(np.float64), (len(seeds), 1))
        _centre_scores(scores, self.weights, copies)

        level_counts = columns.variables["levels"][self.variables]
        ranks = []
        for var, n_levels in zip(self.variables, level_counts):
            sizes, sums = np.zeros((2, len(seeds), n_levels))
            squares = np.zeros((len(seeds), 1))
            _sum_by_level(columns.x[var], scores, copies, sizes, sums, squares)
            means, spreads = _posterior(sizes, sums, squares)
            noise = np.array([each.normal(size=n_levels) for each in generators])
            ranks.append((means + spreads * noise).argsort(axis=1).argsort(axis=1))
        first_rank = np.full(len(columns.x), NONE, np.int64)
        first_rank[self.variables] = level_counts.cumsum() - level_counts
        return LevelRanks(np.hstack(ranks).astype(np.int32), first_rank)


@kernel
def _centre_scores(scores: np.ndarray, weights: np.ndarray, copies: np.ndarray) -> None:
    """Centre each tree's scores on its sample, and weigh them, in place. Other rows get 0.

    They are also scaled to at most 1, since their squares might overflow.
    """
    for tree in range(len(scores)):
        own = scores[tree]
        total = 0.0
        weight = 0.0
        for row in range(len(own)):
            total += copies[tree, row] * weights[row] * own[row]
            weight += copies[tree, row] * weights[row]
        mean = total / weight
        largest = 0.0
        for row in range(len(own)):
            own[row] = copies[tree, row] * weights[row] * (own[row] - mean)
            largest = max(largest, abs(own[row]))
        if largest > 0:
            for row in range(len(own)):
                own[row] /= largest


@kernel
def _sum_by_level(
    codes: np.ndarray,
    scores: np.ndarray,
    copies: np.ndarray,
    sizes: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add up what `_posterior` takes, for the factor whose levels are `codes`."""
    # Trees are innermost, so that a run of one level does not wait on its own sums.
    for row in range(len(codes)):
        if np.isnan(codes[row]):
            continue
        level = np.uintp(codes[row])
        for tree in range(len(scores)):
            sizes[tree, level] += copies[tree, row]
            sums[tree, level] += scores[tree, row]
            squares[tree, 0] += scores[tree, row] ** 2


def _posterior(
    sizes: np.ndarray, sums: np.ndarray, total_squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mean and standard deviation of each level's effect, as (trees, levels).

    It takes each level's rows and sum of centred scores, and each tree's sum of their squares. The
    variances within and between levels are those of a one-way analysis of variance.
    """

    def by_tree(table: np.ndarray) -> np.ndarray:
        return table.sum(axis=1, keepdims=True)

    n_rows = np.maximum(by_tree(sizes), 1)
    n_present = by_tree(sizes > 0)
    between_squares = by_tree(sums**2 / np.maximum(sizes, 1))
    variance = np.where(total_squares > 0, total_squares / n_rows, 1.0)

    # One more row of the overall variance keeps this sound where no level has a second row.
    within = (total_squares - between_squares + variance) / (n_rows - n_present + 1)
    excess = between_squares - (n_present - 1) * within
    between = excess / np.maximum(n_rows - by_tree(sizes**2) / n_rows, 1)
    precisions = sizes / within + 1 / np.maximum(between, _TINY * variance)
    return sums / within / precisions, precisions**-0.5


def make_level_orderer(
    columns: Columns, bound: BoundMethod, kind: LabelKind, classes: np.ndarray | None
) -> LevelOrderer:
    """Choose the factors to order, and the rows' scores. `classes` holds each row's, if known."""
    variables = np.flatnonzero(columns.variables["levels"] > _MOST_FREE_LEVELS)
    y = bound.y
    n_classes = 0
    if classes is not None:
        scores = classes
        if classes.max() > 1 and not bound.style.is_ordinal:
            n_classes = classes.max() + 1
    elif kind == "rate":
        exposure, events = np.average(y, axis=0, weights=bound.weights)
        scores = y[:, 1] - y[:, 0] * events / exposure
    elif isinstance(y, np.ndarray) and y.dtype.kind in "biuf":
        scores = np.nan_to_num(y.reshape(len(y), -1)[:, 0].astype(np.float64), posinf=0, neginf=0)
    else:
        scores = np.zeros(len(bound.weights))  # Nothing is known, so the order is random.
    return LevelOrderer(variables, scores, n_classes, bound.weights / bound.weights.max())
