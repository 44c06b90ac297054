"""Growing a batch of trees, each a level at a time.

One kernel, in `steps`, does the work. It returns here for whatever only Python can do: to ask a
method that is not compiled, to share a large step among threads, to enlarge arrays, and now and
then to take Ctrl-C and show progress. So tracebacks from a user's method need nothing special.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._jit.calls import NO_CALL
from .._jit.indexes import SLACK
from .columns import Columns
from .evaluation import CompiledEvaluator
from .frontier import OPEN_NODE, Frontier, Level
from .growth import TREE, Growth, Rules, Share
from .planting import LEAST_SPARE, count_rows
from .questions import Evaluator, Searcher, SearchRequest
from .room import NEEDS, enlarge, first_open_nodes, first_pool, make_store
from .search.candidates import Candidates
from .search.mimicry import share_mimicry, start_mimicry
from .search.scoring import CompiledSearcher
from .steps import CLOSE, DONE, ENLARGE, EVALUATE, OPEN, PLANT, SEARCH, advance
from .tree import NONE, SPLIT, Tree
from .workers import Workers

_MOST_TABLED_BINS = 1 << 12
_CELLS_IN_A_STINT = 1 << 23
_CELLS_WORTH_LEADING = 1 << 16
_NOTHING, _NO_SEEDS = np.empty(0), np.empty(0, np.int64)


class Limits(Protocol):
    """The controls that the engine obeys."""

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
    """What all the trees of a fit share. The engine asks a method these two things only."""

    columns: Columns
    weights: np.ndarray  # by row; empty if all are 1
    costs: np.ndarray
    limits: Limits
    evaluate: Evaluator
    search: Searcher

    @property
    def is_compiled(self) -> bool:
        """Whether the method can answer without Python."""
        is_searched = isinstance(self.search, CompiledSearcher) and self.search.needs_no_python
        return is_searched and isinstance(self.evaluate, CompiledEvaluator)


class Batch(NamedTuple):
    """Trees for one thread to grow. The first four fields, and `seeds`, have an entry for each.

    A detailed tree gets competitors and all its surrogates. Any other only has to route the rows
    that it does not hold, its held-out rows, and gets surrogates only where a row needs them.
    Detailed trees come first.
    """

    copies: np.ndarray  # (trees, rows): how often the tree holds each row
    scales: np.ndarray  # the risk that cp is a share of, or NaN for that of the tree's own root
    is_detailed: np.ndarray
    parms: Sequence[Any]
    mtry: int | None = None  # how many predictors each node draws; None for all of them
    seeds: np.ndarray = _NO_SEEDS  # of the tree's draws
    # In cross-validation, the one cp at or above which the folds' trees will be pruned. They need
    # grow no split that could not survive it. All of a fit's batches share the array, and the
    # detailed tree raises its value on finishing, since its table says where folds are judged.
    least_cp: np.ndarray = _NOTHING
    stops_at_pure: bool = False  # a node of no risk is a leaf, even under a negative cp


class GrownBatch(NamedTuple):
    """A grown batch. The roots are in the order of their trees, and children follow parents."""

    tree: Tree
    is_split: np.ndarray  # False also where complexity has cut a split away
    held_rows: np.ndarray  # tree by tree
    held_nodes: np.ndarray  # where each of those ended


def grow(
    problem: Problem, batch: Batch, workers: Workers, report: Callable[[int], None]
) -> GrownBatch:
    """Grow a batch of trees. `report` is told of rows as they reach their leaves."""
    growth = _start(problem, batch, workers)
    _take_steps(problem, growth, report)
    store = growth.store
    if growth.unsound_node != NONE:
        number, risk = store.nodes[["number", "risk"]][growth.unsound_node].tolist()
        rule = "a deviance that is finite and not negative"
        raise ValueError(f"eval, at node {number}: expected {rule}; got {risk}")
    nodes = slice(store.node_count)
    splits, levels = store.splits[: store.split_count], store.levels[: store.level_count]
    tree = Tree(store.nodes[nodes], store.labels[nodes], splits, levels)
    return GrownBatch(tree, store.is_split[nodes], store.held_rows, store.held_nodes)


def _start(problem: Problem, batch: Batch, workers: Workers) -> Growth:
    """Trees grow one at a time, in the cache, unless there is Python's overhead to share."""
    columns, limits, count = problem.columns, problem.limits, len(batch.copies)
    (predictors, rows), copies = columns.x.shape, np.ascontiguousarray(batch.copies)
    abreast = 1 if problem.is_compiled else count
    leads = len(batch.least_cp) and batch.is_detailed[0] and columns.x.size >= _CELLS_WORTH_LEADING
    size, held, all_held = count_rows(copies, batch.is_detailed)

    def table(name: str, height: int, width: int) -> np.ndarray:
        return workers.buffer(name, height * width, np.uint32).reshape(height, width)

    most_rows, sorted_count = abreast * (size + held) + 2 * SLACK, len(columns.sorted_vars)
    positions = table("positions", 3, most_rows)
    order = table("order", sorted_count, abreast * size + SLACK)
    frontier = Frontier(positions[0], order, positions[1], positions[2])
    drawn = min(batch.mtry or predictors, predictors)
    room, evaluate = first_open_nodes(abreast, drawn), problem.evaluate
    call, width = NO_CALL, 0
    if isinstance(evaluate, CompiledEvaluator):
        call, width = evaluate.call_for(batch.parms), evaluate.width
    wanted = np.where(batch.is_detailed, 1 + min(limits.maxcompete, drawn - 1), 1)
    rules = Rules(
        copies,
        batch.scales,
        batch.is_detailed,
        batch.seeds.astype(np.int64, copy=False),
        batch.least_cp,
        batch.stops_at_pure,
        problem.weights,
        limits.cp,
        min(limits.minsplit, most_rows),
        limits.maxdepth,
        min(limits.maxsurrogate, drawn - 1),
        limits.usesurrogate,
    )
    return Growth(
        rules,
        make_store(abreast, width, columns.factor_bins, all_held),
        Level(columns, frontier, workers, workers.halt, np.empty(room, OPEN_NODE), {}),
        SearchRequest(batch.parms, min(max(limits.minbucket, 1), most_rows), problem.costs, wanted),
        Candidates(np.empty((room, drawn), SPLIT), first_pool(columns.factor_bins)),
        trees=np.empty(count, TREE),
        children=np.empty(2 * room, OPEN_NODE),
        risks=np.empty(room),
        needs=np.empty(NEEDS, np.int64),
        firsts=table("firsts", abreast if sorted_count else 1, rows + 1),
        ends=table("ends", abreast if held else 0, rows),
        is_taken=np.zeros(predictors, np.bool_),
        sides_of_bins=np.empty(_MOST_TABLED_BINS, np.uint8),
        abreast=abreast,
        first_abreast=1 if leads else abreast,
        stint=0 if workers.threads else _CELLS_IN_A_STINT,
        evaluate=call,
    )


def _take_steps(problem: Problem, growth: Growth, report: Callable[[int], None]) -> None:
    level, request, found, search = growth.level, growth.request, growth.found, problem.search
    workers, frontier, shares, reported = level.workers, level.frontier, list[Share](), 0
    mimicry = start_mimicry(level, found, problem.weights, problem.limits.surrogatestyle)
    mimicked = found.splits.shape[1] if growth.rules.maxsurrogate else 0
    predictors = {PLANT: len(frontier.order), OPEN: len(frontier.order), CLOSE: mimicked}

    def connect_search() -> None:
        """Workers that have threads leave it to Python, which shares it out."""
        if isinstance(search, CompiledSearcher) and search.needs_no_python and not workers.threads:
            growth.search = search.call_for(level, request, found)

    connect_search()
    while (step := growth.step) != DONE:
        if step == ENLARGE:
            enlarge(growth, mimicry)
            connect_search()
        elif step == EVALUATE and not growth.evaluate.function:
            _ask_for_labels(problem.evaluate, growth)
        elif step == SEARCH and not growth.search.function:
            search(level, request, found)
        else:
            size = len(frontier.rows) if step == PLANT else level.size
            count = workers.shares(size * predictors.get(step, 0))
            while len(shares) < count:
                spare = workers.buffer(
                    f"spare {len(shares)}", len(frontier.rows) + LEAST_SPARE, np.uint32
                )
                shares.append(Share(growth, spare, share_mimicry(mimicry)))
            workers.share(advance, shares, count)
            report(growth.settled_rows - reported)
            reported = growth.settled_rows
            continue
        growth.step = step + 1
    level.scratch.clear()  # It refers back to the level, and would wait for the collector.


def _ask_for_labels(evaluate: Evaluator, growth: Growth) -> None:
    store, count = growth.store, growth.child_count
    rows, parms = growth.level.frontier.rows, growth.request.parms
    labels, growth.risks[:count] = evaluate(rows, growth.children[:count], parms)
    if store.node_count == count:  # Only now is it known how many values a label has.
        store.labels = np.empty((len(store.nodes), labels.shape[1]))
    store.labels[store.node_count - count : store.node_count] = labels
