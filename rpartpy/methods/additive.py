"""Methods that run compiled, because all they need of a node is sums over its rows.

Each part answers the engine for a whole level of nodes. Called as R would call it, it runs that
same code on one node.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..checks import brief, float_array, require_all, whole_number
from ..engine.candidates import Candidates
from ..engine.frontier import BUD, Level
from ..engine.groups import Groups, Room, make_groups
from ..engine.grower import Aim, Evaluator
from ..engine.scan import Scanner, make_scanner
from .search import gather_rows, score_one_node, search_buds
from .subsets import MOST_LEVELS_TRIED_IN_FULL, Rules
from .user_criterion import UserCriterion

ROUNDING = 1e-12
"""A gain of at most this share of a node's scale is rounding error."""

_NOTHING = np.empty(0)


def _one_node(y: Any, wt: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    y, wt = float_array("y", y), float_array("wt", wt)
    if not y.ndim or wt.shape != y.shape[:1]:
        raise ValueError(f"wt must have a value for each row of y, {y.shape}; got {wt.shape}")
    bud = np.zeros(1, BUD)
    bud["stop"] = len(y)
    return y, wt, np.arange(len(y), dtype=np.uint32), bud


@dataclass(frozen=True)
class CompiledEval:
    """An `eval`, from a function of `(y, wt, parms)` that returns the engine's evaluator."""

    bind: Callable[[np.ndarray, np.ndarray, Any], Evaluator]

    def __call__(self, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
        y, wt, rows, bud = _one_node(y, wt)
        labels, risks = self.bind(y, wt, parms)(rows, bud, [parms])
        return {"label": labels[0] if labels.shape[1] > 1 else labels[0, 0], "deviance": risks[0]}


@dataclass(frozen=True)
class CompiledError:
    """An `error` that is safe in threads, and reads only the first value of each label."""

    loss: Callable[[np.ndarray, np.ndarray, Any], np.ndarray]

    def __call__(self, y: Any, label: Any, parms: Any) -> np.ndarray:
        label = np.asarray(label)
        return self.loss(np.asarray(y), label if label.ndim < 2 else label[:, 0], parms)


@dataclass(frozen=True)
class Scoring:
    """Each row's statistics, and how to read their sums. `Rules` explains the vectors."""

    stats: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    criterion: Callable[[], int]  # gives its address, compiling it if need be
    noise: np.ndarray
    floor: float = 0.0
    one_hot: bool = False
    full_search_levels: int = 0
    constants: np.ndarray | None = None
    # (rows, buds, stats): writes statistics that depend on the node, in place of `stats`.
    restate: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None
    may_fail: bool = False
    is_convex: bool = False  # in the sums on the left, which lets the scan pass over hopeless cuts

    def place(self, rows: np.ndarray, buds: np.ndarray) -> np.ndarray:
        stats = np.empty((len(rows), self.stats.shape[1]))
        (self.restate or partial(gather_rows, self.stats))(rows, buds, stats)
        return stats

    def workspace(
        self, minbucket: int, room: Room, halt: np.ndarray
    ) -> tuple[Scanner, Rules, Groups, np.ndarray | None]:
        width, constants = len(self.weights), _NOTHING if self.constants is None else self.constants
        readings = (self.floor, self.noise, self.weights, self.means)
        sides = np.empty(room.groups, np.uint8)
        rules = Rules(self.one_hot, minbucket, self.full_search_levels, *readings, sides)
        axes = np.empty((2, width)) if room.levels > self.full_search_levels > 0 else None
        return (
            make_scanner(self.criterion(), self.is_convex, constants, width, halt),
            rules,
            make_groups(room, width),
            axes,
        )


@dataclass(frozen=True)
class AdditiveSplit:
    """A `split`, from a function of `(y, wt, parms)` that returns its `Scoring`."""

    describe: Callable[[np.ndarray, np.ndarray, Any], Scoring]

    def __call__(
        self, y: Any, wt: Any, x: Any, parms: Any, continuous: bool, minbucket: int = 1
    ) -> dict[str, np.ndarray]:
        y, wt, rows, bud = _one_node(y, wt)
        x = float_array("x", x)
        if x.shape != wt.shape or not len(x):
            raise ValueError(f"x must have a value for each row of y, {y.shape}; got {x.shape}")
        scoring, codes, size = self.describe(y, wt, parms), _NOTHING, len(x)
        stats = scoring.place(rows, bud)
        if not continuous:
            require_all("x", "level codes", x, np.isfinite(x))
            codes, stats, size = np.sort(x), stats[np.argsort(x, kind="stable")], len(np.unique(x))
        goodness, direction = np.zeros(size - 1), np.empty(size - bool(continuous), np.intp)
        least = max(whole_number("minbucket", minbucket), 1)
        space = scoring.workspace(
            least, Room(0 if continuous else size, 0, 0), np.zeros(1, np.bool_)
        )
        score_one_node(*space, stats, rows, codes, goodness, direction)
        return {"goodness": goodness, "direction": direction}

    @property
    def has_users_stats(self) -> bool:
        return isinstance(self.describe, _Rescored) and self.describe.stats is not None

    def with_criterion(self, goodness: Callable[..., float], stats: Any) -> "AdditiveSplit":
        base = self.describe.base if isinstance(self.describe, _Rescored) else self.describe
        return AdditiveSplit(_Rescored(base, UserCriterion(goodness), stats))


class CompiledSearcher:
    """Answers the engine's searches through the compiled scan."""

    def __init__(self, scoring: Scoring, weights: np.ndarray, names: Sequence[str]) -> None:
        self.scoring, self.names = scoring, names
        self.weights = _NOTHING if weights.all() else weights
        scoring.criterion()  # Compile now, and not in several threads at once.

    def __call__(self, level: Level, aim: Aim, found: Candidates) -> None:
        columns, frontier, buds, size, room, workers = level
        stats = self.scoring.place(frontier.rows, buds)
        shares = workers.shares(size * len(columns.x))

        def search(share: int) -> None:
            scanner, rules, groups, axes = room.keep(
                share, partial(self.scoring.workspace, aim.minbucket, room, workers.halt)
            )
            spare, packed = np.empty_like(frontier.rows), np.empty((len(stats), 1))
            search_buds(
                columns,
                frontier.rows,
                frontier.order,
                buds,
                stats,
                self.weights,
                aim.costs,
                aim.wanted,
                share,
                shares,
                scanner,
                rules,
                groups,
                axes,
                spare,
                packed,
                np.empty(len(columns.x) + 1),
                found,
            )

        workers.run(search, range(shares))
        if self.scoring.may_fail:
            for bud, var in np.argwhere(np.isinf(found.splits["improve"]))[:1]:
                raise ValueError(
                    f"goodness, at node {level.buds['number'][bud]} on {self.names[var]!r}: "
                    "expected a finite number for every split; got NaN, infinity or an exception"
                )


@dataclass(frozen=True)
class _Rescored:
    """A built-in method's statistics, or a user's, under a user's criterion."""

    base: Callable[[np.ndarray, np.ndarray, Any], Scoring]
    criterion: UserCriterion
    stats: Callable[..., Any] | None

    def __call__(self, y: np.ndarray, wt: np.ndarray, parms: Any) -> Scoring:
        scoring = self.base(y, wt, parms)
        if self.stats is not None:
            scoring = _with_stats(scoring, self.stats(y.copy(), wt.copy()), wt)
        stats, width = scoring.stats, len(scoring.weights) - 2 * (self.stats is not None)
        if scoring.one_hot:
            total = np.bincount(stats[:, 0].astype(np.intp), stats[:, 1], width)
        else:
            total = stats[:, :width].sum(axis=0)
        address = self.criterion.compile(total, scoring.one_hot)
        return replace(
            scoring,
            criterion=lambda: address,
            noise=np.zeros_like(scoring.weights),
            floor=0.0,
            full_search_levels=MOST_LEVELS_TRIED_IN_FULL,
            restate=None,
            may_fail=True,
            is_convex=False,
        )


def _with_stats(base: Scoring, given: Any, wt: np.ndarray) -> Scoring:
    """The user's statistics, followed by the two that tell which side is left."""
    stats = float_array("the result of stats", given)
    if stats.ndim not in (1, 2) or len(stats) != len(wt) or not stats.size:
        rule = f"a row of statistics for each of the {len(wt)} rows"
        raise ValueError(f"stats: expected {rule}; got shape {brief(stats.shape)}")
    require_all("the result of stats", "finite", stats, np.isfinite(stats))
    readers = np.column_stack([base.weights, base.means])
    if base.one_hot:
        readings = readers[base.stats[:, 0].astype(np.intp)] * base.stats[:, 1:]
    else:
        readings = base.stats @ readers
    table = np.ascontiguousarray(np.column_stack([stats, readings]) * (wt > 0)[:, None])
    weights, means = np.eye(2, table.shape[1], table.shape[1] - 2)
    return replace(base, stats=table, weights=weights, means=means, one_hot=False)
