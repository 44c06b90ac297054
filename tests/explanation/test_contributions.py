import json
import lzma
import pickle
from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.tree import DecisionTreeRegressor

from rpartpy import Method, anova, bagging, contributions, forest, load, rpart
from rpartpy.engine.tree import LEFT, NONE, STAY
from rpartpy.sklearn import RpartRegressor

from ..support import METHODS, PREDICTORS, ROOT, formula_for, mixed_data, wrapped

FROZEN = ROOT / "tests" / "storage" / "frozen"
DATA = mixed_data(0, rows=300, missing=0.15)
NEW = mixed_data(1, rows=21, missing=0.3)
BOTH_MEANS = Method.from_sums(
    lambda y, wt, parms: wt[:, None] * np.column_stack([np.ones(len(y)), y, (y**2).sum(axis=1)]),
    lambda s, parms: s[1:3] / s[0],
    lambda s, parms: s[3] - (s[1:3] ** 2).sum() / s[0],
    names=["first", "second"],
)


def side_taken(tree, node, row):
    surrogates = range(node["first_surrogate"], node["first_surrogate"] + node["nrouting"])
    for index in [node["first_split"], *surrogates]:
        split = tree.splits[index]
        value = row[split["var"]]
        if split["level_count"]:
            for side, codes in enumerate(tree.sides(index)):
                if value in codes:
                    return side
        elif not np.isnan(value):
            return split["low_side"] if value < split["cut"] else 1 - split["low_side"]
    return node["fallback"]


def expected(tree, values, row, known, index=0):
    """The prediction when only some predictors are known. `known` is (coalitions, predictors)."""
    node = tree.nodes[index]
    own = np.full(len(known), values[index])
    if node["left"] == NONE:
        return own
    children = [node["left"], node["right"]]
    below = [expected(tree, values, row, known, child) for child in children]
    side = side_taken(tree, node, row)
    shares = tree.nodes["weight"][children] / (node["weight"] or 1)
    if_unknown = shares @ below + (1 - shares.sum()) * own
    if_known = own if side == STAY else below[0 if side == LEFT else 1]
    return np.where(known[:, tree.splits["var"][node["first_split"]]], if_known, if_unknown)


def by_definition(fit, values, newdata):
    """Shapley's sum over every coalition, and last the value of the empty one."""
    columns = [newdata[name] for name in PREDICTORS]
    codes = [
        each.cat.codes.replace(-1, np.nan) if each.dtype == "category" else each for each in columns
    ]
    n = len(PREDICTORS)
    known = np.array(list(product([False, True], repeat=n)))
    results = []
    for row in np.array(codes, float).T:
        worth = expected(fit.tree, values, row, known)
        shapley = []
        for var in range(n):
            gains = worth[known[:, var]] - worth[~known[:, var]]
            sizes = known[~known[:, var]].sum(axis=1)
            shapley.append(sum(gains / [n * comb(n - 1, size) for size in sizes]))
        results.append([*shapley, worth[0]])
    return np.array(results)


def assert_close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-11)


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
@pytest.mark.parametrize("method", METHODS)
def test_a_tree_meets_the_definition(method, usesurrogate):
    settings = {"cp": 0, "minbucket": 4, "xval": 0, "usesurrogate": usesurrogate}
    fit = rpart(formula_for(method), DATA, method=method, weights="weight", **settings)
    level = None if fit.ylevels is None else "good"
    values = fit.frame["yval" if level is None else "prob_good"].to_numpy()
    found = fit.contributions(NEW, level=level)
    assert len(fit.frame) > 15
    assert_close(found, by_definition(fit, values, NEW))
    predicted = fit.predict(NEW) if level is None else fit.predict(NEW, "prob")[level]
    assert_close(found.sum(axis=1), predicted)


def test_the_baseline_is_the_mean_prediction_even_where_rows_stay():
    fit = rpart(formula_for("anova"), DATA, weights="weight", usesurrogate=0, cp=0.001)
    assert (fit.frame.loc[fit.where, "var"] != "<leaf>").any()
    mean = np.average(fit.predict(), weights=DATA["weight"][fit.where.index])
    assert_close(fit.contributions(NEW)["(baseline)"], mean)


def test_nodes_of_no_weight():
    fit = rpart(formula_for("anova"), DATA, cp=0, minbucket=3).reestimate(mixed_data(2, rows=12))
    assert (fit.frame.query("var != '<leaf>'")["wt"] == 0).any()
    found = fit.contributions(NEW)
    assert_close(found, by_definition(fit, fit.frame["yval"].to_numpy(), NEW))
    assert_close(found.sum(axis=1), fit.predict(NEW))


def test_a_forest_is_the_mean_of_its_shrunk_trees_and_its_corrections():
    data = DATA.assign(value=3 * DATA["smooth"].fillna(0))
    bag = forest(formula_for("anova"), data, ntree=8, shrinkage=5, mtry=2)
    assert len(bag.correction_trees)
    fits = [*bag, *bag.correction_fits()]
    wanted = sum(by_definition(fit, fit.tree.labels[:, 0], NEW[:5]) for fit in fits) / len(bag)
    assert_close(bag.contributions(NEW[:5]), wanted)


@pytest.mark.parametrize("grow", [forest, bagging])
@pytest.mark.parametrize("method", METHODS)
def test_a_bag_adds_up(method, grow):
    bag = grow(formula_for(method), DATA, 30, method=method)
    rows = mixed_data(3, rows=150, missing=0.2)
    if bag.description.ylevels is None:
        assert_close(bag.contributions(rows).sum(axis=1), bag.predict(rows, "vector"))
    else:
        found = bag.contributions(rows, level="fair")
        assert_close(found.sum(axis=1), bag.predict(rows, "prob")["fair"])


def test_depths_over_a_hundred():
    random = np.random.default_rng(0)
    codes = np.arange(2000) % 200
    data = pd.get_dummies(codes, prefix="x", dtype=float).assign(y=random.normal(size=200)[codes])
    bag = forest("y ~ .", data, ntree=4)
    assert max(tree.depths().max() for tree in bag.trees) > 100
    rows = pd.concat(
        [data[:40], pd.DataFrame(random.integers(2, size=(9, 201)), None, data.columns)]
    )
    assert_close(bag.contributions(rows).sum(axis=1), bag.predict(rows))


def test_each_value_is_exact_on_a_path_of_many_predictors():
    # Only a row with all 30 has a response, so by symmetry each gets a like part of the change.
    n = 30
    data = pd.DataFrame(1 - np.eye(n + 1, n)).add_prefix("x").assign(y=np.arange(n + 1) // n)
    weights = 2.0 ** -np.minimum(np.arange(1, n + 2), n)  # Each split halves the weight.
    fit = rpart(
        "y ~ .",
        data,
        weights=weights,
        cp=-1,
        minsplit=2,
        minbucket=1,
        xval=0,
        cost=2.0 ** np.arange(n),
    )
    assert fit.tree.depths().max() == n
    found = fit.contributions(data[-1:]).to_numpy()[0]
    assert_close(found, [*[(1 - 2.0**-n) / n] * n, 2.0**-n])


def test_shap_agrees_where_the_tree_is_the_same():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.integers(1000, size=(2000, 6)).astype(float)).add_prefix("x")
    y = x["x0"] * x["x1"] / 1e6 + np.sin(x["x2"] / 200) + random.normal(size=2000)
    ours = rpart("y ~ .", x.assign(y=y), cp=0, minbucket=20, minsplit=40, xval=0)
    theirs = DecisionTreeRegressor(min_samples_leaf=20).fit(x, y)
    assert_close(ours.predict(x), theirs.predict(x))
    rows = x[:100] + 0.25  # No cut is here, so it does not matter which side takes a tie.
    explained = shap.TreeExplainer(theirs)(rows)
    assert_close(
        ours.contributions(rows), np.column_stack([explained.values, explained.base_values])
    )


def test_neither_threads_nor_other_rows_change_a_digit():
    bag = forest(formula_for("anova"), DATA)
    alone = bag.contributions(DATA, n_jobs=1)
    assert alone.equals(bag.contributions(DATA, n_jobs=3))
    assert alone[70:73].equals(bag.contributions(DATA[70:73]))


def test_the_table():
    fit = rpart("value ~ colour + I(2 * smooth) + noise", DATA, maxdepth=2)
    rows = NEW.set_axis(list("abcdefghijklmnopqrstu"))
    found = contributions(fit, rows)
    assert list(found) == ["colour", "I(2 * smooth)", "noise", "(baseline)"]
    assert found.index.equals(rows.index)
    assert not found["noise"].any()
    assert fit.contributions(rows[:0]).shape == (0, 4)


def test_a_lone_root():
    fit = rpart(formula_for("anova"), DATA, cp=1)
    assert_close(fit.contributions(NEW[:1]), [[0, 0, 0, 0, 0, fit.frame["yval"].iloc[0]]])


def test_an_estimator_stands_for_its_model():
    estimator = RpartRegressor().fit(DATA[PREDICTORS], DATA["value"])
    assert_close(contributions(estimator, NEW).sum(axis=1), estimator.predict(NEW[PREDICTORS]))


def test_of_two_classes_the_second_is_explained():
    fit = rpart("I(value > 0) ~ smooth + colour", DATA, method="class")
    assert_close(fit.contributions(NEW).sum(axis=1), fit.predict(NEW)[True])
    assert_close(fit.contributions(NEW, level=False)["smooth"], -fit.contributions(NEW)["smooth"])


@pytest.mark.parametrize("grow", [rpart, forest])
def test_a_users_label_of_several_values(grow):
    model = grow("cbind(value, time) ~ smooth + colour", DATA, method=BOTH_MEANS)
    found = model.contributions(NEW, label="second")
    assert_close(found.sum(axis=1), model.predict(NEW)["second"])
    with pytest.raises(ValueError, match=r"label must be one of \['first', 'second'\]; got None"):
        model.contributions(NEW)


def test_a_value_that_is_not_finite_is_refused():
    log_share = Method.from_sums(
        lambda y, wt, parms: np.column_stack([wt, wt * y]),
        lambda s, parms: np.log(s[1] / s[0]),
        lambda s, parms: s[1] * (1 - s[1] / s[0]),
    )
    fit = rpart("I(1 * (noise > 0.5)) ~ noise", DATA, method=log_share, xval=0)
    with pytest.raises(ValueError, match="some node's value is not finite"):
        fit.contributions(NEW)


def test_a_users_plain_functions():
    own = rpart(formula_for("anova"), DATA, method=wrapped(anova), xval=0)
    assert_close(own.contributions(NEW), rpart(formula_for("anova"), DATA).contributions(NEW))


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("class", {}, r"level must be one of \['low', 'fair', 'good', 'high'\]; got None"),
        ("class", {"level": "best"}, "level must be one of .* got 'best'"),
        ("class", {"level": ["low"]}, "level must be one of"),
        ("class", {"level": "low", "label": "yval"}, "got both"),
        ("ordinal", {"label": "yval"}, "cannot add up to label='yval'"),
        ("anova", {"level": 1}, "gives no classes"),
        ("poisson", {"label": "rate"}, r"label must be one of \['yval', 'events'\]"),
    ],
)
def test_an_output_that_cannot_be_explained(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        forest(formula_for(method), DATA, 3, method=method).contributions(NEW, **arguments)


def test_a_surrogates_column_is_needed_only_if_it_might_be_consulted():
    fit = rpart("value ~ smooth + steps", DATA, maxdepth=1)
    assert fit.contributions({"smooth": 1}).equals(fit.contributions({"smooth": 1, "steps": -9}))

    # The second row goes left, but its contributions depend on the split to the right.
    a = np.repeat([0.0, 1, 1], 20)
    b = np.repeat([0.0, 0, 1], 20)
    data = pd.DataFrame({"a": a, "b": b, "copy": b, "y": 9 * a + b})
    fit = rpart("y ~ a + b + copy", data, xval=0, cp=0)
    rows = pd.DataFrame({"a": [1, 0], "b": [1, np.nan]})
    assert fit.predict(rows).tolist() == [10, 0]
    with pytest.raises(ValueError, match="copy"):
        fit.contributions(rows)


def frozen_models(folder):
    yield load(FROZEN / "bag.json")
    for name in ("format_2", "format_3"):
        for recorded in json.loads(
            lzma.decompress((FROZEN / f"{name}.json.xz").read_bytes())
        ).values():
            (folder / "model.json").write_text(recorded["file"])
            yield load(folder / "model.json")


def test_models_of_earlier_formats(tmp_path):
    rows = json.loads((FROZEN / "expected.json").read_text())["rows"]
    for model in frozen_models(tmp_path):
        wanted = model.predict(rows, "matrix")
        label = wanted.columns[0 if model.description.ylevels is None else -2]
        assert_close(model.contributions(rows, label=label).sum(axis=1), wanted[label])


def test_a_restored_forest_needs_no_data():
    bag = forest(formula_for("anova"), DATA, 10)
    assert pickle.loads(pickle.dumps(bag)).contributions(NEW).equals(bag.contributions(NEW))
