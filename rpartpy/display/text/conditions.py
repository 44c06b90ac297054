"""A split put as a person would write it, for pictures: `smoke = 0`, `nodes ≤ 2`, `size: <=20`."""

import math
import re
from collections.abc import Callable, Sequence

from ...engine.tree import LEFT, RIGHT
from ...model.cuts import Cut
from ...model.fit import Fit
from .thresholds import threshold
from .words import Phrases

_SIGN = re.compile("[<>=≤≥≠]")
_LONGEST_LIST, _LONGEST_LEVEL = 120, 48  # in characters
_MOST_ORDERED_LISTED = 4


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def shorten(text: str, length: int) -> str:
    """One line, with its middle left out if it is too long."""
    text = one_line(text)
    if len(text) <= length:
        return text
    return f"{text[: length * 2 // 3]}…{text[-(length // 3) + 1 :]}"


def has_sign(level: str) -> bool:
    """Whether a level would read badly after an equals sign."""
    return bool(_SIGN.search(level))


def quoted(level: str) -> str:
    """A level as it stands in a list, where it must not be taken for two, or for none."""
    return f'"{level}"' if ", " in level or not level.strip() else level


class Conditions:
    """What sends a row to either side of a node, as phrases that a line may break between."""

    def __init__(self, fit: Fit, digits: int, minlength: int, name: Callable[[int], str]) -> None:
        """`name` gives what to call a predictor, from its index."""
        self.fit, self.name, self.phrases = fit, name, Phrases(fit, digits, minlength)

    def into(self, node: int) -> list[str]:
        """The condition that leads into a node other than the root."""
        return self._out_of(*self._parent_and_side(node))

    def _out_of(self, node: int, side: int) -> list[str]:
        record, phrases = self.fit.tree.nodes[node], self.phrases
        split = int(record["first_split"])
        var, is_low = phrases.vars[split], side == phrases.low_sides[split]
        name, variable = self.name(var), phrases.encoder.variables[var]
        if variable.has_levels:
            return self._of_levels(name, var, node, side)
        if variable.kind == "boolean":
            return [name, f"= {not is_low}"]
        value, cut = phrases.cuts[split], self.fit.cuts.get(int(record["number"]))
        if variable.kind == "number" and cut and cut.is_whole:
            return [name, _of_whole_numbers(value, cut, is_low)]
        limit = threshold(variable, value, cut, phrases.digits)
        signs = "≤>" if limit.is_low else "<≥"
        return [name, f"{signs[not is_low]} {limit.text}"]

    def path_to(self, node: int) -> list[list[str]]:
        """The conditions from the root down to a node, less any that a later one makes needless."""
        nodes, phrases = self.fit.tree.nodes, self.phrases
        path: dict[tuple[int, bool], list[str]] = {}
        while node:
            node, side = self._parent_and_side(node)
            split = nodes["first_split"][node]
            var, is_low = phrases.vars[split], side == phrases.low_sides[split]
            bound = var, is_low and not phrases.encoder.variables[var].has_levels
            path.setdefault(bound, self._out_of(node, side))
        return list(path.values())[::-1]

    def _parent_and_side(self, node: int) -> tuple[int, int]:
        record = self.fit.tree.nodes[node]
        return int(record["parent"]), RIGHT if record["number"] % 2 else LEFT

    def _of_levels(self, name: str, var: int, node: int, side: int) -> list[str]:
        spellings, sign = self.phrases.levels(var), "="
        own, others = (self._codes(var, node, each) for each in (side, 1 - side))
        if self.phrases.is_lettered(var):
            return [name, "= " + "".join(spellings[code] for code in own)]
        kind = self.phrases.encoder.variables[var].kind
        if kind == "ordered" and len(own) > _MOST_ORDERED_LISTED:
            first, last = (shorten(spellings[own[end]], _LONGEST_LEVEL) for end in (0, -1))
            return [f"{name}:", first, f"to {last}"]
        levels = _listing(spellings, own)
        if len(levels) < len(own) and len(_listing(spellings, others)) == len(others):
            levels, sign = _listing(spellings, others), "≠"
        elif len(levels) < len(own):
            levels.append(f"… {len(own) - len(levels)} more")
        first, *rest = [*(f"{level}," for level in levels[:-1]), levels[-1]]
        if any(map(has_sign, levels)):
            return [f"{name}:", first if sign == "=" else f"not {first}", *rest]
        return [f"{name} {sign}", first, *rest]

    def _codes(self, var: int, node: int, side: int) -> Sequence[int]:
        """The levels that go to a side, less those that the splits above have sent elsewhere."""
        nodes = self.fit.tree.nodes
        codes = listed = self.fit.level_sides(nodes["first_split"][node])[side]
        while node:
            node, side = self._parent_and_side(node)
            split = nodes["first_split"][node]
            if self.phrases.vars[split] == var:
                elsewhere = set(self.fit.level_sides(split)[1 - side])
                codes = [code for code in codes if code not in elsewhere]
        return codes or listed


def _of_whole_numbers(value: float, cut: Cut, is_low: bool) -> str:
    if cut.codes:
        return f"= {cut.codes[not is_low]}"
    first_above = math.ceil(value)
    if not is_low:
        return f"≥ {first_above}"
    return "= 0" if cut.is_count and first_above == 1 else f"≤ {first_above - 1}"


def _listing(spellings: Sequence[str], codes: Sequence[int]) -> list[str]:
    """As many of these levels as there is room for."""
    levels, room = [], _LONGEST_LIST
    for code in codes:
        level = quoted(shorten(spellings[code], _LONGEST_LEVEL))
        room -= len(level) + 2
        if room < 0:
            break
        levels.append(level)
    return levels
