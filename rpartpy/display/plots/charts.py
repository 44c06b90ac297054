"""Charts about a tree. matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...assessment.importance import importance
from ...base import rformat
from ...base.checks import one_of, whole_number
from ...model.fit import Fit
from ...model.pruning import best_row
from .captions import shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE, _GOLD, _ROSE = "#004488", "#ddaa33", "#bb5566"
_MOST_TICKS, _MOST_MARKED = 10, 60


def _axes(ax: Any, columns: int = 1, height: float = 3.8) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(
            1, columns, figsize=(1.5 + 4.2 * columns, height), layout="constrained"
        )
    for each in np.ravel(ax):
        each.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_xerror(ax: "Axes", places: np.ndarray, fit: Fit) -> None:
    errors, spreads = fit.table["xerror"], np.nan_to_num(fit.table["xstd"], posinf=0)
    if len(places) <= _MOST_MARKED:
        ax.errorbar(
            places, errors, spreads, fmt="o-", color=_BLUE, markersize=4, elinewidth=1, capsize=2
        )
    else:
        ax.fill_between(places, errors - spreads, errors + spreads, color="#c9d8e8", linewidth=0)
        ax.plot(places, errors, color=_BLUE)
    ax.set_ylabel("Cross-validated relative error")


def plotcp(
    fit: Fit, minline: bool = True, upper: str = "size", *, ax: "Axes | None" = None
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

    Returns
    -------
    Axes
    """
    one_of("upper", upper, ("size", "splits", "none"))
    least, chosen, table = best_row(fit, "min"), best_row(fit, "1se"), fit.table
    ax, places = _axes(ax), np.arange(1, len(table["CP"]) + 1)
    _draw_xerror(ax, places, fit)
    if minline:
        bar = table["xerror"][least] + table["xstd"][least]
        ax.axhline(bar, color=_ROSE, linestyle="--", linewidth=1, label="minimum + 1 SE")
        ring = {"markersize": 11, "markerfacecolor": "none", "label": "smallest tree within it"}
        ax.plot(places[chosen], table["xerror"][chosen], "o", color=_ROSE, **ring)
        ax.legend(frameon=False)
    # As in R, a subtree is named by the geometric mean of its interval of cp.
    cps = np.append(np.inf, np.sqrt(np.maximum(table["CP"][1:] * table["CP"][:-1], 0)))
    ticks = slice(None, None, -(-len(places) // _MOST_TICKS))
    ax.set_xticks(places[ticks], [rformat.general(cp, 2) for cp in cps[ticks]], fontsize="small")
    ax.set_xlabel("cp")
    if upper != "none":
        top = ax.secondary_xaxis("top")
        top.set_xticks(
            places[ticks], map(str, table["nsplit"][ticks] + (upper == "size")), fontsize="small"
        )
        top.set_xlabel("Leaves" if upper == "size" else "Splits")
    return ax


def rsq_rpart(fit: Fit, *, ax: Any = None, plot: bool = True) -> pd.DataFrame:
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
        panels = np.ravel(_axes(ax, 1 + ("xerror" in table)))
        marker = "o" if len(table) <= _MOST_MARKED else ""
        for name, colour, line in zip(result.columns[1:3], (_GOLD, _BLUE), ("--", "-")):
            panels[0].plot(
                table["nsplit"], result[name], line + marker, color=colour, markersize=4, label=name
            )
        panels[0].set_ylabel("R-squared")
        panels[0].legend(frameon=False)
        for panel in panels[1:2] if "xerror" in table else ():
            _draw_xerror(panel, fit.table["nsplit"], fit)
        for panel in panels:
            panel.set_xlabel("Splits")
            panel.locator_params(axis="x", integer=True)
    return result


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
    leaves = fit.frame[~fit.tree.is_split]
    result = pd.DataFrame(
        {"x": leaves["yval"], "y": leaves["dev"] / leaves["n"], "label": leaves.index}
    )
    if plot:
        ax = _axes(ax)
        ax.scatter(result["x"], result["y"], s=16, color=_BLUE)
        for x, y, label in result.itertuples(index=False) if len(result) <= _MOST_MARKED else ():
            ax.annotate(str(label), (x, y), (4, 3), textcoords="offset points", fontsize="small")
        ax.set(xlabel="Mean", ylabel="Deviance per row")
        ax.margins(0.1)
    return result


def plot_importance(
    fit: Any, kind: str = "rpart", top: int = 20, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw the importance of the predictors as bars.

    Parameters
    ----------
    fit : Rpart or Bag
    kind : {"rpart", "breiman"}
        As for `importance`.
    top : int
        The most predictors to show.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    scores = importance(fit, kind)
    shown = scores.head(whole_number("top", top, 1))
    ax = _axes(ax, height=1 + 0.26 * max(len(shown), 2))
    ax.barh(range(len(shown)), shown, color=_BLUE, height=0.7)
    ax.set_yticks(
        range(len(shown)),
        [shorten(name, 36) for name in shown.index],
        parse_math=False,
        usetex=False,
    )
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("Importance" + f" (the largest {top} of {len(scores)})" * (len(scores) > top))
    return ax
