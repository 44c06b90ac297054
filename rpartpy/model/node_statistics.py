"""What `leaves` needs to know of a node's rows, in a few numbers that a saved model can keep."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..engine.routing import route
from ..engine.tallies import add_to_ancestors
from ..engine.tree import STAY, Tree
from ..fit.inputs import TrainingRows
from ..methods.intervals import ESTIMATORS, Sample

_ROWS_AT_ONCE = 1 << 14


class NodeStatistics(NamedTuple):
    """Arrays with a row for each node."""

    numbers: np.ndarray
    indirect: np.ndarray  # the rows that a surrogate or the majority sent there
    estimator: str | None  # a key of `ESTIMATORS`
    values: tuple[np.ndarray, ...]  # its statistics; NaN where a node weighs nothing

    def of(self, numbers: np.ndarray) -> "NodeStatistics":
        """Those of some of the nodes."""
        order = self.numbers.argsort()
        places = order[self.numbers.searchsorted(numbers, sorter=order)]
        values = tuple(each[places] for each in self.values)
        return NodeStatistics(numbers, self.indirect[places], self.estimator, values)


def node_statistics(tree: Tree, training: TrainingRows, classes: pd.Index | None) -> NodeStatistics:
    """Those of every node, since any may become a leaf by pruning."""
    bound, numbers = training.bound, tree.nodes["number"]
    ends = route(tree, training.x)
    indirect = _count_indirect(tree, ends, training.x)
    rows = np.flatnonzero(bound.weights)
    wanted = bound.style.to_estimate(bound.y.take(rows, axis=0), classes)
    if wanted is None:
        return NodeStatistics(numbers, indirect, None, ())
    (name, y), weights = wanted, bound.weights[rows]
    groups = None if training.groups is None else pd.factorize(training.groups[rows])[0]
    values: tuple[np.ndarray, ...] = ()
    for own, nodes in _passages(tree, ends[rows]):
        is_reached = np.bincount(nodes, minlength=len(numbers)) > 0
        codes = (is_reached.cumsum() - 1).take(nodes)
        sample = Sample(codes, weights[own], None if groups is None else groups[own])
        found = ESTIMATORS[name].statistics(y.take(own, axis=0), sample)
        values = values or tuple(np.full((len(numbers), *each.shape[1:]), np.nan) for each in found)
        for whole, part in zip(values, found):
            whole[is_reached] = part
    return NodeStatistics(numbers, indirect, name, values)


def _count_indirect(tree: Tree, ends: np.ndarray, x: np.ndarray) -> np.ndarray:
    """By node, the rows that reach it, less those that would if only primary splits placed rows."""
    nodes = tree.nodes.copy()
    nodes["nrouting"], nodes["fallback"] = 0, STAY
    direct_ends, counts = route(tree._replace(nodes=nodes), x), np.empty((len(nodes), 1))
    counts[:, 0] = np.bincount(ends, minlength=len(nodes))
    counts[:, 0] -= np.bincount(direct_ends, minlength=len(nodes))
    add_to_ancestors(nodes, counts)
    return counts[:, 0].astype(np.intp)


def _passages(tree: Tree, ends: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row with each node that it reaches, a depth at a time or, if rows are few, several."""
    reached, nodes, parents = tree.depths()[ends], ends.copy(), tree.nodes["parent"]
    levels = []
    for depth in range(reached.max(), -1, -1):
        rows = (reached >= depth).nonzero()[0]
        levels.append((rows, own := nodes[rows]))
        nodes[rows] = parents[own]
        if not depth or len(levels) * len(ends) >= _ROWS_AT_ONCE:
            rows, own = map(np.concatenate, zip(*levels))
            yield rows, own
            levels.clear()
