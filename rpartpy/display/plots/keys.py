"""What a picture's colours and bars stand for, and the words of the key that says so."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from ...base import rformat
from ...model.description import Description
from ...model.single_tree import Fit
from ..text.conditions import shorten
from .captions import (
    Caption,
    class_headlines,
    class_names,
    digits_for,
    has_own_text,
    has_priors,
    is_large,
    is_weighted,
    percent,
    shows_shares,
)
from .naming import Naming
from .options import Options
from .theme import Fill, Theme

_MOST_ENTRIES, _MOST_PRIORS, _LONGEST_QUANTITY = 30, 4, 80
_SLIVER = 0.015  # the least of a bar that shows


class Segment(NamedTuple):
    """Part of a node's bar, which runs from 0 to 1."""

    begin: float
    end: float
    fill: Fill


class Key(NamedTuple):
    fills: list[Fill]  # of each node shown
    bars: list[list[Segment]]
    swatches: list[tuple[str, Fill | None]]
    summary: str  # what the colours are of; it stands for the notes where they have no room
    notes: list[str]  # sentences on how to read a node
    cautions: list[str]  # sentences on what a reader could not guess, which are never left out


def make_key(
    fit: Fit, captions: list[Caption], options: Options, theme: Theme, naming: Naming
) -> Key:
    shown, response = [caption.node for caption in captions], naming.response
    labels = fit.tree.labels[shown]
    if fit.ylevels is not None:
        key = _key_of_classes(fit, labels, theme, response, options.use_n)
    else:
        style = fit.description.style
        quantity = style.quantity.format(response)
        if style.names:
            quantity = shorten(style.names[0], _LONGEST_QUANTITY)
        elif quantity == response:
            quantity = f"the method's estimate for {response}"
        elif "{}" not in style.quantity and naming.is_response_named:
            quantity = f"{quantity} of {response}"
        colour = _key_of_ratios if style.is_ratio and labels[0, 0] > 0 else _key_of_values
        key = colour(fit, labels[:, 0], theme, quantity, digits_for(labels[:, 0], options.digits))
    whole = "the total weight" if is_weighted(fit) else "all rows"
    share = f" (and share of {whole}, also by branch width)" * shows_shares(fit, len(shown))
    notes = [*key.notes, f"n: rows{share}."]
    cautions = key.cautions + ["All figures but n are weighted."] * is_weighted(fit)
    notes += _where_missing_values_go(fit, [each.node for each in captions if each.children])
    if not fit.tree.nodes["n"][shown].all():
        cautions.append("A node without rows takes its parent's estimate.")
    if options.node_numbers:
        notes.append("Nodes are numbered in the small frames.")
    summary = f"{'Colour' if has_own_text(fit) else 'Bold and colour'}: {key.summary}."
    return key._replace(summary=summary, notes=notes, cautions=cautions)


def _where_missing_values_go(fit: Fit, inner: list[int]) -> list[str]:
    """Such rows are counted in nodes whose conditions do not describe them."""
    sizes, nodes, counts = (
        fit.as_grown.nodes["n"],
        fit.as_grown.nodes[inner],
        fit.tree.splits["count"],
    )
    surrogates = zip(nodes["first_split"] + 1 + nodes["ncompete"], nodes["nsurrogate"])
    if fit.control.usesurrogate and any(counts[at:][:many].any() for at, many in surrogates):
        fate = "follow surrogate splits"
    elif (sizes[nodes["left"]] + sizes[nodes["right"]] < nodes["n"]).any():
        fate = "go no further"
    # A split's count also leaves out rows of no weight, which may lack nothing.
    elif (counts[nodes["first_split"]] < nodes["n"]).any() and not is_weighted(fit):
        fate = "go with the majority"
    else:
        return []
    return [f"Rows that lack a split's predictor {fate}."]


def class_fills(fit: Fit, theme: Theme) -> list[Fill]:
    description = fit.description
    assert description.ylevels is not None
    is_ordered = description.style.is_ordinal or bool(description.is_ordered)
    return theme.fills(description.ylevels.tolist(), is_ordered)


def _key_of_classes(fit: Fit, labels: np.ndarray, theme: Theme, response: str, use_n: bool) -> Key:
    description, predicted = fit.description, labels[:, 0].astype(np.intp) - 1
    names, fills, shares = class_names(fit), class_fills(fit, theme), description.shares(labels)
    if shares is None:
        shares, notes = np.eye(len(names))[predicted], [f"{response}: the predicted class."]
    else:
        reading = "predicted class in bold, then its probability; bars show all classes"
        if has_own_text(fit):
            reading = "bars show class probabilities"
        elif use_n and description.style.counts(labels, len(names)) is not None:
            count = "weight" if is_weighted(fit) else "count"
            reading = f"predicted class in bold, then each class's {count} (and probability)"
        elif len(names) == 2 and not is_large(len(labels)):
            reading = "predicted class in bold, then each class's probability"
        notes = [f"{response}: {reading}."]
    cautions = []
    if has_priors(fit):
        priors = ", ".join(map("{} {}".format, class_headlines(fit), map(percent, shares[0])))
        listed = f" ({priors})" if len(names) <= _MOST_PRIORS else ", shown at the root"
        cautions.append(f"Probabilities assume priors{listed}; counts do not.")
    cautions += _how_a_class_is_chosen(description)
    bars = [
        [Segment(end - share, end, fill) for share, end, fill in zip(row, ends, fills) if share > 0]
        for row, ends in zip(shares.tolist(), shares.cumsum(axis=1).tolist())
    ]
    codes = np.unique(predicted) if len(names) > _MOST_ENTRIES else np.arange(len(names))
    swatches: list[tuple[str, Fill | None]]
    swatches = [(names[code], fills[code]) for code in codes[:_MOST_ENTRIES]]
    if len(swatches) < len(names):
        swatches.append((f"… {len(names) - len(swatches)} more", None))
    summary = f"predicted {response}"
    return Key([fills[code] for code in predicted], bars, swatches, summary, notes, cautions)


def _how_a_class_is_chosen(description: Description) -> list[str]:
    """Nothing needs saying where it is the likeliest."""
    loss = description.loss
    if loss is None or np.array_equal(loss, 1 - np.eye(len(loss))):
        return []
    distances = abs(np.subtract(*np.indices(loss.shape)))
    if description.style.is_ordinal and np.array_equal(loss, distances):
        return ["The predicted class is the median one."]
    return ["A loss matrix picks the class, which need not be the likeliest."]


def _key_of_values(fit: Fit, values: np.ndarray, theme: Theme, quantity: str, digits: int) -> Key:
    """Bars span the response if the method says so. Otherwise they start from 0, as effects do."""
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    least, most, span = finite.min(), finite.max(), fit.description.span
    values = np.clip(np.nan_to_num(values, nan=least), least, most)
    marks = np.array(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(least, most))
    marks = marks[(marks >= least) & (marks <= most)] if most > least else finite[:1]
    is_signed = span is None and least < 0 < most
    first, last = (-max(-least, most), max(-least, most)) if is_signed else (least, most)
    fills, swatches = (
        _from_ramp(theme, (each - first) / ((last - first) or 1), is_signed)
        for each in (values, marks)
    )
    low, high = span or (min(least, 0), max(most, 0))
    origin = 0 if span else -low / ((high - low) or 1)
    bars = _bars((values - low) / ((high - low) or 1), origin, fills, theme)
    ends = " to ".join(rformat.readable(end, digits) for end in (low, high))
    scale = f"from 0, on a scale of {ends}" if origin else f"from {ends}"
    note = f"Each node shows {quantity}, also by colour and by a bar {scale}."
    return Key(
        fills,
        bars,
        _swatches(marks, swatches, max(digits, 6)),
        quantity,
        [note],
        [],
    )


def _key_of_ratios(fit: Fit, values: np.ndarray, theme: Theme, quantity: str, digits: int) -> Key:
    """Half the root's value is as far to one side as twice it is to the other."""
    root = values[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values / root)
    reach = max(abs(logs[np.isfinite(logs)]).max(), np.log(1.5))
    places = 0.5 + np.clip(np.nan_to_num(logs), -reach, reach) / (2 * reach)
    low, high = root * np.exp(reach * (2 * np.array([places.min(), places.max()]) - 1))
    marks = _ratio_marks(min(low, root / 1.2), max(high, root * 1.2))
    fills, swatches = (
        _from_ramp(theme, each, is_diverging=True)
        for each in (places, 0.5 + np.log(marks / root) / (2 * reach))
    )
    bars = _bars(places, 0.5, fills, theme)
    ends = " to ".join(rformat.readable(end, digits) for end in root * np.exp([-reach, reach]))
    notes = [
        f"Each node shows {quantity}, also by colour and by a bar on a log scale of {ends}.",
        f"Bars start from {rformat.readable(root, digits)}, the value for all rows.",
    ]
    return Key(fills, bars, _swatches(marks, swatches, 6), f"{quantity} (log scale)", notes, [])


def _ratio_marks(low: float, high: float) -> np.ndarray:
    """A handful of round numbers between two positive ones."""
    steps = (1, 1.5, 2, 3, 5, 7) if high <= 6 * low else (1, 2, 5) if high <= 200 * low else (1,)
    # Within a factor of 2, even steps are as good as ratios.
    locator = (
        MaxNLocator(5)
        if high <= 2 * low
        else LogLocator(subs=steps, numticks=9 if steps[1:] else 7)
    )
    marks = np.array(locator.tick_values(low, high))
    return marks[(marks >= low) & (marks <= high)]


def _from_ramp(theme: Theme, places: np.ndarray, is_diverging: bool = False) -> list[Fill]:
    return list(map(Fill, theme.ramp(is_diverging)(np.clip(places, 0.0, 1.0))[:, :3]))


def _bars(
    places: np.ndarray, origin: float, fills: list[Fill], theme: Theme
) -> list[list[Segment]]:
    """Each runs from the origin, which is marked unless it is at an end."""
    mark = Segment(origin - _SLIVER / 2, origin + _SLIVER / 2, Fill(theme.faint_ink))
    marks = [mark] if 0 < origin < 1 else []
    begins = np.clip(np.minimum(places, origin - _SLIVER), 0, 1)
    ends = np.clip(np.maximum(places, origin + _SLIVER), 0, 1)
    return [[Segment(*each), *marks] for each in zip(begins.tolist(), ends.tolist(), fills)]


def _swatches(marks: np.ndarray, fills: list[Fill], digits: int) -> list[tuple[str, Fill | None]]:
    return list({rformat.readable(mark, digits): fill for mark, fill in zip(marks, fills)}.items())
