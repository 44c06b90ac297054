"""The leaves of a term in SQL: its columns and its constants."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...columns.levels import LevelIndex
from .arithmetic import constant
from .scopes import Inexpressible, Scope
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


@dataclass(frozen=True)
class Literal(Value):
    """A constant, which takes the type of whatever it meets."""

    value: Any

    def number(self) -> Number:
        if not (is_gap(self.value) or isinstance(self.value, int | float)):
            raise Inexpressible
        number = constant(self.scope, math.nan if is_gap(self.value) else float(self.value))
        return replace(number, exact=str(self.value)) if type(self.value) is int else number

    def coded(self) -> Coded:
        return Coded(self.scope, "NULLIF(0, 0)" if is_gap(self.value) else "0", [self.value])

    def is_missing(self) -> str:
        return self.coded().is_missing()

    def code(self, index: LevelIndex) -> str:
        return self.coded().code(index)


@dataclass(frozen=True)
class Untyped(Text):
    """A column of a format-1 term, whose kind was not saved. Its use shows what it holds."""

    def number(self) -> Number:
        return _number_column(self.scope, self.column)

    def is_missing(self) -> str:
        return f"({self.column} IS NULL OR {self.exact()} IN ('NaN', 'nan'))"


def _number_column(scope: Scope, column: str) -> Number:
    return Number(scope, scope.dialect.apply("double", column), may_be_nan=True, exact=column)


def column_value(scope: Scope, name: str, kind: str | None) -> Value:
    column = scope.dialect.identifier(name)
    if kind == "number":
        return _number_column(scope, column)
    if kind == "boolean":
        return Truth(scope, f"({scope.dialect.apply('integer', column)} <> 0)")
    if kind in ("date", "duration"):
        return Time(scope, kind, column)
    return (Text if kind else Untyped)(scope, column)


def kind_of_levels(levels: Sequence[Any]) -> str:
    """The kind of column that holds such values."""
    if levels and all(map(is_time, levels)):
        return "duration" if hasattr(levels[0], "total_seconds") else "date"
    if levels and all(isinstance(level, bool) for level in levels):
        return "boolean"
    return "number" if levels and all(hasattr(level, "real") for level in levels) else "text"


def holds_times(value: Value) -> bool:
    return isinstance(value, Time) or (isinstance(value, Literal) and is_time(value.value))


def _micros(value: Value) -> Number:
    if isinstance(value, Time):
        return value.micros()
    if not isinstance(value, Literal) or not (is_time(value.value) or is_gap(value.value)):
        raise Inexpressible
    return constant(
        value.scope, math.nan if is_gap(value.value) else micros_of(value.value)[0] * 1.0
    )


def numbers_of(operands: Sequence[Value]) -> list[Number]:
    """Numbers as they are, and times in microseconds."""
    read = _micros if any(map(holds_times, operands)) else operator.methodcaller("number")
    return list(map(read, operands))


def is_label(value: Value) -> bool:
    """Whether it is text, or a factor that a term made."""
    if isinstance(value, Literal):
        return isinstance(value.value, str)
    return not isinstance(value, Number | Truth | Time | Untyped)
