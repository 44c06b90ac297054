"""`ctree` against partykit: as record_ctrees.R froze it, and with `-m r` against a live one."""

import json
import lzma
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rpartpy import ctree

METHODS = {"numeric": "anova", "two": "class", "several": "class", "ordinal": "ordinal"}


def read_records(path):
    return json.loads(lzma.decompress(path.read_bytes()))


def frame_of(record):
    data = pd.DataFrame(record["data"])
    for name, levels in record["levels"].items():
        data[name] = pd.Categorical(data[name], levels, ordered=name in record["ordered"])
    return data


def p_values_by_rows(fit):
    """Each node's p-value, by the set of rows that pass through it."""
    ends = fit.where.to_numpy()
    depths = np.log2(ends).astype(int)
    found = {}
    for number, p_value in fit.frame.p_value.items():
        steps_up = depths - (number.bit_length() - 1)
        passes = (steps_up >= 0) & (ends >> np.maximum(steps_up, 0) == number)
        found[frozenset(np.flatnonzero(passes).tolist())] = p_value
    return found


def assert_same_root_tests(record):
    data = frame_of(record)
    method = METHODS[record["response"]]
    tests = record["root_tests"]
    fit = ctree("y ~ .", data, method=method, alpha=1, maxdepth=1, minbucket=1)
    assert fit.frame.p_value[1] == pytest.approx(min(tests.values()), rel=1e-8, abs=0)
    assert fit.frame["var"][1] == min(tests, key=tests.get)
    for name, adjusted in tests.items():
        alone = ctree(f"y ~ {name}", data, method=method, maxdepth=1).frame.p_value[1]
        found = -np.expm1(len(tests) * np.log1p(-alone)) if alone < 1 else 1
        assert found == pytest.approx(adjusted, rel=1e-8, abs=0)


def larger_child(nodes, rows):
    return max((other for other in nodes if other < rows), key=len, default=None)


def squares_between(y, rows, child):
    sides = [list(child), list(rows - child)]
    return sum(len(side) * (y[side].mean() - y[list(rows)].mean()) ** 2 for side in sides)


def assert_same_tree(record):
    """Two classes can give two cuts exactly the same gain. partykit's rounding then chooses."""
    data = frame_of(record)
    found = p_values_by_rows(ctree("y ~ .", data, **record["settings"]))
    wanted = {frozenset(node["rows"]): node["p_value"] or np.nan for node in record["nodes"]}
    waiting = [frozenset(data.index)]
    while waiting:
        rows = waiting.pop()
        assert found[rows] == pytest.approx(wanted[rows], rel=1e-8, abs=0, nan_ok=True)
        ours = larger_child(found, rows)
        theirs = larger_child(wanted, rows)
        assert (ours is None) == (theirs is None)
        if ours is None:
            continue
        if theirs in (ours, rows - ours):
            waiting += [ours, rows - ours]
        else:
            assert record["response"] == "two"
            y = data.y.cat.codes.to_numpy()
            gain = squares_between(y, rows, theirs)
            assert squares_between(y, rows, ours) == pytest.approx(gain, rel=1e-12)


def has_comparable_tree(record):
    """Elsewhere the cuts follow our own criteria, and missing values our surrogates."""
    return record["response"] in ("numeric", "two") and not record["has_gaps"]


RECORDS = read_records(Path(__file__).with_name("ctrees.json.xz"))


def seed_of(record):
    return str(record["seed"])


@pytest.mark.parametrize("record", RECORDS, ids=seed_of)
def test_every_predictors_test_at_the_root(record):
    assert_same_root_tests(record)


@pytest.mark.parametrize("record", list(filter(has_comparable_tree, RECORDS)), ids=seed_of)
def test_every_node_and_p_value(record):
    assert_same_tree(record)


@pytest.mark.r
def test_two_hundred_more_against_a_live_partykit(tmp_path):
    """RSCRIPT may name an R that has a later partykit than the path's."""
    rscript = os.environ.get("RSCRIPT", "Rscript")
    check = [rscript, "-e", "stopifnot(packageVersion('partykit') >= '1.2.27')"]
    if subprocess.run(check, capture_output=True).returncode:
        pytest.skip("it needs partykit 1.2.27 or later")
    path = tmp_path / "records.xz"
    script = Path(__file__).with_name("record_ctrees.R")
    subprocess.run([rscript, script, "41", "240", path], check=True)
    for record in read_records(path):
        assert_same_root_tests(record)
        if has_comparable_tree(record):
            assert_same_tree(record)
