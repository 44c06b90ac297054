"""Tables with a row for each leaf: `rules`, and `leaves`, which adds confidence intervals."""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...assessment.leaves import leaf_figures
from ...base.types import ByRow, Data
from ...formula.names import callers_namespace
from ...methods.intervals import read_confidence
from ...model.model_argument import read_tree
from ...model.reestimation import reestimate_in
from ...model.single_tree import Fit
from ...model.survival import Times, read_times
from .formatting import (
    LevelNames,
    WrittenCut,
    has_sign,
    quote_level,
    read_digits,
    write_cut,
    write_logical,
)
from .paths import Bound, Limit, Paths


def rules(fit: Fit, digits: int = 7) -> pd.DataFrame:
    """List each leaf's conditions, merged by predictor.

    They describe rows that have those predictors; surrogates place the others.

    Parameters
    ----------
    fit : Rpart
    digits : int
        Significant digits of the cuts in the text. A cut gets more if it needs them to part the
        training values on either side of it, or if those are unknown, as in one tree of a bag.

    Returns
    -------
    DataFrame
        Indexed by node number, with these columns:

        - `rule` and `prediction`.
        - For classes, the `probability` of the predicted class, as `predict` gives it. For other
          methods, a column for each value that the method names.
        - `n`, and the leaf's `share` of the whole tree's weight.
        - The conditions as data. `bounds` maps a predictor to an exact `(low, high)`, where
          low <= x < high, and an open end is infinite. `levels` maps a factor to those allowed.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> rules(rpart("Mileage ~ Weight", datasets.load("car.test.frame"), cp=0.1)).rule.tolist()
    ['Weight >= 3087.5', '2567.5 <= Weight < 3087.5', 'Weight < 2567.5']
    """
    fit = read_tree(fit, "rules")
    nodes = fit.tree.nodes
    is_leaf = ~fit.tree.is_split
    paths = _paths_to_leaves(fit)
    bounds, levels = _limits_as_data(fit, paths)
    writer = _RuleWriter(fit, digits)
    columns = {
        "rule": [writer.rule(path) for path in paths],
        **_prediction_columns(fit, fit.tree.labels[is_leaf]),
        "n": nodes["n"][is_leaf].astype(np.int64),
        "share": nodes["weight"][is_leaf] / nodes["weight"][0],
        "bounds": bounds,
        "levels": levels,
    }
    return pd.DataFrame(columns, _leaf_numbers(fit))


def leaves(
    fit: Fit,
    data: Data | None = None,
    confidence: float = 0.95,
    *,
    times: Times | None = None,
    weights: ByRow | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Tabulate each leaf's rule, size and estimate, with a confidence interval.

    Figures from the rows of the fit are optimistic, since those rows chose the splits: leaves
    differ more than they will in new data, and intervals miss too often. For honest figures,
    pass other rows as `data`.

    Parameters
    ----------
    fit : Rpart
    data : DataFrame, dict of columns, or anything with ``to_pandas()``, optional
        Report on these rows, in place of the fit's; `reestimate` says how they are read. It is
        required for one tree of a bag, and for a tree from R. A restored model needs it if it was
        saved in format 1, or if its method has an `estimate` of its own.
    confidence : float
    times : number or sequence, optional
        For a survival tree: add `survival_<time>`, `lower_<time>` and `upper_<time>` for each.
    weights, **arguments
        As for `reestimate`, along with `data`.

    Returns
    -------
    DataFrame
        Indexed by node number: `rule`, `n`, the columns below, and `indirect`. That counts the
        rows that lacked a predictor of the rule, and were placed by a surrogate or the majority.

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
    fit = read_tree(fit, "leaves")
    confidence = read_confidence(confidence)
    survival_times = None if times is None else read_times(times)
    if data is not None:
        reported = reestimate_in("leaves", callers_namespace(), fit, data, weights, arguments)
    elif arguments or weights is not None:
        argument = next(iter(arguments), "weights")
        raise TypeError(f"leaves takes {argument}= only along with data=")
    else:
        reported = fit
    figures = leaf_figures(reported, confidence, survival_times)
    writer = _RuleWriter(fit, digits=7)
    texts = [writer.rule(path) for path in _paths_to_leaves(fit)]
    return pd.DataFrame({"rule": texts, **figures}, _leaf_numbers(fit))


def _leaf_numbers(fit: Fit) -> pd.Index:
    return pd.Index(fit.tree.nodes["number"][~fit.tree.is_split], name="node")


def _paths_to_leaves(fit: Fit) -> list[list[Limit]]:
    """Return the limits on the path to each leaf, in the tree's order."""
    paths = Paths(fit)
    leaf_nodes = np.flatnonzero(~fit.tree.is_split).tolist()
    return [list(paths.limits(leaf).values()) for leaf in leaf_nodes]


def _prediction_columns(fit: Fit, labels: np.ndarray) -> dict[str, Any]:
    """Return what `rules` shows of the leaves' `labels`, of shape (leaves, values in a label)."""
    if fit.ylevels is None:
        named_values = dict(zip(fit.description.style.names, labels.T))
        return {"prediction": labels[:, 0], **named_values}
    class_numbers = labels[:, 0]  # from 1, or NaN where a leaf has no class
    columns = {"prediction": fit.description.classes(class_numbers)}
    probabilities = fit.description.shares(labels)
    if probabilities is not None:
        is_predicted = class_numbers[:, None] == np.arange(1, len(fit.ylevels) + 1)
        probability = np.where(is_predicted, probabilities, 0).sum(axis=1)
        columns["probability"] = np.where(np.isnan(class_numbers), np.nan, probability)
    return columns


def _limits_as_data(fit: Fit, paths: list[list[Limit]]) -> tuple[list[dict], list[dict]]:
    """Return the columns `bounds` and `levels` of `rules`."""
    names = fit.description.encoder.names
    variables = fit.description.encoder.variables

    @cache  # Many leaves lie under the same limit.
    def allowed(limit: Limit) -> tuple[Any, ...]:
        variable = variables[limit.var]
        if variable.has_levels:
            return tuple(variable.levels[code] for code in limit.codes)
        low = variable.decode(limit.low.cut) if limit.low else -math.inf
        high = variable.decode(limit.high.cut) if limit.high else math.inf
        return low, high

    bounds = []
    levels = []
    for path in paths:
        leaf_bounds = {}
        leaf_levels = {}
        for limit in path:
            if limit.low or limit.high:
                leaf_bounds[names[limit.var]] = allowed(limit)
            else:
                leaf_levels[names[limit.var]] = allowed(limit)
        bounds.append(leaf_bounds)
        levels.append(leaf_levels)
    return bounds, levels


class _RuleWriter:
    """A writer of rules, such as `2 <= x < 5 & colour in {red, blue}`."""

    def __init__(self, fit: Fit, digits: int) -> None:
        self._fit = fit
        self._digits = read_digits(digits)
        self._names = fit.description.encoder.names
        self._variables = fit.description.encoder.variables
        self._level_names = LevelNames(self._variables, minlength=0)
        # Many leaves lie under the same limit, and many limits end at the same cut.
        self._cached_condition = cache(self._condition)
        self._cuts: dict[int, WrittenCut] = {}

    def rule(self, path: list[Limit]) -> str:
        """Join the conditions of a path's limits."""
        return " & ".join(map(self._cached_condition, path)) or "all rows"

    def _condition(self, limit: Limit) -> str:
        variable = self._variables[limit.var]
        if variable.has_levels:
            return self._on_levels(limit)
        if variable.kind == "boolean":
            source = self._fit.description.encoder.formula.predictors[limit.var]
            is_true = limit.high is None
            return " ".join(write_logical(source, self._names[limit.var], is_true))
        return self._on_range(limit)

    def _on_levels(self, limit: Limit) -> str:
        name = self._names[limit.var]
        level_names = self._level_names.of(limit.var)
        listing = ", ".join([quote_level(level_names[code]) for code in limit.codes])
        if len(limit.codes) == 1 and not has_sign(listing):
            return f"{name} = {listing}"
        return f"{name} in {{{listing}}}"

    def _on_range(self, limit: Limit) -> str:
        """Write `x < high`, `x >= low`, or `low <= x < high`."""
        text = self._names[limit.var]
        if limit.high:
            high = self._cut(limit.var, limit.high)
            sign = "<=" if high.equal_is_low else "<"
            text = f"{text} {sign} {high.text}"
        if not limit.low:
            return text
        low = self._cut(limit.var, limit.low)
        if limit.high:
            sign = "<" if low.equal_is_low else "<="
            return f"{low.text} {sign} {text}"
        sign = ">" if low.equal_is_low else ">="
        return f"{text} {sign} {low.text}"

    def _cut(self, var: int, bound: Bound) -> WrittenCut:
        number = bound.number
        if number not in self._cuts:
            cut = self._fit.cuts.get(number)
            self._cuts[number] = write_cut(self._variables[var], bound.cut, cut, self._digits)
        return self._cuts[number]
