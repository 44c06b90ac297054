"""What a bag does better if its labels are known to be means, or rates.

Such labels are recognised by what the method makes of the root, and not by its name. So a user's
own method for means or rates gets the same forest as the built-in one.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from .._jit.compilation import kernel
from ..engine.frontier import root_node
from ..engine.tallies import add_to_ancestors
from ..engine.tree import NONE
from ..fit.threads import user_code_lock
from ..methods.bound import BoundMethod
from .blocks import Block
from .out_of_bag import OutOfBag
from .samples import find_drawn_ends

LabelKind = Literal["mean", "rate", "other"]

_CLOSE = 1e-8  # relative
_LEAST_SLOPE = 0.05  # A correction that is worth less is not worth its trees' room.


def find_label_kind(bound: BoundMethod) -> LabelKind:
    """Say what a method's labels are.

    "mean": the label is the mean of each column of `y`, and the risk the sum of squares about it.
    "rate": `y` holds exposures and events, and the label starts with events over exposure.
    """
    if bound.ylevels is not None or not isinstance(bound.y, np.ndarray):
        return "other"
    if bound.y.dtype.kind not in "biuf":
        return "other"
    n_rows = len(bound.weights)
    with user_code_lock(bound.method):
        evaluate = bound.evaluator()
        labels, risks = evaluate(
            np.arange(n_rows, dtype=np.uint32), root_node(n_rows), [bound.parms]
        )
    label = labels[0]

    has_weight = bound.weights > 0
    weights = bound.weights[has_weight]
    y = bound.y.reshape(n_rows, -1)[has_weight].astype(np.float64)
    with np.errstate(all="ignore"):  # Whatever overflows is neither.
        means = np.average(y, axis=0, weights=weights)
        squares = np.sum(weights[:, None] * (y - means) ** 2)
        is_mean = len(label) == len(means) and (abs(label - means) <= _CLOSE * abs(y).max()).all()
        if is_mean and np.isclose(risks[0], squares, rtol=1e-4, atol=0):
            return "mean"
        is_rate_data = len(means) == 2 and y.min() >= 0 and means.min() > 0
        if is_rate_data and np.isclose(label[0], means[1] / means[0], rtol=_CLOSE, atol=0):
            return "rate"
    return "other"


def balance_rates(
    block: Block, x: np.ndarray, copies: np.ndarray, bound: BoundMethod, usesurrogate: int
) -> None:
    """Scale the rates in the labels, in place, so that no split changes the expected events.

    A prior pulls a small node's rate toward the overall one. It takes more from the few nodes that
    have events than it gives to the many that have none, so deep trees would expect far too few.
    `copies` is the trees' samples, as (trees, rows).
    """
    nodes = block.joined.nodes
    ends, n_copies = find_drawn_ends(block, x, copies)
    row_exposures = bound.weights * bound.y[:, 0]
    exposures = np.bincount(ends.nodes, n_copies * row_exposures[ends.rows], len(nodes))
    # Rows that stay at a parent for lack of a value may have a rate of their own, which must not
    # pass to the children. Under a `usesurrogate` of 2, only the odd tie leaves a row there.
    stayed = np.zeros((len(nodes), 2))
    if usesurrogate < 2:
        row_events = bound.weights * bound.y[:, 1]
        stayed[:, 0] = exposures
        stayed[:, 1] = np.bincount(ends.nodes, n_copies * row_events[ends.rows], len(nodes))
    add_to_ancestors(nodes, exposures.reshape(-1, 1))
    _balance(nodes, exposures, stayed, block.joined.labels)


@kernel
def _balance(
    nodes: np.ndarray, exposures: np.ndarray, stayed: np.ndarray, labels: np.ndarray
) -> None:
    """From the roots down, scale two children's rates so that their mean is their parent's.

    That mean includes `stayed[node]`: the exposure and the events of rows that reach neither child.
    """
    for index in range(len(nodes)):
        left = nodes[index].left
        right = nodes[index].right
        if left == NONE:
            continue
        expected = exposures[left] * labels[left, 0] + exposures[right] * labels[right, 0]
        if expected > 0:
            exposure = exposures[left] + exposures[right] + stayed[index, 0]
            scale = labels[index, 0] * exposure / (expected + stayed[index, 1])
            labels[left, 0] *= scale
            labels[right, 0] *= scale


def can_be_corrected(bound: BoundMethod, kind: LabelKind) -> bool:
    """Whether a second set of trees may be grown on the residuals of the first, and added to it.

    The mean of a response of two values is a probability, which a sum might take out of range.
    """
    if kind != "mean":
        return False
    has_weight = bound.weights > 0
    y = bound.y[has_weight]
    is_between = (y > y.min(axis=0)) & (y < y.max(axis=0))
    if not is_between.any():
        return False
    # Labels that are pulled toward the response's mean would add a part of it to every correction.
    centred = bound.y - np.average(y, axis=0, weights=bound.weights[has_weight])
    return find_label_kind(replace(bound, y=centred)) == "mean"


def residuals_out_of_bag(out_of_bag: OutOfBag, tables: list[np.ndarray]) -> np.ndarray:
    """Return `y` less the out-of-bag means of `tables`. It is 0 for a row that every tree drew."""
    y = out_of_bag.training.bound.y
    rows, means = out_of_bag.means(tables)
    residuals = np.zeros(y.shape)
    residuals[rows] = y[rows] - means.reshape(len(rows), *y.shape[1:])
    return residuals


def scale_corrections(corrections: OutOfBag, residuals: np.ndarray) -> np.ndarray | None:
    """Scale the labels of trees grown on `residuals`, in place, by how far they can be trusted.

    Returns each row's scaled correction out of bag, or None if the trees are not worth keeping.
    """
    blocks = corrections.trees.blocks
    weights = corrections.training.bound.weights
    residuals = residuals.reshape(len(weights), -1)
    rows, means = corrections.means(block.joined.labels for block in blocks)
    predicted = np.zeros(residuals.shape)
    predicted[rows] = means

    has_weight = weights > 0
    weighted = weights[has_weight, None] * predicted[has_weight]
    product = np.sum(weighted * residuals[has_weight])
    squares = np.sum(weighted * predicted[has_weight])
    if not product > _LEAST_SLOPE * squares:
        return None
    # The slope of the residuals on the correction is too low, since a row's response has lowered
    # its neighbours' residuals. Twice the slope is the most that does no harm out of bag.
    scale = min(2 * product / squares, 1.0)
    for block in blocks:
        block.joined.labels[:] *= scale
    return scale * predicted
