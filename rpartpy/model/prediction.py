"""Predictions, in the response's own terms."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, get_args, overload

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..base.types import Data
from ..columns.frames import Table, as_frame
from ..engine.routing import route
from ..engine.tree import Tree
from ..formula.syntax import name_of
from .description import Description
from .fit import Fit
from .new_rows import encode_new_rows
from .survival import (
    CURVE_TYPES,
    Times,
    numbers_as_times,
    predict_from_curves,
    times_for_type,
)

PredictionType = Literal["vector", "class", "prob", "matrix", "node", "survival", "median"]
TYPES = get_args(PredictionType)


class Combined(Protocol):
    """A bag, as the verbs that also take a single tree see it."""

    @property
    def trees(self) -> Sequence[Tree]: ...
    @property
    def predict(self) -> Callable[..., Any]: ...
    @property
    def importance(self) -> Callable[..., Any]: ...


@overload
def predict(
    fit: Fit | Combined,
    newdata: Data | None,
    type: Literal["vector", "class", "median"],
    *,
    times: Times | None = None,
    n_jobs: int | None = None,
) -> pd.Series: ...
@overload
def predict(
    fit: Fit | Combined,
    newdata: Data | None,
    type: Literal["prob", "matrix", "survival"],
    *,
    times: Times | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame: ...
@overload
def predict(
    fit: Fit | Combined,
    newdata: Data | None = None,
    type: PredictionType | None = None,
    *,
    times: Times | None = None,
    n_jobs: int | None = None,
) -> pd.Series | pd.DataFrame: ...
def predict(
    fit: Fit | Combined,
    newdata: Data | None = None,
    type: PredictionType | None = None,
    *,
    times: Times | None = None,
    n_jobs: int | None = None,
) -> pd.Series | pd.DataFrame:
    """Send rows down the tree.

    Parameters
    ----------
    fit : Rpart or Bag
    newdata : DataFrame, dict of columns, or anything with ``to_pandas()``, optional
        It needs the columns of the primary splits, and a surrogate's only if some row has to
        consult that. A dict of scalars is one row. By default, the rows of the fit.
    type : {"vector", "class", "prob", "matrix", "node", "survival", "median"}, optional
        The node's `yval` (for classes, their number); its class; its class probabilities; its
        whole label; or its number. The default is "prob" for method "class", "class" for the
        ordinal methods, "matrix" for a label of several named values, and otherwise "vector".
        A survival model also gives the chance of surviving past each of `times`, which is missing
        after the node's last follow-up unless it has reached 0; and the median time, which is
        missing if the curve never falls to a half.
    times : number or sequence, optional
        For type "survival", in the response's unit. Each becomes a column.
    n_jobs : int, optional
        Threads. By default, all cores when there are many rows.

    Returns
    -------
    Series or DataFrame
        Indexed like `newdata`.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> iris = datasets.load("iris")
    >>> rpart("Species ~ .", iris).predict(iris.loc[[0, 149]], type="class").tolist()
    ['setosa', 'virginica']
    """
    if not isinstance(fit, Fit):
        return fit.predict(newdata, type, times=times, n_jobs=n_jobs)
    description = fit.description
    chosen = read_type(description, fit.tree.labels, type, with_curves=True)
    asked = times_for_type(times, chosen)
    if newdata is None:
        training = fit.rows_in_memory("predict", "pass newdata=")
        ends, index = route(fit.tree, training.x), training.index
    else:
        table = Table(as_frame(newdata, "newdata"), "newdata")
        columns = encode_new_rows(description.encoder, [fit.tree], fit.router.variables, table)
        ends, index = fit.router.gather(columns, table.length, next, n_jobs), table.frame.index
    return label_rows(description, row_values(fit, ends, chosen, asked), chosen, index, asked)


def read_type(
    description: Description, labels: np.ndarray, type: str | None, with_curves: bool = False
) -> str:
    """The type of prediction asked for, or the method's default."""
    lacking = {"class": description.ylevels is None, "prob": description.shares(labels) is None}
    lacking |= dict.fromkeys(CURVE_TYPES, not with_curves or description.style.panel != "curve")
    if with_curves and type in CURVE_TYPES:
        return str(type)  # A model without curves says why when it is asked for them.
    if type is None:
        type = description.style.default_type
        is_several = description.point_type == "matrix"
        return description.point_type if is_several or lacking.get(type) else type
    try:
        return one_of("type", type, [choice for choice in TYPES if not lacking.get(choice)])
    except ValueError as error:
        if type not in ("class", "prob"):
            raise
        kind = "classes" if description.ylevels is None else "probabilities"
        advice = (
            'Fit with method="class": a response of numbers, even 0 and 1, gets "anova" by default.'
            if description.method_name == "anova"
            else "A method of your own can return ylevels, or probabilities=True, from its init."
        )
        lack = f"Method {description.method_name!r} gives no {kind}"
        raise ValueError(f"{error}. {lack}. {advice}") from None


def row_values(fit: Fit, ends: np.ndarray, type: str, times: pd.Index | None) -> np.ndarray:
    """The predictions for rows that end at these places in the tree."""
    if type in CURVE_TYPES:
        return predict_from_curves(fit, ends, type, times)
    return node_values(fit, type).take(ends, axis=0)


def node_values(fit: Fit, type: str) -> np.ndarray:
    return (
        fit.tree.nodes["number"]
        if type == "node"
        else select(fit.description, fit.tree.labels, type)
    )


def select(description: Description, labels: np.ndarray, type: str) -> Any:
    """The part of the labels that a type of prediction gives."""
    return (
        description.shares(labels)
        if type == "prob"
        else labels
        if type == "matrix"
        else labels[:, 0]
    )


def label_rows(
    description: Description,
    values: np.ndarray,
    type: str,
    index: pd.Index,
    times: pd.Index | None = None,
) -> Any:
    if type == "survival":
        return pd.DataFrame(values, index, times, copy=False)
    if type == "prob":
        return pd.DataFrame(values, index, description.ylevels, copy=False)
    if type == "matrix":
        return pd.DataFrame(values, index, description.label_names(values.shape[1]), copy=False)
    if type == "median":
        return pd.Series(numbers_as_times(values, description), index, name=type, copy=False)
    name = type if type == "node" else name_of(description.encoder.formula.response)
    if type == "vector" and description.ylevels is None and description.style.names:
        name = description.style.names[0]
    return pd.Series(
        description.classes(values) if type == "class" else values, index, name=name, copy=False
    )


def spread_over_data(
    description: Description,
    values: np.ndarray,
    type: str,
    positions: np.ndarray,
    index: pd.Index,
    times: pd.Index | None = None,
) -> Any:
    """Predictions for some rows, as a result for all: the others are missing."""
    is_whole = np.bincount(positions, minlength=len(index)).all()
    spread = np.full(
        (len(index), *values.shape[1:]),
        0 if is_whole else np.nan,
        values.dtype if is_whole else float,
    )
    spread[positions] = values
    return label_rows(description, spread, type, index, times)
