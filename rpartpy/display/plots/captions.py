"""What a picture of a tree says at each node."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...base.checks import real_number, whole_number
from ...engine.tree import LEFT, RIGHT
from ...formula.syntax import bare_name_of
from ...model.fit import Fit
from ...model.node_texts import node_texts
from ..text.words import Phrases, read_digits

MOST_LEAVES = 500
_LINE, _MOST_LINES, _LONGEST_LEVEL = 26, 4, 22
_SPACE = "\u00a0"  # keeps a sign on one line with its cut, while wrapping


@dataclass(frozen=True)
class Options:
    """The arguments of `plot` and `text`."""

    uniform: bool = True
    branch: float = 1
    compress: bool = True
    margin: float = 0
    max_depth: int | None = None
    digits: int = 4
    minlength: int = 0
    splits: bool = True
    use_n: bool = False
    all: bool = True
    fancy: bool = False

    def __post_init__(self) -> None:
        if real_number("branch", self.branch, 0) > 1:
            raise ValueError(f"branch must be from 0 to 1; got {self.branch}")
        real_number("margin", self.margin, 0)
        whole_number("max_depth", 0 if self.max_depth is None else self.max_depth)
        whole_number("minlength", self.minlength)
        read_digits(self.digits)


class Caption(NamedTuple):
    """The texts of one node that is shown. Any may be empty."""

    node: int
    children: tuple[int, ...]
    prediction: str
    detail: str
    question: str  # the condition for going left, or what a stub hides
    lead: str  # on the branch into the node
    is_stub: bool


def shorten(text: str, length: int) -> str:
    """One line, with its middle left out if it is too long."""
    text = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return (
        text if len(text) <= length else f"{text[: length * 2 // 3]}…{text[-(length // 3) + 1 :]}"
    )


def _wrap(text: str, most_lines: int) -> str:
    lines = textwrap.wrap(shorten(text, _LINE * most_lines), _LINE, break_on_hyphens=False)
    return "\n".join(lines).replace(_SPACE, " ")


def _condition(phrases: Phrases, split: int, side: int) -> str:
    name, var = shorten(phrases.name(split), 2 * _LINE), phrases.vars[split]
    if not phrases.encoder.variables[var].has_levels or phrases.minlength == 1:
        sign, value = phrases.test(split, side).replace(">=", "≥", 1).split(None, 1)
        test = f"{sign} {shorten(value, _LINE - 2)}"
        return f"{name} {test}" if len(name) + len(test) < _LINE else f"{_wrap(name, 2)}\n{test}"
    names, codes = phrases.levels(var), phrases.fit.level_sides(split)[side]
    levels = [shorten(names[code], _LONGEST_LEVEL) or '""' for code in codes[: _LINE * _MOST_LINES]]
    for count in range(len(levels), 0, -1):
        more = [f"… {len(codes) - count} more"] if count < len(codes) else []
        listing = ", ".join(level.replace(" ", _SPACE) for level in levels[:count] + more)
        lines = textwrap.wrap(f"{name} = {listing}", _LINE, break_on_hyphens=False)
        if len(lines) <= _MOST_LINES:
            break
    return "\n".join(lines).replace(_SPACE, " ")


def _percent(share: float) -> str:
    return "<1%" if share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def write_captions(fit: Fit, options: Options) -> list[Caption]:
    nodes, depths = fit.tree.nodes, fit.tree.depths()
    deepest = depths.max() if options.max_depth is None else options.max_depth
    shown = np.flatnonzero(depths <= deepest)
    if len(shown) // 2 + 1 > MOST_LEAVES:
        raise ValueError(
            f"a picture may have at most {MOST_LEAVES} leaves; got {len(shown) // 2 + 1}. "
            "Prune the tree, or pass max_depth=."
        )
    phrases = Phrases(fit, options.digits, options.minlength, readable=True)
    texts = node_texts(fit, "text", options.digits, options.use_n, shown)
    places = {node: place for place, node in enumerate(shown.tolist())}
    captions, leads = [], {}
    for at, text, after in zip(places, texts, [*shown[1:], len(nodes)]):
        node, is_open = nodes[at], nodes[at]["left"] in places
        children = (places[node["left"]], places[node["right"]]) if is_open else ()
        hidden, question = (after - at) // 2, ""
        if is_open and options.splits and options.fancy:
            for side, child in zip((LEFT, RIGHT), children):
                leads[child] = _condition(phrases, node["first_split"], side)
        elif is_open and options.splits:
            question = _condition(phrases, node["first_split"], LEFT)
        elif hidden:
            question = f"… {hidden} more split{'s' * int(hidden > 1)}"
        first, *others = text.strip().split("\n")
        lines = [*(_wrap(line, 3) for line in others[:6]), _percent(node["n"] / nodes["n"][0])]
        label = (_wrap(first, 2), "\n".join(lines)) if options.all or not is_open else ("", "")
        captions.append(
            Caption(at, children, *label, question, leads.get(places[at], ""), hidden > 0)
        )
    return captions


def response_caption(fit: Fit) -> str:
    return shorten(bare_name_of(fit.description.encoder.formula.response), 40)
