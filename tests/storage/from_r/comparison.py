"""Comparing an opened tree with what fit_trees.R recorded of it."""

import io
import json
import lzma
import re
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FILES = Path(__file__).with_name("files")


def read_answers(folder):
    """Return the frames of rows, and R's answers for each file."""
    answers = json.loads(lzma.decompress((folder / "answers.json.xz").read_bytes()))
    frames = {}
    for name, columns in answers["rows"].items():
        frame = pd.DataFrame(columns).astype({"flag": "boolean"})
        frames[name] = frame.assign(day=pd.to_datetime(frame.day))
    return frames, answers["fits"]


def printed(verb):
    file = io.StringIO()
    verb(file=file)
    return file.getvalue().splitlines()


def comparable(lines):
    """Remove the differences that the manual names: the call, NA, and two orders of names."""

    def sort_words(block):
        return " ".join(sorted(re.sub(r"\[\d+\]", "", block[0]).split()))

    text = "\n".join(lines).replace("<NA>", "NA")
    text = re.sub(r"(?m)^rpart\(.*\n(    .*\n)*", "", text)
    text = re.sub(r"(?m)^Variable(s actually used.*| importance)(\n.+)+", sort_words, text)
    return text.splitlines()


def predict(fit, rows, type):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "levels that the fit never saw")
        return fit.predict(rows, type)


def assert_predicts_as_r(fit, rows, answer):
    np.testing.assert_allclose(predict(fit, rows, "vector"), answer["vector"], 1e-13)
    if answer["class"]:
        assert predict(fit, rows, "class").tolist() == answer["class"]
    if answer["prob"]:
        np.testing.assert_allclose(predict(fit, rows, "prob"), answer["prob"], 1e-13)


def assert_prints_as_r(fit, answer):
    verbs = {
        "print": fit.print,
        "printcp": fit.printcp,
        "summary": fit.summary,
        "pruned": fit.prune(0.03141).print,
    }
    for name, verb in verbs.items():
        assert comparable(printed(verb)) == comparable(answer[name])
    importance = dict(answer["importance"])
    assert fit.variable_importance.to_dict() == pytest.approx(importance, rel=1e-12)


def assert_sql_finds_the_same_nodes(fit, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("rows", database)
        query = f"SELECT {fit.to_sql(type='node', dialect='sqlite')} FROM rows"
        nodes = [node for (node,) in database.execute(query)]
    assert nodes == predict(fit, rows, "node").tolist()
