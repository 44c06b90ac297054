"""From the arguments of a call to the rows that trees are grown on.

`rpart`, `ctree`, `cross_predict`, `bagging` and `forest` all take these steps:

    call = read_call(formula, data, ...)    encode the data, and read the other arguments
    inputs = call.inputs.usable()           drop the rows that `na_action` rules out
    training = inputs.train()               take the rows, and run the method's `init` on them
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.checks import warn
from ..columns.frames import as_frame
from ..columns.values import as_distinct_floats
from ..formula.design import Design, Encoder, build_design, rebuild_design
from ..formula.terms import Term, name_of
from ..methods.bound import BoundMethod, initialise
from ..methods.parms import ParmsError
from ..methods.protocol import Method, as_method
from .arguments import (
    align_with_rows,
    apply_na_action,
    check_weights,
    read_costs,
    read_counts,
    read_groups,
    read_subset,
    read_weights,
)
from .folds import draw_folds, number_labels, read_fold_labels

DATA_ARGUMENTS = ("weights", "subset", "na_action", "groups", "counts", "method", "parms", "cost")
"""The arguments of a fit that a verb such as `residuals` accepts along with `data=`."""

# In an offset, such as `log(years)`, `np.log(years)`, `log_years` or `ln_years`.
_LOGARITHM = re.compile(r"(?<![a-z])(log|ln)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows that a fit used, encoded. It shares no memory with the caller's data."""

    x: np.ndarray  # (predictors, rows)
    bound: BoundMethod  # the method after its `init`, with the rows' response and weights
    costs: np.ndarray  # of the predictors
    data_index: pd.Index  # of all the data, including rows that were not used
    groups: np.ndarray | None = None  # each row's group, numbered from 0
    folds: np.ndarray | None = None  # each row's fold, numbered from 0
    response: np.ndarray | None = None  # as it was before `init`, if it is one column of numbers

    @property
    def index(self) -> pd.Index:
        """The labels of these rows in the caller's data."""
        return self.data_index.take(self.bound.positions)


@dataclass(frozen=True, eq=False)
class FitInputs:
    """A call's checked arguments. They cover all the data, and `rows` says which rows to use."""

    design: Design
    index: pd.Index  # of all the data
    rows: np.ndarray  # the chosen rows' positions in the data, which may repeat
    weights: np.ndarray  # for each row of the data
    costs: np.ndarray  # of the predictors
    method: Method
    parms: Any
    na_action: Any
    groups: Any = None  # a label for each row of the data
    given: dict[str, Any] = field(default_factory=dict)  # the arguments as the caller wrote them
    deleted: int = 0  # how many rows `na_action` dropped
    alpha: float | None = None  # the level of `ctree`'s test, if that is to choose the predictors

    @cached_property
    def is_whole(self) -> bool:
        """Whether the chosen rows are all of the data, each once and in order."""
        return len(self.rows) == len(self.index) and bool(np.all(self.rows[1:] > self.rows[:-1]))

    @cached_property
    def group_numbers(self) -> np.ndarray | None:
        """Each chosen row's group, numbered from 0."""
        if self.groups is None:
            return None
        return number_labels("groups", self.groups[self.rows])

    def usable(self) -> "FitInputs":
        """Return these inputs without the rows that `na_action` drops, and check what is left."""
        design, rows = apply_na_action(self.na_action, self.design, self.rows)
        if not len(rows):
            rule = "a usable row, with the response and a predictor"
            raise ValueError(
                f"data must have {rule}; got none among the {len(self.rows)} rows chosen"
            )
        check_weights(self.weights[rows])
        design = design.for_rows(rows)
        deleted = max(len(self.rows) - len(rows), 0)  # A user's function may repeat rows.
        return replace(self, design=design, rows=rows, deleted=deleted)

    def draw_folds(
        self, name: str, folds: Any, seed: int | np.random.Generator
    ) -> np.ndarray | None:
        """Return each chosen row's fold, or None. `folds` is as `read_fold_labels` returns it."""
        y = self.design.y[self.rows] if hasattr(folds, "split") else None
        weights = self.weights[self.rows]
        return draw_folds(name, folds, self.rows, y, weights, self.group_numbers, seed)

    def train(self, folds: np.ndarray | None = None) -> TrainingRows:
        """Take the chosen rows, and run the method's `init` on them. `folds` is only recorded."""
        design = self.design
        rows = self.rows
        x = design.x if self.is_whole else design.x.take(rows, axis=1)
        y = design.y if self.is_whole else design.y[rows]
        offset = None if design.offset is None else design.offset[rows]
        weights = self.weights[rows]
        response_name = name_of(design.encoder.formula.response)
        try:
            bound = initialise(self.method, y, offset, self.parms, weights, rows, design.classes)
        except ValueError as error:
            if isinstance(error, ParmsError) or not self.method.is_built_in:
                raise
            # A method sees only numbers, so its own message cannot name their column.
            complaint = str(error).rstrip(".")
            raise ValueError(f"{complaint}. The response is {response_name}.") from None
        if bound.ylevels is None and isinstance(y, np.ndarray) and y.dtype.kind in "iuO":
            # Long integers were kept whole in case they were classes. They are not, so refuse them.
            as_distinct_floats(design.response, response_name)
        response = np.array(y, np.float64) if isinstance(y, np.ndarray) and y.ndim == 1 else None
        return TrainingRows(x, bound, self.costs, self.index, self.group_numbers, folds, response)


class FitCall(NamedTuple):
    """What `read_call` returns. With `counts`, it describes the frame with its rows repeated."""

    inputs: FitInputs
    frame: pd.DataFrame
    folds: dict[str, Any]  # by argument: a number, a splitter, or a label for each row


def read_call(
    formula: Any,
    data: Any,
    namespace: Mapping[str, Any] | None,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: Any = None,
    method: Any = None,
    parms: Any = None,
    cost: Any = None,
    groups: Any = None,
    counts: Any = None,
    folds: Mapping[str, Any] | None = None,
    is_training: bool = False,
) -> FitCall:
    """Encode the data, and read the other arguments of a fit. Most are as for `rpart`.

    `namespace` holds the caller's variables. If it is None, no text can run Python code.
    `folds` holds the arguments that ask for folds, by name, as in `{"xval": 10}`.
    `formula` may be an existing fit's `Encoder`, to encode the data as that fit did. `is_training`
    then says whether this is the data that it was fitted to. It may also be a `FitCall`,
    which is returned as it is: so `cross_predict` hands a fold's rows to any learner.
    """
    if isinstance(formula, FitCall):
        return formula
    frame = as_frame(data, "data")
    folds = folds or {}
    given = {
        "weights": weights,
        "subset": subset,
        "na_action": na_action,
        "groups": groups,
        "counts": counts,
        **folds,
    }
    # A column that one of these arguments names is no predictor, so `.` leaves it out.
    reserved = [each for each in (groups, counts, *folds.values()) if isinstance(each, str)]
    folds = {name: read_fold_labels(name, each, frame) for name, each in folds.items()}
    if groups is not None:
        groups = read_groups(groups, frame)

    if counts is not None:
        # Repeat the rows, and with them every argument that has a value for each row. One that
        # is an expression is computed later, on the repeated frame.
        originals = np.repeat(np.arange(len(frame)), read_counts(counts, frame))
        if np.ndim(weights) > 0:
            weights = align_with_rows("weights", weights, frame.index)[originals]
        if not isinstance(subset, str | None):
            subset = _repeat_subset(subset, frame, originals)
        if groups is not None:
            groups = groups[originals]
        folds = {name: each[originals] if np.ndim(each) else each for name, each in folds.items()}
        frame = frame.take(originals)

    if isinstance(formula, Encoder):
        design = rebuild_design(formula, frame, is_training)
    else:
        design = build_design(formula, frame, {} if namespace is None else namespace, reserved)
    if method is None:
        method = _default_method(design)
        if method == "anova":
            _warn_of_counts_with_exposure(design)
    inputs = FitInputs(
        design=design,
        index=frame.index,
        method=as_method(method),
        rows=read_subset(subset, frame, namespace),
        costs=read_costs(cost, design.encoder.names),
        weights=read_weights(weights, frame, namespace),
        parms=parms,
        na_action=na_action,
        groups=groups,
        given=given,
    )
    return FitCall(inputs, frame, folds)


def _repeat_subset(subset: Any, frame: pd.DataFrame, originals: np.ndarray) -> np.ndarray:
    """Turn a subset of `frame` into one of its repeated rows, whose positions are `originals`.

    Returns a mask, or positions if the subset chooses some row more than once.
    """
    times_chosen = np.bincount(read_subset(subset, frame, {}), minlength=len(frame))[originals]
    if times_chosen.max() <= 1:
        return times_chosen == 1
    return np.repeat(np.arange(len(originals)), times_chosen)


def _default_method(design: Design) -> str:
    """Choose the method from the response, as R does."""
    response = design.encoder.formula.response
    if isinstance(design.y, pd.Categorical):
        return "class"
    if isinstance(response, Term) and response.function == "Surv":
        return "exp"
    if design.y.ndim == 2:
        return "poisson"
    return "anova"


def _warn_of_counts_with_exposure(design: Design) -> None:
    """Warn if the formula is that of a Poisson regression, which by default gets least squares."""
    offsets = [name_of(offset) for offset in design.encoder.formula.offsets]
    logarithms = [name for name in offsets if _LOGARITHM.search(name)]
    if not logarithms:
        return
    y = design.y[~design.lacks_response()]
    if np.all((y >= 0) & (y % 1 == 0)):
        warn(
            f"the response holds counts and has the offset {logarithms[0]}, but the default method "
            'is "anova", which subtracts the offset and fits least squares. For rates, pass '
            'method="poisson". To keep least squares, pass method="anova".'
        )


def check_data_arguments(verb: str, arguments: Mapping[str, Any]) -> None:
    """Raise if a verb was given a keyword that is not one of `DATA_ARGUMENTS`."""
    if unknown := [name for name in arguments if name not in DATA_ARGUMENTS]:
        allowed = ", ".join(DATA_ARGUMENTS)
        raise TypeError(f"{verb} takes only {allowed} beside data=; got {unknown[0]!r}")
