"""Methods and comparisons that the tests of methods share."""

import contextlib
import importlib.util
import io
import re
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

from rpartpy import Method

from ..support import ROOT


def moments(y, wt, parms):
    return np.column_stack([wt, wt * y, wt * y**2])


def mean(s, parms):
    return s[1] / s[0]


def squares(s, parms):
    return s[2] - s[1] ** 2 / s[0]


def squared_error(y, label, parms):
    return (y - label) ** 2


def plain_init(y, offset, parms, wt):
    return {"y": y}


def plain_eval(y, wt, parms):
    label = np.average(y, weights=wt)
    return {"label": label, "deviance": wt @ (y - label) ** 2}


def plain_split(y, wt, x, parms, continuous):
    y = y - np.average(y, weights=wt)
    squares, sums, direction = wt @ y**2, wt * y, None
    if not continuous:
        means = pd.Series(sums).groupby(x).sum() / pd.Series(wt).groupby(x).sum()
        direction = means.sort_values().index
        sums, wt = np.bincount(x, sums)[direction], np.bincount(x, wt)[direction]
    left, weight = sums.cumsum()[:-1], wt.cumsum()[:-1]
    goodness = left**2 * (1 / weight + 1 / (wt.sum() - weight)) / (squares or 1)
    return {"goodness": goodness, "direction": np.sign(left) if continuous else direction}


def residuals(y, wt, label, parms):
    return y - label


PLAIN = Method(plain_init, plain_eval, plain_split, squared_error, relative=True)
SQUARES = Method.from_sums(moments, mean, squares, error=squared_error)
RESIDUALS = Method.from_scores(plain_eval, residuals, error=squared_error)


def assert_same_splits(got, wanted, rtol=1e-8):
    """The same tree, though `improve` may be on another scale."""
    for frames in (
        (got.frame, wanted.frame),
        (got.cptable, wanted.cptable),
        (got.splits.drop(columns="improve"), wanted.splits.drop(columns="improve")),
    ):
        pd.testing.assert_frame_equal(*frames, rtol=rtol, atol=1e-10)


def gallery():
    """Everything that the manual's gallery defines."""
    names, text = {"__name__": "gallery"}, (ROOT / "vignettes" / "gallery.md").read_text("utf-8")
    with contextlib.redirect_stdout(io.StringIO()):
        for code in re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
            exec(code, names)
    return SimpleNamespace(**names)


def copy_of_anova(folder):
    """The method in a copy of anova's file, imported from outside the package."""
    source = (ROOT / "rpartpy" / "methods" / "builtin" / "anova.py").read_text("utf-8")
    source = source.replace("from ...", "from rpartpy.").replace("from ..", "from rpartpy.methods.")
    path = folder / "my_anova.py"
    path.write_text(source, "utf-8")
    specification = importlib.util.spec_from_file_location("my_anova", path)
    module = sys.modules["my_anova"] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.anova
