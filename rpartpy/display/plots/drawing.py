"""Drawing a tree on an Axes, whose data coordinates become points, with y running down."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch
from matplotlib.transforms import TransformedPatchPath

from ...model.single_tree import Fit
from .colours import Fill, Theme
from .figures import Title, check_axes, figure_of, new_figure, size_in_points, theme_for
from .key import draw_key
from .node_boxes import BAR_HEIGHT, BOX_PADDING, Align, NodeBox
from .options import DisplayNames, Options, PanelData
from .panels import Panels, make_panels
from .positions import trace_branches
from .sizing import FIGURE_BORDER, Picture, PictureSizer, Size
from .typesetting import FACES, LITERAL_TEXT, TextBlock

_SPACE_FOR_A_LATER_TITLE = 20.0  # for the user's own `set_title`
_MOST_ANSWERED_SPLITS = 15  # Beyond that, only the root's branches say "yes" and "no".
_LEAF_TINT = 0.21
_BELOW_BASELINE = 0.35  # in ems


@dataclass
class DrawnTree:
    """What an Axes remembers of its picture, so that `text` can draw it again."""

    options: Options
    panel_data: PanelData
    owns_figure: bool  # We made the figure, and so may resize it.
    artists: list[Artist] = field(default_factory=list)


def tree_drawn_on(ax: Axes | None) -> DrawnTree | None:
    return getattr(ax, "rpartpy_tree", None)


def draw_tree(
    fit: Fit,
    options: Options,
    panel_data: PanelData,
    ax: Axes | None = None,
    use_pyplot: bool = True,
) -> Axes:
    """Draw a tree to fit an Axes, or on a new figure that is sized to the tree.

    It replaces any tree that the Axes has, which stays if the new one does not fit.
    """
    previous = tree_drawn_on(ax)
    owns_figure = previous.owns_figure if previous else ax is None
    if not owns_figure:
        check_axes(ax, options.width)
    theme = theme_for(ax, options.palette)
    names = DisplayNames(fit.description, options.names)
    panels = make_panels(fit, panel_data, names, theme) if options.leaves == "panel" else None

    if ax is not None and not owns_figure:
        available = _prepare_given_axes(ax, options.title)
    elif options.width is not None:
        available = Size(width=72 * options.width)
    else:
        available = Size()
    sizer = PictureSizer(fit, names, theme, panels, available)
    picture = sizer.best_picture(options)
    size = sizer.size_with_margins(picture, options)

    if ax is None:
        ax = new_figure(use_pyplot, layout="none").add_axes((0, 0, 1, 1))
    title = None
    if options.title is not None:
        title = Title.wrapped(options.title, picture.font.em, size.width - 2 * FIGURE_BORDER)
        title.draw(ax, theme, y=1)
    if owns_figure:
        _resize_figure(ax, size, title)
    if previous:
        # The user may have removed some already.
        for artist in set(previous.artists).intersection(ax.get_children()):
            artist.remove()
    painter = _Painter(ax, size, picture, theme)
    vars(ax)["rpartpy_tree"] = DrawnTree(options, panel_data, owns_figure, painter.artists)
    painter.paint(options, fit.tree.nodes["weight"], panels)
    return ax


def _prepare_given_axes(ax: Axes, title: str | None) -> Size:
    """Hide an Axes' ticks and give it its title, then return its size once it is laid out."""
    ax.set_aspect("auto")
    ax.set_axis_off()
    if title:
        ax.set_title(title, **LITERAL_TEXT)
    figure = figure_of(ax)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    return Size(*size_in_points(ax))


def _resize_figure(ax: Axes, size: Size, title: Title | None) -> None:
    """Resize a figure to hold an Axes of this size and, above it, the title."""
    height = size.height
    if title is None:
        height += _SPACE_FOR_A_LATER_TITLE
    elif title.text:
        height += title.height + FIGURE_BORDER
    figure_of(ax).set_size_inches(size.width / 72, height / 72)
    ax.set_position((0, 0, 1, size.height / height))


class _Painter:
    """Draws one picture in the middle of an Axes of this `size`, and lists the `artists` added.

    From the back: branches, boxes, empty bars, the bars' colours, and text.
    """

    def __init__(self, ax: Axes, size: Size, picture: Picture, theme: Theme) -> None:
        self.ax = ax
        self.size = size
        self.picture = picture
        self.theme = theme
        self.em = picture.font.em
        self.top = (size.height - picture.height) / 2
        self.tree = picture.tree.moved(right=(size.width - picture.tree.width) / 2, down=self.top)
        self.artists: list[Artist] = []
        # Texts are not clipped, but each would work out a path of its own if not given one.
        self._clip_path = TransformedPatchPath(ax.patch)

    def paint(self, options: Options, weights: np.ndarray, panels: Panels | None) -> None:
        """Draw everything. `weights` holds the weight of each node of the fit."""
        self.ax.set_axis_off()
        self.ax.set(xlim=(0, self.size.width), ylim=(self.size.height, 0))
        self._draw_branches(options, weights)
        self._draw_boxes()
        self._draw_bars()
        for box, x, top in zip(self.tree.boxes, self.tree.x, self.tree.y):
            self._write_node(box, x, top)
        if panels:
            self._draw_panels(panels)
        key = self.picture.wrapped_key
        top_centre = (self.size.width / 2, self.top + self.picture.height - key.height)
        self.artists.append(draw_key(self.ax, key, top_centre, self.theme, self.em))

    def _add(self, collection: Any) -> None:
        self.artists.append(self.ax.add_collection(collection, autolim=False))

    def _write(
        self,
        x: float,
        y: float,
        block: TextBlock,
        align: Align = "center",
        is_faint: bool = False,
        **properties: Any,
    ) -> None:
        """Write a block whose middle is at the height `y`."""
        if not block.text:
            return
        # It is placed by its last baseline, so that texts in different faces line up.
        baseline = y + block.height / 2 - _BELOW_BASELINE * self.em
        text = self.ax.text(
            x,
            baseline,
            block.text,
            size=self.em,
            color=self.theme.faint_text if is_faint else self.theme.text,
            horizontalalignment=align,
            verticalalignment="baseline",
            in_layout=False,
            clip_path=self._clip_path,
            zorder=5,
            **FACES[block.face],
            **LITERAL_TEXT,
            **properties,
        )
        self.artists.append(text)

    def _draw_branches(self, options: Options, weights: np.ndarray) -> None:
        """Draw each branch as thick as its share of the weight, with its "yes" or "no"."""
        boxes = self.tree.boxes
        answers_all = len(boxes) // 2 <= _MOST_ANSWERED_SPLITS
        yes = self.picture.font.measure(["yes"], "italic")
        no = self.picture.font.measure(["no"], "italic")
        lines = []
        widths = []
        for branch in trace_branches(self.tree, options, self.em):
            parent = boxes[branch.parent]
            share = weights[boxes[branch.child].text.node] / weights[0]
            lines.append(branch.points)
            widths.append(self.em * (0.08 + 0.25 * share))
            is_answered = answers_all or branch.parent == 0
            asks_question = parent.condition_beneath.text and not options.fancy
            if branch.answer_at and asks_question and is_answered:
                x, y, align = branch.answer_at
                is_left = branch.child == parent.text.children[0]
                self._write(x, y, yes if is_left else no, align, is_faint=True)
        look: dict[str, Any] = {
            "colors": [self.theme.line],
            "joinstyle": "round",
            "capstyle": "butt",
        }
        self._add(LineCollection(lines, linewidths=widths, zorder=1, **look))

    def _draw_boxes(self) -> None:
        tree = self.tree
        outlines = []
        frames = []
        for box, x, top, fill in zip(tree.boxes, tree.x, tree.y, self.picture.key.fills):
            # A number's frame stands in for a dot.
            if box.contents or not box.number.text:
                outlines.append(self._outline(box, x, top, fill))
            if box.number.text:
                frames.append(self._number_frame(box, x, top))
        self._add(PatchCollection(outlines + frames, match_original=True, zorder=2))

    def _outline(self, box: NodeBox, x: float, top: float, fill: Fill) -> Patch:
        """Return a box's shape. Leaves are coloured in, so that they stand out."""
        theme = self.theme
        look: dict[str, Any] = {"linestyle": "--" if box.text.folded else "-"}
        if box.is_leaf and not box.text.folded:
            look["facecolor"] = theme.tint(fill.colour, _LEAF_TINT)
            look["edgecolor"] = theme.for_line(fill.colour)
            look["linewidth"] = 0.11 * self.em
        else:
            look["facecolor"] = theme.background
            look["edgecolor"] = theme.line
            look["linewidth"] = 0.08 * self.em
        is_dot = not box.contents
        if is_dot:
            look["facecolor"] = theme.line
        if box.is_ellipse or is_dot:
            return Ellipse((x, top + box.height / 2), box.width, box.height, **look)
        corner = (x - box.width / 2, top)
        return _rounded_rectangle(corner, box.width, box.height, 0.4 * self.em, **look)

    def _number_frame(self, box: NodeBox, x: float, top: float) -> Patch:
        width, height = box.number_frame(self.em)
        x, y = self._number_centre(box, x, top)
        corner = (x - width / 2, y - height / 2)
        look = {"facecolor": self.theme.background, "edgecolor": self.theme.line, "linewidth": 0.6}
        return _rounded_rectangle(corner, width, height, 0.2 * self.em, **look)

    def _number_centre(self, box: NodeBox, x: float, top: float) -> tuple[float, float]:
        if self.tree.is_down:
            return x, top
        width, height = box.number_frame(self.em)
        left = x - box.width / 2 + BOX_PADDING * self.em
        return left + width / 2, top + box.number_top + height / 2

    def _draw_bars(self) -> None:
        tree = self.tree
        whole_bars = []
        by_hatching = defaultdict(list)  # A collection has only one pattern.
        for box, x, top, segments in zip(tree.boxes, tree.x, tree.y, self.picture.key.bars):
            if box.bar_top is None:
                continue
            length = box.inner_width(self.em)
            upper = top + box.bar_top
            lower = upper + BAR_HEIGHT * self.em
            whole_bars.append(_corners(x - length / 2, x + length / 2, upper, lower))
            for begin, end, fill in segments:
                corners = _corners(
                    x + length * (begin - 0.5), x + length * (end - 0.5), upper, lower
                )
                hatching = (fill.hatch, fill.hatch_colour) if fill.hatch else (None, "none")
                by_hatching[hatching].append((corners, fill.colour))
        # A rim of the background keeps a bar clear of a box of much the same shade.
        for colour, rim in (self.theme.background, 0.16 * self.em), (self.theme.grid, 0):
            self._add(PolyCollection(whole_bars, color=tuple(colour), linewidths=rim, zorder=3))
        for (hatch, hatch_colour), pieces in by_hatching.items():
            shapes, colours = zip(*pieces)
            look: dict[str, Any] = {"hatch": hatch, "edgecolors": hatch_colour, "linewidths": 0}
            self._add(PolyCollection(shapes, facecolors=colours, zorder=4, **look))

    def _write_node(self, box: NodeBox, x: float, top: float) -> None:
        """Write a box's contents, its number, and any condition beneath it or above it."""
        em = self.em
        half_width = box.inner_width(em) / 2
        anchors = {"left": -half_width, "center": 0, "right": half_width}
        for text in box.contents:
            middle = top + text.top + text.block.height / 2
            across = text.shift + anchors[text.align]
            self._write(x + across, middle, text.block, text.align, text.is_faint)
        self._write(*self._number_centre(box, x, top), box.number)

        bottom = top + box.height + box.height_beneath(em)
        self._write(x, bottom - box.condition_beneath.height / 2 - 0.05 * em, box.condition_beneath)

        middle = top - box.number.height / 2 - 0.6 * em - box.condition_above.height / 2
        hides_branch = {"facecolor": self.theme.background, "edgecolor": "none", "pad": 0.5}
        self._write(x, middle, box.condition_above, bbox=hides_branch)

    def _draw_panels(self, panels: Panels) -> None:
        tree = self.tree
        panel = tree.panel
        assert panel is not None
        width, height = self.size
        axes = []
        for left, top in tree.panel_corners(self.em):
            # An inset is placed in shares of its Axes, from the bottom left.
            corner = (left / width, 1 - (top + panel.height) / height)
            axes.append(self.ax.inset_axes((*corner, panel.width / width, panel.height / height)))
        self.artists += axes
        fills = self.picture.key.fills
        leaves = [(box.text.node, fill) for box, fill in zip(tree.boxes, fills) if box.is_leaf]
        panels.draw(axes, leaves, self.picture.font, panel, tree.is_down)


def _corners(left: float, right: float, top: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (left, bottom), (right, bottom), (right, top)]


def _rounded_rectangle(
    top_left: tuple[float, float], width: float, height: float, radius: float, **look: Any
) -> Patch:
    return FancyBboxPatch(top_left, width, height, f"round,pad=0,rounding_size={radius}", **look)
