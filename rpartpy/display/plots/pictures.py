"""The public functions that draw a tree: `plot`, `text` and `post`."""

import weakref
from collections.abc import Mapping, MutableMapping
from dataclasses import fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from ...fit.inputs import DATA_ARGUMENTS
from ...model.model_argument import read_tree
from ...model.single_tree import Fit
from ...storage.files import write_safely
from ..text.formatting import read_minlength
from .node_text import depth_for_leaves
from .options import (
    DisplayNames,
    Leaves,
    Options,
    Orientation,
    Palette,
    PanelData,
    refuse_unknown_arguments,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEAVES_IN_A_NOTEBOOK = 40
_NOTEBOOK_DPI = 110

# Where each tree was last drawn, for `text`: the Axes, and the number of its figure in pyplot.
_LAST_AXES: "MutableMapping[Fit, tuple[weakref.ref[Axes], Any]]" = weakref.WeakKeyDictionary()


def plot(
    fit: Fit,
    uniform: bool = True,
    branch: float = 1,
    compress: bool = True,
    margin: float = 0,
    *,
    ax: "Axes | None" = None,
    max_depth: int | None = None,
    digits: int = 4,
    minlength: int = 0,
    use_n: bool = False,
    fancy: bool = False,
    names: Mapping[str, str] | None = None,
    node_numbers: bool = False,
    leaves: Leaves = "box",
    palette: Palette = None,
    width: float | None = None,
    fontsize: float | None = None,
    title: str | None = None,
    orientation: Orientation | None = None,
    data: Any = None,
    **arguments: Any,
) -> "Axes":
    """Draw the tree, with a key that says what each number is.

    Until the tree fits `width` or `ax`, these steps are taken in turn: text shrinks as far as 7
    points and wraps; the tree turns to run right; only the leaves show numbers; and, in an `ax`,
    each leaf becomes one line. If that is not enough, a ValueError names a `max_depth` and a
    `fontsize` that fit.

    Beyond 32 leaves, nodes say less, and show one probability. A bar for a rate or a hazard is on a
    log scale, centred on the root's. Times are shown in their column's zone.

    Parameters
    ----------
    fit : Rpart
    uniform : bool
        Space the depths evenly. Otherwise a branch's length shows the risk that its split removes.
    branch : float
        From 1 for square shoulders to 0 for a V, in a tree that runs down.
    compress : bool
        Let subtrees tuck under one another.
    margin : float
        Extra white space on each side, as a share of the picture.
    ax : Axes, optional
        Where to draw. By default a new figure is sized to the tree.
    max_depth : int, optional
        Fold deeper branches into stubs.
    digits, minlength, use_n, fancy
        As for `text`.
    names : dict, optional
        Readable names and units, by column or term, for the predictors and the response.
    node_numbers : bool
        Number the nodes, as `frame`, `rules` and `leaves` do.
    leaves : {"box", "aligned", "panel"}
        Each leaf at its own depth; all on one line; or on one line, each with the method's chart:
        class shares, a box plot or a survival curve.
    palette : "grey", colour map or its name, list of colours, or dict by class, optional
        By default, colours follow matplotlib's style in force. Those listed for classes are used
        exactly. Those of a colour map are skipped or strengthened if they would vanish against the
        background.
    width : float, optional
        The figure's width, in inches.
    fontsize : float, optional
        In points, for all text but the title. By default from 9 down to 7.
    title : str, optional
    orientation : {"down", "right"}, optional
        By default "down", unless only "right" fits.
    data, **arguments
        As for `residuals`. A restored model needs them for panels that are drawn from rows.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rpartpy import datasets, rpart
    >>> ax = plot(rpart("Species ~ .", datasets.load("iris")))
    >>> "Petal.Length < 2.45" in [label.get_text() for label in ax.texts]
    True
    >>> plt.close(ax.figure)
    """
    fit = read_tree(fit, "plot")
    options = Options(
        uniform=uniform,
        branch=branch,
        compress=compress,
        margin=margin,
        max_depth=max_depth,
        digits=digits,
        minlength=minlength,
        use_n=use_n,
        fancy=fancy,
        names=names,
        node_numbers=node_numbers,
        leaves=leaves,
        palette=palette,
        width=width,
        fontsize=fontsize,
        title=title,
        orientation=orientation,
    )
    return _draw_and_remember(fit, options, _read_panel_data("plot", data, arguments), ax)


def text(
    fit: Fit,
    splits: bool = True,
    *,
    all: bool = True,
    pretty: Any = None,
    digits: int | None = None,
    use_n: bool | None = None,
    fancy: bool | None = None,
    minlength: int | None = None,
    ax: "Axes | None" = None,
    **unknown: Any,
) -> "Axes":
    """Label the tree's picture afresh. If it has none that is open, draw one.

    Parameters
    ----------
    fit : Rpart
    splits : bool
        Show the conditions.
    all : bool
        Label every node, and not only the leaves.
    pretty : bool or 0, optional
        Spell levels in full, whatever `minlength` the picture had.
    digits : int, optional
        Significant digits; a new picture has 4. Whole units are never rounded away. A cut gets
        more if rounding would pass a training value, and estimates if they would all read alike.
    use_n : bool, optional
        Add each class's count. Of over six classes, those of the predicted class, the two likeliest
        others, and the rest together.
    fancy : bool, optional
        Draw inner nodes as ellipses, with a condition on each branch.
    minlength : int, optional
        Spell levels in full (0, as in a new picture), by letter (1), or cut to this length.
    ax : Axes, optional
        By default, where this tree was last drawn.
    **unknown
        Refused, with what to pass instead. R's `cex`, for one, is the `fontsize` of `plot`.

    Returns
    -------
    Axes
    """
    from .drawing import tree_drawn_on

    fit = read_tree(fit, "text")
    refuse_unknown_arguments("text", unknown)
    if ax is None:
        ax = _last_axes(fit)
    drawn = tree_drawn_on(ax)
    options = drawn.options if drawn else Options()
    panel_data = drawn.panel_data if drawn else PanelData()
    minlength = read_minlength(minlength, None if pretty is None else 0, options.minlength)
    given: dict[str, Any] = {"digits": digits, "use_n": use_n, "fancy": fancy}
    changes = {name: value for name, value in given.items() if value is not None}
    options = replace(options, splits=splits, all=all, minlength=minlength, **changes)
    return _draw_and_remember(fit, options, panel_data, ax)


def _read_panel_data(verb: str, data: Any, arguments: Mapping[str, Any]) -> PanelData:
    """Refuse any of a verb's extra keywords that is not an argument of the fit."""
    refuse_unknown_arguments(verb, arguments, known=DATA_ARGUMENTS)
    return PanelData(data, arguments)


def _draw_and_remember(
    fit: Fit, options: Options, panel_data: PanelData, ax: "Axes | None"
) -> "Axes":
    from .drawing import draw_tree
    from .figures import pyplot_number

    ax = draw_tree(fit, options, panel_data, ax)
    _LAST_AXES[fit] = (weakref.ref(ax), pyplot_number(ax))
    return ax


def _last_axes(fit: Fit) -> "Axes | None":
    """Return where a tree was last drawn, unless that has since been closed or removed."""
    from .figures import is_still_open

    if fit not in _LAST_AXES:
        return None
    reference, number = _LAST_AXES[fit]
    ax = reference()
    return ax if ax and is_still_open(ax, number) else None


def post(
    fit: Fit,
    filename: str | PathLike[str],
    title: str | None = None,
    digits: int = 4,
    pretty: Any = True,
    use_n: bool = True,
    horizontal: bool = False,
    *,
    dpi: float | None = None,
    data: Any = None,
    **options: Any,
) -> None:
    """Write the picture to a file. If that fails, any old file is left whole.

    PDF and PostScript embed TrueType fonts.

    Parameters
    ----------
    fit : Rpart
    filename : path
        Its extension gives the format: .pdf, .eps, .svg, .png, .tiff, or any other of matplotlib's.
    title : str, optional
        By default it names the response; "" gives none.
    digits, pretty, use_n
        As for `text`.
    horizontal : bool
        Turn a PostScript page to landscape.
    dpi : float, optional
        For formats made of pixels: 300, or less for a picture that is larger than a page.
    data, **options
        Other arguments of `plot` and `text`, such as `names`, `width` and `leaves`.
    """
    from .drawing import draw_tree
    from .figures import figure_of, read_file_format, render_figure

    fit = read_tree(fit, "post")
    file_format = read_file_format(filename)
    option_names = {each.name for each in fields(Options)}
    given = {name: value for name, value in options.items() if name in option_names}
    others = {name: value for name, value in options.items() if name not in option_names}
    if title is None:
        title = f"Endpoint = {DisplayNames(fit.description, given.get('names')).response}"
    settings = Options(digits=digits, use_n=use_n, title=title, **given)
    ax = draw_tree(fit, settings, _read_panel_data("post", data, others), use_pyplot=False)
    write_safely(filename, render_figure(figure_of(ax), file_format, dpi, horizontal))


def notebook_picture(fit: Fit) -> bytes:
    """Return the tree as a PNG, with deep branches folded so that a page can show it."""
    from .drawing import draw_tree
    from .figures import figure_of, render_figure

    options = Options(max_depth=depth_for_leaves(fit, _MOST_LEAVES_IN_A_NOTEBOOK), title="")
    ax = draw_tree(fit, options, PanelData(), use_pyplot=False)
    return render_figure(figure_of(ax), "png", _NOTEBOOK_DPI)
