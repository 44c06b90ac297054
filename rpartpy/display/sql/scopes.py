"""Whether SQL that is needed more than once is repeated, or computed once under a name.

Repeating it gives a bare CASE, which runs anywhere, so `to_sql` tries an `InlineScope` first. But
the copies can multiply: guarded arithmetic mentions each operand several times, and every split on
an ordered factor needs all its levels. If the SQL grows too long or too deep, `to_sql` starts again
with a `NamingScope`. Only numbers are ever named.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from itertools import accumulate

from .dialects import LARGEST, Dialect, Inexpressible

# Before version 3.46, SQLite's parser takes about 25 nested brackets, and the tree needs some.
_MOST_INLINE_DEPTH = 13
_MOST_NAMED_DEPTH = 10
_MOST_STAGES = 60  # MySQL joins at most 61 tables.
_SHORTEST_NAMED = 60  # characters

# Strings are matched too, so that brackets inside them are skipped.
_BRACKET = re.compile(r"'[^']*'|[()]|\bCASE\b|\bEND\b")
_DEPTH_CHANGES = {"(": 1, "CASE": 1, ")": -1, "END": -1}

# A use of a name, such as value_2_1, is marked by NULs, which no text of the user's may hold.
_REFERENCE = re.compile(r"\0(?P<name>[a-z_]+(?P<stage>\d+)_\d+)\0")

Stages = dict[str, dict[str, str]]
"""By the name of each stage, in order: the SQL of each number that it computes, by name."""


class TooLong(Exception):
    """Repeating each value in full would make the SQL too long, or nest it too deep."""


class Scope(ABC):
    """The dialect of one expression that is being written, and its way to reuse SQL."""

    has_names = False

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.columns: dict[str, str | None] = {}  # the kind of each column read so far, by name

    def compute(self, template: str, **numbers: str) -> str:
        """Put the SQL of some numbers into a template that suits every dialect: "ABS({x})".

        A template may also use {infinity}, and {largest} for the largest finite double.
        """
        fields = {"infinity": self.dialect.apply("infinity"), "largest": LARGEST}
        for name, sql in numbers.items():
            is_repeated = template.count("{" + name + "}") > 1
            fields[name] = self.reuse(sql) if is_repeated else sql
        return self.limit_depth(template.format(**fields))

    def apply(self, operation: str, **numbers: str) -> str:
        """Like `compute`, with the dialect's template for an operation, such as "log2"."""
        return self.compute(self.dialect.templates[operation], **numbers)

    @abstractmethod
    def reuse(self, number: str) -> str:
        """Return what to write for the SQL of a number that will be used several times."""

    @abstractmethod
    def limit_depth(self, number: str) -> str:
        """Return what to write for the SQL of a number that may be nested in more SQL."""

    @abstractmethod
    def count_length(self, condition: str) -> None:
        """Note that a finished condition has become part of the expression."""

    @abstractmethod
    def finish(self, sql: str) -> str:
        """Return the whole expression, with the definitions of any names that `sql` uses."""


class InlineScope(Scope):
    """A scope that repeats SQL wherever it is used, and raises `TooLong` beyond `max_length`."""

    def __init__(self, dialect: Dialect, max_length: float) -> None:
        super().__init__(dialect)
        self._length_left = max_length

    def reuse(self, number: str) -> str:
        return number

    def limit_depth(self, number: str) -> str:
        if len(number) > self._length_left or _depth(number) > _MOST_INLINE_DEPTH:
            raise TooLong
        return number

    def count_length(self, condition: str) -> None:
        self._length_left -= len(condition)
        if self._length_left < 0:
            raise TooLong

    def finish(self, sql: str) -> str:
        return sql


class NamingScope(Scope):
    """A scope that gives a name to each long number that is reused, or that is nested deep.

    The numbers are computed in stages. Each is put in the first stage after those whose names it
    uses, and `value_2_1` is the first number of the second stage. No name clashes with `columns`.
    """

    has_names = True

    def __init__(self, dialect: Dialect, columns: Collection[str]) -> None:
        super().__init__(dialect)
        self._prefix = "value_"
        while any(self._prefix in name.lower() for name in columns):
            self._prefix += "_"
        self._stages: Stages = {}
        self._references: dict[str, str] = {}  # by the SQL that each stands for

    def reuse(self, number: str) -> str:
        if len(number) < _SHORTEST_NAMED:
            return number
        if number not in self._references:
            stages_used = [int(found["stage"]) for found in _REFERENCE.finditer(number)]
            stage_number = max(stages_used, default=0) + 1
            if stage_number > _MOST_STAGES:
                raise Inexpressible
            stage_name = f"{self._prefix}{stage_number}"
            stage = self._stages.setdefault(stage_name, {})
            name = f"{stage_name}_{len(stage) + 1}"
            stage[name] = number
            self._references[number] = f"\0{name}\0"
        return self._references[number]

    def limit_depth(self, number: str) -> str:
        return self.reuse(number) if _depth(number) > _MOST_NAMED_DEPTH else number

    def count_length(self, condition: str) -> None:
        """With names, the SQL grows only in proportion to the tree, and needs no limit."""

    def finish(self, sql: str) -> str:
        if not self._stages:
            return sql
        if self.dialect.name == "duckdb":
            return _define_in_lambdas(self._stages, sql)
        if self.dialect.name == "mysql":
            return _define_in_json_tables(self._stages, sql)
        return _define_in_common_tables(self._stages, sql)


def _depth(sql: str) -> int:
    """Return how deep brackets and CASEs are nested."""
    changes = [_DEPTH_CHANGES.get(token, 0) for token in _BRACKET.findall(sql)]
    return max(accumulate(changes), default=0)


def _define_in_common_tables(stages: Stages, sql: str) -> str:
    """Write a subquery with a table of one row for each stage, which extends the one before.

        (WITH value_1 AS (SELECT DISTINCT ... AS value_1_1),
        value_2 AS (SELECT DISTINCT value_1.*, ... AS value_2_1 FROM value_1)
        SELECT <sql> FROM value_2)

    DISTINCT keeps a planner from copying each definition back into all its uses.
    """
    tables = []
    earlier_columns = ""
    source = ""
    for table, stage in stages.items():
        columns = ",\n  ".join(f"{number} AS {name}" for name, number in stage.items())
        tables.append(f"{table} AS (SELECT DISTINCT{earlier_columns}\n  {columns}{source})")
        earlier_columns = f" {table}.*,"
        source = f"\nFROM {table}"
    listed = ",\n".join(tables)
    return _REFERENCE.sub(r"\g<name>", f"(WITH {listed}\nSELECT {sql}{source})")


def _define_in_lambdas(stages: Stages, sql: str) -> str:
    """Write a list of one record, to which each stage adds fields, and map it to `sql`.

    DuckDB would run a subquery as a join, which may return the rows in another order. The stages
    are chained, since lambdas within lambdas bind very slowly.
    """
    record = next(iter(stages))  # This name is known to be no column's.
    records = ""
    for stage in stages.values():
        fields = ",\n  ".join(f"{name} := {number}" for name, number in stage.items())
        if records:
            extended = f"STRUCT_INSERT({record},\n  {fields})"
            records = f"LIST_TRANSFORM({records}, LAMBDA {record}: {extended})"
        else:
            records = f"[STRUCT_PACK(\n  {fields})]"
    mapped = f"LIST_TRANSFORM({records}, LAMBDA {record}:\n{sql})[1]"
    return _REFERENCE.sub(rf"{record}.\g<name>", mapped)


def _define_in_json_tables(stages: Stages, sql: str) -> str:
    """Write a subquery with a JSON_TABLE of one row for each stage.

    No other table in MariaDB's FROM may read the outer query's row.
    """
    numbers = [number for stage in stages.values() for number in stage.values()]
    # JSON loses the sign of a zero. A division reads it with ATAN2, so then it is kept apart.
    keeps_signs = any("ATAN2" in each for each in [sql, *numbers])
    tables = []
    for table, stage in stages.items():
        fields = dict(stage)
        if keeps_signs:
            for name, number in stage.items():
                fields[f"{name}_sign"] = f"SIGN(ATAN2({number}, -1e0))"
        values = ",\n  ".join(fields.values())
        columns = ", ".join(f"{name} DOUBLE PATH '$[{at}]'" for at, name in enumerate(fields))
        tables.append(f"JSON_TABLE(JSON_ARRAY(\n  {values}), '$' COLUMNS({columns})) AS {table}")
    listed = ",\n".join(tables)
    # RAND() keeps MariaDB from reusing one row's result for another whose text differs by case.
    subquery = f"(SELECT {sql}\nFROM {listed}\nWHERE RAND() >= 0)"
    reference = r"(ABS(\g<name>) * \g<name>_sign)" if keeps_signs else r"\g<name>"
    return _REFERENCE.sub(reference, subquery)
