"""The functions that make and recode factors.

New rows are matched to a fit's levels by value, so most of these remember nothing, and a saved
model names no more levels than it must. Only codes and cuts need what the fit saw.
"""

import math
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...base import rformat
from ...base.checks import brief, whole_number
from ...columns.levels import NO_LEVEL, Withheld, as_factor, find_levels
from ...columns.spellings import tidy
from ..nodes import Call, Computed, Node, call
from ..vectors import (
    flag,
    is_blank,
    kind,
    list_of,
    numbers,
    single,
    text_in_r,
    vector_of,
)

REMEMBER_LEVELS = ("level_code", "with_levels")
"""The functions that only learnt trees call. Their `levels` are those of the training data."""

NA_LEVEL = "<NA>"
MOST_LEVELS = 100_000
"""Of those that `cut` and `interaction` may declare, whether or not any row has them."""

_MOST_LABEL_DIGITS = 17


def _from_codes(codes: np.ndarray, labels: list[Any], ordered: bool) -> pd.Categorical:
    """A factor in which codes with the same label are one level."""
    merged, levels = pd.factorize(np.fromiter(labels, object, len(labels)))
    categories = pd.Index(levels.tolist(), tupleize_cols=False)
    return pd.Categorical.from_codes(np.append(merged, -1).take(codes), categories, ordered)


def factor(
    x: Any,
    /,
    levels: list[Any] | None = None,
    labels: list[Any] | None = None,
    ordered: bool | None = None,
    exact: bool = False,
) -> pd.Categorical:
    """With `exact`, variant spellings stay apart, and a factor keeps its unused levels."""
    ordered = kind(x) == "ordered" if ordered is None else ordered
    if exact:
        result = x if isinstance(x, pd.Categorical) else pd.Categorical(x)
        return (result if levels is None else result.set_categories(levels)).set_ordered(ordered)
    if levels is None:
        result = as_factor(x)
        result = result.remove_unused_categories() if isinstance(x, pd.Categorical) else result
        return result if result.ordered == ordered else result.set_ordered(ordered)
    return _from_codes(find_levels(x, levels), levels if labels is None else labels, ordered)


def learn_factor(
    x: Computed,
    /,
    levels: Any = None,
    labels: Any = None,
    exclude: Any = np.nan,
    ordered: Any = None,
) -> Node:
    if exclude is None and levels is None and labels is None:
        return call("addNA", learn_factor(x, ordered=ordered), ifany=True)
    if exclude is None or not is_blank(vector_of(exclude)):
        raise TypeError("exclude may only be NULL, and then alone; give levels, or write addNA(x)")
    node = without_na_level(x.node)
    # New data need not declare an order, so the fit's choice is spelt out.
    options: dict[str, Any] = {
        "ordered": kind(x.values) == "ordered" if ordered is None else flag("ordered", ordered)
    }
    if levels is not None:
        levels = [level for level in list_of(vector_of(levels)) if not pd.isna(level)]
        if len(set(levels)) < len(levels):
            raise ValueError(f"levels must be distinct; got {brief(levels)}")
        options["levels"] = levels
    elif labels is not None:
        levels = factor(x.values).categories.tolist()
        levels = levels if node is x.node else [each for each in levels if each != NA_LEVEL]
        node = call("level_code", call("factor", node), levels=levels)
        options["levels"] = list(range(1, len(levels) + 1))
    if labels is not None:
        labels = list_of(vector_of(labels))
        if len(labels) == 1 < len(levels):
            labels = [f"{text_in_r(labels[0])}{at}" for at in range(1, len(levels) + 1)]
        options["labels"] = _one_each(labels, len(levels), f"the levels {brief(levels)}")
    return call("factor", node, **options)


def _one_each(labels: list[Any], count: int, things: str) -> list[Any]:
    if len(labels) != count:
        raise ValueError(f"labels must be {count}, one for each of {things}; got {brief(labels)}")
    return labels


def learn_ordered(x: Computed, /, levels: Any = None, labels: Any = None) -> Node:
    if levels is None and kind(x.values) == "text":
        raise ValueError("text has no order of its own: give it, as in ordered(x, levels=[...])")
    return learn_factor(x, levels, labels, ordered=True)


def learn_as_ordered(x: Computed, /, levels: Any = None) -> Node:
    return x.node if levels is None and kind(x.values) == "ordered" else learn_ordered(x, levels)


def learn_as_factor(x: Computed, /, levels: Any = None, ordered: Any = None) -> Node:
    """Unlike `factor`, it keeps a factor's unused levels."""
    if levels is None and ordered is None:
        return call("as.factor", x.node)
    return learn_factor(x, levels, ordered=ordered)


def without_na_level(node: Node) -> Node:
    """R's `factor` and `as.character` undo `addNA`."""
    while isinstance(node, Call) and node.function == "addNA":
        node = node.operands[0]
    return node


def level_code(x: Any, /, levels: list[Any]) -> np.ndarray:
    codes = _find_remembered(x, levels)
    return np.where(codes == NO_LEVEL, np.nan, codes + 1)


def with_levels(x: Any, /, levels: list[Any], ordered: bool) -> pd.Categorical:
    """A column as the factor that it was in the fit."""
    return _from_codes(_find_remembered(x, levels), levels, ordered)


def _find_remembered(x: Any, levels: list[Any]) -> np.ndarray:
    if all(isinstance(level, Withheld) for level in levels):
        # No split mentions the term. Only growing again reads it, and so meets the same levels.
        return np.minimum(as_factor(x).codes.astype(np.intp), len(levels) - 1)
    return find_levels(x, levels)


def relevel(x: Any, /, ref: Any) -> pd.Categorical:
    x = as_factor(x)
    order = np.argsort(find_levels(x.categories.to_numpy(), [ref]) == NO_LEVEL, kind="stable")
    return x.reorder_categories(x.categories[order], ordered=False)


def learn_relevel(x: Computed, /, ref: Any) -> Node:
    if kind(x.values) == "ordered":
        raise TypeError("relevel takes an unordered factor; write ordered(x, levels = c(...))")
    levels, ref = as_factor(x.values).categories.tolist(), single("ref", ref)
    if isinstance(ref, str | bool):
        place = find_levels(vector_of(ref), levels)[0]
    else:
        place = whole_number("ref, a level's position,", ref, 1, len(levels)) - 1
    if place == NO_LEVEL:
        raise ValueError(f"ref must be one of the levels {brief(levels)}; got {brief(ref)}")
    return call("relevel", x.node, ref=levels[place])


def add_na(x: Any, /, ifany: bool = False) -> pd.Categorical:
    x = as_factor(x)
    if flag("ifany", ifany) and not x.isna().any():
        return x
    levels = x.categories.tolist()
    codes = np.where(x.codes < 0, len(levels), x.codes.astype(np.intp))
    return _from_codes(codes, [*levels, NA_LEVEL], x.ordered)


def interaction(first: Any, /, *others: Any, drop: bool = False, sep: str = ".") -> pd.Categorical:
    """As in R, the first factor's levels vary fastest."""
    factors = [as_factor(each) for each in (first, *others)]
    is_dropped = drop or _combinations(factors) > MOST_LEVELS

    def cross(slow: pd.Categorical, fast: pd.Categorical) -> pd.Categorical:
        fasts, slows = (
            [tidy(text_in_r(level)) for level in each.categories.tolist()] for each in (fast, slow)
        )
        is_present = (fast.codes >= 0) & (slow.codes >= 0)
        codes = np.where(is_present, slow.codes.astype(np.int64) * len(fasts) + fast.codes, -1)
        kept = np.unique(codes[is_present]) if is_dropped else np.arange(len(fasts) * len(slows))
        labels = [f"{fasts[at % len(fasts)]}{sep}{slows[at // len(fasts)]}" for at in kept.tolist()]
        return _from_codes(np.where(is_present, kept.searchsorted(codes), -1), labels, False)

    last = factors[-1].remove_unused_categories() if is_dropped else factors[-1]
    return reduce(cross, reversed(factors[:-1]), last.as_unordered())


def _combinations(factors: list[pd.Categorical]) -> int:
    return math.prod(max(len(each.categories), 1) for each in factors)


def learn_interaction(
    first: Computed, /, *others: Computed, drop: Any = False, sep: Any = "."
) -> Node:
    parts, drop = (first, *others), flag("drop", drop)
    if not drop and (count := _combinations([as_factor(p.values) for p in parts])) > MOST_LEVELS:
        rule = f"at most {MOST_LEVELS} combinations of levels"
        raise ValueError(f"there may be {rule}; got {count}. Add drop = TRUE")
    nodes = [part.node for part in parts]
    return call("interaction", *nodes, drop=drop, sep=str(single("sep", sep)))


def cut(
    x: Any,
    /,
    breaks: list[float],
    labels: list[Any] | bool,
    include_lowest: bool,
    right: bool,
    ordered_result: bool,
) -> Any:
    x = numbers(x)
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes >= len(breaks) - 1] = -1
    if isinstance(labels, bool):
        return np.where(codes < 0, np.nan, codes + 1)
    return _from_codes(codes, labels, ordered_result)


def learn_cut(
    x: Computed,
    /,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Node:
    include_lowest, right = flag("include.lowest", include_lowest), flag("right", right)
    given = numbers(vector_of(breaks))
    edges = _even_breaks(numbers(x.values), given[0]) if len(given) == 1 else np.sort(given)
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"breaks must be distinct numbers, two or more; got {brief(edges)}")
    if labels is None:
        digits = whole_number("dig.lab", single("dig.lab", dig_lab), 1, _MOST_LABEL_DIGITS)
        labels = _interval_labels(edges, digits, include_lowest, right)
    elif labels is not False:
        labels = _one_each(list_of(vector_of(labels)), len(edges) - 1, "the intervals")
    return call(
        "cut",
        x.node,
        breaks=edges.tolist(),
        labels=labels,
        include_lowest=include_lowest,
        right=right,
        ordered_result=flag("ordered_result", ordered_result),
    )


def _even_breaks(x: np.ndarray, count: float) -> np.ndarray:
    """Equal pieces of the range, with the outer ends moved out by a thousandth of it."""
    pieces = whole_number("the number of intervals", count, 2, MOST_LEVELS)
    low, high = (np.nan, np.nan) if is_blank(x) else (np.nanmin(x), np.nanmax(x))
    if not np.isfinite(high - low):
        raise ValueError(f"only a finite range can be cut evenly; got {low} to {high}")
    margin = ((high - low) or abs(low) or 1) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, pieces + 1)
    return np.r_[low - margin, np.linspace(low, high, pieces + 1)[1:-1], high + margin]


def _interval_labels(
    edges: np.ndarray, digits: int, include_lowest: bool, right: bool
) -> list[str]:
    for enough in range(digits, _MOST_LABEL_DIGITS + 1):
        texts = [rformat.general(edge, enough) for edge in edges.tolist()]
        if len(set(texts)) == len(texts):
            break
    if (texts[0], texts[-1]) == ("-Inf", "Inf"):
        texts[-1] = " Inf"  # R pads the infinities to one width.
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(texts)]
    if include_lowest:
        at = 0 if right else -1
        labels[at] = f"[{labels[at][1:-1]}]"
    return labels
