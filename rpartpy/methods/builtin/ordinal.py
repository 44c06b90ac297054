"""Trees for an ordinal response: the criteria of Archer (2010), J. Stat. Softw. 34(7).

Each is written through the excess of a class on the left, which `gains.py` explains.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._jit.criterion import Criterion
from ..._jit.simd.lanes import Lanes, maximum
from ...base.checks import one_of
from ...engine.search.scoring import Scoring
from ..classes import class_method, class_scoring, number_classes, read_loss, require_order
from ..compiled import Describe
from ..gains import balance, sum_of
from ..parms import checking_parms, read_parms, refuse_offset
from ..protocol import Method
from ..styles import OrdinalStyle

_RISKS = ("cost", "misclassification", "rps")


@Criterion
def cumulative_gini(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The drop in the sum of F (1 - F) over the cumulative shares F. Equation 3."""
    share = sum_of(left) * (1 / weight)
    excess = 0.0  # of the classes up to k
    squares = 0.0
    for k in range(len(left) - 1):
        excess += left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


@Criterion
def ordered_twoing(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The greatest drop in Gini of the classes up to k against the rest. Equations 5 and 6."""
    share = sum_of(left) * (1 / weight)
    excess = 0.0  # of the classes up to k
    greatest = 0.0
    for k in range(len(left) - 1):
        excess += left[k] - share * total[k]
        greatest = maximum(greatest, excess * excess)
    return 2 * greatest / balance(share, weight)


@Criterion
def costed_gini(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The drop in the sum of C[j, k] p[j] p[k]. Equation 2.

    `parms` holds the costs C plus their transpose, row by row.
    """
    share = sum_of(left) * (1 / weight)
    gain = 0.0
    for k in range(1, len(left)):
        cost = 0.0
        for j in range(k):
            cost += parms[k * len(left) + j] * (left[j] - share * total[j])
        gain -= cost * (left[k] - share * total[k])
    return gain / balance(share, weight)


def _init(
    method: str, y: Any, offset: Any, parms: Any, wt: np.ndarray, classes: Any = None
) -> dict[str, Any]:
    """Number the classes, and prepare the parms that `classes.py` describes."""
    refuse_offset(offset, method)
    keys = ("risk", "loss") if method == "generalized_gini" else ("risk",)
    given = read_parms(parms, method, *keys)
    require_order(y, f"the response of method {method!r}")
    y, classes = number_classes(y, classes, method)
    ranks = np.arange(float(len(classes)))
    distances = abs(ranks[:, None] - ranks)
    with checking_parms():
        costs = read_loss(given["loss"], classes) if "loss" in given else distances
        risk = one_of("parms['risk']", given.get("risk", "cost"), _RISKS)
    ones = np.ones(len(classes))
    parms = {
        "risk": risk,
        "costs": costs,
        "loss": 1 - np.eye(len(classes)) if risk == "misclassification" else costs,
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
    # Beside the `init` of "class" there are no costs but the losses. The shape is enforced,
    # since the criterion checks no bounds.
    costs = np.broadcast_to(parms.get("costs", parms["loss"]), parms["loss"].shape)
    constants = np.ravel(costs + costs.T).astype(np.float64)
    return replace(scoring, constants=constants, noise=scoring.noise * costs.max())


_SHARED_DOC = """

    The response is an ordered categorical, or numbers taken as ranks. A node's label is the class
    of least total cost; where the cost is the distance in rank, that is the lower median.

    Parameters
    ----------
    risk : {"cost", "misclassification", "rps"}, in `parms`
        "misclassification" labels a node by its mode, and prunes by the count of mistakes.
        "rps" labels it as "cost" does, and prunes by the ranked probability score.
    """


def _ordinal_method(name: str, describe: Describe, summary: str) -> Method:
    return class_method(partial(_init, name), describe, OrdinalStyle(), name, summary + _SHARED_DOC)


ordinal = _ordinal_method(
    "ordinal",
    _by_cumulative_gini,
    "Ordinal impurity: the sum of F(1 - F), where F is each cumulative class share.",
)
twoing = _ordinal_method(
    "twoing", _by_twoing, "Ordered twoing: the best Gini split of low classes against high ones."
)
generalized_gini = _ordinal_method(
    "generalized_gini",
    _by_costed_gini,
    "Gini impurity with costs: those in ``parms['loss']``, or else the distances in rank.",
)
