"""Where each node of a picture goes. This is geometry alone, the same for either orientation.

A tree grows *along* one direction, from its root to its leaves, and spreads *across* the other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    """The room that a node takes. Children are indexes of later shapes."""

    breadth: float  # across
    length: float  # along
    children: tuple[int, ...] = ()
    step: float = 0.0  # along, from its start to its children's; if short, they lie beside it
    spread: float = 0.0  # the least distance between its children
    lead: float = 0.0  # the breadth of the branch into it, with any label


class Layout(NamedTuple):
    across: np.ndarray  # each node's centre
    along: np.ndarray  # each node's start
    breadth: float
    length: float


def lay_out(shapes: Sequence[Shape], gap: float, compress: bool, align: bool) -> Layout:
    """Put each parent between its children, with subtrees as close as their outlines allow.

    Without `compress`, no subtree tucks under another, and leaves are evenly spaced. With `align`,
    all leaves start together.
    """
    across = np.zeros(len(shapes))
    along = np.zeros(len(shapes))
    for at, shape in enumerate(shapes):
        along[list(shape.children)] = along[at] + shape.step
    leaves = [at for at, shape in enumerate(shapes) if not shape.children]
    if align:
        along[leaves] = along.max()
    broadest = max(max(shapes[at].breadth, shapes[at].lead) for at in leaves)
    # A subtree's outline is boxes of (least across, most across, start, end), about its root.
    outlines: dict[int, np.ndarray] = {}
    for at, shape in reversed(list(enumerate(shapes))):
        half = (shape.breadth if compress or shape.children else broadest) / 2
        outline = np.array([[-half, half, along[at], along[at] + shape.length]])
        if shape.children:
            fork = along[at] + min(shape.length, shape.step - gap)
            first, second = (
                _with_branch(outlines.pop(child), shapes[child].lead, fork, along[child])
                for child in shape.children
            )
            offsets = np.zeros(2)
            if shape.step < shape.length + 2 * gap:
                offsets += _distance(first, outline, gap), _distance(outline, second, gap)
            apart = max(_distance(first, second, gap, compress), shape.spread)
            offsets = _widened(offsets, apart) * (-1, 1)
            across[list(shape.children)] = offsets
            shifts = np.outer(offsets, (1, 1, 0, 0))
            outline = np.vstack([outline, first + shifts[0], second + shifts[1]])
        outlines[at] = outline
    outline = outlines[0]
    across[0] = -outline[:, 0].min()
    breadth = outline[:, 1].max() + across[0]
    for at, shape in enumerate(shapes):
        across[list(shape.children)] += across[at]
    return Layout(across, along, breadth, outline[:, 3].max())


def _with_branch(outline: np.ndarray, breadth: float, start: float, end: float) -> np.ndarray:
    """The branch into a subtree must not cross a neighbour either."""
    return np.vstack([outline, [-breadth / 2, breadth / 2, start, end]])


def _distance(first: np.ndarray, second: np.ndarray, gap: float, compress: bool = True) -> float:
    """How far apart two outlines' roots must be for the first to clear the second."""
    overhang = first[:, 1, None] - second[:, 0]
    if compress:
        is_abreast = (first[:, 2, None] < second[:, 3] + gap) & (
            second[:, 2] < first[:, 3, None] + gap
        )
        overhang = overhang[is_abreast]
    return overhang.max(initial=0) + gap


def _widened(offsets: np.ndarray, total: float) -> np.ndarray:
    """Two offsets that add up to at least `total`, as nearly equal as their minimums allow."""
    return np.maximum(offsets, np.minimum(total / 2, total - offsets[::-1]))
