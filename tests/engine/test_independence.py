"""The statistics behind `ctree`, against their definitions in plain numpy, and on noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, log_ndtr, logsumexp
from scipy.stats import chi2

from rpartpy import Method, ctree, exp
from rpartpy.engine.independence import log_upper_tail

from ..support import METHODS, PREDICTORS, RESPONSES, mixed_data


def scores_of(data, method, weights):
    if method == "anova":
        return data[["value"]].to_numpy()
    if method == "class":
        return pd.get_dummies(data.grade).to_numpy(float)
    if method not in ("poisson", "exp"):
        return data.grade.cat.codes.to_numpy(float)[:, None]
    exposures, events = data[["time", "count"]].to_numpy().T
    if method == "exp":
        exposures, events = exp.init(data[["time", "died"]].to_numpy(), None, None, weights)["y"].T
    return (events - exposures * (weights @ events) / (weights @ exposures))[:, None]


def codes_of(column):
    if column.dtype != "category":
        return column.to_numpy(float)[:, None]
    if column.cat.ordered:
        return column.cat.codes.to_numpy(float)[:, None]
    return pd.get_dummies(column).to_numpy(float)


def basis(values, weights):
    vectors, sizes, _ = np.linalg.svd(values - np.average(values, 0, weights), full_matrices=False)
    return vectors[:, sizes > 1e-9]


def p_value_by_definition(scores, column, weights):
    is_used = column.notna().to_numpy() & (weights > 0)
    weights = weights[is_used]
    h = basis(scores[is_used], weights)
    g = basis(codes_of(column[is_used]), weights)
    if np.ptp(weights):
        u = np.einsum("i,ij,ik->ijk", weights, h, g).reshape(len(h), -1)
        statistic = u.sum(0) @ np.linalg.pinv(u.T @ u, 1e-12) @ u.sum(0)
    else:
        statistic = (len(h) - 1) * np.sum((h.T @ g) ** 2)
    return chi2.sf(statistic, h.shape[1] * g.shape[1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weighting", ["none", "some zero", "unequal"])
def test_each_kind_of_predictor_at_the_root(method, weighting):
    data = mixed_data(1)
    has_weight = np.arange(len(data)) % 7 > 0
    weights = {
        "none": np.ones(len(data)),
        "some zero": 3.0 * has_weight,
        "unequal": data.weight.to_numpy() * has_weight,
    }[weighting]
    data["constant"] = 1.0  # It keeps the rows that lack the predictor, and is no test.
    scores = scores_of(data, method, weights)
    for name in PREDICTORS:
        formula = f"{RESPONSES[method]} ~ {name} + constant"
        fit = ctree(formula, data, method=method, weights=weights, maxdepth=1)
        wanted = p_value_by_definition(scores, data[name], weights)
        assert fit.frame.p_value[1] == pytest.approx(wanted, rel=1e-8, abs=0)


@pytest.mark.parametrize("seed", range(5))
def test_weighted_levels_that_lack_some_classes(seed):
    data = mixed_data(seed, rows=25, missing=0)
    weights = data.weight.to_numpy()
    fit = ctree("grade ~ colour", data, weights=weights, maxdepth=1)
    wanted = p_value_by_definition(scores_of(data, "class", weights), data.colour, weights)
    assert fit.frame.p_value[1] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("method", ["anova", "class", "poisson"])
@pytest.mark.parametrize("weights", [None, "weight"])
def test_every_node_splits_its_most_significant_predictor(method, weights):
    data = mixed_data(2, rows=600)
    formula = f"{RESPONSES[method]} ~ {' + '.join(PREDICTORS)}"
    fit = ctree(formula, data, method=method, weights=weights, minsplit=80, minbucket=1)
    assert len(fit.frame) > 5
    for number, node in fit.frame.dropna(subset="p_value").iterrows():
        is_within = [bin(end).startswith(bin(number)) for end in fit.where]
        rows = data.loc[fit.where.index[is_within]]
        w = rows.weight.to_numpy() if weights else np.ones(len(rows))
        varying = [name for name in PREDICTORS if rows[name].nunique() > 1]
        scores = scores_of(rows, method, w)
        p = pd.Series({name: p_value_by_definition(scores, rows[name], w) for name in varying})
        adjusted = -np.expm1(len(p) * np.log1p(-p.min()))
        assert node.p_value == pytest.approx(adjusted, rel=1e-5, abs=0)
        assert node["var"] == (p.idxmin() if adjusted <= 0.05 else "<leaf>")


def test_scores_that_repeat_one_another_add_no_degrees_of_freedom():
    def mean(y, wt, parms):
        return {"label": y.mean(), "deviance": np.sum((y - y.mean()) ** 2)}

    def scores(y, wt, label, parms):
        return np.column_stack([y, 0.3 * y + 1, np.full(len(y), 0.1), y**2])

    data = mixed_data(3, missing=0)
    fit = ctree("value ~ colour", data, method=Method.from_scores(mean, scores))
    two = np.column_stack([data.value, data.value**2])
    wanted = p_value_by_definition(two, data.colour, np.ones(len(data)))
    assert fit.frame.p_value[1] == pytest.approx(wanted, rel=1e-8, abs=0)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
@pytest.mark.parametrize("weights", [None, "weight"])
def test_a_predictors_units_change_nothing(scale, shift, weights):
    data = mixed_data(4)
    wanted = ctree("value ~ steps", data, weights=weights).frame.p_value
    data["steps"] = data.steps * scale + shift
    found = ctree("value ~ steps", data, weights=weights).frame.p_value
    np.testing.assert_allclose(found, wanted, rtol=1e-8)


@pytest.mark.parametrize("statistic", [3.0, 1300.0, 1400.0, 5000.0, 1e7])
def test_the_log_of_a_tail_that_underflows(statistic):
    terms = np.arange(100)  # An even number of degrees gives a Poisson sum.
    even = logsumexp(terms * np.log(statistic / 2) - gammaln(terms + 1)) - statistic / 2
    one = np.log(2) + log_ndtr(-np.sqrt(statistic))
    found = log_upper_tail(np.full(2, statistic), np.array([1.0, 200.0]))
    np.testing.assert_allclose(found, [one, even], rtol=1e-10, atol=1e-12)


def test_the_stronger_of_two_predictors_wins_though_both_p_values_underflow():
    random = np.random.default_rng(0)
    y = random.normal(size=5000)
    noise = random.normal(size=(2, 5000))
    data = pd.DataFrame({"weaker": y + 0.3 * noise[0], "stronger": y + 0.2 * noise[1], "y": y})
    root = ctree("y ~ .", data, maxdepth=1).frame.loc[1]
    assert (root["var"], root.p_value) == ("stronger", 0)


def noise(seed, rows=400):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "number": random.normal(size=rows),
            "binary": random.integers(2, size=rows),
            "levels": pd.Categorical(random.integers(10, size=rows)),
            "gaps": np.where(random.random(rows) < 0.6, np.nan, random.normal(size=rows)),
            "y": random.integers(3, size=rows),
        }
    )


@pytest.mark.parametrize("method", ["anova", "class"])
@pytest.mark.parametrize("weights", [None, np.where(np.arange(400) < 100, 5, 1)], ids=["1", "5"])
def test_on_noise_one_tree_in_twenty_splits_and_no_predictor_is_favoured(method, weights):
    settings = {"method": method, "weights": weights, "alpha": 1, "maxdepth": 1}
    fits = [ctree("y ~ .", noise(seed), **settings) for seed in range(400)]
    assert 0.02 <= np.mean([fit.p_values[1] <= 0.05 for fit in fits]) <= 0.08
    shares = np.bincount([fit.tree.splits["var"][0] for fit in fits], minlength=4) / len(fits)
    np.testing.assert_allclose(shares, 0.25, atol=0.07)  # over three standard errors
