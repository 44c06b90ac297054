"""`check_method`: try a user's method, and say what is wrong or doubtful."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..base.types import ByRow, Data
from ..control import Control, merge_control
from ..engine.routing import route
from ..engine.tree import Tree
from ..fit.inputs import FitInputs, TrainingRows, read_call
from ..fit.threads import user_code_lock
from ..formula.names import callers_namespace
from ..methods.bound import BoundMethod
from ..methods.plain import declares
from ..methods.protocol import Method, MethodName
from ..methods.validation import FORMATS
from ..model.growing import grow_fit
from ..model.node_texts import node_texts
from ..model.single_tree import Fit

_SAMPLE_SIZES = (500, 10_000)
_MOST_PREDICTORS = 20  # on which `split` is called again
_MOST_RISE = 0.05  # of the deviance, by a split; shrunken labels raise it a little
_MOST_GAP = 0.2  # between summed losses and the deviance, as a share of the root's
_KEEPS_ANY_SPLIT = -1e9  # a cp
_LEAST_GROWTH = 1.1  # of a goodness, when every row is given twice


@dataclass(repr=False)
class MethodReport:
    """What `check_method` found. It prints in plain words, and is true if it found nothing.

    Attributes
    ----------
    problems : list of str
        Mistakes that would stop a fit.
    doubts : list of str
        What would let a fit run, but perhaps give a wrong tree.
    """

    problems: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not (self.problems or self.doubts)

    def __repr__(self) -> str:
        lines = [f"Wrong: {each}" for each in self.problems]
        lines += [f"Doubtful: {each}" for each in self.doubts]
        return "\n".join(lines) or "The method passed every check."


def check_method(
    method: Method | MethodName | Mapping[str, Any],
    formula: str,
    data: Data,
    *,
    weights: ByRow | None = None,
    parms: Any = None,
    **control_arguments: Any,
) -> MethodReport:
    """Try a method on a sample of the data, and say what is wrong or doubtful.

    An exception or a result of the wrong shape is reported as a problem. These are doubts:

    - a method that never splits, or whose splits raise the deviance;
    - a deviance that is the same in every node, or a label that is NaN;
    - a goodness that does not grow with the rows, and so favours predictors with missing values;
    - an `error` that is negative, or on another scale than the deviance;
    - results that depend on the order of the rows or on earlier calls, or that ignore the weights.

    The sample is 500 rows, or up to 10,000 if those give no tree.

    Parameters
    ----------
    method : Method or dict
    formula, data, weights, parms, **control_arguments
        As for `rpart`.

    Returns
    -------
    MethodReport

    Examples
    --------
    >>> from rpartpy import Method, anova, datasets
    >>> def unweighted(y, wt, parms):
    ...     return {"label": y.mean(), "deviance": ((y - y.mean()) ** 2).sum()}
    >>> method = Method(anova.init, unweighted, anova.split)
    >>> check_method(method, "Temp ~ .", datasets.load("airquality"))
    Doubtful: eval ignores the weights: changing them changes nothing.
    """
    control = merge_control(None, control_arguments)
    call = read_call(
        formula, data, callers_namespace(), weights=weights, method=method, parms=parms
    )
    inputs = call.inputs.usable()
    shuffled = np.random.default_rng(0).permutation(inputs.rows)
    with user_code_lock(inputs.method):
        # A method may well need more rows in a node than a small sample has.
        for size in _SAMPLE_SIZES:
            sample = replace(inputs, rows=np.sort(shuffled[:size]))
            report, has_split = _check_sample(sample, control)
            if (has_split and not report.problems) or size >= len(shuffled):
                break
    return report


def _check_sample(inputs: FitInputs, control: Control) -> tuple[MethodReport, bool]:
    """Find what is wrong or doubtful on these rows, and whether the method splits them."""
    report = MethodReport()
    has_split = True
    try:
        fit = grow_fit(inputs, control, None, None, False)
        assert fit.training is not None
        if not fit.tree.is_split[0] and (reason := _why_no_split(inputs, control, fit.training)):
            report.doubts.append(reason)
            has_split = False
        report.doubts += _doubt_nodes(fit.tree)
        if not np.isnan(fit.tree.labels).any():  # Or else all that follows would complain of it.
            report.doubts += _doubt_losses(fit.tree, fit.training)
            _try_folds_and_texts(fit, inputs)
            report.doubts += dict.fromkeys(_doubt_calls(fit, fit.training))  # each doubt once
    except Exception as error:
        report.problems.append(_describe_error(error))
    return report, has_split


def _try_folds_and_texts(fit: Fit, inputs: FitInputs) -> None:
    """Run the functions that only cross-validation and display call, to see if they raise."""
    folds = np.arange(len(inputs.rows)) % 5
    grow_fit(inputs, fit.control, folds, None, False)
    for kind in FORMATS:
        node_texts(fit, kind, 4)


def _describe_error(error: Exception) -> str:
    """Word an exception, with the line of the user's code from which it came, if any."""
    package = Path(__file__).parents[1]
    for frame in traceback.extract_tb(error.__traceback__):
        if package not in Path(frame.filename).parents:
            place = f"{frame.filename}, line {frame.lineno}"
            return f"{frame.name} raised {type(error).__name__}: {error} ({place})"
    return str(error)


# Doubts about the tree. Each doubt is one sentence.


def _why_no_split(inputs: FitInputs, control: Control, training: TrainingRows) -> str | None:
    """Say why a method would not split these rows at any `cp`, or return None if it would."""

    def grow(**changes: Any) -> Tree:
        return grow_fit(inputs, replace(control, **changes), None, None, False).tree

    unpruned = grow(cp=0.0, maxdepth=4)
    if unpruned.is_split[0]:
        return None
    root_risk = unpruned.nodes["risk"][0]
    if unpruned.scales()[0] == 0:
        return (
            "the method never splits, since the root's deviance is 0. Pruning needs a deviance "
            "that splits lower. If it is lost in rounding, centre the response."
        )
    if len(inputs.rows) < control.minsplit:
        return f"the method was not tried on a split: minsplit is {control.minsplit} rows."

    bound = training.bound
    rows = np.flatnonzero(bound.weights)
    halves = np.array_split(rows, 2)
    if all(_call_eval(bound, half, bound.weights)[-1] == root_risk for half in halves):
        return (
            f"the method never splits, since its risk is constant: the deviance is {root_risk:.4g} "
            "for all the rows, and for each half of them. It should be the sum of the rows' losses."
        )
    if grow(cp=_KEEPS_ANY_SPLIT, maxdepth=1).is_split[0]:
        return "the method never splits: no split that it finds lowers the deviance."
    return "the method never splits: no split has a goodness above 0. Is its sign right?"


def _doubt_nodes(tree: Tree) -> Iterator[str]:
    """Doubt the first label that is NaN, and the first split that raises the deviance."""
    nodes = tree.nodes
    has_nan = np.isnan(tree.labels).any(axis=1)
    if has_nan.any():
        yield f"the label of node {nodes['number'][has_nan][0]} is NaN."
    childrens_risk = nodes["risk"][nodes["left"]] + nodes["risk"][nodes["right"]]
    rise = childrens_risk + nodes["stayed_risk"] - nodes["risk"]
    raises_risk = tree.is_split & (rise > _MOST_RISE * tree.scales())
    if raises_risk.any():
        number = nodes["number"][raises_risk][0]
        yield f"eval gives the children of node {number} more deviance than the node itself."


def _doubt_losses(tree: Tree, training: TrainingRows) -> Iterator[str]:
    """Doubt an `error` that is negative, or whose sum over a node's own rows is not its deviance.

    The two must agree because `xerror` is a sum of losses over the root's deviance.
    """
    bound = training.bound
    if bound.method.error is None or bound.method.is_built_in:
        return
    node_of_row = route(tree, training.x)
    rows = np.flatnonzero(bound.weights)
    leaf_rows = rows[~tree.is_split[node_of_row[rows]]]
    root_losses = bound.losses(rows, np.zeros_like(rows), tree.labels, bound.parms)
    leaf_losses = bound.losses(leaf_rows, node_of_row[leaf_rows], tree.labels, bound.parms)

    risks = tree.nodes["risk"]
    scale = tree.scales()[0]
    lowest = min(root_losses.min(), leaf_losses.min())
    if not bound.method.likelihood and lowest < -1e-9 * scale / bound.weights.sum():
        yield f"error gives a negative loss, {lowest:.4g}. A perfect prediction should lose 0."
    for place, total, deviance in (
        ("the root", bound.weights[rows] @ root_losses, risks[0]),
        ("the leaves", bound.weights[leaf_rows] @ leaf_losses, risks[~tree.is_split].sum()),
    ):
        if scale > 0 and abs(total - deviance) > _MOST_GAP * scale:
            yield (
                f"error is on another scale than the deviance: its weighted sum over {place} is "
                f"{total:.4g}, and the deviance {deviance:.4g}. So xerror will not compare with "
                "rel error."
            )
            return


# Doubts from calling `eval` and `split` directly

# Calls one of them on some rows, given every row's weight, and returns the numbers to compare.
_PartCall = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _doubt_calls(fit: Fit, training: TrainingRows) -> Iterator[str]:
    """Call `eval` and `split` again: on shuffled rows, with other weights, and on doubled rows."""
    bound = training.bound
    minbucket = fit.control.minbucket
    generator = np.random.default_rng(0)
    rows = np.flatnonzero(bound.weights)
    other_weights = bound.weights * generator.integers(1, 9, len(bound.weights))
    compare = partial(_compare_calls, weights=bound.weights, other_weights=other_weights)
    yield from compare("eval", partial(_call_eval, bound), rows, generator.permutation(rows))

    growths = []
    for var, variable in enumerate(fit.description.encoder.variables[:_MOST_PREDICTORS]):
        values = training.x[var]
        if variable.kind == "ordered":
            values = values + 1  # A split gets an ordered factor's levels numbered from 1.
        present = rows[~np.isnan(values[rows])]
        if len(np.unique(values[present])) < 2 or len(present) < 2 * minbucket:
            continue
        in_order = present[np.argsort(values[present], kind="stable")]
        shuffled = generator.permutation(present)
        ties_shuffled = shuffled[np.argsort(values[shuffled], kind="stable")]

        is_continuous = variable.kind != "factor"
        part = "split, on continuous predictors," if is_continuous else "split, on factors,"
        call = partial(_call_split, bound, values, is_continuous, minbucket)
        yield from compare(part, call, in_order, ties_shuffled)

        best = call(in_order, bound.weights).max()
        if 0 < best < np.inf:
            growths.append(call(in_order.repeat(2), bound.weights).max() / best)

    # A relative goodness is a share of the deviance, by which the engine multiplies it.
    if growths and max(growths) < _LEAST_GROWTH and not fit.description.is_relative:
        yield (
            "the goodness does not grow with the rows: giving each row twice does not raise it. So "
            "a predictor that is mostly missing can win by chance. Multiply the goodness by the "
            "weight of both sides or, if it is a share of the deviance, pass relative=True."
        )


def _compare_calls(
    part: str,
    call: _PartCall,
    rows: np.ndarray,
    shuffled_rows: np.ndarray,
    *,
    weights: np.ndarray,
    other_weights: np.ndarray,
) -> Iterator[str]:
    """Doubt a part whose answer changes when it should not, or stays when it should change."""
    first = call(rows, weights)
    scale = abs(first[np.isfinite(first)]).max(initial=0)

    def is_same(other: np.ndarray) -> bool:
        return np.allclose(first, other, rtol=1e-6, atol=1e-9 * scale, equal_nan=True)

    if not is_same(call(rows, weights)):
        yield f"{part} gives different answers to the same call."
    elif not is_same(call(shuffled_rows, weights)):
        yield f"{part} depends on the row order: shuffling the rows changes its answer."
    if scale > 0 and is_same(call(rows, other_weights)):
        yield f"{part} ignores the weights: changing them changes nothing."


def _call_eval(bound: BoundMethod, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the label's values for a node of these rows, and then its deviance."""
    evaluate = bound.method.eval
    extras = _declared(evaluate, rows=bound.positions[rows])
    result = evaluate(bound.y[rows], weights[rows], bound.parms, **extras)
    return np.append(result["label"], result["deviance"])


def _call_split(
    bound: BoundMethod,
    values: np.ndarray,
    is_continuous: bool,
    minbucket: int,
    rows: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return the goodness of each cut between distinct values, or of a factor's best split.

    `values` holds one predictor for every row, and `rows` is in its order.
    """
    split = bound.method.split
    x = values[rows] if is_continuous else values[rows].astype(np.intp)
    extras = _declared(split, rows=bound.positions[rows], minbucket=max(minbucket, 1))
    result = split(bound.y[rows], weights[rows], x, bound.parms, is_continuous, **extras)
    goodness = np.maximum(np.ravel(result["goodness"]), 0)
    if is_continuous:
        return goodness[np.diff(x) > 0]
    return goodness.max(keepdims=True)


def _declared(function: Any, **arguments: Any) -> dict[str, Any]:
    """Keep those of the optional arguments that a function declares."""
    return {name: value for name, value in arguments.items() if declares(function, name)}
