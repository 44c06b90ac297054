"""Comparisons, `ifelse`, and R's three-valued logic.

A result is missing only if the missing input could change it:

>>> list_of(logical_and(vector_of([None, None]), vector_of([False, True])))
[False, nan]
"""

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
    TIME_KINDS,
    as_character,
    as_logical,
    as_numbers,
    decode_factor,
    first_present,
    is_all_missing,
    list_of,
    single_value,
    vector_kind,
    vector_of,
)

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, **ORDERINGS}


def _true_and_false(condition: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of where a condition is true, and where it is false. Missing is in neither."""
    if kind_of(condition) != "number" and not is_all_missing(condition):
        raise TypeError(f"a condition must be true or false; got {brief(first_present(condition))}")
    numbers = as_numbers(condition)
    return abs(numbers) > 0, numbers == 0


def _from_true_and_false(is_true: np.ndarray, is_false: np.ndarray) -> Any:
    return as_logical(is_true, ~(is_true | is_false))


def logical_and(left: Any, right: Any, /) -> Any:
    left_true, left_false = _true_and_false(left)
    right_true, right_false = _true_and_false(right)
    return _from_true_and_false(left_true & right_true, left_false | right_false)


def logical_or(left: Any, right: Any, /) -> Any:
    left_true, left_false = _true_and_false(left)
    right_true, right_false = _true_and_false(right)
    return _from_true_and_false(left_true | right_true, left_false & right_false)


def logical_not(x: Any, /) -> Any:
    is_true, is_false = _true_and_false(x)
    return _from_true_and_false(is_false, is_true)


def learn_xor(x: Computed, y: Computed, /) -> Node:
    return call("!=", call("!", x.node), call("!", y.node))


def is_na(x: Any, /) -> np.ndarray:
    return np.asarray(pd.isna(x))


# Comparisons


def comparison(sign: str) -> Callable[..., Any]:
    """Make the row function of a comparison, which is missing where either side is.

    Two texts are equal if they are the same level. Only terms of format 1 set its options. With
    `exact`, values compare as in pandas. With `narrow`, single-precision numbers are compared with
    a constant in single precision.
    """

    def compute(left: Any, right: Any, /, exact: bool = False, narrow: bool = False) -> Any:
        if narrow and (left.dtype == np.float32 or right.dtype == np.float32):
            left = as_numbers(left).astype(np.float32)
            right = as_numbers(right).astype(np.float32)
        compare = _compare_as_pandas if exact else _compare
        is_missing = is_na(left) | is_na(right)
        is_true = np.zeros(len(left), bool)
        if not is_missing.all():
            present = ~is_missing if is_missing.any() else slice(None)  # A slice copies nothing.
            is_true[present] = compare(sign, left[present], right[present])
        return as_logical(is_true, is_missing)

    return compute


def _compare(sign: str, left: Any, right: Any) -> np.ndarray:
    """Compare two vectors that have no missing values."""
    has_levels = kind_of(left) in ("text", "factor") or kind_of(right) in ("text", "factor")
    if has_levels and sign == "==":
        return _is_same_level(left, right)
    if has_levels and sign == "!=":
        return ~_is_same_level(left, right)
    left = decode_factor(left)
    right = decode_factor(right)
    if kind_of(left) != kind_of(right):
        raise TypeError(f"{brief(left[0])} and {brief(right[0])} cannot be compared")
    return _compare_values(sign, left, right)


def _compare_values(sign: str, left: Any, right: Any) -> np.ndarray:
    """Compare two vectors that are not factors. Integers are compared exactly, however long."""
    kinds = {kind_of(left), kind_of(right)}
    are_integers = left.dtype.kind in "iu" and right.dtype.kind in "iu"
    if kinds == {"number"} and not are_integers:
        left = as_numbers(left)
        right = as_numbers(right)
    elif kinds == {"text"}:
        left = np.asarray(left, object)
        right = np.asarray(right, object)
    return np.asarray(COMPARISONS[sign](left, right), bool)


def _is_same_level(left: Any, right: Any) -> np.ndarray:
    """Whether each row's two values are one level, such as "a" and "a ", or 1 and "1".

    Each distinct pair is judged alone, so that no other row can change the answer.
    """
    left_codes, left_values = factorize_column(left, "x")
    right_codes, right_values = factorize_column(right, "x")
    pair_of_row, pairs = pd.factorize(left_codes.astype(np.int64) * len(right_values) + right_codes)
    right_indexes = [LevelIndex([value]) for value in right_values]
    is_same = [
        right_indexes[right_code].find([left_values[left_code]]) != [NO_LEVEL]
        for left_code, right_code in zip(*np.divmod(pairs, len(right_values)))
    ]
    return np.array(is_same).take(pair_of_row)


def _compare_as_pandas(sign: str, left: Any, right: Any) -> Any:
    left, right = _read_like(left, right), _read_like(right, left)
    if vector_kind(left) == vector_kind(right) == "ordered":
        return COMPARISONS[sign](left, right)
    return _compare_values(sign, decode_factor(left), decode_factor(right))


def _read_like(side: Any, other: Any) -> Any:
    """Convert one side to the ordered levels or the times that the other holds, as pandas does."""
    if vector_kind(other) == "ordered" and (find_levels(side, other.categories) != NO_LEVEL).all():
        return pd.Categorical(side, dtype=other.dtype)
    if vector_kind(other) in TIME_KINDS and vector_kind(side) == "text":
        codes, texts = factorize_column(side, "x")
        return vector_of([_as_time_like(other, text) for text in texts])[codes]
    return side


def comparison_learner(sign: str) -> Callable[..., Node]:
    """Return the learner of a comparison, which fixes a factor's order, or reads text as a date."""

    def learn(left: Computed, right: Computed, /) -> Node:
        factors = [side.values for side in (left, right) if isinstance(side.values, pd.Categorical)]
        if sign in ORDERINGS and factors:
            levels = _common_order(factors)
            return call(sign, _rank_among(levels, left), _rank_among(levels, right))
        return call(sign, _as_time_if_needed(left, right), _as_time_if_needed(right, left))

    return learn


def _common_order(factors: list[pd.Categorical]) -> list[Any]:
    """Return the levels of one or two factors, which must be ordered, and alike."""
    if not all(factor.ordered for factor in factors):
        raise TypeError("a factor has no order: write ordered(x, levels = c(...)), or use ==")
    levels = factors[0].categories.tolist()
    if factors[-1].categories.tolist() != levels:
        raise TypeError("ordered factors can be compared only if they have the same levels")
    return levels


def _rank_among(levels: list[Any], side: Computed) -> Node:
    """Return the tree of a side's position among `levels`, which new data need not declare."""
    if not side.is_constant:
        return call("level_code", side.node, levels=levels)
    level = single_value("the level to compare with", side.values)
    code = int(find_levels(side.values, levels)[0])
    if code != NO_LEVEL:
        return Constant(code + 1)
    if pd.isna(level):
        return Constant(np.nan)
    raise ValueError(f"{brief(level)} must be one of the levels {brief(levels)}")


def _as_time_if_needed(side: Computed, other: Computed) -> Node:
    """Return a side's node, converted to a time if it is a constant compared with times."""
    if side.is_constant and vector_kind(other.values) in TIME_KINDS:
        value = single_value("the time to compare with", side.values)
        return Constant(_as_time_like(other.values, value))
    return side.node


def _as_time_like(times: Any, value: Any) -> Any:
    """Make a value comparable with `times`: read text, and put a date in their time zone."""
    if vector_kind(times) == "duration":
        return pd.Timedelta(value) if isinstance(value, str) else value
    if isinstance(value, str):
        value = pd.Timestamp(value)
    if isinstance(value, pd.Timestamp) and value.tz is None:
        # Where the clocks change, a time may come twice or not at all.
        return value.tz_localize(times.tz, ambiguous=True, nonexistent="shift_forward")
    return value


def is_in(x: Any, /, table: list[Any]) -> np.ndarray:
    """Compute R's `%in%`. It is never missing: a missing value is found if `table` has one."""
    present = [value for value in table if not pd.isna(value)]
    if x.dtype.kind == "f" and vector_kind(vector_of(present)) == "number":
        is_found = np.isin(x, np.array(present, float))
    else:
        is_found = find_levels(x, present) != NO_LEVEL
    if len(present) < len(table):
        return is_found | is_na(x)
    return is_found


def learn_in(x: Computed, /, table: Any) -> Node:
    values = [] if table is None else list_of(vector_of(table))
    if vector_kind(x.values) in TIME_KINDS:
        values = [_as_time_like(x.values, value) for value in values]
    return call("%in%", x.node, table=values)


# ifelse


def ifelse(test: Any, yes: Any, no: Any, /) -> Any:
    """Choose `yes` where `test` is true and `no` where it is false. If either is text, all is."""
    is_true, is_false = _true_and_false(test)
    # A branch of nothing but missing values has no say in the result's kind.
    branches = [(is_true, decode_factor(yes)), (is_false, decode_factor(no))]
    branches = [(rows, values) for rows, values in branches if not is_all_missing(values)]
    kinds = {vector_kind(values) for _, values in branches}

    if kinds <= {"number", "boolean"} and not _are_long_integers([each for _, each in branches]):
        result = np.where(is_true, as_numbers(yes), np.where(is_false, as_numbers(no), np.nan))
        return as_logical(result == 1, np.isnan(result)) if kinds == {"boolean"} else result

    is_text = "text" in kinds
    if len(kinds) > 1 and not is_text:
        raise TypeError(f"yes and no must be of one kind; got {' and '.join(sorted(kinds))}")
    chosen = np.full(len(test), None, object)
    for rows, values in branches:
        chosen[rows] = as_character(values[rows]) if is_text else list_of(values[rows])
    return chosen if is_text else to_plain_dtype(chosen, "ifelse")


def _are_long_integers(vectors: list[Any]) -> bool:
    """Whether all are integers, and some too long for a double. Those may be codes."""
    if not all(vector.dtype.kind in "iu" for vector in vectors):
        return False
    return any(np.nanmax(abs(as_numbers(vector))) >= EXACT_INTEGERS for vector in vectors)


def learn_ifelse(test: Computed, yes: Computed, no: Computed, /) -> Node:
    """Learn `ifelse`. If only one branch is text, the tree converts the other."""
    if isinstance(yes.values, pd.Categorical) or isinstance(no.values, pd.Categorical):
        raise TypeError(
            "R's ifelse would turn a factor into its codes. For its labels, write "
            "as.character(x); for the codes, as.numeric(x)"
        )
    is_yes_text = vector_kind(yes.values) == "text"
    is_no_text = vector_kind(no.values) == "text"
    yes_node = call("as.character", yes.node) if is_no_text and not is_yes_text else yes.node
    no_node = call("as.character", no.node) if is_yes_text and not is_no_text else no.node
    return call("ifelse", test.node, yes_node, no_node)
