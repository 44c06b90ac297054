"""A cut written briefly, but never so briefly that a row falls on the wrong side of it."""

import math
from typing import NamedTuple

from ...base import rformat
from ...columns.variables import Variable
from ...model.cuts import EXACT, Cut, round_cut
from .words import moment_text

_MICROS = 10**6
_SURE_DIGITS = 15  # so many survive a trip through a float


class Threshold(NamedTuple):
    """The number or the time that a condition compares with."""

    text: str
    is_low: bool = False  # a value equal to it goes with the lower ones


def threshold(variable: Variable, value: float, cut: Cut | None, digits: int) -> Threshold:
    """A cut at `value`, to `digits` significant digits, or to more if `cut` says it needs them."""
    needed = EXACT if cut is None else cut.digits
    if variable.kind != "number":
        return Threshold(_time_text(variable, round_cut(value, needed, is_time=True)))
    if cut is None:
        return _in_full(value)
    digits = max(digits, needed)
    return Threshold(rformat.readable(value, digits) if digits < EXACT else _exactly(value))


def _exactly(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _in_full(value: float) -> Threshold:
    """A cut whose neighbours are unknown, without the last bit that halving their sum can add.

    So the midpoint of 0.1 and 0.2 reads as 0.15, and not as 0.15000000000000002.
    """
    short = round_cut(value, _SURE_DIGITS, is_time=False)
    if math.nextafter(value, short) == short and abs(value) < 10 ** (_SURE_DIGITS - 1):
        return Threshold(_exactly(short), is_low=short < value)
    return Threshold(_exactly(value))


def _time_text(variable: Variable, seconds: float) -> str:
    """Times are kept to the microsecond, so the first that is not below the cut stands for it."""
    micros = round(seconds * _MICROS)
    return moment_text(variable, (micros + (micros / _MICROS < seconds)) / _MICROS)
