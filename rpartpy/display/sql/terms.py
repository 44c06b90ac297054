"""A term's syntax tree as a value in SQL, one function at a time."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...formula.expressions import Call, Column, Constant, Node, columns_in, fold
from ...formula.functions.arithmetic import as_numeric
from ...formula.functions.factors import NA_LEVEL
from ...formula.levels import LevelIndex
from ...formula.vectors import text_in_r, vector_of
from . import arithmetic
from .arithmetic import compute, constant
from .scopes import Inexpressible, Scope
from .texts import Interaction, Numeral, Text
from .values import (
    Choice,
    Coded,
    Number,
    Time,
    Truth,
    Value,
    case,
    is_gap,
    is_time,
    micros_of,
)

_MICROS_PER_DAY = 86_400e6
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_TIME = re.compile(r"\d{4}|\d[-/:]\d|\d ?(day|h|min|s)", re.I)
_SIGNS = {"==": "=", "!=": "<>"}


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


def term_value(scope: Scope, tree: Node, kind: str | None) -> Value:
    """`kind` is that of the term's values, for a term that only passes an untyped column on."""

    def visit(node: Node, children: list[Value]) -> Value:
        if isinstance(node, Column):
            return column_value(scope, node.name, node.value_kind)
        if isinstance(node, Constant):
            return Literal(scope, node.value)
        if not isinstance(node, Call):
            raise Inexpressible
        return _call(node, children[: len(node.operands)])

    value = fold(tree, visit)
    if isinstance(value, Untyped):
        (name,) = columns_in(tree)
        return column_value(scope, name, kind)
    return value


def _call(call: Call, operands: list[Value]) -> Value:
    if call.function in _WRITERS:
        return _WRITERS[call.function](call, *operands)
    if call.function not in arithmetic.FUNCTIONS:
        raise Inexpressible
    function = arithmetic.FUNCTIONS[call.function]
    if not any(map(_is_time, operands)):
        return function(*(operand.number() for operand in operands))
    # pandas rounds a multiple of a duration to the column's own unit, which SQL cannot know.
    if call.function not in ("+", "-", "/", "%%", "%/%"):
        raise Inexpressible
    return _of_kind(call, function(*map(_micros, operands)))


def _is_time(value: Value) -> bool:
    return isinstance(value, Time) or (isinstance(value, Literal) and is_time(value.value))


def _micros(value: Value) -> Number:
    if isinstance(value, Time):
        return value.micros()
    if not isinstance(value, Literal) or not (is_time(value.value) or is_gap(value.value)):
        raise Inexpressible
    return constant(
        value.scope, math.nan if is_gap(value.value) else micros_of(value.value)[0] * 1.0
    )


def _of_kind(call: Call, number: Number) -> Value:
    if call.kind in ("date", "duration"):
        return Time(number.scope, call.kind, computed=number)
    return Truth.of(number) if call.kind == "boolean" else number


def _numbers(operands: Sequence[Value]) -> list[Number]:
    read = _micros if any(map(_is_time, operands)) else operator.methodcaller("number")
    return list(map(read, operands))


def _is_label(value: Value) -> bool:
    """Whether it is text, or a factor that a term made."""
    if isinstance(value, Literal):
        return isinstance(value.value, str)
    return not isinstance(value, Number | Truth | Time | Untyped)


def _compare(call: Call, left: Value, right: Value) -> Truth:
    sign, scope = call.function, left.scope
    if isinstance(left, Literal):
        sign, left, right = _MIRRORED[sign], right, left
    if isinstance(right, Literal) and is_gap(right.value):
        return Truth.of(right)
    if isinstance(left, Untyped) and isinstance(right, Untyped):
        return Truth(scope, f"({left.column} {_SIGNS.get(sign, sign)} {right.column})")
    if _is_label(left) or _is_label(right):
        if sign in _ORDERINGS or call.option("exact"):
            return _compare_spellings(sign, left, right)
        is_same = _is_same_level(left, right)
        return is_same if sign == "==" else Truth(scope, f"(NOT {is_same.sql})")
    if isinstance(left, Time) and isinstance(right, Literal) and is_time(right.value):
        return _compare_to_time(sign, left, *micros_of(right.value))
    if isinstance(left, Time) and isinstance(right, Time) and not scope.dialect.has(left.kind):
        sides = [left.column, right.column]
    else:
        numbers = _numbers([left, right])
        is_long = any(abs(number.value or 0) >= 2**53 for number in numbers)
        is_exact = is_long and all(number.exact for number in numbers)
        sides = [number.exact if is_exact else number.sql for number in numbers]
    return Truth(scope, f"({sides[0]} {_SIGNS.get(sign, sign)} {sides[1]})")


def _compare_to_time(sign: str, time: Time, micros: int, is_zoned: bool) -> Truth:
    if sign in _ORDERINGS:
        condition = time.is_at_most(micros - (sign in ("<", ">=")), is_zoned)
    else:
        condition = time.equals(micros, is_zoned)
    return Truth(time.scope, f"(NOT ({condition}))" if sign[0] in ">!" else f"({condition})")


def _compare_spellings(sign: str, left: Value, right: Value) -> Truth:
    """By code point, with no allowance for stray spaces."""
    scope = left.scope
    if isinstance(left, Untyped) and isinstance(right, Literal) and _TIME.search(right.value):
        raise Inexpressible("the column may hold times. Fit the model again, to record its type")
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


def _join(word: str, call: Call, left: Value, right: Value) -> Truth:
    return Truth(left.scope, f"({Truth.of(left).sql} {word} {Truth.of(right).sql})")


def _is_in(call: Call, x: Value) -> Truth:
    table = call.option("table")
    levels = list(dict.fromkeys(each for each in table if not is_gap(each)))
    is_found = x.is_among(LevelIndex(levels), range(len(levels)))
    has_gap = any(map(is_gap, table))
    return Truth.either(x.scope, f"{is_found} OR {x.is_missing()}" if has_gap else is_found)


def _ifelse(call: Call, test: Value, yes: Value, no: Value) -> Value:
    choice = Choice(test.scope, Truth.of(test).number().sql, yes, no)
    if not (_is_label(yes) or _is_label(no)):
        numbers = _numbers([yes, no])
        picked = test.scope.apply("double", x=choice.pick(*(number.sql for number in numbers)))
        return _of_kind(call, Number(test.scope, picked))
    branches = [each.coded() if isinstance(each, Literal) else each for each in (yes, no)]
    if not (isinstance(branches[0], Coded) and isinstance(branches[1], Coded)):
        return choice
    labels = [*branches[0].labels, *branches[1].labels]
    second = f"{branches[1].sql} + {len(branches[0].labels)}"
    return Coded(test.scope, choice.pick(branches[0].sql, second), labels)


def _parallel(sign: str, call: Call, *operands: Value) -> Value:
    return _of_kind(call, arithmetic.parallel(sign, _numbers(operands), call.option("na_rm")))


def _as_numeric(call: Call, x: Value) -> Number:
    if isinstance(x, Text):
        return x.parsed()
    if isinstance(x, Numeral):
        return x.inner
    if isinstance(x, Coded):
        return replace(x, labels=as_numeric(vector_of(x.labels)).tolist()).number()
    if not isinstance(x, Time):
        return x.number()
    # Whole seconds and their fraction are added as `predict` adds them.
    whole, unit = "FLOOR({x} / 1e6)", constant(x.scope, float(call.option("seconds", 1)))
    return compute(
        f"(({whole} + ({{x}} - {whole} * 1e6) / 1e6) / {{unit}})", x=x.micros(), unit=unit
    )


def _as_date(call: Call, x: Value) -> Time:
    if not isinstance(x, Time) or call.option("zoned"):
        raise Inexpressible
    day = constant(x.scope, _MICROS_PER_DAY)
    return Time(
        x.scope, "date", computed=compute("(FLOOR({x} / {day}) * {day})", x=x.micros(), day=day)
    )


def _as_character(x: Value) -> Value:
    if isinstance(x, Literal):
        return x if is_gap(x.value) else Literal(x.scope, text_in_r(x.value))
    if isinstance(x, Truth):
        x = Coded(x.scope, x.number().sql, [False, True])
    if isinstance(x, Coded):
        return replace(x, labels=[each if is_gap(each) else text_in_r(each) for each in x.labels])
    if isinstance(x, Choice):
        return replace(x, yes=_as_character(x.yes), no=_as_character(x.no))
    if isinstance(x, Time):
        raise Inexpressible
    return Numeral(x.scope, x) if isinstance(x, Number) else x


def _factor(call: Call, x: Value) -> Value:
    levels = call.option("levels")
    if levels is None:
        return x
    if isinstance(x, Untyped) and kind_of_levels(levels) == "number":
        x = x.number()
    if call.option("exact") and isinstance(x, Text):
        code = case(
            x.exact(), ((x.scope.dialect.literal(each), at) for at, each in enumerate(levels))
        )
        return Coded(x.scope, code, levels)
    return Coded(x.scope, x.code(LevelIndex(levels)), call.option("labels") or levels)


def _level_code(call: Call, x: Value) -> Number:
    code = x.code(LevelIndex(call.option("levels")))
    return Number(x.scope, x.scope.apply("double", x=f"{code} + 1"))


def _add_na(call: Call, x: Value) -> Choice:
    is_missing = case("", [(x.is_missing(), 1), ("1 = 1", 0)])
    return Choice(x.scope, x.scope.bounded(is_missing), Literal(x.scope, NA_LEVEL), x)


def _cut(call: Call, x: Value) -> Value:
    scope, labels, is_closed = x.scope, call.option("labels"), call.option("include_lowest")
    subject, edges = x.number().shared().sql, list(map(scope.dialect.number, call.option("breaks")))
    signs = ["<=" if call.option("right") else "<"] * len(edges)
    if is_closed:
        signs[0], signs[-1] = "<", "<="
    codes = ["NULL", *range(len(edges) - 1)]
    tests = [f"{subject} {sign} {edge}" for sign, edge in zip(signs, edges)]
    code = scope.bounded(case("", zip(tests, codes)))
    if labels is False:
        return Number(scope, scope.apply("double", x=f"{code} + 1"))
    return Coded(scope, code, labels)


_WRITERS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(_MIRRORED, _compare),
    "&": partial(_join, "AND"),
    "|": partial(_join, "OR"),
    "!": lambda call, x: Truth(x.scope, f"(NOT {Truth.of(x).sql})"),
    "%in%": _is_in,
    "is.na": lambda call, x: Truth(x.scope, f"({x.is_missing()})"),
    "ifelse": _ifelse,
    "pmin": partial(_parallel, "<"),
    "pmax": partial(_parallel, ">"),
    "round": lambda call, x: arithmetic.round_as_r(x.number(), call.option("digits", 0)),
    "as.numeric": _as_numeric,
    "as.Date": _as_date,
    "as.character": lambda call, x: _as_character(x),
    "factor": _factor,
    "as.factor": lambda call, x: x,
    "relevel": lambda call, x: x,
    "level_code": _level_code,
    "addNA": _add_na,
    "interaction": lambda call, *parts: Interaction(
        parts[0].scope, list(map(_as_character, parts)), call.option("sep", ".")
    ),
    "cut": _cut,
}
"""By R's names, the functions that take options, or more than numbers."""
