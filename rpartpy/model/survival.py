"""What users ask of survival curves: a table of them, survival at given times, and medians."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, float_array, require_all
from ..methods.intervals import read_confidence
from ..survival.curves import Curve, Curves, count_at_risk, duration_unit, follow_up_by_node
from .description import Description
from .model_argument import read_tree
from .single_tree import Fit

CURVE_TYPES = ("survival", "median")
Times = float | timedelta | Iterable[float] | Iterable[timedelta]

_COLUMNS = ("time", "survival", "lower", "upper", "at_risk")

CURVES_OF_A_BAG = 'For each row\'s curve, call predict(newdata, type="survival", times=[...]).'


def survival_curves(fit: Fit, times: Times | None = None, confidence: float = 0.95) -> pd.DataFrame:
    """Tabulate each leaf's Kaplan-Meier curve, as R's ``summary(survfit(robust=FALSE))`` does.

    Curves from the rows that chose the splits lie too far apart. For honest ones, first
    `reestimate` the tree on other rows.

    In a cohort of over 5,000 events, a leaf with over 1,000 event times keeps only a few hundred
    of them. Its curve is then within 0.002 of Kaplan-Meier, as are its 95% limits, and its median
    is exact. All other curves are exact.

    `at_risk` counts the rows at risk at that very time. With delayed entry R may give more, since
    it includes some rows that enter later.

    Parameters
    ----------
    fit : Rpart
        A survival tree.
    times : number or sequence, optional
        Read every curve at these times. By default each has a row for each time that it falls, and
        a leaf without events has one row, of survival 1.
    confidence : float
        That of the pointwise limits, which use Greenwood's variance on the log scale. A weight
        counts as so many rows.

    Returns
    -------
    DataFrame
        `node`, `time`, `survival`, `lower`, `upper`, and `at_risk` by weight. After a leaf's last
        follow-up, survival is missing unless it has reached 0. A restored model has no censoring
        times, so it knows `at_risk` only where a curve falls, and at the times that plots mark.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Surv(time, status) ~ sex", datasets.load("lung"))
    >>> survival_curves(fit, times=365).round(3)
       node   time  survival  lower  upper  at_risk
    0     2  365.0     0.526  0.421  0.658     30.0
    1     3  365.0     0.336  0.261  0.433     35.0
    """
    fit = read_tree(fit, "survival_curves", CURVES_OF_A_BAG)
    curves = curves_of(fit, "survival_curves")
    confidence = read_confidence(confidence)
    leaves = np.flatnonzero(~fit.tree.is_split)
    numbers = fit.tree.nodes["number"][leaves].tolist()
    # Each leaf has a table, of shape (`_COLUMNS`, times).
    if times is None:
        tables = [_table_at_event_times(curves, number, confidence) for number in numbers]
    else:
        asked = times_as_numbers(read_times(times), fit.description, curves.span)
        tables = [
            np.array([asked, *survival_with_limits(curves.of(number), asked, confidence), at_risk])
            for number, at_risk in zip(numbers, _at_risk(fit, curves, leaves, asked))
        ]
    columns = dict(zip(_COLUMNS, np.hstack(tables)))
    columns["time"] = numbers_as_times(columns["time"], fit.description)
    nodes = np.repeat(numbers, [table.shape[1] for table in tables])
    return pd.DataFrame({"node": nodes, **columns})


def _table_at_event_times(curves: Curves, number: int, confidence: float) -> np.ndarray:
    """Return a node's `_COLUMNS` wherever its curve falls, or at the start if it never does."""
    curve = curves.of(number)
    if len(curve.time):
        return np.array([curve.time, curve.survival, *curve.limits(confidence), curve.at_risk])
    start = curves.round_times[:1]
    at_risk = curves.at_risk(number)[:1]
    return np.array([start, *survival_with_limits(curve, start, confidence), at_risk])


def survival_with_limits(curve: Curve, times: np.ndarray, confidence: float) -> list[np.ndarray]:
    """Return survival, its lower limit and its upper limit, at each time."""
    return [curve.read(values, times) for values in (curve.survival, *curve.limits(confidence))]


def _at_risk(fit: Fit, curves: Curves, places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the weight at risk, as (places, times). NaN where a restored model cannot know it."""
    if fit.training is not None:
        follow_up, ends = follow_up_by_node(fit.tree, fit.training)
        return count_at_risk(fit.tree, follow_up, ends, times)[places]
    counts = np.empty((len(places), len(times)))
    for row, number in enumerate(fit.tree.nodes["number"][places].tolist()):
        curve = curves.of(number)
        known = dict(zip(curve.time, curve.at_risk))
        known.update(zip(curves.round_times, curves.at_risk(number)))
        counts[row] = [known.get(time, np.nan if time <= curve.end else 0) for time in times]
    return counts


def predict_from_curves(
    fit: Fit, ends: np.ndarray, type: str, times: pd.Index | None
) -> np.ndarray:
    """Return the survival at `times`, or else the median, of rows that end at these places."""
    curves = curves_of(fit, f"type={type!r}")
    asked = None if times is None else times_as_numbers(times, fit.description, curves.span)
    numbers = fit.tree.nodes["number"].tolist()
    values = np.empty(len(numbers) if asked is None else (len(numbers), len(asked)))
    for place in np.flatnonzero(np.bincount(ends)).tolist():
        curve = curves.for_prediction(numbers[place])
        values[place] = curve.median if asked is None else curve.read(curve.survival, asked)
    return values.take(ends, axis=0)


def curves_of(fit: Fit, verb: str) -> Curves:
    """Return a tree's curves. If it has none, raise an error that says why `verb` cannot work."""
    if fit.curves is None:
        advice = (
            "It is one tree of a bag, comes from R, or was saved in format 1. "
            "Call fit.reestimate(data)."
        )
        raise lack_of_curves(fit.description, verb, advice)
    return fit.curves


def lack_of_curves(description: Description, verb: str, advice: str) -> ValueError:
    """Make the error for a model without curves. `advice` is for one whose method gives them."""
    if description.is_survival:
        return ValueError(f"{verb} needs survival curves, and this model has none. {advice}")
    return ValueError(
        f"{verb} needs a survival model; got one of method {description.method_name!r}. Fit "
        '"Surv(time, status) ~ ..." by method "exp", or by one whose init returns "survival".'
    )


def times_for_type(times: Times | None, type: str | None) -> pd.Index | None:
    """Check the `times` of a prediction, which type "survival" needs and no other takes."""
    if type == "survival" and times is None:
        raise ValueError('type="survival" needs times, such as times=[1, 2, 5]; got None')
    if type != "survival" and times is not None:
        raise ValueError(f'times goes only with type="survival"; got type={type!r}')
    return None if times is None else read_times(times)


def read_times(times: Times) -> pd.Index:
    """Check one time or several, and return them as the user gave them, to label results with."""
    given: Any = np.atleast_1d(times) if isinstance(times, np.ndarray) else times
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if np.ndim(values) != 1 or not values:
        raise ValueError(f"times must be one time, or a sequence of them; got {brief(times)}")
    index = pd.Index(values, name="time")
    _as_numbers(index)  # for its checks
    return index


def _as_numbers(times: pd.Index) -> np.ndarray:
    """Return finite numbers as floats, and durations as seconds. Raise for anything else."""
    if isinstance(times, pd.TimedeltaIndex):
        times = times.total_seconds()
    if times.dtype.kind not in "iuf":
        raise TypeError(f"times must hold numbers or durations; got {brief(times.tolist())}")
    numbers = float_array("times", times)
    require_all("times", "finite", numbers, np.isfinite(numbers))
    return numbers


def times_as_numbers(
    times: pd.Index, description: Description, span: tuple[float, float]
) -> np.ndarray:
    """Put times on the model's scale, where durations are seconds. `span` is the follow-up's."""
    numbers = _as_numbers(times)
    earliest = min(span[0], 0)
    require_all("times", f"at least {earliest:g}", numbers, numbers >= earliest)
    are_durations = isinstance(times, pd.TimedeltaIndex)
    if are_durations and not description.encoder.has_duration_times:
        raise TypeError(f"times must be numbers, in the response's own unit; got {times[0]!r}")
    # So few seconds were surely meant as days, or hours.
    is_tiny = 0 < numbers.max() < span[1] / 1000
    if description.encoder.has_duration_times and is_tiny and not are_durations:
        given = brief(times.tolist())
        raise ValueError(
            f"times must be durations, as the response is, or else seconds; got {given}. "
            f'Give the unit, as in pandas.to_timedelta({given}, unit="D").'
        )
    return numbers


def numbers_as_times(numbers: np.ndarray, description: Description) -> Any:
    """Turn seconds into durations, to the microsecond, if the response has durations."""
    if not description.encoder.has_duration_times:
        return numbers
    return np.rint(numbers * 1e6).astype("timedelta64[us]")


def time_unit(fit: Fit) -> tuple[str | None, float]:
    """Return the unit in which a tree's `round_times` are round: its name, if known, and size."""
    if not fit.description.encoder.has_duration_times:
        return None, 1.0
    return duration_unit(curves_of(fit, "a time axis").span)
