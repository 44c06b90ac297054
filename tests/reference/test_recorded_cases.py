"""Answers recorded from R's rpart 4.1.27, without the parts that R settles by rounding noise."""

import json
import lzma
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from rpartpy import datasets, rpart

from .comparison import PARTS, assert_agrees

RECORD = lzma.decompress(Path(__file__).with_name("cases.jsonl.xz").read_bytes())
CASES = [json.loads(line) for line in RECORD.splitlines()]
load = cache(datasets.load)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_fit_equals_rs(case):
    data = load(case["data"])
    given = {name: case.get(name) for name in ("method", "weights", "cost", "parms")}
    fit = rpart(case["formula"], data, xval=case["folds"], **given, **case["control"])
    for part, wanted in case["expect"].items():
        assert_agrees(PARTS[part](fit, data), wanted, part)


def test_survival_with_knots_that_fall_on_event_times():
    times = np.arange(1, 1402) ** 2 / 7
    fit = rpart("Surv(t) ~ x", {"t": times, "x": np.arange(1401) * 37 % 101}, xval=0)
    assert fit.frame.dev[1] == pytest.approx(1614.350896537454, rel=1e-11)  # from rpart 4.1.27
