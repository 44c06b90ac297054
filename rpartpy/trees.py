"""`rpart`: one tree, and its cross-validated table of subtrees."""

from typing import Any

from .control import merge_control
from .fit.arguments import read_folds, read_generator
from .fit.inputs import read_inputs
from .fitted import Rpart
from .formula.design import build_design
from .formula.frames import as_frame
from .formula.namespace import callers_namespace
from .model.fitting import grow_fit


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
    inputs = read_inputs(
        design, frame, namespace, weights, subset, na_action, method, parms, cost
    ).usable()
    folds = read_folds("xval", control.xval, frame.index, inputs.rows, generator)
    recalled = {"weights": weights, "subset": subset, "na_action": na_action}
    fit = grow_fit(inputs, control, folds, n_jobs, progress, recalled=recalled)
    return Rpart(fit.description, fit.tree, fit.table, fit.training)
