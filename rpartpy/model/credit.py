"""R's variable importance: what each split earns its predictor."""

import numpy as np
import pandas as pd

from ..engine.tree import PRIMARY, SURROGATE, Tree
from .description import Description


def credits(description: Description, tree: Tree) -> np.ndarray:
    """What each split adds to its predictor's importance."""
    owners, roles = tree.split_roles()
    gains = tree.splits["improve"][tree.nodes["first_split"][owners]]
    gains = gains * tree.nodes["risk"][owners] if description.is_relative else gains
    return gains * ((roles == PRIMARY) + (roles == SURROGATE) * tree.splits["adj"])


def total_credits(
    description: Description, variables: np.ndarray, credits: np.ndarray
) -> pd.Series:
    totals = np.bincount(variables, credits).astype(np.float64)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    return pd.Series(
        totals[order], [description.encoder.names[var] for var in order], name="importance"
    )
