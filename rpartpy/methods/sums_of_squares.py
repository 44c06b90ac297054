"""Recognising a user's risk as a sum of squares, such as `s[2] - s[1] ** 2 / s[0]`.

As written, such a formula loses its digits when the mean is large. Once recognised, it is worked
out from residuals within each node. That is exact, and lets the scan pass over hopeless cuts.

A risk is a sum of squares if, for one statistic w that is a weight, and constants a and c,

    risk(s) = sum over k of  a[k] s[k] - c[k] s[k]^2 / s[w],      with no c[k] below 0,

and if it is 0 for every single row. It is then the weighted sum of squares of the outputs
sqrt(c[k]) stats[:, k] / stats[:, w] about their means. The formula is probed in exact fractions,
so the way that it was written does not matter.
"""

import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._jit.tracing.graph import CONSTANT, LEFT, Listing, Step, number_of
from .._jit.tracing.standins import StandIn
from ..engine.search.statistics import standardise, weights_for_kernels
from .least_squares import node_squares, scoring_by_node, scoring_of_response
from .user_scoring import CheckedScoring

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}
_HIGHEST_DEGREE = 12  # Fractions double in length with each product, so no more is even tried.
_ROW_ROUNDING = 16 * np.finfo(np.float64).eps


class Squares:
    """The outputs whose weighted sum of squares about their means is a method's risk.

    `values` is (outputs, rows). If the first label is the mean of the first output, then least
    squares also orders the sides of a split as the method would.
    """

    def __init__(self, values: np.ndarray, weights: np.ndarray, is_label_first_mean: bool) -> None:
        self.values = values
        self.weights = weights
        self.is_label_first_mean = is_label_first_mean
        self._kernel_weights = weights_for_kernels(weights)

    def risks(self, rows: np.ndarray, open_nodes: np.ndarray) -> np.ndarray:
        """Return each open node's sum of squares."""
        risks = np.empty(len(open_nodes))
        node_squares(self.values, self._kernel_weights, rows, open_nodes, risks)
        return risks

    def scoring(self) -> "SquaresScoring":
        """Describe the search for the greatest drop in that risk."""
        n_outputs, n_rows = self.values.shape
        if n_outputs == 1:
            scoring = scoring_of_response(self.values[0], self.weights)
        else:
            restate = partial(standardise, self.values, self.weights)
            scoring = scoring_by_node(n_rows, n_outputs, restate)
        return SquaresScoring(**vars(scoring), squares=self)


@dataclass(frozen=True, kw_only=True)
class SquaresScoring(CheckedScoring):
    """A search by least squares, on behalf of a method whose gains are drops in risk."""

    squares: Squares

    def correct_gains(self, gains: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray) -> None:
        """Multiply by each node's risk, since the scan finds shares of it."""
        gains *= self.squares.risks(rows, open_nodes)[:, None]


class _Formula(NamedTuple):
    """A traced function of the sums, in a form that can be a cache's key."""

    listing: Listing
    constants: tuple[float, ...]

    @classmethod
    def of(cls, result: StandIn) -> "_Formula":
        return cls(result.trace.listing([result.place]), tuple(result.trace.constants))

    def at(self, sums: Sequence[Any]) -> Fraction | None:
        """Return its exact value, or None if it has none or takes more than arithmetic."""

        def apply(step: Step, *operands: Fraction) -> Fraction:
            if step.operation == LEFT:
                return Fraction(sums[step.detail])
            if step.operation == CONSTANT:
                return Fraction(self.constants[step.detail])
            number = number_of(step)
            if number is not None:
                return Fraction(number)
            return _ARITHMETIC[step.operation](*operands)

        if self.listing.run(_degree_of_step)[0] > _HIGHEST_DEGREE:
            return None
        try:
            return self.listing.run(apply)[0]
        except (KeyError, ArithmeticError, ValueError):  # another operation, 0 / 0, or a NaN
            return None


def _degree_of_step(step: Step, *operand_degrees: int) -> int:
    """Return a bound on the degree of the polynomials in a step's result."""
    if step.operation in ("mul", "div"):
        return sum(operand_degrees)
    return max(operand_degrees, default=1)


def recognise_squares(
    risk: StandIn, first_label: StandIn, stats: np.ndarray, wt: np.ndarray
) -> Squares | None:
    """Return the outputs whose sum of squares a traced risk is, or None if it is no such thing."""
    formula = _Formula.of(risk)
    point = _random_point(stats.shape[1])
    if formula.at(point) is None:
        return None
    for w in range(stats.shape[1]):
        is_weight = np.array_equal(np.sign(stats[:, w]), np.sign(wt))
        coefficients = _coefficients(formula, point, w) if is_weight else None
        if coefficients is None:
            continue
        a, c = coefficients
        # The output whose mean is the first label, if there is one, goes first.
        label_at_point = _Formula.of(first_label).at(point)
        squared: list[int] = np.flatnonzero(c).tolist()
        labelled = [k for k in squared if label_at_point == point[k] / point[w]]
        others = [k for k in squared if k not in labelled]
        values = _outputs(stats, w, [*labelled, *others], a, c)
        if values is not None:
            return Squares(values, stats[:, w].copy(), is_label_first_mean=bool(labelled))
    return None


def _outputs(
    stats: np.ndarray, w: int, columns: Sequence[int], a: np.ndarray, c: np.ndarray
) -> np.ndarray | None:
    """Return these columns as (outputs, rows), or None unless every single row has a risk of 0."""
    weights = stats[:, w]
    divisors = np.where(weights > 0, weights, 1)
    with np.errstate(all="ignore"):
        values = np.array([stats[:, k] / divisors * c[k] ** 0.5 for k in columns])
        square_terms = weights * np.einsum("ij,ij->j", values, values)
        linear_terms = np.einsum("ij,j->i", stats, a)
        is_zero = abs(linear_terms - square_terms) <= _ROW_ROUNDING * len(columns) * square_terms
        return values if is_zero.all() and square_terms.sum() < np.inf else None


def _random_point(size: int) -> tuple[Fraction, ...]:
    generator = random.Random(0)
    return tuple(Fraction(1 + generator.getrandbits(60)) for _ in range(size))


@lru_cache(32)
def _coefficients(
    risk: _Formula, point: tuple[Fraction, ...], w: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the a and c of the formula at the top of this file, or None if the risk has none.

    They are read off from the risk at a weight of 1, with one other sum at 1 or -1. Two ratios of
    polynomials that then agree exactly at a random point are the same function.
    """

    def risk_at(column: int, value: int) -> Any:
        sums = [0] * len(point)
        sums[column] = value
        sums[w] = 1
        return risk.at(sums)

    base = risk_at(w, 1)
    a = []
    c = []
    for column in range(len(point)):
        up = risk_at(column, 1)
        down = risk_at(column, -1)
        if None in (base, up, down):
            return None
        a.append(base if column == w else (up - down) / 2)
        c.append(base - (up + down) / 2)
    expected = sum(a[k] * s - c[k] * s**2 / point[w] for k, s in enumerate(point))
    if risk.at(point) != expected or min(c) < 0 or not any(c):
        return None
    return np.array(a, np.float64), np.array(c, np.float64)
