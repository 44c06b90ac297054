"""`residuals` and `xpred`: a fitted tree's diagnostics on its own training rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import float_array, one_of, require_all
from ..base.types import Data, Folds as FoldsLike, Seed
from ..columns.frames import as_frame
from ..engine.complexity import xval_thresholds
from ..engine.routing import route
from ..engine.xval import find_held_out_ends, spread_labels
from ..fit.arguments import read_counts, read_generator
from ..fit.batches import FoldTrees
from ..fit.folds import draw_folds, read_fold_labels
from ..fit.inputs import TrainingRows
from ..fit.threads import start_workers, user_code_lock
from ..formula.names import callers_namespace
from ..methods.plain import plain_labels
from ..model.model_argument import read_tree
from ..model.single_tree import Fit
from ..model.training_data import training_rows


def residuals(
    fit: Fit,
    type: Literal["usual", "pearson", "deviance"] = "usual",
    *,
    data: Data | None = None,
    **arguments: Any,
) -> pd.Series | pd.DataFrame:
    """Compute each training row's residual.

    Parameters
    ----------
    fit : Rpart
    type : {"usual", "pearson", "deviance"}
        For anova and users' methods, all are the response less the label. For classes they are the
        loss, (1 - p) / p and -2 log p, where p is the probability of the true class. For rates they
        are observed less expected events, and the textbook Pearson and deviance residuals. A
        method whose labels are no estimates of the response, such as coefficients, is refused.
    data : DataFrame, optional
        The training data, for a restored model.
    **arguments
        With `data`: any of the fit's `weights`, `subset`, `groups`, `counts`, `na_action`,
        `method` or `parms` that the model does not keep.

    Returns
    -------
    Series, or DataFrame for a response of several columns
    """
    fit = read_tree(fit, "residuals")
    one_of("type", type, ("usual", "pearson", "deviance"))
    training = training_rows(fit, "residuals", data, callers_namespace(), **arguments)
    bound = training.bound
    if bound.class_numbers is not None:
        y = bound.class_numbers
    elif isinstance(bound.y, pd.Categorical):
        y = bound.y.codes + 1
    else:
        y = bound.y
    row_labels = plain_labels(fit.tree.labels)[route(fit.tree, training.x)]
    style = bound.reading(fit.tree.labels).style
    if not style.has_own_residuals:
        with user_code_lock(bound.method):
            is_estimate = bound.estimates_response(fit.tree.labels)
        if not is_estimate:
            raise ValueError(
                "residuals need labels that estimate the response: they have as many values as it "
                "has columns, and the method's error is 0 where the two are equal. For other "
                'labels, work out the residuals from predict(type="matrix").'
            )
    values = style.residuals(y, row_labels, bound.parms, type)

    if values.ndim == 1:
        return pd.Series(values, training.index, name="residual")
    names = fit.description.style.names
    return pd.DataFrame(values, training.index, names if len(names) == values.shape[1] else None)


def xpred(
    fit: Fit,
    xval: FoldsLike | None = None,
    cp: float | Iterable[float] | None = None,
    return_all: bool = False,
    *,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    data: Data | None = None,
    **arguments: Any,
) -> pd.DataFrame | np.ndarray:
    """Predict each held-out row at each of several complexities, as R's `xpred.rpart` does.

    Parameters
    ----------
    fit : Rpart
    xval : int, str, sequence or splitter, optional
        As for `rpart_control`; new folds keep the fit's `groups` whole. By default the fit's own
        folds, or 10 if it had none. A restored model that has lost its folds needs `xval`.
    cp : float or sequence, optional
        In any order. By default, one within each row's interval of the cp table.
    return_all : bool
        Give each label whole, and not only its first value.
    random_state, n_jobs, progress
        As for `rpart`.
    data, **arguments
        As for `residuals`.

    Returns
    -------
    DataFrame or numpy.ndarray
        A row for each row used and a column for each `cp`; classes are given by number. With
        `return_all` and labels of several values, an array of (rows, cps, values).
    """
    fit = read_tree(fit, "xpred")
    training = training_rows(fit, "xpred", data, callers_namespace(), **arguments)
    cps = _read_cps(fit, cp)
    counts = arguments.get("counts", fit.description.arguments.get("counts"))
    generator = read_generator(random_state)
    if xval is None and training.folds is not None:
        folds = training.folds
    else:
        folds = _draw_new_folds(fit, training, xval, data, counts, generator)

    width = fit.tree.labels.shape[1] if return_all else 1
    values = _held_out_labels(fit, training, folds, cps, width, n_jobs, progress)
    if width > 1:
        return values
    return pd.DataFrame(values[:, :, 0], training.index, cps, copy=False)


def _held_out_labels(
    fit: Fit,
    training: TrainingRows,
    folds: np.ndarray,
    cps: np.ndarray,
    width: int,
    n_jobs: int | None,
    progress: bool | None,
) -> np.ndarray:
    """Grow each fold's tree, and find the label that it gives each held-out row at each cp.

    Returns (row, cp, the label's first `width` values).
    """
    encoder = fit.description.encoder
    control = replace(fit.control, cp=min(fit.control.cp, cps.min()))
    alpha = fit.description.alpha
    descending = np.argsort(-cps, kind="stable")
    values = np.empty((len(folds), len(cps), width))
    with (
        user_code_lock(training.bound.method),
        start_workers(training, encoder, folds.max() + 1, n_jobs) as workers,
    ):
        plan = FoldTrees(training, encoder, control, folds, workers, with_full=False, alpha=alpha)
        for grown, scales, _ in plan.grow(progress):
            held_out = find_held_out_ends(grown, cps[descending], scales)
            labels = np.ascontiguousarray(grown.tree.labels[:, :width])
            spread_labels(held_out, labels, descending, values)
    return values


def _draw_new_folds(
    fit: Fit,
    training: TrainingRows,
    xval: Any,
    data: Any,
    counts: Any,
    generator: np.random.Generator,
) -> np.ndarray:
    """Return each training row's fold, as `xval` asks. Lost folds are never replaced unasked."""
    description = fit.description
    if xval is None:
        xval = fit.control.xval or 10
        had_folds = fit.control.xval and fit.grown_nodes is None and data is not None
        if had_folds or "xval" in description.forgotten:
            raise ValueError(
                "xpred needs the fit's folds, and cannot find them again: pass them as xval=, or "
                f"pass xval={xval} for new random folds"
            )

    # Either a number of folds, or a fold's label for each row.
    if isinstance(xval, str):
        asked = _read_fold_column(xval, data, counts)
    else:
        asked = read_fold_labels("xval", xval, pd.DataFrame(index=training.data_index))
    had_groups = "groups" in description.arguments or "groups" in description.forgotten
    if had_groups and training.groups is None and np.ndim(asked) == 0:
        raise ValueError("xpred needs the fit's groups to draw new folds: pass groups= and data=")

    bound = training.bound
    folds = draw_folds(
        "xval", asked, bound.positions, bound.y, bound.weights, training.groups, generator
    )
    if folds is None:
        raise ValueError(f"xval must give at least two folds; got {xval} for {len(bound.y)} rows")
    return folds


def _read_fold_column(name: str, data: Any, counts: Any) -> Any:
    """Read folds' labels from a column of the data, and repeat each as often as `counts` says."""
    if data is None:
        raise ValueError(f"xval names the column {name!r}, which a fit does not keep: pass data=")
    frame = as_frame(data, "data")
    labels = read_fold_labels("xval", name, frame)
    if counts is None:
        return labels
    return labels.repeat(read_counts(counts, frame))


def _read_cps(fit: Fit, cp: Any) -> np.ndarray:
    """Check the complexities asked for. The default is one within each interval of the cp table."""
    if cp is None:
        cps = xval_thresholds(fit.table["CP"])
        cps[0] = (1 + fit.table["CP"][0]) / 2  # as in R
        return cps
    cps = float_array("cp", cp).ravel()
    if not len(cps):
        raise ValueError("cp must hold at least one number; got none")
    require_all("cp", "finite", cps, np.isfinite(cps))
    return cps
