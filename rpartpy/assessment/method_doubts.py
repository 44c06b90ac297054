"""Signs that a method which runs may still give a wrong tree. Each is reported as a sentence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..columns.variables import Variable
from ..control import Control
from ..engine.routing import route
from ..engine.tree import Tree
from ..fit.inputs import FitInputs, TrainingRows
from ..methods.binding import BoundMethod
from ..methods.plain import declares
from ..model.fitting import grow_fit

_MOST_PREDICTORS = 20
_MOST_RISE = 1.05  # of the deviance, by a split; shrunken labels raise it a little
_MOST_GAP = 0.2  # between summed losses and the deviance, as a share of the root's


def why_no_split(inputs: FitInputs, control: Control) -> str | None:
    """Why a method would not split these rows at any `cp`, or None if it would."""

    def grow(**changes: Any) -> Tree:
        return grow_fit(inputs, replace(control, **changes), None, None, False).tree

    unpruned = grow(cp=0.0, maxdepth=4)
    if unpruned.is_split[0]:
        return None
    if unpruned.nodes["risk"][0] == 0:
        return (
            "the method never splits, since the root's deviance is 0. Pruning needs a deviance "
            "that splits lower. If it is lost in rounding, centre the response."
        )
    if len(inputs.rows) < control.minsplit:
        return f"the method was not tried on a split: minsplit is {control.minsplit} rows."
    if grow(cp=-1.0, maxdepth=1).is_split[0]:
        return "the method never splits: no split that it finds lowers the deviance."
    return "the method never splits: no split has a goodness above 0. Is its sign right?"


def doubt_nodes(tree: Tree) -> Iterator[str]:
    nodes = tree.nodes
    for number in nodes["number"][np.isnan(tree.labels).any(axis=1)][:1]:
        yield f"the label of node {number} is NaN."
    below = nodes["risk"][nodes["left"]] + nodes["risk"][nodes["right"]]
    for number in nodes["number"][tree.is_split & (below > nodes["risk"] * _MOST_RISE)][:1]:
        yield f"eval gives the children of node {number} more deviance than the node itself."


def doubt_losses(tree: Tree, training: TrainingRows) -> Iterator[str]:
    """`xerror` is a loss over the root's deviance, so a node's own rows must lose its deviance."""
    bound, ends = training.bound, route(tree, training.x)
    if bound.method.error is None or bound.method.is_built_in:
        return
    rows, risks = np.flatnonzero(bound.weights), tree.nodes["risk"]
    in_leaves = rows[~tree.is_split[ends[rows]]]
    totals, lowest = [], 0.0
    for own, nodes in ((rows, np.zeros_like(rows)), (in_leaves, ends[in_leaves])):
        losses = bound.losses(own, nodes, tree.labels, bound.parms)
        totals.append(bound.weights[own] @ losses)
        lowest = min(lowest, losses.min())
    if lowest < -1e-9 * risks[0] / bound.weights.sum():
        yield f"error gives a negative loss, {lowest:.4g}. A perfect prediction should lose 0."
    deviances = (risks[0], risks[~tree.is_split].sum())
    for place, total, deviance in zip(("the root", "the leaves"), totals, deviances):
        if abs(total - deviance) > _MOST_GAP * risks[0] > 0:
            yield (
                f"error is on another scale than the deviance: its weighted sum over {place} is "
                f"{total:.4g}, and the deviance {deviance:.4g}. So xerror will not compare with "
                "rel error."
            )
            return


def doubt_calls(
    training: TrainingRows, variables: Sequence[Variable], minbucket: int
) -> Iterator[str]:
    """Call `eval` and `split` again, on shuffled rows, and with other weights."""
    bound, generator = training.bound, np.random.default_rng(0)
    rows = np.flatnonzero(bound.weights)
    compare = partial(
        _compare, bound.weights, bound.weights * generator.integers(1, 9, len(bound.weights))
    )
    yield from compare("eval", partial(_evaluate, bound), rows, generator.permutation(rows))
    for var, variable in enumerate(variables[:_MOST_PREDICTORS]):
        is_cut, values = variable.kind != "factor", training.x[var] + (variable.kind == "ordered")
        present = rows[~np.isnan(values[rows])]
        if len(np.unique(values[present])) > 1 and len(present) >= 2 * minbucket:
            orders = (
                each[np.argsort(values[each], kind="stable")]
                for each in (present, generator.permutation(present))
            )
            part = f"split, on {'continuous predictors' if is_cut else 'factors'},"
            yield from compare(part, partial(_score, bound, values, is_cut, minbucket), *orders)


def _call(
    bound: BoundMethod,
    function: Any,
    rows: np.ndarray,
    weights: np.ndarray,
    *others: Any,
    **offers: Any,
) -> Any:
    offers["rows"] = bound.positions[rows]
    extras = {name: value for name, value in offers.items() if declares(function, name)}
    return function(bound.y[rows], weights[rows], *others, **extras)


def _evaluate(bound: BoundMethod, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    result = _call(bound, bound.method.eval, rows, weights, bound.parms)
    return np.append(result["label"], result["deviance"])


def _score(
    bound: BoundMethod,
    values: np.ndarray,
    is_cut: bool,
    minbucket: int,
    rows: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The goodness of each cut that could be made, or of a factor's best."""
    x = values[rows] if is_cut else values[rows].astype(np.intp)
    split, least = bound.method.split, max(minbucket, 1)
    result = _call(bound, split, rows, weights, x, bound.parms, is_cut, minbucket=least)
    goodness = np.maximum(np.ravel(result["goodness"]), 0)
    return goodness[np.diff(values[rows]) > 0] if is_cut else goodness.max(keepdims=True)


def _compare(
    weights: np.ndarray,
    other_weights: np.ndarray,
    part: str,
    run: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rows: np.ndarray,
    shuffled: np.ndarray,
) -> Iterator[str]:
    first = run(rows, weights)
    scale = abs(first[np.isfinite(first)]).max(initial=0)

    def is_same(other: np.ndarray) -> bool:
        return np.allclose(first, other, 1e-6, 1e-9 * scale, equal_nan=True)

    if not is_same(run(rows, weights)):
        yield f"{part} gives different answers to the same call."
    elif not is_same(run(shuffled, weights)):
        yield f"{part} depends on the row order: shuffling the rows changes its answer."
    if scale and is_same(run(rows, other_weights)):
        yield f"{part} ignores the weights: changing them changes nothing."
