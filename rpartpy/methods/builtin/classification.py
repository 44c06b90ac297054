"""Classification trees, with priors and a loss matrix, split by Gini or information."""

from typing import Any

import numpy as np
import pandas as pd

from ..._jit.criterion import Criterion
from ..._jit.simd.lanes import Lanes
from ...base.checks import brief, one_of
from ...engine.search.scoring import Scoring
from ..classes import by_class, class_method, class_scoring, number_classes, read_loss
from ..gains import balance, log_likelihood_gain, sum_of
from ..parms import checking_parms, read_parms, refuse_offset
from ..styles import ClassStyle


@Criterion
def gini(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The drop in weight times impurity, where impurity is the sum of p (1 - p)."""
    share = sum_of(left) * (1 / weight)
    squares = 0.0
    for k in range(len(left)):
        excess = left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


@Criterion
def information(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The drop in weight times impurity, where impurity is the sum of -p log(p)."""
    share = sum_of(left) * (1 / weight)
    gain = 0.0
    for k in range(len(left)):
        if total[k] > 0:
            gain += log_likelihood_gain(left[k], total[k], share)
    return gain


_CRITERIA = {"gini": gini, "information": information}


def _init(y: Any, offset: Any, parms: Any, wt: np.ndarray, classes: Any = None) -> dict[str, Any]:
    """Number the classes, and prepare the parms that `classes.py` describes."""
    refuse_offset(offset, "class")
    given = read_parms(parms, "class", "prior", "loss", "split", "risk")
    y, classes = number_classes(y, classes, "class")
    weights = np.bincount(y - 1, wt, len(classes))
    shares = weights / weights.sum()
    with checking_parms():
        prior = _read_prior(given["prior"], classes, shares) if "prior" in given else shares
        loss = read_loss(given["loss"], classes) if "loss" in given else 1 - np.eye(len(classes))
        criterion = one_of("parms['split']", given.get("split", "gini"), _CRITERIA)
        risk = one_of("parms['risk']", given.get("risk", "cost"), ("cost", "brier"))

    # A split knows of the losses only through Breiman's altered priors. By default those are the
    # shares to the last bit, which lets the search take all rows to weigh the same.
    altered_prior = prior
    if "prior" in given or "loss" in given:
        if len(classes) > 1:
            altered_prior = prior * loss.sum(axis=1)
        altered_prior = altered_prior / altered_prior.sum()
    parms = {
        "prior": prior,
        "loss": loss,
        "split": criterion,
        "risk": risk,
        "risk_scale": _divide_or_zero(prior, shares),
        "split_scale": _divide_or_zero(altered_prior, shares),
        "chances": _divide_or_zero(prior, weights),
    }
    return ClassStyle().as_init(y, parms, ylevels=classes)


def _read_prior(given: Any, classes: pd.Index, shares: np.ndarray) -> np.ndarray:
    prior = by_class("parms['prior']", given, classes, 1)
    if abs(prior.sum() - 1) > 1e-8 or prior @ shares == 0:
        rule = "sum to 1, and give some chance to a class in the data"
        raise ValueError(f"parms['prior'] must {rule}; got {brief(prior)}")
    return prior


def _divide_or_zero(values: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    """Divide class by class. A class that no row has gets 0."""
    return values / np.where(divisors > 0, divisors, np.inf)


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    criterion = _CRITERIA[parms.get("split", "gini")]
    if len(parms["loss"]) == 2:
        # With two classes, the order of the levels' shares holds a factor's best split.
        return class_scoring(y, wt, parms, criterion, full_search_levels=0)
    return class_scoring(y, wt, parms, criterion)


classification = class_method(
    _init,
    _describe,
    ClassStyle(),
    name="class",
    doc="""Classification, R's method "class": a node's label is the class of least loss.

    Parameters
    ----------
    prior : sequence, dict or Series, in `parms`
        The classes' probabilities; by default their shares of the weight.
    loss : matrix, DataFrame or dict of dicts, in `parms`
        Each mistake's cost: truths by row, predictions by column. Splits use only its row sums.
    split : {"gini", "information"}, in `parms`
        The impurity that a split lowers. The default is "gini".
    risk : {"cost", "brier"}, in `parms`
        "brier" prunes by the Brier score of the probabilities, and not by the loss of the class.
    """,
)
