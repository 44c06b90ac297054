"""The weight that trees give each training row, in predicting another row (Meinshausen, 2006).

A tree divides a weight of 1 among the training rows in the node where the other row ends, in
proportion to their own weights. Several trees' results are averaged. Every training row counts,
whether or not a tree's sample held it, so a restored bag needs no record of its samples.

A training row is known here by its position in the data.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._jit.compilation import kernel
from ..engine.routing import Router
from ..engine.tallies import add_to_ancestors
from ..engine.tree import NONE
from ..fit.inputs import TrainingRows

_ENTRIES_PER_PIECE = 1 << 18


class NodeRows(NamedTuple):
    """The training rows that pass through each node of some trees. Those of no weight are left out.

    Nodes are counted on from one router's arrays to the next. A node's rows are
    `rows[starts[node] : stops[node]]`.
    """

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    node_weights: np.ndarray  # the sum of each node's rows' weights
    row_weights: np.ndarray  # by row of the data
    groups: np.ndarray  # by row of the data; without groups, each row is its own


def find_node_rows(
    training: TrainingRows,
    variables: Sequence[int],
    routers: Sequence[Router],
    roots: Sequence[np.ndarray],
) -> NodeRows:
    """Send the training rows down each router's trees, whose splits are on `variables`."""
    bound = training.bound
    n_data_rows = len(training.data_index)
    row_weights = np.zeros(n_data_rows)
    row_weights[bound.positions] = bound.weights
    groups = np.arange(n_data_rows)
    if training.groups is not None:
        groups[bound.positions] = n_data_rows + training.groups

    used = np.flatnonzero(bound.weights)
    x = training.x[np.ix_(np.array(variables, np.intp), used)]
    positions = bound.positions[used].astype(np.uint32)
    rows = np.empty(len(used) * sum(map(len, roots)), np.uint32)
    n_rows_before = 0
    by_router = []
    for router, own_roots in zip(routers, roots):
        ends = np.concatenate([router.ends(x, root) for root in own_roots])
        n_nodes = len(router.nodes)
        counts = np.bincount(ends, minlength=n_nodes)
        # Nodes are in preorder, so sorting by where rows end keeps a whole subtree's together.
        starts = n_rows_before + counts.cumsum() - counts
        _sort_by_node(ends, np.tile(positions, len(own_roots)), starts.copy(), rows)
        n_rows_before += len(ends)

        weights = np.bincount(ends, np.tile(bound.weights[used], len(own_roots)), n_nodes)
        sizes = np.column_stack([counts, weights])
        add_to_ancestors(router.nodes, sizes)
        by_router.append((starts, starts + sizes[:, 0].astype(np.intp), sizes[:, 1]))
    starts, stops, node_weights = map(np.concatenate, zip(*by_router))
    return NodeRows(rows, starts, stops, node_weights, row_weights, groups)


@kernel
def _sort_by_node(
    ends: np.ndarray, rows: np.ndarray, next_places: np.ndarray, sorted_rows: np.ndarray
) -> None:
    """Write each of `rows` at the next place of the node where it `ends`, and advance that."""
    for entry in range(len(ends)):
        sorted_rows[next_places[ends[entry]]] = rows[entry]
        next_places[ends[entry]] += 1


def weights_in_pieces(
    node_rows: NodeRows, ends: np.ndarray, own_groups: np.ndarray | None = None
) -> Iterator[csr_array]:
    """Yield the matrix of weights, some rows at a time. Each piece overwrites the last.

    `ends` is (rows, trees): the node where a row ends, or NONE if that tree is not to count. With
    `own_groups`, each row gives no weight to that group, and the others' are scaled to add up to 1.
    A row's entries are in no order.
    """
    n_data_rows = len(node_rows.row_weights)
    if own_groups is None:
        own_groups = np.full(len(ends), NONE, np.intp)
    room = _ENTRIES_PER_PIECE + n_data_rows + 1  # The last row may need an entry for every column.
    starts = np.zeros(len(ends) + 1, np.int32)
    columns = np.empty(room, np.int32)
    weights = np.empty(room)
    totals = np.zeros(n_data_rows)
    while len(ends):
        n_rows = _fill_piece(node_rows, ends, own_groups, totals, starts, columns, weights)
        n_entries = starts[n_rows]
        arrays = (weights[:n_entries], columns[:n_entries], starts[: n_rows + 1])
        yield csr_array(arrays, shape=(n_rows, n_data_rows))
        ends = ends[n_rows:]
        own_groups = own_groups[n_rows:]


@kernel
def _fill_piece(
    node_rows: NodeRows,
    ends: np.ndarray,
    own_groups: np.ndarray,
    totals: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Fill a sparse matrix's three arrays with as many rows as fit, and return how many those are.

    `totals` is scratch, by row of the data, that is all 0 before and after.
    """
    for row in range(len(ends)):
        start = starts[row]
        if start > _ENTRIES_PER_PIECE:
            return row
        # Indexes are unsigned, which spares numba its test for negative ones.
        stop = np.uintp(start)
        for node in ends[row]:
            if node == NONE:
                continue
            scale = 1 / node_rows.node_weights[node]
            for place in range(np.uintp(node_rows.starts[node]), np.uintp(node_rows.stops[node])):
                column = node_rows.rows[place]
                # Every one is written and only the new kept, since a branch would be unpredictable.
                columns[stop] = column
                stop += np.uintp(totals[column] == 0)
                totals[column] += scale

        n_kept = np.intp(start)
        row_total = 0.0
        for column in columns[start:stop]:
            weight = totals[column] * node_rows.row_weights[column]
            totals[column] = 0.0
            if node_rows.groups[column] != own_groups[row]:
                columns[n_kept] = column
                weights[n_kept] = weight
                row_total += weight
                n_kept += 1
        for entry in range(start, n_kept):
            weights[entry] /= row_total
        starts[row + 1] = n_kept
    return len(ends)


def weight_matrix(
    node_rows: NodeRows, ends: np.ndarray, own_groups: np.ndarray | None = None
) -> csr_array:
    """Return all of `weights_in_pieces` as one matrix.

    The pieces are made twice, first only to count their entries, so that no second copy is held.
    """
    counts = [np.diff(piece.indptr) for piece in weights_in_pieces(node_rows, ends, own_groups)]
    starts = np.concatenate([[0], *counts]).cumsum()
    index_type = np.int32 if starts[-1] < 2**31 else np.int64
    columns = np.empty(starts[-1], index_type)
    weights = np.empty(starts[-1])
    start = 0
    for piece in weights_in_pieces(node_rows, ends, own_groups):
        piece.sort_indices()
        columns[start : start + piece.nnz] = piece.indices
        weights[start : start + piece.nnz] = piece.data
        start += piece.nnz
    shape = (len(ends), len(node_rows.row_weights))
    return csr_array((weights, columns, starts.astype(index_type)), shape=shape)
