import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from rpartpy import datasets, plot, plotcp, post, rpart, text
from rpartpy.display.plots.palette import class_colours

from ..support import BIRTHWEIGHT, METHODS, formula_for, mixed_data


def texts(ax):
    return [label.get_text() for label in ax.texts]


def assert_legible(ax, smallest=7):
    legend = ax.get_legend()
    labels = [*ax.texts, *legend.get_texts(), legend.get_title()]
    renderer = ax.figure.canvas.get_renderer()
    legend.draw(renderer)
    left, bottom, right, top = np.array(
        [label.get_window_extent(renderer).extents for label in labels]
    ).T
    overlaps = (
        (left[:, None] < right)
        & (left < right[:, None])
        & (bottom[:, None] < top)
        & (bottom < top[:, None])
    )
    assert [(labels[a], labels[b]) for a, b in np.argwhere(np.triu(overlaps, 1))] == []
    frame = ax.get_window_extent()
    assert (
        frame.x0 <= left.min()
        and right.max() <= frame.x1
        and frame.y0 <= bottom.min()
        and top.max() <= frame.y1
    )
    assert min(label.get_fontsize() for label in labels) >= smallest


@pytest.mark.parametrize("leaves", [1, 2, 12, 200])
@pytest.mark.parametrize("method", METHODS)
def test_nothing_overlaps_or_is_clipped(method, leaves):
    grown = rpart(
        formula_for(method), mixed_data(0, rows=3000), method=method, cp=0, minbucket=2, xval=0
    )
    fit = grown.prune(nsplit=leaves - 1)
    assert len(fit.frame) // 2 + 1 > 0.7 * leaves
    assert_legible(plot(fit, use_n=leaves == 12))


@pytest.mark.parametrize(
    "options",
    [
        {"uniform": False},
        {"branch": 0},
        {"branch": 0.5, "uniform": False},
        {"compress": False},
        {"fancy": True},
        {"fancy": True, "uniform": False, "branch": 0.3},
        {"margin": 0.2},
        {"minlength": 1},
    ],
)
def test_rs_options_stay_legible(options):
    assert_legible(plot(rpart("Price ~ .", datasets.load("car90"), cp=0, minsplit=6), **options))


def test_text_relabels_the_same_picture(lowbwt):
    fit = rpart(BIRTHWEIGHT, lowbwt, method="ordinal")
    ax = plot(fit)
    plain, counts = texts(ax), "/".join(map(str, np.bincount(lowbwt.Category.cat.codes)))
    assert text(fit, pretty=True, use_n=True, all=True) is text(fit, use_n=True) is ax
    assert (
        len(texts(ax)) == len(plain)
        and f"{counts}\n100%" in texts(ax)
        and len(plt.get_fignums()) == 1
    )
    assert_legible(ax)
    assert "100%" not in texts(text(fit, all=False, use_n=False))
    assert "yes" in plain and "lwt ≥ 109.5" in plain and "lwt ≥ 110" in texts(text(fit, digits=2))


def test_given_axes_are_filled_and_remembered(iris):
    fit, (_, (first, second)) = rpart("Species ~ .", iris), plt.subplots(1, 2, figsize=(5, 3))
    assert plot(fit, ax=first) is text(fit, use_n=True) is first and not second.texts
    assert_legible(first, smallest=4)


def test_uniform_and_compress_keep_their_meaning(cars):
    fit = rpart("Price ~ .", cars)

    def heights(ax):
        return {
            round(label.get_position()[1]) for label in ax.texts if label.get_fontweight() == "bold"
        }

    assert len(heights(plot(fit))) == 5 < len(heights(plot(fit, uniform=False)))
    assert plot(fit, margin=0.5).figure.get_figheight() > 1.8 * plot(fit).figure.get_figheight()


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


def test_awkward_text_stays_text(tmp_path):
    name, long = "$\\bad_{<'\"$", "a very long name indeed " * 9
    codes = np.arange(400) % 40
    classes = np.array(["_$\\bad{$", "<b>"])[(codes < 20) & (np.arange(400) < 300) ^ 0]
    fit = rpart(
        "y ~ .",
        {
            name: np.arange(400) * 1000 + 123456,
            long: [f"level {code}" for code in codes],
            "y": classes,
        },
    )
    ax = plot(fit)
    assert_legible(ax)
    assert any(name in label and label.endswith("432956") for label in texts(ax))
    assert any("…" in label and "more" in label for label in texts(ax))
    assert "_$\\bad{$" in [label.get_text() for label in ax.get_legend().get_texts()]
    post(fit, tmp_path / "tree.svg", title=name)
    fit.plot_importance().figure.savefig(tmp_path / "bars.png")


def test_dates_read_as_dates():
    data = pd.DataFrame({"y": [0] * 20 + [1] * 20, "day": pd.date_range("2021-03-01", periods=40)})
    assert "day < 2021-03-21" in texts(plot(rpart("y ~ day", data)))


@pytest.mark.parametrize(
    ("kind", "start"), [("ps", b"%!PS"), ("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")]
)
def test_post_writes_by_extension_and_leaves_nothing_behind(iris, tmp_path, kind, start):
    settings, path = dict(mpl.rcParams), tmp_path / f"tree.{kind}"
    post(rpart("Species ~ .", iris), filename=path, use_n=False, title="", horizontal=False)
    assert path.read_bytes().startswith(start)
    assert not plt.get_fignums() and dict(mpl.rcParams) == settings


def test_plotcp_draws_the_one_se_line(cars):
    fit = rpart("Price ~ .", cars)
    best = fit.cptable.loc[fit.cptable.xerror.idxmin()]
    (line,) = (each for each in plotcp(fit).lines if "1 SE" in each.get_label())
    assert line.get_ydata()[0] == pytest.approx(best.xerror + best.xstd)


@pytest.mark.parametrize("count", range(2, 9))
def test_colours_differ_in_grey(count):
    def greys(is_ordered):
        return class_colours(count, is_ordered)[:, :3] @ [0.299, 0.587, 0.114]

    assert np.diff(np.sort(greys(False))).min() > 0.035
    assert (np.diff(greys(True)) < -0.035).all()


def test_the_legend_names_a_factor_by_its_column(iris):
    fit = rpart("ordered(Species, levels=['virginica', 'versicolor', 'setosa']) ~ .", iris)
    assert plot(fit).get_legend().get_title().get_text().startswith("Species ")


def test_meanvar_draws_its_numbers(cars):
    ax = plt.subplots()[1]
    numbers = rpart("Price ~ .", cars).meanvar(ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), numbers[["x", "y"]])
    assert texts(ax) == [str(label) for label in numbers.label]


def test_plotcp_draws_a_long_table():
    fit = rpart(formula_for("anova"), mixed_data(0, 3000), cp=0)
    assert len(fit.cptable) > 100
    assert any(np.array_equal(line.get_ydata(), fit.cptable.xerror) for line in plotcp(fit).lines)
