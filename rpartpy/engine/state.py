"""What the grower is given, and the arrays of a batch of trees while it grows.

Kernels cannot allocate. So `start_growth` makes the arrays, with room to spare, and `reserve`
lengthens them before any depth that could fill them.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np

from .._jit.compilation import inlined, kernel
from .._jit.simd.indexes import SLACK
from .._jit.structs import Bytes, Flags, Floats, Indexes, IndexTable, Integers, MutableInt, Struct
from .columns import Columns
from .frontier import (
    NO_LEVEL_RANKS,
    OPEN_NODE,
    Evaluator,
    Frontier,
    LevelRanks,
    OpenNodes,
    Searcher,
)
from .selection import SignificanceTest
from .tree import NODE, NONE, SPLIT
from .workers import Workers

# Most default fits need no more than these, and memory costs nothing until it is used.
_INITIAL_NODES = 1 << 10
_INITIAL_CANDIDATES = 1 << 11
_MAX_TABLED_BINS = 1 << 12
MIN_SCRATCH = 512


class Limits(Protocol):
    """The settings of `rpart_control` that the engine obeys."""

    @property
    def minsplit(self) -> int: ...
    @property
    def minbucket(self) -> int: ...
    @property
    def cp(self) -> float: ...
    @property
    def maxcompete(self) -> int: ...
    @property
    def maxsurrogate(self) -> int: ...
    @property
    def usesurrogate(self) -> int: ...
    @property
    def surrogatestyle(self) -> int: ...
    @property
    def maxdepth(self) -> int: ...


class Problem(NamedTuple):
    """What all the trees of a fit share."""

    columns: Columns
    weights: np.ndarray  # by row; empty if all are 1
    costs: np.ndarray  # by predictor
    limits: Limits
    evaluate: Evaluator
    searcher: Searcher
    is_likelihood: bool = False  # Risks are known only up to a constant for each row.
    test: SignificanceTest | None = None  # It chooses the predictor that each node may split on.


class Batch(NamedTuple):
    """Trees that grow into one set of arrays. The first four fields, and `seeds`, are by tree.

    A tree is either a fold's, or full: a fit's own, or a forest's. A full tree has competitors
    and surrogates. A fold's only has to route the rows that it does not hold, its held-out rows,
    and gets surrogates only where a row needs them. Full trees come first.
    """

    copies: np.ndarray  # (trees, rows): how often the tree holds each row
    scales: np.ndarray  # what cp is a share of, or NaN for the `scale_of` the tree's own root
    is_full: np.ndarray
    parms: Sequence[Any]
    mtry: int | None = None  # how many predictors each node draws; None for all of them
    seeds: np.ndarray = np.empty(0, np.int64)  # of those draws
    # In cross-validation, an array of one value: the lowest cp at which the folds will be scored.
    # All of a fit's batches share it, and the full tree raises it once its cp table is known.
    lowest_cp: np.ndarray = np.empty(0)

    # The rest are for forests.
    stops_at_pure: bool = False  # A node of no risk is a leaf, even under a negative cp.
    has_maxdepth: bool = True  # If not, `Limits.maxdepth` is ignored.
    min_rows_for_surrogates: int = 0  # A smaller node gets them only if one of its rows needs them.
    level_ranks: LevelRanks = NO_LEVEL_RANKS


class Rules(Struct):
    """The fields of `Problem`, `Limits` and `Batch` that kernels read."""

    weights: Floats
    copies: Annotated[np.ndarray, np.uint8, 2]
    scales: Floats
    is_full: Flags
    seeds: Integers
    lowest_cp: Floats
    stops_at_pure: bool
    is_likelihood: bool
    min_rows_for_surrogates: int
    cp: float
    minsplit: int
    maxdepth: int
    maxsurrogate: int
    usesurrogate: int


# What is worked out about a tree.
TREE_NOTE = np.dtype(
    [
        ("alpha", "f8"),  # cp, in units of risk
        ("min_improve", "f8"),  # A split must improve by more than this, which the root sets.
    ]
)

# What is worked out about a node on the way, and is no part of the finished tree.
NODE_NOTE = np.dtype(
    [
        ("tree", "i4"),
        # For `stopping._stop_folds_early`:
        ("outlook", "i4"),
        ("surplus", "f8"),
        # For `complexity._assign_complexities`:
        ("bound", "f8"),
        ("subtree_risk", "f8"),
        ("subtree_splits", "i4"),
        ("n_visits", "i4"),
    ]
)


class Store(Struct):
    """The trees so far, in the arrays of a `Tree`. Nodes are in the order that they were made."""

    nodes: Annotated[np.ndarray, NODE, 1]
    notes: Annotated[np.ndarray, NODE_NOTE, 1]  # by node
    is_split: Flags  # by node, once its tree is pruned
    splits: Annotated[np.ndarray, SPLIT, 1]
    levels: Annotated[np.ndarray, np.int32, 1]
    held_rows: Integers  # tree by tree
    held_nodes: Integers  # the node that each of those has reached
    # How much of each is in use.
    n_nodes: MutableInt = 0
    n_splits: MutableInt = 0
    n_levels: MutableInt = 0


@inlined
def add_node(store: Store, parent: int) -> int:
    """Append a leaf, whose other fields are zero. Returns its index."""
    index = store.n_nodes
    store.n_nodes += 1
    store.nodes[index : index + 1] = 0
    store.notes[index : index + 1] = 0
    node = store.nodes[index]
    node.parent = parent
    node.left = node.right = NONE
    return index


class Growth(Struct):
    """All that the kernels read and write while a batch grows."""

    rules: Rules
    store: Store
    frontier: Frontier
    trees: Annotated[np.ndarray, TREE_NOTE, 1]
    # The nodes that were made last, and await their labels: roots, or pairs of children.
    new_nodes: OpenNodes

    # (trees, rows): for a training row, the position of its first copy in the root. The next
    # column has the position after its last copy.
    root_positions: IndexTable
    held_indexes: IndexTable  # (trees, rows): for a held-out row, its index in `store.held_rows`
    new_positions: Indexes  # by position: where the latest split moved the row
    scratch: Indexes  # as long as the frontier
    is_drawn: Flags  # scratch, by predictor
    sides_of_bins: Bytes  # scratch

    n_new: MutableInt = 0  # how many of `new_nodes` are in use


def start_growth(problem: Problem, batch: Batch, workers: Workers) -> Growth:
    """Make the arrays for a batch."""
    columns = problem.columns
    limits = problem.limits
    n_vars, n_rows = columns.x.shape
    n_sorted = len(columns.sorted_vars)
    n_candidates = min(batch.mtry or n_vars, n_vars)
    copies = np.ascontiguousarray(batch.copies)
    n_trees = len(copies)
    n_training, n_held = _count_rows(copies, batch.is_full)
    n_positions = n_training + n_held + 2 * SLACK
    n_open = max(2 * n_trees, _INITIAL_CANDIDATES // n_candidates)
    n_nodes = n_trees + _INITIAL_NODES
    n_levels = 16 * _INITIAL_NODES if columns.n_factor_bins else 0

    rows, sides, new_positions = np.empty((3, n_positions), np.uint32)

    rules = Rules(
        weights=problem.weights,
        copies=copies,
        scales=batch.scales,
        is_full=batch.is_full,
        seeds=batch.seeds.astype(np.int64, copy=False),
        # Folds stop early by a bound on what a split can gain, and a likelihood has none.
        lowest_cp=np.empty(0) if problem.is_likelihood else batch.lowest_cp,
        is_likelihood=problem.is_likelihood,
        stops_at_pure=batch.stops_at_pure,
        min_rows_for_surrogates=batch.min_rows_for_surrogates,
        cp=limits.cp,
        minsplit=min(limits.minsplit, n_positions),
        maxdepth=limits.maxdepth if batch.has_maxdepth else n_positions,
        maxsurrogate=min(limits.maxsurrogate, n_candidates - 1),
        usesurrogate=limits.usesurrogate,
    )
    store = Store(
        nodes=np.empty(n_nodes, NODE),
        notes=np.empty(n_nodes, NODE_NOTE),
        is_split=np.empty(n_nodes, np.bool_),
        splits=np.empty(2 * _INITIAL_NODES, SPLIT),
        levels=np.empty(n_levels, np.int32),
        held_rows=np.empty(n_held, np.int64),
        held_nodes=np.empty(n_held, np.int64),
    )
    frontier = Frontier(
        columns=columns,
        rows=rows,
        order=np.empty((n_sorted, n_training + SLACK), np.uint32),
        sides=sides,
        nodes=np.empty(n_open, OPEN_NODE),
        candidates=np.empty((n_open, n_candidates), SPLIT),
        candidate_levels=np.empty(n_levels, np.int32),
        parms=batch.parms,
        minbucket=min(max(limits.minbucket, 1), n_positions),
        costs=problem.costs,
        max_kept=np.where(batch.is_full, min(1 + limits.maxcompete, n_candidates), 1),
        level_ranks=batch.level_ranks,
        workers=workers,
        halt=workers.halt,
    )
    return Growth(
        rules=rules,
        store=store,
        frontier=frontier,
        trees=np.zeros(n_trees, TREE_NOTE),
        new_nodes=np.empty(2 * n_open, OPEN_NODE),
        root_positions=np.empty((n_trees if n_sorted else 1, n_rows + 1), np.uint32),
        held_indexes=np.empty((n_trees if n_held else 0, n_rows), np.uint32),
        new_positions=new_positions,
        scratch=np.empty(n_positions + MIN_SCRATCH, np.uint32),
        is_drawn=np.zeros(n_vars, np.bool_),
        sides_of_bins=np.empty(_MAX_TABLED_BINS, np.uint8),
    )


@kernel
def _count_rows(copies: np.ndarray, is_full: np.ndarray) -> tuple[int, int]:
    """How many training rows the trees have between them, and how many held-out rows."""
    n_training = 0
    n_held = 0
    for tree in range(len(copies)):
        n_absent = 0
        for row in range(copies.shape[1]):
            n_training += copies[tree, row]
            n_absent += copies[tree, row] == 0
        if not is_full[tree]:
            n_held += n_absent
    return n_training, n_held


def reserve(growth: Growth) -> None:
    """Lengthen any array that could overflow if all the new nodes were split."""
    store = growth.store
    frontier = growth.frontier
    columns = frontier.columns
    n_new = growth.n_new
    if n_new > len(frontier.nodes):
        frontier.nodes = np.empty(4 * n_new, OPEN_NODE)
        frontier.candidates = np.empty((4 * n_new, frontier.candidates.shape[1]), SPLIT)
        growth.new_nodes = _lengthened(growth.new_nodes, n_new, 8 * n_new)

    n_nodes = store.n_nodes + 2 * n_new
    if n_nodes > len(store.nodes):
        store.nodes = _lengthened(store.nodes, store.n_nodes, 2 * n_nodes)
        store.notes = _lengthened(store.notes, store.n_nodes, 2 * n_nodes)
        store.is_split = _lengthened(store.is_split, store.n_nodes, 2 * n_nodes)

    splits_per_node = frontier.max_kept.item(0) + growth.rules.maxsurrogate
    n_splits = store.n_splits + n_new * splits_per_node
    if n_splits > len(store.splits):
        store.splits = _lengthened(store.splits, store.n_splits, 2 * n_splits)

    if not columns.n_factor_bins:
        return
    # A split lists no more levels than its factor has, or than its node has rows.
    levels_per_var = min(n_new * (columns.max_levels + 1), frontier.n_rows)
    n_searched = min(n_new * columns.n_factor_bins, frontier.candidates.shape[1] * levels_per_var)
    if n_searched > len(frontier.candidate_levels):
        frontier.candidate_levels = np.empty(4 * n_searched, np.int32)
    # A factor can give a node both a competitor and a surrogate.
    n_levels = store.n_levels + min(2 * n_searched, splits_per_node * levels_per_var)
    if n_levels > len(store.levels):
        store.levels = _lengthened(store.levels, store.n_levels, 2 * n_levels)


def _lengthened(array: np.ndarray, n_used: int, length: int) -> np.ndarray:
    """A longer array, which starts with the first `n_used` entries of this one."""
    longer = np.empty(length, array.dtype)
    # As bytes, since numpy would copy each field of each record separately.
    longer[:n_used].view(np.uint8)[:] = array[:n_used].view(np.uint8)
    return longer
