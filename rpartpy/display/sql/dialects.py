"""How each database spells names, constants, and the few operations that differ between them.

The rest of this package writes small templates in standard SQL, such as "LN({x})". sqlglot
translates each template once, and operands are put in afterwards. So a user's text is never parsed,
and a long tree costs no parsing.
"""

import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from ...base.checks import brief, one_of

LARGEST = f"{sys.float_info.max:.17e}"
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}

# Each operation on {x} that databases spell differently, with its usual spelling. None means that
# only some dialects have it.
_OPERATIONS = {
    "double": "CAST({x} AS DOUBLE PRECISION)",
    "integer": "CAST({x} AS INTEGER)",
    # A float's literal, typed as a double.
    "constant": "{x}",
    # PostgreSQL and DuckDB rank NaN above every number.
    "nan to null": "NULLIF({x}, CAST('NaN' AS DOUBLE PRECISION))",
    "infinity": "CAST('Infinity' AS DOUBLE PRECISION)",
    "log2": "LOG2({x})",
    "log10": "LOG10({x})",
    # C's fmod.
    "remainder": "MOD({x}, {y})",
    "ceiling": "CEILING({x})",
    # Any column as text, with a collation that heeds case.
    "text": "CAST({x} AS TEXT)",
    # What more it takes to compare such text byte by byte.
    "bytes": "{x}",
    # Text without the characters {spaces} at its ends, which the expression {pattern} finds.
    "trim": "LTRIM(RTRIM({x}, {spaces}), {spaces})",
    # Text in Unicode's form NFC.
    "composed": None,
    # The finite number that a trimmed text spells, or NULL.
    "parsed": None,
    # Conditions on a column of times. {time} is ISO text, and {utc} is the same with "+00:00".
    "time at most": "CAST({x} AS TIMESTAMP) <= CAST({time} AS TIMESTAMP)",
    "zoned time at most": "{x} <= CAST({utc} AS TIMESTAMPTZ)",
    # A date in microseconds from 1970, and a duration in microseconds.
    "date": None,
    "duration": None,
}

# SQLite holds times as ISO text, and its functions round them to milliseconds. So the seconds'
# fraction is cut out, which leaves any offset for STRFTIME to apply, and is put back afterwards.
_OFFSET = "LTRIM(SUBSTR({x}, 20), '.0123456789')"
_WHOLE_SECONDS = f"SUBSTR({{x}}, 1, 19) || {_OFFSET}"
_FRACTION = f"REPLACE(SUBSTR({{x}}, 20), {_OFFSET}, '')"
_IN_UTC = f"STRFTIME('%Y-%m-%d %H:%M:%S', {_WHOLE_SECONDS}) || {_FRACTION}"

_NUMERAL = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"
_TWO = "CAST(2 AS DOUBLE PRECISION)"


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


_EPOCH = "CAST(EXTRACT(EPOCH FROM {x}) * 1000000 AS DOUBLE PRECISION)"


@dataclass(frozen=True, eq=False)
class Dialect:
    """A database's spellings. The name None is standard SQL, which needs no sqlglot."""

    name: str | None
    templates: Mapping[str, str] = field(default_factory=dict)  # in place of `_OPERATIONS`
    is_ieee: bool = False  # whether an overflow gives infinity, rather than an error

    def has(self, operation: str) -> bool:
        """Whether it can write an operation that only some dialects have."""
        return operation in self.templates

    def template(self, operation: str) -> str:
        """Return the template for one of `_OPERATIONS`. If it has none, {x} is left as it is."""
        if operation in self.templates:
            return self.templates[operation]
        return translate(_OPERATIONS[operation] or "{x}", self.name)

    def apply(self, operation: str, x: str = "", **others: str) -> str:
        """Write an operation on the SQL `x`."""
        return self.template(operation).format(x=x, **others)

    def identifier(self, name: str) -> str:
        """Quote a column's name."""
        # SQLite takes an unknown "name" for a string, but not an unknown `name`.
        if self.name in (None, "sqlite"):
            return _quote(name, "`" if self.name else '"')
        return _sqlglot().exp.to_identifier(_without_nul(name), quoted=True).sql(self.name)

    def text(self, text: str) -> str:
        """Write a string, in a way whose meaning no setting of the server changes."""
        is_plain = _without_nul(text).isprintable() and "\\" not in text
        if self.name == "mysql" and not (is_plain and text.isascii()):
            return f"_utf8mb4 X'{text.encode().hex()}'"
        if self.name == "postgres" and not is_plain:
            return "E" + _quote("".join(map(_escaped, text)), "'")
        if self.name == "sqlite" and not text.isprintable() and len(text) < 100:
            return f"CHAR({', '.join(str(ord(each)) for each in text)})"
        if self.name is None or (is_plain and "'" not in text and text.isascii()):
            return _quote(text, "'")
        make = _sqlglot().exp
        literal = make.National(this=text) if self.name == "tsql" else make.Literal.string(text)
        return literal.sql(self.name)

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

    def literal(self, value: Any) -> str:
        """Write any Python value. What is neither a boolean nor a number becomes text."""
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, bool):
            return translate(str(value).upper(), self.name)
        if isinstance(value, int | Decimal):
            return str(value)
        return self.number(value) if isinstance(value, float) else self.text(str(value))


@cache
def _almost_half(spacing: float) -> Decimal:
    return Decimal(spacing) / Decimal("2.1")


_UNCHANGED = "{x}"
_DIALECTS = [
    Dialect(
        None,
        {
            "nan to null": "NULLIF({x}, 'NaN')",
            # The standard has no infinity. SQLite reads the first of these as 0.
            "infinity": "COALESCE(NULLIF(CAST('Infinity' AS DOUBLE PRECISION), 0), 1e999)",
            **_SQLITE_LOGARITHMS,
            "text": "CAST({x} AS VARCHAR)",
            "bytes": "({x} || '')",
            # As text, since SQLite has no type for times, and DuckDB would round the bound.
            "time at most": "REPLACE(CAST({x} AS VARCHAR), 'T', ' ') <= {time}",
            "zoned time at most": "{x} <= {utc}",
        },
        is_ieee=True,
    ),
    Dialect(
        "sqlite",
        {
            "nan to null": _UNCHANGED,
            "infinity": "1e999",
            **_SQLITE_LOGARITHMS,
            # The comparison converts the text only if all of it is a number.
            "parsed": "CASE WHEN CAST({x} AS REAL) = {x} THEN CAST({x} AS REAL) END",
            "remainder": "MOD({x}, {y})",
            "trim": "TRIM({x}, {spaces})",
            "text": "CAST({x} AS TEXT) COLLATE BINARY",
            "time at most": f"{_IN_UTC} <= {{time}}",
            "zoned time at most": f"{_IN_UTC} <= {{time}}",
            "date": f"(STRFTIME('%s', {_WHOLE_SECONDS}) * 1e6"
            f" + ROUND(CAST('0' || {_FRACTION} AS REAL) * 1e6))",
        },
        is_ieee=True,
    ),
    Dialect(
        "duckdb",
        {
            "nan to null": "NULLIF({x}, 'NaN')",
            "log2": "LOG2({x})",
            "log10": "LOG10({x})",
            "trim": "TRIM({x}, {spaces})",
            "text": 'CAST({x} AS TEXT) COLLATE "C"',
            "parsed": f"CASE WHEN REGEXP_MATCHES({{x}}, {_NUMERAL}) THEN CAST({{x}} AS DOUBLE) END",
            "composed": "NFC_NORMALIZE({x})",
            "zoned time at most": "EPOCH_US({x}) <= EPOCH_US(TIMESTAMP {time})",
            "date": "CAST(EPOCH_US({x}) AS DOUBLE)",
            "duration": "CAST(EPOCH_US({x}) AS DOUBLE)",
        },
        is_ieee=True,
    ),
    Dialect(
        "postgres",
        {
            "constant": "CAST({x} AS DOUBLE PRECISION)",
            "nan to null": "NULLIF({x}, 'NaN')",
            "log2": _exact_at_powers(f"LN({{x}}) / LN({_TWO})", _TWO, 1023),
            "parsed": f"CASE WHEN {{x}} ~ {_NUMERAL} THEN CAST({{x}} AS DOUBLE PRECISION) END",
            "log10": "LOG({x})",
            "remainder": _postgres_remainder(),
            "trim": "BTRIM({x}, {spaces})",
            "text": 'CAST({x} AS TEXT) COLLATE "C"',
            "composed": "NORMALIZE({x}, NFC)",
            # The bound takes the column's type, so a column without a zone is read as UTC.
            "zoned time at most": "{x} <= {utc}",
            "date": _EPOCH,
            "duration": _EPOCH,
        },
    ),
    Dialect(
        "mysql",
        {
            "nan to null": _UNCHANGED,
            "infinity": LARGEST,
            "log2": "LOG2({x})",
            "log10": "LOG10({x})",
            "remainder": "MOD({x}, {y})",
            "ceiling": "(FLOOR({x} * -1e0) * -1e0)",  # Its own loses the sign of a zero.
            "text": "CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin",
            "parsed": f"CASE WHEN {{x}} REGEXP {_NUMERAL} THEN CAST({{x}} AS DOUBLE) END",
            "trim": "REGEXP_REPLACE({x}, {pattern}, '')",
            "bytes": "CAST({x} AS BINARY)",  # Even its binary collations ignore trailing spaces.
            "time at most": "CAST({x} AS DATETIME(6)) <= {time}",
            "zoned time at most": "CAST({x} AS DATETIME(6)) <= {time}",
            "date": "CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {x}) AS DOUBLE)",
        },
    ),
    Dialect(
        "tsql",
        {
            "nan to null": _UNCHANGED,
            "infinity": LARGEST,
            "text": "CAST({x} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2",
        },
    ),
]


def read_dialect(name: str | None) -> Dialect:
    """Check the user's `dialect=`, and return that dialect."""
    if name is not None:
        names = {each.value for each in _sqlglot().Dialects if each.value} | _ALIASES.keys()
        name = one_of("dialect", name.lower() if isinstance(name, str) else name, sorted(names))
        name = _ALIASES.get(name, name)
    return next((each for each in _DIALECTS if each.name == name), None) or Dialect(name)


def _sqlglot() -> Any:
    try:
        import sqlglot
    except ImportError as error:
        raise ImportError("dialect= needs sqlglot: pip install 'rpartpy[sql]'") from error
    return sqlglot


@cache
def translate(template: str, dialect: str | None) -> str:
    """A template of ours in a dialect. Its fields pass through sqlglot as columns."""
    if dialect is None:
        return template
    tree = _sqlglot().parse_one(re.sub(r"\{(\w+)\}", r"field_\1", template))
    return re.sub(r"field_(\w+)", r"{\1}", tree.sql(dialect))


def _escaped(character: str) -> str:
    if character.isprintable():
        return character.replace("\\", "\\\\")
    code = ord(character)
    return f"\\u{code:04x}" if code < 1 << 16 else f"\\U{code:08x}"


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot express a NUL character; got {brief(text)}")
    return text


def _quote(text: str, mark: str) -> str:
    return mark + _without_nul(text).replace(mark, 2 * mark) + mark
