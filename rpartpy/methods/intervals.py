"""Estimates with confidence intervals, for many nodes at once: means, class shares and rates.

Each is made in two steps. The rows give a few statistics for each node, which a saved model keeps.
Those give `leaves` an interval at any confidence. scipy is imported late: fitting does not need it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.checks import brief, real_number

Columns = Mapping[str, np.ndarray]  # each has a value, or one for each class, for every node

_ONE = 1 + 1e-9  # an effective count of one, with room for rounding


def read_confidence(confidence: float) -> float:
    if not 0 < real_number("confidence", confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, as 0.95 is; got {brief(confidence)}")
    return float(confidence)


def normal_quantile(confidence: float) -> float:
    """Return how many standard errors a two-sided interval reaches.

    >>> round(normal_quantile(0.95), 2)
    1.96
    """
    return -NormalDist().inv_cdf((1 - confidence) / 2)


@dataclass(frozen=True)
class Sample:
    """Rows of positive weight, divided among nodes that each have some.

    Weights say how much rows matter, not how many there are, so scaling them changes no interval.
    Intervals widen as far as the rows of a group are alike.
    """

    nodes: np.ndarray  # each row's, numbered from 0
    weights: np.ndarray
    groups: np.ndarray | None  # each row's, numbered from 0

    def total(self, values: np.ndarray) -> np.ndarray:
        """Return each node's weighted sum of a value for each row."""
        return np.bincount(self.nodes, values * self.weights)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return each node's weighted mean of a value for each row."""
        return np.bincount(self.nodes, values * self.row_shares)

    @cached_property
    def node_weights(self) -> np.ndarray:
        return np.bincount(self.nodes, self.weights)

    @cached_property
    def row_shares(self) -> np.ndarray:
        """Each row's share of its node's weight."""
        return self.weights / self.node_weights.take(self.nodes)

    @cached_property
    def effective_rows(self) -> np.ndarray:
        """Kish's number of equal rows that would give a node's mean the same variance."""
        return 1 / np.bincount(self.nodes, self.row_shares**2)

    @cached_property
    def effective_groups(self) -> np.ndarray:
        """The same for groups. Without groups, each row is its own."""
        if self.groups is None:
            return self.effective_rows
        return 1 / self._squared_group_totals(self.row_shares)

    def design_effect(self, residuals: np.ndarray) -> np.ndarray:
        """Return the factor by which likeness within groups raises the variance of a node's mean.

        It is at least 1, and at most what copies of one row would give. That most is assumed where
        the residuals cannot tell.
        """
        rows = self.effective_rows
        if self.groups is None:
            return np.ones(len(rows))
        groups = self.effective_groups
        scores = residuals * self.row_shares
        variance_by_row = np.bincount(self.nodes, scores**2)
        variance_by_group = self._squared_group_totals(scores)
        with np.errstate(divide="ignore", invalid="ignore"):
            effect = variance_by_group / variance_by_row * (1 - 1 / rows) / (1 - 1 / groups)
        most = rows / groups
        can_tell = (groups > _ONE) & (variance_by_row > 0)
        return np.where(can_tell, effect.clip(1, most), most)

    def _squared_group_totals(self, values: np.ndarray) -> np.ndarray:
        """Total the values by group within each node, and return each node's sum of the squares."""
        cells, cell_nodes = self._cells
        return np.bincount(cell_nodes, np.bincount(cells, values) ** 2)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's number among the distinct pairs of node and group, and each pair's node."""
        assert self.groups is not None
        n_groups = int(self.groups.max()) + 1
        cells, pairs = pd.factorize(self.nodes.astype(np.int64) * n_groups + self.groups)
        return cells, pairs // n_groups


class Estimator(NamedTuple):
    """The two steps for one kind of estimate."""

    size: int  # how many statistics there are
    statistics: Callable[[Any, Sample], tuple[np.ndarray, ...]]  # of the response and the sample
    figures: Callable[..., Columns]  # of the confidence and the statistics


def _mean_statistics(y: np.ndarray, sample: Sample) -> tuple[np.ndarray, ...]:
    """Return the mean, its standard error and its degrees of freedom. One group has no error."""
    mean = sample.mean(y)
    residuals = y - mean.take(sample.nodes)
    has_error = sample.effective_groups > _ONE
    independent_rows = sample.effective_rows / sample.design_effect(residuals)
    error = np.sqrt(sample.mean(residuals**2) / np.where(has_error, independent_rows - 1, np.nan))
    freedom = np.where(has_error, sample.effective_groups - 1, 0)
    return mean, error, freedom


def _student_interval(
    confidence: float, mean: np.ndarray, error: np.ndarray, freedom: np.ndarray
) -> Columns:
    from scipy.special import stdtrit

    margin = error * stdtrit(freedom, (1 + confidence) / 2)
    return {"mean": mean, "lower": mean - margin, "upper": mean + margin}


def _share_statistics(y: pd.Categorical, sample: Sample) -> tuple[np.ndarray, ...]:
    """Return the weight of each class, and as how many independent rows its share is known."""
    rows = sample.effective_rows
    n_classes = len(y.categories)
    cells = sample.nodes * n_classes + y.codes
    counts = np.bincount(cells, sample.weights, len(rows) * n_classes).reshape(-1, n_classes)
    if sample.groups is None:
        return counts, rows[:, None]
    independent_rows = []
    for code, shares in enumerate(counts.T / counts.sum(axis=1)):
        residuals = (y.codes == code) - shares.take(sample.nodes)
        independent_rows.append(rows / sample.design_effect(residuals))
    return counts, np.column_stack(independent_rows)


def _wilson_interval(confidence: float, counts: np.ndarray, rows: np.ndarray) -> Columns:
    """Return the score interval, which holds up at shares of 0 and 1."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    z2_over_n = normal_quantile(confidence) ** 2 / rows
    spread = z2_over_n / 2 + np.sqrt(z2_over_n * shares * (1 - shares) + z2_over_n**2 / 4)
    # These are the usual limits, rearranged so that a share of 0 or 1 is exactly its own limit.
    lower = shares**2 / (shares + spread)
    upper = 1 - (1 - shares) ** 2 / (1 - shares + spread)
    return {"count": counts, "share": shares, "lower": lower, "upper": upper}


def _rate_statistics(y: np.ndarray, sample: Sample) -> tuple[np.ndarray, ...]:
    """Return events, exposure, and the weight of events that counts as one independent event."""
    times, counts = y.T
    events = sample.total(counts)
    exposure = sample.total(times)
    # Without groups, that is the mean of the rows' weights, each weighted by its exposure.
    unit = sample.total(sample.row_shares * times) / exposure * sample.node_weights
    residuals = counts - (events / exposure).take(sample.nodes) * times
    return events, exposure, unit * sample.design_effect(residuals)


def _garwood_interval(
    confidence: float, events: np.ndarray, exposure: np.ndarray, unit: np.ndarray
) -> Columns:
    """Return the exact Poisson interval."""
    from scipy.special import gammaincinv

    tail = (1 - confidence) / 2
    lower = np.where(events == 0, 0.0, gammaincinv(events / unit, tail))
    upper = gammaincinv(events / unit + 1, 1 - tail)
    return {
        "events": events,
        "exposure": exposure,
        "rate": events / exposure,
        "lower": lower * unit / exposure,
        "upper": upper * unit / exposure,
    }


ESTIMATORS = {
    "mean": Estimator(3, _mean_statistics, _student_interval),
    "shares": Estimator(2, _share_statistics, _wilson_interval),
    "rate": Estimator(3, _rate_statistics, _garwood_interval),
}
