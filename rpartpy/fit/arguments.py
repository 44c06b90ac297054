"""The arguments that say something about each row, or each predictor."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import brief, float_array, one_of, require_all, whole_number
from ..columns.values import array_of, plain
from ..formula.design import Design

NaAction = Literal[
    "rpart", "omit", "fail", "na.rpart", "na.omit", "na.exclude", "na.pass", "na.fail"
]
# R's rpart itself drops the rows that "na.pass" would leave without a response or any predictor.
_NA_ACTIONS = {"rpart": "rpart", "omit": "omit", "fail": "fail", "na.rpart": "rpart"}
_NA_ACTIONS |= {"na.pass": "rpart", "na.omit": "omit", "na.exclude": "omit", "na.fail": "fail"}


def by_row(name: str, values: Any, index: pd.Index) -> Any:
    """An array with a value for each row. A Series is aligned by its index."""
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if not values.index.is_unique:
            repeated = values.index[values.index.duplicated()][0]
            rule = "have data's own index, or a unique one"
            raise ValueError(f"{name} must {rule}; got {brief(repeated)} more than once")
        places = values.index.get_indexer(index)
        if (places < 0).any():
            absent = brief(index[places < 0][0])
            raise ValueError(
                f"{name} must have an index that covers the rows; got none for {absent}"
            )
        values = values.iloc[places]
    if np.ndim(values) != 1 or len(values) != len(index):
        found = f"length {len(values)}" if np.ndim(values) == 1 else brief(values)
        raise ValueError(f"{name} must have a value for each of the {len(index)} rows; got {found}")
    return plain(values if type(values) is np.ndarray else array_of(pd.Series(values)), name)


def apply_na_action(action: Any, design: Design, rows: np.ndarray) -> tuple[Design, np.ndarray]:
    """The rows that are left. None is kept that lacks the response, or every predictor."""
    if callable(action):
        result = action(design.model_frame().take(rows))
        if not isinstance(result, pd.DataFrame) or not result.index.isin(rows).all():
            rule = "return rows of the frame that it gets, with their index"
            raise ValueError(f"na_action must {rule}; got {type(result).__name__}")
        design, rows, action = design.amended(result), result.index.to_numpy(np.intp), None
    action = "rpart" if action is None else _NA_ACTIONS[one_of("na_action", action, _NA_ACTIONS)]
    is_dropped = design.lacks_response()
    if action == "rpart":
        (doubtful,) = np.isnan(design.x[0]).nonzero()
        if len(doubtful):
            is_dropped[doubtful] |= np.isnan(design.x[:, doubtful]).all(axis=0)
    else:
        is_missing = np.isnan(design.x)
        if action == "fail" and (is_dropped | is_missing.any(axis=0))[rows].any():
            names = [
                design.encoder.names[var] for var in np.flatnonzero(is_missing[:, rows].any(1))
            ]
            found = brief(names) if names else "the response"
            raise ValueError(f"na_action='fail' allows no missing values; got some in {found}")
        is_dropped |= is_missing.any(axis=0)
    return design, rows[~is_dropped[rows]] if np.any(is_dropped) else rows


def read_costs(cost: Any, names: Sequence[str]) -> np.ndarray:
    if cost is None:
        return np.ones(len(names))
    if isinstance(cost, Mapping) or (isinstance(cost, pd.Series) and cost.index.dtype.kind != "i"):
        named = {str(name): value for name, value in cost.items()}
        for name in named.keys() - names:
            raise ValueError(f"cost must name only the predictors {brief(names)}; got {name!r}")
        cost = [named.get(name, 1) for name in names]
    costs = float_array("cost", cost)
    if costs.shape != (len(names),):
        rule = f"a value for each of the {len(names)} predictors"
        raise ValueError(f"cost must have {rule}; got shape {costs.shape}")
    require_all("cost", "finite and above 0", costs, (costs > 0) & np.isfinite(costs))
    return costs


def read_seed(random_state: Any) -> int | np.random.Generator:
    """A number is left as one, since a generator is slow to make and may not be needed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return whole_number("random_state", random_state)


def read_generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(read_seed(random_state))
