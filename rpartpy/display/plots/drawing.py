"""A tree drawn with matplotlib. Data coordinates are points, with y running down."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch

from ...model.fit import Fit
from .captions import Options, write_captions
from .cards import BAR_HEIGHT, DESCENT, ELLIPSE, FONTS, PAD, STEM, Card, measure_cards, shapes_of
from .keys import Key, make_key
from .layout import Layout, lay_out
from .palette import BRANCH, FAINT_INK, INK, TRACK, tint

_BORDER, _TITLE_ROOM, _CORNER = 8.0, 24.0, 5.0
_COLUMN_WIDTH, _LEAST_LEGEND = 450.0, 260.0
_MOST_ANSWERED_SPLITS = 15


class Drawing:
    """One picture on one Axes. Drawing it again replaces its artists, and leaves any others."""

    def __init__(self, fit: Fit, ax: Axes, owns_figure: bool) -> None:
        self.fit, self.ax, self.owns_figure = fit, ax, owns_figure
        self.options = Options()
        self.artists: list[Any] = []
        self.scale = 1.0

    def draw(self, options: Options) -> None:
        cards = measure_cards(write_captions(self.fit, options), options.fancy)
        layout = lay_out(shapes_of(self.fit, cards, options), options.compress)
        key = make_key(self.fit, [card.caption.node for card in cards], options.digits)
        for artist in set(self.artists).intersection(self.ax.get_children()):
            artist.remove()
        self.options, self.artists = options, []
        layout = self._frame(layout, key)
        self._draw_branches(cards, layout)
        self._draw_cards(cards, layout, key)

    def _frame(self, layout: Layout, key: Key) -> Layout:
        """Size the figure to the tree, or the tree to the Axes. The legend goes beneath."""
        ax, figure = self.ax, self.ax.figure
        # A small tree can afford more air between its nodes.
        airiness = float(np.clip(_COLUMN_WIDTH / layout.width, 1, 1.35)) if self.owns_figure else 1
        layout = layout._replace(x=layout.x * airiness, width=layout.width * airiness)
        legend = key.add_legend(ax, max(layout.width, _LEAST_LEGEND), 1)
        legend_size = np.array(legend.get_window_extent().size) * 72 / figure.dpi * 1.04
        content = np.array([max(layout.width, legend_size[0]), layout.height + legend_size[1] + 10])
        needed = content * (1 + 2 * self.options.margin) + 2 * _BORDER
        if self.owns_figure:
            room, height = needed, needed[1] + _TITLE_ROOM
            figure.set_size_inches(needed[0] / 72, height / 72)  # type: ignore[union-attr]
            ax.set_position((0, 0, 1, needed[1] / height))
        else:
            ax.set_aspect("auto")
            room = np.array(ax.get_window_extent().size) * 72 / figure.dpi
            self.scale = min(*(room / needed), 1.25)
            legend = key.add_legend(ax, max(layout.width, _LEAST_LEGEND), self.scale)
        self.artists.append(legend)
        room = room / self.scale
        stretch = np.minimum(room / needed, 1.6)
        size = np.array([layout.width, layout.height]) * stretch
        left, top = (room[0] - size[0]) / 2, (room[1] - size[1] - legend_size[1] - 10) / 2
        legend.set_bbox_to_anchor((0.5, 1 - (top + size[1] + 10) / room[1]))
        ax.set(xlim=(0, room[0]), ylim=(room[1], 0))
        ax.set_axis_off()
        return Layout(layout.x * stretch[0] + left, layout.y * stretch[1] + top, *size)

    def _write(
        self, x: float, y: float, text: str, font: str, colour: str = INK, **options: Any
    ) -> None:
        if text:
            style = {"ha": "center", "va": "baseline", **FONTS[font], **options}
            # By its last baseline, so that words with and without descenders line up.
            y += style["size"] * (0.35 + 0.6 * text.count("\n"))
            style["size"] *= self.scale
            plain: dict[str, Any] = {"parse_math": False, "usetex": False, "linespacing": 1.15}
            self.artists.append(self.ax.text(x, y, text, color=colour, zorder=4, **plain, **style))

    def _add(self, collection: Any) -> None:
        self.artists.append(self.ax.add_collection(collection, autolim=False))

    def _draw_branches(self, cards: list[Card], layout: Layout) -> None:
        """A branch is as thick as its share of the rows."""
        sizes, (x, y) = self.fit.tree.nodes["n"], layout[:2]
        lines, widths = [], []
        is_brief = len(cards) // 2 > _MOST_ANSWERED_SPLITS
        for at, card in enumerate(cards):
            children = card.caption.children
            lead = max((cards[child].lead.height for child in children), default=0)
            for child, answer, sign in zip(children, ("yes", "no"), (-1, 1)):
                start, end = y[at] + card.height, y[child]
                shoulder = end - DESCENT - lead if self.options.uniform else start + STEM
                lines.append(
                    _branch(x[at], start, shoulder, x[child], end, lead, self.options.branch)
                )
                widths.append(0.7 + 2.6 * sizes[cards[child].caption.node] / sizes[0])
                mask = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                self._write(
                    x[child], end - 6 - lead / 2, cards[child].caption.lead, "question", bbox=mask
                )
                if card.caption.question and not (is_brief and at):
                    self._write_answer(answer, sign, lines[-1], shoulder)
        style: dict[str, Any] = {
            "colors": BRANCH,
            "joinstyle": "round",
            "capstyle": "butt",
            "zorder": 1,
        }
        self._add(LineCollection(lines, linewidths=np.multiply(widths, self.scale), **style))

    def _write_answer(self, answer: str, outward: int, branch: np.ndarray, shoulder: float) -> None:
        """Under a square shoulder, or outside a slope."""
        if self.options.branch == 1:
            x, y, away = branch[-1, 0], shoulder + 7.5, -outward
        else:
            (x, y), away = branch[2:4].mean(axis=0) - (0, 4), outward
        self._write(
            x + 4 * away, y, answer, "answer", FAINT_INK, ha="left" if away > 0 else "right"
        )

    def _draw_cards(self, cards: list[Card], layout: Layout, key: Key) -> None:
        outlines, bars, bar_colours = [], [], []
        for card, x, top, colour, segments in zip(cards, layout.x, layout.y, key.colours, key.bars):
            outlines.append(_outline(card, x, top, colour, self.scale))
            bar_top = self._write_card(card, x, top)
            length = card.box.width / (ELLIPSE if card.is_ellipse else 1) - 2 * PAD - 2
            down = bar_top + BAR_HEIGHT * np.array([0, 0, 1, 1])
            for begin, end, fill in [(0, 1, TRACK), *segments] if card.caption.detail else ():
                across = x + length * (np.array([begin, end, end, begin]) - 0.5)
                bars.append(np.column_stack([across, down]))
                bar_colours.append(fill)
        self._add(PatchCollection(outlines, match_original=True, zorder=2))
        self._add(PolyCollection(bars, facecolors=bar_colours, linewidths=0, zorder=3))

    def _write_card(self, card: Card, x: float, top: float) -> float:
        """Returns where the bar goes, between the prediction and the detail."""
        caption, above, below = card.caption, card.prediction.height, card.detail.height
        bar_top = top + (card.box.height - BAR_HEIGHT + above - below) / 2
        self._write(x, bar_top - 1.5 - above / 2, caption.prediction, "prediction")
        self._write(x, bar_top + BAR_HEIGHT + 3 + below / 2, caption.detail, "detail", FAINT_INK)
        style = {"style": "italic", "colour": FAINT_INK} if caption.is_stub else {}
        beneath = top + card.height - card.question.height / 2
        self._write(x, beneath, caption.question, "question", **style)
        return bar_top


def _outline(card: Card, x: float, top: float, colour: np.ndarray, scale: float) -> Patch:
    """Leaves are coloured in, so that they stand out from the nodes above them."""
    caption, (width, height) = card.caption, card.box
    is_leaf = not caption.children and not caption.is_stub
    style: dict[str, Any] = {
        "facecolor": tint(colour, 0.2 if is_leaf else 0.05),
        "edgecolor": colour * [0.85, 0.85, 0.85, 1] if is_leaf else BRANCH,
        "linewidth": (1.1 if is_leaf else 0.8) * scale,
        "linestyle": "--" if caption.is_stub else "-",
    }
    if card.is_ellipse or not caption.detail:
        return Ellipse((x, top + height / 2), width, height, **style)
    return FancyBboxPatch(
        (x - width / 2, top), width, height, "round,pad=0,rounding_size=4", **style
    )


def _branch(
    x: float,
    top: float,
    shoulder: float,
    child_x: float,
    end: float,
    lead: float,
    squareness: float,
) -> np.ndarray:
    """R's `branch`: 1 gives square shoulders, and 0 a V."""
    if squareness < 1:
        corner = x + (child_x - x) * squareness
        return np.array(
            [
                (x, top),
                (x, top + 3),
                (corner, top + 3),
                (child_x, end - lead - 3 * bool(lead)),
                (child_x, end),
            ]
        )
    turn, radius = np.linspace(0, np.pi / 2, 7), _CORNER * np.sign(child_x - x)
    outer = np.column_stack(
        [child_x - radius * (1 - np.sin(turn)), shoulder + _CORNER * (1 - np.cos(turn))]
    )
    inner = np.column_stack(
        [x + radius * (1 - np.cos(turn)), shoulder - _CORNER * (1 - np.sin(turn))]
    )
    return np.vstack([(x, top), inner, outer, (child_x, end)])
