"""How a node's texts and bar are set within its box, in points from the box's top left."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .captions import Caption
from .options import Options
from .ruler import Block, Ruler

# In ems.
PAD, BAR, _ABOUT_BAR, _LEAST_BAR, _DOT = 0.4, 0.55, 0.22, 3.6, 0.6
_BETWEEN, _SPACE, _AROUND_NUMBER, _SLIM_PAD = 1.0, 0.25, 0.3, 0.06
ELLIPSE = 1.35  # how much larger than its contents

Align = Literal["left", "center", "right"]
_EMPTY, _HANG = Block(), "   "


class Line(NamedTuple):
    """A block of text in its place."""

    block: Block
    top: float
    align: Align = "center"
    is_faint: bool = False
    indent: float = 0  # to the right of where `align` would put it


@dataclass
class Card:
    """A caption, measured. A card without lines is a dot."""

    caption: Caption
    width: float = 0
    height: float = 0
    lines: list[Line] = field(default_factory=list)
    bar_top: float | None = None
    number_top: float = 0  # in a wide card
    number: Block = _EMPTY  # in a frame: above a tall card, or in the corner of a wide one
    beneath: Block = _EMPTY  # the condition for going left
    above: Block = _EMPTY  # the condition on the branch into it
    is_ellipse: bool = False
    is_ragged: bool = False  # some of its list of figures had to be wrapped

    def stack(self, block: Block, align: Align = "center", is_faint: bool = False) -> None:
        if block.text:
            self.lines.append(Line(block, self.height, align, is_faint))
            self.width, self.height = max(self.width, block.width), self.height + block.height

    def stack_pair(self, word: Block, value: Block, space: float) -> None:
        """A faint word and its value, centred together on one line."""
        self.lines.append(Line(word, self.height, "center", True, -(value.width + space) / 2))
        self.lines.append(Line(value, self.height, "center", False, (word.width + space) / 2))
        self.width = max(self.width, word.width + space + value.width)
        self.height += value.height

    def stack_bar(self, em: float) -> None:
        self.bar_top = self.height + _ABOUT_BAR * em
        self.width = max(self.width, _LEAST_BAR * em)
        self.height += (BAR + 2 * _ABOUT_BAR) * em


def number_frame(number: Block, em: float) -> tuple[float, float]:
    """The width and height of the frame round a node's number."""
    return (number.width + 2 * _AROUND_NUMBER * em, number.height) if number.text else (0, 0)


def tall_cards(
    captions: Sequence[Caption],
    options: Options,
    ruler: Ruler,
    limits: tuple[float, float],
    is_brief: bool,
) -> list[Card]:
    """Cards for a tree that runs down, with lines up to `limits`: for leaves, and for the others.

    With `is_brief`, a node that is split shows only its condition.
    """
    cards = [_numbered(caption, options, ruler) for caption in captions]
    leaves = [card for card in cards if not card.caption.children]
    inner = [card for card in cards if card.caption.children]
    if is_brief:
        _fill_tall(leaves, ruler, limits[0])
        for card in inner:
            card.width = _DOT * ruler.em
            card.height = max(card.width, card.number.height / 2)
    elif limits[0] == limits[1]:
        _fill_tall(cards, ruler, limits[0])
    else:
        _fill_tall(leaves, ruler, limits[0])
        _fill_tall(inner, ruler, limits[1])
    # Conditions lie in the open, so they can be wider than the boxes.
    for card in inner:
        first, second = (cards[child] for child in card.caption.children)
        if options.fancy:
            for child in first, second:
                limit = limits[bool(child.caption.children)]
                child.above = ruler.wrap(child.caption.condition, 1.2 * limit)
            _make_ellipse(card)
        else:
            card.beneath = ruler.wrap(first.caption.condition, 1.5 * limits[1])
    return cards


def _numbered(caption: Caption, options: Options, ruler: Ruler) -> Card:
    return Card(caption, number=ruler.block([str(caption.number)] if options.node_numbers else []))


def _fill_tall(cards: Sequence[Card], ruler: Ruler, limit: float) -> None:
    """What fits on one line is judged once for all these cards, so that they look alike."""
    em, estimates = ruler.em, [card.caption.estimate for card in cards]
    longest_size = ruler.block(" ".join(card.caption.size) for card in cards).width
    quantities = [ruler.wrap([each.quantity], limit) for each in estimates]
    headlines = [ruler.wrap([each.headline], limit, "bold") for each in estimates]
    longest_pair = max((a.width + b.width for a, b in zip(quantities, headlines)), default=0)
    is_ragged = any(
        len(each.details) > 1 and ruler.block(map(" ".join, each.details)).width > limit
        for each in estimates
    )
    for card, quantity, headline in zip(cards, quantities, headlines):
        caption, card.is_ragged = card.caption, is_ragged
        card.height = 0.8 * PAD * em + card.number.height / 2.5
        if quantity.text and longest_pair + _SPACE * em <= min(limit, longest_size + em):
            card.stack_pair(quantity, headline, _SPACE * em)
        else:
            card.stack(quantity, is_faint=True)
            card.stack(headline)
        card.stack_bar(em)
        if is_ragged:
            # Indents show which lines belong together.
            details = [*caption.estimate.details, caption.size]
            blocks = [ruler.wrap(each, limit, hang=_HANG) for each in details]
        else:
            sizes = [caption.size] if longest_size <= limit else [[each] for each in caption.size]
            blocks = [ruler.wrap(each, limit) for each in [*caption.estimate.details, *sizes]]
        card.stack(ruler.join(blocks), "left" if is_ragged else "center", is_faint=True)
        card.stack(ruler.wrap([caption.hidden], limit, "italic"), is_faint=True)
        card.width, card.height = card.width + 2 * PAD * em, card.height + 0.8 * PAD * em
    _equalise(cards)


def _make_ellipse(card: Card) -> None:
    if card.bar_top is None:
        return
    shift = card.height * (ELLIPSE - 1) / 2
    card.lines = [line._replace(top=line.top + shift) for line in card.lines]
    card.width, card.height = card.width * ELLIPSE, card.height * ELLIPSE
    card.bar_top, card.is_ellipse = card.bar_top + shift, True


def wide_cards(
    captions: Sequence[Caption], options: Options, ruler: Ruler, limit: float, is_brief: bool
) -> list[Card]:
    """Cards for a tree that runs right. Each starts with the condition that leads into it."""
    em, cards = ruler.em, []
    for caption in captions:
        card, condition, indent = _begin_wide(caption, options, ruler, limit, PAD * em * 0.7)
        if is_brief and caption.children:
            _add_row(card, [condition], _EMPTY, limit, em, indent)
        else:
            estimate = caption.estimate
            _add_row(card, [condition], ruler.wrap(caption.size, limit), limit, em, indent)
            label = [ruler.wrap([estimate.quantity], limit)]
            label.append(ruler.wrap([estimate.headline], limit, "bold"))
            details = _with_commas([" ".join(each) for each in estimate.details])
            _add_row(card, label, ruler.wrap(details, limit), limit, em, is_named=True)
            card.stack(ruler.wrap([caption.hidden], limit, "italic"), "left", is_faint=True)
            card.stack_bar(em)
        card.width, card.height = card.width + 2 * PAD * em, card.height + PAD * em * 0.6
        cards.append(card)
    _equalise(cards, slack=float("inf"))
    return cards


def slim_cards(
    captions: Sequence[Caption], options: Options, ruler: Ruler, limit: float
) -> list[Card]:
    """The lowest cards for a tree that runs right: one line each if it fits, and no bar."""
    em, cards = ruler.em, []
    for caption in captions:
        card, condition, indent = _begin_wide(caption, options, ruler, limit, _SLIM_PAD * em)
        headline = figures = _EMPTY
        if not caption.children:
            headline = ruler.wrap([caption.estimate.headline], limit, "bold")
            phrases = [*caption.estimate.gist, caption.size[0], caption.hidden]
            figures = ruler.wrap(_with_commas([each for each in phrases if each]), limit)
            # After only a space, a number would run into the condition's cut.
            condition = condition._replace(width=condition.width + (_BETWEEN - _SPACE) * em)
        _add_row(card, [condition, headline], figures, limit, em, indent)
        card.width, card.height = card.width + 2 * PAD * em, card.height + _SLIM_PAD * em
        cards.append(card)
    return cards


def _begin_wide(
    caption: Caption, options: Options, ruler: Ruler, limit: float, top: float
) -> tuple[Card, Block, float]:
    """An empty card, its condition, and the indent that clears its number."""
    card, em = _numbered(caption, options, ruler), ruler.em
    card.height = card.number_top = top
    indent = number_frame(card.number, em)[0] + PAD * em if card.number.text else 0
    phrases = caption.condition if caption.depth else ["All rows"]
    return card, ruler.wrap(phrases, limit - indent), indent


def _with_commas(phrases: list[str]) -> list[str]:
    return [f"{each}," for each in phrases[:-1]] + phrases[-1:]


def _add_row(
    card: Card,
    left: Sequence[Block],
    right: Block,
    limit: float,
    em: float,
    indent: float = 0,
    is_named: bool = False,
) -> None:
    """Set blocks side by side, the last against the right edge, or beneath where they must be.

    If the row `is_named`, its first block is a faint word for what the second is.
    """
    top = card.height
    card.height += card.number.height * bool(indent)
    for block in (block for block in left if block.text):
        if indent + block.width > limit:
            top, indent = card.height, 0
        is_faint = is_named and block is left[0]
        card.lines.append(Line(block, top, "left", is_faint, indent))
        card.width = max(card.width, indent + block.width)
        card.height, indent = (
            max(card.height, top + block.height),
            indent + block.width + _SPACE * em,
        )
    if indent + _BETWEEN * em + right.width > limit:
        card.stack(right, "left", is_faint=True)
    elif right.text:
        card.lines.append(Line(right, top, "right", is_faint=True))
        card.width = max(card.width, indent + _BETWEEN * em + right.width)
        card.height = max(card.height, top + right.height)


def _equalise(cards: Sequence[Card], slack: float = 1.35) -> None:
    """Cards of one width make their bars comparable, unless that would waste much room."""
    full = [card for card in cards if card.bar_top is not None]
    widths = [card.width for card in full]
    common = min(max(widths), slack * min(widths)) if full else 0
    for card in full:
        card.width = max(card.width, common)
