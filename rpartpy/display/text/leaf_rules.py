"""A tree as one rule for each leaf."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...engine.tree import LEFT, RIGHT
from ...model.fit import Fit
from .conditions import has_sign, quoted
from .thresholds import Threshold, threshold
from .words import Phrases


class _Limit(NamedTuple):
    """What a path from the root allows of one predictor."""

    state: Any  # a set of level codes, or the lower and upper Threshold, where there is one
    allowed: tuple[Any, ...]  # the levels, or the exact bounds
    text: str


def rules(fit: Fit, digits: int = 7) -> pd.DataFrame:
    """List each leaf's conditions, merged by predictor.

    They describe rows that have those predictors; surrogates place the others.

    Parameters
    ----------
    fit : Rpart
    digits : int
        Significant digits of the cuts in the text. A cut gets more if it needs them to part the
        training values on either side of it.

    Returns
    -------
    DataFrame
        Indexed by node number: `rule`, `prediction`, a column for each value that the method
        names, `n`, `share` of the total weight, and the conditions as data. `bounds` maps a
        predictor to an exact `(low, high)`, where low <= x < high; an open end is infinite.
        `levels` maps a factor to the levels allowed.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> rules(rpart("Mileage ~ Weight", datasets.load("car.test.frame"), cp=0.1)).rule.tolist()
    ['Weight >= 3087.5', '2567.5 <= Weight < 3087.5', 'Weight < 2567.5']
    """
    nodes, encoder = fit.tree.nodes, fit.description.encoder
    leaves = np.flatnonzero(~fit.tree.is_split)
    paths = _paths_to_leaves(fit, digits)

    def allowed(of_levels: bool) -> list[dict[str, Any]]:
        names = {
            var: name
            for var, name in enumerate(encoder.names)
            if encoder.variables[var].has_levels == of_levels
        }
        return [{names[var]: path[var].allowed for var in path if var in names} for path in paths]

    columns = {
        "rule": list(map(_text, paths)),
        **_predictions(fit, fit.tree.labels[leaves]),
        "n": nodes["n"][leaves].astype(np.int64),
        "share": nodes["weight"][leaves] / nodes["weight"][0],
        "bounds": allowed(of_levels=False),
        "levels": allowed(of_levels=True),
    }
    return pd.DataFrame(columns, pd.Index(nodes["number"][leaves], name="node"))


def rule_texts(fit: Fit, digits: int = 7) -> list[str]:
    """The `rule` column of `rules`, without the cost of a frame."""
    return list(map(_text, _paths_to_leaves(fit, digits)))


def _text(path: dict[int, _Limit]) -> str:
    return " & ".join([each.text for each in path.values()]) or "all rows"


def _predictions(fit: Fit, labels: np.ndarray) -> dict[str, Any]:
    if fit.ylevels is not None:
        return {"prediction": fit.description.classes(labels[:, 0])}
    return {"prediction": labels[:, 0], **dict(zip(fit.description.style.names, labels.T))}


def _paths_to_leaves(fit: Fit, digits: int) -> list[dict[int, _Limit]]:
    """For each leaf in the tree's order, the limit on each predictor that its path mentions."""
    tree, phrases = fit.tree, Phrases(fit, digits)
    paths: dict[int, dict[int, _Limit]] = {0: {}}
    links = tree.nodes[["number", "first_split", "left", "right"]][tree.is_split].tolist()
    for at, (number, split, *children) in zip(np.flatnonzero(tree.is_split).tolist(), links):
        path, var = paths.pop(at), phrases.vars[split]
        if phrases.encoder.variables[var].has_levels:
            limits = _split_levels(phrases, split, path.get(var))
        else:
            limits = _split_bounds(phrases, split, number, path.get(var))
        for side, child in zip((LEFT, RIGHT), children):
            paths[child] = {**path, var: limits[side]}
    return [paths[leaf] for leaf in sorted(paths)]


def _split_levels(phrases: Phrases, split: int, before: _Limit | None) -> list[_Limit]:
    var, limits = phrases.vars[split], []
    levels, spellings = phrases.encoder.variables[var].levels, phrases.levels(var)
    for listed in phrases.fit.level_sides(split):
        codes = [code for code in listed if before is None or code in before.state]
        listing = ", ".join([quoted(spellings[code]) for code in codes])
        test = f"= {listing}" if len(codes) == 1 and not has_sign(listing) else f"in {{{listing}}}"
        allowed = tuple(levels[code] for code in codes)
        limits.append(_Limit(set(codes), allowed, f"{phrases.name(split)} {test}"))
    return limits


def _split_bounds(phrases: Phrases, split: int, number: int, before: _Limit | None) -> list[_Limit]:
    variable, name = phrases.encoder.variables[phrases.vars[split]], phrases.name(split)
    low, high = before.state if before else (None, None)
    least, most = before.allowed if before else (-math.inf, math.inf)
    exact = variable.decode(phrases.cuts[split])
    if variable.kind == "boolean":
        middle, texts = None, (f"{name} = False", f"{name} = True")
    else:
        cut = phrases.fit.cuts.get(number)
        middle = threshold(variable, phrases.cuts[split], cut, phrases.digits)
        texts = _between(name, low, middle), _between(name, middle, high)
    below = _Limit((low, middle), (least, exact), texts[0])
    above = _Limit((middle, high), (exact, most), texts[1])
    return [below, above] if phrases.low_sides[split] == LEFT else [above, below]


def _between(name: str, low: Threshold | None, high: Threshold | None) -> str:
    if high is not None:
        name = f"{name} {'<=' if high.is_low else '<'} {high.text}"
    if low is None:
        return name
    if high is None:
        return f"{name} {'>' if low.is_low else '>='} {low.text}"
    return f"{low.text} {'<' if low.is_low else '<='} {name}"
