"""The results that Archer (2010) states, and the tools for ordinal responses."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from rpartpy import datasets, loss_matrix, ordinal_gamma, rpart

from .support import BIRTHWEIGHT, PREDICTORS, mixed_data, shape_of

SATISFACTION = [[1, 2, 1, 0], [3, 3, 6, 1], [10, 10, 14, 9], [6, 7, 12, 11]]


def test_gamma_of_job_satisfaction():
    rows, columns = (np.repeat(each.ravel(), np.ravel(SATISFACTION)) for each in np.indices((4, 4)))
    assert ordinal_gamma(SATISFACTION) == pytest.approx(0.2211009, abs=5e-8)
    assert ordinal_gamma(rows, columns) == pytest.approx(0.2211009, abs=5e-8)


@pytest.mark.parametrize("kind", ["linear", "quad"])
def test_the_loss_matrix_trees_open_alike(lowbwt, kind):
    fit = rpart(BIRTHWEIGHT, lowbwt, parms={"loss": loss_matrix(kind, lowbwt.Category)})
    assert fit.labels()[1] == "lwt>=109.5"
    assert fit.frame["var"][2] == "ui"


def test_all_four_methods_split_bcell_alike():
    cells = datasets.load("Bcell")
    losses = [{"parms": {"loss": loss_matrix(kind, cells.stage)}} for kind in ("linear", "quad")]
    for settings in [{"method": "twoing"}, {"method": "ordinal"}, *losses]:
        first = rpart("stage ~ .", cells, xval=0, **settings).splits.iloc[0]
        assert (first["var"], round(first["index"], 4)) == ("X1389_at", 8.3948)


def test_generalized_gini_is_twice_ordinal_when_linear_and_anova_when_quadratic():
    data = mixed_data(0, missing=0)
    data["rank"], terms = data.grade.cat.codes, " + ".join(PREDICTORS[:3])

    def fit(response, method, **others):
        return rpart(
            f"{response} ~ {terms}", data, weights="weight", method=method, cp=-1, **others
        )

    doubled = 2 * fit("grade", "ordinal").splits.query("kind == 'primary'").improve
    assert fit("grade", "generalized_gini").splits.improve[doubled.index].tolist() == pytest.approx(
        doubled.tolist()
    )
    quadratic = fit("grade", "generalized_gini", parms={"loss": loss_matrix("quad", data.grade)})
    assert shape_of(quadratic) == shape_of(fit("rank", "anova"))


def test_an_ordinal_label_is_the_lower_median_or_the_mode():
    data = {"y": [1, 1, 1, 2, 2, 5, 5, 9, 9, 9, 9, 2], "x": [0] * 12}
    assert rpart("y ~ x", data, method="ordinal").predict().iloc[0] == 2
    assert (
        rpart("y ~ x", data, method="ordinal", parms={"risk": "misclassification"})
        .predict()
        .iloc[0]
        == 9
    )


def test_gamma_of_too_many_values_for_a_table():
    random = np.random.default_rng(0)
    x = np.round(random.normal(size=1500), 3)
    y = np.round(x + random.normal(size=1500), 3)
    signs = np.sign(x[:, None] - x) * np.sign(y[:, None] - y)
    assert len(set(x)) * len(set(y)) > 2**20
    assert ordinal_gamma(x, y) == pytest.approx(signs.sum() / abs(signs).sum())


def test_gamma_aligns_series_and_passes_over_missing_pairs():
    x, y = pd.Series([1, 2, 3, 4, None]), pd.Series([1, 3, 2, 4, 0])
    assert ordinal_gamma(x, y[::-1]) == ordinal_gamma([1, 2, 3, 4], [1, 3, 2, 4]) == 4 / 6
    assert np.isnan(ordinal_gamma([1, 1], [1, 2]))


def test_scores_set_unequal_distances():
    scores = {1: 0, 2: 1, 5: 10}
    loss = loss_matrix("linear", [5, 1, 2], scores=scores)
    assert all(loss.loc[a, b] == abs(scores[a] - scores[b]) for a, b in combinations(scores, 2))


@pytest.mark.parametrize("values", [["low", "high"] * 2, pd.Categorical([1, 2] * 2)])
def test_no_order_is_guessed(values):
    for call in (
        lambda: loss_matrix("linear", values),
        lambda: ordinal_gamma(values, [1, 2, 3, 4]),
        lambda: rpart("y ~ x", {"y": values, "x": range(4)}, method="twoing"),
    ):
        with pytest.raises(ValueError, match="ordered categorical"):
            call()
