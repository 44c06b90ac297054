"""The two questions that the grower asks a method: evaluate these nodes, and search them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numba import types

from .._jit.calls import Convention
from .._jit.structs import Floats, Integers, Struct
from .frontier import Level
from .search.candidates import Candidates

IN_SHARES = Convention(types.none, types.int64, types.int64, types.int64)
"""That of a kernel which `Workers.share` can call."""


class SearchRequest(Struct):
    """The rules of a search, which are the same at every level."""

    parms: Sequence[Any]  # by tree
    minbucket: int
    costs: Floats  # by predictor
    # By tree, how many of a node's splits will be kept. A search may pass over any other.
    wanted: Integers


class Evaluator(Protocol):
    def __call__(
        self, rows: np.ndarray, open_nodes: np.ndarray, parms: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row of labels and a risk for each open node, whose rows are `rows[start:stop]`."""


class Searcher(Protocol):
    def __call__(self, level: Level, request: SearchRequest, found: Candidates) -> None:
        """Fill in the best split on each predictor of each of the `level.count` open nodes."""
