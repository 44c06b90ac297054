"""A leaf's estimate with its confidence interval: a mean, class shares, or a rate.

Weights say how much rows matter, not how many there are, so scaling them changes no interval.
`groups` numbers each row's group from 0, and intervals widen as far as a group's rows are alike.
scipy is imported late, since fitting does not need it.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from ..base.checks import brief, real_number


def read_confidence(confidence: float) -> float:
    if not 0 < real_number("confidence", confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, as 0.95 is; got {brief(confidence)}")
    return float(confidence)


def normal_quantile(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def _effective_count(wt: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Kish's number of equal rows, or equal groups, that would give a mean the same variance."""
    relative = wt / wt.max() if groups is None else np.bincount(groups, wt / wt.max())
    return relative.sum() ** 2 / (relative @ relative)


def _design_effect(residuals: np.ndarray, wt: np.ndarray, groups: np.ndarray | None) -> float:
    """The factor by which likeness within groups raises the variance of a weighted mean.

    It is at least 1, and at most what copies of one row would give, which is assumed where the
    residuals cannot tell.
    """
    if groups is None:
        return 1.0
    rows, count = _effective_count(wt), _effective_count(wt, groups)
    scores = residuals * wt / wt.max()
    if count <= 1 or not scores.any():
        return rows / count
    totals, lost_to_centring = np.bincount(groups, scores), (1 - 1 / rows) / (1 - 1 / count)
    return float(np.clip(totals @ totals / (scores @ scores) * lost_to_centring, 1, rows / count))


def mean_with_interval(
    y: np.ndarray, wt: np.ndarray, groups: np.ndarray | None, confidence: float
) -> dict[str, Any]:
    """Student's t interval. One row, or one group, has none."""
    from scipy.special import stdtrit

    mean, freedom, margin = np.average(y, weights=wt), _effective_count(wt, groups) - 1, math.nan
    if freedom > 0:
        rows = _effective_count(wt) / _design_effect(y - mean, wt, groups)
        error = math.sqrt(np.average((y - mean) ** 2, weights=wt) / (rows - 1))
        margin = error * stdtrit(freedom, (1 + confidence) / 2)
    return {"mean": mean, "lower": mean - margin, "upper": mean + margin}


def shares_with_intervals(
    codes: np.ndarray, classes: int, wt: np.ndarray, groups: np.ndarray | None, confidence: float
) -> dict[str, Any]:
    """Wilson's score interval for each class, which holds up at shares of 0 and 1."""
    counts = np.bincount(codes, wt, classes)
    shares, pull = counts / counts.sum(), normal_quantile(confidence) ** 2 / _effective_count(wt)
    if groups is not None:
        residuals = ((codes == code) - share for code, share in enumerate(shares))
        pull = pull * np.array([_design_effect(each, wt, groups) for each in residuals])
    reach = pull / 2 + np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    # Written so that a share of 0 or 1 is exactly its own limit.
    lower, upper = shares**2 / (shares + reach), 1 - (1 - shares) ** 2 / (1 - shares + reach)
    return {"count": counts, "share": shares, "lower": lower, "upper": upper}


def rate_with_interval(
    y: np.ndarray, wt: np.ndarray, groups: np.ndarray | None, confidence: float
) -> dict[str, Any]:
    """Garwood's exact Poisson interval. `y` holds each row's exposure and events."""
    from scipy.special import gammaincinv

    (exposure, events), tail = wt @ y, (1 - confidence) / 2
    # The weight of events that is as informative as one independent event.
    unit = np.average(wt, weights=wt * y[:, 0])
    unit *= _design_effect(y[:, 1] - events / exposure * y[:, 0], wt, groups)
    lower = gammaincinv(events / unit, tail) if events else 0.0
    upper = gammaincinv(events / unit + 1, 1 - tail)
    figures = {"events": events, "exposure": exposure, "rate": events / exposure}
    return figures | {"lower": lower * unit / exposure, "upper": upper * unit / exposure}
