"""A tree drawn with matplotlib. Data coordinates are points, with y running down."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch
from matplotlib.textpath import text_to_path

from ..model import Fit
from .captions import Caption, Options, write_captions
from .keys import Key, make_key
from .layout import Layout, Shape, lay_out
from .palette import BRANCH, FAINT_INK, INK, TRACK, tint

_FONTS: dict[str, dict[str, Any]] = {
    "prediction": {"size": 9.5, "weight": "bold"},
    "detail": {"size": 8},
    "question": {"size": 9},
    "answer": {"size": 8, "style": "italic"},
}
_LINE_HEIGHT, _PAD, _BAR_HEIGHT, _LEAST_BAR, _DOT = 1.3, 4.0, 5.0, 36.0, 6.0
_STEM, _DESCENT, _CORNER = 7.0, 13.0, 5.0
_BORDER, _TITLE_ROOM = 8.0, 24.0
_COLUMN_WIDTH, _LEAST_LEGEND = 450.0, 260.0
_MOST_ANSWERED_SPLITS = 15
_ELLIPSE = 1.3  # how much larger than its contents


class _Size(NamedTuple):
    width: float
    height: float


def _measure(text: str, font: str) -> _Size:
    if not text:
        return _Size(0, 0)
    properties, lines = FontProperties(**_FONTS[font]), text.split("\n")
    widths = [
        text_to_path.get_text_width_height_descent(line, properties, False)[0] for line in lines
    ]
    # Hinting makes text on a screen a little wider than its outlines.
    return _Size(1.07 * max(widths) + 1, _LINE_HEIGHT * _FONTS[font]["size"] * len(lines))


class _Card(NamedTuple):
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


def _measure_cards(captions: list[Caption], fancy: bool) -> list[_Card]:
    sizes = [
        (_measure(each.prediction, "prediction"), _measure(each.detail, "detail"))
        for each in captions
    ]
    widths = [max(first.width, second.width, _LEAST_BAR) + 2 * _PAD for first, second in sizes]
    # Cards of one width make their bars comparable, unless that would waste much room.
    common = min(max(widths), 1.5 * min(widths))
    cards = []
    for caption, (prediction, detail), width in zip(captions, sizes, widths):
        is_ellipse = fancy and bool(caption.children)
        box = np.array(
            [max(width, common), prediction.height + detail.height + _BAR_HEIGHT + 2 * _PAD + 2]
        )
        box = box * (_ELLIPSE if is_ellipse else 1) if caption.detail else np.array([_DOT, _DOT])
        others = _measure(caption.question, "question"), _measure(caption.lead, "question")
        cards.append(_Card(caption, _Size(*box), prediction, detail, *others, is_ellipse))
    return cards


def _shapes(fit: Fit, cards: list[_Card], options: Options) -> list[Shape]:
    shown = [card.caption.node for card in cards]
    depths, risks = fit.tree.depths()[shown], fit.tree.nodes["risk"][shown]
    drops, gains = np.zeros(len(cards)), np.zeros(len(cards))
    for at, card in enumerate(cards):
        if card.caption.children:
            lead = max(cards[child].lead.height for child in card.caption.children)
            drops[at] = card.height + _STEM + _DESCENT + lead + 14 * (options.branch < 1)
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
            56,
            card.lead.width,
        )
        for card, drop in zip(cards, drops)
    ]


class Drawing:
    """One picture on one Axes. Drawing it again replaces its artists, and leaves any others."""

    def __init__(self, fit: Fit, ax: Axes, owns_figure: bool) -> None:
        self.fit, self.ax, self.owns_figure = fit, ax, owns_figure
        self.options = Options()
        self.artists: list[Any] = []
        self.scale = 1.0

    def draw(self, options: Options) -> None:
        cards = _measure_cards(write_captions(self.fit, options), options.fancy)
        layout = lay_out(_shapes(self.fit, cards, options), options.compress)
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
            style = {"ha": "center", "va": "baseline", **_FONTS[font], **options}
            # By its last baseline, so that words with and without descenders line up.
            y += style["size"] * (0.35 + 0.6 * text.count("\n"))
            style["size"] *= self.scale
            plain: dict[str, Any] = {"parse_math": False, "usetex": False, "linespacing": 1.15}
            self.artists.append(self.ax.text(x, y, text, color=colour, zorder=4, **plain, **style))

    def _add(self, collection: Any) -> None:
        self.artists.append(self.ax.add_collection(collection, autolim=False))

    def _draw_branches(self, cards: list[_Card], layout: Layout) -> None:
        """A branch is as thick as its share of the rows."""
        sizes, (x, y) = self.fit.tree.nodes["n"], layout[:2]
        lines, widths = [], []
        is_brief = len(cards) // 2 > _MOST_ANSWERED_SPLITS
        for at, card in enumerate(cards):
            children = card.caption.children
            lead = max((cards[child].lead.height for child in children), default=0)
            for child, answer, sign in zip(children, ("yes", "no"), (-1, 1)):
                start, end = y[at] + card.height, y[child]
                shoulder = end - _DESCENT - lead if self.options.uniform else start + _STEM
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

    def _draw_cards(self, cards: list[_Card], layout: Layout, key: Key) -> None:
        outlines: list[Patch] = []
        bars, bar_colours = [], []
        for card, x, top, colour, segments in zip(cards, layout.x, layout.y, key.colours, key.bars):
            caption, (width, height) = card.caption, card.box
            is_leaf = not caption.children and not caption.is_stub
            style: dict[str, Any] = {
                "facecolor": tint(colour, 0.2 if is_leaf else 0.05),
                "edgecolor": colour * [0.85, 0.85, 0.85, 1] if is_leaf else BRANCH,
            }
            style |= {
                "linewidth": (1.1 if is_leaf else 0.8) * self.scale,
                "linestyle": "--" if caption.is_stub else "-",
            }
            if card.is_ellipse or not caption.detail:
                outlines.append(Ellipse((x, top + height / 2), width, height, **style))
            else:
                outlines.append(
                    FancyBboxPatch(
                        (x - width / 2, top), width, height, "round,pad=0,rounding_size=4", **style
                    )
                )
            question_style = {"style": "italic", "colour": FAINT_INK} if caption.is_stub else {}
            self._write(
                x,
                top + height + 2 + card.question.height / 2,
                caption.question,
                "question",
                **question_style,
            )
            if not caption.detail:
                continue
            bar_top = top + (height - _BAR_HEIGHT + card.prediction.height - card.detail.height) / 2
            self._write(
                x, bar_top - 1.5 - card.prediction.height / 2, caption.prediction, "prediction"
            )
            self._write(
                x,
                bar_top + _BAR_HEIGHT + 3 + card.detail.height / 2,
                caption.detail,
                "detail",
                FAINT_INK,
            )
            length = width / (_ELLIPSE if card.is_ellipse else 1) - 2 * _PAD - 2
            for begin, end, fill in [(0, 1, TRACK), *segments]:
                across = x + length * (np.array([begin, end, end, begin]) - 0.5)
                bars.append(
                    np.column_stack([across, bar_top + _BAR_HEIGHT * np.array([0, 0, 1, 1])])
                )
                bar_colours.append(fill)
        self._add(PatchCollection(outlines, match_original=True, zorder=2))
        self._add(PolyCollection(bars, facecolors=bar_colours, linewidths=0, zorder=3))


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
