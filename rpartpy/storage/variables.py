"""Saving what a formula learnt of one predictor: its kind, its levels and its time zone."""

from typing import Any

from ..columns.levels import Withheld
from ..columns.times import zone_from_name
from ..columns.variables import VARIABLE_KINDS, Variable
from .arrays import read_counts
from .checks import expect, require
from .values import decode, encode


def write_variable(variable: Variable) -> list[Any]:
    """Write a list: the kind, the levels, the zone, and whether dates are whole days.

    A level whose name is withheld is None. The list ends with the codes of any named levels that
    no training row had.
    """
    levels = [None if isinstance(level, Withheld) else encode(level) for level in variable.levels]
    return [variable.kind, levels, variable.zone, variable.is_daily, *sorted(variable.unheld)]


def read_variable(state: Any) -> Variable:
    """Read what `write_variable` wrote."""
    kind, names, zone, is_daily, *unheld = expect(state, list)
    levels = tuple(
        Withheld(code) if name is None else decode(name)
        for code, name in enumerate(expect(names, list))
    )
    codes = read_counts(unheld, len(levels) - 1).tolist() if unheld else ()
    if zone is not None:
        zone_from_name(zone)  # It raises unless there is such a zone.
    variable = Variable(kind, levels, zone, expect(is_daily, bool), frozenset(codes))
    require(
        kind in VARIABLE_KINDS and (variable.has_levels or not levels),
        "a predictor's kind is unknown",
    )
    require(kind == "date" or zone is None, "a predictor that is no date has a time zone")
    require(len(set(levels)) == len(levels), "a factor's levels are not distinct")
    return variable
