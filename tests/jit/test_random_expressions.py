"""Random expressions give the same compiled as in Python, on zeros, ties, NaN and infinities.

Rounding must not decide a comparison. So the inner parts of an expression use only operations
that round alike everywhere, on a few short fractions, and any other function comes outermost.
"""

import math
import random

import numpy as np
import pytest
from scipy import special

from .test_tracing import compile_and_run

# Each form is filled with numbers (x), vectors (v), booleans (b) and vectors of booleans (m).
FORMS = {
    "x": [
        *("({x} + {x})", "({x} - {x})", "({x} * {x})", "(-{x})", "abs({x})", "({x} ** 2)"),
        *("max({x}, {x})", "min({x}, {x})", "({x} if {b} else {x})", "np.sign({x})"),
        *(
            "np.clip({x}, -1, 2)",
            "np.clip({x}, {x}, {x})",
            "np.nan_to_num({x}, posinf=4, neginf=-4)",
        ),
        *("np.max([{x}, {x}])", "np.min(({x}, {x}))", "np.r_[{x}, {v}].max()", "np.floor({x})"),
        *("{v}.sum()", "{v}.max()", "np.min({v})", "np.prod({v})", "np.nansum({v})", "{v}[1]"),
        *("np.mean({v})", "np.median({v})", "np.ptp({v})", "({v} @ {v})", "np.var({v})"),
        *("(1.0 * {v}.argmax())", "(1.0 * np.argmin({v}))", "s[np.argmax({m})]"),
        *("({b} * {x})", "(1.0 * sum([{b}, {b}]))", "(1.0 * {m}.sum())", "np.mean({m})"),
        *("np.float64(bool({b}) + bool({b}))", "np.float64((float({x}) > 0) + (float({x}) < 1))"),
        *("(1.0 * {m}.sum(dtype=int))", "(1 * np.where({b}, {x}, {x}))", "np.sum({v}[{m}])"),
    ],
    "v": [
        *("({v} + {v})", "({v} * {x})", "({x} - {v})", "({v} * {m})", "{v}[::-1]", "np.rint({v})"),
        *("np.maximum({v}, {x})", "np.minimum({v}, {v})", "np.fmax({v}, {v})", "np.fmin({x}, {v})"),
        *("{v}.clip(0, 1)", "np.where({m}, {v}, {x})", "np.sort({v})", "np.cumsum({v})"),
        *("np.maximum.accumulate({v})", "np.diff({v}, prepend=0)", "np.array([{x}, {b}, {b}, 1])"),
        *(
            "({v} % {v})",
            "({v} // ({x} + 0))",
            "{m}.astype(float)",
            "np.max([{v}, {v}], axis=0)",
            "(1.0 * np.sum([{m}, {m}], axis=0))",
            "(1.0 * np.cumsum({m}))",
        ),
        *("filled(np.zeros(4), {m})", "(1.0 * filled(np.zeros(4, dtype=int), s[4:].clip(-9, 9)))"),
    ],
    "b": [
        *("({x} < {x})", "({x} >= {x})", "({x} == {x})", "({x} != {x})", "np.isnan({x})"),
        *("({b} + {b})", "({b} * {b})", "({b} & {b})", "({b} | {b})", "({b} ^ {b})", "(~{b})"),
        *("np.any({v})", "{m}.all()", "({m} @ {m})", "{m}.max()", "np.bool_(math.isinf({x}))"),
    ],
    "m": [
        *("({v} > {x})", "({v} <= {v})", "np.isfinite({v})", "({m} + {m})", "({m} & {b})"),
        *("(~{m})", "np.diff({m}, append={b})", "np.logical_or({v}, {m})", "{v}.astype(bool)"),
        *("np.sort({m})", "filled(np.zeros_like({m}), {v})", "np.where({m}, {m}, {b})"),
    ],
}
SIMPLEST = {
    "x": ["s[0]", "s[1]", "s[2]", "s[3]"],
    "v": ["s[:4]", "s[[1, 0, 3, 2]]"],
    "b": ["(s[0] > 0)", "(s[1] < s[2])"],
    "m": ["(s[:4] > 0)", "(s[:4] == s[0])"],
}
OUTERMOST = [
    # Adding 0 turns -0 into 0. The sign of a zero sum or maximum is not fixed in numpy itself.
    *("{v} / ({v} + 0)", "({v} + 0) ** {v}", "({x} + 0) ** -3", "np.sqrt({v})"),
    *("{x}", "{v}", "{b}", "{m}", "np.linalg.norm({v}, np.inf)", "np.searchsorted([0, 1], {x})"),
    *("np.log({v})", "np.exp({v})", "np.log1p({v})", "np.log2({x})", "np.tanh({x})", "np.std({v})"),
    *("np.hypot({x}, {x})", "np.logaddexp({v}, {v})", "np.linalg.norm({v})", "special.entr({v})"),
    *("special.xlogy({v}, {v})", "special.xlog1py({v}, {v})", "special.rel_entr({v}, {v})"),
    *("special.expit({v})", "special.logit({v})", "special.logsumexp({v})"),
    *("special.gammaln({v})", "np.argsort({v}[:3], kind='stable')"),
    *("{x} ** 0.5", "({x} + 0) ** -0.5", "{v} ** 0.5", "special.betaln(abs({v}), abs({v}[::-1]))"),
    "special.logsumexp({v}, b=abs(s[4:]))",
]
FINITE = [0.0, 0.0, 1.0, 1.0, -1.0, 2.0, 0.5, -2.5, 3.0]


def filled(array, values):
    array[:] = values
    return array


def fill(form, depth, generator):
    """Put a random expression of the right kind in each of a form's blanks."""
    first, *blanks = form.split("{")
    parts = [first]
    for blank in blanks:
        kind, rest = blank.split("}")
        choices = FORMS[kind] if depth and generator.random() < 0.8 else SIMPLEST[kind]
        parts += [fill(generator.choice(choices), depth - 1, generator), rest]
    return "".join(parts)


def differences(text, sums):
    """The rows of sums on which an expression's compiled value is not Python's."""
    scope = {"math": math, "np": np, "special": special, "filled": filled}
    function = eval(f"lambda s: {text}", scope)
    with np.errstate(all="ignore"):
        wanted = np.array([np.ravel(function(each.copy())) for each in sums], float)
    got, is_traced = compile_and_run(function, sums)
    assert is_traced, text
    is_same = np.isclose(got, wanted, rtol=1e-11, atol=1e-13, equal_nan=True).all(axis=1)
    return [(text, sums[row], got[row], wanted[row]) for row in np.flatnonzero(~is_same)[:1]]


@pytest.fixture(scope="module")
def sums():
    """Four statistics that may be anything, and four that are finite."""
    generator = np.random.default_rng(0)
    anything = generator.choice([*FINITE, np.nan, np.inf, -np.inf], (150, 4))
    return np.hstack([anything, generator.choice(FINITE, (150, 4))])


@pytest.mark.parametrize("form", [*OUTERMOST, *(form for each in FORMS.values() for form in each)])
def test_each_form_alone(form, sums):
    assert not differences(fill(form, 0, random.Random(1)), sums)


@pytest.mark.parametrize("seed", range(100))
def test_a_random_expression(seed, sums):
    generator = random.Random(seed)
    assert not differences(fill(generator.choice(OUTERMOST), 2, generator), sums)
