"""`bagging` and `forest`: trees on samples of the rows, averaged."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from .base.checks import one_of
from .base.types import ByRow, Data, FormulaLike, Seed
from .control import ControlArguments, ControlLike
from .ensemble.growing import grow_ensemble, train
from .ensemble.means_and_rates import find_label_kind
from .ensemble.settings import (
    Mtry,
    Settings,
    Shrinkage,
    bag_control,
    forest_settings,
    read_mtry,
    read_shrinkage,
    read_tree_count,
)
from .fit.arguments import NaAction, read_generator
from .fit.inputs import read_call
from .fitted import Bag, as_bag
from .formula.names import callers_namespace
from .methods.protocol import Method, MethodName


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
    survival time scale. Rates are scaled so that no split changes the events expected.
    Trees grow through joblib, and so on a cluster under `parallel_config`.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    nbagg : int
        The number of trees.
    weights, subset, na_action, method, parms, control, cost, n_jobs, progress, **control_arguments
        As for `rpart`, but `cp` and `maxcompete` default to 0, and no tree is cross-validated.
        An `rpart_control(...)` changes only the settings that it was given.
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
    limits = bag_control(control, control_arguments)
    n_trees = read_tree_count("nbagg", nbagg)
    generator = read_generator(random_state)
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
    label_kind = find_label_kind(training.bound)
    settings = Settings(limits, n_trees, mtry=len(training.x))
    return as_bag(
        grow_ensemble(inputs, training, label_kind, settings, generator, n_jobs, progress)
    )


def forest(
    formula: FormulaLike,
    data: Data,
    ntree: int | None = None,
    *,
    mtry: Mtry = None,
    shrinkage: Shrinkage = "auto",
    correction: bool = True,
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

    Each tree grows deep on 63.2% of the rows, drawn without replacement. Each node draws the
    predictors that it may split on, and its label is shrunk toward its ancestors'.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    ntree : int, optional
        The number of trees: 200, or 100 where as many again are grown as corrections.
    mtry : int, float or "sqrt", optional
        How many predictors each node draws: a count, a share (1.0 is all of them), or the square
        root of their number, rounded down. Surrogates come from those drawn. By default it is
        the square root, rounded up, for classes; a third for survival; half where corrections are
        grown; and otherwise two thirds. A node draws again if all that it drew are constant in it.
    shrinkage : float or "auto"
        A child's value is its parent's, plus the step between their labels divided by
        1 + shrinkage / (the parent's rows). "auto" takes the one of least out-of-bag loss: the
        Brier score for classes, the ranked probability score for ordered classes, and otherwise
        the method's `error`. Where there is no such loss it takes 0, which is no shrinkage.
    correction : bool
        Where labels are means, as in "anova", grow a second set of trees on the first's out-of-bag
        residuals. If they help out of bag, their mean is added to the prediction, which may then
        lie a little outside the response's range. A response of two values is never corrected.
    weights, subset, na_action, method, parms, cost, groups, counts, n_jobs, progress
        As for `bagging`.
    control, **control_arguments
        As for `rpart`, with other defaults: `cp` is -1, which keeps every split, and `maxcompete`
        is 0. Unless `minbucket` or `minsplit` is given, they are 5 and 10, or for survival 10 and
        20. Unless `maxdepth` is given, depth has no limit. If no predictor has a missing value,
        and `maxsurrogate` is not given, a node of 40 rows or more gets 2 and a smaller one none.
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
    strength = read_shrinkage(shrinkage)
    correction = one_of("correction", correction, (True, False))
    n_trees = None if ntree is None else read_tree_count("ntree", ntree)
    generator = read_generator(random_state)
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
    n_drawn = read_mtry(mtry, len(inputs.design.x))
    training = train(inputs)
    label_kind = find_label_kind(training.bound)
    settings = forest_settings(
        training,
        label_kind,
        control,
        control_arguments,
        n_trees=n_trees,
        mtry=n_drawn,
        shrinkage=strength,
        correction=correction,
    )
    return as_bag(
        grow_ensemble(inputs, training, label_kind, settings, generator, n_jobs, progress)
    )
