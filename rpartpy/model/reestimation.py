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
from ..fit.python_check import check_against_python
from ..fit.threads import user_code_lock
from ..formula.names import callers_namespace
from ..formula.terms import columns_of, name_of
from ..methods.bound import BoundMethod
from .description import Description, describe_model
from .model_argument import read_tree
from .new_rows import absent_columns, encode_new_rows
from .single_tree import Fit, Remembered

AnyFit = TypeVar("AnyFit", bound=Fit)


def reestimate(fit: AnyFit, data: Data, weights: ByRow | None = None, **arguments: Any) -> AnyFit:
    """Keep a tree's splits, and take its labels, sizes and risks from other rows.

    Estimates from the rows that chose the splits are too extreme. Those from other rows are
    honest, and validate the tree on another cohort.

    The method's `init` runs on the new rows, with the fit's classes and `parms`. So default priors
    and the survival time scale are the new data's. A node that gets no rows, or no finite label or
    risk, takes its parent's label. Complexities, the cp table, importance and any p-values stay
    those that chose the tree.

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
    fit = read_tree(fit, "reestimate")
    return reestimate_in("reestimate", callers_namespace(), fit, data, weights, arguments)


def reestimate_in(
    verb: str,
    namespace: Mapping[str, Any],
    fit: AnyFit,
    data: Data,
    weights: ByRow | None,
    arguments: dict[str, Any],
) -> AnyFit:
    """Re-estimate for the function `verb`, whose caller's variables are in `namespace`."""
    check_data_arguments(verb, arguments)
    frame = as_frame(data, "data")
    if not len(frame):
        raise ValueError("data must have at least one row; got none")
    if weights is not None:
        arguments = arguments | {"weights": weights}
    old = fit.description
    arguments = with_method(old, verb, _inherited_arguments(old, frame, arguments) | arguments)
    inputs = _read_other_rows(fit, frame, arguments, namespace)

    with user_code_lock(inputs.method):
        training = inputs.train()
        tree = estimate_nodes(fit.tree, training)
    bound = training.bound.reading(tree.labels)
    if tree.labels.shape[1] != fit.tree.labels.shape[1]:
        widths = f"{fit.tree.labels.shape[1]} values, as in the fit; got {tree.labels.shape[1]}"
        raise ValueError(f"method must give labels of {widths}")

    new = describe_model(inputs, bound, old.control)
    description = replace(
        new,
        encoder=old.encoder,
        alpha=old.alpha,
        excluded_classes=_still_excluded(old, inputs),
        forgotten=new.forgotten + _lost_partitions(old, inputs),
    )
    return replace(
        fit,
        description=description,
        tree=tree,
        training=training,
        remembered=Remembered(cuts=fit.cuts),
        grown_nodes=fit.as_grown.nodes[["number", "n", "weight", "risk"]].copy(),
    )


def _inherited_arguments(
    description: Description, frame: pd.DataFrame, given: Collection[str]
) -> dict[str, Any]:
    """Return the fit's arguments that carry over to other rows, unless they are among `given`.

    Raises if one of them needs a column that `frame` lacks.
    """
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
    """Name the fit's groups and labelled folds, if the new rows have none. `xpred` then asks."""
    lost = []
    had_groups = "groups" in old.arguments or "groups" in old.forgotten
    if had_groups and inputs.groups is None:
        lost.append("groups")
    if "xval" in old.forgotten or isinstance(old.arguments.get("xval"), str):
        lost.append("xval")
    return tuple(lost)


def _read_other_rows(
    fit: Fit, frame: pd.DataFrame, arguments: dict[str, Any], namespace: Mapping[str, Any]
) -> FitInputs:
    """Encode `frame` for the fit. A predictor whose columns it lacks is missing in every row."""
    scope = namespace_for(fit, frame, arguments, namespace)
    absent = _absent_predictors(fit, frame)
    if absent:
        frame = frame.assign(**{name: np.nan for names in absent.values() for name in names})
    inputs = read_call(fit.description.encoder, frame, scope, **arguments).inputs
    inputs = with_classes_of(fit.description, inputs)
    if not absent:
        return inputs.usable()

    # `na_action` must judge a row by the predictors that the data has. So while it runs, the absent
    # ones are missing in just the rows where one of the others is.
    x = inputs.design.x
    present = next(var for var in range(len(x)) if var not in absent)
    x[list(absent)] = np.where(np.isnan(x[present]), np.nan, 0)
    inputs = inputs.usable()
    inputs.design.x[list(absent)] = np.nan
    return inputs


def _absent_predictors(fit: Fit, frame: pd.DataFrame) -> dict[int, list[str]]:
    """Return the columns that each predictor lacks. Raise if a row or the response needs one."""
    encoder = fit.description.encoder
    table = Table(frame, "data")
    response, predictors, offsets = encoder.formula
    table.require([name for source in (response, *offsets) for name in columns_of(source)])
    absent = absent_columns(encoder, range(len(predictors)), table)
    if len(absent) == len(predictors):
        table.require(absent[0])
    if absent:
        encode_new_rows(encoder, [fit.tree], fit.router.variables, table)  # for its checks
    return absent


def _still_excluded(old: Description, inputs: FitInputs) -> tuple[int, ...]:
    """Return the classes that neither the old rows nor the new have, which saving withholds."""
    if not old.excluded_classes:
        return ()
    return tuple(np.setdiff1d(old.excluded_classes, inputs.design.y.codes[inputs.rows]).tolist())


def with_method(description: Description, verb: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Add the model's method to the arguments. The user must give one that was not saved."""
    arguments = {"method": description.method, **arguments}
    if arguments["method"] is None:
        raise ValueError(f"{verb} needs your method, which is not saved: pass method=")
    if "parms" in description.forgotten and "parms" not in arguments:
        raise ValueError(f"{verb} needs your method's parms, which are not saved: pass parms=")
    return arguments


def namespace_for(
    fit: Fit, frame: pd.DataFrame, arguments: Mapping[str, Any], namespace: Mapping[str, Any]
) -> Mapping[str, Any] | None:
    """Return the user's variables, or None if the `weights` expression came from a file.

    An expression could call the user's functions, and nothing in a file may run code.
    """
    weights = arguments.get("weights")
    is_from_file = fit.training is None and weights is fit.description.arguments.get("weights")
    if is_from_file and weights is not None and weights not in frame:
        return None
    return namespace


def with_classes_of(description: Description, inputs: FitInputs) -> FitInputs:
    """Code the inputs' response by the model's classes, and not by its own. Raise for any other."""
    design = inputs.design
    classes = description.response_levels
    if classes is None:
        classes = description.ylevels
    if classes is None or design.response.ndim > 1:
        return inputs
    is_factor = description.is_ordered is not None
    if not is_factor and not description.style.has_classes:
        return inputs  # A user's init made its classes from numbers, and will again.

    name = name_of(description.encoder.formula.response)
    codes = Variable("factor", tuple(classes.tolist())).encode(design.response, name, {})
    is_unknown = np.isnan(codes) & ~np.asarray(pd.isna(design.response))
    unknown_rows = inputs.rows[is_unknown[inputs.rows]]
    if len(unknown_rows):
        raise ValueError(
            f"the response {name!r} must hold only the fit's classes, {brief(list(classes))}; "
            f"got {brief(design.response[unknown_rows[0]])}"
        )
    factor = pd.Categorical.from_codes(
        np.nan_to_num(codes, nan=-1).astype(np.intp), classes, bool(description.is_ordered)
    )
    response = factor if is_factor else np.asarray(factor)
    return replace(inputs, design=replace(design, response=response, known_classes=classes))


def estimate_nodes(tree: Tree, training: TrainingRows) -> Tree:
    """Return a copy of the tree with every size, label and risk taken from these rows."""
    bound = training.bound
    tallies = tally(tree, training.x, bound.weights)
    nodes = tree.nodes.copy()
    nodes["n"] = tallies.n
    nodes["weight"] = tallies.weight
    splits = tree.splits.copy()
    splits["count"] = tallies.counts

    rows, starts = tree.rows_by_node(tallies.ends)
    labels, risks = _evaluate(tree, bound, rows, starts, tallies)
    nodes["risk"] = risks
    check_against_python(bound, tree._replace(nodes=nodes, labels=labels), training.x)

    lacks_estimate = ~(np.isfinite(labels).all(axis=1) & np.isfinite(risks))
    if lacks_estimate[0]:
        raise ValueError(
            f"data must give the root a finite label and risk; got {brief(labels[0])} and "
            f"{risks[0]} from {len(rows)} rows"
        )
    for place in np.flatnonzero(lacks_estimate).tolist():  # Parents come first.
        labels[place] = labels[nodes["parent"][place]]
        own_rows = rows[starts[place] : starts[place] + tallies.n[place]]
        nodes["risk"][place] = _total_loss(bound, own_rows, labels[place])
    is_empty = nodes["weight"] == 0
    labels[is_empty] = bound.style.without_rows(labels[is_empty])
    return tree._replace(nodes=nodes, splits=splits, labels=labels)


def _evaluate(
    tree: Tree, bound: BoundMethod, rows: np.ndarray, starts: np.ndarray, tallies: Tallies
) -> tuple[np.ndarray, np.ndarray]:
    """Ask the method for each node's label and risk. They are NaN where it weighs nothing.

    A node's rows are `tallies.n` of `rows`, from its entry in `starts`. The method takes nodes that
    share no rows, and so gets one depth at a time.
    """
    evaluate = bound.evaluator(is_strict=False)
    depths = tree.depths()
    has_weight = tallies.weight > 0
    places = []
    results = []
    for depth in np.unique(depths[has_weight]):
        chosen = np.flatnonzero((depths == depth) & has_weight)
        open_nodes = np.zeros(len(chosen), OPEN_NODE)
        open_nodes["number"] = tree.nodes["number"][chosen]
        open_nodes["node"] = chosen
        open_nodes["start"] = starts[chosen]
        open_nodes["stop"] = starts[chosen] + tallies.n[chosen]
        with np.errstate(all="ignore"):
            results.append(np.column_stack(evaluate(rows, open_nodes, [bound.parms])))
        places.append(chosen)
    table = np.full((len(depths), results[0].shape[1]), np.nan)
    table[np.concatenate(places)] = np.concatenate(results)
    return table[:, :-1].copy(), table[:, -1]


def _total_loss(bound: BoundMethod, rows: np.ndarray, label: np.ndarray) -> float:
    """Return the weighted loss of predicting `label` for these rows; 0 if there is none to be had.

    It serves as the risk of a node that has borrowed its parent's label.
    """
    rows = rows[bound.weights[rows] > 0].astype(np.intp)
    if bound.method.error is None or not len(rows):
        return 0.0
    losses = bound.losses(rows, np.zeros_like(rows), label[np.newaxis], bound.parms)
    total = float(bound.weights[rows] @ losses)
    return total if 0 < total < np.inf else 0.0
