"""A bag of trees, and how their labels are combined."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..engine.tree import TOLERANCE, Tree
from ..formula.frames import Table, as_frame
from ..model.credit import credits, total_credits
from ..model.description import Description
from ..model.multi_router import MultiRouter
from ..model.prediction import label_rows, read_type, select


def values_to_average(description: Description, labels: np.ndarray) -> np.ndarray:
    """What is averaged over trees. Classes that come without probabilities get a vote each."""
    if description.ylevels is None or description.shares(labels) is not None:
        return labels
    return np.hstack([labels, labels[:, :1] == np.arange(1, len(description.ylevels) + 1)])


def labels_from_means(description: Description, means: np.ndarray, width: int) -> np.ndarray:
    """Labels from mean values: a class is the one of least expected loss."""
    if description.ylevels is None:
        return means
    shares: Any = means[:, width:] if means.shape[1] > width else description.shares(means)
    loss = 1 - np.eye(len(description.ylevels)) if description.loss is None else description.loss
    costs = np.einsum("ij,jk->ik", shares, loss)
    means[:, 0] = 1 + np.argmax(costs * (1 - TOLERANCE) <= costs.min(axis=1, keepdims=True), axis=1)
    return means[:, :width]


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    description: Description
    trees: Sequence[Tree]
    oob_error: float | None
    _oob_prediction: pd.Series | None

    @property
    def oob_prediction(self) -> pd.Series:
        """Each row's class or value, from the trees that did not draw it; missing if all did."""
        if self._oob_prediction is None:
            raise ValueError("oob_prediction is by training row, and a restored bag holds none")
        return self._oob_prediction

    @cached_property
    def variable_importance(self) -> pd.Series:
        """R's importance, averaged over the trees."""
        variables = np.concatenate([tree.splits["var"] for tree in self.trees])
        earned = np.concatenate([credits(self.description, tree) for tree in self.trees])
        return total_credits(self.description, variables, earned / len(self.trees))

    @cached_property
    def _router(self) -> MultiRouter:
        return MultiRouter(self.trees)

    def importance(self, kind: str = "rpart", by_node: bool = False) -> pd.Series:
        """`variable_importance`. A bag has no other kind, and no nodes of its own."""
        one_of("kind, for a bag,", kind, ("rpart",))
        if by_node:
            raise ValueError("by_node must be False for a bag; got True")
        return self.variable_importance.copy()

    def predict(self, newdata: Any, type: str | None = None, *, n_jobs: int | None = None) -> Any:
        """Average the trees' labels, or their class shares. The arguments are as for a tree."""
        description, labels = self.description, self.trees[0].labels
        type = one_of(
            "type", read_type(description, labels, type), ("vector", "class", "prob", "matrix")
        )
        table = Table(as_frame(newdata, "newdata"), "newdata")
        columns = description.encoder.encode(table, self._router.variables)
        tables = [values_to_average(description, tree.labels) for tree in self.trees]

        def combine(ends_by_tree: Iterable[np.ndarray]) -> np.ndarray:
            total: Any = sum(own.take(ends, axis=0) for own, ends in zip(tables, ends_by_tree))
            return select(
                description,
                labels_from_means(description, total / len(tables), labels.shape[1]),
                type,
            )

        return label_rows(
            description,
            self._router.gather(columns, table.length, combine, n_jobs),
            type,
            table.frame.index,
        )

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a bag has no {name!r}; its verbs are predict, importance and save")

    def __repr__(self) -> str:
        description = self.description
        error = "" if self.oob_error is None else f"\nOut-of-bag error: {self.oob_error:.4g}"
        heading = f"{len(self.trees)} bagged trees, method {description.method_name}"
        return f"{heading}\n{description.encoder.text}{error}"
