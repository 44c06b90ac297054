"""`Method.with_criterion`: a compiled split's statistics, scored by a user's function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._jit.tracing.node_sums import as_table
from .._jit.tracing.standins import Trace
from .._jit.tracing.user_function import UserFunction, takes_parms
from ..base.checks import brief
from ..engine.search.scoring import Scoring
from .settling import SettledSplit
from .sides import Sides, UserScoring, extremes, read_stats, scoring_fields
from .sums import Sums


def rescored(split: Any, goodness: Callable[..., float], stats: Any) -> SettledSplit:
    """A split that sums the same statistics, or `stats`, and scores them by `goodness`."""
    if not hasattr(split, "describe"):
        rule = "the split of a built-in method, or of one from Method.from_sums"
        raise TypeError(f"with_criterion needs {rule}; got {brief(split)}")
    criterion, base = UserFunction("goodness", goodness, "left", "right"), split.describe
    if stats is not None:
        takes_parms("stats", stats, "y", "wt")
    if isinstance(base, Sums):
        if stats is not None:
            rule = "None for a method from Method.from_sums, whose own stats can hold any others"
            raise ValueError(f"stats must be {rule}; got {brief(stats)}")
        return replace(split, describe=replace(base, goodness=criterion))
    describe = _Rescored(base.base if isinstance(base, _Rescored) else base, criterion, stats)
    return SettledSplit(describe, thread_safe=split.thread_safe and stats is None)


@dataclass(frozen=True)
class _Rescored:
    """A built-in method's statistics, or a user's, under a user's criterion."""

    base: Callable[[np.ndarray, np.ndarray, Any], Scoring]
    goodness: UserFunction
    stats: Callable[..., Any] | None

    def __call__(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> UserScoring:
        base = self.base(y, wt, parms)
        stats = table = as_table(base.stats)
        weights, means, one_hot = base.weights, base.means, base.one_hot
        if self.stats is not None:
            extras = [parms] * takes_parms("stats", self.stats, "y", "wt")
            stats, one_hot = read_stats(self.stats(y.copy(), wt.copy(), *extras), wt), False
            # The base's weight and moment follow, to tell which side is left.
            table = as_table(stats, _readings(base))
            weights, means = np.eye(2, table.shape[1], stats.shape[1])
        if one_hot:
            classes, values = stats[:, 0].astype(np.intp), stats[:, 1]
            total = np.bincount(classes, values, len(weights))
            lowest, least_positive = np.zeros(len(total)), np.full(len(total), np.inf)
            np.minimum.at(least_positive, classes, np.where(values > 0, values, np.inf))
        else:
            total, (lowest, least_positive) = stats.sum(axis=0), extremes(stats, wt)
        trace = Trace()
        goodness = self.goodness.follow_number(trace, total, parms)
        sides = Sides(trace, lowest, least_positive, {each: each for each in range(len(total))})
        return UserScoring(
            table,
            weights,
            means,
            noise=np.zeros_like(weights),
            one_hot=one_hot,
            functions=[self.goodness],
            all_stats=stats,
            parms=parms,
            **scoring_fields(sides.put(goodness, sides.left, sides.right)),
        )


def _readings(base: Scoring) -> np.ndarray:
    """What each row adds to a side's weight, and to its moment."""
    readers = np.column_stack([base.weights, base.means])
    if base.one_hot:
        return readers[base.stats[:, 0].astype(np.intp)] * base.stats[:, 1:]
    return np.einsum("ij,jk->ik", base.stats, readers)
