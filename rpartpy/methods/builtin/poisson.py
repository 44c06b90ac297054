"""Trees for rates. `y` has two columns, exposure and events; a label is the rate and the events.

Rates are shrunk toward the overall one, under a gamma prior whose coefficient of variation is
`shrink`, so that a node without events does not predict that none can happen.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rpartpy.toolkit import (
    ROUNDING,
    CompiledError,
    CompiledEval,
    CompiledSplit,
    Criterion,
    Evaluator,
    Lanes,
    Method,
    RateStyle,
    Scoring,
    exposures_and_events,
    kernel,
    one_of,
    parm,
    poisson_deviance,
    poisson_deviances,
    read_parms,
    real_number,
    surprise,
    thread_safe,
)


def init(y: Any, offset: Any, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    y, given = exposures_and_events(y, "poisson"), read_parms(parms, "poisson", "method", "shrink")
    if offset is not None:
        with np.errstate(over="ignore"):
            y = exposures_and_events(y * np.exp(np.outer(offset, [1, 0])), "poisson")
    return RateStyle().as_init(y, refit(y, wt, given))


def _loss_name(parms: Any) -> str:
    return one_of("parms['method']", parm(parms, "method", "deviance"), ("deviance", "sqrt"))


def refit(y: np.ndarray, wt: np.ndarray, parms: Any) -> dict[str, Any]:
    """Add the prior, as the events and the exposure that every node starts with."""
    loss = _loss_name(parms)
    shrink = real_number("parms['shrink']", parm(parms, "shrink", int(loss == "deviance")), least=0)
    exposure, events = np.einsum("i,ij->j", wt, y)
    prior_events = 1 / shrink**2 if shrink and events else 0.0
    prior = (prior_events, prior_events * exposure / (events or 1))
    return {**(parms or {}), "method": loss, "shrink": shrink, "prior": prior}


@kernel
def _evaluate(
    y: np.ndarray,
    wt: np.ndarray,
    priors: np.ndarray,
    rows: np.ndarray,
    open_nodes: np.ndarray,
    labels: np.ndarray,
    risks: np.ndarray,
) -> None:
    for index in range(len(open_nodes)):
        own, prior = (
            rows[open_nodes[index].start : open_nodes[index].stop],
            priors[open_nodes[index].tree],
        )
        exposure = events = risk = 0.0
        for at in range(len(own)):
            exposure += wt[own[at]] * y[own[at], 0]
            events += wt[own[at]] * y[own[at], 1]
        rate = (events + prior[0]) / (exposure + prior[1]) if exposure else 0.0
        log_rate = math.log(rate) if rate else 0.0
        for at in range(len(own)):
            row = own[at]
            risk += wt[row] * poisson_deviance(y[row, 1], rate * y[row, 0], y[row, 2] - log_rate)
        labels[index, 0], labels[index, 1], risks[index] = rate, events, risk


def _bind(y: np.ndarray, wt: np.ndarray, parms: Any) -> Evaluator:
    y = exposures_and_events(y, "poisson")
    # Beside an init of the user's, which need not have made a prior.
    default = None if parm(parms, "prior", None) is not None else refit(y, wt, parms)["prior"]
    # Each row's own log rate, so that evaluating a node takes one logarithm and not one a row.
    y = np.column_stack([y, np.log(np.where(y[:, 1] > 0, y[:, 1] / y[:, 0], 1))])

    def evaluate(
        rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, risks = np.empty((len(open_nodes), 2)), np.empty(len(open_nodes))
        priors = np.array([parm(own, "prior", default) for own in parms], np.float64)
        priors = priors.reshape(len(parms), 2)
        _evaluate(y, wt, priors, rows, open_nodes, labels, risks)
        return labels, risks

    return evaluate


@Criterion
def deviance_drop(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    return 2 * surprise(left[1], total[1], left[0] * (1 / weight))


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    stats, (exposure, events) = exposures_and_events(y, "poisson") * wt[:, None], np.eye(2)
    return Scoring(stats, exposure, events, deviance_drop, ROUNDING * events, is_convex=True)


def _held_out_loss(y: np.ndarray, rate: np.ndarray, parms: Any) -> np.ndarray:
    y = y if y.ndim == 2 else exposures_and_events(y, "poisson")
    if _loss_name(parms) == "sqrt":
        return (np.sqrt(y[:, 1]) - np.sqrt(rate * y[:, 0])) ** 2
    return poisson_deviances(y[:, 1], rate * y[:, 0])


poisson = Method(
    thread_safe(init),
    CompiledEval(_bind, RateStyle(), follows_refit=True),
    CompiledSplit(_describe, follows_refit=True),
    CompiledError(_held_out_loss),
    thread_safe(refit),
    name="poisson",
    doc="""Rates: the response is events, or ``cbind(exposure, events)``. An offset is log exposure.

    Parameters
    ----------
    method : {"deviance", "sqrt"}, in `parms`
        The loss of a held-out row.
    shrink : float, in `parms`
        The coefficient of variation of the prior on rates: 1 for "deviance", and otherwise 0,
        which is no shrinkage.
    """,
)
