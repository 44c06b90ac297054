"""The parts of a method that answer for many nodes at once, and how any part says what it is.

A plain function is a complete part. By having these attributes, a part can say more:

    thread_safe     any part      It may run in several threads at once.
    bind            eval, split   `bind(y, wt, parms)` returns the engine's `Evaluator`, and
                                  `bind(y, wt, parms, names)` its `Searcher`. Growing then calls
                                  those, and may use threads.
    follows_refit   eval, split   What `bind` returns reads each tree's own parms, or reads none.
                                  Otherwise it is bound again for the parms that `refit` gives.
    style           eval          A `Style`: what its labels mean.
    relative        split         Its goodness is a share of the node's deviance.
    first_only      error         It reads only the first value of each label.

Called as R would call it, each class here runs its compiled code on one node.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from ..base.checks import float_array, require_all, whole_number
from ..engine.frontier import OPEN_NODE
from ..engine.questions import Evaluator, Searcher
from ..engine.search.groups import Scratch
from ..engine.search.primaries import score_one_node
from ..engine.search.scoring import CompiledSearcher, Scoring
from .style import Style

Part = TypeVar("Part", bound=Callable[..., Any])

_NOTHING = np.empty(0)


def thread_safe(function: Part) -> Part:
    """Mark a part that keeps no state, so that fits in several threads need not take turns."""
    vars(function)["thread_safe"] = True
    return function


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
    style: Style | None = None
    follows_refit: bool = False
    thread_safe: bool = True

    def __call__(self, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
        y, wt, rows, open_node = _one_node(y, wt)
        labels, risks = self.bind(y, wt, parms)(rows, open_node, [parms])
        return {"label": labels[0] if labels.shape[1] > 1 else labels[0, 0], "deviance": risks[0]}


@dataclass(frozen=True)
class CompiledError:
    """An `error`, from a thread-safe function of `(y, each label's first value, parms)`."""

    loss: Callable[[np.ndarray, np.ndarray, Any], np.ndarray]
    thread_safe: ClassVar[bool] = True
    first_only: ClassVar[bool] = True

    def __call__(self, y: Any, label: Any, parms: Any) -> np.ndarray:
        label = np.asarray(label)
        return self.loss(np.asarray(y), label if label.ndim < 2 else label[:, 0], parms)


@dataclass(frozen=True)
class CompiledSplit:
    """A `split`, from a function of `(y, wt, parms)` that returns its `Scoring`."""

    describe: Callable[[np.ndarray, np.ndarray, Any], Scoring]
    relative: bool = False
    follows_refit: bool = False
    thread_safe: bool = True

    def bind(self, y: np.ndarray, wt: np.ndarray, parms: Any, names: Sequence[str]) -> Searcher:
        """The search of these rows. `names` are the predictors', for messages."""
        return CompiledSearcher(self.describe(y, wt, parms), wt, names)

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
