"""Making a tree fit its width, or its Axes, by trying arrangements from the most readable on.

1. Running down, with text that shrinks as far as 7 points, and wraps.
2. Running right.
3. Both again, with only the leaves labelled.
4. In an Axes that was given, and so cannot grow taller: running right with a line for each node.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.single_tree import Fit
from .colours import Theme
from .key import Key, WrappedKey, make_key, wrap_key
from .node_boxes import BOX_PADDING, LineWidths, one_line_boxes, tall_boxes, wide_boxes
from .node_text import NodeText, count_leaves, describe_nodes, is_large
from .options import DisplayNames, Options
from .panels import Panels
from .positions import (
    BOX_GAP,
    PanelSize,
    PlacedTree,
    place_down,
    place_right,
    widest_box_running_right,
)
from .typesetting import Font

# In points.
FIGURE_BORDER = 4.0
_AXES_BORDER = 0.5  # An Axes that was given has white space round it already.
_PAGE_WIDTH = 7 * 72
_PAGE_HEIGHT = 8.5 * 72
_ROUNDING = 1e-6
_FONT_SIZES = (9, 8, 7)
_LEAST_FONT_SIZE_ADVISED = 3

# In ems.
_LOOSE_LINES = [LineWidths(15, 15), LineWidths(12, 12), LineWidths(9, 12), LineWidths(9, 9)]
_TIGHT_LINES = [LineWidths(6, 12), LineWidths(6, 9), LineWidths(6, 6), LineWidths(5, 5)]
_WIDE_BOX_LINE = 32
_ONE_LINE_BOX_GAP = 0.2
_LEAST_KEY_WIDTH = 36
_ABOVE_KEY = 0.8

_MOST_LEAVES_IN_LARGEST_FONT = 6
_MOST_STRETCH = 1.4
_MOST_HEIGHT_PER_WIDTH = 6  # unless an orientation was asked for


class Size(NamedTuple):
    """A width and a height. Either is infinite where the figure will be sized to the picture."""

    width: float = math.inf
    height: float = math.inf


class Picture(NamedTuple):
    """A tree and its key, ready to draw."""

    tree: PlacedTree
    key: Key
    wrapped_key: WrappedKey
    font: Font

    @property
    def width(self) -> float:
        return max(self.tree.width, self.wrapped_key.width)

    @property
    def height(self) -> float:
        return self.tree.height + _ABOVE_KEY * self.font.em + self.wrapped_key.height


class PictureSizer:
    """The search for an arrangement of a tree and its key that fits in `available`."""

    def __init__(
        self, fit: Fit, names: DisplayNames, theme: Theme, panels: Panels | None, available: Size
    ) -> None:
        self._fit = fit
        self._names = names
        self._theme = theme
        self._panels = panels
        self._available = available
        self._is_in_given_axes = math.isfinite(available.height)

    def best_picture(self, options: Options) -> Picture:
        """Return the most readable picture that fits, or raise an error that says what would."""
        picture = self._first_that_fits(options)
        if picture is None:
            raise ValueError(self._explain_failure(options))
        # A small tree can afford more space between its nodes.
        tree = picture.tree
        width, height = self._inside_margins(options)
        wider = (0.85 * _PAGE_WIDTH if math.isinf(width) else width) / tree.width
        taller = 1 if math.isinf(height) else 1 + (height - picture.height) / (tree.y.max() + 1)
        factors = np.clip((wider, taller), 1, _MOST_STRETCH)
        return picture._replace(tree=tree.stretched(*factors))

    def size_with_margins(self, picture: Picture, options: Options) -> Size:
        """Return the size that is available or, where that is infinite, what the picture needs."""
        width, height = self._available
        scale = 1 + 2 * options.margin
        if math.isinf(width):
            width = picture.width * scale + 2 * FIGURE_BORDER
        if math.isinf(height):
            height = picture.height * scale + 2 * FIGURE_BORDER
        return Size(width, height)

    def _inside_margins(self, options: Options) -> Size:
        border = _AXES_BORDER if self._is_in_given_axes else FIGURE_BORDER
        scale = 1 + 2 * options.margin
        width, height = self._available
        return Size((width - 2 * border) / scale, (height - 2 * border) / scale)

    def _first_that_fits(self, options: Options) -> Picture | None:
        """Return the first arrangement that fits with the full key, or else with the short one."""
        texts = describe_nodes(self._fit, options, self._names)
        key = make_key(self._fit, texts, options, self._theme, self._names)
        if self._panels:
            key.notes.append(self._panels.note)
        width, height = self._inside_margins(options)
        if options.orientation is None:
            height = min(height, _MOST_HEIGHT_PER_WIDTH * self._available.width)

        def fits(drawing: Picture | PlacedTree) -> bool:
            return drawing.width <= width + _ROUNDING and drawing.height <= height

        with_short_key = None
        arrangements = _Arrangements(texts, _gains(self._fit, texts), options, self._panels, width)
        for font, tree in arrangements.best_first(self._is_in_given_axes):
            if not fits(tree):
                continue
            key_width = width
            if math.isinf(width):
                key_width = max(min(tree.width, 2 * _PAGE_WIDTH), _LEAST_KEY_WIDTH * font.em)
            # The full key speaks of bars, which one-line boxes lack.
            if any(box.bar_top is not None for box in tree.boxes):
                picture = Picture(tree, key, wrap_key(key, font, key_width, is_short=False), font)
                if fits(picture):
                    return picture
            if with_short_key is None:
                picture = Picture(tree, key, wrap_key(key, font, key_width, is_short=True), font)
                if fits(picture):
                    with_short_key = picture
        return with_short_key

    def _explain_failure(self, options: Options) -> str:
        """Say that the tree does not fit, and name a `max_depth` and a `fontsize` that do."""
        width, height = self._available
        if self._is_in_given_axes:
            where = f"an ax of {width / 72:.3g} by {height / 72:.3g} inches"
            more_space = "a larger ax"
        else:
            where = f"width={width / 72:.3g} inches"
            more_space = "a greater width"
        size = options.fontsize or _FONT_SIZES[-1]
        depth = self._greatest_depth_that_fits(options)
        smaller_size = self._largest_font_that_fits(options, below=size)
        remedies = []
        if depth is not None:
            remedies.append(f"max_depth={depth}")
        if smaller_size is not None:
            remedies.append(f"fontsize={smaller_size}")
        remedies.append(more_space)
        advice = "No max_depth is enough: pass" if depth is None else "Pass"
        return (
            f"the tree cannot fit {where} in {size:g}-point text. "
            f"{advice} {', or '.join(remedies)}."
        )

    def _greatest_depth_that_fits(self, options: Options) -> int | None:
        greatest = None
        for depth in range(self._fit.tree.depths().max() + 1):
            if self._first_that_fits(replace(options, max_depth=depth)) is None:
                break
            greatest = depth
        return greatest

    def _largest_font_that_fits(self, options: Options, below: float) -> int | None:
        largest = min(math.ceil(below) - 1, _FONT_SIZES[0])
        for size in range(largest, _LEAST_FONT_SIZE_ADVISED - 1, -1):
            if self._first_that_fits(replace(options, fontsize=size)) is not None:
                return size
        return None


def _gains(fit: Fit, texts: list[NodeText]) -> np.ndarray:
    """Return the risk that each shown node's split removes, as a share of the greatest."""
    nodes = fit.as_grown.nodes[[text.node for text in texts]]
    gains = np.zeros(len(texts))
    for at, text in enumerate(texts):
        if text.children:
            risk_left = nodes["risk"][list(text.children)].sum() + nodes["stayed_risk"][at]
            gains[at] = max(nodes["risk"][at] - risk_left, 0)
    return gains / (gains.max() or 1)


class _Arrangements:
    """The ways to arrange a tree's texts for a `width`. Not all of them fit it."""

    def __init__(
        self,
        texts: list[NodeText],
        gains: np.ndarray,
        options: Options,
        panels: Panels | None,
        width: float,
    ) -> None:
        self._texts = texts
        self._gains = gains
        self._options = options
        self._panels = panels
        self._width = width
        self._depth = max(text.depth for text in texts)
        self._fonts = [Font(size) for size in self._font_sizes()]

    def _font_sizes(self) -> tuple[float, ...]:
        if self._options.fontsize:
            return (self._options.fontsize,)
        if is_large(len(self._texts)):
            return _FONT_SIZES[2:]
        if count_leaves(len(self._texts)) > _MOST_LEAVES_IN_LARGEST_FONT:
            return _FONT_SIZES[1:]
        return _FONT_SIZES

    def best_first(self, is_in_given_axes: bool) -> Iterator[tuple[Font, PlacedTree]]:
        """Yield the arrangements in the order that this module's docstring gives."""
        orientation = self._options.orientation
        allows_one_line = is_in_given_axes and orientation != "down" and self._panels is None
        labellings = (False, True) if self._options.all else (True,)
        for leaves_only in labellings:
            if orientation != "right":
                can_turn = orientation is None and (allows_one_line or not leaves_only)
                yield from self._running_down(leaves_only, can_turn)
            if orientation != "down":
                yield from self._running_right(leaves_only)
        if allows_one_line:
            yield from self._one_line_each()

    def _running_down(self, leaves_only: bool, can_turn: bool) -> Iterator[tuple[Font, PlacedTree]]:
        options = self._options
        # The font shrinks before lines are wrapped tightly.
        settings = [(font, widths) for font in self._fonts for widths in _LOOSE_LINES]
        settings += [(self._fonts[-1], widths) for widths in _TIGHT_LINES]
        for font, widths in settings:
            boxes = tall_boxes(self._texts, options, font, widths, leaves_only)
            # A list of figures reads better in a tree that runs right than wrapped narrowly.
            is_cramped = widths != _LOOSE_LINES[0] and any(box.has_wrapped_details for box in boxes)
            if is_cramped and can_turn:
                continue
            for panel in self._panel_sizes_beneath(font):
                yield font, place_down(boxes, self._gains, options, font.em, panel)
            if leaves_only and options.leaves == "box":
                yield font, place_down(boxes, self._gains, options, font.em, clear_leaves=True)

    def _panel_sizes_beneath(self, font: Font) -> list[PanelSize | None]:
        """Return the sizes to try for panels under the leaves, widest first."""
        if self._panels is None:
            return [None]
        narrowest = self._panels.least_size_beneath(font)
        if math.isinf(self._width):
            per_leaf = 11 * font.em
        else:
            per_leaf = (self._width - narrowest.y_labels_width) / count_leaves(len(self._texts))
        widest = np.clip(per_leaf - 1.5 * BOX_GAP * font.em, narrowest.width, 13 * font.em)
        return [narrowest._replace(width=each) for each in np.linspace(widest, narrowest.width, 4)]

    def _running_right(self, leaves_only: bool) -> Iterator[tuple[Font, PlacedTree]]:
        tree_width = _PAGE_WIDTH if math.isinf(self._width) else self._width
        for font in self._fonts:
            em = font.em
            panel = self._panels.size_beside(font) if self._panels else None
            box_width = widest_box_running_right(self._width, self._depth, em, panel)
            line_width = min(box_width - 2 * BOX_PADDING * em, _WIDE_BOX_LINE * em)
            # Narrow boxes, and a tree that is taller than a page, wait for the smallest font.
            is_smallest = font is self._fonts[-1]
            if line_width < 0.7 * _WIDE_BOX_LINE * em and not is_smallest:
                continue
            boxes = wide_boxes(self._texts, self._options, font, line_width, leaves_only)
            tree = place_right(boxes, self._gains, self._options, em, tree_width, panel)
            if tree.height <= _PAGE_HEIGHT or is_smallest:
                yield font, tree

    def _one_line_each(self) -> Iterator[tuple[Font, PlacedTree]]:
        gap = _ONE_LINE_BOX_GAP
        for font in self._fonts:
            em = font.em
            box_width = widest_box_running_right(self._width, self._depth, em)
            line_width = box_width - 2 * (BOX_PADDING + BOX_GAP - gap) * em
            boxes = one_line_boxes(self._texts, self._options, font, line_width)
            yield font, place_right(boxes, self._gains, self._options, em, self._width, gap=gap)
