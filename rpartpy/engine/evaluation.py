"""Labelling nodes by a kernel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._jit.structs import Struct


class CompiledEvaluator(NamedTuple):
    """An `Evaluator`, from a kernel `function(data, rows, open_nodes, labels, risks)`."""

    function: Any
    width: int  # of a label
    data_for: Callable[[Sequence[Any]], Struct]  # given each tree's parms

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels = np.empty((len(open_nodes), self.width))
        risks = np.empty(len(open_nodes))
        self.function(self.data_for(parms), rows, open_nodes, labels, risks)
        return labels, risks
