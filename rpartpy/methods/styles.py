"""Styles: what a method's labels mean, and so how they are named, printed and drawn.

A label is a row of numbers, which the engine only stores. Everything that shows a tree asks its
style what those numbers are. A model file names its style by its class, so none may be renamed.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from ..base import rformat
from .rates import exposures_and_events, poisson_deviances

PANELS = ("shares", "box", "curve")


class Style:
    """The style of labels that are just numbers. It suits any method; subclasses know more.

    `labels` is always (nodes, values). `print`, `summary` and `text` take R's arguments instead:
    for each node its label `yval` (a number or a row), its risk `dev`, its weight `wt` and its
    rows `n`; and `ylevel`, the names of the classes, if any.

    A built-in `init` may be mixed with a user's `eval`, so a subclass may meet labels of another
    width than its own. It then falls back on this class.
    """

    title = ""  # above the cp table
    heading = "node), split, n, deviance, yval"  # above a printed tree
    default_type = "vector"  # of `predict`
    quantity = "{}"  # what a label measures; the braces stand for the response's name
    names: tuple[str, ...] = ()  # of a label's values
    is_ordinal = False  # the classes have an order
    is_ratio = False  # labels are compared by their ratio, as rates are
    has_own_residuals = False  # they are something else than the response less the label
    has_classes: bool | None = None  # None if labels may be classes or numbers
    panel: str | Callable[..., Any] | None = None  # one of PANELS, or panel(ax, y, wt, label)
    # One leaf's columns in `leaves`: estimate(y, wt, label, parms, confidence). It also gets
    # `classes`, the tree's, and `groups`, each row's from 0, if it declares them.
    estimate: Callable[..., Any] | None = None

    @property
    def knows_quantity(self) -> bool:
        """False where a built-in `init` is paired with an `eval` that may estimate anything."""
        return self.quantity != Style.quantity

    def changed(self, **attributes: Any) -> Self:
        """Return a copy with other values for some attributes."""
        style = copy(self)
        vars(style).update(attributes)
        return style

    def formats(self) -> dict[str, Callable[..., list[str]]]:
        """Return R's three functions that word a node, by name."""
        return {"print": self.print, "summary": self.summary, "text": self.text}

    def as_init(self, y: np.ndarray, parms: Any, **others: Any) -> dict[str, Any]:
        """Return the result of a built-in `init`. A user's own may borrow the formats from it."""
        return {"y": y, "parms": parms, "style": self, **self.formats(), **others}

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        """Return a name for each of a label's `width` values."""
        if self.names:
            return list(self.names)
        return ["yval", *(f"yval{place}" for place in range(2, width + 1))]

    def as_evaluated(self, labels: np.ndarray) -> np.ndarray:
        """Return a tree's labels as the method's `eval` gave them, for its other functions."""
        return labels

    def without_rows(self, labels: np.ndarray) -> np.ndarray:
        """Return labels with their counts set to 0, for nodes that `reestimate` leaves empty."""
        return labels

    def to_estimate(self, y: Any, classes: pd.Index | None) -> tuple[str, Any] | None:
        """Return what `leaves` gives intervals for: a key of `ESTIMATORS`, and the rows' values.

        Nothing is known of how an arbitrary label varies, so this asks only for class shares.
        """
        if classes is None or y.ndim > 1:
            return None
        numbers = y.codes + 1 if isinstance(y, pd.Categorical) else y
        if not np.isin(numbers, range(1, len(classes) + 1)).all():
            return None
        return "shares", pd.Categorical.from_codes(numbers.astype(np.intp) - 1, classes)

    def reported(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that `leaves` takes from the labels, before any estimate."""
        return {}

    def counts(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        """Return each node's weight in each of so many classes, if the labels hold it."""
        return None

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        """Return each node's probability of each of so many classes, if the labels hold it."""
        return None

    def loss_matrix(self, parms: Any) -> np.ndarray | None:
        """Return the losses by which probabilities choose a class, if the method has any."""
        return None

    def prior_scales(self, parms: Any) -> np.ndarray | None:
        """Return the factor by which the priors scale each class's weights, if there are any."""
        return None

    def span(self, y: Any) -> tuple[float, float] | None:
        """Return the range to draw labels against, or None for their own range."""
        return None

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        """Return each row's residual, given its leaf's label. `type` is as in `residuals`."""
        if y.ndim == 2 and label.ndim == 2 and y.shape == label.shape:
            return y - label
        return first_column(y) - first_column(label)

    def print(self, yval: np.ndarray, ylevel: Sequence[str] | None, digits: int) -> list[str]:
        """Word each node's label, for a printed tree."""
        if ylevel is not None:
            return _class_names(yval, ylevel)
        columns = [rformat.rounded_column(values, digits) for values in np.atleast_2d(yval.T)]
        return [" ".join(row) for row in zip(*columns)]

    def summary(
        self, yval: np.ndarray, dev: np.ndarray, wt: np.ndarray, ylevel: Any, digits: int
    ) -> list[str]:
        """Word each node, for `summary`."""
        return [
            f"  label={label}, deviance={rformat.general(risk, digits)}"
            for label, risk in zip(_short_labels(yval, ylevel, digits), dev)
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
        """Word each node, for a picture."""
        labels = _short_labels(yval, ylevel, digits)
        if not use_n:
            return labels
        return [f"{label}\nn={size}" for label, size in zip(labels, n)]


class AnovaStyle(Style):
    """A label is a mean, and a risk a sum of squares."""

    title = "Regression tree"
    quantity = "mean {}"
    has_classes = False
    panel = "box"

    def span(self, y: Any) -> tuple[float, float] | None:
        """Return the response's range, rounded outward so that a saved model gives away no row."""
        low = float(y.min())
        high = float(y.max())
        if high - low < 1e-300:
            return None
        step = 10.0 ** (math.floor(math.log10(high - low)) - 1)
        return math.floor(low / step) * step, math.ceil(high / step) * step

    def to_estimate(self, y: Any, classes: Any) -> tuple[str, np.ndarray] | None:
        return ("mean", first_column(y)) if self.knows_quantity else None

    def summary(
        self, yval: np.ndarray, dev: np.ndarray, wt: np.ndarray, ylevel: Any, digits: int
    ) -> list[str]:
        return [
            f"  mean={rformat.general(mean, digits)}, MSE={rformat.general(error, digits)}"
            for mean, error in zip(first_column(yval), _per_unit(dev, wt))
        ]


class RateStyle(Style):
    """A label is a rate and a count of events. `y` holds exposures and events."""

    title = "Rates regression tree"
    quantity = "event rate"
    has_classes = False
    is_ratio = True
    has_own_residuals = True
    panel = "box"

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        return ["yval", "events"] if width == 2 else super().column_names(width, ylevel)

    def without_rows(self, labels: np.ndarray) -> np.ndarray:
        if labels.shape[1] != 2 or not self.knows_quantity:
            return labels
        return np.column_stack([labels[:, 0], np.zeros(len(labels))])

    def to_estimate(self, y: Any, classes: Any) -> tuple[str, np.ndarray] | None:
        return ("rate", exposures_and_events(y, "poisson")) if self.knows_quantity else None

    def reported(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"prediction": labels[:, 0]} if self.knows_quantity else {}

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        expected = first_column(label) * y[:, 0]
        excess = y[:, 1] - expected
        if type == "pearson":
            with np.errstate(divide="ignore"):
                return np.divide(excess, np.sqrt(expected), out=excess, where=excess != 0)
        if type == "deviance":
            return np.sign(excess) * np.sqrt(poisson_deviances(y, first_column(label)))
        return excess

    def print(self, yval: np.ndarray, ylevel: Any, digits: int) -> list[str]:
        return super().print(first_column(yval), ylevel, digits)

    def summary(
        self, yval: np.ndarray, dev: np.ndarray, wt: np.ndarray, ylevel: Any, digits: int
    ) -> list[str]:
        if yval.ndim == 1:
            return super().summary(yval, dev, wt, ylevel, digits)
        return [
            f"  events={rformat.general(events, 7)},  "
            f"estimated rate={rformat.general(rate, digits)} , "
            f"mean deviance={rformat.general(deviance, digits)}"
            for rate, events, deviance in zip(yval[:, 0], yval[:, 1], _per_unit(dev, wt))
        ]

    def text(
        self,
        yval: np.ndarray,
        dev: np.ndarray,
        wt: np.ndarray,
        ylevel: Any,
        digits: int,
        n: np.ndarray,
        use_n: bool,
    ) -> list[str]:
        if not use_n or yval.ndim == 1:
            return super().text(first_column(yval), dev, wt, ylevel, digits, n, use_n)
        return [
            f"{rformat.readable(rate, digits)}\n{rformat.readable(events, digits)}/{size}"
            for rate, events, size in zip(yval[:, 0], yval[:, 1], n)
        ]


class SurvivalStyle(RateStyle):
    """A label is a hazard, relative to that of all the rows, and a count of events."""

    title = "Survival regression tree"
    quantity = "relative hazard"
    panel = "curve"

    def to_estimate(self, y: Any, classes: Any) -> None:
        """Ask for nothing, since `leaves` takes the events and the median from the leaf's curve."""

    def reported(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"hazard": labels[:, 0]} if self.knows_quantity else {}


class ClassStyle(Style):
    """A label is the class, each class's weight, each one's probability, and the node's own."""

    title = "Classification tree"
    heading = "node), split, n, loss, yval, (yprob)"
    default_type = "prob"
    has_classes = True
    has_own_residuals = True
    panel = "shares"

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        if ylevel is None or width != 2 * len(ylevel) + 2:
            return super().column_names(width, ylevel)
        by_class = [f"{kind}_{level}" for kind in ("count", "prob") for level in ylevel]
        return ["yval", *by_class, "nodeprob"]

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        if labels.shape[1:] != (2 * classes + 2,):
            return None
        return labels[:, classes + 1 : -1]

    def counts(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        return None if self.shares(labels, classes) is None else labels[:, 1 : classes + 1]

    def without_rows(self, labels: np.ndarray) -> np.ndarray:
        classes = (labels.shape[1] - 2) // 2
        emptied = labels.copy()
        if classes > 0 and self.shares(labels, classes) is not None:
            emptied[:, 1 : classes + 1] = 0
            emptied[:, -1] = 0
        return emptied

    def loss_matrix(self, parms: Any) -> np.ndarray | None:
        # Only a built-in `init` leaves the losses in class order, and it leaves these scales too.
        return None if self.prior_scales(parms) is None else parms["loss"]

    def prior_scales(self, parms: Any) -> np.ndarray | None:
        return parms.get("risk_scale") if isinstance(parms, Mapping) else None

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        y = y.astype(np.intp)
        if type == "usual":
            guess = first_column(label).astype(np.intp)
            loss = self.loss_matrix(parms)
            if loss is not None:
                return loss[y - 1, guess - 1]
            misses = abs(y - guess) if self.is_ordinal else y != guess
            return misses.astype(np.float64)
        shares = self.shares(label, classes=(label.shape[-1] - 2) // 2)
        if shares is None:
            raise ValueError(
                f"type must be 'usual' where labels hold no probabilities; got {type!r}"
            )
        return _class_residuals(shares[np.arange(len(y)), y - 1], type)

    def print(self, yval: np.ndarray, ylevel: Any, digits: int) -> list[str]:
        shares = self.shares(yval, len(ylevel))
        if shares is None:
            return super().print(yval, ylevel, digits)
        return _classes_with_shares(yval, shares, ylevel, digits)

    def summary(
        self, yval: np.ndarray, dev: np.ndarray, wt: np.ndarray, ylevel: Any, digits: int
    ) -> list[str]:
        shares = self.shares(yval, len(ylevel))
        if shares is None:
            return super().summary(yval, dev, wt, ylevel, digits)
        node_chances = yval[:, -1]
        count_cells = [f"{count:5g}" for count in yval[:, 1 : len(ylevel) + 1].ravel()]
        share_cells = [f"{share:5.3f}" for share in shares.ravel()]
        columns = (
            rformat.justify(_class_names(yval, ylevel)),
            _per_unit(dev, wt[0] * node_chances),  # The first node is the root.
            node_chances,
            rformat.join_rows(count_cells, shares.shape),
            rformat.join_rows(share_cells, shares.shape),
        )
        return [
            f"  predicted class={name}  expected loss={rformat.general(loss, digits)}"
            f"  P(node) ={rformat.general(chance, digits)}\n"
            f"    class counts: {count}\n   probabilities: {share}"
            for name, loss, chance, count, share in zip(*columns)
        ]

    def text(
        self,
        yval: np.ndarray,
        dev: np.ndarray,
        wt: np.ndarray,
        ylevel: Any,
        digits: int,
        n: np.ndarray,
        use_n: bool,
    ) -> list[str]:
        if not use_n or self.shares(yval, len(ylevel)) is None:
            return super().text(yval, dev, wt, ylevel, digits, n, use_n)
        return [
            f"{name}\n{'/'.join(rformat.readable(count, digits) for count in counts)}"
            for name, counts in zip(_class_names(yval, ylevel), yval[:, 1 : len(ylevel) + 1])
        ]


class OrdinalStyle(ClassStyle):
    """As `ClassStyle`, for classes that have an order."""

    title = "Ordinal classification tree"
    default_type = "class"
    is_ordinal = True


class ProbabilityStyle(Style):
    """A label is the likeliest class, then the probabilities that a user's `eval` gave."""

    title = ClassStyle.title
    heading = "node), split, n, deviance, yval, (yprob)"
    default_type = "prob"
    has_classes = True
    has_own_residuals = True
    panel = "shares"

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        if self.names:
            return ["yval", *self.names]
        return ["yval", *(f"prob_{level}" for level in ylevel or ())]

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        return labels[:, 1:]

    def as_evaluated(self, labels: np.ndarray) -> np.ndarray:
        return labels[:, 1:]

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        if type == "usual":
            return (y != label[:, 0]).astype(np.float64)
        return _class_residuals(label[np.arange(len(y)), y.astype(np.intp)], type)

    def print(self, yval: np.ndarray, ylevel: Any, digits: int) -> list[str]:
        return _classes_with_shares(yval, yval[:, 1:], ylevel, digits)


STYLES: dict[str, type[Style]] = {
    style.__name__: style
    for style in (
        Style,
        AnovaStyle,
        RateStyle,
        SurvivalStyle,
        ClassStyle,
        OrdinalStyle,
        ProbabilityStyle,
    )
}


def first_column(values: np.ndarray) -> np.ndarray:
    """Return a table's first column, or a vector as it is."""
    return values if values.ndim < 2 else values[:, 0]


def _class_names(yval: np.ndarray, ylevel: Sequence[str]) -> list[str]:
    return [ylevel[int(number) - 1] for number in first_column(yval)]


def _short_labels(yval: np.ndarray, ylevel: Sequence[str] | None, digits: int) -> list[str]:
    """Word each label as its class, or else as its values, without padding."""
    if ylevel is not None:
        return _class_names(yval, ylevel)
    rows = yval.reshape(len(yval), -1)
    return [", ".join(rformat.readable(value, digits) for value in row) for row in rows]


def _per_unit(risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide risks by weights. A node that `reestimate` leaves empty has neither, and gets 0."""
    return risks / np.where(weights > 0, weights, 1)


def _class_residuals(fitted: np.ndarray, type: str) -> np.ndarray:
    """Return Pearson or deviance residuals, from the probability of each row's true class."""
    with np.errstate(divide="ignore"):
        # These are R's numbers, and the squares of those that its help describes.
        return (1 - fitted) / fitted if type == "pearson" else abs(2 * np.log(fitted))


def _classes_with_shares(
    yval: np.ndarray, shares: np.ndarray, ylevel: Any, digits: int
) -> list[str]:
    """Word each label as its class and its probabilities. As in R, many classes get few digits."""
    if len(ylevel) < 5:
        cells = rformat.column(shares.ravel(), digits, nsmall=min(20, digits))
    else:
        cells = [rformat.general(share, 2) for share in shares.ravel()]
    rows = rformat.join_rows(cells, shares.shape)
    return [f"{name} ({row})" for name, row in zip(_class_names(yval, ylevel), rows)]
