"""The lines that join a tree's cards, and the words on them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .cards import Align
from .options import Options
from .placement import DESCENT, ELBOW, STEM, Placement, label_height, length_beneath

_CORNER = 0.55  # its radius, in ems
_TURN = np.linspace(0, np.pi / 2, 6)


class Branch(NamedTuple):
    parent: int  # indexes of cards
    child: int
    points: np.ndarray
    answer: tuple[float, float, Align] | None = None  # where its "yes" or "no" goes


def branches_of(tree: Placement, options: Options, em: float) -> Iterator[Branch]:
    for parent, card in enumerate(tree.cards):
        for child in card.caption.children:
            if tree.is_down:
                yield _running_down(tree, parent, child, options, em)
            else:
                yield _running_right(tree, parent, child, em)


def _running_down(tree: Placement, parent: int, child: int, options: Options, em: float) -> Branch:
    """R's `branch` shapes it: 1 gives square shoulders, and 0 a V."""
    card, (x, child_x), end = tree.cards[parent], tree.x[[parent, child]], tree.y[child]
    start = tree.y[parent] + card.height + length_beneath(card, em)
    label, outward = label_height(tree.cards, card), np.sign(child_x - x)
    if options.branch == 1:
        shoulder = tree.forks[parent] - DESCENT * em - label
        shoulder = shoulder if options.uniform else start + STEM * em
        corners = [(x, start), (x, shoulder), (child_x, shoulder), (child_x, end)]
        beside = child_x - outward * 0.5 * em, shoulder + (DESCENT / 2 + 0.05) * em
        return Branch(parent, child, _rounded(corners, em), (*beside, _facing(-outward)))
    shoulder = np.array([x + (child_x - x) * options.branch, start + 0.3 * em])
    foot = np.array([child_x, tree.forks[parent] - label - 0.4 * em * bool(label)])
    points = np.array([(x, start), (x, shoulder[1]), shoulder, foot, (child_x, end)])
    middle = (shoulder + foot) / 2 + (outward * 0.5 * em, -0.4 * em)
    return Branch(parent, child, points, (middle[0], middle[1], _facing(outward)))


def _facing(direction: float) -> Align:
    return "left" if direction > 0 else "right"


def _running_right(tree: Placement, parent: int, child: int, em: float) -> Branch:
    """It leaves from the card's right edge, or its top or bottom if the child starts sooner."""
    y, child_y = (tree.y[at] + tree.cards[at].height / 2 for at in (parent, child))
    right = tree.x[parent] + tree.cards[parent].width / 2
    shoulder = tree.forks[parent] - ELBOW * em
    corners = [(shoulder, y), (shoulder, child_y), (tree.x[child], child_y)]
    if shoulder > right + 0.3 * em:
        return Branch(parent, child, _rounded([(tree.x[parent], y), *corners], em))
    shoulder = min(shoulder, right - ELBOW * em)
    return Branch(parent, child, _rounded([(shoulder, y), (shoulder, child_y), corners[-1]], em))


def _rounded(corners: list[tuple[float, float]], em: float) -> np.ndarray:
    """A line through these points, with each right angle made a quarter circle."""
    points = np.array(corners)
    directions = np.clip(np.diff(points, axis=0), -_CORNER * em, _CORNER * em)
    arcs = [
        corner + np.outer(np.sin(_TURN) - 1, before) + np.outer(1 - np.cos(_TURN), after)
        for corner, before, after in zip(points[1:], directions, directions[1:])
    ]
    return np.vstack([points[0], *arcs, points[-1]])
