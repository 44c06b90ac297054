"""What the path from the root to a node allows of each predictor.

Rules and pictures both put these limits into words.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...engine.tree import LEFT
from ...model.single_tree import Fit


@dataclass(slots=True)
class Bound:
    """One end of the range that a path allows of a number or a time."""

    cut: float
    number: int  # R's number of the node that is split there
    node: int  # that node's index


@dataclass(eq=False, slots=True)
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
        nodes = fit.tree.nodes
        self._numbers = nodes["number"].tolist()
        self._parents = nodes["parent"].tolist()
        self._lefts = nodes["left"].tolist()
        self._rights = nodes["right"].tolist()
        self._primary_splits = nodes["first_split"].tolist()
        self._vars = fit.tree.splits["var"]
        self._cuts = fit.tree.splits["cut"]
        self._low_sides = fit.tree.splits["low_side"]
        self._has_levels = [each.has_levels for each in fit.description.encoder.variables]
        self._limits: dict[int, dict[int, Limit]] = {0: {}}

    def limits(self, node: int) -> dict[int, Limit]:
        """Return the limit on each predictor that the path splits on, by the predictor's index.

        They are in the order of each predictor's first split. A node has the very same `Limit`
        objects as its parent, except for the predictor that the parent is split on.
        """
        if node not in self._limits:
            parent = self._parents[node]
            above = self.limits(parent)
            for limit in self._divide(parent, above):
                self._limits[limit.node] = {**above, limit.var: limit}
        return self._limits[node]

    def last_limit(self, node: int) -> Limit:
        """Return a node's limit on the predictor that its parent is split on."""
        return next(limit for limit in self.limits(node).values() if limit.node == node)

    def _divide(self, node: int, limits: dict[int, Limit]) -> list[Limit]:
        """Return both children's limits on a node's split predictor, given the node's own."""
        split = self._primary_splits[node]
        var = self._vars.item(split)
        children = (self._lefts[node], self._rights[node])
        earlier = limits.get(var)

        if self._has_levels[var]:
            sides = self._fit.level_sides(split)
            if earlier:
                allowed = set(earlier.codes)
                sides = [[code for code in codes if code in allowed] for codes in sides]
            return [Limit(var, child, codes) for child, codes in zip(children, sides)]

        low_child, high_child = children if self._low_sides.item(split) == LEFT else children[::-1]
        low = earlier.low if earlier else None
        high = earlier.high if earlier else None
        middle = Bound(self._cuts.item(split), self._numbers[node], node)
        return [Limit(var, low_child, (), low, middle), Limit(var, high_child, (), middle, high)]
