"""Sending new rows down one tree, or several, a chunk of rows at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..engine.routing import make_router
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.threads import count_threads

_CELLS_PER_CHUNK = 1 << 16  # Rows are copied a chunk at a time, which then stays in the cache.
_ROWS_WORTH_THREADS = 1 << 16  # summed over the trees


class MultiRouter:
    """Trees with their predictors renumbered, so that only those that a row can meet are read."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        met = np.bincount(np.concatenate([_variables_met(tree) for tree in trees]))
        self.variables: list[int] = np.flatnonzero(met).tolist()
        if not met.all():
            trees = [_renumbered(tree, np.cumsum(met > 0) - 1) for tree in trees]
        self.routers = list(map(make_router, trees))

    def gather(
        self,
        columns: Sequence[np.ndarray],
        length: int,
        combine: Callable[[Iterator[np.ndarray]], np.ndarray],
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """Apply `combine` to each tree's end nodes in turn, for a chunk of rows at a time."""

        def work(x: np.ndarray) -> np.ndarray:
            return combine(router.ends(x) for router in self.routers)

        step = max(_CELLS_PER_CHUNK // max(len(columns), 8), 1024)
        return map_chunks(work, columns, length, step, len(self.routers), n_jobs)


def _variables_met(tree: Tree) -> np.ndarray:
    has_only_primaries = len(tree.splits) == np.count_nonzero(tree.is_split)
    return tree.splits["var"] if has_only_primaries else tree.splits["var"][tree.routing_splits()]


def _renumbered(tree: Tree, places: np.ndarray) -> Tree:
    splits = tree.splits.copy()
    splits["var"] = places.take(splits["var"], mode="clip")
    return tree._replace(splits=splits)


def map_chunks(
    work: Callable[[np.ndarray], np.ndarray],
    columns: Sequence[np.ndarray],
    length: int,
    most_rows: int,
    trees: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Join the results of `work` on chunks of the columns, each as (predictors, rows)."""

    def run(part: slice) -> np.ndarray:
        results, room = [], np.empty(len(columns) * min(most_rows, length))
        for start in range(part.start, max(part.stop, 1), most_rows):
            size = min(most_rows, part.stop - start)
            x = room[: len(columns) * size].reshape(len(columns), size)
            if columns:
                np.concatenate([column[start : start + size] for column in columns], out=x.ravel())
            results.append(work(x))
        return _joined(results)

    if length * trees < _ROWS_WORTH_THREADS:
        return run(slice(0, length))
    with Workers(count_threads(n_jobs)) as workers:
        return _joined(list(workers.map(run, workers.slices(length, 16 * trees))))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
