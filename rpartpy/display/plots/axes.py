"""The look that charts and panels share: thin lines, a faint grid, and one size of text."""

from typing import Any, Literal, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes

from ...base.checks import brief
from .figures import figure_of, new_figure
from .options import check_figure
from .ruler import AS_TYPED, Ruler
from .theme import Theme

_TITLE_SCALE, _BELOW_TITLE = 1.2, 4.0
_FONT, _SMALLER_FONT, _NARROW = 9, 8, 4.5 * 72


def check_axes(ax: Any, width: float | None) -> None:
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes; got {brief(ax)}")
    if width is not None:
        raise ValueError(f"width must be left out with ax, which has its own; got {width}")


def theme_for(ax: Axes | None, palette: Any) -> Theme:
    """Colours for the figure that holds an Axes, or for a new one."""
    background = mpl.rcParams["figure.facecolor"] if ax is None else figure_of(ax).get_facecolor()
    return Theme(background, palette)


class Title(NamedTuple):
    text: str
    size: float
    height: float  # in points, with the space beneath it

    @classmethod
    def wrapped(cls, title: str | None, em: float, limit: float) -> "Title":
        ruler = Ruler(_TITLE_SCALE * em)
        block = ruler.join(ruler.wrap([line], limit, "bold") for line in (title or "").splitlines())
        return cls(block.text, ruler.em, block.height + _BELOW_TITLE * bool(block.text))

    def put_on(self, ax: Axes, theme: Theme, **placing: Any) -> None:
        style = {"size": self.size, "weight": "bold", "color": theme.ink, **AS_TYPED, **placing}
        ax.set_title(self.text, loc="center", pad=_BELOW_TITLE, **style)


def dress_axes(
    ax: Axes,
    theme: Theme,
    em: float,
    grid: Literal["x", "y"] = "y",
    side: Literal["left", "right"] = "left",
) -> None:
    """`side` is where the vertical axis goes."""
    ax.set_facecolor("none")
    ax.spines[:].set(visible=False, color=theme.line, linewidth=0.6)
    ax.spines[["bottom", side]].set_visible(True)
    ax.yaxis.set_ticks_position(side)
    ax.minorticks_off()
    dress_ticks(ax, theme, em)
    ax.tick_params(top=False)
    ax.grid(False)
    ax.grid(axis=grid, color=theme.track, linewidth=0.5, linestyle="-")
    ax.set_axisbelow(True)


def dress_ticks(ax: Any, theme: Theme, em: float) -> None:
    marks = {"length": 0.3 * em, "width": 0.6, "pad": 0.2 * em, "color": theme.line}
    ax.tick_params(labelsize=em, labelcolor=theme.faint_ink, direction="out", **marks)
    for axis in ax.xaxis, ax.yaxis:
        axis.label.set(size=em, color=theme.ink, **AS_TYPED)
        axis.get_offset_text().set(size=em, color=theme.faint_ink)


class Chart:
    """What is settled of a chart before it is drawn: its colours, its type and its width."""

    def __init__(
        self,
        ax: Axes | None,
        usual_width: float,
        width: float | None = None,
        fontsize: float | None = None,
        title: str | None = None,
        palette: Any = None,
    ) -> None:
        """Widths are given in inches, and kept in points."""
        check_figure(width, fontsize, title)
        if ax is None:
            self.width = 72 * (width or usual_width)
        else:
            check_axes(ax, width)
            self.width = 72 * ax.bbox.width / figure_of(ax).dpi
        self.given, self.theme = ax, theme_for(ax, palette)
        self.ruler = Ruler(fontsize or (_SMALLER_FONT if self.width < _NARROW else _FONT))
        self.title = title

    def open(self, height: float, grid: Literal["x", "y"] = "y", labels: float = 0) -> Axes:
        """The Axes that was given, or one on a new figure that is so many points high.

        `labels` is the width of those on the left, if it is more than numbers take.
        """
        ax, em = self.given, self.ruler.em
        title = Title.wrapped(self.title, em, self.width - max(labels + 2 * em, 6 * em))
        if ax is None:
            size = self.width / 72, (height + title.height) / 72
            ax = new_figure(figsize=size, layout="constrained").add_subplot()
        dress_axes(ax, self.theme, em, grid)
        if title.text:
            title.put_on(ax, self.theme)
        return ax

    def wrap(self, text: str, limit: float) -> str:
        return self.ruler.wrap([text], limit).text

    def add_legend(self, ax: Axes) -> None:
        ax.legend(frameon=False, fontsize=self.ruler.em, labelcolor=[self.theme.ink] * 2)
