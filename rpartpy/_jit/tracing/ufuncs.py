"""How each of numpy's and scipy's elementwise functions is recorded, by the function's name.

It is one step, a call of the C library, or a formula in terms of the others. A formula gets
stand-ins for floats, and must give the real function's answer for zeros, NaN and infinities too.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .graph import number_of

_HIGHEST_MULTIPLIED_POWER = 16

OPERATIONS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "absolute": "fabs",
    "less": "<",
    "less_equal": "<=",
    "equal": "==",
    "not_equal": "!=",
    **{name: name for name in ("sqrt", "exp", "log", "floor", "ceil", "trunc", "rint", "fabs")},
}

C_FUNCTIONS = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt")},
    **{name: name for name in ("log1p", "expm1", "erf", "erfc", "hypot", "fmod")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "lgamma": "lgamma",
    "gamma": "tgamma",
}


def _power(base: Any, exponent: Any) -> Any:
    """Raise to a power. A small one that is written in the code is done by multiplying."""
    number = number_of(base.trace.steps[exponent.place])
    if number is None or not 0 < abs(number) <= _HIGHEST_MULTIPLIED_POWER:
        return base.trace.step("pow", base, exponent)
    if number < 0:
        return 1 / base**-number
    if number == 0.5:
        return (base == -math.inf).select(math.inf, np.sqrt(base))
    if number == 1:
        return base
    if number % 2 == 0:
        return (base * base) ** (number / 2)
    if number % 2 == 1:
        return base ** (number - 1) * base
    return base.trace.step("pow", base, exponent)


def _c_remainder(a: Any, b: Any) -> tuple[Any, Any]:
    """Return C's remainder, which has the sign of `a`, and whether Python's has the other sign."""
    rest = np.fmod(a, b)
    return rest, (rest != 0) & ((rest < 0) != (b < 0))


def _remainder(a: Any, b: Any) -> Any:
    rest, has_wrong_sign = _c_remainder(a, b)
    zero = (b < 0).select(-0.0, 0.0)
    return has_wrong_sign.select(rest + b, (rest == 0).select(zero, rest))


def _floor_divide(a: Any, b: Any) -> Any:
    rest, has_wrong_sign = _c_remainder(a, b)
    quotient = np.rint((a - rest) / b - has_wrong_sign)
    return (b == 0).select(a / b, (quotient == 0).select(0 * (a / b), quotient))


def _logaddexp(a: Any, b: Any) -> Any:
    gap = (a == b).select(0, abs(a - b))  # Two equal infinities have no difference.
    return np.maximum(a, b) + np.log1p(np.exp(-gap))


def _times_unless_zero(a: Any, logarithm: Any, b: Any) -> Any:
    """Return `a * logarithm`, but 0 where `a` is 0 and `b` is not NaN."""
    return ((a == 0) & (b == b)).select(0, a * logarithm)


def _relative_entropy(a: Any, b: Any) -> Any:
    is_outside = ((a < 0) & (b == b)) | ((b < 0) & (a == a)) | ((b == 0) & (a > 0))
    return is_outside.select(math.inf, _times_unless_zero(a, np.log(a / b), b))


def _log_gamma(a: Any) -> Any:
    return (a == -math.inf).select(a, a.trace.step("c", a, detail="lgamma"))


def _log_beta(a: Any, b: Any) -> Any:
    has_zero = (a == 0) | (b == 0)
    has_one_infinity = ((a == math.inf) ^ (b == math.inf)) & (a > 0) & (b > 0)
    by_gammas = _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)
    return has_zero.select(math.inf, has_one_infinity.select(-math.inf, by_gammas))


FORMULAS: dict[str, Callable[..., Any]] = {
    "positive": lambda a: a,
    "conjugate": lambda a: a,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "power": _power,
    "float_power": _power,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "logical_and": lambda a, b: a.select(b, 0) != 0,
    "logical_or": lambda a, b: a.select(1, b) != 0,
    "logical_xor": lambda a, b: (a == 0) != (b == 0),
    "logical_not": lambda a: a == 0,
    "isnan": lambda a: a != a,
    "isinf": lambda a: abs(a) == math.inf,
    "isfinite": lambda a: abs(a) < math.inf,
    "maximum": lambda a, b: ((a < b) | np.isnan(b)).select(b, a),
    "minimum": lambda a, b: ((b < a) | np.isnan(b)).select(b, a),
    "fmax": lambda a, b: ((a < b) | np.isnan(a)).select(b, a),
    "fmin": lambda a, b: ((b < a) | np.isnan(a)).select(b, a),
    "clip": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "sign": lambda a: (a > 0).select(1, (a < 0).select(-1, abs(a))),
    "log2": lambda a: np.log(a) / math.log(2),
    "log10": lambda a: np.log(a) / math.log(10),
    "exp2": lambda a: 2**a,
    "logaddexp": _logaddexp,
    # scipy.special
    "expit": lambda a: 1 / (1 + np.exp(-a)),
    "logit": lambda a: np.log(a / (1 - a)),
    "xlogy": lambda a, b: _times_unless_zero(a, np.log(b), b),
    "xlog1py": lambda a, b: _times_unless_zero(a, np.log1p(b), b),
    "entr": lambda a: (a < 0).select(-math.inf, _times_unless_zero(-a, np.log(a), a)),
    "rel_entr": _relative_entropy,
    "gammaln": _log_gamma,
    "betaln": _log_beta,
}
