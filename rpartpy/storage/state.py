"""A whole model as plain data, for a file and for pickle alike. It holds no training rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..control import NAMES, rpart_control
from ..engine.tree import Tree
from ..ensemble.blocks import Block
from ..methods.classes import MOST_CLASSES
from ..methods.protocol import as_method
from ..model.description import Description
from ..model.fit import Fit, Remembered
from ..model.node_texts import node_texts
from ..model.recall import ARGUMENTS, checksums_of
from .curves import read_curves, write_curves
from .cuts import read_cuts, write_cuts
from .disclosure import without_secrets
from .formulas import read_encoder, write_encoder
from .node_statistics import read_statistics, write_statistics
from .styles import nearest_style, read_style, write_style
from .trees import read_block, write_tree
from .values import (
    decode,
    encode,
    expect,
    read_counts,
    read_numbers,
    require,
    write_numbers,
)

FORMAT, VERSION = "rpartpy", 3
_DIGITS = {"print": 7, "summary": 7, "text": 4}
_PLAIN_DTYPE = re.compile(r"u?int(8|16|32|64)|float(32|64)|bool|object")
_ARGUMENTS = {*ARGUMENTS, "xval", "random_state"} - {"method"}
_GROWN = ("n", "weight", "risk")


class RecordedFormat(NamedTuple):
    """Stands in for a user's format, with what it said of each node, without and with counts."""

    texts: Mapping[int, Sequence[str]]

    def __call__(self, *arguments: Any, nodes: np.ndarray) -> list[str]:
        use_n = len(arguments) == 7 and bool(arguments[-1])
        return [self.texts[number][use_n] for number in nodes.tolist()]


def write_state(description: Description, **others: Any) -> dict[str, Any]:
    """What a tree and a bag both hold. `description` must have been through `without_secrets`."""
    is_built_in = description.method is not None and description.method.is_built_in
    ylevels = description.ylevels
    return {
        "format": FORMAT,
        "version": VERSION,
        "formula": write_encoder(description.encoder),
        "control": {name: getattr(description.control, name) for name in NAMES},
        "method": description.method_name,
        "is_built_in": is_built_in,
        "is_relative": bool(description.is_relative),
        **write_style(description.style),
        "classes": None if ylevels is None else [encode(ylevels.tolist()), str(ylevels.dtype)],
        "is_ordered": description.is_ordered,
        "loss": None if description.loss is None else np.ravel(description.loss).tolist(),
        "span": encode(description.span and list(description.span)),
        "deleted": description.deleted,
        "arguments": {name: encode(value) for name, value in description.arguments.items()},
        "forgotten": list(description.forgotten),
        **others,
    }


def write_fit(fit: Fit) -> dict[str, Any]:
    description, grown = fit.description, fit.as_grown.nodes
    # The formats are functions, and so what they say of each node is saved in their place.
    plain_style, style = type(nearest_style(description.style)), type(description.style)
    own = [kind for kind in _DIGITS if getattr(style, kind) is not getattr(plain_style, kind)]
    shown = replace(fit, description=without_secrets(description, [fit.tree]))
    formats = {
        kind: [node_texts(shown, kind, _DIGITS[kind], use_n) for use_n in (False, kind == "text")]
        for kind in dict.fromkeys([*description.formats, *own])
    }
    return write_state(
        shown.description,
        kind="tree",
        trees=[write_tree(fit.tree)],
        cptable={name: write_numbers(column) for name, column in fit.table.items()},
        formats=formats,
        checksums=checksums_of(fit),
        cuts=write_cuts(fit.cuts, fit.tree),
        curves=write_curves(fit.curves),
        statistics=write_statistics(fit),
        grown_nodes=None if fit.grown_nodes is None else [grown[name].tolist() for name in _GROWN],
    )


def read_fit(state: Any, description: Description, tree: Tree) -> Fit:
    """The rest of a tree's state, after `read_state`."""
    checksums = {
        expect(name, str): expect(value, int)
        for name, value in expect(state["checksums"], dict).items()
    }
    table, grown = _read_table(state["cptable"], tree), None
    if state["grown_nodes"] is not None:
        grown = tree.nodes[["number", *_GROWN]].copy()
        for name, values in zip(_GROWN, state["grown_nodes"], strict=True):
            numbers = _finite(values, len(grown))
            grown[name] = read_counts(values, 2**31 - 1) if name == "n" else numbers
    cuts = read_cuts(state["cuts"], tree, description.encoder.variables)
    statistics = read_statistics(state["statistics"], tree, len(description.class_names or ()))
    remembered = Remembered(checksums, cuts, read_curves(state["curves"], tree), statistics)
    fit = Fit(description, tree, table, None, remembered, grown)
    nodes = fit.as_grown.nodes
    require(nodes["n"].all() and (nodes["weight"] > 0).all(), "a node is empty")
    require((nodes["risk"] >= 0).all(), "a risk is negative")
    return fit


def read_state(
    state: Any, functions: Mapping[str, Any], is_trusted: bool
) -> tuple[Description, list[Block]]:
    encoder = read_encoder(state["formula"], functions, is_trusted)
    control = rpart_control(**{name: expect(state["control"][name], int | float) for name in NAMES})
    ylevels = None if state["classes"] is None else _read_classes(*expect(state["classes"], list))
    classes = None if ylevels is None else len(ylevels)
    blocks = [
        read_block(block, encoder.variables, classes, control.usesurrogate)
        for block in expect(state["trees"], list)
    ]
    trees = [block.joined for block in blocks]
    require(len({tree.labels.shape[1] for tree in trees}) == 1, "the trees' labels do not match")
    style = read_style(state, trees[0].labels.shape[1])
    require(style.has_classes in (None, ylevels is not None), "the classes do not fit the method")
    arguments = {name: decode(value) for name, value in expect(state["arguments"], dict).items()}
    require(arguments.keys() <= _ARGUMENTS, "an argument is unknown")
    forgotten = tuple(expect(name, str) for name in expect(state["forgotten"], list))
    if not is_trusted and arguments.pop("subset", None) is not None:
        forgotten += ("subset",)  # An expression is code.
    size = classes or 0
    description = Description(
        encoder=encoder,
        control=control,
        method_name=expect(state["method"], str),
        method=as_method(state["method"]) if expect(state["is_built_in"], bool) else None,
        is_relative=expect(state["is_relative"], bool),
        style=style,
        formats=_read_formats(state.get("formats", {}), trees[0]),
        ylevels=ylevels,
        is_ordered=expect(state["is_ordered"], bool | None),
        loss=None
        if state["loss"] is None
        else _finite(state["loss"], size * size).reshape(size, size),
        span=None if state["span"] is None else tuple(_finite(state["span"], 2).tolist()),
        deleted=int(read_counts([state["deleted"]], 2**62)[0]),
        arguments=arguments,
        forgotten=forgotten,
    )
    for tree in trees:
        shares = description.shares(tree.labels)
        if shares is not None:
            require(shares.shape[1] == classes, "the probabilities do not fit the classes")
            require(0 <= shares.min() <= shares.max() <= 1, "a probability is out of range")
    return description, blocks


def _finite(values: Any, length: int) -> np.ndarray:
    numbers = read_numbers(values, length)
    require(np.isfinite(numbers).all(), "a number is not finite")
    return numbers


def _read_classes(values: Any, dtype: Any) -> pd.Index:
    values = decode(expect(values, list))
    classes = pd.Index(
        values, dtype if _PLAIN_DTYPE.fullmatch(dtype) else None, tupleize_cols=False
    )
    is_sound = 0 < len(set(values)) == len(classes) <= MOST_CLASSES and classes.is_unique
    require(is_sound and not classes.hasnans, "the classes are not distinct")
    return classes


def _read_formats(state: Any, tree: Tree) -> dict[str, Any]:
    formats = {}
    for kind, (plain, counted) in expect(state, dict).items():
        require(
            kind in _DIGITS and len(plain) == len(counted) == len(tree.nodes),
            "a format is incomplete",
        )
        texts = [[expect(text, str) for text in pair] for pair in zip(plain, counted)]
        formats[kind] = RecordedFormat(dict(zip(tree.nodes["number"].tolist(), texts)))
    return formats


def _read_table(state: Any, tree: Tree) -> dict[str, np.ndarray]:
    names = ["CP", "nsplit", "rel error", *["xerror", "xstd"] * ("xerror" in expect(state, dict))]
    nsplit = read_counts(state["nsplit"], len(tree.nodes) // 2)
    table = {name: read_numbers(state[name], len(nsplit)) for name in names} | {"nsplit": nsplit}
    is_sound = len(nsplit) and nsplit[0] == 0 and nsplit[-1] == len(tree.nodes) // 2
    require(is_sound and (np.diff(nsplit) > 0).all(), "the cp table does not fit the tree")
    require(
        np.isfinite(table["CP"]).all() and (np.diff(table["CP"]) <= 0).all(),
        "the cp table is out of order",
    )
    require(not any((table[name] < 0).any() for name in names[4:]), "a standard error is negative")
    return table
