"""A compiled split whose gains are checked, and perhaps changed, after each search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..engine.frontier import Level
from ..engine.questions import Searcher, SearchRequest
from ..engine.search.candidates import Candidates
from ..engine.search.scoring import CompiledSearcher, Scoring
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
        return partial(_search, CompiledSearcher(scoring, wt), scoring, names)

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


def _search(
    search: Searcher,
    scoring: SettledScoring,
    names: Sequence[str],
    level: Level,
    request: SearchRequest,
    found: Candidates,
) -> None:
    search(level, request, found)
    gains = found.splits["improve"][: level.count]
    if gains.max(initial=0) == math.inf:
        index, column = np.argwhere(gains == math.inf)[0]
        open_node, split = level.open_nodes[index], found.splits[index, column]
        rows = level.frontier.rows[open_node["start"] : open_node["stop"]]
        masks = _sides(split, found.pool, level.columns.x[split["var"]][rows])
        place = f"at node {open_node['number']} on {names[split['var']]!r}"
        scoring.explain([rows[mask] for mask in masks], place)
    scoring.settle(gains, level.frontier.rows, level.open_nodes[: level.count])


def _sides(split: Any, pool: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """Which of a predictor's values lie on each side of a split."""
    if not split["level_count"]:
        return [values < split["cut"], values >= split["cut"]]
    entries = pool[split["first_level"] :][: split["level_count"]]
    return [np.isin(values, entries[entries % 2 == side] // 2) for side in (0, 1)]
