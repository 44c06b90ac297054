"""The key beneath a picture: a few sentences, and a row of swatches."""

from itertools import pairwise
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch

from .keys import Key
from .ruler import AS_TYPED, Block, Ruler
from .theme import Fill, Theme

# In ems.
_SWATCH, _AFTER_SWATCH, _BETWEEN_COLUMNS, _BETWEEN_ROWS = 1.0, 0.4, 1.1, 0.3


class LegendPlan(NamedTuple):
    """A key, wrapped to a width and measured in points."""

    notes: Block
    labels: list[Block]
    fills: list[Fill | None]
    columns: int
    width: float
    height: float


def plan_legend(key: Key, ruler: Ruler, limit: float, is_brief: bool = False) -> LegendPlan:
    sentences = [key.summary, *key.cautions] if is_brief else [*key.notes, *key.cautions]
    em, notes = ruler.em, ruler.wrap(sentences, limit)
    indent, gap = (_SWATCH + _AFTER_SWATCH) * em, _BETWEEN_COLUMNS * em
    labels = [ruler.wrap([name], limit - indent) for name, _ in key.swatches]
    for rows in range(1, len(labels) + 1):
        columns = _columns(labels, -(-len(labels) // rows))
        width = sum(max(label.width for label in each) + indent + gap for each in columns) - gap
        if width <= limit:
            break
    height = max(sum(label.height + _BETWEEN_ROWS * em for label in each) for each in columns)
    fills = [fill for _, fill in key.swatches]
    size = max(width, notes.width), notes.height + height + 0.2 * em
    return LegendPlan(notes, labels, fills, len(columns), *size)


def _columns(labels: list[Block], count: int) -> list[list[Block]]:
    """As matplotlib fills them: one after another, with the longer ones first."""
    rows, longer = divmod(len(labels), count)
    starts = [column * rows + min(column, longer) for column in range(count + 1)]
    return [labels[start:stop] for start, stop in pairwise(starts)]


def add_legend(
    ax: Axes, plan: LegendPlan, top_centre: tuple[float, float], theme: Theme, em: float
) -> Legend:
    handles = [_swatch(fill, theme) for fill in plan.fills]
    legend = ax.legend(
        handles,
        ["swatch"] * len(handles),
        title="notes",
        loc="upper center",
        bbox_to_anchor=top_centre,
        bbox_transform=ax.transData,
        ncols=plan.columns,
        fontsize=em,
        title_fontsize=em,
        frameon=False,
        handlelength=_SWATCH,
        handleheight=_SWATCH * 0.9,
        handletextpad=_AFTER_SWATCH,
        columnspacing=_BETWEEN_COLUMNS,
        labelspacing=_BETWEEN_ROWS,
        borderpad=0,
        borderaxespad=0,
    )
    # Set afterwards, because a legend would drop a name that begins with an underscore.
    for text, label in zip(legend.get_texts(), plan.labels):
        text.set(text=label.text, color=theme.ink, **AS_TYPED)
    legend.get_title().set(text=plan.notes.text, color=theme.faint_ink, ma="center", **AS_TYPED)
    legend.set_in_layout(False)
    return legend


def _swatch(fill: Fill | None, theme: Theme) -> Patch:
    if fill is None:
        return Patch(visible=False)
    face, edge = tuple(fill.colour), theme.hatching(fill)
    return Patch(facecolor=face, edgecolor=edge, hatch=fill.hatch, linewidth=0)
