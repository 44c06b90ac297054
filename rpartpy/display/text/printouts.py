"""R's printouts, character for character: `print`, `printcp`, `summary`, `labels` and paths."""

import unicodedata
from collections.abc import Sequence
from os import PathLike, linesep
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ...base import rformat
from ...base.checks import real_number, whole_number
from ...engine.tree import LEFT, NONE, RIGHT
from ...formula.functions.arithmetic import round_as_r
from ...model.model_argument import read_tree
from ...model.node_texts import node_texts
from ...model.pruning import node_places, prune
from ...model.single_tree import LEAF, Fit
from ...storage.files import write_safely
from .formatting import LevelNames, format_p_value, read_digits, read_minlength, write_time

Destination = str | PathLike[str] | TextIO | None

# In a summary, R lines up a node's splits only if none is wider than this.
_WIDEST_ALIGNED_SPLIT = 24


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
        The indent for each step down the tree.
    cp : float, optional
        Prune first.
    digits : int
        Significant digits.
    file : path or file object, optional
        Where to write, in place of standard output.
    """
    fit = read_tree(fit, "print_rpart")
    if cp is not None:
        fit = prune(fit, cp)
    _write(tree_text(fit, minlength, spaces, digits), file)


def tree_text(fit: Fit, minlength: int = 0, spaces: int = 2, digits: int = 7) -> str:
    """Return the text of `print(fit)`: a heading, and a line for each node."""
    nodes = fit.tree.nodes
    indent = " " * whole_number("spaces", spaces)
    depths = fit.tree.depths().tolist()
    numbers = rformat.justify([str(number) for number in nodes["number"].tolist()], right=True)
    splits = _SplitLabels(fit, digits, whole_number("minlength", minlength)).into_nodes()
    sizes = nodes["n"].tolist()
    risks = rformat.rounded_column(nodes["risk"], digits)
    node_labels = node_texts(fit, "print", digits)
    p_values = [format_p_value(p_value) or " " for p_value in fit.node_p_values.tolist()]
    marks = np.where(fit.tree.is_split, p_values, "*").tolist()

    lines = [_count_line(fit, sizes[0]), ""]
    lines += [fit.description.style.heading, "      * denotes terminal node", ""]
    for depth, number, split, n, risk, label, mark in zip(
        depths, numbers, splits, sizes, risks, node_labels, marks
    ):
        lines.append(f"{indent * depth}{number}) {split} {n} {risk} {label} {mark}")
    return "\n".join(lines)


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
    fit = read_tree(fit, "printcp")
    digits = read_digits(digits)
    tree = fit.tree
    primary_splits = tree.nodes["first_split"][tree.is_split]
    used = np.unique(tree.splits["var"][primary_splits])
    names = sorted((fit.description.encoder.names[var] for var in used), key=_alphabetical)
    root = fit.as_grown.nodes[0]
    risk = rformat.number(root["risk"], digits)
    mean_risk = rformat.number(root["risk"] / root["n"], digits)

    title = fit.description.style.title
    lines = ["", f"{title}:"] if title else []
    lines += [
        _call_line(fit),
        "",
        "Variables actually used in tree construction:",
        *rformat.text_vector(names),
        "",
        f"Root node error: {risk}/{root['n']} = {mean_risk}",
    ]
    if root["is_likelihood"]:
        weight = rformat.number(root["weight"], digits)
        lines.append(f"Errors are relative to the root's weight, {weight}, as this is a likelihood")
    lines += [
        "",
        _count_line(fit, root["n"]),
        "",
        *_cp_table_lines(fit, digits),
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
    fit = read_tree(fit, "summary")
    cp = real_number("cp", cp)
    digits = read_digits(digits)
    if cp == 0 and fit.control.cp < 0:
        cp = -np.inf  # A tree grown with a negative cp is shown whole by default.
    lines = [
        "Call:",
        _call_line(fit),
        "  " + _count_line(fit, fit.tree.nodes["n"][0]),
        "",
        *_cp_table_lines(fit, digits),
        *_importance_lines(fit),
        *_NodeSummaries(fit, digits).lines(cp, reasons),
        "",
    ]
    _write("\n".join(lines), file)


def labels(
    fit: Fit,
    digits: int = 4,
    minlength: int | None = None,
    pretty: Any = None,
    collapse: bool = True,
) -> Any:
    """Return the splits as text.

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
    fit = read_tree(fit, "labels")
    split_labels = _SplitLabels(fit, digits, read_minlength(minlength, pretty, default=1))
    if collapse:
        return split_labels.into_nodes()
    rows = []
    for split, is_split in zip(fit.tree.nodes["first_split"], fit.tree.is_split):
        if is_split:
            tests = [split_labels.test(split, side) for side in (LEFT, RIGHT)]
            rows.append([test.removeprefix("=") for test in tests])
        else:
            rows.append([LEAF, LEAF])
    return pd.DataFrame(rows, fit.frame.index, ["left", "right"])


def path_rpart(
    fit: Fit, nodes: int | Sequence[int], pretty: Any = 0, print_it: bool = True
) -> dict[int, list[str]]:
    """Return the conditions that lead from the root to each of some nodes.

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
    fit = read_tree(fit, "path_rpart")
    numbers = fit.tree.nodes["number"].tolist()
    parents = fit.tree.nodes["parent"].tolist()
    conditions = labels(fit, pretty=pretty)
    paths = {}
    for node in node_places(fit, "nodes", nodes):
        number = numbers[node]
        to_root = [node]
        while parents[to_root[-1]] != NONE:
            to_root.append(parents[to_root[-1]])
        paths[number] = [conditions[each] for each in reversed(to_root)]
        if print_it:
            print(f"\n node number: {number} ", *paths[number], sep="\n   ")
    return paths


def _write(text: str, file: Destination) -> None:
    if isinstance(file, str | PathLike):
        write_safely(file, (text + "\n").replace("\n", linesep).encode())
    else:
        print(text, file=file)


def _alphabetical(name: str) -> str:
    """Return a key that sorts as R does in most locales, whatever the case and the accents."""
    return unicodedata.normalize("NFD", name).casefold()


def _count_line(fit: Fit, n: int) -> str:
    """Say how many rows were used, and how many were deleted."""
    deleted = fit.description.deleted
    if not deleted:
        return f"n= {n} "
    noun = "observation" if deleted == 1 else "observations"
    return f"n={n} ({deleted} {noun} deleted due to missingness)"


def _call_line(fit: Fit) -> str:
    formula = " ".join(fit.formula.split())
    arguments = f"formula = {formula}, method = {fit.description.method_name}"
    if fit.description.alpha is None:
        return f"rpart({arguments})"
    return f"ctree({arguments}, alpha = {fit.description.alpha:g})"


def _cp_table_lines(fit: Fit, digits: int) -> list[str]:
    columns = {name: rformat.column(values, digits) for name, values in fit.table.items()}
    row_names = [str(row + 1) for row in range(len(columns["CP"]))]
    return rformat.table(columns, row_names)


def _importance_lines(fit: Fit) -> list[str]:
    """List each predictor's importance as a whole percentage, unless that is 0."""
    importance = fit.variable_importance
    amounts = importance.to_numpy()
    percents = (100 * amounts / amounts.sum()).round()
    is_shown = percents > 0
    if not is_shown.any():
        return []
    names = importance.index[is_shown].tolist()
    vector = rformat.named_vector(names, rformat.column(percents[is_shown]))
    return ["", "Variable importance", *vector]


class _SplitLabels:
    """The two sides of each split as R labels them: `Weight< 2568`, `Type=Small,Van`.

    A split is its index in `fit.tree.splits`.
    """

    def __init__(self, fit: Fit, digits: int, minlength: int) -> None:
        self._fit = fit
        self._digits = read_digits(digits)
        self._names = fit.description.encoder.names
        self._variables = fit.description.encoder.variables
        self._level_names = LevelNames(self._variables, minlength)
        self._vars = fit.tree.splits["var"].tolist()
        self._cuts = fit.tree.splits["cut"].tolist()
        self._low_sides = fit.tree.splits["low_side"].tolist()

    def test(self, split: int, side: int) -> str:
        """Return what sends a row to this side, without the predictor's name."""
        var = self._vars[split]
        variable = self._variables[var]
        if variable.has_levels:
            names = self._level_names.of(var)
            separator = "" if self._level_names.are_letters(var) else ","
            codes = self._fit.level_sides(split)[side]
            return "=" + separator.join(names[code] for code in codes)
        sign = "< " if side == self._low_sides[split] else ">="
        if variable.kind in ("date", "duration"):
            return sign + write_time(variable, self._cuts[split])
        return sign + rformat.general(self._cuts[split], self._digits)

    def into_nodes(self) -> list[str]:
        """Return the condition that leads into each node, in the tree's order."""
        tree = self._fit.tree
        conditions = ["root"] * len(tree.nodes)
        split_nodes = tree.nodes[["first_split", "left", "right"]][tree.is_split]
        for split, left, right in split_nodes.tolist():
            name = self._names[self._vars[split]]
            conditions[left] = name + self.test(split, LEFT)
            conditions[right] = name + self.test(split, RIGHT)
        return conditions


class _NodeSummaries:
    """The paragraphs of `summary`, one for each node.

    A node is its index in `fit.tree.nodes`, and a split its index in `fit.tree.splits`.
    """

    def __init__(self, fit: Fit, digits: int) -> None:
        self._fit = fit
        self._digits = digits
        # Lists, since reading numpy's records one at a time would take most of the time.
        nodes = fit.tree.nodes
        self._nodes = {field: nodes[field].tolist() for field in nodes.dtype.names or ()}
        splits = fit.tree.splits
        names = fit.description.encoder.names
        self._predictors = [names[var] for var in splits["var"].tolist()]
        self._tests = _summary_tests(fit, digits)
        self._counts = splits["count"].tolist()
        self._improvements = rformat.signif(splits["improve"].tolist(), digits)
        # A surrogate keeps its agreement in the field "improve".
        self._agreements = round_as_r(splits["improve"], 3).tolist()
        self._adjusted_agreements = round_as_r(splits["adj"], 3).tolist()

    def lines(self, cp: float, reasons: bool) -> list[str]:
        """Describe the root and each node whose parent's complexity exceeds `cp`, by number."""
        nodes = self._fit.tree.nodes
        is_root = nodes["parent"] == NONE
        shown = np.flatnonzero(is_root | (nodes["complexity"][nodes["parent"]] > cp))
        shown = shown[np.argsort(nodes["number"][shown])]
        node_labels = node_texts(self._fit, "summary", self._digits, rows=shown)
        why_not_split = self._fit.reasons

        lines = []
        for node, label in zip(shown.tolist(), node_labels):
            number = self._nodes["number"][node]
            complexity = self._nodes["complexity"][node]
            is_leaf = self._nodes["left"][node] == NONE
            heading = f"\nNode number {number}: {self._nodes['n'][node]} observations"
            if is_leaf or complexity < cp:
                lines += [heading, f"{label} "]
            else:
                [rounded] = rformat.rounded_column([complexity], self._digits)
                lines += [f"{heading},    complexity param={rounded}", f"{label} "]
                lines.append(self._children_line(node))
                lines += self._primary_lines(node)
                lines += self._surrogate_lines(node)
            if number in self._fit.p_values:
                p_value = rformat.general(self._fit.p_values[number], self._digits)
                lines.append(f"  adjusted p-value={p_value}")
            if is_leaf and reasons:
                lines.append(f"  not split: {why_not_split[node]}")
        return lines

    def _children_line(self, node: int) -> str:
        """Say how many rows go to each child, and how many to neither."""
        numbers = self._nodes["number"]
        sizes = self._nodes["n"]
        left = self._nodes["left"][node]
        right = self._nodes["right"][node]
        n_left = sizes[left]
        n_right = sizes[right]
        line = f"  left son={numbers[left]} ({n_left} obs)"
        line += f" right son={numbers[right]} ({n_right} obs)"
        remaining = sizes[node] - n_left - n_right
        if remaining == 0:
            return line
        if remaining == 1:
            return f"{line}, 1 observation remains"
        return f"{line}, {remaining} observations remain"

    def _primary_lines(self, node: int) -> list[str]:
        """List the primary split and its competitors."""
        first = self._nodes["first_split"][node]
        splits = slice(first, first + 1 + self._nodes["ncompete"][node])
        improvements = rformat.column(self._improvements[splits], max(self._digits, 7))
        n = self._nodes["n"][node]
        lines = ["  Primary splits:"]
        for start, improve, count in zip(self._align(splits), improvements, self._counts[splits]):
            lines.append(f"{start} improve={improve}, ({n - count} missing)")
        return lines

    def _surrogate_lines(self, node: int) -> list[str]:
        n_surrogates = self._nodes["nsurrogate"][node]
        if not n_surrogates:
            return []
        first = self._nodes["first_surrogate"][node]
        splits = slice(first, first + n_surrogates)
        agreements = rformat.column(self._agreements[splits])
        adjusted = rformat.column(self._adjusted_agreements[splits])
        counts = self._counts[splits]
        lines = ["  Surrogate splits:"]
        for start, agree, adj, count in zip(self._align(splits), agreements, adjusted, counts):
            lines.append(f"{start} agree={agree}, adj={adj}, ({count} split)")
        return lines

    def _align(self, splits: slice) -> list[str]:
        """Return the start of each split's line: its predictor and its test, in two columns."""
        predictors = rformat.justify(self._predictors[splits])
        tests = self._tests[splits]
        if max(map(len, tests)) <= _WIDEST_ALIGNED_SPLIT:
            tests = rformat.justify(tests)
        return [f"      {predictor} {test}" for predictor, test in zip(predictors, tests)]


def _summary_tests(fit: Fit, digits: int) -> list[str]:
    """Return each split's test as `summary` words it: "< 2.5 to the left, ", "splits as  LR-,"."""
    splits = fit.tree.splits
    variables = fit.description.encoder.variables
    rounded_cuts = rformat.signif(splits["cut"].tolist(), digits)
    tests = [""] * len(splits)
    cuts = {}
    for split, var in enumerate(splits["var"].tolist()):
        variable = variables[var]
        if variable.has_levels:
            left_codes, right_codes = fit.level_sides(split)
            marks = np.full(len(variable.levels), "-")
            marks[list(left_codes)] = "L"
            marks[list(right_codes)] = "R"
            tests[split] = f"splits as  {''.join(marks.tolist())},"
        elif variable.kind in ("date", "duration"):
            cuts[split] = write_time(variable, splits["cut"][split])
        else:
            cuts[split] = rformat.number(rounded_cuts[split], max(digits, 7))

    # R pads every cut of the tree to the same width.
    padded_cuts = rformat.justify(list(cuts.values()))
    low_sides = splits["low_side"].tolist()
    for split, cut in zip(cuts, padded_cuts):
        side = "left, " if low_sides[split] == LEFT else "right,"
        tests[split] = f"< {cut} to the {side}"
    return tests
