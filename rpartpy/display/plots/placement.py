"""Where the cards and panels of a tree go, in points, with x running right and y down."""

from typing import NamedTuple

import numpy as np

from .cards import Card, number_frame
from .layout import Shape, lay_out
from .options import Options

# In ems.
GAP, STEM, DESCENT, ELBOW = 0.6, 0.7, 1.5, 0.8
_LEAST_SPREAD, _ROOM_TO_SLOPE, _LEAST_STEP = 5.6, 1.5, 1.6


class PanelRoom(NamedTuple):
    """The size of each leaf's chart, and of the labels of the axes that the charts share."""

    width: float
    height: float
    beside: float
    beneath: float


class Placement(NamedTuple):
    cards: list[Card]
    x: np.ndarray  # of the middle of each card's box
    y: np.ndarray  # of its top
    forks: np.ndarray  # where its children would start if leaves were not aligned: a y, or an x
    width: float
    height: float
    is_down: bool
    panel: PanelRoom | None = None

    def stretched(self, wider: float, taller: float) -> "Placement":
        """With the cards further apart. A tree that runs right has already used its width."""
        wider = wider if self.is_down else 1
        last = self.y.argmax()
        return self._replace(
            x=self.x * wider,
            y=self.y * taller,
            forks=self.forks * (taller if self.is_down else 1),
            width=self.width * wider,
            height=self.height + self.y[last] * (taller - 1),
        )

    def moved(self, right: float, down: float) -> "Placement":
        forks = self.forks + (down if self.is_down else right)
        return self._replace(x=self.x + right, y=self.y + down, forks=forks)

    def panel_corners(self, em: float) -> list[tuple[float, float]]:
        """The top left of each leaf's chart."""
        assert self.panel is not None
        leaves = [each for each in zip(self.cards, self.x, self.y) if not each[0].caption.children]
        if self.is_down:
            top = max(y + card.height for card, _, y in leaves) + _above_panel(em)
            return [(x - self.panel.width / 2, top) for _, x, _ in leaves]
        left = max(x + card.width / 2 for card, x, _ in leaves) + GAP * em
        return [(left, y + (card.height - self.panel.height) / 2) for card, _, y in leaves]


def _above_panel(em: float) -> float:
    return (GAP + 0.3) * em


def place_down(
    cards: list[Card],
    gains: np.ndarray,
    options: Options,
    em: float,
    panel: PanelRoom | None,
    clears_leaves: bool = False,
) -> Placement:
    """`gains` holds the risk that each node's split removes, as a share of the greatest.

    A tall leaf hangs beside the next level. If that `clears_leaves`, it starts lower, and so can
    tuck under them.
    """
    frames = np.array([number_frame(card.number, em) for card in cards])
    heads = frames[:, 1] / 2
    lengths = heads + [card.height + length_beneath(card, em) for card in cards]
    breadths = np.maximum(frames[:, 0], [max(card.width, card.beneath.width) for card in cards])
    is_leaf = np.array([not card.caption.children for card in cards])
    labels = np.array([label_height(cards, card) for card in cards])
    steps = lengths + labels + (STEM + DESCENT + _ROOM_TO_SLOPE * (options.branch < 1)) * em
    steps[is_leaf] = lengths[is_leaf] + (GAP + DESCENT) * em if clears_leaves else 0
    if options.uniform:
        depths = np.array([card.caption.depth for card in cards])
        steps = np.array([steps[depths == depth].max() for depth in range(depths.max() + 1)])[
            depths
        ]
    else:
        steps = np.maximum(steps, 3 * steps.max() * gains)
    if panel:
        breadths[is_leaf] = max(breadths[is_leaf].max(), panel.width + GAP * em / 2)
        lengths[is_leaf] = lengths[is_leaf].max() + _above_panel(em) + panel.height + panel.beneath
    spread, least_lead = _LEAST_SPREAD * em, 2 * em * (options.branch < 1)
    shapes = [
        Shape(breadth, length, card.caption.children, step, spread, card.above.width + least_lead)
        for card, breadth, length, step in zip(cards, breadths, lengths, steps)
    ]
    layout = lay_out(shapes, GAP * em, options.compress, options.leaves != "box")
    beside = panel.beside if panel else 0
    x, y = layout.across + beside, layout.along
    return Placement(
        cards, x, y + heads, y + steps, layout.breadth + beside, layout.length, True, panel
    )


def length_beneath(card: Card, em: float) -> float:
    return card.beneath.height + 0.25 * em if card.beneath.text else 0


def label_height(cards: list[Card], parent: Card) -> float:
    """Of the taller of the conditions on a node's two branches."""
    return max((cards[child].above.height for child in parent.caption.children), default=0)


def room_for_wide_cards(depth: int, room: float, em: float, panel: PanelRoom | None) -> float:
    """How wide a card can be, in a tree that runs right with the least step between levels."""
    return room - depth * _LEAST_STEP * em - (GAP * em + panel.width + panel.beside if panel else 0)


def place_right(
    cards: list[Card],
    gains: np.ndarray,
    options: Options,
    em: float,
    panel: PanelRoom | None,
    room: float,
    gap: float = GAP,
) -> Placement:
    """Children start as far right as `room` lets them, if need be above and below their parent."""
    widths, heights = np.array([(card.width, card.height) for card in cards]).T
    is_leaf = np.array([not card.caption.children for card in cards])
    # However close the cards are stacked, one must not seem to touch another's branch.
    lengths, breadths = widths + 2 * (GAP - gap) * em, heights.copy()
    if panel:
        lengths[is_leaf] = widths[is_leaf].max() + GAP * em + panel.width + panel.beside
        breadths[is_leaf] = np.maximum(heights[is_leaf], panel.height + GAP * em)
    pulls = np.ones(len(cards)) if options.uniform else gains
    pulled = np.zeros(len(cards))
    for at, card in enumerate(cards):
        pulled[list(card.caption.children)] = pulled[at] + pulls[at]
    spare = room - lengths - np.array([card.caption.depth for card in cards]) * _LEAST_STEP * em
    extra = (spare[pulled > 0] / pulled[pulled > 0]).min(initial=widths[0] + GAP * em)
    steps = _LEAST_STEP * em + max(extra, 0) * pulls
    shapes = [
        Shape(breadth, length, card.caption.children, step)
        for card, breadth, length, step in zip(cards, breadths, lengths, steps)
    ]
    layout = lay_out(shapes, gap * em, options.compress, options.leaves != "box")
    x, y = layout.along + widths / 2, layout.across - heights / 2
    height = layout.breadth + (panel.beneath if panel else 0)
    return Placement(cards, x, y, layout.along + steps, layout.length, height, False, panel)
