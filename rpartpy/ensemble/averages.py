"""What is averaged over a bag's trees for each type of prediction, and what is made of the mean."""

from typing import Literal

import numpy as np

from ..engine.tree import TOLERANCE
from ..model.description import Description
from .blocks import Trees
from .shrinking import shrink

Part = Literal["first", "shares", "whole"]
"""Of a label: its first value, its class probabilities, or all of it. No more is added up than is
needed, since with many classes the adding is most of the work."""


def part_for(description: Description, type: str) -> Part:
    """The part of the labels that a type of prediction is made from."""
    if type == "matrix":
        return "whole"
    return "first" if description.ylevels is None else "shares"


def take_part(description: Description, labels: np.ndarray, part: Part) -> np.ndarray:
    """A row for each node. A class that comes without probabilities counts as one vote."""
    if description.ylevels is None:
        return labels[:, :1] if part == "first" else labels
    shares = description.shares(labels)
    if shares is not None:
        return shares if part == "shares" else labels
    votes = (labels[:, :1] == np.arange(1, len(description.ylevels) + 1)).astype(np.float64)
    return votes if part == "shares" else np.hstack([labels, votes])


class NodeValues:
    """The shrunk values of every node of a bag, worked out for each part when first needed."""

    def __init__(self, description: Description, trees: Trees, shrinkage: float) -> None:
        self.description, self.trees, self.shrinkage = description, trees, shrinkage
        self._tables: dict[Part, list[np.ndarray]] = {}

    def tables(self, part: Part) -> list[np.ndarray]:
        """A table for each block."""
        if part not in self._tables:
            self._tables[part] = [
                shrink(tree.nodes, take_part(self.description, tree.labels, part), self.shrinkage)
                for tree, _ in self.trees.blocks
            ]
        return self._tables[part]

    def finish(self, means: np.ndarray, type: str) -> np.ndarray:
        """The predictions of a type, from the means of its part."""
        description, labels = self.description, self.trees.some_labels
        if type == "prob":
            return means
        if description.ylevels is None:
            return means if type == "matrix" else means[:, 0]
        if type != "matrix":
            return _classes_of_least_loss(means, description.loss)
        width, shares = labels.shape[1], description.shares(labels)
        shares = means[:, width:] if shares is None else description.shares(means)
        assert shares is not None
        return np.column_stack(
            [_classes_of_least_loss(shares, description.loss), means[:, 1:width]]
        )


def _classes_of_least_loss(shares: np.ndarray, loss: np.ndarray | None) -> np.ndarray:
    """Class numbers from 1. A tie goes to the earlier class."""
    if loss is None or (np.count_nonzero(loss == 1) == loss.size - len(loss) and not loss.trace()):
        costs = shares.sum(axis=1, keepdims=True) - shares  # Every mistake costs 1.
    else:
        costs = shares @ loss
    return 1.0 + np.argmax(costs * (1 - TOLERANCE) <= costs.min(axis=1, keepdims=True), axis=1)
