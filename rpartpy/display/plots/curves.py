"""Survival curves: one for a leaf's panel, or all the leaves' above their numbers at risk."""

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
from .axes import Chart
from .captions import is_weighted
from .figures import figure_of
from .naming import Naming
from .ruler import AS_TYPED, FONTS, Block
from .theme import is_grey

PERCENTS = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
_MOST_CURVES, _MOST_SOLID, _DIGITS = 24, 4, 4
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2.5)))
# In ems.
_AXIS_BESIDE, _AXIS_BENEATH, _SAMPLE, _BETWEEN_ROWS, _LEAST_HEIGHT = 6.5, 3.8, 2.4, 0.45, 8


def draw_curve(ax: Axes, curve: Curve, origin: float, **line: Any) -> Line2D:
    """The steps, and a flat line after them up to the last follow-up."""
    times, heights = _times(curve, origin), _heights(curve.survival)
    return ax.plot(times, heights, drawstyle="steps-post", zorder=3, clip_on=False, **line)[0]


def shade_limits(ax: Axes, curve: Curve, origin: float, confidence: float, **band: Any) -> None:
    lower, upper = (np.nan_to_num(_heights(each)) for each in curve.limits(confidence))
    ax.fill_between(_times(curve, origin), lower, upper, step="post", linewidth=0, **band)


def _times(curve: Curve, origin: float) -> np.ndarray:
    return np.concatenate([[origin], curve.time, [curve.end]])


def _heights(values: np.ndarray) -> np.ndarray:
    return np.pad(np.append(1.0, values), (0, 1), "edge")


def time_limits(curves: Curves) -> tuple[float, float]:
    return min(curves.origin, curves.round_times[0]), max(curves.of(1).end, curves.round_times[-1])


def time_ticks(curves: Curves, width: float, pitch: float) -> slice:
    """Every so many of the round times, at least `pitch` apart on an axis of this width."""
    times, (start, end) = curves.round_times, time_limits(curves)
    apart = (times - times[0]) / ((end - start) or 1) * width
    return slice(None, None, max(int(np.searchsorted(apart, pitch)), 1))


def time_axis(fit: Fit, curves: Curves, naming: Naming) -> tuple[str, list[str]]:
    """Its title, and a label for each of the round times. Durations get a unit that suits them."""
    unit, size = time_unit(fit)
    labels = [rformat.readable(time / size, 8) for time in curves.round_times]
    return naming.time if unit is None else f"{naming.time}, in {unit}", labels


def draw_leaf_curves(
    fit: Fit, curves: Curves, chart: Chart, naming: Naming, confidence: float | None
) -> Axes:
    leaves = np.flatnonzero(~fit.tree.is_split)
    if len(leaves) > _MOST_CURVES:
        raise ValueError(
            f"plot_survival can tell at most {_MOST_CURVES} leaves apart; got {len(leaves)}. "
            f"Draw fit.prune(nsplit={_MOST_CURVES - 1}) or a smaller tree."
        )
    # From the least hazard to the greatest, which is how the curves lie.
    leaves = leaves[np.argsort(fit.tree.labels[leaves, 0], kind="stable")]
    numbers, theme, em = fit.tree.nodes["number"][leaves].tolist(), chart.theme, chart.ruler.em
    fills, width = theme.fills(numbers), chart.width - _AXIS_BESIDE * em * (chart.given is None)
    headings = _headings(fit, leaves, naming, chart, width - (_SAMPLE + 1) * em)
    line = chart.ruler.line
    table = sum(each.height + line + _BETWEEN_ROWS * em for each in headings) + line
    if chart.given is not None:
        _make_room(chart.given, table, em)
    ax = chart.open(0.52 * width + 2 * em + _AXIS_BENEATH * em + table)
    is_dashed, lines = is_grey(theme.palette) or len(leaves) > _MOST_SOLID, []
    for at, (number, fill) in enumerate(zip(numbers, fills)):
        # Grey lines are all dark, and told apart by their dashes.
        colour = (
            0.6 * fill.colour + 0.4 * theme.ink if is_grey(theme.palette) else theme.stroke(fill)
        )
        style = {
            "color": colour,
            "linewidth": 1.4,
            "linestyle": _DASHES[at % len(_DASHES) * is_dashed],
        }
        lines.append(
            draw_curve(ax, curves.of(number), curves.origin, label=f"Node {number}", **style)
        )
        if confidence is not None:
            shade_limits(ax, curves.of(number), curves.origin, confidence, color=colour, alpha=0.15)
    at_risk = [[rformat.readable(each, 3) for each in curves.at_risk(number)] for number in numbers]
    title, labels = time_axis(fit, curves, naming)
    widest = max(chart.ruler.block(row).width for row in [labels, *at_risk])
    ticks = time_ticks(curves, width - widest, widest + em)
    ax.set_xticks(curves.round_times[ticks], labels[ticks])
    ax.set_yticks(list(PERCENTS), list(PERCENTS.values()), **AS_TYPED)
    limits = "" if confidence is None else f", with {100 * confidence:g}% limits"
    ax.set(xlim=time_limits(curves), ylim=(0, 1.02), xlabel=chart.wrap(title, width))
    ax.set_ylabel(chart.wrap(f"Survival{limits}", 0.5 * width))
    caption = "Weight at risk" if is_weighted(fit) else "Number at risk"
    _write_table(ax, chart, caption, headings, lines, [row[ticks] for row in at_risk])
    return ax


def _headings(
    fit: Fit, leaves: np.ndarray, naming: Naming, chart: Chart, limit: float
) -> list[Block]:
    """Each leaf's number and conditions."""
    conditions, headings = Conditions(fit, _DIGITS, 0, naming.predictor), []
    for leaf in leaves:
        tests = [" ".join(each) for each in conditions.path_to(leaf)] or ["all rows"]
        phrases = [f"Node {fit.tree.nodes['number'][leaf]}:", *(f"{each};" for each in tests[:-1])]
        headings.append(chart.ruler.wrap([*phrases, tests[-1]], limit))
    return headings


def _make_room(ax: Axes, table: float, em: float) -> None:
    """Raise the bottom of an Axes. A layout engine, if the figure has one, does that itself."""
    figure = figure_of(ax)
    height = 72 * ax.bbox.height / figure.dpi
    if height - table < _LEAST_HEIGHT * em:
        needed = (table + _LEAST_HEIGHT * em) / 72
        raise ValueError(
            f"ax must be at least {needed:.1f} inches high for these numbers at risk; got "
            f"{height / 72:.1f}. Leave ax out, or prune the tree."
        )
    if figure.get_layout_engine() is None:
        left, bottom, across, up = ax.get_position().bounds
        share = (table + em) / height
        ax.set_position((left, bottom + up * share, across, up * (1 - share)))
        ax.set_in_layout(True)


def _write_table(
    ax: Axes,
    chart: Chart,
    caption: str,
    headings: Sequence[Block],
    lines: Sequence[Line2D],
    rows: Sequence[Sequence[str]],
) -> None:
    """Beneath the axis, each leaf has a sample of its line and its heading, then its numbers."""
    em, height, theme = chart.ruler.em, chart.ruler.line, chart.theme
    style: dict[str, Any] = {"size": em, "va": "top", **AS_TYPED}
    style |= {"textcoords": "offset points", "annotation_clip": False, "color": theme.ink}
    in_points = Affine2D().scale(1 / 72) + figure_of(ax).dpi_scale_trans
    from_corner = in_points + ScaledTranslation(0, 0, ax.transAxes)  # type: ignore[arg-type]
    y = -_AXIS_BENEATH * em - height * ax.get_xlabel().count("\n")
    ax.annotate(caption, (0, 0), (-em, y), xycoords="axes fraction", **style | FONTS["bold"])
    y -= height
    for heading, line, row in zip(headings, lines, rows):
        y -= _BETWEEN_ROWS * em
        sample = Line2D([-em, (_SAMPLE - 1) * em], [y - height / 2] * 2)
        sample.update_from(line)
        sample.set(transform=from_corner, label="_sample", drawstyle="default")
        ax.add_artist(sample)
        start = (_SAMPLE - 0.5) * em
        ax.annotate(heading.text, (0, 0), (start, y), xycoords="axes fraction", **style)
        y -= heading.height
        for time, count in zip(ax.get_xticks(), row):
            cell: dict[str, Any] = style | {"ha": "center", "color": theme.faint_ink}
            ax.annotate(count, (time, 0), (0, y), xycoords=("data", "axes fraction"), **cell)
        y -= height
