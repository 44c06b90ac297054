"""How a method's labels read. This default suits any method; built-in ones refine it."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..base import rformat


class Style:
    """The three formats take R's arguments, with a value or a row for each node.

    A model file names its style by the name of the class, so no subclass may be renamed.
    """

    by_name: ClassVar[dict[str, type["Style"]]] = {}
    title = ""
    heading = "node), split, n, deviance, yval"
    default_type = "vector"
    quantity = "{}"  # what a label measures, given the response's name
    is_ordinal = False
    has_classes: bool | None = None  # None if it can show labels of either sort

    def __init_subclass__(cls) -> None:
        Style.by_name[cls.__name__] = cls

    def as_init(self, y: np.ndarray, parms: Any, **others: Any) -> dict[str, Any]:
        """The result of a built-in `init`."""
        formats = {"print": self.print, "summary": self.summary, "text": self.text}
        return {"y": y, "parms": parms, "style": self, **formats, **others}

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        """Names for a label's values; the first is always yval."""
        return ["yval", *(f"yval{place}" for place in range(2, width + 1))]

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        """Each node's class probabilities, if the labels hold them."""
        return None

    def loss_matrix(self, parms: Any) -> np.ndarray | None:
        """What turns class probabilities into a class: truths by row, predictions by column."""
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


Style.by_name["Style"] = Style


def first_column(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 1 else values[:, 0]


def class_names(yval: np.ndarray, ylevel: Sequence[str]) -> list[str]:
    return [ylevel[int(number) - 1] for number in first_column(yval)]
