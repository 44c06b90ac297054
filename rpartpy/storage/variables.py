"""A predictor's kind, levels and time zone as JSON.

Each is a list: the kind, the levels (null where withheld), the zone, whether dates are whole days,
and then the codes of any named levels that no training row held.
"""

from typing import Any

from ..columns.levels import Withheld
from ..columns.variables import KINDS, Variable
from .values import check_zone, decode, encode, expect, read_counts, require


def write_variable(variable: Variable) -> list[Any]:
    levels = [None if isinstance(level, Withheld) else encode(level) for level in variable.levels]
    return [variable.kind, levels, variable.zone, variable.is_daily, *sorted(variable.unheld)]


def read_variable(state: Any) -> Variable:
    kind, names, zone, is_daily, *unheld = expect(state, list)
    levels = tuple(
        Withheld(code) if name is None else decode(name)
        for code, name in enumerate(expect(names, list))
    )
    codes = read_counts(unheld, len(levels) - 1).tolist() if unheld else ()
    zone = None if zone is None else check_zone(zone)
    variable = Variable(kind, levels, zone, expect(is_daily, bool), frozenset(codes))
    require(kind in KINDS and (variable.has_levels or not levels), "a predictor's kind is unknown")
    require(kind == "date" or zone is None, "a predictor that is no date has a time zone")
    require(len(set(levels)) == len(levels), "a factor's levels are not distinct")
    return variable
