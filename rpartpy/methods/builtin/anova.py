"""Regression trees: a node's label is its mean, and its risk the sum of squares about that."""

from typing import Any

import numpy as np

from ...toolkit import (
    ROUNDING,
    AnovaStyle,
    CompiledError,
    CompiledEval,
    CompiledEvaluator,
    CompiledSplit,
    Criterion,
    Evaluator,
    Floats,
    Lanes,
    Method,
    Scoring,
    Struct,
    balance,
    first_column,
    helper,
    kernel,
    moments,
    read_parms,
    require_all,
    thread_safe,
    weights_for_kernels,
)

LARGEST_RESPONSE = 1e140  # Its square, summed over any number of rows, is still a float.


def init(y: Any, offset: np.ndarray | None, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    read_parms(parms, "anova")
    y = _one_column(y) if offset is None else _one_column(y) - offset
    require_all("the response", f"within {LARGEST_RESPONSE} of 0", y, abs(y) <= LARGEST_RESPONSE)
    return AnovaStyle().as_init(y, None)


def _one_column(y: Any) -> np.ndarray:
    if not isinstance(y, np.ndarray) or y.size != len(y):
        found = f"{y.shape[1]} columns" if y.ndim == 2 else "a factor"
        raise ValueError(f"method 'anova' needs a response of one numeric column; got {found}")
    return np.asarray(y, np.float64).ravel()


class _Rows(Struct):
    y: Floats
    wt: Floats  # empty if all are 1


@helper
def _evaluate_node(data: _Rows, rows: np.ndarray, tree: int, label: np.ndarray) -> float:
    label[0], squares = moments(data.y, data.wt, rows)
    return squares


@kernel
def _evaluate(
    data: _Rows, rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, risks: np.ndarray
) -> None:
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        risks[index] = _evaluate_node(data, rows[node.start : node.stop], node.tree, labels[index])


def _bind(y: np.ndarray, wt: np.ndarray, parms: Any) -> Evaluator:
    data = _Rows(_one_column(y), weights_for_kernels(wt))
    return CompiledEvaluator(_evaluate, 1, lambda parms: data)


@Criterion
def between_squares(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    share = left[0] * (1 / weight)
    excess = left[1] - share * total[1]
    return excess * excess / balance(share, weight)


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    y, stats = _one_column(y), np.empty((len(wt), 2))
    stats[:, 0], stats[:, 1] = wt, wt * y
    return Scoring(
        stats,
        np.array([1.0, 0.0]),
        np.array([0.0, 1.0]),
        between_squares,
        np.zeros(2),
        ROUNDING,
        is_convex=True,
        response=y,
    )


def _squared_error(y: np.ndarray, mean: np.ndarray, parms: Any) -> np.ndarray:
    return (first_column(y) - mean) ** 2


anova = Method(
    thread_safe(init),
    CompiledEval(_bind, AnovaStyle(), follows_refit=True),
    CompiledSplit(_describe, relative=True, follows_refit=True),
    CompiledError(_squared_error),
    name="anova",
    doc="""Regression: a node's label is its weighted mean, and its risk the sum of squares.

    It takes an offset, and no `parms`. A split's `improve` is a share of the node's risk.
    """,
)
