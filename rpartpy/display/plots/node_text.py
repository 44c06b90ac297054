"""What a picture of a tree says at each node. Every number comes with a word for what it is."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...base import rformat
from ...methods.styles import STYLES
from ...model.node_texts import node_texts
from ...model.single_tree import Fit
from ..text.conditions import Conditions
from ..text.formatting import format_p_value, shorten
from .options import LONGEST_TEXT, DisplayNames, Options

_MOST_LEAVES = 500
_MOST_LEAVES_IN_FULL = 32
_MOST_COMMON_DIGITS = 12  # Values that have more in common differ only by rounding.
_MOST_CLASSES_COUNTED = 6
_MOST_METHOD_LINES = 7
_LONGEST_CLASS_NAME = 60

Phrases = Sequence[str]
"""One statement, in pieces that a line should break between, if it must break."""


class LabelText(NamedTuple):
    """A node's label in words."""

    quantity: str  # what the headline is, unless it is the likeliest class: "mean" or "median"
    headline: str  # the prediction, in bold: "24.58" or "setosa"
    details: list[Phrases]  # a line each: ["prob. 98%"]
    short_details: Phrases = ()  # what is kept of them where a node has only one line


class NodeText(NamedTuple):
    """The texts of one node that is shown."""

    node: int  # its index in the tree
    number: int
    depth: int
    children: tuple[int, ...]  # their indexes among the nodes shown
    condition: Phrases  # that leads into it: ["age", "< 62.5"]
    label: LabelText
    size: Phrases  # ["n = 61", "(42%)"]
    folded: str  # what `max_depth` hides beneath it: "… 3 more splits"
    p_value: str  # of its split, if a test chose that: "p = 0.003"


def describe_nodes(fit: Fit, options: Options, names: DisplayNames) -> list[NodeText]:
    """Write the texts of the nodes down to `options.max_depth`, in preorder.

    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Species ~ .", datasets.load("iris"))
    >>> leaf = describe_nodes(fit, Options(), DisplayNames(fit.description, None))[1]
    >>> leaf.condition, leaf.label.headline, leaf.size
    (['Petal.Length', '< 2.45'], 'setosa', ['n = 50', '(33%)'])
    """
    nodes = fit.tree.nodes
    depths = fit.tree.depths()
    max_depth = depths.max() if options.max_depth is None else options.max_depth
    shown = np.flatnonzero(depths <= max_depth)
    if count_leaves(len(shown)) > _MOST_LEAVES:
        raise ValueError(
            f"a picture may have at most {_MOST_LEAVES} leaves; got {count_leaves(len(shown))}. "
            f"Prune the tree, or pass max_depth={depth_for_leaves(fit, _MOST_LEAVES)} or less."
        )
    conditions = Conditions(fit, options.digits, options.minlength, names.predictor)
    labels = _describe_labels(fit, shown, options)
    sizes = _describe_sizes(fit, shown)
    # In preorder, the nodes between two that are shown are all hidden beneath the first.
    hidden_splits = np.diff(shown, append=len(nodes)) // 2
    p_values = np.where(fit.tree.is_split, fit.node_p_values, np.nan)
    index_of = {node: index for index, node in enumerate(shown.tolist())}
    texts = []
    for node, index in index_of.items():
        children = (nodes["left"][node], nodes["right"][node])
        shows_split = options.splits and children[0] in index_of
        has_condition = node > 0 and options.splits
        texts.append(
            NodeText(
                node=node,
                number=int(nodes["number"][node]),
                depth=int(depths[node]),
                children=tuple(index_of[child] for child in children if child in index_of),
                condition=conditions.into(node) if has_condition else [],
                label=labels[index],
                size=sizes[index],
                folded=_describe_folded(hidden_splits[index]),
                p_value=format_p_value(p_values[node]) if shows_split else "",
            )
        )
    return texts


def count_leaves(n_nodes: int) -> int:
    return n_nodes // 2 + 1


def depth_for_leaves(fit: Fit, most: int) -> int:
    """Return the greatest `max_depth` that shows no more than so many leaves."""
    nodes_shown = np.bincount(fit.tree.depths()).cumsum()
    return sum(count_leaves(n_nodes) <= most for n_nodes in nodes_shown.tolist()) - 1


def is_large(n_nodes: int) -> bool:
    """Whether a picture is wider than any page, so that each node leaves more to the key."""
    return count_leaves(n_nodes) > _MOST_LEAVES_IN_FULL


def shows_share_of_rows(fit: Fit, n_nodes: int) -> bool:
    """Whether a node's share follows its `n`. A large picture drops it if `n` implies it."""
    return is_weighted(fit) or not is_large(n_nodes)


def is_weighted(fit: Fit) -> bool:
    return not np.allclose(fit.tree.nodes["weight"], fit.tree.nodes["n"], rtol=1e-9, atol=0)


def has_priors(fit: Fit) -> bool:
    """Whether class probabilities are other than the classes' shares of a node."""
    root = fit.tree.labels[:1]
    counts = fit.description.style.counts(root, len(fit.description.class_names or []))
    shares = fit.description.shares(root)
    if counts is None or shares is None:
        return False
    return not np.allclose(shares * counts.sum(), counts, rtol=1e-6, atol=0)


def class_rule(fit: Fit) -> Literal["likeliest", "median", "least loss"]:
    """Say which of its classes a node predicts, going by the loss matrix."""
    loss = fit.description.loss
    if loss is None or np.array_equal(loss, 1 - np.eye(len(loss))):
        return "likeliest"
    # The median minimises the distance between classes, however they are spaced along a line.
    scores = loss[0]
    is_distance = np.allclose(loss, abs(scores[:, None] - scores), rtol=1e-9, atol=0)
    if fit.description.style.is_ordinal and is_distance and (np.diff(scores) > 0).all():
        return "median"
    return "least loss"


def has_own_text(fit: Fit) -> bool:
    """Whether the method has a `text` format that is not the package's."""
    is_inherited = type(fit.description.style).text in {style.text for style in STYLES.values()}
    return "text" in fit.description.formats or not is_inherited


def format_percent(share: float) -> str:
    """Write a share as a whole percentage. Only none reads as 0%, and only all as 100%.

    >>> [format_percent(share) for share in (0, 0.001, 0.425, 0.575, 0.999)]
    ['0%', '<1%', '42%', '58%', '>99%']
    """
    if 0 < share <= 0.005:
        return "<1%"
    if 0.995 <= share < 1 - 1e-12:
        return ">99%"
    # Halves go to the even digit whatever their last bit, so that two shares add up to 100%.
    return f"{round(100 * share, 9):.0f}%"


def digits_to_tell_apart(values: np.ndarray, digits: int) -> int:
    """Return `digits`, or more if the values are so close that they would all read alike."""
    finite = values[np.isfinite(values)]
    if not len(finite) or not np.ptp(finite):
        return digits
    common_digits = int(np.log10(abs(finite).max() / np.ptp(finite)))
    if 1 < common_digits < _MOST_COMMON_DIGITS:
        return max(digits, common_digits + 3)
    return digits


def short_class_names(fit: Fit) -> list[str]:
    return [
        shorten(name, _LONGEST_CLASS_NAME) or '""' for name in fit.description.class_names or []
    ]


def class_headlines(fit: Fit) -> list[str]:
    """Return the classes' names for use beside numbers, where a bare 2 would read as a quantity."""
    names = short_class_names(fit)
    has_letters = any(letter.isalpha() for name in names for letter in name)
    return names if has_letters else [f"class {name}" for name in names]


def _describe_sizes(fit: Fit, shown: np.ndarray) -> list[Phrases]:
    nodes = fit.tree.nodes[shown]
    if not shows_share_of_rows(fit, len(shown)):
        return [[f"n = {n}"] for n in nodes["n"]]
    of_what = " of weight" if is_weighted(fit) else ""
    shares = nodes["weight"] / nodes["weight"][0]
    return [
        [f"n = {n}", f"({format_percent(share)}{of_what})"] for n, share in zip(nodes["n"], shares)
    ]


def _describe_folded(n_splits: int) -> str:
    if n_splits == 0:
        return ""
    return "… 1 more split" if n_splits == 1 else f"… {n_splits} more splits"


def _describe_labels(fit: Fit, shown: np.ndarray, options: Options) -> list[LabelText]:
    if has_own_text(fit):
        texts = node_texts(fit, "text", options.digits, options.use_n, shown)
        return [_from_method_text(text) for text in texts]
    if fit.ylevels is None:
        return _describe_values(fit, fit.tree.labels[shown], options.digits)
    return _describe_classes(fit, fit.tree.labels[shown], options)


def _from_method_text(text: str) -> LabelText:
    """Take the first line of what a method's `text` wrote as the headline."""
    lines = [shorten(line, LONGEST_TEXT) for line in text.strip().split("\n")]
    if len(lines) > _MOST_METHOD_LINES:
        lines[_MOST_METHOD_LINES - 1 :] = ["…"]
    details = [line for line in lines[1:] if line]
    return LabelText("", lines[0], [[line] for line in details], details)


def _describe_values(fit: Fit, labels: np.ndarray, digits: int) -> list[LabelText]:
    """Describe numeric labels (nodes, values). The first value is the headline."""
    style = fit.description.style
    n_nodes, n_values = labels.shape
    if is_large(n_nodes) and n_values == 1:
        quantity = ""  # The key names it.
    elif style.names:
        quantity = style.names[0]
    else:
        quantity = style.quantity.format("").strip() or "estimate"
    quantity = shorten(quantity, LONGEST_TEXT)
    names = [shorten(name, LONGEST_TEXT) for name in fit.description.label_names(n_values)]
    digits_by_column = [digits_to_tell_apart(column, digits) for column in labels.T]
    texts = []
    for label in labels.tolist():
        first, *others = map(rformat.readable, label, digits_by_column)
        details: list[Phrases] = [[f"{name} = {text}"] for name, text in zip(names[1:], others)]
        texts.append(LabelText(quantity, first, details))
    return texts


def _describe_classes(fit: Fit, labels: np.ndarray, options: Options) -> list[LabelText]:
    """Describe labels (nodes, values) whose first value is a class number, from 1."""
    names = class_headlines(fit)
    predicted = labels[:, 0].astype(np.intp) - 1
    shares = fit.description.shares(labels)
    if shares is None:
        return [LabelText("", names[code], []) for code in predicted]
    counts = fit.description.style.counts(labels, len(names)) if options.use_n else None
    # Weights keep counts from adding up to n, and priors keep a probability from following them.
    count_word = "wt. " if is_weighted(fit) else ""
    share_word = "prob. " if has_priors(fit) else ""
    # A class of low probability looks like a mistake, unless the node says why it was chosen.
    # With two classes, the key's word on the loss matrix is enough.
    rule = class_rule(fit)
    quantity = "" if rule == "likeliest" or len(names) == 2 else rule
    texts = []
    for at, code in enumerate(predicted):
        percent = format_percent(shares[at, code])
        probability = [f"prob. {percent}"]
        details: list[Phrases] = []
        if counts is not None:
            for name, codes in _classes_to_count(fit, names, code, counts[at], shares[at]):
                count = rformat.readable(counts[at, codes].sum(), options.digits)
                share = format_percent(shares[at, codes].sum())
                details.append([f"{name}:", f"{count_word}{count} ({share_word}{share})"])
        elif len(names) == 2 and not is_large(len(labels)):
            # A reader wants the risk of the event in every node, and either class may be that.
            for name, each in zip(names, shares[at]):
                details.append([f"{name}:", format_percent(each)])
        elif rule == "median":
            details.append([percent, "in this class"])
        else:
            details.append(probability)
        texts.append(LabelText(quantity, names[code], details, probability))
    return texts


def _classes_to_count(
    fit: Fit, names: list[str], predicted: int, counts: np.ndarray, shares: np.ndarray
) -> list[tuple[str, list[int]]]:
    """Return the name of each line of a node's counts, and the classes that it adds up.

    Of many classes, only the predicted one and the two likeliest others get lines of their own.
    """
    if len(names) <= _MOST_CLASSES_COUNTED:
        return [(name, [code]) for code, name in enumerate(names)]
    likeliest_first = np.argsort(-shares, kind="stable").tolist()
    others = [code for code in likeliest_first if code != predicted and counts[code] > 0]
    listed = [predicted, *others[:2]]
    if fit.description.style.is_ordinal:
        listed.sort()
    lines = [(names[code], [code]) for code in listed]
    if others[2:]:
        lines.append(("others", others[2:]))
    return lines
