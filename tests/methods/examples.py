"""Methods and comparisons that the tests of methods share."""

import numpy as np
import pandas as pd

from rpartpy import Method


def moments(y, wt, parms):
    return np.column_stack([wt, wt * y, wt * y**2])


def mean(s, parms):
    return s[1] / s[0]


def squares(s, parms):
    return s[2] - s[1] ** 2 / s[0]


def squared_error(y, label, parms):
    return (y - label) ** 2


def plain_eval(y, wt, parms):
    label = np.average(y, weights=wt)
    return {"label": label, "deviance": wt @ (y - label) ** 2}


def residuals(y, wt, label, parms):
    return y - label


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
