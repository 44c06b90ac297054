"""`Method.from_sums`: an eval and a split, compiled from functions of summed statistics."""

import math
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._jit.tracing.graph import LEFT, is_additive_in
from .._jit.tracing.machine_code import compile_listing
from .._jit.tracing.node_sums import as_table, risks_and_errors, sum_nodes
from .._jit.tracing.standins import StandIn, Trace, select
from .._jit.tracing.user_function import UserFunction, takes_parms
from ..engine.search.scoring import Scoring
from .parts import one_node
from .plain import mistake
from .sides import (
    Sides,
    UserScoring,
    extremes,
    read_stats,
    require_number,
    scoring_fields,
    show_sums,
)
from .squares import recognise_squares

_SURELY_NEGATIVE = 1000  # times its estimated rounding error
_PROHIBITIVE = 1e300  # A node of this risk is never searched, and its parent's split is pruned.
_LITTLE_VARIATION = 1e-3  # of a response's values
_TOO_UNCERTAIN = 0.01  # of the root's risk


@dataclass(frozen=True)
class Sums:
    """The functions of a method from sums. Calling it gives the `Scoring` of some rows."""

    stats: Callable[..., Any]
    label: UserFunction
    risk: UserFunction
    goodness: UserFunction | None

    def table(self, y: Any, wt: np.ndarray, parms: Any) -> np.ndarray:
        extras = [deepcopy(parms)] * takes_parms("stats", self.stats, "y", "wt")
        return read_stats(self.stats(y.copy(), wt.copy(), *extras), wt)

    def bind(self, y: Any, wt: np.ndarray, parms: Any) -> "SumsEvaluator":
        return SumsEvaluator(self, y, wt, parms)

    def __call__(self, y: Any, wt: np.ndarray, parms: Any) -> Scoring:
        stats, trace = self.table(y, wt, parms), Trace()
        total = _totals(stats)
        label = _without_guards(self.label.follow(trace, total, parms)[0], stats, wt)
        risk = _without_guards(self.risk.follow_number(trace, total, parms), stats, wt)
        squares = None if self.goodness else recognise_squares(risk, label, stats, wt)
        if squares and squares.leads:
            return squares.scoring()
        risk = _without_additive_terms(risk)
        goodness = self.goodness.follow_number(trace, total, parms) if self.goodness else None
        formulas = [label, risk] if goodness is None else [label, risk, goodness]
        columns = sorted(trace.listing(each.place for each in formulas).columns())
        sides = Sides(trace, *extremes(stats, wt), {k: at for at, k in enumerate(columns)})
        left, right, both = (
            sides.put(risk, sums) for sums in (sides.left, sides.right, sides.total)
        )
        is_ruled_out = (left == math.inf) | (right == math.inf)
        if goodness is None:
            gain, is_ruled_out = both - left - right, is_ruled_out | (both == math.inf)
        else:
            gain = sides.put(goodness, sides.left, sides.right)
        # A level whose rows have no label of their own is ranked as the whole node would be.
        rank: Any = 0
        for sums in (sides.total, sides.left):
            own = sides.put(label, sums)
            rank = select(np.isfinite(own), own, rank)
        scanned = as_table(stats.take((columns or [0]) * (1 if len(columns) > 1 else 2), axis=1))
        zeros = np.zeros(scanned.shape[1])  # The scan needs two columns, but none need be a weight.
        return UserScoring(
            scanned,
            weights=zeros,
            means=zeros,
            noise=zeros,
            first_label=compile_listing(trace.listing([rank.place])),
            functions=[self.risk] if self.goodness is None else [self.risk, self.goodness],
            all_stats=stats,
            parms=parms,
            **scoring_fields(select(is_ruled_out, 0, gain)),
        )


def _totals(stats: np.ndarray) -> np.ndarray:
    """Column sums. `sum` is slow down a narrow table, and `@` wakes threads that then spin."""
    return np.einsum("ij->j", stats)


def _without_guards(formula: StandIn, stats: np.ndarray, wt: np.ndarray) -> StandIn:
    """A formula less its branches for a node of no weight, since every node has some."""
    trace, heaviest = formula.trace, wt.argmax()
    suspects = np.flatnonzero(stats[heaviest] == wt[heaviest]).tolist()
    weights = [column for column in suspects if np.array_equal(stats[:, column], wt)]
    return StandIn(trace, trace.assume_positive(formula.place, weights if wt.any() else []))


def _without_additive_terms(risk: StandIn) -> StandIn:
    """The part of a risk that a split can change. A sum of squares, say, drops out."""
    trace, listing = risk.trace, risk.trace.listing([risk.place])
    idle = [column for column in sorted(listing.columns()) if is_additive_in(listing, column)]
    zeros = {(LEFT, column): trace.number(0) for column in idle}
    return StandIn(trace, trace.substitute([risk.place], zeros)[0])


def _has_huge_mean(y: Any) -> bool:
    """Whether a column of the response varies, but only in its later digits."""
    if not isinstance(y, np.ndarray) or y.dtype.kind != "f":
        return False
    columns = y.reshape(len(y), -1).T
    return any(0 < np.ptp(column) < _LITTLE_VARIATION * abs(column[0]) for column in columns)


class SumsEvaluator:
    """Labels nodes. It refuses a risk that is not finite, which `lenient` does not."""

    def __init__(self, functions: Sums, y: Any, wt: np.ndarray, parms: Any) -> None:
        stats = functions.table(y, wt, parms)
        self.risk, self.stats, self.parms = functions.risk, stats, parms
        trace, total = Trace(), _totals(stats)
        label = functions.label.follow(trace, total, parms)
        risk = _without_guards(functions.risk.follow_number(trace, total, parms), stats, wt)
        self.label_width, self.constants = len(label), np.array(trace.constants, np.float64)
        self.label_address = compile_listing(trace.listing(each.place for each in label))
        self.squares = recognise_squares(risk, label[0], stats, wt)
        self.risk_address = 0 if self.squares else compile_listing(trace.listing([risk.place]))
        if not self.squares and _has_huge_mean(y):
            self._warn_if_lost(*one_node(len(wt)))

    def _warn_if_lost(self, rows: np.ndarray, root: np.ndarray) -> None:
        nodes = sum_nodes(self.stats, self.stats.shape[1], False, rows, root)
        (risk,), (error,) = risks_and_errors(nodes, self.risk_address, self.constants)
        if error > _TOO_UNCERTAIN * abs(risk):
            warnings.warn(
                f"the root's risk, {risk:.3g}, has a rounding error of up to {error:.3g}, so "
                "splits may be missed. The response varies little about a huge mean: subtract it.",
                stacklevel=2,
            )

    def lenient(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, risks, _ = self._evaluate(rows, open_nodes)
        return labels, risks

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, risks, sums = self._evaluate(rows, open_nodes)
        if not 0 <= risks.min() <= risks.max() < math.inf:
            # Rows that lack a split's predictor join its sides later, and may break a rule.
            risks[(risks == math.inf) & (open_nodes["number"] > 1)] = _PROHIBITIVE
            for at in np.flatnonzero(~((risks >= 0) & (risks < math.inf))):
                self._refuse(risks[at], sums[at], open_nodes["number"][at])
        return labels, risks

    def _evaluate(
        self, rows: np.ndarray, open_nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        width = self.stats.shape[1]
        nodes = sum_nodes(self.stats, width, False, rows, open_nodes)
        labels = nodes.values(self.label_address, self.constants, self.label_width)
        if self.squares:
            return labels, self.squares.risks(rows, open_nodes), nodes.sums
        risks, errors = risks_and_errors(nodes, self.risk_address, self.constants)
        is_rounding = (risks <= errors) & (risks >= -_SURELY_NEGATIVE * errors)
        return labels, np.where(is_rounding, 0, risks), nodes.sums

    def _refuse(self, risk: float, sums: np.ndarray, number: int) -> None:
        require_number(self.risk, [sums], self.parms, f"at node {number}")
        got = f"{risk:.6g} from the sums {show_sums(sums)}"
        if risk < 0:
            got += ". Add the statistics that make it 0 for a perfect fit"
        elif risk == math.inf:
            got += ". A root cannot be ruled out: it needs more rows, or a looser rule"
        raise mistake(f"risk, at node {number}", "a deviance that is finite and not negative", got)
