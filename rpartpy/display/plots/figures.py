"""matplotlib's figures and Axes: making them, giving them one look, and writing them to files."""

import io
import math
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
from matplotlib.artist import allow_rasterization
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, RendererBase
from matplotlib.figure import Figure

from ...base.checks import brief, one_of, real_number
from .colours import Theme
from .options import check_figure_options
from .typesetting import LITERAL_TEXT, Font

_PRINT_DPI = 300
_LEAST_DPI = 150
_MOST_PIXELS = 12e6
_MOST_PIXELS_A_SIDE = 30_000

_TITLE_SIZE = 1.2  # in ems
_BELOW_TITLE = 4.0
_CHART_FONT_SIZE = 9
_NARROW_CHART_FONT_SIZE = 8
_NARROW_CHART = 4.5 * 72


class PrintFigure(Figure):
    """A figure set for print. These settings hold only while it is drawn or saved."""

    @allow_rasterization
    def draw(self, renderer: RendererBase) -> None:
        # Unhinted text is as wide on a screen as on paper, and is drawn a fifth faster.
        with mpl.rc_context({"text.hinting": "no_hinting"}):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        # TrueType, since journals refuse the Type 3 fonts that are matplotlib's default.
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def new_figure(use_pyplot: bool = True, **options: Any) -> Figure:
    """Make a figure. One that does not `use_pyplot` is neither shown nor kept alive by it."""
    if not use_pyplot:
        return PrintFigure(**options)
    import matplotlib.pyplot as plt

    return plt.figure(FigureClass=PrintFigure, **options)


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure, even if the Axes is in a subfigure."""
    assert ax.figure is not None
    return ax.figure.figure


def size_in_points(ax: Axes) -> tuple[float, float]:
    dpi = figure_of(ax).dpi
    return 72 * ax.bbox.width / dpi, 72 * ax.bbox.height / dpi


def pyplot_number(ax: Axes) -> int | str | None:
    """Return the number of an Axes' figure, or None if pyplot did not make it."""
    manager = figure_of(ax).canvas.manager
    return None if manager is None else manager.num


def is_still_open(ax: Axes, number: int | str | None) -> bool:
    """Whether an Axes whose `pyplot_number` was `number` is neither removed nor closed."""
    import matplotlib.pyplot as plt

    if ax.figure is None:
        return False
    if number is None:
        return True
    # A closed figure's number may since have gone to another.
    return plt.fignum_exists(number) and plt.figure(number) is figure_of(ax)


def read_file_format(filename: str | PathLike[str]) -> str:
    """Return the format that a file's extension names, such as "pdf"."""
    extensions = sorted(f".{each}" for each in FigureCanvasBase.get_supported_filetypes())
    extension = one_of("filename's extension", Path(filename).suffix.lower(), extensions)
    return extension.removeprefix(".")


def render_figure(
    figure: Figure, file_format: str, dpi: float | None = None, is_landscape: bool = False
) -> bytes:
    """Return a figure's file, at its own size and in its own colours, whatever the style says."""
    if dpi is None:
        dpi = _default_dpi(*figure.get_size_inches())
    options: dict[str, Any] = {"format": file_format, "dpi": real_number("dpi", dpi, 1)}
    if file_format == "ps":
        options["papertype"] = "figure"
        options["orientation"] = "landscape" if is_landscape else "portrait"
    if file_format in ("tif", "tiff"):
        options["pil_kwargs"] = {"compression": "tiff_lzw"}
    file = io.BytesIO()
    with mpl.rc_context({"savefig.bbox": "standard"}):
        figure.savefig(file, facecolor="auto", **options)
    return file.getvalue()


def _default_dpi(width: float, height: float) -> float:
    """Return a printer's resolution, or less if a figure of so many inches would be huge."""
    affordable = int(math.sqrt(_MOST_PIXELS / (width * height)))
    return min(_PRINT_DPI, max(_LEAST_DPI, affordable), _MOST_PIXELS_A_SIDE / max(width, height))


def check_axes(ax: Any, width: float | None) -> None:
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes; got {brief(ax)}")
    if width is not None:
        raise ValueError(f"width must be left out with ax, which has its own; got {width}")


def theme_for(ax: Axes | None, palette: Any) -> Theme:
    """Return the colours for the figure that holds an Axes, or for a new one."""
    background = mpl.rcParams["figure.facecolor"] if ax is None else figure_of(ax).get_facecolor()
    return Theme(background, palette)


class Title(NamedTuple):
    """A title, wrapped and measured."""

    text: str
    size: float
    height: float  # with the space beneath it

    @classmethod
    def wrapped(cls, title: str | None, em: float, max_width: float) -> "Title":
        """Wrap the title of a picture whose other text has the size `em`."""
        font = Font(_TITLE_SIZE * em)
        lines = (title or "").splitlines()
        block = font.join(font.wrap([line], max_width, "bold") for line in lines)
        height = block.height + _BELOW_TITLE if block.text else 0
        return cls(block.text, font.em, height)

    def draw(self, ax: Axes, theme: Theme, y: float | None = None) -> None:
        look = {"size": self.size, "weight": "bold", "color": theme.text, **LITERAL_TEXT}
        ax.set_title(self.text, loc="center", pad=_BELOW_TITLE, y=y, **look)


def format_axes(
    ax: Axes,
    theme: Theme,
    em: float,
    grid: Literal["x", "y"] = "y",
    y_axis_side: Literal["left", "right"] = "left",
) -> None:
    """Give an Axes the look of all charts and panels: thin lines and a faint grid."""
    ax.set_facecolor("none")
    ax.spines[:].set(visible=False, color=theme.line, linewidth=0.6)
    ax.spines[["bottom", y_axis_side]].set_visible(True)
    ax.yaxis.set_ticks_position(y_axis_side)
    ax.minorticks_off()
    format_ticks(ax, theme, em)
    ax.tick_params(top=False)
    ax.grid(False)
    ax.grid(axis=grid, color=theme.grid, linewidth=0.5, linestyle="-")
    ax.set_axisbelow(True)


def format_ticks(ax: Any, theme: Theme, em: float) -> None:
    """Set the size and colour of an Axes' ticks, their labels and the axes' titles."""
    ax.tick_params(direction="out", length=0.3 * em, width=0.6, color=theme.line)
    ax.tick_params(pad=0.2 * em, labelsize=em, labelcolor=theme.faint_text)
    for axis in ax.xaxis, ax.yaxis:
        axis.label.set(size=em, color=theme.text, **LITERAL_TEXT)
        axis.get_offset_text().set(size=em, color=theme.faint_text)


class Chart:
    """The colours, font and width of a chart, which its height depends on.

    The Axes comes later, from `make_axes`, so that a refusal leaves no empty figure behind. Widths
    are given in inches, and kept in points.
    """

    def __init__(
        self,
        ax: Axes | None,
        default_width: float,
        width: float | None = None,
        fontsize: float | None = None,
        title: str | None = None,
        palette: Any = None,
    ) -> None:
        check_figure_options(width, fontsize, title)
        if ax is None:
            self.width = 72 * (width or default_width)
        else:
            check_axes(ax, width)
            self.width, _ = size_in_points(ax)
        if fontsize is None:
            fontsize = _NARROW_CHART_FONT_SIZE if self.width < _NARROW_CHART else _CHART_FONT_SIZE
        self.given_axes = ax
        self.theme = theme_for(ax, palette)
        self.font = Font(fontsize)
        self._title = title

    def make_axes(
        self, height: float, grid: Literal["x", "y"] = "y", y_labels_width: float = 0
    ) -> Axes:
        """Format and title the Axes that was given, or one on a new figure of this height.

        `y_labels_width` is needed only if the labels on the left are wider than numbers.
        """
        em = self.font.em
        left_margin = max(y_labels_width + 2 * em, 6 * em)
        title = Title.wrapped(self._title, em, self.width - left_margin)
        ax = self.given_axes
        if ax is None:
            inches = (self.width / 72, (height + title.height) / 72)
            ax = new_figure(figsize=inches, layout="constrained").add_subplot()
        format_axes(ax, self.theme, em, grid)
        if title.text:
            title.draw(ax, self.theme)
        return ax

    def wrap(self, text: str, max_width: float) -> str:
        return self.font.wrap([text], max_width).text

    def add_legend(self, ax: Axes) -> None:
        # A list, since matplotlib would take a bare array for a colour for each label.
        ax.legend(frameon=False, fontsize=self.font.em, labelcolor=[self.theme.text] * 2)
