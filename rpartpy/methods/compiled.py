"""Parts that answer for many nodes at once, in compiled code.

Each can also be called on one node, with R's arguments. That is how users mix the parts of
different methods, or wrap them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import float_array, require_all, whole_number
from ..engine.frontier import Evaluator, Searcher, root_node
from ..engine.search.scoring import Scoring
from ..engine.search.splitter import CompiledSearcher
from ..engine.selection import RowScorer
from .parts import Error, Eval, FitData, Refit, Scores, Split
from .styles import Style, first_column

Describe = Callable[[Any, np.ndarray, Any], Scoring]
"""A function of `(y, wt, parms)` that gives each row's statistics and the criterion."""

_MOST_LEVELS_FOR_SUBSETS = 16


def one_node(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and the open nodes that stand for a single node of `n_rows` rows."""
    return np.arange(n_rows, dtype=np.uint32), root_node(n_rows)


def read_node(y: Any, wt: Any, parms: Any) -> FitData:
    """Check and copy the arguments of a part that a user has called on one node."""
    if not isinstance(y, pd.Categorical):
        y = float_array("y", y)
    wt = float_array("wt", wt)
    if not y.ndim or wt.shape != y.shape[:1]:
        raise ValueError(f"wt must have a value for each row of y, {y.shape}; got {wt.shape}")
    return FitData(y, wt, parms, positions=np.arange(len(wt)))


def evaluate_one_node(part: Eval, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
    """Return the `label` and `deviance` of one node, as R's `eval` does."""
    data = read_node(y, wt, parms)
    evaluate = part.bind(data, is_strict=False)
    labels, risks = evaluate(*one_node(len(data.wt)), [parms])
    label = labels[0] if labels.shape[1] > 1 else labels[0, 0]
    return {"label": label, "deviance": risks[0]}


def make_searcher(scoring: Scoring, data: FitData) -> Searcher:
    """Return the compiled search that a scoring describes.

    For one output, R cuts a factor in the order of its levels' means. That holds the best subset,
    but may miss the best that `minbucket` allows, which `ctree` finds as partykit does.
    """
    if data.tries_subsets and not scoring.full_search_levels:
        scoring = replace(scoring, full_search_levels=_MOST_LEVELS_FOR_SUBSETS)
    return CompiledSearcher(scoring, data.wt)


class CompiledEval(Eval):
    """An `eval`, from a function of `(y, wt, parms)` that returns the engine's `Evaluator`."""

    thread_safe = True
    allows_threads = True

    def __init__(
        self,
        make_evaluator: Callable[[Any, np.ndarray, Any], Evaluator],
        style: Style | None = None,
        follows_refit: bool = False,
    ) -> None:
        self.make_evaluator = make_evaluator
        self.style = style
        self.follows_refit = follows_refit

    def bind(self, data: FitData, is_strict: bool) -> Evaluator:
        return self.make_evaluator(data.y, data.wt, data.parms)

    def __call__(self, y: Any, wt: Any, parms: Any) -> dict[str, Any]:
        return evaluate_one_node(self, y, wt, parms)


class CompiledSplit(Split):
    """A `split` that the engine's scan carries out, as `describe` tells it to."""

    thread_safe = True
    allows_threads = True

    def __init__(
        self, describe: Describe, relative: bool = False, follows_refit: bool = False
    ) -> None:
        self.describe = describe
        self.relative = relative
        self.follows_refit = follows_refit

    def bind(self, data: FitData, names: Sequence[str]) -> Searcher:
        return make_searcher(self.describe(data.y, data.wt, data.parms), data)

    def __call__(
        self, y: Any, wt: Any, x: Any, parms: Any, continuous: bool, minbucket: int = 1
    ) -> dict[str, np.ndarray]:
        data = read_node(y, wt, parms)
        x = float_array("x", x)
        if x.shape != data.wt.shape or not len(x):
            rule = f"a value for each row of y, {data.y.shape}"
            raise ValueError(f"x must have {rule}; got {x.shape}")
        if not continuous:
            require_all("x", "level codes", x, np.isfinite(x))
        minbucket = max(whole_number("minbucket", minbucket), 1)
        scoring = self.describe(data.y, data.wt, parms)
        goodness, direction = self.score_cuts(scoring, x, bool(continuous), minbucket)
        return {"goodness": goodness, "direction": direction}

    def score_cuts(
        self, scoring: Scoring, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return R's `goodness` and `direction`, for a node that holds all the scoring's rows."""
        return scoring.score_one_node(x, continuous, minbucket)


class CompiledError(Error):
    """An `error`, from a function of `(y, the first value of each row's label, parms)`."""

    thread_safe = True

    def __init__(
        self,
        function: Callable[[np.ndarray, np.ndarray, Any], np.ndarray],
        parms_read: tuple[str, ...] | None = None,
    ) -> None:
        self.function = function
        self.parms_read = parms_read

    def reads_first_value(self, parms: Any) -> bool:
        return True

    def losses(self, y: Any, labels: np.ndarray, nodes: np.ndarray, parms: Any) -> np.ndarray:
        return self(y, labels[:, 0].take(nodes), parms)

    def __call__(self, y: Any, label: Any, parms: Any) -> np.ndarray:
        return self.function(np.asarray(y), first_column(np.asarray(label)), parms)


class CompiledRefit(Refit):
    """A `refit`, from a function of `(y, wt, parms, copies)` that gives every tree's parms."""

    thread_safe = True

    def __init__(
        self, function: Callable[[np.ndarray, np.ndarray, Any, np.ndarray], list[Any]]
    ) -> None:
        self.function = function

    def parms_for(self, data: FitData, copies: np.ndarray) -> list[Any]:
        return self.function(data.y, data.wt, data.parms, copies)

    def __call__(self, y: Any, wt: Any, parms: Any) -> Any:
        data = read_node(y, wt, parms)
        each_row_once = np.ones((1, len(data.wt)), np.uint8)
        return self.parms_for(data, each_row_once)[0]


class CompiledScores(Scores):
    """A `scores`, from a function of `(y, wt, nodes)` that takes the rows of many nodes at once.

    `nodes` numbers each row's node from 0. The function returns (rows, scores), and needs no label.
    """

    thread_safe = True

    def __init__(self, function: Callable[[Any, np.ndarray, np.ndarray], np.ndarray]) -> None:
        self.function = function

    def bind(self, data: FitData) -> RowScorer:
        def score(rows: np.ndarray, open_nodes: np.ndarray, labels: Any, parms: Any) -> np.ndarray:
            ranges = zip(open_nodes["start"].tolist(), open_nodes["stop"].tolist())
            own_rows = np.concatenate([rows[start:stop] for start, stop in ranges], dtype=np.intp)
            nodes = np.arange(len(open_nodes)).repeat(open_nodes["stop"] - open_nodes["start"])
            return self.function(data.y.take(own_rows, axis=0), data.wt.take(own_rows), nodes)

        return score

    def __call__(self, y: Any, wt: Any, label: Any, parms: Any) -> np.ndarray:
        data = read_node(y, wt, parms)
        return self.function(data.y, data.wt, np.zeros(len(data.wt), np.intp))
