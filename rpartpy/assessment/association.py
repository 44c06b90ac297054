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


def loss_matrix(
    method: Literal["linear", "quad", "quadratic"], y: Any, scores: Any = None
) -> pd.DataFrame:
    """Make a loss matrix in which a mistake costs the distance between the two classes.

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
    one_of("method", method, ("linear", "quad", "quadratic"))
    classes = as_factor(_read_ordered(y, "y")).categories
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y may have at most {MOST_CLASSES} classes; got {len(classes)}")
    if scores is None:
        scores = np.arange(float(len(classes)))
    else:
        scores = by_class("scores", scores, classes, 1, signed=True)
    distances = abs(scores[:, None] - scores)
    losses = distances if method == "linear" else distances**2
    return pd.DataFrame(losses, classes, classes)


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
    """Compute Goodman and Kruskal's gamma: concordant less discordant pairs, over their sum.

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
    if confidence is not None:
        confidence = read_confidence(confidence)
    if y is None:
        rows, columns, counts = _read_table(x, weights)
    else:
        rows, columns, counts = _read_pairs(x, y, weights)

    # For each cell, the count in lower rows that is concordant with it, and that is discordant.
    reversed_columns = columns.max(initial=0) - columns
    concordant = _count_below(rows, columns, counts)
    discordant = _count_below(rows, reversed_columns, counts)
    n_concordant = float(counts @ concordant)
    n_discordant = float(counts @ discordant)
    n_untied = n_concordant + n_discordant
    if n_untied == 0:
        return math.nan if confidence is None else Gamma(math.nan, math.nan, math.nan, math.nan)
    gamma = (n_concordant - n_discordant) / n_untied
    if confidence is None:
        return gamma

    # A cell's influence on gamma depends on its pairs with the higher rows too.
    reversed_rows = rows.max() - rows
    concordant += _count_below(reversed_rows, reversed_columns, counts)
    discordant += _count_below(reversed_rows, columns, counts)
    influence = ((1 - gamma) * concordant - (1 + gamma) * discordant) / n_untied
    se = math.sqrt(counts @ influence**2)
    margin = float(normal_quantile(confidence)) * se
    return Gamma(gamma, se, max(gamma - margin, -1.0), min(gamma + margin, 1.0))


class _Cells(NamedTuple):
    """Cells of a table of counts, in any order. A cell may be listed more than once."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray


def _read_ordered(values: Any, name: str) -> Any:
    """Check that `values` is one column, of a kind that has an order, and return it as an array."""
    if np.ndim(values) != 1:
        raise TypeError(f"{name} must be one column of values; got {brief(values)}")
    values = to_plain_dtype(array_of(pd.Series(values)), name)
    require_order(as_factor(values) if kind_of(values) == "text" else values, name)
    return values


def _require_counts(name: str, counts: np.ndarray) -> None:
    require_all(name, "finite and not negative", counts, (counts >= 0) & np.isfinite(counts))


def _read_table(table: Any, weights: Any) -> _Cells:
    """Check a table of counts, and list its cells that are not 0."""
    counts = float_array("a table", table)
    if counts.ndim != 2:
        raise ValueError(f"x must be a table when y is not given; got shape {counts.shape}")
    if weights is not None:
        raise TypeError(
            f"weights needs both x and y, since a table has counts; got {brief(weights)}"
        )
    _require_counts("counts", counts)
    rows, columns = np.array(np.nonzero(counts))  # The copy is contiguous, as the kernel needs.
    return _Cells(rows, columns, counts[rows, columns])


def _read_pairs(x: Any, y: Any, weights: Any) -> _Cells:
    """Tabulate the ranks of `x` against those of `y`, leaving out pairs that lack a value."""
    x_ranks = pd.Categorical(_read_ordered(x, "x"))
    index = _common_index(len(x_ranks), x, y, weights)
    y_ranks = pd.Categorical(_read_ordered(align_with_rows("y", y, index), "y"))
    is_complete = (x_ranks.codes >= 0) & (y_ranks.codes >= 0)
    rows = x_ranks.codes[is_complete].astype(np.int64)
    columns = y_ranks.codes[is_complete].astype(np.int64)
    counts = None
    if weights is not None:
        counts = float_array("weights", align_with_rows("weights", weights, index))[is_complete]
        _require_counts("weights", counts)

    height = len(x_ranks.categories)
    width = len(y_ranks.categories)
    if height * width > len(rows):  # The table would be mostly empty, so each pair is a cell.
        return _Cells(rows, columns, np.ones(len(rows)) if counts is None else counts)
    table = np.bincount(rows * width + columns, counts, height * width)
    return _read_table(table.reshape(height, width), None)


def _common_index(length: int, *arguments: Any) -> pd.Index:
    """Return the index of the first Series of this length, by which the others are aligned."""
    for argument in arguments:
        if isinstance(argument, pd.Series) and len(argument) == length:
            return argument.index
    return pd.RangeIndex(length)


def _count_below(rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each cell, sum the counts of the cells that have both a lower row and a lower column."""
    width = columns.max(initial=0) + 1
    # The cells of one row come with their columns descending, and so never count one another.
    order = np.argsort(rows * width - columns)
    below = np.zeros(len(rows))
    _sum_earlier_and_lower(order, columns, counts, np.zeros(width + 1), below)
    return below


@kernel
def _sum_earlier_and_lower(
    order: np.ndarray, columns: np.ndarray, counts: np.ndarray, sums: np.ndarray, below: np.ndarray
) -> None:
    """Add to `below[cell]` the counts of the cells before it in `order` that have a lower column.

    `sums` is workspace: a Fenwick tree of the counts met so far, by column, indexed from 1.
    """
    for cell in order:
        index = columns[cell]
        while index > 0:
            below[cell] += sums[index]
            index &= index - 1
        index = columns[cell] + 1
        while index < len(sums):
            sums[index] += counts[cell]
            index += index & -index
