"""The conditions in a picture, as a person would write them: `smoke = 0`, `nodes ≤ 2`."""

import math
from collections.abc import Callable, Sequence

from ...model.cuts import Cut
from ...model.single_tree import Fit
from .formatting import (
    LevelNames,
    has_sign,
    quote_level,
    read_digits,
    shorten,
    write_cut,
    write_logical,
)
from .paths import Bound, Limit, Paths

_SIGNS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}

# In characters.
_LONGEST_LIST = 120
_LONGEST_LEVEL = 48

# More levels of an ordered factor than this are shown as a range.
_MOST_ORDERED_LISTED = 4


class Conditions:
    """The condition that leads into each node, as phrases between which a line may break.

    A node is its index in `fit.tree.nodes`. `name(var)` gives what to call a predictor.

    >>> from rpartpy import datasets, rpart
    >>> fit = rpart("Mileage ~ Weight", datasets.load("car.test.frame"), cp=0.1)
    >>> Conditions(fit, digits=3, minlength=0, name=lambda var: "Weight").path_to(3)
    [['Weight', '≥ 2568'], ['Weight', '≤ 3087']]
    """

    def __init__(self, fit: Fit, digits: int, minlength: int, name: Callable[[int], str]) -> None:
        self._fit = fit
        self._digits = read_digits(digits)
        self._name = name
        self._variables = fit.description.encoder.variables
        self._level_names = LevelNames(self._variables, minlength)
        self._paths = Paths(fit)

    def into(self, node: int) -> list[str]:
        """Return the condition that leads into a node other than the root."""
        limit = self._paths.last_limit(node)
        parent = self._fit.tree.nodes["parent"][node]
        if limit.high and limit.high.node == parent:
            return self._on_cut(limit.var, limit.high, is_low=True)
        if limit.low:
            return self._on_cut(limit.var, limit.low, is_low=False)
        return self._on_levels(limit)

    def path_to(self, node: int) -> list[list[str]]:
        """Return the conditions from the root to a node, less any that a later one implies."""
        by_split_node = {}
        for limit in self._paths.limits(node).values():
            if limit.low:
                by_split_node[limit.low.node] = self._on_cut(limit.var, limit.low, is_low=False)
            if limit.high:
                by_split_node[limit.high.node] = self._on_cut(limit.var, limit.high, is_low=True)
            if not (limit.low or limit.high):
                by_split_node[self._fit.tree.nodes["parent"][limit.node]] = self._on_levels(limit)
        # Nodes are in preorder, so an ancestor's index is the smaller.
        return [by_split_node[each] for each in sorted(by_split_node)]

    def _on_cut(self, var: int, bound: Bound, is_low: bool) -> list[str]:
        """Describe the rows below a cut if `is_low`, and otherwise the rest."""
        name = self._name(var)
        variable = self._variables[var]
        if variable.kind == "boolean":
            source = self._fit.description.encoder.formula.predictors[var]
            return write_logical(source, name, not is_low, _SIGNS)
        cut = self._fit.cuts.get(bound.number)
        if variable.kind == "number" and cut and cut.is_whole:
            return [name, _on_whole_numbers(bound.cut, cut, is_low)]
        written = write_cut(variable, bound.cut, cut, self._digits)
        if is_low:
            sign = "≤" if written.equal_is_low else "<"
        else:
            sign = ">" if written.equal_is_low else "≥"
        return [name, f"{sign} {written.text}"]

    def _on_levels(self, limit: Limit) -> list[str]:
        """List the levels that can reach a node or, if only they fit, those of its sibling."""
        name = self._name(limit.var)
        level_names = self._level_names.of(limit.var)
        own = [level_names[code] for code in limit.codes]
        if self._level_names.are_letters(limit.var):
            return [name, "= " + "".join(own)]
        if self._variables[limit.var].kind == "ordered" and len(own) > _MOST_ORDERED_LISTED:
            first = shorten(own[0], _LONGEST_LEVEL)
            last = shorten(own[-1], _LONGEST_LEVEL)
            return [f"{name}:", first, f"to {last}"]

        listed = _levels_that_fit(own)
        if len(listed) == len(own):
            return _list_levels(name, listed)
        sibling_limit = self._paths.last_limit(self._sibling(limit.node))
        others = _levels_that_fit([level_names[code] for code in sibling_limit.codes])
        if len(others) == len(sibling_limit.codes):
            return _list_levels(name, others, is_negated=True)
        return _list_levels(name, [*listed, f"… {len(own) - len(listed)} more"])

    def _sibling(self, node: int) -> int:
        nodes = self._fit.tree.nodes
        parent = nodes[nodes["parent"][node]]
        return int(parent["right"] if parent["left"] == node else parent["left"])


def _on_whole_numbers(value: float, cut: Cut, is_low: bool) -> str:
    """Describe one side of a cut between whole numbers: "≤ 2" and "≥ 3", rather than "< 2.5"."""
    if cut.codes:
        low_code, high_code = cut.codes
        return f"= {low_code if is_low else high_code}"
    first_above = math.ceil(value)
    if not is_low:
        return f"≥ {first_above}"
    if cut.is_count and first_above == 1:
        return "= 0"
    return f"≤ {first_above - 1}"


def _levels_that_fit(names: Sequence[str]) -> list[str]:
    """Shorten and quote these levels, and return as many as a condition has room for."""
    listed = []
    length = 0
    for name in names:
        level = quote_level(shorten(name, _LONGEST_LEVEL))
        length += len(level) + len(", ")
        if length > _LONGEST_LIST:
            break
        listed.append(level)
    return listed


def _list_levels(name: str, levels: list[str], is_negated: bool = False) -> list[str]:
    """Return the phrases of `name = a, b`, or of `name: <20, b` where a level holds a sign."""
    phrases = [f"{level}," for level in levels[:-1]] + levels[-1:]
    if not any(has_sign(level) for level in levels):
        sign = "≠" if is_negated else "="
        return [f"{name} {sign}", *phrases]
    if is_negated:
        phrases[0] = f"not {phrases[0]}"
    return [f"{name}:", *phrases]
