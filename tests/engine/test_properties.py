"""What holds for every method, on seeded random data."""

import pickle

import numpy as np
import pandas as pd
import pytest

from rpartpy import load, rpart

from ..support import METHODS, assert_same_tree, formula_for, mixed_data

pytestmark = [pytest.mark.parametrize("seed", range(3)), pytest.mark.parametrize("method", METHODS)]


def grow(method, data, **others):
    return rpart(formula_for(method), data, method=method, xval=data.fold, cp=0.002, **others)


def test_row_order_changes_nothing(method, seed):
    data = mixed_data(seed)
    # Without weights there are exact ties; with some, rounding that depends on the order.
    weights = [None, "weight", np.round(data.weight - 0.5) * 0.1][seed]
    assert_same_tree(
        grow(method, data.sample(frac=1, random_state=seed), weights=weights),
        grow(method, data, weights=weights),
    )


def test_threads_change_nothing(method, seed):
    data = mixed_data(seed, rows=[6000, 30_000, 60_000][seed])
    folds = data.fold if seed < 2 else 0
    one, three = (
        rpart(formula_for(method), data, method=method, xval=folds, n_jobs=jobs) for jobs in (1, 3)
    )
    assert_same_tree(one, three, rtol=0)


def test_an_increasing_transform_keeps_the_partition(method, seed):
    data = mixed_data(seed, missing=0)
    bent = data.assign(smooth=np.exp(data.smooth), steps=data.steps**3)
    pd.testing.assert_series_equal(grow(method, bent).where, grow(method, data).where)


def test_predicting_the_training_rows_gives_the_fitted_values(method, seed):
    data = mixed_data(seed, missing=0.3)
    fit = grow(method, data, usesurrogate=seed, weights=np.round(data.weight - 0.2))
    ends = fit.predict(data.loc[fit.where.index], "node")
    passing = pd.Series(
        [end >> up for end in ends for up in range(end.bit_length())]
    ).value_counts()
    assert passing.to_dict() == fit.frame.n.to_dict()


def test_pruned_trees_nest_and_match_the_table(method, seed):
    fit, smaller = grow(method, mixed_data(seed)), set()
    for row in fit.cptable.itertuples():
        frame = fit.prune(row.CP).frame
        leaves = frame[frame["var"] == "<leaf>"]
        assert smaller < set(frame.index) and len(leaves) == row.nsplit + 1
        assert leaves.dev.sum() / frame.dev[1] == pytest.approx(row[3])
        smaller = set(frame.index)


def test_saving_and_loading_changes_nothing(method, seed, tmp_path, capsys):
    data = mixed_data(seed)
    fit = grow(method, data, usesurrogate=seed)
    fit.save(tmp_path / "model.json")
    for restored in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert_same_tree(restored.prune("1se"), fit.prune("1se"), rtol=0)
        assert (
            restored.predict(data).equals(fit.predict(data)) and restored.to_sql() == fit.to_sql()
        )
        fit.summary()
        wanted = capsys.readouterr().out
        restored.summary()
        assert capsys.readouterr().out == wanted
