"""Classification trees, with priors and a loss matrix, split by Gini or information."""

from typing import Any

import numpy as np

from ...toolkit import (
    ClassStyle,
    Criterion,
    Lanes,
    Scoring,
    balance,
    brief,
    by_class,
    class_method,
    class_scoring,
    number_classes,
    one_of,
    read_loss,
    read_parms,
    refuse_offset,
    sum_of,
    surprise,
)


@Criterion
def gini(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    share, squares = sum_of(left) * (1 / weight), 0.0
    for k in range(len(left)):
        excess = left[k] - share * total[k]
        squares += excess * excess
    return squares / balance(share, weight)


@Criterion
def information(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    share, gain = sum_of(left) * (1 / weight), 0.0
    for k in range(len(left)):
        if total[k] > 0:
            gain += surprise(left[k], total[k], share)
    return gain


_CRITERIA = {"gini": gini, "information": information}


def init(y: Any, offset: Any, parms: Any, wt: np.ndarray, classes: Any = None) -> dict[str, Any]:
    refuse_offset(offset, "class")
    given = read_parms(parms, "class", "prior", "loss", "split")
    y, classes = number_classes(y, classes, "class")
    weights = np.bincount(y - 1, wt, len(classes))
    prior = shares = weights / weights.sum()
    if "prior" in given:
        prior = by_class("parms['prior']", given["prior"], classes, 1)
        if abs(prior.sum() - 1) > 1e-8 or not prior @ shares:
            rule = "sum to 1, and give some chance to a class in the data"
            raise ValueError(f"parms['prior'] must {rule}; got {brief(prior)}")
    loss = read_loss(given["loss"], classes) if "loss" in given else 1 - np.eye(len(classes))
    divisors = np.where(shares > 0, shares, np.inf)
    if "prior" in given or "loss" in given:
        # A split knows of the loss only through these altered priors.
        altered = prior * loss.sum(axis=1) if len(classes) > 1 else prior
        altered = altered / altered.sum()
    else:
        altered = prior  # Scales of exactly one let the search take all rows to weigh the same.
    parms = {
        "prior": prior,
        "loss": loss,
        "split": one_of("parms['split']", given.get("split", "gini"), _CRITERIA),
        "risk_scale": prior / divisors,
        "split_scale": altered / divisors,
        "chances": prior / np.where(weights > 0, weights, np.inf),
    }
    return ClassStyle().as_init(y, parms, ylevels=classes)


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    ordered = {"full_search_levels": 0} if len(parms["loss"]) == 2 else {}
    return class_scoring(y, wt, parms, _CRITERIA[parms.get("split", "gini")], **ordered)


classification = class_method(
    init,
    _describe,
    ClassStyle(),
    name="class",
    doc="""Classification, R's method "class": a node's label is the class of least loss.

    Parameters
    ----------
    prior : sequence, dict or Series, in `parms`
        The classes' probabilities; by default their shares of the weight.
    loss : matrix or DataFrame, in `parms`
        Truths by row and predictions by column. Splits know of it only through its row sums.
    split : {"gini", "information"}, in `parms`
    """,
)
