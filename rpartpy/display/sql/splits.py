"""The condition under which a split sends a row to one side, or a row is within a path's limit."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...columns.levels import Withheld
from ...columns.spellings import tidy
from ...formula.functions import ROW_FUNCTIONS
from ...formula.nodes import Call, Constant, Node
from ...formula.terms import Source, Term
from ...model.single_tree import Fit
from ..text.paths import Limit
from .dialects import Inexpressible
from .scopes import Scope
from .terms import column_value, kind_of_levels, term_value
from .texts import ExactText, Text
from .values import Logical, Number, Time, Value, in_list

_MICROS_PER_SECOND = 10**6
# In microseconds, more than the spacing of doubles at any time that can be stored.
_ROUNDING_MARGIN = 10_000

_INCREASING_FUNCTIONS = {"log", "log2", "log10", "log1p", "exp", "expm1", "sqrt"}
_RANK_OF_INFINITY = int(np.float64(np.inf).view(np.int64))


class SplitWriter:
    """A writer of the conditions of a tree's splits. A split is its index in `fit.tree.splits`.

    Unless it `tidies_text`, a column of text has a level only if it is spelt just as that is.

    >>> from rpartpy import datasets, rpart
    >>> from .dialects import read_dialect
    >>> from .scopes import InlineScope
    >>> fit = rpart("Mileage ~ Weight", datasets.load("car.test.frame"))
    >>> SplitWriter(fit, InlineScope(read_dialect("sqlite"), 1000)).condition(split=0, side=0)
    'CAST(`Weight` AS REAL) >= 2567.5e0'
    """

    def __init__(self, fit: Fit, scope: Scope, tidies_text: bool = True) -> None:
        self._fit = fit
        self._scope = scope
        self._tidies_text = tidies_text and scope.dialect.is_tested
        self._encoder = fit.description.encoder
        self._splits = fit.tree.splits[["var", "cut", "low_side"]].tolist()
        # Writing a number is slow, and a cut is written for both its sides in turn.
        self._write_number = lru_cache(2)(scope.dialect.number)
        # These three are by predictor, and are filled in when a split first needs it.
        self._values: dict[int, Value] = {}
        self._level_codes: dict[int, str] = {}
        self._inverted_cuts: dict[int, dict[float, float]] = {}

    def condition(self, split: int, side: int) -> str:
        """Write a condition that is true if the split sends a row to this side.

        For any other row it is false or NULL, so a missing value meets neither side's condition.
        Raises a ValueError that names the term, if SQL cannot express it.
        """
        var, cut, low_side = self._splits[split]
        if self._encoder.variables[var].has_levels:
            return self._write(self._on_levels, var, split, side)
        return self._write(self._on_cut, var, cut, side == low_side)

    def within(self, limit: Limit) -> str:
        """Like `condition`, for a row whose value is one that a path allows."""
        if not (limit.low or limit.high):
            return self._write(self._among_levels, limit.var, limit.codes)
        conditions = []
        if limit.low:
            conditions.append(self._write(self._on_cut, limit.var, limit.low.cut, False))
        if limit.high:
            conditions.append(self._write(self._on_cut, limit.var, limit.high.cut, True))
        return " AND ".join(conditions)

    def _write(self, method: Callable[..., str], var: int, *arguments: Any) -> str:
        """Read a predictor, and call `method(var, *arguments)`. Any refusal names the term."""
        try:
            if var not in self._values:
                self._values[var] = self._read_predictor(var)
            return method(var, *arguments)
        except Inexpressible as error:
            raise self._refusal(var, str(error)) from None
        except RecursionError:
            raise self._refusal(var) from None

    def _refusal(self, var: int, advice: str = "") -> ValueError:
        dialect = self._scope.dialect
        language = f"SQL for {dialect.name}" if dialect.name else "SQL"
        advice = advice or "make it a column of data"
        return ValueError(
            f"{language} cannot express the term {self._encoder.names[var]}; {advice}"
        )

    def _read_predictor(self, var: int) -> Value:
        """Return the value that this predictor's splits test: its column, or its term."""
        source = self._encoder.formula.predictors[var]
        variable = self._encoder.variables[var]
        kind = variable.kind
        if variable.has_levels:
            known_levels = [each for each in variable.levels if not isinstance(each, Withheld)]
            kind = kind_of_levels(known_levels)
        if not self._scope.dialect.is_tested:
            _check_for_untested_dialect(source, kind, variable.levels)
        if isinstance(source, str):
            value = column_value(self._scope, source, kind)
        else:
            value = self._read_term(var, source, kind)
        if isinstance(value, Text) and not self._tidies_text:
            return ExactText(self._scope, value.column)
        return value

    def _read_term(self, var: int, term: Term, kind: str) -> Value:
        variable = self._encoder.variables[var]
        if term.reads_other_rows:
            raise Inexpressible
        if variable.kind == "number":
            return self._read_numeric_term(var, term.tree)

        value = term_value(self._scope, term.tree, kind)
        if variable.kind in ("date", "duration") and not isinstance(value, Time):
            raise Inexpressible
        if variable.kind == "boolean" and self._scope.has_names:
            return value.number().reused()
        return value

    def _read_numeric_term(self, var: int, tree: Node) -> Number:
        """Return a numeric term less any increasing functions around it, and invert its cuts."""
        argument, calls = _peel_increasing_calls(tree)
        if calls:
            splits = self._fit.tree.splits
            cuts = splits["cut"][splits["var"] == var].tolist()
            # -inf becomes the least argument for which the term is not missing: 0, for a logarithm.
            self._inverted_cuts[var] = _invert_cuts(calls, [-math.inf, *cuts])
        number = term_value(self._scope, argument, "number").number()
        return number.reused() if self._scope.has_names else number

    def _on_cut(self, var: int, cut: float, is_low: bool) -> str:
        """Write `x < cut` if `is_low`, and otherwise `x >= cut`."""
        value = self._values[var]
        if isinstance(value, Time):
            has_zone = bool(self._encoder.variables[var].zone)
            is_below = value.is_at_most(_last_microsecond_below(cut), has_zone)
            return is_below if is_low else f"NOT ({is_below})"
        if isinstance(value, Logical) and 0 < cut <= 1:
            return f"NOT {value.sql}" if is_low else value.sql

        number = value.number()
        least = -math.inf
        if var in self._inverted_cuts:
            cut = self._inverted_cuts[var][cut]
            least = self._inverted_cuts[var][-math.inf]
        if not is_low and not self._scope.dialect.is_tested:
            # Some databases rank NaN above every number. It fails the second test even there.
            is_above = f"{number.raw} >= {self._write_number(cut)}"
            return f"{is_above} AND -{number.raw} <= {self._write_number(-cut)}"
        if not is_low:
            return f"{number.sql} >= {self._write_number(cut)}"
        # NaN is below nothing in any database, so this side need not rule it out.
        is_below = f"{number.raw} < {self._write_number(cut)}"
        if least == -math.inf:
            return is_below
        return f"{number.raw} >= {self._write_number(least)} AND {is_below}"

    def _among_levels(self, var: int, codes: Sequence[int]) -> str:
        return self._values[var].is_among(self._encoder.variables[var].index, codes)

    def _on_levels(self, var: int, split: int, side: int) -> str:
        """Write the condition that a row's level is one that the split sends to this side."""
        _, cut, low_side = self._splits[split]
        value = self._values[var]
        variable = self._encoder.variables[var]
        if not self._scope.has_names:
            return self._among_levels(var, self._fit.level_sides(split)[side])
        # The level's code is found once, under a name, and each split tests only that.
        if var not in self._level_codes:
            self._level_codes[var] = self._scope.reuse(value.code(variable.index))
        code = self._level_codes[var]
        if variable.kind == "ordered":
            sign = "<=" if side == low_side else ">"
            return f"{code} {sign} {int(cut)}"
        return in_list(code, self._fit.level_sides(split)[side])


def _check_for_untested_dialect(source: Source, kind: str, levels: Sequence[Any]) -> None:
    """Refuse a predictor that needs more than a comparison whose meaning is the same anywhere."""
    if not isinstance(source, str) or kind not in ("number", "text"):
        raise Inexpressible(
            "for a database that rpartpy's tests do not run, only columns of numbers or of text "
            "are compared, so make it one"
        )
    texts = [_without_case_or_accents(level) for level in levels if isinstance(level, str)]
    if len(set(texts)) < len(texts):
        raise Inexpressible(
            "its levels differ only by case or by accents, which the database may ignore"
        )


def _without_case_or_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", tidy(text).casefold())
    return "".join(each for each in decomposed if not unicodedata.combining(each))


def _last_microsecond_below(cut: float) -> int:
    """Return the last microsecond whose seconds, as `predict` rounds them, lie below a cut."""

    def seconds_of(micros: int) -> float:
        whole, fraction = divmod(micros, _MICROS_PER_SECOND)
        return whole + fraction / _MICROS_PER_SECOND

    whole = math.floor(cut)
    near = whole * _MICROS_PER_SECOND + round((cut - whole) * _MICROS_PER_SECOND)
    candidates = range(near - _ROUNDING_MARGIN, near + _ROUNDING_MARGIN)
    first_not_below = candidates[bisect_left(candidates, cut, key=seconds_of)]
    return first_not_below - 1


# A cut of an increasing function, such as log(x + 1), is written as a cut of its argument x. A
# database's logarithm may differ from numpy's in the last digit, and a row can lie exactly on a
# cut. This way the SQL computes nothing, and so cannot differ.


def _peel_increasing_calls(tree: Node) -> tuple[Node, list[Call]]:
    """Part a term into an argument, and the increasing calls on it, innermost first.

    `log(x * z + 1)` is the argument `x * z`, and the calls `+ 1` and `log`. There may be no calls.
    """
    calls: list[Call] = []
    while isinstance(tree, Call) and (operand := _increasing_operand(tree)) is not None:
        calls.append(tree)
        tree = operand
    return tree, calls[::-1]


def _increasing_operand(call: Call) -> Node | None:
    """Return the operand with which a call increases, if any other operand is a constant."""
    if call.function in _INCREASING_FUNCTIONS:
        return call.operands[0]
    if call.function not in ("+", "-", "*", "/") or len(call.operands) != 2:
        return None
    if call.kind not in ("number", None):
        return None
    operand, other = call.operands
    if isinstance(operand, Constant) and call.function in ("+", "*"):
        operand, other = other, operand
    if not (isinstance(other, Constant) and isinstance(other.value, int | float)):
        return None
    if math.isfinite(other.value) and (call.function in ("+", "-") or other.value > 0):
        return operand
    return None


def _invert_cuts(calls: list[Call], cuts: Sequence[float]) -> dict[float, float]:
    """For each cut, find the least argument that the increasing `calls` take to at least the cut.

    This bisects all doubles, by rank. It relies on the calls' result being NaN only for arguments
    below some least one.

    >>> from ...formula.nodes import Column, call
    >>> _invert_cuts([call("sqrt", Column("x"))], [3.0])
    {3.0: 9.0}
    """
    targets = np.array(cuts)
    too_low = np.full(len(cuts), -_RANK_OF_INFINITY - 1)
    high_enough = np.full(len(cuts), _RANK_OF_INFINITY)
    with np.errstate(all="ignore"):
        while (too_low + 1 < high_enough).any():
            # Their mean, rounded up. Their sum could overflow.
            middle = (too_low | high_enough) - ((too_low ^ high_enough) >> 1)
            reaches = _evaluate(calls, _doubles_at(middle)) >= targets
            too_low = np.where(reaches, too_low, middle)
            high_enough = np.where(reaches, middle, high_enough)
    return dict(zip(cuts, _doubles_at(high_enough).tolist()))


def _doubles_at(ranks: np.ndarray) -> np.ndarray:
    """Return the doubles of these ranks. That of 0.0 is 0, and a positive double's is its bits."""
    return np.copysign(abs(ranks).view(np.float64), ranks)


def _evaluate(calls: list[Call], x: np.ndarray) -> np.ndarray:
    """Apply increasing calls to x in turn, with the very functions that `predict` uses."""
    for call in calls:
        operands = [
            np.full(len(x), float(operand.value)) if isinstance(operand, Constant) else x
            for operand in call.operands
        ]
        x = ROW_FUNCTIONS[call.function](*operands)
    return x
