"""The losses by which a bag is judged on the rows that its trees did not draw."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..fit.inputs import FitInputs
from ..fit.threads import user_code_lock
from ..methods.bound import BoundMethod
from ..methods.proper_scores import brier_scores, ranked_probability_scores
from ..methods.styles import ClassStyle, ProbabilityStyle
from .averaging import Averaging, LabelColumns


class Loss(NamedTuple):
    """A loss of training rows: `each(rows, picks, values)[i]` is `rows[i]`'s at `values[picks[i]]`.

    Many rows can so share one row of `values`, as those that end in one node do.
    """

    columns: LabelColumns  # what `values` holds
    weights: np.ndarray  # of the training rows
    each: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

    def mean(self, rows: np.ndarray, values: np.ndarray) -> float | None:
        """Return the weighted mean loss of `rows[i]` at `values[i]`, or None if none has weight."""
        picks = np.flatnonzero(self.weights[rows])
        if not len(picks):
            return None
        losses = self.each(rows[picks], picks, values)
        return float(np.average(losses, weights=self.weights[rows[picks]]))


def method_loss(bound: BoundMethod, averaging: Averaging) -> Loss | None:
    """Return the method's own `error`, if it has one."""
    if bound.method.error is None:
        return None
    type = "matrix"
    if bound.error_reads_first_value and not isinstance(bound.style, ProbabilityStyle):
        type = "vector"

    def each(rows: np.ndarray, picks: np.ndarray, values: np.ndarray) -> np.ndarray:
        labels = averaging.finish(values, type).reshape(len(values), -1)
        with user_code_lock(bound.method):
            return bound.losses(rows, picks, labels, bound.parms)

    return Loss(averaging.columns_for(type), bound.weights, each)


def tuning_loss(inputs: FitInputs, bound: BoundMethod, averaging: Averaging) -> Loss | None:
    """Return the loss that chooses the shrinkage and measures importance, if there is any.

    A count of wrong classes is too coarse for that, so probabilities get a proper score.
    """
    own_loss = method_loss(bound, averaging)
    if own_loss is not None and not averaging.has_shares:
        return own_loss
    truths = true_classes(inputs, bound)
    if truths is None:
        return own_loss
    weights = bound.weights
    prior_scales = bound.style.prior_scales(bound.parms)
    if prior_scales is not None:  # The probabilities are under the priors, so the loss is too.
        weights = weights * prior_scales[truths]
    description = averaging.description
    is_ordinal = description.is_ordered or description.style.is_ordinal
    score = ranked_probability_scores if is_ordinal else brier_scores
    return Loss("shares", weights, lambda rows, picks, shares: score(truths[rows], picks, shares))


def true_classes(inputs: FitInputs, bound: BoundMethod) -> np.ndarray | None:
    """Return each training row's place among the labels' classes, if every row has one."""
    if bound.ylevels is None:
        return None
    response = inputs.design.response[inputs.rows]
    if (
        isinstance(bound.style, ClassStyle)
        and isinstance(bound.y, np.ndarray)
        and bound.y.ndim == 1
    ):
        places = bound.y.astype(np.intp) - 1  # Its `init` numbers them, and may have merged some.
    elif response.ndim == 1:
        places = bound.ylevels.get_indexer(np.asarray(response))
    else:
        return None
    if places.min() < 0 or places.max() >= len(bound.ylevels):
        return None
    return places
