"""Trees for rates. `y` has two columns, exposure and events; a label is the rate and the events.

Rates are shrunk toward the overall one, under a gamma prior whose coefficient of variation is
`shrink`, so that a node without events does not predict that none can happen.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base import rformat
from ...base.checks import brief, one_of, real_number, require_all
from ...engine.questions import Evaluator
from ...engine.search.scoring import Scoring
from ...engine.simd.compilation import inlined, kernel
from ...engine.simd.criterion import Criterion
from ...engine.simd.lanes import Lanes
from ..compiled import ROUNDING, AdditiveSplit, CompiledError, CompiledEval
from ..gains import surprise
from ..protocol import built_in, read_parms
from ..style import Style, first_column


class RateStyle(Style):
    title = "Rates regression tree"
    quantity = "event rate"
    has_classes = False

    def column_names(self, width: int, ylevel: Sequence[str] | None) -> list[str]:
        return ["yval", "events"] if width == 2 else super().column_names(width, ylevel)

    def residuals(self, y: np.ndarray, label: np.ndarray, parms: Any, type: str) -> np.ndarray:
        expected = first_column(label) * y[:, 0]
        excess = y[:, 1] - expected
        if type == "pearson":
            with np.errstate(divide="ignore"):
                return np.divide(excess, np.sqrt(expected), out=excess, where=excess != 0)
        return (
            excess if type == "usual" else np.sign(excess) * np.sqrt(_deviances(y[:, 1], expected))
        )

    def print(self, yval: np.ndarray, ylevel: Any, digits: int) -> list[str]:
        return super().print(first_column(yval), ylevel, digits)

    def summary(
        self, yval: np.ndarray, dev: np.ndarray, wt: np.ndarray, ylevel: Any, digits: int
    ) -> list[str]:
        if yval.ndim == 1:
            return super().summary(yval, dev, wt, ylevel, digits)
        return [
            f"  events={rformat.general(events, 7)},  "
            f"estimated rate={rformat.general(rate, digits)} , "
            f"mean deviance={rformat.general(deviance, digits)}"
            for rate, events, deviance in zip(yval[:, 0], yval[:, 1], dev / wt)
        ]

    def text(
        self,
        yval: np.ndarray,
        dev: np.ndarray,
        wt: np.ndarray,
        ylevel: Any,
        digits: int,
        n: np.ndarray,
        use_n: bool,
    ) -> list[str]:
        if not use_n or yval.ndim == 1:
            return super().text(first_column(yval), dev, wt, ylevel, digits, n, use_n)
        return [
            f"{rformat.readable(rate, digits)}\n{rformat.readable(events, digits)}/{size}"
            for rate, events, size in zip(yval[:, 0], yval[:, 1], n)
        ]


def exposures_and_events(y: Any, method: str) -> np.ndarray:
    """A new array of two checked columns. A response of one column holds events alone."""
    if not isinstance(y, np.ndarray) or y.size not in (len(y), 2 * len(y)):
        found = f"{y.shape[1]} columns" if y.ndim == 2 else "a factor"
        raise ValueError(f"method {method!r} needs events, or times and events; got {found}")
    pairs = np.ones((len(y), 2))
    pairs[:, 2 - y.size // max(len(y), 1) :] = y.reshape(len(y), -1)
    times, events = pairs.T
    require_all("times", "finite and above 0", times, (times > 0) & np.isfinite(times))
    require_all("events", "finite and not negative", events, (events >= 0) & np.isfinite(events))
    return pairs


def set_up_rates(
    y: np.ndarray, offset: Any, parms: Any, wt: np.ndarray, method: str, style: Style
) -> dict[str, Any]:
    given = read_parms(parms, method, "method", "shrink")
    loss = one_of("parms['method']", given.get("method", "deviance"), ("deviance", "sqrt"))
    shrink = real_number("parms['shrink']", given.get("shrink", int(loss == "deviance")), least=0)
    if offset is not None:
        with np.errstate(over="ignore"):
            y = exposures_and_events(y * np.exp(np.outer(offset, [1, 0])), method)
    return style.as_init(y, refit(y, wt, {"method": loss, "shrink": shrink}))


def init(y: Any, offset: Any, parms: Any, wt: np.ndarray) -> dict[str, Any]:
    return set_up_rates(
        exposures_and_events(y, "poisson"), offset, parms, wt, "poisson", RateStyle()
    )


def refit(y: np.ndarray, wt: np.ndarray, parms: Any) -> dict[str, Any]:
    """Add the prior, as the events and the exposure that every node starts with."""
    exposure, events = np.einsum("i,ij->j", wt, y)
    prior_events = 1 / parms["shrink"] ** 2 if parms["shrink"] and events else 0.0
    return {**parms, "prior": (prior_events, prior_events * exposure / (events or 1))}


@inlined
def _deviance(events: float, expected: float, log_ratio: float) -> float:
    """`log_ratio` is that of events to expected; any finite number will do for no events."""
    is_exact = abs(events - expected) <= ROUNDING * events
    return 0.0 if is_exact else max(2 * (events * log_ratio - events + expected), 0.0)


@kernel
def _fill_deviances(events: np.ndarray, expected: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        log_ratio = math.log(events[row] / expected[row]) if events[row] else 0.0
        out[row] = _deviance(events[row], expected[row], log_ratio)


def _deviances(events: np.ndarray, expected: np.ndarray) -> np.ndarray:
    events, expected = np.array(np.broadcast_arrays(events, expected), np.float64)
    out = np.empty(len(events))
    _fill_deviances(events, expected, out)
    return out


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
            risk += wt[row] * _deviance(y[row, 1], rate * y[row, 0], y[row, 2] - log_rate)
        labels[index, 0], labels[index, 1], risks[index] = rate, events, risk


def _bind(y: np.ndarray, wt: np.ndarray, parms: Any) -> Evaluator:
    y = exposures_and_events(y, "poisson")
    # Each row's own log rate, so that evaluating a node takes one logarithm and not one a row.
    y = np.column_stack([y, np.log(np.where(y[:, 1] > 0, y[:, 1] / y[:, 0], 1))])
    if not isinstance(parms, Mapping) or np.shape(parms.get("prior", 0)) != (2,):
        raise ValueError(f"parms must be those that the method's init returns; got {brief(parms)}")

    def evaluate(
        rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, risks = np.empty((len(open_nodes), 2)), np.empty(len(open_nodes))
        priors = np.array([own["prior"] for own in parms], np.float64)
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
    if parms["method"] == "sqrt":
        return (np.sqrt(y[:, 1]) - np.sqrt(rate * y[:, 0])) ** 2
    return _deviances(y[:, 1], rate * y[:, 0])


poisson = built_in(
    "poisson",
    init,
    CompiledEval(_bind),
    AdditiveSplit(_describe),
    CompiledError(_held_out_loss),
    refit,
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
