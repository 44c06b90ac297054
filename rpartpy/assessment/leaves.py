"""The figures that a paper reports for each leaf: its size, and an estimate with an interval.

Throughout, `leaves` holds the leaves' indexes in `fit.tree.nodes`, and a column has a value for
each leaf. An estimate that is given for each class is (leaf, class) until it is spread out.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..engine.routing import route
from ..fit.inputs import TrainingRows
from ..fit.threads import user_code_lock
from ..methods.intervals import ESTIMATORS
from ..methods.plain import declares, mistake, plain_labels
from ..model.description import level_name
from ..model.node_statistics import NodeStatistics, node_statistics
from ..model.single_tree import Fit
from ..model.survival import curves_of, numbers_as_times, survival_with_limits, times_as_numbers

_LIMITS = ("lower", "upper")
_TOTALS = ("count", "events", "exposure")
_RESERVED_NAMES = ("rule", "n", "indirect")


def leaf_figures(fit: Fit, confidence: float, times: pd.Index | None) -> dict[str, Any]:
    """Compute the columns of the table that `Rpart.leaves` returns, all but the rule."""
    tree = fit.tree
    leaves = np.flatnonzero(~tree.is_split)
    statistics = fit.remembered.statistics
    if statistics is None:
        training = fit.rows_in_memory("leaves", "pass data=")
        statistics = node_statistics(tree, training, fit.ylevels)
    statistics = statistics.of(tree.nodes["number"][leaves])

    if fit.description.style.estimate is None:
        estimates = _standard_estimates(fit, leaves, statistics, confidence)
    else:
        estimates = _users_estimates(fit, leaves, confidence)

    columns: dict[str, Any] = {"n": tree.nodes["n"][leaves].astype(np.int64)}
    if fit.description.class_names is not None:
        columns["prediction"] = fit.description.classes(tree.labels[leaves, 0])
    if estimates:
        columns |= _estimate_columns(fit, leaves, estimates)
    else:
        columns |= _label_columns(fit, leaves)

    has_limits = any(limit in columns for limit in _LIMITS)
    if fit.curves is not None or times is not None:
        columns |= _survival_columns(fit, leaves, confidence, times, has_limits)
    elif not has_limits:
        columns |= dict.fromkeys(_LIMITS, np.nan)
    columns["indirect"] = statistics.indirect
    return columns


def _standard_estimates(
    fit: Fit, leaves: np.ndarray, statistics: NodeStatistics, confidence: float
) -> dict[str, np.ndarray]:
    """Return what the style shows of each label, and the mean, shares or rate with its interval."""
    estimates = fit.description.style.reported(fit.tree.labels[leaves])
    if statistics.estimator is not None:
        estimates |= ESTIMATORS[statistics.estimator].figures(confidence, *statistics.values)
    is_empty = fit.tree.nodes["weight"][leaves] == 0
    for name, values in estimates.items():
        values[is_empty] = _value_if_empty(name)
    return estimates


def _value_if_empty(name: str) -> float:
    """Return what the column of this name holds for a leaf without rows."""
    return 0.0 if name in _TOTALS else np.nan


def _users_estimates(fit: Fit, leaves: np.ndarray, confidence: float) -> dict[str, np.ndarray]:
    """Call the method's `estimate` on the rows of each leaf, and gather its results by name."""
    training = fit.rows_in_memory("leaves", "pass data=")
    bound = training.bound
    estimate = bound.style.estimate
    assert estimate is not None
    labels = plain_labels(bound.style.as_evaluated(fit.tree.labels))
    wants_classes = declares(estimate, "classes")
    wants_groups = declares(estimate, "groups")

    estimates: dict[str, np.ndarray] = {}
    with user_code_lock(bound.method):
        for index, rows in enumerate(_rows_by_leaf(fit, training, leaves)):
            if not len(rows):
                continue
            extras: dict[str, Any] = {}
            if wants_classes:
                extras["classes"] = fit.ylevels
            if wants_groups:
                groups = training.groups
                extras["groups"] = None if groups is None else pd.factorize(groups[rows])[0]
            y = bound.y.take(rows, axis=0)
            label = labels[leaves[index]].copy()
            result = estimate(y, bound.weights[rows], label, bound.parms, confidence, **extras)
            for name, value in _read_estimate(result, fit.ylevels).items():
                if name not in estimates:
                    estimates[name] = np.full((len(leaves), *value.shape), _value_if_empty(name))
                estimates[name][index] = value
    return estimates


def _rows_by_leaf(fit: Fit, training: TrainingRows, leaves: np.ndarray) -> list[np.ndarray]:
    """List, for each leaf, the training rows that end in it and have weight."""
    node_of_row = route(fit.tree, training.x)
    rows = np.flatnonzero(training.bound.weights)
    rows = rows[np.argsort(node_of_row[rows], kind="stable")]
    starts, stops = np.searchsorted(node_of_row[rows], [leaves, leaves + 1])
    return [rows[start:stop] for start, stop in zip(starts, stops)]


def _read_estimate(result: Any, classes: pd.Index | None) -> dict[str, np.ndarray]:
    """Check what `estimate` returned for one leaf: by name, a number or one for each class."""
    if not isinstance(result, Mapping) or not all(isinstance(name, str) for name in result):
        raise mistake("estimate", "a dict of columns by name", brief(result))
    shapes = [()] if classes is None else [(), (len(classes),)]
    values = {name: np.asarray(value) for name, value in result.items()}
    for name, value in values.items():
        if name in _RESERVED_NAMES:
            raise mistake("estimate", f"no column named as one of {_RESERVED_NAMES}", repr(name))
        if value.dtype.kind not in "biuf" or value.shape not in shapes:
            rule = "a number" if classes is None else "a number, or one for each class,"
            raise mistake("estimate", f"{rule} for {name!r}", brief(value))
    return values


def _label_columns(fit: Fit, leaves: np.ndarray) -> dict[str, np.ndarray]:
    """Make a column of each of the labels' values, for a method that has no estimates."""
    labels = fit.tree.labels[leaves]
    # A leaf without rows has only its parent's label, which is no figure of its own.
    labels[fit.tree.nodes["weight"][leaves] == 0] = np.nan
    return dict(zip(fit.description.label_names(labels.shape[1]), labels.T))


def _estimate_columns(
    fit: Fit, leaves: np.ndarray, estimates: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Make columns of the estimates: the predicted class's share, plain ones, then each class's."""
    by_class = {name: values for name, values in estimates.items() if values.ndim == 2}
    columns = {}
    if {"share", *_LIMITS} <= by_class.keys():
        each_leaf = np.arange(len(leaves))
        predicted = fit.tree.labels[leaves, 0].astype(np.intp) - 1
        columns["accuracy"] = by_class["share"][each_leaf, predicted]
        for limit in _LIMITS:
            columns[limit] = by_class[limit][each_leaf, predicted]
    for name, values in estimates.items():
        if name not in by_class:
            columns[name] = values
    for code, class_name in enumerate(fit.description.class_names or ()):
        for name, values in by_class.items():
            columns[f"{name}_{class_name}"] = values[:, code]
    return columns


def _survival_columns(
    fit: Fit, leaves: np.ndarray, confidence: float, times: pd.Index | None, has_limits: bool
) -> dict[str, Any]:
    """Make columns of the events, the median time, and survival at any `times`, with limits.

    `has_limits` says that another estimate has taken the names "lower" and "upper".
    """
    all_curves = curves_of(fit, "times")
    curves = [all_curves.of(number) for number in fit.tree.nodes["number"][leaves].tolist()]
    columns: dict[str, Any] = {"events": np.array([each.events for each in curves], float)}

    medians = []
    for curve in curves:
        with_limits = (curve.survival, *curve.limits(confidence))
        medians.append([curve.time_of_half(each) for each in with_limits])
    names = ("median", "median_lower", "median_upper") if has_limits else ("median", *_LIMITS)
    for name, values in zip(names, np.transpose(medians)):
        columns[name] = numbers_as_times(values, fit.description)

    if times is not None:
        asked = times_as_numbers(times, fit.description, all_curves.span)
        # (leaf, survival or a limit, time)
        figures = np.array([survival_with_limits(curve, asked, confidence) for curve in curves])
        for index, time in enumerate(times.tolist()):
            suffix = level_name(time).removesuffix(" 00:00:00")  # of a duration of whole days
            for name, values in zip(("survival", *_LIMITS), figures[:, :, index].T):
                columns[f"{name}_{suffix}"] = values
    return columns
