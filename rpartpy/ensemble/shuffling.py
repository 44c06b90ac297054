"""Where rows end in a tree when one predictor at a time is shuffled among them.

Only a row whose path consults the predictor can move, and only from the first node that does.
So the work grows with the depth of the tree, and not with the number of predictors.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel
from ..engine.routing import Router, descend, make_queues, side_of
from ..engine.tree import NONE, STAY


class Moves(NamedTuple):
    """With predictor `vars[i]` shuffled, `rows[i]` leaves its own end for `ends[i]`."""

    vars: np.ndarray
    rows: np.ndarray
    ends: np.ndarray


def find_moves(router: Router, x: np.ndarray, ends: np.ndarray, donors: np.ndarray) -> Moves:
    """Row i of `x`, which ends at `ends[i]`, takes the values of row `donors[i]`.

    `x` is altered meanwhile, and so must be the caller's own.
    """
    cursors, nothing = np.zeros(len(x), np.intp), np.empty(0, np.uint32)
    marks = np.empty((2, len(x)), np.intp)
    _list_meetings(router, x, ends, marks, cursors, nothing, nothing)  # This only counts them.
    counts, starts = cursors, np.append(0, cursors.cumsum())
    rows, places = np.empty((2, starts[-1]), np.uint32)
    _list_meetings(router, x, ends, marks, starts[:-1].copy(), rows, places)
    scratch = (np.empty(len(ends)), np.empty(len(ends), np.uint32), make_queues())
    _descend_shuffled(router, x, donors, starts, rows, places, *scratch)
    has_moved = places != ends[rows]
    return Moves(
        np.repeat(np.arange(len(x)), counts)[has_moved], rows[has_moved], places[has_moved]
    )


@kernel
def _list_meetings(
    router: Router,
    x: np.ndarray,
    ends: np.ndarray,
    marks: np.ndarray,
    cursors: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
) -> None:
    """List, by predictor, the rows that consult it and the node where each first does."""
    nodes, splits, last_rows, entries = router.nodes, router.splits, marks[0], marks[1]
    for var in range(len(x)):
        last_rows[var] = NONE
    for row in range(len(ends)):
        at = np.intp(ends[row])
        at = nodes[at].parent if nodes[at].left == NONE else at
        while at != NONE:
            node = nodes[at]
            primary = splits[node.first_split]
            is_undecided = side_of(primary, router.levels, x[primary.var, row]) == STAY
            for rank in range(1 + node.nrouting * is_undecided):
                var = splits[node.first_surrogate + rank - 1].var if rank else primary.var
                if last_rows[var] != row:
                    last_rows[var], entries[var] = row, cursors[var]
                    cursors[var] += 1
                if len(rows):
                    rows[entries[var]], places[entries[var]] = row, at
            at = node.parent


@kernel
def _descend_shuffled(
    router: Router,
    x: np.ndarray,
    donors: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    originals: np.ndarray,
    by_row: np.ndarray,
    queues: np.ndarray,
) -> None:
    for var in range(len(x)):
        values, start, stop = x[var], starts[var], starts[var + 1]
        for row in range(len(values)):
            originals[row] = values[row]
        for at in range(start, stop):
            values[rows[at]], by_row[rows[at]] = originals[donors[rows[at]]], places[at]
        descend(router, x, rows[start:stop], by_row, queues)
        for at in range(start, stop):
            values[rows[at]], places[at] = originals[rows[at]], by_row[rows[at]]
