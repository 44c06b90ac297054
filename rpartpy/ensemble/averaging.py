"""Adding up, over the trees of a block, the values of the nodes where rows end.

A row's total takes the trees in order, so no digit depends on how they were shared among blocks.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compilation import inlined, kernel
from .._jit.simd.memory import load, store
from .._jit.simd.vector import LANES
from ..engine.routing import Router, descend, make_queues


class Visits(NamedTuple):
    """Where a block's trees send the rows that they did not draw: `rows[i]` ends at `ends[i]`."""

    rows: np.ndarray
    ends: np.ndarray
    starts: np.ndarray  # of each tree's visits, and then their count


def find_visits(router: Router, roots: np.ndarray, x: np.ndarray, copies: np.ndarray) -> Visits:
    """`copies` says how often each tree drew each row."""
    count = copies.size - np.count_nonzero(copies)
    rows, ends = np.empty(count + 1, np.uint32), np.empty(count, np.uint32)
    starts, places = np.zeros(len(roots) + 1, np.intp), np.empty(x.shape[1], np.uint32)
    _find_visits(router, roots, x, copies, places, make_queues(), rows, ends, starts)
    return Visits(rows[:count], ends, starts)


@kernel
def _find_visits(
    router: Router,
    roots: np.ndarray,
    x: np.ndarray,
    copies: np.ndarray,
    places: np.ndarray,
    queues: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
) -> None:
    for tree in range(len(roots)):
        count, drawn = np.uintp(starts[tree]), copies[tree]
        for row in range(np.uintp(len(places))):
            rows[count], places[row] = row, roots[tree]
            count += np.uintp(drawn[row] == 0)
        starts[tree + 1] = count
        descend(router, x, rows[starts[tree] : starts[tree + 1]], places, queues)
        for at in range(np.uintp(starts[tree]), count):
            ends[at] = places[rows[at]]


@inlined
def _add(rows: np.ndarray, ends: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    width = values.shape[1]
    in_lanes = width - width % LANES
    if width == 1:
        for at in range(np.uintp(len(rows))):
            totals[rows[at], 0] += values[ends[at], 0]
        return
    for at in range(np.uintp(len(rows))):
        total, value = totals[rows[at]], values[ends[at]]
        for k in range(0, in_lanes, LANES):
            store(total, k, load(total, k) + load(value, k))
        for k in range(np.uintp(in_lanes), np.uintp(width)):
            total[k] += value[k]


@kernel
def add_visits(rows: np.ndarray, ends: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """Add `values[ends[i]]` to `totals[rows[i]]`. Both tables are contiguous."""
    _add(rows, ends, values, totals)


def add_trees(
    router: Router, roots: np.ndarray, x: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    """Add to each row's totals the values of its end in each tree. Both tables are contiguous."""
    rows = np.arange(len(totals), dtype=np.uint32)
    _add_trees(router, roots, x, rows, np.empty_like(rows), make_queues(), values, totals)


@kernel
def _add_trees(
    router: Router,
    roots: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    queues: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
) -> None:
    for tree in range(len(roots)):
        root = roots[tree]
        for row in range(np.uintp(len(places))):
            places[row] = root
        descend(router, x, rows, places, queues)
        _add(rows, places, values, totals)
