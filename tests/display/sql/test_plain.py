"""With `plain=True`, a row gets its leaf if it meets that leaf's rule, and otherwise NULL."""

import numpy as np
import pandas as pd
import pytest

from rpartpy import load, rpart

from . import sql_cases
from .sql_cases import IN_FULL

pytestmark = [
    pytest.mark.filterwarnings("ignore:levels that the fit never saw"),
    pytest.mark.filterwarnings("ignore:.*differ only by case"),
]


def plain_nodes(database, fit):
    return database.select(fit.to_sql("node", dialect=database.dialect, plain=True))


def nodes_by_rules(fit, data):
    """The leaf whose rule each row meets as it stands, or None."""
    nodes = np.full(len(data), None)
    for node, rule in fit.rules().iterrows():
        meets = np.ones(len(data), bool)
        for name, levels in rule.levels.items():
            meets &= data[name].isin(levels).to_numpy()
        for name, (low, high) in rule.bounds.items():
            values = data[name]
            if values.dtype.kind not in "mM":
                values = values.astype(float)
            if low != -np.inf:
                meets &= (values >= low).to_numpy()
            if high != np.inf:
                meets &= (values < high).to_numpy()
        nodes[meets] = node
    return nodes.tolist()


def test_each_kind_of_column_follows_the_rules_and_never_contradicts_predict(database):
    training, new = sql_cases.tables(database, 0)
    database.store(new)
    # A cut between microseconds has no exact Timestamp, so `bounds` cannot be the judge there.
    columns = sql_cases.predictors(database).drop("micro")
    for formula in [*columns, " + ".join(columns)]:
        fit = rpart(f"y ~ {formula}", training, maxdepth=4, **IN_FULL)
        got = plain_nodes(database, fit)
        assert got == nodes_by_rules(fit, new), formula
        assert 0 < got.count(None) < len(got), formula
        assert all(node in (None, wanted) for node, wanted in zip(got, fit.predict(new, "node")))


def test_generated_terms_never_contradict_predict(database):
    random = np.random.default_rng(9)
    training, new = sql_cases.tables(database, 9)
    database.store(new)
    scored = 0
    for _ in range(30):
        term = f"I({sql_cases.term(random, 3)})"
        try:
            fit = rpart(f"y ~ {term}", training, maxdepth=3, **IN_FULL)
            fit.to_sql(dialect=database.dialect)
        except ValueError:
            continue
        got = plain_nodes(database, fit)
        wanted = fit.predict(new, "node")
        assert all(node in (None, right) for node, right in zip(got, wanted)), term
        scored += len(set(got) - {None}) > 1
    assert scored >= 15


def test_text_must_be_spelt_as_its_level_is(database):
    sizes = pd.Categorical(["low", "high", "top"] * 3, ["low", "mid", "high", "top"], ordered=True)
    fit = rpart("y ~ size", {"size": sizes, "y": sizes.codes}, **IN_FULL)
    new = pd.DataFrame({"size": ["low", "mid", "top", "Top", "top ", " top", "max", "", None]})
    database.store(new)
    assert plain_nodes(database, fit) == [*fit.predict(new[:3], "node"), *[None] * 6]


def test_a_saved_model_names_no_withheld_level(tmp_path):
    data = pd.DataFrame({"g": list("abc") * 20, "y": [0, 1, 2] * 20})
    rpart("y ~ g", data, subset="g != 'c'").save(tmp_path / "tree.json")
    assert load(tmp_path / "tree.json").to_sql(dialect="sqlite", plain=True) == (
        "CASE\n"
        "  WHEN CAST(`g` AS TEXT) COLLATE BINARY IN ('a') THEN 0.0e0\n"
        "  WHEN CAST(`g` AS TEXT) COLLATE BINARY IN ('b') THEN 1.0e0\n"
        "END"
    )


def test_it_is_one_short_when_for_each_leaf():
    random = np.random.default_rng(0)
    plans = random.choice(["Month to month", "One year", "Two years"], 400)
    data = pd.DataFrame({"plan": plans, "tenure": random.integers(72, size=400)})
    data["churn"] = (data.plan == "Month to month") * 2 + (data.tenure < 12)
    fit = rpart("churn ~ plan + tenure", data)
    sql = fit.to_sql(dialect="postgres", plain=True)
    assert sql.count("WHEN") == len(fit.rules()) == 4
    assert len(sql) < 800 and sql.isascii() and "REPLACE" not in sql and "ELSE" not in sql


def test_a_tree_with_no_split_is_its_value():
    assert rpart("y ~ x", {"x": [1, 2], "y": [1, 2]}).to_sql(plain=True) == "1.5e0"
