"""`rpart`: one tree, and its cross-validated table of subtrees."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from .arguments import read_folds, read_generator
from .control import Control, merge_control
from .description import describe_model
from .engine.complexity import tabulate
from .engine.held_out import Stops, add_losses, find_stops, judging_points
from .engine.tree import Tree
from .engine.workers import Workers
from .fitted import Rpart
from .formula.design import build_design
from .formula.frames import as_frame
from .growing import Folds
from .methods.learner import Learner
from .threads import start_workers, turn_for
from .training import Study, callers_namespace, read_study

_ROUNDING = 1e-13


def rpart(
    formula: str,
    data: Any,
    *,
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
) -> Rpart:
    """Grow a tree, as R's `rpart` does.

    Parameters
    ----------
    formula : str
        As in R: ``"y ~ x + log(z)"``, ``"y ~ . - id"``, ``"Surv(time, status) ~ ."``.
    data : DataFrame, dict of columns, or anything with ``to_pandas()``
        It is never modified.
    weights : str or sequence, optional
        A column's name, or a weight for each row. A Series is aligned by its index.
    subset : boolean mask, query string or row positions, optional
        The rows to use.
    na_action : {None, "omit", "fail"} or callable
        By default a row is dropped only if it lacks the response or every predictor. A function
        gets a frame of the response and the terms, indexed by position, and returns the rows to
        keep; it may fill gaps.
    method : str, Method or dict, optional
        "anova", "class", "poisson", "exp", "twoing", "ordinal", "generalized_gini", or your own.
        By default: "class" for a categorical or text response, "exp" for ``Surv``, "poisson" for
        ``cbind``, and otherwise "anova".
    parms : dict, optional
        For "class": ``prior``, ``loss`` (rows are the truth), and ``split`` ("gini" or
        "information"). For "poisson" and "exp": ``shrink``, and ``method`` ("deviance" or "sqrt").
        For the ordinal methods: ``risk`` ("cost" or "misclassification"), and for
        "generalized_gini" also ``loss``.
    control : Control or dict, optional
        See `rpart_control`.
    cost : sequence or dict, optional
        Each predictor's cost, which divides the improvement of its splits.
    random_state : int, Generator or None
        Seeds the folds.
    n_jobs : int, optional
        Threads. By default, all cores when the job is large. It never changes a result.
    progress : bool, optional
        By default a bar shows after two seconds, on a terminal or in a notebook.
    **control_arguments
        Arguments of `rpart_control`. They win over `control`.

    Returns
    -------
    Rpart

    Examples
    --------
    >>> from rpartpy import datasets
    >>> print(rpart("Mileage ~ Weight", datasets.load("car.test.frame"), cp=0.2))
    ... # doctest: +NORMALIZE_WHITESPACE
    n= 60
    <BLANKLINE>
    node), split, n, deviance, yval
          * denotes terminal node
    <BLANKLINE>
    1) root 60 1354.5830 24.58333
      2) Weight>=2567.5 45  361.2000 22.46667 *
      3) Weight< 2567.5 15  186.9333 30.93333 *
    """
    namespace, frame = callers_namespace(), as_frame(data, "data")
    control, generator = merge_control(control, control_arguments), read_generator(random_state)
    design = build_design(formula, frame, namespace)
    study = read_study(
        design, frame, namespace, weights, subset, na_action, method, parms, cost
    ).usable()
    folds = read_folds("xval", control.xval, frame.index, study.rows, generator)
    recalled = {"weights": weights, "subset": subset, "na_action": na_action}
    return fit_study(study, control, folds, n_jobs, progress, recalled=recalled)


def fit_study(
    study: Study,
    control: Control,
    folds: np.ndarray | None,
    n_jobs: int | None,
    progress: bool | None,
    recalled: dict[str, Any] | None = None,
    halt: np.ndarray | None = None,
) -> Rpart:
    """`halt` is given by a caller that has threads of its own, and handles Ctrl-C."""
    encoder, folds_grown = study.design.encoder, folds if study.method.error else None
    trees = 1 if folds_grown is None else folds_grown.max() + 2
    with turn_for(study.method):
        training = replace(study.train(), folds=folds)
        with (
            start_workers(training, encoder, trees, n_jobs)
            if halt is None
            else Workers(0, halt) as workers
        ):
            plan = Folds(training, encoder, control, folds_grown, workers, with_full=True)
            tree, table = _grow(plan, control.cp, progress)
    description = describe_model(
        study, training.learner.reading(tree.labels), control, recalled or {}
    )
    return Rpart(description, tree, table, training)


def _grow(plan: Folds, cp: float, progress: bool | None) -> tuple[Tree, dict[str, np.ndarray]]:
    """The full tree comes first, since its table says where to judge the others."""
    batches = plan.grow(cp, progress)
    first = next(batches)
    tree = first[0].tree.subtree(first[0].is_split)
    subtrees = tabulate(tree, cp)
    table = {"CP": subtrees.cp, "nsplit": subtrees.nsplit, "rel error": subtrees.rel_error}
    points, sums = judging_points(subtrees.cp), np.zeros((len(subtrees.cp), 2))
    # Losses are scaled so that their squares cannot overflow; by a power of two, which is exact.
    unit = 2.0 ** math.frexp(plan.root_risk)[1]
    for grove, scales, parms in chain([first], batches):
        if len(grove.guests.rows) and plan.root_risk:
            stops = find_stops(grove, points, scales)
            losses = _held_out_losses(plan.learner, stops, grove.tree.labels, parms)
            add_losses(stops, losses / unit, plan.learner.weights, sums)
    if len(plan.omitted) > 1:
        with np.errstate(invalid="ignore"):
            squares = sums[:, 1] - sums[:, 0] ** 2 / plan.learner.weights.sum()
        root = plan.root_risk / unit
        squares[squares < _ROUNDING * sums[:, 1]] = 0
        table["xerror"] = sums[:, 0] / root if root else np.ones(1)
        table["xstd"] = np.sqrt(np.where(np.isnan(squares), np.inf, squares)) / (root or 1)
    return tree, table


def _held_out_losses(
    learner: Learner, stops: Stops, labels: np.ndarray, parms: Sequence[Any]
) -> np.ndarray:
    if learner.method.refit is None:
        return learner.losses(stops.rows, stops.nodes, labels, learner.parms)
    edges = np.searchsorted(stops.trees, np.arange(len(parms) + 1))
    losses = np.empty(len(stops.rows))
    for own, part in zip(parms, map(slice, edges, edges[1:])):
        if part.stop > part.start:
            losses[part] = learner.losses(stops.rows[part], stops.nodes[part], labels, own)
    return losses
