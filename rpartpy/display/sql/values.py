"""A column or a part of a term in SQL, and the questions that a split or a term can ask of it."""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...columns.levels import NO_LEVEL, LevelIndex, parse_cell
from ...columns.spellings import tidy
from ...columns.values import EXACT_INTEGERS
from .scopes import Inexpressible, Scope

NEVER = "(1 = 0)"
NEEDS_A_DIALECT = "pass the dialect= of a database that can, or make it a column of numbers"
_EPOCH, _MICROS_PER_DAY = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC), 86_400 * 10**6
_FIRST_DAY, _LAST_DAY = -719_150, 2_932_890  # from the epoch, just within Python's years


def case(subject: str, results: Iterable[tuple[str, Any]]) -> str:
    """A number, or NULL if nothing matches. With no subject, each WHEN is a condition."""
    branches = " ".join(f"WHEN {match} THEN {result}" for match, result in results)
    return f"CASE {subject}{' ' * bool(subject)}{branches} END" if branches else "NULLIF(0, 0)"


def is_one_of(subject: str, literals: Iterable[Any]) -> str:
    listed = ", ".join(map(str, literals))
    return f"{subject} IN ({listed})" if listed else NEVER


@dataclass(frozen=True)
class Value:
    """Whatever a subclass does not answer, SQL cannot express."""

    scope: Scope

    def number(self) -> "Number":
        raise Inexpressible

    def is_missing(self) -> str:
        return f"{self.number().sql} IS NULL"

    def code(self, index: LevelIndex) -> str:
        """The code of its level, as `index.find` gives it, or NULL."""
        return self.number().code(index)

    def is_among(self, index: LevelIndex, codes: Sequence[int]) -> str:
        """A condition: that its level has one of these codes. Otherwise, it is false or NULL."""
        return is_one_of(self.scope.share(self.code(index)), codes)


@dataclass(frozen=True)
class Number(Value):
    """A double. `raw` may be NaN where `sql` is NULL."""

    raw: str
    may_be_nan: bool = False
    value: float | None = None  # of a constant
    exact: str | None = None  # a column or an integer without the cast, which rounds long ones

    @cached_property
    def sql(self) -> str:
        return self.scope.apply("nan to null", x=self.raw) if self.may_be_nan else self.raw

    def number(self) -> "Number":
        return self

    def shared(self) -> "Number":
        return self if self.value is not None else Number(self.scope, self.scope.share(self.sql))

    def _matches(self, index: LevelIndex, codes: Iterable[int]) -> tuple[str, dict[str, int]]:
        """What to compare, and the literal that equals it for each of these levels."""
        numbers = {}
        for code in codes:
            level = index.levels[code]
            number = parse_cell(tidy(level)) if isinstance(level, str) else level
            if isinstance(number, int | float | Decimal) and index.find([number]) == [code]:
                numbers[code] = int(number) if isinstance(number, int) else float(number)
        is_long = any(type(n) is int and abs(n) >= EXACT_INTEGERS for n in numbers.values())
        if is_long and self.exact is None:
            raise Inexpressible
        literals = {self.scope.dialect.literal(number): code for code, number in numbers.items()}
        return (self.exact if is_long and self.exact else self.raw), literals

    def code(self, index: LevelIndex) -> str:
        subject, literals = self._matches(index, range(len(index.levels)))
        return self.scope.bounded(case(subject, literals.items()))

    def is_among(self, index: LevelIndex, codes: Sequence[int]) -> str:
        subject, literals = self._matches(index, codes)
        return is_one_of(subject if subject == self.exact else self.scope.share(subject), literals)


@dataclass(frozen=True)
class Truth(Value):
    """A condition in brackets. SQL's logic has three values, as R's has."""

    sql: str

    @classmethod
    def of(cls, value: Value) -> "Truth":
        if isinstance(value, Truth):
            # A long chain of conditions is broken up as a number, since only those are named.
            number = value.scope.dialect.apply("integer", value.sql)
            bounded = value.scope.bounded(number)
            return value if bounded == number else cls(value.scope, f"({bounded} <> 0)")
        return cls(value.scope, f"({value.number().sql} <> 0)")

    @classmethod
    def either(cls, scope: Scope, is_true: str, is_false: str = "1 = 1") -> "Truth":
        """True where the first condition holds, else false where the second does, else NULL."""
        return cls(scope, f"({scope.bounded(case('', [(is_true, 1), (is_false, 0)]))} = 1)")

    def number(self) -> Number:
        integer = self.scope.dialect.apply("integer", self.sql)
        return Number(self.scope, self.scope.apply("double", x=integer))

    def code(self, index: LevelIndex) -> str:
        return Coded(self.scope, self.number().sql, [False, True]).code(index)


@dataclass(frozen=True)
class Coded(Value):
    """One of a few known values: `sql` is its place among `labels`. Any text constant is one."""

    sql: str
    labels: Sequence[Any]

    def recoded(self, results: Iterable[tuple[int, Any]]) -> str:
        return self.scope.bounded(case(self.sql, ((str(at), result) for at, result in results)))

    def number(self) -> Number:
        if not all(isinstance(label, int | float) for label in self.labels):
            raise Inexpressible
        numbers = (self.scope.dialect.number(float(label)) for label in self.labels)
        return Number(self.scope, self.scope.apply("double", x=self.recoded(enumerate(numbers))))

    def is_missing(self) -> str:
        return f"{self.sql} IS NULL"

    def code(self, index: LevelIndex) -> str:
        codes = index.find(self.labels)
        if codes == list(range(len(codes))):
            return self.sql
        return self.recoded((at, code) for at, code in enumerate(codes) if code != NO_LEVEL)


@dataclass(frozen=True)
class Choice(Value):
    """One value or another, by a number that is 1 or 0; missing if that is."""

    test: str
    yes: Value
    no: Value

    def pick(self, yes: Any, no: Any) -> str:
        return self.scope.bounded(case(self.test, [("1", yes), ("0", no)]))

    def is_missing(self) -> str:
        marks = (case("", [(f"NOT ({each.is_missing()})", 1)]) for each in (self.yes, self.no))
        return f"{self.pick(*marks)} IS NULL"

    def code(self, index: LevelIndex) -> str:
        return self.pick(self.yes.code(index), self.no.code(index))


@dataclass(frozen=True)
class Time(Value):
    """A date or a duration: a column, or else a computed number of microseconds."""

    kind: str
    column: str | None = None
    computed: Number | None = None

    def micros(self) -> Number:
        if self.column is None:
            assert self.computed is not None
            return self.computed
        if not self.scope.dialect.has(self.kind):
            raise Inexpressible(NEEDS_A_DIALECT)
        return Number(self.scope, self.scope.dialect.apply(self.kind, self.column))

    def is_missing(self) -> str:
        return f"{self.column or self.micros().sql} IS NULL"

    def is_at_most(self, micros: int, zone: datetime.tzinfo | None) -> str:
        """A condition. Unlike "before", it stays right when a database drops the bound's time."""
        if self.column is None or self.kind == "duration":
            return f"{self.scope.share(self.micros().sql)} <= {micros}"
        dialect, time = self.scope.dialect, _time_text(micros)
        operation = "time at most" if zone is None else "zoned time at most"
        condition = dialect.apply(operation, self.column, time=f"'{time}'", utc=f"'{time}+00:00'")
        if zone is None or dialect.name:
            return condition
        # SQLite compares times as text, so the bound must have the offset of the stored time.
        text = f"REPLACE(REPLACE(CAST({self.column} AS VARCHAR), 'T', ' '), 'Z', '+00:00')"
        branches = [
            f"WHEN {text} LIKE '____-%{name}' THEN {text} <= '{_time_text(micros + shift)}{name}'"
            for name, shift in _offsets_near(micros, zone).items()
        ]
        return f"CASE {' '.join(branches)} ELSE {condition} END"

    def equals(self, micros: int, zone: datetime.tzinfo | None) -> str:
        at_most, before = (self.is_at_most(each, zone) for each in (micros, micros - 1))
        return f"({at_most} AND NOT ({before}))"

    def code(self, index: LevelIndex) -> str:
        times = [(code, level) for code, level in enumerate(index.levels) if is_time(level)]
        tests = [(self.equals(*micros_of(level)), code) for code, level in times]
        return self.scope.bounded(case("", tests))


def _time_text(micros: int) -> str:
    return str(np.datetime64(micros, "us")).replace("T", " ")


def _offsets_near(micros: int, zone: datetime.tzinfo) -> dict[str, int]:
    """UTC's offset and the zone's around a time, in microseconds, by how they are written.

    A time further off than these two days compares rightly whatever its offset.
    """
    day, offsets = min(max(micros / _MICROS_PER_DAY, _FIRST_DAY), _LAST_DAY), {"+00:00": 0}
    for days in (day - 2, day, day + 2):
        local = (_EPOCH + datetime.timedelta(days)).astimezone(zone).replace(microsecond=0)
        offset = local.utcoffset() or datetime.timedelta()
        offsets[local.isoformat()[len("1970-01-01T00:00:00") :]] = offset // offset.resolution
    return offsets


def is_time(value: Any) -> bool:
    return isinstance(value, datetime.date | datetime.timedelta) and value is not pd.NaT


def micros_of(time: Any) -> tuple[int, datetime.tzinfo | None]:
    """A date or a duration in microseconds, and its time zone."""
    time = pd.Timedelta(time) if isinstance(time, datetime.timedelta) else pd.Timestamp(time)
    return int(time.as_unit("us").asm8.view("i8")), getattr(time, "tz", None)


def is_gap(value: Any) -> bool:
    return value is None or value is pd.NaT or (isinstance(value, float) and math.isnan(value))
