"""All that a model knows besides its trees. It holds no rows."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import time
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..control import Control
from ..fit.inputs import FitInputs
from ..formula.design import Encoder
from ..methods.binding import BoundMethod
from ..methods.protocol import Method
from ..methods.style import Style


@dataclass(frozen=True, eq=False)
class Description:
    """The formula, the method and the settings that a tree or a bag was grown with."""

    encoder: Encoder
    control: Control
    method_name: str
    method: Method | None  # A user's does not survive saving.
    is_relative: bool  # `improve` is a share of the node's risk
    style: Style
    formats: Mapping[str, Callable[..., Any]]  # the user's own
    ylevels: pd.Index | None  # the classes, where a label starts with a class number
    is_ordered: bool | None  # None where the response is not a factor
    loss: np.ndarray | None  # truths by row, and predictions by column
    span: tuple[float, float] | None  # the range of the response, rounded outward
    deleted: int  # rows, for missing values
    arguments: Mapping[str, Any]  # those of the call that are kept, to read its data again
    forgotten: tuple[str, ...] = ()  # those that were given but are not kept, such as arrays
    response_levels: pd.Index | None = None  # of a factor, whatever the labels are
    excluded_classes: tuple[int, ...] = ()  # the places in `ylevels` that only unused rows have

    @cached_property
    def class_names(self) -> list[str] | None:
        return None if self.ylevels is None else list(map(level_name, self.ylevels.tolist()))

    @cached_property
    def _class_dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.ylevels, bool(self.is_ordered))

    def classes(self, numbers: np.ndarray) -> Any:
        """The response's own labels, for class numbers from 1. NaN gives a missing one."""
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
        return self.style.column_names(width, self.class_names)

    def shares(self, labels: np.ndarray) -> np.ndarray | None:
        return None if self.ylevels is None else self.style.shares(labels, len(self.ylevels))


def level_name(level: Any) -> str:
    """A level as text. As in R, 1.0 reads as 1."""
    if isinstance(level, pd.Timestamp) and level.time() == time.min and not level.nanosecond:
        return str(level.date())
    return f"{level:.0f}" if isinstance(level, float) and level.is_integer() else str(level)


def describe_model(inputs: FitInputs, bound: BoundMethod, control: Control) -> Description:
    """Of the arguments that have a value for each row, only names and expressions are kept."""
    given = {name: value for name, value in inputs.given.items() if value is not None}
    arguments = {
        name: value
        for name, value in given.items()
        if isinstance(value, (str, int)) or callable(value)
    }
    forgotten = tuple(name for name in given if name not in arguments)
    arguments |= {"parms": deepcopy(inputs.parms), "cost": inputs.costs}
    style, method = bound.style, inputs.method
    return Description(
        encoder=inputs.design.encoder,
        control=control,
        method_name=method.name,
        method=method,
        is_relative=method.relative,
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
    )


def _excluded_classes(inputs: FitInputs, ylevels: pd.Index | None) -> tuple[int, ...]:
    y = inputs.design.y
    if inputs.is_whole or ylevels is None or getattr(y, "ordered", True):
        return ()
    if not ylevels.equals(y.categories):
        return ()
    is_excluded = np.zeros(len(ylevels) + 1, bool)  # The last place is for missing responses.
    is_excluded[y.codes] = True
    is_excluded[y.codes[inputs.rows]] = False
    return tuple(np.flatnonzero(is_excluded[:-1]).tolist())
