"""Two tools for ordinal responses: costs of misclassification, and Goodman and Kruskal's gamma."""

from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, float_array, one_of, require_all
from ..fit.arguments import by_row
from ..formula.values import array_of, as_factor, kind_of, plain
from ..methods.classes import MOST_CLASSES, by_class, require_order

_MOST_CELLS = 1 << 20


def _ranked(values: Any, name: str) -> pd.Categorical:
    if np.ndim(values) != 1:
        raise TypeError(f"{name} must be one column of values; got {brief(values)}")
    values = plain(array_of(pd.Series(values)), name)
    require_order(as_factor(values) if kind_of(values) == "text" else values, name)
    return as_factor(values)


def loss_matrix(method: str, y: Any, scores: Any = None) -> pd.DataFrame:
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


def ordinal_gamma(x: Any, y: Any = None) -> float:
    """Goodman and Kruskal's gamma: concordant less discordant pairs, over their sum.

    Parameters
    ----------
    x, y : ordered categoricals, or numbers
        Pairs that lack a value are left out, and two Series are aligned by index. Or `x` alone
        is a table of counts, with its rows and columns in order.

    Returns
    -------
    float
        From -1 to 1, or NaN if every pair is tied.

    Examples
    --------
    >>> round(ordinal_gamma([[1, 2, 1, 0], [3, 3, 6, 1], [10, 10, 14, 9], [6, 7, 12, 11]]), 7)
    0.2211009
    """
    if y is None:
        counts = float_array("a table", x)
        if counts.ndim != 2:
            raise ValueError(f"x must be a table when y is not given; got shape {counts.shape}")
        require_all(
            "counts", "finite and not negative", counts, (counts >= 0) & np.isfinite(counts)
        )
        concordant, discordant = _pairs_in_table(counts), _pairs_in_table(counts[:, ::-1])
    else:
        first = _ranked(x, "x")
        if isinstance(x, pd.Series) or not isinstance(y, pd.Series):
            y = by_row("y", y, x.index if isinstance(x, pd.Series) else pd.RangeIndex(len(first)))
        second = _ranked(by_row("y", pd.Series(y).array, pd.RangeIndex(len(first))), "y")
        is_whole = (first.codes >= 0) & (second.codes >= 0)
        rows, columns = (each.codes[is_whole].astype(np.int64) for each in (first, second))
        concordant = _concordant_pairs(rows, columns)
        discordant = _concordant_pairs(rows, columns.max(initial=0) - columns)
    untied = concordant + discordant
    return float((concordant - discordant) / untied) if untied else float("nan")


def _pairs_in_table(counts: np.ndarray) -> float:
    return (counts[1:, 1:] * counts.cumsum(axis=0).cumsum(axis=1)[:-1, :-1]).sum()


def _concordant_pairs(rows: np.ndarray, columns: np.ndarray) -> float:
    height, width = rows.max(initial=0) + 1, columns.max(initial=0) + 1
    if height * width <= _MOST_CELLS:
        counts = np.bincount(rows * width + columns, minlength=height * width)
        return _pairs_in_table(counts.reshape(height, width).astype(np.float64))
    # Too many values for a table. In order of row, count each pair at the highest bit in which
    # its columns differ; tied rows come with columns descending, so that they never count.
    if width > height:
        rows, columns, width = columns, rows, height
    columns, pairs = columns[np.argsort(rows * width - columns)], 0.0
    for bit in reversed(range(int(width).bit_length())):
        is_low, prefixes = columns >> bit & 1 == 0, columns >> bit + 1
        lows_before = np.cumsum(is_low) - is_low
        opens_group = np.append(True, prefixes[1:] != prefixes[:-1])
        pairs += (lows_before - np.maximum.accumulate(lows_before * opens_group))[~is_low].sum()
        columns = np.concatenate([columns[is_low], columns[~is_low]])
    return pairs
