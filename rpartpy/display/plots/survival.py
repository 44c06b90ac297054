"""`plot_survival`: the leaves' curves together. matplotlib is imported only when it is called."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...model.single_tree import Fit
from ...model.survival import curves_of, read_confidence
from .naming import Naming
from .options import Palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH = 6  # in inches


def plot_survival(
    fit: Fit,
    ax: "Axes | None" = None,
    *,
    confidence: float | None = None,
    names: Mapping[str, str] | None = None,
    palette: Palette = None,
    width: float | None = None,
    fontsize: float | None = None,
    title: str | None = None,
) -> "Axes":
    """Draw each leaf's Kaplan-Meier curve, and beneath them its conditions and numbers at risk.

    Parameters
    ----------
    fit : Rpart
        A survival tree of at most 24 leaves.
    ax : Axes, optional
        Where to draw. It shrinks to make room for the numbers at risk.
    confidence : float, optional
        Shade each curve's pointwise limits at this level, such as 0.95.
    names, palette, width, fontsize, title
        As for `plot`. A dict of colours goes by node number.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Surv(time, status) ~ sex", datasets.load("lung"))
    >>> ax = plot_survival(fit, names={"time": "Days"})
    >>> ax.get_legend_handles_labels()[1]
    ['Node 2', 'Node 3']
    >>> plt.close(ax.figure)
    """
    from .axes import Chart
    from .curves import draw_leaf_curves

    curves, naming = curves_of(fit, "plot_survival"), Naming(fit.description, names)
    confidence = None if confidence is None else read_confidence(confidence)
    chart = Chart(ax, _WIDTH, width, fontsize, title, palette)
    return draw_leaf_curves(fit, curves, chart, naming, confidence)
