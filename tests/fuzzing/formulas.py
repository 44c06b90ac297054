"""Formulas made at random: well formed, then damaged a little or a lot."""

import pickle
import random

import numpy as np
import pandas as pd

from rpartpy import rpart
from rpartpy.formula.functions import NAMED
from rpartpy.formula.names import CONSTANTS

from ..support import mixed_data
from .judge import only_clear_errors

DATA = mixed_data(0, rows=40).drop(columns=["weight", "fold"])
DATA = DATA.rename(columns={"noise": "a.b", "steps": "two words"}).assign(
    **{
        "class": list("uv") * 20,
        "größe": np.arange(40) > 9,
        "day": pd.date_range("2020", periods=40),
    }
)
NAMES = [f"`{name}`" if " " in name else name for name in DATA]
LITERALS = [
    "0",
    "1",
    "2",
    "-1",
    ".5",
    "1e308",
    "99999999999",
    "'u'",
    '"a"',
    "[1, 2]",
    "[]",
    *CONSTANTS,
]
CALLS = [*sorted(NAMED), "offset", "Q", "np.log", "np.tanh", "smooth.abs", "I", "I"]
SIGNS = ["+", "-", "*", "/", "^", "**", ">", "<=", "==", "!=", "&", "|"]
JUNK = [
    *"()[]{}`'\"\\.,:;~%!$#@=\n\0 ²é",
    "levels=",
    "lambda",
    "if",
    "%in%",
    "<-",
    "1L",
    "007",
    "..",
    "_0",
]


def expression(draw, depth):
    kind = draw.random()
    if not depth or kind < 0.3:
        return draw.choice(NAMES if draw.random() < 0.75 else LITERALS)
    if kind < 0.7:
        arguments = [
            expression(draw, depth - 1) for _ in range(draw.choice([0, 1, 1, 1, 1, 1, 1, 2, 2, 3]))
        ]
        return f"{draw.choice(CALLS)}({', '.join(arguments)})"
    text = f"{expression(draw, depth - 1)} {draw.choice(SIGNS)} {expression(draw, depth - 1)}"
    return draw.choice(["I({})", "I({})", "({})", "-{}", "{}"]).format(text)


def make_formula(seed):
    draw = random.Random(seed)
    terms = [
        "." if draw.random() < 0.1 else expression(draw, draw.randrange(4))
        for _ in range(draw.randint(1, 3))
    ]
    response = expression(draw, 2) if draw.random() < 0.3 else draw.choice(["value", "grade"])
    text = f"{response} ~ {' + '.join(terms)}"
    for _ in range(draw.choice([0, 0, 0, 1, 1, 5])):
        at = draw.randrange(len(text) + 1)
        insertion = draw.choice(JUNK + SIGNS) * draw.choice([0, 1, 1, 1, 1, 1, 2000])
        text = text[:at] + insertion + text[at + draw.choice([0, 0, 1, 4]) :]
    return text


def try_case(seed):
    """Returns whether the formula was accepted."""
    fit = None
    with only_clear_errors():
        fit = rpart(make_formula(seed), DATA, xval=0, minsplit=6)
    if fit is not None:
        assert (
            pickle.loads(pickle.dumps(fit)).predict(DATA, "node")[fit.where.index].equals(fit.where)
        )
        assert str(fit) and len(fit.rules())
        with only_clear_errors():
            fit.to_sql()
    return fit is not None
