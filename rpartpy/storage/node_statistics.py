"""The statistics behind `leaves`, as JSON. They describe nodes, and no single row."""

from typing import Any

import numpy as np

from ..engine.tree import Tree
from ..methods.intervals import ESTIMATORS
from ..model.fit import Fit
from ..model.node_statistics import NodeStatistics, node_statistics
from .curves import write_compactly
from .values import expect, read_counts, read_numbers, require, write_numbers


def write_statistics(fit: Fit) -> dict[str, Any] | None:
    """None where `leaves` cannot do without the rows, as with a user's own `estimate`."""
    saved = fit.remembered.statistics
    if fit.training is not None and fit.description.style.estimate is None:
        statistics = node_statistics(fit.tree, fit.training, fit.ylevels)
    elif saved is not None:
        statistics = saved.of(fit.tree.nodes["number"])
    else:
        return None
    return {
        "indirect": write_numbers(statistics.indirect),
        "estimator": statistics.estimator,
        "values": [write_compactly(each.ravel()) for each in statistics.values],
    }


def read_statistics(state: Any, tree: Tree, classes: int) -> NodeStatistics | None:
    """`classes` is how many the tree has, or 0."""
    if state is None:
        return None
    nodes, name = tree.nodes, expect(state["estimator"], str | None)
    indirect = read_counts(state["indirect"], 2**31 - 1, len(nodes))
    require((indirect <= nodes["n"]).all(), "a count of rows is out of range")
    values = [read_numbers(each) for each in expect(state["values"], list)]
    widths = [len(each) / len(nodes) for each in values]
    if name == "shares":
        is_whole = classes and widths in ([classes, 1], [classes, classes])
    else:
        is_whole = widths == [1] * (0 if name is None else ESTIMATORS[name].size)
    require(is_whole, "the statistics do not fit the nodes")
    amounts = np.concatenate([[], *values[name == "mean" :]])
    require(not (amounts < 0).any() and not np.isinf(amounts).any(), "a statistic is out of range")
    if name == "shares":
        values = [each.reshape(len(nodes), -1) for each in values]
    return NodeStatistics(nodes["number"], indirect, name, tuple(values))
