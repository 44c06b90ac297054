"""Charts about a tree. matplotlib is imported only when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ...assessment.importance import importance
from ...base import rformat
from ...base.checks import one_of, whole_number
from ...ensemble.bag import Ensemble
from ...model.pruning import best_row
from ...model.single_tree import Fit
from .naming import Naming
from .options import Palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .axes import Chart

_WIDTH, _ASPECT = 5.5, 0.68  # in inches; and height over width
_MOST_MARKED = 60
_ROW = 1.9  # of a bar, in ems
_MEASURES = {
    "rpart": ["Importance", "(improvement by splits and surrogates)"],
    "breiman": ["Breiman's importance"],
    "permutation": ["Permutation importance", "(rise in out-of-bag loss)"],
}


def _chart(ax: "Axes | None", *look: Any) -> "Chart":
    from .axes import Chart

    return Chart(ax, _WIDTH, *look)


def _draw_xerror(ax: "Axes", chart: "Chart", places: np.ndarray, fit: Fit) -> None:
    errors, spreads = fit.table["xerror"], np.nan_to_num(fit.table["xstd"], posinf=0)
    colour = chart.theme.accents()[0]
    line: dict[str, Any] = {"color": colour, "linewidth": 1.3}
    if len(places) <= _MOST_MARKED:
        ax.errorbar(places, errors, spreads, fmt="o-", ms=3.5, elinewidth=0.8, capsize=2, **line)
    else:
        band = chart.theme.tint(colour, 0.25)
        ax.fill_between(places, errors - spreads, errors + spreads, color=band, linewidth=0)
        ax.plot(places, errors, **line)
    ax.set_ylabel(chart.wrap("Cross-validated relative error ± 1 SE", 0.5 * chart.width))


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
    from .axes import dress_ticks

    one_of("upper", upper, ("size", "splits", "none"))
    least, chosen, table = best_row(fit, "min"), best_row(fit, "1se"), fit.table
    chart, places = _chart(ax, width, fontsize, title, palette), np.arange(1, len(table["CP"]) + 1)
    em, colour = chart.ruler.em, chart.theme.accents()[1]
    ax = chart.open(0.5 * chart.width + 8 * em)
    _draw_xerror(ax, chart, places, fit)
    if minline:
        bar = table["xerror"][least] + table["xstd"][least]
        ax.axhline(bar, color=colour, linestyle="--", linewidth=1, label="minimum + 1 SE")
        ring: dict[str, Any] = {"ms": 10, "mfc": "none", "label": "smallest tree within it"}
        ax.plot(places[chosen], table["xerror"][chosen], "o", color=colour, **ring)
        chart.add_legend(ax)
    # As in R, a subtree is named by the geometric mean of its interval of cp.
    means = np.sqrt(np.maximum(table["CP"][1:] * table["CP"][:-1], 0))
    for digits in (2, 3, 4):
        labels = [rformat.general(cp, digits) for cp in (np.inf, *means)]
        if len(set(labels)) == len(labels):
            break
    pitch = 0.9 * (chart.width - 6 * em) / len(places)
    ticks = slice(
        None, None, int(np.ceil((chart.ruler.block(labels).width + em) / max(pitch, 0.01)))
    )
    ax.set_xticks(places[ticks], labels[ticks])
    ax.set_xlabel("Complexity parameter (cp)")
    if upper != "none":
        top = ax.secondary_xaxis("top")
        top.set_xticks(places[ticks], map(str, table["nsplit"][ticks] + (upper == "size")))
        top.set_xlabel("Leaves" if upper == "size" else "Splits")
        top.spines[:].set(color=chart.theme.line, linewidth=0.6)
        dress_ticks(top, chart.theme, em)
    return ax


def rsq_rpart(
    fit: Fit, *, ax: "Axes | Sequence[Axes] | None" = None, plot: bool = True
) -> pd.DataFrame:
    """R-squared against the number of splits, and the cross-validated error beside it.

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
    table = fit.cptable
    result = pd.DataFrame({"nsplit": table["nsplit"], "apparent": 1 - table["rel error"]})
    if "xerror" in table:
        result = result.assign(
            **{"cross-validated": 1 - table["xerror"]}, xerror=table["xerror"], xstd=table["xstd"]
        )
    if plot:
        _draw_rsq(fit, result, ax)
    return result


def _draw_rsq(fit: Fit, result: pd.DataFrame, given: Any) -> None:
    from .figures import new_figure

    count = 1 + ("xerror" in result)
    if given is None:
        given = new_figure(figsize=(1 + 3.6 * count, 3.2), layout="constrained").subplots(1, count)
    charts = [_chart(each) for each in np.ravel(given)[:count]]
    axes = [chart.open(0) for chart in charts]
    marker = "o" if len(result) <= _MOST_MARKED else ""
    colours = charts[0].theme.accents()[::-1]
    for name, colour, line in zip(result.columns[1:3], colours, ("--", "-")):
        axes[0].plot(result["nsplit"], result[name], line + marker, c=colour, ms=3.5, label=name)
    axes[0].set_ylabel("R-squared")
    charts[0].add_legend(axes[0])
    if len(axes) == 2:
        _draw_xerror(axes[1], charts[1], fit.table["nsplit"], fit)
    for ax in axes:
        ax.set_xlabel("Splits")
        ax.locator_params(axis="x", integer=True)


def meanvar(fit: Fit, *, ax: "Axes | None" = None, plot: bool = True) -> pd.DataFrame:
    """Each leaf's mean against its variance, to show whether the response wants transforming.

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
        chart = _chart(ax)
        ax = chart.open(_ASPECT * chart.width)
        ax.scatter(result["x"], result["y"], s=16, color=chart.theme.accents()[0])
        style: dict[str, Any] = {"size": chart.ruler.em, "color": chart.theme.faint_ink}
        for x, y, label in result.itertuples(index=False) if len(result) <= _MOST_MARKED else ():
            ax.annotate(str(label), (x, y), (4, 3), textcoords="offset points", **style)
        ax.set(xlabel="Mean of each leaf, by its number", ylabel="Deviance per row")
        ax.margins(0.1)
    return result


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
    from .ruler import AS_TYPED

    chart, naming = _chart(ax, width, fontsize, title, palette), Naming(fit.description, names)
    scores = importance(fit, kind)
    shown, em = scores.head(whole_number("top", top, 1)), chart.ruler.em
    places = {name: var for var, name in enumerate(fit.description.encoder.names)}
    labels = [
        chart.ruler.wrap([naming.predictor(places[name])], 0.36 * chart.width)
        for name in shown.index
    ]
    notes = [_MEASURES[kind or (fit.default_importance if isinstance(fit, Ensemble) else "rpart")]]
    if isinstance(fit, Ensemble):
        notes.append(["Bar: mean over the trees.", "Line: their middle half."])
    if len(scores) > top:
        notes.append([f"The largest {top} of {len(scores)} are shown."])
    widest = max((label.width for label in labels), default=0)
    room = chart.width - widest - 2 * em
    note = "\n".join(chart.ruler.wrap(each, room).text for each in notes)
    # A name of several lines takes a taller row.
    rows = np.array([max(_ROW, label.height / em + 0.5) for label in labels])
    middles, total = rows.cumsum() - rows / 2, max(rows.sum(), 2 * _ROW)
    colour = chart.theme.accents()[0]
    ax = chart.open((total + 5 + 1.3 * note.count("\n")) * em, grid="x", labels=widest)
    ax.barh(middles, shown, color=chart.theme.tint(colour, 0.55), height=0.68 * _ROW, linewidth=0)
    if isinstance(fit, Ensemble) and len(shown):
        by_tree = fit.importance_by_tree(kind, top)  # type: ignore[arg-type]
        first, third = np.quantile(by_tree, [0.25, 0.75], axis=0)
        ax.hlines(middles, first, third, color=[chart.theme.ink], linewidth=1.1)
    ax.spines["left"].set_visible(False)
    ax.axvline(0, color=chart.theme.line, linewidth=0.6, clip_on=False)
    ax.set_yticks(middles, [label.text for label in labels], color=chart.theme.ink, **AS_TYPED)
    ax.tick_params(axis="y", length=0, pad=0.5 * em)
    ax.locator_params(axis="x", nbins=max(2, min(6, int(room / (4.5 * em)))))
    ax.set(ylim=(total, 0), xlabel=note)
    if not shown.any():
        ax.set_xlim(0, 1)
    return ax
