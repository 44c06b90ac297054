"""The public charts about a tree: its errors, importance, leaves' variances and survival curves."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ...assessment.importance import importance
from ...base import rformat
from ...base.checks import one_of, whole_number
from ...engine.complexity import xval_thresholds
from ...ensemble.bag import Ensemble
from ...model.model_argument import read_model, read_tree
from ...model.pruning import best_row, require_xerror
from ...model.single_tree import Fit
from ...model.survival import CURVES_OF_A_BAG, curves_of, read_confidence
from .options import DisplayNames, Palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .figures import Chart

# In inches.
_WIDTH = 5.5
_SURVIVAL_WIDTH = 6

_MOST_MARKED_POINTS = 60
_IMPORTANCE_ROW_HEIGHT = 1.9  # in ems
_IMPORTANCE_TITLES = {
    "rpart": ["Importance", "(improvement by splits and surrogates)"],
    "breiman": ["Breiman's importance"],
    "permutation": ["Permutation importance", "(rise in out-of-bag loss)"],
}


def plotcp(
    fit: Fit,
    minline: bool = True,
    upper: Literal["size", "splits", "none"] = "size",
    *,
    ax: "Axes | None" = None,
    palette: Palette = None,
    width: float | None = None,
    fontsize: float | None = None,
    title: str | None = None,
) -> "Axes":
    """Chart the cross-validated error of each subtree.

    Parameters
    ----------
    fit : Rpart
    minline : bool
        Draw the line one standard error above the minimum, and ring the subtree that it picks.
    upper : {"size", "splits", "none"}
        What the top axis counts.
    ax : Axes, optional
    palette, width, fontsize, title
        As for `plot`.

    Returns
    -------
    Axes
    """
    from .figures import Chart, format_ticks

    fit = read_tree(fit, "plotcp")
    one_of("upper", upper, ("size", "splits", "none"))
    require_xerror(fit, "plotcp")
    table = fit.table
    least = best_row(fit, "min")
    chosen = best_row(fit, "1se")
    chart = Chart(ax, _WIDTH, width, fontsize, title, palette)
    em = chart.font.em
    _, colour = chart.theme.chart_colours()
    ax = chart.make_axes(0.5 * chart.width + 8 * em)
    x = np.arange(1, len(table["CP"]) + 1)
    _draw_xerror(ax, chart, x, fit)
    if minline:
        threshold = table["xerror"][least] + table["xstd"][least]
        ax.axhline(threshold, color=colour, linestyle="--", linewidth=1, label="minimum + 1 SE")
        ring: dict[str, Any] = {"color": colour, "markersize": 10, "markerfacecolor": "none"}
        ax.plot(x[chosen], table["xerror"][chosen], "o", label="smallest tree within it", **ring)
        chart.add_legend(ax)

    labels = _cp_labels(table["CP"])
    width_per_point = max(0.9 * (chart.width - 6 * em) / len(x), 0.01)
    points_per_label = int(np.ceil((chart.font.measure(labels).width + em) / width_per_point))
    labelled = slice(None, None, points_per_label)
    ax.set_xticks(x[labelled], labels[labelled])
    ax.set_xlabel("Complexity parameter (cp)")
    if upper != "none":
        counts = table["nsplit"] + 1 if upper == "size" else table["nsplit"]
        top = ax.secondary_xaxis("top")
        top.set_xticks(x[labelled], map(str, counts[labelled]))
        top.set_xlabel("Leaves" if upper == "size" else "Splits")
        top.spines[:].set(color=chart.theme.line, linewidth=0.6)
        format_ticks(top, chart.theme, em)
    return ax


def _cp_labels(cps: np.ndarray) -> list[str]:
    """Name each subtree by the geometric mean of its interval of cp, as R does."""
    means = xval_thresholds(cps)[1:].clip(0)
    for digits in (2, 3, 4):
        labels = [rformat.general(cp, digits) for cp in (np.inf, *means)]
        if len(set(labels)) == len(labels):
            break
    return labels


def _draw_xerror(ax: "Axes", chart: "Chart", x: np.ndarray, fit: Fit) -> None:
    """Draw each subtree's cross-validated error, with error bars or, for many, a band."""
    errors = fit.table["xerror"]
    spreads = np.nan_to_num(fit.table["xstd"], posinf=0)
    colour, _ = chart.theme.chart_colours()
    line: dict[str, Any] = {"color": colour, "linewidth": 1.3}
    if len(x) <= _MOST_MARKED_POINTS:
        ax.errorbar(x, errors, spreads, fmt="o-", markersize=3.5, elinewidth=0.8, capsize=2, **line)
    else:
        band = chart.theme.tint(colour, 0.25)
        ax.fill_between(x, errors - spreads, errors + spreads, color=band, linewidth=0)
        ax.plot(x, errors, **line)
    ax.set_ylabel(chart.wrap("Cross-validated relative error ± 1 SE", 0.5 * chart.width))


def rsq_rpart(
    fit: Fit, *, ax: "Axes | Sequence[Axes] | None" = None, plot: bool = True
) -> pd.DataFrame:
    """Plot R-squared against the number of splits, and the cross-validated error beside it.

    Parameters
    ----------
    fit : Rpart
        For methods other than anova, R-squared is the share of the root's risk that is removed.
    ax : pair of Axes, optional
    plot : bool
        Draw, as well as return the numbers.

    Returns
    -------
    DataFrame
        `nsplit`, `apparent`, and with cross-validation `cross-validated`, `xerror` and `xstd`.
    """
    fit = read_tree(fit, "rsq_rpart")
    table = fit.cptable
    result = pd.DataFrame({"nsplit": table["nsplit"], "apparent": 1 - table["rel error"]})
    if "xerror" in table:
        result["cross-validated"] = 1 - table["xerror"]
        result["xerror"] = table["xerror"]
        result["xstd"] = table["xstd"]
    if plot:
        _draw_rsq(fit, result, ax)
    return result


def _draw_rsq(fit: Fit, result: pd.DataFrame, given_axes: Any) -> None:
    """Draw R-squared and, if the fit was cross-validated and there is a second Axes, its error."""
    from .figures import Chart, new_figure

    is_cross_validated = "xerror" in result
    n_charts = 2 if is_cross_validated else 1
    if given_axes is None:
        figure = new_figure(figsize=(1 + 3.6 * n_charts, 3.2), layout="constrained")
        given_axes = figure.subplots(1, n_charts)
    charts = [Chart(ax, _WIDTH) for ax in np.ravel(given_axes)[:n_charts]]
    axes = [chart.make_axes(height=0) for chart in charts]

    main_colour, second_colour = charts[0].theme.chart_colours()
    lines = [("apparent", second_colour, "--")]
    if is_cross_validated:
        lines.append(("cross-validated", main_colour, "-"))
    marker = "o" if len(result) <= _MOST_MARKED_POINTS else ""
    for name, colour, dashes in lines:
        look: dict[str, Any] = {"color": colour, "markersize": 3.5, "label": name}
        axes[0].plot(result["nsplit"], result[name], dashes + marker, **look)
    axes[0].set_ylabel("R-squared")
    charts[0].add_legend(axes[0])
    if len(axes) == 2:
        _draw_xerror(axes[1], charts[1], fit.table["nsplit"], fit)
    for ax in axes:
        ax.set_xlabel("Splits")
        ax.locator_params(axis="x", integer=True)


def meanvar(fit: Fit, *, ax: "Axes | None" = None, plot: bool = True) -> pd.DataFrame:
    """Plot each leaf's variance against its mean, to show if the response needs transforming.

    Parameters
    ----------
    fit : Rpart
        Its labels must not be classes.
    ax : Axes, optional
    plot : bool
        Draw, as well as return the numbers.

    Returns
    -------
    DataFrame
        As in R: `x` is the mean, `y` the deviance per row, and `label` the node's number.
    """
    fit = read_tree(fit, "meanvar")
    if fit.ylevels is not None:
        raise ValueError(
            f"meanvar needs a regression tree; got method {fit.description.method_name!r}"
        )
    is_leaf = ~fit.tree.is_split
    leaves = fit.frame[is_leaf]
    result = pd.DataFrame(
        {"x": fit.tree.labels[is_leaf, 0], "y": leaves["dev"] / leaves["n"], "label": leaves.index}
    )
    if plot:
        _draw_meanvar(result, ax)
    return result


def _draw_meanvar(result: pd.DataFrame, ax: "Axes | None") -> None:
    from .figures import Chart

    chart = Chart(ax, _WIDTH)
    colour, _ = chart.theme.chart_colours()
    ax = chart.make_axes(0.68 * chart.width)
    ax.scatter(result["x"], result["y"], s=16, color=colour)
    if len(result) <= _MOST_MARKED_POINTS:
        look: dict[str, Any] = {"size": chart.font.em, "color": chart.theme.faint_text}
        for x, y, number in result.itertuples(index=False):
            ax.annotate(str(number), (x, y), (4, 3), textcoords="offset points", **look)
    ax.set(xlabel="Mean of each leaf, by its number", ylabel="Deviance per row")
    ax.margins(0.1)


def plot_importance(
    fit: Fit | Ensemble,
    kind: Literal["rpart", "breiman", "permutation"] | None = None,
    top: int = 20,
    *,
    ax: "Axes | None" = None,
    names: Mapping[str, str] | None = None,
    palette: Palette = None,
    width: float | None = None,
    fontsize: float | None = None,
    title: str | None = None,
) -> "Axes":
    """Draw the importance of the predictors as bars.

    For a bag, a bar is the mean over the trees, and a line spans the middle half of them.

    Parameters
    ----------
    fit : Rpart or Bag
    kind : {"rpart", "breiman", "permutation"}, optional
        As for `importance`.
    top : int
        The most predictors to show.
    ax : Axes, optional
    names, palette, width, fontsize, title
        As for `plot`.

    Returns
    -------
    Axes
    """
    from .figures import Chart
    from .typesetting import LITERAL_TEXT

    fit = read_model(fit, "plot_importance")
    chart = Chart(ax, _WIDTH, width, fontsize, title, palette)
    theme = chart.theme
    font = chart.font
    em = font.em
    display_names = DisplayNames(fit.description, names)
    scores = importance(fit, kind)
    shown = scores.head(whole_number("top", top, 1))

    var_of = {name: var for var, name in enumerate(fit.description.encoder.names)}
    predictors = [display_names.predictor(var_of[name]) for name in shown.index]
    labels = [font.wrap([predictor], 0.36 * chart.width) for predictor in predictors]
    labels_width = max((label.width for label in labels), default=0)
    bars_width = chart.width - labels_width - 2 * em
    sentences = _explain_importance(fit, kind, top, len(scores))
    x_title = "\n".join(font.wrap(phrases, bars_width).text for phrases in sentences)

    # The y axis is in ems. A name of several lines takes a taller row.
    rows = np.array([max(_IMPORTANCE_ROW_HEIGHT, label.height / em + 0.5) for label in labels])
    middles = rows.cumsum() - rows / 2
    bars_height = max(rows.sum(), 2 * _IMPORTANCE_ROW_HEIGHT)
    height = (bars_height + 5 + 1.3 * x_title.count("\n")) * em
    colour, _ = theme.chart_colours()
    ax = chart.make_axes(height, grid="x", y_labels_width=labels_width)
    thickness = 0.68 * _IMPORTANCE_ROW_HEIGHT
    ax.barh(middles, shown, color=theme.tint(colour, 0.55), height=thickness, linewidth=0)
    if isinstance(fit, Ensemble) and len(shown):
        by_tree = fit.importance_by_tree(kind, top)  # type: ignore[arg-type]
        first, third = np.quantile(by_tree, [0.25, 0.75], axis=0)
        ax.hlines(middles, first, third, color=[theme.text], linewidth=1.1)

    ax.spines["left"].set_visible(False)
    ax.axvline(0, color=theme.line, linewidth=0.6, clip_on=False)
    ax.set_yticks(middles, [label.text for label in labels], color=theme.text, **LITERAL_TEXT)
    ax.tick_params(axis="y", length=0, pad=0.5 * em)
    ax.locator_params(axis="x", nbins=max(2, min(6, int(bars_width / (4.5 * em)))))
    ax.set(ylim=(bars_height, 0), xlabel=x_title)
    if not shown.any():
        ax.set_xlim(0, 1)
    return ax


def _explain_importance(
    fit: Fit | Ensemble, kind: str | None, top: int, n_predictors: int
) -> list[list[str]]:
    """Return the lines beneath a chart of importance, each as phrases that may wrap."""
    if isinstance(fit, Ensemble):
        lines = [
            _IMPORTANCE_TITLES[kind or fit.default_importance],
            ["Bar: mean over the trees.", "Line: their middle half."],
        ]
    else:
        lines = [_IMPORTANCE_TITLES[kind or "rpart"]]
    if n_predictors > top:
        lines.append([f"The largest {top} of {n_predictors} are shown."])
    return lines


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
    from .figures import Chart
    from .survival_curves import draw_leaf_curves

    fit = read_tree(fit, "plot_survival", CURVES_OF_A_BAG)
    curves = curves_of(fit, "plot_survival")
    display_names = DisplayNames(fit.description, names)
    if confidence is not None:
        confidence = read_confidence(confidence)
    chart = Chart(ax, _SURVIVAL_WIDTH, width, fontsize, title, palette)
    return draw_leaf_curves(fit, curves, chart, display_names, confidence)
