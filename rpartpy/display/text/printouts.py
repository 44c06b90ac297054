"""R's printouts."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ...base import rformat
from ...base.checks import real_number, whole_number
from ...engine.tree import LEFT, RIGHT
from ...model.fit import LEAF, Fit
from ...model.node_texts import node_texts
from ...model.pruning import node_places, prune
from .node_summaries import node_lines
from .words import Phrases, read_digits, read_minlength

Destination = str | PathLike[str] | TextIO | None


def _write(text: str, file: Destination) -> None:
    if isinstance(file, str | PathLike):
        Path(file).write_text(text + "\n", encoding="utf-8")
    else:
        print(text, file=file)


def _count_line(fit: Fit, n: int) -> str:
    deleted = fit.description.deleted
    if not deleted:
        return f"n= {n} "
    return f"n={n} ({deleted} observation{'s' * (deleted > 1)} deleted due to missingness)"


def _call_line(fit: Fit) -> str:
    return (
        f"rpart(formula = {' '.join(fit.formula.split())}, method = {fit.description.method_name})"
    )


def _cp_lines(fit: Fit, digits: int) -> list[str]:
    columns = {name: rformat.column(values, digits) for name, values in fit.table.items()}
    return rformat.table(columns, [str(row + 1) for row in range(len(columns["CP"]))])


def tree_text(fit: Fit, minlength: int = 0, spaces: int = 2, digits: int = 7) -> str:
    nodes, spaces = fit.tree.nodes, whole_number("spaces", spaces)
    columns = (
        fit.tree.depths().tolist(),
        rformat.justify(list(map(str, nodes["number"].tolist())), right=True),
        Phrases(fit, digits, whole_number("minlength", minlength)).into_nodes(),
        nodes["n"].tolist(),
        rformat.rounded_column(nodes["risk"], digits),
        node_texts(fit, "print", digits),
        np.where(fit.tree.is_split, " ", "*").tolist(),
    )
    lines = [
        f"{' ' * spaces * depth}{number}) {split} {n} {risk} {label} {mark}"
        for depth, number, split, n, risk, label, mark in zip(*columns)
    ]
    heading = [fit.description.style.heading, "      * denotes terminal node"]
    return "\n".join([_count_line(fit, nodes["n"][0]), "", *heading, "", *lines])


def print_rpart(
    fit: Fit,
    minlength: int = 0,
    spaces: int = 2,
    cp: float | None = None,
    digits: int = 7,
    file: Destination = None,
) -> None:
    """Print the tree as `print(fit)` does, with R's options.

    Parameters
    ----------
    fit : Rpart
    minlength : int
        Levels are spelt in full (0), by letter (1), or abbreviated to this length.
    spaces : int
        The indent for each level of depth.
    cp : float, optional
        Prune first.
    digits : int
        Significant digits.
    file : path or file object, optional
        Where to write, in place of standard output.
    """
    _write(tree_text(fit if cp is None else prune(fit, cp), minlength, spaces, digits), file)


def printcp(fit: Fit, digits: int = 5, file: Destination = None) -> None:
    """Print the table of subtrees. `fit.cptable` holds its numbers.

    Parameters
    ----------
    fit : Rpart
    digits : int
        Significant digits.
    file : path or file object, optional
        Where to write, in place of standard output.
    """
    root, title, digits = fit.as_grown.nodes[0], fit.description.style.title, read_digits(digits)
    used = np.unique(fit.tree.splits["var"][fit.tree.nodes["first_split"][fit.tree.is_split]])
    names = sorted((fit.description.encoder.names[var] for var in used), key=str.casefold)
    risk, mean = (rformat.number(root["risk"] / n, digits) for n in (1, root["n"]))
    lines = [
        *(["", f"{title}:"] if title else []),
        _call_line(fit),
        "",
        "Variables actually used in tree construction:",
        *rformat.text_vector(names),
        "",
        f"Root node error: {risk}/{root['n']} = {mean}",
        "",
        _count_line(fit, root["n"]),
        "",
        *_cp_lines(fit, digits),
    ]
    _write("\n".join(lines), file)


def summary(
    fit: Fit, cp: float = 0, digits: int = 7, file: Destination = None, reasons: bool = False
) -> None:
    """Print every node, with its competitors and surrogates.

    Parameters
    ----------
    fit : Rpart
    cp : float
        Leave out the splits of lower complexity.
    digits : int
        Significant digits.
    file : path or file object, optional
        Where to write, in place of standard output.
    reasons : bool
        Say why each leaf was not split.
    """
    cp, digits = real_number("cp", cp), read_digits(digits)
    count = _count_line(fit, fit.tree.nodes["n"][0])
    lines = ["Call:", _call_line(fit), f"  {count}", "", *_cp_lines(fit, digits)]
    importance = fit.variable_importance
    amounts = importance.to_numpy()
    percents = (100 * amounts / amounts.sum()).round()
    percents = percents[percents > 0]  # They descend.
    if len(percents):
        names = importance.index.tolist()[: len(percents)]
        vector = rformat.named_vector(names, rformat.column(percents))
        lines += ["", "Variable importance", *vector]
    # A tree grown with a negative cp is shown whole by default.
    cp = -np.inf if cp == 0 and fit.control.cp < 0 else cp
    _write("\n".join([*lines, *node_lines(fit, cp, digits, reasons), ""]), file)


def labels(
    fit: Fit,
    digits: int = 4,
    minlength: int | None = None,
    pretty: Any = None,
    collapse: bool = True,
) -> Any:
    """The splits as text.

    Parameters
    ----------
    fit : Rpart
    digits : int
        Significant digits of a cut.
    minlength : int, optional
        Levels are spelt in full (0), by letter (1, the default), or abbreviated to this length.
    pretty : bool or 0, optional
        R's older way: True is ``minlength=4``, and 0 is ``minlength=0``.
    collapse : bool
        Give the condition that leads into each node, and not the two that lead out.

    Returns
    -------
    list of str, or DataFrame with columns "left" and "right"
        In the order of `fit.frame`.
    """
    phrases, nodes = Phrases(fit, digits, read_minlength(minlength, pretty, 1)), fit.tree.nodes
    if collapse:
        return phrases.into_nodes()
    rows = [
        [
            phrases.test(split, side).removeprefix("=") if is_split else LEAF
            for side in (LEFT, RIGHT)
        ]
        for split, is_split in zip(nodes["first_split"], fit.tree.is_split)
    ]
    return pd.DataFrame(rows, fit.frame.index, ["left", "right"])


def path_rpart(
    fit: Fit, nodes: int | Sequence[int], pretty: Any = 0, print_it: bool = True
) -> dict[int, list[str]]:
    """The conditions that lead from the root to each of some nodes.

    Parameters
    ----------
    fit : Rpart
    nodes : int or sequence of int
        Node numbers.
    pretty : bool or 0
        As for `labels`.
    print_it : bool
        Print them too.

    Returns
    -------
    dict
        Each node's conditions, by its number.
    """
    numbers = fit.tree.nodes["number"].tolist()
    texts, paths = dict(zip(numbers, labels(fit, pretty=pretty))), {}
    for number in (numbers[place] for place in node_places(fit, "nodes", nodes)):
        paths[number] = [texts[number >> up] for up in reversed(range(number.bit_length()))]
        if print_it:
            print(f"\n node number: {number} ", *paths[number], sep="\n   ")
    return paths
