"""The training rows of a bag, as seen by the trees that did not draw them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.routing import make_router
from ..fit.inputs import TrainingRows
from .averaging import Visits, add_visits, find_visits
from .blocks import Block
from .bootstrap import draw_samples
from .losses import Loss


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """What a bag knows of its training rows. None of it is saved."""

    training: TrainingRows
    blocks: Sequence[Block]
    seeds: Sequence[np.ndarray]  # by block
    kept_visits: Sequence[Visits | None]  # likewise
    loss: Loss | None  # for shrinkage and importance
    n_jobs: int | None
    progress: bool | None

    def visits_to(self, index: int) -> Visits:
        """The visits to one block, found again if they were not kept."""
        kept, training = self.kept_visits[index], self.training
        if kept is not None:
            return kept
        joined, roots = self.blocks[index]
        copies = draw_samples(self.seeds[index], training.bound.weights, training.groups)
        return find_visits(make_router(joined), roots, training.x, copies)

    def visits(self) -> Iterator[Visits]:
        return map(self.visits_to, range(len(self.blocks)))

    def means(self, tables: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The rows that some tree did not draw, and their mean values in those trees."""
        counts = np.zeros(self.training.x.shape[1], np.intp)
        totals = np.zeros((len(counts), tables[0].shape[1]))
        for visits, table in zip(self.visits(), tables):
            add_visits(visits.rows, visits.ends, table, totals)
            counts += np.bincount(visits.rows, minlength=len(counts))
        rows = np.flatnonzero(counts)
        return rows, totals[rows] / counts[rows, None]

    def node_numbers(self) -> np.ndarray:
        """(rows, trees): the number of the node where a row ends, or NaN if the tree drew it."""
        numbers, done = np.full((sum(map(len, self.seeds)), self.training.x.shape[1]), np.nan), 0
        for (joined, roots), visits in zip(self.blocks, self.visits()):
            trees = done + np.repeat(np.arange(len(roots)), np.diff(visits.starts))
            numbers[trees, visits.rows] = joined.nodes["number"][visits.ends]
            done += len(roots)
        return numbers.T


def mean_loss(loss: Loss, rows: np.ndarray, means: np.ndarray) -> float | None:
    """The weighted mean loss of the rows under their own `means`; None if none has any weight."""
    scored = np.flatnonzero(loss.weights[rows])
    if not len(scored):
        return None
    losses = loss.each(rows[scored], scored, means)
    return float(np.average(losses, weights=loss.weights[rows[scored]]))
