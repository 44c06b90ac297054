"""A term's syntax tree as a value in SQL, one function at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...columns.levels import LevelIndex
from ...formula.functions.arithmetic import as_numeric
from ...formula.functions.factors import NA_LEVEL
from ...formula.nodes import Call, Column, Constant, Node, columns_in, fold
from ...formula.vectors import text_in_r, vector_of
from . import arithmetic
from .arithmetic import compute, constant
from .comparisons import MIRRORED, compare
from .operands import (
    Literal,
    Untyped,
    column_value,
    holds_times,
    is_label,
    kind_of_levels,
    numbers_of,
)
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
)

_MICROS_PER_DAY = 86_400e6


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
    if not any(map(holds_times, operands)):
        return function(*(operand.number() for operand in operands))
    # pandas rounds a multiple of a duration to the column's own unit, which SQL cannot know.
    if call.function not in ("+", "-", "/", "%%", "%/%"):
        raise Inexpressible
    return _of_kind(call, function(*numbers_of(operands)))


def _of_kind(call: Call, number: Number) -> Value:
    if call.kind in ("date", "duration"):
        return Time(number.scope, call.kind, computed=number)
    return Truth.of(number) if call.kind == "boolean" else number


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
    if not (is_label(yes) or is_label(no)):
        numbers = numbers_of([yes, no])
        picked = test.scope.apply("double", x=choice.pick(*(number.sql for number in numbers)))
        return _of_kind(call, Number(test.scope, picked))
    branches = [each.coded() if isinstance(each, Literal) else each for each in (yes, no)]
    if not (isinstance(branches[0], Coded) and isinstance(branches[1], Coded)):
        return choice
    labels = [*branches[0].labels, *branches[1].labels]
    second = f"{branches[1].sql} + {len(branches[0].labels)}"
    return Coded(test.scope, choice.pick(branches[0].sql, second), labels)


def _parallel(sign: str, call: Call, *operands: Value) -> Value:
    return _of_kind(call, arithmetic.parallel(sign, numbers_of(operands), call.option("na_rm")))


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
    **dict.fromkeys(MIRRORED, compare),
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
