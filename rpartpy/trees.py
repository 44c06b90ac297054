"""`rpart` and `ctree`: one tree, whose size is chosen by pruning or by tests."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from .base.checks import warn
from .base.types import ByRow, Data, FormulaLike, Seed
from .control import Control, ControlArguments, ControlLike, merge_control, read_alpha
from .fit.arguments import NaAction, read_seed
from .fit.inputs import FitCall, FitInputs, read_call
from .fitted import Rpart, as_rpart
from .formula.names import callers_namespace
from .methods.protocol import Method, MethodName
from .model.growing import grow_fit


def rpart(
    formula: FormulaLike,
    data: Data,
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
) -> Rpart:
    """Grow a tree, as R's `rpart` does.

    Parameters
    ----------
    formula : str or patsy.ModelDesc
        As in R: ``"y ~ x + log(z)"``, ``"y ~ . - id"``, ``"Surv(time, status) ~ ."``.
    data : DataFrame, dict of columns, or anything with ``to_pandas()``
        It is never modified.
    weights : str or sequence, optional
        A column's name, an expression as in a formula, or a weight for each row. A Series is
        aligned by its index. A row is still one row to `minsplit` and to the folds, whatever it
        weighs, so for the frequencies of a contingency table use `counts`.
    subset : str, boolean mask or row positions, optional
        The rows to use. Text is a condition, written as in a formula.
    na_action : {None, "omit", "fail"} or callable
        By default a row is dropped only if it lacks the response or every predictor. "omit" drops
        every row with a gap, and "fail" raises an error; R's "na.omit" and "na.fail" work too.
        A function gets a frame of the response and the terms, indexed by position, and returns
        the rows to keep; it may fill gaps.
    method : str, Method or dict, optional
        "anova", "class", "poisson", "exp", "twoing", "ordinal", "generalized_gini", or your own.
        By default: "class" for a categorical or text response, "exp" for ``Surv``, "poisson" for
        ``cbind``, and otherwise "anova".
    parms : dict, optional
        For "class": ``prior``, ``loss`` (rows are the truth), ``split`` ("gini" or "information"),
        and ``risk`` ("cost" or "brier"). For "poisson" and "exp": ``shrink``, and ``method``
        ("deviance" or "sqrt"). For the ordinal methods: ``risk`` ("cost", "misclassification" or
        "rps"), and for "generalized_gini" also ``loss``. "brier" and "rps" prune by a score of the
        probabilities, and so keep splits that leave the predicted class as it was.
    control : Control or dict, optional
        See `rpart_control`.
    cost : sequence or dict, optional
        Each predictor's cost, which divides the improvement of its splits.
    groups : str or sequence, optional
        A column's name, or a label for each row. The rows of a group, such as one patient's
        visits, share a fold.
    counts : str or sequence, optional
        A column's name, or how many identical rows each row stands for. Every result is that of
        the frame with its rows repeated, which may have at most 20 million rows and 200 million
        cells.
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
    settings = merge_control(control, control_arguments)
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
        folds={"xval": settings.xval},
    )
    return _grow(call, call.inputs.usable(), settings, random_state, n_jobs, progress)


def ctree(
    formula: FormulaLike,
    data: Data,
    *,
    alpha: float = 0.05,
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
) -> Rpart:
    """Grow a conditional inference tree, in which a test chooses each split's predictor.

    Each node tests whether the response is independent of each predictor, and adjusts the p-values
    for the number of tests (Hothorn, Hornik and Zeileis, 2006). The predictor of least p-value is
    split if that is at most `alpha`, at the best cut by the method's own criterion. If it has no
    allowed cut, the next is tried. The test of a number looks for a trend, and can miss a U shape.

    Parameters
    ----------
    formula, data
        As for `rpart`.
    alpha : float
        The greatest adjusted p-value at which a node is split.
    weights : str or sequence, optional
        Sampling weights, given as for `rpart`. Their scale changes nothing. For frequencies, use
        `counts`.
    method : str, Method or dict, optional
        As for `rpart`, so an ordered response needs "ordinal" to be tested by its ranks. A method
        of your own needs `scores`, which one from `Method.from_scores` has.
    control, **control_arguments
        As for `rpart`, but `cp` defaults to -1, which keeps every split, and `xval` to 0. An
        `rpart_control(...)` changes only the settings that it was given. Only the chosen
        predictor is searched, so splits have no competitors.
    cost : sequence or dict, optional
        It divides `improve`, as in `rpart`, but has no say in the test.
    groups
        Refused, since the test takes rows to be independent.
    subset, na_action, parms, counts, random_state, n_jobs, progress
        As for `rpart`.

    Returns
    -------
    Rpart
        Its `frame` has `p_value`: that of each split or, for a leaf, of its best predictor.

    Notes
    -----
    The response is tested by its value under "anova", by an indicator of each class under "class",
    and by its rank under the ordinal methods. For rates and survival, it is a row's events less
    those expected at the node's rate.

    A numeric predictor is tested by its value, which must be finite; an ordered factor by its rank;
    and any other factor by an indicator of each level. Each test uses the rows that have its
    predictor. Among m tests, a p-value of p is adjusted to 1 - (1 - p)^m. It is reported for the
    predictor that was split, where R's partykit reports the least, even if that had no allowed cut.

    Examples
    --------
    >>> from rpartpy import datasets
    >>> fit = ctree("Kyphosis ~ .", datasets.load("kyphosis"))
    >>> fit.frame[["var", "n", "p_value", "reason"]].round(4)
    ... # doctest: +NORMALIZE_WHITESPACE
             var   n  p_value           reason
    node
    1      Start  81   0.0002
    2     <leaf>  62   0.1991  not significant
    3     <leaf>  19      NaN     too few rows
    """
    settings = merge_control(control, control_arguments, cp=-1, xval=0, maxcompete=0)
    alpha = read_alpha(alpha)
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
        folds={"xval": settings.xval},
    )
    inputs = replace(call.inputs, alpha=alpha).usable()
    _check_testable(inputs)
    return _grow(call, inputs, settings, random_state, n_jobs, progress)


def _check_testable(inputs: FitInputs) -> None:
    """Refuse inputs for which the test would be wrong, and warn of costs, which it ignores."""
    if inputs.groups is not None:
        raise ValueError(
            "ctree takes no groups, since its test takes rows to be independent. Use rpart, which "
            "keeps each group in one fold, or summarise each group in one row."
        )
    has_infinity = np.isinf(inputs.design.x).take(inputs.rows, axis=1).any(axis=1)
    if has_infinity.any():
        name = inputs.design.encoder.names[has_infinity.argmax()]
        raise ValueError(
            f"the predictor {name!r} must be finite or missing, since ctree tests it by its "
            "values; got infinity. For the logarithm of a count, try log(x + 1)."
        )
    if np.ptp(inputs.costs):
        warn("cost does not change a ctree, whose predictors are chosen by their p-values alone")


def _grow(
    call: FitCall,
    inputs: FitInputs,
    settings: Control,
    random_state: Seed,
    n_jobs: int | None,
    progress: bool | None,
) -> Rpart:
    """Draw the folds that the call asks for, and grow the tree on its usable `inputs`."""
    seed = read_seed(random_state)
    folds = inputs.draw_folds("xval", call.folds["xval"], seed)
    if folds is not None and not isinstance(settings.xval, int):
        # A model's settings hold the number of folds, never a label for each row.
        settings = replace(settings, xval=int(folds.max()) + 1)
    elif isinstance(random_state, int | np.integer):
        # With its seed, a restored model can draw the same folds again.
        inputs.given["random_state"] = seed
    return as_rpart(grow_fit(inputs, settings, folds, n_jobs, progress))
