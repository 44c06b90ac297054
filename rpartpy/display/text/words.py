"""A split put into R's words, for the printouts."""

import string
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...base import rformat
from ...base.checks import whole_number
from ...columns.variables import Variable
from ...engine.tree import LEFT, RIGHT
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
    """A cut between durations, or between dates as the clocks of their own zone show it."""
    moment = variable.decode(cut)
    if not isinstance(moment, pd.Timestamp):
        return str(moment).removesuffix(" 00:00:00")
    local = moment.tz_localize(None)
    if variable.is_daily:
        # The next midnight parts whole days just as the cut does.
        return level_name(local.ceil("D"))
    # When clocks go back they show an hour twice, and only the offset tells which is meant.
    is_repeated = pd.isna(local.tz_localize(moment.tz, ambiguous="NaT"))
    return str(moment) if is_repeated else level_name(local)


class Phrases:
    """The two sides of each split, as R prints them. A split is its index in the tree's."""

    def __init__(self, fit: Fit, digits: int, minlength: int = 0) -> None:
        self.fit, self.digits, self.minlength = fit, read_digits(digits), minlength
        self.encoder = fit.description.encoder
        self._spellings: dict[int, Sequence[str]] = {}
        fields = (fit.tree.splits[name].tolist() for name in ("var", "cut", "low_side"))
        self.vars, self.cuts, self.low_sides = fields

    def name(self, split: int) -> str:
        return self.encoder.names[self.vars[split]]

    def is_lettered(self, var: int) -> bool:
        return self.minlength == 1 and len(self.encoder.variables[var].levels) <= len(_LETTERS)

    def levels(self, var: int) -> Sequence[str]:
        """A factor's levels, spelt as `minlength` asks."""
        if var not in self._spellings:
            names = list(map(level_name, self.encoder.variables[var].levels))
            if self.is_lettered(var):
                names = list(_LETTERS[: len(names)])
            elif self.minlength > 1:
                names = rformat.abbreviate(names, self.minlength)
            self._spellings[var] = names
        return self._spellings[var]

    def test(self, split: int, side: int) -> str:
        """What sends a row to this side, without the predictor's name."""
        var, cut = self.vars[split], self.cuts[split]
        variable = self.encoder.variables[var]
        if variable.has_levels:
            names, separator = self.levels(var), "" if self.is_lettered(var) else ","
            return "=" + separator.join(names[code] for code in self.fit.level_sides(split)[side])
        sign = "< " if side == self.low_sides[split] else ">="
        if variable.kind in ("date", "duration"):
            return sign + moment_text(variable, cut)
        return sign + rformat.general(cut, self.digits)

    def into_nodes(self) -> list[str]:
        """The condition that leads into each node."""
        tree, texts = self.fit.tree, ["root"] * len(self.fit.tree.nodes)
        for split, *children in tree.nodes[["first_split", "left", "right"]][
            tree.is_split
        ].tolist():
            for side, child in zip((LEFT, RIGHT), children):
                texts[child] = self.name(split) + self.test(split, side)
        return texts
