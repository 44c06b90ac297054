"""From the arguments of a call to the rows that trees are grown on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..columns.values import distinct_floats
from ..formula.design import Design
from ..formula.syntax import name_of
from ..methods.binding import BoundMethod, initialise
from ..methods.protocol import Method
from .arguments import apply_na_action
from .partitions import draw_folds, number_labels
from .selection import check_weights


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows that a fit used, encoded. It shares no memory with the caller's data."""

    x: np.ndarray  # (predictors, rows)
    bound: BoundMethod  # holds their response and weights
    costs: np.ndarray  # of the predictors
    data_index: pd.Index  # of all the data
    groups: np.ndarray | None = None  # each row's, numbered from 0
    folds: np.ndarray | None = None  # likewise

    @property
    def index(self) -> pd.Index:
        return self.data_index.take(self.bound.positions)


@dataclass(frozen=True, eq=False)
class FitInputs:
    """A call's arguments, checked, and the rows that it asks for."""

    design: Design
    index: pd.Index  # of all the data
    rows: np.ndarray  # positions in the data
    weights: np.ndarray  # of all the data
    costs: np.ndarray
    method: Method
    parms: Any
    na_action: Any
    groups: Any = None  # a label for each row of the data
    given: dict[str, Any] = field(default_factory=dict)  # as the caller wrote them
    deleted: int = 0  # rows, for missing values

    @cached_property
    def is_whole(self) -> bool:
        """Whether the rows are all of the data, each once and in order."""
        return len(self.rows) == len(self.index) and np.all(self.rows[1:] > self.rows[:-1])

    @property
    def row_weights(self) -> np.ndarray:
        """Those of the chosen rows. They may be the caller's own array."""
        return self.weights if self.is_whole else self.weights[self.rows]

    @cached_property
    def group_numbers(self) -> np.ndarray | None:
        """Each chosen row's group, numbered from 0."""
        return None if self.groups is None else number_labels("groups", self.groups[self.rows])

    def draw_folds(
        self, name: str, folds: Any, seed: int | np.random.Generator
    ) -> np.ndarray | None:
        """Each chosen row's fold. `folds` is as `read_fold_labels` leaves it."""
        y = self.design.y[self.rows] if hasattr(folds, "split") else None
        return draw_folds(name, folds, self.rows, y, self.row_weights, self.group_numbers, seed)

    def usable(self) -> "FitInputs":
        """These inputs without the rows that `na_action` drops."""
        design, rows = apply_na_action(self.na_action, self.design, self.rows)
        if not len(rows):
            rule = "a usable row, with the response and a predictor"
            raise ValueError(
                f"data must have {rule}; got none among the {len(self.rows)} rows chosen"
            )
        is_same = rows is self.rows
        check_weights(self.row_weights if is_same else self.weights[rows])
        design = design.for_rows(rows, is_same and self.is_whole)
        if is_same and design is self.design and not self.deleted:
            return self
        return replace(self, design=design, rows=rows, deleted=max(len(self.rows) - len(rows), 0))

    def train(self, folds: np.ndarray | None = None) -> TrainingRows:
        """Take the rows, and run the method's `init` on them."""
        design, rows = self.design, self.rows
        x, y, weights = design.x, design.y, self.weights.take(rows)
        if not self.is_whole:
            x = x.take(rows, axis=1)
            y = y.take(rows, axis=0) if type(y) is np.ndarray else y[rows]
        offset = None if design.offset is None else design.offset[rows]
        try:
            bound = initialise(self.method, y, offset, self.parms, weights, rows, design.classes)
        except ValueError as error:
            if not self.method.is_built_in or "parms" in str(error):
                raise
            # A method sees only numbers, and so cannot name their column.
            response = name_of(design.encoder.formula.response)
            raise ValueError(f"{str(error).rstrip('.')}. The response is {response}.") from None
        if bound.ylevels is None and y.dtype.kind in "iuO" and isinstance(y, np.ndarray):
            # Integers that floats would merge were kept whole, in case they were classes.
            distinct_floats(design.response, name_of(design.encoder.formula.response))
        return TrainingRows(x, bound, self.costs, self.index, self.group_numbers, folds)
