"""A row's prediction depends on that row alone, and on nothing that changes after the fit."""

import functools
import pickle
import warnings

import numpy as np
import pandas as pd
import patsy
import pytest

from rpartpy import cross_predict, load, rpart

from .generated import draw_expression, make_data

SETTINGS = {"cp": 0, "minsplit": 2, "xval": 0, "maxcompete": 0}
CUTOFF = 0.0


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    return pd.DataFrame(
        {
            "x": x,
            "gappy": np.where(rng.random(200) < 0.1, np.nan, x),
            "k": rng.integers(0, 6, 200),
            "g": rng.choice(list("aabbbc"), 200),
            "f": pd.Categorical(rng.choice(list("uvw"), 200), list("wuv")),
            "o": pd.Categorical(rng.choice(["low", "high"], 200), ["low", "high"], ordered=True),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 400, 200), "D"),
            "y": x + rng.normal(size=200),
        },
        index=rng.permutation(200) + 50,
    )


def as_typed(frame, row):
    """One row with no dtypes to lean on: no declared levels, and None for a gap."""
    return {name: [None if pd.isna(value) else value] for name, value in frame.iloc[row].items()}


@pytest.mark.parametrize("seed", range(120))
def test_rows_predict_singly_as_they_do_together(seed, path):
    data = make_data().assign(y=np.random.default_rng(seed).normal(size=24))
    with warnings.catch_warnings(action="ignore"):
        # A term of nothing but gaps needs another predictor beside it.
        fit = rpart(f"y ~ I({draw_expression(seed)}) + I(0 * w)", data, **SETTINGS)
    fit.save(path)
    together = fit.predict(type="node").tolist()
    for model in (fit, load(path), pickle.loads(pickle.dumps(fit))):
        assert model.predict(data, "node").tolist() == together
        rows = range(seed % 2, len(data), 2)
        singly = [model.predict(as_typed(data, row), "node").item() for row in rows]
        assert singly == together[seed % 2 :: 2]


class Shrink:
    """A stateful transform of a user's."""

    def memorize_chunk(self, x, by):
        self.ends = np.nanquantile(x, [by, 1 - by])

    def memorize_finish(self):
        self.width = float(np.ptp(self.ends))

    def transform(self, x, by):
        return np.clip(x, *self.ends) / self.width - self.ends.mean()


shrink = patsy.stateful_transform(Shrink)


def spread(values):
    return values.max() - values.min()


def codes(values):
    return values.cat.codes


def is_high(values):
    return values > "low"


@pytest.mark.parametrize(
    ("term", "functions"),
    [
        ("I(x / mean(x) + median(k) * sd(x))", {}),
        ("I(x > quantile(gappy, 0.3, na.rm = TRUE))", {}),
        ("I((x - min(x)) / (max(x) - min(x)))", {}),
        ("I(day > median(day))", {}),
        ("as.numeric(day - min(day))", {}),
        ("cut(x, 4)", {}),
        ("cut(x, np.percentile(x, [0, 30, 100]), include.lowest = TRUE)", {}),
        ("pd.cut(x, 4)", {}),
        ("pd.qcut(gappy, 4, labels=False)", {}),
        ("I(gappy - gappy.mean())", {}),
        ("I(x / np.std(x) - np.nanmedian(gappy))", {}),
        ("I(x > (2 * x).quantile(0.4))", {}),
        ("I(x / spread(x))", {}),
        ("I(x * len(g.unique()))", {}),
        ("patsy.center(gappy)", {}),
        ("patsy.standardize(gappy, ddof=1)", {}),
        ("patsy.bs(gappy, df=1, degree=1)", {"patsy.bs": patsy.bs}),
        ("shrink(gappy, by=0.1)", {"shrink": shrink}),
        ("as.numeric(f)", {}),
        ("as.numeric(factor(g))", {}),
        ("factor(g, labels = c('one', 'two', 'three'))", {}),
        ("I(o > 'low')", {}),
        ("codes(f)", {"codes": codes}),
        ("is_high(o)", {"is_high": is_high}),
        ("gappy.fillna(gappy.median())", None),
        ("g.map(y.groupby(g).mean())", None),
        ("k.map(k.value_counts())", None),
        ("f.cat.codes", None),
        ("day.dt.month", None),
        ("g.str.upper().str[0]", None),
        ("np.select([gappy > 1, x > 0], [2, 1])", {"np.select": np.select}),
    ],
)
def test_what_a_term_learns_is_remembered(data, path, term, functions):
    fit = rpart(f"y ~ {term} + I(0 * x)", data, **SETTINGS)
    assert len(fit.frame) > 1
    models, wanted = [fit, pickle.loads(pickle.dumps(fit))], fit.predict(type="node")
    if functions is not None:
        fit.save(path)
        models.append(load(path, functions))
    for model in models:
        assert model.predict(data[data.x > 0], "node").equals(wanted[data.x > 0])
        singly = [model.predict(as_typed(data, row), "node").item() for row in range(12)]
        assert singly == wanted.tolist()[:12]


def standardise(values):
    return (values - values.mean()) / values.std()


def winsorise(values):
    return values.clip(upper=values.quantile(0.999))


def impute(values):
    return values.fillna(values.mean())


def by_position(values):
    return values + np.arange(len(values))


def nudge(values):
    return values + values.mean() / 1000


def jitter(values):
    return values + np.random.default_rng().normal(size=len(values))


def encode(values):
    return pd.factorize(values)[0]


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "I(x.rank() > 100)",
        "x.rolling(3).mean()",
        "x.shift(1)",
        "np.cumsum(x)",
        "gappy.ffill()",
        "x.groupby(g).transform('mean')",
        "k.duplicated()",
        "standardise(x)",
        "winsorise(x)",
        "impute(gappy)",
        "impute(x)",  # Only new rows have gaps.
        "by_position(x)",
        "I(nudge(x) > 0)",
        "jitter(x)",
        "encode(g)",
        "g.astype('category').cat.codes",
    ],
)
def test_what_cannot_be_remembered_fits_but_does_not_predict(data, term):
    fit = rpart(f"y ~ {term}", data, **SETTINGS)
    assert len(fit.predict()) == fit.frame.n[1] and len(fit.frame) > 1
    for model in (fit, pickle.loads(pickle.dumps(fit))):
        for rows in (data, data.head(1)):
            with pytest.raises(ValueError, match="Make it a column"):
                model.predict(rows)
    with pytest.raises(ValueError, match="Make it a column"):
        cross_predict(f"y ~ {term}", data, 2)


def test_a_dependence_that_only_new_rows_show_is_found(data):
    def mend(values):
        return values.mask(values > 100, values.median())

    fit = rpart("y ~ mend(x)", data)
    assert fit.predict(data).equals(fit.predict())
    with pytest.raises(ValueError, match="mend"):
        fit.predict({"x": [1.0, 2.0, 999.0]})


def test_later_changes_do_not_reach_a_fit(data, monkeypatch):
    keep, shifts = ["a"], {"k": 1}

    def shifted(values):
        return values + shifts["k"]

    def above(values):
        return shifted(values) > CUTOFF + 1

    among = functools.partial(np.isin, test_elements=keep)

    def queried(values):
        return values.to_frame("value").eval("value > @CUTOFF")

    each = np.vectorize(above)
    terms = ["np.isin(g, keep)", "I(g %in% keep)", "I(x > CUTOFF)"]
    terms += ["above(x)", "among(g)", "each(x)", "queried(x)"]
    fits = []
    for term in terms:
        fits.append(rpart(f"y ~ {term}", data, **SETTINGS))
    keep.append("b")
    shifts["k"] = 5
    monkeypatch.setitem(globals(), "CUTOFF", 2.0)
    assert among(["b"]).all() and each(-1) and not queried(pd.Series([1.0])).any()
    for fit in fits:
        assert len(fit.frame) == 3 and fit.predict(data).equals(fit.predict())


def test_a_frozen_function_keeps_its_sentinels_and_its_recursion(data):
    unset, shared = object(), []

    def halved(values, times=unset, log=shared):
        assert log is shared
        return halved(values, 2) if times is unset else values / times

    assert rpart("y ~ halved(x)", data).predict(data).equals(rpart("y ~ x", data).predict(data))


def test_a_function_cannot_change_the_data(data):
    def vandal(values):
        values[:] = 0
        return values

    before = data.copy()
    rpart("y ~ vandal(x) + x", data)
    assert data.equals(before)


@pytest.mark.parametrize(
    "function",
    [
        lambda values: values.sort_values(),
        lambda values: values.dropna(),
        lambda values: pd.concat([values[values > 0], values[values <= 0]]),
        lambda values: pd.Series(dict(reversed(list(values.items())))),
        lambda values: pd.Series(values.to_numpy()),
    ],
)
def test_a_functions_series_is_aligned(data, function):
    fit, wanted = rpart("y ~ function(gappy)", data), rpart("y ~ gappy", data)
    assert fit.predict(data).equals(wanted.predict(data))


def test_a_lookup_is_not_taken_for_a_shuffle(data):
    rates = pd.Series([5.0, 1, 4, 2, 3, 0])

    def rate(codes):
        return rates.loc[codes]

    fit = rpart("rates_of ~ rate(k)", data.assign(rates_of=rate(data.k).to_numpy()), **SETTINGS)
    assert fit.predict({"k": [1, 0, 2]}).tolist() == [1, 5, 4]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(x > median(x)) + cut(gappy, 3)",
        "y ~ g.map(y.groupby(g).mean()) + shrink(x, 0.2)",
        "I(y - mean(y)) ~ as.numeric(factor(g)) + scale(x)",
    ],
)
def test_each_fold_learns_afresh(data, formula):
    folds, wanted = np.arange(200) % 3, pd.Series(np.nan, data.index)
    for fold in range(3):
        fit = rpart(formula, data[folds != fold], **SETTINGS)
        wanted[folds == fold] = fit.predict(data[folds == fold])
    found = cross_predict(formula, data, folds, **SETTINGS)
    np.testing.assert_allclose(found, wanted)


def test_classes_whose_names_are_learnt_are_matched_by_position(data):
    found = cross_predict("cut(x, 3) ~ x", data, 4)
    assert (found.cat.codes == pd.cut(data.x, 3).cat.codes).mean() > 0.8


def test_a_level_that_a_term_never_saw_is_warned_of(data):
    fit = rpart("y ~ as.numeric(factor(g))", data, **SETTINGS)
    with pytest.warns(UserWarning, match="never saw.*'new'"):
        assert fit.predict({"g": ["new"]}).equals(fit.predict({"g": [None]}))


@pytest.mark.parametrize("term", ["as.numeric(town)", "codes(town)", "factor(town, labels = 'T')"])
def test_a_term_names_no_level_that_it_need_not(data, path, term):
    towns = np.select([data.k == 0, data.x > 0], ["Secret", "North"], "South")
    data = data.assign(town=pd.Categorical(towns), unused=np.where(data.k == 0, "Hush", "Quiet"))
    settings = {"subset": data.k > 0}
    fit = rpart(f"y ~ {term} + as.numeric(factor(unused))", data, **settings)
    fit.save(path)
    for stored in (path.read_bytes(), pickle.dumps(fit)):
        assert b"North" in stored
        assert not any(word in stored for word in (b"Secret", b"Hush", b"Quiet"))
    restored = load(path, [codes])
    assert restored.predict(data[data.k > 0]).equals(fit.predict())
    assert restored.residuals(data=data, **settings).equals(fit.residuals())


def test_the_trial_waits_and_is_not_misled_by_later_changes_to_the_data(data):
    calls = []

    class Double:  # A plain function would write to its own copy of the list.
        def __call__(self, values):
            calls.append(len(values))
            return 2 * values

    double, rows = Double(), data.copy()  # noqa: F841
    fit = rpart("y ~ double(x)", data, **SETTINGS)
    assert calls == [len(data)]
    data.iloc[:, 0] = 0.0
    assert fit.predict(rows).equals(fit.predict())
