"""`predict`: from the node where each row ends to a labelled pandas result."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, get_args, overload

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..base.types import Data
from ..columns.frames import Table, as_frame
from ..engine.routing import route
from ..engine.tree import Tree
from ..formula.names import callers_namespace
from ..formula.terms import name_of
from .description import Description
from .model_argument import read_model
from .new_rows import encode_new_rows
from .quantiles import Probs, leaf_quantiles, read_probs, refuse_quantile_arguments
from .single_tree import Fit
from .survival import (
    CURVE_TYPES,
    Times,
    numbers_as_times,
    predict_from_curves,
    times_for_type,
)
from .training_data import OfferedData, find_training_rows

PredictionType = Literal[
    "vector", "class", "prob", "matrix", "node", "survival", "median", "quantile"
]
TYPES = get_args(PredictionType)


class Combined(Protocol):
    """A bag, as the verbs that also take a single tree see it."""

    @property
    def trees(self) -> Sequence[Tree]: ...
    @property
    def predict(self) -> Callable[..., Any]: ...
    @property
    def quantiles_for(self) -> Callable[..., pd.DataFrame]: ...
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
    type: Literal["prob", "matrix", "survival", "quantile"],
    *,
    times: Times | None = None,
    probs: Probs | None = None,
    data: Data | None = None,
    n_jobs: int | None = None,
    **arguments: Any,
) -> pd.DataFrame: ...
@overload
def predict(
    fit: Fit | Combined,
    newdata: Data | None = None,
    type: PredictionType | None = None,
    *,
    times: Times | None = None,
    probs: Probs | None = None,
    data: Data | None = None,
    n_jobs: int | None = None,
    **arguments: Any,
) -> pd.Series | pd.DataFrame: ...
def predict(
    fit: Fit | Combined,
    newdata: Data | None = None,
    type: PredictionType | None = None,
    *,
    times: Times | None = None,
    probs: Probs | None = None,
    data: Data | None = None,
    n_jobs: int | None = None,
    **arguments: Any,
) -> pd.Series | pd.DataFrame:
    """Predict each row's class, probabilities, value, node, survival or quantiles.

    Parameters
    ----------
    fit : Rpart or Bag
    newdata : DataFrame, dict of columns, or anything with ``to_pandas()``, optional
        It needs the columns of the primary splits. A surrogate's column is needed only if some row
        uses it. A dict of scalars is one row. By default, the rows of the fit.
    type : {"vector", "class", "prob", "matrix", "node", "survival", "median", "quantile"}, optional
        What to give for each row:

        - "vector": the node's `yval`. For classes, that is the class's number.
        - "class", "prob": the node's class, or its class probabilities.
        - "matrix": its whole label.
        - "node": its number.
        - "survival": the chance of surviving past each of `times`. It is missing after the node's
          last follow-up, unless it has reached 0.
        - "median": the median survival time. It is missing if the curve never falls to a half.
        - "quantile": quantiles of a numeric response among the node's training rows. A bag weighs
          the training rows by its `forest_weights`.

        The default is "prob" for method "class", "class" for the ordinal methods, "matrix" for a
        label of several named values, and otherwise "vector".
    times : number or sequence, optional
        For type "survival", in the response's unit. Each becomes a column.
    probs : number or sequence, optional
        For type "quantile": by default 0.05, 0.5 and 0.95. Each becomes a column, which holds the
        least response at which the rows' weight reaches that share.
    data : DataFrame, optional
        For type "quantile": the training data, which a restored model needs.
    n_jobs : int, optional
        Threads. By default, all cores when there are many rows.
    **arguments
        With `data`, as for `residuals`.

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
    fit = read_model(fit, "predict")
    if type == "quantile":
        offered = OfferedData(data, callers_namespace(), arguments)
        if isinstance(fit, Fit):
            return _tree_quantiles(fit, newdata, read_probs(probs, times), offered, n_jobs)
        return fit.quantiles_for(newdata, read_probs(probs, times), offered, n_jobs)
    refuse_quantile_arguments(type, arguments, probs=probs, data=data)
    if not isinstance(fit, Fit):
        return fit.predict(newdata, type, times=times, n_jobs=n_jobs)
    description = fit.description
    chosen = read_type(description, fit.tree.labels, type, with_curves=True)
    asked = times_for_type(times, chosen)
    ends, index = _find_ends(fit, newdata, n_jobs)
    values = row_values(fit, ends, chosen, asked)
    return label_rows(description, values, chosen, index, asked)


def _find_ends(fit: Fit, newdata: Data | None, n_jobs: int | None) -> tuple[np.ndarray, pd.Index]:
    """Return the place of the node where each row ends, and the rows' labels."""
    if newdata is None:
        training = fit.rows_in_memory("predict", "pass newdata=")
        return route(fit.tree, training.x), training.index
    table = Table(as_frame(newdata, "newdata"), "newdata")
    columns = encode_new_rows(fit.description.encoder, [fit.tree], fit.router.variables, table)
    ends = fit.router.gather(columns, table.length, next, n_jobs)  # of the only tree
    return ends, table.frame.index


def _tree_quantiles(
    fit: Fit, newdata: Data | None, probs: pd.Index, offered: OfferedData, n_jobs: int | None
) -> pd.DataFrame:
    training = find_training_rows(fit, 'type="quantile"', offered)
    if newdata is None:
        ends = route(fit.tree, training.x)
        index = training.index
    else:
        ends, index = _find_ends(fit, newdata, n_jobs)
    return pd.DataFrame(leaf_quantiles(fit, training, ends, probs), index, probs, copy=False)


def read_type(
    description: Description, labels: np.ndarray, type: str | None, with_curves: bool = False
) -> str:
    """Check the type of prediction asked for, or choose the method's default for None.

    `with_curves` says whether the caller can predict from survival curves. Quantiles come
    from the training rows and not from nodes, so a caller that gives them does so before this.
    """
    if with_curves and type in CURVE_TYPES:
        return str(type)  # A model without curves says why when it is asked for them.
    lacking = {"quantile"}
    if description.ylevels is None:
        lacking.add("class")
    if description.shares(labels) is None:
        lacking.add("prob")
    if not (with_curves and description.is_survival):
        lacking.update(CURVE_TYPES)

    if type is None:
        default = description.style.default_type
        if description.point_type == "matrix" or default in lacking:
            return description.point_type
        return default
    try:
        return one_of("type", type, [choice for choice in TYPES if choice not in lacking])
    except ValueError as error:
        if type in ("class", "prob"):
            raise ValueError(f"{error}. {_advice_on_classes(description)}") from None
        if str(type).startswith("quant"):
            raise ValueError(f'{error}. For quantiles, use predict(type="quantile").') from None
        raise


def _advice_on_classes(description: Description) -> str:
    """Say why a model gives no classes, or no probabilities, and how to get them."""
    lack = "classes" if description.ylevels is None else "probabilities"
    if description.method_name == "anova":
        advice = (
            'Fit with method="class": a response of numbers, even 0 and 1, gets "anova" by default.'
        )
    else:
        advice = "A method of your own can return ylevels, or probabilities=True, from its init."
    return f"Method {description.method_name!r} gives no {lack}. {advice}"


def row_values(fit: Fit, ends: np.ndarray, type: str, times: pd.Index | None) -> np.ndarray:
    """Return the predictions, as numbers, for rows that end at these places in the tree."""
    if type in CURVE_TYPES:
        return predict_from_curves(fit, ends, type, times)
    return node_values(fit, type).take(ends, axis=0)


def node_values(fit: Fit, type: str) -> np.ndarray:
    """Return each node's prediction of a type that needs no curves. A class is its number."""
    labels = fit.tree.labels
    if type == "node":
        return fit.tree.nodes["number"]
    if type == "matrix":
        return labels
    if type == "prob":
        shares = fit.description.shares(labels)
        assert shares is not None
        return shares
    return labels[:, 0]


def label_rows(
    description: Description,
    values: np.ndarray,
    type: str,
    index: pd.Index,
    times: pd.Index | None = None,
) -> Any:
    """Wrap the numbers of `row_values`, without copying them, in a named Series or DataFrame."""
    if type == "survival":
        return pd.DataFrame(values, index, times, copy=False)
    if type == "prob":
        return pd.DataFrame(values, index, description.ylevels, copy=False)
    if type == "matrix":
        return pd.DataFrame(values, index, description.label_names(values.shape[1]), copy=False)
    if type == "median":
        return pd.Series(numbers_as_times(values, description), index, name=type, copy=False)
    if type == "node":
        return pd.Series(values, index, name=type, copy=False)
    name = name_of(description.encoder.formula.response)
    if type == "class":
        return pd.Series(description.classes(values), index, name=name, copy=False)
    if description.ylevels is None and description.style.names:
        name = description.style.names[0]
    return pd.Series(values, index, name=name, copy=False)


def spread_over_data(
    description: Description,
    values: np.ndarray,
    type: str,
    positions: np.ndarray,
    index: pd.Index,
    times: pd.Index | None = None,
) -> Any:
    """As `label_rows`, for values of only the rows at `positions`. The others are missing."""
    shape = (len(index), *values.shape[1:])
    covers_all_rows = np.bincount(positions, minlength=len(index)).all()
    spread = np.empty(shape, values.dtype) if covers_all_rows else np.full(shape, np.nan)
    spread[positions] = values
    return label_rows(description, spread, type, index, times)
