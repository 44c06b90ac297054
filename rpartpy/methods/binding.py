"""A method after its `init`: bound to one response, and ready for the engine's questions."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..engine.frontier import OPEN_NODE
from ..engine.questions import Evaluator, Searcher
from ..engine.search.scoring import CompiledSearcher
from .compiled import AdditiveSplit, CompiledError, CompiledEval
from .plain import PlainEvaluator, PlainSearcher, mistake, read_keys, read_numbers
from .protocol import Method
from .style import Style

FORMATS = ("print", "summary", "text")


@dataclass(frozen=True)
class BoundMethod:
    method: Method
    y: Any
    weights: np.ndarray
    positions: np.ndarray  # of the rows, in the caller's data
    parms: Any
    label_width: int | None
    ylevels: pd.Index | None
    style: Style
    formats: dict[str, Callable[..., Any]]  # those that are not the style's own

    @property
    def runs_compiled(self) -> bool:
        """Whether growing calls no Python of the user's, and so may use threads."""
        return isinstance(self.method.eval, CompiledEval) and self.searches_compiled

    @property
    def searches_compiled(self) -> bool:
        return isinstance(self.method.split, AdditiveSplit)

    def evaluator(self) -> Evaluator:
        function = self.method.eval
        if isinstance(function, CompiledEval):
            return function.bind(self.y, self.weights, self.parms)
        return PlainEvaluator(function, self.y, self.weights, self.positions, self.label_width)

    def searcher(self, names: Sequence[str]) -> Searcher:
        function, evaluate = self.method.split, self.evaluator()
        if isinstance(function, AdditiveSplit):
            scoring = function.describe(self.y, self.weights, self.parms)
            return CompiledSearcher(scoring, self.weights, names)

        def risk(rows: np.ndarray, parms: Any) -> float:
            return risk_of(evaluate, rows, parms)

        rescale = risk if self.method.relative else None
        return PlainSearcher(function, self.y, self.weights, self.positions, names, rescale)

    def reading(self, labels: np.ndarray) -> "BoundMethod":
        """A user's `eval` may label by something other than the classes that `init` named."""
        if self.ylevels is None or isinstance(self.method.eval, CompiledEval):
            return self
        is_classes = np.isin(labels[:, 0], range(1, len(self.ylevels) + 1)).all()
        return self if is_classes else replace(self, ylevels=None, style=Style())

    def parms_for(self, copies: np.ndarray) -> Any:
        """The parms of a tree that holds each row so many times."""
        if self.method.refit is None:
            return self.parms
        rows = np.repeat(np.arange(len(copies)), copies)
        return self.method.refit(
            self.y.take(rows, axis=0), self.weights[rows], deepcopy(self.parms)
        )

    def losses(
        self, rows: np.ndarray, nodes: np.ndarray, labels: np.ndarray, parms: Any
    ) -> np.ndarray:
        """Each row's loss under the label of its node."""
        error = self.method.error
        assert error is not None
        if isinstance(error, CompiledError):
            return error(self.y.take(rows, axis=0), labels[:, 0].take(nodes), parms)
        result = error(self.y.take(rows, axis=0), plain_labels(labels)[nodes], parms)
        losses = read_numbers(result, "error", "losses", len(rows))
        if np.isnan(losses[self.weights[rows] > 0]).any():
            raise mistake("error", "a loss for each held-out row", "NaN")
        return losses


def plain_labels(labels: np.ndarray) -> np.ndarray:
    """Labels as a user's function gets them: one number each, or a row each."""
    return labels[:, 0] if labels.shape[1] == 1 else labels


def risk_of(evaluate: Evaluator, rows: np.ndarray, parms: Any) -> float:
    open_node = np.zeros(1, OPEN_NODE)
    open_node["number"], open_node["stop"] = 1, len(rows)
    return evaluate(rows.astype(np.uint32), open_node, [parms])[1][0]


def initialise(
    method: Method,
    y: Any,
    offset: np.ndarray | None,
    parms: Any,
    weights: np.ndarray,
    positions: np.ndarray,
    classes: Callable[[], pd.Index | None],
) -> BoundMethod:
    """Call the method's `init`, on copies, and check what it returns."""
    extras = {"classes": classes()} if method.takes_classes else {}
    offset = None if offset is None else offset.copy()
    result = method.init(y.copy(), offset, deepcopy(parms), weights.copy(), **extras)
    (y,) = read_keys(result, "init", "y")
    y = y if isinstance(y, pd.Categorical) else np.asarray(y)
    if y.shape[:1] != weights.shape:
        raise mistake("init", f"y with {len(weights)} rows", f"shape {y.shape}")
    if result.get("numy") not in (None, y.size // len(y)):
        raise mistake(
            "init", f"numy to count y's {y.size // len(y)} columns", brief(result["numy"])
        )
    style, formats = result.get("style") or Style(), {}
    for name in FORMATS:
        function = result.get(name)
        if not (function is None or callable(function)):
            raise mistake("init", f"a function for {name!r}", brief(function))
        if function not in (None, getattr(style, name)):
            formats[name] = function
    ylevels = result.get("ylevels")
    ylevels = ylevels if isinstance(ylevels, pd.Index | None) else pd.Index(ylevels)
    parms = result["parms"] if "parms" in result else deepcopy(parms)
    width = result.get("numresp")
    return BoundMethod(method, y, weights, positions, parms, width, ylevels, style, formats)
