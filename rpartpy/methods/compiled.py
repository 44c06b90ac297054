"""Methods that run compiled, because all they need of a node is sums over its rows.

Each part answers the engine for a whole level of nodes. Called as R would call it, it runs that
same code on one node.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.checks import brief, float_array, require_all, whole_number
from ..engine.frontier import OPEN_NODE
from ..engine.questions import Evaluator
from ..engine.search.groups import Scratch
from ..engine.search.primaries import score_one_node
from ..engine.search.scoring import Scoring
from ..engine.search.subsets import MOST_LEVELS_TRIED_IN_FULL
from ..engine.simd.tracing import UserCriterion

ROUNDING = 1e-12
"""A gain of at most this share of a node's scale is rounding error."""

_NOTHING = np.empty(0)


def _one_node(y: Any, wt: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    y, wt = float_array("y", y), float_array("wt", wt)
    if not y.ndim or wt.shape != y.shape[:1]:
        raise ValueError(f"wt must have a value for each row of y, {y.shape}; got {wt.shape}")
    open_node = np.zeros(1, OPEN_NODE)
    open_node["stop"] = len(y)
    return y, wt, np.arange(len(y), dtype=np.uint32), open_node


@dataclass(frozen=True)
class CompiledEval:
    """An `eval`, from a function of `(y, wt, parms)` that returns the engine's evaluator."""

    bind: Callable[[np.ndarray, np.ndarray, Any], Evaluator]

    def __call__(self, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
        y, wt, rows, open_node = _one_node(y, wt)
        labels, risks = self.bind(y, wt, parms)(rows, open_node, [parms])
        return {"label": labels[0] if labels.shape[1] > 1 else labels[0, 0], "deviance": risks[0]}


@dataclass(frozen=True)
class CompiledError:
    """An `error` that is safe in threads, and reads only the first value of each label."""

    loss: Callable[[np.ndarray, np.ndarray, Any], np.ndarray]

    def __call__(self, y: Any, label: Any, parms: Any) -> np.ndarray:
        label = np.asarray(label)
        return self.loss(np.asarray(y), label if label.ndim < 2 else label[:, 0], parms)


@dataclass(frozen=True)
class AdditiveSplit:
    """A `split`, from a function of `(y, wt, parms)` that returns its `Scoring`."""

    describe: Callable[[np.ndarray, np.ndarray, Any], Scoring]

    def __call__(
        self, y: Any, wt: Any, x: Any, parms: Any, continuous: bool, minbucket: int = 1
    ) -> dict[str, np.ndarray]:
        y, wt, rows, open_node = _one_node(y, wt)
        x = float_array("x", x)
        if x.shape != wt.shape or not len(x):
            raise ValueError(f"x must have a value for each row of y, {y.shape}; got {x.shape}")
        scoring, codes, size = self.describe(y, wt, parms), _NOTHING, len(x)
        stats = scoring.place(rows, open_node)
        if not continuous:
            require_all("x", "level codes", x, np.isfinite(x))
            codes, stats, size = np.sort(x), stats[np.argsort(x, kind="stable")], len(np.unique(x))
        goodness, direction = np.zeros(size - 1), np.empty(size - bool(continuous), np.intp)
        least = max(whole_number("minbucket", minbucket), 1)
        space = scoring.workspace(
            least, Scratch(0 if continuous else size, 0, 0), np.zeros(1, np.bool_)
        )
        score_one_node(*space, stats, rows, codes, goodness, direction)
        return {"goodness": goodness, "direction": direction}

    @property
    def has_users_stats(self) -> bool:
        return isinstance(self.describe, _Rescored) and self.describe.stats is not None

    def with_criterion(self, goodness: Callable[..., float], stats: Any) -> "AdditiveSplit":
        base = self.describe.base if isinstance(self.describe, _Rescored) else self.describe
        return AdditiveSplit(_Rescored(base, UserCriterion(goodness), stats))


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
