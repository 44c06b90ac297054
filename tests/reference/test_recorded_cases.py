"""Answers recorded from R's rpart 4.1.27, without the parts that R settles by rounding noise."""

import json
import lzma
from functools import cache
from pathlib import Path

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
