"""What a method's print, summary and text formats say of each node."""

from typing import Any

import numpy as np

from ..methods.binding import plain_labels
from ..methods.plain import declares, mistake
from .fit import Fit


def node_texts(
    fit: Fit, kind: str, digits: int, use_n: bool = False, rows: Any = slice(None)
) -> list[str]:
    """The method's "print", "summary" or "text" for each of the chosen nodes."""
    description, nodes = fit.description, fit.tree.nodes[rows]
    function = description.formats.get(kind) or getattr(description.style, kind)
    labels = fit.tree.labels[rows]
    labels = description.style.as_evaluated(labels) if kind in description.formats else labels
    yval, ylevel = plain_labels(labels).copy(), description.class_names
    dev, wt, n = (nodes[name].copy() for name in ("risk", "weight", "n"))
    arguments = {
        "print": (yval, ylevel, digits),
        "summary": (yval, dev, wt, ylevel, digits),
        "text": (yval, dev, wt, ylevel, digits, n, use_n),
    }[kind]
    offered = {"nsmall": min(20, digits), "nodes": nodes["number"].copy()}
    texts = function(
        *arguments, **{key: offered[key] for key in offered if declares(function, key)}
    )
    if isinstance(texts, str):
        return [texts] * len(nodes)
    if not hasattr(texts, "__len__") or len(texts) != len(nodes):
        raise mistake(
            kind, f"a text for each of the {len(nodes)} nodes", f"shape {np.shape(texts)}"
        )
    return list(map(str, texts))
