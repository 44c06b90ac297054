"""The nodes that are still growing, and the two things that the engine asks a method about them.

Trees grow a depth at a time. An open node is one that has its rows, and has yet to be split or made
a leaf. The frontier is all the open nodes of the trees that are growing together.

Each open node owns a range of positions. `rows[position]` is a row of the data, and each sorted
predictor lists the node's positions in its own order, over that same range:

    position   0  1  2  3 | 4  5  6
    rows       2  5  6  9 | 0  3  8        two open nodes
    order[v]   2  0  3  1 | 5  6  4

A split moves the rows into its children's ranges and renumbers the orders. So whatever is kept by
position lies together for each node, and soon fits the cache. A row that a tree holds twice has two
positions. The held-out rows that reach a node have a second range, after all the training rows.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Protocol

import numpy as np

from .._jit.compilation import inlined
from .._jit.structs import (
    Flags,
    Floats,
    FloatTable,
    Indexes,
    IndexTable,
    Integers,
    MutableInt,
    Struct,
)
from .columns import Columns
from .tree import NONE, SPLIT, Tree
from .workers import Workers

OPEN_NODE = np.dtype(
    [
        ("number", "i8"),  # R's
        ("depth", "i8"),
        ("node", "i8"),  # its index among the nodes of the batch
        ("tree", "i8"),  # and its tree's, among the trees
        ("start", "i8"),  # the positions of its training rows
        ("stop", "i8"),
        ("held_start", "i8"),  # and of its held-out rows
        ("held_stop", "i8"),
        ("parent_stop", "i8"),  # beyond the right child's stop, if rows stayed at the parent
        ("risk", "f8"),
        ("bound", "f8"),  # R's bound on its complexity
        ("may_split", "i8"),
        # Once it has a primary split:
        ("primary", "i8"),  # the predictor
        ("n_left", "i8"),  # the training rows that the primary sends each way
        ("n_right", "i8"),
        ("left_weight", "f8"),
        ("right_weight", "f8"),
        ("n_held_left", "i8"),  # and the held-out rows
        ("n_held_right", "i8"),
        ("needs_surrogates", "i8"),
        ("max_weight", "f8"),  # of any one row, if it needs surrogates
        ("constant_vars", "i8"),  # see `is_known_constant`
        # What a node hands down to its children: see `search.subtraction`.
        ("histogram", "i8"),  # the number of its stored histogram, or 0
        ("sibling_start", "i8"),  # the positions to take out of an inherited histogram
        ("sibling_stop", "i8"),
        ("centre", "f8"),  # by which a numeric response is standardised
        ("scale", "f8"),
    ]
)
OpenNodes = Annotated[np.ndarray, OPEN_NODE, 1]


_MARKED_VARS = 63


@inlined
def is_known_constant(node: Any, var: int) -> bool:
    """Whether a predictor was found to have one value in an open node, or in an ancestor.

    Such a predictor need not be searched again. Deep in a tree, most that have few values are so.
    Only the first 63 predictors are ever marked, as the bits of `constant_vars`.
    """
    return var < _MARKED_VARS and (node.constant_vars >> var) & 1 == 1


@inlined
def mark_constant(node: Any, var: int) -> None:
    """Note that a predictor is constant. If two threads race here, a lost mark costs only time."""
    if var < _MARKED_VARS:
        node.constant_vars |= 1 << var


MIN_ROWS_PER_LEVEL = 10


class LevelRanks(Struct):
    """An order for the levels of some factors, which each of a forest's trees fixes in advance.

    In a node with fewer than MIN_ROWS_PER_LEVEL rows for each level that it has, a free choice of
    subset would fit noise. There, a factor that has ranks is cut only in their order, and is no
    surrogate.
    """

    ranks: Annotated[np.ndarray, np.int32, 2]  # (trees, a run for each such factor, by level code)
    first_rank: Integers  # by predictor: where its run starts, or NONE; empty if none has one


NO_LEVEL_RANKS = LevelRanks(np.empty((0, 0), np.int32), np.empty(0, np.int64))


def _must_follow_ranks(first_rank: np.ndarray, var: int, n_rows: int, n_levels: int) -> bool:
    """Whether a factor, of which a node has so many rows and levels, is bound by `LevelRanks`."""
    has_ranks = len(first_rank) > 0 and first_rank[var] != NONE
    return has_ranks and n_levels > 2 and n_rows < MIN_ROWS_PER_LEVEL * n_levels


must_follow_ranks: Any = inlined(_must_follow_ranks)


class Frontier(Struct):
    """The open nodes, their rows, and a place for the splits that a search finds.

    One object serves every depth of a batch of trees. `nodes` and `candidates` have rows to spare,
    and may be replaced by longer arrays between one depth and the next.
    """

    columns: Columns
    rows: Indexes  # by position
    order: IndexTable  # (sorted predictors, positions of training rows)
    sides: Indexes  # by position: where the latest split sent the row
    nodes: OpenNodes
    # A split for each open node and each predictor that it may use. A search finds `var` filled
    # in, and `improve` 0, which means that there is no split.
    candidates: Annotated[np.ndarray, SPLIT, 2]
    # The levels of the candidates on factors. Each has a run set aside, from its `first_level`.
    candidate_levels: Annotated[np.ndarray, np.int32, 1]

    parms: Sequence[Any]  # by tree
    minbucket: int
    costs: Floats  # by predictor
    # By tree, how many of a node's best candidates will be kept. A search may pass over the rest.
    max_kept: Integers

    workers: Workers
    halt: Flags  # `workers.halt`, for compiled code
    level_ranks: LevelRanks = NO_LEVEL_RANKS
    n_nodes: MutableInt = 0  # how many of `nodes` are in use
    n_rows: MutableInt = 0  # and how many training rows those hold
    histograms: FloatTable = np.empty((0, 0))  # the stored ones, end to end

    @property
    def open_nodes(self) -> np.ndarray:
        """The nodes that are in use."""
        return self.nodes[: self.n_nodes]

    def sorted_rows(self, index: int, var: int) -> np.ndarray:
        """The rows of one open node, in the order of a predictor, with missing values last."""
        node = self.nodes[index]
        variable = self.columns.variables[var]
        positions = slice(node["start"], node["stop"])
        if not variable["bins"]:
            return self.rows.take(self.order[variable["sorted_index"], positions]).astype(np.intp)
        rows = self.rows[positions]
        bins = self.columns.encoded[var].take(rows)
        # numpy sorts the narrowest integers in linear time.
        order = bins.astype(np.min_scalar_type(variable["bins"])).argsort(kind="stable")
        return rows.take(order).astype(np.intp)

    def ranks_to_follow(
        self, index: int, var: int, n_rows: int, n_levels: int
    ) -> np.ndarray | None:
        """The ranks by level code, if an open node may cut a factor only in their order.

        The node has `n_rows` rows with a value of the factor, in `n_levels` of its levels.
        """
        first_rank = self.level_ranks.first_rank
        if not _must_follow_ranks(first_rank, var, n_rows, n_levels):
            return None
        return self.level_ranks.ranks[self.nodes["tree"][index], first_rank[var] :]


class Evaluator(Protocol):
    """How the engine asks a method for the labels and risks of nodes."""

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row of labels and a risk for each open node.

        A node's rows are `rows[start:stop]`, and its parms are `parms[tree]`.
        """


class Searcher(Protocol):
    """How the engine asks a method for the best splits of nodes."""

    def start(self, frontier: Frontier) -> Callable[[], None]:
        """Get ready to search a batch of trees. Each thread starts its own batches.

        The function that it returns is called at each depth. It fills in `frontier.candidates`
        with the best split of each open node on each predictor.
        """


def root_node(n_rows: int) -> np.ndarray:
    """An array of one open node: a root, whose positions are the first `n_rows`."""
    nodes = np.zeros(1, OPEN_NODE)
    nodes["number"] = 1
    nodes["stop"] = n_rows
    return nodes


def reopen_nodes(
    tree: Tree, is_wanted: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> Iterator[np.ndarray]:
    """Some nodes of a finished tree as open nodes, so that a method can be asked about them.

    The three arrays are by node; `starts` and `stops` are its positions, as from
    `Tree.rows_by_node`. It yields an array for each depth, since only those do not overlap.
    """
    depths = tree.depths()
    for depth in np.unique(depths[is_wanted]):
        indexes = np.flatnonzero(is_wanted & (depths == depth))
        nodes = np.zeros(len(indexes), OPEN_NODE)
        nodes["number"] = tree.nodes["number"][indexes]
        nodes["depth"] = depth
        nodes["node"] = indexes
        nodes["start"] = starts[indexes]
        nodes["stop"] = stops[indexes]
        nodes["risk"] = tree.nodes["risk"][indexes]
        yield nodes
