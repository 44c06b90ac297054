"""A picture of a tree on its Axes: sizing the figure to the tree, or the tree to the Axes."""

import math
from dataclasses import dataclass, field

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ...model.single_tree import Fit
from .axes import Title, check_axes, theme_for
from .drawing import Painter
from .figures import figure_of, new_figure
from .fitting import BORDER, Fitter, Room, room_needed
from .naming import Naming
from .options import Options, Rows
from .panel_kinds import make_panels
from .ruler import AS_TYPED

_ROOM_FOR_A_LATER_TITLE = 20.0


@dataclass
class Sheet:
    """What an Axes remembers of its picture, so that `text` can draw it again."""

    options: Options
    rows: Rows
    owns_figure: bool
    artists: list[Artist] = field(default_factory=list)


def sheet_of(ax: Axes | None) -> Sheet | None:
    return getattr(ax, "rpartpy_sheet", None)


def draw_tree(
    fit: Fit, options: Options, rows: Rows, ax: Axes | None = None, is_shown: bool = True
) -> Axes:
    """Replace any picture that the Axes has. It stays if the new one does not fit."""
    old = sheet_of(ax)
    sheet = Sheet(options, rows, old.owns_figure if old else ax is None)
    if not sheet.owns_figure:
        check_axes(ax, options.width)
    theme, naming = theme_for(ax, options.palette), Naming(fit.description, options.names)
    panels = make_panels(fit, rows, naming, theme) if options.leaves == "panel" else None
    if ax is None or sheet.owns_figure:
        room = Room() if options.width is None else Room(72 * options.width)
    else:
        room = _room_in(ax, options.title)
    picture = Fitter(fit, naming, theme, panels).picture(options, room)
    room = Room(*map(_finite, room, room_needed(picture, options)))
    title = Title.wrapped(options.title, picture.ruler.em, room.width - 2 * BORDER)
    if ax is None:
        ax = new_figure(is_shown, layout="none").add_axes((0, 0, 1, 1))
    if sheet.owns_figure:
        above = title.height + BORDER * bool(options.title)
        height = room.height + (_ROOM_FOR_A_LATER_TITLE if options.title is None else above)
        figure_of(ax).set_size_inches(room.width / 72, height / 72)
        ax.set_position((0, 0, 1, room.height / height))
    if options.title is not None:
        title.put_on(ax, theme, y=1)
    for artist in set(old.artists if old else ()).intersection(ax.get_children()):
        artist.remove()
    ax.set_axis_off()
    painter = Painter(ax, room, picture, theme)
    sheet.artists, vars(ax)["rpartpy_sheet"] = painter.artists, sheet
    painter.paint(options, fit.tree.nodes["weight"], panels)
    return ax


def _finite(given: float, needed: float) -> float:
    return needed if math.isinf(given) else given


def _room_in(ax: Axes, title: str | None) -> Room:
    """The size that the Axes will have once its figure is laid out, without ticks."""
    figure = figure_of(ax)
    ax.set_aspect("auto")
    ax.set_axis_off()
    if title:
        ax.set_title(title, **AS_TYPED)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    return Room(72 * ax.bbox.width / figure.dpi, 72 * ax.bbox.height / figure.dpi)
