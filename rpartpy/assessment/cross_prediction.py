"""`cross_predict`: each row's prediction from a tree that never saw it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..control import Control, merge_control
from ..engine.routing import route
from ..fit.arguments import by_row, read_folds, read_generator
from ..fit.inputs import FitInputs, read_inputs
from ..fit.tasks import run_tasks
from ..formula.design import build_design
from ..formula.frames import as_frame
from ..formula.namespace import callers_namespace
from ..model import pruning
from ..model.fitting import grow_fit
from ..model.prediction import TYPES, node_values, read_type, spread_over_data


def cross_predict(
    formula: str,
    data: Any,
    folds: Any = 10,
    *,
    type: str | None = None,
    prune: str | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: Any = None,
    method: Any = None,
    parms: Any = None,
    control: Any = None,
    cost: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **control_arguments: Any,
) -> Any:
    """Predict each fold from a tree grown on the others.

    The result equals a loop over `rpart` and `predict`: whatever is learnt from data, such as
    centres, priors and the survival time scale, is learnt again for each fold. It runs through
    joblib, and so on a cluster under `parallel_config`.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    folds : int, "loo" or sequence
        A number of random folds, a fold for each row, or a label for each row.
    type : str, optional
        As for `predict`; by default the class, or the value.
    prune : {"1se", "min"}, optional
        Prune each tree, by a cross-validation within its own training rows.
    weights, subset, na_action, method, parms, control, cost, n_jobs, progress, **control_arguments
        As for `rpart`.
    random_state : int, Generator or None
        Seeds the folds, and each tree's own.

    Returns
    -------
    Series or DataFrame
        Indexed like `data`. Rows outside `subset` are missing.

    Examples
    --------
    >>> from rpartpy import datasets
    >>> iris = datasets.load("iris")
    >>> int((cross_predict("Species ~ .", iris, "loo") == iris.Species).sum())
    140
    """
    namespace, frame = callers_namespace(), as_frame(data, "data")
    control, generator = merge_control(control, control_arguments), read_generator(random_state)
    if type is not None:
        one_of("type", type, TYPES)
    design = build_design(formula, frame, namespace)
    inputs = read_inputs(design, frame, namespace, weights, subset, na_action, method, parms, cost)
    if not callable(na_action):
        inputs.usable()  # A fault in the whole data is better named now, than from within a fold.
    if prune is None:
        control = replace(control, xval=0)
    elif one_of("prune", prune, ("1se", "min")) and np.ndim(control.xval):
        control = replace(control, xval=by_row("xval", control.xval, frame.index))
    rows = np.unique(inputs.rows)
    folds = len(rows) if isinstance(folds, str) and one_of("folds", folds, ("loo",)) else folds
    numbers = read_folds("folds", folds, frame.index, rows, generator)
    if numbers is None:
        raise ValueError(f"folds must give at least two folds; got {folds} for {len(rows)} rows")
    seed = random_state if isinstance(random_state, int | np.integer) else generator.integers(2**63)
    held_out = np.split(
        rows[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum()[:-1]
    )
    # Bare columns learn nothing from the rows, so they need not be encoded again.
    source = frame if design.encoder.terms else None
    tasks = [
        (inputs, source, held, control, prune, type, seed, held is held_out[0]) for held in held_out
    ]
    results = run_tasks(_predict_fold, tasks, design.x.size, n_jobs, progress)
    values, (description, type) = np.concatenate([values for values, _ in results]), results[0][1]
    return spread_over_data(description, values, type, np.concatenate(held_out), frame.index)


def _predict_fold(
    inputs: FitInputs,
    frame: pd.DataFrame | None,
    held: np.ndarray,
    control: Control,
    prune: str | None,
    type: str | None,
    seed: int,
    is_first: bool,
    halt: np.ndarray,
) -> tuple[np.ndarray, Any]:
    is_kept = np.ones(len(inputs.index), bool)
    is_kept[held] = False
    part = replace(inputs, rows=inputs.rows[is_kept[inputs.rows]])
    if frame is not None:
        part = replace(part, design=inputs.design.relearnt(frame, is_kept))
    x = part.design.x.take(held, axis=1)
    part = part.usable()
    folds = read_folds("xval", control.xval, inputs.index, part.rows, np.random.default_rng(seed))
    fit = grow_fit(part, replace(control, maxcompete=0), folds, 1, False, halt=halt)
    fit = fit if prune is None else pruning.prune(fit, prune)
    type = type or fit.description.point_type
    values = node_values(fit, read_type(fit.description, fit.tree.labels, type))
    return values.take(route(fit.tree, x), axis=0), (fit.description, type) if is_first else None
