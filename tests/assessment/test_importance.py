import pandas as pd
from pytest import approx

from rpartpy import rpart

from ..support import formula_for, mixed_data


def test_breimans_importance_on_iris(iris):
    fit = rpart("Species ~ .", iris, maxsurrogate=100)
    wanted = {
        "Sepal.Length": 39.23234,
        "Sepal.Width": 18.15290,
        "Petal.Length": 83.99172,
        "Petal.Width": 88.96940,
    }
    assert fit.importance("breiman").to_dict() == approx(wanted, abs=5e-6)
    by_node = fit.importance("breiman", by_node=True)
    assert by_node.sum().to_dict() == approx(wanted, abs=5e-6)
    assert by_node.loc[1, "Sepal.Length"] == approx(34.1640502 * 0.92)
    pd.testing.assert_series_equal(
        fit.importance(by_node=True).sum(), fit.variable_importance, check_names=False
    )


def test_breimans_credit_with_missing_values_and_factors():
    data = mixed_data(3)
    fit = rpart(formula_for("anova"), data, maxdepth=1)
    credits = fit.importance("breiman")
    surrogates = fit.splits.query("kind == 'surrogate'")
    assert len(surrogates) > 1
    for split in surrogates.itertuples():
        rows = data[data[split.var].notna()]
        sides = (
            rows[split.var].isin(split.left) if split.ncat > 1 else rows[split.var] < split.index
        )
        between = (rows.value.groupby(sides).transform("mean") - rows.value.mean()).pow(2).sum()
        assert credits[split.var] == approx(between * split.improve)
