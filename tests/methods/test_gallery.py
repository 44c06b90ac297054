"""The methods of the manual's gallery, each against an answer worked out in another way."""

import contextlib
import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import log_loss, mean_pinball_loss, mean_tweedie_deviance
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeRegressor

import rpartpy
from rpartpy import rpart
from rpartpy._jit.tracing import machine_code
from rpartpy.sklearn import RpartRegressor

from .examples import gallery


@pytest.fixture(scope="module")
def page():
    return gallery()


# method: (formula, data, parms)
CASES = {
    "causal": ("cbind(outcome, treated) ~ age + weight", "trial", {"least": 25}),
    "sepals": ("cbind(Sepal.Length, Sepal.Width) ~ Petal.Length + Species", "iris", None),
    "quantile": ("Ozone ~ Temp + Wind + Solar.R", "air", {"q": 0.9}),
    "tweedie": ("cbind(years, amount) ~ age + region", "policies", {"power": 1.7}),
    "normal": ("size ~ speed + hour + machine", "parts", {"prior": 2}),
    "logistic": ("low ~ age + smoke + ptl + race + offset(known)", "lowbwt", None),
    "logrank": ("Surv(pgtime, pgstat) ~ age + g2 + grade + ploidy", "stagec", None),
}


@pytest.mark.parametrize("name", CASES)
def test_each_method_gets_what_a_built_in_has(page, name, tmp_path):
    formula, data, parms = CASES[name]
    assert_gets_everything(getattr(page, name), formula, getattr(page, data), parms, tmp_path)


def assert_gets_everything(method, formula, data, parms, tmp_path):
    assert rpartpy.check_method(method, formula, data, parms=parms)
    fit = rpart(formula, data, method=method, parms=parms)
    predictions, xerror = fit.predict(data), fit.cptable.xerror
    assert len(fit.frame) > 1 and np.isfinite(xerror).all() and 0.95 < xerror.iloc[0] < 1.15
    assert len(fit.plot().texts) >= (fit.frame["var"] == "<leaf>").sum()

    fit.save(tmp_path / "tree.json")
    for copy in (rpartpy.load(tmp_path / "tree.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.predict(data).equals(predictions) and str(copy) == str(fit)

    bag = rpartpy.bagging(formula, data, 5, method=method, parms=parms, random_state=0)
    means = np.mean([tree.predict(data) for tree in bag], axis=0)
    np.testing.assert_allclose(bag.predict(data), means)

    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        data.to_sql("rows", database)
        sql = fit.to_sql(type="node")
        nodes = [node for (node,) in database.execute(f"SELECT {sql} FROM rows")]
    assert nodes == fit.predict(data, type="node").tolist()


def best_cut(x, gain, least=7):
    """By brute force. `gain` is given which rows go one way."""
    values = np.unique(x)
    cuts = [c for c in (values[1:] + values[:-1]) / 2 if least <= (x < c).sum() <= len(x) - least]
    return max(cuts, key=lambda cut: gain((x < cut).to_numpy()))


def root_cut(fit):
    return fit.splits["index"].iloc[0]


def by_leaf(fit, data):
    return data.groupby(fit.predict(data, type="node"))


def between_squares(scores):
    scores = np.asarray(scores, float) - np.mean(scores)
    return lambda low: scores[low].sum() ** 2 / (low.sum() * (~low).sum())


def test_causal_leaves_are_honest_differences_of_means(page):
    first, second = page.trial[:2000], page.trial[2000:]
    fit = rpart(CASES["causal"][0], first, method=page.causal, parms={"least": 40}, cp=0.0005)
    honest = fit.reestimate(second)
    assert root_cut(fit) == 50.5 and len(fit.frame) > 5
    assert by_leaf(fit, first).treated.value_counts().min() >= 40
    for tree, rows in ((fit, first), (honest, second)):
        for node, leaf in by_leaf(tree, rows):
            if leaf.treated.value_counts().min() >= 40:
                means = leaf.groupby("treated").outcome.mean()
                assert tree.frame.effect[node] == pytest.approx(means[1] - means[0])
    truth = 2 * (second.age > 50)
    errors = [((tree.predict(second) - truth) ** 2).mean() for tree in (honest, fit)]
    assert errors[0] < errors[1]


def test_the_multivariate_tree_is_scikit_learns(page):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.random((500, 3)).astype(np.float32), columns=["a", "b", "c"])
    y = pd.DataFrame(np.sin(4 * x.to_numpy()) + random.normal(0, 0.3, x.shape), columns=[*"uvw"])
    weights, method = random.uniform(0.5, 2, 500), page.multivariate([*"uvw"])
    settings = {"cp": 0, "minsplit": 10, "minbucket": 5, "maxdepth": 6}
    fit = rpart("cbind(u, v, w) ~ .", x.join(y), weights=weights, method=method, **settings)
    theirs = DecisionTreeRegressor(min_samples_leaf=5, max_depth=6).fit(x, y, weights)
    assert list(fit.predict(x)) == [*"uvw"] and len(fit.frame) == theirs.tree_.node_count
    np.testing.assert_allclose(fit.predict(x), theirs.predict(x))


def test_the_quantile_tree_holds_quantiles(page):
    air = page.air.dropna()
    fit = rpart("Ozone ~ Temp", air, method=page.quantile, parms={"q": 0.75})
    above = air.Ozone > np.quantile(air.Ozone, 0.75, method="inverted_cdf")
    assert root_cut(fit) == best_cut(air.Temp, between_squares(above))
    for node, leaf in by_leaf(fit, air):
        label = np.quantile(leaf.Ozone, 0.75, method="inverted_cdf")
        loss = mean_pinball_loss(leaf.Ozone, [label] * len(leaf), alpha=0.75) * len(leaf)
        assert fit.frame.loc[node, ["yval", "dev"]].tolist() == pytest.approx([label, loss])


@pytest.mark.parametrize("power", [1.2, 1.9])
def test_the_tweedie_tree_has_scikit_learns_deviance(page, power):
    policies = page.policies[:1500]
    overall = policies.amount.sum() / policies.years.sum()

    def label_and_deviance(rows):
        rate = (rows.amount.sum() + 20 * overall) / (rows.years.sum() + 20)
        observed, weights = rows.amount / rows.years, rows.years
        mean = mean_tweedie_deviance(
            observed, [rate] * len(rows), sample_weight=weights, power=power
        )
        return rate, mean * weights.sum()

    def gain(low):
        return -label_and_deviance(policies[low])[1] - label_and_deviance(policies[~low])[1]

    settings = {"method": page.tweedie, "parms": {"power": power}, "cp": 0}
    fit = rpart("cbind(years, amount) ~ age", policies, **settings)
    assert (policies.amount == 0).mean() > 0.85 and by_leaf(fit, policies).amount.sum().min() == 0
    assert root_cut(fit) == best_cut(policies.age, gain) and np.isfinite(fit.cptable.xerror).all()
    for node, leaf in by_leaf(fit, policies):
        got = fit.frame.loc[node, ["premium", "dev"]].tolist()
        assert got == pytest.approx(label_and_deviance(leaf))


def test_the_distributional_tree_maximises_its_likelihood(page):
    parts = page.parts

    def label_and_risk(y):
        sd = np.sqrt((len(y) * y.var(ddof=0) + parts["size"].var(ddof=0)) / (len(y) + 1))
        return y.mean(), sd, -2 * norm.logpdf(y, y.mean(), sd).sum() - len(y) * np.log(2 * np.pi)

    def gain(low):
        return -label_and_risk(parts["size"][low])[2] - label_and_risk(parts["size"][~low])[2]

    for predictor in ("speed", "hour"):
        fit = rpart(f"size ~ {predictor}", parts, method=page.normal, cp=0)
        assert root_cut(fit) == best_cut(parts[predictor], gain)
        for node, leaf in by_leaf(fit, parts):
            got = fit.frame.loc[node, ["mean", "sd", "dev"]].tolist()
            assert got == pytest.approx(label_and_risk(leaf["size"]))


def test_the_search_over_the_prior_scores_each_and_compiles_nothing(page):
    x, y = page.parts.drop(columns="size"), page.parts["size"]
    before = machine_code._compile.cache_info().misses
    scores = [
        cross_val_score(RpartRegressor(page.normal, parms={"prior": prior}), x, y).mean()
        for prior in (0.1, 1, 10, 100, 3.3)
    ]
    assert page.search.cv_results_["mean_test_score"] == pytest.approx(scores[:4])
    assert len(set(scores)) > 1 and machine_code._compile.cache_info().misses == before


def test_the_logistic_tree_maximises_its_likelihood(page):
    def deviance(rows, shift):
        return 2 * log_loss(rows.low, expit(rows.known + shift), normalize=False, labels=[0, 1])

    def shift_for(rows):
        return minimize_scalar(lambda shift: deviance(rows, shift) + shift**2, (-1, 1)).x

    lowbwt = page.lowbwt
    fit = rpart("low ~ age + offset(known)", lowbwt, method=page.logistic, cp=0.005)
    residuals = lowbwt.low - expit(lowbwt.known + shift_for(lowbwt))
    assert root_cut(fit) == best_cut(lowbwt.age, between_squares(residuals))
    for node, leaf in by_leaf(fit, lowbwt):
        shift = shift_for(leaf)
        got = fit.frame.loc[node, ["yval", "dev"]].tolist()
        assert got == pytest.approx([shift, deviance(leaf, shift)], abs=1e-5)


def test_the_logrank_tree_maximises_observed_less_expected(page):
    stagec = page.stagec.dropna(subset="g2")
    time, event = stagec.pgtime.to_numpy(), stagec.pgstat.to_numpy()

    def statistic(low):
        expected = sum(low[time >= each].mean() for each in time[event == 1])
        return (event[low].sum() - expected) ** 2 / (low.sum() * (~low).sum())

    fit = rpart("Surv(pgtime, pgstat) ~ g2", stagec, method=page.logrank)
    assert root_cut(fit) == pytest.approx(best_cut(stagec.g2, statistic))
    assert fit.frame.dev[1] == rpart("Surv(pgtime, pgstat) ~ g2", stagec).frame.dev[1]
