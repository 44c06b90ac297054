"""What a method's labels mean: how they are named, printed and drawn."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from ..base import rformat

PANELS = ("shares", "box", "curve")


class Style:
    """How a tree's labels read. This one suits any method; subclasses know more of theirs.

    `print`, `summary` and `text` take R's arguments, with a value or a row for each node. A saved
    model keeps the attributes below and the texts of those three, and otherwise reads as the
    nearest of the package's own styles does.
    """

    title = ""  # above the cp table
    heading = "node), split, n, deviance, yval"  # above a printed tree
    default_type = "vector"  # of `predict`
    quantity = "{}"  # what a label measures; the braces stand for the response's name
    names: tuple[str, ...] = ()  # of a label's values
    is_ordinal = False  # the classes have an order
    is_ratio = False  # labels are compared by their ratio, as rates are
    has_classes: bool | None = None  # None if labels may be classes or numbers
    panel: str | Callable[..., Any] | None = None  # one of PANELS, or panel(ax, y, wt, label)
    # One leaf's columns in `leaves`: estimate(y, wt, label, parms, confidence). It also gets
    # `classes`, the tree's, and `groups`, each row's from 0, if it declares them.
    estimate: Callable[..., Any] | None = None

    @property
    def knows_quantity(self) -> bool:
        """False where a built-in `init` is paired with an `eval` that may estimate anything."""
        return self.quantity != Style.quantity

    @property
    def is_hazard(self) -> bool:
        """Whether a survival method's labels start with a relative hazard."""
        return self.names[0] == "hazard" if self.names else self.is_ratio

    def changed(self, **attributes: Any) -> Self:
        """A copy with other values for some attributes."""
        style = copy(self)
        vars(style).update(attributes)
        return style

    def as_init(self, y: np.ndarray, parms: Any, **others: Any) -> dict[str, Any]:
        """What an `init` returns for a method of this style."""
        formats = {"print": self.print, "summary": self.summary, "text": self.text}
        return {"y": y, "parms": parms, "style": self, **formats, **others}

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        """A name for each of a label's values."""
        return list(self.names) or ["yval", *(f"yval{place}" for place in range(2, width + 1))]

    def as_evaluated(self, labels: np.ndarray) -> np.ndarray:
        """A tree's labels as the method's `eval` gave them, for its other functions."""
        return labels

    def without_rows(self, labels: np.ndarray) -> np.ndarray:
        """What nodes that `reestimate` leaves empty keep of their parents' labels."""
        return labels

    def to_estimate(self, y: Any, classes: pd.Index | None) -> tuple[str, Any] | None:
        """Which of "mean", "shares" and "rate" `leaves` gives an interval for, and of what values.

        Nothing is known of how an arbitrary label varies, so this asks only for class shares.
        """
        numbers = y.codes + 1 if isinstance(y, pd.Categorical) else y
        if classes is None or y.ndim > 1 or not np.isin(numbers, range(1, len(classes) + 1)).all():
            return None
        return "shares", pd.Categorical.from_codes(numbers.astype(np.intp) - 1, classes)

    def reported(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """What `leaves` shows of the labels, before any estimate."""
        return {}

    def counts(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        """Each node's weight by class, if the labels hold it."""
        return None

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        """Each node's class probabilities, if the labels hold them."""
        return None

    def loss_matrix(self, parms: Any) -> np.ndarray | None:
        """What turns class probabilities into a class: truths by row, predictions by column."""
        return None

    def prior_scales(self, parms: Any) -> np.ndarray | None:
        """The factor by which the priors scale each class's weights, if the method has priors."""
        return None

    def span(self, y: Any) -> tuple[float, float] | None:
        """The scale to draw labels against, if not their own range."""
        return None

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        if y.ndim == 2 and label.ndim == 2 and y.shape == label.shape:
            return y - label
        return first_column(y) - first_column(label)

    def print(self, yval: np.ndarray, ylevel: Sequence[str] | None, digits: int) -> list[str]:
        if ylevel is not None:
            return class_names(yval, ylevel)
        columns = [rformat.rounded_column(values, digits) for values in np.atleast_2d(yval.T)]
        return [" ".join(row) for row in zip(*columns)]

    def summary(
        self, yval: np.ndarray, dev: np.ndarray, wt: np.ndarray, ylevel: Any, digits: int
    ) -> list[str]:
        return [
            f"  label={label}, deviance={rformat.general(risk, digits)}"
            for label, risk in zip(Style.text(self, yval, dev, wt, ylevel, digits, wt, False), dev)
        ]

    def text(
        self,
        yval: np.ndarray,
        dev: np.ndarray,
        wt: np.ndarray,
        ylevel: Sequence[str] | None,
        digits: int,
        n: np.ndarray,
        use_n: bool,
    ) -> list[str]:
        if ylevel is not None:
            labels = class_names(yval, ylevel)
        else:
            rows = yval.reshape(len(yval), -1)
            labels = [", ".join(rformat.readable(value, digits) for value in row) for row in rows]
        return [f"{label}\nn={size}" for label, size in zip(labels, n)] if use_n else labels


def first_column(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 1 else values[:, 0]


def class_names(yval: np.ndarray, ylevel: Sequence[str]) -> list[str]:
    return [ylevel[int(number) - 1] for number in first_column(yval)]
