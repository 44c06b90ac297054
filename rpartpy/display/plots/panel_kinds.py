"""The kinds of panel: class shares, a box plot, a survival curve, or one that a method draws."""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...base import rformat
from ...engine.routing import route
from ...fit.inputs import TrainingRows
from ...methods.binding import plain_labels
from ...model.single_tree import Fit
from ...model.survival import curves_of
from ...model.training_data import training_rows
from .captions import class_names, percent
from .curves import draw_curve, shade_limits, time_axis, time_limits, time_ticks
from .keys import class_fills
from .naming import Naming
from .options import Rows
from .panels import Panels, Ticks
from .placement import GAP, PanelRoom
from .ruler import AS_TYPED, Ruler
from .theme import Fill, Theme

_VERB = 'leaves="panel"'


class SharePanels(Panels):
    note, y_title = "Panels: each class's probability.", "Probability"

    def __init__(self, fit: Fit, theme: Theme) -> None:
        super().__init__(fit, theme)
        shares = fit.description.shares(fit.tree.labels)
        if shares is None:
            raise ValueError(f"{_VERB} needs class probabilities, which this tree's labels lack")
        self.shares, self.fills = shares, class_fills(fit, theme)

    def x_ticks(self, ruler: Ruler, width: float) -> Ticks:
        """Names that would run together are left to the key."""
        names = class_names(self.fit)
        return dict(enumerate(names)) if _each_fits(names, ruler, width) else {}

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, ruler: Ruler, room: PanelRoom) -> None:
        shares, places = self.shares[node], range(len(self.fills))
        bars = ax.bar(places, shares, 0.78, color=[each.colour for each in self.fills], linewidth=0)
        for bar, each in zip(bars, self.fills):
            bar.set(hatch=each.hatch, edgecolor=self.theme.hatching(each))
        ax.set(xlim=(-0.5, len(places) - 0.5), ylim=(0, 1))
        # With two classes, the leaf's box already has both.
        if len(places) > 2 and _each_fits(["99%"] * len(places), ruler, room.width):
            labels = [percent(share) if 0 < share < 0.995 else "" for share in shares]
            ax.bar_label(bars, labels, size=ruler.em, color=self.theme.faint_ink, **AS_TYPED)
            ax.set_ylim(0, room.height / (room.height - ruler.line))
            ax.spines[["left", "right"]].set_bounds(0, 1)


def _each_fits(labels: Sequence[str], ruler: Ruler, width: float) -> bool:
    return ruler.block(labels).width <= width / len(labels)


class BoxPanels(Panels):
    has_x_ticks = False

    def __init__(self, fit: Fit, theme: Theme, training: TrainingRows, response: str) -> None:
        super().__init__(fit, theme)
        y, self.y_title = np.asarray(training.bound.y, np.float64), response
        if y.ndim == 2 and fit.description.style.is_ratio and y.shape[1] == 2:
            y, self.y_title = y[:, 1] / y[:, 0], "Events per unit of exposure"
        self.values, self.weights = y.reshape(len(y), -1)[:, 0], training.bound.weights
        self.rows_in = _row_finder(fit, training)
        self.note = (
            f"Panels: {self.y_title} (median, quartiles, whiskers within 1.5 IQR, outliers)."
        )
        counted = self.values[(self.weights > 0) & np.isfinite(self.values)]
        margin = 0.05 * (np.ptp(counted) or abs(counted[0]) or 1)
        self.limits = counted.min() - margin, counted.max() + margin
        ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*self.limits)
        ticks = [each for each in ticks if self.limits[0] <= each <= self.limits[1]]
        self.y_ticks = {each: rformat.readable(each, 14) for each in ticks}

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, ruler: Ruler, room: PanelRoom) -> None:
        rows = self.rows_in(node)
        rows = rows[(self.weights[rows] > 0) & np.isfinite(self.values[rows])]
        line = {"color": self.theme.faint_ink, "linewidth": 0.7}
        if len(rows):
            ax.bxp(
                [box_statistics(self.values[rows], self.weights[rows])],
                [0],
                widths=0.5,
                patch_artist=True,
                manage_ticks=False,
                boxprops={
                    "facecolor": self.theme.tint(fill.colour, 0.6),
                    "edgecolor": self.theme.faint_ink,
                    "linewidth": 0.7,
                },
                medianprops={"color": self.theme.ink, "linewidth": 1.3, "solid_capstyle": "butt"},
                whiskerprops=line,
                capprops=line,
                flierprops={
                    "markersize": 2,
                    "markeredgecolor": line["color"],
                    "markeredgewidth": 0.5,
                },
            )
        ax.set(xlim=(-0.5, 0.5), ylim=self.limits)


def box_statistics(values: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Tukey's box, with weighted quartiles. One that falls between two values is their mean."""
    order = np.argsort(values)
    values, reached = values[order], weights[order].cumsum() / weights.sum()
    shares = np.array([0.25, 0.5, 0.75])
    below, above = (values[reached.searchsorted(shares + nudge)] for nudge in (-1e-12, 1e-12))
    first, median, third = (below + above) / 2
    is_near = abs(values - (first + third) / 2) <= 2 * (third - first)
    whiskers = {
        "whislo": values[is_near].min(initial=first),
        "whishi": values[is_near].max(initial=third),
    }
    return {
        "q1": first,
        "med": median,
        "q3": third,
        "fliers": np.unique(values[~is_near]),
        **whiskers,
    }


class CurvePanels(Panels):
    y_title = "Survival"

    def __init__(self, fit: Fit, theme: Theme, naming: Naming) -> None:
        super().__init__(fit, theme)
        self.curves = curves_of(fit, _VERB)
        self.x_title, self.labels = time_axis(fit, self.curves, naming)
        self.note = f"Panels: Kaplan-Meier survival against {self.x_title}, with 95% limits."

    def x_ticks(self, ruler: Ruler, width: float) -> Ticks:
        """Those whose labels clear one another, and the next chart's first."""
        labels, (start, end) = self.labels, time_limits(self.curves)
        chosen = time_ticks(self.curves, width, ruler.block(labels).width + 0.5 * ruler.em)
        last = width + GAP * ruler.em - ruler.width(labels[0]) / 2
        return {
            time: label
            for time, label in zip(self.curves.round_times[chosen], labels[chosen])
            if (time - start) / ((end - start) or 1) * width + ruler.width(label) / 2 <= last
        }

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, ruler: Ruler, room: PanelRoom) -> None:
        curve, origin = self.curves.of(int(self.fit.tree.nodes["number"][node])), self.curves.origin
        shade_limits(ax, curve, origin, 0.95, facecolor=self.theme.tint(fill.colour, 0.3))
        draw_curve(ax, curve, origin, color=0.7 * fill.colour + 0.3 * self.theme.ink, linewidth=1.1)
        ax.set(xlim=time_limits(self.curves), ylim=(0, 1))


class OwnPanels(Panels):
    """The method's function draws each. Its titles for the axes are written once."""

    y_ticks, x_title, y_title = None, "x", "y"  # These only keep room for the function's.

    def __init__(self, fit: Fit, theme: Theme, training: TrainingRows, function: Any) -> None:
        super().__init__(fit, theme)
        self.function, self.bound, self.rows_in = (
            function,
            training.bound,
            _row_finder(fit, training),
        )
        self.labels = plain_labels(self.bound.style.as_evaluated(fit.tree.labels))

    def x_ticks(self, ruler: Ruler, width: float) -> None:
        return None

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, ruler: Ruler, room: PanelRoom) -> None:
        rows = self.rows_in(node)
        ax.xaxis.set_major_locator(MaxNLocator(2, prune="upper"))
        ax.yaxis.set_major_locator(MaxNLocator(3))
        if len(rows):
            with mpl.rc_context({"font.size": ruler.em, "legend.fontsize": ruler.em}):
                self.function(
                    ax, self.bound.y[rows], self.bound.weights[rows], self.labels[node].copy()
                )

    def _title_axes(
        self, charts: Sequence[Axes], ruler: Ruler, room: PanelRoom, is_down: bool
    ) -> None:
        self.x_title = max(chart.get_xlabel() for chart in charts)
        self.y_title = max(chart.get_ylabel() for chart in charts)
        for chart in charts:
            chart.set(xlabel="", ylabel="")
        super()._title_axes(charts, ruler, room, is_down)


def _row_finder(fit: Fit, training: TrainingRows) -> Callable[[int], np.ndarray]:
    """A function from a node to the rows that reach it."""
    numbers, depths, ends = fit.tree.nodes["number"], fit.tree.depths(), route(fit.tree, training.x)

    def rows_in(node: int) -> np.ndarray:
        is_beneath = numbers >> np.maximum(depths - depths[node], 0) == numbers[node]
        return np.flatnonzero(is_beneath[ends])

    return rows_in


def make_panels(fit: Fit, rows: Rows, naming: Naming, theme: Theme) -> Panels:
    kind = fit.description.style.panel
    if kind == "shares" and rows.data is None:
        return SharePanels(fit, theme)
    if kind == "curve" and rows.data is None:
        return CurvePanels(fit, theme, naming)
    if kind is None and fit.description.method is not None:
        raise ValueError(_no_panel(fit))
    training = training_rows(fit, _VERB, rows.data, **rows.arguments)
    # A restored model has lost a function for its panels, but the method that is given has it.
    kind = training.bound.style.panel
    if callable(kind):
        return OwnPanels(fit, theme, training, kind)
    if kind == "box":
        return BoxPanels(fit, theme, training, naming.response)
    if kind is None:
        raise ValueError(_no_panel(fit))
    return SharePanels(fit, theme) if kind == "shares" else CurvePanels(fit, theme, naming)


def _no_panel(fit: Fit) -> str:
    return (
        f"{_VERB} needs a method with a panel; got {fit.description.method_name!r}. "
        'Have its init return "panel": "box", or pass leaves="aligned".'
    )
