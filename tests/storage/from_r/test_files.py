"""The files that fit_trees.R wrote, beside what R predicted and printed for each."""

import gzip
import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest

from rpartpy import Rpart, contributions, load, rpart

from .comparison import (
    FILES,
    assert_predicts_as_r,
    assert_prints_as_r,
    assert_sql_finds_the_same_nodes,
    predict,
    printed,
    read_answers,
)

FRAMES, ANSWERS = read_answers(FILES)
NEW = FRAMES["new"]
TRAINING = FRAMES["training"]
PRINTED_OTHERWISE = {"dates.rds", "snipped.rds", "unused_class.rds"}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_tree_predicts_as_in_r_also_once_saved_or_pickled(name, tmp_path):
    fit = load(FILES / name)
    assert isinstance(fit, Rpart)
    fit.save(tmp_path / "fit.json")
    for each in (fit, load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert_predicts_as_r(each, NEW, ANSWERS[name])
        assert str(each) == str(fit)


@pytest.mark.parametrize("name", sorted(ANSWERS.keys() - PRINTED_OTHERWISE))
def test_a_tree_prints_as_in_r(name):
    assert_prints_as_r(load(FILES / name), ANSWERS[name])


@pytest.mark.parametrize("name", ANSWERS)
def test_sql_and_rules_describe_the_tree(name):
    fit = load(FILES / name)
    assert_sql_finds_the_same_nodes(fit, NEW)
    assert fit.rules().index.tolist() == fit.frame.index[fit.frame["var"] == "<leaf>"].tolist()


@pytest.mark.parametrize("name", ["anova.rds", "poisson.rds", "exp.rds", "terms.rds", "dates.rds"])
def test_contributions_add_up_to_rs_prediction(name):
    totals = contributions(load(FILES / name), NEW).sum(axis=1)
    np.testing.assert_allclose(totals, ANSWERS[name]["vector"], atol=1e-12)


@pytest.mark.parametrize("name", ["class.rds", "root.rds"])
def test_contributions_add_up_to_rs_probability(name):
    totals = contributions(load(FILES / name), NEW, level="moyen").sum(axis=1)
    np.testing.assert_allclose(totals, np.array(ANSWERS[name]["prob"])[:, 1], atol=1e-12)


@pytest.mark.filterwarnings("ignore:Glyph")  # One level is in Japanese, which the font lacks.
@pytest.mark.parametrize("name", ["anova.rds", "class.rds", "poisson.rds", "exp.rds", "root.rds"])
def test_a_tree_is_drawn(name):
    assert load(FILES / name)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["class.rds", "poisson.rds", "exp.rds", "text.rds", "root.rds"])
def test_reestimating_on_the_training_rows_gives_rs_numbers_again(name):
    fit = load(FILES / name)
    numbers = fit.frame.select_dtypes("number")
    np.testing.assert_allclose(fit.reestimate(TRAINING).frame[numbers.columns], numbers, 1e-9, 1e-9)


def test_reestimating_takes_the_fits_column_of_weights_and_the_new_rows_priors():
    root = load(FILES / "anova.rds").reestimate(NEW).frame.loc[1]
    assert root.yval == pytest.approx(np.average(NEW.y, weights=NEW.w))
    root = load(FILES / "root.rds").reestimate(NEW).frame.loc[1]
    assert root.prob_petit == pytest.approx((NEW.kind[NEW.x.notna()] == "petit").mean())


def test_a_response_that_cannot_be_computed_is_read_from_a_column_of_its_name():
    fit = load(FILES / "unused_class.rds")
    with pytest.raises(ValueError, match=r"must have the column 'factor\(kind"):
        fit.reestimate(TRAINING)
    rows = TRAINING.rename(columns={"kind": 'factor(kind, c(levels(kind), "géant"))'})
    np.testing.assert_allclose(fit.reestimate(rows).frame.dev, fit.frame.dev)


def test_a_survival_tree_gets_its_curves_from_rows():
    fit = load(FILES / "exp.rds")
    with pytest.raises(ValueError, match=r"comes from R.*reestimate"):
        fit.survival_curves()
    assert len(fit.reestimate(TRAINING).survival_curves())


def test_no_rows_are_kept_though_r_saved_them():
    fit = load(FILES / "class.rds")
    with pytest.raises(ValueError, match="needs the training rows"):
        fit.residuals()
    assert len(fit.residuals(data=TRAINING)) == len(TRAINING)


def test_rows_that_rs_fit_placed_otherwise_are_refused_with_a_remedy():
    fit = load(FILES / "anova.rds")
    rows = TRAINING[:-1]
    with pytest.raises(ValueError, match=r"R's fit may have placed.*reestimate\(data\)"):
        fit.residuals(data=rows)
    np.testing.assert_allclose(
        np.average(fit.reestimate(rows).residuals(), 0, rows.w), 0, atol=1e-9
    )


def test_a_level_that_r_would_refuse_is_routed_as_missing():
    fit = load(FILES / "in_function.rds")
    with pytest.warns(UserWarning, match="never saw"):
        unknown = fit.predict(NEW.assign(group="unknown"))
    assert unknown.equals(fit.predict(NEW.assign(group=None)))


def test_choosing_by_rs_xerror_warns_only_where_the_loss_is_asymmetric():
    fit = load(FILES / "class.rds")
    with pytest.warns(UserWarning, match="R transposes the loss matrix"):
        fit.prune("1se")
    fit.stability(2, prune="1se", data=TRAINING)
    load(FILES / "text.rds").prune("1se")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_long_cut_has_rs_seven_digits_in_rules_and_pictures():
    fit = load(FILES / "terms.rds")
    assert "2) scale(x)< 0.1029416 " in "".join(ANSWERS["terms.rds"]["print"])
    assert fit.rules().rule.iloc[0].startswith("scale(x) < 0.1029416 & log(size) < -0.6019864 &")
    assert not re.search(r"\d{8}", " ".join(each.get_text() for each in fit.plot().texts))


def test_a_date_too_early_to_be_known_for_one_takes_dates_or_rs_days():
    fit = load(FILES / "births.rds")
    assert "born< -3633.5" in str(fit)
    born = pd.to_datetime(["1960-01-20", "1960-01-21"])
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert each.predict({"born": born}).tolist() == [0, 1]
        assert each.predict({"born": [-3634, -3633]}).tolist() == [0, 1]


def test_latin_1_is_decoded():
    assert "town=Genève,Zürich" in str(load(FILES / "latin1.rds"))


def test_a_date_is_shown_as_one():
    assert "2) day< 18497 74" in "".join(ANSWERS["dates.rds"]["print"])
    assert "2) day< 2020-08-23 74" in str(load(FILES / "dates.rds"))


def test_a_time_needs_its_zone_and_a_duration_is_rs_number():
    fit = load(FILES / "times.rds")
    at = pd.to_datetime(["2020-06-02 08:00", "2020-06-02 09:00", None, None])
    rows = pd.DataFrame({"at": at.tz_localize("Europe/Paris"), "hours": [1, 1, 20, 21]})
    assert fit.predict(rows).tolist() == [0, 1, 0, 1]
    assert "at< 2020-06-02 06:30:00+00:00" in str(fit)
    with pytest.raises(TypeError, match=r"'at' must hold dates with a time zone.*R did not save"):
        fit.predict(rows.assign(at=at))
    with pytest.raises(TypeError, match="'hours' must hold numbers"):
        fit.predict(rows.assign(hours=pd.to_timedelta(rows.hours, "h")))


def test_a_snipped_tree_gets_the_cp_table_that_snipping_gives_here():
    table = load(FILES / "snipped.rds").cptable
    rows = TRAINING.assign(
        grade=pd.Categorical(TRAINING.grade, ["none", "low", "mid", "high", "top"], ordered=True)
    )
    wanted = rpart("y ~ x + size + grade", rows).snip_rpart(2).cptable
    columns = ["CP", "nsplit", "rel error"]
    np.testing.assert_allclose(table[columns], wanted[columns], 1e-9)
    assert table.xerror.isna().tolist() == wanted.xerror.isna().tolist()


def test_an_unused_last_class_has_a_probability_of_zero():
    shares = predict(load(FILES / "unused_class.rds"), NEW, "prob")
    assert shares.columns.tolist() == ["petit", "moyen", "élevé", "géant"]
    assert not shares["géant"].any()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_a_constant_response_leaves_no_nan_in_the_tree():
    fit = load(FILES / "constant.rds")
    assert fit.cptable[["CP", "nsplit", "rel error"]].to_numpy().tolist() == [[0.01, 0, 1]]
    assert "mean=0, MSE=0" in "".join(printed(fit.summary))


def test_a_formula_of_a_thousand_predictors():
    fit = load(FILES / "wide.rds")
    assert fit.predict(pd.DataFrame({"V2": [0, 1]})).tolist() == [1, 0]


REFUSALS = {
    "mean.rds": r"term I\(x - mean\(x\)\) .* 'mean' needs the training rows",
    "cut.rds": r"term cut\(x, 3\) .* 'cut' needs the range",
    "inner_scale.rds": r"term I\(2 \* scale\(x\)\) .* 'scale' needs the centre",
    "quantile.rds": "'quantile' needs the training rows",
    "codes.rds": r"term as.numeric\(group\) .* needs the class of its column",
    "order.rds": "'>' needs the order of its column's values",
    "labels.rds": "'factor' needs the levels",
    "poly.rds": "there is no function 'poly'",
    "own.rds": "there is no function 'halve'",
    "days.rds": r"term I\(day \+ 1\) .* it holds dates",
    "dollar.rds": r"term few\$x",
    "user.rds": "got 'user'. A user-written method",
    "lm.rds": "got one of class 'lm'",
    "list.rds": "got a list",
    "caret.rds": r"class 'train'.* save fit\$finalModel",
    "two.RData": r"got several, \['first', 'second'\]",
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause(name):
    with pytest.raises(ValueError, match=f"refused_{name} cannot be opened: .*{REFUSALS[name]}"):
        load(FILES / f"refused_{name}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((FILES / "anova.rds").read_bytes()[:-50], "is damaged: it cannot be decompressed"),
        (gzip.compress(b"x,y\n1,2\n"), "is not a model file"),
        (b"\x28\xb5\x2f\xfd", 'zstd. In R, save it with compress = "gzip"'),
    ],
    ids=["compressed", "other", "zstd"],
)
def test_an_unreadable_file(content, message, tmp_path):
    (tmp_path / "fit.rds").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "fit.rds")


@pytest.mark.parametrize("name", ["root.rds", "text.rds"])
def test_an_uncompressed_file_that_is_cut_short_anywhere(name, tmp_path):
    content = (FILES / name).read_bytes()
    if name == "text.rds":
        content = gzip.decompress(content)
    for length in range(3, len(content) - 10, 499):
        (tmp_path / "fit.rds").write_bytes(content[:length])
        with pytest.raises(ValueError, match="is damaged: it is cut short"):
            load(tmp_path / "fit.rds")


@pytest.mark.parametrize(
    ("column", "dtype", "message"),
    [
        ("node", ">i4", "a node is out of order"),
        ("nsurrogate", ">i4", "the splits do not fit the nodes"),
        ("complexity", ">f8", "a complexity exceeds its parent's"),
    ],
)
def test_a_tree_with_a_column_reversed_is_damaged(column, dtype, message, tmp_path):
    content = gzip.decompress((FILES / "anova.rds").read_bytes())
    values = load(FILES / "anova.rds").frame.reset_index()[column].to_numpy().astype(dtype)
    (tmp_path / "fit.rds").write_bytes(content.replace(values.tobytes(), values[::-1].tobytes()))
    with pytest.raises(ValueError, match=f"is damaged: {message}"):
        load(tmp_path / "fit.rds")


def test_without_rdata_the_error_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "rpartpy.storage.from_r.parser", raising=False)
    monkeypatch.setitem(sys.modules, "rdata.parser", None)
    with pytest.raises(ImportError, match=r"pip install 'rpartpy\[r\]'"):
        load(FILES / "anova.rds")
