"""Proper scores of class probabilities: Brier's, and the ranked probability score (RPS).

The score of a row is 0 only if its own class gets all the probability. Unlike a count of mistakes,
it falls whenever the probabilities improve, even if the predicted class stays the same.

`shares` is (nodes, classes). Row i has the class `truths[i]`, from 0, and gets `shares[nodes[i]]`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def brier_scores(truths: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Sum (probability - outcome)^2 over the classes, for each row."""
    sums_of_squares = np.einsum("ij,ij->i", shares, shares)
    return sums_of_squares[nodes] - 2 * shares[nodes, truths] + 1


def ranked_probability_scores(
    truths: np.ndarray, nodes: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Sum (cumulative probability - cumulative outcome)^2 over the classes, for each row.

    >>> ranked_probability_scores(np.arange(3), np.zeros(3, int), np.array([[0.5, 0.5, 0.0]]))
    array([0.25, 0.25, 1.25])
    """
    cumulative = np.cumsum(shares, axis=1)
    # If the truth is the first class, every cumulative outcome is 1.
    if_first = np.einsum("ij,ij->i", 1 - cumulative, 1 - cumulative)
    # Each step up of the true class turns one of them to 0.
    steps = 2 * cumulative - 1
    rises = np.cumsum(steps, axis=1) - steps
    return if_first[nodes] + rises[nodes, truths]


def _expected_brier_scores(shares: np.ndarray) -> np.ndarray:
    return np.sum(shares * (1 - shares), axis=1)


def _expected_ranked_scores(shares: np.ndarray) -> np.ndarray:
    up_to = np.cumsum(shares, axis=1)
    # Summed from the other end, since 1 - up_to may round to just below 0.
    from_on = np.cumsum(shares[:, ::-1], axis=1)[:, ::-1]
    return np.sum(up_to[:, :-1] * from_on[:, 1:], axis=1)


class ProperScore(NamedTuple):
    """A score, as a held-out row's loss and as a node's risk."""

    of_rows: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    expected: Callable[[np.ndarray], np.ndarray]  # in each node, if its `shares` are the truth


PROPER_SCORES = {
    "brier": ProperScore(brier_scores, _expected_brier_scores),
    "rps": ProperScore(ranked_probability_scores, _expected_ranked_scores),
}
"""By their names in `parms["risk"]`."""
