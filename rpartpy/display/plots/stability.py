"""`stability`: how a tree varies from one sample of its rows to the next, in tables and a chart."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ...assessment.resampling import regrow_on_samples, tabulate_cuts, tabulate_predictors
from ...base.checks import one_of, whole_number
from ...base.types import Data, Seed
from ...columns.variables import Variable
from ...fit.arguments import read_generator
from ...formula.names import callers_namespace
from ...model.description import level_name
from ...model.model_argument import read_tree
from ...model.single_tree import Fit
from ...model.training_data import training_rows
from ..text.formatting import shorten, write_time
from .options import DisplayNames, Palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .figures import Chart

_MOST_TREES = 10**6
_WIDTH = 6.5  # in inches
_MOST_PANELS = 6
_MOST_BARS = 25
_MOST_LEVELS = 10
_LONGEST_LEVEL = 14

# In ems.
_ROW_HEIGHT = 1.9
_PANEL_HEIGHT = 12
_LEAST_PANEL_WIDTH = 15


def stability(
    fit: Fit,
    times: int = 200,
    *,
    prune: Literal["1se", "min"] | None = None,
    data: Data | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **arguments: Any,
) -> "Stability":
    """Repeat a fit on samples of its rows, and report which predictors and cuts recur.

    Each sample has 63% of the rows, or of the fit's `groups`, drawn without replacement. Its tree
    has the fit's method and settings. As in `xpred`, the formula's terms and the method's `init`
    are those of the fit, so that all the cuts are on one scale.

    Parameters
    ----------
    fit : Rpart
        From `rpart` or `ctree`.
    times : int
        The number of samples.
    prune : {"1se", "min"}, optional
        Prune each tree, by a cross-validation within its own sample. Otherwise, if `fit` has been
        pruned, each is pruned at the same `cp`. Snipping is not repeated.
    data, **arguments
        As for `residuals`.
    random_state : int, Generator or None
        Seeds the samples.
    n_jobs, progress
        As for `rpart`.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from rpartpy import ctree, datasets
    >>> stability(ctree("Kyphosis ~ .", datasets.load("kyphosis"))).predictors
    ... # doctest: +NORMALIZE_WHITESPACE
                used   root  in_fit
    predictor
    Start      0.805  0.785    True
    Number     0.160  0.160   False
    Age        0.005  0.000   False
    """
    fit = read_tree(fit, "stability")
    times = whole_number("times", times, 1, _MOST_TREES)
    if prune is not None:
        one_of("prune", prune, ("1se", "min"))
    seeds = read_generator(random_state).integers(2**63, size=times)
    training = training_rows(fit, "stability", data, callers_namespace(), **arguments)
    trees = regrow_on_samples(fit, training, prune, seeds, n_jobs, progress)
    cuts = tabulate_cuts(fit.description, trees)
    n_leaves = [len(tree.nodes) // 2 + 1 for tree in trees]
    leaves = pd.Series(n_leaves, pd.RangeIndex(times, name="tree"), name="leaves")
    return Stability(fit, tabulate_predictors(fit, cuts, times), cuts, leaves)


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The trees that `stability` grew, in summary.

    Attributes
    ----------
    fit : Rpart
        The fit that was repeated.
    predictors : DataFrame
        A row for each, the most used first: `used`, the share of trees that split on it; `root`,
        the share that open with it; and `in_fit`, whether the fit itself splits on it.
    cuts : DataFrame
        A row for each split of each tree: `tree`, from 0; `predictor`; `depth`; and `cut`. That of
        an ordered factor lies between two ranks, counted from 1. Any other factor has no `cut`, but
        the levels that go `left`.
    leaves : Series
        Each tree's number of leaves.
    """

    fit: Fit
    predictors: pd.DataFrame
    cuts: pd.DataFrame
    leaves: pd.Series

    def __repr__(self) -> str:
        low, median, high = np.quantile(self.leaves, [0.05, 0.5, 0.95], method="nearest")
        lines = [
            f"Stability of {len(self.leaves)} trees, each grown on a sample of 63%",
            f"Leaves: {len(self.fit.tree.nodes) // 2 + 1} in the fit; median {median}, and "
            f"{low} to {high} in nine samples of ten",
        ]
        if len(self._in_use):
            lines += ["", self._in_use.to_string(float_format="{:.2f}".format, max_rows=30)]
        return "\n".join(lines)

    @property
    def _in_use(self) -> pd.DataFrame:
        """The rows of `predictors` that some tree splits on."""
        return self.predictors[(self.predictors["used"] > 0) | self.predictors["in_fit"]]

    def plot(
        self,
        top: int = 12,
        *,
        names: Mapping[str, str] | None = None,
        palette: Palette = None,
        width: float | None = None,
        fontsize: float | None = None,
        title: str | None = None,
    ) -> "Figure":
        """Draw how often each predictor is used and, for the six most used, where it is cut.

        Parameters
        ----------
        top : int
            The most predictors to show.
        names, palette, width, fontsize, title
            As for `plot`.

        Returns
        -------
        Figure
        """
        from .figures import Chart, Title, new_figure

        chart = Chart(None, _WIDTH, width, fontsize, title, palette)
        em = chart.font.em
        description = self.fit.description
        display_names = DisplayNames(description, names)
        top = whole_number("top", top, 1)
        shown = (self._in_use if len(self._in_use) else self.predictors).head(top)
        places = [description.encoder.names.index(name) for name in shown.index]
        labels = [display_names.predictor(var) for var in places]

        n_panels = min(int(np.count_nonzero(shown["used"])), _MOST_PANELS)
        n_columns = max(1, min(n_panels, 3, int(chart.width / (_LEAST_PANEL_WIDTH * em))))
        n_rows = math.ceil(n_panels / n_columns)
        heading = Title.wrapped(title, em, 0.6 * chart.width)
        wrapped = [chart.wrap(label, 0.36 * chart.width) for label in labels]
        row_height = max(_ROW_HEIGHT, *(1.3 * len(label.splitlines()) for label in wrapped))
        heights = [(row_height * len(shown) + 6) * em + heading.height]
        if n_panels:
            heights.append((_PANEL_HEIGHT * n_rows + 3) * em)
        figure = new_figure(figsize=(chart.width / 72, sum(heights) / 72), layout="constrained")
        parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]

        shares_axes = parts[0].add_subplot()
        _draw_shares(shares_axes, chart, shown, wrapped)
        if heading.text:
            heading.draw(shares_axes, chart.theme)
        own_cuts = tabulate_cuts(description, [self.fit.tree])
        for panel, name in enumerate(shown.index[:n_panels]):
            ax = parts[1].add_subplot(n_rows, n_columns, panel + 1)
            variable = description.encoder.variables[places[panel]]
            cuts = self.cuts[self.cuts["predictor"] == name]
            _draw_spread(ax, chart, variable, cuts, own_cuts[own_cuts["predictor"] == name])
            ax.set_xlabel(chart.wrap(labels[panel], 0.75 * chart.width / n_columns))
        if n_panels:
            note = "Bars: the samples' splits, at any depth. Dashed lines or dots: the fit's own."
            parts[1].supxlabel(chart.wrap(note, chart.width), size=em, color=chart.theme.faint_text)
        return figure


def _draw_shares(ax: "Axes", chart: "Chart", predictors: pd.DataFrame, labels: list[str]) -> None:
    """Draw a bar of `used` for each predictor, with `root` within it. The fit's own are in bold."""
    from matplotlib.ticker import PercentFormatter

    from .figures import format_axes
    from .typesetting import LITERAL_TEXT

    theme = chart.theme
    colour, _ = theme.chart_colours()
    format_axes(ax, theme, chart.font.em, grid="x")
    rows = np.arange(len(predictors))
    look: dict[str, Any] = {"height": 0.68, "linewidth": 0}
    ax.barh(rows, predictors["used"], color=theme.tint(colour, 0.4), label="anywhere", **look)
    ax.barh(rows, predictors["root"], color=colour, label="at the root", **look)
    ax.set_yticks(rows, labels, color=theme.text, **LITERAL_TEXT)
    for text, is_in_fit in zip(ax.get_yticklabels(), predictors["in_fit"]):
        text.set_fontweight("bold" if is_in_fit else "normal")
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    x_title = "Trees that split on it (bold: the fit does too)"
    ax.set(xlim=(0, 1), ylim=(len(rows) + 0.6, -0.6), xlabel=chart.wrap(x_title, 0.6 * chart.width))
    colours = [theme.text] * 2  # Matplotlib would take a bare array for a colour for each label.
    ax.legend(frameon=False, fontsize=chart.font.em, labelcolor=colours, ncols=2, loc="lower right")


def _draw_spread(
    ax: "Axes", chart: "Chart", variable: Variable, cuts: pd.DataFrame, own: pd.DataFrame
) -> None:
    """Draw one predictor's rows of `cuts`, beside those of the fit's `own` tree."""
    from .figures import format_axes

    format_axes(ax, chart.theme, chart.font.em)
    if variable.kind == "factor":
        _draw_levels(ax, chart, variable, cuts["left"], own["left"])
    else:
        _draw_cuts(ax, chart, variable, cuts["cut"].to_numpy(), own["cut"].to_numpy())


def _draw_cuts(
    ax: "Axes", chart: "Chart", variable: Variable, cuts: np.ndarray, own: np.ndarray
) -> None:
    """Draw a histogram of the cuts of a number, a time or an ordered factor."""
    from matplotlib.ticker import MaxNLocator

    colour, contrast = chart.theme.chart_colours()
    cuts = cuts[np.isfinite(cuts)]
    counts, edges = np.histogram(cuts, _bar_edges(cuts))
    middles = (edges[:-1] + edges[1:]) / 2
    ax.bar(middles, counts, 0.9 * np.diff(edges), color=chart.theme.tint(colour, 0.55), linewidth=0)
    for cut in own[np.isfinite(own)]:
        ax.axvline(cut, color=contrast, linestyle="--", linewidth=1.2)
    ax.set_ylabel("Splits")
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.locator_params(axis="x", nbins=4)
    if variable.kind == "ordered":
        step = math.ceil(len(variable.levels) / _MOST_LEVELS)
        ranks = np.arange(1, len(variable.levels) + 1, step)
        _write_ticks(ax, ranks, [level_name(level) for level in variable.levels[::step]])
    elif variable.kind in ("date", "duration"):
        marked = np.unique(np.quantile(cuts, [0.1, 0.9], method="nearest"))
        _write_ticks(ax, marked, [write_time(variable, cut) for cut in marked])


def _bar_edges(cuts: np.ndarray) -> np.ndarray:
    """Return the edges of equal bars. Where cuts are few and evenly spaced, each has its own."""
    distinct = np.unique(cuts)
    if len(distinct) < 2:
        return np.histogram_bin_edges(cuts, _MOST_BARS)
    span = distinct[-1] - distinct[0]
    n_steps = round(min(span / np.diff(distinct).min(), _MOST_BARS))
    half = span / n_steps / 2
    return np.linspace(distinct[0] - half, distinct[-1] + half, n_steps + 2)


def _draw_levels(
    ax: "Axes", chart: "Chart", variable: Variable, lefts: pd.Series, own: pd.Series
) -> None:
    """Draw the share of a factor's splits that send each of its first levels left."""
    from matplotlib.ticker import PercentFormatter

    colour, contrast = chart.theme.chart_colours()
    levels = variable.levels[:_MOST_LEVELS]
    places = np.arange(len(levels))

    def shares_left(splits: pd.Series) -> np.ndarray:
        return np.mean([[level in left for level in levels] for left in splits], axis=0)

    ax.bar(places, shares_left(lefts), color=chart.theme.tint(colour, 0.55), linewidth=0)
    if len(own):
        ax.scatter(places, shares_left(own), s=16, color=contrast, clip_on=False, zorder=3)
    y_title = "Sent left"
    if len(levels) < len(variable.levels):
        y_title += f"\n({len(levels)} of {len(variable.levels)} levels)"
    ax.set(ylim=(0, 1), ylabel=y_title, yticks=[0, 0.5, 1])
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _write_ticks(ax, places, [level_name(level) for level in levels])


def _write_ticks(ax: "Axes", places: np.ndarray, texts: list[str]) -> None:
    """Name some places on the x axis, on a slant unless the names are brief."""
    from .typesetting import LITERAL_TEXT

    texts = [shorten(text, _LONGEST_LEVEL) for text in texts]
    look = dict(LITERAL_TEXT)
    if len(texts) * max(map(len, texts)) > _LONGEST_LEVEL:
        look |= {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        ax.tick_params(axis="x", pad=5)  # Otherwise the first can touch the y axis's 0.
    ax.set_xticks(places, texts, **look)
