"""Labelling nodes by a compiled function, which the grower calls without returning to Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types

from .._jit.calls import Call, Convention
from .._jit.compilation import inlined, kernel
from .._jit.structs import Floats, FloatTable, Indexes, Struct
from .._jit.views import ViewType
from .frontier import OpenNodes

_OF_ONE_NODE = Convention(
    types.float64, ViewType(types.uint32, 1), types.int64, ViewType(types.float64, 1)
)
_call = _OF_ONE_NODE.make_caller()


class CompiledEvaluator:
    """An `Evaluator`, from a kernel that labels one node.

    Parameters
    ----------
    function : kernel
        ``function(data, rows, tree, label)`` fills in every value of the label of the node that
        holds those rows, and returns its risk. `tree` counts the trees that are being grown, from
        0. `rows` and `label` are views: see `Struct`.
    width : int
        How many values a label has.
    data_for : callable
        Given the parms of each of those trees, it returns `data`, a `Struct` that holds the
        response, the weights and whatever else the kernel reads. Each thread calls it for itself,
        so any arrays that it makes can serve as scratch. If it heeds each tree's parms, or needs
        none, say `follows_refit=True` to `CompiledEval`.
    """

    def __init__(
        self, function: Any, width: int, data_for: Callable[[Sequence[Any]], Struct]
    ) -> None:
        self.function, self.width, self.data_for = function, width, data_for

    def call_for(self, parms: Sequence[Any]) -> Call:
        return _OF_ONE_NODE.bind(self.function, self.data_for(parms))

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, risks = np.empty((len(open_nodes), self.width)), np.empty(len(open_nodes))
        _evaluate(_Task(self.call_for(parms), rows, open_nodes, labels, risks))
        return labels, risks


class _Task(Struct):
    call: Call
    rows: Indexes
    open_nodes: OpenNodes
    labels: FloatTable
    risks: Floats


@kernel
def _evaluate(task: _Task) -> None:
    evaluate_nodes(task.call, task.rows, task.open_nodes, task.labels, task.risks)


@inlined
def evaluate_nodes(
    call: Call, rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, risks: np.ndarray
) -> None:
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        arguments = rows[node.start : node.stop], node.tree, labels[index]
        risks[index] = _call(call.function, call.argument, arguments)
