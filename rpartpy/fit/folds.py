"""Assigning each row to a fold, for cross-validation.

The user asks for folds in one of three ways: their number, a label for each row, or a scikit-learn
splitter. Throughout, `name` is that of the argument, such as "xval", for error messages.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief, whole_number
from ..columns.levels import as_factor
from .arguments import read_column_or_values


def read_fold_labels(name: str, folds: Any, frame: pd.DataFrame) -> Any:
    """Return a number of folds or a splitter as it is, and otherwise a label for each row."""
    if isinstance(folds, str) or np.ndim(folds) > 0:
        return read_column_or_values(name, folds, frame)
    if hasattr(folds, "split"):
        return folds
    return whole_number(name, folds)


def number_labels(name: str, labels: Any) -> np.ndarray:
    """Number the labels of folds or groups from 0, in their sorted order.

    >>> number_labels("groups", np.array(["site 2", "site 1", "site 1 "], object)).tolist()
    [1, 0, 0]
    """
    codes = as_factor(labels).remove_unused_categories().codes.astype(np.intp)
    if (codes < 0).any():
        raise ValueError(f"{name} must have a label for each row used; got a missing label")
    return codes


def draw_folds(
    name: str,
    folds: Any,
    rows: np.ndarray,
    y: Any,
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int | np.random.Generator,
) -> np.ndarray | None:
    """Return the fold of each of `rows`, from 0, or None if there is to be no cross-validation.

    `folds` is as `read_fold_labels` returns it, and `rows` are positions in the data. `y`,
    `weights` and `groups` have a value for each of `rows`. Groups are numbered from 0, and only a
    splitter reads `y`.

    A group's rows are all in one fold, and leaving out any fold leaves some weight to grow on.
    """
    has_weight = weights > 0
    if isinstance(folds, int):
        return _draw_at_random(name, folds, has_weight, groups, seed)
    if hasattr(folds, "split"):
        fold_of_row = _ask_splitter(name, folds, y, groups)
    else:
        fold_of_row = number_labels(name, folds[rows])

    if _are_all_equal(fold_of_row):
        raise ValueError(f"{name} must put the rows used in two or more folds; got only one")
    if _are_all_equal(fold_of_row[has_weight]):
        raise ValueError(
            f"{name} must leave some weight outside each fold; got a fold that holds all of the "
            "weight. Choose other folds, or give more rows a weight."
        )
    if groups is not None and _divides_a_group(fold_of_row, groups):
        raise ValueError(
            f"{name} must keep each of groups= in one fold; got folds that part a group. Pass "
            "a number of folds, or a splitter such as GroupKFold."
        )
    return fold_of_row


def _draw_at_random(
    name: str,
    n_folds: int,
    has_weight: np.ndarray,
    groups: np.ndarray | None,
    seed: int | np.random.Generator,
) -> np.ndarray | None:
    """Deal the groups out evenly to the folds. Without `groups`, each row is one.

    Returns None for fewer than two folds, or if only one group has any weight.
    """
    if n_folds < 2:
        return None
    if groups is None:
        groups = np.arange(len(has_weight))
    elif _are_all_equal(groups):
        raise ValueError(f"groups must hold two or more groups for {name} to part; got only one")
    if _are_all_equal(groups[has_weight]):
        return None

    n_groups = int(groups.max()) + 1
    generator = np.random.default_rng(seed)
    while True:  # Draw again if all the weight fell in one fold.
        fold_of_group = np.arange(n_groups) % min(n_folds, n_groups)
        generator.shuffle(fold_of_group)
        fold_of_row = fold_of_group[groups]
        if not _are_all_equal(fold_of_row[has_weight]):
            return fold_of_row


def _ask_splitter(name: str, splitter: Any, y: Any, groups: np.ndarray | None) -> np.ndarray:
    """Return each row's fold, from a scikit-learn splitter whose test sets partition the rows."""
    n_rows = len(y)
    not_a_partition = ValueError(
        f"{name} must test each of the {n_rows} rows used once, and train on all the others, as "
        f"KFold does; got {brief(splitter)}"
    )
    placeholder_x = np.zeros((n_rows, 1), np.intp)  # A splitter reads only its length.
    target = y.codes if isinstance(y, pd.Categorical) else y
    fold_of_row = np.full(n_rows, -1, np.intp)
    for fold, (train, test) in enumerate(splitter.split(placeholder_x, target, groups)):
        is_tested_twice = (fold_of_row[test] >= 0).any()
        if is_tested_twice or len(train) + len(test) != n_rows:
            raise not_a_partition
        fold_of_row[test] = fold
    if (fold_of_row < 0).any():
        raise not_a_partition
    return number_labels(name, fold_of_row)


def _are_all_equal(numbers: np.ndarray) -> bool:
    return bool((numbers == numbers[:1]).all())


def _divides_a_group(fold_of_row: np.ndarray, groups: np.ndarray) -> bool:
    fold_of_group = np.empty(groups.max() + 1, np.intp)
    fold_of_group[groups] = fold_of_row  # Each group gets the fold of one of its rows.
    return bool((fold_of_group[groups] != fold_of_row).any())
