"""Charts about a tree or a bag."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb

from rpartpy import bagging, plot_survival, plotcp, rpart, survival_curves

from ...support import formula_for, mixed_data
from .legibility import assert_legible, drawn_texts, words

NAMES = {"smooth": "Systolic blood pressure at admission, in $ per mmHg$", "time": "Years"}


@pytest.fixture
def fit():
    return rpart(formula_for("exp"), mixed_data(0, 3000), cp=0.001).prune(nsplit=7)


@pytest.mark.parametrize("style", ["default", "dark_background", "ggplot"])
@pytest.mark.parametrize("width", [None, 3.4])
def test_charts_are_legible_in_any_style(fit, width, style):
    look = {"width": width, "title": "A title that is too long for a single column of a journal"}
    with plt.style.context(style):
        charts = [fit.plotcp(**look), fit.plot_importance(names=NAMES, **look)]
        for ax in [*charts, plot_survival(fit, names=NAMES, confidence=0.9, **look)]:
            assert_legible(ax)
            paper = np.mean(to_rgb(ax.figure.get_facecolor()))
            inks = [np.mean(to_rgb(each.get_color())) for each in drawn_texts(ax.figure)]
            assert abs(np.subtract(inks, paper)).min() > 0.5


def test_plotcp_draws_the_one_se_line(cars):
    fit = rpart("Price ~ .", cars)
    best = fit.cptable.loc[fit.cptable.xerror.idxmin()]
    ax = plotcp(fit)
    (line,) = (each for each in ax.lines if "1 SE" in each.get_label())
    assert line.get_ydata()[0] == pytest.approx(best.xerror + best.xstd)
    assert len({each.get_text() for each in ax.get_xticklabels()}) == len(fit.cptable)


def test_plotcp_draws_a_long_table():
    fit = rpart(formula_for("anova"), mixed_data(0, 3000), cp=0)
    ax = plotcp(fit, width=3.4)
    assert len(fit.cptable) > 100
    assert any(np.array_equal(line.get_ydata(), fit.cptable.xerror) for line in ax.lines)
    assert_legible(ax)


def test_meanvar_draws_its_numbers(cars):
    ax = plt.subplots()[1]
    numbers = rpart("Price ~ .", cars).meanvar(ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), numbers[["x", "y"]])
    assert [each.get_text() for each in ax.texts] == [str(label) for label in numbers.label]


def test_importance_is_drawn_under_readable_names(fit):
    ax = fit.plot_importance(top=2, names=NAMES)
    assert [bar.get_width() for bar in ax.patches] == fit.importance().head(2).tolist()
    assert NAMES["smooth"] in words(ax.figure) and "largest 2 of" in ax.get_xlabel()


@pytest.mark.parametrize("kind", [None, "rpart"])
def test_a_bags_importance_shows_its_spread_over_the_trees(kind):
    bag = bagging(formula_for("anova"), mixed_data(0), 12)
    ax = bag.plot_importance(kind)
    assert [bar.get_width() for bar in ax.patches] == bag.importance(kind).tolist()
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends.T, bag.importance_by_tree(kind).quantile([0.25, 0.75]))
    assert ("Permutation" in ax.get_xlabel()) == (kind is None)
    assert_legible(ax)


@pytest.mark.parametrize("is_restored", [False, True])
def test_plot_survival_draws_the_curves_and_the_numbers_at_risk(stagec, is_restored):
    fit = rpart("Surv(pgtime, pgstat) ~ grade + g2 + age", stagec).prune(nsplit=3)
    ax = plot_survival(pickle.loads(pickle.dumps(fit)) if is_restored else fit)
    lines = dict(zip(*ax.get_legend_handles_labels()[::-1]))
    texts = [each.get_text() for each in ax.texts]
    for node, curve in survival_curves(fit).groupby("node"):
        times, steps = stagec.pgtime[fit.where == node], lines[f"Node {node}"].get_xydata()
        np.testing.assert_allclose(steps[1:-1], curve[["time", "survival"]])
        assert steps[-1, 0] == times.max()
        at = next(at for at, text in enumerate(texts) if text.startswith(f"Node {node}:"))
        at_risk = [str((times >= tick).sum()) for tick in ax.get_xticks()]
        assert texts[at + 1 : at + 1 + len(at_risk)] == at_risk
    assert "Node 4: grade ≤ 2; g2 < 11.36" in texts


def test_durations_are_drawn_in_a_unit_that_is_named():
    data = {
        "x": np.arange(40) % 2,
        "time": pd.to_timedelta(np.arange(1, 41), "D"),
        "died": [1] * 40,
    }
    fit = rpart("Surv(time, died) ~ x", data)
    for ax in plot_survival(fit), fit.plot(leaves="panel").child_axes[0]:
        days = [float(each.get_text()) for each in ax.get_xticklabels()]
        assert ax.get_xlabel() == "Time, in days" and len(days) > 1
        assert days == pytest.approx(ax.get_xticks() / 86400)


def test_a_curves_heading_drops_a_condition_that_a_later_one_implies():
    x = np.repeat(range(4), 50)
    data = pd.DataFrame({"x": x, "t": np.tile(np.arange(1, 51), 4) / 20.0**x, "s": 1})
    headings = words(plot_survival(rpart("Surv(t, s) ~ x", data)).figure)
    assert sorted(each.count(";") for each in headings if each.startswith("Node")) == [0, 0, 1, 1]


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_plot_survival_makes_room_in_given_axes(fit, layout):
    ax = plt.subplots(figsize=(7, 7), layout=layout)[1]
    assert plot_survival(fit, ax) is ax
    assert_legible(ax)
    with pytest.raises(ValueError, match="ax must be at least"):
        plot_survival(fit, plt.subplots(figsize=(7, 2), layout=layout)[1])


def test_plot_survival_refuses_what_it_cannot_show(iris):
    with pytest.raises(ValueError, match="plot_survival"):
        plot_survival(rpart("Species ~ .", iris))
    with pytest.raises(ValueError, match=r"prune\(nsplit=23\)"):
        plot_survival(rpart(formula_for("exp"), mixed_data(0, 3000), cp=0, xval=0))
    assert not plt.get_fignums()
