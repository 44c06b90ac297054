"""Averaging over a bag's trees the values of the nodes where a row ends.

A node's *values* are those columns of its label that a type of prediction needs, after shrinkage.
A row's total takes the trees in order, so no digit depends on how they were divided among blocks.
"""

from typing import Literal, NamedTuple

import numpy as np

from .._jit.compilation import inlined, kernel
from .._jit.simd.memory import load, store
from .._jit.simd.vector import LANES
from ..engine.routing import Queue, Router, descend, make_queue
from ..engine.tree import TOLERANCE
from ..model.description import Description

LabelColumns = Literal["first", "shares", "whole"]
"""A label's first value, its class probabilities, or all of it. No more is added up than is needed,
since with many classes the adding is most of the work."""


class Averaging(NamedTuple):
    """What is averaged for each type of prediction, and what is made of the mean."""

    description: Description
    label_width: int

    @property
    def has_shares(self) -> bool:
        """Whether labels hold class probabilities."""
        return self.description.shares(np.empty((0, self.label_width))) is not None

    def columns_for(self, type: str) -> LabelColumns:
        if type == "matrix":
            return "whole"
        return "first" if self.description.ylevels is None else "shares"

    def take(self, labels: np.ndarray, columns: LabelColumns) -> np.ndarray:
        """Return those columns of the labels. A class without probabilities counts as one vote."""
        classes = self.description.ylevels
        if classes is None:
            return labels[:, :1] if columns == "first" else labels
        shares = self.description.shares(labels)
        if shares is not None:
            return shares if columns == "shares" else labels
        votes = (labels[:, :1] == np.arange(1, len(classes) + 1)).astype(np.float64)
        return votes if columns == "shares" else np.hstack([labels, votes])

    def estimates(self, labels: np.ndarray) -> np.ndarray:
        """Return a view of the columns that estimate something, and do not count a node's rows."""
        if self.description.ylevels is None:
            return labels[:, :1] if self.description.style.is_ratio else labels
        shares = self.description.shares(labels)
        return labels[:, :0] if shares is None else shares

    def finish(self, means: np.ndarray, type: str) -> np.ndarray:
        """Make predictions of a type, as numbers, from the means of `columns_for(type)`."""
        if type == "prob":
            return means
        if self.description.ylevels is None:
            return means if type == "matrix" else means[:, 0]
        if type != "matrix":
            return self.classes_of_least_loss(means)
        shares = self.take(means, "shares") if self.has_shares else means[:, self.label_width :]
        return np.column_stack([self.classes_of_least_loss(shares), means[:, 1 : self.label_width]])

    def classes_of_least_loss(self, shares: np.ndarray) -> np.ndarray:
        """Return a class number, from 1, for each row of probabilities. The first wins a tie."""
        loss = self.description.loss
        if loss is None or _counts_mistakes(loss):
            costs = shares.sum(axis=1, keepdims=True) - shares
        else:
            costs = shares @ loss
        is_least = costs * (1 - TOLERANCE) <= costs.min(axis=1, keepdims=True)
        return 1.0 + is_least.argmax(axis=1)


def _counts_mistakes(loss: np.ndarray) -> bool:
    """Whether every mistake costs 1, and a right answer nothing."""
    return np.count_nonzero(loss == 1) == loss.size - len(loss) and not loss.trace()


@inlined
def _add_values(
    rows: np.ndarray, nodes: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    # Indexes are unsigned, which spares numba its test for negative ones.
    width = values.shape[1]
    if width == 1:
        for entry in range(np.uintp(len(rows))):
            totals[rows[entry], 0] += values[nodes[entry], 0]
        return
    width_in_lanes = width - width % LANES
    for entry in range(np.uintp(len(rows))):
        total = totals[rows[entry]]
        value = values[nodes[entry]]
        for k in range(0, width_in_lanes, LANES):
            store(total, k, load(total, k) + load(value, k))
        for k in range(np.uintp(width_in_lanes), np.uintp(width)):
            total[k] += value[k]


@kernel
def add_node_values(
    rows: np.ndarray, nodes: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    """Add `values[nodes[i]]` to `totals[rows[i]]`, in place. Both tables are contiguous."""
    _add_values(rows, nodes, values, totals)


def add_trees(
    router: Router, roots: np.ndarray, x: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    """Send the rows of `x` down each tree, and add the values where they end to `totals`, in place.

    `x` is (predictors, rows). `values` is by node and `totals` by row, and both are contiguous.
    """
    rows = np.arange(len(totals), dtype=np.uint32)
    _add_trees(router, roots, x, rows, np.empty_like(rows), make_queue(), values, totals)


@kernel
def _add_trees(
    router: Router,
    roots: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    queue: Queue,
    values: np.ndarray,
    totals: np.ndarray,
) -> None:
    for tree in range(len(roots)):
        root = roots[tree]
        for row in range(np.uintp(len(places))):
            places[row] = root
        descend(router, x, rows, places, queue)
        _add_values(rows, places, values, totals)
