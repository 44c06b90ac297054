"""How much each predictor matters to a tree."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..base.types import Data
from ..engine.tallies import surrogate_gains
from ..engine.tree import SURROGATE
from ..fit.inputs import TrainingRows
from ..fit.threads import start_workers, user_code_lock
from ..formula.names import callers_namespace
from ..model.importance import importance_by_predictor, split_importances
from ..model.model_argument import read_model
from ..model.prediction import Combined
from ..model.single_tree import Fit
from ..model.training_data import training_rows


def importance(
    fit: Fit | Combined,
    kind: Literal["rpart", "breiman", "permutation"] | None = None,
    by_node: bool = False,
    *,
    data: Data | None = None,
    **arguments: Any,
) -> pd.Series | pd.DataFrame:
    """Measure how much each predictor matters to a tree or a bag.

    Parameters
    ----------
    fit : Rpart or Bag
    kind : {"rpart", "breiman", "permutation"}, optional
        R credits a surrogate with the primary's improvement times `adj`. Breiman's credits it with
        the improvement of its own cut, times its agreement; that needs the training rows.
        A tree's default is R's. "permutation" is for bags, and is their default wherever it can
        be had: the mean rise in a tree's out-of-bag loss when the predictor is shuffled.
    by_node : bool
        Give each split node's credits.
    data, **arguments
        As for `residuals`.

    Returns
    -------
    Series, largest first; or with `by_node` a DataFrame of nodes by predictors

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Species ~ .", datasets.load("iris"), maxsurrogate=100)
    >>> importance(fit, "breiman").round(2).to_dict()
    {'Petal.Width': 88.97, 'Petal.Length': 83.99, 'Sepal.Length': 39.23, 'Sepal.Width': 18.15}
    """
    fit = read_model(fit, "importance")
    if not isinstance(fit, Fit):
        return fit.importance(kind, by_node)
    kind = one_of("kind, for a tree,", kind or "rpart", ("rpart", "breiman"))
    tree = fit.as_grown
    split_credits = split_importances(fit.description, tree)
    if kind == "breiman":
        if fit.grown_nodes is not None:
            raise ValueError(
                "Breiman's importance needs the rows that chose the splits: ask the tree from "
                "before reestimate"
            )
        training = training_rows(
            fit, "Breiman's importance", data, callers_namespace(), **arguments
        )
        _, roles = tree.split_roles()
        split_credits = np.where(roles == SURROGATE, _breiman_credits(fit, training), split_credits)

    totals = importance_by_predictor(fit.description, tree.splits["var"], split_credits)
    if by_node:
        return _credits_by_node(fit, split_credits, totals.index)
    return totals


def _breiman_credits(fit: Fit, training: TrainingRows) -> np.ndarray:
    """For each split that is a surrogate, find its own cut's improvement times its agreement."""
    tree = fit.tree
    bound = training.bound
    names = [f"surrogate {rank + 1}" for rank in range(tree.nodes["nsurrogate"].max())]
    with (
        user_code_lock(bound.method),
        start_workers(training, fit.description.encoder, 1, None) as workers,
    ):
        gains = surrogate_gains(tree, training.x, bound.searcher(names), bound.parms, workers)
    if fit.description.is_relative:
        node_of_split, _ = tree.split_roles()
        gains *= tree.scales()[node_of_split]
    return gains * tree.splits["improve"]  # A surrogate's `improve` holds its agreement.


def _credits_by_node(fit: Fit, split_credits: np.ndarray, predictors: pd.Index) -> pd.DataFrame:
    """Lay out each split's credit in a table of the split nodes by these predictors."""
    tree = fit.tree
    node_of_split, _ = tree.split_roles()
    names = np.array(fit.description.encoder.names, object)
    column_of_split = predictors.get_indexer(names[tree.splits["var"]])
    has_credit = split_credits > 0
    table = np.zeros((len(tree.nodes), len(predictors)))
    table[node_of_split[has_credit], column_of_split[has_credit]] = split_credits[has_credit]
    numbers = pd.Index(tree.nodes["number"][tree.is_split], name="node")
    return pd.DataFrame(table[tree.is_split], numbers, predictors)
