"""`bagging` and `forest`: trees on bootstrap samples, averaged."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from .base.checks import whole_number
from .base.types import ByRow, Data, FormulaLike, Seed
from .control import ControlArguments, ControlLike
from .ensemble.growing import grow_ensemble, train
from .ensemble.settings import (
    Mtry,
    Shrinkage,
    bag_control,
    default_mtry,
    forest_control,
    read_mtry,
    read_shrinkage,
)
from .fit.arguments import NaAction, read_generator
from .fit.inputs import read_call
from .fitted import Bag, as_bag
from .formula.names import callers_namespace
from .methods.protocol import Method, MethodName

_MOST_TREES = 10**6


def bagging(
    formula: FormulaLike,
    data: Data,
    nbagg: int = 100,
    *,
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
) -> Bag:
    """Grow trees on bootstrap samples, and average them. For prediction, prefer `forest`.

    A row drawn twice counts as two rows. `init` runs once, so all trees share the priors and the
    survival time scale. It runs through joblib, and so on a cluster under `parallel_config`.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    nbagg : int
        The number of trees.
    weights, subset, na_action, method, parms, control, cost, n_jobs, progress, **control_arguments
        As for `rpart`, but `cp` and `maxcompete` default to 0, and no tree is cross-validated.
    groups : str or sequence, optional
        A column's name, or a label for each row. A sample draws whole groups, so a tree is never
        judged on a patient whose other visits it has seen.
    counts : str or sequence, optional
        As for `rpart`: how many identical rows each row stands for.
    random_state : int, Generator or None
        Seeds the samples.

    Returns
    -------
    Bag

    Examples
    --------
    >>> from rpartpy import datasets
    >>> bag = bagging("Species ~ .", datasets.load("iris"), nbagg=25)
    >>> bag.oob_error < 0.1
    True
    """
    settings = bag_control(control, control_arguments)
    seeds = _draw_seeds("nbagg", nbagg, random_state)
    inputs = read_call(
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
    ).inputs.usable()
    training = train(inputs)
    ensemble = grow_ensemble(
        inputs,
        training,
        settings,
        seeds,
        mtry=len(training.x),
        shrinkage=0.0,
        n_jobs=n_jobs,
        progress=progress,
    )
    return as_bag(ensemble)


def forest(
    formula: FormulaLike,
    data: Data,
    ntree: int = 200,
    *,
    mtry: Mtry = None,
    shrinkage: Shrinkage = "auto",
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
) -> Bag:
    """Grow a random forest, with any method.

    It is a bag of deep trees in which each node draws the predictors that it may split on, and
    each node's value is shrunk toward its ancestors'.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    ntree : int
        The number of trees.
    mtry : int, float or "sqrt", optional
        How many predictors each node draws: a count, a share (1.0 is all of them), or the square
        root of their number, rounded down. Surrogates come from those drawn. By default it is
        the square root, rounded up, for classes; a third for survival; and otherwise two thirds.
        A node draws again if all that it drew are constant in it.
    shrinkage : float or "auto"
        A child's value is its parent's, plus the step between their labels divided by
        1 + shrinkage / (the parent's rows). "auto" takes the one of least out-of-bag loss: the
        Brier score for classes, the ranked probability score for ordered classes, and otherwise
        the method's `error`. Where there is no such loss it takes 0, which is no shrinkage.
    weights, subset, na_action, method, parms, cost, groups, counts, n_jobs, progress
        As for `bagging`.
    control, **control_arguments
        As for `rpart`, with other defaults: `cp` is -1, which keeps every split, and `maxcompete`
        is 0. `maxsurrogate` is 0 if no predictor has a missing value. Unless `minbucket` or
        `minsplit` is given, they are 1 and 2, or for survival 10 and 20. An `rpart_control(...)`
        changes only the settings that it was given.
    random_state : int, Generator or None
        Seeds the samples and the nodes' draws.

    Returns
    -------
    Bag

    Examples
    --------
    >>> from rpartpy import datasets
    >>> trees = forest("Species ~ .", datasets.load("iris"))
    >>> sorted(trees.importance().index[:2])
    ['Petal.Length', 'Petal.Width']
    """
    bag_control(control, control_arguments)  # The defaults need the data, but a mistake does not.
    strength, seeds = read_shrinkage(shrinkage), _draw_seeds("ntree", ntree, random_state)
    inputs = read_call(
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
    ).inputs.usable()
    drawn = read_mtry(mtry, len(inputs.design.x))
    training = train(inputs)
    ensemble = grow_ensemble(
        inputs,
        training,
        forest_control(control, control_arguments, training),
        seeds,
        mtry=drawn or default_mtry(training),
        shrinkage=strength,
        n_jobs=n_jobs,
        progress=progress,
    )
    return as_bag(ensemble)


def _draw_seeds(name: str, trees: int, random_state: Seed) -> np.ndarray:
    """A seed for each tree, from which its sample and its nodes' draws follow."""
    count = whole_number(name, trees, 1, _MOST_TREES)
    return read_generator(random_state).integers(2**63, size=count)
