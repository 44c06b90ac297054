"""Generated expressions give R's values, or are refused.

`pytest -m r` asks a live R about 5,000; RSCRIPT names another R than the path's. The default run
has R's answers to the first 500, which `python -m tests.formula.test_against_r` records.
"""

import json
import lzma
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rpartpy.formula.design import build_design
from rpartpy.formula.functions import FUNCTION_NAMES
from rpartpy.formula.functions.factors import NA_LEVEL
from rpartpy.formula.vectors import text_in_r

from .generated import PRECEDENCE, draw_expression, make_data

HERE = Path(__file__).parent
RECORDING = HERE / "answers.json.xz"
DATA = make_data()


def ask_r(count):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("data.csv", "expressions.txt", "answers.json")]
        DATA.to_csv(paths[0], index=False)
        paths[1].write_text("\n".join(map(draw_expression, range(count))) + "\n")
        subprocess.run(
            [os.environ.get("RSCRIPT", "Rscript"), HERE / "evaluate.R", *paths], check=True
        )
        return json.loads(paths[2].read_text())


def verdict(answer):
    """One of "agrees", "refused" and "differs"; or "inexact", if R's own answer is."""
    if answer["kind"] == "inexact":
        return "inexact"
    try:
        with warnings.catch_warnings(action="ignore"):
            design = build_design(f"y ~ I({answer['text']})", DATA.assign(y=0.0), {})
    except (ValueError, TypeError):
        return "refused"
    (variable,), (x,) = design.encoder.variables, design.x
    levels = [None if level == NA_LEVEL else text_in_r(level) for level in variable.levels]
    if answer["kind"] == "number":
        wanted = np.array([value.replace("NA", "nan") for value in answer["values"]], float)
        is_same = not levels and np.allclose(x, wanted, 1e-9, 1e-12, equal_nan=True)
    elif answer["kind"] == "text":
        is_same = [None if np.isnan(code) else levels[int(code)] for code in x] == answer["values"]
    else:
        is_same = (variable.kind, levels) == (answer["kind"], answer.get("levels")) and (
            np.array_equal(x + 1, np.array(answer["values"], float), equal_nan=True)
        )
    return "agrees" if is_same else "differs"


def assert_agreement(answers):
    verdicts = pd.Series(map(verdict, answers), [answer["text"] for answer in answers])
    print(verdicts.value_counts().to_dict())
    assert verdicts.index[verdicts == "differs"].tolist() == []
    assert (verdicts != "agrees").mean() < 0.05


def test_the_recorded_answers():
    assert_agreement(json.loads(lzma.decompress(RECORDING.read_bytes())))


@pytest.mark.r
def test_five_thousand_expressions_beside_a_live_r():
    assert_agreement(ask_r(5000))


def test_the_expressions_use_the_whole_language():
    drawn = " ".join(map(draw_expression, range(500)))
    unused = {name for name in FUNCTION_NAMES if f"{name}(" not in drawn}
    # These are responses, dates, or patsy's, and have tests of their own.
    assert unused <= {"cbind", "Surv", "as.Date", "I", "C", "center", "standardize"}
    assert all(sign in drawn for sign in PRECEDENCE)


if __name__ == "__main__":
    RECORDING.write_bytes(lzma.compress(json.dumps(ask_r(500)).encode()))
