"""Comparisons and R's three-valued logic, in which NA & FALSE is FALSE, and NA | TRUE is TRUE."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...base.checks import brief
from ...columns.levels import NO_LEVEL, LevelIndex, factorize_column, find_levels
from ...columns.values import EXACT_INTEGERS, kind_of, to_plain_dtype
from ..nodes import Computed, Constant, Node, call
from ..vectors import (
    TIMES,
    as_character,
    by_value,
    is_blank,
    kind,
    list_of,
    logical,
    numbers,
    single,
    vector_of,
)

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, **ORDERINGS}


def _truth(x: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where it is true, and where it is false."""
    if kind_of(x) != "number" and not is_blank(x):
        raise TypeError(f"a condition must be true or false; got {brief(x[~pd.isna(x)][0])}")
    x = numbers(x)
    return abs(x) > 0, x == 0


def _decided(is_true: np.ndarray, is_false: np.ndarray) -> Any:
    return logical(is_true, ~(is_true | is_false))


def both(left: Any, right: Any, /) -> Any:
    (left_true, left_false), (right_true, right_false) = _truth(left), _truth(right)
    return _decided(left_true & right_true, left_false | right_false)


def either(left: Any, right: Any, /) -> Any:
    (left_true, left_false), (right_true, right_false) = _truth(left), _truth(right)
    return _decided(left_true | right_true, left_false & right_false)


def negation(x: Any, /) -> Any:
    is_true, is_false = _truth(x)
    return _decided(is_false, is_true)


def learn_xor(x: Computed, y: Computed, /) -> Node:
    return call("!=", call("!", x.node), call("!", y.node))


def is_na(x: Any, /) -> np.ndarray:
    return np.asarray(pd.isna(x))


def comparison(sign: str) -> Callable[..., Any]:
    def compute(left: Any, right: Any, /, exact: bool = False, narrow: bool = False) -> Any:
        """Text is equal if it is the same level. With `exact`, values compare as in pandas.

        With `narrow`, one side is a constant, which takes the other's precision, as in pandas too.
        """
        sides = (left, right)
        if narrow and any(side.dtype == np.float32 for side in sides):
            left, right = (numbers(side).astype(np.float32) for side in sides)
        is_missing = is_na(left) | is_na(right)
        is_true = np.zeros(len(left), bool)
        if not is_missing.all():
            present = ~is_missing if is_missing.any() else slice(None)
            is_true[present] = _compare(sign, left[present], right[present], exact)
        return logical(is_true, is_missing)

    return compute


def _compare(sign: str, left: Any, right: Any, exact: bool) -> Any:
    """Neither side has a gap."""
    kinds = {kind_of(left), kind_of(right)}
    if exact:
        left, right = _read_like(left, right), _read_like(right, left)
        if kind(left) == kind(right) == "ordered":
            return COMPARISONS[sign](left, right)
    elif sign not in ORDERINGS and kinds & {"text", "factor"}:
        return _same_level(left, right) == (sign == "==")
    left, right = by_value(left), by_value(right)
    kinds = {kind_of(left), kind_of(right)}
    if len(kinds) > 1 and not exact:
        raise TypeError(f"{brief(left[0])} and {brief(right[0])} cannot be compared")
    if kinds == {"number"} and not {left.dtype.kind, right.dtype.kind} <= {"i", "u"}:
        left, right = numbers(left), numbers(right)
    elif kinds == {"text"}:
        left, right = np.asarray(left, object), np.asarray(right, object)
    return np.asarray(COMPARISONS[sign](left, right), bool)


def _read_like(side: Any, other: Any) -> Any:
    """One side as the ordered levels or the times that the other side holds, as pandas reads it."""
    if kind(other) == "ordered" and (find_levels(side, other.categories) != NO_LEVEL).all():
        return pd.Categorical(side, dtype=other.dtype)
    if kind(other) in TIMES and kind(side) == "text":
        codes, texts = factorize_column(side, "x")
        return vector_of(_times_like(other, texts))[codes]
    return side


def _same_level(left: Any, right: Any) -> np.ndarray:
    """Each distinct pair is judged alone, so that no other row can change the answer."""
    (left_codes, lefts), (right_codes, rights) = (
        factorize_column(left, "x"),
        factorize_column(right, "x"),
    )
    pair_codes, pairs = pd.factorize(left_codes.astype(np.int64) * len(rights) + right_codes)
    indexes = [LevelIndex([level]) for level in rights]
    is_same = [
        indexes[at_right].find([lefts[at_left]]) != [NO_LEVEL]
        for at_left, at_right in zip(*np.divmod(pairs, len(rights)))
    ]
    return np.array(is_same).take(pair_codes)


def learn_comparison(sign: str) -> Callable[..., Node]:
    def learn(left: Computed, right: Computed, /) -> Node:
        sides = (left, right)
        factors = [side.values for side in sides if isinstance(side.values, pd.Categorical)]
        if sign in ORDERINGS and factors:
            return call(sign, *(_rank(side, factors) for side in sides))
        return call(sign, _as_time(left, right.values), _as_time(right, left.values))

    return learn


def _rank(side: Computed, factors: list[pd.Categorical]) -> Node:
    """A side of a comparison of ordered factors, whose order new data need not declare."""
    if not all(factor.ordered for factor in factors):
        raise TypeError("a factor has no order: write ordered(x, levels = c(...)), or use ==")
    levels = factors[0].categories.tolist()
    if factors[-1].categories.tolist() != levels:
        raise TypeError("ordered factors can be compared only if they have the same levels")
    if not side.is_constant:
        return call("level_code", side.node, levels=levels)
    level = single("the level to compare with", side.values)
    code = int(find_levels(side.values, levels)[0])
    if code == NO_LEVEL and not pd.isna(level):
        raise ValueError(f"{brief(level)} must be one of the levels {brief(levels)}")
    return Constant(np.nan if code == NO_LEVEL else code + 1)


def _as_time(side: Computed, other: Any) -> Node:
    if side.is_constant and kind(other) in TIMES:
        return Constant(_times_like(other, [single("the time to compare with", side.values)])[0])
    return side.node


def _times_like(times: Any, values: list[Any]) -> list[Any]:
    """Values to compare with dates or durations. Text is read as one, in their time zone."""

    def read(value: Any) -> Any:
        if kind(times) == "duration":
            return pd.Timedelta(value) if isinstance(value, str) else value
        value = pd.Timestamp(value) if isinstance(value, str) else value
        is_naive = isinstance(value, pd.Timestamp) and value.tz is None
        if not is_naive:
            return value
        # Where the clocks change, a time may come twice or not at all.
        return value.tz_localize(times.tz, ambiguous=True, nonexistent="shift_forward")

    return list(map(read, values))


def is_in(x: Any, /, table: list[Any]) -> np.ndarray:
    present = [each for each in table if not pd.isna(each)]
    if kind(x) == "number" and x.dtype.kind == "f" and kind(vector_of(present)) == "number":
        is_found = np.isin(x, np.array(present, float))
    else:
        is_found = find_levels(x, present) != NO_LEVEL
    return is_found | is_na(x) if len(present) < len(table) else is_found


def learn_in(x: Computed, /, table: Any) -> Node:
    values = list_of(vector_of([] if table is None else table))
    values = _times_like(x.values, values) if kind(x.values) in TIMES else values
    return call("%in%", x.node, table=values)


def ifelse(test: Any, yes: Any, no: Any, /) -> Any:
    is_true, is_false = _truth(test)
    branches = [(is_true, by_value(yes)), (is_false, by_value(no))]
    filled = [(rows, values) for rows, values in branches if not is_blank(values)]
    kinds = {kind(values) for _, values in filled}
    # Integers stay whole, since they may be codes that are too long for a float.
    is_whole = bool(filled) and all(values.dtype.kind in "iu" for _, values in filled)
    if kinds <= {"number", "boolean"} and not (is_whole and _has_long_codes(filled)):
        result = np.where(is_true, numbers(yes), np.where(is_false, numbers(no), np.nan))
        return logical(result == 1, np.isnan(result)) if kinds == {"boolean"} else result
    if len(kinds) > 1 and "text" not in kinds:
        raise TypeError(f"yes and no must be of one kind; got {' and '.join(sorted(kinds))}")
    chosen = np.full(len(test), None, object)
    for rows, values in filled:
        chosen[rows] = as_character(values[rows]) if "text" in kinds else list_of(values[rows])
    return chosen if "text" in kinds else to_plain_dtype(chosen, "ifelse")


def _has_long_codes(branches: list[tuple[np.ndarray, Any]]) -> bool:
    return any(np.nanmax(abs(numbers(values))) >= EXACT_INTEGERS for _, values in branches)


def learn_ifelse(test: Computed, yes: Computed, no: Computed, /) -> Node:
    branches = (yes, no)
    if any(isinstance(branch.values, pd.Categorical) for branch in branches):
        raise TypeError(
            "R's ifelse would turn a factor into its codes. For its labels, write "
            "as.character(x); for the codes, as.numeric(x)"
        )
    nodes = [branch.node for branch in branches]
    if "text" in (kinds := [kind(branch.values) for branch in branches]):
        nodes = [
            node if each == "text" else call("as.character", node)
            for node, each in zip(nodes, kinds)
        ]
    return call("ifelse", test.node, *nodes)
