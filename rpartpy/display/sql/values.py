"""The SQL for a column, a constant or a piece of a term, with a class for each kind of value.

Splits and terms ask any `Value` the same few questions, and get SQL back:

>>> from .dialects import read_dialect
>>> from .scopes import InlineScope
>>> dose = number_column(InlineScope(read_dialect("sqlite"), 1000), "dose")
>>> dose.is_missing()
'CAST(dose AS REAL) IS NULL'
>>> dose.code(LevelIndex([5, 10]))
'CASE CAST(dose AS REAL) WHEN 5 THEN 0 WHEN 10 THEN 1 END'

A value's *code* is its level's place among some levels, from 0. A `Factor` holds SQL that gives a
place in its own list of `labels`. The kinds that are text are in `texts`.
"""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...columns.levels import NO_LEVEL, LevelIndex, parse_cell
from ...columns.spellings import tidy
from ...columns.values import EXACT_INTEGERS
from .dialects import Inexpressible
from .scopes import Scope

ALWAYS = "1 = 1"
NEVER = "(1 = 0)"
NULL_NUMBER = "NULLIF(0, 0)"  # A bare NULL has no type.
NEEDS_A_DIALECT = "pass the dialect= of a database that can, or make it a column of numbers"

MICROS_PER_DAY = 86_400 * 10**6


def case_when(branches: Iterable[tuple[str, Any]]) -> str:
    """Write the number that is paired with the first true condition, or NULL if none is true.

    >>> case_when([("x < 0", 1), ("x > 9", 2)])
    'CASE WHEN x < 0 THEN 1 WHEN x > 9 THEN 2 END'
    """
    return _case("CASE", branches)


def case_of(subject: str, branches: Iterable[tuple[Any, Any]]) -> str:
    """Write the number that is paired with the literal that `subject` equals, or else NULL.

    >>> case_of("x", [("'a'", 1), ("'b'", 2)])
    "CASE x WHEN 'a' THEN 1 WHEN 'b' THEN 2 END"
    """
    return _case(f"CASE {subject}", branches)


def _case(start: str, branches: Iterable[tuple[Any, Any]]) -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return f"{start} {whens} END" if whens else NULL_NUMBER


def in_list(subject: str, literals: Iterable[Any]) -> str:
    """Write `subject IN (...)`, for a list that may be empty."""
    listed = ", ".join(map(str, literals))
    return f"{subject} IN ({listed})" if listed else NEVER


@dataclass(frozen=True)
class Value:
    """Something that has a value in each row. What its kind cannot answer is `Inexpressible`."""

    scope: Scope

    def number(self) -> "Number":
        """Return it as a number."""
        raise Inexpressible

    def is_missing(self) -> str:
        """Write the condition that it is missing, which is never NULL."""
        return f"{self.number().sql} IS NULL"

    def code(self, index: LevelIndex) -> str:
        """Write the code that `index.find` gives it, or NULL if it is none of those levels."""
        return self.number().code(index)

    def is_among(self, index: LevelIndex, codes: Sequence[int]) -> str:
        """Write a condition that is true if its code is one of these, and else false or NULL."""
        return in_list(self.scope.reuse(self.code(index)), codes)


@dataclass(frozen=True)
class Number(Value):
    """A double. Read it as `sql`, in which a missing value is always NULL."""

    raw: str  # the same, except that a missing value may be NaN
    may_be_nan: bool = False  # whether `raw` can be
    constant: float | None = None  # its value, if that is the same in every row
    uncast: str | None = None  # a column or an integer before the cast, which rounds long integers

    @cached_property
    def sql(self) -> str:
        return self.scope.apply("nan to null", x=self.raw) if self.may_be_nan else self.raw

    def number(self) -> "Number":
        return self

    def reused(self) -> "Number":
        """Return the same number, to be mentioned several times."""
        if self.constant is not None:
            return self
        return Number(self.scope, self.scope.reuse(self.sql))

    def code(self, index: LevelIndex) -> str:
        subject, literals = self._match_levels(index, range(len(index.levels)))
        return self.scope.limit_depth(case_of(subject, literals.items()))

    def is_among(self, index: LevelIndex, codes: Sequence[int]) -> str:
        subject, literals = self._match_levels(index, codes)
        if subject != self.uncast:  # A name might hold only a double.
            subject = self.scope.reuse(subject)
        return in_list(subject, literals)

    def _match_levels(self, index: LevelIndex, codes: Iterable[int]) -> tuple[str, dict[str, int]]:
        """Return the SQL to compare, and by literal, the codes of the levels that it can equal."""
        literals = {}
        has_long_integer = False
        for code in codes:
            level = index.levels[code]
            number = parse_cell(tidy(level)) if isinstance(level, str) else level
            if not isinstance(number, int | float | Decimal) or index.find([number]) != [code]:
                continue
            if isinstance(number, int):
                has_long_integer |= abs(number) >= EXACT_INTEGERS
                literals[str(int(number))] = code
            else:
                literals[self.scope.dialect.number(float(number))] = code
        if not has_long_integer:
            return self.raw, literals
        if self.uncast is None:
            raise Inexpressible
        return self.uncast, literals


def number_column(scope: Scope, column: str) -> Number:
    """Read a column of any numeric type as a double. `column` is already quoted."""
    return Number(scope, scope.dialect.apply("double", column), may_be_nan=True, uncast=column)


def constant_number(scope: Scope, value: float) -> Number:
    """Return a double that is the same in every row. NaN is NULL."""
    literal = scope.dialect.apply("constant", scope.dialect.number(value))
    if literal.startswith("-"):
        literal = f"({literal})"  # After another minus sign, it would start a comment.
    return Number(scope, literal, constant=value)


@dataclass(frozen=True)
class Logical(Value):
    """True, false or missing. SQL's logic has these three values, as R's has."""

    sql: str  # a condition, in brackets

    @classmethod
    def of(cls, value: Value) -> "Logical":
        """Read a value as R's `&` and `!` do: any number but 0 is true."""
        scope = value.scope
        if not isinstance(value, Logical):
            return cls(scope, f"({value.number().sql} <> 0)")
        # A deep chain of conditions is broken up as a number, since only numbers are named.
        number = scope.dialect.apply("integer", value.sql)
        limited = scope.limit_depth(number)
        return value if limited == number else cls(scope, f"({limited} <> 0)")

    @classmethod
    def where(cls, scope: Scope, is_true: str, is_known: str = ALWAYS) -> "Logical":
        """Return true where `is_true` holds, else false where `is_known` does, else missing."""
        number = scope.limit_depth(case_when([(is_true, 1), (is_known, 0)]))
        return cls(scope, f"({number} = 1)")

    def negated(self) -> "Logical":
        return Logical(self.scope, f"(NOT {self.sql})")

    def number(self) -> Number:
        integer = self.scope.dialect.apply("integer", self.sql)
        return Number(self.scope, self.scope.apply("double", x=integer))

    def factor(self) -> "Factor":
        return Factor(self.scope, self.number().sql, [False, True])

    def code(self, index: LevelIndex) -> str:
        return self.factor().code(index)


@dataclass(frozen=True)
class Factor(Value):
    """One of a few values that are known beforehand, such as the result of `cut`."""

    sql: str  # the value's position in `labels`, from 0
    labels: Sequence[Any]

    def recode(self, results: Iterable[tuple[int, Any]]) -> str:
        """Write the number that is paired with its position, or NULL if none is."""
        return self.scope.limit_depth(case_of(self.sql, results))

    def number(self) -> Number:
        """Return its label, if the labels are numbers."""
        if not all(isinstance(label, int | float) for label in self.labels):
            raise Inexpressible
        literals = [self.scope.dialect.number(float(label)) for label in self.labels]
        return Number(self.scope, self.scope.apply("double", x=self.recode(enumerate(literals))))

    def is_missing(self) -> str:
        return f"{self.sql} IS NULL"

    def code(self, index: LevelIndex) -> str:
        codes = index.find(self.labels)
        if codes == list(range(len(codes))):
            return self.sql
        return self.recode((at, code) for at, code in enumerate(codes) if code != NO_LEVEL)


@dataclass(frozen=True)
class Choice(Value):
    """One of two values, as `ifelse` picks them. Each question is put to both."""

    test: str  # a number: 1 for `yes`, 0 for `no`, or NULL for a missing result
    yes: Value
    no: Value

    def pick(self, if_yes: str, if_no: str) -> str:
        """Write one of two numbers, by the test."""
        return self.scope.limit_depth(case_of(self.test, [(1, if_yes), (0, if_no)]))

    def is_missing(self) -> str:
        yes_or_null = case_when([(f"NOT ({self.yes.is_missing()})", 1)])
        no_or_null = case_when([(f"NOT ({self.no.is_missing()})", 1)])
        return f"{self.pick(yes_or_null, no_or_null)} IS NULL"

    def code(self, index: LevelIndex) -> str:
        return self.pick(self.yes.code(index), self.no.code(index))


@dataclass(frozen=True)
class Literal(Value):
    """A constant in a term. It takes the kind of whatever it is used with."""

    value: Any

    def number(self) -> Number:
        if is_na(self.value):
            return constant_number(self.scope, math.nan)
        if not isinstance(self.value, int | float):
            raise Inexpressible
        number = constant_number(self.scope, float(self.value))
        return replace(number, uncast=str(self.value)) if type(self.value) is int else number

    def factor(self) -> Factor:
        position = NULL_NUMBER if is_na(self.value) else "0"
        return Factor(self.scope, position, [self.value])

    def is_missing(self) -> str:
        return self.factor().is_missing()

    def code(self, index: LevelIndex) -> str:
        return self.factor().code(index)


def is_na(constant: Any) -> bool:
    """Whether a Python constant stands for R's NA."""
    if isinstance(constant, float):
        return math.isnan(constant)
    return constant is None or constant is pd.NaT


# Dates and durations


@dataclass(frozen=True)
class Time(Value):
    """A date or a duration. It is either a `column`, or a `computed` number of microseconds."""

    kind: str  # "date" or "duration"
    column: str | None = None
    computed: Number | None = None

    def micros(self) -> Number:
        """Return it in microseconds, which for a date are counted from 1970."""
        if self.computed is not None:
            return self.computed
        if self.column is None or not self.scope.dialect.has(self.kind):
            raise Inexpressible(NEEDS_A_DIALECT)
        return Number(self.scope, self.scope.dialect.apply(self.kind, self.column))

    def is_missing(self) -> str:
        return f"{self.column or self.micros().sql} IS NULL"

    def is_at_most(self, micros: int, has_zone: bool) -> str:
        """Write the condition that it is no later, or no longer, than so many microseconds.

        Every comparison is built on this one. Unlike "is before", it stays right when a database
        drops the bound's time of day to compare it with a DATE.
        """
        if self.column is None or self.kind == "duration":
            return f"{self.scope.reuse(self.micros().sql)} <= {micros}"
        dialect = self.scope.dialect
        operation = "zoned time at most" if has_zone else "time at most"
        if not dialect.has(operation):
            raise Inexpressible(NEEDS_A_DIALECT)
        time = str(np.datetime64(micros, "us")).replace("T", " ")
        return dialect.apply(operation, self.column, time=f"'{time}'", utc=f"'{time}+00:00'")

    def equals(self, micros: int, has_zone: bool) -> str:
        """Write the condition that it is exactly so many microseconds."""
        at_most = self.is_at_most(micros, has_zone)
        before = self.is_at_most(micros - 1, has_zone)
        return f"({at_most} AND NOT ({before}))"

    def code(self, index: LevelIndex) -> str:
        branches = [
            (self.equals(micros_of(level), is_zoned(level)), code)
            for code, level in enumerate(index.levels)
            if is_time(level)
        ]
        return self.scope.limit_depth(case_when(branches))


def is_time(constant: Any) -> bool:
    """Whether a Python constant is a date or a duration."""
    return isinstance(constant, datetime.date | datetime.timedelta) and constant is not pd.NaT


def micros_of(time: Any) -> int:
    """Return a Python date or duration in microseconds."""
    time = pd.Timedelta(time) if isinstance(time, datetime.timedelta) else pd.Timestamp(time)
    return int(time.as_unit("us").asm8.view("i8"))


def is_zoned(time: Any) -> bool:
    """Whether a Python date or duration has a time zone."""
    return getattr(time, "tzinfo", None) is not None


def holds_times(value: Value) -> bool:
    """Whether a value is a date or a duration, be it a constant or not."""
    return isinstance(value, Time) or (isinstance(value, Literal) and is_time(value.value))


def as_numbers(operands: Sequence[Value]) -> list[Number]:
    """Return a function's operands as numbers. If any is a time, all are read as microseconds."""
    if any(holds_times(operand) for operand in operands):
        return [_as_micros(operand) for operand in operands]
    return [operand.number() for operand in operands]


def _as_micros(value: Value) -> Number:
    if isinstance(value, Time):
        return value.micros()
    if isinstance(value, Literal) and is_time(value.value):
        return constant_number(value.scope, float(micros_of(value.value)))
    if isinstance(value, Literal) and is_na(value.value):
        return value.number()
    raise Inexpressible
