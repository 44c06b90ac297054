"""The losses by which a bag is judged on the rows that its trees did not draw."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..fit.inputs import FitInputs
from ..fit.threads import user_code_lock
from ..methods.bound import BoundMethod
from ..methods.styles import ClassStyle, ProbabilityStyle
from .averages import NodeValues, Part, part_for


class Loss(NamedTuple):
    """`each(rows, picks, values)` is the loss of each training row under `values[picks]`."""

    part: Part  # what `values` holds
    weights: np.ndarray  # of the training rows
    each: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def method_loss(bound: BoundMethod, node_values: NodeValues) -> Loss | None:
    """The method's own `error`, if it has one."""
    if bound.method.error is None:
        return None
    reads_first = getattr(bound.method.error, "first_only", False)
    type = "vector" if reads_first and not isinstance(bound.style, ProbabilityStyle) else "matrix"

    def each(rows: np.ndarray, picks: np.ndarray, values: np.ndarray) -> np.ndarray:
        labels = node_values.finish(values, type).reshape(len(values), -1)
        with user_code_lock(bound.method):
            return bound.losses(rows, picks, labels, bound.parms)

    return Loss(part_for(node_values.description, type), bound.weights, each)


def tuning_loss(inputs: FitInputs, bound: BoundMethod, node_values: NodeValues) -> Loss | None:
    """The loss that chooses the shrinkage and measures importance, if there is any.

    A count of wrong classes is too coarse for that, so probabilities get a proper score.
    """
    description, own = node_values.description, method_loss(bound, node_values)
    has_shares = description.shares(node_values.trees.some_labels) is not None
    truths = _true_classes(inputs, bound) if has_shares or own is None else None
    if truths is None:
        return own
    weights = bound.weights
    if description.loss is not None and isinstance(bound.style, ClassStyle):
        weights = weights * bound.parms["risk_scale"][truths]  # The priors, as in the shares.
    is_ranked = description.is_ordered or description.style.is_ordinal
    return Loss("shares", weights, partial(_ranked_scores if is_ranked else _brier_scores, truths))


def _true_classes(inputs: FitInputs, bound: BoundMethod) -> np.ndarray | None:
    """Each training row's place among the labels' classes, if every row has one."""
    if bound.ylevels is None:
        return None
    y, response = bound.y, inputs.design.response[inputs.rows]
    if isinstance(bound.style, ClassStyle) and isinstance(y, np.ndarray) and y.ndim == 1:
        places = y.astype(np.intp) - 1  # Its `init` numbers them, and may have merged some.
    elif response.ndim == 1:
        places = bound.ylevels.get_indexer(np.asarray(response))
    else:
        return None
    return places if places.min() >= 0 and places.max() < len(bound.ylevels) else None


def _brier_scores(
    truths: np.ndarray, rows: np.ndarray, picks: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The sum over the classes of (probability - outcome)^2."""
    return np.einsum("ij,ij->i", shares, shares)[picks] - 2 * shares[picks, truths[rows]] + 1


def _ranked_scores(
    truths: np.ndarray, rows: np.ndarray, picks: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The sum over the classes of (cumulative probability - cumulative outcome)^2."""
    below = np.cumsum(shares, axis=1)
    # Each step up of the true class turns one outcome from 1 to 0.
    steps = 2 * below - 1
    by_truth = np.cumsum(steps, axis=1) - steps
    return np.einsum("ij,ij->i", 1 - below, 1 - below)[picks] + by_truth[picks, truths[rows]]
