"""The `weights` and `subset` arguments, which may be expressions on the data's columns.

An expression may name the caller's variables in `namespace`. Without one it can run no Python,
which is how text from a model file is read.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, require_all
from ..columns.frames import Table
from ..columns.values import array_of, as_floats, kind_of, plain
from ..formula.queries import run_query
from ..formula.tokens import Text
from ..formula.vectors import numbers
from .arguments import by_row


def read_weights(
    weights: Any, frame: pd.DataFrame, namespace: Mapping[str, Any] | None = None
) -> np.ndarray:
    """Unchecked, because only the rows that are used need a proper weight."""
    if weights is None:
        return np.ones(len(frame))
    if isinstance(weights, str | int):
        table = Table(frame, "weights names a column, so data")
        if isinstance(weights, str) and weights not in table.places:
            heading = "weights must be a column of data, or an expression on its columns"
            weights = run_query(Text(weights, heading), table, namespace)
        else:
            table.require([str(weights)])
            weights = table[str(weights)]
    values = by_row("weights", weights, frame.index)
    if kind_of(values) != "number":
        raise TypeError(f"weights must be numbers; got {brief(list(values[:3]))}")
    return as_floats(values)


def check_weights(weights: np.ndarray) -> None:
    least, most = weights.min(), weights.max()
    if not least >= 0 or not 1e-100 < most < 1e100:
        require_all("weights", "present, not missing", weights, ~np.isnan(weights))
        require_all("weights", "not negative", weights, weights >= 0)
        if not weights.any():
            raise ValueError("weights must not all be zero in the rows used; got only zeros")
        raise ValueError(f"the largest of weights must lie in 1e-100 to 1e100; got {most}")


def read_subset(
    subset: Any, frame: pd.DataFrame, namespace: Mapping[str, Any] | None
) -> np.ndarray:
    """The positions of the chosen rows. One whose condition is missing is left out."""
    count = len(frame)
    if subset is None:
        return np.arange(count)
    if isinstance(subset, str):
        subset = _query(subset, frame, namespace)
    if np.ndim(subset) != 1:
        raise TypeError(f"subset must be a mask, a query or row positions; got {brief(subset)}")
    values = plain(array_of(pd.Series(subset, dtype=None if len(subset) else int)), "subset")
    if values.dtype.kind == "b":
        return np.flatnonzero(as_floats(by_row("subset", subset, frame.index)) == 1)
    if kind_of(values) != "number":
        rule = "a mask, a query or row positions; for labels, write data.index.isin(labels)"
        raise TypeError(f"subset must be {rule}; got {brief(list(values[:3]))}")
    if len(values) == count > 1 and np.isin(values, (0, 1)).all():
        raise _ambiguous("0 and 1 could be a mask or positions", "subset == 1")
    if isinstance(subset, pd.Series | pd.Index):
        masks = "data.index.isin(subset) or np.isin(np.arange(len(data)), subset)"
        raise _ambiguous("an integer Series or Index could hold labels or positions", masks)
    if (values < 0).any():
        mask = "~np.isin(np.arange(len(data)), positions)"
        raise _ambiguous("negative positions could exclude rows, or count from the end", mask)
    is_position = (values < count) & (values == np.floor(values))
    require_all("subset's positions", f"whole numbers below {count}", values, is_position)
    return values.astype(np.intp)


def _ambiguous(doubt: str, mask: str) -> ValueError:
    return ValueError(f"subset is ambiguous: {doubt}. Write a boolean mask, as in {mask}")


def _query(query: str, frame: pd.DataFrame, namespace: Mapping[str, Any] | None) -> Any:
    heading = "subset must be a query that is true or false for each row of data"
    mask = run_query(Text(query, heading), Table(frame, "data"), namespace)
    if mask.dtype.kind != "b" and not pd.isna(mask).all():
        raise ValueError(f"{heading}; got {query!r}")
    return numbers(mask) == 1
