"""Where a value that is needed more than once is put.

Usually it is written out each time, since a plain CASE runs anywhere. But the copies can multiply:
a term guards each operand, and every split on an ordered factor needs all its levels. Then each
such number is computed once, under a name, in a subquery.
"""

import re
from collections.abc import Collection
from itertools import accumulate

from .dialects import LARGEST, Dialect, translate

# Before version 3.46, SQLite's parser has room for about 25 levels, and the tree takes some.
_MOST_INLINE_DEPTH = 13
_MOST_NAMED_DEPTH = 10
_MOST_STAGES = 60  # MySQL joins at most 61 tables.
_WORTH_A_NAME = 60  # characters
_BRACKET = re.compile(r"'[^']*'|[()]|\bCASE\b|\bEND\b")
# No text of the user's holds a NUL. The groups are the stage's name, its number, and the rest.
_REFERENCE = re.compile(r"\0([a-z_]+(\d+))(_\d+)\0")
_STEPS = {"(": 1, "CASE": 1, ")": -1, "END": -1}


class Inexpressible(Exception):
    """SQL cannot equal `predict` here. The message, if there is one, is a way out."""


class TooLong(Exception):
    """Writing each value out in full would make the SQL too long, or nest it too deep."""


def _depth(sql: str) -> int:
    return max(accumulate(_STEPS.get(token, 0) for token in _BRACKET.findall(sql)), default=0)


class Scope:
    """Writes each value out wherever it is used, in no more than `room` characters."""

    has_names = False

    def __init__(self, dialect: Dialect, room: int) -> None:
        self.dialect, self.room = dialect, room

    def compute(self, template: str, **numbers: str) -> str:
        """A number from a template in standard SQL, which may use {infinity} and {largest}."""
        return self._fill(translate(template, self.dialect.name), numbers)

    def apply(self, operation: str, **numbers: str) -> str:
        """A number from one of the dialect's operations."""
        return self._fill(self.dialect.template(operation), numbers)

    def _fill(self, template: str, numbers: dict[str, str]) -> str:
        numbers = {
            name: self.share(sql) if template.count(f"{{{name}}}") > 1 else sql
            for name, sql in numbers.items()
        }
        infinity = self.dialect.apply("infinity")
        return self.bounded(template.format(infinity=infinity, largest=LARGEST, **numbers))

    def share(self, number: str) -> str:
        """What to write for a number that will be used several times."""
        return number

    def bounded(self, number: str) -> str:
        """What to write for a number, so that expressions built on it stay within limits."""
        if len(number) > self.room or _depth(number) > _MOST_INLINE_DEPTH:
            raise TooLong
        return number

    def spend(self, sql: str) -> str:
        """Count a finished part of the result."""
        self.room -= len(sql)
        if self.room < 0:
            raise TooLong
        return sql

    def enclose(self, sql: str) -> str:
        return sql


class NamingScope(Scope):
    """Computes shared numbers in stages, each of which may use those of earlier ones."""

    has_names = True

    def __init__(self, dialect: Dialect, columns: Collection[str]) -> None:
        super().__init__(dialect, 0)
        self.prefix = "value_"
        while any(self.prefix in name.lower() for name in columns):
            self.prefix += "_"
        self.stages: list[dict[str, str]] = []
        self._references: dict[str, str] = {}

    def share(self, number: str) -> str:
        if len(number) < _WORTH_A_NAME:
            return number
        if number not in self._references:
            stage = max((int(found[2]) for found in _REFERENCE.finditer(number)), default=0)
            if stage >= _MOST_STAGES:
                raise Inexpressible
            self.stages += [{} for _ in range(len(self.stages), stage + 1)]
            name = f"{self.prefix}{stage + 1}_{len(self.stages[stage]) + 1}"
            self.stages[stage][name], self._references[number] = number, f"\0{name}\0"
        return self._references[number]

    def bounded(self, number: str) -> str:
        return self.share(number) if _depth(number) > _MOST_NAMED_DEPTH else number

    def spend(self, sql: str) -> str:
        return sql

    def enclose(self, sql: str) -> str:
        stages = {f"{self.prefix}{at}": stage for at, stage in enumerate(self.stages, 1)}
        if not stages:
            return sql
        write = {"duckdb": _as_lambdas, "mysql": _as_json_tables}
        return write.get(self.dialect.name or "", _as_common_tables)(stages, sql)


def _as_common_tables(stages: dict[str, dict[str, str]], sql: str) -> str:
    """DISTINCT keeps a planner from copying each definition back into all its uses."""
    tables, earlier, source = [], "", ""
    for table, stage in stages.items():
        values = ",\n  ".join(f"{number} AS {name}" for name, number in stage.items())
        tables.append(f"{table} AS (SELECT DISTINCT{earlier}\n  {values}{source})")
        earlier, source = f" {table}.*,", f"\nFROM {table}"
    listed = ",\n".join(tables)
    return _REFERENCE.sub(r"\1\3", f"(WITH {listed}\nSELECT {sql}{source})")


def _as_lambdas(stages: dict[str, dict[str, str]], sql: str) -> str:
    """DuckDB would run a subquery as a join, which may return the rows in another order.

    A list of one record passes through the stages, since lambdas within lambdas bind very slowly.
    """
    record, records = next(iter(stages)), ""
    for stage in stages.values():
        values = ",\n  ".join(f"{name} := {number}" for name, number in stage.items())
        extended = (
            f"LIST_TRANSFORM({records}, LAMBDA {record}: STRUCT_INSERT({record},\n  {values}))"
        )
        records = extended if records else f"[STRUCT_PACK(\n  {values})]"
    return _REFERENCE.sub(
        rf"{record}.\1\3", f"LIST_TRANSFORM({records}, LAMBDA {record}:\n{sql})[1]"
    )


def _as_json_tables(stages: dict[str, dict[str, str]], sql: str) -> str:
    """No other table in MariaDB's FROM may read the outer query's row.

    RAND() keeps it from reusing one row's result for another whose text differs only by case.
    """
    numbers = [sql, *(number for stage in stages.values() for number in stage.values())]
    # JSON loses the sign of a zero, which a division reads with ATAN2.
    has_signs, tables = any("ATAN2" in number for number in numbers), []
    for table, stage in stages.items():
        signs = {f"{name}_sign": f"SIGN(ATAN2({number}, -1e0))" for name, number in stage.items()}
        fields = stage | signs if has_signs else stage
        values = ",\n  ".join(fields.values())
        columns = ", ".join(f"{name} DOUBLE PATH '$[{at}]'" for at, name in enumerate(fields))
        tables.append(f"JSON_TABLE(JSON_ARRAY(\n  {values}), '$' COLUMNS({columns})) AS {table}")
    listed, reference = ",\n".join(tables), r"(ABS(\1\3) * \1\3_sign)" if has_signs else r"\1\3"
    return _REFERENCE.sub(reference, f"(SELECT {sql}\nFROM {listed}\nWHERE RAND() >= 0)")
