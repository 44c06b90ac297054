"""A term of the formula as SQL.

`term_value` goes up the term's learnt syntax tree, and makes a `Value` of each node from those of
its operands. So `abs(x) > 2` is a `Number` for the column, another for `abs`, and then a `Logical`:

>>> from ...formula.nodes import call
>>> from .dialects import read_dialect
>>> from .scopes import InlineScope
>>> tree = call(">", call("abs", Column("x", "number", "number")), 2)
>>> term_value(InlineScope(read_dialect("sqlite"), 1000), tree, "boolean").sql
'(ABS(CAST(`x` AS REAL)) > 2.0e0)'

To give SQL to another function of the formula language, add it to `arithmetic.FUNCTIONS` if it only
takes numbers, and otherwise to `_WRITERS` at the end of this file. Any other is refused.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from ...columns.levels import LevelIndex
from ...formula.functions.arithmetic import as_numeric
from ...formula.functions.factors import NA_LEVEL
from ...formula.nodes import Call, Column, Constant, Node, columns_in, fold
from ...formula.vectors import text_in_r, vector_of
from . import arithmetic
from .arithmetic import compute
from .comparisons import COMPARISONS, compare, is_textual
from .dialects import Inexpressible
from .scopes import Scope
from .texts import Interaction, NumberAsText, Text, UntypedColumn
from .values import (
    ALWAYS,
    MICROS_PER_DAY,
    Choice,
    Factor,
    Literal,
    Logical,
    Number,
    Time,
    Value,
    as_numbers,
    case_of,
    case_when,
    constant_number,
    holds_times,
    is_na,
    is_time,
    number_column,
)

# Not "*": pandas rounds a multiple of a duration to the column's own unit, which SQL cannot know.
_ARITHMETIC_ON_TIMES = ("+", "-", "/", "%%", "%/%")


def term_value(scope: Scope, tree: Node, kind: str) -> Value:
    """Translate a term's syntax tree, or raise `Inexpressible`.

    `kind` is that of the term's values. It matters only for a format-1 term such as `I(x)`, whose
    column has no kind of its own.
    """

    def translate_node(node: Node, children: list[Value]) -> Value:
        if isinstance(node, Column):
            return column_value(scope, node.name, node.value_kind)
        if isinstance(node, Constant):
            return Literal(scope, node.value)
        if isinstance(node, Call):
            # The other children are options, which are read from the call itself.
            return _call_value(node, children[: len(node.operands)])
        raise Inexpressible  # It is Python code.

    value = fold(tree, translate_node)
    if isinstance(value, UntypedColumn):
        [name] = columns_in(tree)
        return column_value(scope, name, kind)
    return value


def column_value(scope: Scope, name: str, kind: str | None) -> Value:
    """Read a column that holds this kind of values. None means that the kind is unknown."""
    scope.columns[name] = kind
    column = scope.dialect.identifier(name)
    if kind is None:
        return UntypedColumn(scope, column)
    if kind == "number":
        return number_column(scope, column)
    if kind == "boolean":
        return Logical(scope, f"({scope.dialect.apply('integer', column)} <> 0)")
    if kind in ("date", "duration"):
        return Time(scope, kind, column)
    return Text(scope, column)


def kind_of_levels(levels: Sequence[Any]) -> str:
    """Return the kind of column in which a database would hold a factor with these levels."""
    if not levels:
        return "text"
    if all(is_time(level) for level in levels):
        return "duration" if isinstance(levels[0], timedelta) else "date"
    if all(isinstance(level, bool) for level in levels):
        return "boolean"
    if all(hasattr(level, "real") for level in levels):  # int, float, Decimal and numpy's
        return "number"
    return "text"


def _call_value(call: Call, operands: list[Value]) -> Value:
    """Apply a function of the formula language to the values of its operands."""
    if call.function in _WRITERS:
        return _WRITERS[call.function](call, *operands)
    if call.function in ("%% of integers", "%/% of integers"):
        raise Inexpressible(
            "it divides integers beyond 2^53, which the SQL's double precision would round, so "
            "make it a column of data"
        )
    if call.function not in arithmetic.FUNCTIONS:
        raise Inexpressible
    function = arithmetic.FUNCTIONS[call.function]
    if not any(holds_times(operand) for operand in operands):
        return function(*as_numbers(operands))
    if call.function not in _ARITHMETIC_ON_TIMES:
        raise Inexpressible
    return _restore_kind(call, function(*as_numbers(operands)))


def _restore_kind(call: Call, number: Number) -> Value:
    """Turn a result that was computed as a number into the kind that the call gave in the fit."""
    if call.kind in ("date", "duration"):
        return Time(number.scope, call.kind, computed=number)
    if call.kind == "boolean":
        return Logical.of(number)
    return number


# Logic


def _and(call: Call, left: Value, right: Value) -> Logical:
    return Logical(left.scope, f"({Logical.of(left).sql} AND {Logical.of(right).sql})")


def _or(call: Call, left: Value, right: Value) -> Logical:
    return Logical(left.scope, f"({Logical.of(left).sql} OR {Logical.of(right).sql})")


def _not(call: Call, x: Value) -> Logical:
    return Logical.of(x).negated()


def _is_na(call: Call, x: Value) -> Logical:
    return Logical(x.scope, f"({x.is_missing()})")


def _is_in(call: Call, x: Value) -> Logical:
    """R's `%in%` is never missing: a missing `x` is found just if the table holds NA."""
    table = call.option("table")
    if not all(isinstance(each, Hashable) for each in table):
        raise Inexpressible  # Only a damaged file holds such a table.
    levels = list(dict.fromkeys(each for each in table if not is_na(each)))
    is_found = x.is_among(LevelIndex(levels), range(len(levels)))
    if any(is_na(each) for each in table):
        is_found = f"{is_found} OR {x.is_missing()}"
    return Logical.where(x.scope, is_found)


def _ifelse(call: Call, test: Value, yes: Value, no: Value) -> Value:
    """Return a number or a factor if both branches are one, and otherwise a `Choice`."""
    scope = test.scope
    choice = Choice(scope, Logical.of(test).number().sql, yes, no)
    if not (is_textual(yes) or is_textual(no)):
        yes_number, no_number = as_numbers([yes, no])
        picked = scope.apply("double", x=choice.pick(yes_number.sql, no_number.sql))
        return _restore_kind(call, Number(scope, picked))
    if isinstance(yes, Literal):
        yes = yes.factor()
    if isinstance(no, Literal):
        no = no.factor()
    if isinstance(yes, Factor) and isinstance(no, Factor):
        position = choice.pick(yes.sql, f"{no.sql} + {len(yes.labels)}")
        return Factor(scope, position, [*yes.labels, *no.labels])
    return choice


# Numbers and times


def _pmin_or_pmax(call: Call, *operands: Value) -> Value:
    sign = "<" if call.function == "pmin" else ">"
    extreme = arithmetic.extreme(sign, as_numbers(operands), call.option("na_rm"))
    return _restore_kind(call, extreme)


def _round(call: Call, x: Value) -> Number:
    return arithmetic.round_as_r(x.number(), call.option("digits", 0))


def _as_numeric(call: Call, x: Value) -> Number:
    if isinstance(x, Text):
        return x.parsed()
    if isinstance(x, NumberAsText):
        return x.source
    if isinstance(x, Factor):
        numbers = as_numeric(vector_of(x.labels)).tolist()
        return replace(x, labels=numbers).number()
    if isinstance(x, Time):
        # Whole seconds and their fraction are added as `predict` adds them.
        template = "((FLOOR({x} / 1e6) + ({x} - FLOOR({x} / 1e6) * 1e6) / 1e6) / {unit})"
        seconds_per_unit = constant_number(x.scope, float(call.option("seconds", 1)))
        return compute(template, x=x.micros(), unit=seconds_per_unit)
    return x.number()


def _as_date(call: Call, x: Value) -> Time:
    """Round a time without a zone down to its midnight."""
    if not isinstance(x, Time) or call.option("zoned"):
        raise Inexpressible
    day = constant_number(x.scope, float(MICROS_PER_DAY))
    midnight = compute("(FLOOR({x} / {day}) * {day})", x=x.micros(), day=day)
    return Time(x.scope, "date", computed=midnight)


# Text and factors


def _as_character(call: Call, x: Value) -> Value:
    if isinstance(x, Literal):
        return x if is_na(x.value) else Literal(x.scope, text_in_r(x.value))
    if isinstance(x, Logical):
        x = x.factor()
    if isinstance(x, Factor):
        return replace(x, labels=[each if is_na(each) else text_in_r(each) for each in x.labels])
    if isinstance(x, Choice):
        return replace(x, yes=_as_character(call, x.yes), no=_as_character(call, x.no))
    if isinstance(x, Number):
        return NumberAsText(x.scope, x)
    if isinstance(x, Time):
        raise Inexpressible
    return x


def _unchanged(call: Call, x: Value) -> Value:
    """For a function that only orders levels. A split finds a level by its name."""
    return x


def _factor(call: Call, x: Value) -> Value:
    scope = x.scope
    levels = call.option("levels")
    if levels is None:
        return x
    if isinstance(x, UntypedColumn) and kind_of_levels(levels) == "number":
        x = x.number()
    # The option "exact" marks a format-1 term, which made no allowance for stray spaces.
    if call.option("exact") and isinstance(x, Text):
        branches = [(scope.dialect.literal(level), code) for code, level in enumerate(levels)]
        return Factor(scope, case_of(x.exact(), branches), levels)
    return Factor(scope, x.code(LevelIndex(levels)), call.option("labels") or levels)


def _level_code(call: Call, x: Value) -> Number:
    """The fit puts this in place of `as.numeric` of a factor."""
    return _counted_from_one(x.scope, x.code(LevelIndex(call.option("levels"))))


def _counted_from_one(scope: Scope, code: str) -> Number:
    return Number(scope, scope.apply("double", x=f"{code} + 1"))


def _add_na(call: Call, x: Value) -> Choice:
    is_missing = x.scope.limit_depth(case_when([(x.is_missing(), 1), (ALWAYS, 0)]))
    return Choice(x.scope, is_missing, yes=Literal(x.scope, NA_LEVEL), no=x)


def _interaction(call: Call, *operands: Value) -> Interaction:
    texts = [_as_character(call, operand) for operand in operands]
    return Interaction(texts[0].scope, texts, call.option("sep", "."))


def _cut(call: Call, x: Value) -> Value:
    """Find a number's interval, by the first break that it does not pass."""
    scope = x.scope
    subject = x.number().reused().sql
    breaks = [scope.dialect.number(each) for each in call.option("breaks")]
    signs = ["<=" if call.option("right") else "<"] * len(breaks)
    if call.option("include_lowest"):
        signs[0] = "<"
        signs[-1] = "<="
    conditions = [f"{subject} {sign} {each}" for sign, each in zip(signs, breaks)]
    intervals = ["NULL", *range(len(breaks) - 1)]  # None ends at the first break.
    code = scope.limit_depth(case_when(zip(conditions, intervals)))
    labels = call.option("labels")
    if labels is False:
        return _counted_from_one(scope, code)
    return Factor(scope, code, labels)


_WRITERS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(COMPARISONS, compare),
    "&": _and,
    "|": _or,
    "!": _not,
    "is.na": _is_na,
    "%in%": _is_in,
    "ifelse": _ifelse,
    "pmin": _pmin_or_pmax,
    "pmax": _pmin_or_pmax,
    "round": _round,
    "as.numeric": _as_numeric,
    "as.Date": _as_date,
    "as.character": _as_character,
    "as.factor": _unchanged,
    "relevel": _unchanged,
    "factor": _factor,
    "level_code": _level_code,
    "addNA": _add_na,
    "interaction": _interaction,
    "cut": _cut,
}
"""By R's names, the functions that take options, or values other than numbers.

Each is called with the `Call`, for its options, and then the value of each operand.
"""
