"""`reestimate`: a tree's splits, with labels and risks from other rows."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..base.checks import brief
from ..base.types import ByRow, Data
from ..columns.frames import Table, as_frame
from ..columns.variables import Variable
from ..engine.frontier import OPEN_NODE
from ..engine.tallies import Tallies, tally
from ..engine.tree import Tree
from ..fit.arguments import names_a_column, read_weights
from ..fit.inputs import FitInputs, TrainingRows, check_data_arguments, read_call
from ..fit.threads import user_code_lock
from ..formula.namespace import callers_namespace
from ..formula.syntax import columns_of, name_of
from ..methods.binding import BoundMethod
from .description import Description, describe_model
from .fit import Fit, Remembered
from .new_rows import encode_new_rows

AnyFit = TypeVar("AnyFit", bound=Fit)


def reestimate(fit: AnyFit, data: Data, weights: ByRow | None = None, **arguments: Any) -> AnyFit:
    """Keep a tree's splits, and take its labels, sizes and risks from other rows.

    Estimates from the rows that chose the splits are too extreme. Those from other rows are
    honest, and validate the tree on another cohort.

    The method's `init` runs on the new rows, with the fit's classes and `parms`. So default priors
    and the survival time scale are the new data's. A node that gets no rows, or no finite label or
    risk, takes its parent's label. Complexities, the cp table and importance stay those that chose
    the tree.

    Parameters
    ----------
    fit : Rpart
    data : DataFrame, dict of columns, or anything with ``to_pandas()``
        It needs the response, and the columns that `predict` would ask for.
    weights : str or sequence, optional
        As for `rpart`. By default the fit's, if they were a column or an expression on columns.
    **arguments
        `subset`, `counts`, `groups` or `na_action` for these rows; the fit's `counts` column and
        `na_action` are the defaults. For a restored model of your own method, also `method` and
        any `parms`.

    Returns
    -------
    Rpart

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> cars = datasets.load("car.test.frame")
    >>> fit = rpart("Mileage ~ Weight", cars[::2], maxdepth=1)
    >>> reestimate(fit, cars[1::2]).frame.n.tolist()
    [30, 20, 10]
    """
    return reestimate_in("reestimate", callers_namespace(), fit, data, weights, arguments)


def reestimate_in(
    verb: str,
    namespace: Mapping[str, Any],
    fit: AnyFit,
    data: Data,
    weights: ByRow | None,
    arguments: dict[str, Any],
) -> AnyFit:
    """`reestimate` on behalf of `verb`, with the variables that its expressions may name."""
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be one tree, such as a bag's bag[0]; got a {type(fit).__name__}")
    check_data_arguments(verb, arguments)
    description, frame = fit.description, as_frame(data, "data")
    if not len(frame):
        raise ValueError("data must have at least one row; got none")
    given = arguments | ({} if weights is None else {"weights": weights})
    arguments = with_method(description, verb, _defaults(description, frame, given) | given)
    scope = scope_for(fit, frame, arguments, namespace)
    absent = _absent_predictors(fit, frame)
    blanks = {name: np.nan for names in absent.values() for name in names}
    filled = frame.assign(**blanks) if blanks else frame
    inputs = read_call(description.encoder, filled, scope, **arguments).inputs
    inputs = _usable(with_classes_of(description, inputs), list(absent))
    with user_code_lock(inputs.method):
        training = inputs.train()
        tree = estimate_nodes(fit.tree, training)
    bound = training.bound.reading(tree.labels)
    if tree.labels.shape[1] != fit.tree.labels.shape[1]:
        widths = f"{fit.tree.labels.shape[1]} values, as in the fit; got {tree.labels.shape[1]}"
        raise ValueError(f"method must give labels of {widths}")
    fresh = describe_model(inputs, bound, description.control)
    grown = fit.as_grown.nodes[["number", "n", "weight", "risk"]].copy()
    return replace(
        fit,
        description=replace(
            fresh,
            encoder=description.encoder,
            excluded_classes=_still_excluded(description, inputs),
            forgotten=fresh.forgotten + _lost_partitions(description, inputs),
        ),
        tree=tree,
        training=training,
        remembered=Remembered(cuts=fit.cuts),
        grown_nodes=grown,
    )


def _defaults(
    description: Description, frame: pd.DataFrame, given: Collection[str]
) -> dict[str, Any]:
    """The fit's arguments that carry over to other rows. Any that these rows lack is asked for."""
    names = {"weights", "counts", "groups", "na_action", "parms", "cost"}.difference(given)
    kept = {name: each for name, each in description.arguments.items() if name in names}
    if not names_a_column(kept.get("groups"), frame):
        kept.pop("groups", None)
    if "counts" in kept and not names_a_column(kept["counts"], frame):
        raise ValueError(
            f"data must have the fit's column of counts, {kept['counts']!r}. If each of its rows "
            "stands for one, pass counts=None."
        )
    try:
        # Without the caller's variables, since an array among them is of the fit's rows.
        read_weights(kept.get("weights"), frame)
    except ValueError as error:
        raise ValueError(
            f"data's own columns must give the fit's weights, {kept['weights']!r}, or you must "
            "pass weights=. For equal ones, pass weights=[1] * len(data)."
        ) from error
    return kept


def _lost_partitions(old: Description, inputs: FitInputs) -> tuple[str, ...]:
    """The fit's groups and labelled folds, if the new rows have none. `xpred` then asks."""
    had_groups = "groups" in (*old.arguments, *old.forgotten)
    had_labels = "xval" in old.forgotten or isinstance(old.arguments.get("xval"), str)
    return ("groups",) * (had_groups and inputs.groups is None) + ("xval",) * had_labels


def _absent_predictors(fit: Fit, frame: pd.DataFrame) -> dict[int, list[str]]:
    """The columns that each predictor lacks. Any that a row or the response needs is refused."""
    encoder, table = fit.description.encoder, Table(frame, "data")
    response, predictors, offsets = encoder.formula
    table.require([name for source in (response, *offsets) for name in columns_of(source)])
    lacking = [
        [name for name in columns_of(each) if name not in table.places] for each in predictors
    ]
    if all(lacking):
        table.require(lacking[0])
    if any(lacking):
        encode_new_rows(encoder, [fit.tree], fit.router.variables, table)
    return {var: names for var, names in enumerate(lacking) if names}


def _usable(inputs: FitInputs, absent: list[int]) -> FitInputs:
    """Apply `na_action` to the predictors that the data has."""
    if not absent:
        return inputs.usable()
    x = inputs.design.x
    x[absent] = np.where(np.isnan(x[np.setdiff1d(range(len(x)), absent)[0]]), np.nan, 0)
    inputs = inputs.usable()
    inputs.design.x[absent] = np.nan
    return inputs


def _still_excluded(old: Description, inputs: FitInputs) -> tuple[int, ...]:
    """A class is a secret only if neither set of rows used it."""
    if not old.excluded_classes:
        return ()
    return tuple(np.setdiff1d(old.excluded_classes, inputs.design.y.codes[inputs.rows]).tolist())


def with_method(description: Description, verb: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments with the model's method, which the caller must supply if it was not saved."""
    arguments = {"method": description.method, **arguments}
    if arguments["method"] is None:
        raise ValueError(f"{verb} needs your method, which is not saved: pass method=")
    if "parms" in description.forgotten and "parms" not in arguments:
        raise ValueError(f"{verb} needs your method's parms, which are not saved: pass parms=")
    return arguments


def scope_for(
    fit: Fit, frame: pd.DataFrame, arguments: Mapping[str, Any], namespace: Mapping[str, Any]
) -> Mapping[str, Any] | None:
    """The variables that expressions may use: none, if one of them may have come from a file."""
    weights = arguments.get("weights")
    is_restored = fit.training is None and weights is fit.description.arguments.get("weights")
    return None if is_restored and weights is not None and weights not in frame else namespace


def with_classes_of(description: Description, inputs: FitInputs) -> FitInputs:
    """The inputs with their response coded by the model's classes, and not by their own."""
    design, classes = inputs.design, description.response_levels
    classes = description.ylevels if classes is None else classes
    if classes is None or design.response.ndim > 1:
        return inputs
    name, unseen = name_of(description.encoder.formula.response), {}  # type: ignore[var-annotated]
    is_factor = description.is_ordered is not None
    if not is_factor and not description.style.has_classes:
        return inputs  # A user's init made its classes from numbers, and will again.
    codes = Variable("factor", tuple(classes.tolist())).encode(design.response, name, unseen)
    is_strange = np.isnan(codes) & ~np.asarray(pd.isna(design.response))
    for row in inputs.rows[is_strange[inputs.rows]][:1]:
        raise ValueError(
            f"the response {name!r} must hold only the fit's classes, {brief(list(classes))}; "
            f"got {brief(design.response[row])}"
        )
    response = pd.Categorical.from_codes(
        np.nan_to_num(codes, nan=-1).astype(np.intp), classes, bool(description.is_ordered)
    )
    design = replace(
        design, response=response if is_factor else np.asarray(response), known_classes=classes
    )
    return replace(inputs, design=design)


def estimate_nodes(tree: Tree, training: TrainingRows) -> Tree:
    """The tree, with every size, label and risk taken from these rows."""
    bound, tallies = training.bound, tally(tree, training.x, training.bound.weights)
    nodes, splits = tree.nodes.copy(), tree.splits.copy()
    nodes["n"], nodes["weight"], splits["count"] = tallies.n, tallies.weight, tallies.counts
    tree = tree._replace(nodes=nodes, splits=splits)
    rows, starts = tree.rows_by_node(tallies.ends)
    labels, nodes["risk"] = _evaluate(tree, bound, rows, starts, tallies)
    is_lacking = ~(np.isfinite(labels).all(axis=1) & np.isfinite(nodes["risk"]))
    if is_lacking[0]:
        raise ValueError(
            f"data must give the root a finite label and risk; got {brief(labels[0])} and "
            f"{nodes['risk'][0]} from {len(rows)} rows"
        )
    for at in np.flatnonzero(is_lacking).tolist():  # Parents come first.
        labels[at] = labels[nodes["parent"][at]]
        nodes["risk"][at] = _loss(bound, rows[starts[at] :][: tallies.n[at]], labels, at)
    is_empty = nodes["weight"] == 0
    labels[is_empty] = getattr(bound.style, "without_rows", np.copy)(labels[is_empty])
    return tree._replace(labels=labels)


def _evaluate(
    tree: Tree, bound: BoundMethod, rows: np.ndarray, starts: np.ndarray, tallies: Tallies
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's label and risk, a level at a time. They are NaN where it weighs nothing."""
    evaluate, depths = bound.evaluator(is_strict=False), tree.depths()
    places, results = [], []
    for depth in np.unique(depths[tallies.weight > 0]):
        level = np.flatnonzero((depths == depth) & (tallies.weight > 0))
        open_nodes = np.zeros(len(level), OPEN_NODE)
        open_nodes["number"], open_nodes["node"] = tree.nodes["number"][level], level
        open_nodes["start"], open_nodes["stop"] = starts[level], (starts + tallies.n)[level]
        with np.errstate(all="ignore"):
            results.append(np.column_stack(evaluate(rows, open_nodes, [bound.parms])))
        places.append(level)
    table = np.full((len(depths), results[0].shape[1]), np.nan)
    table[np.concatenate(places)] = np.concatenate(results)
    return table[:, :-1].copy(), table[:, -1]


def _loss(bound: BoundMethod, rows: np.ndarray, labels: np.ndarray, node: int) -> float:
    """The risk of a node that borrowed its label: its rows' loss, where the method has one."""
    rows = rows[bound.weights[rows] > 0].astype(np.intp)
    if bound.method.error is None or not len(rows):
        return 0.0
    losses = bound.losses(rows, np.zeros_like(rows), labels[node : node + 1], bound.parms)
    total = float(bound.weights[rows] @ losses)
    return total if 0 < total < np.inf else 0.0
