"""All that a model, a tree or a bag, knows besides its trees. It holds no rows."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import time
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..columns.values import as_text
from ..control import Control
from ..fit.inputs import FitInputs
from ..formula.design import Encoder
from ..methods.bound import BoundMethod
from ..methods.protocol import Method
from ..methods.styles import Style


@dataclass(frozen=True, eq=False)
class Description:
    """The formula, the method and the settings that a tree or a bag was grown with."""

    encoder: Encoder
    control: Control
    method_name: str
    method: Method | None  # None after loading, if it was a user's own
    is_relative: bool  # a split's `improve` is a share of its node's risk
    is_survival: bool  # the method's `init` returned follow-up times
    style: Style
    formats: Mapping[str, Callable[..., Any]]  # the user's own "print", "summary" and "text"
    ylevels: pd.Index | None  # the classes, where a label starts with a class number
    is_ordered: bool | None  # None where the response is not a factor
    loss: np.ndarray | None  # truths by row, and predictions by column
    span: tuple[float, float] | None  # the range of the response, rounded outward
    deleted: int  # how many rows were left out for missing values
    arguments: Mapping[str, Any]  # those of the call that are kept, to read its data again
    forgotten: tuple[str, ...] = ()  # the names of those that are not kept, such as arrays
    response_levels: pd.Index | None = None  # of a factor response, whatever the labels are
    excluded_classes: tuple[int, ...] = ()  # the places in `ylevels` that only unused rows have
    alpha: float | None = None  # the level of the test, if `ctree` grew it

    @cached_property
    def class_names(self) -> list[str] | None:
        """The classes as text."""
        if self.ylevels is None:
            return None
        return [level_name(level) for level in self.ylevels.tolist()]

    @cached_property
    def _class_dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.ylevels, bool(self.is_ordered))

    def classes(self, numbers: np.ndarray) -> Any:
        """Turn class numbers, from 1, into the response's own values. NaN gives a missing one."""
        assert self.ylevels is not None
        codes = np.fmax(numbers, 0).astype(np.intp) - 1
        classes = pd.Categorical.from_codes(codes, dtype=self._class_dtype)
        return np.asarray(classes) if self.is_ordered is None else classes

    @property
    def point_type(self) -> str:
        """The type of prediction that gives a row's class, its value, or all its named values."""
        if self.ylevels is not None:
            return "class"
        return "matrix" if len(self.style.names) > 1 else "vector"

    def label_names(self, width: int) -> list[str]:
        """Name each value of a label that has `width` of them."""
        return self.style.column_names(width, self.class_names)

    def shares(self, labels: np.ndarray) -> np.ndarray | None:
        """Return the class probabilities in labels, as (nodes, classes); None if they have none."""
        return None if self.ylevels is None else self.style.shares(labels, len(self.ylevels))


def level_name(level: Any) -> str:
    """Write a level as text. As in R, 1.0 is "1", and a time at midnight is its date."""
    if isinstance(level, pd.Timestamp) and level.time() == time.min and not level.nanosecond:
        return str(level.date())
    if isinstance(level, bytes):
        return as_text(level)
    return f"{level:.0f}" if isinstance(level, float) and level.is_integer() else str(level)


def describe_model(inputs: FitInputs, bound: BoundMethod, control: Control) -> Description:
    """Describe a model that was grown on these inputs.

    Of the arguments that have a value for each row, only names and expressions are kept.
    """
    given = {name: value for name, value in inputs.given.items() if value is not None}
    arguments = {
        name: value
        for name, value in given.items()
        if isinstance(value, (str, int)) or callable(value)
    }
    forgotten = tuple(name for name in given if name not in arguments)
    arguments |= {"parms": deepcopy(inputs.parms), "cost": inputs.costs}
    style = bound.style
    method = inputs.method
    return Description(
        encoder=inputs.design.encoder,
        control=control,
        method_name=method.name,
        method=method,
        is_relative=method.relative,
        is_survival=bound.survival is not None,
        style=style,
        formats=bound.formats,
        ylevels=bound.ylevels,
        is_ordered=getattr(inputs.design.y, "ordered", None),
        loss=style.loss_matrix(bound.parms),
        span=style.span(bound.y),
        deleted=inputs.deleted,
        arguments=arguments,
        forgotten=forgotten,
        response_levels=getattr(inputs.design.y, "categories", None),
        excluded_classes=_excluded_classes(inputs, bound.ylevels),
        alpha=inputs.alpha,
    )


def _excluded_classes(inputs: FitInputs, ylevels: pd.Index | None) -> tuple[int, ...]:
    """Return the places of the classes that occur in the data, but in none of the rows used.

    Saving withholds their names. The levels of an ordered response are a scale, and no secret.
    """
    y = inputs.design.y
    is_unordered_factor = isinstance(y, pd.Categorical) and not y.ordered
    if inputs.is_whole or not is_unordered_factor:
        return ()
    if ylevels is None or not ylevels.equals(y.categories):
        return ()
    is_excluded = np.zeros(len(ylevels) + 1, bool)  # The last place is for missing responses.
    is_excluded[y.codes] = True
    is_excluded[y.codes[inputs.rows]] = False
    return tuple(np.flatnonzero(is_excluded[:-1]).tolist())
