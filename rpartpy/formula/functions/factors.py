"""The functions that make and recode factors.

New rows are matched to a fit's levels by value, so most of these remember nothing, and a saved
model names no more levels than it must. Only codes and cuts need what the fit saw.

>>> from rpartpy.formula.nodes import Column
>>> learnt = learn_cut(Computed(Column("x"), np.array([0.0, 10.0])), breaks=2)
>>> learnt.option("breaks"), learnt.option("labels")
([-0.01, 5.0, 10.01], ['(-0.01,5]', '(5,10]'])
"""

import math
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
    as_flag,
    as_numbers,
    is_all_missing,
    list_of,
    single_value,
    text_in_r,
    vector_kind,
    vector_of,
)

FUNCTIONS_WITH_LEVELS = ("level_code", "with_levels")
"""The row functions whose `levels` come from the training data. Only learnt trees call them."""

NA_LEVEL = "<NA>"
"""The level that `addNA` gives to missing values."""

MOST_LEVELS = 100_000
"""The most levels that `cut` and `interaction` may declare, whether or not any row has them."""

_MOST_LABEL_DIGITS = 17


def _from_codes(codes: np.ndarray, labels: list[Any], ordered: bool) -> pd.Categorical:
    """Build a factor from positions in `labels`, or -1 for missing. Equal labels are one level."""
    level_of_label, levels = pd.factorize(np.fromiter(labels, object, len(labels)))
    categories = pd.Index(levels.tolist(), tupleize_cols=False)
    return pd.Categorical.from_codes(np.append(level_of_label, -1).take(codes), categories, ordered)


def _require_one_label_each(labels: list[Any], count: int, things: str) -> None:
    if len(labels) != count:
        raise ValueError(f"labels must be {count}, one for each of {things}; got {brief(labels)}")


# factor, and the functions that are forms of it


def factor(
    x: Any,
    /,
    levels: list[Any] | None = None,
    labels: list[Any] | None = None,
    ordered: bool | None = None,
    exact: bool = False,
) -> pd.Categorical:
    """Compute R's `factor`. A value that is none of the given `levels` becomes missing.

    Only terms of format 1 set `exact`, which keeps variant spellings apart, and unused levels.
    """
    if ordered is None:
        ordered = vector_kind(x) == "ordered"
    if exact:
        result = x if isinstance(x, pd.Categorical) else pd.Categorical(x)
        if levels is not None:
            result = result.set_categories(levels)
        return result.set_ordered(ordered)
    if levels is not None:
        return _from_codes(find_levels(x, levels), levels if labels is None else labels, ordered)

    result = as_factor(x)
    if isinstance(x, pd.Categorical):
        result = result.remove_unused_categories()
    return result if result.ordered == ordered else result.set_ordered(ordered)


def learn_factor(
    x: Computed,
    /,
    levels: Any = None,
    labels: Any = None,
    exclude: Any = np.nan,
    ordered: Any = None,
) -> Node:
    """Learn R's `factor`. Of `exclude`, only NA and NULL are supported; NULL makes NA a level."""
    if exclude is None and levels is None and labels is None:
        return call("addNA", learn_factor(x, ordered=ordered), ifany=True)
    if exclude is None or not is_all_missing(vector_of(exclude)):
        raise TypeError("exclude may only be NULL, and then alone; give levels, or write addNA(x)")
    node = _without_add_na(x.node)
    # New data need not declare an order, so the tree records the fit's.
    ordered = vector_kind(x.values) == "ordered" if ordered is None else as_flag("ordered", ordered)

    if levels is not None:
        levels = [level for level in list_of(vector_of(levels)) if not pd.isna(level)]
        if len(set(levels)) < len(levels):
            raise ValueError(f"levels must be distinct; got {brief(levels)}")
        if labels is None:
            return call("factor", node, ordered=ordered, levels=levels)
        labels = _labels_of_levels(labels, levels)
        return call("factor", node, ordered=ordered, levels=levels, labels=labels)
    if labels is None:
        return call("factor", node, ordered=ordered)

    # The labels name the training data's levels, by position. Going through `level_code` keeps
    # those levels where they can be withheld.
    levels = factor(x.values).categories.tolist()
    if node is not x.node:
        levels = [level for level in levels if level != NA_LEVEL]
    codes = call("level_code", call("factor", node), levels=levels)
    every_code = list(range(1, len(levels) + 1))
    labels = _labels_of_levels(labels, levels)
    return call("factor", codes, ordered=ordered, levels=every_code, labels=labels)


def _labels_of_levels(labels: Any, levels: list[Any]) -> list[Any]:
    """Return a label for each level. As in R, a lone label "T" gives "T1", "T2" and so on."""
    labels = list_of(vector_of(labels))
    if len(labels) == 1 and len(levels) > 1:
        labels = [f"{text_in_r(labels[0])}{number}" for number in range(1, len(levels) + 1)]
    _require_one_label_each(labels, len(levels), f"the levels {brief(levels)}")
    return labels


def learn_ordered(x: Computed, /, levels: Any = None, labels: Any = None) -> Node:
    if levels is None and vector_kind(x.values) == "text":
        raise ValueError("text has no order of its own: give it, as in ordered(x, levels=[...])")
    return learn_factor(x, levels, labels, ordered=True)


def learn_as_ordered(x: Computed, /, levels: Any = None) -> Node:
    if levels is None and vector_kind(x.values) == "ordered":
        return x.node
    return learn_ordered(x, levels)


def learn_as_factor(x: Computed, /, levels: Any = None, ordered: Any = None) -> Node:
    """Learn R's `as.factor` or patsy's `C`. Unlike `factor`, they keep a factor's unused levels."""
    if levels is None and ordered is None:
        return call("as.factor", x.node)
    return learn_factor(x, levels, ordered=ordered)


def learn_droplevels(x: Computed, /) -> Node:
    return call("factor", x.node, ordered=vector_kind(x.values) == "ordered")


def learn_as_character(x: Computed, /) -> Node:
    return call("as.character", _without_add_na(x.node))


def _without_add_na(node: Node) -> Node:
    """Strip `addNA` from around a node, since R's `factor` and `as.character` undo it."""
    while isinstance(node, Call) and node.function == "addNA":
        node = node.operands[0]
    return node


# The levels that a fit remembered


def level_code(x: Any, /, levels: list[Any]) -> np.ndarray:
    """Return each value's position in `levels`, from 1, or NaN if it is none of them."""
    codes = _find_remembered(x, levels)
    return np.where(codes == NO_LEVEL, np.nan, codes + 1)


def with_levels(x: Any, /, levels: list[Any], ordered: bool) -> pd.Categorical:
    """Convert a column to the factor that it was in the fit."""
    return _from_codes(_find_remembered(x, levels), levels, ordered)


def _find_remembered(x: Any, levels: list[Any]) -> np.ndarray:
    if all(isinstance(level, Withheld) for level in levels):
        # No split mentions the term, so it is read only to grow trees again from the training
        # data. That has the same levels as before, and so its own codes serve.
        return np.minimum(as_factor(x).codes.astype(np.intp), len(levels) - 1)
    return find_levels(x, levels)


# relevel, addNA and interaction


def relevel(x: Any, /, ref: Any) -> pd.Categorical:
    """Move the level `ref` to the front."""
    x = as_factor(x)
    is_other = find_levels(x.categories.to_numpy(), [ref]) == NO_LEVEL
    return x.reorder_categories(x.categories[np.argsort(is_other, kind="stable")], ordered=False)


def learn_relevel(x: Computed, /, ref: Any) -> Node:
    """Learn R's `relevel`, whose `ref` is a level, or a level's position from 1."""
    if vector_kind(x.values) == "ordered":
        raise TypeError("relevel takes an unordered factor; write ordered(x, levels = c(...))")
    levels = as_factor(x.values).categories.tolist()
    ref = single_value("ref", ref)
    if isinstance(ref, str | bool):
        code = find_levels(vector_of(ref), levels)[0]
    else:
        code = whole_number("ref, a level's position,", ref, 1, len(levels)) - 1
    if code == NO_LEVEL:
        raise ValueError(f"ref must be one of the levels {brief(levels)}; got {brief(ref)}")
    return call("relevel", x.node, ref=levels[code])


def add_na(x: Any, /, ifany: bool = False) -> pd.Categorical:
    """Give missing values a level of their own. With `ifany`, add it only if there are some."""
    x = as_factor(x)
    if as_flag("ifany", ifany) and not x.isna().any():
        return x
    levels = x.categories.tolist()
    codes = np.where(x.codes < 0, len(levels), x.codes.astype(np.intp))
    return _from_codes(codes, [*levels, NA_LEVEL], x.ordered)


def interaction(first: Any, /, *others: Any, drop: bool = False, sep: str = ".") -> pd.Categorical:
    """Return the factor of combinations of levels. As in R, the first factor's vary fastest.

    With `drop`, or if there would be too many, only the combinations that occur are levels.
    """
    factors = [as_factor(operand) for operand in (first, *others)]
    drop = drop or _count_combinations(factors) > MOST_LEVELS
    result = factors[-1].as_unordered()
    if drop:
        result = result.remove_unused_categories()
    for faster in reversed(factors[:-1]):
        result = _cross(faster, result, drop, sep)
    return result


def _cross(fast: pd.Categorical, slow: pd.Categorical, drop: bool, sep: str) -> pd.Categorical:
    """Return the interaction of two factors, in whose levels those of `fast` vary fastest."""
    fast_labels = [tidy(text_in_r(level)) for level in fast.categories.tolist()]
    slow_labels = [tidy(text_in_r(level)) for level in slow.categories.tolist()]
    n_fast = len(fast_labels)
    is_present = (fast.codes >= 0) & (slow.codes >= 0)
    pair_of_row = slow.codes.astype(np.int64) * n_fast + fast.codes
    pairs = np.unique(pair_of_row[is_present]) if drop else np.arange(n_fast * len(slow_labels))
    labels = [
        f"{fast_labels[pair % n_fast]}{sep}{slow_labels[pair // n_fast]}" for pair in pairs.tolist()
    ]
    codes = np.where(is_present, pairs.searchsorted(pair_of_row), -1)
    return _from_codes(codes, labels, ordered=False)


def _count_combinations(factors: list[pd.Categorical]) -> int:
    return math.prod(max(len(each.categories), 1) for each in factors)


def learn_interaction(
    first: Computed, /, *others: Computed, drop: Any = False, sep: Any = "."
) -> Node:
    operands = (first, *others)
    drop = as_flag("drop", drop)
    if not drop:
        count = _count_combinations([as_factor(operand.values) for operand in operands])
        if count > MOST_LEVELS:
            rule = f"at most {MOST_LEVELS} combinations of levels"
            raise ValueError(f"there may be {rule}; got {count}. Add drop = TRUE")
    nodes = [operand.node for operand in operands]
    return call("interaction", *nodes, drop=drop, sep=str(single_value("sep", sep)))


# cut


def cut(
    x: Any,
    /,
    breaks: list[float],
    labels: list[Any] | bool,
    include_lowest: bool,
    right: bool,
    ordered_result: bool,
) -> Any:
    """Return each value's interval, or its number from 1 if `labels` is False.

    Intervals are closed on the `right`, or else on the left. `include_lowest` closes the outer end
    that this leaves open. A value in no interval becomes missing.
    """
    x = as_numbers(x)
    n_intervals = len(breaks) - 1
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if include_lowest and right:
        codes[x == breaks[0]] = 0
    elif include_lowest:
        codes[x == breaks[-1]] = n_intervals - 1
    codes[codes >= n_intervals] = -1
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
) -> Call:
    """Learn R's `cut`, whose `breaks` are the intervals' ends, or else their number."""
    include_lowest = as_flag("include.lowest", include_lowest)
    right = as_flag("right", right)
    breaks = as_numbers(vector_of(breaks))
    breaks = _even_breaks(as_numbers(x.values), breaks[0]) if len(breaks) == 1 else np.sort(breaks)
    if len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
        raise ValueError(f"breaks must be distinct numbers, two or more; got {brief(breaks)}")

    if labels is None:
        digits = whole_number("dig.lab", single_value("dig.lab", dig_lab), 1, _MOST_LABEL_DIGITS)
        labels = _interval_labels(breaks, digits, include_lowest, right)
    elif labels is not False:
        labels = list_of(vector_of(labels))
        _require_one_label_each(labels, len(breaks) - 1, "the intervals")
    return call(
        "cut",
        x.node,
        breaks=breaks.tolist(),
        labels=labels,
        include_lowest=include_lowest,
        right=right,
        ordered_result=as_flag("ordered_result", ordered_result),
    )


def _even_breaks(x: np.ndarray, count: float) -> np.ndarray:
    """Cut the range of x into equal intervals, and move the outer ends out by 0.1% of it."""
    n_intervals = whole_number("the number of intervals", count, 2, MOST_LEVELS)
    low = high = np.nan
    if not is_all_missing(x):
        low = np.nanmin(x)
        high = np.nanmax(x)
    if not np.isfinite(high - low):
        raise ValueError(f"only a finite range can be cut evenly; got {low} to {high}")

    if low == high:
        margin = (abs(low) or 1) / 1000
        return np.linspace(low - margin, high + margin, n_intervals + 1)
    margin = (high - low) / 1000
    breaks = np.linspace(low, high, n_intervals + 1)
    breaks[0] = low - margin
    breaks[-1] = high + margin
    return breaks


def _interval_labels(
    breaks: np.ndarray, least_digits: int, include_lowest: bool, right: bool
) -> list[str]:
    """Return labels such as "(0,5]", with as many digits as it takes to tell the breaks apart."""
    for digits in range(least_digits, _MOST_LABEL_DIGITS + 1):
        texts = [rformat.general(value, digits) for value in breaks.tolist()]
        if len(set(texts)) == len(texts):
            break
    if texts[0] == "-Inf" and texts[-1] == "Inf":
        texts[-1] = " Inf"  # R pads the infinities to one width.
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(texts)]
    if include_lowest:
        outermost = 0 if right else -1
        labels[outermost] = f"[{labels[outermost][1:-1]}]"
    return labels
