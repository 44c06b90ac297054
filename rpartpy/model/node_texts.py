"""Calling the functions by which a method describes its nodes in words, with R's arguments."""

from typing import Any

import numpy as np

from ..methods.plain import declares, mistake, plain_labels
from .single_tree import Fit


def node_texts(
    fit: Fit, kind: str, digits: int, use_n: bool = False, rows: Any = slice(None)
) -> list[str]:
    """Return what the method's "print", "summary" or "text" function says of each node.

    `rows` picks nodes by their places in the tree. `use_n` asks "text" to include counts.
    """
    description = fit.description
    nodes = fit.tree.nodes[rows]
    labels = fit.tree.labels[rows]
    if kind in description.formats:
        function = description.formats[kind]
        labels = description.style.as_evaluated(labels)
    else:
        function = getattr(description.style, kind)

    # The function gets copies, since a user's may change them.
    yval = plain_labels(labels).copy()
    dev = nodes["risk"].copy()
    wt = nodes["weight"].copy()
    ylevel = description.class_names
    arguments = {
        "print": (yval, ylevel, digits),
        "summary": (yval, dev, wt, ylevel, digits),
        "text": (yval, dev, wt, ylevel, digits, nodes["n"].copy(), use_n),
    }[kind]
    optional = {"nsmall": min(20, digits), "nodes": nodes["number"].copy()}
    keywords = {name: value for name, value in optional.items() if declares(function, name)}
    texts = function(*arguments, **keywords)

    if isinstance(texts, str):
        return [texts] * len(nodes)
    if not hasattr(texts, "__len__") or len(texts) != len(nodes):
        raise mistake(
            kind, f"a text for each of the {len(nodes)} nodes", f"shape {np.shape(texts)}"
        )
    return [str(text) for text in texts]
