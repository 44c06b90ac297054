"""Functions of numbers in SQL that give what numpy gives, with NULL for NaN.

Databases answer 1 / 0 or LN(0) with NULL or an error, and some raise an error on overflow. So most
templates here are a CASE that takes the special cases first, and the bare operation last. These
idioms recur:

    ABS({x}) >= {largest}     x is infinite (in MySQL, the largest double stands for infinity)
    a CASE with no ELSE       NULL, where numpy gives NaN
    {y} + {x} * 0e0           y, unless x is NULL
    SIGN(ATAN2({y}, -1e0))    the sign of y, which tells 0 from -0
"""

from collections.abc import Callable

from .values import Number, constant_number

# Beyond these, an exponential is no finite double, or rounds to 0.
_HIGHEST_LOG = "709.78271289338e0"
_LOWEST_LOG = "-745.1332191019e0"
_LARGEST_R_INTEGER = 2**31 - 1


def compute(template: str, **operands: Number) -> Number:
    """Put numbers, of which one is `x`, into a template that cannot give NaN.

    A missing operand arrives as NULL. The template may also use {infinity} and {largest}.
    """
    scope = operands["x"].scope
    fields = {name: number.sql for name, number in operands.items()}
    return Number(scope, scope.compute(template, **fields))


def _compute_ieee(template: str, x: Number, y: Number) -> Number:
    """Use the database's own operator. It carries NaN along, so a chain is tested only once."""
    return Number(x.scope, x.scope.compute(template, x=x.raw, y=y.raw), may_be_nan=True)


def _apply_unless(special_cases: str, operation: str, **operands: Number) -> Number:
    """Apply one of the dialect's operations, unless one of the WHENs in `special_cases` holds."""
    scope = operands["x"].scope
    fields = {name: scope.reuse(number.sql) for name, number in operands.items()}
    # Not `scope.apply`, which might name it: a named value is computed even in the special cases.
    usual = scope.dialect.apply(operation, **fields)
    template = "CASE " + special_cases + " ELSE {usual} END"
    return Number(scope, scope.compute(template, usual=usual, **fields))


# Operators. The long templates are for databases in which an overflow is an error.

_SUM = (
    "CASE WHEN ABS({x}) >= {largest} THEN CASE WHEN {x} <> -{y} THEN {x} END"
    " WHEN ABS({y}) >= {largest} THEN {y} + {x} * 0e0"
    " WHEN SIGN({x}) = SIGN({y}) AND ABS({x}) > {largest} - ABS({y}) THEN SIGN({x}) * {infinity}"
    " ELSE {x} + {y} END"
)


def _when_out_of_range(log_of_result: str) -> str:
    """Write the WHENs for a product or a quotient of x and y that overflows, or underflows."""
    sign = "SIGN({x}) * SIGN({y})"
    return (
        f" WHEN {log_of_result} > {_HIGHEST_LOG} THEN {sign} * {{infinity}}"
        f" WHEN {log_of_result} < {_LOWEST_LOG} THEN {sign} * 0e0"
    )


_PRODUCT = (
    "CASE WHEN ABS({x}) >= {largest} OR ABS({y}) >= {largest}"
    " THEN NULLIF(SIGN({x}) * SIGN({y}), 0) * {infinity}"
    " WHEN {x} = 0 OR {y} = 0 THEN {x} * {y}"
    + _when_out_of_range("LN(ABS({x})) + LN(ABS({y}))")
    + " ELSE {x} * {y} END"
)
_WHEN_DIVISOR_IS_ZERO = (
    "WHEN {y} = 0 THEN NULLIF(SIGN({x}), 0) * SIGN(ATAN2({y}, -1e0)) * {infinity}"
)
_QUOTIENT = (
    f"CASE {_WHEN_DIVISOR_IS_ZERO}"
    " WHEN ABS({y}) >= {largest} THEN CASE WHEN ABS({x}) < {largest} THEN {x} * 0e0 * SIGN({y}) END"
    " WHEN {x} = 0 THEN {x} / {y}"
    " WHEN ABS({x}) >= {largest} THEN SIGN({x}) * SIGN({y}) * {infinity}"
    + _when_out_of_range("LN(ABS({x})) - LN(ABS({y}))")
    + " ELSE {x} / {y} END"
)
_WHEN_POWER_IS_SPECIAL = (
    " WHEN {x} = 1 OR {y} = 0 THEN 1e0"
    " WHEN {x} = 0 THEN CASE WHEN {y} > 0 THEN 0e0 WHEN {y} < 0 THEN {infinity} END"
    " WHEN {x} < 0 AND ({y} <> FLOOR({y}) OR ABS({y}) >= {largest}) THEN NULL"
)
# The result's logarithm is y * LN(ABS(x)). That product could overflow too, so the tests divide.
_WHEN_POWER_IS_OUT_OF_RANGE = (
    " WHEN {x} = -1 THEN POWER({x}, {y})"
    " WHEN ABS({x}) >= {largest}"
    " THEN POWER(SIGN({x}), {y}) * CASE WHEN {y} > 0 THEN {infinity} ELSE 0e0 END"
    " WHEN {y} * SIGN(ABS({x}) - 1) > " + _HIGHEST_LOG + " / ABS(LN(ABS({x})))"
    " THEN POWER(SIGN({x}), {y}) * {infinity}"
    " WHEN {y} * SIGN(ABS({x}) - 1) < " + _LOWEST_LOG + " / ABS(LN(ABS({x})))"
    " THEN POWER(SIGN({x}), {y}) * 0e0"
)


def _negate(x: Number) -> Number:
    if x.constant is not None and x.constant != 0:
        return constant_number(x.scope, -x.constant)
    return compute("({x} * -1e0)", x=x)  # SQLite's minus sign turns 0 into 0, not into -0.


def _add(x: Number, y: Number) -> Number:
    if x.scope.dialect.is_ieee:
        return _compute_ieee("({x} + {y})", x, y)
    return compute(_SUM, x=x, y=y)


def _subtract(x: Number, y: Number | None = None) -> Number:
    """Write x - y, or with one operand, -x."""
    if y is None:
        return _negate(x)
    if x.scope.dialect.is_ieee:
        return _compute_ieee("({x} - {y})", x, y)
    return _add(x, _negate(y))


def _multiply(x: Number, y: Number) -> Number:
    if x.scope.dialect.is_ieee:
        return _compute_ieee("({x} * {y})", x, y)
    return compute(_PRODUCT, x=x, y=y)


def _divide(x: Number, y: Number) -> Number:
    if not x.scope.dialect.is_ieee:
        return compute(_QUOTIENT, x=x, y=y)
    if y.constant is not None and y.constant != 0:
        return _compute_ieee("({x} / {y})", x, y)
    quotient = compute("CASE " + _WHEN_DIVISOR_IS_ZERO + " ELSE {x} / {y} END", x=x, y=y)
    return Number(x.scope, quotient.sql, may_be_nan=True)  # from infinity over infinity


def _power(x: Number, y: Number) -> Number:
    if y.constant == 2:
        x = x.reused()
        return _multiply(x, x)
    special_cases = _WHEN_POWER_IS_SPECIAL
    if not x.scope.dialect.is_ieee:
        special_cases += _WHEN_POWER_IS_OUT_OF_RANGE
    return compute("CASE" + special_cases + " ELSE POWER({x}, {y}) END", x=x, y=y)


def _remainder(x: Number, y: Number) -> Number:
    """Write C's fmod, which is exact and has the sign of x."""
    special_cases = (
        "WHEN {y} = 0 OR ABS({x}) >= {largest} OR {y} IS NULL THEN NULL"
        " WHEN {x} = 0 OR ABS({y}) >= {largest} OR ABS({x}) < ABS({y}) THEN {x}"
    )
    return _apply_unless(special_cases, "remainder", x=x, y=y)


def _modulo(x: Number, y: Number) -> Number:
    """Write R's `%%`: the remainder, moved by y if need be so that it has the sign of y."""
    template = (
        "CASE WHEN {x} = 0 THEN 0e0"
        " WHEN SIGN({x}) = SIGN({y}) THEN {x}"
        " WHEN ABS({y}) >= {largest} THEN {y} + {x} * 0e0"
        " ELSE {x} + {y} END"
    )
    return compute(template, x=_remainder(x, y), y=y)


def _floor_divide(x: Number, y: Number) -> Number:
    """Write `%/%` from the exact remainder, as numpy does: x / y may round up to a whole number."""
    x = x.reused()
    y = y.reused()
    remainder = _remainder(x, y).reused()
    nearly_whole = _divide(_subtract(x, remainder), y)
    to_nearest = "CASE WHEN {x} - FLOOR({x}) > 0.5e0 THEN FLOOR({x}) + 1 ELSE FLOOR({x}) END"
    whole = compute(to_nearest, x=nearly_whole)
    template = (
        "CASE WHEN {y} = 0 OR ABS({x}) >= {largest} THEN {ratio}"
        " WHEN SIGN({remainder}) = -SIGN({y}) THEN {whole} - 1"
        " WHEN {whole} = 0 THEN 0e0"
        " ELSE {whole} END"
    )
    return compute(template, x=x, y=y, remainder=remainder, whole=whole, ratio=_divide(x, y))


# Rounding and choosing


def _ceiling(x: Number) -> Number:
    return Number(x.scope, x.scope.apply("ceiling", x=x.sql))


def _truncate(x: Number) -> Number:
    x = x.reused()
    return compute("CASE WHEN {x} < 0 THEN {up} ELSE FLOOR({x}) END", x=x, up=_ceiling(x))


def _as_integer(x: Number) -> Number:
    """Truncate. As in R, the result is missing beyond 32 bits, and is never -0."""
    template = f"CASE WHEN ABS({{x}}) <= {_LARGEST_R_INTEGER} THEN {{x}} + 0e0 END"
    return compute(template, x=_truncate(x))


def round_as_r(x: Number, digits: int) -> Number:
    """Round to the nearer of the doubles for the two decimals around x; on a tie, to the even."""
    x = x.reused()
    scale = constant_number(x.scope, 10.0**digits)
    scaled = compute("ABS({x})", x=x)
    if digits:
        scaled = _multiply(scaled, scale)
    # From this size on, a double has no digits beyond those that are kept.
    too_large = "1e15" if digits else str(2**52)

    below = "FLOOR({scaled}) / {scale}"
    above = "CEILING({scaled}) / {scale}"
    way_down = "ABS({x}) - " + below
    way_up = above + " - ABS({x})"
    below_is_odd = "FLOOR({scaled}) <> 2 * FLOOR(FLOOR({scaled}) / 2)"
    rounds_up = f"{way_up} < {way_down} OR ({way_up} = {way_down} AND {below_is_odd})"
    template = (
        f"CASE WHEN {{x}} = 0 OR {{scaled}} >= {too_large} THEN {{x}}"
        f" WHEN {rounds_up} THEN SIGN({{x}}) * {above}"
        f" ELSE SIGN({{x}}) * {below} END"
    )
    return compute(template, x=x, scaled=scaled.reused(), scale=scale)


def extreme(sign: str, numbers: list[Number], skips_missing: bool) -> Number:
    """Write `pmin` for the sign "<", and `pmax` for ">".

    LEAST and GREATEST would not do, since databases differ over what they make of NULL.
    """
    template = f"CASE WHEN {{x}} {sign} {{y}} THEN {{x}} WHEN {{y}} {sign}= {{x}} THEN {{y}} END"
    if skips_missing:
        template = "COALESCE(" + template + ", {x}, {y})"
    result = numbers[0]
    for number in numbers[1:]:
        result = compute(template, x=result, y=number)
    return result


# Functions of one number

_WHEN_LOG_IS_SPECIAL = (
    "WHEN {x} < 0 THEN NULL WHEN {x} = 0 THEN -{infinity} WHEN {x} >= {largest} THEN {x}"
)
_WHEN_EXP_OVERFLOWS = f"WHEN {{x}} > {_HIGHEST_LOG} THEN {{infinity}}"
_EXP_UNDERFLOWS = f"{{x}} < {_LOWEST_LOG}"

# SQL has neither of these two. Kahan's ratios cancel the error in 1 + x, and in EXP(x) - 1.
_LOG1P = (
    "CASE WHEN {x} < -1 THEN NULL"
    " WHEN {x} = -1 THEN -{infinity}"
    " WHEN {x} >= {largest} OR {x} + 1 = 1 THEN {x}"
    " ELSE LN({x} + 1) * ({x} / ({x} + 1 - 1)) END"
)
_EXPM1 = (
    f"CASE {_WHEN_EXP_OVERFLOWS} WHEN {_EXP_UNDERFLOWS} THEN -1e0"
    " WHEN ABS({x}) > 0.5e0 THEN EXP({x}) - 1"
    " WHEN EXP({x}) = 1 THEN {x}"
    " ELSE (EXP({x}) - 1) * ({x} / LN(EXP({x}))) END"
)


def _from_template(template: str) -> Callable[[Number], Number]:
    return lambda x: compute(template, x=x)


FUNCTIONS: dict[str, Callable[..., Number]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "^": _power,
    "%%": _modulo,
    "%/%": _floor_divide,
    "abs": _from_template("ABS({x})"),
    "sign": _from_template("(SIGN({x}) * 1e0)"),
    "floor": _from_template("FLOOR({x})"),
    "ceiling": _ceiling,
    "trunc": _truncate,
    "as.integer": _as_integer,
    "sqrt": _from_template("CASE WHEN {x} >= {largest} THEN {x} WHEN {x} >= 0 THEN SQRT({x}) END"),
    "exp": _from_template(
        f"CASE {_WHEN_EXP_OVERFLOWS} WHEN {_EXP_UNDERFLOWS} THEN 0e0 ELSE EXP({{x}}) END"
    ),
    "expm1": _from_template(_EXPM1),
    "log": _from_template(f"CASE {_WHEN_LOG_IS_SPECIAL} ELSE LN({{x}}) END"),
    "log1p": _from_template(_LOG1P),
    "log2": lambda x: _apply_unless(_WHEN_LOG_IS_SPECIAL, "log2", x=x),
    "log10": lambda x: _apply_unless(_WHEN_LOG_IS_SPECIAL, "log10", x=x),
    "sin": _from_template("CASE WHEN ABS({x}) < {largest} THEN SIN({x}) END"),
    "cos": _from_template("CASE WHEN ABS({x}) < {largest} THEN COS({x}) END"),
    "tan": _from_template("CASE WHEN ABS({x}) < {largest} THEN TAN({x}) END"),
}
"""By R's names, the functions from numbers to a number that take no options."""
