"""Two hundred random trees that a live R fits and saves: `pytest -m r`."""

import os
import subprocess
from pathlib import Path

import pytest

from rpartpy import load

from .comparison import (
    assert_predicts_as_r,
    assert_prints_as_r,
    assert_sql_finds_the_same_nodes,
    read_answers,
)

pytestmark = pytest.mark.r
N_FITS = 200


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("from_r")
    script = Path(__file__).with_name("fit_trees.R")
    command = [os.environ.get("RSCRIPT", "Rscript"), script, folder, str(N_FITS)]
    subprocess.run(command, check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    return folder, *read_answers(folder)


def is_barely_off_a_half(value):
    """Whether only rounding noise follows a 5 in the eighth digit, as in 2.507812500000001."""
    text = f"{value:.14e}"
    return "50000000e" in text and float(text) != value


@pytest.mark.parametrize("seed", range(1, N_FITS + 1))
def test_a_random_tree_predicts_and_prints_as_in_r(recorded, seed):
    folder, frames, answers = recorded
    fit = load(folder / f"{seed}.rds")
    answer = answers[f"{seed}.rds"]
    assert_predicts_as_r(fit, frames[answer["rows"]], answer)
    assert_sql_finds_the_same_nodes(fit, frames[answer["rows"]])
    if any(map(is_barely_off_a_half, fit.frame.yval)):
        pytest.skip("rounding noise settles the last digit that R prints")
    assert_prints_as_r(fit, answer)
