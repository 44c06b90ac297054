"""R's variable importance: the improvement of each split, summed by predictor."""

import numpy as np
import pandas as pd

from ..engine.tree import PRIMARY, SURROGATE, Tree
from .description import Description


def split_importances(description: Description, tree: Tree) -> np.ndarray:
    """Return what each of `tree.splits` adds to its predictor's importance.

    A primary split adds its improvement. A surrogate adds the primary's improvement times its own
    adjusted agreement. A competitor adds nothing.
    """
    owners, roles = tree.split_roles()
    improvements = tree.splits["improve"][tree.nodes["first_split"][owners]]
    if description.is_relative:
        improvements = improvements * tree.scales()[owners]
    shares = np.where(roles == SURROGATE, tree.splits["adj"], 0.0)
    shares[roles == PRIMARY] = 1.0
    return improvements * shares


def importance_by_predictor(
    description: Description, variables: np.ndarray, amounts: np.ndarray
) -> pd.Series:
    """Sum `amounts` by the predictors' places in `variables`. Largest first, and without zeros."""
    totals = np.bincount(variables, amounts).astype(np.float64)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    names = [description.encoder.names[var] for var in order]
    return pd.Series(totals[order], names, name="importance")
