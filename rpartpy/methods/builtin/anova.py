"""Regression trees: a node's label is its mean, and its risk the sum of squares about that."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._jit.compilation import kernel
from ...base.checks import require_all
from ...engine.search.scoring import Scoring
from ...engine.search.statistics import moments, weights_for_kernels
from ..compiled import CompiledError, CompiledEval, CompiledScores, CompiledSplit
from ..least_squares import scoring_of_response
from ..parms import read_parms
from ..parts import Init
from ..protocol import Method
from ..styles import AnovaStyle, first_column

_LARGEST_RESPONSE = 1e140  # Its square, summed over any number of rows, is still a float.


def _init(y: Any, offset: np.ndarray | None, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    read_parms(parms, "anova")
    y = _one_column(y)
    if offset is not None:
        y = y - offset
    require_all("the response", f"within {_LARGEST_RESPONSE} of 0", y, abs(y) <= _LARGEST_RESPONSE)
    return AnovaStyle().as_init(y, None)


def _one_column(y: Any) -> np.ndarray:
    if not isinstance(y, np.ndarray) or y.size != len(y):
        found = f"{y.shape[1]} columns" if y.ndim == 2 else "a factor"
        raise ValueError(f"method 'anova' needs a response of one numeric column; got {found}")
    return np.asarray(y, np.float64).ravel()


class _MeanEvaluator:
    """Labels open nodes by their means."""

    def __init__(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> None:
        self.y = _one_column(y)
        self.wt = weights_for_kernels(wt)

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels = np.empty((len(open_nodes), 1))
        risks = np.empty(len(open_nodes))
        _label_nodes(self.y, self.wt, rows, open_nodes, labels, risks)
        return labels, risks


@kernel
def _label_nodes(
    y: np.ndarray,
    wt: np.ndarray,
    rows: np.ndarray,
    open_nodes: np.ndarray,
    labels: np.ndarray,
    risks: np.ndarray,
) -> None:
    """Fill in each open node's label and risk. `wt` is empty if all weights are 1."""
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        labels[index, 0], risks[index] = moments(y, wt, rows[node.start : node.stop])


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    return scoring_of_response(_one_column(y), wt)


def _squared_error(y: np.ndarray, mean: np.ndarray, parms: Any) -> np.ndarray:
    return (first_column(y) - mean) ** 2


def _scores(y: np.ndarray, wt: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return _one_column(y)[:, None]


anova = Method(
    Init(_init, thread_safe=True),
    CompiledEval(_MeanEvaluator, AnovaStyle(), follows_refit=True),
    CompiledSplit(_describe, relative=True, follows_refit=True),
    CompiledError(_squared_error),
    scores=CompiledScores(_scores),
    name="anova",
    doc="""Regression: a node's label is its weighted mean, and its risk the sum of squares.

    It takes an offset, and no `parms`. A split's `improve` is a share of the node's risk.
    """,
)
