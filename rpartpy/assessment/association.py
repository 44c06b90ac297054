"""Two tools for ordinal responses: costs of misclassification, and Goodman and Kruskal's gamma."""

import math
from typing import Any, Literal, NamedTuple, overload

import numpy as np
import pandas as pd

from ..base.checks import brief, float_array, one_of, require_all
from ..fit.arguments import by_row
from ..formula.values import array_of, as_factor, kind_of, plain
from ..methods.classes import MOST_CLASSES, by_class, require_order
from ..methods.intervals import normal_quantile, read_confidence

_MOST_CELLS = 1 << 20


def _ranked(values: Any, name: str) -> pd.Categorical:
    if np.ndim(values) != 1:
        raise TypeError(f"{name} must be one column of values; got {brief(values)}")
    values = plain(array_of(pd.Series(values)), name)
    require_order(as_factor(values) if kind_of(values) == "text" else values, name)
    return as_factor(values)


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
    classes = _ranked(y, "y").categories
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
    rows, columns = np.nonzero(counts)
    return rows, columns, counts[rows, columns]


def _read_pairs(x: Any, y: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two ranks, and the weight, of each row that has both values."""
    first = _ranked(x, "x")
    indexes = [each.index for each in (x, y, weights) if isinstance(each, pd.Series)]
    index = next((each for each in indexes if len(each) == len(first)), pd.RangeIndex(len(first)))
    second = _ranked(by_row("y", y, index), "y")
    is_whole = (first.codes >= 0) & (second.codes >= 0)
    counts = np.ones(len(index)) if weights is None else by_row("weights", weights, index)
    counts = float_array("weights", counts)[is_whole]
    _require_counts("weights", counts)
    return first.codes[is_whole].astype(np.int64), second.codes[is_whole].astype(np.int64), counts


def _weight_below(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each point, the weight of the points that have both a lower row and a lower column."""
    height, width = rows.max(initial=0) + 2, columns.max(initial=0) + 2
    if height * width <= _MOST_CELLS:
        cells = rows * width + columns
        table = np.bincount(cells + width + 1, weights, height * width).reshape(height, width)
        return table.cumsum(axis=0).cumsum(axis=1).take(cells)
    # Too many values for a table. In order of row, count each pair at the highest bit in which
    # its columns differ; tied rows come with columns descending, so that they never count.
    if width > height:
        rows, columns, width = columns, rows, height
    order, below = np.argsort(rows * width - columns), np.zeros(len(rows))
    for bit in reversed(range(int(width).bit_length())):
        high_bits = columns[order] >> bit
        is_low, opens_group = high_bits & 1 == 0, np.diff(high_bits >> 1, prepend=-1) != 0
        lows_before = np.append(0, np.cumsum(weights[order] * is_low)[:-1])
        in_group = lows_before - np.maximum.accumulate(lows_before * opens_group)
        below[order[~is_low]] += in_group[~is_low]
        order = np.concatenate([order[is_low], order[~is_low]])
    return below
