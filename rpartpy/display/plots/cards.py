"""The room that each node's texts and bar take, in points."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ...model.fit import Fit
from .captions import Caption, Options
from .layout import Shape

FONTS: dict[str, dict[str, Any]] = {
    "prediction": {"size": 9.5, "weight": "bold"},
    "detail": {"size": 8},
    "question": {"size": 9},
    "answer": {"size": 8, "style": "italic"},
}
_LINE_HEIGHT, PAD, BAR_HEIGHT, _LEAST_BAR, _DOT = 1.3, 4.0, 5.0, 36.0, 6.0
STEM, DESCENT = 7.0, 13.0
_LEAST_SPREAD, _ROOM_TO_SLOPE = 56.0, 14.0
ELLIPSE = 1.3  # how much larger than its contents


class _Size(NamedTuple):
    width: float
    height: float


def _measure(text: str, font: str) -> _Size:
    if not text:
        return _Size(0, 0)
    properties, lines = FontProperties(**FONTS[font]), text.split("\n")
    widths = [
        text_to_path.get_text_width_height_descent(line, properties, False)[0] for line in lines
    ]
    # Hinting makes text on a screen a little wider than its outlines.
    return _Size(1.07 * max(widths) + 1, _LINE_HEIGHT * FONTS[font]["size"] * len(lines))


class Card(NamedTuple):
    """A caption, measured."""

    caption: Caption
    box: _Size
    prediction: _Size
    detail: _Size
    question: _Size
    lead: _Size
    is_ellipse: bool

    @property
    def height(self) -> float:
        return self.box.height + self.question.height + 2 * bool(self.caption.question)


def measure_cards(captions: list[Caption], fancy: bool) -> list[Card]:
    sizes = [
        (_measure(each.prediction, "prediction"), _measure(each.detail, "detail"))
        for each in captions
    ]
    widths = [max(first.width, second.width, _LEAST_BAR) + 2 * PAD for first, second in sizes]
    # Cards of one width make their bars comparable, unless that would waste much room.
    common = min(max(widths), 1.5 * min(widths))
    cards = []
    for caption, (prediction, detail), width in zip(captions, sizes, widths):
        is_ellipse = fancy and bool(caption.children)
        box = np.array(
            [max(width, common), prediction.height + detail.height + BAR_HEIGHT + 2 * PAD + 2]
        )
        box = box * (ELLIPSE if is_ellipse else 1) if caption.detail else np.array([_DOT, _DOT])
        others = _measure(caption.question, "question"), _measure(caption.lead, "question")
        cards.append(Card(caption, _Size(*box), prediction, detail, *others, is_ellipse))
    return cards


def shapes_of(fit: Fit, cards: list[Card], options: Options) -> list[Shape]:
    shown = [card.caption.node for card in cards]
    depths, risks = fit.tree.depths()[shown], fit.tree.nodes["risk"][shown]
    drops, gains = np.zeros(len(cards)), np.zeros(len(cards))
    for at, card in enumerate(cards):
        if card.caption.children:
            lead = max(cards[child].lead.height for child in card.caption.children)
            drops[at] = card.height + STEM + DESCENT + lead + _ROOM_TO_SLOPE * (options.branch < 1)
            gains[at] = max(risks[at] - risks[list(card.caption.children)].sum(), 0)
    if options.uniform:
        drops = np.array([drops[depths == depth].max() for depth in range(depths.max() + 1)])[
            depths
        ]
    else:
        # As in R, a branch's length shows the risk that its split removes, above a minimum.
        drops = np.maximum(drops, 3 * drops.max() * gains / (gains.max() or 1))
    return [
        Shape(
            max(card.box.width, card.question.width),
            card.height,
            card.caption.children,
            drop,
            _LEAST_SPREAD,
            card.lead.width,
        )
        for card, drop in zip(cards, drops)
    ]
