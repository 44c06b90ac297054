"""`contributions`: one predicted number for each row, divided among the predictors."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from ..base.checks import brief
from ..base.types import Data
from ..columns.frames import Table, as_frame
from ..columns.levels import NO_LEVEL, LevelIndex
from ..engine.tree import PRIMARY, Tree
from ..engine.workers import Workers
from ..ensemble.averaging import Averaging, LabelColumns
from ..ensemble.bag import Ensemble
from ..fit.threads import count_threads
from ..model.description import Description
from ..model.model_argument import read_model
from ..model.new_rows import absent_columns, encode_new_rows
from ..model.single_tree import Fit
from .shapley import ROWS_PER_WALK, Explainer, make_explainer

BASELINE = "(baseline)"

# A step is one row at one node, and takes a few nanoseconds.
_STEPS_WORTH_THREADS = 1 << 20
_STEPS_PER_TASK = 1 << 24
_MOST_CELLS_PER_TASK = 1 << 18  # A cell is one row of one predictor.


def contributions(
    model: Fit | Ensemble,
    newdata: Data,
    *,
    level: Any = None,
    label: str | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Divide each row's prediction among the predictors, by exact Shapley values.

    These are the values of path-dependent TreeSHAP: where a predictor is left out, a split on it
    divides the row as it divided the training weight. A split is credited to its primary
    predictor, even where a surrogate routed the row.

    Parameters
    ----------
    model : Rpart or Bag
    newdata : DataFrame, dict of columns, or anything with ``to_pandas()``
        As for `predict`.
    level : optional
        The class whose probability is explained. Of two classes, the default is the second.
        Where a method gives no probabilities, it is the share of the trees that predict the class.
    label : str, optional
        The column of ``predict(type="matrix")`` to explain instead, such as one of the `names` of
        a method whose label has several values.
    n_jobs : int, optional
        Threads. By default, all cores when there is much work.

    Returns
    -------
    DataFrame
        Indexed like `newdata`, with a column for each predictor, and a last named "(baseline)":
        the trees' mean prediction for their own training rows. Each row adds up to its prediction.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Kyphosis ~ Age + Start", datasets.load("kyphosis"))
    >>> contributions(fit, {"Age": 100, "Start": 5}).round(2)
        Age  Start  (baseline)
    0  0.08   0.29        0.21
    """
    model = read_model(model, "contributions")
    encoder = model.description.encoder
    trees, values = _values_to_explain(model, level, label)
    if not all(np.isfinite(each).all() for each in values):
        raise ValueError("contributions cannot add up where some node's value is not finite")

    table = Table(as_frame(newdata, "newdata"), "newdata")
    variables = model.router.variables
    columns = encode_new_rows(encoder, trees, variables, table)
    _require_surrogates(model.description, trees, dict(zip(variables, columns)), table)
    explainers = [
        make_explainer(router, each, len(variables))
        for router, each in zip(model.router.routers, values)
    ]
    result = np.zeros((len(encoder.names) + 1, table.length))
    result[variables] = _sum_over_trees(explainers, columns, table.length, n_jobs)
    result[-1] = sum(explainer.baseline() for explainer in explainers)
    if isinstance(model, Ensemble):
        result /= len(model)
    return pd.DataFrame(result.T, table.frame.index, [*encoder.names, BASELINE], copy=False)


def _values_to_explain(
    model: Fit | Ensemble, level: Any, label: str | None
) -> tuple[list[Tree], list[np.ndarray]]:
    """Return the arrays of the tree, or of each block of a bag, and the value of each node."""
    if isinstance(model, Fit):
        averaging = Averaging(model.description, model.tree.labels.shape[1])
        kind, column = _choose_output(averaging, level, label)
        return [model.tree], [averaging.take(model.tree.labels, kind)[:, column]]

    kind, column = _choose_output(model.averaging, level, label)
    if kind == "whole" and column == 0 and model.description.ylevels is not None:
        raise ValueError(
            "a bag's class is chosen from its probabilities, and is no sum over its trees, so "
            f"contributions cannot add up to label={label!r}. Explain a probability, with level=."
        )
    trees = [block.joined for block in model.blocks]
    return trees, [table[:, column] for table in model.values(kind)]


def _choose_output(averaging: Averaging, level: Any, label: str | None) -> tuple[LabelColumns, int]:
    """Return the kind of table that holds the number to explain, and its column there."""
    description = averaging.description
    classes = description.ylevels
    if level is not None and label is not None:
        raise ValueError("contributions explain one number, so give level or label; got both")
    if level is not None and classes is None:
        raise ValueError(
            f"level must be None for method {description.method_name!r}, which gives no classes; "
            f"got {brief(level)}"
        )
    if label is not None or description.point_type == "matrix":
        return "whole", _find_output("label", label, description.label_names(averaging.label_width))
    if classes is None:
        return "first", 0
    if level is None and len(classes) <= 2:
        return "shares", len(classes) - 1
    return "shares", _find_output("level", level, classes.tolist())


def _find_output(argument: str, given: Any, choices: list[Any]) -> int:
    if given is not None and is_scalar(given):
        [position] = LevelIndex(choices).find([given])
        if position != NO_LEVEL:
            return position
    raise ValueError(
        f"contributions explain one number, so {argument} must be one of {brief(choices)}; "
        f"got {brief(given)}"
    )


def _require_surrogates(
    description: Description, trees: list[Tree], columns: dict[int, np.ndarray], table: Table
) -> None:
    """Raise if the table lacks a surrogate's column, and some primary split may not place a row.

    `predict` asks only for what a row meets on its own path, but here it meets every split.
    """
    encoder = description.encoder
    absent = absent_columns(encoder, list(columns), table)
    if not absent:
        return
    level_counts = np.array([len(variable.levels) for variable in encoder.variables])
    with_gaps = [var for var, values in columns.items() if np.isnan(values).any()]
    for tree in trees:
        _, roles = tree.split_roles()
        primaries = tree.splits[roles == PRIMARY]
        on_levels = primaries[primaries["level_count"] > 0]
        lacks_levels = (on_levels["level_count"] < level_counts[on_levels["var"]]).any()
        if lacks_levels or np.isin(primaries["var"], with_gaps).any():
            table.require([name for names in absent.values() for name in names])


def _sum_over_trees(
    explainers: list[Explainer], columns: list[np.ndarray], n_rows: int, n_jobs: int | None
) -> np.ndarray:
    """Return the sum of all the trees' Shapley values, as (columns, rows).

    A task is one explainer and some rows. Results are added in order, so threads change no digit.
    """
    n_threads = count_threads(n_jobs)
    totals = np.zeros((len(columns), n_rows))
    if not columns:
        return totals
    sizes = [len(explainer.nodes) for explainer in explainers]
    most_rows = min(_STEPS_PER_TASK // max(sizes), _MOST_CELLS_PER_TASK // len(columns))
    task_rows = ROWS_PER_WALK * max(most_rows // ROWS_PER_WALK, 1)
    tasks = [
        (explainer, slice(start, start + task_rows))
        for explainer in explainers
        for start in range(0, n_rows, task_rows)
    ]

    def explain(task: tuple[Explainer, slice]) -> np.ndarray:
        explainer, rows = task
        return explainer.shapley_values(np.array([column[rows] for column in columns]))

    if n_threads == 1 or sum(sizes) * n_rows < _STEPS_WORTH_THREADS:
        n_threads = 0
    with Workers(n_threads) as workers:
        for (_, rows), values in zip(tasks, workers.map(explain, tasks)):
            totals[:, rows] += values
    return totals
