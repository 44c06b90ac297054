"""Choosing each open node's predictor by a test, and searching only that one.

`independence` gives each predictor a p-value, which is then adjusted for how many were tested. The
predictor of least p-value is split if that is at most `alpha`, at the cut that the method's own
search finds. If it has no allowed cut, the next is tried.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, Protocol

import numpy as np

from .frontier import Frontier, Searcher
from .independence import IndependenceTester
from .tree import TOLERANCE, Reason


class RowScorer(Protocol):
    """How the engine asks a method for the scores that a test compares with the predictors."""

    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, labels: np.ndarray, parms: Sequence[Any]
    ) -> np.ndarray:
        """A row of scores for each row of the open nodes, node after node.

        `labels` has a row for each node. The other arguments are as for an `Evaluator`.
        """


class SignificanceTest(NamedTuple):
    """What a fit needs to choose its predictors by a test."""

    alpha: float
    score: RowScorer


class Selector:
    """The search of a batch of trees, among the predictors that pass a test.

    Of a node's candidates it fills in at most one, so a split has no competitors. `p_values` gains
    an entry, by number, for each node of the batch's first tree that is tested: that of the
    predictor that was split or, in a leaf, the least.
    """

    def __init__(
        self, test: SignificanceTest, frontier: Frontier, searcher: Searcher, weights: np.ndarray
    ) -> None:
        self.p_values: dict[int, float] = {}
        self._test = test
        self._frontier = frontier
        self._tester = IndependenceTester(frontier, weights)
        # The method searches a frontier of its own, with the same rows and one candidate a node.
        self._chosen = copy(frontier)
        self._chosen.candidates = frontier.candidates[:, :1].copy()
        self._chosen.max_kept = np.ones_like(frontier.max_kept)
        self._search = searcher.start(self._chosen)

    def search(self, labels: np.ndarray, min_improves: np.ndarray, reasons: np.ndarray) -> None:
        """Test the open nodes, and search them. `labels` has a row for each.

        A split must improve by more than its tree's entry in `min_improves`. `reasons` is by node
        of the batch, and is changed in place for those where no predictor passes.
        """
        frontier = self._frontier
        nodes = frontier.open_nodes
        scores = self._test.score(frontier.rows, nodes, labels, frontier.parms)
        logs = self._tester.log_p_values(scores)
        n_tested = np.count_nonzero(logs < np.inf, axis=1)
        p_values = adjust_p_values(logs.min(axis=1), n_tested)
        reasons[nodes["node"][p_values > self._test.alpha]] = Reason.NOT_SIGNIFICANT

        has_room = nodes["stop"] - nodes["start"] >= 2 * frontier.minbucket
        waiting = np.flatnonzero(has_room & (p_values <= self._test.alpha))
        p_values_tried = p_values[waiting]
        while len(waiting):
            variables = _first_least(logs[waiting])
            improvements = self._search_one_each(waiting, variables)
            is_found = improvements > min_improves[nodes["tree"][waiting]]
            p_values[waiting[is_found]] = p_values_tried[is_found]
            if is_found.all():
                break
            # The others go on to their next predictors, if those pass too.
            logs[waiting, variables] = np.inf
            p_values_tried = adjust_p_values(logs[waiting].min(axis=1), n_tested[waiting])
            goes_on = ~is_found & (p_values_tried <= self._test.alpha)
            waiting = waiting[goes_on]
            p_values_tried = p_values_tried[goes_on]

        recorded = (nodes["tree"] == 0) & (n_tested > 0)
        self.p_values.update(zip(nodes["number"][recorded].tolist(), p_values[recorded].tolist()))

    def _search_one_each(self, indexes: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Fill in one candidate of each of some open nodes. Returns their improvements."""
        frontier = self._frontier
        chosen = self._chosen
        chosen.nodes = frontier.nodes.take(indexes)
        chosen.n_nodes = len(indexes)
        chosen.n_rows = (chosen.nodes["stop"] - chosen.nodes["start"]).sum()
        chosen.candidates = frontier.candidates[indexes, variables].reshape(-1, 1)
        chosen.candidate_levels = frontier.candidate_levels
        self._search()
        frontier.candidates[indexes, variables] = chosen.candidates[:, 0]
        return chosen.candidates["improve"][:, 0]


def adjust_p_values(logs: np.ndarray, n_tests: np.ndarray) -> np.ndarray:
    """Return 1 - (1 - p) ** n_tests, from the logs of p: Šidák's adjustment for several tests.

    A log of infinity stands for no test, and gives NaN.

    >>> adjust_p_values(np.log([0.5, 1e-30, np.inf]), np.array([2, 3, 0]))
    array([7.5e-01, 3.0e-30,     nan])
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return -np.expm1(n_tests * np.log1p(-np.exp(logs)))


def _first_least(logs: np.ndarray) -> np.ndarray:
    """Return the first column of each row that holds its least value, to within rounding."""
    least = logs.min(axis=1, keepdims=True)
    return np.argmax(logs <= least * (1 - TOLERANCE), axis=1)
