"""How levels, cuts and logical terms are written, in printouts, rules and pictures alike."""

import math
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ...base import rformat
from ...base.checks import whole_number
from ...columns.times import UNKNOWN_ZONE
from ...columns.variables import Variable
from ...formula.nodes import Call
from ...formula.terms import Source
from ...model.cuts import EXACT, Cut, round_cut
from ...model.description import level_name

_LETTERS = string.ascii_letters
_SIGN = re.compile("[<>=≤≥≠]")
_OPERATOR = re.compile("[<>=≤≥≠!&|]|%in%")
_COMPARISON = re.compile("([^<>=!]+)([<>]=?|[=!]=)([^<>=!]+)")
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_MICROS_PER_SECOND = 10**6
_SURE_DIGITS = 15  # Any decimal of so many digits survives a trip through a float.


def read_digits(digits: Any) -> int:
    """Check a user's number of significant digits."""
    return whole_number("digits", digits, 1, 17)


def read_minlength(minlength: int | None, pretty: Any, default: int) -> int:
    """Return `minlength`, or else what R's older argument `pretty` means by it."""
    if minlength is not None:
        return whole_number("minlength", minlength)
    if pretty is None:
        return default
    return 4 if pretty is True else 0


def format_p_value(p_value: float) -> str:
    """Write a p-value as journals do. NaN gives no text.

    >>> [format_p_value(p) for p in (0.0009, 0.0034, math.nan)]
    ['p < 0.001', 'p = 0.003', '']
    """
    if math.isnan(p_value):
        return ""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def shorten(text: str, length: int) -> str:
    """Put a text on one line, and leave out its middle if it is longer than `length`.

    >>> shorten("Massachusetts General Hospital", 18)
    'Massachusett…pital'
    """
    printable = "".join(each if each.isprintable() else " " for each in text)
    line = " ".join(printable.split())
    if len(line) <= length:
        return line
    head = line[: length * 2 // 3]
    tail = line[-(length // 3) + 1 :]
    return f"{head}…{tail}"


# Levels


class LevelNames:
    """The names of factors' levels, spelt as R's `minlength` asks.

    0 spells them in full, 1 as the letters a, b, c..., and more abbreviates them to that length.
    """

    def __init__(self, variables: Sequence[Variable], minlength: int) -> None:
        self._variables = variables
        self._minlength = minlength
        self._names: dict[int, list[str]] = {}

    def are_letters(self, var: int) -> bool:
        """Whether letters were asked for, and there are enough of them for this predictor."""
        return self._minlength == 1 and len(self._variables[var].levels) <= len(_LETTERS)

    def of(self, var: int) -> list[str]:
        """Return the name of each of a predictor's levels, by code."""
        if var not in self._names:
            names = [level_name(level) for level in self._variables[var].levels]
            if self.are_letters(var):
                names = list(_LETTERS[: len(names)])
            elif self._minlength > 1:
                names = rformat.abbreviate(names, self._minlength)
            self._names[var] = names
        return self._names[var]


def has_sign(text: str) -> bool:
    """Whether a text holds a sign of comparison, and so would read badly after "="."""
    return _SIGN.search(text) is not None


def quote_level(level: str) -> str:
    """Quote a level that, in a list, could be taken for two levels or for none."""
    if ", " in level or not level.strip():
        return f'"{level}"'
    return level


# Cuts


class WrittenCut(NamedTuple):
    """The number or the time that a condition compares with."""

    text: str
    equal_is_low: bool = False  # if so the sides read "<=" and ">", and otherwise "<" and ">="


def write_cut(variable: Variable, value: float, cut: Cut | None, digits: int) -> WrittenCut:
    """Write the cut at `value` briefly, but never so that a training row changes sides.

    A number gets `digits` significant digits, or more if `cut` says that it needs them. `cut` is
    None where the rows on either side are unknown, and then nothing is rounded.

    >>> write_cut(Variable("number"), 2010.5, Cut(5, True, True, ()), digits=3).text
    '2010.5'
    """
    needed = EXACT if cut is None else cut.digits
    if variable.kind != "number":
        seconds = round_cut(value, needed, is_time=True)
        return WrittenCut(write_time(variable, _round_up_to_microsecond(seconds)))
    if cut is None:
        return _write_unrounded(value)
    digits = max(digits, needed)
    if digits < EXACT:
        return WrittenCut(rformat.readable(value, digits))
    return WrittenCut(_exact_text(value))


def _write_unrounded(value: float) -> WrittenCut:
    """Write a cut in full, less the last bit that taking a midpoint can add.

    The midpoint of 0.1 and 0.2 is 0.15000000000000002. Below that means at most 0.15:

    >>> _write_unrounded((0.1 + 0.2) / 2)
    WrittenCut(text='0.15', equal_is_low=True)
    """
    short = round_cut(value, _SURE_DIGITS, is_time=False)
    is_adjacent = math.nextafter(value, short) == short
    if is_adjacent and abs(value) < 10 ** (_SURE_DIGITS - 1):
        return WrittenCut(_exact_text(short), equal_is_low=short < value)
    return WrittenCut(_exact_text(value))


def _exact_text(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # Adding zero turns -0.0 into 0.0.


def _round_up_to_microsecond(seconds: float) -> float:
    """Times are kept to the microsecond, so this parts them just as `seconds` does."""
    micros = round(seconds * _MICROS_PER_SECOND)
    if micros / _MICROS_PER_SECOND < seconds:
        micros += 1
    return micros / _MICROS_PER_SECOND


def write_time(variable: Variable, seconds: float) -> str:
    """Write a cut between durations, or between dates as the clocks of their zone show it."""
    moment = variable.decode(seconds)
    if not isinstance(moment, pd.Timestamp):
        return str(moment).removesuffix(" 00:00:00")
    local = moment.tz_localize(None)
    if variable.is_daily:
        # The next midnight parts whole days just as the cut does.
        return level_name(local.ceil("D"))
    # When clocks go back they show an hour twice, and only the offset tells which is meant.
    is_repeated = pd.isna(local.tz_localize(moment.tz, ambiguous="NaT"))
    return str(moment) if is_repeated or variable.zone == UNKNOWN_ZONE else level_name(local)


# Logical predictors


def write_logical(
    source: Source, name: str, is_true: bool, signs: Mapping[str, str] | None = None
) -> list[str]:
    """Return the phrases which say that a logical predictor is true, or that it is false.

    `source` is its column or term, and `name` is what to call it. The term `ptl > 0` reads
    "ptl > 0" or "ptl <= 0", with the sign spelt as in `signs`, if it is there. Other names read so:

    >>> write_logical("smoke", "smoke", False)
    ['smoke', '= False']
    >>> write_logical("old", "Age > 65", False)
    ['not (Age > 65)']
    """
    if name.startswith("I(") and name.endswith(")") and _is_balanced(name[2:-1]):
        name = name[2:-1]
    if not _OPERATOR.search(name):
        return [name, f"= {is_true}"]
    if comparison := _as_comparison(source, name):
        left, sign, right = comparison
        if not is_true:
            sign = _OPPOSITES[sign]
        if signs:
            sign = signs.get(sign, sign)
        return [left, f"{sign} {right}"]
    if not is_true:
        return [f"not ({name})"]
    # A rule joins its conditions by "&", which binds tighter than "|".
    return [f"({name})" if "|" in name else name]


def _as_comparison(source: Source, name: str) -> tuple[str, str, str] | None:
    """Part a name into its left side, sign and right side, if it spells its term's comparison."""
    found = _COMPARISON.fullmatch(name)
    if found is None or isinstance(source, str) or not isinstance(source.tree, Call):
        return None
    left, sign, right = found.groups()
    # A name that the user chose, such as "High BP > 140", need not be the term's comparison.
    is_the_terms = sign == source.tree.function and f"{sign}{right}" in source.text
    if is_the_terms and _is_balanced(left):
        return left.strip(), sign, right.strip()
    return None


def _is_balanced(text: str) -> bool:
    """Whether a text closes each bracket that it opens, and no other."""
    depth = 0
    for character in text:
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        if depth < 0:
            return False
    return depth == 0
