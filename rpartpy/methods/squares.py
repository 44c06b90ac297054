"""Recognising a risk that is a sum of squares, such as `s[2] - s[1] ** 2 / s[0]`.

As written, such a formula loses its digits when the mean is large. Once recognised, it is worked
out from residuals within each node. That is exact, and lets the scan pass over hopeless cuts.
"""

import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._jit.tracing.graph import CONSTANT, LEFT, Listing, Step, number_of
from .._jit.tracing.standins import StandIn
from ..engine.search.statistics import standardise, weights_for_kernels
from .least_squares import least_squares, node_squares
from .settling import SettledScoring

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}
_Formula = tuple[Listing, tuple[float, ...]]  # and its constants
_HIGHEST_DEGREE = 12
_ROW_ROUNDING = 16 * np.finfo(np.float64).eps


class Squares:
    """Values whose weighted sum of squares about their means is a method's risk.

    `values` has a row for each output. `leads` says whether the first label is the first's mean.
    """

    def __init__(self, values: np.ndarray, weights: np.ndarray, leads: bool) -> None:
        self.values, self.weights, self.leads = values, weights, leads
        self._uneven_weights = weights_for_kernels(weights)

    def risks(self, rows: np.ndarray, open_nodes: np.ndarray) -> np.ndarray:
        risks = np.empty(len(open_nodes))
        node_squares(self.values, self._uneven_weights, rows, open_nodes, risks)
        return risks

    def scoring(self) -> "SquaresScoring":
        values, weights = self.values, self.weights
        fields = least_squares(len(weights), len(values))
        if len(values) > 1:
            fields["restate"] = partial(standardise, values, weights)
        else:  # The search itself standardises a single response.
            fields |= {
                "stats": np.column_stack([weights, weights * values[0]]),
                "response": values[0],
            }
        return SquaresScoring(**fields, squares=self)


@dataclass(frozen=True, kw_only=True)
class SquaresScoring(SettledScoring):
    squares: Squares

    def settle(self, gains: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray) -> None:
        """The scan finds shares of a node's risk."""
        gains *= self.squares.risks(rows, open_nodes)[:, None]


def recognise_squares(
    risk: StandIn, label: StandIn, stats: np.ndarray, wt: np.ndarray
) -> Squares | None:
    """The values whose sum of squares a risk is, if it is one. `label` is the first label."""
    point, formula = _random_point(stats.shape[1]), _as_formula(risk)
    for weight in range(len(point)) if _exactly(formula, point) is not None else ():
        if not np.array_equal(np.sign(stats[:, weight]), np.sign(wt)):
            continue
        found = _coefficients(formula, point, weight)
        if found is None:
            continue
        (slopes, factors), first = found, _exactly(_as_formula(label), point)
        leaders = [k for k in np.flatnonzero(factors) if first == point[k] / point[weight]]
        order = sorted(np.flatnonzero(factors), key=lambda k: k not in leaders)
        weights = stats[:, weight].copy()
        divisors = np.where(weights > 0, weights, 1)
        with np.errstate(all="ignore"):
            values = np.array([stats[:, k] / divisors * factors[k] ** 0.5 for k in order])
            # The linear terms must be just those that leave a single row with no risk.
            squares = weights * np.einsum("ij,ij->j", values, values)
            gaps = abs(np.einsum("ij,j->i", stats, slopes) - squares)
            if (gaps <= _ROW_ROUNDING * len(order) * squares).all() and squares.sum() < np.inf:
                return Squares(values, weights, bool(leaders))
    return None


def _random_point(size: int) -> tuple[Fraction, ...]:
    generator = random.Random(0)
    return tuple(Fraction(1 + generator.getrandbits(60)) for _ in range(size))


@lru_cache(32)
def _coefficients(
    risk: _Formula, point: tuple[Fraction, ...], weight: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The a and c for which a risk is the sum of a[k] s[k] - c[k] s[k]^2 / s[weight], if any.

    Two ratios of polynomials that agree exactly at a random point are the same function.
    """

    def risk_at(column: int, value: int) -> Any:
        sums = [0] * len(point)
        sums[column], sums[weight] = value, 1
        return _exactly(risk, sums)

    base, slopes, factors, wanted = risk_at(weight, 1), [], [], 0
    for column, value in enumerate(point):
        up, down = risk_at(column, 1), risk_at(column, -1)
        if None in (base, up, down):
            return None
        slopes.append(base if column == weight else (up - down) / 2)
        factors.append(base - (up + down) / 2)
        wanted += slopes[-1] * value - factors[-1] * value**2 / point[weight]
    if _exactly(risk, point) != wanted or min(factors) < 0 or not any(factors):
        return None
    return np.array(slopes, np.float64), np.array(factors, np.float64)


def _as_formula(result: StandIn) -> _Formula:
    return result.trace.listing([result.place]), tuple(result.trace.constants)


def _exactly(formula: _Formula, sums: Sequence[Any]) -> Fraction | None:
    """A formula's value in fractions, or None if it takes more than arithmetic."""
    listing, constants = formula

    def apply(step: Step, *operands: Fraction) -> Fraction:
        if step.operation in (LEFT, CONSTANT):
            return Fraction((sums if step.operation == LEFT else constants)[step.detail])
        value = number_of(step)
        return _ARITHMETIC[step.operation](*operands) if value is None else Fraction(value)

    # Fractions double in length with each product, so a long formula is not even tried.
    try:
        return listing.run(apply)[0] if _degree(listing) <= _HIGHEST_DEGREE else None
    except (KeyError, ArithmeticError, ValueError):  # another operation, 0 / 0, or a NaN
        return None


def _degree(listing: Listing) -> int:
    """A bound on the degree of the polynomials in a formula."""
    return listing.run(
        lambda step, *own: sum(own) if step.operation in ("mul", "div") else max(own, default=1)
    )[0]
