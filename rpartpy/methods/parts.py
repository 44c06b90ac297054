"""The parts of a method that answer for many nodes at once, and how any part says what it is.

A plain function is a complete part. By having these attributes, a part can say more:

    thread_safe     any part      It may run in several threads at once.
    bind            eval, split   `bind(y, wt, parms)` returns the engine's `Evaluator`, and
                                  `bind(y, wt, parms, names)` its `Searcher`. Growing then calls
                                  those, and may use threads.
    takes_positions eval, split   `bind` also gets `positions`, those of the rows in the data.
    follows_refit   eval, split   What `bind` returns reads each tree's own parms, or reads none.
                                  Otherwise it is bound again for the parms that `refit` gives.
    style           eval          A `Style`: what its labels mean.
    relative        split         Its goodness is a share of the node's deviance.
    first_only      error         It reads only the first value of each label.
    reads           error         The only keys of `parms` that it reads.
    at_once         refit         `at_once(y, wt, parms, copies)` returns the parms of several
                                  trees, given how often each holds each row.

An evaluator that refuses a risk which is not finite has `lenient`, another that does not.
Called as R would call it, each class here runs its compiled code on one node. They have slots,
so that `functools.wraps` copies no attribute that would have the engine pass over a wrapper.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from ..base.checks import float_array, require_all, whole_number
from ..engine.frontier import Evaluator, Searcher, root_node
from ..engine.search.scoring import Scoring
from ..engine.search.splitter import CompiledSearcher
from .style import Style

Part = TypeVar("Part", bound=Callable[..., Any])


def thread_safe(function: Part) -> Part:
    """Mark a part that keeps no state, so that fits in several threads need not take turns."""
    vars(function)["thread_safe"] = True
    return function


def one_node(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the open nodes of a level that is one root, of so many rows."""
    return np.arange(size, dtype=np.uint32), root_node(size)


def _read_node(y: Any, wt: Any) -> tuple[Any, np.ndarray]:
    y, wt = y if isinstance(y, pd.Categorical) else float_array("y", y), float_array("wt", wt)
    if not y.ndim or wt.shape != y.shape[:1]:
        raise ValueError(f"wt must have a value for each row of y, {y.shape}; got {wt.shape}")
    return y, wt


@dataclass(frozen=True, slots=True)
class CompiledEval:
    """An `eval`, from a function of `(y, wt, parms)` that returns the engine's evaluator."""

    bind: Callable[[np.ndarray, np.ndarray, Any], Evaluator]
    style: Style | None = None
    follows_refit: bool = False
    thread_safe: bool = True

    def __call__(self, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
        y, wt = _read_node(y, wt)
        evaluate = self.bind(y, wt, parms)
        labels, risks = getattr(evaluate, "lenient", evaluate)(*one_node(len(wt)), [parms])
        return {"label": labels[0] if labels.shape[1] > 1 else labels[0, 0], "deviance": risks[0]}


@dataclass(frozen=True, slots=True)
class CompiledError:
    """An `error`, from a thread-safe function of `(y, each label's first value, parms)`."""

    loss: Callable[[np.ndarray, np.ndarray, Any], np.ndarray]
    reads: tuple[str, ...] | None = None
    thread_safe: ClassVar[bool] = True
    first_only: ClassVar[bool] = True

    def __call__(self, y: Any, label: Any, parms: Any) -> np.ndarray:
        label = np.asarray(label)
        return self.loss(np.asarray(y), label if label.ndim < 2 else label[:, 0], parms)


@dataclass(frozen=True, slots=True)
class CompiledRefit:
    """A `refit`, from a thread-safe function of `(y, wt, parms, copies)` that returns a list."""

    at_once: Callable[[np.ndarray, np.ndarray, Any, np.ndarray], list[Any]]
    thread_safe: ClassVar[bool] = True

    def __call__(self, y: Any, wt: Any, parms: Any) -> Any:
        y, wt = _read_node(y, wt)
        return self.at_once(y, wt, parms, np.ones((1, len(wt)), np.uint8))[0]


@dataclass(frozen=True, slots=True)
class CompiledSplit:
    """A `split`, from a function of `(y, wt, parms)` that returns its `Scoring`."""

    describe: Callable[[np.ndarray, np.ndarray, Any], Scoring]
    relative: bool = False
    follows_refit: bool = False
    thread_safe: bool = True

    def bind(self, y: np.ndarray, wt: np.ndarray, parms: Any, names: Sequence[str]) -> Searcher:
        """The search of these rows. `names` are the predictors', for messages."""
        return CompiledSearcher(self.describe(y, wt, parms), wt)

    def score_node(
        self, scoring: Scoring, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The goodness and direction of a node that holds all of the scoring's rows."""
        return scoring.score_one_node(x, continuous, minbucket)

    def __call__(
        self, y: Any, wt: Any, x: Any, parms: Any, continuous: bool, minbucket: int = 1
    ) -> dict[str, np.ndarray]:
        (y, wt), x = _read_node(y, wt), float_array("x", x)
        if x.shape != wt.shape or not len(x):
            raise ValueError(f"x must have a value for each row of y, {y.shape}; got {x.shape}")
        if not continuous:
            require_all("x", "level codes", x, np.isfinite(x))
        least = max(whole_number("minbucket", minbucket), 1)
        scoring = self.describe(y, wt, parms)
        goodness, direction = self.score_node(scoring, x, bool(continuous), least)
        return {"goodness": goodness, "direction": direction}
