"""Smaller trees from a fitted one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np

from ..base.checks import brief, one_of, real_number, whole_number
from ..engine.complexity import tabulate
from ..engine.tree import TOLERANCE, Reason
from .fit import Fit

AnyFit = TypeVar("AnyFit", bound=Fit)


def prune(
    fit: AnyFit, cp: float | Literal["1se", "min"] | None = None, *, nsplit: int | None = None
) -> AnyFit:
    """Cut the splits whose complexity is at most `cp`.

    Parameters
    ----------
    fit : Rpart
    cp : float, "min" or "1se"
        "min" takes the subtree of least `xerror`, and "1se" the smallest whose `xerror` is within
        one standard error of that.
    nsplit : int, optional
        In place of `cp`: take the largest subtree of the cp table with at most so many splits.

    Returns
    -------
    Rpart
        A new tree.

    Examples
    --------
    >>> from rpartpy import datasets, rpart
    >>> rpart("Species ~ .", datasets.load("iris")).prune(nsplit=1).frame.n.tolist()
    [150, 50, 100]
    """
    if (cp is None) == (nsplit is None):
        raise TypeError(f"prune takes either cp or nsplit; got cp={cp!r} and nsplit={nsplit!r}")
    table, nodes = fit.table, fit.tree.nodes
    if nsplit is not None:
        cp = table["CP"][table["nsplit"] <= whole_number("nsplit", nsplit)][-1]
    elif isinstance(cp, str):
        cp = table["CP"][best_row(fit, cp)]
    else:
        cp = real_number("cp", np.clip(cp, -1e300, 1e300) if isinstance(cp, float) else cp)
    # Tied complexities are exactly equal, so this keeps whole rows of the table.
    row = np.count_nonzero(table["CP"][:-1] > cp + TOLERANCE * abs(cp))
    if row == len(table["CP"]) - 1:
        return replace(fit)
    shorter = {name: column[: row + 1].copy() for name, column in table.items()}
    shorter["CP"][row] = max(cp, table["CP"][row])
    return replace(
        fit, tree=fit.tree.subtree(nodes["complexity"] > table["CP"][row]), table=shorter
    )


def best_row(fit: Fit, rule: str) -> int:
    """The row of the cp table that cross-validation picks."""
    one_of("cp, if not a number,", rule, ("min", "1se"))
    if "xerror" not in fit.table or np.isnan(fit.table["xerror"]).all():
        raise ValueError(
            f"cp={rule!r} needs xerror: fit with xval above 0, by a method with an error"
        )
    errors = fit.table["xerror"]
    least = int(np.argmax(errors <= np.nanmin(errors) * (1 + TOLERANCE)))
    bar = errors[least] + (fit.table["xstd"][least] if rule == "1se" else 0)
    return int(np.argmax(errors <= bar * (1 + TOLERANCE)))


def node_places(fit: Fit, name: str, numbers: Any) -> list[int]:
    places = {number: at for at, number in enumerate(fit.tree.nodes["number"].tolist())}
    wanted = [numbers] if np.isscalar(numbers) else list(numbers)
    for number in (number for number in wanted if number not in places):
        raise ValueError(
            f"{name} must be among the node numbers {brief(list(places))}; got {brief(number)}"
        )
    return [places[number] for number in wanted]


def snip_rpart(fit: AnyFit, toss: int | Iterable[int]) -> AnyFit:
    """Make leaves of the given nodes.

    Parameters
    ----------
    fit : Rpart
    toss : int or sequence of int
        Node numbers.

    Returns
    -------
    Rpart
        A new tree. Its cp table describes what is left, so `xerror` is missing for any subtree
        that was never cross-validated.
    """
    is_split = fit.tree.is_split
    is_split[node_places(fit, "toss", toss)] = False
    tree = fit.tree.subtree(is_split, Reason.SNIPPED)
    if len(tree.nodes) == len(fit.tree.nodes):
        return replace(fit)
    absolute = fit.as_grown.subtree(is_split, Reason.SNIPPED)
    absolute.nodes["complexity"] *= absolute.nodes["risk"][0]
    subtrees = tabulate(absolute, fit.table["CP"][-1])
    cps = np.append(np.unique(tree.nodes["complexity"][tree.is_split])[::-1], subtrees.cp[-1])
    table = {"CP": cps if len(cps) == len(subtrees.cp) else subtrees.cp}
    table |= {"nsplit": subtrees.nsplit, "rel error": subtrees.rel_error}
    rows = len(subtrees.cp)
    cut = fit.tree.nodes["complexity"][fit.tree.is_split & ~is_split].max()
    is_known = (fit.table["nsplit"][:rows] == subtrees.nsplit) & (fit.table["CP"][:rows] >= cut)
    for name in ("xerror", "xstd") if "xerror" in fit.table else ():
        table[name] = np.where(is_known, fit.table[name][:rows], np.nan)
    return replace(fit, tree=tree, table=table)
