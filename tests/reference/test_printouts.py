"""R's own text and numbers, as record_printouts.R froze them."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest

from rpartpy import datasets, rpart

from ..support import cycling

RECORDS = json.loads(lzma.decompress(Path(__file__).with_name("printouts.json.xz").read_bytes()))
PRINTOUTS = {
    "summary": lambda fit: fit.summary(),
    "brief_summary": lambda fit: fit.summary(cp=0.05, digits=4),
    "printcp": lambda fit: fit.printcp(),
    "print": lambda fit: fit.print(digits=3, minlength=3, spaces=4),
    "pruned": lambda fit: fit.prune(0.05).printcp(),
    "path": lambda fit: fit.path_rpart([3, 5]),
}


@pytest.fixture(params=RECORDS)
def pair(request):
    record = RECORDS[request.param]
    data = datasets.load(record["data"])
    return rpart(record["formula"], data, method=request.param, xval=cycling(len(data))), record


@pytest.mark.parametrize("name", PRINTOUTS)
def test_a_printout_is_rs_but_for_the_call(pair, name, capsys):
    fit, record = pair
    PRINTOUTS[name](fit)
    lines = capsys.readouterr().out.splitlines()
    assert ["rpart()" if line.startswith("rpart(") else line for line in lines] == record[name]


def test_labels(pair):
    fit, record = pair
    assert fit.labels() == record["labels"]
    assert fit.labels(pretty=True) == record["pretty_labels"]


def test_xpred_residuals_and_whole_labels(pair):
    fit, record = pair
    np.testing.assert_allclose(fit.xpred(), record["xpred"], 1e-9)
    np.testing.assert_allclose(fit.predict(type="matrix").head(), record["matrix"], 1e-9)
    for kind, wanted in record["residuals"].items():
        np.testing.assert_allclose(fit.residuals(kind), wanted, 1e-9, 1e-9)
