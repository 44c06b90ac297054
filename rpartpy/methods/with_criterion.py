"""`Method.with_criterion`: a compiled split's statistics, scored by a user's function."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._jit.tracing.node_sums import as_table
from .._jit.tracing.standins import Trace
from .._jit.tracing.user_function import UserFunction, takes_parms
from ..base.checks import brief
from ..engine.search.scoring import Scoring
from .compiled import CompiledSplit
from .from_sums import SumsSplit
from .user_scoring import CheckedSplit, FormulaScoring, Sides, call_stats, least_values


def replace_criterion(
    split: Any, goodness: Callable[..., float], stats: Callable[..., Any] | None
) -> CheckedSplit:
    """Return a `split` that scores this one's statistics, or else `stats`, by `goodness`."""
    if not isinstance(split, CompiledSplit):
        rule = "the split of a built-in method, or of one from Method.from_sums"
        raise TypeError(f"with_criterion needs {rule}; got {brief(split)}")
    criterion = UserFunction("goodness", goodness, "left", "right")
    if stats is not None:
        takes_parms("stats", stats, "y", "wt")  # It raises for a wrong signature.
    if isinstance(split, SumsSplit):
        if stats is not None:
            rule = "None for a method from Method.from_sums, whose own stats can hold any others"
            raise ValueError(f"stats must be {rule}; got {brief(stats)}")
        return SumsSplit(replace(split.functions, goodness=criterion))
    base = split.base if isinstance(split, CriterionSplit) else split
    return CriterionSplit(base, criterion, stats)


class CriterionSplit(CheckedSplit):
    """A built-in `split` with a user's criterion, and perhaps the user's own statistics."""

    def __init__(
        self, base: CompiledSplit, goodness: UserFunction, stats: Callable[..., Any] | None
    ) -> None:
        super().__init__(self._describe, thread_safe=stats is None)
        self.base = base
        self.goodness = goodness
        self.stats = stats
        self.user_functions = [goodness.function, stats]

    def _describe(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> FormulaScoring:
        """Trace the user's criterion over the base method's statistics, or over the user's."""
        base = self.base.describe(y, wt, parms)
        if self.stats is None:
            user_stats = scanned = as_table(base.stats)
            weights = base.weights
            means = base.means
            one_hot = base.one_hot
        else:
            # The base method still says which side is left, from two columns after the user's.
            user_stats = call_stats(self.stats, y, wt, parms)
            scanned = as_table(user_stats, _weights_and_moments(base))
            weights, means = np.eye(2, scanned.shape[1], user_stats.shape[1])
            one_hot = False

        if one_hot:
            total, least, least_positive = _summarise_one_hot(user_stats, len(weights))
        else:
            total = user_stats.sum(axis=0)
            least, least_positive = least_values(user_stats, wt)
        trace = Trace()
        goodness = self.goodness.trace_number(trace, total, parms)
        sides = Sides(trace, least, least_positive, range(len(total)))
        return FormulaScoring.of(
            sides.apply(goodness, sides.left, sides.right),
            stats=scanned,
            weights=weights,
            means=means,
            one_hot=one_hot,
            functions=[self.goodness],
            user_stats=user_stats,
            parms=parms,
        )


def _summarise_one_hot(stats: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each statistic's total and its `least_values`, from rows of (statistic, value)."""
    statistics = stats[:, 0].astype(np.intp)
    values = stats[:, 1]
    least_positive = np.full(width, np.inf)
    np.minimum.at(least_positive, statistics, np.where(values > 0, values, np.inf))
    return np.bincount(statistics, values, width), np.zeros(width), least_positive


def _weights_and_moments(base: Scoring) -> np.ndarray:
    """Return (rows, 2): what each row adds to a side's weight, and to the numerator of its mean."""
    coefficients = np.column_stack([base.weights, base.means])
    if base.one_hot:
        return coefficients[base.stats[:, 0].astype(np.intp)] * base.stats[:, 1:]
    return np.einsum("ij,jk->ik", base.stats, coefficients)
