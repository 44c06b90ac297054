"""Encoding the rows to be predicted, and sending them down one tree or several.

Only the predictors that a row can meet are read. The data may even lack one that only surrogates
use, so long as no row has to consult those surrogates.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..columns.frames import Table
from ..columns.variables import encode_numbers
from ..engine.routing import make_router
from ..engine.tallies import tally
from ..engine.tree import PRIMARY, SURROGATE, Tree
from ..engine.workers import Workers
from ..fit.threads import count_threads
from ..formula.design import Encoder
from ..formula.terms import columns_of

_CELLS_PER_CHUNK = 1 << 16  # Rows are copied a chunk at a time, which then stays in the cache.
_ROWS_WORTH_THREADS = 1 << 16  # summed over the trees


def encode_new_rows(
    encoder: Encoder, trees: Sequence[Tree], variables: Sequence[int], table: Table
) -> list[np.ndarray]:
    """Return a column of floats for each of `variables`, the predictors that the trees can consult.

    Raises if the table lacks a column that some row needs.
    """
    sources = encoder.formula.predictors
    encoded: dict[int, np.ndarray] = {}
    if table.has_block(len(variables)):  # A forest may consult thousands, most of them numbers.
        learnt = [encoder.variables[var] for var in variables]
        numbers = encode_numbers(table, [sources[var] for var in variables], learnt)
        encoded = {variables[place]: column for place, column in numbers.items()}
    others = [var for var in variables if var not in encoded]
    absent = absent_columns(encoder, others, table)
    if absent:
        return _encode_without(absent, encoder, trees, variables, table)
    if others:
        encoded.update(zip(others, encoder.encode(table, others)))
    return [encoded[var] for var in variables]


def absent_columns(
    encoder: Encoder, variables: Sequence[int], table: Table
) -> dict[int, list[str]]:
    """Return the names of the columns that the table lacks, for each predictor that lacks any."""
    absent = {}
    for var in variables:
        needed = columns_of(encoder.formula.predictors[var])
        lacking = [name for name in needed if name not in table.places]
        if lacking:
            absent[var] = lacking
    return absent


def _encode_without(
    absent: dict[int, list[str]],
    encoder: Encoder,
    trees: Sequence[Tree],
    variables: Sequence[int],
    table: Table,
) -> list[np.ndarray]:
    """As `encode_new_rows`, with each `absent` predictor missing in every row."""

    def require(needed: np.ndarray) -> None:
        lacking = np.intersect1d(needed, list(absent))
        table.require([name for var in lacking for name in absent[var]])

    for tree in trees:
        _, roles = tree.split_roles()
        require(tree.splits["var"][roles == PRIMARY])
    present = np.setdiff1d(variables, list(absent)).tolist()
    # One more column, all missing, stands for every predictor that is absent or never consulted.
    x = np.array([*encoder.encode(table, present), np.full(table.length, np.nan)])
    places = np.full(len(encoder.variables), len(present))
    places[present] = range(len(present))
    for tree in trees:
        require(tree.splits["var"][_is_consulted_surrogate(_renumbered(tree, places), x)])
    return [x[places[var]] for var in variables]


def _is_consulted_surrogate(tree: Tree, x: np.ndarray) -> np.ndarray:
    """Mark the splits that are surrogates, and that some row of `x` gets as far as trying."""
    tallies = tally(tree, x, np.ones(x.shape[1]))
    owners, roles = tree.split_roles()
    is_surrogate = (roles == SURROGATE) & tree.routing_splits()
    routed = np.where(is_surrogate, tallies.counts, 0)
    # The rows that the same node's better surrogates have already sent on.
    running_total = routed.cumsum() - routed
    routed_earlier = running_total - running_total[tree.nodes["first_split"][owners]]
    return is_surrogate & (tallies.undecided[owners] > routed_earlier)


def _renumbered(tree: Tree, places: np.ndarray) -> Tree:
    """Return the tree with each predictor `var` renumbered as `places[var]`."""
    splits = tree.splits.copy()
    splits["var"] = places.take(splits["var"], mode="clip")  # No row meets one past the end.
    return tree._replace(splits=splits)


class MultiRouter:
    """Routers for some trees, which read only the predictors that a row can meet.

    `variables` lists those predictors. Each of `routers` takes their columns, in that order.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        is_met = np.bincount(np.concatenate([_variables_met(tree) for tree in trees])) > 0
        self.variables: list[int] = np.flatnonzero(is_met).tolist()
        if not is_met.all():
            places = np.cumsum(is_met) - 1
            trees = [_renumbered(tree, places) for tree in trees]
        self.routers = [make_router(tree) for tree in trees]

    def gather(
        self,
        columns: Sequence[np.ndarray],
        length: int,
        combine: Callable[[Iterator[np.ndarray]], np.ndarray],
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """Route `length` rows, a chunk at a time, and join what `combine` makes of each chunk.

        `combine` gets, for one tree after another, the place of the node where each row ends.
        """

        def work(x: np.ndarray) -> np.ndarray:
            return combine(router.ends(x) for router in self.routers)

        chunk_rows = max(_CELLS_PER_CHUNK // max(len(columns), 8), 1024)
        return map_chunks(work, columns, length, chunk_rows, len(self.routers), n_jobs)


def _variables_met(tree: Tree) -> np.ndarray:
    """Return the predictor of each split that can send a row."""
    has_only_primaries = len(tree.splits) == np.count_nonzero(tree.is_split)
    return tree.splits["var"] if has_only_primaries else tree.splits["var"][tree.routing_splits()]


def map_chunks(
    work: Callable[[np.ndarray], np.ndarray],
    columns: Sequence[np.ndarray],
    length: int,
    chunk_rows: int,
    n_trees: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Call `work` on each chunk of the columns' `length` rows, and join its results.

    A chunk is (predictors, rows), and is overwritten by the next. `n_trees` says how much work
    a row is, and so whether threads are worth starting.
    """

    def run(rows: slice) -> np.ndarray:
        buffer = np.empty(len(columns) * min(chunk_rows, length))
        results = []
        # Even with no rows there is one chunk, which gives the result its shape.
        for start in range(rows.start, max(rows.stop, 1), chunk_rows):
            size = min(chunk_rows, rows.stop - start)
            x = buffer[: len(columns) * size].reshape(len(columns), size)
            if columns:
                np.concatenate([column[start : start + size] for column in columns], out=x.ravel())
            results.append(work(x))
        return _joined(results)

    if length * n_trees < _ROWS_WORTH_THREADS:
        return run(slice(0, length))
    with Workers(count_threads(n_jobs)) as workers:
        return _joined(list(workers.map(run, workers.slices(length, 16 * n_trees))))


def _joined(results: list[np.ndarray]) -> np.ndarray:
    return results[0] if len(results) == 1 else np.concatenate(results)
