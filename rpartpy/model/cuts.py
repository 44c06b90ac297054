"""How briefly each primary split's cut can be written, and still part the rows as it does."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..columns.variables import Variable
from ..engine.tallies import find_gaps
from ..engine.tree import Tree

EXACT = 17
"""The significant digits that tell any two floats apart."""

LARGEST_CODE = 99

# With 1, 2 or 3 `digits`, a time is rounded to the minute, the second or the millisecond.
_MILLISECONDS = (60_000, 1000, 1)

# A rounded cut stops short of its neighbours, which a reader knows only to a few digits.
_SHARE_OF_GAP = 0.9


class Cut(NamedTuple):
    """What the training rows say of how to write one cut. It holds no row's measurement."""

    digits: int  # the fewest that keep it between its neighbours in the node
    is_whole: bool  # the predictor holds only whole numbers
    is_count: bool  # and none of them is negative
    codes: tuple[int, ...]  # its two values, if it is a factor coded by small whole numbers


def round_cut(cut: float, digits: int, is_time: bool) -> float:
    if not is_time:
        return float(f"{cut:.{digits}g}")
    if digits > len(_MILLISECONDS):
        return cut
    unit = _MILLISECONDS[digits - 1]
    return round(cut * 1000 / unit) * unit / 1000


def cut_nodes(tree: Tree, variables: Sequence[Variable]) -> np.ndarray:
    """The nodes whose primary split cuts a number or a time."""
    inner = np.flatnonzero(tree.is_split)
    is_cut = np.array([each.kind in ("number", "date", "duration") for each in variables], bool)
    return inner[is_cut[tree.splits["var"][tree.nodes["first_split"][inner]]]]


def describe_cuts(
    tree: Tree,
    variables: Sequence[Variable],
    x: np.ndarray | None,
    kept: Mapping[int, Cut] | None,
) -> Mapping[int, Cut]:
    """The cuts by node number. One that is left out can only be written in full.

    `x` holds the tree's rows, if it has them. `kept` is what is known of rows that it no longer
    has; it is None if the tree was grown on `x`. The result is true of both.
    """
    if x is None:
        return kept or {}
    nodes = cut_nodes(tree, variables)
    splits = tree.splits[tree.nodes["first_split"][nodes]]
    present = {var: x[var][~np.isnan(x[var])] for var in set(splits["var"].tolist())}
    traits = {var: _traits(values) for var, values in present.items()}
    columns = tree.nodes["number"][nodes], splits["var"], splits["cut"], find_gaps(tree, x)[nodes]
    cuts = {}
    for number, var, cut, gap in zip(*(column.tolist() for column in columns)):
        found = Cut(_digits_needed(cut, gap, variables[var].kind != "number"), *traits[var])
        if kept is None:
            cuts[number] = found
        elif number in kept:
            cuts[number] = _true_of_both(kept[number], found, present[var])
    return cuts


def _digits_needed(cut: float, gap: float, is_time: bool) -> int:
    for digits in range(1, EXACT):
        if abs(round_cut(cut, digits, is_time) - cut) <= _SHARE_OF_GAP * gap:
            return digits
    return EXACT


def _traits(values: np.ndarray) -> tuple[bool, bool, tuple[int, ...]]:
    """The last three fields of a `Cut`, from the predictor's values."""
    if (values != np.floor(values)).any() or abs(values).max(initial=0) >= 2**53:
        return False, False, ()
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    is_coded = (
        -LARGEST_CODE <= low < high <= LARGEST_CODE and not ((values > low) & (values < high)).any()
    )
    return True, bool(low >= 0), (int(low), int(high)) if is_coded else ()


def _true_of_both(old: Cut, new: Cut, new_values: np.ndarray) -> Cut:
    return Cut(
        max(old.digits, new.digits),
        old.is_whole and new.is_whole,
        old.is_count and new.is_count,
        old.codes if old.codes and np.isin(new_values, old.codes).all() else (),
    )
