"""What the training rows say of a fit: residuals, and held-out predictions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import float_array, one_of, require_all
from ..base.types import Data, Folds as FoldsLike, Seed
from ..columns.frames import as_frame
from ..engine.complexity import judging_points
from ..engine.held_out import find_stops, spread_labels
from ..engine.routing import route
from ..fit.arguments import read_counts, read_generator
from ..fit.fold_assignment import draw_folds, read_fold_labels
from ..fit.folds import Folds
from ..fit.inputs import TrainingRows
from ..fit.threads import start_workers, user_code_lock
from ..formula.namespace import callers_namespace
from ..methods.binding import plain_labels
from ..model.fit import Fit
from ..model.recall import training_rows


def residuals(
    fit: Fit,
    type: Literal["usual", "pearson", "deviance"] = "usual",
    *,
    data: Data | None = None,
    **arguments: Any,
) -> pd.Series | pd.DataFrame:
    """Each training row's residual.

    Parameters
    ----------
    fit : Rpart
    type : {"usual", "pearson", "deviance"}
        For anova and users' methods, all are the response less the label. For classes they are the
        loss, (1 - p) / p and -2 log p, where p is the probability of the true class. For rates they
        are observed less expected events, and the textbook Pearson and deviance residuals.
    data : DataFrame, optional
        The training data, for a restored model.
    **arguments
        With `data`: any of the fit's `weights`, `subset`, `groups`, `counts`, `na_action`,
        `method` or `parms` that the model does not keep.

    Returns
    -------
    Series, or DataFrame for a response of several columns
    """
    one_of("type", type, ("usual", "pearson", "deviance"))
    training = training_rows(fit, "residuals", data, callers_namespace(), **arguments)
    bound, labels = training.bound, plain_labels(fit.tree.labels)
    y = bound.y.codes + 1 if isinstance(bound.y, pd.Categorical) else bound.y
    y = y if bound.class_numbers is None else bound.class_numbers
    values = bound.reading(fit.tree.labels).style.residuals(
        y, labels[route(fit.tree, training.x)], bound.parms, type
    )
    if values.ndim == 2:
        names = fit.description.style.names
        return pd.DataFrame(
            values, training.index, names if len(names) == values.shape[1] else None
        )
    return pd.Series(values, training.index, name="residual")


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
    """Each row's held-out prediction at each of several complexities, as R's `xpred.rpart`.

    Parameters
    ----------
    fit : Rpart
    xval : int, str, sequence or splitter, optional
        As for `rpart_control`; new folds keep the fit's `groups` whole. By default the fit's own
        folds, or 10 if it had none. A restored model that cannot find its folds again asks.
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
    training = training_rows(fit, "xpred", data, callers_namespace(), **arguments)
    bound, encoder, cps = training.bound, fit.description.encoder, _read_cps(fit, cp)
    counts = arguments.get("counts", fit.description.arguments.get("counts"))
    folds = _read_folds(fit, training, xval, data, counts, read_generator(random_state))
    width = fit.tree.labels.shape[1] if return_all else 1
    values, order = np.empty((len(folds), len(cps), width)), np.argsort(-cps, kind="stable")
    with (
        user_code_lock(bound.method),
        start_workers(training, encoder, folds.max() + 1, n_jobs) as workers,
    ):
        control = replace(fit.control, cp=min(fit.control.cp, cps.min()))
        plan = Folds(training, encoder, control, folds, workers, with_full=False)
        for grown, scales, _ in plan.grow(progress):
            stops = find_stops(grown, cps[order], scales)
            spread_labels(
                stops.rows,
                stops.nodes,
                stops.firsts,
                stops.ends,
                order,
                np.ascontiguousarray(grown.tree.labels[:, :width]),
                values,
            )
    return values if width > 1 else pd.DataFrame(values[:, :, 0], training.index, cps, copy=False)


def _read_folds(
    fit: Fit,
    training: TrainingRows,
    xval: Any,
    data: Any,
    counts: Any,
    generator: np.random.Generator,
) -> np.ndarray:
    """The fit's own folds, or those asked for. Lost ones are never replaced unasked."""
    description = fit.description
    if xval is None and training.folds is not None:
        return training.folds
    had_folds = fit.control.xval and fit.grown_nodes is None and data is not None
    if xval is None and (had_folds or "xval" in description.forgotten):
        raise ValueError(
            "xpred needs the fit's folds, and cannot find them again: pass them as xval=, or "
            f"pass xval={fit.control.xval or 10} for new random folds"
        )
    xval = (fit.control.xval or 10) if xval is None else xval
    if isinstance(xval, str):
        labels = _column_of_folds(xval, data, counts)
    else:
        labels = read_fold_labels("xval", xval, pd.DataFrame(index=training.data_index))
    had_groups = "groups" in (*description.arguments, *description.forgotten)
    if had_groups and training.groups is None and not np.ndim(labels):
        raise ValueError("xpred needs the fit's groups to draw new folds: pass groups= and data=")
    bound = training.bound
    folds = draw_folds(
        "xval", labels, bound.positions, bound.y, bound.weights, training.groups, generator
    )
    if folds is None:
        raise ValueError(f"xval must give at least two folds; got {xval} for {len(bound.y)} rows")
    return folds


def _column_of_folds(name: str, data: Any, counts: Any) -> Any:
    """A label for each row that the data stands for."""
    if data is None:
        raise ValueError(f"xval names the column {name!r}, which a fit does not keep: pass data=")
    frame = as_frame(data, "data")
    labels = read_fold_labels("xval", name, frame)
    return labels if counts is None else labels.repeat(read_counts(counts, frame))


def _read_cps(fit: Fit, cp: Any) -> np.ndarray:
    if cp is None:
        points = judging_points(fit.table["CP"])
        points[0] = (1 + fit.table["CP"][0]) / 2
        return points
    cps = float_array("cp", cp).ravel()
    if not len(cps):
        raise ValueError("cp must hold at least one number; got none")
    require_all("cp", "finite", cps, np.isfinite(cps))
    return cps
