"""The colours and bars of a tree's nodes, and the key beneath the tree that explains them.

`make_key` decides the colours and the sentences, `wrap_key` measures them for a width, and
`draw_key` adds them to the Axes as a matplotlib legend.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import Locator, LogLocator, MaxNLocator

from ...base import rformat
from ...engine.tree import Reason
from ...model.single_tree import Fit
from ..text.formatting import format_p_value, shorten
from .colours import Fill, Theme
from .node_text import (
    NodeText,
    class_headlines,
    class_rule,
    digits_to_tell_apart,
    format_percent,
    has_own_text,
    has_priors,
    is_large,
    is_weighted,
    short_class_names,
    shows_share_of_rows,
)
from .options import LONGEST_TEXT, DisplayNames, Options
from .typesetting import LITERAL_TEXT, Font, TextBlock

_MOST_SWATCHES = 30
_MOST_PRIORS_LISTED = 4
_SHORTEST_BAR = 0.015  # as a share of the whole, so that a value at the origin still shows

# In ems.
_SWATCH_WIDTH = 1.0
_AFTER_SWATCH = 0.4
_COLUMN_GAP = 1.1
_ROW_GAP = 0.3


class BarSegment(NamedTuple):
    """A coloured stretch of a node's bar, which runs from 0 to 1."""

    begin: float
    end: float
    fill: Fill


class Swatch(NamedTuple):
    """A sample of colour in the key, and what it stands for."""

    name: str
    fill: Fill | None  # None for words alone


class Key(NamedTuple):
    """How the nodes are coloured, and what the key says."""

    fills: list[Fill]  # of each node shown
    bars: list[list[BarSegment]]  # of each node shown
    swatches: list[Swatch]
    summary: str  # what the colours are of; it stands for the notes where they do not fit
    notes: list[str]  # sentences on how to read a node
    cautions: list[str]  # sentences on what a reader could not guess, which are never left out


def make_key(
    fit: Fit, texts: list[NodeText], options: Options, theme: Theme, names: DisplayNames
) -> Key:
    """Colour the nodes that are shown, and write the sentences that explain them."""
    shown = [text.node for text in texts]
    labels = fit.tree.labels[shown]
    if fit.ylevels is not None:
        key = _key_of_classes(fit, labels, theme, names.response, options.use_n)
    else:
        values = labels[:, 0]
        quantity = _name_quantity(fit, names)
        digits = digits_to_tell_apart(values, options.digits)
        if fit.description.style.is_ratio and values[0] > 0:
            key = _key_of_ratios(values, theme, quantity, digits)
        else:
            key = _key_of_values(values, fit.description.span, theme, quantity, digits)

    if shows_share_of_rows(fit, len(shown)):
        whole = "the total weight" if is_weighted(fit) else "all rows"
        key.notes.append(f"n: rows (and share of {whole}, also by branch width).")
    else:
        key.notes.append("n: rows.")
    if fate := _fate_of_missing_values(fit, [text.node for text in texts if text.children]):
        key.notes.append(f"Rows that lack a split's predictor {fate}.")
    if any(text.p_value for text in texts):
        key.notes.append("p: the test that chose the split, adjusted for the number of predictors.")
    if fit.remedies_for_lone_root:
        key.cautions.append(f"No split changes the class. Try {fit.remedies_for_lone_root}.")
    elif fit.tree.nodes["reason"][0] == Reason.NOT_SIGNIFICANT:
        p_value = format_p_value(fit.node_p_values[0])
        key.cautions.append(f"No predictor is significant: the best has {p_value}.")
    if options.node_numbers:
        key.notes.append("Nodes are numbered in the small frames.")
    if is_weighted(fit):
        key.cautions.append("All figures but n are weighted.")
    if not fit.tree.nodes["n"][shown].all():
        key.cautions.append("A node without rows takes its parent's estimate.")
    shown_by = "Colour" if has_own_text(fit) else "Bold and colour"
    return key._replace(summary=f"{shown_by}: {key.summary}.")


def _fate_of_missing_values(fit: Fit, split_nodes: list[int]) -> str | None:
    """Say what became of rows that lacked a split's predictor, or None if no row did.

    The key tells, because such rows are counted in nodes whose conditions do not describe them.
    """
    sizes = fit.tree.nodes["n"]
    nodes = fit.tree.nodes[split_nodes]
    rows_sent = fit.tree.splits["count"]
    is_surrogate_used = any(
        rows_sent[first : first + count].any()
        for first, count in zip(nodes["first_surrogate"], nodes["nsurrogate"])
    )
    if fit.control.usesurrogate and is_surrogate_used:
        return "follow surrogate splits"
    if (sizes[nodes["left"]] + sizes[nodes["right"]] < nodes["n"]).any():
        return "go no further"
    # A split's count also leaves out rows of no weight, which may lack nothing.
    if (rows_sent[nodes["first_split"]] < nodes["n"]).any() and _all_rows_have_weight(fit):
        return "go with the majority"
    return None


def _all_rows_have_weight(fit: Fit) -> bool:
    """Whether it is certain that no row weighs nothing."""
    if fit.training is None:
        return not is_weighted(fit)
    return bool(fit.training.bound.weights.all())


def class_fills(fit: Fit, theme: Theme) -> list[Fill]:
    """Return the fill of each class: along a scale if they have an order, and else distinct."""
    description = fit.description
    assert description.ylevels is not None
    is_ordered = description.style.is_ordinal or bool(description.is_ordered)
    return theme.fills(description.ylevels.tolist(), is_ordered)


def _key_of_classes(fit: Fit, labels: np.ndarray, theme: Theme, response: str, use_n: bool) -> Key:
    """Colour each node by its predicted class, and divide its bar by the class probabilities."""
    predicted = labels[:, 0].astype(np.intp) - 1
    fills = class_fills(fit, theme)
    shares = fit.description.shares(labels)
    if shares is None:
        shares = np.eye(len(fills))[predicted]
        note = f"{response}: the predicted class."
    else:
        note = f"{response}: {_how_to_read_classes(fit, labels, use_n)}."
    cautions = []
    if has_priors(fit):
        cautions.append(_describe_priors(class_headlines(fit), shares[0]))
    if class_rule(fit) == "least loss":
        cautions.append("A loss matrix picks the class, which need not be the likeliest.")
    elif class_rule(fit) == "median":
        cautions.append("The predicted class is the median, which need not be the likeliest.")
    return Key(
        fills=[fills[code] for code in predicted],
        bars=[_stacked_bar(row, fills) for row in shares],
        swatches=_class_swatches(short_class_names(fit), fills, predicted),
        summary=f"predicted {response}",
        notes=[note],
        cautions=cautions,
    )


def _how_to_read_classes(fit: Fit, labels: np.ndarray, use_n: bool) -> str:
    n_classes = len(short_class_names(fit))
    if has_own_text(fit):
        return "bars show class probabilities"
    if use_n and fit.description.style.counts(labels, n_classes) is not None:
        count = "weight" if is_weighted(fit) else "count"
        return f"predicted class in bold, then each class's {count} (and probability)"
    if n_classes == 2 and not is_large(len(labels)):
        return "predicted class in bold, then each class's probability"
    return "predicted class in bold, then its probability; bars show all classes"


def _describe_priors(names: list[str], priors: np.ndarray) -> str:
    if len(names) > _MOST_PRIORS_LISTED:
        return "Probabilities assume priors, shown at the root; counts do not."
    listed = ", ".join(f"{name} {format_percent(prior)}" for name, prior in zip(names, priors))
    return f"Probabilities assume priors ({listed}); counts do not."


def _stacked_bar(shares: np.ndarray, fills: list[Fill]) -> list[BarSegment]:
    segments = zip(shares.tolist(), shares.cumsum().tolist(), fills)
    return [BarSegment(end - share, end, fill) for share, end, fill in segments if share > 0]


def _class_swatches(names: list[str], fills: list[Fill], predicted: np.ndarray) -> list[Swatch]:
    """Return a swatch for each class or, of very many, for those that some node predicts."""
    if len(names) <= _MOST_SWATCHES:
        return [Swatch(name, fill) for name, fill in zip(names, fills)]
    codes = np.unique(predicted)[:_MOST_SWATCHES]
    swatches = [Swatch(names[code], fills[code]) for code in codes]
    return [*swatches, Swatch(f"… {len(names) - len(codes)} more", None)]


def _name_quantity(fit: Fit, names: DisplayNames) -> str:
    """Name the number that each node predicts, such as "mean Price" or "event rate of Falls"."""
    style = fit.description.style
    if style.names:
        return shorten(style.names[0], LONGEST_TEXT)
    quantity = style.quantity.format(names.response)
    if quantity == names.response:
        return f"the method's estimate for {names.response}"
    if "{}" not in style.quantity and names.is_response_named:
        return f"{quantity} of {names.response}"
    return quantity


def _key_of_values(
    values: np.ndarray, span: tuple[float, float] | None, theme: Theme, quantity: str, digits: int
) -> Key:
    """Colour the nodes' values on a linear scale.

    Bars cover `span`, the response's range, if the method gives one. Otherwise they start from 0,
    as effects do, and values of both signs get a diverging scale.
    """
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    least = finite.min()
    most = finite.max()
    values = np.clip(np.nan_to_num(values, nan=least), least, most)
    if most > least:
        ticks = ticks_between(least, most, MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        ticks = finite[:1]

    is_diverging = span is None and least < 0 < most
    reach = max(-least, most)
    colour_range = (-reach, reach) if is_diverging else (least, most)
    fills = _scale_fills(theme, _position_in(colour_range, values), is_diverging)
    tick_fills = _scale_fills(theme, _position_in(colour_range, ticks), is_diverging)

    bar_range = span or (min(least, 0), max(most, 0))
    origin = 0 if span else float(_position_in(bar_range, np.zeros(())))
    ends = " to ".join(rformat.readable(end, digits) for end in bar_range)
    scale = f"from 0, on a scale of {ends}" if origin else f"from {ends}"
    return Key(
        fills=fills,
        bars=_bars_from(origin, _position_in(bar_range, values), fills, theme),
        swatches=_number_swatches(ticks, tick_fills, max(digits, 6)),
        summary=quantity,
        notes=[f"Each node shows {quantity}, also by colour and by a bar {scale}."],
        cautions=[],
    )


def _key_of_ratios(values: np.ndarray, theme: Theme, quantity: str, digits: int) -> Key:
    """Colour rates on a log scale, on which half the root's and twice it are equally far off."""
    root = values[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values / root)
    reach = max(abs(logs[np.isfinite(logs)]).max(), np.log(1.5))
    logs = np.clip(np.nan_to_num(logs), -reach, reach)
    positions = 0.5 + logs / (2 * reach)
    fills = _scale_fills(theme, positions, is_diverging=True)

    low = min(root * np.exp(logs.min()), root / 1.2)
    high = max(root * np.exp(logs.max()), root * 1.2)
    ticks = _ratio_ticks(low, high)
    tick_fills = _scale_fills(theme, 0.5 + np.log(ticks / root) / (2 * reach), is_diverging=True)

    ends = " to ".join(rformat.readable(end, digits) for end in root * np.exp([-reach, reach]))
    return Key(
        fills=fills,
        bars=_bars_from(0.5, positions, fills, theme),
        swatches=_number_swatches(ticks, tick_fills, 6),
        summary=f"{quantity} (log scale)",
        notes=[
            f"Each node shows {quantity}, also by colour and by a bar on a log scale of {ends}.",
            f"Bars start from {rformat.readable(root, digits)}, the value for all rows.",
        ],
        cautions=[],
    )


def ticks_between(low: float, high: float, locator: Locator) -> np.ndarray:
    """Return the round numbers that a locator picks, without those that it adds beyond the ends."""
    ticks = np.array(locator.tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]


def _ratio_ticks(low: float, high: float) -> np.ndarray:
    """Return a handful of round numbers between two positive ones, about evenly spaced in logs."""
    locator: Locator
    if high <= 2 * low:
        locator = MaxNLocator(5)  # Within a factor of 2, even steps are as good as ratios.
    elif high <= 6 * low:
        locator = LogLocator(subs=(1, 1.5, 2, 3, 5, 7), numticks=9)
    elif high <= 200 * low:
        locator = LogLocator(subs=(1, 2, 5), numticks=9)
    else:
        locator = LogLocator(subs=(1,), numticks=7)
    return ticks_between(low, high, locator)


def _position_in(ends: tuple[float, float], values: np.ndarray) -> np.ndarray:
    """Rescale values so that the ends are at 0 and 1. If the ends are equal, both are at 0."""
    low, high = ends
    return (values - low) / ((high - low) or 1)


def _scale_fills(theme: Theme, positions: np.ndarray, is_diverging: bool) -> list[Fill]:
    return [Fill(colour) for colour in theme.scale(positions, is_diverging)]


def _bars_from(
    origin: float, positions: np.ndarray, fills: list[Fill], theme: Theme
) -> list[list[BarSegment]]:
    """Return a bar from the origin to each position, with the origin marked unless it is an end."""
    begins = np.clip(np.minimum(positions, origin - _SHORTEST_BAR), 0, 1)
    ends = np.clip(np.maximum(positions, origin + _SHORTEST_BAR), 0, 1)
    bars = [[BarSegment(*each)] for each in zip(begins.tolist(), ends.tolist(), fills)]
    if 0 < origin < 1:
        half = _SHORTEST_BAR / 2
        for bar in bars:
            bar.append(BarSegment(origin - half, origin + half, Fill(theme.faint_text)))
    return bars


def _number_swatches(ticks: np.ndarray, fills: list[Fill], digits: int) -> list[Swatch]:
    """Return a swatch for each tick, but only one for ticks that read alike."""
    by_text = {rformat.readable(tick, digits): fill for tick, fill in zip(ticks, fills)}
    return [Swatch(text, fill) for text, fill in by_text.items()]


class WrappedKey(NamedTuple):
    """A key's sentences and swatches, wrapped to a width and measured."""

    sentences: TextBlock
    swatches: list[Swatch]  # with their names wrapped
    n_columns: int
    width: float
    height: float


def wrap_key(key: Key, font: Font, max_width: float, is_short: bool) -> WrappedKey:
    """Set a key in the fewest rows that fit. One that `is_short` has its summary for its notes."""
    em = font.em
    notes = [key.summary] if is_short else key.notes
    sentences = font.wrap([*notes, *key.cautions], max_width)
    indent = (_SWATCH_WIDTH + _AFTER_SWATCH) * em
    gap = _COLUMN_GAP * em
    names = [font.wrap([swatch.name], max_width - indent) for swatch in key.swatches]
    for n_rows in range(1, len(names) + 1):
        columns = _into_columns(names, math.ceil(len(names) / n_rows))
        widths = [max(name.width for name in column) + indent + gap for column in columns]
        width = sum(widths) - gap
        if width <= max_width:
            break
    height = max(sum(name.height + _ROW_GAP * em for name in column) for column in columns)
    return WrappedKey(
        sentences=sentences,
        swatches=[Swatch(name.text, swatch.fill) for name, swatch in zip(names, key.swatches)],
        n_columns=len(columns),
        width=max(width, sentences.width),
        height=sentences.height + height + 0.2 * em,
    )


def _into_columns(names: list[TextBlock], n_columns: int) -> list[list[TextBlock]]:
    """Fill columns as a legend does: one after another, with the longer ones first."""
    n_rows, n_longer = divmod(len(names), n_columns)
    starts = [column * n_rows + min(column, n_longer) for column in range(n_columns + 1)]
    return [names[start:stop] for start, stop in pairwise(starts)]


def draw_key(
    ax: Axes, key: WrappedKey, top_centre: tuple[float, float], theme: Theme, em: float
) -> Legend:
    """Add a key as the Axes' legend, whose title holds the sentences."""
    legend = ax.legend(
        [_swatch_patch(swatch.fill) for swatch in key.swatches],
        ["swatch"] * len(key.swatches),
        title="sentences",
        loc="upper center",
        bbox_to_anchor=top_centre,
        bbox_transform=ax.transData,
        ncols=key.n_columns,
        fontsize=em,
        title_fontsize=em,
        frameon=False,
        handlelength=_SWATCH_WIDTH,
        handleheight=_SWATCH_WIDTH * 0.9,
        handletextpad=_AFTER_SWATCH,
        columnspacing=_COLUMN_GAP,
        labelspacing=_ROW_GAP,
        borderpad=0,
        borderaxespad=0,
    )
    # The texts are set afterwards, because a legend drops a name that begins with an underscore.
    for text, swatch in zip(legend.get_texts(), key.swatches):
        text.set(text=swatch.name, color=theme.text, **LITERAL_TEXT)
    legend.get_title().set(
        text=key.sentences.text, color=theme.faint_text, multialignment="center", **LITERAL_TEXT
    )
    legend.set_in_layout(False)
    return legend


def _swatch_patch(fill: Fill | None) -> Patch:
    if fill is None:
        return Patch(visible=False)
    return Patch(
        facecolor=tuple(fill.colour), edgecolor=fill.hatch_colour, hatch=fill.hatch, linewidth=0
    )
