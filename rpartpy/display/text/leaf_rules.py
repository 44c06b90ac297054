"""A tree as one rule for each leaf."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ...engine.tree import LEFT, RIGHT
from ...model.fit import Fit
from .words import Phrases


def rules(fit: Fit, digits: int = 7) -> pd.DataFrame:
    """List each leaf's conditions, merged by predictor.

    They describe rows that have those predictors; surrogates place the others.

    Parameters
    ----------
    fit : Rpart
    digits : int
        Significant digits of the cuts in the text.

    Returns
    -------
    DataFrame
        Indexed by node number: `rule`, `prediction`, `n`, `share` of the rows, and the conditions
        as data. `bounds` maps a predictor to an exact `(low, high)`, where low <= x < high; an
        open end is infinite. `levels` maps a factor to the levels allowed.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> rules(rpart("Mileage ~ Weight", datasets.load("car.test.frame"), cp=0.1)).rule.tolist()
    ['Weight >= 3087.5', '2567.5 <= Weight < 3087.5', 'Weight < 2567.5']
    """
    tree, phrases = fit.tree, Phrases(fit, digits, readable=True)
    names, variables = phrases.encoder.names, phrases.encoder.variables
    # For each node and predictor: its limits, those as the user's values, and as text.
    paths: dict[int, dict[int, tuple[Any, Any, str]]] = {0: {}}
    links = (tree.nodes[name][tree.is_split].tolist() for name in ("first_split", "left", "right"))
    for at, split, *children in zip(np.flatnonzero(tree.is_split).tolist(), *links):
        path, var = paths.pop(at), phrases.vars[split]
        narrow = _narrow_levels if variables[var].has_levels else _narrow_bounds
        for side, child in zip((LEFT, RIGHT), children):
            paths[child] = {**path, var: narrow(phrases, split, side, path.get(var, [None])[0])}
    leaves = np.flatnonzero(~tree.is_split)
    ends = [paths[leaf] for leaf in leaves.tolist()]
    values, sizes = tree.labels[leaves, 0], tree.nodes["n"][leaves].astype(np.int64)
    has_levels = [variable.has_levels for variable in variables]
    columns = {
        "rule": [" & ".join([each[2] for each in path.values()]) or "all rows" for path in ends],
        "prediction": values if fit.ylevels is None else fit.description.classes(values),
        "n": sizes,
        "share": sizes / tree.nodes["n"][0],
        "bounds": [
            {names[var]: each[1] for var, each in path.items() if not has_levels[var]}
            for path in ends
        ],
        "levels": [
            {names[var]: each[1] for var, each in path.items() if has_levels[var]} for path in ends
        ],
    }
    return pd.DataFrame(columns, pd.Index(tree.nodes["number"][leaves], name="node"))


def _narrow_levels(phrases: Phrases, split: int, side: int, allowed: Any) -> tuple[Any, Any, str]:
    var = phrases.vars[split]
    codes = [
        code for code in phrases.fit.level_sides(split)[side] if allowed is None or code in allowed
    ]
    listing, levels = phrases.list_levels(var, codes), phrases.encoder.variables[var].levels
    text = f"= {listing}" if len(codes) == 1 else f"in {{{listing}}}"
    return set(codes), tuple(levels[code] for code in codes), f"{phrases.name(split)} {text}"


def _narrow_bounds(phrases: Phrases, split: int, side: int, limits: Any) -> tuple[Any, Any, str]:
    var, cut, name = phrases.vars[split], phrases.cuts[split], phrases.name(split)
    variable, (low, high) = phrases.encoder.variables[var], limits or (None, None)
    low, high = (low, cut) if side == phrases.low_sides[split] else (cut, high)
    if low is None or high is None:
        text = name + phrases.test(split, side)
    else:
        text = f"{phrases.cut(var, low)} <= {name} < {phrases.cut(var, high)}"
    exact = (-math.inf if low is None else low, math.inf if high is None else high)
    return (low, high), tuple(map(variable.decode, exact)), text
