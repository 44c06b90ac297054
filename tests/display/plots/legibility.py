"""What can be checked of a figure without eyes: overlap, clipping and the size of its text."""

from unittest import mock

import numpy as np
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox


def drawn_texts(figure):
    """Each text that reaches the canvas, ticks and legends included, and its box in pixels."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = Text.get_window_extent(text, renderer).frozen()

    with mock.patch.object(Text, "draw", record):
        figure.canvas.draw()
    return found


def words(figure):
    """Everything written on a figure, each text on one line."""
    return [" ".join(text.get_text().split()) for text in drawn_texts(figure)]


def overlapping(boxes, others=None):
    """The pairs of indexes of boxes that share more than a sliver."""
    first, second = (
        np.reshape([box.extents for box in each], (-1, 4))
        for each in (boxes, boxes if others is None else others)
    )
    shared = np.minimum(first[:, None, 2:], second[:, 2:])
    shared -= np.maximum(first[:, None, :2], second[:, :2])
    overlaps = (shared > 0.01).all(axis=2)
    return np.argwhere(np.triu(overlaps, 1) if others is None else overlaps).tolist()


def is_inside(box, frame):
    return (box.min >= frame.min - 0.5).all() and (box.max <= frame.max + 0.5).all()


def faults(figure, smallest=7):
    """Texts that overlap, run off the figure or are too small."""
    found = drawn_texts(figure)
    texts, boxes = [text.get_text() for text in found], list(found.values())
    return [
        *(f"{texts[a]!r} overlaps {texts[b]!r}" for a, b in overlapping(boxes)),
        *(
            f"{text!r} is clipped"
            for text, box in zip(texts, boxes)
            if not is_inside(box, figure.bbox)
        ),
        *(f"{text.get_text()!r} is small" for text in found if text.get_fontsize() < smallest),
    ]


def tree_faults(ax):
    """Texts that leave the Axes, or that the edge of a box or a branch runs through."""
    found = {text: box for text, box in drawn_texts(ax.figure).items() if text in set(ax.texts)}
    texts, boxes = list(found), list(found.values())
    lines, patches = (
        next(each for each in ax.collections if isinstance(each, kind)).get_paths()
        for kind in (LineCollection, PatchCollection)
    )
    shapes = [Bbox(np.sort(ax.transData.transform(path.get_extents()), axis=0)) for path in patches]
    problems = [f"{text} leaves the Axes" for text in texts if not is_inside(found[text], ax.bbox)]
    is_boxed = np.zeros(len(texts), bool)
    pairs = overlapping(
        [
            box.padded(-0.15 * box.height / (1 + text.get_text().count("\n")))
            for text, box in found.items()
        ],
        shapes,
    )
    for at, shape in pairs:
        is_boxed[at] = True
        # A node's number straddles the edge of its box, in a frame of its own.
        if not is_inside(boxes[at], shapes[shape]) and not texts[at].get_text().isdigit():
            problems.append(f"{texts[at]} crosses the edge of a box")
    branches = [Path(ax.transData.transform(path.vertices)) for path in lines]
    for at, line in overlapping(boxes, [path.get_extents().padded(1) for path in branches]):
        is_masked = is_boxed[at] or texts[at].get_bbox_patch()
        if not is_masked and branches[line].intersects_bbox(boxes[at].padded(-1), filled=False):
            problems.append(f"a branch runs through {texts[at]}")
    return problems


def assert_legible(ax, smallest=7):
    is_tree = not ax.axison
    found = faults(ax.figure, smallest) + (tree_faults(ax) if is_tree else [])
    assert not found, found
