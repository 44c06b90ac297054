"""The figures that a paper reports for each leaf: its size, and an estimate with an interval."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..engine.routing import route
from ..fit.threads import user_code_lock
from ..methods.binding import plain_labels
from ..methods.intervals import ESTIMATORS
from ..methods.plain import declares, mistake
from ..model.description import level_name
from ..model.fit import Fit
from ..model.node_statistics import NodeStatistics, node_statistics
from ..model.survival import curves_of, numbers_as_times, survival_with_limits, times_as_numbers

_LIMITS = ("lower", "upper")
_TOTALS = ("count", "events", "exposure")
_TAKEN_NAMES = ("rule", "n", "indirect")


def leaf_figures(fit: Fit, confidence: float, times: pd.Index | None) -> dict[str, Any]:
    """The columns of `leaves` but for the rule."""
    tree, places = fit.tree, np.flatnonzero(~fit.tree.is_split)
    statistics = fit.remembered.statistics
    if statistics is None:
        training = fit.rows_in_memory("leaves", "pass data=")
        statistics = node_statistics(tree, training, fit.ylevels)
    statistics = statistics.of(tree.nodes["number"][places])
    if fit.description.style.estimate is None:
        estimates = _standard_estimates(fit, places, statistics, confidence)
    else:
        estimates = _users_estimates(fit, places, confidence)
    columns = _with_prediction(fit, places, estimates)
    if fit.curves is not None or times is not None:
        columns = _with_survival(fit, places, columns, confidence, times)
    if not any(limit in columns for limit in _LIMITS):
        columns |= dict.fromkeys(_LIMITS, np.nan)
    sizes = tree.nodes["n"][places].astype(np.int64)
    return {"n": sizes, **columns, "indirect": statistics.indirect}


def _standard_estimates(
    fit: Fit, places: np.ndarray, statistics: NodeStatistics, confidence: float
) -> dict[str, np.ndarray]:
    """What the style shows of each leaf's label, and its mean, shares or rate with the interval."""
    columns = fit.description.style.reported(fit.tree.labels[places])
    if statistics.estimator is not None:
        columns |= ESTIMATORS[statistics.estimator].figures(confidence, *statistics.values)
    is_empty = fit.tree.nodes["weight"][places] == 0
    for name, values in columns.items():
        values[is_empty] = _blank(name)
    return columns


def _blank(name: str) -> float:
    """What a column holds for a leaf without rows."""
    return 0.0 if name in _TOTALS else np.nan


def _users_estimates(fit: Fit, places: np.ndarray, confidence: float) -> dict[str, np.ndarray]:
    """What the method's `estimate` says of each leaf: a value, or a value for each class."""
    training = fit.rows_in_memory("leaves", "pass data=")
    bound, classes, ends = training.bound, fit.ylevels, route(fit.tree, training.x)
    estimate, labels = bound.style.estimate, plain_labels(bound.style.as_evaluated(fit.tree.labels))
    assert estimate is not None
    wanted = [name for name in ("classes", "groups") if declares(estimate, name)]
    rows = np.flatnonzero(bound.weights)
    rows = rows[np.argsort(ends[rows], kind="stable")]
    edges, columns = np.searchsorted(ends[rows], [places, places + 1]), {}
    with user_code_lock(bound.method):
        for at, (place, first, stop) in enumerate(zip(places, *edges)):
            if first == stop:
                continue
            own = rows[first:stop]
            y, wt, label = bound.y.take(own, axis=0), bound.weights[own], labels[place].copy()
            groups = None if training.groups is None else pd.factorize(training.groups[own])[0]
            extras = {name: {"classes": classes, "groups": groups}[name] for name in wanted}
            result = estimate(y, wt, label, bound.parms, confidence, **extras)
            for name, value in _read_estimate(result, classes).items():
                if name not in columns:
                    columns[name] = np.full((len(places), *value.shape), _blank(name))
                columns[name][at] = value
    return columns


def _read_estimate(result: Any, classes: pd.Index | None) -> dict[str, np.ndarray]:
    if not isinstance(result, Mapping) or not all(isinstance(name, str) for name in result):
        raise mistake("estimate", "a dict of columns by name", brief(result))
    shapes = [()] if classes is None else [(), (len(classes),)]
    values = {name: np.asarray(value) for name, value in result.items()}
    for name, value in values.items():
        if name in _TAKEN_NAMES:
            raise mistake("estimate", f"no column named as one of {_TAKEN_NAMES}", repr(name))
        if value.dtype.kind not in "biuf" or value.shape not in shapes:
            rule = "a number" if classes is None else "a number, or one for each class,"
            raise mistake("estimate", f"{rule} for {name!r}", brief(value))
    return values


def _with_prediction(
    fit: Fit, places: np.ndarray, estimates: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """The estimates as plain columns, after the leaf's class. If there are none, its label."""
    description, labels = fit.description, fit.tree.labels[places]
    columns: dict[str, Any] = {}
    if description.class_names is not None:
        columns["prediction"] = description.classes(labels[:, 0])
    if not estimates:
        # A leaf without rows has only its parent's label, which is no figure of its own.
        labels[fit.tree.nodes["weight"][places] == 0] = np.nan
        return columns | dict(zip(description.label_names(labels.shape[1]), labels.T))
    by_class = {name: values for name, values in estimates.items() if values.ndim == 2}
    if {"share", *_LIMITS} <= by_class.keys():
        predicted = np.arange(len(places)), labels[:, 0].astype(np.intp) - 1
        columns["accuracy"] = by_class["share"][predicted]
        columns |= {limit: by_class[limit][predicted] for limit in _LIMITS}
    columns |= {name: values for name, values in estimates.items() if name not in by_class}
    for code, level in enumerate(description.class_names or ()):
        columns |= {f"{name}_{level}": values[:, code] for name, values in by_class.items()}
    return columns


def _with_survival(
    fit: Fit,
    places: np.ndarray,
    columns: dict[str, Any],
    confidence: float,
    times: pd.Index | None,
) -> dict[str, Any]:
    """The columns, and then the events, the median, and survival at any times."""
    curves = curves_of(fit, "times")
    asked = np.empty(0) if times is None else times_as_numbers(times, fit.description, curves.span)
    rows = []
    for curve in map(curves.of, fit.tree.nodes["number"][places].tolist()):
        medians = map(curve.time_of_half, (curve.survival, *curve.limits(confidence)))
        rows.append([curve.events.sum(), *medians])
        if len(asked):
            rows[-1].extend(np.transpose(survival_with_limits(curve, asked, confidence)).ravel())
    prefix = "median_" if any(limit in columns for limit in _LIMITS) else ""
    median_names = ["median", *(prefix + limit for limit in _LIMITS)]
    names = ["events", *median_names]
    for time in () if times is None else times.tolist():
        label = level_name(time).removesuffix(" 00:00:00")  # of a duration of whole days
        names += [f"{name}_{label}" for name in ("survival", *_LIMITS)]
    figures = dict(zip(names, np.transpose(rows)))
    figures |= {name: numbers_as_times(figures[name], fit.description) for name in median_names}
    return columns | figures
