"""Arithmetic in SQL that gives what numpy gives, with NULL for NaN.

Databases answer 1 / 0 or LN(0) with NULL or an error, and some raise an error on overflow. So each
operation tests for its special cases first. Where a database has no infinity, the largest double
stands for it.
"""

from collections.abc import Callable
from functools import reduce

from .scopes import Scope
from .values import Number

# Beyond these, an exponential is no finite double, or rounds to 0.
_HIGHEST, _LOWEST = "709.78271289338e0", "-745.1332191019e0"
_MOST_ROUNDED_DIGITS = "1e15"
_LARGEST_INTEGER = 2**31 - 1  # R's

_SIGNS = "SIGN({x}) * SIGN({y})"
_BY_ZERO = "WHEN {y} = 0 THEN NULLIF(SIGN({x}), 0) * SIGN(ATAN2({y}, -1e0)) * {infinity}"


def _out_of_range(logarithm: str) -> str:
    return (
        f"WHEN {logarithm} > {_HIGHEST} THEN {_SIGNS} * {{infinity}}"
        f" WHEN {logarithm} < {_LOWEST} THEN {_SIGNS} * 0e0"
    )


_GUARDED_SUM = (
    "CASE WHEN ABS({x}) >= {largest} THEN CASE WHEN {x} <> -{y} THEN {x} END"
    " WHEN ABS({y}) >= {largest} THEN {y} + {x} * 0e0"
    " WHEN SIGN({x}) = SIGN({y}) AND ABS({x}) > {largest} - ABS({y}) THEN SIGN({x}) * {infinity}"
    " ELSE {x} + {y} END"
)
_GUARDED_PRODUCT = (
    "CASE WHEN ABS({x}) >= {largest} OR ABS({y}) >= {largest}"
    f" THEN NULLIF({_SIGNS}, 0) * {{infinity}} WHEN {{x}} = 0 OR {{y}} = 0 THEN {{x}} * {{y}}"
    f" {_out_of_range('LN(ABS({x})) + LN(ABS({y}))')} ELSE {{x}} * {{y}} END"
)
_GUARDED_QUOTIENT = (
    f"CASE {_BY_ZERO} WHEN ABS({{y}}) >= {{largest}}"
    " THEN CASE WHEN ABS({x}) < {largest} THEN {x} * 0e0 * SIGN({y}) END"
    f" WHEN {{x}} = 0 THEN {{x}} / {{y}}"
    f" WHEN ABS({{x}}) >= {{largest}} THEN {_SIGNS} * {{infinity}}"
    f" {_out_of_range('LN(ABS({x})) - LN(ABS({y}))')} ELSE {{x}} / {{y}} END"
)
_SPECIAL_POWERS = (
    "WHEN {x} = 1 OR {y} = 0 THEN 1e0"
    " WHEN {x} = 0 THEN CASE WHEN {y} > 0 THEN 0e0 WHEN {y} < 0 THEN {infinity} END"
    " WHEN {x} < 0 AND ({y} <> FLOOR({y}) OR ABS({y}) >= {largest}) THEN NULL"
)
_GROWTH, _SIGN_OF_POWER = "{y} * SIGN(ABS({x}) - 1)", "POWER(SIGN({x}), {y})"
_EXTREME_POWERS = (
    "WHEN {x} = -1 THEN POWER({x}, {y}) WHEN ABS({x}) >= {largest}"
    f" THEN {_SIGN_OF_POWER} * CASE WHEN {{y}} > 0 THEN {{infinity}} ELSE 0e0 END"
    f" WHEN {_GROWTH} > {_HIGHEST} / ABS(LN(ABS({{x}}))) THEN {_SIGN_OF_POWER} * {{infinity}}"
    f" WHEN {_GROWTH} < {_LOWEST} / ABS(LN(ABS({{x}}))) THEN {_SIGN_OF_POWER} * 0e0"
)
_IS_ODD = "{0} <> 2 * FLOOR({0} / 2)"


def compute(template: str, **operands: Number) -> Number:
    """A template that cannot give NaN, on operands whose NaN is NULL."""
    scope = operands["x"].scope
    return Number(scope, scope.compute(template, **{n: v.sql for n, v in operands.items()}))


def _native(template: str, x: Number, y: Number) -> Number:
    """IEEE arithmetic carries NaN along, so one test at the end of a chain is enough."""
    return Number(x.scope, x.scope.compute(template, x=x.raw, y=y.raw), may_be_nan=True)


def _guarded(guards: str, operation: str, **operands: Number) -> Number:
    """One of the dialect's operations, which is reached only if no guard's WHEN holds."""
    scope = operands["x"].scope
    shared = {name: scope.share(value.sql) for name, value in operands.items()}
    # Never named, since a named value is computed whatever the guards say.
    rest = scope.dialect.apply(operation, **shared)
    return Number(scope, scope.compute(f"CASE {guards} ELSE {{rest}} END", rest=rest, **shared))


def constant(scope: Scope, value: float) -> Number:
    literal = scope.dialect.apply("constant", scope.dialect.number(value))
    return Number(scope, f"({literal})" if literal[0] == "-" else literal, value=value)


def negate(x: Number) -> Number:
    if x.value:
        return constant(x.scope, -x.value)
    return compute("({x} * -1e0)", x=x)  # SQLite's minus sign turns 0 into 0, not into -0.


def add(x: Number, y: Number) -> Number:
    is_ieee = x.scope.dialect.is_ieee
    return _native("({x} + {y})", x, y) if is_ieee else compute(_GUARDED_SUM, x=x, y=y)


def subtract(x: Number, y: Number | None = None) -> Number:
    if y is None:
        return negate(x)
    return _native("({x} - {y})", x, y) if x.scope.dialect.is_ieee else add(x, negate(y))


def multiply(x: Number, y: Number) -> Number:
    is_ieee = x.scope.dialect.is_ieee
    return _native("({x} * {y})", x, y) if is_ieee else compute(_GUARDED_PRODUCT, x=x, y=y)


def divide(x: Number, y: Number) -> Number:
    if not x.scope.dialect.is_ieee:
        return compute(_GUARDED_QUOTIENT, x=x, y=y)
    if y.value:
        return _native("({x} / {y})", x, y)
    quotient = compute(f"CASE {_BY_ZERO} ELSE {{x}} / {{y}} END", x=x, y=y)
    return Number(x.scope, quotient.sql, may_be_nan=True)


def power(x: Number, y: Number) -> Number:
    if y.value == 2:
        return multiply(x := x.shared(), x)
    extremes = "" if x.scope.dialect.is_ieee else f" {_EXTREME_POWERS}"
    return compute(f"CASE {_SPECIAL_POWERS}{extremes} ELSE POWER({{x}}, {{y}}) END", x=x, y=y)


def _remainder(x: Number, y: Number) -> Number:
    """C's fmod, which has the sign of x."""
    guards = (
        "WHEN {y} = 0 OR ABS({x}) >= {largest} OR {y} IS NULL THEN NULL"
        " WHEN {x} = 0 OR ABS({y}) >= {largest} OR ABS({x}) < ABS({y}) THEN {x}"
    )
    return _guarded(guards, "remainder", x=x, y=y)


def modulo(x: Number, y: Number) -> Number:
    template = (
        "CASE WHEN {x} = 0 THEN 0e0 WHEN SIGN({x}) = SIGN({y}) THEN {x}"
        " WHEN ABS({y}) >= {largest} THEN {y} + {x} * 0e0 ELSE {x} + {y} END"
    )
    return compute(template, x=_remainder(x, y), y=y)


def floor_divide(x: Number, y: Number) -> Number:
    """As numpy does it: from the exact remainder, since x / y may round up to a whole number."""
    x, y = x.shared(), y.shared()
    rest = _remainder(x, y).shared()
    template = (
        "CASE WHEN {y} = 0 OR ABS({x}) >= {largest} THEN {ratio}"
        " WHEN SIGN({rest}) = -SIGN({y}) THEN {whole} - 1"
        " WHEN {whole} = 0 THEN 0e0 ELSE {whole} END"
    )
    whole = compute(
        "CASE WHEN {x} - FLOOR({x}) > 0.5e0 THEN FLOOR({x}) + 1 ELSE FLOOR({x}) END",
        x=divide(subtract(x, rest), y),
    )
    return compute(template, x=x, y=y, rest=rest, whole=whole, ratio=divide(x, y))


def ceiling(x: Number) -> Number:
    return Number(x.scope, x.scope.apply("ceiling", x=x.sql))


def truncate(x: Number) -> Number:
    x = x.shared()
    return compute("CASE WHEN {x} < 0 THEN {up} ELSE FLOOR({x}) END", x=x, up=ceiling(x))


def as_integer(x: Number) -> Number:
    template = f"CASE WHEN ABS({{x}}) <= {_LARGEST_INTEGER} THEN {{x}} + 0e0 END"
    return compute(template, x=truncate(x))


def round_as_r(x: Number, digits: int) -> Number:
    """The nearer of the two doubles that stand for the decimals around x; on a tie, the even."""
    x, scale = x.shared(), constant(x.scope, 10.0**digits)
    size = compute("ABS({x})", x=x)
    scaled = (multiply(size, scale) if digits else size).shared()
    below, above = "FLOOR({scaled}) / {scale}", "CEILING({scaled}) / {scale}"
    down, up = f"ABS({{x}}) - {below}", f"{above} - ABS({{x}})"
    limit = _MOST_ROUNDED_DIGITS if digits else 2**52
    template = (
        f"CASE WHEN {{x}} = 0 OR {{scaled}} >= {limit} THEN {{x}}"
        f" WHEN {up} < {down} OR ({up} = {down} AND {_IS_ODD.format('FLOOR({scaled})')})"
        f" THEN SIGN({{x}}) * {above} ELSE SIGN({{x}}) * {below} END"
    )
    return compute(template, x=x, scaled=scaled, scale=scale)


def parallel(sign: str, numbers: list[Number], skips_missing: bool) -> Number:
    """pmin for "<", and pmax for ">". LEAST and GREATEST differ over NULL between databases."""
    template = f"CASE WHEN {{x}} {sign} {{y}} THEN {{x}} WHEN {{y}} {sign}= {{x}} THEN {{y}} END"
    template = f"COALESCE({template}, {{x}}, {{y}})" if skips_missing else template
    return reduce(lambda x, y: compute(template, x=x, y=y), numbers)


_OUTSIDE_LOGARITHM = (
    "WHEN {x} < 0 THEN NULL WHEN {x} = 0 THEN -{infinity} WHEN {x} >= {largest} THEN {x}"
)
_OVERFLOWS = f"WHEN {{x}} > {_HIGHEST} THEN {{infinity}}"
_TEMPLATES = {
    "abs": "ABS({x})",
    "sign": "(SIGN({x}) * 1e0)",
    "floor": "FLOOR({x})",
    "sqrt": "CASE WHEN {x} >= {largest} THEN {x} WHEN {x} >= 0 THEN SQRT({x}) END",
    "exp": f"CASE {_OVERFLOWS} WHEN {{x}} < {_LOWEST} THEN 0e0 ELSE EXP({{x}}) END",
    "log": f"CASE {_OUTSIDE_LOGARITHM} ELSE LN({{x}}) END",
    # SQL has neither of these two. Kahan's ratios cancel the error in 1 + x, and in EXP(x) - 1.
    "log1p": "CASE WHEN {x} < -1 THEN NULL WHEN {x} = -1 THEN -{infinity}"
    " WHEN {x} >= {largest} OR {x} + 1 = 1 THEN {x} ELSE LN({x} + 1) * ({x} / ({x} + 1 - 1)) END",
    "expm1": f"CASE {_OVERFLOWS} WHEN {{x}} < {_LOWEST} THEN -1e0"
    " WHEN ABS({x}) > 0.5e0 THEN EXP({x}) - 1 WHEN EXP({x}) = 1 THEN {x}"
    " ELSE (EXP({x}) - 1) * ({x} / LN(EXP({x}))) END",
    **{
        name: f"CASE WHEN ABS({{x}}) < {{largest}} THEN {name.upper()}({{x}}) END"
        for name in ("sin", "cos", "tan")
    },
}


def _from_template(template: str) -> Callable[[Number], Number]:
    return lambda x: compute(template, x=x)


FUNCTIONS: dict[str, Callable[..., Number]] = {
    **{name: _from_template(template) for name, template in _TEMPLATES.items()},
    "log2": lambda x: _guarded(_OUTSIDE_LOGARITHM, "log2", x=x),
    "log10": lambda x: _guarded(_OUTSIDE_LOGARITHM, "log10", x=x),
    "ceiling": ceiling,
    "trunc": truncate,
    "as.integer": as_integer,
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": divide,
    "^": power,
    "%%": modulo,
    "%/%": floor_divide,
}
"""By R's names, the functions from numbers to a number that take no options."""
