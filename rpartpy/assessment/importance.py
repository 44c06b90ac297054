"""How much each predictor matters to a tree."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.checks import one_of
from ..base.types import Data
from ..engine.rescoring import surrogate_gains
from ..engine.tree import SURROGATE
from ..fit.threads import start_workers, user_code_lock
from ..formula.namespace import callers_namespace
from ..model.credit import credits, total_credits
from ..model.fit import Fit
from ..model.prediction import Combined
from ..model.recall import training_rows


def importance(
    fit: Fit | Combined,
    kind: Literal["rpart", "breiman", "permutation"] | None = None,
    by_node: bool = False,
    *,
    data: Data | None = None,
    **arguments: Any,
) -> pd.Series | pd.DataFrame:
    """Credit each predictor with the improvements of its primary and surrogate splits.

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
    if not isinstance(fit, Fit):
        return fit.importance(kind, by_node)
    tree, description = fit.as_grown, fit.description
    owners, roles = tree.split_roles()
    earned = credits(description, tree)
    if one_of("kind, for a tree,", kind or "rpart", ("rpart", "breiman")) == "breiman":
        if fit.grown_nodes is not None:
            raise ValueError(
                "Breiman's importance needs the rows that chose the splits: ask the tree from "
                "before reestimate"
            )
        training = training_rows(
            fit, "Breiman's importance", data, callers_namespace(), **arguments
        )
        bound, ranks = training.bound, range(tree.nodes["nsurrogate"].max())
        with (
            user_code_lock(bound.method),
            start_workers(training, description.encoder, 1, None) as workers,
        ):
            search = bound.searcher([f"surrogate {rank + 1}" for rank in ranks])
            gains = surrogate_gains(tree, training.x, search, bound.parms, workers)
        gains *= tree.nodes["risk"][owners] if description.is_relative else 1
        earned = np.where(roles == SURROGATE, gains * tree.splits["improve"], earned)
    totals = total_credits(description, tree.splits["var"], earned)
    if not by_node:
        return totals
    columns = totals.index.get_indexer(
        np.array(description.encoder.names, object)[tree.splits["var"]]
    )
    table, has_credit = np.zeros((len(tree.nodes), len(totals))), earned > 0
    table[owners[has_credit], columns[has_credit]] = earned[has_credit]
    numbers = pd.Index(tree.nodes["number"][tree.is_split], name="node")
    return pd.DataFrame(table[tree.is_split], numbers, totals.index)
