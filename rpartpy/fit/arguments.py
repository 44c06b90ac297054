"""Reading and checking a call's arguments, one by one.

These are `weights`, `subset`, `counts`, `groups`, `na_action`, `cost` and `random_state`.

`weights` and `subset` may be expressions on the data's columns, which may also name the caller's
variables in `namespace`. With a `namespace` of None an expression can run no Python, which is how
text from a model file is read.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import brief, float_array, one_of, require_all, whole_number
from ..columns.frames import Table
from ..columns.levels import as_factor
from ..columns.spellings import warn_of_look_alikes
from ..columns.values import array_of, as_floats, kind_of, to_plain_dtype
from ..formula.design import Design
from ..formula.queries import run_query
from ..formula.tokens import FormulaText
from ..formula.vectors import as_numbers

NaAction = Literal[
    "rpart", "omit", "fail", "na.rpart", "na.omit", "na.exclude", "na.pass", "na.fail"
]
_NA_ACTIONS = {
    "rpart": "rpart",
    "omit": "omit",
    "fail": "fail",
    "na.rpart": "rpart",
    "na.pass": "rpart",  # R's rpart itself then drops rows without a response or any predictor.
    "na.omit": "omit",
    "na.exclude": "omit",
    "na.fail": "fail",
}

# `counts` repeats the rows in memory, so the repeated frame is limited.
_MOST_REPEATED_ROWS = 20_000_000
_MOST_REPEATED_CELLS = 200_000_000


# Any argument with a value for each row


def align_with_rows(name: str, values: Any, index: pd.Index) -> Any:
    """Return the argument `name` as an array of a plain dtype, with a value for each of `index`.

    A Series is aligned by its index, and any other sequence by position.

    >>> align_with_rows("weights", pd.Series({"b": 2, "a": 1}), pd.Index(["a", "b"]))
    array([1, 2])
    """
    if isinstance(values, pd.Series) and not values.index.equals(index):
        values = _in_order_of(index, values, name)
    if np.ndim(values) != 1 or len(values) != len(index):
        found = f"length {len(values)}" if np.ndim(values) == 1 else brief(values)
        raise ValueError(f"{name} must have a value for each of the {len(index)} rows; got {found}")
    if type(values) is not np.ndarray:
        values = array_of(pd.Series(values))
    return to_plain_dtype(values, name)


def _in_order_of(index: pd.Index, series: pd.Series, name: str) -> pd.Series:
    if not series.index.is_unique:
        repeated = series.index[series.index.duplicated()][0]
        rule = "have data's own index, or a unique one"
        raise ValueError(f"{name} must {rule}; got {brief(repeated)} more than once")
    positions = series.index.get_indexer(index)
    if (positions < 0).any():
        absent = brief(index[positions < 0][0])
        raise ValueError(f"{name} must have an index that covers the rows; got none for {absent}")
    return series.iloc[positions]


def names_a_column(argument: Any, frame: pd.DataFrame) -> bool:
    return isinstance(argument, str) and argument in map(str, frame.columns)


def read_column_or_values(name: str, argument: Any, frame: pd.DataFrame) -> Any:
    """Return a value for each row, from an argument that is a column's name or a sequence."""
    if isinstance(argument, str):
        table = Table(frame, f"{name} names a column, so data")
        table.require([argument])
        argument = table[argument]
    return align_with_rows(name, argument, frame.index)


def _require_numbers(name: str, values: Any) -> None:
    if kind_of(values) != "number":
        raise TypeError(f"{name} must be numbers; got {brief(list(values[:3]))}")


# weights, counts and groups


def read_weights(
    weights: Any, frame: pd.DataFrame, namespace: Mapping[str, Any] | None = None
) -> np.ndarray:
    """Return a weight for each row of the frame. It may be the caller's own array.

    Only the rows that are used need a valid weight, so `check_weights` is called on those later.
    """
    if weights is None:
        return np.ones(len(frame))
    if isinstance(weights, str) and not names_a_column(weights, frame):
        heading = "weights must be a column of data, or an expression on its columns"
        table = Table(frame, "weights names a column, so data")
        weights = run_query(FormulaText(weights, heading), table, namespace)
    elif isinstance(weights, int):
        weights = str(weights)  # A column's label.
    values = read_column_or_values("weights", weights, frame)
    _require_numbers("weights", values)
    return as_floats(values)


def check_weights(weights: np.ndarray) -> None:
    """Raise unless the weights of the rows used are present, not negative, and not all zero."""
    require_all("weights", "present, not missing", weights, ~np.isnan(weights))
    require_all("weights", "not negative", weights, weights >= 0)
    largest = weights.max()
    if largest == 0:
        raise ValueError("weights must not all be zero in the rows used; got only zeros")
    if not 1e-100 < largest < 1e100:  # Criteria square the weights' sums.
        raise ValueError(f"the largest of weights must lie in 1e-100 to 1e100; got {largest}")


def read_counts(counts: Any, frame: pd.DataFrame) -> np.ndarray:
    """Return how many identical rows each row of the frame stands for."""
    values = read_column_or_values("counts", counts, frame)
    _require_numbers("counts", values)
    values = as_floats(values)
    is_whole = (values >= 0) & (values == np.floor(values))
    require_all("counts", "whole numbers from 0 (for fractions, use weights=)", values, is_whole)
    most = min(_MOST_REPEATED_ROWS, _MOST_REPEATED_CELLS // frame.shape[1])
    if not 0 < values.sum() <= most:
        raise ValueError(
            f"counts must sum to between 1 and {most:,} in data of {frame.shape[1]} columns; got "
            f"{values.sum():,.0f}. For more, pass them as weights=, which repeats no rows."
        )
    return values.astype(np.intp)


def read_groups(groups: Any, frame: pd.DataFrame) -> Any:
    """Return the label of each row's group."""
    labels = read_column_or_values("groups", groups, frame)
    if kind_of(labels) in ("text", "factor"):
        # Two spellings of one group would let its rows into different folds.
        name = groups if isinstance(groups, str) else "groups"
        warn_of_look_alikes(name, as_factor(labels).categories.tolist())
    return labels


# subset


def read_subset(
    subset: Any, frame: pd.DataFrame, namespace: Mapping[str, Any] | None
) -> np.ndarray:
    """Return the positions of the rows that `subset` chooses.

    It may be a condition as text, a mask, or positions, which may repeat. A row whose condition
    is missing is left out.

    >>> read_subset("age > 30", pd.DataFrame({"age": [50, 20, None, 40]}), None).tolist()
    [0, 3]
    """
    if subset is None:
        return np.arange(len(frame))
    if isinstance(subset, str):
        return np.flatnonzero(_evaluate_condition(subset, frame, namespace))
    if np.ndim(subset) != 1:
        raise TypeError(f"subset must be a mask, a query or row positions; got {brief(subset)}")

    series = pd.Series(subset, dtype=None if len(subset) else int)
    values = to_plain_dtype(array_of(series), "subset")
    if values.dtype.kind == "b":
        mask = align_with_rows("subset", subset, frame.index)
        return np.flatnonzero(as_floats(mask) == 1)
    if kind_of(values) != "number":
        rule = "a mask, a query or row positions; for labels, write data.index.isin(labels)"
        raise TypeError(f"subset must be {rule}; got {brief(list(values[:3]))}")
    _refuse_ambiguous_positions(subset, values, len(frame))
    is_position = (values < len(frame)) & (values == np.floor(values))
    require_all("subset's positions", f"whole numbers below {len(frame)}", values, is_position)
    return values.astype(np.intp)


def _evaluate_condition(
    condition: str, frame: pd.DataFrame, namespace: Mapping[str, Any] | None
) -> np.ndarray:
    """Return a mask of the rows for which the condition is true."""
    heading = "subset must be a query that is true or false for each row of data"
    result = run_query(FormulaText(condition, heading), Table(frame, "data"), namespace)
    if result.dtype.kind != "b" and not pd.isna(result).all():
        raise ValueError(f"{heading}; got {condition!r}")
    return as_numbers(result) == 1


def _refuse_ambiguous_positions(subset: Any, values: np.ndarray, n_rows: int) -> None:
    """Raise for numbers that users of R, numpy and pandas would read in different ways."""
    if n_rows > 1 and len(values) == n_rows and np.isin(values, (0, 1)).all():
        doubt = "0 and 1 could be a mask or positions"
        mask = "subset == 1"
    elif isinstance(subset, pd.Series | pd.Index):
        doubt = "an integer Series or Index could hold labels or positions"
        mask = "data.index.isin(subset) or np.isin(np.arange(len(data)), subset)"
    elif (values < 0).any():
        doubt = "negative positions could exclude rows, or count from the end"
        mask = "~np.isin(np.arange(len(data)), positions)"
    else:
        return
    raise ValueError(f"subset is ambiguous: {doubt}. Write a boolean mask, as in {mask}")


# na_action


def apply_na_action(action: Any, design: Design, rows: np.ndarray) -> tuple[Design, np.ndarray]:
    """Drop from `rows`, which are positions in the design, those that `na_action` rules out.

    Whatever the action, no row is kept that lacks the response or every predictor. Returns the
    design, in which a user's function may have filled missing values, and the rows that are left.
    """
    if callable(action):
        design, rows = _call_na_action(action, design, rows)
        action = "rpart"
    elif action is None:
        action = "rpart"
    else:
        action = _NA_ACTIONS[one_of("na_action", action, _NA_ACTIONS)]

    is_dropped = design.lacks_response()
    if action == "rpart":
        # Only a row that lacks the first predictor can lack them all.
        suspects = np.flatnonzero(np.isnan(design.x[0]))
        is_dropped[suspects] |= np.isnan(design.x[:, suspects]).all(axis=0)
    else:
        is_dropped |= np.isnan(design.x).any(axis=0)

    if action == "fail" and is_dropped[rows].any():
        has_missing = np.isnan(design.x[:, rows]).any(axis=1)
        names = [design.encoder.names[var] for var in np.flatnonzero(has_missing)]
        found = brief(names) if names else "the response"
        raise ValueError(f"na_action='fail' allows no missing values; got some in {found}")
    if is_dropped.any():
        rows = rows[~is_dropped[rows]]
    return design, rows


def _call_na_action(
    function: Callable[..., Any], design: Design, rows: np.ndarray
) -> tuple[Design, np.ndarray]:
    """Run a user's `na_action` on the model frame. Returns its values and its rows' positions."""
    result = function(design.model_frame().take(rows))
    if not isinstance(result, pd.DataFrame) or not result.index.isin(rows).all():
        rule = "return rows of the frame that it gets, with their index"
        raise ValueError(f"na_action must {rule}; got {type(result).__name__}")
    return design.amended(result), result.index.to_numpy(np.intp)


# cost and random_state


def read_costs(cost: Any, names: Sequence[str]) -> np.ndarray:
    """Return each predictor's cost, from a sequence, or from a dict or Series keyed by name.

    >>> read_costs({"biopsy": 5}, ["age", "biopsy"])
    array([1., 5.])
    """
    if cost is None:
        return np.ones(len(names))
    if isinstance(cost, Mapping) or (isinstance(cost, pd.Series) and cost.index.dtype.kind != "i"):
        by_name = {str(name): value for name, value in cost.items()}
        if unknown := sorted(by_name.keys() - names):
            rule = f"name only the predictors {brief(names)}"
            raise ValueError(f"cost must {rule}; got {unknown[0]!r}")
        cost = [by_name.get(name, 1) for name in names]
    costs = float_array("cost", cost)
    if costs.shape != (len(names),):
        rule = f"a value for each of the {len(names)} predictors"
        raise ValueError(f"cost must have {rule}; got shape {costs.shape}")
    require_all("cost", "finite and above 0", costs, (costs > 0) & np.isfinite(costs))
    return costs


def read_seed(random_state: Any) -> int | np.random.Generator:
    """Return `random_state` as a generator, unless it is a number, which a model can record."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return whole_number("random_state", random_state)


def read_generator(random_state: Any) -> np.random.Generator:
    """Return `random_state` as a generator."""
    return np.random.default_rng(read_seed(random_state))
