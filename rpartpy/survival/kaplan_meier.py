"""One Kaplan-Meier curve: its limits, its median, and thinning it to fewer times."""

import math
from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel
from ..methods.intervals import normal_quantile
from .risk_sets import RiskSets, locate

_NEAR_A_HALF = 1e-8
_MOST_DRIFT = 0.0019  # just short of the 0.002 that the manual promises
_LEAST_TIMES_KEPT = 200


class Curve(NamedTuple):
    """A survival curve. Its arrays have a value for each time that it falls, and may be empty."""

    time: np.ndarray
    survival: np.ndarray  # just after that time
    variance: np.ndarray  # Greenwood's, of log(survival); NaN where survival is 0
    at_risk: np.ndarray  # by weight
    events: np.float64  # the weight of them all
    end: float  # the last follow-up; NaN if there are no rows

    def limits(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return pointwise limits, made on the log scale. They are missing where survival is 0."""
        with np.errstate(over="ignore"):
            margin = normal_quantile(confidence) * np.sqrt(self.variance)
            return self.survival * np.exp(-margin), np.minimum(self.survival * np.exp(margin), 1)

    def read(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Read survival, or one of its limits, at any times. After the end only a 0 is known."""
        steps_taken, is_followed = locate(times, self.time, self.end)
        found = np.concatenate([[1.0], values])[steps_taken]
        return np.where(is_followed | (found == 0), found, np.nan)

    @property
    def median(self) -> float:
        return self.time_of_half(self.survival)

    def time_of_half(self, values: np.ndarray) -> float:
        """Return when survival, or one of its limits, first falls to a half; NaN if it never does.

        As in R, a stretch at exactly a half that ends in a further fall gives its midpoint.
        """
        places = _places_of_half(values)
        return float(sum(self.time[places]) / len(places)) if places else math.nan


def _places_of_half(values: np.ndarray) -> list[int]:
    """Return the first place at which the values reach a half, and the first past it, if any."""
    has_reached = values < 0.5 + _NEAR_A_HALF
    has_passed = values <= 0.5 - _NEAR_A_HALF
    return [int(marks.argmax()) for marks in (has_reached, has_passed) if marks.any()]


def kaplan_meier(risk_sets: RiskSets, end: float) -> Curve:
    """Make the curve of rows with these risk sets, whose last follow-up is at `end`.

    >>> sets = RiskSets(np.array([1.0, 3.0]), np.array([1.0, 1.0]), np.array([3.0, 1.0]))
    >>> curve = kaplan_meier(sets, end=3.0)
    >>> curve.survival, curve.median
    (array([0.75 , 0.375]), 3.0)
    """
    time, events, survivors = risk_sets
    at_risk = survivors + events
    survival = (survivors / at_risk).cumprod()
    with np.errstate(divide="ignore", over="ignore"):
        variance = (events / at_risk / survivors).cumsum()
    variance[~(survival > 0)] = np.nan
    # A step's time is shared with other rows, and may lie just past the last of these.
    return Curve(np.minimum(time, end), survival, variance, at_risk, events.sum(), end)


def thin_curve(curve: Curve) -> Curve:
    """Keep a few hundred of a long curve's times, with their values in single precision.

    Between those times, survival and its 95% limits are within `_MOST_DRIFT` of the whole curve's.
    The times at which they reach a half are kept, for the median and its limits.
    """
    with np.errstate(over="ignore"):  # Single precision makes a file a third smaller.
        curve = curve._replace(
            survival=curve.survival.astype(np.float32).astype(np.float64),
            variance=curve.variance.astype(np.float32).astype(np.float64),
        )
    lines = np.array([curve.survival, *curve.limits(0.95)])
    n_times = len(curve.time)
    is_kept = np.zeros(n_times, bool)
    is_kept[[0, -1]] = True
    is_kept[np.argmax(curve.survival == 0)] = True  # where the limits become missing
    for values in lines:
        is_kept[_places_of_half(values)] = True
    # The limit on gaps keeps the shape of a curve that falls very little, as for a rare event.
    _keep_where_drifting(lines, n_times // _LEAST_TIMES_KEPT, is_kept)

    return curve._replace(
        time=curve.time[is_kept],
        survival=curve.survival[is_kept],
        variance=curve.variance[is_kept],
        at_risk=curve.at_risk[is_kept],
    )


@kernel
def _keep_where_drifting(lines: np.ndarray, longest_gap: int, is_kept: np.ndarray) -> None:
    """Mark in `is_kept` each time that is too far from the last one kept, by count or by value.

    `lines` is (survival and its limits, times).
    """
    last_kept = 0
    for place in range(1, len(is_kept)):
        if place - last_kept >= longest_gap:
            is_kept[place] = True
        for line in range(len(lines)):
            if abs(lines[line, place] - lines[line, last_kept]) > _MOST_DRIFT:
                is_kept[place] = True
        if is_kept[place]:
            last_kept = place
