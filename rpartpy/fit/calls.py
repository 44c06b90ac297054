"""Reading the arguments that `rpart`, `cross_predict`, `bagging` and `forest` share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..columns.frames import as_frame
from ..formula.design import Design, Encoder, build_design, rebuild_design
from ..formula.terms import Term
from ..methods.protocol import as_method
from .arguments import by_row, read_costs
from .inputs import FitInputs
from .partitions import read_counts, read_fold_labels, read_groups
from .selection import read_subset, read_weights

ARGUMENTS = ("weights", "subset", "na_action", "groups", "counts", "method", "parms", "cost")
"""Those that a verb takes along with a model's `data`."""


class Call(NamedTuple):
    """A call, read. With `counts`, everything in it is of the frame with its rows repeated."""

    inputs: FitInputs
    frame: pd.DataFrame
    folds: dict[str, Any]  # by argument: a number, a splitter, or a label for each row


def read_call(
    formula: Any,
    data: Any,
    namespace: Mapping[str, Any] | None,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: Any = None,
    method: Any = None,
    parms: Any = None,
    cost: Any = None,
    groups: Any = None,
    counts: Any = None,
    folds: Mapping[str, Any] | None = None,
    is_training: bool = False,
) -> Call:
    """`folds` holds `xval` and its like, by name. Without a `namespace`, no text can run code.

    `formula` may be an existing fit's `Encoder`, and `data` then `is_training` data, or is new.
    """
    frame, folds = as_frame(data, "data"), folds or {}
    given = {"weights": weights, "subset": subset, "na_action": na_action}
    given |= {"groups": groups, "counts": counts, **folds}
    labels = {name: read_fold_labels(name, each, frame) for name, each in folds.items()}
    groups = None if groups is None else read_groups(groups, frame)
    if counts is not None:
        copies = read_counts(counts, frame)
        sources = np.repeat(np.arange(len(frame)), copies)
        # An expression is left to be worked out on the repeated frame.
        if np.ndim(weights):
            weights = by_row("weights", weights, frame.index)[sources]
        if not isinstance(subset, str | None):
            times_chosen = np.bincount(read_subset(subset, frame, {}), minlength=len(frame))
            subset = _chosen(times_chosen[sources])
        labels = {name: each[sources] if np.ndim(each) else each for name, each in labels.items()}
        groups, frame = None if groups is None else groups[sources], frame.take(sources)
    if isinstance(formula, Encoder):
        design = rebuild_design(formula, frame, is_training)
    else:
        reserved = [
            each for each in (given["groups"], counts, *folds.values()) if isinstance(each, str)
        ]
        design = build_design(formula, frame, {} if namespace is None else namespace, reserved)
    method = as_method(_guess_method(design) if method is None else method)
    rows, costs = read_subset(subset, frame, namespace), read_costs(cost, design.encoder.names)
    weights = read_weights(weights, frame, namespace)
    inputs = FitInputs(
        design, frame.index, rows, weights, costs, method, parms, na_action, groups, given
    )
    return Call(inputs, frame, labels)


def _guess_method(design: Design) -> str:
    response = design.encoder.formula.response
    if isinstance(design.y, pd.Categorical):
        return "class"
    if isinstance(response, Term) and response.function == "Surv":
        return "exp"
    return "poisson" if design.y.ndim == 2 else "anova"


def check_arguments(verb: str, arguments: Mapping[str, Any]) -> None:
    for name in arguments.keys() - ARGUMENTS:
        raise TypeError(f"{verb} takes only {', '.join(ARGUMENTS)} beside data=; got {name!r}")


def _chosen(times: np.ndarray) -> np.ndarray:
    """A subset that takes each row so many times: a mask, or else positions."""
    return times == 1 if times.max() <= 1 else np.repeat(np.arange(len(times)), times)
