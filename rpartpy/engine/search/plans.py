"""What a level's search needs of each node before it turns to the predictors.

That is the node's statistics, laid out by position and summed, and a plan for its histogram. A
large node keeps its histogram, and hands it to its larger child, which then only has to subtract
its sibling. Subtracting loses precision, so a child whose statistics have become small beside
those that the histogram was filled with fills it afresh.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ..frontier import Level
from ..questions import SearchRequest
from ..simd.compilation import helper, inlined
from ..simd.structs import Flags, Floats, FloatTable, Indexes, Struct
from .candidates import Candidates
from .statistics import Statistics, add_up, copy_rows, moments

# A node inherits a histogram, or its response's scale, only while it has this share of the masses,
# or of the sum of squares, that those were made from.
_LEAST_SHARE = 2.0**-8

PLAN = np.dtype(
    [
        ("turn", "i8"),  # the open node to search at this point: an heir waits for its sibling
        ("inherits", "i8"),  # its histogram is still its parent's
        ("removes_sibling", "i8"),  # it must itself take its sibling's rows out of that
        ("heir", "i8"),  # the histogram from which to subtract its own, or 0
        ("unit", "f8"),  # the score of a split that improves by 1
    ]
)


@dataclass(eq=False, repr=False)
class Search(Struct):
    """The state of the compiled search of a batch, which its threads share."""

    level: Level
    request: SearchRequest
    found: Candidates
    stats: Statistics
    table: FloatTable  # where the statistics come from: a row for each of `sources`
    sources: Indexes  # by position
    response: Floats  # or else by standardising this, unless it is empty
    uneven_weights: Floats  # for that; empty if all are 1
    least_kept: int  # the fewest rows for which a node starts a histogram to keep
    is_in_use: Flags  # by histogram
    filled_masses: FloatTable  # by histogram: the masses that it was filled with
    plans: Annotated[np.ndarray, PLAN, 1]  # by open node
    totals: FloatTable  # by open node: the sums of its statistics
    masses: FloatTable  # and of their absolute values


@inlined
def plan_search(search: Search) -> None:
    """Write each open node's statistics, totals and plan, and give out the histograms."""
    open_nodes, plans, is_in_use, free = search.level.open_nodes, search.plans, search.is_in_use, 1
    is_in_use[:] = 0
    for index in range(len(open_nodes)):
        open_node, plan = open_nodes[index], plans[index]
        is_in_use[open_node.histogram] = True
        plan.turn, plan.heir, plan.removes_sibling, plan.unit = index, 0, False, 1.0
        plan.inherits = open_node.histogram != 0 and open_node.sibling_stop != 0
        if len(search.response):
            _standardise(search, index)
        else:
            sources = search.sources[open_node.start : open_node.stop]
            copy_rows(search.table, sources, search.stats.values[open_node.start :])
            add_up(
                search.stats.form, search.table, sources, search.totals[index], search.masses[index]
            )
    for index in range(len(open_nodes)):
        open_node, plan, masses = open_nodes[index], plans[index], search.masses[index]
        for k in range(search.stats.form.width if plan.inherits else 0):
            filled = search.filled_masses[open_node.histogram, k]
            plan.inherits &= masses[k] >= _LEAST_SHARE * filled
        if plan.inherits:
            _plan_subtraction(search, index)
        if plan.inherits:
            continue
        if not open_node.histogram and open_node.stop - open_node.start >= search.least_kept:
            while is_in_use[free]:
                free += 1
            open_node.histogram, is_in_use[free] = free, True
        if open_node.histogram:
            kept_histogram(search.level, open_node.histogram)[:] = 0
            search.filled_masses[open_node.histogram] = masses


@helper
def kept_histogram(level: Level, number: int) -> np.ndarray:
    """A histogram that a node keeps. Numbers start at 1, so that 0 can mean none."""
    bins = level.columns.kept_bins
    return level.histograms[(number - 1) * bins : number * bins]


@helper
def _plan_subtraction(search: Search, index: int) -> None:
    """Settle how an heir's histogram loses its sibling's rows.

    A sibling that is searched has a histogram to subtract, if its statistics are on the same scale.
    The rows of any other are taken out one by one.
    """
    open_nodes, plans = search.level.open_nodes, search.plans
    heir = open_nodes[index]
    other = index + (1 if heir.sibling_start > heir.start else -1)
    if not (0 <= other < len(open_nodes) and open_nodes[other].start == heir.sibling_start):
        plans[index].removes_sibling = True
        start, stop = heir.sibling_start, heir.sibling_stop
        if len(search.response):
            _write_standardised(search, heir, start, stop)
        else:
            copy_rows(search.table, search.sources[start:stop], search.stats.values[start:])
    elif open_nodes[other].scale == heir.scale and open_nodes[other].centre == heir.centre:
        plans[other].heir = heir.histogram
        plans[min(index, other)].turn, plans[max(index, other)].turn = other, index
    else:
        plans[index].inherits = False


@helper
def _standardise(search: Search, index: int) -> None:
    """Write a node's statistics by its parent's centre and scale, unless those have gone stale."""
    open_node, plan = search.level.open_nodes[index], search.plans[index]
    start, stop = open_node.start, open_node.stop
    weight = total = plan.unit = 0.0
    if open_node.scale:
        weight, total, plan.unit = _write_standardised(search, open_node, start, stop)
    if not plan.unit >= _LEAST_SHARE:
        rows = search.sources[start:stop]
        open_node.centre, squares = moments(search.response, search.uneven_weights, rows)
        open_node.scale, plan.inherits = 1 / math.sqrt(squares) if squares else 0.0, False
        weight, total, _ = _write_standardised(search, open_node, start, stop)
        plan.unit = 1.0
    search.totals[index, 0] = search.masses[index, 0] = weight
    # An infinite mass marks the statistic as signed, and leaves its precision to the test above.
    search.totals[index, 1], search.masses[index, 1] = total, np.inf


@helper
def _write_standardised(
    search: Search, open_node: Any, start: int, stop: int
) -> tuple[float, float, float]:
    """Write the statistics of a range of positions, by a node's centre and scale.

    Returns the sums of the two statistics, and the sum of squares about the mean.
    """
    rows, values = search.sources[start:stop], search.stats.values[start:]
    y = search.response
    weights = search.uneven_weights
    centre = open_node.centre
    scale = open_node.scale
    weight = total = squares = 0.0
    for at in range(len(rows)):
        own, standard = 1.0, (y[rows[at]] - centre) * scale
        if len(weights):
            own = values[at, 0] = weights[rows[at]]
        values[at, values.shape[1] - 1] = moment = own * standard
        weight, total, squares = weight + own, total + moment, squares + moment * standard
    return weight, total, squares - total * (total / weight)
