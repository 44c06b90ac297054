"""Trees for an ordinal response: the criteria of Archer (2010), J. Stat. Softw. 34(7).

Each is written through the excess of a class on the left: its weight there, less what it would
have if both sides were alike. That is W_L W_R / W times the difference in its share.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...toolkit import (
    Criterion,
    Lanes,
    Method,
    OrdinalStyle,
    Scoring,
    balance,
    class_method,
    class_scoring,
    maximum,
    number_classes,
    one_of,
    read_loss,
    read_parms,
    refuse_offset,
    require_order,
    sum_of,
)


@Criterion
def cumulative_gini(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """Equation 3."""
    share, excess, squares = sum_of(left) * (1 / weight), 0.0, 0.0
    for k in range(len(left) - 1):
        excess += left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


@Criterion
def ordered_twoing(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """Equations 5 and 6."""
    share, excess, widest = sum_of(left) * (1 / weight), 0.0, 0.0
    for k in range(len(left) - 1):
        excess += left[k] - share * total[k]
        widest = maximum(widest, excess * excess)
    return 2 * widest / balance(share, weight)


@Criterion
def costed_gini(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """Equation 2. `parms` holds C plus its transpose, row by row."""
    share, gain = sum_of(left) * (1 / weight), 0.0
    for k in range(1, len(left)):
        cost = 0.0
        for other in range(k):
            cost += parms[k * len(left) + other] * (left[other] - share * total[other])
        gain -= cost * (left[k] - share * total[k])
    return gain / balance(share, weight)


def _init(
    method: str, y: Any, offset: Any, parms: Any, wt: np.ndarray, classes: Any = None
) -> dict[str, Any]:
    refuse_offset(offset, method)
    given = read_parms(parms, method, "risk", *["loss"] * (method == "generalized_gini"))
    require_order(y, f"the response of method {method!r}")
    y, classes = number_classes(y, classes, method)
    ranks, ones = np.arange(float(len(classes))), np.ones(len(classes))
    costs = read_loss(given["loss"], classes) if "loss" in given else abs(ranks[:, None] - ranks)
    risk = one_of("parms['risk']", given.get("risk", "cost"), ("cost", "misclassification"))
    parms = {
        "risk": risk,
        "costs": costs,
        "loss": costs if risk == "cost" else 1 - np.eye(len(classes)),
        "risk_scale": ones,
        "split_scale": ones,
        "chances": ones / np.sum(wt),
    }
    return OrdinalStyle().as_init(y, parms, ylevels=classes)


def _by_cumulative_gini(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    return class_scoring(y, wt, parms, cumulative_gini)


def _by_twoing(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    return class_scoring(y, wt, parms, ordered_twoing)


def _by_costed_gini(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    scoring = class_scoring(y, wt, parms, costed_gini)
    costs = np.broadcast_to(parms.get("costs", parms["loss"]), parms["loss"].shape)
    noise = scoring.noise * costs.max()
    return replace(scoring, constants=np.ravel(costs + costs.T).astype(np.float64), noise=noise)


_SHARED_DOC = """

    The response is an ordered categorical, or numbers taken as ranks. A node's label is the class
    of least total cost; where the cost is the distance in rank, that is the lower median.

    Parameters
    ----------
    risk : {"cost", "misclassification"}, in `parms`
        "misclassification" labels a node by its mode, and prunes by the count of mistakes.
    """


def _ordinal_method(name: str, describe: Any, summary: str) -> Method:
    return class_method(partial(_init, name), describe, OrdinalStyle(), name, summary + _SHARED_DOC)


ordinal = _ordinal_method(
    "ordinal", _by_cumulative_gini, "Ordinal impurity: the sum of F(1 - F) over cumulative shares."
)
twoing = _ordinal_method(
    "twoing", _by_twoing, "Ordered twoing: the best Gini split of low classes against high ones."
)
generalized_gini = _ordinal_method(
    "generalized_gini", _by_costed_gini, "Gini weighted by the costs in parms['loss'], or linear."
)
