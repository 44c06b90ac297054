"""`Method.from_scores`: Python fits each node, and the compiled scan splits its residuals.

The scans may run in threads. The user's functions take turns.
"""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ..base.checks import brief
from ..engine.frontier import Evaluator, Searcher
from ..engine.search.scoring import Scoring
from ..engine.search.splitter import CompiledSearcher
from ..engine.search.statistics import standardise
from .least_squares import least_squares
from .parts import CompiledSplit, one_node
from .plain import PlainEvaluator, declares, mistake
from .style import Style

_TURN = threading.RLock()
_NEW = (b"", None, None)
_thread_pools = cache(ThreadpoolController)  # Finding them takes milliseconds.


@contextmanager
def _turn() -> Iterator[None]:
    """A user's turn. Threads woken by its `@` would spin afterwards, and starve the scans."""
    with _TURN, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@dataclass(frozen=True)
class InTurn:
    """A user's function that waits until no other is running."""

    __wrapped__: Callable[..., Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with _turn():
            return self.__wrapped__(*arguments, **options)


class _NodeFitter(PlainEvaluator):
    """Calls `eval` in turn. A search follows each level, and need not fit its nodes again."""

    _latest = threading.local()

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        with _turn():
            labels, risks = super().__call__(rows, open_nodes, parms)
        places = open_nodes[["start", "stop", "tree"]].tolist()
        known = {
            (start, stop): (rows[start:stop].tobytes(), parms[tree], label)
            for (start, stop, tree), label in zip(places, labels)
        }
        self._latest.level = (weakref.ref(self), known)
        return labels, risks

    def known_labels(self) -> dict[tuple[int, int], tuple[bytes, Any, np.ndarray]]:
        """The rows, parms and label of each range that a fitter like this has just labelled."""
        source, known = vars(self._latest).pop("level", (lambda: None, {}))
        names = ("function", "y", "weights")
        is_alike = all(getattr(source(), name, None) is getattr(self, name) for name in names)
        return known if is_alike else {}


@dataclass(frozen=True)
class ScoresEval:
    """A user's `eval`, with the names of its labels."""

    function: Callable[..., Any]
    style: Style | None
    takes_positions: ClassVar[bool] = True
    follows_refit: ClassVar[bool] = True

    def __call__(self, y: Any, wt: Any, parms: Any, rows: np.ndarray | None = None) -> Any:
        extras = {"rows": rows} if declares(self.function, "rows") else {}
        return self.function(y, wt, parms, **extras)

    def bind(self, y: Any, wt: np.ndarray, parms: Any, positions: np.ndarray) -> Evaluator:
        return _NodeFitter(self.function, y, wt, positions, None)


@dataclass(frozen=True)
class ScoresSplit:
    """A `split` whose goodness is the share of the scores' sum of squares that it explains."""

    eval: Callable[..., Any]
    scores: Callable[..., Any]
    relative: ClassVar[bool] = True
    takes_positions: ClassVar[bool] = True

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
        split = CompiledSplit(partial(self._describe, positions=rows))
        return split(y, wt, x, parms, continuous, minbucket)

    def bind(
        self, y: Any, wt: np.ndarray, parms: Any, names: Sequence[str], positions: np.ndarray
    ) -> Searcher:
        return CompiledSearcher(self._describe(y, wt, parms, positions), wt)

    def _describe(self, y: Any, wt: np.ndarray, parms: Any, positions: Any) -> Scoring:
        positions = np.arange(len(wt)) if positions is None else positions
        fitter = _NodeFitter(self.eval, y, wt, positions, None)
        takes_rows = declares(self.scores, "rows")

        def score(rows: np.ndarray, number: int, label: Any, outputs: int | None) -> Any:
            extras, own_wt = {"rows": positions[rows]} if takes_rows else {}, wt.take(rows)
            if label is None:
                label, _ = fitter.evaluate(rows, parms, f"eval, at node {number}")
            label = label.copy() if len(label) > 1 else label[0]
            given = self.scores(y.take(rows, axis=0), own_wt.copy(), label, parms, **extras)
            return _read_scores(given, own_wt, outputs, label, number), own_wt

        def restate(rows: np.ndarray, open_nodes: np.ndarray, stats: np.ndarray) -> None:
            known = fitter.known_labels()
            with _turn():
                for number, start, stop in open_nodes[["number", "start", "stop"]].tolist():
                    own, (fitted, own_parms, label) = (
                        rows[start:stop],
                        known.get((start, stop), _NEW),
                    )
                    label = label if own_parms is parms and fitted == own.tobytes() else None
                    scores = score(own.astype(np.intp), number, label, outputs)
                    standardise(*scores, *one_node(len(own)), stats[start:stop])

        with _turn():
            outputs = len(score(np.arange(len(wt)), 1, None, None)[0])
        return Scoring(**least_squares(len(wt), outputs), restate=restate)


def _read_scores(
    given: Any, wt: np.ndarray, outputs: int | None, label: Any, number: int
) -> np.ndarray:
    """What `scores` returned, checked, with a row for each output."""
    place = f"scores, at node {number}"
    try:
        scores = np.require(given, np.float64, ["W", "E"])
    except (TypeError, ValueError):
        raise mistake(place, "numbers", brief(given)) from None
    if scores.ndim not in (1, 2) or len(scores) != len(wt) or not scores.size:
        rule = f"a score, or a row of them, for each of the {len(wt)} rows"
        raise mistake(place, rule, f"shape {scores.shape}")
    scores = scores.reshape(len(wt), -1)
    if outputs not in (None, scores.shape[1]):
        raise mistake(place, f"{outputs} scores for each row, as at the root", scores.shape[1])
    if not np.isfinite(scores).all():
        scores = np.where(wt[:, None] > 0, scores, 0)
        for wrong in scores[~np.isfinite(scores)][:1]:
            raise mistake(place, "finite numbers", f"{wrong} under the label {brief(label)}")
    return np.ascontiguousarray(scores.T)
