"""The arguments that say which rows belong together, and how many rows each stands for."""

from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, require_all, whole_number
from ..columns.frames import Table
from ..columns.values import as_factor, as_floats, kind_of
from ..columns.variables import warn_of_look_alikes
from .arguments import by_row

MOST_COUNTED_ROWS, MOST_COUNTED_CELLS = 2 * 10**7, 2 * 10**8


def names_a_column(given: Any, frame: pd.DataFrame) -> bool:
    return isinstance(given, str) and given in map(str, frame.columns)


def column_or_values(name: str, given: Any, frame: pd.DataFrame) -> Any:
    """An array with a value for each row, from a column's name or a sequence."""
    if isinstance(given, str):
        table = Table(frame, f"{name} names a column, so data")
        table.require([given])
        given = table[given]
    return by_row(name, given, frame.index)


def read_groups(groups: Any, frame: pd.DataFrame) -> Any:
    """Each row's group. Two spellings of one group would let its rows into different folds."""
    labels = column_or_values("groups", groups, frame)
    if kind_of(labels) in ("text", "factor"):
        name = groups if isinstance(groups, str) else "groups"
        warn_of_look_alikes(name, as_factor(labels).categories.tolist())
    return labels


def read_counts(counts: Any, frame: pd.DataFrame) -> np.ndarray:
    """How many identical rows each row stands for."""
    values = column_or_values("counts", counts, frame)
    if kind_of(values) != "number":
        raise TypeError(f"counts must be numbers; got {brief(list(values[:3]))}")
    values = as_floats(values)
    is_whole = (values >= 0) & (values == np.floor(values))
    require_all("counts", "whole numbers from 0 (for fractions, use weights=)", values, is_whole)
    most = min(MOST_COUNTED_ROWS, MOST_COUNTED_CELLS // frame.shape[1])
    if not 0 < values.sum() <= most:
        raise ValueError(
            f"counts must sum to between 1 and {most:,} in data of {frame.shape[1]} columns; got "
            f"{values.sum():,.0f}. For more, pass them as weights=, which repeats no rows."
        )
    return values.astype(np.intp)


def number_labels(name: str, labels: Any) -> np.ndarray:
    """Each row's label as a number from 0, in the labels' sorted order."""
    # As a factor, so that "site 1" and "site 1 " are not taken for two groups.
    codes = as_factor(labels).remove_unused_categories().codes.astype(np.intp)
    if codes.min(initial=0) < 0:
        raise ValueError(f"{name} must have a label for each row used; got a missing label")
    return codes


def read_fold_labels(name: str, folds: Any, frame: pd.DataFrame) -> Any:
    """A number of folds or a splitter as it is, and otherwise a label for each row of the data."""
    if isinstance(folds, str) or (type(folds) is not int and np.ndim(folds)):
        return column_or_values(name, folds, frame)
    return folds if hasattr(folds, "split") else whole_number(name, folds)


def draw_folds(
    name: str,
    folds: Any,
    rows: np.ndarray,
    y: Any,
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int | np.random.Generator,
) -> np.ndarray | None:
    """The fold of each of these rows, from 0, or None if there are not two folds to be had.

    `y`, `weights` and `groups` are those of the rows. Only a splitter reads `y`.
    """
    if isinstance(folds, int):
        return _at_random(name, folds, weights > 0, groups, seed)
    is_splitter = hasattr(folds, "split")
    numbers = _split(name, folds, y, groups) if is_splitter else number_labels(name, folds[rows])
    if not numbers.any():
        raise ValueError(f"{name} must put the rows used in two or more folds; got only one")
    if _is_in_one_fold(numbers, weights > 0):
        raise ValueError(
            f"{name} must leave some weight outside each fold; got a fold that holds all of the "
            "weight. Choose other folds, or give more rows a weight."
        )
    if groups is not None:
        fold_of_group = np.empty(groups.max() + 1, np.intp)
        fold_of_group[groups] = numbers
        if (fold_of_group[groups] != numbers).any():
            raise ValueError(
                f"{name} must keep each of groups= in one fold; got folds that part a group. Pass "
                "a number of folds, or a splitter such as GroupKFold."
            )
    return numbers


def _at_random(
    name: str,
    count: int,
    has_weight: np.ndarray,
    groups: np.ndarray | None,
    seed: int | np.random.Generator,
) -> np.ndarray | None:
    if count < 2:
        return None
    if groups is not None and not groups.any():
        raise ValueError(f"groups must hold two or more groups for {name} to part; got only one")
    if np.count_nonzero(has_weight) < 2 if groups is None else _is_in_one_fold(groups, has_weight):
        return None
    size = len(has_weight) if groups is None else int(groups.max()) + 1
    generator = np.random.default_rng(seed)
    while True:
        folds = np.arange(size) % min(count, size)
        generator.shuffle(folds)
        folds = folds if groups is None else folds[groups]
        if not _is_in_one_fold(folds, has_weight):
            return folds


def _is_in_one_fold(folds: np.ndarray, has_weight: np.ndarray) -> bool:
    """Whether leaving out one fold would leave nothing to grow a tree on."""
    weighted = folds if np.all(has_weight) else folds[has_weight]
    return not np.any(weighted != weighted[:1])


def _split(name: str, splitter: Any, y: Any, groups: np.ndarray | None) -> np.ndarray:
    """Each row's fold, from a scikit-learn splitter."""
    folds, tests = np.zeros(len(y), np.intp), np.zeros(len(y), np.intp)
    target = y.codes if isinstance(y, pd.Categorical) else y
    for fold, (train, test) in enumerate(splitter.split(tests[:, None], target, groups)):
        if len(train) + len(test) != len(y) or tests[test].any():
            break
        folds[test], tests[test] = fold, 1
    else:
        if tests.all():
            return number_labels(name, folds)
    raise ValueError(
        f"{name} must test each of the {len(y)} rows used once, and train on all the others, as "
        f"KFold does; got {brief(splitter)}"
    )
