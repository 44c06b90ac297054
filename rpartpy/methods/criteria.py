"""`Method.with_criterion`: a compiled split's statistics, scored by a user's function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.checks import brief, float_array, require_all
from ..engine.search.scoring import Scoring
from ..engine.search.subsets import MOST_LEVELS_TRIED_IN_FULL
from ..engine.simd.tracing import UserCriterion
from .parts import CompiledSplit


def rescored(split: Any, goodness: Callable[..., float], stats: Any) -> CompiledSplit:
    """A split that sums the same statistics, or `stats`, and scores them by `goodness`."""
    if not hasattr(split, "describe"):
        raise TypeError(f"with_criterion needs a compiled split; got {brief(split)}")
    if not callable(goodness) or not (stats is None or callable(stats)):
        raise TypeError(f"goodness and stats must be functions; got {brief((goodness, stats))}")
    base = split.describe.base if isinstance(split.describe, _Rescored) else split.describe
    describe = _Rescored(base, UserCriterion(goodness), stats)
    return CompiledSplit(describe, thread_safe=split.thread_safe and stats is None)


@dataclass(frozen=True)
class _Rescored:
    """A built-in method's statistics, or a user's, under a user's criterion."""

    base: Callable[[np.ndarray, np.ndarray, Any], Scoring]
    criterion: UserCriterion
    stats: Callable[..., Any] | None

    def __call__(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
        scoring = self.base(y, wt, parms)
        if self.stats is not None:
            scoring = _with_stats(scoring, self.stats(y.copy(), wt.copy()), wt)
        stats, width = scoring.stats, len(scoring.weights) - 2 * (self.stats is not None)
        if scoring.one_hot:
            total = np.bincount(stats[:, 0].astype(np.intp), stats[:, 1], width)
        else:
            total = stats[:, :width].sum(axis=0)
        address = self.criterion.compile(total, scoring.one_hot)
        return replace(
            scoring,
            criterion=lambda: address,
            noise=np.zeros_like(scoring.weights),
            floor=0.0,
            full_search_levels=MOST_LEVELS_TRIED_IN_FULL,
            restate=None,
            may_fail=True,
            is_convex=False,
        )


def _with_stats(base: Scoring, given: Any, wt: np.ndarray) -> Scoring:
    """The user's statistics, followed by the two that tell which side is left."""
    stats = float_array("the result of stats", given)
    if stats.ndim not in (1, 2) or len(stats) != len(wt) or not stats.size:
        rule = f"a row of statistics for each of the {len(wt)} rows"
        raise ValueError(f"stats: expected {rule}; got shape {brief(stats.shape)}")
    require_all("the result of stats", "finite", stats, np.isfinite(stats))
    readers = np.column_stack([base.weights, base.means])
    if base.one_hot:
        readings = readers[base.stats[:, 0].astype(np.intp)] * base.stats[:, 1:]
    else:
        readings = base.stats @ readers
    table = np.ascontiguousarray(np.column_stack([stats, readings]) * (wt > 0)[:, None])
    weights, means = np.eye(2, table.shape[1], table.shape[1] - 2)
    return replace(base, stats=table, weights=weights, means=means, one_hot=False)
