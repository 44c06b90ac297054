"""Growing trees. `grow` is the algorithm.

Each of its steps takes all the nodes of one depth, in all the trees of a batch, so that Python's
cost for a step is shared among many nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .complexity import prune_trees, record_stayed_risks
from .partition import OrderKeeper, divide, make_roots
from .primaries import keep_primaries
from .search.surrogates import SurrogateSearcher
from .selection import Selector
from .state import Batch, Growth, Problem, reserve, start_growth
from .stopping import apply_stopping_rules
from .tree import Tree
from .workers import Workers


class GrownBatch(NamedTuple):
    """The trees of a batch, before pruning, in one set of arrays.

    The roots come first, in the order of their trees, and children follow parents.
    `Tree.subtree` takes the pruned trees out.
    """

    tree: Tree
    is_split: np.ndarray  # by node; False also where pruning at `cp` cuts a split away
    held_rows: np.ndarray  # tree by tree
    held_nodes: np.ndarray  # where each of those ended
    p_values: dict[int, float]  # of the first tree's nodes that were tested, by number


def grow(
    problem: Problem, batch: Batch, workers: Workers, report: Callable[[int], None]
) -> GrownBatch:
    """Grow a batch of trees. `report` is told how many more training rows have reached a leaf."""
    growth = start_growth(problem, batch, workers)
    frontier = growth.frontier
    orders = OrderKeeper(growth)
    selector = None
    if problem.test is None:
        search = problem.searcher.start(frontier)
    else:
        selector = Selector(problem.test, frontier, problem.searcher, problem.weights)
    surrogates = SurrogateSearcher(frontier, problem.weights, problem.limits.surrogatestyle)
    all_labels = []

    make_roots(growth)
    while growth.n_new:
        reserve(growth)

        # Evaluate: the method gives each new node a label and a risk.
        labels, risks = problem.evaluate(
            frontier.rows, growth.new_nodes[: growth.n_new], batch.parms
        )
        all_labels.append(labels)

        # Stop: some new nodes stay leaves, and the rest become the frontier.
        n_rows = frontier.n_rows
        apply_stopping_rules(growth, risks)
        report(n_rows - frontier.n_rows)
        if not frontier.n_nodes:
            break

        # Search: the method finds the best split on each predictor, and the best one is chosen.
        # Where there is a test, only the predictor that it selects is searched.
        orders.update()
        if selector is None:
            search()
        else:
            _select_and_search(growth, selector, labels)
        if keep_primaries(growth):
            surrogates.search()

        # Divide: the rows move down to new nodes.
        divide(growth)
        if problem.is_likelihood:
            record_stayed_risks(growth, problem.evaluate)

    report(frontier.n_rows)
    prune_trees(growth)
    store = growth.store
    tree = Tree(
        store.nodes[: store.n_nodes],
        np.concatenate(all_labels),
        store.splits[: store.n_splits],
        store.levels[: store.n_levels],
    )
    is_split = store.is_split[: store.n_nodes]
    p_values = {} if selector is None else selector.p_values
    return GrownBatch(tree, is_split, store.held_rows, store.held_nodes, p_values)


def _select_and_search(growth: Growth, selector: Selector, new_labels: np.ndarray) -> None:
    """Hand the selector what it needs of the open nodes, which are some of the new ones."""
    places = growth.frontier.open_nodes["node"] - growth.new_nodes["node"][0]
    selector.search(new_labels[places], growth.trees["min_improve"], growth.store.nodes["reason"])
