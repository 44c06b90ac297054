"""Getting the open nodes ready to be searched: their statistics, their sums and their histograms.

A large node stores its histograms, and hands them to its larger child. That child then only has to
subtract its sibling, there and from its sums, so at most half of a node's rows are added up again.

Subtracting loses precision. A child whose statistics have become small, beside those that the
histogram was filled with, fills it afresh.

A numeric response is centred and scaled, so that a large mean costs no precision. Subtraction needs
a child and its parent to agree on that, so a child keeps its parent's centre and scale for as long
as they suit it.
"""

import math
from typing import Annotated, Any

import numpy as np

from ..._jit.compilation import helper, inlined, kernel
from ..._jit.simd.lanes import (
    interleave_high,
    interleave_low,
    maximum,
    sum_lanes,
    where_at_least,
    zero_lanes,
)
from ..._jit.simd.memory import load_four, store_four, store_some, values_from
from ..._jit.simd.vector import LANES
from ..._jit.structs import Flags, Floats, FloatTable, Indexes, Struct
from ..frontier import Frontier
from .statistics import RowStatistics, copy_rows, moments, sum_statistics, weights_from

# A node inherits a histogram only while it has this share of the absolute sums that filled it, and
# a scale only while it has this share of the sum of squares that set it.
_MIN_SHARE = 2.0**-8
_SMALLEST = 5e-324

# How an open node is to be searched.
PLAN = np.dtype(
    [
        ("turn", "i8"),  # The k-th plan's is the node to search k-th: one that inherits may wait.
        ("inherits", "i8"),  # Its stored histogram is still its parent's.
        ("subtracts_rows", "i8"),  # It must itself take its sibling's rows out of that.
        ("siblings_histogram", "i8"),  # the stored histogram to subtract its own from, or 0
        ("unit", "f8"),  # the score of a split that improves by 1
    ]
)


class Search(Struct):
    """The state of the compiled search of a batch, which its threads share."""

    frontier: Frontier
    stats: RowStatistics
    # `stats.table[position]` is copied from `source[source_rows[position]]`,
    source: FloatTable
    source_rows: Indexes
    # or, unless this is empty, made by standardising it.
    response: Floats
    response_weights: Floats  # empty if all are 1
    are_counts: bool  # The statistics are counts, so subtracting them loses nothing.

    min_rows_to_store: int  # A node of so many starts a stored histogram.
    # By stored histogram. They are numbered from 1, so that 0 can mean none.
    is_in_use: Flags
    stored_sums: FloatTable  # of the rows that it now holds
    stored_abs_sums: FloatTable
    filled_abs_sums: FloatTable  # of the rows that it was filled with

    # By open node. The tables have one more row, for a sibling that is not searched.
    plans: Annotated[np.ndarray, PLAN, 1]
    sums: FloatTable  # of its statistics
    abs_sums: FloatTable  # and of their absolute values


@inlined
def stored_histogram(frontier: Frontier, number: int) -> np.ndarray:
    """One node's stored histograms, of all the predictors that those cover."""
    n_bins = frontier.columns.n_stored_bins
    return frontier.histograms[(number - 1) * n_bins : number * n_bins]


@kernel
def plan_search(search: Search) -> None:
    """Write each open node's statistics, sums and plan, and give out the stored histograms."""
    frontier = search.frontier
    search.is_in_use[:] = False
    for index in range(frontier.n_nodes):
        node = frontier.nodes[index]
        search.is_in_use[node.histogram] = True
        search.plans[index : index + 1] = 0
        plan = search.plans[index]
        plan.turn = index
        plan.unit = 1.0
        plan.inherits = node.histogram != 0 and node.sibling_stop != 0
        if len(search.response):
            _standardise_node(search, index)
        elif not plan.inherits:
            _copy_and_sum(search, node.start, node.stop, index)

    free = 1
    for index in range(frontier.n_nodes):
        node = frontier.nodes[index]
        plan = search.plans[index]
        if plan.inherits:
            _plan_subtraction(search, index)
        if not node.histogram:
            if node.stop - node.start < search.min_rows_to_store:
                continue
            while search.is_in_use[free]:
                free += 1
            search.is_in_use[free] = True
            node.histogram = free
        search.stored_sums[node.histogram] = search.sums[index]
        search.stored_abs_sums[node.histogram] = search.abs_sums[index]
        if not plan.inherits:
            search.filled_abs_sums[node.histogram] = search.abs_sums[index]
            stored_histogram(frontier, node.histogram)[:] = 0


@helper
def _copy_and_sum(search: Search, start: int, stop: int, index: int) -> None:
    """Write the statistics of a range of positions, and their sums to row `index` of the tables.

    The sums matter only to sorted predictors and stored histograms, and stay 0 without either.
    """
    rows = search.source_rows[start:stop]
    copy_rows(search.source, rows, search.stats.table[start:])
    columns = search.frontier.columns
    if len(columns.sorted_vars) or columns.n_stored_vars:
        layout = search.stats.layout
        sum_statistics(layout, search.source, rows, search.sums[index], search.abs_sums[index])


@helper
def _plan_subtraction(search: Search, index: int) -> None:
    """Decide how an inherited histogram will lose the sibling's rows, or that it must be refilled.

    A sibling that is searched has a histogram to subtract, if its statistics are on the same scale.
    The rows of any other are taken out one by one.
    """
    frontier = search.frontier
    plans = search.plans
    node = frontier.nodes[index]
    plan = plans[index]
    width = search.stats.layout.width
    has_response = len(search.response) > 0
    sibling = index + 1 if node.sibling_start > node.start else index - 1
    is_searched = (
        0 <= sibling < frontier.n_nodes and frontier.nodes[sibling].start == node.sibling_start
    )

    if not has_response:
        if not is_searched:
            sibling = len(plans)
            _copy_and_sum(search, node.sibling_start, node.sibling_stop, sibling)
        for k in range(width):
            search.sums[index, k] = search.stored_sums[node.histogram, k] - search.sums[sibling, k]
            search.abs_sums[index, k] = (
                search.stored_abs_sums[node.histogram, k] - search.abs_sums[sibling, k]
            )
    elif is_searched:
        other = frontier.nodes[sibling]
        plan.inherits = other.scale == node.scale and other.centre == node.centre
    else:
        _write_standardised(search, node, node.sibling_start, node.sibling_stop)

    if not search.are_counts:
        filled = search.filled_abs_sums[node.histogram]
        for k in range(width):
            if not search.abs_sums[index, k] >= _MIN_SHARE * filled[k]:
                plan.inherits = False
    plan.subtracts_rows = not is_searched
    if plan.inherits and is_searched:
        plans[sibling].siblings_histogram = node.histogram
        plans[min(index, sibling)].turn = sibling
        plans[max(index, sibling)].turn = index

    if has_response:
        return
    if not plan.inherits:
        _copy_and_sum(search, node.start, node.stop, index)
    elif frontier.columns.n_stored_vars < len(frontier.columns.x):  # The others read its rows.
        rows = search.source_rows[node.start : node.stop]
        copy_rows(search.source, rows, search.stats.table[node.start :])


@inlined
def subtract_bins(histogram: np.ndarray, bins: np.ndarray, target: np.ndarray) -> None:
    """`target[bins] -= histogram[bins]`."""
    n_columns = histogram.shape[1]
    for first in range(0, n_columns, 4):
        for i in range(len(bins)):
            at = bins[i] * n_columns + first
            store_four(target, at, load_four(target, at) - load_four(histogram, at))


@inlined
def clip_rounding(search: Search, index: int, histogram: np.ndarray, bins: np.ndarray) -> None:
    """Raise to 0 any sum that subtraction left negative, of a statistic that never is."""
    n_columns = histogram.shape[1]
    for first in range(0, n_columns, 4):
        negative_part = load_four(search.abs_sums[index], first) - load_four(
            search.sums[index], first
        )
        lowest = where_at_least(negative_part, _SMALLEST, -np.inf)
        for i in range(len(bins)):
            at = bins[i] * n_columns + first
            store_four(histogram, at, maximum(load_four(histogram, at), lowest))


@helper
def _standardise_node(search: Search, index: int) -> None:
    """Write an open node's statistics and sums, by its parent's centre and scale if those suit."""
    node = search.frontier.nodes[index]
    plan = search.plans[index]
    weight = 0.0
    total = 0.0
    plan.unit = 0.0
    if node.scale:
        weight, total, plan.unit = _write_standardised(search, node, node.start, node.stop)
    if not plan.unit >= _MIN_SHARE:
        rows = search.source_rows[node.start : node.stop]
        node.centre, squares = moments(search.response, search.response_weights, rows)
        node.scale = 1 / math.sqrt(squares) if squares else 0.0
        weight, total, _ = _write_standardised(search, node, node.start, node.stop)
        plan.inherits = False
        plan.unit = 1.0
    search.sums[index, 0] = search.abs_sums[index, 0] = weight
    search.sums[index, 1] = total
    # This marks the statistic as signed, and leaves its precision to the test above.
    search.abs_sums[index, 1] = np.inf


@helper
def _write_standardised(
    search: Search, node: Any, start: int, stop: int
) -> tuple[float, float, float]:
    """Write the statistics of a range of positions: w, and w times the standardised response.

    It uses the centre and scale of `node`. Returns the sums of the two statistics, and the sum of
    squares about their mean.
    """
    rows = search.source_rows[start:stop]
    table = search.stats.table[start:stop].flat
    wt = search.response_weights
    centre = node.centre
    scale = node.scale
    weight_lanes = zero_lanes()
    total_lanes = zero_lanes()
    square_lanes = zero_lanes()
    for i in range(0, len(rows), LANES):
        weights = weights_from(wt, rows, i)
        values = (values_from(search.response, rows, i) - centre) * scale
        weighted = weights * values
        weight_lanes += weights
        total_lanes += weighted
        square_lanes += weighted * values
        if len(wt) == 0:  # The table leaves out a common weight.
            store_some(table, i, weighted)
            continue
        store_some(table, 2 * i, interleave_low(weights, weighted))
        if 2 * i + LANES < len(table):
            store_some(table, 2 * i + LANES, interleave_high(weights, weighted))
    weight = sum_lanes(weight_lanes)
    total = sum_lanes(total_lanes)
    return weight, total, sum_lanes(square_lanes) - total * (total / weight)
