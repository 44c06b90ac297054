"""The styles of the built-in methods, and of a user's classifier.

A model file names its style by its class, so none of these may be renamed.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..base import rformat
from .rates import exposures_and_events, poisson_deviances
from .style import Style, class_names, first_column


class AnovaStyle(Style):
    """A label is a mean, and a risk a sum of squares."""

    title = "Regression tree"
    quantity = "mean {}"
    has_classes = False
    panel = "box"

    def span(self, y: Any) -> tuple[float, float] | None:
        """The response's range, rounded outward so that a saved model gives away no row."""
        low, high = float(y.min()), float(y.max())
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
    panel = "box"

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        return ["yval", "events"] if width == 2 else super().column_names(width, ylevel)

    def without_rows(self, labels: np.ndarray) -> np.ndarray:
        return labels * [1, 0] if labels.shape[1] == 2 and self.knows_quantity else labels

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
        return (
            excess
            if type == "usual"
            else np.sign(excess) * np.sqrt(poisson_deviances(y, first_column(label)))
        )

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
        """`leaves` takes the events and the median from the leaf's curve."""

    def reported(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"hazard": labels[:, 0]} if self.knows_quantity else {}


class ClassStyle(Style):
    """A label is the class, each class's weight, each one's probability, and the node's own."""

    title = "Classification tree"
    heading = "node), split, n, loss, yval, (yprob)"
    default_type = "prob"
    has_classes = True
    panel = "shares"

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        if ylevel is None or width != 2 * len(ylevel) + 2:
            return super().column_names(width, ylevel)
        by_class = [f"{kind}_{level}" for kind in ("count", "prob") for level in ylevel]
        return ["yval", *by_class, "nodeprob"]

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        # A user's own eval may have written the labels.
        return labels[:, classes + 1 : -1] if labels.shape[1:] == (2 * classes + 2,) else None

    def counts(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        return None if self.shares(labels, classes) is None else labels[:, 1 : classes + 1]

    def without_rows(self, labels: np.ndarray) -> np.ndarray:
        classes, emptied = (labels.shape[1] - 2) // 2, labels.copy()
        if classes > 0 and self.shares(labels, classes) is not None:
            emptied[:, 1 : classes + 1] = emptied[:, -1] = 0
        return emptied

    def loss_matrix(self, parms: Any) -> np.ndarray | None:
        return parms["loss"] if isinstance(parms, Mapping) and "risk_scale" in parms else None

    def prior_scales(self, parms: Any) -> np.ndarray | None:
        return parms.get("risk_scale") if isinstance(parms, Mapping) else None

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        y, classes = y.astype(np.intp), (label.shape[-1] - 2) // 2
        if type == "usual":
            loss, guess = self.loss_matrix(parms), first_column(label).astype(np.intp)
            if loss is None:
                return (abs(y - guess) if self.is_ordinal else y != guess).astype(np.float64)
            return loss[y - 1, guess - 1]
        shares = self.shares(label, classes)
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
        reach = yval[:, -1]
        counts = [f"{count:5g}" for count in yval[:, 1 : len(ylevel) + 1].ravel()]
        columns = (
            rformat.justify(class_names(yval, ylevel)),
            _per_unit(dev, wt[0] * reach),
            reach,
            rformat.join_rows(counts, shares.shape),
            rformat.join_rows([f"{share:5.3f}" for share in shares.ravel()], shares.shape),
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
            for name, counts in zip(class_names(yval, ylevel), yval[:, 1 : len(ylevel) + 1])
        ]


class OrdinalStyle(ClassStyle):
    """As `ClassStyle`, for classes that have an order."""

    title = "Ordinal classification tree"
    default_type = "class"
    is_ordinal = True


class ProbabilityStyle(Style):
    """A user's label holds a probability for each class. The tree keeps the likeliest before it."""

    title = ClassStyle.title
    heading = "node), split, n, deviance, yval, (yprob)"
    default_type = "prob"
    has_classes = True
    panel = "shares"

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        return ["yval", *(self.names or [f"prob_{level}" for level in ylevel or ()])]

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


def _per_unit(risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A node that `reestimate` leaves empty has no weight, and no risk."""
    return risks / np.where(weights > 0, weights, 1)


def _class_residuals(fitted: np.ndarray, type: str) -> np.ndarray:
    """`fitted` is the probability of each row's true class."""
    with np.errstate(divide="ignore"):
        # These are R's numbers, and the squares of those that its help describes.
        return (1 - fitted) / fitted if type == "pearson" else abs(2 * np.log(fitted))


def _classes_with_shares(
    yval: np.ndarray, shares: np.ndarray, ylevel: Any, digits: int
) -> list[str]:
    if len(ylevel) < 5:
        cells = rformat.column(shares.ravel(), digits, nsmall=min(20, digits))
    else:
        cells = [rformat.general(share, 2) for share in shares.ravel()]
    rows = rformat.join_rows(cells, shares.shape)
    return [f"{name} ({row})" for name, row in zip(class_names(yval, ylevel), rows)]
