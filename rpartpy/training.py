"""From the arguments of a call to the rows that trees are grown on."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .arguments import apply_na_action, check_weights, read_costs, read_subset, read_weights
from .formula.design import Design
from .formula.terms import Term
from .methods.learner import Learner, initialise
from .methods.protocol import Method, as_method


def callers_namespace() -> Mapping[str, Any]:
    """The variables of whoever called the function that calls this."""
    frame = sys._getframe(2)
    return ChainMap(frame.f_locals, frame.f_globals)


@dataclass(frozen=True, eq=False)
class Training:
    """The rows used, encoded. It shares no memory with the caller's data."""

    x: np.ndarray
    learner: Learner
    costs: np.ndarray
    data_index: pd.Index
    folds: np.ndarray | None = None

    @property
    def index(self) -> pd.Index:
        return self.data_index.take(self.learner.positions)


@dataclass(frozen=True, eq=False)
class Study:
    """A call's arguments, checked, with the rows that `subset` and `na_action` leave."""

    design: Design
    index: pd.Index
    rows: np.ndarray
    deleted: int  # for missing values
    weights: np.ndarray  # of all the data
    costs: np.ndarray
    method: Method
    parms: Any

    def train(self) -> Training:
        design, rows = self.design, self.rows
        weights = self.weights[rows]
        check_weights(weights)
        is_whole = len(rows) == len(self.index) and (rows[1:] > rows[:-1]).all()
        x, y = (design.x, design.y) if is_whole else (design.x.take(rows, axis=1), design.y[rows])
        offset = None if design.offset is None else design.offset[rows]
        learner = initialise(self.method, y, offset, self.parms, weights, rows, design.classes)
        return Training(x, learner, self.costs, self.index)


def read_study(
    design: Design,
    frame: pd.DataFrame,
    namespace: Mapping[str, Any],
    weights: Any = None,
    subset: Any = None,
    na_action: Any = None,
    method: Any = None,
    parms: Any = None,
    cost: Any = None,
) -> Study:
    method = as_method(_guess_method(design) if method is None else method)
    chosen = read_subset(subset, frame, namespace)
    design, rows = apply_na_action(na_action, design, chosen)
    if not len(rows):
        rule = "a usable row, with the response and a predictor"
        raise ValueError(f"data must have {rule}; got none among the {len(chosen)} rows chosen")
    weights, costs = read_weights(weights, frame), read_costs(cost, design.encoder.names)
    check_weights(weights[rows])
    deleted = max(len(chosen) - len(rows), 0)
    return Study(design, frame.index, rows, deleted, weights, costs, method, parms)


def _guess_method(design: Design) -> str:
    response = design.encoder.formula.response
    if isinstance(design.y, pd.Categorical):
        return "class"
    if isinstance(response, Term) and response.function == "Surv":
        return "exp"
    return "poisson" if design.y.ndim == 2 else "anova"
