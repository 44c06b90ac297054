"""Curves, limits, medians and numbers at risk against survfit, as record_curves.R froze it."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

from rpartpy import datasets, rpart

RECORDS = json.loads(lzma.decompress(Path(__file__).with_name("curves.json.xz").read_bytes()))
COLUMNS = ("time", "survival", "lower", "upper", "at_risk")
MEDIANS = ["median", "lower", "upper"]

pytestmark = pytest.mark.filterwarnings("ignore:.*Surv")  # of flchain's three rows without length


def assert_close(got, wanted):
    np.testing.assert_allclose(got, np.array(wanted, float), rtol=1e-9, atol=1e-12)


@pytest.fixture(params=RECORDS["cohorts"], scope="module")
def case(request):
    """A tree with a leaf for each recorded group, its data, and R's curves by node number."""
    record = RECORDS["cohorts"][request.param]
    data, curves = datasets.load(record["data"]), dict(record["curves"])
    formula = f"{record['response']} ~ I({record['by']})"
    fit = rpart(formula, data, weights=record["weights"], cp=0, xval=0, parms={"shrink": 0})
    root, nodes = curves.pop("all"), fit.predict(data, "node")
    by_node = {nodes[curve["row"]]: curve for curve in curves.values()}
    assert len(by_node) == len(curves) > 1
    return fit, data, {1: root, **by_node}


@pytest.mark.parametrize("is_restored", [False, True])
def test_curves_of_the_leaves_and_of_the_root(case, is_restored):
    fit, _, records = case
    fit = pickle.loads(pickle.dumps(fit)) if is_restored else fit
    curves = dict(list(fit.survival_curves(confidence=0.9).groupby("node")))
    curves[1] = fit.prune(nsplit=0).survival_curves(confidence=0.9)
    assert curves.keys() == records.keys()
    for node, record in records.items():
        for column in COLUMNS:
            assert_close(curves[node][column], record[column])


def test_events_and_medians(case):
    fit, _, records = case
    for tree in (fit, fit.prune(nsplit=0)):
        for node, leaf in tree.leaves(confidence=0.9).iterrows():
            assert_close(leaf.events, records[node]["events"])
            assert_close(leaf[MEDIANS].astype(float), records[node]["medians"])


def test_predictions(case):
    fit, data, records = case
    for record in (record for node, record in records.items() if node > 1):
        row, last = data.iloc[[record["row"]]], record["survival"][-1]
        times = [*record["time"], record["end"], record["end"] + 1]
        wanted = [*record["survival"], last, np.nan if last else 0]
        assert_close(fit.predict(row, "survival", times=times).iloc[0], wanted)
        assert_close(fit.predict(row, "median"), record["medians"][:1])


def test_medians_of_curves_that_rest_at_a_half_or_reach_zero():
    for record in RECORDS["small"]:
        data = {"time": range(1, 7), "status": record["status"], "x": range(6)}
        leaf = rpart("Surv(time, status) ~ x", data).leaves(confidence=0.9)
        assert_close(leaf[MEDIANS].iloc[0], record["medians"])
