"""What a level's search needs of each node before it turns to the predictors.

That is the node's statistics, laid out by position and summed, and a plan for its histogram. A
large node keeps its histogram, and hands it to its larger child, which then only has to subtract
its sibling, there and from its totals. Subtracting loses precision, so a child whose statistics
have become small beside those that the histogram was filled with fills it afresh.
"""

import math
from typing import Annotated, Any

import numpy as np

from ..._jit.compilation import helper, inlined
from ..._jit.lanes import first_pairs, last_pairs, maximum, sum_lanes
from ..._jit.memory import store_some, values_from
from ..._jit.structs import Flags, Floats, FloatTable, Indexes, Struct
from ..._jit.vector import LANES
from ..frontier import Level
from ..questions import SearchRequest
from .candidates import Candidates
from .statistics import Statistics, add_up, copy_rows, moments, weights_from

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
    is_exact: bool  # the statistics are counts, so subtracting them loses nothing
    is_in_use: Flags  # by histogram
    # By histogram: the totals and the masses that it now holds, and the masses it was filled with.
    kept_sums: FloatTable
    plans: Annotated[np.ndarray, PLAN, 1]  # by open node
    # By open node, with a row to spare: the sums of its statistics, and of their absolute values.
    totals: FloatTable
    masses: FloatTable


@helper
def plan_search(search: Search) -> None:
    """Write each open node's statistics, totals and plan, and give out the histograms."""
    open_nodes, plans, is_in_use, free = search.level.open_nodes, search.plans, search.is_in_use, 1
    is_in_use[:] = 0
    for index in range(search.level.count):
        open_node, plan = open_nodes[index], plans[index]
        is_in_use[open_node.histogram] = True
        plan.turn, plan.heir, plan.removes_sibling, plan.unit = index, 0, False, 1.0
        plan.inherits = open_node.histogram != 0 and open_node.sibling_stop != 0
        if len(search.response):
            _standardise(search, index)
        elif not plan.inherits:
            _take_statistics(search, open_node.start, open_node.stop, index)
    for index in range(search.level.count):
        open_node, plan, width = open_nodes[index], plans[index], search.stats.form.width
        if plan.inherits:
            _plan_subtraction(search, index)
        if not open_node.histogram and open_node.stop - open_node.start >= search.least_kept:
            while is_in_use[free]:
                free += 1
            open_node.histogram, is_in_use[free] = free, True
        if not open_node.histogram:
            continue
        kept = search.kept_sums[open_node.histogram]
        kept[:width], kept[width : 2 * width] = search.totals[index], search.masses[index]
        if not plan.inherits:
            kept[2 * width :] = search.masses[index]
            kept_histogram(search.level, open_node.histogram)[:] = 0


@helper
def _take_statistics(search: Search, start: int, stop: int, index: int) -> None:
    """Write those of a range of positions, and sum them into a row of the totals and masses."""
    sources = search.sources[start:stop]
    copy_rows(search.table, sources, search.stats.values[start:])
    add_up(search.stats.form, search.table, sources, search.totals[index], search.masses[index])


@inlined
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
    open_nodes, plans, columns = search.level.open_nodes, search.plans, search.level.columns
    heir, plan = open_nodes[index], plans[index]
    other, start, stop = (
        index + (1 if heir.sibling_start > heir.start else -1),
        heir.sibling_start,
        heir.sibling_stop,
    )
    is_searched = 0 <= other < search.level.count and open_nodes[other].start == start
    if not len(search.response):
        if not is_searched:
            other = len(plans)
            _take_statistics(search, start, stop, other)
        _subtract_totals(search, index, other)
    elif is_searched:
        sibling = open_nodes[other]
        plan.inherits = sibling.scale == heir.scale and sibling.centre == heir.centre
    else:
        _write_standardised(search, heir, start, stop)
    width, kept = search.stats.form.width, search.kept_sums[heir.histogram]
    for k in range(0 if search.is_exact else width):
        plan.inherits &= search.masses[index, k] >= _LEAST_SHARE * kept[2 * width + k]
    if plan.inherits and is_searched:
        plans[other].heir = heir.histogram
        plans[min(index, other)].turn, plans[max(index, other)].turn = other, index
    plan.removes_sibling = not is_searched
    if len(search.response):
        return
    if not plan.inherits:
        _take_statistics(search, heir.start, heir.stop, index)
    elif columns.kept_vars < len(columns.x):  # Only the other predictors read its rows.
        sources = search.sources[heir.start : heir.stop]
        copy_rows(search.table, sources, search.stats.values[heir.start :])


@inlined
def _subtract_totals(search: Search, index: int, other: int) -> None:
    width = search.stats.form.width
    kept = search.kept_sums[search.level.open_nodes[index].histogram]
    for k in range(width):
        search.totals[index, k] = kept[k] - search.totals[other, k]
        search.masses[index, k] = kept[width + k] - search.masses[other, k]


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
    rows, values = search.sources[start:stop], search.stats.values[start:stop].flat
    y, wt, centre, scale = search.response, search.uneven_weights, open_node.centre, open_node.scale
    weights = totals = squares = maximum(0.0, 0.0)
    for at in range(0, len(rows), LANES):
        own, standard = weights_from(wt, rows, at), (values_from(y, rows, at) - centre) * scale
        moment = own * standard
        weights, totals, squares = weights + own, totals + moment, squares + moment * standard
        if not len(wt):
            store_some(values, at, moment)
            continue
        store_some(values, 2 * at, first_pairs(own, moment))
        if 2 * at + LANES < len(values):
            store_some(values, 2 * at + LANES, last_pairs(own, moment))
    weight, total = sum_lanes(weights), sum_lanes(totals)
    return weight, total, sum_lanes(squares) - total * (total / weight)
