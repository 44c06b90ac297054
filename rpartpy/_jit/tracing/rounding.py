"""How much of a function's value is rounding error, judged by nudging the sums that it is given.

Nothing need be known of the function. If it subtracts one large number from another, as a sum of
squares about a huge mean does, its value moves under the slightest nudge.
"""

from functools import cache

import numpy as np

from ..vector import LANES
from .node_sums import NodeSums

_ROUNDING = 4 * np.finfo(np.float64).eps  # of a node's sums
_DRIFT = 1e-11  # of the running sums in a scan
_SHARE = 0.2**0.5  # of a node, for a side; irrational, so as to meet no threshold on a count
_LARGE, _MOST_OF_LARGE = 0.1, 1e-6


@cache
def _nudges(width: int) -> np.ndarray:
    """For each statistic: no nudge and seven up, then no nudge and seven down. At most 1."""
    nudges = np.random.default_rng(0).random((width, 2, LANES)) * [[1], [-1]]
    nudges[..., 0] = 0
    return nudges.reshape(width, -1)


@cache
def _risk_nudges(width: int) -> np.ndarray:
    return _ROUNDING * _nudges(width)


@cache
def _gain_nudges(width: int) -> np.ndarray:
    nudges = _nudges(width)
    return np.hstack([_DRIFT * nudges, _LARGE * (nudges[:, :LANES] + nudges[:, LANES:])])


def risks_and_errors(
    nodes: NodeSums, address: int, constants: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's risk, and how far rounding may have moved it."""
    values = nodes.evaluate(address, constants, 1, _risk_nudges(nodes.sums.shape[1]))[0]
    trials = values.reshape(2, LANES, -1)
    with np.errstate(invalid="ignore"):
        spreads = trials.max(axis=1) - trials.min(axis=1)
    # A sum that sits on a threshold makes the risk jump, but only for nudges to one side.
    errors = 2 * np.fmin(*spreads)
    # The scan's sums may have just passed a rule that these just fail.
    risks = np.where(values[0] == np.inf, np.fmin.reduce(values), values[0])
    return risks, np.where(errors < np.inf, errors, 0)


def gain_floors(nodes: NodeSums, address: int, constants: np.ndarray) -> np.ndarray:
    """For each node, the gain that rounding could give a split whose sides are alike."""
    values = nodes.evaluate(address, constants, 1, _gain_nudges(nodes.sums.shape[1]), _SHARE)[0]
    values[~np.isfinite(values)] = np.nan
    slight, large = values[: 2 * LANES], abs(values[2 * LANES :])
    spreads = np.fmax.reduce(slight) - np.fmin.reduce(slight)
    # A criterion may jump where the sides are alike. That is no rounding, so it is held to a
    # tiny share of what sides that really differ would score.
    return np.fmax(np.minimum(8 * spreads, _MOST_OF_LARGE * np.fmax.reduce(large)), 0)
