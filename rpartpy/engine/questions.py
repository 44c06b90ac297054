"""The two questions that the grower asks a method: evaluate these nodes, and search them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .frontier import Level
from .search.candidates import Candidates


class SearchRequest(NamedTuple):
    """What a search of a level is for."""

    parms: Sequence[Any]  # by tree
    risks: np.ndarray  # by node
    minbucket: int
    costs: np.ndarray
    wanted: np.ndarray  # splits to keep, by tree; those that cannot be among them may be left out


class Evaluator(Protocol):
    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row of labels and a risk for each open node."""


class Searcher(Protocol):
    def __call__(self, level: Level, request: SearchRequest, found: Candidates) -> None:
        """Fill in each open node's best split on each predictor."""
