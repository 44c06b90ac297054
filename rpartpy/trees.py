"""`rpart`: one tree, and its cross-validated table of subtrees."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from .base.types import ByRow, Data, FormulaLike, Seed
from .control import ControlArguments, ControlLike, merge_control
from .fit.arguments import NaAction, read_seed
from .fit.inputs import read_call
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
        R's names, such as "na.omit", work too.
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
    seed = read_seed(random_state)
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
    inputs = call.inputs.usable()
    folds = inputs.draw_folds("xval", call.folds["xval"], seed)
    if folds is not None and not isinstance(settings.xval, int):
        # A model's settings hold the number of folds, never a label for each row.
        settings = replace(settings, xval=int(folds.max()) + 1)
    elif isinstance(random_state, int | np.integer):
        # With its seed, a restored model can draw the same folds again.
        inputs.given["random_state"] = seed
    return as_rpart(grow_fit(inputs, settings, folds, n_jobs, progress))
