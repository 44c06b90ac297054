import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

from rpartpy import bagging, forest
from rpartpy.engine import workers
from rpartpy.ensemble import growing, out_of_bag, shrinkage
from rpartpy.ensemble.samples import Sampler

from ..support import formula_for, mixed_data


def test_every_subset_of_the_rows_with_weight_is_as_likely_a_sample():
    weights = np.array([1, 0, 2, 1, 1, 0.5, 0, 3, 1, 1])
    copies = Sampler(weights, None, is_bootstrap=False).draw(np.arange(28_000))
    assert (copies.sum(axis=1) == 5).all() and not copies[:, weights == 0].any()
    _, counts = np.unique(copies, axis=0, return_counts=True)
    assert len(counts) == 56 and chisquare(counts).pvalue > 0.01


def test_a_trees_sample_says_nothing_of_the_next_trees():
    copies = Sampler(np.ones(10_000), None, is_bootstrap=False).draw(np.arange(30))
    correlations = np.corrcoef(copies)[np.triu_indices(30, 1)]
    assert abs(correlations).max() < 0.04  # four standard errors


def test_whole_groups_are_drawn_so_repeated_measures_do_not_flatter():
    random, patients = np.random.default_rng(0), np.repeat(np.arange(80), 6)
    traits = pd.DataFrame(random.normal(size=(80, 3)), columns=["age", "height", "y"])
    visits = traits.iloc[patients].assign(patient=patients).sample(frac=1, random_state=0)
    naive = forest("y ~ age + height", visits, 60)
    honest = forest("y ~ age + height", visits, 60, groups="patient")
    assert naive.oob_error < 0.2 * visits.y.var() and honest.oob_error > 0.9 * visits.y.var()
    assert honest.importance().max() < 0.1 * naive.importance().min()
    is_drawn = honest.oob_predict("node").isna().groupby(visits.patient.to_numpy())
    assert is_drawn.all().equals(is_drawn.any())


@pytest.mark.parametrize("grow", [bagging, forest])
def test_counts_give_the_results_of_the_repeated_frame(grow):
    data, formula = mixed_data(0), formula_for("ordinal")
    counted = grow(formula, data, 10, counts="count")
    repeated = grow(formula, data.loc[data.index.repeat(data["count"])], 10)
    assert counted.oob_predict().equals(repeated.oob_predict()) and str(counted) == str(repeated)


def test_rows_left_out_or_of_no_weight_are_not_judged():
    data = mixed_data(0)
    data.loc[:19, ["value", "weight"]] = 1e9, 0
    trees = forest(formula_for("anova"), data, 40, weights="weight", subset=np.arange(150))
    assert trees.oob_prediction.isna().tolist() == [False] * 150 + [True] * 50
    assert trees.oob_error < 5 and trees.importance().abs().max() < 5


def test_memory_grows_only_with_the_trees():
    data = mixed_data(0, rows=20_000)

    def peak(count):
        tracemalloc.start()
        trees = forest(formula_for("anova"), data, count, maxdepth=1, n_jobs=1)
        trees.importance(), trees.predict(data)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)  # Compiling takes memory too.
    assert peak(144) - peak(24) < 120 * len(data) / 8


def test_shallow_trees_find_their_out_of_bag_rows_again(monkeypatch):
    monkeypatch.setattr(out_of_bag, "_BYTES_OF_ENDS_ALWAYS_KEPT", 0)
    data = mixed_data(0, rows=2000)
    bag = bagging(formula_for("anova"), data, 4, maxdepth=2, groups=np.arange(2000) // 2)
    for tree, (_, nodes) in zip(bag, bag.oob_predict("node").items()):
        assert 0.3 < nodes.notna().mean() < 0.45
        assert (nodes.dropna() == tree.predict(data[nodes.notna()], "node")).all()
    assert not any(bag.out_of_bag.kept_ends)


def test_a_sample_of_many_rows_chooses_much_the_same_shrinkage(monkeypatch):
    data = mixed_data(0, rows=3000)
    from_all = forest(formula_for("class"), data, 30).shrinkage
    monkeypatch.setattr(shrinkage, "_MOST_ROWS", 1500)
    assert from_all / 2 < forest(formula_for("class"), data, 30).shrinkage < from_all * 2


@pytest.mark.parametrize("method", ["anova", "class"])
def test_threads_compare_strengths_by_the_forests_own_predictions_out_of_bag(method, monkeypatch):
    monkeypatch.setattr(growing, "trees_per_batch", lambda *arguments: 2)
    monkeypatch.setattr(workers, "_MIN_CELLS_PER_TASK", 1)
    data, compared, means_of = mixed_data(0, rows=300), [], shrinkage._Search._means

    def record(search, strengths):
        compared.append((strengths, *means_of(search, strengths)))
        return compared[-1][1:]

    monkeypatch.setattr(shrinkage._Search, "_means", record)
    forest(formula_for(method), data, 12, correction=False, n_jobs=3)
    strengths, rows, means = compared[0]
    compared.clear()
    forest(formula_for(method), data, 12, correction=False, n_jobs=1)
    np.testing.assert_array_equal(compared[0][2], means)
    for index, strength in enumerate(strengths):
        trees = forest(formula_for(method), data, 12, correction=False, shrinkage=strength)
        wanted = pd.DataFrame(trees.oob_predict("prob" if method == "class" else None)).dropna()
        assert rows.tolist() == wanted.index.tolist()
        np.testing.assert_allclose(means[:, :, index], wanted, atol=1e-12)


@pytest.mark.parametrize("grow", [bagging, partial(forest, shrinkage=0, correction=False)])
def test_the_out_of_bag_error_ignores_later_changes_to_the_data(grow):
    x, y, weights = np.random.default_rng(0).random((3, 100))
    data = pd.DataFrame({"x": x, "y": y}, copy=False)
    asked_at_once, asked_later = (grow("y ~ x", data, 5, weights=weights) for _ in range(2))
    wanted = asked_at_once.oob_error
    x[:] = y[:] = weights[:] = 1
    assert (data == 1).all(axis=None) and asked_later.oob_error == wanted
