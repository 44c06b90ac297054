"""Where each node of a picture goes. This is geometry alone: x runs right, and y down."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

GAP = 7.0


class Shape(NamedTuple):
    """The room that a node takes. Children are indexes of later shapes."""

    width: float
    height: float
    children: tuple[int, ...] = ()
    drop: float = 0.0  # from its top to its children's tops
    spread: float = 0.0  # the least distance between its children
    lead_width: float = 0.0  # of a label on the branch into it


class Layout(NamedTuple):
    x: np.ndarray  # centres
    y: np.ndarray  # tops
    width: float
    height: float


def lay_out(shapes: Sequence[Shape], compress: bool) -> Layout:
    """Centre each parent over its children, with subtrees as close as their outlines allow.

    Without `compress`, no subtree tucks under another, and leaves are evenly spaced.
    """
    x, y = np.zeros(len(shapes)), np.zeros(len(shapes))
    for at, shape in enumerate(shapes):
        y[list(shape.children)] = y[at] + shape.drop
    widest = max(max(shape.width, shape.lead_width) for shape in shapes if not shape.children)
    outlines: dict[int, np.ndarray] = {}  # boxes of (left, right, top, bottom), about the node
    for at, shape in reversed(list(enumerate(shapes))):
        half = (shape.width if compress or shape.children else widest) / 2
        boxes = [np.array([[-half, half, y[at], y[at] + shape.height]])]
        if shape.children:
            for child in shape.children:
                # The branch into a child, with any label, must not cross a neighbour.
                reach = shapes[child].lead_width / 2
                branch = [-reach, reach, y[at] + shape.height, y[child]]
                outlines[child] = np.vstack([outlines[child], branch])
            left, right = (outlines.pop(child) for child in shape.children)
            half = max(_distance(left, right, compress), shape.spread) / 2
            x[list(shape.children)], shift = (-half, half), np.array([half, half, 0, 0])
            boxes += [left - shift, right + shift]
        outlines[at] = np.vstack(boxes)
    outline = outlines[0]
    x[0] = -outline[:, 0].min()
    for at, shape in enumerate(shapes):
        x[list(shape.children)] += x[at]
    return Layout(x, y, outline[:, 1].max() + x[0], outline[:, 3].max())


def _distance(left: np.ndarray, right: np.ndarray, compress: bool) -> float:
    overhang = left[:, 1, None] - right[:, 0]
    if compress:
        overhang = overhang[
            (left[:, 2, None] < right[:, 3] + GAP) & (right[:, 2] < left[:, 3, None] + GAP)
        ]
    return overhang.max() + GAP
