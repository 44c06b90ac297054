"""`cross_predict`: each row's prediction from a model that never saw it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from inspect import isfunction
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..base.checks import brief, one_of
from ..base.progress import Progress
from ..base.types import ByRow, Data, Folds, FormulaLike, Seed
from ..control import CONTROL_NAMES, Control, ControlLike, merge_control
from ..engine.routing import route
from ..fit.arguments import NaAction, read_generator
from ..fit.inputs import FitCall, FitInputs, read_call
from ..fit.threads import run_tasks
from ..formula.names import callers_namespace
from ..methods.protocol import Method, MethodName
from ..model import pruning
from ..model.description import Description
from ..model.growing import grow_fit
from ..model.prediction import TYPES, PredictionType, read_type, row_values, spread_over_data
from ..model.survival import Times, times_for_type

_LEAVE_ONE_OUT = 2**31  # more folds than rows, so that each row or group gets its own
# By full name, since their modules import this one.
_TREE_LEARNERS = ("rpartpy.trees.rpart", "rpartpy.trees.ctree")
_BAG_LEARNERS = ("rpartpy.forests.forest", "rpartpy.forests.bagging")


def cross_predict(
    formula: FormulaLike,
    data: Data,
    folds: Folds = 10,
    *,
    learner: Callable[..., Any] | None = None,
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
    **keywords: Any,
) -> pd.Series | pd.DataFrame:
    """Predict each fold from a tree, or a forest, grown on the others.

    The result equals a loop over the learner and `predict`: whatever is learnt from data, such as
    centres, priors and the survival time scale, is learnt again for each fold. The folds do not
    depend on the learner, so two results can be compared row by row. By default it runs through
    joblib, and so on a cluster under `parallel_config`.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    folds : int, str, sequence or splitter
        A number of random folds; "loo", which leaves out each row or group in turn; a label for
        each row, or the name of a column of them; or a scikit-learn splitter.
    learner : {rpart, ctree, forest, bagging}, optional
        The function that grows each fold's model; by default `rpart`. One that is given takes the
        folds in turn, each with `n_jobs` threads.
    type : str, optional
        As for `predict`; by default the class, the value, or all of a label's named values.
    times : number or sequence, optional
        As for `predict`.
    prune : {"1se", "min"}, optional
        Prune each tree of `rpart` or `ctree`, by a cross-validation within its own training rows.
    weights, subset, na_action, method, parms, control, cost, n_jobs, progress
        As for `rpart`.
    groups, counts
        As for `rpart`. A group's rows share a fold, and an inner fold too.
    random_state : int, Generator or None
        Seeds the folds, and each model's own draws.
    **keywords
        The learner's others, such as `cp`, `alpha` or `ntree`.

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
    if learner is None:
        settings = merge_control(control, keywords)
    else:
        _check_learner(learner, prune)
        # The learner has defaults of its own, and checks its own keywords. Only `xval` is for here.
        shared = {name: keywords[name] for name in CONTROL_NAMES if name in keywords}
        settings = merge_control(control, shared)
    generator = read_generator(random_state)
    if type is not None:
        one_of("type", type, TYPES)
    asked_times = times_for_type(times, type)
    if prune is not None:
        one_of("prune", prune, ("1se", "min"))
    if isinstance(folds, str) and folds == "loo":
        folds = _LEAVE_ONE_OUT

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
        folds={"folds": folds, "xval": settings.xval},
    )
    inputs = replace(call.inputs, given={})
    if not callable(na_action):
        inputs.usable()  # A fault in the whole data is better named now, than from within a fold.
    held_out = _held_out_rows(inputs, call.folds["folds"], generator)
    if isinstance(random_state, int | np.integer):
        seed = int(random_state)
    else:
        seed = int(generator.integers(2**63))

    plan = _FoldPlan(
        inputs=inputs,
        # Bare columns learn nothing from the rows, so they need not be encoded again.
        frame=call.frame if inputs.design.encoder.terms else None,
        control=replace(settings, maxcompete=0, xval=call.folds["xval"] if prune else 0),
        prune=prune,
        type=type,
        times=asked_times,
        seed=seed,
    )
    if learner is not None:
        keywords |= {"control": control, "random_state": seed, "n_jobs": n_jobs, "progress": False}
        return _predict_with(partial(learner, **keywords), plan, call.frame, held_out, progress)

    tasks = [(plan, rows, fold == 0) for fold, rows in enumerate(held_out)]
    results = run_tasks(_predict_fold, tasks, inputs.design.x.size, n_jobs, progress)
    values = np.concatenate([each.values for each in results])
    first = results[0]
    return spread_over_data(
        first.description, values, first.type, np.concatenate(held_out), inputs.index, asked_times
    )


class _FoldPlan(NamedTuple):
    """How every fold's tree is grown, and what it is asked to predict."""

    inputs: FitInputs
    frame: pd.DataFrame | None  # the data, if the formula's terms must be learnt again
    control: Control
    prune: Literal["1se", "min"] | None
    type: str | None
    times: pd.Index | None
    seed: int  # of the inner folds, by which a tree is pruned


class _FoldPredictions(NamedTuple):
    """One fold's predictions, and how to read them."""

    values: np.ndarray  # for each held-out row
    type: str
    description: Description | None  # only from the first fold, since it may be large to send


def _check_learner(learner: Any, prune: str | None) -> None:
    """Refuse any function but our four, and `prune` for those that grow many trees.

    A learner is handed rows that are already encoded, so a wrapper's own `method`, `weights` or
    data would be ignored.
    """
    name = f"{learner.__module__}.{learner.__name__}" if isfunction(learner) else None
    if name not in _TREE_LEARNERS + _BAG_LEARNERS:
        raise TypeError(
            "learner must be the function rpart, ctree, forest or bagging itself, with its "
            f"arguments given to cross_predict; got {brief(learner)}"
        )
    if prune is not None and name in _BAG_LEARNERS:
        raise TypeError(f"prune is for rpart and ctree; got learner={learner.__name__}")


def _held_out_rows(
    inputs: FitInputs, folds: Any, generator: np.random.Generator
) -> list[np.ndarray]:
    """Draw the folds, and return the positions in the data of each one's rows."""
    rows = np.unique(inputs.rows)  # A row that `subset` repeats is predicted once.
    fold_of_row = replace(inputs, rows=rows).draw_folds("folds", folds, generator)
    if fold_of_row is None:
        raise ValueError(f"folds must give at least two folds; got {folds} for {len(rows)} rows")
    rows_by_fold = rows[np.argsort(fold_of_row, kind="stable")]
    fold_ends = np.bincount(fold_of_row).cumsum()
    return np.split(rows_by_fold, fold_ends[:-1])


def _inputs_without(plan: _FoldPlan, held_out: np.ndarray) -> FitInputs:
    """Return the inputs of a fit that learns nothing from the rows at the positions `held_out`."""
    is_kept = np.ones(len(plan.inputs.index), bool)
    is_kept[held_out] = False
    rows = plan.inputs.rows
    inputs = replace(plan.inputs, rows=rows[is_kept[rows]])
    if plan.frame is None:
        return inputs
    return replace(inputs, design=inputs.design.relearnt(plan.frame, is_kept))


def _predict_with(
    learner: Callable[..., Any],
    plan: _FoldPlan,
    frame: pd.DataFrame,
    held_out: list[np.ndarray],
    progress: bool | None,
) -> pd.Series | pd.DataFrame:
    """Call a learner without each fold in turn, and gather its predictions of that fold."""
    predictions = []
    with Progress(progress, len(held_out)) as bar:
        for rows in held_out:
            call = FitCall(_inputs_without(plan, rows), frame, {"xval": plan.control.xval})
            model = learner(call, frame)
            if plan.prune is not None:
                model = pruning.prune(model, plan.prune)
            type = plan.type or model.description.point_type
            predictions.append(model.predict(frame.take(rows), type, times=plan.times))
            bar.advance(1)
    by_position = pd.concat(predictions).set_axis(np.concatenate(held_out))
    return by_position.reindex(range(len(frame))).set_axis(frame.index)


def _predict_fold(
    plan: _FoldPlan, held_out: np.ndarray, is_first: bool, halt: np.ndarray
) -> _FoldPredictions:
    """Grow a tree without the rows at the positions `held_out`, and predict those rows."""
    inputs = _inputs_without(plan, held_out)
    held_out_x = inputs.design.x.take(held_out, axis=1)

    inputs = inputs.usable()
    inner_folds = inputs.draw_folds("xval", plan.control.xval, np.random.default_rng(plan.seed))
    fit = grow_fit(inputs, plan.control, inner_folds, 1, False, halt=halt)
    if plan.prune is not None:
        fit = pruning.prune(fit, plan.prune)

    asked_type = plan.type or fit.description.point_type
    type = read_type(fit.description, fit.tree.labels, asked_type, with_curves=True)
    values = row_values(fit, route(fit.tree, held_out_x), type, plan.times)
    return _FoldPredictions(values, type, fit.description if is_first else None)
