"""How a method describes its statistics and criterion to the compiled search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..frontier import OPEN_NODE, Level
from ..questions import SearchRequest
from ..simd.criterion import STRIDE
from .candidates import Candidates
from .groups import Groups, Scratch, make_groups
from .primaries import gather_rows, score_one_node, search_nodes
from .scan import Scanner, make_scanner
from .subsets import SubsetSettings

_NOTHING = np.empty(0)


@dataclass(frozen=True)
class Scoring:
    """Each row's statistics, and how to read their sums. `SubsetSettings` explains the vectors."""

    stats: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    criterion: Callable[[], int]  # gives its address, compiling it if need be
    noise: np.ndarray
    floor: float = 0.0
    one_hot: bool = False
    full_search_levels: int = 0
    constants: np.ndarray | None = None
    # (rows, open nodes, stats): writes statistics that depend on the node, in place of `stats`.
    restate: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None
    may_fail: bool = False
    is_convex: bool = False  # in the sums on the left, which lets the scan pass over hopeless cuts
    first_label: int = 0  # the address of a function of sums, which then stands for the mean
    response: np.ndarray | None = None

    def score_one_node(
        self, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The goodness and direction that a `split` function gives, for a node of all the rows."""
        rows, open_node = np.arange(len(x), dtype=np.uint32), np.zeros(1, OPEN_NODE)
        open_node["stop"], codes, size = len(x), _NOTHING, len(x)
        stats = self.place(rows, open_node)
        if not continuous:
            codes, stats, size = np.sort(x), stats[np.argsort(x, kind="stable")], len(np.unique(x))
        goodness, direction = np.zeros(size - 1), np.empty(size - continuous, np.intp)
        scratch = Scratch(0 if continuous else size, 0, 0)
        space = self.workspace(minbucket, scratch, np.zeros(1, np.bool_))
        score_one_node(*space, stats, rows, codes, goodness, direction)
        return goodness, direction

    def place(self, rows: np.ndarray, open_nodes: np.ndarray) -> np.ndarray:
        stats = np.empty((len(rows), self.stats.shape[1]))
        (self.restate or partial(gather_rows, self.stats))(rows, open_nodes, stats)
        return stats

    def workspace(
        self, minbucket: int, scratch: Scratch, halt: np.ndarray
    ) -> tuple[Scanner, SubsetSettings, Groups, np.ndarray | None]:
        width, constants = len(self.weights), _NOTHING if self.constants is None else self.constants
        readings = (self.floor, self.noise, self.weights, self.means)
        sides = np.empty(scratch.groups, np.uint8)
        settings = SubsetSettings(
            self.one_hot,
            minbucket,
            self.full_search_levels,
            *readings,
            sides,
            self.first_label,
            np.empty((width, STRIDE)),
            np.empty(STRIDE),
        )
        axes = np.empty((2, width)) if scratch.levels > self.full_search_levels > 0 else None
        return (
            make_scanner(self.criterion(), self.is_convex, constants, width, halt),
            settings,
            make_groups(scratch, width),
            axes,
        )


class CompiledSearcher:
    """Answers the engine's searches through the compiled scan."""

    def __init__(self, scoring: Scoring, weights: np.ndarray, names: Sequence[str]) -> None:
        self.scoring, self.names = scoring, names
        self.weights = _NOTHING if weights.all() else weights
        scoring.criterion()  # Compile now, and not in several threads at once.

    def __call__(self, level: Level, request: SearchRequest, found: Candidates) -> None:
        columns, frontier, open_nodes, size, scratch, workers = level
        stats = self.scoring.place(frontier.rows, open_nodes)
        shares = workers.shares(size * len(columns.x))

        def search(share: int) -> None:
            scanner, settings, groups, axes = scratch.keep(
                share, partial(self.scoring.workspace, request.minbucket, scratch, workers.halt)
            )
            spare, packed = np.empty_like(frontier.rows), np.empty((len(stats), 1))
            search_nodes(
                columns,
                frontier.rows,
                frontier.order,
                open_nodes,
                stats,
                self.weights,
                request.costs,
                request.wanted,
                share,
                shares,
                scanner,
                settings,
                groups,
                axes,
                spare,
                packed,
                np.empty(len(columns.x) + 1),
                found,
            )

        workers.run(search, range(shares))
        if self.scoring.may_fail:
            for index, var in np.argwhere(np.isinf(found.splits["improve"]))[:1]:
                raise ValueError(
                    f"goodness, at node {open_nodes['number'][index]} on {self.names[var]!r}: "
                    "expected a finite number for every split; got NaN, infinity or an exception"
                )
