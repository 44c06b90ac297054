"""`Method.from_sums`: an `eval` and a `split`, compiled from a user's functions of sums.

In each fit, `stats` gives every row its statistics. The user's `label`, `risk` and `goodness` are
then traced: called on stand-ins for the sums, which record a formula. `SumsEvaluator` compiles the
label and the risk, and applies them to each node's sums. `SumsSplit` builds the formula
risk(both) - risk(left) - risk(right), and hands it to the engine's scan as the criterion.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from .._jit.tracing.graph import LEFT, is_additive_in
from .._jit.tracing.machine_code import compile_listing
from .._jit.tracing.node_sums import NodeSums, as_table, risks_and_errors, sum_nodes
from .._jit.tracing.standins import StandIn, Trace, select
from .._jit.tracing.user_function import UserFunction, takes_parms
from ..engine.frontier import Evaluator, Searcher
from ..engine.stopping import describe_sound_risk
from ..engine.tree import PROHIBITIVE_RISK
from .compiled import evaluate_one_node, make_searcher, one_node
from .parts import Eval, FitData
from .styles import Style
from .sums_of_squares import recognise_squares
from .user_scoring import (
    CheckedScoring,
    CheckedSearcher,
    CheckedSplit,
    FormulaScoring,
    Sides,
    call_stats,
    least_values,
    require_number,
    show_sums,
)
from .validation import is_perfect_fit, mistake

_SURELY_NEGATIVE = 1000  # A risk is wrong if it is below 0 by so many times its rounding error.
_LITTLE_VARIATION = 1e-3  # of a response's values
_TOO_UNCERTAIN = 0.01  # of the root's risk


@dataclass(frozen=True)
class SumsFunctions:
    """The user's functions, as `Method.from_sums` documents them."""

    stats: Callable[..., Any]
    label: UserFunction
    risk: UserFunction
    goodness: UserFunction | None

    @classmethod
    def of(cls, stats: Any, label: Any, risk: Any, goodness: Any) -> "SumsFunctions":
        """Check that each is a function with the right parameters."""
        takes_parms("stats", stats, "y", "wt")
        return cls(
            stats,
            UserFunction("label", label, "sums"),
            UserFunction("risk", risk, "sums"),
            None if goodness is None else UserFunction("goodness", goodness, "left", "right"),
        )

    def as_given(self) -> list[Callable[..., Any]]:
        """Return the functions as the user wrote them."""
        traced = [self.label, self.risk, self.goodness]
        return [self.stats, *(each.function for each in traced if each is not None)]


class TracedSums:
    """Every row's statistics, with the user's `label` and `risk` as formulas of their sums."""

    def __init__(self, functions: SumsFunctions, y: Any, wt: np.ndarray, parms: Any) -> None:
        self.stats = call_stats(functions.stats, y, wt, parms)
        self.trace = Trace()
        self.total = _column_totals(self.stats)
        self.label = functions.label.trace(self.trace, self.total, parms)
        risk = functions.risk.trace_number(self.trace, self.total, parms)

        # A node always has weight, so branches for one that has none are dropped. What is left of
        # `s[2] - s[1] ** 2 / s[0] if s[0] > 0 else 0` is then recognised as a sum of squares.
        weight_columns = _weight_columns(self.stats, wt)
        self.first_label = _assume_positive(self.label[0], weight_columns)
        self.risk = _assume_positive(risk, weight_columns)
        self.squares = recognise_squares(self.risk, self.first_label, self.stats, wt)

    @classmethod
    def of(cls, functions: SumsFunctions, data: FitData) -> "TracedSums":
        """Trace the functions, unless the method's other part has done so for these data."""
        if id(functions) not in data.prepared:
            data.prepared[id(functions)] = cls(functions, data.y, data.wt, data.parms)
        return data.prepared[id(functions)]


class SumsEval(Eval):
    """The `eval` of a method from sums."""

    allows_threads = True

    def __init__(self, functions: SumsFunctions, style: Style | None) -> None:
        self.functions = functions
        self.style = style
        self.user_functions = functions.as_given()

    def bind(self, data: FitData, is_strict: bool) -> Evaluator:
        return SumsEvaluator(self.functions, data, is_strict)

    def __call__(self, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
        return evaluate_one_node(self, y, wt, parms)


class SumsEvaluator:
    """Labels open nodes, by the compiled `label` and `risk` of their sums."""

    def __init__(self, functions: SumsFunctions, data: FitData, is_strict: bool) -> None:
        self.functions = functions
        self.data = data
        self.is_strict = is_strict
        traced = TracedSums.of(functions, data)
        self.stats = traced.stats
        self.squares = traced.squares

        trace = traced.trace
        self.constants = np.array(trace.constants, np.float64)
        self.label_width = len(traced.label)
        self.label_address = compile_listing(trace.listing(each.place for each in traced.label))
        if self.squares is None:
            self.risk_address = compile_listing(trace.listing([traced.risk.place]))
            if _has_huge_mean(data.y):
                self._warn_if_risk_is_lost()

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        nodes = self._sum(rows, open_nodes)
        labels = nodes.values(self.label_address, self.constants, self.label_width)
        if self.squares is not None:
            risks = self.squares.risks(rows, open_nodes)
        else:
            risks = self._risks_from_sums(nodes, labels)
        if self.is_strict:
            self._check_risks(risks, nodes.sums, open_nodes["number"])
        return labels, risks

    def _sum(self, rows: np.ndarray, open_nodes: np.ndarray) -> NodeSums:
        return sum_nodes(self.stats, self.stats.shape[1], False, rows, open_nodes)

    def _risks_from_sums(self, nodes: NodeSums, labels: np.ndarray) -> np.ndarray:
        """Return each node's risk by the user's formula, with an allowance for rounding."""
        risks, errors = risks_and_errors(nodes, self.risk_address, self.constants)
        lacks_label = np.isnan(labels).any(axis=1)
        if lacks_label.any():
            # A node that is ruled out only by rounding has been let pass. Without a label, as at a
            # singular matrix, it must not be.
            exact_risks = nodes.values(self.risk_address, self.constants, 1)[:, 0]
            risks[lacks_label & (exact_risks == math.inf)] = math.inf
        if self.data.likelihood:
            return risks  # 0 is a risk like any other.
        risks[(risks <= errors) & (risks >= -_SURELY_NEGATIVE * errors)] = 0
        if (risks < 0).any():
            # Those errors are estimates, and may be too small where the formula jumps.
            risk_of_all_rows, _ = self._root_risk_and_error
            risks[is_perfect_fit(risks, risk_of_all_rows)] = 0
        return risks

    @cached_property
    def _root_risk_and_error(self) -> tuple[float, float]:
        """The risk of all the rows, and how far rounding may have moved it."""
        root = self._sum(*one_node(len(self.stats)))
        (risk,), (error,) = risks_and_errors(root, self.risk_address, self.constants)
        return risk, error

    def _check_risks(self, risks: np.ndarray, sums: np.ndarray, numbers: np.ndarray) -> None:
        """Raise for the first unusable risk. An infinite one below the root is made finite."""
        # The search avoids ruled-out nodes, but rows that lack a split's predictor join its sides
        # afterwards, and may yet break the user's rule.
        risks[(risks == math.inf) & (numbers > 1)] = PROHIBITIVE_RISK
        is_usable = np.isfinite(risks) & ((risks >= 0) | self.data.likelihood)
        if not is_usable.all():
            first = is_usable.argmin()
            self._refuse_risk(risks[first], sums[first], numbers[first])

    def _refuse_risk(self, risk: float, sums: np.ndarray, number: int) -> NoReturn:
        require_number(self.functions.risk, [sums], self.data.parms, f"at node {number}")
        got = f"{risk:.6g} from the sums {show_sums(sums)}"
        if risk < 0:
            got += ". Add the statistics that make it 0 for a perfect fit, or pass likelihood=True"
        elif risk == math.inf:
            got += ". A root cannot be ruled out: it needs more rows, or a looser rule"
        raise mistake(f"risk, at node {number}", describe_sound_risk(self.data.likelihood), got)

    def _warn_if_risk_is_lost(self) -> None:
        """Warn if the root's risk is the difference of sums so large that it is mostly rounding."""
        risk, error = self._root_risk_and_error
        scale = self.data.wt.sum() if self.data.likelihood else abs(risk)
        if error > _TOO_UNCERTAIN * scale:
            warnings.warn(
                f"the root's risk, {risk:.3g}, has a rounding error of up to {error:.3g}, so "
                "splits may be missed. The response varies little about a huge mean: subtract it.",
                stacklevel=2,
            )


class SumsSplit(CheckedSplit):
    """The `split` of a method from sums. It scores by `goodness`, or else by the drop in risk."""

    def __init__(self, functions: SumsFunctions) -> None:
        super().__init__(self._describe, thread_safe=False)
        self.functions = functions
        self.user_functions = functions.as_given()

    def bind(self, data: FitData, names: Sequence[str]) -> Searcher:
        scoring = self._scoring(TracedSums.of(self.functions, data), data.wt, data.parms)
        return CheckedSearcher(make_searcher(scoring, data), scoring, names)

    def _describe(self, y: Any, wt: np.ndarray, parms: Any) -> CheckedScoring:
        return self._scoring(TracedSums(self.functions, y, wt, parms), wt, parms)

    def _scoring(self, traced: TracedSums, wt: np.ndarray, parms: Any) -> CheckedScoring:
        """Describe the search: by least squares, if the risk is that, or else by the formulas."""
        functions = self.functions
        stats = traced.stats
        trace = traced.trace
        first_label = traced.first_label
        if functions.goodness is None:
            if traced.squares is not None and traced.squares.is_label_first_mean:
                return traced.squares.scoring()
            goodness = None
        else:
            goodness = functions.goodness.trace_number(trace, traced.total, parms)
        risk = _without_additive_terms(traced.risk)

        # The scan sums only the statistics that these formulas read.
        formulas = [each for each in (first_label, risk, goodness) if each is not None]
        used = sorted(trace.listing(each.place for each in formulas).columns())
        sides = Sides(trace, *least_values(stats, wt), used)
        gain = _gain(sides, risk, goodness)
        rank = _rank(sides, first_label)
        scanned = as_table(stats.take(_at_least_two(used), axis=1))
        return FormulaScoring.of(
            gain,
            stats=scanned,
            # No statistic need be a weight, so the first label takes the place of a side's mean.
            weights=np.zeros(scanned.shape[1]),
            means=np.zeros(scanned.shape[1]),
            first_label=compile_listing(trace.listing([rank.place])),
            functions=[each for each in (functions.risk, functions.goodness) if each is not None],
            user_stats=stats,
            parms=parms,
        )


def _gain(sides: Sides, risk: StandIn, goodness: StandIn | None) -> StandIn:
    """Return the formula that scores a cut. It is 0 where a risk of infinity rules the cut out."""
    left = sides.apply(risk, sides.left)
    right = sides.apply(risk, sides.right)
    is_ruled_out = (left == math.inf) | (right == math.inf)
    if goodness is not None:
        return select(is_ruled_out, 0, sides.apply(goodness, sides.left, sides.right))
    both = sides.apply(risk, sides.total)
    return select(is_ruled_out | (both == math.inf), 0, both - left - right)


def _rank(sides: Sides, first_label: StandIn) -> StandIn:
    """Return the formula that orders sides, and a factor's levels: their first label.

    A level whose rows have no finite label of their own is ranked as the whole node would be.
    """
    of_node = sides.apply(first_label, sides.total)
    of_side = sides.apply(first_label, sides.left)
    fallback = select(np.isfinite(of_node), of_node, 0)
    return select(np.isfinite(of_side), of_side, fallback)


def _at_least_two(columns: list[int]) -> list[int]:
    """Pad a list of columns to the two that the scan needs. It never reads the padding."""
    if len(columns) >= 2:
        return columns
    only = columns[0] if columns else 0
    return [only, only]


def _column_totals(stats: np.ndarray) -> np.ndarray:
    # `sum` is slow down a narrow table, and `@` wakes threads that then spin.
    return np.einsum("ij->j", stats)


def _weight_columns(stats: np.ndarray, wt: np.ndarray) -> list[int]:
    """Find the statistics that are the rows' weights."""
    if not wt.any():
        return []
    heaviest = wt.argmax()
    likely = np.flatnonzero(stats[heaviest] == wt[heaviest]).tolist()
    return [column for column in likely if np.array_equal(stats[:, column], wt)]


def _assume_positive(formula: StandIn, columns: list[int]) -> StandIn:
    """Drop from a formula its branches for a sum of 0 or less in any of these columns."""
    return StandIn(formula.trace, formula.trace.assume_positive(formula.place, columns))


def _without_additive_terms(risk: StandIn) -> StandIn:
    """Drop from a risk the terms that are linear in one sum, which no split can change.

    The sum of y squared drops out of a sum of squares, for instance, and its rounding with it.
    """
    trace = risk.trace
    listing = trace.listing([risk.place])
    additive = [column for column in sorted(listing.columns()) if is_additive_in(listing, column)]
    zeros = {(LEFT, column): trace.number(0) for column in additive}
    (place,) = trace.substitute([risk.place], zeros)
    return StandIn(trace, place)


def _has_huge_mean(y: Any) -> bool:
    """Whether a column of the response varies, but only in its later digits."""
    if not isinstance(y, np.ndarray) or y.dtype.kind != "f":
        return False
    columns = y.reshape(len(y), -1).T
    return any(0 < np.ptp(column) < _LITTLE_VARIATION * abs(column[0]) for column in columns)
