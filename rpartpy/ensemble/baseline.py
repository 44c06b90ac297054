"""A bag's survival curves: one baseline curve, raised to each row's relative hazard."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..methods.bound import BoundMethod
from ..methods.styles import Style
from ..model.description import Description
from ..model.survival import lack_of_curves, times_as_numbers
from ..survival.pooling import choose_steps, risk_sets, tally_rows
from ..survival.risk_sets import FollowUp, locate

_LEAST_HAZARD = 1e-100  # Without shrinkage, trees may give a row none at all.


class Baseline(NamedTuple):
    """The cumulative hazard of a row whose relative hazard is 1."""

    time: np.ndarray
    hazard: np.ndarray  # just after that time; infinite once everyone at risk has had the event
    origin: float
    end: float  # the last follow-up

    def predict(self, hazards: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Survival at `times` or, without them, the median, for each relative hazard."""
        hazards = np.maximum(hazards, _LEAST_HAZARD)
        if times is None:
            steps = np.searchsorted(self.hazard, math.log(2) / hazards)
            return np.append(self.time, np.nan)[steps]
        taken, is_followed = locate(times, self.time, self.end)
        cumulative = np.append(0.0, self.hazard)[taken]
        cumulative[~is_followed & np.isfinite(cumulative)] = np.nan
        survival = np.outer(hazards, -cumulative)
        return np.exp(survival, out=survival)


def _labels_are_hazards(style: Style) -> bool:
    return style.names[0] == "hazard" if style.names else style.is_ratio


def estimate_baseline(
    style: Style, bound: BoundMethod, rows: np.ndarray, hazards: np.ndarray
) -> Baseline | None:
    """The baseline, from some training rows and their out-of-bag hazards, or None if it has none.

    It is Kalbfleisch and Prentice's estimate, with tied events sharing their mean hazard. Where
    all hazards are equal that is the Kaplan-Meier curve, however many events are tied.
    """
    if bound.survival is None or not _labels_are_hazards(style):
        return None
    has_weight = bound.weights[rows] > 0
    if not has_weight.any():
        return None
    follow_up = FollowUp.of(bound.survival, bound.weights, rows[has_weight])
    (steps, openings), nodes = choose_steps(follow_up), np.zeros(len(follow_up.stop), np.intp)
    _, events, _ = risk_sets(tally_rows(follow_up, nodes, openings), steps.is_merged)
    weights = follow_up.weights * np.maximum(hazards[has_weight], _LEAST_HAZARD)
    tallies = tally_rows(follow_up._replace(weights=weights), nodes, openings)
    places, failing, surviving = risk_sets(tallies, steps.is_merged)
    with np.errstate(divide="ignore"):
        jumps = events / failing * np.log1p(failing / surviving)
    end = bound.survival[bound.weights > 0, -2].max()
    return Baseline(steps.times[places], jumps.cumsum(), follow_up.origin, float(end))


def predict_from_baseline(
    baseline: Baseline | None,
    description: Description,
    hazards: np.ndarray,
    type: str,
    times: pd.Index | None,
) -> np.ndarray:
    """A bag's predictions of type "survival" or "median", from those of type "vector"."""
    if baseline is not None:
        span = baseline.origin, baseline.end
        asked = None if times is None else times_as_numbers(times, description, span)
        return baseline.predict(hazards, asked)
    if description.style.panel == "curve" and not _labels_are_hazards(description.style):
        raise ValueError(
            f"type={type!r}, for a bag, needs labels that start with a relative hazard. If yours "
            'do, say so: have init return names that start with "hazard".'
        )
    advice = "It was saved in format 1, or no row was out of bag. Grow it again, with enough trees."
    raise lack_of_curves(description, f"type={type!r}", advice)
