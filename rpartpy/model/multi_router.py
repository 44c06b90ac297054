"""Sending new rows down one tree, or several."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..engine.routing import Router
from ..engine.tree import Tree
from ..engine.workers import Workers
from ..fit.threads import count_threads

_CELLS_PER_CHUNK = 1 << 16  # Rows are copied a chunk at a time, which then stays in the cache.
_ROWS_WORTH_THREADS = 1 << 14


class MultiRouter:
    """Trees with their predictors renumbered, so that only those that a row can meet are read."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        met = [tree.splits["var"][tree.routing_splits()] for tree in trees]
        self.variables: list[int] = np.unique(np.concatenate(met)).tolist()
        renumbered = [tree._replace(splits=tree.splits.copy()) for tree in trees]
        for tree in renumbered:
            tree.splits["var"] = np.searchsorted(self.variables, tree.splits["var"])
        self.routers = list(map(Router, renumbered))

    def gather(
        self,
        columns: Sequence[np.ndarray],
        length: int,
        combine: Callable[[Iterator[np.ndarray]], np.ndarray],
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """Apply `combine` to each tree's end nodes in turn, for a chunk of rows at a time."""
        step = max(_CELLS_PER_CHUNK // max(len(columns), 8), 1024)

        def run(part: range) -> np.ndarray:
            results, room = [], np.empty(len(columns) * min(step, length))
            for start in part:
                size = min(step, length - start)
                x = room[: len(columns) * size].reshape(len(columns), size)
                if columns:
                    np.concatenate(
                        [column[start : start + size] for column in columns], out=x.ravel()
                    )
                results.append(combine(router(x) for router in self.routers))
            return np.concatenate(results)

        starts = range(0, max(length, 1), step)
        if length * len(self.routers) < _ROWS_WORTH_THREADS:
            return run(starts)
        with Workers(count_threads(n_jobs)) as workers:
            parts = [
                starts[part] for part in workers.slices(len(starts), 16 * step * len(self.routers))
            ]
            return np.concatenate(list(workers.map(run, parts)))
