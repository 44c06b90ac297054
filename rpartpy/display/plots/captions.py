"""What a picture of a tree says at each node. Every number comes with a word for what it is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...base import rformat
from ...methods.styles import STYLES
from ...model.node_texts import node_texts
from ...model.single_tree import Fit
from ..text.conditions import Conditions, shorten
from .naming import Naming
from .options import Options

MOST_LEAVES = 500
_MOST_LEAVES_IN_FULL = 32
_MOST_SHARED_DIGITS = 12  # values that share more differ only by rounding
_MOST_CLASSES_COUNTED, _MOST_OWN_LINES, _LONGEST_LINE = 6, 7, 80

Phrases = Sequence[str]
"""One statement, in pieces that a line should break between, if it must break."""


class Estimate(NamedTuple):
    """A node's label in words."""

    quantity: str  # what the headline measures, if it is a number
    headline: str
    details: list[Phrases]
    gist: Phrases = ()  # what is kept of the details where a node has only one line


class Caption(NamedTuple):
    """The texts of one node that is shown."""

    node: int  # its index in the tree
    number: int
    depth: int
    children: tuple[int, ...]  # their indexes among the captions
    condition: Phrases  # that leads into it
    estimate: Estimate
    size: Phrases
    hidden: str  # what `max_depth` has folded away beneath it


def percent(share: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if 0 < share <= 0.005:
        return "<1%"
    # Halves go to the even digit whatever their last bit, so that two shares add up to 100%.
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{round(100 * share, 9):.0f}%"


def is_large(nodes: int) -> bool:
    """Whether a picture is wider than any page, so that each node leaves more to the key."""
    return nodes // 2 + 1 > _MOST_LEAVES_IN_FULL


def shows_shares(fit: Fit, nodes: int) -> bool:
    return is_weighted(fit) or not is_large(nodes)


def digits_for(values: np.ndarray, digits: int) -> int:
    """More than were asked for if the values are so close that they would all read alike."""
    finite = values[np.isfinite(values)]
    if not len(finite) or not np.ptp(finite):
        return digits
    shared = int(np.log10(abs(finite).max() / np.ptp(finite)))
    return max(digits, shared + 3) if 1 < shared < _MOST_SHARED_DIGITS else digits


def class_names(fit: Fit) -> list[str]:
    return [shorten(name, 60) or '""' for name in fit.description.class_names or []]


def class_headlines(fit: Fit) -> list[str]:
    """The classes' names for use beside numbers, where a bare 2 would read as a quantity."""
    names = class_names(fit)
    has_letters = any(letter.isalpha() for name in names for letter in name)
    return names if has_letters else [f"class {name}" for name in names]


def has_own_text(fit: Fit) -> bool:
    """Whether the method has a `text` format that is not the package's."""
    is_inherited = type(fit.description.style).text in {style.text for style in STYLES.values()}
    return "text" in fit.description.formats or not is_inherited


def is_weighted(fit: Fit) -> bool:
    return not np.allclose(fit.tree.nodes["weight"], fit.tree.nodes["n"], rtol=1e-9, atol=0)


def has_priors(fit: Fit) -> bool:
    """Whether class probabilities are other than the classes' shares of a node."""
    root, classes = fit.tree.labels[:1], len(fit.description.class_names or [])
    counts = fit.description.style.counts(root, classes)
    shares = fit.description.shares(root)
    if counts is None or shares is None:
        return False
    return not np.allclose(shares * counts.sum(), counts, rtol=1e-6, atol=0)


def write_captions(fit: Fit, options: Options, naming: Naming) -> list[Caption]:
    nodes, depths = fit.tree.nodes, fit.tree.depths()
    deepest = depths.max() if options.max_depth is None else options.max_depth
    shown = np.flatnonzero(depths <= deepest)
    if len(shown) // 2 + 1 > MOST_LEAVES:
        raise ValueError(
            f"a picture may have at most {MOST_LEAVES} leaves; got {len(shown) // 2 + 1}. "
            f"Prune the tree, or pass max_depth={depth_for_leaves(fit, MOST_LEAVES)} or less."
        )
    conditions = Conditions(fit, options.digits, options.minlength, naming.predictor)
    places = {node: place for place, node in enumerate(shown.tolist())}
    of_weight = " of weight" * is_weighted(fit)
    is_terse = not shows_shares(fit, len(shown))
    captions = []
    for at, estimate, after in zip(
        places, _estimates(fit, shown, options), [*shown[1:], len(nodes)]
    ):
        node, hidden = nodes[at], (after - at) // 2
        share = percent(node["weight"] / nodes["weight"][0])
        captions.append(
            Caption(
                node=at,
                number=int(node["number"]),
                depth=int(depths[at]),
                children=tuple(places[each] for each in node[["left", "right"]] if each in places),
                condition=conditions.into(at) if at and options.splits else [],
                estimate=estimate,
                size=[f"n = {node['n']}", *([] if is_terse else [f"({share}{of_weight})"])],
                hidden=f"… {hidden} more split{'s' * int(hidden > 1)}" if hidden else "",
            )
        )
    return captions


def depth_for_leaves(fit: Fit, most: int) -> int:
    """The greatest `max_depth` that shows no more than so many leaves."""
    leaves = np.bincount(fit.tree.depths()).cumsum() // 2 + 1
    return int(np.sum(leaves <= most)) - 1


def _estimates(fit: Fit, shown: np.ndarray, options: Options) -> list[Estimate]:
    if has_own_text(fit):
        texts = node_texts(fit, "text", options.digits, options.use_n, shown)
        return list(map(_in_own_words, texts))
    if fit.ylevels is None:
        return _of_values(fit, fit.tree.labels[shown], options.digits)
    return _of_classes(fit, fit.tree.labels[shown], options)


def _in_own_words(text: str) -> Estimate:
    lines = [shorten(line, _LONGEST_LINE) for line in text.strip().split("\n")]
    if len(lines) > _MOST_OWN_LINES:
        lines[_MOST_OWN_LINES - 1 :] = ["…"]
    details = [line for line in lines[1:] if line]
    return Estimate("", lines[0], [[line] for line in details], details)


def _of_values(fit: Fit, labels: np.ndarray, digits: int) -> list[Estimate]:
    style = fit.description.style
    quantity = style.names[0] if style.names else style.quantity.format("").strip() or "estimate"
    if is_large(len(labels)) and labels.shape[1] == 1:
        quantity = ""
    names = [shorten(name, _LONGEST_LINE) for name in fit.description.label_names(labels.shape[1])]
    estimates, by_column = [], [digits_for(column, digits) for column in labels.T]
    for label in labels.tolist():
        first, *others = map(rformat.readable, label, by_column)
        details: list[Phrases] = [[f"{name} = {text}"] for name, text in zip(names[1:], others)]
        estimates.append(Estimate(shorten(quantity, _LONGEST_LINE), first, details))
    return estimates


def _of_classes(fit: Fit, labels: np.ndarray, options: Options) -> list[Estimate]:
    names, predicted = class_headlines(fit), labels[:, 0].astype(np.intp) - 1
    shares = fit.description.shares(labels)
    if shares is None:
        return [Estimate("", names[code], []) for code in predicted]
    counts = fit.description.style.counts(labels, len(names)) if options.use_n else None
    # Weights keep counts from adding up to n, and priors keep a probability from following them.
    form = "wt. " * is_weighted(fit) + "{} (" + "prob. " * has_priors(fit) + "{})"
    estimates = []
    for at, code in enumerate(predicted):
        gist = [f"prob. {percent(shares[at, code])}"]
        details: list[Phrases] = [gist]
        if counts is not None:
            details = _counted(names, code, counts[at], shares[at], form, options.digits)
        elif len(names) == 2 and not is_large(len(labels)):
            # A reader wants the risk of the event in every node, and either class may be that.
            details = [[f"{name}:", percent(share)] for name, share in zip(names, shares[at])]
        estimates.append(Estimate("", names[code], details, gist))
    return estimates


def _counted(
    names: list[str], predicted: int, counts: np.ndarray, shares: np.ndarray, form: str, digits: int
) -> list[Phrases]:
    """A line for each class, or for the predicted one, the likeliest, and the rest together."""

    def line(name: str, codes: Sequence[int]) -> Phrases:
        count, share = counts.take(codes).sum(), shares.take(codes).sum()
        return [f"{name}:", form.format(rformat.readable(count, digits), percent(share))]

    if len(names) <= _MOST_CLASSES_COUNTED:
        return [line(name, [code]) for code, name in enumerate(names)]
    order = np.argsort(-shares, kind="stable")
    ranked = [predicted, *order[(order != predicted) & (counts[order] > 0)]]
    listed, rest = ranked[:3], ranked[3:]
    lines = [line(names[code], [code]) for code in listed]
    return [*lines, line("others", rest)] if rest else lines
