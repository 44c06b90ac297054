"""`Method.from_scores`: Python fits each node, and the compiled scan splits its residuals.

Before each search, the user's `scores` gives the residuals of every open node's rows. These are
standardised, and become the statistics of a search by least squares. The scans may run in
threads, while the user's functions take turns.

`PlainScores` gives the same residuals to the test of `ctree`, for this or any other method.
"""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ..base.checks import brief
from ..engine.frontier import Evaluator, Searcher
from ..engine.search.scoring import Scoring
from ..engine.search.statistics import standardise
from ..engine.selection import RowScorer
from .compiled import CompiledSplit, make_searcher, one_node
from .least_squares import scoring_by_node
from .locks import CALL_LOCK
from .parts import Eval, FitData, Scores, Split, declares
from .plain import PlainEvaluator
from .styles import Style
from .validation import mistake

_thread_pools = cache(ThreadpoolController)  # Finding them takes milliseconds.


@contextmanager
def _users_turn() -> Iterator[None]:
    """Wait until no other thread is in a user's function, and hold BLAS to one thread.

    Threads woken by the user's `@` would spin afterwards, and starve the scans.
    """
    with CALL_LOCK.hold(), _thread_pools().limit(limits=1, user_api="blas"):
        yield


@dataclass(frozen=True)
class TakingTurns:
    """A user's function that waits until no other is running."""

    __wrapped__: Callable[..., Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with _users_turn():
            return self.__wrapped__(*arguments, **options)


class ScoresEval(Eval):
    """The `eval` of a method from scores: the user's own, taking its turn."""

    allows_threads = True
    follows_refit = True

    def __init__(self, function: Callable[..., Any], style: Style | None) -> None:
        self.function = function
        self.style = style
        self.user_functions = [function]

    def bind(self, data: FitData, is_strict: bool) -> Evaluator:
        return _RememberingEvaluator(self.function, replace(data, label_width=None), is_strict)

    def __call__(self, y: Any, wt: Any, parms: Any, rows: np.ndarray | None = None) -> Any:
        extras = {"rows": rows} if declares(self.function, "rows") else {}
        return self.function(y, wt, parms, **extras)


class _FittedNode(NamedTuple):
    """A label, and what it was made from."""

    rows: bytes
    parms: Any
    label: np.ndarray


_FittedNodes = dict[tuple[int, int], _FittedNode]  # by the start and stop of each node's rows


class _RememberingEvaluator(PlainEvaluator):
    """Calls the user's `eval`, and leaves its labels for the search that follows in this thread.

    `scores` needs each node's label, and fitting the node again would double the time in Python.
    """

    _latest = threading.local()

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        with _users_turn():
            labels, risks = super().__call__(rows, open_nodes, parms)
        fitted: _FittedNodes = {}
        ranges = open_nodes[["start", "stop", "tree"]].tolist()
        for (start, stop, tree), label in zip(ranges, labels):
            fitted[start, stop] = _FittedNode(rows[start:stop].tobytes(), parms[tree], label)
        # The reference is weak, so that a thread does not keep the training rows alive.
        self._latest.nodes = (weakref.ref(self), fitted)
        return labels, risks

    def take_latest(self) -> _FittedNodes:
        """Return the nodes that this thread has just fitted, if by this function and these data."""
        latest = vars(self._latest).pop("nodes", None)
        if latest is None:
            return {}
        reference, fitted = latest
        other = reference()
        if other is None or other.function is not self.function:
            return {}
        return fitted if other.data.y is self.data.y and other.data.wt is self.data.wt else {}


class ScoresSplit(Split):
    """The `split` of a method from scores.

    Its goodness is the share of the scores' sum of squares that a split explains.
    """

    allows_threads = True
    relative = True

    def __init__(self, eval: Callable[..., Any], scores: Callable[..., Any]) -> None:
        self.eval = eval
        self.scores = scores
        self.user_functions = [eval, scores]

    def bind(self, data: FitData, names: Sequence[str]) -> Searcher:
        return make_searcher(self._describe(data), data)

    def __call__(
        self,
        y: Any,
        wt: Any,
        x: Any,
        parms: Any,
        continuous: bool,
        minbucket: int = 1,
        rows: np.ndarray | None = None,
    ) -> dict[str, np.ndarray]:
        def describe(y: Any, wt: np.ndarray, parms: Any) -> Scoring:
            positions = np.arange(len(wt)) if rows is None else rows
            return self._describe(FitData(y, wt, parms, positions))

        return CompiledSplit(describe)(y, wt, x, parms, continuous, minbucket)

    def _describe(self, data: FitData) -> Scoring:
        scorer = _NodeScorer(self.eval, self.scores, data)
        return scoring_by_node(len(data.wt), scorer.n_outputs, scorer.restate)


class _NodeScorer:
    """Calls the user's `scores` for the rows of each open node."""

    def __init__(self, eval: Callable[..., Any], scores: Callable[..., Any], data: FitData) -> None:
        # Only labels are wanted here. Whether a risk may be negative is for the `eval` to check.
        any_risk = replace(data, label_width=None, likelihood=True)
        self.evaluator = _RememberingEvaluator(eval, any_risk, is_strict=True)
        self.caller = _ScoresCaller(scores, data)
        self.data = data
        # The scan must know in advance how many scores a row has, so the root is scored once now.
        with _users_turn():
            self.n_outputs = len(self._score(np.arange(len(data.wt)), number=1, label=None))

    def restate(self, rows: np.ndarray, open_nodes: np.ndarray, stats: np.ndarray) -> None:
        """Write each open node's standardised scores into `stats[start:stop]`."""
        fitted = self.evaluator.take_latest()
        with _users_turn():
            for number, start, stop in open_nodes[["number", "start", "stop"]].tolist():
                label = self._known_label(fitted.get((start, stop)), rows[start:stop])
                node_rows = rows[start:stop].astype(np.intp)
                scores = self._score(node_rows, number, label)
                wt = self.data.wt.take(node_rows)
                standardise(scores, wt, *one_node(len(node_rows)), stats[start:stop])

    def _known_label(self, fitted: _FittedNode | None, rows: np.ndarray) -> np.ndarray | None:
        """Return a fitted node's label, if it was made from these very rows and parms."""
        if fitted is None or fitted.parms is not self.data.parms or fitted.rows != rows.tobytes():
            return None
        return fitted.label

    def _score(self, rows: np.ndarray, number: int, label: np.ndarray | None) -> np.ndarray:
        """Return a node's scores, as (outputs, rows). Without a `label`, it is fitted first."""
        if label is None:
            label, _ = self.evaluator.evaluate(rows, self.data.parms, number)
        return self.caller.score(rows, label, self.data.parms, number)


class PlainScores(Scores):
    """A user's `scores(y, wt, label, parms)`, for a test."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.user_functions = [function]

    def bind(self, data: FitData) -> RowScorer:
        caller = _ScoresCaller(self.function, data)

        def score(
            rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, parms: Sequence[Any]
        ) -> np.ndarray:
            nodes = open_nodes[["number", "tree", "start", "stop"]].tolist()
            with _users_turn():
                by_node = [
                    caller.score(rows[start:stop].astype(np.intp), label, parms[tree], number)
                    for (number, tree, start, stop), label in zip(nodes, labels)
                ]
            return np.concatenate(by_node, axis=1).T

        return score


class _ScoresCaller:
    """Calls the user's `scores` on one node at a time, and checks what it returns."""

    def __init__(self, function: Callable[..., Any], data: FitData) -> None:
        self.function = function
        self.data = data
        self.takes_rows = declares(function, "rows")
        self.n_outputs: int | None = None  # The first node sets it.

    def score(self, rows: np.ndarray, label: np.ndarray, parms: Any, number: int) -> np.ndarray:
        """Return, as (outputs, rows), the scores of the node that has this number."""
        data = self.data
        place = f"scores, at node {number}"
        plain_label = label.copy() if len(label) > 1 else label[0]
        extras = {"rows": data.positions[rows]} if self.takes_rows else {}
        wt = data.wt.take(rows)
        given = self.function(data.y.take(rows, axis=0), wt.copy(), plain_label, parms, **extras)
        scores = _read_scores(given, wt, plain_label, place)
        if self.n_outputs not in (None, len(scores)):
            rule = f"{self.n_outputs} scores for each row, as at the root"
            raise mistake(place, rule, len(scores))
        self.n_outputs = len(scores)
        return scores


def _read_scores(given: Any, wt: np.ndarray, label: Any, place: str) -> np.ndarray:
    """Check what `scores` returned, and make it (outputs, rows)."""
    try:
        # A kernel is compiled for plain, writable arrays.
        scores = np.require(given, np.float64, ["WRITEABLE", "ENSUREARRAY"])
    except (TypeError, ValueError):
        raise mistake(place, "numbers", brief(given)) from None
    if scores.ndim not in (1, 2) or len(scores) != len(wt) or not scores.size:
        rule = f"a score, or a row of them, for each of the {len(wt)} rows"
        raise mistake(place, rule, f"shape {scores.shape}")
    scores = scores.reshape(len(wt), -1)
    if not np.isfinite(scores).all():
        scores = np.where(wt[:, None] > 0, scores, 0)  # A row of no weight may score anything.
        wrong = scores[~np.isfinite(scores)]
        if len(wrong):
            raise mistake(place, "finite numbers", f"{wrong[0]} under the label {brief(label)}")
    return np.ascontiguousarray(scores.T)
