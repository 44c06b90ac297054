"""Scoring splits by a user's function of the sums on each side.

The scan finds many sums by subtraction, and a user's formula may lose more precision still.
Here the sums are made safe, gains that are only rounding are dropped, and a NaN is explained.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._jit.tracing.graph import LEFT, RIGHT, TOTAL
from .._jit.tracing.machine_code import compile_listing
from .._jit.tracing.node_sums import as_table, gain_floors, sum_nodes
from .._jit.tracing.standins import StandIn, Trace, select
from .._jit.tracing.user_function import UserFunction
from ..base.checks import brief, float_array
from ..engine.search.categorical import MOST_LEVELS_TRIED_IN_FULL
from .parts import one_node
from .plain import mistake
from .settling import SettledScoring

_LEAST_RESOLVED = 1e-11  # the share of a total below which a difference of sums is rounding
_MOST_LEVELS_TRIED_SLOWLY = 12  # in full, by a function that scores one cut at a time


def read_stats(given: Any, wt: np.ndarray) -> np.ndarray:
    """What a user's `stats` returned, as a checked table. A row of no weight adds nothing."""
    stats = float_array("the result of stats", given)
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
    shown = [f"{each:.6g}" for each in sums[:20]] + ["..."] * (len(sums) > 20)
    return f"[{', '.join(shown)}]"


class Sides:
    """The sums on each side of a cut, and on both, as steps of a trace.

    `lowest` is each statistic's least value in any row, and `least_positive` its least above 0.
    Statistic k is read from the scan's column `places[k]`.
    """

    def __init__(
        self, trace: Trace, lowest: np.ndarray, least_positive: np.ndarray, places: dict[int, int]
    ) -> None:
        self.trace = trace
        self.left, self.right, self.total = (dict[int, StandIn]() for _ in range(3))
        for column, place in places.items():
            low, step = lowest[column], min(least_positive[column], 1e300)
            # No side sums to less than a positive statistic's least value. One that may be 0 sums
            # to 0 or to its least positive value at least, so anything between is rounding.
            limits = (-math.inf, 0) if low < 0 else (low, 0) if low else (step / 2, _LEAST_RESOLVED)
            bar, share, least = (StandIn(trace, trace.constant(each)) for each in (*limits, low))
            left, total = trace.step(LEFT, detail=place), trace.step(TOTAL, detail=place)
            self.total[column] = select(total < bar, least, total)
            for sums, side in ((self.left, left), (self.right, total - left)):
                sums[column] = select(side < bar + share * total, least, side)

    def put(
        self, formula: StandIn, left: dict[int, StandIn], right: dict[int, StandIn] | None = None
    ) -> StandIn:
        """A formula of LEFT and RIGHT, with these in their place."""
        inputs = {(LEFT, column): each.place for column, each in left.items()}
        inputs |= {(RIGHT, column): each.place for column, each in (right or {}).items()}
        return StandIn(self.trace, self.trace.substitute([formula.place], inputs)[0])


def extremes(stats: np.ndarray, wt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each statistic's least value, and least positive one, in the rows that have weight."""
    columns = np.ascontiguousarray((stats if wt.all() else stats[wt > 0]).T)
    return columns.min(1, initial=np.inf), np.where(columns > 0, columns, np.inf).min(
        1, initial=np.inf
    )


@dataclass(frozen=True, kw_only=True)
class UserScoring(SettledScoring):
    """A `Scoring` by a user's functions. The last three fields serve to explain a failure."""

    functions: Sequence[UserFunction]
    all_stats: np.ndarray  # as the functions know them, though the scan may need fewer
    parms: Any

    def settle(self, gains: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray) -> None:
        """Drop the gains that rounding could produce."""
        nodes = sum_nodes(self.stats, len(self.weights), self.one_hot, rows, open_nodes)
        assert self.constants is not None
        gains[gains <= gain_floors(nodes, self.criterion(), self.constants)[:, None]] = 0

    def explain(self, rows: Sequence[np.ndarray], place: str) -> None:
        """Sum the two sides, and ask Python which function fails on them."""
        stats = self.all_stats
        width = len(self.weights) if self.one_hot else stats.shape[1]
        left, right = (
            sum_nodes(stats, width, self.one_hot, own, one_node(len(own))[1]).sums[0]
            for own in rows
        )
        for function in self.functions:
            for sums in (
                [[left, right]] if function.sides == 2 else [[left], [right], [left + right]]
            ):
                require_number(function, sums, self.parms, place)
        shown = f"NaN or an overflow from the sums {show_sums(left)} and {show_sums(right)}"
        raise mistake(f"{self.functions[-1].role}, {place}", "a number for every split", shown)


def scoring_fields(goodness: StandIn) -> dict[str, Any]:
    """What a `Scoring` needs of a traced goodness. A NaN becomes infinity, and so wins."""
    trace = goodness.trace
    listing = trace.listing([select(goodness < math.inf, goodness, math.inf).place])
    address, is_slow = (
        compile_listing(listing),
        any(step.operation == "call" for step in listing.steps),
    )
    return {
        "criterion": lambda: address,
        "constants": np.array(trace.constants, np.float64),
        "full_search_levels": _MOST_LEVELS_TRIED_SLOWLY if is_slow else MOST_LEVELS_TRIED_IN_FULL,
    }


def require_number(function: UserFunction, sums: list[np.ndarray], parms: Any, place: str) -> None:
    """Raise if Python, too, gets no usable number from these sums."""
    place, shown = f"{function.role}, {place}", " and ".join(map(show_sums, sums))
    excluded = math.inf if function.sides == 1 else -math.inf
    rule = f"a finite number, or {excluded} to rule a split out"
    try:
        result = function(sums, parms).item()
    except Exception as error:
        raise mistake(place, rule, f"{brief(error)} from the sums {shown}") from error
    if not math.isfinite(result) and result != excluded:
        got = f"{'NaN' if math.isnan(result) else result} from the sums {shown}"
        hint = ". A sum of 0 needs a branch of its own, as 0 / 0 and 0 * log(0) are NaN"
        raise mistake(place, rule, got + hint * any((each == 0).any() for each in sums))
