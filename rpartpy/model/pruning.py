"""`prune` and `snip_rpart`: smaller trees from a fitted one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np

from ..base.checks import brief, one_of, real_number, warn, whole_number
from ..engine.complexity import tabulate
from ..engine.tree import NONE, TOLERANCE, Reason, Tree
from .model_argument import read_tree
from .single_tree import Fit, cp_table_of

AnyFit = TypeVar("AnyFit", bound=Fit)


def prune(
    fit: AnyFit, cp: float | Literal["1se", "min"] | None = None, *, nsplit: int | None = None
) -> AnyFit:
    """Prune a tree, by removing the splits whose complexity is at most `cp`.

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
    fit = read_tree(fit, "prune")
    if (cp is None) == (nsplit is None):
        raise TypeError(f"prune takes either cp or nsplit; got cp={cp!r} and nsplit={nsplit!r}")
    table = fit.table
    rule_chose = isinstance(cp, str)
    if nsplit is not None:
        cp = table["CP"][table["nsplit"] <= whole_number("nsplit", nsplit)][-1]
    elif isinstance(cp, str):
        one_of("cp, if not a number,", cp, ("min", "1se"))
        require_xerror(fit, f"cp={cp!r}")
        cp = table["CP"][best_row(fit, cp)]
    else:
        # An infinite cp is allowed, and stands for a very large one.
        cp = real_number("cp", np.clip(cp, -1e300, 1e300) if isinstance(cp, float) else cp)
    # Tied complexities are exactly equal, so this keeps whole rows of the table.
    last_row = np.count_nonzero(table["CP"][:-1] > cp + TOLERANCE * abs(cp))
    if last_row == len(table["CP"]) - 1:
        return replace(fit)
    tree = fit.tree.subtree(fit.tree.nodes["complexity"] > table["CP"][last_row])
    if rule_chose:
        note_gainless_root(fit.as_grown, tree)
    shorter = {name: column[: last_row + 1].copy() for name, column in table.items()}
    shorter["CP"][last_row] = max(cp, table["CP"][last_row])
    return replace(fit, tree=tree, table=shorter)


def note_gainless_root(whole: Tree, pruned: Tree) -> None:
    """If pruning left only the root, and its split had removed no risk, make that its reason."""
    root = whole.nodes[0]
    if len(pruned.nodes) > 1 or root["left"] == NONE:
        return
    gain = root["risk"] - whole.nodes["risk"][[root["left"], root["right"]]].sum()
    if abs(gain) <= TOLERANCE * root["risk"]:
        pruned.nodes["reason"][0] = Reason.NO_GAIN


def best_row(fit: Fit, rule: str) -> int:
    """Return the row of the cp table, from 0, that the rule "min" or "1se" picks."""
    errors = fit.table["xerror"]
    least = int(np.argmax(errors <= np.nanmin(errors) * (1 + TOLERANCE)))
    limit = errors[least]
    if rule == "1se":
        limit += fit.table["xstd"][least]
    return int(np.argmax(errors <= limit * (1 + TOLERANCE)))


def require_xerror(fit: Fit, verb: str) -> None:
    """Raise an error that names `verb` if no subtree has an `xerror`. Warn if it may be wrong."""
    if "xerror" not in fit.table or np.isnan(fit.table["xerror"]).all():
        method = fit.description.method
        if method is not None and method.error is None:
            cause = "the method has no held-out loss: give it an error function"
        else:
            cause = "this tree was not cross-validated: fit with xval above 0, such as xval=10"
        raise ValueError(f"{verb} needs xerror, but {cause}")

    loss = fit.description.loss
    may_be_from_r = fit.training is None and not fit.remembered.checksums
    if may_be_from_r and loss is not None and not np.array_equal(loss, loss.T):
        warn(
            "if this tree was fitted in R, its xerror is wrong, since R transposes the loss matrix "
            "in cross-validation. To choose a cp, fit the tree again here."
        )


def node_places(fit: Fit, name: str, numbers: Any) -> list[int]:
    """Find the places in the tree of the node numbers that a user gave as the argument `name`."""
    places = {number: place for place, number in enumerate(fit.tree.nodes["number"].tolist())}
    wanted = [numbers] if np.isscalar(numbers) else list(numbers)
    unknown = [number for number in wanted if number not in places]
    if unknown:
        raise ValueError(
            f"{name} must be among the node numbers {brief(list(places))}; got {brief(unknown[0])}"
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
    fit = read_tree(fit, "snip_rpart")
    is_split = fit.tree.is_split
    is_split[node_places(fit, "toss", toss)] = False
    tree = fit.tree.subtree(is_split, Reason.SNIPPED)
    if len(tree.nodes) == len(fit.tree.nodes):
        return replace(fit)
    return replace(fit, tree=tree, table=_table_after_snipping(fit, tree, is_split))


def _table_after_snipping(fit: Fit, snipped: Tree, is_split: np.ndarray) -> dict[str, np.ndarray]:
    """Make the cp table of `snipped`, which keeps the splits of `fit` that `is_split` marks."""
    grown = fit.as_grown.subtree(is_split, Reason.SNIPPED)
    grown.nodes["complexity"] *= grown.scales()[0]  # `tabulate` divides by it.
    subtrees = tabulate(grown, fit.table["CP"][-1])
    n_rows = len(subtrees.cp)
    # The nodes' own complexities are preferred, since they have not been rounded twice more.
    complexities = np.unique(snipped.nodes["complexity"][snipped.is_split])
    cps = np.append(complexities[::-1], subtrees.cp[-1])
    table = cp_table_of(subtrees)
    if len(cps) == n_rows:
        table["CP"] = cps
    if "xerror" in fit.table:
        # A subtree was cross-validated if the old table has it, without any of the snipped splits.
        largest_snipped = fit.tree.nodes["complexity"][fit.tree.is_split & ~is_split].max()
        is_same_size = fit.table["nsplit"][:n_rows] == subtrees.nsplit
        is_validated = is_same_size & (fit.table["CP"][:n_rows] >= largest_snipped)
        for name in ("xerror", "xstd"):
            table[name] = np.where(is_validated, fit.table[name][:n_rows], np.nan)
    return table
