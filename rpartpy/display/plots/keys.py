"""What a picture's colours and bars stand for, and the legend that says so."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ...base import rformat
from ...model.fit import Fit
from .captions import response_caption, shorten
from .palette import INK, class_colours, sequential

_MOST_ENTRIES = 30
_FONT_SIZE = 8


class Key(NamedTuple):
    colours: np.ndarray  # of each node shown
    bars: list[list[tuple[float, float, Any]]]  # each node's segments: begin, end and colour
    title: str
    entries: list[tuple[str, Any]]

    def add_legend(self, ax: Axes, width: float, scale: float) -> Legend:
        names = [name for name, _ in self.entries]
        across = max(1, int(width / (0.62 * _FONT_SIZE * max(map(len, names)) + 24)))
        rows = -(-len(names) // across)
        legend = ax.legend(
            [Patch(facecolor=colour, linewidth=0) for _, colour in self.entries],
            ["class"] * len(names),
            title=self.title,
            loc="upper center",
            ncols=-(-len(names) // rows),
            fontsize=_FONT_SIZE * scale,
            title_fontsize=_FONT_SIZE * scale,
            frameon=False,
            handlelength=1,
            handleheight=1,
            handletextpad=0.45,
            columnspacing=1.3,
            borderpad=0,
            borderaxespad=0,
        )
        # Set afterwards, because a legend would drop a name that begins with an underscore.
        for text, name in zip([*legend.get_texts(), legend.get_title()], [*names, self.title]):
            text.set(text=name, parse_math=False, usetex=False, color=INK)
        legend.set_in_layout(False)
        return legend


def make_key(fit: Fit, shown: Sequence[int], digits: int) -> Key:
    labels = fit.tree.labels[list(shown)]
    response = response_caption(fit)
    if fit.ylevels is not None:
        return _key_of_classes(fit, labels, response)
    return _key_of_values(fit, labels[:, 0], response, digits)


def _key_of_classes(fit: Fit, labels: np.ndarray, response: str) -> Key:
    description, predicted = fit.description, labels[:, 0].astype(np.intp) - 1
    names = description.class_names or []
    colours = class_colours(
        len(names), description.style.is_ordinal or bool(description.is_ordered)
    )
    shares = description.shares(labels)
    shares = np.eye(len(names))[predicted] if shares is None else shares
    bars = [
        [
            (end - share, end, colour)
            for share, end, colour in zip(row, row.cumsum(), colours)
            if share > 0
        ]
        for row in shares
    ]
    listed = (
        range(len(names)) if len(names) <= _MOST_ENTRIES else np.unique(predicted)[:_MOST_ENTRIES]
    )
    entries = [(shorten(names[code], 30), colours[code]) for code in listed]
    entries += [(f"… {len(names) - len(listed)} more", "none")] * (len(listed) < len(names))
    return Key(
        colours[predicted], bars, f"{response}  (bar: class shares; %: share of rows)", entries
    )


def _key_of_values(fit: Fit, values: np.ndarray, response: str, digits: int) -> Key:
    values = np.nan_to_num(values, posinf=0, neginf=0)
    least, most = values.min(), values.max()
    low, high = fit.description.span or (min(least, 0), max(most, 0))
    colours = sequential((values - least) / ((most - least) or 1))
    places = np.clip((values - low) / ((high - low) or 1), 0.02, 1)
    bars = [[(0.0, place, colour)] for place, colour in zip(places, colours)]
    marks = MaxNLocator(6).tick_values(least, most)
    marks = marks[(marks >= least) & (marks <= most)] if most > least else values[:1]
    steps = (marks - least) / ((most - least) or 1)
    names = [rformat.readable(mark, digits) for mark in marks]
    scale = " to ".join(rformat.readable(end, digits) for end in (low, high))
    title = f"{fit.description.style.quantity.format(response)}  (bar: {scale}; %: share of rows)"
    return Key(colours, bars, title, list(dict(zip(names, sequential(steps))).items()))
