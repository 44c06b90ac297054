"""Quantiles of the training response, under the weights of `leaf_weights`.

The quantile for a probability p is the least response at which the weight so far reaches p. That is
numpy's "inverted_cdf" and R's type 1, so it is always a response that occurred.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._jit.compilation import kernel
from ..base.checks import brief, float_array, require_all
from ..engine.tree import TOLERANCE
from ..fit.inputs import TrainingRows
from ..formula.terms import name_of
from .description import Description
from .leaf_weights import NodeRows, find_node_rows, weights_in_pieces
from .single_tree import Fit

Probs: TypeAlias = float | Sequence[float] | np.ndarray | pd.Series | pd.Index

_DEFAULT_PROBS = (0.05, 0.5, 0.95)


def read_probs(probs: Probs | None, times: Any = None) -> pd.Index:
    """Check the arguments of type "quantile", and return the probabilities, to label results."""
    if times is not None:
        raise ValueError("times goes only with type=\"survival\"; got type='quantile'")
    values = np.atleast_1d(float_array("probs", _DEFAULT_PROBS if probs is None else probs))
    if values.ndim != 1 or not len(values):
        raise ValueError(f"probs must be one number, or a sequence of them; got {brief(probs)}")
    require_all("probs", "from 0 to 1", values, (values >= 0) & (values <= 1))
    return pd.Index(values, name="prob")


def refuse_quantile_arguments(type: str | None, others: dict[str, Any], **named: Any) -> None:
    """Raise if another type of prediction was given an argument that only quantiles take."""
    given = [name for name, value in named.items() if value is not None]
    if given:
        raise ValueError(f'{given[0]} goes only with type="quantile"; got type={type!r}')
    if others:
        raise TypeError(f"predict got an unexpected keyword argument {next(iter(others))!r}")


class RankedResponse(NamedTuple):
    """The distinct responses, as the data had them, in ascending order."""

    values: np.ndarray
    ranks: np.ndarray  # by row of the data: its place in `values`

    def quantiles(
        self,
        node_rows: NodeRows,
        ends: np.ndarray,
        probs: pd.Index,
        own_groups: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return (rows, probs), with NaN for a row that no tree counts for.

        The other arguments are as for `weights_in_pieces`.
        """
        order = np.argsort(probs.to_numpy())
        ascending = probs.to_numpy()[order]
        by_rank = np.zeros(len(self.values))
        run_bits = math.isqrt(len(by_rank)).bit_length() - 1
        by_run = np.zeros((len(by_rank) >> run_bits) + 1)
        results = np.empty((len(ends), len(probs)))
        start = 0
        for piece in weights_in_pieces(node_rows, ends, own_groups):
            found = np.empty((piece.shape[0], len(probs)))
            matrix = (piece.indptr, piece.indices, piece.data)
            _find_quantiles(self, matrix, ascending, by_rank, by_run, run_bits, found)
            results[start : start + len(found), order] = found
            start += len(found)
        return results


def rank_response(description: Description, training: TrainingRows) -> RankedResponse:
    """Sort the training response, or raise if it has no quantiles."""
    formula = description.encoder.formula
    name = name_of(formula.response)
    if description.is_survival:
        raise ValueError(
            f'type="quantile" needs a numeric response; got {name}, whose times may be censored. '
            'Use type="median" or type="survival".'
        )
    if training.response is None:
        raise ValueError(f'type="quantile" needs a response of one numeric column; got {name}')
    if formula.offsets:
        raise ValueError(
            'type="quantile" needs a model without an offset, since the responses of rows with '
            f"different offsets are not alike; got {name_of(formula.offsets[0])}"
        )
    values, places = np.unique(training.response, return_inverse=True)
    ranks = np.zeros(len(training.data_index), np.intp)
    ranks[training.bound.positions] = places
    return RankedResponse(values, ranks)


@kernel
def _find_quantiles(
    response: RankedResponse,
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    probs: np.ndarray,
    by_rank: np.ndarray,
    by_run: np.ndarray,
    run_bits: int,
    quantiles: np.ndarray,
) -> None:
    """Fill `quantiles`, which is (rows, probs), from a sparse matrix of weights. `probs` ascend.

    To spare a sort, a row's weights are added up `by_rank`, and `by_run` of 2 ** run_bits ranks.
    The search then skips whole runs. Both are scratch that is all 0 before and after.
    """
    starts, columns, weights = matrix
    run_length = 1 << run_bits
    for row in range(len(quantiles)):
        entries = range(np.uintp(starts[row]), np.uintp(starts[row + 1]))
        rank = len(by_rank)
        last_rank = -1
        for entry in entries:
            own_rank = response.ranks[columns[entry]]
            by_rank[own_rank] += weights[entry]
            by_run[own_rank >> run_bits] += weights[entry]
            rank = min(rank, own_rank)
            last_rank = max(last_rank, own_rank)

        below = 0.0  # the weight of all lower ranks
        for k in range(len(probs)):
            wanted = probs[k] * (1 - TOLERANCE)
            while rank < last_rank and below + by_rank[rank] < wanted:
                run_weight = by_run[rank >> run_bits]
                if rank & (run_length - 1) == 0 and below + run_weight < wanted:
                    below += run_weight
                    rank += run_length
                else:
                    below += by_rank[rank]
                    rank += 1
            quantiles[row, k] = np.nan if last_rank < 0 else response.values[min(rank, last_rank)]

        for entry in entries:
            own_rank = response.ranks[columns[entry]]
            by_rank[own_rank] = 0.0
            by_run[own_rank >> run_bits] = 0.0


def leaf_quantiles(
    fit: Fit, training: TrainingRows, ends: np.ndarray, probs: pd.Index
) -> np.ndarray:
    """Return (rows, probs): the quantiles in the node of a single tree where each row `ends`."""
    response = rank_response(fit.description, training)
    root = np.zeros(1, np.intp)
    node_rows = find_node_rows(training, fit.router.variables, fit.router.routers, [root])
    nodes, places = np.unique(ends, return_inverse=True)
    # A node that `reestimate` left empty takes after its parent, as its label does.
    while (is_empty := node_rows.node_weights[nodes] == 0).any():
        nodes[is_empty] = fit.tree.nodes["parent"][nodes[is_empty]]
    by_node = response.quantiles(node_rows, nodes.astype(np.int32).reshape(-1, 1), probs)
    return by_node[places]
