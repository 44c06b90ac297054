"""Saving a single fitted tree: its cp table, and the summaries that stand in for its rows.

`bags` does the same for a bag, and `descriptions` holds what the two have in common.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..columns.variables import Variable
from ..engine.tree import Tree
from ..methods.intervals import ESTIMATORS
from ..model.cuts import EXACT, LARGEST_CODE, Cut, cut_nodes
from ..model.description import Description
from ..model.node_statistics import NodeStatistics, node_statistics
from ..model.node_texts import node_texts
from ..model.single_tree import Fit, Remembered
from ..model.training_data import checksums_of
from .arrays import LARGEST_INT32, read_counts, read_finite_numbers, read_numbers, write_numbers
from .checks import expect, require
from .curves import read_curves, write_curves
from .descriptions import FORMAT_DIGITS, write_state
from .disclosure import without_secrets
from .trees import write_tree

_GROWN_FIELDS = ("n", "weight", "risk")


def write_fit(fit: Fit) -> dict[str, Any]:
    """Write the whole state of a tree."""
    description = without_secrets(fit.description, [fit.tree])
    return write_state(
        description,
        kind="tree",
        trees=[write_tree(fit.tree)],
        cptable={name: write_numbers(column) for name, column in fit.table.items()},
        formats=_write_formats(replace(fit, description=description)),
        checksums=checksums_of(fit),
        cuts=_write_cuts(fit.cuts, fit.tree),
        curves=write_curves(fit.curves),
        statistics=_write_statistics(fit),
        grown_nodes=_write_grown_nodes(fit),
        p_values=write_numbers(fit.node_p_values) if fit.p_values else None,
    )


def read_checksums(state: Any) -> dict[str, int]:
    return {expect(name, str): expect(value, int) for name, value in expect(state, dict).items()}


def read_fit(state: Any, description: Description, tree: Tree) -> Fit:
    """Read the rest of a tree's state, given what `read_state` returned."""
    table = _read_cp_table(state["cptable"], tree)
    grown_nodes = _read_grown_nodes(state["grown_nodes"], tree)
    p_values = _read_p_values(state["p_values"], tree)
    n_classes = 0 if description.ylevels is None else len(description.ylevels)
    remembered = Remembered(
        checksums=read_checksums(state["checksums"]),
        cuts=_read_cuts(state["cuts"], tree, description.encoder.variables),
        statistics=_read_statistics(state["statistics"], tree, n_classes),
        curves=read_curves(state["curves"], tree),
    )
    fit = Fit(description, tree, table, None, remembered, grown_nodes, p_values)
    nodes = fit.as_grown.nodes
    require(nodes["n"].all() and (nodes["weight"] > 0).all(), "a node is empty")
    require((fit.as_grown.scales() >= 0).all(), "a risk is negative")
    return fit


def _write_formats(fit: Fit) -> dict[str, list[list[str]]]:
    """Write what a user's print, summary and text functions say, since code cannot be saved.

    Each has two lists, with a text for each node: without counts, and with them.
    """
    formats = {}
    for kind, digits in FORMAT_DIGITS.items():
        if kind in fit.description.formats:
            without_counts = node_texts(fit, kind, digits, use_n=False)
            with_counts = node_texts(fit, kind, digits, use_n=kind == "text")
            formats[kind] = [without_counts, with_counts]
    return formats


def _read_cp_table(state: Any, tree: Tree) -> dict[str, np.ndarray]:
    names = ["CP", "nsplit", "rel error"]
    if "xerror" in expect(state, dict):
        names += ["xerror", "xstd"]
    n_splits = len(tree.nodes) // 2
    nsplit = read_counts(state["nsplit"], n_splits)
    table = {name: read_numbers(state[name], len(nsplit)) for name in names}
    table["nsplit"] = nsplit

    spans_tree = len(nsplit) > 0 and nsplit[0] == 0 and nsplit[-1] == n_splits
    require(spans_tree and (np.diff(nsplit) > 0).all(), "the cp table does not fit the tree")
    cp = table["CP"]
    require(np.isfinite(cp).all() and (np.diff(cp) <= 0).all(), "the cp table is out of order")
    if "xstd" in table:
        require(not (table["xstd"] < 0).any(), "a standard error is negative")
    return table


def _write_grown_nodes(fit: Fit) -> list[list[Any]] | None:
    """Write the sizes and risks that a re-estimated tree had on the rows that chose its splits."""
    if fit.grown_nodes is None:
        return None
    nodes = fit.as_grown.nodes
    return [nodes[name].tolist() for name in _GROWN_FIELDS]


def _read_grown_nodes(state: Any, tree: Tree) -> np.ndarray | None:
    if state is None:
        return None
    sizes, weights, risks = state
    nodes = tree.nodes[["number", *_GROWN_FIELDS]].copy()
    nodes["n"] = read_counts(sizes, LARGEST_INT32, len(nodes))
    nodes["weight"] = read_finite_numbers(weights, len(nodes))
    nodes["risk"] = read_finite_numbers(risks, len(nodes))
    return nodes


def _read_p_values(state: Any, tree: Tree) -> dict[int, float]:
    """Read a p-value for each node, which is NaN where nothing was tested."""
    if state is None:
        return {}
    p_values = read_numbers(state, len(tree.nodes))
    require(not ((p_values < 0) | (p_values > 1)).any(), "a p-value is out of range")
    is_tested = ~np.isnan(p_values)
    return dict(zip(tree.nodes["number"][is_tested].tolist(), p_values[is_tested].tolist()))


def _write_cuts(cuts: Mapping[int, Cut], tree: Tree) -> list[list[Any]]:
    """Write a row for each of the tree's `cuts`: its node's number, and then its fields.

    The data's values on either side of a cut are never saved.
    """
    rows = []
    for number in tree.nodes["number"][tree.is_split].tolist():
        if number in cuts:
            cut = cuts[number]
            rows.append([number, cut.digits, cut.is_whole, cut.is_count, *cut.codes])
    return rows


def _read_cuts(state: Any, tree: Tree, variables: Sequence[Variable]) -> dict[int, Cut]:
    nodes = tree.nodes[cut_nodes(tree, variables)]
    primaries = tree.splits[nodes["first_split"]]
    values = dict(zip(nodes["number"].tolist(), primaries["cut"].tolist()))
    cuts = {}
    for number, digits, is_whole, is_count, *codes in expect(state, list):
        require(expect(number, int) in values, "a cut's node does not split a number or a time")
        require(1 <= expect(digits, int) <= EXACT, "a cut's digits are out of range")
        if expect(is_whole, bool):
            require(abs(values[number]) <= 2**53, "a cut of whole numbers is out of range")
        if codes:
            low, high = (expect(code, int) for code in codes)
            is_between = -LARGEST_CODE <= low < values[number] <= high <= LARGEST_CODE
            require(is_between, "a cut does not lie between its predictor's codes")
        cuts[number] = Cut(digits, is_whole, expect(is_count, bool), tuple(codes))
    return cuts


def _write_statistics(fit: Fit) -> dict[str, Any] | None:
    """Write the statistics behind `leaves`. There are none if it needs the rows themselves."""
    if fit.training is not None and fit.description.style.estimate is None:
        statistics = node_statistics(fit.tree, fit.training, fit.ylevels)
    elif fit.remembered.statistics is not None:
        statistics = fit.remembered.statistics.of(fit.tree.nodes["number"])
    else:
        return None
    return {
        "indirect": write_numbers(statistics.indirect),
        "estimator": statistics.estimator,
        "values": [write_numbers(values.ravel()) for values in statistics.values],
    }


def _read_statistics(state: Any, tree: Tree, n_classes: int) -> NodeStatistics | None:
    if state is None:
        return None
    nodes = tree.nodes
    estimator = expect(state["estimator"], str | None)
    indirect = read_counts(state["indirect"], LARGEST_INT32, len(nodes))
    require((indirect <= nodes["n"]).all(), "a count of rows is out of range")

    values = [read_numbers(column) for column in expect(state["values"], list)]
    widths = [len(column) / len(nodes) for column in values]
    if estimator is None:
        fits_nodes = not widths
    elif estimator == "shares":
        fits_nodes = n_classes > 0 and widths in ([n_classes, 1], [n_classes, n_classes])
    else:
        fits_nodes = widths == [1] * ESTIMATORS[estimator].size
    require(fits_nodes, "the statistics do not fit the nodes")

    amounts = values[1:] if estimator == "mean" else values  # A mean may be negative.
    for column in amounts:
        require(not ((column < 0) | np.isinf(column)).any(), "a statistic is out of range")
    if estimator == "shares":
        values = [column.reshape(len(nodes), -1) for column in values]
    return NodeStatistics(nodes["number"], indirect, estimator, tuple(values))
