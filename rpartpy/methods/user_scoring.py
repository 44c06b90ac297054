"""Scoring splits by a user's formula of the sums on each side.

`from_sums` and `with_criterion` both end here. A built-in criterion is written with rounding in
mind, but a user's formula need not be. So three things are done for it:

- The scan finds a right side's sums by subtraction. `Sides` keeps them from falling below what any
  rows could sum to.
- After each search, gains that rounding alone could produce are dropped.
- A NaN cannot raise in compiled code. It becomes an infinite gain, which wins its search, and is
  then explained by calling the user's Python on the same sums.
"""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._jit.compilation import kernel
from .._jit.tracing.graph import LEFT, RIGHT, TOTAL
from .._jit.tracing.machine_code import compile_listing
from .._jit.tracing.node_sums import as_table, gain_floors, sum_nodes
from .._jit.tracing.standins import StandIn, Trace, select
from .._jit.tracing.user_function import UserFunction, takes_parms
from ..base.checks import brief, float_array
from ..engine import tree
from ..engine.frontier import Frontier, Searcher, root_node
from ..engine.routing import side_of
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from ..engine.search.scoring import Scoring
from .compiled import CompiledSplit, make_searcher, one_node
from .parts import FitData
from .validation import mistake

_LEAST_RESOLVED = 1e-11  # the share of a total below which a difference of sums is rounding
_MOST_LEVELS_TRIED_SLOWLY = 12  # in full, by a function that scores one cut at a time
_MOST_SUMS_SHOWN = 20
_HUGE = 1e300  # stands in for infinity, where that would make a NaN


def call_stats(function: Callable[..., Any], y: Any, wt: np.ndarray, parms: Any) -> np.ndarray:
    """Call a user's `stats` on copies, and return a checked table of (rows, statistics).

    A row of no weight is set to 0, whatever it held.
    """
    arguments = [y.copy(), wt.copy()]
    if takes_parms("stats", function, "y", "wt"):
        arguments.append(deepcopy(parms))
    stats = float_array("the result of stats", function(*arguments))
    if stats.ndim not in (1, 2) or len(stats) != len(wt) or not stats.size:
        rule = f"a row of statistics for each of the {len(wt)} rows"
        raise mistake("stats", rule, f"shape {stats.shape}. Join columns by np.column_stack")
    stats = as_table(stats)
    stats[wt == 0] = 0
    if not np.isfinite(stats).all():
        row = stats[~np.isfinite(stats).all(axis=1)][0]
        raise mistake("stats", "finite numbers", f"the row {show_sums(row)}")
    return stats


def show_sums(sums: np.ndarray) -> str:
    """Write a vector of sums for a message."""
    shown = [f"{each:.6g}" for each in sums[:_MOST_SUMS_SHOWN]]
    if len(sums) > _MOST_SUMS_SHOWN:
        shown.append("...")
    return f"[{', '.join(shown)}]"


def least_values(stats: np.ndarray, wt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each statistic's least value, and its least above 0, in the rows that have weight."""
    weighted = stats if wt.all() else stats[wt > 0]
    columns = np.ascontiguousarray(weighted.T)  # numpy is slow down the columns of a narrow table.
    least = columns.min(axis=1, initial=np.inf)
    least_positive = np.where(columns > 0, columns, np.inf).min(axis=1, initial=np.inf)
    return least, least_positive


Sums = dict[int, StandIn]
"""For each statistic, by its number, a formula for its sum."""


class Sides:
    """Formulas for the sums on the `left` of a cut, on its `right`, and in `total`.

    They read the scan's sums, and undo its rounding near 0. `least` and `least_positive` are as
    `least_values` gives them. The scan's column j holds the user's statistic `scanned[j]`.
    """

    def __init__(
        self, trace: Trace, least: np.ndarray, least_positive: np.ndarray, scanned: Sequence[int]
    ) -> None:
        self.trace = trace
        self.left: Sums = {}
        self.right: Sums = {}
        self.total: Sums = {}
        for column, statistic in enumerate(scanned):
            limits = _rounding_limits(least[statistic], least_positive[statistic])
            limit, share, floor = (StandIn(trace, trace.constant(each)) for each in limits)
            left = trace.step(LEFT, detail=column)
            total = trace.step(TOTAL, detail=column)
            right = total - left
            self.total[statistic] = select(total < limit, floor, total)
            self.left[statistic] = select(left < limit + share * total, floor, left)
            self.right[statistic] = select(right < limit + share * total, floor, right)

    def apply(self, formula: StandIn, first: Sums, second: Sums | None = None) -> StandIn:
        """Return a user's traced function of one or two vectors of sums, applied to these."""
        inputs = {(LEFT, statistic): each.place for statistic, each in first.items()}
        if second is not None:
            inputs |= {(RIGHT, statistic): each.place for statistic, each in second.items()}
        (place,) = self.trace.substitute([formula.place], inputs)
        return StandIn(self.trace, place)


def _rounding_limits(least: float, least_positive: float) -> tuple[float, float, float]:
    """Return (limit, share, floor): a side's sum below limit + share * total is really `floor`.

    They are constants rather than code, so that other data does not compile the formula again.
    """
    if least < 0:
        return -math.inf, 0, least  # Any sum is possible.
    if least > 0:
        return least, 0, least  # A side has at least one row.
    # A side sums to 0, or else to the least positive value at least. Anything between is rounding.
    return min(least_positive, _HUGE) / 2, _LEAST_RESOLVED, least


class CheckedScoring(Scoring):
    """A `Scoring` whose gains Python looks over after each search."""

    def correct_gains(self, gains: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray) -> None:
        """Change in place the `gains`, which are (open nodes, predictors)."""
        raise NotImplementedError

    def refuse_split(self, left_rows: np.ndarray, right_rows: np.ndarray, place: str) -> NoReturn:
        """Raise the error for a split whose gain was infinite."""
        raise mistake(f"goodness, {place}", "a finite number for every split", "infinity")


@dataclass(frozen=True, kw_only=True)
class FormulaScoring(CheckedScoring):
    """A `Scoring` by a user's traced functions. Its own fields serve to explain a failure."""

    functions: Sequence[UserFunction]  # those that the gain is made of
    user_stats: np.ndarray  # as the functions know them, though the scan may have other columns
    parms: Any

    @classmethod
    def of(cls, gain: StandIn, **fields: Any) -> "FormulaScoring":
        """Compile a formula of `Sides` as the criterion. The other fields are passed on."""
        trace = gain.trace
        never_nan = select(gain < math.inf, gain, math.inf)
        listing = trace.listing([never_nan.place])
        address = compile_listing(listing)
        is_slow = any(step.operation == "call" for step in listing.steps)
        return cls(
            criterion=lambda: address,
            constants=np.array(trace.constants, np.float64),
            full_search_levels=_MOST_LEVELS_TRIED_SLOWLY if is_slow else MOST_LEVELS_TRIED_IN_FULL,
            noise=np.zeros_like(fields["weights"]),
            **fields,
        )

    def correct_gains(self, gains: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray) -> None:
        """Drop the gains that rounding could produce."""
        assert self.constants is not None
        nodes = sum_nodes(self.stats, len(self.weights), self.one_hot, rows, open_nodes)
        floors = gain_floors(nodes, self.criterion(), self.constants)
        gains[gains <= floors[:, None]] = 0

    def refuse_split(self, left_rows: np.ndarray, right_rows: np.ndarray, place: str) -> NoReturn:
        """Sum the two sides, and ask Python which function fails on them."""
        left = self._sum_rows(left_rows)
        right = self._sum_rows(right_rows)
        for function in self.functions:
            if function.sides == 2:
                require_number(function, [left, right], self.parms, place)
            else:
                for sums in (left, right, left + right):
                    require_number(function, [sums], self.parms, place)
        got = f"NaN or an overflow from the sums {show_sums(left)} and {show_sums(right)}"
        raise mistake(f"{self.functions[-1].role}, {place}", "a number for every split", got)

    def _sum_rows(self, rows: np.ndarray) -> np.ndarray:
        width = len(self.weights) if self.one_hot else self.user_stats.shape[1]
        return sum_nodes(self.user_stats, width, self.one_hot, rows, root_node(len(rows))).sums[0]


def require_number(function: UserFunction, sums: list[np.ndarray], parms: Any, place: str) -> None:
    """Raise if Python, too, gets no usable number from a `risk` or `goodness` of these sums."""
    place = f"{function.role}, {place}"
    shown = " and ".join(map(show_sums, sums))
    ruled_out = math.inf if function.sides == 1 else -math.inf
    rule = f"a finite number, or {ruled_out} to rule a split out"
    try:
        result = function(sums, parms).item()
    except Exception as error:
        raise mistake(place, rule, f"{brief(error)} from the sums {shown}") from error
    if math.isfinite(result) or result == ruled_out:
        return
    got = f"{'NaN' if math.isnan(result) else result} from the sums {shown}"
    if any((each == 0).any() for each in sums):
        got += ". A sum of 0 needs a branch of its own, as 0 / 0 and 0 * log(0) are NaN"
    raise mistake(place, rule, got)


class CheckedSplit(CompiledSplit):
    """A compiled `split` whose `describe` returns a `CheckedScoring`."""

    def __init__(
        self, describe: Callable[[Any, np.ndarray, Any], CheckedScoring], thread_safe: bool
    ) -> None:
        super().__init__(describe)
        self.thread_safe = thread_safe

    def bind(self, data: FitData, names: Sequence[str]) -> Searcher:
        scoring = self.describe(data.y, data.wt, data.parms)
        assert isinstance(scoring, CheckedScoring)
        return CheckedSearcher(make_searcher(scoring, data), scoring, names)

    def score_cuts(
        self, scoring: Scoring, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(scoring, CheckedScoring)
        goodness, direction = super().score_cuts(scoring, x, continuous, minbucket)
        scoring.correct_gains(goodness[np.newaxis], *one_node(len(x)))
        if continuous:
            # A formula need have no value for a cut that may not be made.
            n_left = np.arange(1, len(x))
            is_barred = (np.minimum(n_left, len(x) - n_left) < minbucket) | (np.diff(x) == 0)
            goodness[is_barred & (goodness == math.inf)] = 0
        return goodness, direction


@dataclass(frozen=True)
class CheckedSearcher:
    """Runs the compiled search, and then lets the scoring look over its gains."""

    searcher: Searcher
    scoring: CheckedScoring
    names: Sequence[str]  # of the predictors

    def start(self, frontier: Frontier) -> Callable[[], None]:
        return partial(self._search, self.searcher.start(frontier), frontier)

    def _search(self, compiled_search: Callable[[], None], frontier: Frontier) -> None:
        compiled_search()
        gains = frontier.candidates["improve"][: frontier.n_nodes]
        if gains.max(initial=0) == math.inf:
            index, slot = np.argwhere(gains == math.inf)[0]
            self._refuse(frontier, frontier.nodes[index], frontier.candidates[index, slot])
        self.scoring.correct_gains(gains, frontier.rows, frontier.open_nodes)

    def _refuse(self, frontier: Frontier, node: Any, split: Any) -> NoReturn:
        rows = frontier.rows[node["start"] : node["stop"]]
        values = frontier.columns.x[split["var"]].take(rows)
        sides = np.empty(len(rows), np.intp)
        _find_sides(split, frontier.candidate_levels, values, sides)
        place = f"at node {node['number']} on {self.names[split['var']]!r}"
        self.scoring.refuse_split(rows[sides == tree.LEFT], rows[sides == tree.RIGHT], place)


@kernel
def _find_sides(split: Any, levels: np.ndarray, values: np.ndarray, sides: np.ndarray) -> None:
    """Write into `sides` where a split sends each of a predictor's values."""
    for i in range(len(values)):
        sides[i] = side_of(split, levels, values[i])
