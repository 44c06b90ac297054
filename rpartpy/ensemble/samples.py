"""Each tree's sample of the training rows, and where the rows in it and out of it end."""

from typing import NamedTuple

import numpy as np

from .._jit.compilation import kernel
from ..engine.routing import Queue, Router, descend, make_queue, make_router
from ..engine.sampling import draw_subsets
from .blocks import Block

_SHARE_DRAWN = 0.632  # as many different rows as a bootstrap sample has


class Sampler(NamedTuple):
    """Draws a tree's sample from its seed, so that samples need not be kept.

    A bag's is a bootstrap sample. A forest's is 63.2% of the rows that have weight, without
    replacement. That predicts as well, is quicker, and makes `minbucket` count different rows.

    >>> copies = Sampler(np.ones(100), None, is_bootstrap=False).draw(np.array([7, 8]))
    >>> copies.sum(axis=1).tolist(), int(copies.max())
    ([63, 63], 1)
    """

    weights: np.ndarray  # by row
    groups: np.ndarray | None  # each row's, numbered from 0; a group is drawn whole
    is_bootstrap: bool

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        """Return how often each seed's sample holds each row, as (seeds, rows)."""
        # A unit is a group if there are groups, and otherwise a row.
        weights = self.weights if self.groups is None else np.bincount(self.groups, self.weights)
        has_weight = weights > 0
        copies = np.zeros((len(seeds), len(weights)), np.uint8)  # 256 has a chance below 1e-500.
        if self.is_bootstrap:
            for tree, seed in enumerate(seeds.tolist()):
                copies[tree] = _bootstrap(np.random.default_rng(seed), has_weight)
        else:
            choices = np.flatnonzero(has_weight).astype(np.uint32)
            draw_subsets(seeds, choices, round(_SHARE_DRAWN * len(choices)), copies)
        if self.groups is None:
            return copies
        copies = copies.take(self.groups, axis=1)
        if not self.is_bootstrap:
            copies[:, self.weights == 0] = 0
        return copies


def _bootstrap(generator: np.random.Generator, has_weight: np.ndarray) -> np.ndarray:
    """Return how often each unit is drawn. A sample without any weight is drawn again."""
    n_units = len(has_weight)
    while True:
        copies = np.bincount(generator.integers(n_units, size=n_units), minlength=n_units)
        if copies[has_weight].any():
            return copies


class RowEnds(NamedTuple):
    """Where a block's trees send some training rows: `rows[i]` ends at the node `nodes[i]`.

    Entries are in order of tree, and a row has one for each tree that it was sent down.
    """

    rows: np.ndarray
    nodes: np.ndarray  # places in the block's arrays
    starts: np.ndarray  # of each tree's entries, and then their number

    def trees(self) -> np.ndarray:
        """Return each entry's tree, counted within the block."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def find_ends(block: Block, x: np.ndarray, is_wanted: np.ndarray) -> RowEnds:
    """Send rows of `x`, which is (predictors, rows), down the trees, as `is_wanted[tree, row]`."""
    n_entries = np.count_nonzero(is_wanted)
    rows = np.empty(n_entries + 1, np.uint32)  # The kernel writes one past the last that it keeps.
    ends = RowEnds(rows, np.empty(n_entries, np.uint32), np.zeros(len(block.roots) + 1, np.intp))
    places = np.empty(x.shape[1], np.uint32)
    _find_ends(make_router(block.joined), block.roots, x, is_wanted, places, make_queue(), ends)
    return ends._replace(rows=rows[:n_entries])


@kernel
def _find_ends(
    router: Router,
    roots: np.ndarray,
    x: np.ndarray,
    is_wanted: np.ndarray,
    places: np.ndarray,
    queue: Queue,
    ends: RowEnds,
) -> None:
    """Fill `ends`. `places`, by row, and `queue` are scratch for `descend`."""
    for tree in range(len(roots)):
        start = ends.starts[tree]
        stop = start
        for row in range(len(places)):
            places[row] = roots[tree]
            # Every row is written and only the wanted kept, since a branch would be unpredictable.
            ends.rows[stop] = row
            stop += is_wanted[tree, row]
        ends.starts[tree + 1] = stop
        descend(router, x, ends.rows[start:stop], places, queue)
        for entry in range(start, stop):
            ends.nodes[entry] = places[ends.rows[entry]]


def find_drawn_ends(block: Block, x: np.ndarray, copies: np.ndarray) -> tuple[RowEnds, np.ndarray]:
    """Return where the rows of each tree's own sample end, and how often it holds each of those."""
    ends = find_ends(block, x, copies > 0)
    return ends, copies[ends.trees(), ends.rows]
