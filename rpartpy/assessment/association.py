"""Two tools for ordinal responses: costs of misclassification, and Goodman and Kruskal's gamma."""

import math
from typing import Any, Literal, NamedTuple, overload

import numpy as np
import pandas as pd

from .._jit.compilation import kernel
from ..base.checks import brief, float_array, one_of, require_all
from ..columns.levels import as_factor
from ..columns.values import array_of, kind_of, to_plain_dtype
from ..fit.arguments import align_with_rows
from ..methods.classes import MOST_CLASSES, by_class, require_order
from ..methods.intervals import normal_quantile, read_confidence


def _ordered(values: Any, name: str) -> Any:
    """One column, of a kind that has an order."""
    if np.ndim(values) != 1:
        raise TypeError(f"{name} must be one column of values; got {brief(values)}")
    values = to_plain_dtype(array_of(pd.Series(values)), name)
    require_order(as_factor(values) if kind_of(values) == "text" else values, name)
    return values


def loss_matrix(
    method: Literal["linear", "quad", "quadratic"], y: Any, scores: Any = None
) -> pd.DataFrame:
    """The cost of each mistake, from the distance between the classes.

    Parameters
    ----------
    method : {"linear", "quad", "quadratic"}
        The distance, or its square.
    y : ordered categorical, or numbers
        The response.
    scores : sequence or dict, optional
        Each class's place on a scale. By default its rank.

    Returns
    -------
    DataFrame
        Truths by row and predictions by column, labelled by class.

    Examples
    --------
    >>> loss_matrix("quad", [1, 2, 5]).to_numpy().tolist()
    [[0.0, 1.0, 4.0], [1.0, 0.0, 1.0], [4.0, 1.0, 0.0]]
    """
    power = 1 if one_of("method", method, ("linear", "quad", "quadratic")) == "linear" else 2
    classes = as_factor(_ordered(y, "y")).categories
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y may have at most {MOST_CLASSES} classes; got {len(classes)}")
    ranks = np.arange(float(len(classes)))
    places = ranks if scores is None else by_class("scores", scores, classes, 1, signed=True)
    return pd.DataFrame(abs(places[:, None] - places) ** power, classes, classes)


class Gamma(NamedTuple):
    """Goodman and Kruskal's gamma, its standard error, and its confidence limits."""

    gamma: float
    se: float
    lower: float
    upper: float


@overload
def ordinal_gamma(x: Any, y: Any = None, weights: Any = None, confidence: None = None) -> float: ...
@overload
def ordinal_gamma(x: Any, y: Any = None, weights: Any = None, *, confidence: float) -> Gamma: ...
@overload
def ordinal_gamma(x: Any, y: Any, weights: Any, confidence: float) -> Gamma: ...
def ordinal_gamma(
    x: Any, y: Any = None, weights: Any = None, confidence: float | None = None
) -> float | Gamma:
    """Goodman and Kruskal's gamma: concordant less discordant pairs, over their sum.

    Parameters
    ----------
    x, y : ordered categoricals, or numbers
        Rows that lack a value are left out, and Series are aligned by index. Or `x` alone is a
        table of counts, with its rows and columns in order.
    weights : sequence, optional
        How many rows each row stands for, as a count in a table does.
    confidence : float, optional
        A level such as 0.95, to get an interval too: gamma plus or minus so many of Goodman and
        Kruskal's asymptotic standard errors, kept within -1 and 1.

    Returns
    -------
    float or named tuple
        Gamma, from -1 to 1, or NaN if every pair is tied. With `confidence`, a named tuple of
        `gamma`, `se`, `lower` and `upper`.

    Examples
    --------
    >>> satisfaction = [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]]
    >>> round(ordinal_gamma(satisfaction), 7)
    0.2211009
    >>> [round(value, 5) for value in ordinal_gamma(satisfaction, confidence=0.95)]
    [0.2211, 0.11716, -0.00853, 0.45074]
    """
    confidence = None if confidence is None else read_confidence(confidence)
    rows, columns, counts = _read_table(x, weights) if y is None else _read_pairs(x, y, weights)
    reversed_rows, reversed_columns = rows.max(initial=0) - rows, columns.max(initial=0) - columns
    agreeing = _weight_below(rows, columns, counts)
    opposing = _weight_below(rows, reversed_columns, counts)
    concordant, discordant = float(counts @ agreeing), float(counts @ opposing)
    untied = concordant + discordant or math.nan
    gamma = (concordant - discordant) / untied
    if confidence is None:
        return gamma
    agreeing += _weight_below(reversed_rows, reversed_columns, counts)
    opposing += _weight_below(reversed_rows, columns, counts)
    influence = ((1 - gamma) * agreeing - (1 + gamma) * opposing) / untied
    error = math.sqrt(counts @ influence**2) if len(counts) else math.nan
    limits = np.clip(gamma + np.array([-1, 1]) * normal_quantile(confidence) * error, -1, 1)
    return Gamma(gamma, error, *limits.tolist())


def _require_counts(name: str, counts: np.ndarray) -> None:
    require_all(name, "finite and not negative", counts, (counts >= 0) & np.isfinite(counts))


def _read_table(table: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's row, column and count."""
    counts = float_array("a table", table)
    if counts.ndim != 2:
        raise ValueError(f"x must be a table when y is not given; got shape {counts.shape}")
    if weights is not None:
        raise TypeError(
            f"weights needs both x and y, since a table has counts; got {brief(weights)}"
        )
    _require_counts("counts", counts)
    rows, columns = np.array(np.nonzero(counts))
    return rows, columns, counts[rows, columns]


def _read_pairs(x: Any, y: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two ranks and the weight of each row that has both values, or of each cell of them."""
    first = pd.Categorical(_ordered(x, "x"))
    indexes = [each.index for each in (x, y, weights) if isinstance(each, pd.Series)]
    index = next((each for each in indexes if len(each) == len(first)), pd.RangeIndex(len(first)))
    second = pd.Categorical(_ordered(align_with_rows("y", y, index), "y"))
    is_whole = (first.codes >= 0) & (second.codes >= 0)
    rows, columns = (each.codes[is_whole].astype(np.int64) for each in (first, second))
    counts = None
    if weights is not None:
        counts = float_array("weights", align_with_rows("weights", weights, index))[is_whole]
        _require_counts("weights", counts)
    height, width = len(first.categories), len(second.categories)
    if height * width > len(rows):
        return rows, columns, np.ones(len(rows)) if counts is None else counts
    table = np.bincount(rows * width + columns, counts, height * width)
    return _read_table(table.reshape(height, width), None)


def _weight_below(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each point, the weight of the points that have both a lower row and a lower column."""
    width, below = columns.max(initial=0) + 1, np.zeros(len(rows))
    # Tied rows come with their columns descending, and so never count one another.
    _sum_earlier_and_lower(
        np.argsort(rows * width - columns), columns, weights, np.zeros(width + 1), below
    )
    return below


@kernel
def _sum_earlier_and_lower(
    order: np.ndarray, columns: np.ndarray, weights: np.ndarray, sums: np.ndarray, below: np.ndarray
) -> None:
    """`sums` is a Fenwick tree of the weight met so far, by column."""
    for point in order:
        at = columns[point]
        while at > 0:
            below[point] += sums[at]
            at &= at - 1
        at = columns[point] + 1
        while at < len(sums):
            sums[at] += weights[point]
            at += at & -at
