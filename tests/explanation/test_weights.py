"""`forest_weights`, and the quantiles under them."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import Method, anova, bagging, forest, predict, rpart

from ..support import METHODS, formula_for, mixed_data

DATA = mixed_data(0, rows=300, missing=0.1)
NEW = mixed_data(1, rows=25, missing=0.3)
FORMULA = formula_for("anova")
PROBS = [0.9, 0, 0.05, 0.5, 1]


def restored(model):
    return pickle.loads(pickle.dumps(model))


def passes_through(ends, nodes):
    """(nodes, ends): whether a row that ends in one node has been in the other, by R's numbers."""
    ends = np.asarray(ends, np.int64)
    nodes = np.asarray(nodes, np.int64)[:, None]
    return np.any([ends >> shift == nodes for shift in range(31)], axis=0)


def weights_by_definition(new_ends, training_ends, row_weights):
    """Both tables of ends are (rows, trees). A tree counts for a new row unless its end is NaN."""
    total = 0
    for tree in new_ends:
        shared = passes_through(training_ends[tree], new_ends[tree].fillna(1)) * row_weights
        counts = new_ends[[tree]].notna().to_numpy()
        total = total + counts * shared / shared.sum(axis=1, keepdims=True)
    return total


def scaled(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def quantiles_by_definition(weights, y):
    order = np.argsort(y)
    results = []
    for row in weights[:, order]:
        reached = row[row > 0].cumsum() / row.sum()
        results.append(
            np.asarray(y)[order][row > 0][np.searchsorted(reached, np.array(PROBS) - 1e-12)]
        )
    return np.array(results)


@pytest.mark.parametrize("usesurrogate", [0, 2])
@pytest.mark.parametrize("grow", [forest, bagging])
@pytest.mark.parametrize("method", METHODS)
def test_weights_meet_their_definition(method, grow, usesurrogate):
    weights = DATA["weight"].mask(DATA.index % 7 == 0, 0).to_numpy()
    bag = grow(
        formula_for(method), DATA, 8, method=method, weights=weights, usesurrogate=usesurrogate
    )
    wanted = weights_by_definition(bag.predict(NEW, "node"), bag.predict(DATA, "node"), weights)
    found = bag.forest_weights(NEW)
    np.testing.assert_allclose(found.toarray(), wanted / len(bag), atol=1e-14)
    assert found.has_canonical_format
    assert found.data.all()


@pytest.mark.parametrize("groups", [None, np.arange(300) // 3])
def test_out_of_bag_a_row_gives_no_weight_to_its_own_group(groups):
    bag = forest(FORMULA, DATA, 60, groups=groups)
    wanted = weights_by_definition(bag.oob_predict("node"), bag.predict(DATA, "node"), 1.0)
    units = np.arange(300) if groups is None else groups
    wanted = scaled(wanted * (units[:, None] != units))
    np.testing.assert_allclose(bag.forest_weights().toarray(), wanted, atol=1e-14)
    found = bag.oob_predict("quantile", probs=PROBS)
    np.testing.assert_array_equal(found, quantiles_by_definition(wanted, DATA["value"]))


def test_rows_that_the_fit_left_out_keep_their_places():
    data = DATA.assign(value=DATA["value"].mask(DATA.index < 10)).set_axis(DATA.index[::-1])
    bag = forest(FORMULA, data, 3, subset="fold != 0")
    is_unused = (data["value"].isna() | (data["fold"] == 0)).to_numpy()
    weights = bag.forest_weights(NEW)
    assert weights.shape == (25, 300)
    assert not weights.toarray()[:, is_unused].any()
    assert np.isfinite(weights @ data["value"]).all()

    has_prediction = bag.oob_predict().notna()
    assert (~has_prediction & ~is_unused).any()  # Every tree drew these.
    np.testing.assert_allclose(bag.forest_weights().sum(axis=1), has_prediction)
    assert bag.oob_predict("quantile")[0.5].notna().equals(has_prediction.rename(0.5))


@pytest.mark.parametrize("response", ["value", "count"])
def test_a_forests_quantiles_are_those_under_its_weights(response):
    bag = forest(f"{response} ~ smooth + colour + size", DATA, weights="weight")
    rows = mixed_data(2, rows=3000)  # Their weights come in several pieces.
    found = predict(bag, rows, "quantile", probs=PROBS, n_jobs=2)
    assert found.columns.tolist() == PROBS
    wanted = quantiles_by_definition(bag.forest_weights(rows).toarray(), DATA[response])
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("usesurrogate", [0, 2])
def test_a_trees_quantiles_are_those_of_its_node(usesurrogate):
    fit = rpart(FORMULA, DATA, usesurrogate=usesurrogate)
    shared = passes_through(fit.predict(DATA, "node"), fit.predict(NEW, "node"))
    wanted = [np.quantile(DATA["value"][each], PROBS, method="inverted_cdf") for each in shared]
    np.testing.assert_array_equal(fit.predict(NEW, "quantile", probs=PROBS), wanted)
    assert fit.predict(type="quantile").equals(fit.predict(DATA, "quantile"))


def test_a_lone_root_and_rounding():
    fit = rpart("y ~ x", {"y": np.arange(1.0, 101), "x": np.zeros(100)})
    found = fit.predict({"x": 0}, "quantile", probs=np.arange(1, 101) / 100)
    assert found.to_numpy().tolist() == [list(range(1, 101))]


def test_an_empty_leaf_takes_after_its_parent():
    data = pd.DataFrame({"x": np.arange(60.0), "y": np.arange(60) // 20 * 1.0})
    few = data[:3].assign(y=[5.0, 6, 7])
    fit = rpart("y ~ x", data).reestimate(few)
    assert fit.predict({"x": 59}, "quantile", data=few).to_numpy().tolist() == [[5, 6, 7]]


@pytest.mark.parametrize("grow", [rpart, forest])
def test_quantiles_are_of_the_response_whatever_init_makes_of_it(grow):
    def init(y, offset, parms, wt):
        return anova.init(np.log(y), offset, parms, wt)

    on_logs = grow("time ~ smooth + colour", DATA, method=Method(init, anova.eval, anova.split))
    assert np.isin(on_logs.predict(NEW, "quantile"), DATA["time"]).all()


@pytest.mark.parametrize("grow", [rpart, forest])
def test_no_rows(grow):
    assert grow(FORMULA, DATA).predict(NEW[:0], "quantile", probs=0.5).shape == (0, 1)
    assert forest(FORMULA, DATA, 2).forest_weights(NEW[:0]).shape == (0, 300)


@pytest.mark.parametrize("grow", [rpart, forest])
def test_a_restored_model_asks_for_its_data(grow):
    least_fold = 1
    model = grow(FORMULA, DATA, weights="weight", subset="fold >= least_fold")
    wanted = model.predict(NEW, "quantile")
    again = restored(model)
    with pytest.raises(ValueError, match="pass data="):
        again.predict(NEW, "quantile")
    with pytest.raises(ValueError, match="also had subset="):
        again.predict(NEW, "quantile", data=DATA)
    assert again.predict(NEW, "quantile", data=DATA[::-1], subset="fold >= least_fold").equals(
        wanted
    )
    assert predict(again, NEW, "quantile", data=DATA, subset="fold >= least_fold").equals(wanted)
    with pytest.raises(ValueError, match="data must be that of the fit"):
        other = DATA.assign(value=DATA["value"] + 1)
        again.predict(NEW, "quantile", data=other, subset=DATA["fold"] >= least_fold)


def test_a_restored_bags_weights():
    bag = forest(FORMULA, DATA, 10)
    again = restored(restored(bag))
    assert (again.forest_weights(NEW, data=DATA) != bag.forest_weights(NEW)).nnz == 0
    with pytest.raises(ValueError, match="other values of the response"):
        again.forest_weights(NEW, data=DATA.assign(value=-DATA["value"]))
    with pytest.raises(ValueError, match="ask for them before saving"):
        again.forest_weights(data=DATA)

    without_checksums = replace(again, saved_checksums={})  # as in formats 1 to 3
    assert without_checksums.predict(NEW, "quantile", data=DATA).equals(
        bag.predict(NEW, "quantile")
    )
    with pytest.raises(ValueError, match="no rows for some of the leaves"):
        without_checksums.forest_weights(NEW, data=NEW)


@pytest.mark.parametrize("argument", [{"subset": DATA["fold"] > 1}, {"weights": DATA["time"] + 1}])
def test_a_bag_without_checksums_asks_for_the_arguments_that_it_did_not_keep(argument):
    bag = forest(FORMULA, DATA, 5, **argument)
    old = replace(restored(bag), saved_checksums={})  # as in formats 1 to 3
    [name] = argument
    with pytest.raises(ValueError, match=f"also had {name}=, which you must pass again"):
        old.predict(NEW, "quantile", data=DATA)
    assert old.predict(NEW, "quantile", data=DATA, **argument).equals(bag.predict(NEW, "quantile"))


def test_counts_stand_for_copies_of_rows():
    data = DATA.assign(copies=DATA.index % 3)
    copied = data.loc[data.index.repeat(data["copies"])].reset_index()
    bag = forest(FORMULA, data, 5, counts="copies")
    wanted = weights_by_definition(bag.predict(NEW, "node"), bag.predict(copied, "node"), 1.0)
    np.testing.assert_allclose(bag.forest_weights(NEW).toarray(), scaled(wanted), atol=1e-14)
    found = restored(bag).predict(NEW, "quantile", probs=PROBS, data=data)
    np.testing.assert_array_equal(found, quantiles_by_definition(wanted, copied["value"]))


def test_intervals_follow_the_noise():
    random = np.random.default_rng(0)
    x = random.random((6000, 3))
    y = 3 * x[:, 0] + np.where(x[:, 1] < 0.5, 0.5, 2) * random.normal(size=6000)
    data = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    low, high = (
        forest("y ~ .", data[:3000]).predict(data[3000:], "quantile", probs=[0.05, 0.95]).T.values
    )
    for half in (x[3000:, 1] < 0.5, x[3000:, 1] >= 0.5):
        assert 0.85 < ((low <= y[3000:]) & (y[3000:] <= high))[half].mean() < 0.95


def test_quantiles_never_hold_all_the_weights():
    bag = forest(FORMULA, DATA, 30)
    rows = mixed_data(3, rows=100_000)
    weights_bytes = 100 * 12 * bag.forest_weights(rows[:1000]).nnz
    bag.predict(NEW, "quantile")
    tracemalloc.start()
    bag.predict(rows, "quantile", n_jobs=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40e6 < weights_bytes / 2


@pytest.mark.parametrize("grow", [rpart, forest])
@pytest.mark.parametrize(
    ("formula", "type", "arguments", "message"),
    [
        (formula_for("class"), "quantile", {}, "one numeric column; got grade"),
        (formula_for("poisson"), "quantile", {}, "one numeric column"),
        (formula_for("exp"), "quantile", {}, 'Use type="median"'),
        ("value ~ smooth + offset(time)", "quantile", {}, "without an offset"),
        (FORMULA, "quantile", {"probs": [5, 95]}, "from 0 to 1; got 5"),
        (FORMULA, "quantile", {"probs": np.nan}, "from 0 to 1; got nan"),
        (FORMULA, "quantile", {"probs": []}, "one number, or a sequence"),
        (FORMULA, "quantile", {"probs": "half"}, "only numbers"),
        (FORMULA, "quantile", {"times": 1}, "times goes only with"),
        (FORMULA, "quantile", {"quantiles": 0.5}, "got 'quantiles'"),
        (FORMULA, "quantiles", {}, r'use predict\(type="quantile"\)'),
        (FORMULA, None, {"probs": 0.5}, "probs goes only with"),
        (FORMULA, None, {"data": DATA}, "data goes only with"),
        (FORMULA, None, {"tpye": "node"}, "unexpected keyword argument 'tpye'"),
    ],
)
def test_what_is_refused(grow, formula, type, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        grow(formula, DATA, maxdepth=2).predict(NEW, type, **arguments)
