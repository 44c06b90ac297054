"""A compiled split whose gains are checked, and perhaps changed, after each search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..engine.frontier import Frontier, Searcher
from ..engine.search.scoring import Scoring
from ..engine.search.splitter import CompiledSearcher
from .parts import CompiledSplit, one_node
from .plain import mistake


class SettledScoring(Scoring):
    """A `Scoring` that has the last word on the gains that the scan finds."""

    def settle(self, gains: np.ndarray, rows: np.ndarray, open_nodes: np.ndarray) -> None:
        """Change in place the gains, which have a row for each node."""
        raise NotImplementedError

    def explain(self, rows: Sequence[np.ndarray], place: str) -> None:
        """Raise the error for a split that had no finite gain, given the rows of its two sides."""
        raise mistake(f"goodness, {place}", "a finite number for every split", "infinity")


@dataclass(frozen=True)
class SettledSplit(CompiledSplit):
    """A `split` whose `describe` returns a `SettledScoring`."""

    def bind(self, y: np.ndarray, wt: np.ndarray, parms: Any, names: Sequence[str]) -> Searcher:
        scoring = self.describe(y, wt, parms)
        assert isinstance(scoring, SettledScoring)
        return _SettledSearcher(CompiledSearcher(scoring, wt), scoring, names)

    def score_node(
        self, scoring: Scoring, x: np.ndarray, continuous: bool, minbucket: int
    ) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(scoring, SettledScoring)
        goodness, direction = super().score_node(scoring, x, continuous, minbucket)
        scoring.settle(goodness[None], *one_node(len(x)))
        if continuous:  # A function need have no value for a cut that may not be made.
            sizes = np.arange(1, len(x))
            is_barred = (np.minimum(sizes, len(x) - sizes) < minbucket) | (np.diff(x) == 0)
            goodness[is_barred & (goodness == math.inf)] = 0
        return goodness, direction


@dataclass(frozen=True)
class _SettledSearcher:
    searcher: Searcher
    scoring: SettledScoring
    names: Sequence[str]

    def start(self, frontier: Frontier) -> Callable[[], None]:
        return partial(_search, self.searcher.start(frontier), self.scoring, self.names, frontier)


def _search(
    search: Callable[[], None],
    scoring: SettledScoring,
    names: Sequence[str],
    frontier: Frontier,
) -> None:
    search()
    gains = frontier.candidates["improve"][: frontier.n_nodes]
    if gains.max(initial=0) == math.inf:
        index, column = np.argwhere(gains == math.inf)[0]
        open_node, split = frontier.nodes[index], frontier.candidates[index, column]
        rows = frontier.rows[open_node["start"] : open_node["stop"]]
        masks = _sides(split, frontier.candidate_levels, frontier.columns.x[split["var"]][rows])
        place = f"at node {open_node['number']} on {names[split['var']]!r}"
        scoring.explain([rows[mask] for mask in masks], place)
    scoring.settle(gains, frontier.rows, frontier.open_nodes)


def _sides(split: Any, pool: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """Which of a predictor's values lie on each side of a split."""
    if not split["level_count"]:
        return [values < split["cut"], values >= split["cut"]]
    entries = pool[split["first_level"] :][: split["level_count"]]
    return [np.isin(values, entries[entries % 2 == side] // 2) for side in (0, 1)]
