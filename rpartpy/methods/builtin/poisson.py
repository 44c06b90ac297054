"""Trees for rates. `y` has two columns, exposure and events; a label is the rate and the events.

Rates are shrunk toward the overall one, under a gamma prior whose coefficient of variation is
`shrink`, so that a node without events does not predict that none can happen. `parms["prior"]`
holds it as the events and the exposure that every node starts with. Each fold has its own.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._jit.compilation import helper, kernel
from ..._jit.criterion import Criterion
from ..._jit.simd.lanes import Lanes
from ..._jit.simd.memory import padded
from ...base.checks import one_of, real_number
from ...engine.search.scoring import Scoring
from ...engine.search.statistics import Layout, sum_by_node
from ...engine.tree import TOLERANCE
from ..compiled import CompiledError, CompiledEval, CompiledRefit, CompiledScores, CompiledSplit
from ..gains import ROUNDING, log_likelihood_gain
from ..parms import checking_parms, parm, read_parms
from ..parts import Init
from ..protocol import Method
from ..rates import exposures_and_events, poisson_deviance, poisson_deviances
from ..styles import RateStyle

# The columns of `_RateEvaluator.terms`. The first three are multiplied by the row's weight.
_EXPOSURE = 0
_EVENTS = 1
_EVENTS_TIMES_LOG = 2
_LOG = 3  # of the row's own rate over the overall rate; 0 if it has no events

_MOSTLY_CANCELLED = 2.0**-5  # A difference below this share of its terms has lost too many digits.


def _init(y: Any, offset: Any, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    y = exposures_and_events(y, "poisson")
    given = read_parms(parms, "poisson", "method", "shrink")
    if offset is not None:
        with np.errstate(over="ignore"):
            y[:, 0] *= np.exp(offset)
        y = exposures_and_events(y, "poisson")  # An exposure may now be 0 or infinite.
    return RateStyle().as_init(y, _refit(y, wt, given))


def _loss_name(parms: Any) -> str:
    return one_of("parms['method']", parm(parms, "method", "deviance"), ("deviance", "sqrt"))


def _two_columns(y: Any) -> np.ndarray:
    """Return exposures and events. Two columns are not checked: `eval` and `split` do that."""
    if isinstance(y, np.ndarray) and y.shape[1:] == (2,):
        return np.ascontiguousarray(y, np.float64)
    return exposures_and_events(y, "poisson")


def _add_priors(y: Any, wt: np.ndarray, parms: Any, copies: np.ndarray) -> list[dict[str, Any]]:
    """Return each tree's parms, with a prior whose mean is the rate of that tree's own rows."""
    with checking_parms():
        loss = _loss_name(parms)
        default_shrink = 1 if loss == "deviance" else 0
        shrink = real_number("parms['shrink']", parm(parms, "shrink", default_shrink), least=0)
    prior_events = 1 / shrink**2 if shrink else 0.0
    totals = np.empty((len(copies), 2))
    _total_by_tree(_two_columns(y), wt, copies, totals)

    shared = {**(parms or {}), "method": loss, "shrink": shrink}
    each_trees = []
    for exposure, events in totals.tolist():
        prior = (prior_events, prior_events * exposure / events) if events else (0.0, 0.0)
        each_trees.append({**shared, "prior": prior})
    return each_trees


_refit = CompiledRefit(_add_priors)


@kernel
def _total_by_tree(y: np.ndarray, wt: np.ndarray, copies: np.ndarray, totals: np.ndarray) -> None:
    """Write into `totals[tree]` the weighted exposure and events of that tree's rows."""
    for tree in range(len(copies)):
        exposure = 0.0
        events = 0.0
        for row in range(len(wt)):
            weight = copies[tree, row] * wt[row]
            exposure += weight * y[row, 0]
            events += weight * y[row, 1]
        totals[tree, 0] = exposure
        totals[tree, 1] = events


class _RateEvaluator:
    """Labels open nodes by their shrunken rates. Their risk is the Poisson deviance."""

    def __init__(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> None:
        y = exposures_and_events(y, "poisson")
        # A user's own `init` or `refit` need not have made a prior.
        self.default_prior = parm(parms, "prior", None)
        if self.default_prior is None:
            self.default_prior = _refit(y, wt, parms)["prior"]

        times, counts = y.T
        exposures = wt * times
        events = wt * counts
        # Rates are measured against the overall one, so that their logarithms stay small.
        self.overall_rate = events.sum() / exposures.sum() if events.any() else 1.0
        logs = np.log(np.where(counts > 0, counts / (times * self.overall_rate), 1.0))
        self.layout = Layout(width=3)  # Only the first three columns are summed.
        self.terms = padded(len(y), 4)
        np.stack([exposures, events, events * logs, logs], axis=1, out=self.terms)

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        priors = np.array([parm(own, "prior", self.default_prior) for own in parms], np.float64)
        priors = priors.reshape(len(parms), 2)
        labels = np.empty((len(open_nodes), 2))
        risks = np.empty(len(open_nodes))
        sums = sum_by_node(self.layout, self.terms, rows, open_nodes)
        _label_nodes(sums, self.terms, self.overall_rate, priors, rows, open_nodes, labels, risks)
        return labels, risks


@kernel
def _label_nodes(
    sums: np.ndarray,
    terms: np.ndarray,
    overall_rate: float,
    priors: np.ndarray,
    rows: np.ndarray,
    open_nodes: np.ndarray,
    labels: np.ndarray,
    risks: np.ndarray,
) -> None:
    """Fill in each open node's label and risk. `priors[tree]` is (events, exposure)."""
    for index in range(len(open_nodes)):
        node = open_nodes[index]
        node_rows = rows[node.start : node.stop]
        exposure = sums[index, _EXPOSURE]
        events = sums[index, _EVENTS]
        events_times_logs = sums[index, _EVENTS_TIMES_LOG]

        rate = 0.0
        if exposure:
            rate = (events + priors[node.tree, 0]) / (exposure + priors[node.tree, 1])
        log_rate = math.log(rate / overall_rate) if rate else 0.0
        risk = 2 * (events_times_logs - events * log_rate - events + rate * exposure)
        if risk < _MOSTLY_CANCELLED * events * (1 + abs(log_rate)):
            risk = _sum_deviances(terms, node_rows, rate, log_rate)
        labels[index, 0] = rate
        labels[index, 1] = events
        risks[index] = risk


@helper
def _sum_deviances(terms: np.ndarray, rows: np.ndarray, rate: float, log_rate: float) -> float:
    """Add up the rows' own deviances, none of which is negative, so that nothing cancels."""
    risk = 0.0
    for at in range(len(rows)):
        term = terms[rows[at]]
        risk += poisson_deviance(term[_EVENTS], rate * term[_EXPOSURE], term[_LOG] - log_rate)
    return risk


@Criterion
def deviance_drop(left: np.ndarray, total: np.ndarray, weight: float, parms: Any) -> Lanes:
    """The drop in deviance, without shrinkage. The statistics are exposure and events."""
    exposure_share = left[0] * (1 / weight)
    return 2 * log_likelihood_gain(left[1], total[1], exposure_share)


def _describe(y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
    exposures, events = exposures_and_events(y, "poisson").T
    picks_exposure, picks_events = np.eye(2)
    return Scoring(
        np.column_stack([wt * exposures, wt * events]),
        weights=picks_exposure,
        means=picks_events,
        criterion=deviance_drop,
        noise=ROUNDING * picks_events,
        is_convex=True,
    )


def _held_out_loss(y: np.ndarray, rate: np.ndarray, parms: Any) -> np.ndarray:
    y = _two_columns(y)
    if _loss_name(parms) == "sqrt":
        return (np.sqrt(y[:, 1]) - np.sqrt(rate * y[:, 0])) ** 2
    return poisson_deviances(y, rate)


def _excess_events(y: np.ndarray, wt: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return each row's events, less those expected at its node's rate.

    That rate is not shrunk, or else whatever predicts the exposure would seem to predict the rate.
    """
    exposures, events = _two_columns(y).T
    rates = np.bincount(nodes, wt * events) / np.bincount(nodes, wt * exposures)
    excess = events - rates[nodes] * exposures
    excess[abs(excess) <= TOLERANCE * events] = 0  # A test would take rounding for a signal.
    return excess[:, None]


poisson = Method(
    Init(_init, thread_safe=True),
    CompiledEval(_RateEvaluator, RateStyle(), follows_refit=True),
    CompiledSplit(_describe, follows_refit=True),
    CompiledError(_held_out_loss, parms_read=("method",)),
    _refit,
    scores=CompiledScores(_excess_events),
    name="poisson",
    doc="""Rates: the response is events, or ``cbind(exposure, events)``. An offset is log exposure.

    Parameters
    ----------
    method : {"deviance", "sqrt"}, in `parms`
        The loss of a held-out row.
    shrink : float, in `parms`
        The coefficient of variation of a prior that pulls each rate toward the overall one. 0
        turns that off. The default is 1 for "deviance", and 0 for "sqrt".
    """,
)
