"""Pictures of trees: they are legible, and each number in them says what it is."""

import pickle
import re
from functools import partial
from itertools import pairwise

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_hex, to_rgb
from PIL import Image

from rpartpy import Method, anova, datasets, plot, post, rpart, text
from rpartpy.display.plots.colours import Theme
from rpartpy.display.plots.key import _ratio_ticks

from ...methods.test_likelihoods import NORMAL
from ...support import BIRTHWEIGHT, METHODS, formula_for, mixed_data
from .legibility import assert_legible, drawn_texts, faults, tree_faults, words

LONG_NAMES = {
    "smooth": "Systolic blood pressure at admission (mmHg)",
    "colour": "Referring_hospital_or_general_practice",
    "steps": "Positive lymph nodes",
}


def tree_of(method, leaves, seed=0, **arguments):
    data = mixed_data(seed, rows=3000)
    fit = rpart(formula_for(method), data, method=method, cp=0, minbucket=2, xval=0, **arguments)
    is_split = fit.frame["var"] != "<leaf>"
    kept = fit.frame.complexity[is_split].sort_index().nlargest(leaves - 1).index
    fit = fit.snip_rpart(fit.frame.index[is_split].difference(kept))
    assert len(fit.rules()) == leaves
    return fit


def texts(ax):
    return [label.get_text() for label in ax.texts]


def key(ax):
    return " ".join(ax.get_legend().get_title().get_text().split())


def swatches(ax):
    return [to_hex(each.get_facecolor()) for each in ax.get_legend().get_patches()]


def box_colours(ax):
    """In the order of the frame."""
    (boxes,) = (each for each in ax.collections if isinstance(each, PatchCollection))
    return boxes.get_facecolors()[:, :3]


def lightness(colour):
    return np.dot(to_rgb(colour), [0.299, 0.587, 0.114])


def test_the_checks_find_each_kind_of_fault(iris):
    ax = plot(rpart("Species ~ .", iris))
    first, second, third, fourth = ax.texts[:4]
    first.set(position=second.get_position(), ha=second.get_ha())
    third.set_fontsize(6)
    fourth.set(x=0, ha="center")
    assert [each.split()[-1] for each in faults(ax.figure)][1:] == ["clipped", "small"]
    assert "overlaps" in faults(ax.figure)[0]
    third.set_position(ax.collections[0].get_segments()[0][-2])
    ax.texts[4].set_fontsize(30)
    assert re.search("leaves the Axes.*edge of a box.*runs through", str(tree_faults(ax)))


@pytest.mark.parametrize(
    "options", [{"width": 3.4, "node_numbers": True}, {"width": 7, "leaves": "panel"}], ids=str
)
@pytest.mark.parametrize("names", [None, LONG_NAMES], ids=["short", "long"])
@pytest.mark.parametrize("method", METHODS)
def test_eight_leaves_fit_a_journals_page(method, names, options):
    ax = plot(tree_of(method, 8, seed=METHODS.index(method)), names=names, **options)
    assert_legible(ax)
    assert ax.figure.get_figwidth() == pytest.approx(options["width"])
    assert sum(label.count("n = ") for label in texts(ax)) == 15


@pytest.mark.parametrize("leaves", [1, 2, 12, 61])
@pytest.mark.parametrize("method", ["anova", "ordinal", "exp"])
def test_nothing_overlaps_or_is_clipped(method, leaves):
    assert_legible(plot(tree_of(method, leaves), use_n=leaves == 12))


@pytest.mark.parametrize(
    "options",
    [
        {"uniform": False},
        {"branch": 0},
        {"branch": 0.5, "uniform": False},
        {"branch": 0, "leaves": "aligned"},
        {"compress": False},
        {"fancy": True},
        {"fancy": True, "uniform": False, "branch": 0.3, "node_numbers": True},
        {"margin": 0.2},
        {"minlength": 1},
        {"orientation": "right"},
        {"orientation": "right", "uniform": False, "leaves": "aligned"},
        {"orientation": "right", "leaves": "panel", "max_depth": 3},
        {
            "fontsize": 14,
            "title": "A title that is much too long for one line. " * 4,
            "max_depth": 2,
        },
    ],
    ids=lambda options: "-".join(options),
)
def test_every_option_stays_legible(options):
    assert_legible(plot(rpart("Price ~ .", datasets.load("car90"), cp=0, minsplit=10), **options))


@pytest.mark.parametrize("options", [{}, {"width": 3.4}, {"width": 7, "leaves": "panel"}], ids=str)
def test_many_classes_with_long_names_priors_and_weights(options):
    data = mixed_data(1, 2000)
    data["grade"] = pd.qcut(
        data.value, 12, [f"Diagnosis {code} (unspecified)" for code in range(12)]
    )
    prior = {"prior": np.arange(1, 13) / 78}
    fit = rpart(formula_for("class"), data, weights="weight", parms=prior, cp=0.001).prune(nsplit=5)
    assert_legible(plot(fit, use_n=True, names=LONG_NAMES, **options))


def test_a_tree_turns_only_when_it_must():
    def runs_down(ax):
        return "yes" in texts(ax)

    fit = tree_of("anova", 12)
    assert runs_down(plot(fit)) and runs_down(plot(fit, width=12))
    assert not runs_down(plot(fit, width=3.4))
    assert not runs_down(plot(fit, width=12, orientation="right"))


@pytest.mark.parametrize(
    "options", [{"width": 2.5}, {"width": 3.4, "orientation": "down"}], ids=str
)
def test_a_tree_that_cannot_fit_names_a_depth_that_does(options):
    fit = tree_of("anova", 61)
    with pytest.raises(ValueError, match="7-point text") as refusal:
        plot(fit, **options)
    assert not plt.get_fignums()
    depth = int(re.search(r"max_depth=(\d+)", str(refusal.value))[1])
    assert_legible(plot(fit, max_depth=depth, **options))
    with pytest.raises(ValueError, match="max_depth"):
        plot(fit, max_depth=depth + 1, **options)


@pytest.mark.parametrize("size", [5, 12])
def test_fontsize_is_that_of_all_the_text(iris, size):
    ax = plot(rpart("Species ~ .", iris), fontsize=size, leaves="panel")
    assert {each.get_fontsize() for each in drawn_texts(ax.figure)} == {size}
    assert_legible(ax, size)


@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
def test_given_axes_are_filled_and_remembered(iris, layout):
    fit = rpart("Species ~ .", iris)
    _, (first, second) = plt.subplots(1, 2, figsize=(7, 4), layout=layout)
    assert plot(fit, ax=first, title="Iris") is text(fit, use_n=True) is first and not second.texts
    assert_legible(first)


@pytest.mark.parametrize("leaves", [8, 12])
@pytest.mark.parametrize("method", METHODS)
def test_ordinary_axes_keep_the_leaves_figures(method, leaves):
    ax = plot(tree_of(method, leaves), ax=plt.subplots()[1], node_numbers=leaves == 8)
    assert_legible(ax)
    assert sum(label.count("n = ") for label in texts(ax)) >= leaves


def test_a_leaf_on_one_line_is_explained_by_the_key(stagec, iris):
    ax = plot(rpart("Surv(pgtime, pgstat) ~ age + g2 + grade + gleason", stagec), ax=plt.gca())
    assert texts(ax)[:5] == ["All rows", "grade ≤ 2", "g2 < 11.36", "0.123", "n = 33"]
    assert key(ax) == "Bold and colour: relative hazard (log scale)."
    ax = plot(rpart("Species ~ .", iris), ax=plt.subplots(2, 2)[1][0, 0])
    assert texts(ax)[-3:] == ["Petal.Width ≥ 1.75", "virginica", "prob. 98%, n = 46"]


def test_axes_that_are_too_small_are_refused_with_advice_that_works():
    fit, ax = tree_of("class", 8), plt.subplots(figsize=(3, 3))[1]
    with pytest.raises(ValueError, match=r"an ax of 2.3\d by 2.31 inches") as refusal:
        plot(fit, ax=ax)
    depth, size = map(int, re.search(r"max_depth=(\d).*fontsize=(\d)", str(refusal.value)).groups())
    assert_legible(plot(fit, ax=ax, max_depth=depth))
    assert "more split" not in str(texts(plot(fit, ax=ax, fontsize=size)))


def test_deep_branches_fold_and_huge_trees_are_refused():
    fit = rpart(formula_for("anova"), mixed_data(0, rows=3000), cp=0, minsplit=2, xval=0)
    with pytest.raises(ValueError, match="at most 500 leaves"):
        plot(fit)
    assert not plt.get_fignums()
    stubs = [
        int(label.split()[1]) for label in texts(plot(fit, max_depth=2)) if "more splits" in label
    ]
    assert sum(stubs) + 3 == fit.cptable.nsplit.iloc[-1]
    assert fit._repr_png_().startswith(b"\x89PNG")


def test_a_leaf_shows_its_risk_and_the_key_its_loss_matrix():
    data = {"x": [0] * 20 + [1] * 180, "y": ["case"] * 9 + ["well"] * 191}
    ax = plot(rpart("y ~ x", data, parms={"loss": [[0, 5], [1, 0]]}))
    assert "case: 45%\nwell: 55%\nn = 20 (10%)" in texts(ax)
    assert "loss matrix" in key(ax) and "prior" not in key(ax)


def test_priors_are_explained_and_set_apart_from_counts():
    data = {"x": [0] * 20 + [1] * 180, "y": ["case"] * 9 + ["well"] * 191}
    ax = plot(rpart("y ~ x", data, parms={"prior": [0.5, 0.5]}), use_n=True)
    assert "case: 9 (prob. 50%)\nwell: 191 (prob. 50%)\nn = 200 (100%)" in texts(ax)
    assert "priors (case 50%, well 50%)" in key(ax) and "loss" not in key(ax)


def test_priors_of_numbered_classes_do_not_run_together(stagec):
    fit = rpart("pgstat ~ grade", stagec, method="class", parms={"prior": [0.3, 0.7]})
    assert "priors (class 0 30%, class 1 70%)" in key(plot(fit))


@pytest.mark.parametrize(
    ("control", "fate"),
    [
        ({}, "follow surrogate splits"),
        ({"maxsurrogate": 0}, "go with the majority"),
        ({"maxsurrogate": 0, "weights": [1, 2] * 30}, "go with the majority"),
        ({"maxsurrogate": 0, "usesurrogate": 1}, "go no further"),
        ({"usesurrogate": 0}, "go no further"),
    ],
)
def test_the_key_says_where_missing_values_went(control, fate):
    data = {"x": [np.nan, *range(59)], "z": np.arange(60) % 50, "y": [0] * 35 + [1] * 25}
    assert fate in key(plot(rpart("y ~ x + z", data, **control)))


def test_rows_of_no_weight_are_not_taken_for_missing_values(iris):
    assert "lack" not in key(plot(rpart("Species ~ .", iris, weights=np.arange(150) % 3)))


def test_the_key_of_a_reestimated_tree_speaks_of_its_new_rows(iris):
    fit = rpart("Species ~ .", iris)
    with_gaps = iris.assign(**{"Petal.Length": iris["Petal.Length"].mask(iris.index % 10 == 0)})
    assert "lack" not in key(plot(fit.reestimate(iris[::2])))
    assert "follow surrogate splits" in key(plot(fit.reestimate(with_gaps[::2])))
    stopping = rpart("Species ~ .", iris, usesurrogate=0)
    assert "go no further" in key(plot(stopping.reestimate(with_gaps)))
    stopped = rpart("Species ~ Petal.Length + Sepal.Width", with_gaps, usesurrogate=0)
    assert "lack" not in key(plot(stopped.reestimate(iris)))


def test_the_counts_of_many_ordered_classes_keep_their_order():
    grades = pd.Categorical(list("AAABBBBCCCCCDEFG"), ordered=True)
    ax = plot(rpart("grade ~ x", {"grade": grades, "x": range(16)}, method="ordinal"), use_n=True)
    assert re.findall(r"(\w+): (\d)", texts(ax)[-1]) == list(zip([*"ABC", "others"], "3454"))


def test_an_ordinal_node_says_that_its_class_is_the_median(lowbwt):
    ax = plot(rpart(BIRTHWEIGHT, lowbwt, method="ordinal").prune(nsplit=0))
    assert texts(ax) == ["median", "class 2", "20% in this class\nn = 189 (100%)"]
    assert "the median, which need not be the likeliest" in key(ax)


@pytest.mark.parametrize(
    ("scores", "power", "words"),
    [
        ([0, 1, 5], 1, ["median", "b"]),
        ([0, 1, 2], 2, ["least loss", "b"]),
        ([0, 2, 1], 1, ["least loss", "c"]),
        ([0, 1, 2], 0, ["a", "prob. 45%\nn = 20 (100%)"]),
    ],
)
def test_a_node_says_how_its_class_was_chosen(scores, power, words):
    loss = abs(np.subtract.outer(scores, scores)) ** power * (1 - np.eye(3))
    data = {"x": [0] * 20, "y": pd.Categorical(list("a" * 9 + "b" * 3 + "c" * 8), ordered=True)}
    fit = rpart("y ~ x", data, method="generalized_gini", parms={"loss": loss})
    assert texts(plot(fit))[:2] == words


def test_the_key_of_rates_names_the_response_and_the_scale():
    fit = rpart("y ~ x", {"x": range(40), "y": [1] * 20 + [7] * 20}, method="poisson")
    low = fit.frame.yval.min()
    assert "event rate of Falls" in key(plot(fit, names={"y": "Falls"}))
    assert f"log scale of {low:.4g} to {16 / low:.4g}. Bars start from 4," in key(plot(fit))


def test_a_class_node_prints_its_probability(iris):
    ax = plot(rpart("Species ~ .", iris))
    assert texts(ax)[-2:] == ["virginica", "prob. 98%\nn = 46 (31%)"]
    assert "in bold, then its probability" in key(ax) and "branch width" in key(ax)
    assert not re.search("prior|loss|weight|surrogate", key(ax))


def test_two_probabilities_add_up():
    ax = plot(rpart("y ~ x", {"x": [0] * 40, "y": ["a"] * 17 + ["b"] * 23}))
    assert "a: 42%\nb: 58%\nn = 40 (100%)" in texts(ax)


def test_shares_follow_the_weights():
    data = pd.DataFrame({"x": range(40), "y": [0.0] * 20 + [1.0] * 20, "w": [1] * 20 + [3] * 20})
    ax = plot(rpart("y ~ x", data, weights="w"))
    assert texts(ax)[-3:] == ["mean", "1", "n = 20 (75% of weight)"] and "weighted" in key(ax)


def test_means_that_are_close_do_not_read_alike():
    ax = plot(rpart("y ~ x", {"x": range(40), "y": np.repeat([1000.012, 1000.046], 20)}))
    assert {"1000.029", "1000.012", "1000.046"} <= set(texts(ax))


def test_named_values_are_named_in_the_nodes():
    method = Method.from_sums(
        lambda y, wt, parms: wt[:, None] * np.column_stack([np.ones(len(y)), y, y**2]),
        lambda sums, parms: np.array([sums[1] / sums[0], sums[1]]),
        lambda sums, parms: sums[2] - sums[1] ** 2 / sums[0],
        names=["effect", "total"],
    )
    ax = plot(rpart("y ~ x", {"x": range(40), "y": [-1] * 20 + [2] * 20}, method=method))
    assert texts(ax)[-3:] == ["effect", "2", "total = 40\nn = 20 (50%)"]
    assert "a bar from 0, on a scale of -1 to 2" in key(ax)


@pytest.mark.parametrize("y", [3.0, 0.0, "one class"])
def test_a_constant_response_can_be_drawn(y):
    fit = rpart("y ~ x", {"x": range(30), "y": [y] * 30})
    for ax in plot(fit, leaves="panel"), fit.plot_importance(), fit.plotcp():
        assert_legible(ax)


def test_events_and_rows_are_named(stagec):
    ax = plot(rpart("Surv(pgtime, pgstat) ~ grade + g2", stagec))
    assert {"relative hazard", "events = 54\nn = 146 (100%)"} <= set(texts(ax))
    # As in R, no split on g2 has a surrogate here.
    assert "log scale" in key(ax) and "go with the majority" in key(ax)


def test_a_node_without_rows_says_whose_estimate_it_has(iris):
    ax = plot(rpart("Species ~ .", iris).reestimate(iris[50:]), leaves="panel")
    assert any("n = 0 (0%)" in label for label in texts(ax)) and "parent's estimate" in key(ax)
    assert_legible(ax)


def test_rates_are_coloured_on_a_log_scale():
    data = {
        "x": np.repeat(range(4), 100),
        "t": np.full(400, 10),
        "y": np.repeat([1, 6, 36, 216], 100),
    }
    fit = rpart("cbind(t, y) ~ x", data, cp=0)
    greys = box_colours(plot(fit, palette="gray_r"))[fit.frame["var"] == "<leaf>", 0]
    assert np.diff(greys) == pytest.approx(np.diff(greys).mean(), rel=0.05)
    colours = box_colours(plot(fit))[fit.frame["var"] == "<leaf>"]
    assert abs(np.diff(colours, axis=0)).max(axis=1).min() > 0.05


@pytest.mark.parametrize("orientation", ["down", "right"])
def test_node_numbers_are_the_frames(iris, orientation):
    fit = rpart("Species ~ .", iris)
    ax = plot(fit, node_numbers=True, orientation=orientation)
    assert [int(label) for label in texts(ax) if label.isdigit()] == fit.frame.index.tolist()


def test_names_reach_terms_and_the_response(cars):
    names = {"Mileage": "Miles per gallon", "Price": "Price ($)", "Colour": "not in this model"}
    ax = plot(rpart("Price ~ log(Mileage)", cars), names=names)
    assert any(each.startswith("log(Miles per gallon) ") for each in words(ax.figure))
    assert "mean Price ($)" in key(ax)


def test_the_key_names_a_factor_by_its_column(iris):
    fit = rpart("ordered(Species, levels=['virginica', 'versicolor', 'setosa']) ~ .", iris)
    assert key(plot(fit)).startswith("Species: ")


def test_aligned_leaves_are_on_one_line(cars):
    def levels(**options):
        ax = plot(fit, **options)
        labels = [each for each in ax.texts if each.get_fontweight() == "bold"]
        return np.array([round(each.get_position()[1]) for each in labels])

    fit = rpart("Price ~ .", cars)
    assert len(set(levels())) == 5 < len(set(levels(uniform=False)))
    assert len(set(levels(leaves="aligned")[fit.frame["var"] == "<leaf>"])) == 1
    assert plot(fit, margin=0.5).figure.get_figheight() > 1.8 * plot(fit).figure.get_figheight()


def test_the_branches_of_a_likelihood_do_not_depend_on_its_units():
    def heights(data):
        fit = rpart(formula_for("anova"), data, method=NORMAL, usesurrogate=0, maxdepth=2, xval=0)
        assert fit.tree.nodes["stayed_risk"].any()
        return [line[-1, 1] for line in plot(fit, uniform=False).collections[0].get_segments()]

    data = mixed_data(3, rows=300)
    assert heights(data.assign(value=data.value * 10)) == pytest.approx(heights(data))


def test_text_relabels_the_same_picture(lowbwt):
    fit = rpart(BIRTHWEIGHT, lowbwt, method="ordinal")
    ax = plot(fit, leaves="panel")
    plain = texts(ax)
    assert text(fit, pretty=True, use_n=True, all=True) is text(fit, use_n=True) is ax
    assert len(texts(ax)) == len(plain) and len(plt.get_fignums()) == 1 and len(ax.child_axes) == 9
    assert any("class 3: 59 (31%)\nn = 189 (100%)" in label for label in texts(ax))
    assert_legible(ax)
    assert "n = 189" not in str(texts(text(fit, all=False, use_n=False)))
    assert "lwt ≥ 110" in plain and "lwt" not in str(texts(text(fit, splits=False)))


@pytest.mark.parametrize("is_replaced", [False, True])
def test_text_after_its_figure_is_closed(iris, is_replaced):
    fit = rpart("Species ~ .", iris)
    closed = fit.plot()
    plt.close("all")
    if is_replaced:
        plt.figure()
    figure = fit.text().figure
    assert figure is not closed.figure and plt.figure(figure.number) is figure


def test_awkward_text_stays_text(tmp_path):
    name, long = "$\\bad_{<'\"$", "a very long name indeed " * 9
    codes = np.arange(400) % 40
    classes = np.array(["_$\\bad{$", "<b>"])[(codes < 20) & (np.arange(400) < 300) ^ 0]
    levels = [f"$level {code}^$" for code in codes]
    fit = rpart("y ~ .", {name: np.arange(400) * 1000 + 123456, long: levels, "y": classes})
    ax = plot(fit, leaves="panel", title=name, names={"y": name})
    assert_legible(ax)
    assert any(re.fullmatch(rf"{re.escape(name)} [≤≥] 43295[56]", each) for each in texts(ax))
    assert ax.get_title() == name
    assert any("…" in label and "more" in label for label in texts(ax))
    assert "_$\\bad{$" in [label.get_text() for label in ax.get_legend().get_texts()]
    with mpl.rc_context({"text.usetex": True}):
        post(fit, tmp_path / "tree.svg", title=name)
    assert name in words(fit.plot_importance().figure)


def test_a_methods_own_text_labels_its_nodes(cars):
    def init(y, offset, parms, wt):
        def own(yval, dev, wt, ylevel, digits, n, use_n):
            return [f"${value:,.0f}\nlist price" for value in yval]

        return anova.init(y, offset, parms, wt) | {"text": own}

    fit = rpart("Price ~ .", cars, method={"init": init, "eval": anova.eval, "split": anova.split})
    for model in fit, pickle.loads(pickle.dumps(fit)):
        assert {"$15,743", "list price\nn = 117 (100%)"} <= set(texts(plot(model)))


@pytest.mark.parametrize(
    ("palette", "wanted"),
    [
        (["red", "lime", "blue", "white"], ["#ff0000", "#00ff00", "#0000ff"]),
        ({"virginica": "r", "setosa": "b", "versicolor": "k"}, ["#0000ff", "#000000", "#ff0000"]),
        ("tab10", ["#1f77b4", "#ff7f0e", "#2ca02c"]),
        (mpl.colormaps["viridis"], ["#440154", "#21918c", "#fde725"]),
    ],
)
def test_a_palette_colours_the_classes(iris, palette, wanted):
    assert swatches(plot(rpart("Species ~ .", iris), palette=palette)) == wanted


@pytest.mark.parametrize("count", range(2, 9))
@pytest.mark.parametrize(("palette", "is_ordered"), [(None, False), (None, True), ("grey", False)])
def test_classes_can_be_told_apart_in_grey(count, palette, is_ordered):
    x = np.repeat(range(count), 20)
    ax = plot(rpart("y ~ x", {"x": x, "y": pd.Categorical(x, ordered=is_ordered)}), palette=palette)
    greys = list(map(lightness, swatches(ax)))
    assert np.diff(np.sort(greys)).min() > 0.035
    if palette and count > 3:
        hatches = [each.get_hatch() for each in ax.get_legend().get_patches()]
        assert all(first != second for first, second in pairwise(hatches))


@pytest.mark.parametrize("method", ["anova", "class", "exp"])
def test_grey_has_no_colour(method):
    figure = plot(tree_of(method, 4), palette="grey", leaves="panel").figure
    figure.canvas.draw()
    assert np.ptp(np.asarray(figure.canvas.buffer_rgba())[..., :3], axis=2).max() == 0


@pytest.mark.parametrize("background", ["white", "black", "navy", "0.75"])
def test_no_colour_map_is_lost_on_the_background(background):
    for name in mpl.colormaps:
        colours = Theme(background, name).scale(np.linspace(0, 1, 41))
        contrasts = [abs(lightness(colour) - lightness(background)) for colour in colours]
        assert min(contrasts) > 0.14, name


@pytest.mark.parametrize("style", ["default", "dark_background", "grayscale"])
@pytest.mark.parametrize("palette", ["Blues", "Greys_r", "magma"])
def test_a_sequential_map_keeps_classes_apart_and_in_order(iris, palette, style):
    with plt.style.context(style):
        ax = plot(rpart("Species ~ .", iris), palette=palette)
    greys = np.array([lightness(each) for each in swatches(ax)])
    assert abs(greys - lightness(ax.figure.get_facecolor())).min() > 0.14
    assert (np.diff(greys) * (-1 if palette == "Blues" else 1)).min() > 0.1


@pytest.mark.parametrize("background", ["white", "black"])
def test_a_diverging_map_keeps_its_middle(background):
    low, middle, high = Theme(background, "RdBu").scale(np.array([0, 0.5, 1]))
    assert low.argmax() == 0 and high.argmax() == 2 and np.ptp(middle) < 0.02


def test_a_styles_own_colour_map_shows_too(cars):
    with mpl.rc_context({"image.cmap": "Greys"}):
        assert max(map(lightness, swatches(plot(rpart("Price ~ .", cars))))) < 0.8


def test_colours_follow_the_style_in_force(iris):
    fit = rpart("Species ~ .", iris)
    with plt.style.context("dark_background"):
        styled = plot(fit, leaves="panel", title="Iris")
        assert swatches(styled) == [to_hex(f"C{at}") for at in range(3)]
    on_navy = plot(fit, ax=plt.subplots(facecolor="navy")[1])
    for ax in styled, on_navy:
        assert min(lightness(each.get_color()) for each in drawn_texts(ax.figure)) > 0.7
        assert max(map(lightness, box_colours(ax))) < 0.35


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"leaves": "panels"}, ValueError, "leaves must be one of"),
        ({"orientation": "left"}, ValueError, "orientation must be one of"),
        ({"width": 0}, ValueError, "width must be in inches"),
        ({"width": "3in"}, TypeError, "width must be a number"),
        ({"fontsize": -1}, ValueError, "fontsize must be in points"),
        ({"title": 3}, TypeError, "title must be text"),
        ({"palette": "rainbows"}, ValueError, "palette must be 'grey'"),
        ({"palette": ["red", "nonsense", "blue"]}, ValueError, "palette must be 'grey'"),
        ({"palette": ["red"]}, ValueError, "a colour for each"),
        ({"palette": {"setosa": "red"}}, ValueError, r"\['versicolor', 'virginica'\]"),
        ({"names": ["Petal"]}, TypeError, "names must be a dict"),
        ({"names": {"petal.length": "Petal"}}, ValueError, "names must have a key among"),
        ({"names": {"Species": None}}, TypeError, "must be text"),
        ({"ax": "left"}, TypeError, "ax must be"),
        ({"pallete": "grey"}, TypeError, "no argument 'pallete'"),
    ],
)
def test_bad_arguments_are_refused_before_there_is_a_figure(iris, options, error, message):
    with pytest.raises(error, match=message):
        plot(rpart("Species ~ .", iris), **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("extra", "use_n=True"),
        ("nn", "node_numbers=True"),
        ("main", "title="),
        ("cex", "fontsize="),
        ("type", "fancy=True"),
        ("fallen_leaves", 'leaves="aligned"'),
        ("box.palette", "palette="),
        ("use.n", "use_n="),
    ],
)
def test_an_argument_of_rpart_plot_is_refused_with_ours(iris, tmp_path, name, advice):
    fit = rpart("Species ~ .", iris)
    for verb in fit.plot, fit.text, partial(fit.post, tmp_path / "tree.png"):
        with pytest.raises(TypeError, match=f"no argument '{name}'; got {name}=1. .*{advice}"):
            verb(**{name: 1})
    assert not plt.get_fignums()


def test_one_refusal_covers_a_whole_call(iris):
    fit = rpart("Species ~ .", iris)
    with pytest.raises(TypeError, match=r"(?s)use_n=True.*node_numbers=True.*text\(fit, all="):
        plot(fit, extra=104, nn=True, all=False)
    with pytest.raises(TypeError, match="go to plot"):
        text(fit, title="Iris")


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        ("ps", b"%!PS"),
        ("pdf", b"%PDF"),
        ("svg", b"<?xml"),
        ("png", b"\x89PNG"),
        ("jpg", b"\xff\xd8"),
    ],
)
def test_post_writes_by_extension_and_leaves_nothing_behind(iris, tmp_path, kind, start):
    settings, path = dict(mpl.rcParams), tmp_path / f"tree.{kind}"
    post(rpart("Species ~ .", iris), filename=path, use_n=False, title="", horizontal=True)
    assert path.read_bytes().startswith(start)
    assert not plt.get_fignums() and dict(mpl.rcParams) == settings


@pytest.mark.parametrize(("dpi", "pixels"), [(None, 1020), (600, 2040)])
def test_a_tiff_has_exactly_the_width_asked_for(iris, tmp_path, dpi, pixels):
    with mpl.rc_context({"savefig.bbox": "tight"}):
        post(rpart("Species ~ .", iris), tmp_path / "tree.tiff", width=3.4, dpi=dpi)
    with Image.open(tmp_path / "tree.tiff") as image:
        assert (image.format, image.width) == ("TIFF", pixels)


@pytest.mark.parametrize(("kind", "mark"), [("pdf", b"/FontFile2"), ("eps", b"/FontType 42")])
def test_fonts_are_embedded_as_truetype(iris, tmp_path, kind, mark):
    fit, path = rpart("Species ~ .", iris), tmp_path / f"tree.{kind}"
    for write in fit.post, fit.plot().figure.savefig, fit.plotcp().figure.savefig:
        write(path)
        assert mark in path.read_bytes() and not re.search(rb"Type ?3\b", path.read_bytes())


def test_the_key_of_a_narrow_range_of_rates_steps_by_ratios():
    assert _ratio_ticks(0.59, 2.51).tolist() == pytest.approx([0.7, 1, 1.5, 2])
