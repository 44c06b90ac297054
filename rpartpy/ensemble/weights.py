"""A bag's weights on its training rows, and the quantiles under them: see `model/leaf_weights`.

The correction trees take no part. Their leaves hold rows with like residuals, not like responses.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..engine.tree import NONE
from ..fit.inputs import TrainingRows
from ..model.description import Description
from ..model.leaf_weights import NodeRows, find_node_rows, weight_matrix
from ..model.new_rows import MultiRouter, map_chunks
from ..model.quantiles import RankedResponse, rank_response
from .blocks import Trees
from .out_of_bag import OutOfBag

_CELLS_PER_CHUNK = 1 << 20  # A cell is one row, in one tree or of one predictor.
_LEAST_ROWS_PER_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Weigher:
    """A bag's trees, with the training rows that they give weight to.

    `columns` are always those of new rows, as `Ensemble.encode` returns them.
    """

    description: Description
    trees: Trees
    router: MultiRouter  # Its first routers are those of `trees.blocks`.
    training: TrainingRows

    @cached_property
    def node_rows(self) -> NodeRows:
        roots = [block.roots for block in self.trees.blocks]
        found = find_node_rows(self.training, self.router.variables, self.router.routers, roots)
        # This is all that can be checked of a bag that was saved without checksums.
        if not found.node_weights.all():
            raise ValueError("data must be that of the fit; got no rows for some of the leaves")
        return found

    @cached_property
    def _response(self) -> RankedResponse:
        return rank_response(self.description, self.training)

    @cached_property
    def _first_nodes(self) -> np.ndarray:
        """Where each block's nodes start among those of `node_rows`."""
        return np.cumsum([0, *(len(block.joined.nodes) for block in self.trees.blocks)])

    def weights(self, columns: list[np.ndarray], n_rows: int) -> csr_array:
        chunk_rows = self._rows_per_chunk(columns)
        ends = map_chunks(self._ends, columns, n_rows, chunk_rows, len(self.trees), n_jobs=1)
        return weight_matrix(self.node_rows, ends)

    def quantiles(
        self, columns: list[np.ndarray], n_rows: int, probs: pd.Index, n_jobs: int | None
    ) -> np.ndarray:
        """Return (rows, probs). Only a piece of the weights exists at any time."""
        response = self._response
        node_rows = self.node_rows

        def work(x: np.ndarray) -> np.ndarray:
            # Predictors of few values make large leaves, but then many rows share all of theirs.
            distinct, places = _distinct_rows(self._ends(x))
            return response.quantiles(node_rows, distinct, probs)[places]

        chunk_rows = self._rows_per_chunk(columns)
        return map_chunks(work, columns, n_rows, chunk_rows, len(self.trees), n_jobs)

    def weights_out_of_bag(self, out_of_bag: OutOfBag) -> csr_array:
        ends = self._ends_out_of_bag(out_of_bag)
        return weight_matrix(self.node_rows, ends, self.node_rows.groups)

    def quantiles_out_of_bag(self, out_of_bag: OutOfBag, probs: pd.Index) -> np.ndarray:
        """Return (rows of the data, probs)."""
        ends = self._ends_out_of_bag(out_of_bag)
        return self._response.quantiles(self.node_rows, ends, probs, self.node_rows.groups)

    def _rows_per_chunk(self, columns: list[np.ndarray]) -> int:
        return max(_CELLS_PER_CHUNK // (len(columns) + len(self.trees)), _LEAST_ROWS_PER_CHUNK)

    def _ends(self, x: np.ndarray) -> np.ndarray:
        """Return (rows, trees): the node where each row of `x` ends."""
        by_tree = []
        for block, router, first_node in zip(
            self.trees.blocks, self.router.routers, self._first_nodes
        ):
            by_tree += [first_node + router.ends(x, root) for root in block.roots]
        return np.ascontiguousarray(np.array(by_tree, np.int32).T)

    def _ends_out_of_bag(self, out_of_bag: OutOfBag) -> np.ndarray:
        """Return (rows of the data, trees): as `_ends`, but NONE unless the row is out of bag."""
        positions = self.training.bound.positions
        table = np.full((len(self.training.data_index), len(self.trees)), NONE, np.int32)
        for ends, first_tree, first_node in zip(
            out_of_bag.all_ends(), self.trees.starts, self._first_nodes
        ):
            table[positions[ends.rows], first_tree + ends.trees()] = first_node + ends.nodes
        return table


def _distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` along the first axis, with the inverse, but quicker for comparing bytes."""
    as_bytes = table.view(f"V{table.shape[1] * table.itemsize}").ravel()
    _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    return table[firsts], places
