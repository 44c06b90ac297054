"""The verbs that draw a tree. matplotlib is imported only when one is called."""

import io
import weakref
from collections.abc import Mapping, MutableMapping
from dataclasses import fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from ...base.checks import brief
from ...fit.inputs import DATA_ARGUMENTS
from ...model.single_tree import Fit
from ..text.formatting import read_minlength
from .captions import depth_for_leaves
from .naming import Naming
from .options import Leaves, Options, Orientation, Palette, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEAVES_IN_A_NOTEBOOK, _NOTEBOOK_DPI = 40, 110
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

    To fit `width` or `ax`, text shrinks as far as 7 points and wraps, then the tree turns to run
    right, and then only the leaves keep their figures, in an `ax` at last on one line each. If
    that is not enough, a ValueError names a `max_depth` and a `fontsize` that fit.

    Parameters
    ----------
    fit : Rpart
    uniform : bool
        Space the levels evenly. Otherwise a branch's length shows the risk that its split removes.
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
        By default, colours follow matplotlib's style in force.
    width : float, optional
        The figure's, in inches.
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
    return _show(fit, options, _read_rows("plot", data, arguments), ax)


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
        Significant digits, 4 at first. Whole units are never rounded away. A cut gets more if it
        needs them to part its neighbours, and so do estimates that would all read alike.
    use_n : bool, optional
        Add each class's count.
    fancy : bool, optional
        Draw inner nodes as ellipses, with a condition on each branch.
    minlength : int, optional
        Levels are spelt in full (0, at first), by letter (1), or abbreviated to this length.
    ax : Axes, optional
        By default, where this tree was last drawn.

    Returns
    -------
    Axes
    """
    from .sheets import sheet_of

    ax = _last_axes(fit) if ax is None else ax
    sheet = sheet_of(ax)
    options, rows = (sheet.options, sheet.rows) if sheet else (Options(), Rows())
    minlength = read_minlength(minlength, None if pretty is None else 0, options.minlength)
    changes: dict[str, Any] = {"digits": digits, "use_n": use_n, "fancy": fancy}
    changes = {name: value for name, value in changes.items() if value is not None}
    options = replace(options, splits=splits, all=all, minlength=minlength, **changes)
    return _show(fit, options, rows, ax)


def _read_rows(verb: str, data: Any, arguments: Mapping[str, Any]) -> Rows:
    for name in arguments.keys() - DATA_ARGUMENTS:
        raise TypeError(f"{verb} has no argument {name!r}; got {name}={brief(arguments[name])}")
    return Rows(data, arguments)


def _show(fit: Fit, options: Options, rows: Rows, ax: "Axes | None") -> "Axes":
    from .figures import pyplot_number
    from .sheets import draw_tree

    ax = draw_tree(fit, options, rows, ax)
    _LAST_AXES[fit] = weakref.ref(ax), pyplot_number(ax)
    return ax


def _last_axes(fit: Fit) -> "Axes | None":
    """Where a tree was last drawn, unless that has since been closed or removed."""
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
    """Write the picture to a file. PDF and PostScript embed TrueType fonts.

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
    from .figures import figure_of, read_format, write_figure
    from .sheets import draw_tree

    kind = read_format(filename)
    known = {each.name: options.pop(each.name) for each in fields(Options) if each.name in options}
    if title is None:
        title = f"Endpoint = {Naming(fit.description, known.get('names')).response}"
    settings = Options(digits=digits, use_n=use_n, title=title, **known)
    ax = draw_tree(fit, settings, _read_rows("post", data, options), is_shown=False)
    write_figure(figure_of(ax), filename, kind, dpi, horizontal)


def notebook_picture(fit: Fit) -> bytes:
    """A PNG, folded to a width that a page can show."""
    from .figures import figure_of, write_figure
    from .sheets import draw_tree

    options = Options(max_depth=depth_for_leaves(fit, _MOST_LEAVES_IN_A_NOTEBOOK), title="")
    ax, image = draw_tree(fit, options, Rows(), is_shown=False), io.BytesIO()
    write_figure(figure_of(ax), image, "png", _NOTEBOOK_DPI)
    return image.getvalue()
