"""A comparison in SQL, of numbers, times, text or levels."""

import operator
import re
from datetime import tzinfo

from ...columns.levels import LevelIndex
from ...columns.values import EXACT_INTEGERS
from ...formula.nodes import Call
from .operands import Literal, Untyped, is_label, numbers_of
from .scopes import Inexpressible
from .texts import Text
from .values import (
    Coded,
    Number,
    Time,
    Truth,
    Value,
    is_gap,
    is_time,
    micros_of,
)

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_TIME = re.compile(r"\d{4}|\d[-/:]\d|\d ?(day|h|min|s)", re.I)
_SIGNS = {"==": "=", "!=": "<>"}


def compare(call: Call, left: Value, right: Value) -> Truth:
    sign, scope = call.function, left.scope
    if isinstance(left, Literal):
        sign, left, right = MIRRORED[sign], right, left
    if isinstance(right, Literal) and is_gap(right.value):
        return Truth.of(right)
    if isinstance(left, Untyped) and (isinstance(right, Untyped) or is_label(right)):
        return _compare_untyped(sign, left, right)
    if is_label(left) or is_label(right):
        if sign in _ORDERINGS or call.option("exact"):
            return _compare_spellings(sign, left, right)
        is_same = _is_same_level(left, right)
        return is_same if sign == "==" else Truth(scope, f"(NOT {is_same.sql})")
    if isinstance(left, Time) and isinstance(right, Literal) and is_time(right.value):
        return _compare_to_time(sign, left, *micros_of(right.value))
    sign = _SIGNS.get(sign, sign)
    if isinstance(left, Time) and isinstance(right, Time) and not scope.dialect.has(left.kind):
        return Truth(scope, f"({left.column} {sign} {right.column})")
    return _compare_numbers(sign, *numbers_of([left, right]))


def _compare_numbers(sign: str, x: Number, y: Number) -> Truth:
    condition = f"{x.sql} {sign} {y.sql}"
    if x.exact and y.exact and (y.value is None or abs(y.value) >= EXACT_INTEGERS):
        # Long integers that are the same double may yet differ.
        is_tied = f"{x.sql} = {y.sql} AND ABS({x.sql}) >= {EXACT_INTEGERS}"
        condition = f"CASE WHEN {is_tied} THEN {x.exact} {sign} {y.exact} ELSE {condition} END"
    return Truth(x.scope, f"({condition})")


def _compare_untyped(sign: str, left: Untyped, right: Value) -> Truth:
    if isinstance(right, Untyped) and sign in _ORDERINGS:
        present = f"NOT ({left.is_missing()} OR {right.is_missing()})"
        return Truth.either(
            left.scope, f"{present} AND {left.column} {sign} {right.column}", present
        )
    # Text may stand for a time, or for a level of an ordered factor.
    if not isinstance(right, Literal) or sign in _ORDERINGS or _TIME.search(right.value):
        raise Inexpressible("this model did not record its columns' types, so fit it again")
    return _compare_spellings(sign, left, right)


def _compare_to_time(sign: str, time: Time, micros: int, zone: tzinfo | None) -> Truth:
    if sign in _ORDERINGS:
        condition = time.is_at_most(micros - (sign in ("<", ">=")), zone)
    else:
        condition = time.equals(micros, zone)
    return Truth(time.scope, f"(NOT ({condition}))" if sign[0] in ">!" else f"({condition})")


def _compare_spellings(sign: str, left: Value, right: Value) -> Truth:
    """By code point, with no allowance for stray spaces."""
    scope = left.scope
    if isinstance(left, Coded) and isinstance(right, Literal):
        test = {"==": operator.eq, "!=": operator.ne, **_ORDERINGS}[sign]
        results = (int(test(label, right.value)) for label in left.labels)
        return Truth(scope, f"({left.recoded(enumerate(results))} = 1)")
    return Truth(scope, f"({_spelling(left)} {_SIGNS.get(sign, sign)} {_spelling(right)})")


def _spelling(value: Value) -> str:
    if isinstance(value, Text):
        return value.exact()
    if isinstance(value, Literal) and isinstance(value.value, str):
        return value.scope.dialect.text(value.value)
    raise Inexpressible


def _is_same_level(left: Value, right: Value) -> Truth:
    scope = left.scope
    if isinstance(left, Text) and isinstance(right, Text):
        if not scope.dialect.has("composed"):
            raise Inexpressible("it needs a database that can normalise Unicode; make it a column")
        return Truth(scope, f"({left.tidied()} = {right.tidied()})")
    if isinstance(right, Literal):
        is_same = left.is_among(LevelIndex([right.value]), [0])
        return Truth.either(scope, is_same, f"NOT ({left.is_missing()})")
    left, right = (right, left) if isinstance(left, Coded) else (left, right)
    if not isinstance(right, Coded):
        raise Inexpressible
    index = LevelIndex(list(dict.fromkeys(right.labels)))
    is_present = f"NOT ({left.is_missing()} OR {right.is_missing()})"
    return Truth.either(scope, f"{left.code(index)} = {right.code(index)}", is_present)
