"""Formulas and queries made at random: well formed, then damaged a little or a lot."""

import pickle
import random
import warnings

import numpy as np
import pandas as pd

from rpartpy import rpart
from rpartpy.formula.functions import FUNCTION_NAMES
from rpartpy.formula.names import CONSTANTS

from ..formula.generated import draw_expression, make_data
from ..support import mixed_data
from .judge import only_clear_errors

DATA = mixed_data(0, rows=40).drop(columns=["weight", "fold"])
DATA = DATA.rename(columns={"noise": "c.d", "steps": "two words"}).assign(
    **{
        "class": list("uv") * 20,
        "größe": np.arange(40) > 9,
        "day": pd.date_range("2020", periods=40),
        "zoned": pd.date_range("2020", periods=40, freq="7h", tz="Europe/Paris"),
        "wait": pd.to_timedelta(range(40), "h"),
        "long": pd.array([None, *range(2**60, 2**60 + 3)] * 10, "Int64"),
        "empty": np.nan,
    }
)
DATA = DATA.join(make_data().take(np.arange(40) % 24).reset_index(drop=True))
NAMES = [f"`{name}`" if " " in name else name for name in DATA]
LITERALS = [
    *["0", "1", "2", "-1", "3L", ".5", "1e308", "99999999999", "0x10", "T"],
    *["'u'", '"a"', "'2020-01-05'", "[1, 2]", "[]", "(1, 'a')", "1:3", "c()", "c('u', 'v')"],
    *["@LITERALS", "np", "abs", *CONSTANTS],
]
CALLS = [
    *sorted(FUNCTION_NAMES),
    "offset",
    "Q",
    "I",
    "I",
    "np.log",
    "np.tanh",
    "np.where",
    "np.sort",
]
CALLS += ["pd.cut", "pd.qcut", "x.abs", "x.mean", "z.rank", "s.str.upper", "k.isin", "k.fillna"]
KEYWORDS = ["levels", "labels", "ordered", "na.rm", "breaks", "right", "ref", "drop", "x", "to"]
SIGNS = ["+", "-", "*", "/", "^", "**", ">", "<=", "==", "!=", "&", "|", "%%", "%/%", "%in%", ":"]
SIGNS += ["and", "or", "in", "not in", "%", "//"]
JUNK = [*"()[]{}`'\"\\.,:;~%!$#@=\n\0 ²é", "levels=", "lambda", "not ", "<-", "007", "..", "[0]"]


def expression(draw, depth):
    kind = draw.random()
    if not depth or kind < 0.25:
        return draw.choice(NAMES if draw.random() < 0.7 else LITERALS)
    if kind < 0.35:
        return f"I({draw_expression(draw.random())})"
    if kind < 0.75:
        arguments = [
            f"{draw.choice(KEYWORDS)} = " * (at > 0 and draw.random() < 0.4)
            + (draw.choice(LITERALS) if at and draw.random() < 0.5 else expression(draw, depth - 1))
            for at in range(draw.choice([0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3]))
        ]
        return f"{draw.choice(CALLS)}({', '.join(arguments)})"
    text = f"{expression(draw, depth - 1)} {draw.choice(SIGNS)} {expression(draw, depth - 1)}"
    return draw.choice(["I({})", "I({})", "I(!{})", "({})", "-{}", "{}"]).format(text)


def damaged(draw, text):
    for _ in range(draw.choice([0, 0, 0, 0, 1, 1, 5])):
        at = draw.randrange(len(text) + 1)
        insertion = draw.choice(JUNK + SIGNS) * draw.choice([0, 1, 1, 1, 1, 1, 2000])
        text = text[:at] + insertion + text[at + draw.choice([0, 0, 1, 4]) :]
    return text


def make_call(seed):
    draw = random.Random(seed)
    terms = [
        ". - long" if draw.random() < 0.05 else expression(draw, draw.randrange(4))
        for _ in range(draw.randint(1, 2))
    ]
    response = expression(draw, 2) if draw.random() < 0.2 else draw.choice(["value", "grade"])
    call = {"formula": damaged(draw, f"{response} ~ {' + '.join(terms)}")}
    if draw.random() < 0.15:
        call[draw.choice(["subset", "weights"])] = damaged(draw, expression(draw, 2))
    return call


def try_case(seed):
    """Returns whether the call was accepted."""
    fit = None
    with only_clear_errors():
        fit = rpart(data=DATA, xval=0, minsplit=6, **make_call(seed))
    if fit is None:
        return False
    assert str(fit) and len(fit.rules())
    restored = pickle.loads(pickle.dumps(fit))
    if not any(term.reads_other_rows for term in fit.description.encoder.terms):
        with warnings.catch_warnings(action="ignore"):
            for rows in (fit.where.index, fit.where.index[-1:]):
                assert restored.predict(DATA.loc[rows], "node").equals(fit.where[rows])
    with only_clear_errors():
        fit.to_sql()
    return True
