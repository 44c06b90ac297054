"""The verbs that draw a tree. matplotlib is imported only when one is called."""

import io
import weakref
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...base.checks import one_of
from ...model.fit import Fit
from ..text.words import read_minlength
from .captions import Options, response_caption, write_captions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEAVES_IN_A_NOTEBOOK = 40
_LAST_AXES: "weakref.WeakKeyDictionary[Fit, weakref.ref[Axes]]" = weakref.WeakKeyDictionary()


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
) -> "Axes":
    """Draw the tree. Rows that meet a condition go left.

    Parameters
    ----------
    fit : Rpart
    uniform : bool
        Space the levels evenly. Otherwise a branch's length shows the risk that its split removes.
    branch : float
        From 1 for square shoulders to 0 for a V.
    compress : bool
        Let subtrees tuck under one another.
    margin : float
        Extra white space on each side, as a share of the picture.
    ax : Axes, optional
        Where to draw; the text is scaled to fit. By default a new figure is sized to the tree.
    max_depth : int, optional
        Fold deeper branches into stubs.
    digits, minlength, use_n, fancy
        As for `text`.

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
    labelling = {"digits": digits, "minlength": minlength, "use_n": use_n, "fancy": fancy}
    options = Options(uniform, branch, compress, margin, max_depth, **labelling)  # type: ignore[arg-type]
    return _draw(fit, options, ax)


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
        Significant digits, 4 at first. Whole units are never rounded away.
    use_n : bool, optional
        Add each node's counts.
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
    if ax is None and fit in _LAST_AXES:
        ax = _LAST_AXES[fit]()
        ax = ax if ax is None or _is_open(ax) else None
    drawing = getattr(ax, "rpartpy_drawing", None)
    options = drawing.options if drawing else Options()
    minlength = read_minlength(minlength, None if pretty is None else 0, options.minlength)
    changes: dict[str, Any] = {"digits": digits, "use_n": use_n, "fancy": fancy}
    changes = {name: value for name, value in changes.items() if value is not None}
    return _draw(fit, replace(options, splits=splits, all=all, minlength=minlength, **changes), ax)


def _is_open(ax: "Axes") -> bool:
    import matplotlib.pyplot as plt

    manager = ax.figure.canvas.manager if ax.figure else None
    return ax.figure is not None and (manager is None or plt.fignum_exists(manager.num))


def _draw(fit: Fit, options: Options, ax: "Axes | None", figure: Any = None) -> "Axes":
    from .drawing import Drawing

    drawing = getattr(ax, "rpartpy_drawing", None)
    if ax is None:
        write_captions(fit, options)  # Refuse, if need be, before there is a figure to leak.
        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(layout="none", facecolor="white")
        ax = figure.add_axes((0, 0, 1, 1))
        drawing = Drawing(fit, ax, owns_figure=True)
    drawing = drawing or Drawing(fit, ax, owns_figure=False)
    drawing.fit = fit
    drawing.draw(options)
    vars(ax)["rpartpy_drawing"] = drawing
    if figure is None or figure.canvas.manager:
        _LAST_AXES[fit] = weakref.ref(ax)
    return ax


def _draw_apart(fit: Fit, options: Options) -> "Axes":
    """Draw on a figure that pyplot does not know of, and so does not keep."""
    from matplotlib.figure import Figure

    figure = Figure()
    figure.set_layout_engine("none")
    return _draw(fit, options, None, figure)


def post(
    fit: Fit,
    filename: str | PathLike[str],
    title: str | None = None,
    digits: int = 4,
    pretty: Any = True,
    use_n: bool = True,
    horizontal: bool = False,
    **options: Any,
) -> None:
    """Write the picture to a file.

    Parameters
    ----------
    fit : Rpart
    filename : path
        Its extension gives the format: .ps, .eps, .pdf, .svg or .png.
    title : str, optional
        By default it names the response; "" gives none.
    digits, pretty, use_n
        As for `text`.
    horizontal : bool
        Turn a PostScript page to landscape.
    **options
        Other arguments of `plot` and `text`.
    """
    kind = one_of(
        "filename's extension",
        Path(filename).suffix.lower(),
        (".ps", ".eps", ".pdf", ".svg", ".png"),
    )
    ax = _draw_apart(fit, Options(digits=digits, use_n=use_n, **options))
    response = response_caption(fit)
    title = f"Endpoint = {response}" if title is None else title
    ax.set_title(title, fontsize=11, parse_math=False, usetex=False)
    turned: Any = {"orientation": "landscape"} if horizontal and kind == ".ps" else {}
    # A long title may be wider than a small tree.
    dpi = min(200, 30_000 / max(ax.figure.bbox_inches.size))  # type: ignore[union-attr]
    ax.figure.savefig(filename, dpi=dpi, bbox_inches="tight", facecolor="white", **turned)  # type: ignore[union-attr]


def notebook_picture(fit: Fit) -> bytes:
    """A PNG, folded to a width that a page can show."""
    depths, image = fit.tree.depths(), io.BytesIO()
    leaves = np.bincount(depths).cumsum() // 2 + 1
    ax = _draw_apart(fit, Options(max_depth=int(np.sum(leaves <= _MOST_LEAVES_IN_A_NOTEBOOK)) - 1))
    ax.figure.savefig(image, format="png", dpi=110, facecolor="white")  # type: ignore[union-attr]
    return image.getvalue()
