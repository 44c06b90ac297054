"""A comparison inside a term, such as `x > 0` or `town == "Aston"`, for each kind of value."""

import operator
import re
from typing import Any

from ...columns.levels import LevelIndex
from ...columns.values import EXACT_INTEGERS
from ...formula.nodes import Call
from .dialects import Inexpressible
from .texts import Text, UntypedColumn
from .values import (
    Factor,
    Literal,
    Logical,
    Number,
    Time,
    Value,
    as_numbers,
    is_na,
    is_time,
    is_zoned,
    micros_of,
)

# Each is by R's sign.
_IN_PYTHON = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_IN_SQL = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "=", "!=": "<>"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}

COMPARISONS = tuple(_IN_SQL)
_ORDERINGS = ("<", "<=", ">", ">=")
_LOOKS_LIKE_A_TIME = re.compile(r"\d{4}|\d[-/:]\d|\d ?(day|h|min|s)", re.I)


def compare(call: Call, left: Value, right: Value) -> Logical:
    """Compare two values by the sign that is `call.function`. A missing operand gives NULL."""
    sign = call.function
    if isinstance(left, Literal):
        # From here on, a constant is on the right.
        sign = _MIRRORED[sign]
        left, right = right, left
    if isinstance(right, Literal) and is_na(right.value):
        return Logical.of(right)

    if isinstance(left, UntypedColumn) and (isinstance(right, UntypedColumn) or is_textual(right)):
        return _compare_untyped(sign, left, right)
    if is_textual(left) or is_textual(right):
        # The option "exact" marks a format-1 term, which made no allowance for stray spaces.
        if sign in _ORDERINGS or call.option("exact"):
            return _compare_spellings(sign, left, right)
        is_same = _is_same_level(left, right)
        return is_same if sign == "==" else is_same.negated()

    if isinstance(left, Time) and isinstance(right, Literal) and is_time(right.value):
        return _compare_with_time(sign, left, right.value)
    return _compare_numbers(sign, *as_numbers([left, right]))


def is_textual(value: Value) -> bool:
    """Whether a value is known to be text, or a factor that a term made."""
    if isinstance(value, Literal):
        return isinstance(value.value, str)
    return not isinstance(value, Number | Logical | Time | UntypedColumn)


def _compare_numbers(sign: str, x: Number, y: Number) -> Logical:
    condition = f"{x.sql} {_IN_SQL[sign]} {y.sql}"
    may_be_long = y.constant is None or abs(y.constant) >= EXACT_INTEGERS
    if x.uncast and y.uncast and may_be_long:
        # Long integers that are the same double may yet differ.
        is_tied = f"{x.sql} = {y.sql} AND ABS({x.sql}) >= {EXACT_INTEGERS}"
        as_integers = f"{x.uncast} {_IN_SQL[sign]} {y.uncast}"
        condition = f"CASE WHEN {is_tied} THEN {as_integers} ELSE {condition} END"
    return Logical(x.scope, f"({condition})")


def _compare_with_time(sign: str, time: Time, constant: Any) -> Logical:
    """Compare with a Python date or duration. ">", ">=" and "!=" negate the other three."""
    micros = micros_of(constant)
    has_zone = is_zoned(constant)
    if sign in ("<", ">="):
        condition = time.is_at_most(micros - 1, has_zone)
    elif sign in ("<=", ">"):
        condition = time.is_at_most(micros, has_zone)
    else:
        condition = time.equals(micros, has_zone)
    result = Logical(time.scope, f"({condition})")
    return result.negated() if sign in (">", ">=", "!=") else result


def _compare_untyped(sign: str, left: UntypedColumn, right: Value) -> Logical:
    """Compare a column of unknown kind with another such column, or with text."""
    if isinstance(right, UntypedColumn) and sign in _ORDERINGS:
        are_present = _are_present(left, right)
        is_true = f"{are_present} AND {left.column} {sign} {right.column}"
        return Logical.where(left.scope, is_true, are_present)
    # Text may stand for a time, or for a level of an ordered factor.
    if (
        not isinstance(right, Literal)
        or sign in _ORDERINGS
        or _LOOKS_LIKE_A_TIME.search(right.value)
    ):
        raise Inexpressible("this model did not record its columns' types, so fit it again")
    return _compare_spellings(sign, left, right)


def _compare_spellings(sign: str, left: Value, right: Value) -> Logical:
    """Compare text by code point, with no allowance for stray spaces."""
    if isinstance(left, Factor) and isinstance(right, Literal):
        results = [int(_IN_PYTHON[sign](label, right.value)) for label in left.labels]
        return Logical(left.scope, f"({left.recode(enumerate(results))} = 1)")
    return Logical(left.scope, f"({_spelling(left)} {_IN_SQL[sign]} {_spelling(right)})")


def _spelling(value: Value) -> str:
    if isinstance(value, Text):
        return value.exact()
    if isinstance(value, Literal) and isinstance(value.value, str):
        return value.scope.dialect.text(value.value)
    raise Inexpressible


def _is_same_level(left: Value, right: Value) -> Logical:
    """Test two values for equality as levels are matched: by their tidy spellings."""
    scope = left.scope
    if isinstance(left, Text) and isinstance(right, Text):
        if not scope.dialect.has("composed"):
            raise Inexpressible("it needs a database that can normalise Unicode; make it a column")
        return Logical(scope, f"({left.tidied()} = {right.tidied()})")
    if isinstance(right, Literal):
        is_same = left.is_among(LevelIndex([right.value]), [0])
        return Logical.where(scope, is_same, f"NOT ({left.is_missing()})")

    # Both are looked up among the labels of one that is a factor.
    if isinstance(left, Factor):
        left, right = right, left
    if not isinstance(right, Factor):
        raise Inexpressible
    index = LevelIndex(list(dict.fromkeys(right.labels)))
    are_present = _are_present(left, right)
    return Logical.where(scope, f"{left.code(index)} = {right.code(index)}", are_present)


def _are_present(left: Value, right: Value) -> str:
    return f"NOT ({left.is_missing()} OR {right.is_missing()})"
