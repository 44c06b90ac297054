"""Methods whose label is a fitted model, and no estimate of the response."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score, r2_score

from rpartpy import Method, forest, rpart
from rpartpy.sklearn import RpartForestRegressor, RpartRegressor

from .examples import SQUARES, mean, moments, squares

FORMULA = "cbind(y, x) ~ z + noise"


def cross_products(y, wt, parms):
    z = np.column_stack([np.ones(len(y)), y[:, 1], y[:, 0]])
    return wt[:, None] * (z[:, :, None] * z[:, None, :]).reshape(len(y), -1)


def coefficients(s, parms):
    products = s.reshape(3, 3)
    return np.linalg.solve(products[:2, :2], products[:2, 2])


def unexplained(s, parms):
    try:
        return s[8] - coefficients(s, parms) @ s[6:8]
    except np.linalg.LinAlgError:
        return np.inf


def line_residuals(y, wt, label, parms):
    return y[:, 0] - label[..., 0] - label[..., 1] * y[:, 1]


def line_error(y, label, parms):
    return line_residuals(y, None, label, parms) ** 2


def fit_line(y, wt, parms):
    products = cross_products(y, wt, parms).sum(axis=0).reshape(3, 3)
    label = np.linalg.lstsq(products[:2, :2], products[:2, 2], rcond=None)[0]
    return {"label": label, "deviance": products[2, 2] - label @ products[:2, 2]}


SETTINGS = {"names": ["intercept", "slope"], "error": line_error}
LINE = Method.from_sums(cross_products, coefficients, unexplained, **SETTINGS)
SLOW_LINE = Method.from_scores(fit_line, line_residuals, **SETTINGS)


def slopes(seed, rows=400):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(rows, 3)), columns=["x", "z", "noise"])
    return data.assign(y=np.where(data.z > 0, 2, -1) * data.x + random.normal(0, 0.5, rows))


@pytest.mark.parametrize(("method", "trees"), [(LINE, 30), (SLOW_LINE, 2)], ids=["sums", "scores"])
@pytest.mark.parametrize("seed", range(3))
def test_a_perfect_fit_has_a_risk_of_zero(method, trees, seed):
    bag = forest(FORMULA, slopes(seed), trees, method=method, minbucket=2, random_state=seed)
    assert np.isfinite(bag.oob_error)
    assert min(tree.frame.dev.min() for tree in bag) == 0


def test_a_risk_below_zero_by_more_than_rounding_is_refused():
    def evaluate(y, wt, parms):
        result = fit_line(y, wt, parms)
        return result | {"deviance": result["deviance"] - 1e-3}

    with pytest.raises(ValueError, match=r"not negative; got -0\.00"):
        forest(
            FORMULA, slopes(0), 2, method=Method.from_scores(evaluate, line_residuals), minbucket=2
        )


def test_residuals_are_refused_where_labels_are_no_estimates():
    data = slopes(0)
    two_values = Method.from_sums(moments, lambda s: (mean(s, None), s[0]), squares)
    for fit in (rpart(FORMULA, data, method=LINE), rpart("y ~ x", data, method=two_values)):
        with pytest.raises(ValueError, match="residuals need labels that estimate the response"):
            fit.residuals()


def test_a_loss_with_no_value_at_zero_still_gives_residuals():
    def deviance(y, label, parms):
        return 2 * (y * np.log(np.where(y > 0, y, 1) / label) - y + label)

    data = slopes(0).assign(y=lambda rows: np.floor(abs(rows.y) + 0.3))
    fit = rpart("y ~ x", data, method=Method.from_sums(moments, mean, squares, error=deviance))
    np.testing.assert_allclose(fit.residuals(), data.y - fit.predict(data))


@pytest.mark.parametrize("estimator", [RpartRegressor(LINE), RpartForestRegressor(LINE, ntree=5)])
def test_the_regressor_scores_coefficients_by_the_methods_error(estimator):
    train, test = slopes(0), slopes(1)
    estimator.fit(train[["z", "noise"]], train[["y", "x"]])
    x, y = test[["z", "noise"]], test[["y", "x"]].to_numpy()
    weights = np.random.default_rng(0).integers(3, size=len(y))
    slope, intercept = np.polyfit(test.x, test.y, 1, w=np.sqrt(weights))
    one_line = weights @ (test.y - intercept - slope * test.x) ** 2
    wanted = 1 - weights @ line_error(y, estimator.predict(x), None) / one_line
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert each.score(x, y, weights) == pytest.approx(wanted)
    assert wanted > 0.8


def test_the_regressor_scores_estimates_by_r_squared():
    data = slopes(0)
    x, y = data[["x", "z"]], data.y
    estimator = RpartRegressor(SQUARES).fit(x, y)
    assert estimator.score(x, y) == r2_score(y, estimator.predict(x))


def test_the_regressor_scores_exposures_and_events_by_their_deviance():
    data, random = slopes(0), np.random.default_rng(0)
    time = random.uniform(0.5, 2, len(data))
    events = random.poisson(time * np.where(data.z > 0, 3, 1))
    x, y = data[["z"]], np.column_stack([time, events])
    estimator = RpartRegressor("poisson").fit(x, y)
    wanted = d2_tweedie_score(events / time, estimator.predict(x), sample_weight=time, power=1)
    assert estimator.score(x, y) == pytest.approx(wanted)


def test_coefficients_without_an_error_have_no_score():
    data = slopes(0)
    method = Method.from_sums(moments, lambda s: (s[0], mean(s, None)), squares)
    with pytest.raises(ValueError, match="score needs a method with an error"):
        RpartRegressor(method).fit(data[["x"]], data.y).score(data[["x"]], data.y)
