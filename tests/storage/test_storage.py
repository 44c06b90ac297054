import copy
import json
import lzma
import os
import pickle
from functools import partial, reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from rpartpy import Method, anova, bagging, load, loss_matrix, rpart, save
from rpartpy.storage.arrays import pack, read_numbers
from rpartpy.storage.files import write_file
from rpartpy.storage.migration import VERSION

from ..support import METHODS, PREDICTORS, assert_same_tree, formula_for, mixed_data, run_python
from .models import models_of_every_kind

MODELS = Path(__file__).parent / "frozen"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("name", [*METHODS, "user", "bag"])
def test_files_of_format_1_still_open(name):
    """These files, and what they predicted when they were written, are never to be rewritten."""
    model = load(MODELS / f"{name}.json")
    recorded = json.loads((MODELS / "expected.json").read_text())
    assert model.predict(recorded["rows"], "vector").tolist() == pytest.approx(
        recorded[name]["vector"], rel=1e-12
    )
    assert str(model) == recorded[name]["text"]


def test_a_pickle_of_format_1_still_opens():
    assert str(pickle.loads((MODELS / "ordinal.pickle").read_bytes())) == str(
        load(MODELS / "ordinal.json")
    )


def test_pickled_estimators_and_bags_of_format_1_still_open():
    models, data = pickle.loads((MODELS / "others.pickle").read_bytes()), mixed_data(0)
    rows = pd.DataFrame(json.loads((MODELS / "expected.json").read_text())["rows"])[PREDICTORS]
    for name, wanted in json.loads((MODELS / "others.json").read_text()).items():
        predict = getattr(models[name], "predict_proba", models[name].predict)
        np.testing.assert_allclose(predict(rows), wanted, 1e-12)
    estimator = models["classifier"]
    assert estimator.feature_importances_.sum() == pytest.approx(1)
    assert_same_tree(clone(estimator).fit(data[PREDICTORS], data.grade).tree_, estimator.tree_)
    assert len(models["subset"].residuals(data=data)) == (data.time > 0.1).sum()
    with pytest.raises(ValueError, match="xval="):
        models["subset"].xpred(data=data)


@pytest.mark.parametrize("name", ["format_2", "format_3", "format_4"])
def test_files_and_pickles_of_later_formats_still_open(name, path):
    rows = json.loads((MODELS / "expected.json").read_text())["rows"]
    for recorded in json.loads(lzma.decompress((MODELS / f"{name}.json.xz").read_bytes())).values():
        path.write_text(recorded["file"])
        model = load(path)
        assert str(model) == recorded["text"]
        np.testing.assert_allclose(model.predict(rows, "matrix"), recorded["matrix"], 1e-12)
        if "survival" in recorded:
            survival = model.predict(rows, "survival", times=[0.2])
            np.testing.assert_allclose(survival, recorded["survival"], 1e-12)
    for estimator, wanted in pickle.loads((MODELS / f"{name}.pickle").read_bytes()).values():
        assert estimator.predict(pd.DataFrame(rows)[PREDICTORS]).tolist() == pytest.approx(wanted)


def test_a_users_model_works_in_a_new_process_without_its_functions(cars, path):
    def init(y, offset, parms, wt):
        return {
            "y": y,
            "parms": y,
            "print": lambda yval, ylevel, digits: [f"${each:.0f}" for each in yval],
        }

    fit = rpart(
        "Price ~ . + log(Mileage)",
        cars,
        method=Method(init, lambda *given: anova.eval(*given), anova.split),
    )
    fit.save(path)
    code = """
import sys
from rpartpy import datasets, load
fit = load(sys.argv[1])
print(fit, fit.predict(datasets.load("cu.summary")).sum())
"""
    assert run_python(code, path) == f"{fit} {fit.predict(cars).sum()}\n"
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_no_rows_are_stored(path):
    sizes = []
    for rows in (200, 20_000):
        data = mixed_data(0, rows).assign(
            value=lambda data: data.value.where(data.index > 0, 9.87654321)
        )
        settings = {
            "maxdepth": 1,
            "weights": data.weight,
            "subset": data.time > 0,
            "xval": data.fold,
        }
        fit = rpart(
            formula_for("anova"),
            data.rename(lambda row: f"patient{row}"),
            **{key: np.asarray(each)[()] for key, each in settings.items()},
        )
        fit.where, fit.save(path)
        assert "patient" not in path.read_text() and "9.876" not in path.read_text()
        sizes.append((path.stat().st_size, len(pickle.dumps(fit))))
    assert max(np.divide(*sizes[::-1])) < 1.2


def test_a_restored_model_asks_for_data(path):
    data = mixed_data(0)
    fit = rpart(formula_for("exp"), data, weights="weight", parms={"shrink": 2})
    fit.save(path)
    restored = load(path)
    for verb in (restored.residuals, restored.xpred, lambda: restored.importance("breiman")):
        with pytest.raises(ValueError, match="pass data="):
            verb()
    assert restored.residuals(data=data).equals(fit.residuals())
    assert restored.xpred(data=data).equals(fit.xpred())
    assert restored.importance("breiman", data=data).equals(fit.importance("breiman"))
    assert copy.deepcopy(fit).where.equals(fit.where)
    with pytest.raises(ValueError, match="data must be that of the fit"):
        restored.residuals(data=data.head(150))


@pytest.mark.parametrize(
    "values",
    [
        pd.cut(np.arange(90), 3),
        pd.Categorical(np.repeat([0.5, np.inf, -1], 30)),
        pd.Categorical(np.repeat([True, False, True], 30)),
        pd.Categorical(pd.date_range("2020", periods=3, tz="Europe/Paris").repeat(30)),
        pd.Categorical(pd.period_range("2020", periods=3, freq="Q").repeat(30)),
        pd.Categorical(np.repeat(np.array([1, "2", "ü"], object), 30)),
    ],
)
def test_levels_keep_their_types(values, path):
    data = pd.DataFrame({"x": values, "y": values})
    save(rpart("y ~ x", data), path)
    assert load(path).predict(data, "class").tolist() == data.y.tolist()


def test_a_bag(path):
    data = mixed_data(0)
    bag = bagging(formula_for("ordinal"), data, 5, method="ordinal")
    bag.save(path)
    for restored in (load(path), pickle.loads(pickle.dumps(bag))):
        assert restored.predict(data, "prob").equals(bag.predict(data, "prob")) and str(
            restored
        ) == str(bag)
        with pytest.raises(ValueError, match="restored bag"):
            _ = restored.oob_prediction


def test_the_caller_hands_over_their_functions(iris, path):
    def bent(values, power):
        return values**power

    power = 3  # noqa: F841
    fit = rpart(
        "Species ~ bent(Petal.Width, power) + np.log(Petal.Length) + np.tanh(Sepal.Width)", iris
    )
    fit.save(path)
    with pytest.raises(ValueError, match="calls bent: pass functions="):
        load(path)
    restored = load(path, {"bent": bent, "np": np})
    assert_same_tree(restored, fit)
    assert restored.predict(iris).equals(fit.predict(iris))
    with pytest.raises(ValueError, match="Move that code into a function"):
        rpart("Species ~ Petal.Width.clip(1, 2)", iris).save(path)


def test_a_files_weights_cannot_run_code(path, tmp_path):
    data = {"x": range(1, 41), "y": range(40)}
    fit = rpart("y ~ x", data, weights="1 / x")
    fit.save(path)
    assert load(path).residuals(data=data).equals(fit.residuals())
    state = json.loads(path.read_text())
    state["arguments"]["weights"] = f"x.to_csv('{(tmp_path / 'made').as_posix()}')"
    path.write_text(json.dumps(state))
    for verb in (load(path).reestimate, load(path).leaves, load(path).residuals):
        with pytest.raises(ValueError, match="weights"):
            verb(data=data)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("nodes", "number", 1), 1),
        (("nodes", "number", 2), 7),
        (("nodes", "nsurrogate", 0), 99),
        (("nodes", "fallback", 0), 3),
        (("splits", "var", 0), 4),
        (("splits", "var", 0), -1),
        (("splits", "level_count", 0), 0),
        (("levels", 0), 10**6),
        (("labels", 0), []),
    ],
)
def test_a_damaged_tree_is_refused(cars, path, place, value):
    rpart("Price ~ .", cars).save(path)
    state = json.loads(path.read_text())
    holder = state["trees"][0]
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_a_block_holds_the_arrays_that_it_was_given(path):
    data = mixed_data(0, 2000)
    bag = bagging(formula_for("class"), data, 60, weights="weight", maxcompete=1)
    bag.save(path)
    assert len(bag.trees.blocks) > 1
    for restored in (load(path), pickle.loads(pickle.dumps(bag))):
        for got, wanted in zip(restored.trees, bag.trees, strict=True):
            assert [each.tobytes() for each in got] == [each.tobytes() for each in wanted]


def test_a_deep_tree_is_packed_and_whole(path):
    fit = rpart(formula_for("exp"), mixed_data(0, 3000), cp=0, minsplit=4, xval=0)
    fit.save(path)
    assert "bytes" in json.loads(path.read_text())["trees"][0]["nodes"]["risk"]
    restored = load(path)
    assert_same_tree(restored, fit)
    assert restored.leaves().equals(fit.leaves())
    assert restored.survival_curves().equals(fit.survival_curves())


@pytest.mark.parametrize("odd", [255, 256, 2**16, 2**32 - 1, 2**32, 0.5, -0.0, -1, np.nan, np.inf])
@pytest.mark.parametrize("repeats", [0, 1, 9])
def test_packing_keeps_every_bit(odd, repeats):
    column = np.tile([0.0, 7.0, odd], repeats)
    assert read_numbers(pack(column)).tobytes() == column.tobytes()


@pytest.mark.parametrize(
    ("place", "change"),
    [
        (("nodes", "reason"), lambda values: pack(values[::-1])),
        (("nodes", "reason"), lambda values: pack(np.append(values[:-1], 0))),
        (("nodes", "ncompete"), lambda values: pack(values + 2**31 - 1)),
        (("nodes", "n"), lambda values: pack(values[1:])),
        (("nodes", "n"), lambda values: pack(values) | {"type": "O"}),
        (("nodes", "n"), lambda values: pack(values) | {"bytes": "*"}),
        (("nodes", "risk"), lambda values: pack(values[:1]) | {"places": pack(0 * values + 1)}),
        (("nodes", "risk"), lambda values: pack(values[:1]) | {"places": pack(0 * values + 0.5)}),
        (("nodes", "complexity"), lambda values: pack(-values)),
        (("splits", "var"), lambda values: pack(values + 4)),
        (("label_places",), lambda values: pack(values + 1)),
        (("label_places",), lambda values: pack(values - 1)),
    ],
)
def test_a_damaged_block_is_refused(cars, path, place, change):
    bagging("Type ~ .", cars, 3).save(path)
    state = json.loads(path.read_text())
    holder = reduce(getitem, place[:-1], state["trees"][0])
    holder[place[-1]] = change(read_numbers(holder[place[-1]]))
    write_file(state, path)
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_a_block_of_trees_is_not_taken_for_one(cars, path):
    bagging("Price ~ .", cars, 2).save(path)
    trees = json.loads(path.read_text())["trees"]
    rpart("Price ~ .", cars).save(path)
    write_file(json.loads(path.read_text()) | {"trees": trees}, path)
    with pytest.raises(ValueError, match="neither a tree nor a bag"):
        load(path)


def test_a_small_file_cannot_ask_for_a_huge_table_of_labels(cars, path):
    bagging("Type ~ .", cars, 50).save(path)
    state = json.loads(path.read_text())
    block = state["trees"][0]
    block["labels"] = [[1]] * 10_000
    block["label_places"] = [0] * len(read_numbers(block["label_places"]))
    write_file(state, path)
    with pytest.raises(ValueError, match="too few labels for its nodes"):
        load(path)


def test_many_nodes_that_share_a_few_wide_labels_are_saved_whole(path):
    data = pd.DataFrame({"x": np.arange(300) // 150, "y": np.arange(300) // 150})
    data["y"] = pd.Categorical(data.y, range(400))
    bag = bagging("y ~ x", data, 300, groups="x")
    bag.save(path)
    assert not any("label_places" in block for block in json.loads(path.read_text())["trees"])
    assert load(path).predict(data).equals(bag.predict(data))


def test_a_probability_too_many_is_refused(path):
    models_of_every_kind()["probabilities"].save(path)
    state = json.loads(path.read_text())
    labels = state["trees"][0]["labels"]
    labels.append(labels[-1])
    write_file(state, path)
    with pytest.raises(ValueError, match="do not fit the classes"):
        load(path)


def test_other_files_get_a_clear_error(cars, path):
    rpart("Price ~ .", cars).save(path)
    text = path.read_text()
    for content, message in [
        (text[:-9], "not JSON"),
        ("[]", "not a model"),
        ("[" * 10**5, "not JSON"),
        (text.replace(f'"version":{VERSION}', f'"version":{VERSION + 1}'), "newer"),
    ]:
        path.write_text(content)
        with pytest.raises(ValueError, match=message):
            load(path)


def test_a_failure_leaves_the_old_file_whole(cars, path, monkeypatch):
    path.write_text("old")

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        rpart("Price ~ .", cars).save(path)
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_a_file_with_the_wrong_style_still_gives_its_methods_residuals(cars, path):
    fit = rpart("Price ~ .", cars)
    fit.save(path)
    path.write_text(path.read_text().replace("AnovaStyle", "RateStyle"))
    assert load(path).residuals(data=cars).equals(fit.residuals())


def test_a_labelled_loss_matrix_is_saved(lowbwt, path):
    loss = loss_matrix("quad", lowbwt.Category)
    fit = rpart("Category ~ age + lwt", lowbwt, parms={"loss": pd.DataFrame(loss).iloc[::-1]})
    fit.save(path)
    assert load(path).residuals(data=lowbwt).equals(fit.residuals())


@pytest.mark.parametrize("grow", [rpart, partial(bagging, nbagg=3)])
def test_nothing_is_stored_of_excluded_rows(grow, path):
    towns = np.repeat(["Aston", "Brill", "Secret town"], 40)
    data = pd.DataFrame({"town": towns, "kind": np.repeat(["a", "b", "Secret kind"], 40)})
    data["idle"] = pd.Categorical(np.resize(["Secret idler", "Secret too"], 120))
    settings = {"subset": "town != 'Secret town'", "maxcompete": 0, "maxsurrogate": 0}
    loss = pd.DataFrame(1 - np.eye(3), *[["a", "b", "Secret kind"]] * 2)
    model = grow("kind ~ town + idle", data, parms={"loss": loss}, **settings)
    model.save(path)
    assert b"Secret" not in path.read_bytes() + pickle.dumps(model)
    restored, used = load(path), data.head(80)
    assert restored.predict(used, "class").tolist() == used.kind.tolist()
    np.testing.assert_array_equal(restored.predict(used, "prob"), model.predict(used, "prob"))
    if grow is rpart:
        assert restored.xpred(data=data, subset=settings["subset"]).equals(model.xpred())
