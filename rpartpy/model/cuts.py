"""How briefly each primary split's cut can be written, and still divide the rows as it does.

A cut of 2.4499999 between the values 1.9 and 3.0 can be written as 2, but one between 2.44 and
2.46 needs 2.45. This is worked out from the training rows, and saved with the model.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..columns.variables import Variable
from ..engine.tallies import find_gaps
from ..engine.tree import Tree

EXACT = 17
"""The significant digits that tell any two floats apart."""

LARGEST_CODE = 99
"""A predictor with just two whole values, no larger than this, is taken for a coded factor."""

# What a time is rounded to, by `digits`: the minute, the second or the millisecond.
_MILLISECONDS = {1: 60_000, 2: 1000, 3: 1}

# A rounded cut stops short of its neighbours, which a reader knows only to a few digits.
_SHARE_OF_GAP = 0.9


class Cut(NamedTuple):
    """What the training rows say of how to write one cut. It holds no row's measurement."""

    digits: int  # the fewest that keep it between its neighbours in the node
    is_whole: bool  # the predictor holds only whole numbers
    is_count: bool  # and none of them is negative
    codes: tuple[int, ...]  # the predictor's two values, if it is a coded factor


def round_cut(cut: float, digits: int, is_time: bool) -> float:
    """Round a number to significant digits, or a time in seconds to one of `_MILLISECONDS`."""
    if not is_time:
        return float(f"{cut:.{digits}g}")
    if digits not in _MILLISECONDS:
        return cut
    unit = _MILLISECONDS[digits]
    return round(cut * 1000 / unit) * unit / 1000


def cut_nodes(tree: Tree, variables: Sequence[Variable]) -> np.ndarray:
    """Return the places of the nodes whose primary split cuts a number or a time."""
    split_nodes = np.flatnonzero(tree.is_split)
    primary_variables = tree.splits["var"][tree.nodes["first_split"][split_nodes]]
    is_cut = np.array([each.kind in ("number", "date", "duration") for each in variables], bool)
    return split_nodes[is_cut[primary_variables]]


def describe_cuts(
    tree: Tree, variables: Sequence[Variable], x: np.ndarray, earlier: Mapping[int, Cut] | None
) -> Mapping[int, Cut]:
    """Describe the cuts, by node number. One that is left out can only be written in full.

    `x` is the tree's rows, as (predictors, rows). If the tree was grown on other rows, `earlier`
    describes its cuts on those, and the result is true of both.
    """
    nodes = cut_nodes(tree, variables)
    splits = tree.splits[tree.nodes["first_split"][nodes]]
    values = {var: x[var][~np.isnan(x[var])] for var in set(splits["var"].tolist())}
    templates = {var: _describe_predictor(column) for var, column in values.items()}
    numbers = tree.nodes["number"][nodes].tolist()
    gaps = find_gaps(tree, x)[nodes].tolist()
    cuts = {}
    for number, (var, cut), gap in zip(numbers, splits[["var", "cut"]].tolist(), gaps):
        digits = _digits_needed(cut, gap, is_time=variables[var].kind != "number")
        found = templates[var]._replace(digits=digits)
        if earlier is None:
            cuts[number] = found
        elif number in earlier:
            cuts[number] = _true_of_both(earlier[number], found, values[var])
    return cuts


def _digits_needed(cut: float, gap: float, is_time: bool) -> int:
    """Return the fewest digits that move a cut by less than `gap`, the way to the nearest row."""
    for digits in range(1, EXACT):
        if abs(round_cut(cut, digits, is_time) - cut) <= _SHARE_OF_GAP * gap:
            return digits
    return EXACT


def _describe_predictor(values: np.ndarray) -> Cut:
    """Return what is true of any cut of a predictor with these values, none of them missing."""
    if (values != np.floor(values)).any() or abs(values).max(initial=0) >= 2**53:
        return Cut(EXACT, is_whole=False, is_count=False, codes=())
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    is_small = -LARGEST_CODE <= low < high <= LARGEST_CODE
    is_coded = is_small and ((values == low) | (values == high)).all()
    codes = (int(low), int(high)) if is_coded else ()
    return Cut(EXACT, is_whole=True, is_count=bool(low >= 0), codes=codes)


def _true_of_both(old: Cut, new: Cut, new_values: np.ndarray) -> Cut:
    return Cut(
        digits=max(old.digits, new.digits),
        is_whole=old.is_whole and new.is_whole,
        is_count=old.is_count and new.is_count,
        codes=old.codes if old.codes and np.isin(new_values, old.codes).all() else (),
    )
