"""The charts by the leaves."""

import pickle

import numpy as np
import pytest

from rpartpy import Method, anova, plot, rpart, survival_curves
from rpartpy.display.plots.panels import box_statistics

from .legibility import assert_legible, words


def restored(fit):
    return pickle.loads(pickle.dumps(fit))


def with_panel(panel):
    def init(y, offset, parms, wt):
        return {"y": y, "parms": parms, "panel": panel}

    def error(y, label, parms):
        return (y - label) ** 2

    def evaluate(y, wt, parms):
        return anova.eval(y, wt, parms)

    return Method(init, evaluate, anova.split, error)


def histogram(ax, y, wt, label):
    ax.hist(y, weights=wt, bins=np.arange(5000, 50000, 5000))
    ax.axvline(label)
    ax.set(xlabel="Price", ylabel="Cars")


def medians(ax):
    return [chart.lines[4].get_ydata()[0] for chart in ax.child_axes]


def test_bars_are_the_class_probabilities(iris):
    fit = rpart("Species ~ .", iris, parms={"prior": [0.2, 0.3, 0.5]})
    charts = plot(restored(fit), leaves="panel").child_axes
    heights = [[bar.get_height() for bar in chart.patches] for chart in charts]
    np.testing.assert_allclose(
        heights, fit.frame[fit.frame["var"] == "<leaf>"].filter(like="prob_")
    )


def test_boxes_are_of_each_leafs_rows_on_shared_axes(cars):
    fit = rpart("Price ~ .", cars)
    ax = plot(fit, leaves="panel")
    assert medians(ax) == cars.Price.groupby(fit.where).median()[fit.rules().index].tolist()
    ((low, high),) = {chart.get_ylim() for chart in ax.child_axes}
    assert low < cars.Price.min() and cars.Price.max() < high


def test_a_stubs_box_is_of_all_the_rows_beneath_it(cars):
    ax = plot(rpart("Price ~ .", cars), leaves="panel", max_depth=0)
    assert medians(ax) == [cars.Price.median()]


def test_a_weight_counts_as_so_many_rows():
    values, weights = np.array([5.0, 1, 3, 40, 8]), np.array([3, 1, 4, 1, 3])
    box = box_statistics(values, weights)
    quartiles = np.quantile(
        values.repeat(weights), [0.25, 0.5, 0.75], method="averaged_inverted_cdf"
    )
    assert [box["q1"], box["med"], box["q3"]] == quartiles.tolist()
    assert (box["whislo"], box["whishi"], box["fliers"].tolist()) == (1, 8, [40])


def test_a_box_of_rates_is_of_events_over_exposure():
    data = {"x": np.repeat([0, 1], 20), "t": np.full(40, 4), "y": np.repeat([2, 20], 20)}
    assert medians(plot(rpart("cbind(t, y) ~ x", data), leaves="panel")) == [0.5, 5]


def test_a_restored_model_asks_for_its_rows(cars):
    fit = rpart("Price ~ .", cars)
    with pytest.raises(ValueError, match="pass data="):
        plot(restored(fit), leaves="panel")
    with pytest.raises(ValueError, match="data must be that of the fit"):
        plot(restored(fit), leaves="panel", data=cars[1:])
    again = plot(restored(fit), leaves="panel", data=cars)
    assert medians(again) == medians(plot(fit, leaves="panel"))


@pytest.mark.parametrize("orientation", ["down", "right"])
def test_curves_are_the_leaves_and_need_no_rows(stagec, orientation):
    fit = rpart("Surv(pgtime, pgstat) ~ grade + g2 + age", stagec).prune(nsplit=3)
    ax = plot(restored(fit), leaves="panel", names={"pgtime": "Years"}, orientation=orientation)
    for chart, (_, curve) in zip(ax.child_axes, survival_curves(fit).groupby("node"), strict=True):
        np.testing.assert_allclose(chart.lines[0].get_xydata()[1:-1], curve[["time", "survival"]])
    assert "Years" in words(ax.figure)
    assert_legible(ax)


@pytest.mark.parametrize("orientation", ["down", "right"])
def test_a_method_draws_its_own_panels(cars, orientation):
    method = with_panel(histogram)
    fit = rpart("Price ~ .", cars, method=method).prune(nsplit=3)
    again = plot(restored(fit), leaves="panel", data=cars, method=method)
    for ax in plot(fit, leaves="panel", orientation=orientation), again:
        rows = [sum(bar.get_height() for bar in chart.patches) for chart in ax.child_axes]
        labels = [chart.lines[0].get_xdata()[0] for chart in ax.child_axes]
        assert (rows, labels) == (fit.rules().n.tolist(), fit.rules().prediction.tolist())
        assert_legible(ax)


def test_a_method_names_a_kind_of_panel_or_is_refused(cars):
    boxed = plot(rpart("Price ~ .", cars, method=with_panel("box")), leaves="panel")
    assert medians(boxed) == medians(plot(rpart("Price ~ .", cars), leaves="panel"))
    with pytest.raises(ValueError, match="needs a method with a panel"):
        plot(rpart("Price ~ .", cars, method=with_panel(None)), leaves="panel")
