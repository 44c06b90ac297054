"""How a label of classes reads: the class, then counts, probabilities and that of the node."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import rformat
from .style import Style, class_names, first_column


class ClassStyle(Style):
    title = "Classification tree"
    heading = "node), split, n, loss, yval, (yprob)"
    default_type = "prob"
    has_classes = True

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        if ylevel is None or width != 2 * len(ylevel) + 2:
            return super().column_names(width, ylevel)
        by_class = [f"{kind}_{level}" for kind in ("count", "prob") for level in ylevel]
        return ["yval", *by_class, "nodeprob"]

    def shares(self, labels: np.ndarray, classes: int) -> np.ndarray | None:
        # A user's own eval may have written the labels.
        return labels[:, classes + 1 : -1] if labels.shape[1:] == (2 * classes + 2,) else None

    def loss_matrix(self, parms: Any) -> np.ndarray | None:
        return parms["loss"]

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        if type == "usual":
            return parms["loss"][y - 1, first_column(label).astype(np.intp) - 1]
        shares = self.shares(label, len(parms["loss"]))
        if shares is None:
            raise ValueError(
                f"type must be 'usual' where labels hold no probabilities; got {type!r}"
            )
        fitted = shares[np.arange(len(y)), y - 1]
        with np.errstate(divide="ignore"):
            # These are R's numbers, and the squares of those that its help describes.
            return (1 - fitted) / fitted if type == "pearson" else abs(2 * np.log(fitted))

    def print(self, yval: np.ndarray, ylevel: Any, digits: int) -> list[str]:
        shares = self.shares(yval, len(ylevel))
        if shares is None:
            return super().print(yval, ylevel, digits)
        if len(ylevel) < 5:
            cells = rformat.column(shares.ravel(), digits, nsmall=min(20, digits))
        else:
            cells = [rformat.general(share, 2) for share in shares.ravel()]
        rows = rformat.join_rows(cells, shares.shape)
        return [f"{name} ({row})" for name, row in zip(class_names(yval, ylevel), rows)]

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
            dev / (wt[0] * reach),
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
