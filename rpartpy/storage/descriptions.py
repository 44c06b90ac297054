"""Saving a model's `Description`: the keys of the state that a tree and a bag both have."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..control import CONTROL_NAMES, read_alpha, rpart_control
from ..engine.tree import Tree
from ..ensemble.blocks import Block
from ..fit.inputs import DATA_ARGUMENTS
from ..methods.classes import MOST_CLASSES
from ..methods.protocol import as_method
from ..methods.styles import PANELS, STYLES, Style
from ..model.description import Description
from .arrays import read_counts, read_finite_numbers
from .checks import expect, require
from .formulas import read_encoder, write_encoder
from .migration import FORMAT, VERSION
from .trees import read_block
from .values import decode, encode

FORMAT_DIGITS = {"print": 7, "summary": 7, "text": 4}
"""The functions by which a method describes a node, and the digits that their text is saved to."""

_PLAIN_DTYPE = re.compile(r"u?int(8|16|32|64)|float(32|64)|bool|object")
_KNOWN_ARGUMENTS = {*DATA_ARGUMENTS, "xval", "random_state"} - {"method"}

# The attributes of a style that are saved, and their types in the state.
_WORDING_TYPES: dict[str, Any] = {
    "title": str,
    "heading": str,
    "default_type": str,
    "quantity": str,
    "names": list,
    "is_ordinal": bool,
    "is_ratio": bool,
    "panel": str | None,
}


class RecordedFormat(NamedTuple):
    """A stand-in for a user's print, summary or text function, which repeats what that said."""

    texts: Mapping[int, Sequence[str]]  # by node number: the text without counts, and with them

    def __call__(self, *arguments: Any, nodes: np.ndarray) -> list[str]:
        # Only the text function has seven arguments, of which the last is `use_n`.
        use_n = len(arguments) == 7 and bool(arguments[-1])
        version = 1 if use_n else 0
        return [self.texts[number][version] for number in nodes.tolist()]


def write_state(description: Description, **others: Any) -> dict[str, Any]:
    """Write a whole state: the description, and the `others` keys of a tree or of a bag.

    `description` must have been through `without_secrets`.
    """
    ylevels = description.ylevels
    return {
        "format": FORMAT,
        "version": VERSION,
        "formula": write_encoder(description.encoder),
        "control": {name: getattr(description.control, name) for name in CONTROL_NAMES},
        "method": description.method_name,
        "is_built_in": description.method is not None and description.method.is_built_in,
        "is_relative": bool(description.is_relative),
        "is_survival": description.is_survival,
        "style": type(description.style).__name__,
        "wording": _write_wording(description.style),
        "classes": None if ylevels is None else [encode(ylevels.tolist()), str(ylevels.dtype)],
        "is_ordered": description.is_ordered,
        "loss": None if description.loss is None else np.ravel(description.loss).tolist(),
        "span": None if description.span is None else encode(list(description.span)),
        "alpha": description.alpha,
        "deleted": description.deleted,
        "arguments": {name: encode(value) for name, value in description.arguments.items()},
        "forgotten": list(description.forgotten),
        **others,
    }


def _write_wording(style: Style) -> dict[str, Any]:
    """Write the attributes in which a style differs from its class."""
    wording = {}
    for name in _WORDING_TYPES:
        value = getattr(style, name)
        if value != getattr(type(style), name) and not callable(value):
            wording[name] = list(value) if name == "names" else value
    return wording


def read_state(
    state: Any, functions: Mapping[str, Any], is_trusted: bool
) -> tuple[Description, list[Block]]:
    """Read the description and the trees, which are checked against each other.

    `functions` are the user's own that the formula calls. `is_trusted` is true for a pickle, which
    could run any code anyway, and false for a file.
    """
    encoder = read_encoder(state["formula"], functions, is_trusted)
    control = rpart_control(
        **{name: expect(state["control"][name], int | float) for name in CONTROL_NAMES}
    )
    ylevels = _read_classes(state["classes"])
    n_classes = None if ylevels is None else len(ylevels)
    blocks = [
        read_block(block, encoder.variables, n_classes, control.usesurrogate)
        for block in expect(state["trees"], list)
    ]
    trees = [block.joined for block in blocks]
    require(len({tree.labels.shape[1] for tree in trees}) == 1, "the trees' labels do not match")
    style = _read_style(state, trees[0].labels.shape[1])
    require(style.has_classes in (None, ylevels is not None), "the classes do not fit the method")
    arguments, forgotten = _read_arguments(state, is_trusted)
    span = state["span"]
    description = Description(
        encoder=encoder,
        control=control,
        method_name=expect(state["method"], str),
        method=as_method(state["method"]) if expect(state["is_built_in"], bool) else None,
        is_relative=expect(state["is_relative"], bool),
        is_survival=expect(state["is_survival"], bool),
        style=style,
        formats=_read_formats(state.get("formats", {}), trees[0]),
        ylevels=ylevels,
        is_ordered=expect(state["is_ordered"], bool | None),
        loss=_read_loss(state["loss"], n_classes or 0),
        span=None if span is None else tuple(read_finite_numbers(span, 2).tolist()),
        deleted=int(read_counts([state["deleted"]], 2**62)[0]),
        arguments=arguments,
        forgotten=forgotten,
        alpha=None if state["alpha"] is None else read_alpha(state["alpha"]),
    )
    for tree in trees:
        shares = description.shares(tree.labels)
        if shares is not None:
            require(shares.shape[1] == n_classes, "the probabilities do not fit the classes")
            require(0 <= shares.min() <= shares.max() <= 1, "a probability is out of range")
    return description, blocks


def _read_classes(state: Any) -> pd.Index | None:
    if state is None:
        return None
    encoded, dtype = expect(state, list)
    values = decode(expect(encoded, list))
    dtype = dtype if _PLAIN_DTYPE.fullmatch(dtype) else None
    classes = pd.Index(values, dtype, tupleize_cols=False)
    are_distinct = len(set(values)) == len(classes) and classes.is_unique
    require(
        are_distinct and 0 < len(classes) <= MOST_CLASSES and not classes.hasnans,
        "the classes are not distinct",
    )
    return classes


def _read_loss(state: Any, n_classes: int) -> np.ndarray | None:
    if state is None:
        return None
    return read_finite_numbers(state, n_classes * n_classes).reshape(n_classes, n_classes)


def _read_style(state: Any, label_width: int) -> Style:
    wording = {
        name: expect(value, _WORDING_TYPES[name])
        for name, value in expect(state["wording"], dict).items()
    }
    names = tuple(expect(name, str) for name in wording.get("names", ()))
    style = STYLES[state["style"]]().changed(**wording | {"names": names})
    n_values = style.as_evaluated(np.empty((0, label_width))).shape[1]
    are_distinct = len(set(names)) == len(names)
    require(are_distinct and len(names) in (0, n_values), "the names do not fit the labels")
    require(style.panel in (None, *PANELS), "a panel is unknown")
    require(style.default_type in ("vector", "class", "prob", "matrix"), "a type is unknown")
    # It is a template for `str.format`, and may have one plain field.
    rest = style.quantity.replace("{}", "", 1)
    require("{" not in rest and "}" not in rest, "a quantity is malformed")
    return style


def _read_arguments(state: Any, is_trusted: bool) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Read the arguments of the fit that were kept, and the names of those that were not."""
    arguments = {name: decode(value) for name, value in expect(state["arguments"], dict).items()}
    require(arguments.keys() <= _KNOWN_ARGUMENTS, "an argument is unknown")
    forgotten = tuple(expect(name, str) for name in expect(state["forgotten"], list))
    if not is_trusted:
        subset = arguments.pop("subset", None)  # Format 1 kept it, and an expression is code.
        if subset is not None:
            forgotten += ("subset",)
    return arguments, forgotten


def _read_formats(state: Any, tree: Tree) -> dict[str, Any]:
    """Read what a user's print, summary and text functions said of each node."""
    formats = {}
    for kind, (without_counts, with_counts) in expect(state, dict).items():
        is_complete = len(without_counts) == len(with_counts) == len(tree.nodes)
        require(kind in FORMAT_DIGITS and is_complete, "a format is incomplete")
        pairs = [[expect(text, str) for text in pair] for pair in zip(without_counts, with_counts)]
        formats[kind] = RecordedFormat(dict(zip(tree.nodes["number"].tolist(), pairs)))
    return formats
