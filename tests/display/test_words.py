import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

from ..support import formula_for, mixed_data


@pytest.fixture
def fit(cars):
    return rpart("Price ~ .", cars, cp=0.001)


def test_labels_of_both_sides(fit):
    assert fit.labels(minlength=0, collapse=False).loc[1].tolist() == [
        "Compact,Small,Sporty,Van",
        "Large,Medium",
    ]


def test_rules_merge_conditions_and_cover_each_row_once():
    data = mixed_data(0, missing=0)
    fit = rpart(formula_for("anova"), data, cp=0.002)
    rules = fit.rules()
    assert (
        rules.rule.str.contains(r"\d <= smooth < ").any()
        and rules.rule.str.count("smooth").max() == 1
    )
    for node, rule in rules.iterrows():
        tests = [data[name].between(*ends, "left") for name, ends in rule.bounds.items()]
        tests += [data[name].isin(levels) for name, levels in rule.levels.items()]
        assert (np.all(tests, axis=0) == (fit.where == node)).all()
        assert (rule.n, rule.prediction) == (fit.frame.n[node], fit.frame.yval[node])


def test_a_printout_can_go_to_a_file(fit, tmp_path):
    fit.print(file=tmp_path / "tree.txt")
    assert (tmp_path / "tree.txt").read_text() == f"{fit}\n"


def test_a_summary_writes_a_cut_of_dates_as_a_date(capsys):
    data = {"y": [0] * 20 + [1] * 20, "day": pd.date_range("2024-01-01", periods=40, freq="2D")}
    rpart("y ~ day", data).summary()
    assert "2024-02-09" in capsys.readouterr().out
