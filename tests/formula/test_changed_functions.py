"""A model refuses to predict with a function that no longer gives what it gave in the fit."""

import json
import pickle
import types

import numpy as np
import pandas as pd
import pytest

from rpartpy import forest, load, rpart

CHANGED = "no longer gives the values"
SCALE = 1.0
config = types.ModuleType("config")
config.cap = 60


class Settings:
    shift = 0
    fill = 0.0
    names = ("low", "high")


def shifted(x):
    return x + Settings.shift


def capped(x):
    return x.clip(upper=config.cap)


def filled(x):
    return x.fillna(Settings.fill)


def banded(x):
    return np.where(x > 50, Settings.names[1], Settings.names[0])


def scaled(x):
    return x * SCALE


def length(text):
    return text.str.len() + Settings.shift


each_shifted = np.frompyfunc(shifted, 1, 1)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 500)
    return pd.DataFrame(
        {
            "x": x,
            "k": x.astype(int),
            "gappy": np.where(np.arange(500) == 123, np.nan, x),
            "g": np.where(x > 50, "long", "ab"),
            "f": pd.Categorical(np.where(x > 50, "long", "ab")),
            "y": x + rng.normal(size=500),
        }
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


ON_NUMBERS = [
    ("shifted(x)", Settings, "shift", 100),
    ("shifted(k)", Settings, "shift", 1),
    ("I(shifted(x) > 50)", Settings, "shift", 0.01),
    ("capped(x)", config, "cap", 70),
    ("filled(gappy)", Settings, "fill", 50.0),
    ("banded(x)", Settings, "names", ("high", "low")),
]
OTHERS = [
    ("x.map(shifted)", Settings, "shift", 100),
    ("each_shifted(x)", Settings, "shift", 100),
    ("length(g)", Settings, "shift", 100),
    ("length(f)", Settings, "shift", 100),
]


@pytest.mark.parametrize("has_predicted", [False, True])
@pytest.mark.parametrize(("term", "owner", "name", "value"), ON_NUMBERS + OTHERS)
def test_a_changed_setting_is_refused_until_it_is_restored(
    data, monkeypatch, has_predicted, term, owner, name, value
):
    fit = rpart(f"y ~ {term}", data, xval=0)
    if has_predicted:
        fit.predict(data)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        with pytest.raises(ValueError, match=CHANGED):
            fit.predict(data.head(1))
        with pytest.raises(ValueError, match=CHANGED):
            pickle.dumps(fit)
    assert fit.predict(data).equals(fit.predict())


@pytest.mark.parametrize(("term", "owner", "name", "value"), ON_NUMBERS)
def test_a_restored_model_notices_too(data, path, monkeypatch, term, owner, name, value):
    functions = [shifted, capped, filled, banded]
    fit = rpart(f"y ~ {term}", data, xval=0)
    fit.save(path)
    load(path, functions).save(path)
    pickled = pickle.dumps(fit)
    for model in (load(path, functions), pickle.loads(pickled)):
        assert model.predict(data).equals(fit.predict())
    monkeypatch.setattr(owner, name, value)
    for model in (load(path, functions), pickle.loads(pickled)):
        with pytest.raises(ValueError, match=CHANGED):
            model.predict(data)


def test_a_variable_that_changed_before_loading(data, monkeypatch):
    fit = forest("y ~ scaled(x)", data, ntree=3)
    before = fit.predict(data)
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert fit.predict(data).equals(before)
    with pytest.raises(ValueError, match=CHANGED):
        pickle.loads(pickle.dumps(fit)).predict(data)


def test_another_function_of_the_same_name(data, path):
    rpart("y ~ scaled(x)", data).save(path)
    with pytest.raises(ValueError, match=r"scaled\(x\) " + CHANGED):
        load(path, {"scaled": np.sqrt}).predict(data)


def test_the_saved_rows_are_made_up(data, path):
    rpart("y ~ scaled(x) + length(g)", data).save(path)
    of_numbers, of_text = json.loads(path.read_text())["formula"]["predictors"]
    saved = of_numbers["stability"]["columns"]["x"]["array"]
    assert saved == np.linspace(np.floor(data.x.min()), np.ceil(data.x.max()), 33).tolist()
    assert of_text["stability"] is None


def test_a_function_that_takes_only_real_values_is_still_saved(data, path):
    rates = pd.Series([1.0, 2.0], [101, 907])

    def rate(codes):
        return rates.loc[codes].to_numpy()

    data = data.assign(code=np.where(data.x > 50, 101, 907))
    fit = rpart("y ~ rate(code)", data)
    fit.save(path)
    assert load(path, [rate]).predict(data).equals(fit.predict())


def test_a_function_that_renames_its_levels_is_refused():
    class Settings:
        prefix = "band"

    def band(x):
        return np.where(x > 20, f"{Settings.prefix} 2", f"{Settings.prefix} 1")

    data = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40.0)})
    fit = rpart("y ~ band(x)", data)
    Settings.prefix = "group"
    with pytest.raises(ValueError, match="band"):
        fit.predict(data)
