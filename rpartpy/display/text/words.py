"""A split put into words, for printouts, rules and pictures."""

import string
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...base import rformat
from ...base.checks import whole_number
from ...engine.tree import LEFT, RIGHT
from ...formula.variables import Variable
from ...model.description import level_name
from ...model.fit import Fit

_LETTERS = string.ascii_letters


def read_digits(digits: Any) -> int:
    return whole_number("digits", digits, 1, 17)


def read_minlength(minlength: int | None, pretty: Any, default: int) -> int:
    """R's two ways to say how levels are spelt: 0 in full, 1 by letter, or abbreviated."""
    if minlength is not None:
        return whole_number("minlength", minlength)
    return default if pretty is None else 4 if pretty is True else 0


def moment_text(variable: Variable, cut: float) -> str:
    """A cut between dates or durations."""
    moment = variable.decode(cut)
    if not isinstance(moment, pd.Timestamp):
        return str(moment).removesuffix(" 00:00:00")
    local = moment.tz_localize(None)
    # Where dates are whole days, the next midnight parts them just as the cut does.
    return level_name(local.ceil("D") if variable.is_daily else local)


class Phrases:
    """The two sides of each split. R's way is terse; the readable way is for pictures and rules."""

    def __init__(self, fit: Fit, digits: int, minlength: int = 0, readable: bool = False) -> None:
        self.fit, self.digits, self.minlength = fit, read_digits(digits), minlength
        self.readable, self.encoder = readable, fit.description.encoder
        self._spellings: dict[int, Sequence[str]] = {}
        fields = (fit.tree.splits[name].tolist() for name in ("var", "cut", "low_side"))
        self.vars, self.cuts, self.low_sides = fields

    def name(self, split: int) -> str:
        return self.encoder.names[self.vars[split]]

    def levels(self, var: int) -> Sequence[str]:
        if var not in self._spellings:
            names = list(map(level_name, self.encoder.variables[var].levels))
            if self.minlength == 1 and len(names) <= len(_LETTERS):
                names = list(_LETTERS[: len(names)])
            elif self.minlength > 1:
                names = rformat.abbreviate(names, self.minlength)
            self._spellings[var] = names
        return self._spellings[var]

    def list_levels(self, var: int, codes: Sequence[int]) -> str:
        names = self.levels(var)
        is_lettered = self.minlength == 1 and len(names) <= len(_LETTERS)
        separator = "" if is_lettered else ", " if self.readable else ","
        return separator.join(names[code] for code in codes)

    def cut(self, var: int, cut: float) -> str:
        variable = self.encoder.variables[var]
        if variable.kind in ("date", "duration"):
            return moment_text(variable, cut)
        return (rformat.readable if self.readable else rformat.general)(cut, self.digits)

    def test(self, split: int, side: int) -> str:
        """What sends a row to this side, without the predictor's name."""
        var, is_low = self.vars[split], side == self.low_sides[split]
        variable = self.encoder.variables[var]
        if variable.has_levels:
            levels = self.list_levels(var, self.fit.level_sides(split)[side])
            return f" = {levels}" if self.readable else f"={levels}"
        if not self.readable:
            return ("< " if is_low else ">=") + self.cut(var, self.cuts[split])
        if variable.kind == "boolean":
            return f" = {not is_low}"
        return (" < " if is_low else " >= ") + self.cut(var, self.cuts[split])

    def into_nodes(self) -> list[str]:
        """The condition that leads into each node."""
        tree, texts = self.fit.tree, ["root"] * len(self.fit.tree.nodes)
        for split, left, right in tree.nodes[["first_split", "left", "right"]][
            tree.is_split
        ].tolist():
            texts[left], texts[right] = (
                self.name(split) + self.test(split, side) for side in (LEFT, RIGHT)
            )
        return texts
