"""`leaves`: the table of a tree that a paper prints."""

from typing import Any

import pandas as pd

from ...assessment.leaves import leaf_figures
from ...base.types import ByRow, Data
from ...formula.namespace import callers_namespace
from ...methods.intervals import read_confidence
from ...model.fit import Fit
from ...model.reestimation import reestimate_in
from ...model.survival import Times, read_times
from .leaf_rules import rule_texts


def leaves(
    fit: Fit,
    data: Data | None = None,
    confidence: float = 0.95,
    *,
    times: Times | None = None,
    weights: ByRow | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Each leaf's rule, size and estimate, with a confidence interval.

    Figures from the rows of the fit are optimistic, since those rows chose the splits: leaves
    differ more than they will in new data, and intervals cover too seldom. For honest figures,
    pass other rows as `data`.

    Parameters
    ----------
    fit : Rpart
    data : DataFrame, dict of columns, or anything with ``to_pandas()``, optional
        Report on these rows, as `reestimate` reads them. One tree of a bag needs it. So does a
        restored model that was saved in format 1, or whose method has an `estimate` of its own.
    confidence : float
    times : number or sequence, optional
        For a survival tree: add `survival_<time>`, `lower_<time>` and `upper_<time>` for each.
    weights, **arguments
        As for `reestimate`, along with `data`.

    Returns
    -------
    DataFrame
        Indexed by node number: `rule`, `n`, the columns below, and `indirect`, which counts the
        rows that a surrogate or the majority sent to the leaf, and so the rule does not describe.

        - anova: `mean`, with Student's t interval as `lower` and `upper`.
        - Classes: `prediction`, and `accuracy`, its share of the leaf, with `lower` and `upper`.
          Then `count_`, `share_`, `lower_` and `upper_` for each class. The intervals are
          Wilson's. Shares are those of the data, whatever the priors.
        - poisson: `events`, `exposure` and their ratio `rate`, with the exact Poisson interval.
          `prediction` is the rate after shrinkage.
        - Survival: the relative `hazard`, `events`, and the `median`, whose `lower` and `upper`
          are where the limits of `survival_curves` fall to a half.
        - Your own method: what its `estimate` returns, or else its label, with no interval.

        The interval of a mean, share or rate allows for unequal weights, by Kish's effective number
        of rows, and for `groups`, by the design effect in that leaf. Survival's limits are R's:
        they take rows to be independent, and count a weight as so many rows.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> cars = datasets.load("car.test.frame")
    >>> fit = rpart("Mileage ~ Weight", cars[::2], maxdepth=1)
    >>> leaves(fit, cars[1::2]).round(1).reset_index()
       node            rule   n  mean  lower  upper  indirect
    0     2  Weight >= 2730  20  21.6   20.3   22.9         0
    1     3   Weight < 2730  10  29.6   26.5   32.7         0
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be a single tree; got a {type(fit).__name__}")
    confidence, asked = read_confidence(confidence), None if times is None else read_times(times)
    if data is None and (arguments or weights is not None):
        raise TypeError(f"leaves takes {next(iter(arguments), 'weights')}= only along with data=")
    reported = fit
    if data is not None:
        reported = reestimate_in("leaves", callers_namespace(), fit, data, weights, arguments)
    figures = leaf_figures(reported, confidence, asked)
    index = pd.Index(fit.tree.nodes["number"][~fit.tree.is_split], name="node")
    return pd.DataFrame({"rule": rule_texts(fit), **figures}, index)
