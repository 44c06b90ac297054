"""The figures that we make, and how they are written to files."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import allow_rasterization
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, RendererBase
from matplotlib.figure import Figure

from ...base.checks import one_of, real_number

_PRINT_DPI, _LEAST_DPI, _MOST_PIXELS, _LONGEST_SIDE = 300, 150, 12e6, 30_000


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


def new_figure(is_shown: bool = True, **options: Any) -> Figure:
    """Unless it `is_shown`, pyplot does not know of it, and so does not keep it."""
    if not is_shown:
        return PrintFigure(**options)
    import matplotlib.pyplot as plt

    return plt.figure(FigureClass=PrintFigure, **options)


def figure_of(ax: Axes) -> Figure:
    """The whole figure, even if the Axes is in a subfigure."""
    assert ax.figure is not None
    return ax.figure.figure


def pyplot_number(ax: Axes) -> int | str | None:
    """None if pyplot did not make the Axes' figure."""
    manager = figure_of(ax).canvas.manager
    return None if manager is None else manager.num


def is_still_open(ax: Axes, number: int | str | None) -> bool:
    """A closed figure's number may since have gone to another."""
    import matplotlib.pyplot as plt

    if ax.figure is None:
        return False
    return number is None or (plt.fignum_exists(number) and plt.figure(number) is figure_of(ax))


def read_format(filename: str | PathLike[str]) -> str:
    extensions = sorted(f".{kind}" for kind in FigureCanvasBase.get_supported_filetypes())
    return one_of("filename's extension", Path(filename).suffix.lower(), extensions)[1:]


def write_figure(
    figure: Figure, file: Any, kind: str, dpi: float | None = None, is_landscape: bool = False
) -> None:
    """At the figure's own size and in its own colours, whatever the style says of saving."""
    width, height = figure.get_size_inches()
    if dpi is None:
        dpi = min(_PRINT_DPI, max(_LEAST_DPI, int(math.sqrt(_MOST_PIXELS / (width * height)))))
        dpi = min(dpi, _LONGEST_SIDE / max(width, height))
    options: dict[str, Any] = {"format": kind, "dpi": real_number("dpi", dpi, 1)}
    if kind == "ps":
        options |= {
            "papertype": "figure",
            "orientation": "landscape" if is_landscape else "portrait",
        }
    if kind in ("tif", "tiff"):
        options["pil_kwargs"] = {"compression": "tiff_lzw"}
    with mpl.rc_context({"savefig.bbox": "standard"}):
        figure.savefig(file, facecolor="auto", **options)
