"""Estimates with confidence intervals, for many nodes at once: means, class shares and rates.

Each is made in two steps. The rows give a few statistics for each node, which a saved model keeps,
and those give an interval at any confidence. scipy is imported late: fitting does not need it.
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
    """How many standard errors a two-sided interval reaches."""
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
        """Each node's weighted sum."""
        return np.bincount(self.nodes, values * self.weights)

    @cached_property
    def weight(self) -> np.ndarray:
        return np.bincount(self.nodes, self.weights)

    @cached_property
    def parts(self) -> np.ndarray:
        """Each row's share of its node's weight."""
        return self.weights / self.weight.take(self.nodes)

    @cached_property
    def effective_rows(self) -> np.ndarray:
        """Kish's number of equal rows that would give a node's mean the same variance."""
        return 1 / np.bincount(self.nodes, self.parts**2)

    @cached_property
    def effective_groups(self) -> np.ndarray:
        return self.effective_rows if self.groups is None else 1 / self._squares(self.parts)

    def design_effect(self, residuals: np.ndarray) -> np.ndarray:
        """The factor by which likeness within groups raises the variance of a weighted mean.

        It is at least 1, and at most what copies of one row would give, which is assumed where the
        residuals cannot tell.
        """
        rows, groups = self.effective_rows, self.effective_groups
        if self.groups is None:
            return np.ones(len(rows))
        scores = residuals * self.parts
        apart = np.bincount(self.nodes, scores**2)
        with np.errstate(divide="ignore", invalid="ignore"):
            effect = self._squares(scores) / apart * (1 - 1 / rows) / (1 - 1 / groups)
        can_tell = (groups > _ONE) & (apart > 0)
        return np.where(can_tell, effect.clip(1, rows / groups), rows / groups)

    def _squares(self, values: np.ndarray) -> np.ndarray:
        """Each node's sum of its groups' squared totals."""
        codes, keys = self._groups_by_node
        return np.bincount(keys >> 32, np.bincount(codes, values) ** 2)

    @cached_property
    def _groups_by_node(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.groups is not None
        return pd.factorize((self.nodes.astype(np.int64) << 32) + self.groups)


class Estimator(NamedTuple):
    """The two steps for one kind of estimate."""

    size: int  # how many statistics there are
    statistics: Callable[[Any, Sample], tuple[np.ndarray, ...]]
    figures: Callable[..., Columns]  # of the confidence and the statistics


def _mean_statistics(y: np.ndarray, sample: Sample) -> tuple[np.ndarray, ...]:
    """The mean, its standard error and its degrees of freedom. One row, or group, has no error."""
    mean = np.bincount(sample.nodes, y * sample.parts)
    residuals, has_error = y - mean.take(sample.nodes), sample.effective_groups > _ONE
    rows = sample.effective_rows / sample.design_effect(residuals)
    variance = np.bincount(sample.nodes, residuals**2 * sample.parts)
    error = np.sqrt(variance / np.where(has_error, rows - 1, np.nan))
    return mean, error, np.where(has_error, sample.effective_groups - 1, 0)


def _student(
    confidence: float, mean: np.ndarray, error: np.ndarray, freedom: np.ndarray
) -> Columns:
    from scipy.special import stdtrit

    margin = error * stdtrit(freedom, (1 + confidence) / 2)
    return {"mean": mean, "lower": mean - margin, "upper": mean + margin}


def _share_statistics(y: pd.Categorical, sample: Sample) -> tuple[np.ndarray, ...]:
    """The weight of each class, and as how many independent rows its share is known."""
    rows, classes = sample.effective_rows, len(y.categories)
    cells = sample.nodes * classes + y.codes
    counts = np.bincount(cells, sample.weights, len(rows) * classes).reshape(-1, classes)
    if sample.groups is None:
        return counts, rows[:, None]
    shares = counts.T / counts.sum(axis=1)
    residuals = ((y.codes == code) - share.take(sample.nodes) for code, share in enumerate(shares))
    return counts, np.column_stack([rows / sample.design_effect(each) for each in residuals])


def _wilson(confidence: float, counts: np.ndarray, rows: np.ndarray) -> Columns:
    """The score interval, which holds up at shares of 0 and 1."""
    shares, pull = counts / counts.sum(1, keepdims=True), normal_quantile(confidence) ** 2 / rows
    reach = pull / 2 + np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    # Written so that a share of 0 or 1 is exactly its own limit.
    lower, upper = shares**2 / (shares + reach), 1 - (1 - shares) ** 2 / (1 - shares + reach)
    return {"count": counts, "share": shares, "lower": lower, "upper": upper}


def _rate_statistics(y: np.ndarray, sample: Sample) -> tuple[np.ndarray, ...]:
    """Events, exposure, and the weight of events that tells as much as one independent event."""
    times, counts = y.T
    events, exposure = sample.total(counts), sample.total(times)
    unit = sample.total(sample.parts * times) / exposure * sample.weight
    residuals = counts - (events / exposure).take(sample.nodes) * times
    return events, exposure, unit * sample.design_effect(residuals)


def _garwood(
    confidence: float, events: np.ndarray, exposure: np.ndarray, unit: np.ndarray
) -> Columns:
    """The exact Poisson interval."""
    from scipy.special import gammaincinv

    tail = (1 - confidence) / 2
    lower = np.where(events == 0, 0.0, gammaincinv(events / unit, tail))
    upper = gammaincinv(events / unit + 1, 1 - tail)
    figures = {"events": events, "exposure": exposure, "rate": events / exposure}
    return figures | {"lower": lower * unit / exposure, "upper": upper * unit / exposure}


ESTIMATORS = {
    "mean": Estimator(3, _mean_statistics, _student),
    "shares": Estimator(2, _share_statistics, _wilson),
    "rate": Estimator(3, _rate_statistics, _garwood),
}
