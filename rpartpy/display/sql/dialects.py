"""How each database spells names, constants, and the operations that differ between them.

An operation is a template, such as "LOG2({x})", into which the SQL of its operands is put. The
tests run standard SQL and four databases' own. Any other database is an `UntestedDialect`.
"""

import math
import sys
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any, ClassVar

import numpy as np

from ...base.checks import brief, one_of
from ...columns.values import as_text

LARGEST = f"{sys.float_info.max:.17e}"

_UNCHANGED = "{x}"
_OPERATIONS = {
    "double": "CAST({x} AS DOUBLE PRECISION)",
    "integer": "CAST({x} AS INTEGER)",
    # A float's literal, typed as a double.
    "constant": _UNCHANGED,
    # PostgreSQL and DuckDB rank NaN above every number.
    "nan to null": "NULLIF({x}, 'NaN')",
    "infinity": "CAST('Infinity' AS DOUBLE PRECISION)",
    "log2": "LOG2({x})",
    "log10": "LOG10({x})",
    # C's fmod.
    "remainder": "MOD({x}, {y})",
    "ceiling": "CEILING({x})",
    # Any column as text, with a collation that heeds case.
    "text": 'CAST({x} AS TEXT) COLLATE "C"',
    # What more it takes to compare such text byte by byte.
    "bytes": _UNCHANGED,
    # Text without the characters {spaces} at its ends, which the expression {pattern} finds.
    "trim": "TRIM({x}, {spaces})",
    # A condition on a column of times. {time} is ISO text, and {utc} is the same with "+00:00".
    "time at most": "CAST({x} AS TIMESTAMP) <= CAST({time} AS TIMESTAMP)",
}
"""The usual template for each operation. These others exist only where a dialect lists them:

- "composed": text in Unicode's form NFC.
- "parsed": the finite number that a trimmed text spells, or NULL.
- "zoned time at most": like "time at most", for times with a zone.
- "date": a date in microseconds from 1970.
- "duration": a duration in microseconds.
- "not a number", "not a boolean", "not a date": the condition that a column of that kind holds
  other text. SQLite allows that, as for the '' or 'NA' of an imported file, and casts it to 0.
"""

_NUMERAL = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"


class Inexpressible(ValueError):
    """SQL cannot equal `predict` here. The message, if there is one, tells the user what to do."""


class Dialect:
    """A database's spellings.

    >>> mysql = read_dialect("mysql")
    >>> mysql.apply("double", mysql.identifier("Petal.Length"))
    'CAST(`Petal.Length` AS DOUBLE)'
    """

    name: str | None  # None for standard SQL
    templates: ClassVar[Mapping[str, str]] = _OPERATIONS
    name_quote = '"'
    is_ieee = True  # whether an overflow gives infinity, rather than an error
    is_tested = True

    def has(self, operation: str) -> bool:
        """Whether it can write one of the operations that only some dialects have."""
        return operation in self.templates

    def apply(self, operation: str, x: str = "", **others: str) -> str:
        """Write an operation on the SQL `x`."""
        return self.templates[operation].format(x=x, **others)

    def identifier(self, name: str) -> str:
        """Quote a column's name."""
        return _quote(name, self.name_quote)

    def text(self, text: str) -> str:
        """Write a string, in a way whose meaning no setting of the server changes."""
        return _quote(text, "'")

    def number(self, value: float) -> str:
        """Write a float so that it is read back as the very same double. NaN is NULL."""
        if math.isnan(value):
            return "NULL"
        if math.isinf(value):
            infinity = self.apply("infinity")
            return infinity if value > 0 else f"-{infinity}"
        text = repr(value)
        # SQLite may read a decimal that lies almost midway between two doubles as the wrong one.
        if abs(Decimal(text) - Decimal(value)) > _almost_half(math.ulp(value)):
            return f"{value:.17e}"
        # With an exponent it is read as a float; without, as a decimal that may round otherwise.
        return text if "e" in text else f"{text}e0"

    def boolean(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def literal(self, value: Any) -> str:
        """Write any Python value. What is neither a boolean nor a number becomes text."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool):
            return self.boolean(value)
        if isinstance(value, int | Decimal):
            return str(value)
        if isinstance(value, float):
            return self.number(value)
        return self.text(as_text(value) if isinstance(value, bytes) else str(value))


@cache
def _almost_half(spacing: float) -> Decimal:
    return Decimal(spacing) / Decimal("2.1")


def _quote(text: str, mark: str) -> str:
    return mark + _refuse_nul(text).replace(mark, 2 * mark) + mark


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot express a NUL character; got {brief(text)}")
    return text


def _needs_no_escapes(text: str) -> bool:
    return _refuse_nul(text).isprintable() and "\\" not in text


def _exact_at_powers(logarithm: str, base: str, largest_power: int) -> str:
    """Make a logarithm exact at whole powers of its base.

    A database that divides two logarithms gives 2.9999999999999996 for log10(1000).
    """
    power = (
        f"CASE WHEN {logarithm} < {largest_power} THEN ROUND({logarithm}) ELSE {largest_power} END"
    )
    return f"CASE WHEN {{x}} = POWER({base}, {power}) THEN {power} ELSE {logarithm} END"


_SQLITE_LOGARITHMS = {
    "log2": _exact_at_powers("LOG2({x})", "2e0", 1023),
    "log10": _exact_at_powers("LOG10({x})", "1e1", 308),
}


class _Standard(Dialect):
    """SQL that means the same in SQLite and in DuckDB, given the checks in `guards`."""

    name = None
    templates = _OPERATIONS | {
        # The standard has no infinity. SQLite reads the first of these as 0.
        "infinity": "COALESCE(NULLIF(CAST('Infinity' AS DOUBLE PRECISION), 0), 1e999)",
        **_SQLITE_LOGARITHMS,
        "text": "CAST({x} AS VARCHAR)",
        "bytes": "({x} || '')",
        "trim": "LTRIM(RTRIM({x}, {spaces}), {spaces})",
        # As text, since SQLite has no type for times, and DuckDB would round the bound.
        "time at most": "REPLACE(CAST({x} AS VARCHAR), 'T', ' ') <= {time}",
        # The cast also changes a long integer, by rounding it.
        "not a number": "CAST({x} AS DOUBLE PRECISION) <> {x}"
        " AND ABS(CAST({x} AS DOUBLE PRECISION)) < 9e15",
        "not a boolean": "CAST({x} AS INTEGER) = 0 AND {x} || '' NOT IN ('0', '0.0', 'false')",
        "not a date": "{x} || '' NOT LIKE '____-__-__%'",
    }


# SQLite holds times as ISO text, and its functions round them to milliseconds. So the seconds'
# fraction is cut out, which leaves any offset for STRFTIME to apply, and is put back afterwards.
_OFFSET = "LTRIM(SUBSTR({x}, 20), '.0123456789')"
_WHOLE_SECONDS = f"SUBSTR({{x}}, 1, 19) || {_OFFSET}"
_FRACTION = f"REPLACE(SUBSTR({{x}}, 20), {_OFFSET}, '')"
_IN_UTC = f"STRFTIME('%Y-%m-%d %H:%M:%S', {_WHOLE_SECONDS}) || {_FRACTION}"


class _SQLite(Dialect):
    name = "sqlite"
    name_quote = "`"  # It takes an unknown "name" for a string, but not an unknown `name`.
    templates = _OPERATIONS | {
        "double": "CAST({x} AS REAL)",
        "nan to null": _UNCHANGED,
        "infinity": "1e999",
        **_SQLITE_LOGARITHMS,
        "text": "CAST({x} AS TEXT) COLLATE BINARY",
        # The comparison converts the text only if all of it is a number.
        "parsed": "CASE WHEN CAST({x} AS REAL) = {x} THEN CAST({x} AS REAL) END",
        "not a number": "CAST({x} AS NUMERIC) <> {x}",
        "not a boolean": "CAST({x} AS NUMERIC) <> {x}",
        "time at most": f"{_IN_UTC} <= {{time}}",
        "zoned time at most": f"{_IN_UTC} <= {{time}}",
        "date": f"(STRFTIME('%s', {_WHOLE_SECONDS}) * 1e6"
        f" + ROUND(CAST('0' || {_FRACTION} AS REAL) * 1e6))",
    }

    def text(self, text: str) -> str:
        # CHAR takes only so many arguments.
        if _refuse_nul(text).isprintable() or len(text) >= 100:
            return _quote(text, "'")
        return f"CHAR({', '.join(str(ord(each)) for each in text)})"


class _DuckDB(Dialect):
    name = "duckdb"
    templates = _OPERATIONS | {
        "double": "CAST({x} AS DOUBLE)",
        "composed": "NFC_NORMALIZE({x})",
        "parsed": f"CASE WHEN REGEXP_MATCHES({{x}}, {_NUMERAL}) THEN CAST({{x}} AS DOUBLE) END",
        "zoned time at most": "EPOCH_US({x}) <= EPOCH_US(TIMESTAMP {time})",
        "date": "CAST(EPOCH_US({x}) AS DOUBLE)",
        "duration": "CAST(EPOCH_US({x}) AS DOUBLE)",
    }


_TWO = "CAST(2 AS DOUBLE PRECISION)"


def _postgres_remainder() -> str:
    """Return a template for fmod, which PostgreSQL lacks for doubles.

    A double is an integer times a power of two, and NUMERIC gives the exact remainder of those.
    """

    def exponent(double: str) -> str:
        return f"GREATEST(FLOOR(LN(ABS({double})) / LN({_TWO})) - 54, -1074)"

    def integer(double: str) -> str:
        return f"CAST({double} / POWER({_TWO}, {exponent(double)}) AS BIGINT)"

    shift = f"POWER(CAST(2 AS NUMERIC), CAST({exponent('{x}')} - {exponent('{y}')} AS INTEGER))"
    remainder = f"MOD({integer('{x}')} * {shift}, {integer('{y}')})"
    return f"CAST({remainder} AS DOUBLE PRECISION) * POWER({_TWO}, {exponent('{y}')})"


class _PostgreSQL(Dialect):
    name = "postgres"
    is_ieee = False
    templates = _OPERATIONS | {
        "constant": "CAST({x} AS DOUBLE PRECISION)",
        "log2": _exact_at_powers(f"LN({{x}}) / LN({_TWO})", _TWO, 1023),
        "log10": "LOG({x})",
        "remainder": _postgres_remainder(),
        "trim": "BTRIM({x}, {spaces})",
        "composed": "NORMALIZE({x}, NFC)",
        "parsed": f"CASE WHEN {{x}} ~ {_NUMERAL} THEN CAST({{x}} AS DOUBLE PRECISION) END",
        # The bound takes the column's type, so a column without a zone is read as UTC.
        "zoned time at most": "{x} <= {utc}",
        "date": "CAST(EXTRACT(EPOCH FROM {x}) * 1000000 AS DOUBLE PRECISION)",
        "duration": "CAST(EXTRACT(EPOCH FROM {x}) * 1000000 AS DOUBLE PRECISION)",
    }

    def text(self, text: str) -> str:
        if _needs_no_escapes(text):
            return _quote(text, "'")
        return "E" + _quote("".join(map(_escape_for_postgres, text)), "'")


def _escape_for_postgres(character: str) -> str:
    if character.isprintable():
        return character.replace("\\", "\\\\")
    code = ord(character)
    return f"\\u{code:04x}" if code < 1 << 16 else f"\\U{code:08x}"


class _MySQL(Dialect):
    name = "mysql"
    name_quote = "`"
    is_ieee = False
    templates = _OPERATIONS | {
        "double": "CAST({x} AS DOUBLE)",
        "integer": "CAST({x} AS SIGNED)",
        "nan to null": _UNCHANGED,
        "infinity": LARGEST,
        "ceiling": "(FLOOR({x} * -1e0) * -1e0)",  # Its own loses the sign of a zero.
        "text": "CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin",
        "bytes": "CAST({x} AS BINARY)",  # Even its binary collations ignore trailing spaces.
        "trim": "REGEXP_REPLACE({x}, {pattern}, '')",
        "parsed": f"CASE WHEN {{x}} REGEXP {_NUMERAL} THEN CAST({{x}} AS DOUBLE) END",
        "time at most": "CAST({x} AS DATETIME(6)) <= {time}",
        "zoned time at most": "CAST({x} AS DATETIME(6)) <= {time}",
        "date": "CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {x}) AS DOUBLE)",
    }

    def text(self, text: str) -> str:
        if _needs_no_escapes(text) and text.isascii():
            return _quote(text, "'")
        return f"_utf8mb4 X'{text.encode().hex()}'"


class UntestedDialect(Dialect):
    """A database that the tests do not run, for which sqlglot quotes names and strings.

    Its SQL holds no function and no cast: only comparisons of columns of numbers and of text.
    """

    is_tested = False
    templates = dict.fromkeys(["double", "constant", "text", "bytes"], _UNCHANGED)

    def __init__(self, name: str) -> None:
        self.name = name
        self._expressions = _import_sqlglot(name).exp

    def identifier(self, name: str) -> str:
        return self._expressions.to_identifier(_refuse_nul(name), quoted=True).sql(self.name)

    def text(self, text: str) -> str:
        if self.name in ("tsql", "fabric") and not text.isascii():
            return self._expressions.National(this=_refuse_nul(text)).sql(self.name)
        return self._expressions.Literal.string(_refuse_nul(text)).sql(self.name)

    def number(self, value: float) -> str:
        if math.isinf(value):
            raise Inexpressible(f"an infinite number cannot be written for {self.name}")
        return super().number(value)

    def boolean(self, value: bool) -> str:
        return "1" if value else "0"  # Not every database has TRUE and FALSE.


_TESTED: dict[str, type[Dialect]] = {
    "sqlite": _SQLite,
    "duckdb": _DuckDB,
    "postgres": _PostgreSQL,
    "postgresql": _PostgreSQL,
    "mysql": _MySQL,
    "mariadb": _MySQL,
}


def read_dialect(name: str | None) -> Dialect:
    """Check the user's `dialect=`, and return that dialect."""
    if name is None:
        return _Standard()
    if isinstance(name, str):
        name = name.lower()
        if name in _TESTED:
            return _TESTED[name]()
    others = {each.value for each in _import_sqlglot(name).Dialects if each.value}
    return UntestedDialect(one_of("dialect", name, sorted({*_TESTED, *others})))


def _import_sqlglot(dialect: str) -> Any:
    try:
        import sqlglot
    except ImportError as error:
        raise ImportError(
            f"dialect={dialect!r} is not one of {list(_TESTED)}, and any other needs sqlglot: "
            "pip install 'rpartpy[sql]'"
        ) from error
    return sqlglot
