import math
import pickle
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, ctree, rpart
from rpartpy.methods.from_sums import SumsEvaluator

from ..support import assert_same_tree, formula_for, mixed_data, shape_of, wrapped
from .examples import SQUARES, assert_same_splits, mean, moments, residuals, squares

ANOVA = formula_for("anova")


@pytest.fixture
def data():
    return mixed_data(0, rows=300)


def guarded_squares(s, parms):
    return squares(s, parms) if s[0] > 1e-9 else np.inf


def slow_squares(s, parms):
    total = s[2]
    while total > 1e300:  # A loop of no fixed length cannot be traced.
        total /= 2
    return total - s[1] ** 2 / s[0]


def with_risk(risk, **options):
    return Method.from_sums(moments, mean, risk, **{"error": SQUARES.error, **options})


# Recognised as a sum of squares, scored in lanes, and scored a cut at a time.
EVERY_WAY = [SQUARES, with_risk(guarded_squares), with_risk(slow_squares)]
every_way = pytest.mark.parametrize("method", EVERY_WAY, ids=["squares", "lanes", "scalar"])


@every_way
@pytest.mark.parametrize("weights", [None, "weight", "weight * (fold > 0)"])
def test_least_squares_is_anova(data, method, weights):
    weights = weights and data.eval(weights)
    # Under a minbucket, trying every subset of levels can beat anova's order of their means.
    settings = {"weights": weights, "cp": 0.002, "minbucket": 1, "minsplit": 20}
    got, wanted = (rpart(ANOVA, data, method=each, **settings) for each in (method, anova))
    assert_same_splits(got, wanted)
    pd.testing.assert_series_equal(got.variable_importance, wanted.variable_importance)
    pd.testing.assert_series_equal(got.importance("breiman"), wanted.importance("breiman"))
    assert got.splits.improve.iloc[0] == pytest.approx(
        wanted.splits.improve.iloc[0] * got.frame.dev[1]
    )


@every_way
def test_a_factor_of_many_levels(method):
    random = np.random.default_rng(0)
    codes = random.integers(150, size=3000)
    data = {
        "x": pd.Categorical(codes),
        "y": random.normal(size=150)[codes] + random.normal(size=3000),
    }
    fits = (rpart("y ~ x", data, method=each, minbucket=1, xval=2) for each in (method, anova))
    assert_same_splits(*fits)


@every_way
@pytest.mark.parametrize("level", [0.1, -7.3, 1e9 + 0.1])
def test_a_constant_node_has_no_risk_and_no_split(method, level):
    x = np.arange(3000.0)
    data = {"x": x, "y": np.where(x < 1000, level, 3 * level)}
    fit = rpart("y ~ x", data, weights=1.1 + np.sin(x), method=method, cp=-1, xval=0)
    assert fit.frame.n.tolist() == [3000, *([1000, 2000] if level > 0 else [2000, 1000])]
    assert fit.frame.dev.tolist()[1:] == [0, 0]


@every_way
@pytest.mark.parametrize("shift", [0.3, 1e5 + 0.3])
def test_a_gain_of_mere_rounding_is_no_gain(method, shift):
    # Every value of a predictor has the same responses.
    x = np.repeat(np.arange(1500), 3)
    data = {"x": x, "f": pd.Categorical(x % 7), "y": np.tile([0.1, 0.7, 2.3], 1500) + shift}
    assert len(rpart("y ~ x + f", data, method=method, cp=-1, xval=0).frame) == 1


@every_way
def test_a_large_mean_costs_no_split(data, method):
    far = rpart(ANOVA, data.assign(value=data.value + 1e5), method=method, minbucket=1)
    assert shape_of(far) == shape_of(rpart(ANOVA, data, minbucket=1))


@pytest.mark.parametrize("weights", [None, "weight"])
def test_a_sum_of_squares_is_exact_however_large_the_mean(data, weights):
    far = data.assign(value=data.value + 1e9)
    fits = (rpart(ANOVA, far, weights=weights, method=each) for each in (SQUARES, anova))
    assert_same_splits(*fits, rtol=1e-6)


@pytest.mark.parametrize(
    ("label", "risk", "is_squares"),
    [
        (mean, lambda s, parms: parms["c"] * s[0] * (s[2] / s[0] - mean(s, parms) ** 2), True),
        (lambda s, parms: -mean(s, parms), squares, True),
        (mean, lambda s, parms: squares(s, parms) if s[0] > 0 else 0, True),
        (mean, lambda s, parms: 0 if s[0] == 0 or s[0] < 0 else squares(s, parms), True),
        (mean, lambda s, parms: squares(s, parms) if s[0] else 0, True),
        (mean, lambda s, parms: squares(s, parms) if s[1] > 0 else 0, False),
        (mean, lambda s, parms: squares(s, parms) + 1, False),
        (mean, lambda s, parms: squares(s, parms) + s[0] / 1e6, False),
        (mean, lambda s, parms: s[2] - s[1] ** 2 / (s[0] + 1), False),
        (mean, lambda s, parms: s[2] - 0.999999 * s[1] ** 2 / s[0], False),
        (mean, lambda s, parms: s[2] + s[1] ** 2 / s[0], False),
    ],
)
def test_recognising_a_sum_of_squares_changes_no_result(data, label, risk, is_squares):
    def disguised(s, parms):
        return risk(s, parms) if s[0] > 1e-9 else np.inf

    settings = {"parms": {"c": 3}, "weights": "weight", "minbucket": 1, "cp": -1, "maxdepth": 3}
    got, wanted = (
        rpart(ANOVA, data, method=Method.from_sums(moments, label, each), **settings)
        for each in (risk, disguised)
    )
    assert_same_tree(got, wanted, 1e-7)
    assert bool(got.training.bound.evaluator().squares) == is_squares


def test_a_risk_that_is_lost_in_rounding_is_announced(data):
    with pytest.warns(UserWarning, match="huge mean: subtract"):
        rpart(ANOVA, data.assign(value=data.value + 1e9), method=with_risk(guarded_squares))


def test_a_side_without_positive_values_sums_to_exactly_zero():
    def gain(left, right, parms):
        return 1 / left[0] if right[1] == 0 else 0 * np.sqrt(right[1])

    for seed in range(20):
        y = np.r_[np.random.default_rng(seed).gamma(0.2, 500, 299), 0.7, np.zeros(100)]
        method = with_risk(squares, goodness=gain)
        fit = rpart(
            "y ~ x", {"x": np.arange(400), "y": y}, method=method, cp=-1, maxdepth=1, xval=0
        )
        assert fit.splits["index"].iloc[0] == 299.5


def test_a_sum_of_zeros_is_zero_in_a_large_node_of_few_values():
    def strict_risk(s, parms):
        return np.nan if 0 < s[1] < 1e-3 else guarded_squares(s, parms)

    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(6, size=(20_000, 3)), columns=[*"abc"])
    data["y"] = (1 + random.gamma(2, 500, 20_000)) * (data.a < data.b) * (data.c > 0)
    data.loc[data.y.idxmax(), "y"] = 1e-30  # so that no bound follows from the least value
    got, wanted = (rpart("y ~ .", data, method=m, cp=1e-4) for m in (with_risk(strict_risk), anova))
    assert shape_of(got) == shape_of(wanted)


def gap(left, right, parms):
    return abs(mean(left, parms) - mean(right, parms))


@pytest.mark.parametrize("goodness", [None, gap])
def test_an_infinite_risk_rules_a_split_out(data, goodness):
    def at_least(s, parms):
        return np.inf if s[0] < parms["least"] else squares(s, parms)

    formula, free = "value ~ smooth + noise", with_risk(squares, goodness=goodness)
    for least in (20, 45):
        method, settings = (
            with_risk(at_least, goodness=goodness),
            {"cp": 0, "minsplit": 2, "xval": 0},
        )
        got = rpart(formula, data, method=method, parms={"least": least}, **settings)
        assert shape_of(got) == shape_of(
            rpart(formula, data, method=free, minbucket=least, **settings)
        )
    with pytest.raises(ValueError, match=r"risk, at node 1: .* inf from the sums \[297, .* root"):
        rpart(formula, data, method=method, parms={"least": 301})


@pytest.mark.parametrize("unit", [0.1, 0.3, 0.7, 1 / 3, 1 / 49])
def test_a_rule_that_is_met_only_to_within_rounding(data, unit):
    method = with_risk(lambda s, parms: squares(s, parms) if s[0] >= parms["least"] else np.inf)
    for rows in (3, 7, 10, 49):
        settings = {"parms": {"least": round(rows * unit, 14)}, "minsplit": 2, "cp": 0}
        fit = rpart(ANOVA, data, weights=np.full(300, unit), method=method, **settings)
        assert fit.frame.n.min() >= rows and fit.frame.dev.max() == fit.frame.dev[1]


@pytest.mark.parametrize("cp", [0, -1])
def test_a_rule_that_rows_with_missing_values_break(data, cp):
    method = with_risk(lambda s, parms: np.inf if 15 < s[0] < 25 else squares(s, parms))
    fit = rpart(ANOVA, data, method=method, cp=cp)
    assert len(fit.frame) > 10 and not fit.frame.n.between(16, 24).any()
    assert fit.frame.dev.max() == fit.frame.dev[1] and fit.cptable.abs().max().max() < 100
    assert method.eval(np.arange(20), np.ones(20), None) == {"label": 9.5, "deviance": np.inf}


def test_a_criterion_that_jumps_where_the_sides_are_alike(data):
    def rising(left, right, parms):
        is_rising = mean(left, parms) < mean(right, parms)
        return left[1] ** 2 / left[0] + right[1] ** 2 / right[0] if is_rising else -1.0

    data = data.dropna()
    fit = rpart("value ~ smooth", data, method=with_risk(squares, goodness=rising), maxdepth=1)
    assert shape_of(fit) == shape_of(rpart("value ~ smooth", data, maxdepth=1))


def test_the_lower_first_label_goes_left(data):
    def spread_and_mean(s, parms):
        return np.sqrt(squares(s, parms) / s[0]), mean(s, parms)

    method = Method.from_sums(moments, spread_and_mean, squares, names=["sd", "mean"])
    fit = rpart(ANOVA, data.dropna(), method=method, cp=0)
    lefts = fit.frame.index[fit.frame.index % 2 == 0]
    assert {"colour", "smooth"} <= set(fit.frame["var"])
    assert (fit.frame.sd[lefts].to_numpy() < fit.frame.sd[lefts + 1].to_numpy()).all()
    assert list(fit.predict(data)) == ["sd", "mean"]


def test_one_statistic_is_enough(data):
    halves = Method.from_sums(lambda y, wt: wt, lambda s: s[0], lambda s: s[0] ** 2)
    fit = rpart("value ~ x", data.assign(x=data.value.rank()), method=halves, maxdepth=2)
    assert fit.frame.yval.tolist() == [300, 150, 75, 75, 150, 75, 75]


def test_what_a_row_of_no_weight_holds_does_not_matter(data):
    def logarithms(y, wt, parms):
        return moments(np.where(y > 0, np.log(abs(y)), np.nan), wt, parms)

    data, method = data.dropna(), Method.from_sums(logarithms, mean, squares)
    fit = rpart(ANOVA, data, weights=1.0 * (data.value > 0), method=method, maxdepth=1)
    assert fit.frame.yval[1] == pytest.approx(np.log(data.value[data.value > 0]).mean())
    with pytest.raises(ValueError, match=r"stats: expected finite numbers; got the row \[1, nan"):
        rpart(ANOVA, data, method=method)


def indicators(y):
    codes = pd.Categorical(y).codes
    return np.eye(codes.max() + 1)[codes]


GINI = Method.from_sums(
    lambda y, wt, parms: indicators(y) * wt[:, None],
    lambda s, parms: s / s.sum(),
    lambda s, parms: s.sum() - s @ s / s.sum(),
    probabilities=True,
)


@pytest.mark.parametrize("response", ["grade", "fold"])
def test_probabilities_make_a_class_tree(data, response):
    data, formula = data.dropna(), f"{response} ~ smooth + colour"
    settings = {"weights": "weight", "cp": -1, "maxdepth": 2, "xval": 0}
    got, wanted = (rpart(formula, data, method=each, **settings) for each in (GINI, "class"))
    pd.testing.assert_frame_equal(got.predict(data), wanted.predict(data))
    assert got.predict(data, type="class").equals(wanted.predict(data, type="class"))
    for kind in ("usual", "pearson"):
        np.testing.assert_allclose(got.residuals(kind), wanted.residuals(kind))


def test_a_pure_class_node_has_no_risk():
    random = np.random.default_rng(0)
    x = random.random(4000)
    data = {"x": x, "y": pd.Categorical((20 * x).astype(int) % 3)}
    fit = rpart("y ~ x", data, weights=random.random(4000), method=GINI, cp=-1)
    assert (fit.frame.dev[fit.frame["var"] == "<leaf>"] == 0).sum() == 20


def test_the_parts_can_be_called():
    y, wt, x = np.array([1.0, 2, 6, 9]), np.array([1.0, 2, 1, 1]), np.array([0, 0, 1, 2])
    for method in EVERY_WAY:
        assert method.eval(y, wt, None) == pytest.approx({"label": 4, "deviance": 46})
        for continuous in (True, False):
            got, wanted = (each.split(y, wt, x, None, continuous) for each in (method, anova))
            np.testing.assert_allclose(got["goodness"].max(), 46 * wanted["goodness"].max())
            np.testing.assert_array_equal(got["direction"], wanted["direction"])
    label = GINI.eval(pd.Categorical([*"abbb"]), np.ones(4), None)["label"]
    assert label.tolist() == [0.25, 0.75]


def test_a_cut_that_may_not_be_made_needs_no_score(data):
    def variance_weighted(s, parms):
        return squares(s, parms) * s[0] / (s[0] - 1) * np.sqrt(s[0] - 5) / np.sqrt(s[0] - 5)

    method = with_risk(variance_weighted)
    plain = replace(method, split=wrapped(method).split)
    formula = "value ~ smooth + steps"
    assert_same_splits(*(rpart(formula, data, method=each) for each in (method, plain)))


@pytest.mark.parametrize("term", ["x", "factor(x > 9)"])
@pytest.mark.parametrize("log", [np.log, math.log])
def test_a_nan_shows_the_sums_that_caused_it(term, log):
    def entropy(s, parms):
        return -sum([each * log(each / s.sum()) for each in s])

    data = {"x": np.repeat([0, 10, 20], 10), "y": pd.Categorical([*"a" * 10, *"ab" * 10])}
    method = Method.from_sums(GINI.split.functions.stats, lambda s: s[0], entropy)
    with pytest.raises(ValueError, match=r"risk, at node 1 on .*x.* from the sums \[10, 0\]"):
        rpart(f"y ~ {term}", data, method=method)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"stats": None}, TypeError, "stats must be a function"),
        ({"stats": lambda y, wt, parms: [wt, y]}, ValueError, r"300 rows; got shape \(2, 300\)"),
        ({"label": lambda a, b, c: 0}, TypeError, r"label must take \(sums\) or \(sums, parms\)"),
        ({"label": lambda s, parms: None}, TypeError, "label must return a number or a vector"),
        ({"risk": lambda s, parms: s}, TypeError, "risk must return one number; got 3"),
        ({"risk": lambda s, parms: -squares(s, parms)}, ValueError, "not negative; got -.* sums"),
        (
            {"risk": lambda s, parms: np.log(-s[0])},
            ValueError,
            r"node 1: .* NaN from the sums \[300",
        ),
        ({"goodness": lambda left, right: np.log(-left[0])}, ValueError, r"goodness, .*\] and \["),
        ({"names": ["a", "b"]}, ValueError, "names: expected one for each of a label's 1"),
        ({"probabilities": True}, ValueError, "a probability for each of the classes"),
        ({"init": lambda y, *_: {"y": y, "nmes": []}}, ValueError, "Did you mean 'names'"),
    ],
)
def test_mistakes_are_explained(data, changes, error, message):
    parts = {"stats": moments, "label": mean, "risk": squares, **changes}
    with pytest.raises(error, match=message):
        rpart(ANOVA, data, method=Method.from_sums(**parts))


def test_an_offset_is_never_ignored(data):
    formula = "value ~ smooth + offset(time)"
    with pytest.raises(ValueError, match="an offset needs an init"):
        rpart(formula, data, method=SQUARES)
    method = with_risk(squares, init=anova.init)
    assert shape_of(rpart(formula, data, method=method)) == shape_of(rpart(formula, data))


def test_a_built_in_init_passes_on_the_parms_that_the_other_parts_read(data):
    method = with_risk(lambda s, parms: parms["scale"] * squares(s, parms), init=anova.init)
    fit = rpart(ANOVA, data, method=method, parms={"scale": 3})
    assert fit.frame.dev[1] == pytest.approx(3 * rpart(ANOVA, data).frame.dev[1])
    with pytest.raises(ValueError, match="got 'scael'"):
        rpart(ANOVA, data, method=method, parms={"scale": 3, "scael": 3})


def test_refit_gives_each_fold_its_own_parms(data):
    def shrunk(s, parms):
        return (s[1] + 500 * parms["mean"]) / (s[0] + 500)

    method = Method.from_sums(moments, shrunk, squares, error=SQUARES.error)
    method = replace(method, refit=lambda y, wt, parms: {"mean": y.mean()})
    settings = {"parms": {"mean": 50}, "xval": data.fold + 1, "cp": 1}
    got, wanted = (
        rpart(ANOVA, data, method=method, **settings),
        rpart(ANOVA, data, xval=data.fold + 1),
    )
    assert got.cptable.xerror.iloc[0] == pytest.approx(wanted.cptable.xerror.iloc[0])


def test_growth_uses_threads_and_they_change_nothing(monkeypatch):
    data, threads, call = mixed_data(0, rows=20_000), set(), SumsEvaluator.__call__

    def watched(*arguments):
        threads.add(threading.current_thread())
        return call(*arguments)

    method = with_risk(guarded_squares)
    alone = rpart(ANOVA, data, method=method, n_jobs=1)
    monkeypatch.setattr(SumsEvaluator, "__call__", watched)
    assert rpart(ANOVA, data, method=method, n_jobs=3).cptable.equals(alone.cptable)
    assert len(threads - {threading.current_thread()}) > 1


def test_a_pickled_fit_keeps_its_method(data):
    method = with_risk(lambda s, parms: parms["scale"] * squares(s, parms), init=anova.init)
    fit = rpart(ANOVA, data, method=method, parms={"scale": 2})
    again = rpart(ANOVA, data, method=pickle.loads(pickle.dumps(method)), parms={"scale": 2})
    assert str(again) == str(fit)


def test_least_squares_in_ctree_finds_the_best_subset_that_minbucket_allows():
    # No cut in the order of the levels' means leaves 10 rows on each side.
    levels = np.repeat(["low", "middle", "high"], [6, 30, 6])
    values = np.repeat([-1.0, 0.0, 10.0], [6, 30, 6])
    data = pd.DataFrame({"level": levels, "y": values})
    fit = ctree("y ~ level", data, method=replace(SQUARES, scores=residuals), minbucket=10)
    assert sorted(fit.frame.n) == [12, 30, 42]
