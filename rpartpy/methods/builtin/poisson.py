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

_LEAST_SHARE = 2.0**-5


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
    exposure, events = (np.einsum("i,i", wt, column) for column in y.T)
    prior_events = 1 / shrink**2 if shrink and events else 0.0
    prior = (prior_events, prior_events * exposure / (events or 1))
    return {**(parms or {}), "method": loss, "shrink": shrink, "prior": prior}


@kernel
def _evaluate(
    terms: np.ndarray,
    scale: float,
    priors: np.ndarray,
    rows: np.ndarray,
    open_nodes: np.ndarray,
    labels: np.ndarray,
    risks: np.ndarray,
) -> None:
    """`terms` has each row's weighted exposure and events, and the log of its rate over `scale`."""
    for index in range(len(open_nodes)):
        open_node, exposure, events, logs = open_nodes[index], 0.0, 0.0, 0.0
        own, prior = rows[open_node.start : open_node.stop], priors[open_node.tree]
        for at in range(len(own)):
            exposure, events = exposure + terms[own[at], 0], events + terms[own[at], 1]
            logs += terms[own[at], 1] * terms[own[at], 2]
        rate = (events + prior[0]) / (exposure + prior[1]) if exposure else 0.0
        log_rate = math.log(rate / scale) if rate else 0.0
        risk = 2 * (logs - events * log_rate - events + rate * exposure)
        # Where most of those terms cancel, only a sum of the rows' own deviances is precise.
        if risk < _LEAST_SHARE * events * (1 + abs(log_rate)):
            risk = 0.0
            for at in range(len(own)):
                term = terms[own[at]]
                risk += poisson_deviance(term[1], rate * term[0], term[2] - log_rate)
        labels[index, 0], labels[index, 1], risks[index] = rate, events, risk


def _bind(y: np.ndarray, wt: np.ndarray, parms: Any) -> Evaluator:
    y = exposures_and_events(y, "poisson")
    # Beside an init of the user's, which need not have made a prior.
    default = None if parm(parms, "prior", None) is not None else refit(y, wt, parms)["prior"]
    (times, events), terms = y.T, np.empty((len(y), 3))
    terms[:, 0], terms[:, 1] = wt * times, wt * events
    scale = (terms[:, 1].sum() / terms[:, 0].sum()) if terms[:, 1].any() else 1.0
    terms[:, 2] = np.log(events / (times * scale) + (events == 0))
    known: dict[int, tuple[Sequence[Any], np.ndarray]] = {}  # Each batch's list is read once.

    def evaluate(
        rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        if id(parms) not in known:
            priors = np.array([parm(own, "prior", default) for own in parms], np.float64)
            known[id(parms)] = parms, priors.reshape(len(parms), 2)
        labels, risks = np.empty((len(open_nodes), 2)), np.empty(len(open_nodes))
        _evaluate(terms, scale, known[id(parms)][1], rows, open_nodes, labels, risks)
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
