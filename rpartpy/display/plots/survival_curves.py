"""Survival curves: one for a leaf's panel, or all the leaves' over their numbers at risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, ScaledTranslation

from ...base import rformat
from ...model.single_tree import Fit
from ...model.survival import time_unit
from ...survival.curves import Curve, Curves
from ..text.conditions import Conditions
from .colours import Theme
from .figures import Chart, figure_of, size_in_points
from .node_text import is_weighted
from .options import DisplayNames
from .typesetting import FACES, LITERAL_TEXT, Font, TextBlock

_PERCENT_TICKS = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
_MOST_CURVES = 24
_MOST_SOLID_CURVES = 4
_DIGITS = 4
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2.5)))

# In ems.
_Y_LABELS_WIDTH = 6.5
_X_LABELS_HEIGHT = 3.8
_SAMPLE_WIDTH = 2.4  # of the sample of a leaf's line, in the table
_ROW_GAP = 0.45
_LEAST_CHART_HEIGHT = 8


def draw_curve(ax: Axes, curve: Curve, origin: float, **look: Any) -> Line2D:
    """Draw a curve's steps from the time `origin`, and then a flat line to the last follow-up."""
    times = _step_times(curve, origin)
    heights = _step_heights(curve.survival)
    return ax.plot(times, heights, drawstyle="steps-post", zorder=3, clip_on=False, **look)[0]


def shade_limits(ax: Axes, curve: Curve, origin: float, confidence: float, **look: Any) -> None:
    """Shade the band between a curve's pointwise confidence limits."""
    lower, upper = (np.nan_to_num(_step_heights(limit)) for limit in curve.limits(confidence))
    ax.fill_between(_step_times(curve, origin), lower, upper, step="post", linewidth=0, **look)


def _step_times(curve: Curve, origin: float) -> np.ndarray:
    return np.concatenate([[origin], curve.time, [curve.end]])


def _step_heights(values: np.ndarray) -> np.ndarray:
    """Return a height for each of `_step_times`: 1, then the values, then the last again."""
    heights = np.append(1.0, values)
    return np.append(heights, heights[-1])


class TimeAxis:
    """The axis of a tree's survival curves: its `title`, `limits`, and `ticks` with `labels`.

    The ticks are the round times at which the numbers at risk are kept.
    """

    def __init__(self, fit: Fit, curves: Curves, names: DisplayNames) -> None:
        unit, unit_length = time_unit(fit)
        self.title = names.time if unit is None else f"{names.time}, in {unit}"
        self.ticks = curves.round_times
        self.labels = [rformat.readable(time / unit_length, 8) for time in self.ticks]
        self.limits = (min(curves.origin, self.ticks[0]), max(curves.of(1).end, self.ticks[-1]))

    def share_at(self, time: Any) -> Any:
        """Return how far along the axis a time is, from 0 to 1."""
        start, end = self.limits
        return (time - start) / ((end - start) or 1)

    def spaced_ticks(self, width: float, spacing: float) -> slice:
        """Choose every so many ticks, to be at least `spacing` apart on an axis of this width."""
        places = self.share_at(self.ticks) * width
        step = int(np.searchsorted(places - places[0], spacing))
        return slice(None, None, max(step, 1))


def draw_leaf_curves(
    fit: Fit, curves: Curves, chart: Chart, names: DisplayNames, confidence: float | None
) -> Axes:
    """Draw the chart of `plot_survival`: each leaf's curve, and the table of numbers at risk."""
    leaves = _leaves_by_hazard(fit)
    numbers = fit.tree.nodes["number"][leaves].tolist()
    looks = _line_looks(numbers, chart.theme)
    font = chart.font
    em = font.em
    width = chart.width
    if chart.given_axes is None:
        width -= _Y_LABELS_WIDTH * em

    headings = _leaf_headings(fit, leaves, names, font, width - (_SAMPLE_WIDTH + 1) * em)
    row_heights = [heading.height + font.line_height + _ROW_GAP * em for heading in headings]
    table_height = sum(row_heights) + font.line_height
    if chart.given_axes is not None:
        _make_space_beneath(chart.given_axes, table_height, em)
    ax = chart.make_axes(0.52 * width + 2 * em + _X_LABELS_HEIGHT * em + table_height)

    lines = []
    for number, look in zip(numbers, looks):
        curve = curves.of(number)
        lines.append(draw_curve(ax, curve, curves.origin, label=f"Node {number}", **look))
        if confidence is not None:
            shade_limits(ax, curve, curves.origin, confidence, color=look["color"], alpha=0.15)

    axis = TimeAxis(fit, curves, names)
    at_risk = [[rformat.readable(each, 3) for each in curves.at_risk(number)] for number in numbers]
    widest = max(font.measure(row).width for row in [axis.labels, *at_risk])
    chosen = axis.spaced_ticks(width - widest, widest + em)
    ax.set_xticks(axis.ticks[chosen], axis.labels[chosen])
    ax.set_yticks(list(_PERCENT_TICKS), list(_PERCENT_TICKS.values()), **LITERAL_TEXT)
    ax.set(xlim=axis.limits, ylim=(0, 1.02), xlabel=chart.wrap(axis.title, width))
    y_title = "Survival" if confidence is None else f"Survival, with {100 * confidence:g}% limits"
    ax.set_ylabel(chart.wrap(y_title, 0.5 * width))
    table_title = "Weight at risk" if is_weighted(fit) else "Number at risk"
    _write_table(ax, chart, table_title, headings, lines, [row[chosen] for row in at_risk])
    return ax


def _leaves_by_hazard(fit: Fit) -> np.ndarray:
    """Return the leaves' indexes from the least hazard to the greatest, as their curves lie."""
    leaves = np.flatnonzero(~fit.tree.is_split)
    if len(leaves) > _MOST_CURVES:
        raise ValueError(
            f"plot_survival can tell at most {_MOST_CURVES} leaves apart; got {len(leaves)}. "
            f"Draw fit.prune(nsplit={_MOST_CURVES - 1}) or a smaller tree."
        )
    return leaves[np.argsort(fit.tree.labels[leaves, 0], kind="stable")]


def _line_looks(numbers: list[int], theme: Theme) -> list[dict[str, Any]]:
    """Return the properties of the line of each leaf, given by its node number."""
    is_dashed = theme.is_grey or len(numbers) > _MOST_SOLID_CURVES
    looks = []
    for at, fill in enumerate(theme.fills(numbers)):
        # Grey lines are all dark, and told apart by their dashes.
        darkened = 0.6 * fill.colour + 0.4 * theme.text
        colour = darkened if theme.is_grey else theme.for_line(fill.colour)
        dashes = _DASHES[at % len(_DASHES)] if is_dashed else "-"
        looks.append({"color": colour, "linewidth": 1.4, "linestyle": dashes})
    return looks


def _leaf_headings(
    fit: Fit, leaves: np.ndarray, names: DisplayNames, font: Font, max_width: float
) -> list[TextBlock]:
    """Return each leaf's number and conditions: "Node 5: grade ≤ 2; g2 ≥ 11.36"."""
    conditions = Conditions(fit, _DIGITS, 0, names.predictor)
    headings = []
    for leaf in leaves:
        *earlier, last = [" ".join(each) for each in conditions.path_to(leaf)] or ["all rows"]
        phrases = [
            f"Node {fit.tree.nodes['number'][leaf]}:",
            *(f"{each};" for each in earlier),
            last,
        ]
        headings.append(font.wrap(phrases, max_width))
    return headings


def _make_space_beneath(ax: Axes, table_height: float, em: float) -> None:
    """Raise the bottom of an Axes. A layout engine, if the figure has one, does that itself."""
    _, height = size_in_points(ax)
    needed = table_height + _LEAST_CHART_HEIGHT * em
    if height < needed:
        raise ValueError(
            f"ax must be at least {needed / 72:.1f} inches high for these numbers at risk; got "
            f"{height / 72:.1f}. Leave ax out, or prune the tree."
        )
    if figure_of(ax).get_layout_engine() is None:
        left, bottom, across, up = ax.get_position().bounds
        share = (table_height + em) / height
        ax.set_position((left, bottom + up * share, across, up * (1 - share)))
        ax.set_in_layout(True)


def _write_table(
    ax: Axes,
    chart: Chart,
    title: str,
    headings: Sequence[TextBlock],
    lines: Sequence[Line2D],
    rows: Sequence[Sequence[str]],
) -> None:
    """Beneath the axis, give each leaf a sample of its line and its heading, then its numbers.

    Each of `rows` has a number for each tick. Offsets are in points, with y running up.
    """
    em = chart.font.em
    line_height = chart.font.line_height
    look: dict[str, Any] = {
        "size": em,
        "color": chart.theme.text,
        "verticalalignment": "top",
        "textcoords": "offset points",
        "annotation_clip": False,
        **LITERAL_TEXT,
    }
    cell_look: dict[str, Any] = {**look, "ha": "center", "color": chart.theme.faint_text}
    in_points = Affine2D().scale(1 / 72) + figure_of(ax).dpi_scale_trans
    from_corner = in_points + ScaledTranslation(0, 0, ax.transAxes)  # type: ignore[arg-type]

    y = -_X_LABELS_HEIGHT * em - line_height * ax.get_xlabel().count("\n")
    ax.annotate(title, (0, 0), (-em, y), xycoords="axes fraction", **look, **FACES["bold"])
    y -= line_height
    for heading, line, row in zip(headings, lines, rows):
        y -= _ROW_GAP * em
        sample = Line2D([-em, (_SAMPLE_WIDTH - 1) * em], [y - line_height / 2] * 2)
        sample.update_from(line)
        # The underscore keeps it out of a legend that the user may add.
        sample.set(transform=from_corner, label="_sample", drawstyle="default")
        ax.add_artist(sample)
        x = (_SAMPLE_WIDTH - 0.5) * em
        ax.annotate(heading.text, (0, 0), (x, y), xycoords="axes fraction", **look)
        y -= heading.height
        for time, count in zip(ax.get_xticks(), row):
            ax.annotate(count, (time, 0), (0, y), xycoords=("data", "axes fraction"), **cell_look)
        y -= line_height
