"""`cross_predict`: each row's prediction from a tree that never saw it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..base.types import ByRow, Data, Folds, FormulaLike, Seed
from ..control import Control, ControlArguments, ControlLike, merge_control
from ..engine.routing import route
from ..fit.arguments import NaAction, read_generator
from ..fit.inputs import FitInputs, read_call
from ..fit.tasks import run_tasks
from ..formula.namespace import callers_namespace
from ..methods.protocol import Method, MethodName
from ..model import pruning
from ..model.fitting import grow_fit
from ..model.prediction import TYPES, PredictionType, read_type, row_values, spread_over_data
from ..model.survival import Times, times_for_type

_MORE_THAN_ANY_DATA = 2**31  # folds, so that each row or group gets its own


def cross_predict(
    formula: FormulaLike,
    data: Data,
    folds: Folds = 10,
    *,
    type: PredictionType | None = None,
    times: Times | None = None,
    prune: Literal["1se", "min"] | None = None,
    weights: ByRow | None = None,
    subset: ByRow | None = None,
    na_action: NaAction | Callable[..., Any] | None = None,
    method: MethodName | Method | Mapping[str, Any] | None = None,
    parms: Any = None,
    control: ControlLike = None,
    cost: Any = None,
    groups: ByRow | None = None,
    counts: ByRow | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **control_arguments: Unpack[ControlArguments],
) -> pd.Series | pd.DataFrame:
    """Predict each fold from a tree grown on the others.

    The result equals a loop over `rpart` and `predict`: whatever is learnt from data, such as
    centres, priors and the survival time scale, is learnt again for each fold. It runs through
    joblib, and so on a cluster under `parallel_config`.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    folds : int, str, sequence or splitter
        A number of random folds; "loo", which leaves out each row or group in turn; a label for
        each row, or the name of a column of them; or a scikit-learn splitter.
    type : str, optional
        As for `predict`; by default the class, the value, or all of a label's named values.
    times : number or sequence, optional
        As for `predict`.
    prune : {"1se", "min"}, optional
        Prune each tree, by a cross-validation within its own training rows.
    weights, subset, na_action, method, parms, control, cost, n_jobs, progress, **control_arguments
        As for `rpart`.
    groups, counts
        As for `rpart`. A group's rows share a fold, and an inner fold too.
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
    settings, generator = merge_control(control, control_arguments), read_generator(random_state)
    if type is not None:
        one_of("type", type, TYPES)
    asked = times_for_type(times, type)
    if prune is not None:
        one_of("prune", prune, ("1se", "min"))
    is_loo = isinstance(folds, str) and folds == "loo"
    call = read_call(
        formula,
        data,
        callers_namespace(),
        weights=weights,
        subset=subset,
        na_action=na_action,
        method=method,
        parms=parms,
        cost=cost,
        groups=groups,
        counts=counts,
        folds={"folds": _MORE_THAN_ANY_DATA if is_loo else folds, "xval": settings.xval},
    )
    inputs = replace(call.inputs, given={})
    if not callable(na_action):
        inputs.usable()  # A fault in the whole data is better named now, than from within a fold.
    held_out = _held_out_rows(inputs, call.folds["folds"], generator)
    seed = random_state if isinstance(random_state, int | np.integer) else generator.integers(2**63)
    plan = _Plan(
        inputs,
        # Bare columns learn nothing from the rows, so they need not be encoded again.
        call.frame if inputs.design.encoder.terms else None,
        replace(settings, maxcompete=0, xval=call.folds["xval"] if prune else 0),
        prune,
        type,
        asked,
        int(seed),
    )
    tasks = [(plan, held, held is held_out[0]) for held in held_out]
    results = run_tasks(_predict_fold, tasks, inputs.design.x.size, n_jobs, progress)
    values, (description, chosen) = np.concatenate([each for each, _ in results]), results[0][1]
    return spread_over_data(
        description, values, chosen, np.concatenate(held_out), inputs.index, asked
    )


class _Plan(NamedTuple):
    """What every fold's tree is grown from."""

    inputs: FitInputs
    frame: pd.DataFrame | None  # where terms must be learnt again
    control: Control
    prune: Literal["1se", "min"] | None
    type: str | None
    times: pd.Index | None
    seed: int  # of the inner folds


def _held_out_rows(
    inputs: FitInputs, folds: Any, generator: np.random.Generator
) -> list[np.ndarray]:
    """The positions in the data of each fold's rows."""
    distinct = replace(inputs, rows=np.unique(inputs.rows))
    rows, numbers = distinct.rows, distinct.draw_folds("folds", folds, generator)
    if numbers is None:
        raise ValueError(f"folds must give at least two folds; got {folds} for {len(rows)} rows")
    return np.split(rows[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum()[:-1])


def _predict_fold(
    plan: _Plan, held: np.ndarray, is_first: bool, halt: np.ndarray
) -> tuple[np.ndarray, Any]:
    """The held rows' predictions. The first fold also says how to read them."""
    inputs, is_kept = plan.inputs, np.ones(len(plan.inputs.index), bool)
    is_kept[held] = False
    part = replace(inputs, rows=inputs.rows[is_kept[inputs.rows]])
    if plan.frame is not None:
        part = replace(part, design=inputs.design.relearnt(plan.frame, is_kept))
    x = part.design.x.take(held, axis=1)
    part = part.usable()
    folds = part.draw_folds("xval", plan.control.xval, np.random.default_rng(plan.seed))
    fit = grow_fit(part, plan.control, folds, 1, False, halt=halt)
    fit = fit if plan.prune is None else pruning.prune(fit, plan.prune)
    type = read_type(
        fit.description, fit.tree.labels, plan.type or fit.description.point_type, with_curves=True
    )
    values = row_values(fit, route(fit.tree, x), type, plan.times)
    return values, (fit.description, type) if is_first else None
