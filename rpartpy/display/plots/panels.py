"""The panels of `leaves="panel"`: a small chart beneath or beside each leaf, all on the same axes.

A method's style chooses the kind: class probabilities, a box plot, a survival curve, or a function.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...base import rformat
from ...engine.routing import route
from ...engine.tree import NONE
from ...fit.inputs import TrainingRows
from ...methods.plain import plain_labels
from ...model.single_tree import Fit
from ...model.survival import curves_of
from ...model.training_data import training_rows
from .colours import Fill, Theme
from .figures import format_axes
from .key import class_fills, ticks_between
from .node_text import format_percent, short_class_names
from .options import DisplayNames, PanelData
from .positions import BOX_GAP, PanelSize
from .survival_curves import TimeAxis, draw_curve, shade_limits
from .typesetting import LITERAL_TEXT, Font, TextBlock

# In ems.
_HEIGHT_BENEATH = 8.5
_LEAST_WIDTH_BENEATH = 4.5
_HEIGHT_BESIDE = 4.6
_WIDTH_BESIDE = 8.5
_TICK_SPACE = 0.6
_TITLE_GAP = 0.45

_OPTION = 'leaves="panel"'  # for messages
_PERCENT_TICKS = {0.0: "0%", 0.5: "50%", 1.0: "100%"}

Ticks = Mapping[float, str]
"""The label at each place on an axis."""


def make_panels(fit: Fit, given: PanelData, names: DisplayNames, theme: Theme) -> "Panels":
    """Return the panels that a tree's method asks for, with the training rows if they need them."""
    kind = fit.description.style.panel
    # A restored model has lost a function for its panels, but the method that is given has it.
    may_be_lost = kind is None and fit.description.method is None
    if given.data is not None or may_be_lost or kind == "box" or callable(kind):
        training = training_rows(fit, _OPTION, given.data, **given.arguments)
        kind = training.bound.style.panel
        if callable(kind):
            return _MethodPanels(fit, theme, training, kind)
        if kind == "box":
            return _BoxPlotPanels(fit, theme, training, names.response)
    if kind == "shares":
        return _ProbabilityPanels(fit, theme)
    if kind == "curve":
        return _SurvivalPanels(fit, theme, names)
    raise ValueError(
        f"{_OPTION} needs a method with a panel; got {fit.description.method_name!r}. "
        'Have its init return "panel": "box", or pass leaves="aligned".'
    )


class Panels(ABC):
    """The leaves' panels. A subclass says what their axes are, and draws each one."""

    note = ""  # a sentence for the key
    x_title = ""
    y_title = ""
    has_x_ticks = True
    y_ticks: Ticks | None = _PERCENT_TICKS  # None leaves them to matplotlib

    def __init__(self, fit: Fit, theme: Theme) -> None:
        self.fit = fit
        self.theme = theme

    @abstractmethod
    def draw_leaf(self, ax: Axes, node: int, fill: Fill, font: Font, size: PanelSize) -> None:
        """Draw the panel of one node, given by its index in the tree."""

    def x_ticks(self, font: Font, width: float) -> Ticks | None:
        """Return the ticks for a panel of this width, or None to leave them to matplotlib."""
        return {}

    def least_size_beneath(self, font: Font) -> PanelSize:
        """Return the size of the narrowest panel for a tree that runs down."""
        size = self._size(font, _LEAST_WIDTH_BENEATH, _HEIGHT_BENEATH)
        title_width = self._wrapped_y_title(font).height + (_TITLE_GAP + 0.1) * font.em
        return size._replace(y_labels_width=size.y_labels_width + title_width)

    def size_beside(self, font: Font) -> PanelSize:
        """Return the size of a panel for a tree that runs right, whose y axis has no title."""
        return self._size(font, _WIDTH_BESIDE, _HEIGHT_BESIDE)

    def _size(self, font: Font, width_in_ems: float, height_in_ems: float) -> PanelSize:
        em = font.em
        y_labels = ["0.0000"] if self.y_ticks is None else self.y_ticks.values()
        y_labels_width = font.measure(y_labels).width + _TICK_SPACE * em
        x_labels_height = _TICK_SPACE * em
        if self.has_x_ticks:
            x_labels_height += font.line_height
        if self.x_title:
            x_labels_height += font.line_height + _TITLE_GAP * em
        return PanelSize(width_in_ems * em, height_in_ems * em, y_labels_width, x_labels_height)

    def _wrapped_y_title(self, font: Font) -> TextBlock:
        """Return the y axis's title in one or two lines. A longer one is left to the key."""
        max_width = (_HEIGHT_BENEATH + 1) * font.em
        title = font.wrap([self.y_title], max_width)
        is_short = title.text.count("\n") < 2 and title.width <= max_width
        return title if is_short else TextBlock()

    def draw(
        self,
        axes: Sequence[Axes],
        leaves: Sequence[tuple[int, Fill]],
        font: Font,
        size: PanelSize,
        is_down: bool,
    ) -> None:
        """Draw each leaf, given by its index in the tree and its fill, on an Axes of its own."""
        for ax in axes[1:]:
            ax.sharex(axes[0])
            ax.sharey(axes[0])
        for ax, (node, fill) in zip(axes, leaves):
            format_axes(ax, self.theme, font.em, y_axis_side="left" if is_down else "right")
            self.draw_leaf(ax, node, fill, font, size)
        x_ticks = self.x_ticks(font, size.width)
        for ax in axes:
            for axis, ticks in (ax.xaxis, x_ticks), (ax.yaxis, self.y_ticks):
                if ticks is not None:
                    axis.set_ticks(list(ticks), list(ticks.values()), **LITERAL_TEXT)
        # The first panel of a row, or the last of a column, labels the axis for all.
        if is_down:
            for ax in axes[1:]:
                ax.tick_params(labelleft=False)
        else:
            for ax in axes[:-1]:
                ax.tick_params(labelbottom=False)
        self._write_titles(axes, font, size, is_down)

    def _write_titles(
        self, axes: Sequence[Axes], font: Font, size: PanelSize, is_down: bool
    ) -> None:
        """Title the axes. An x title wider than a panel is written once, or left to the key."""
        look: dict[str, Any] = {
            "size": font.em,
            "color": self.theme.text,
            "labelpad": _TITLE_GAP * font.em,
            **LITERAL_TEXT,
        }
        if is_down:
            axes[0].set_ylabel(self._wrapped_y_title(font).text, **look)
        title_width = font.width(self.x_title)
        middle = (len(axes) - 1) // 2
        if title_width <= size.width:
            for ax in axes if is_down else axes[-1:]:
                ax.set_xlabel(self.x_title, **look)
        elif is_down and title_width <= (2 * middle + 1) * size.width:
            axes[middle].set_xlabel(self.x_title, **look)


class _ProbabilityPanels(Panels):
    """A bar for each class's probability."""

    note = "Panels: each class's probability."
    y_title = "Probability"

    def __init__(self, fit: Fit, theme: Theme) -> None:
        super().__init__(fit, theme)
        shares = fit.description.shares(fit.tree.labels)
        if shares is None:
            raise ValueError(f"{_OPTION} needs class probabilities, which this tree's labels lack")
        self._shares = shares
        self._fills = class_fills(fit, theme)

    def x_ticks(self, font: Font, width: float) -> Ticks:
        """Return the classes' names, unless they would run together. The key has them too."""
        names = short_class_names(self.fit)
        if font.measure(names).width > width / len(names):
            return {}
        return dict(enumerate(names))

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, font: Font, size: PanelSize) -> None:
        shares = self._shares[node]
        n_classes = len(self._fills)
        colours = [each.colour for each in self._fills]
        bars = ax.bar(range(n_classes), shares, width=0.78, color=colours, linewidth=0)
        for bar, each in zip(bars, self._fills):
            bar.set(hatch=each.hatch, edgecolor=each.hatch_colour)
        ax.set(xlim=(-0.5, n_classes - 0.5), ylim=(0, 1))
        # With two classes, the leaf's box already has both percentages.
        if n_classes > 2 and font.width("99%") <= size.width / n_classes:
            labels = [format_percent(share) if 0 < share < 0.995 else "" for share in shares]
            ax.bar_label(bars, labels, size=font.em, color=self.theme.faint_text, **LITERAL_TEXT)
            ax.set_ylim(0, size.height / (size.height - font.line_height))
            ax.spines[["left", "right"]].set_bounds(0, 1)


class _BoxPlotPanels(Panels):
    """A box plot of the response or, for rates, of each row's events over its exposure."""

    has_x_ticks = False

    def __init__(self, fit: Fit, theme: Theme, training: TrainingRows, response: str) -> None:
        super().__init__(fit, theme)
        y = np.asarray(training.bound.y, np.float64)
        y = y.reshape(len(y), -1)
        if fit.description.style.is_ratio and y.shape[1] == 2:
            self._values = y[:, 1] / y[:, 0]
            self.y_title = "Events per unit of exposure"
        else:
            self._values = y[:, 0]
            self.y_title = response
        self.note = (
            f"Panels: {self.y_title} (median, quartiles, whiskers within 1.5 IQR, outliers)."
        )
        self._weights = training.bound.weights
        self._is_counted = (self._weights > 0) & np.isfinite(self._values)
        self._rows_in = _row_finder(fit, training)

        counted = self._values[self._is_counted]
        margin = 0.05 * (np.ptp(counted) or abs(counted[0]) or 1)
        self._y_limits = (counted.min() - margin, counted.max() + margin)
        ticks = ticks_between(*self._y_limits, MaxNLocator(4, steps=[1, 2, 5, 10]))
        self.y_ticks = {tick: rformat.readable(tick, 14) for tick in ticks}

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, font: Font, size: PanelSize) -> None:
        rows = self._rows_in(node)
        rows = rows[self._is_counted[rows]]
        theme = self.theme
        if len(rows):
            line = {"color": theme.faint_text, "linewidth": 0.7}
            ax.bxp(
                [box_statistics(self._values[rows], self._weights[rows])],
                positions=[0],
                widths=0.5,
                patch_artist=True,
                manage_ticks=False,
                boxprops={
                    "facecolor": theme.tint(fill.colour, 0.6),
                    "edgecolor": theme.faint_text,
                    "linewidth": 0.7,
                },
                medianprops={"color": theme.text, "linewidth": 1.3, "solid_capstyle": "butt"},
                whiskerprops=line,
                capprops=line,
                flierprops={
                    "markersize": 2,
                    "markeredgecolor": theme.faint_text,
                    "markeredgewidth": 0.5,
                },
            )
        ax.set(xlim=(-0.5, 0.5), ylim=self._y_limits)


def box_statistics(values: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Return Tukey's box for `Axes.bxp`, with weighted quartiles.

    A quartile that falls between two values is their mean.
    """
    order = np.argsort(values)
    values = values[order]
    cumulative = weights[order].cumsum() / weights.sum()
    quarters = np.array([0.25, 0.5, 0.75])
    below = values[cumulative.searchsorted(quarters - 1e-12)]
    above = values[cumulative.searchsorted(quarters + 1e-12)]
    first, median, third = (below + above) / 2
    # Within 1.5 IQR of the box is within 2 IQR of its middle.
    is_near = abs(values - (first + third) / 2) <= 2 * (third - first)
    return {
        "q1": first,
        "med": median,
        "q3": third,
        "whislo": values[is_near].min(initial=first),
        "whishi": values[is_near].max(initial=third),
        "fliers": np.unique(values[~is_near]),
    }


class _SurvivalPanels(Panels):
    """A Kaplan-Meier curve with its limits."""

    y_title = "Survival"

    def __init__(self, fit: Fit, theme: Theme, names: DisplayNames) -> None:
        super().__init__(fit, theme)
        self._curves = curves_of(fit, _OPTION)
        self._time_axis = TimeAxis(fit, self._curves, names)
        self.x_title = self._time_axis.title
        self.note = f"Panels: Kaplan-Meier survival against {self.x_title}, with 95% limits."

    def x_ticks(self, font: Font, width: float) -> Ticks:
        """Return ticks whose labels clear one another, and the next panel's first."""
        axis = self._time_axis
        chosen = axis.spaced_ticks(width, font.measure(axis.labels).width + 0.5 * font.em)
        next_label_start = width + BOX_GAP * font.em - font.width(axis.labels[0]) / 2
        return {
            time: label
            for time, label in zip(axis.ticks[chosen], axis.labels[chosen])
            if axis.share_at(time) * width + font.width(label) / 2 <= next_label_start
        }

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, font: Font, size: PanelSize) -> None:
        curve = self._curves.of(int(self.fit.tree.nodes["number"][node]))
        origin = self._curves.origin
        shade_limits(ax, curve, origin, 0.95, facecolor=self.theme.tint(fill.colour, 0.3))
        draw_curve(
            ax, curve, origin, color=0.7 * fill.colour + 0.3 * self.theme.text, linewidth=1.1
        )
        ax.set(xlim=self._time_axis.limits, ylim=(0, 1))


class _MethodPanels(Panels):
    """Whatever the method's own `function(ax, y, wt, label)` draws of a leaf's rows."""

    y_ticks = None
    # These only keep space for the titles that the function may set.
    x_title = "x"
    y_title = "y"

    def __init__(self, fit: Fit, theme: Theme, training: TrainingRows, function: Any) -> None:
        super().__init__(fit, theme)
        self._function = function
        self._bound = training.bound
        self._rows_in = _row_finder(fit, training)
        self._labels = plain_labels(self._bound.style.as_evaluated(fit.tree.labels))

    def x_ticks(self, font: Font, width: float) -> None:
        return None

    def draw_leaf(self, ax: Axes, node: int, fill: Fill, font: Font, size: PanelSize) -> None:
        ax.xaxis.set_major_locator(MaxNLocator(2, prune="upper"))
        ax.yaxis.set_major_locator(MaxNLocator(3))
        rows = self._rows_in(node)
        if len(rows):
            label = self._labels[node].copy()
            with mpl.rc_context({"font.size": font.em, "legend.fontsize": font.em}):
                self._function(ax, self._bound.y[rows], self._bound.weights[rows], label)

    def _write_titles(
        self, axes: Sequence[Axes], font: Font, size: PanelSize, is_down: bool
    ) -> None:
        """Take the titles that the function set off each panel, and write them as for the rest."""
        # An empty leaf's panel has none, and "" is the least of strings.
        self.x_title = max(ax.get_xlabel() for ax in axes)
        self.y_title = max(ax.get_ylabel() for ax in axes)
        for ax in axes:
            ax.set(xlabel="", ylabel="")
        super()._write_titles(axes, font, size, is_down)


def _row_finder(fit: Fit, training: TrainingRows) -> Callable[[int], np.ndarray]:
    """Return a function from a node's index to the training rows that reach it."""
    right_children = fit.tree.nodes["right"]
    last_node_of_row = route(fit.tree, training.x)

    def rows_in(node: int) -> np.ndarray:
        # In preorder, a subtree runs from its root to its rightmost leaf.
        last = node
        while right_children[last] != NONE:
            last = right_children[last]
        return np.flatnonzero((last_node_of_row >= node) & (last_node_of_row <= last))

    return rows_in
