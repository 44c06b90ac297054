"""Growing trees. `grow` is the algorithm; each of its steps takes all the nodes of one depth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .complexity import prune_trees
from .partition import OrderKeeper, divide, make_roots, record_held_out_ends
from .primaries import keep_primaries
from .search.surrogates import SurrogateSearcher
from .state import Batch, Problem, reserve, start_growth
from .stopping import apply_stopping_rules
from .tree import Tree
from .workers import Workers

# Small trees grow together, to share Python's cost for each step, as long as they fit the cache.
_MAX_ROWS_TOGETHER = 1 << 15
_MIN_CELLS_TO_GO_FIRST = 1 << 16


class GrownBatch(NamedTuple):
    """The trees of a batch, before pruning, in one set of arrays.

    The roots are in the order of their trees, and children follow parents. `Tree.subtree` takes
    the pruned trees out.
    """

    tree: Tree
    is_split: np.ndarray  # by node; False also where pruning at `cp` cuts a split away
    held_rows: np.ndarray  # tree by tree
    held_nodes: np.ndarray  # where each of those ended


def grow(
    problem: Problem, batch: Batch, workers: Workers, report: Callable[[int], None]
) -> GrownBatch:
    """Grow a batch of trees. `report` is told how many more training rows have reached a leaf."""
    groups = _trees_to_grow_together(problem, batch)
    growth = start_growth(problem, batch, workers, max(map(len, groups)))
    frontier = growth.frontier
    orders = OrderKeeper(growth)
    search = problem.searcher.start(frontier)
    surrogates = SurrogateSearcher(frontier, problem.weights, problem.limits.surrogatestyle)
    all_labels = []

    for trees in groups:
        make_roots(growth, trees.start, trees.stop)
        while growth.n_new:
            reserve(growth)

            # Evaluate: the method gives each new node a label and a risk.
            new_nodes = growth.new_nodes[: growth.n_new]
            labels, risks = problem.evaluate(frontier.rows, new_nodes, batch.parms)
            all_labels.append(labels)

            # Stop: some new nodes stay leaves, and the rest become the frontier.
            n_rows = frontier.n_rows
            apply_stopping_rules(growth, risks)
            report(n_rows - frontier.n_rows)
            if not frontier.n_nodes:
                break

            # Search: the method finds the best split on each predictor, and the best is chosen.
            orders.update()
            search()
            if keep_primaries(growth):
                surrogates.search()

            # Divide: the rows move down to new nodes.
            divide(growth)

        report(frontier.n_rows)
        prune_trees(growth)
        record_held_out_ends(growth)

    store = growth.store
    tree = Tree(
        store.nodes[: store.n_nodes],
        np.concatenate(all_labels),
        store.splits[: store.n_splits],
        store.levels[: store.n_levels],
    )
    return GrownBatch(tree, store.is_split[: store.n_nodes], store.held_rows, store.held_nodes)


def _trees_to_grow_together(problem: Problem, batch: Batch) -> list[range]:
    """Divide a batch's trees into groups, which grow one after another."""
    n_trees, n_rows = batch.copies.shape
    size = max(1, _MAX_ROWS_TOGETHER // n_rows)
    groups = []
    first = 0
    # Once a fit's kept tree is finished, its folds can stop sooner: see `Batch.lowest_cp`.
    has_folds = len(batch.lowest_cp) > 0
    if has_folds and batch.is_kept[0] and problem.columns.x.size >= _MIN_CELLS_TO_GO_FIRST:
        groups.append(range(1))
        first = 1
    for start in range(first, n_trees, size):
        groups.append(range(start, min(start + size, n_trees)))
    return groups
