"""The box of each node: how large it is, and where its texts and its bar lie within it.

There are three kinds. A tree that runs down has tall boxes, with the conditions outside them. One
that runs right has wide boxes or, as a last resort, boxes of one line:

       tall                       wide                              one-line
    ┌────────────┐    ┌───────────────────────────┐    ┌─────────────────────────────┐
    │ mean 24.58 │    │ age < 62.5   n = 61 (42%) │    │ age < 62.5   24.58   n = 61 │
    │ ██████──── │    │ mean 24.58                │    └─────────────────────────────┘
    │n = 61 (42%)│    │ ███████████████────────── │
    └────────────┘    └───────────────────────────┘
      grade ≤ 2
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .node_text import NodeText
from .options import Options
from .typesetting import Font, TextBlock

# In ems.
BOX_PADDING = 0.4
BAR_HEIGHT = 0.55
_ONE_LINE_PADDING = 0.06
_BAR_MARGIN = 0.22
_LEAST_BAR_WIDTH = 3.6
_DOT_SIZE = 0.6
_COLUMN_GAP = 1.0
_WORD_GAP = 0.25
_NUMBER_PADDING = 0.3

_ELLIPSE_SCALE = 1.35  # how much larger an ellipse is than its contents
_NO_TEXT = TextBlock()

Align = Literal["left", "center", "right"]


class PlacedText(NamedTuple):
    """A block of text in its place in a box."""

    block: TextBlock
    top: float  # from the top of the box
    align: Align = "center"
    is_faint: bool = False
    shift: float = 0  # to the right of where `align` would put it


@dataclass
class NodeBox:
    """A node's texts, wrapped and measured. It starts empty, and grows as they are added.

    A box without contents is drawn as a dot.
    """

    text: NodeText
    width: float = 0
    height: float = 0
    contents: list[PlacedText] = field(default_factory=list)
    bar_top: float | None = None  # None if it has no bar
    number: TextBlock = _NO_TEXT  # in a frame: on a tall box's edge, or in a wide one's corner
    number_top: float = 0  # in a wide box
    condition_beneath: TextBlock = _NO_TEXT  # under a tall box: for going left, and any p-value
    condition_above: TextBlock = _NO_TEXT  # on the branch into a tall box, if `fancy`
    is_ellipse: bool = False
    has_wrapped_details: bool = False  # A list of details did not fit at one to a line.

    @property
    def is_leaf(self) -> bool:
        """Whether no child is shown, though `max_depth` may have hidden some."""
        return not self.text.children

    def inner_width(self, em: float) -> float:
        """Return the width that the texts and the bar span."""
        width = self.width / _ELLIPSE_SCALE if self.is_ellipse else self.width
        return width - 2 * BOX_PADDING * em

    def number_frame(self, em: float) -> tuple[float, float]:
        """Return the width and height of the frame round the node's number."""
        if not self.number.text:
            return 0, 0
        return self.number.width + 2 * _NUMBER_PADDING * em, self.number.height

    def height_beneath(self, em: float) -> float:
        """Return the height of the condition beneath the box, with the space above it."""
        if not self.condition_beneath.text:
            return 0
        return self.condition_beneath.height + 0.25 * em

    def add_text(self, block: TextBlock, align: Align = "center", is_faint: bool = False) -> None:
        if block.text:
            self.contents.append(PlacedText(block, self.height, align, is_faint))
            self.width = max(self.width, block.width)
            self.height += block.height

    def add_named_value(self, name: TextBlock, value: TextBlock, em: float) -> None:
        """Add a faint name and its value, centred together on one line."""
        gap = _WORD_GAP * em
        self.contents += [
            PlacedText(name, self.height, is_faint=True, shift=-(value.width + gap) / 2),
            PlacedText(value, self.height, shift=(name.width + gap) / 2),
        ]
        self.width = max(self.width, name.width + gap + value.width)
        self.height += value.height

    def add_row(
        self,
        left: Sequence[TextBlock],
        right: TextBlock,
        max_width: float,
        em: float,
        indent: float = 0,
        is_first_faint: bool = False,
    ) -> None:
        """Add blocks side by side from the left, and a faint one against the right edge.

        A block that does not fit starts a new line. An `indent` is the space for the node's number.
        """
        top = self.height
        if indent:
            self.height += self.number.height
        x = indent
        for at, block in enumerate(left):
            if not block.text:
                continue
            if x + block.width > max_width:
                top = self.height
                x = 0
            self.contents.append(PlacedText(block, top, "left", is_first_faint and at == 0, x))
            self.width = max(self.width, x + block.width)
            self.height = max(self.height, top + block.height)
            x = x + block.width + _WORD_GAP * em
        row_width = x + _COLUMN_GAP * em + right.width
        if row_width > max_width:
            self.add_text(right, "left", is_faint=True)
        elif right.text:
            self.contents.append(PlacedText(right, top, "right", is_faint=True))
            self.width = max(self.width, row_width)
            self.height = max(self.height, top + right.height)

    def add_bar(self, em: float) -> None:
        self.bar_top = self.height + _BAR_MARGIN * em
        self.width = max(self.width, _LEAST_BAR_WIDTH * em)
        self.height += (BAR_HEIGHT + 2 * _BAR_MARGIN) * em

    def add_padding(self, em: float, bottom: float) -> None:
        """Finish the box with space at its sides, and `bottom` ems of it beneath."""
        self.width += 2 * BOX_PADDING * em
        self.height += bottom * em


class LineWidths(NamedTuple):
    """The widths at which the text of tall boxes wraps, in ems."""

    leaf: float
    inner: float


def tall_boxes(
    texts: Sequence[NodeText], options: Options, font: Font, widths: LineWidths, leaves_only: bool
) -> list[NodeBox]:
    """Make the boxes of a tree that runs down. With `leaves_only`, the other nodes are dots."""
    boxes = [_empty_box(text, options, font) for text in texts]
    leaves = [box for box in boxes if box.is_leaf]
    inner = [box for box in boxes if not box.is_leaf]
    leaf_width = widths.leaf * font.em
    inner_width = widths.inner * font.em
    if leaves_only:
        _fill_tall_boxes(leaves, font, leaf_width)
        for box in inner:
            box.width = _DOT_SIZE * font.em
            box.height = max(box.width, box.number.height / 2)
    elif leaf_width == inner_width:
        _fill_tall_boxes(boxes, font, leaf_width)
    else:
        _fill_tall_boxes(leaves, font, leaf_width)
        _fill_tall_boxes(inner, font, inner_width)

    # Conditions lie outside the boxes, so they can be wider.
    for box in inner:
        children = [boxes[child] for child in box.text.children]
        p_value = font.wrap([box.text.p_value], math.inf)
        if options.fancy:
            box.condition_beneath = p_value
            for child in children:
                max_width = leaf_width if child.is_leaf else inner_width
                child.condition_above = font.wrap(child.text.condition, 1.2 * max_width)
            _make_ellipse(box)
        else:
            box.condition_beneath = font.wrap(children[0].text.condition, 1.5 * inner_width)
            if p_value.text:
                box.condition_beneath = font.join([box.condition_beneath, p_value])
    return boxes


def _empty_box(text: NodeText, options: Options, font: Font) -> NodeBox:
    number = font.measure([str(text.number)]) if options.node_numbers else _NO_TEXT
    return NodeBox(text, number=number)


def _fill_tall_boxes(boxes: Sequence[NodeBox], font: Font, max_width: float) -> None:
    """Fill empty boxes. What fits on one line is judged once for all, so that they look alike."""
    em = font.em
    labels = [box.text.label for box in boxes]
    quantities = [font.wrap([label.quantity], max_width) for label in labels]
    headlines = [font.wrap([label.headline], max_width, "bold") for label in labels]
    widest_size = font.measure(" ".join(box.text.size) for box in boxes).width
    widest_pair = max((a.width + b.width for a, b in zip(quantities, headlines)), default=0)
    pairs_fit = widest_pair + _WORD_GAP * em <= min(max_width, widest_size + em)
    has_wrapped_details = any(
        len(label.details) > 1 and font.measure(map(" ".join, label.details)).width > max_width
        for label in labels
    )
    for box, quantity, headline in zip(boxes, quantities, headlines):
        text = box.text
        box.has_wrapped_details = has_wrapped_details
        box.height = 0.8 * BOX_PADDING * em + box.number.height / 2.5
        if quantity.text and pairs_fit:
            box.add_named_value(quantity, headline, em)
        else:
            box.add_text(quantity, is_faint=True)
            box.add_text(headline)
        box.add_bar(em)
        if has_wrapped_details:
            # Indents show which lines belong together.
            lines = [*text.label.details, text.size]
            details = font.join(font.wrap(line, max_width, indent="   ") for line in lines)
            box.add_text(details, "left", is_faint=True)
        else:
            sizes = [text.size] if widest_size <= max_width else [[each] for each in text.size]
            lines = [*text.label.details, *sizes]
            box.add_text(font.join(font.wrap(line, max_width) for line in lines), is_faint=True)
        box.add_text(font.wrap([text.folded], max_width, "italic"), is_faint=True)
        box.add_padding(em, bottom=0.8 * BOX_PADDING)
    _equalise_widths(boxes, most_growth=1.35)


def _make_ellipse(box: NodeBox) -> None:
    """Enlarge a box to an ellipse round its contents. A dot stays as it is."""
    if box.bar_top is None:
        return
    drop = box.height * (_ELLIPSE_SCALE - 1) / 2
    box.contents = [each._replace(top=each.top + drop) for each in box.contents]
    box.bar_top += drop
    box.width *= _ELLIPSE_SCALE
    box.height *= _ELLIPSE_SCALE
    box.is_ellipse = True


def wide_boxes(
    texts: Sequence[NodeText], options: Options, font: Font, max_width: float, leaves_only: bool
) -> list[NodeBox]:
    """Make the boxes of a tree that runs right. With `leaves_only`, the rest are conditions."""
    em = font.em
    boxes = []
    for text in texts:
        box, condition, indent = _start_wide_box(text, options, font, max_width, 0.7 * BOX_PADDING)
        if leaves_only and not box.is_leaf:
            box.add_row([condition], _split_p_value(text, font, max_width), max_width, em, indent)
        else:
            box.add_row([condition], font.wrap(text.size, max_width), max_width, em, indent)
            quantity = font.wrap([text.label.quantity], max_width)
            headline = font.wrap([text.label.headline], max_width, "bold")
            phrases = _with_commas([" ".join(line) for line in text.label.details])
            details = font.wrap(phrases, max_width)
            box.add_row([quantity, headline], details, max_width, em, is_first_faint=True)
            box.add_text(font.wrap([text.folded], max_width, "italic"), "left", is_faint=True)
            box.add_text(_split_p_value(text, font, max_width), "left", is_faint=True)
            box.add_bar(em)
        box.add_padding(em, bottom=0.6 * BOX_PADDING)
        boxes.append(box)
    _equalise_widths(boxes, most_growth=math.inf)
    return boxes


def one_line_boxes(
    texts: Sequence[NodeText], options: Options, font: Font, max_width: float
) -> list[NodeBox]:
    """Make the lowest boxes for a tree that runs right: one line each if it fits, and no bar."""
    em = font.em
    boxes = []
    for text in texts:
        box, condition, indent = _start_wide_box(text, options, font, max_width, _ONE_LINE_PADDING)
        if box.is_leaf:
            headline = font.wrap([text.label.headline], max_width, "bold")
            phrases = [*text.label.short_details, text.size[0], text.folded]
            details = font.wrap(_with_commas([each for each in phrases if each]), max_width)
            # After only a space, a number would run into the condition's cut.
            condition = condition._replace(width=condition.width + (_COLUMN_GAP - _WORD_GAP) * em)
            box.add_row([condition, headline], details, max_width, em, indent)
        else:
            box.add_row([condition], _split_p_value(text, font, max_width), max_width, em, indent)
        box.add_padding(em, bottom=_ONE_LINE_PADDING)
        boxes.append(box)
    return boxes


def _start_wide_box(
    text: NodeText, options: Options, font: Font, max_width: float, top_padding: float
) -> tuple[NodeBox, TextBlock, float]:
    """Return an empty box, the condition that leads into it, and the indent that clears its number.

    `top_padding` is in ems.
    """
    box = _empty_box(text, options, font)
    box.height = top_padding * font.em
    box.number_top = box.height
    indent = 0.0
    if box.number.text:
        frame_width, _ = box.number_frame(font.em)
        indent = frame_width + BOX_PADDING * font.em
    phrases = text.condition if text.depth else ["All rows"]
    return box, font.wrap(phrases, max_width - indent), indent


def _split_p_value(text: NodeText, font: Font, max_width: float) -> TextBlock:
    """Say that a p-value is of the node's own split, and not of the condition that leads in."""
    return font.wrap(["split:", text.p_value], max_width) if text.p_value else _NO_TEXT


def _with_commas(phrases: list[str]) -> list[str]:
    return [f"{each}," for each in phrases[:-1]] + phrases[-1:]


def _equalise_widths(boxes: Sequence[NodeBox], most_growth: float) -> None:
    """Widen boxes to the widest, so that bars compare, but by at most `most_growth` times."""
    with_bars = [box for box in boxes if box.bar_top is not None]
    if not with_bars:
        return
    widths = [box.width for box in with_bars]
    common = min(max(widths), most_growth * min(widths))
    for box in with_bars:
        box.width = max(box.width, common)
