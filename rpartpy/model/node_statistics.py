"""What `leaves` needs to know of each node's rows, in a few numbers that a saved model can keep."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..engine.routing import route
from ..engine.tallies import add_to_ancestors
from ..engine.tree import STAY, Tree
from ..fit.inputs import TrainingRows
from ..methods.intervals import ESTIMATORS, Sample


class NodeStatistics(NamedTuple):
    """Arrays with a row for each node, from which `leaves` makes its estimates and intervals."""

    numbers: np.ndarray
    indirect: np.ndarray  # how many of its rows a surrogate or the majority sent there
    estimator: str | None  # a key of `ESTIMATORS`
    values: tuple[np.ndarray, ...]  # the estimator's statistics; NaN where a node weighs nothing

    def of(self, numbers: np.ndarray) -> "NodeStatistics":
        """Return the statistics of the nodes with these numbers."""
        order = self.numbers.argsort()
        places = order[self.numbers.searchsorted(numbers, sorter=order)]
        values = tuple(each[places] for each in self.values)
        return NodeStatistics(numbers, self.indirect[places], self.estimator, values)


def node_statistics(tree: Tree, training: TrainingRows, classes: pd.Index | None) -> NodeStatistics:
    """Compute the statistics of every node, since any may become a leaf by pruning."""
    bound = training.bound
    numbers = tree.nodes["number"]
    ends = route(tree, training.x)
    indirect = _count_indirect(tree, ends, training.x)
    rows = np.flatnonzero(bound.weights)
    wanted = bound.style.to_estimate(bound.y.take(rows, axis=0), classes)
    if wanted is None:
        return NodeStatistics(numbers, indirect, None, ())

    estimator, y = wanted
    weights = bound.weights[rows]
    groups = None if training.groups is None else pd.factorize(training.groups[rows])[0]
    values: tuple[np.ndarray, ...] = ()
    for reaching, nodes in _rows_at_each_depth(tree, ends[rows]):
        is_reached = np.bincount(nodes, minlength=len(numbers)) > 0
        codes = (is_reached.cumsum() - 1).take(nodes)  # The nodes reached, numbered from 0.
        sample = Sample(codes, weights[reaching], None if groups is None else groups[reaching])
        found = ESTIMATORS[estimator].statistics(y.take(reaching, axis=0), sample)
        if not values:
            values = tuple(np.full((len(numbers), *each.shape[1:]), np.nan) for each in found)
        for of_all_nodes, of_reached_nodes in zip(values, found):
            of_all_nodes[is_reached] = of_reached_nodes
    return NodeStatistics(numbers, indirect, estimator, values)


def _count_indirect(tree: Tree, ends: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Count each node's rows, less those that would reach it if only primary splits sent rows."""
    nodes = tree.nodes.copy()
    nodes["nrouting"] = 0
    nodes["fallback"] = STAY
    direct_ends = route(tree._replace(nodes=nodes), x)
    counts = np.empty((len(nodes), 1))
    counts[:, 0] = np.bincount(ends, minlength=len(nodes))
    counts[:, 0] -= np.bincount(direct_ends, minlength=len(nodes))
    add_to_ancestors(nodes, counts)
    return counts[:, 0].astype(np.intp)


def _rows_at_each_depth(tree: Tree, ends: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows that reach each depth, deepest first, and the node that each is in there.

    `ends` is the place of the node where each row ends.
    """
    end_depths = tree.depths()[ends]
    current = ends.copy()
    for depth in range(end_depths.max(), -1, -1):
        rows = np.flatnonzero(end_depths >= depth)
        nodes = current[rows]
        yield rows, nodes
        current[rows] = tree.nodes["parent"][nodes]
