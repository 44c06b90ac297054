"""What the path from the root to a node allows of each predictor.

Rules and pictures both put these limits into words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...engine.tree import LEFT, RIGHT
from ...model.single_tree import Fit


class Bound(NamedTuple):
    """One end of the range that a path allows of a number or a time."""

    cut: float
    split_number: int  # R's number of the node that is split there
    node: int  # the index of its child that lies on the path


@dataclass(eq=False)
class Limit:
    """The values of one predictor that the primary splits on a path let through.

    A factor is limited to the levels in `codes`. Any other predictor is limited to
    `low.cut <= x < high.cut`, and an end that is None is open.
    """

    var: int  # the predictor's index
    node: int  # the index of the node that the last split on this predictor leads into
    codes: Sequence[int] = ()
    low: Bound | None = None
    high: Bound | None = None


class Paths:
    """The limits on the path to each node of a tree. A node is its index in `fit.tree.nodes`.

    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Mileage ~ Weight", datasets.load("car.test.frame"), cp=0.1)
    >>> [limit] = Paths(fit).limits(3).values()
    >>> limit.low.cut, limit.high.cut
    (2567.5, 3087.5)
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._nodes = fit.tree.nodes[["number", "parent", "first_split"]].tolist()
        self._splits = fit.tree.splits[["var", "cut", "low_side"]]
        self._has_levels = [each.has_levels for each in fit.description.encoder.variables]
        self._limits: dict[int, dict[int, Limit]] = {0: {}}

    def limits(self, node: int) -> dict[int, Limit]:
        """Return the limit on each predictor that the path splits on, by the predictor's index.

        They are in the order of each predictor's first split. A node has the very same `Limit`
        objects as its parent, except for the predictor that the parent is split on.
        """
        if node not in self._limits:
            _, parent, _ = self._nodes[node]
            limits = self.limits(parent).copy()
            limit = self._narrow(limits, node)
            limits[limit.var] = limit
            self._limits[node] = limits
        return self._limits[node]

    def last_limit(self, node: int) -> Limit:
        """Return a node's limit on the predictor that its parent is split on."""
        return next(limit for limit in self.limits(node).values() if limit.node == node)

    def _narrow(self, parent_limits: dict[int, Limit], node: int) -> Limit:
        """Combine the split that leads into a node with any earlier limit on its predictor."""
        number, parent, _ = self._nodes[node]
        parent_number, _, split = self._nodes[parent]
        side = LEFT if number == 2 * parent_number else RIGHT
        var, cut, low_side = self._splits.item(split)
        earlier = parent_limits.get(var)

        if self._has_levels[var]:
            codes = self._fit.level_sides(split)[side]
            if earlier:
                allowed = set(earlier.codes)
                codes = [code for code in codes if code in allowed]
            return Limit(var, node, codes)

        bound = Bound(cut, parent_number, node)
        if side == low_side:
            return Limit(var, node, low=earlier.low if earlier else None, high=bound)
        return Limit(var, node, low=bound, high=earlier.high if earlier else None)
