"""Trees for rates. `y` has two columns, exposure and events; a label is the rate and the events.

Rates are shrunk toward the overall one, under a gamma prior whose coefficient of variation is
`shrink`, so that a node without events does not predict that none can happen.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...toolkit import (
    ROUNDING,
    CompiledError,
    CompiledEval,
    CompiledEvaluator,
    CompiledRefit,
    CompiledSplit,
    Criterion,
    Evaluator,
    FloatTable,
    Lanes,
    Method,
    RateStyle,
    Scoring,
    Struct,
    column_sums,
    exposures_and_events,
    helper,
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


@kernel
def _add_up(y: np.ndarray, wt: np.ndarray, copies: np.ndarray, totals: np.ndarray) -> None:
    for tree in range(len(copies)):
        exposure = events = 0.0
        for row in range(len(wt)):
            weight = copies[tree, row] * wt[row]
            exposure, events = exposure + weight * y[row, 0], events + weight * y[row, 1]
        totals[tree, 0], totals[tree, 1] = exposure, events


@CompiledRefit
def refit(y: np.ndarray, wt: np.ndarray, parms: Any, copies: np.ndarray) -> list[dict[str, Any]]:
    """Add each tree's prior, as the events and the exposure that every node starts with."""
    loss, totals = _loss_name(parms), np.empty((len(copies), 2))
    shrink = real_number("parms['shrink']", parm(parms, "shrink", int(loss == "deviance")), least=0)
    _add_up(_pairs(y), wt, copies, totals)
    shared, strength = {**(parms or {}), "method": loss, "shrink": shrink}, shrink and 1 / shrink**2
    return [
        {**shared, "prior": (strength, strength * exposure / events) if events else (0.0, 0.0)}
        for exposure, events in totals.tolist()
    ]


def _pairs(y: Any) -> np.ndarray:
    """Exposures and events. Two columns are not checked, since `eval` or `split` does that."""
    is_ready = isinstance(y, np.ndarray) and y.shape[1:] == (2,)
    return np.ascontiguousarray(y, np.float64) if is_ready else exposures_and_events(y, "poisson")


class _Rows(Struct):
    # Each row's weighted exposure and events, and the log of its rate over `scale`: first times
    # those events, and then as it is.
    terms: FloatTable
    scale: float
    priors: FloatTable  # by tree


@helper
def _evaluate_node(data: _Rows, rows: np.ndarray, tree: int, label: np.ndarray) -> float:
    (exposure, events, logs, _), prior = column_sums(data.terms, rows), data.priors[tree]
    rate = (events + prior[0]) / (exposure + prior[1]) if exposure else 0.0
    log_rate = math.log(rate / data.scale) if rate else 0.0
    risk = 2 * (logs - events * log_rate - events + rate * exposure)
    # Where most of those terms cancel, only a sum of the rows' own deviances is precise.
    if risk < _LEAST_SHARE * events * (1 + abs(log_rate)):
        risk = 0.0
        for at in range(len(rows)):
            term = data.terms[rows[at]]
            risk += poisson_deviance(term[1], rate * term[0], term[3] - log_rate)
    label[0], label[1] = rate, events
    return risk


@kernel
def _evaluate(
    data: _Rows, rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, risks: np.ndarray
) -> None:
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        risks[index] = _evaluate_node(data, rows[node.start : node.stop], node.tree, labels[index])


def _bind(y: np.ndarray, wt: np.ndarray, parms: Any) -> Evaluator:
    y = exposures_and_events(y, "poisson")
    # Beside an init of the user's, which need not have made a prior.
    default = None if parm(parms, "prior", None) is not None else refit(y, wt, parms)["prior"]
    (times, events), terms = y.T, np.empty((len(y), 4))
    exposures, weighted = wt * times, wt * events
    scale = weighted.sum() / exposures.sum() if weighted.any() else 1.0
    logs = np.log(events / (times * scale) + (events == 0))
    terms[:, 0], terms[:, 1], terms[:, 2], terms[:, 3] = exposures, weighted, weighted * logs, logs

    def data_for(parms: Sequence[Any]) -> _Rows:
        priors = np.array([parm(own, "prior", default) for own in parms], np.float64)
        return _Rows(terms, scale, priors.reshape(len(parms), 2))

    return CompiledEvaluator(_evaluate, 2, data_for)


@Criterion
def deviance_drop(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    return 2 * surprise(left[1], total[1], left[0] * (1 / weight))


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    y, stats = exposures_and_events(y, "poisson"), np.empty((len(wt), 2))
    stats[:, 0], stats[:, 1] = wt * y[:, 0], wt * y[:, 1]
    exposure, events = np.array([1.0, 0.0]), np.array([0.0, 1.0])
    return Scoring(stats, exposure, events, deviance_drop, ROUNDING * events, is_convex=True)


def _held_out_loss(y: np.ndarray, rate: np.ndarray, parms: Any) -> np.ndarray:
    y = _pairs(y)
    if _loss_name(parms) == "sqrt":
        return (np.sqrt(y[:, 1]) - np.sqrt(rate * y[:, 0])) ** 2
    return poisson_deviances(y, rate)


poisson = Method(
    thread_safe(init),
    CompiledEval(_bind, RateStyle(), follows_refit=True),
    CompiledSplit(_describe, follows_refit=True),
    CompiledError(_held_out_loss, reads=("method",)),
    refit,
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
