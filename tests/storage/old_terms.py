"""The formulas, data and functions of the format-1 models in models/terms.json.xz.

Release 0.1.0 fitted each formula to `make_data(0)`, saved and pickled it, and predicted the nodes
of `make_data(1)`. The pickles name this module, so none of this may change.
"""

import numpy as np
import pandas as pd

CUTOFF, KEEP, ORDER = 0.25, ["a", "c"], ["c", "a", "b"]

TERMS = [
    "I((x > 0) & (z > 0))",
    "I((x > 0) | (z > 0))",
    "I(is.na(x) | (x > 0))",
    "I(flag | (k > 2) & (z < 0))",
    "I(k & z)",
    "I(is.na(x > 0) + z)",
    "I(is.na((x > 0) | flag) + k)",
    "I(x^0 + k)",
    "I(k^z)",
    "I(-x^2 + 2^-k)",
    "I(x / z - 2 * 3)",
    "floor(log(tens, 10))",
    "log(tens, base=k + 2)",
    "I(round(halves, 1) - halves)",
    "round(100 * x, digits=-1)",
    "I(center(scale(x) * z) + standardize(k))",
    "pmin(x, z, CUTOFF)",
    "I(single > 0.1)",
    "I(g == 'a')",
    "I(g != 'b')",
    "I(g > 'a')",
    "I(size > 'small')",
    "I(day > '2020-03-01')",
    "factor(g)",
    "factor(k, c(3, 1, 0), TRUE)",
    "C(k)",
    "as.factor(x > 0)",
    "ordered(g, levels=ORDER)",
    "ordered(k, levels=[4, 0, 2])",
    "np.sqrt(`k`)",
    "np.abs(Q('x'))",
    "np.where(x > 0, 1, k)",
    "np.where((g != 'a') & (x < 1), 'u', 'v')",
    "np.isin(g, KEEP)",
    "np.isin(k, c(1, 2))",
    "bend(x, power=2) + bend(z, -1)",
    "ifelse(x > 0, z, k)",
    "I(day.dt.month) + g.str.upper()",
    "x.fillna(0)",
]
FORMULAS = [
    *(f"y ~ {term}" for term in TERMS),
    "factor(y > 0) ~ x + z",
    "Surv(tens, flag + 1) ~ x + g",
    "Surv(tens) ~ x + z",
    "cbind(tens, k) ~ log(x + 5)",
    "y ~ x + offset(2 * z)",
]
READ_OTHER_ROWS = [
    f"y ~ {term}"
    for term in ["I(x - x.mean())", "x.rank()", "I(x / np.std(x))", "patsy.center(y0)", "demean(x)"]
]


def bend(values, power):
    return values**power


def demean(values):
    return values - values.mean()


def ifelse(test, yes, no):
    """Format 1 had none of its own."""
    return yes.where(test, no)


FUNCTIONS = {"bend": bend, "demean": demean, "ifelse": ifelse, "np": np}
FUNCTIONS |= {"np.where": np.where, "np.isin": np.isin, "np.std": np.std}


def make_data(seed):
    random, rows = np.random.RandomState(seed), 120  # This generator's stream never changes.
    data = pd.DataFrame(
        {
            "x": random.normal(size=rows),
            "z": random.randint(-4, 5, rows) / 2,
            "k": random.randint(0, 5, rows),
            "tens": 10.0 ** random.randint(1, 7, rows),
            "halves": random.randint(0, 10, rows) / 10 + 0.05,
            "flag": pd.array(random.rand(rows) < 0.5, "boolean"),
            "g": pd.Series(random.choice(["a", "b", "c", " a"], rows), dtype=object),
            "size": pd.Categorical.from_codes(
                random.randint(0, 3, rows), ["small", "medium", "large"], ordered=True
            ),
            "day": pd.Timestamp("2020") + pd.to_timedelta(random.randint(0, 150, rows), "D"),
        }
    )
    y = random.normal(size=rows)
    single = (y / 5).round(1).astype(np.float32)
    return data.mask(random.rand(*data.shape) < 0.15).assign(y=y, y0=y.round(1), single=single)
