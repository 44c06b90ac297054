"""A picture of a tree as matplotlib's artists. Data coordinates are points, with y running down."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch
from matplotlib.transforms import TransformedPatchPath

from .branches import branches_of
from .cards import BAR, ELLIPSE, PAD, Align, Card, number_frame
from .fitting import Picture, Room
from .legends import add_legend
from .options import Options
from .panels import Panels
from .placement import length_beneath
from .ruler import AS_TYPED, FONTS, Block
from .theme import Fill, Theme

_MOST_ANSWERED_SPLITS = 15  # beyond that, only the root's branches say "yes" and "no"
_LEAF_TINT = 0.21
_BELOW_BASELINE = 0.35  # in ems


class Painter:
    """Draws one picture in the middle of an Axes, and lists the artists that it adds."""

    def __init__(self, ax: Axes, room: Room, picture: Picture, theme: Theme) -> None:
        self.ax, self.room, self.picture, self.theme = ax, room, picture, theme
        self.em, self.top = picture.ruler.em, (room.height - picture.height) / 2
        self.tree = picture.placement.moved((room.width - picture.placement.width) / 2, self.top)
        self.artists: list[Artist] = []
        # Texts are not clipped, but each would work out an outline of its own if not given one.
        self._outline = TransformedPatchPath(ax.patch)

    def paint(self, options: Options, weights: np.ndarray, panels: Panels | None) -> None:
        """`weights` holds the weight of each node of the fit."""
        self.ax.set(xlim=(0, self.room.width), ylim=(self.room.height, 0))
        self._draw_branches(options, weights)
        self._draw_boxes()
        self._draw_bars()
        for card, x, top in zip(self.tree.cards, self.tree.x, self.tree.y):
            self._write_card(card, x, top)
        if panels:
            self._draw_panels(panels)
        legend = self.picture.legend
        anchor = self.room.width / 2, self.top + self.picture.height - legend.height
        self.artists.append(add_legend(self.ax, legend, anchor, self.theme, self.em))

    def _write(
        self, x: float, y: float, block: Block, align: Align, is_faint: bool = False, **more: Any
    ) -> None:
        """`y` is the middle of the block."""
        if block.text:
            colour = self.theme.faint_ink if is_faint else self.theme.ink
            style = {"size": self.em, "color": colour, **FONTS[block.font], **AS_TYPED, **more}
            style |= {"ha": align, "va": "baseline", "in_layout": False}
            style |= {"clip_path": self._outline}
            # By its last baseline, so that texts in different fonts line up.
            baseline = y + block.height / 2 - _BELOW_BASELINE * self.em
            self.artists.append(self.ax.text(x, baseline, block.text, zorder=5, **style))

    def _add(self, collection: Any) -> None:
        self.artists.append(self.ax.add_collection(collection, autolim=False))

    def _draw_branches(self, options: Options, weights: np.ndarray) -> None:
        """A branch is as thick as its share of the weight."""
        cards, lines, widths = self.tree.cards, [], []
        is_large = len(cards) // 2 > _MOST_ANSWERED_SPLITS
        yes, no = (self.picture.ruler.block([word], "italic") for word in ("yes", "no"))
        for parent, child, points, answer in branches_of(self.tree, options, self.em):
            lines.append(points)
            widths.append(self.em * (0.08 + 0.25 * weights[cards[child].caption.node] / weights[0]))
            if answer and cards[parent].beneath.text and not (is_large and parent):
                x, y, align = answer
                self._write(x, y, yes if child == parent + 1 else no, align, is_faint=True)
        style: dict[str, Any] = {"joinstyle": "round", "capstyle": "butt", "zorder": 1}
        self._add(LineCollection(lines, linewidths=widths, colors=[self.theme.line], **style))

    def _draw_boxes(self) -> None:
        boxes, frames = [], []
        for card, x, top, fill in zip(*self.tree[:3], self.picture.key.fills):
            if card.lines or not card.number.text:
                boxes.append(self._box(card, x, top, fill))
            if card.number.text:
                frames.append(self._frame(card, x, top))
        self._add(PatchCollection(boxes + frames, match_original=True, zorder=2))

    def _box(self, card: Card, x: float, top: float, fill: Fill) -> Patch:
        """Leaves are coloured in, so that they stand out from the nodes above them."""
        theme, is_leaf = self.theme, not card.caption.children and not card.caption.hidden
        style: dict[str, Any] = {
            "facecolor": theme.tint(fill.colour, _LEAF_TINT) if is_leaf else theme.paper,
            "edgecolor": theme.stroke(fill) if is_leaf else theme.line,
            "linewidth": (0.11 if is_leaf else 0.08) * self.em,
            "linestyle": "--" if card.caption.hidden else "-",
        }
        if not card.lines:
            style["facecolor"] = theme.line
        if card.is_ellipse or not card.lines:
            return Ellipse((x, top + card.height / 2), card.width, card.height, **style)
        return _rounded(x - card.width / 2, top, card.width, card.height, 0.4 * self.em, **style)

    def _frame(self, card: Card, x: float, top: float) -> Patch:
        width, height = number_frame(card.number, self.em)
        x, y = self._number_centre(card, x, top)
        style = {"facecolor": self.theme.paper, "edgecolor": self.theme.line, "linewidth": 0.6}
        return _rounded(x - width / 2, y - height / 2, width, height, 0.2 * self.em, **style)

    def _number_centre(self, card: Card, x: float, top: float) -> tuple[float, float]:
        if self.tree.is_down:
            return x, top
        width, height = number_frame(card.number, self.em)
        return x - card.width / 2 + PAD * self.em + width / 2, top + card.number_top + height / 2

    def _draw_bars(self) -> None:
        by_hatching = defaultdict(list)  # A collection has one pattern.
        outlines = []
        for card, x, top, segments in zip(*self.tree[:3], self.picture.key.bars):
            if card.bar_top is not None:
                length = _inner_width(card, self.em)
                upper, lower = top + card.bar_top, top + card.bar_top + BAR * self.em
                outlines.append(_corners(x - length / 2, x + length / 2, upper, lower))
                for begin, end, fill in segments:
                    left, right = x + length * (begin - 0.5), x + length * (end - 0.5)
                    corners = _corners(left, right, upper, lower)
                    hatching = (fill.hatch, self.theme.hatching(fill) if fill.hatch else "none")
                    by_hatching[hatching].append((corners, fill.colour))
        # A rim of paper keeps a bar clear of a box of much the same shade.
        for colour, rim in (self.theme.paper, 0.16 * self.em), (self.theme.track, 0):
            self._add(PolyCollection(outlines, color=tuple(colour), linewidths=rim, zorder=3))
        for (hatch, edge), parts in by_hatching.items():
            shapes, colours = zip(*parts)
            style: dict[str, Any] = {"hatch": hatch or None, "edgecolors": edge, "linewidths": 0}
            self._add(PolyCollection(shapes, facecolors=colours, zorder=4, **style))

    def _write_card(self, card: Card, x: float, top: float) -> None:
        half = _inner_width(card, self.em) / 2
        for block, offset, align, is_faint, indent in card.lines:
            across = indent + {"left": -half, "center": 0, "right": half}[align]
            self._write(x + across, top + offset + block.height / 2, block, align, is_faint)
        self._write(*self._number_centre(card, x, top), card.number, "center")
        bottom = top + card.height + length_beneath(card, self.em)
        self._write(x, bottom - card.beneath.height / 2 - 0.05 * self.em, card.beneath, "center")
        above = top - card.number.height / 2 - 0.6 * self.em - card.above.height / 2
        mask = {"facecolor": self.theme.paper, "edgecolor": "none", "pad": 0.5}
        self._write(x, above, card.above, "center", bbox=mask)

    def _draw_panels(self, panels: Panels) -> None:
        tree, (width, height) = self.tree, self.room
        assert tree.panel is not None
        corners, size = tree.panel_corners(self.em), tree.panel
        charts = [
            self.ax.inset_axes(
                (
                    x / width,
                    1 - (y + size.height) / height,
                    size.width / width,
                    size.height / height,
                )
            )
            for x, y in corners
        ]
        self.artists += charts
        leaves = [
            (card.caption.node, fill)
            for card, fill in zip(tree.cards, self.picture.key.fills)
            if not card.caption.children
        ]
        panels.draw(charts, leaves, self.picture.ruler, size, tree.is_down)


def _corners(left: float, right: float, top: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (left, bottom), (right, bottom), (right, top)]


def _inner_width(card: Card, em: float) -> float:
    return card.width / (ELLIPSE if card.is_ellipse else 1) - 2 * PAD * em


def _rounded(
    left: float, top: float, width: float, height: float, radius: float, **style: Any
) -> Patch:
    return FancyBboxPatch(
        (left, top), width, height, f"round,pad=0,rounding_size={radius}", **style
    )
