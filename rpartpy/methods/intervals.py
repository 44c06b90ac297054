"""A leaf's estimate with its confidence interval: a mean, class shares, or a rate.

Weights say how much rows matter, not how many there are, so scaling them changes no interval.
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


def _effective_rows(wt: np.ndarray) -> float:
    """Kish's number of equal rows that would give a mean the same variance."""
    relative = wt / wt.max()
    return relative.sum() ** 2 / (relative @ relative)


def mean_with_interval(y: np.ndarray, wt: np.ndarray, confidence: float) -> dict[str, Any]:
    """Student's t interval. One row has none."""
    from scipy.special import stdtrit

    mean, freedom, margin = np.average(y, weights=wt), _effective_rows(wt) - 1, math.nan
    if freedom > 0:
        error = math.sqrt(np.average((y - mean) ** 2, weights=wt) / freedom)
        margin = error * stdtrit(freedom, (1 + confidence) / 2)
    return {"mean": mean, "lower": mean - margin, "upper": mean + margin}


def shares_with_intervals(
    codes: np.ndarray, wt: np.ndarray, classes: int, confidence: float
) -> dict[str, Any]:
    """Wilson's score interval for each class, which holds up at shares of 0 and 1."""
    counts = np.bincount(codes, wt, classes)
    shares, pull = counts / counts.sum(), normal_quantile(confidence) ** 2 / _effective_rows(wt)
    reach = pull / 2 + np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    # Written so that a share of 0 or 1 is exactly its own limit.
    lower, upper = shares**2 / (shares + reach), 1 - (1 - shares) ** 2 / (1 - shares + reach)
    return {"count": counts, "share": shares, "lower": lower, "upper": upper}


def rate_with_interval(
    exposures: np.ndarray, events: np.ndarray, wt: np.ndarray, confidence: float
) -> dict[str, Any]:
    """Garwood's exact Poisson interval, with events counted in units of a typical row's weight."""
    from scipy.special import gammaincinv

    exposure, total, tail = wt @ exposures, wt @ events, (1 - confidence) / 2
    unit = np.average(wt, weights=wt * exposures)
    lower = gammaincinv(total / unit, tail) if total else 0.0
    upper = gammaincinv(total / unit + 1, 1 - tail)
    figures = {"events": total, "exposure": exposure, "rate": total / exposure}
    return figures | {"lower": lower * unit / exposure, "upper": upper * unit / exposure}
