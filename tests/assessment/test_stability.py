import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rpartpy import anova, bagging, ctree, rpart, stability

from ..display.plots.legibility import faults, words
from ..support import METHODS, PREDICTORS, formula_for, mixed_data

DATA = mixed_data(0, rows=300)
FORMULA = formula_for("anova")


def spying():
    """Least squares, and a list that gains the rows of each root, among other nodes'."""
    seen = []

    def eval(y, wt, parms, rows):
        seen.append(rows)
        return anova.eval(y, wt, parms)

    return replace(anova, eval=eval, name="spy"), seen


@pytest.mark.parametrize("grow", [rpart, ctree])
def test_each_tree_is_the_fit_of_a_sample_of_63_percent(grow):
    method, seen = spying()
    settings = {"weights": "weight", "minbucket": 12, "xval": 0}
    fit = grow(FORMULA, DATA, method=method, **settings)
    seen.clear()
    result = stability(fit, 4, n_jobs=1)
    samples = list(dict.fromkeys(tuple(rows) for rows in seen if len(set(rows)) == 189))
    assert len(samples) == 4
    assert max(map(len, seen)) == 189
    for tree, rows in enumerate(samples):
        wanted = grow(FORMULA, DATA.iloc[list(rows)], **settings)
        splits = wanted.splits.query("kind == 'primary'")
        found = result.cuts[result.cuts.tree == tree]
        assert found.predictor.tolist() == splits["var"].tolist()
        assert found.depth.tolist() == [node.bit_length() - 1 for node in splits.node]
        is_ordered = (splits["var"] == "size").to_numpy()
        np.testing.assert_allclose(found.cut[~is_ordered], splits["index"][~is_ordered])
        assert found.left[~is_ordered].tolist() == splits.left[~is_ordered].tolist()
        assert result.leaves[tree] == len(splits) + 1


def test_groups_are_drawn_whole():
    method, seen = spying()
    groups = np.arange(len(DATA)) // 3
    fit = rpart(FORMULA, DATA, method=method, groups=groups, xval=0, maxdepth=0)
    seen.clear()
    fit.stability(3)
    assert seen
    for rows in seen:
        assert np.unique(groups[rows], return_counts=True)[1].tolist() == [3] * 63


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("grow", [rpart, ctree])
def test_the_tables_agree_and_pruning_shrinks_the_trees(grow, method):
    fit = grow(formula_for(method), DATA, method=method)
    result = fit.stability(10)
    table = result.predictors
    assert sorted(table.index) == sorted(PREDICTORS)
    assert table.used.is_monotonic_decreasing
    assert set(table.index[table.in_fit]) == set(fit.frame["var"]) - {"<leaf>"}
    for name, row in table.iterrows():
        cuts = result.cuts[result.cuts.predictor == name]
        assert (row.used, row.root) == (cuts.tree.nunique() / 10, (cuts.depth == 0).sum() / 10)
    pruned = fit.stability(10, prune="1se").leaves
    assert (pruned <= result.leaves).all()
    assert pruned.sum() < result.leaves.sum()


def test_a_pruned_fit_is_repeated_at_its_cp():
    pruned = rpart(FORMULA, DATA, cp=0).prune(0.05).stability(5)
    pd.testing.assert_frame_equal(pruned.cuts, rpart(FORMULA, DATA, cp=0.05).stability(5).cuts)


def test_the_seed_decides_and_a_restored_fit_asks_for_its_data():
    fit = ctree(FORMULA, DATA, alpha=0.001)
    wanted = fit.stability(5).cuts
    assert not fit.stability(5, random_state=1).cuts.equals(wanted)
    restored = pickle.loads(pickle.dumps(fit))
    with pytest.raises(ValueError, match="pass data="):
        restored.stability(5)
    pd.testing.assert_frame_equal(restored.stability(5, data=DATA, n_jobs=2).cuts, wanted)


def test_refusals():
    fit = rpart(FORMULA, DATA, groups=DATA.fold.to_numpy())
    with pytest.raises(ValueError, match="needs the fit's groups"):
        pickle.loads(pickle.dumps(fit)).stability(data=DATA)
    with pytest.raises(ValueError, match="times must be"):
        fit.stability(0)
    with pytest.raises(ValueError, match="prune must be"):
        fit.stability(prune="best")
    with pytest.raises(TypeError, match="stability"):
        stability(bagging(FORMULA, DATA, 2))


def test_the_chart_has_every_kind_of_predictor():
    data = DATA.assign(day=pd.Timestamp("2020-06-01") + pd.to_timedelta(DATA.steps * 20, "D"))
    result = rpart("value ~ smooth + day + colour + size", data, cp=0.002).stability(20)
    figure = result.plot(names={"smooth": "$a$ score"}, title="Twenty samples")
    assert faults(figure) == []
    assert len(figure.axes) == 5
    assert "$a$ score" in words(figure)
    np.testing.assert_allclose(
        [bar.get_width() for bar in figure.axes[0].patches],
        result.predictors[["used", "root"]].to_numpy().ravel("F"),
    )


def test_trees_that_never_split():
    result = ctree("value ~ noise", DATA, alpha=1e-9).stability(5)
    assert result.cuts.empty
    assert result.leaves.tolist() == [1] * 5
    assert result.predictors.loc["noise"].tolist() == [0, 0, False]
    assert "Leaves: 1 in the fit" in repr(result)
    assert faults(result.plot()) == []
