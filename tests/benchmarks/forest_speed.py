"""Forests against scikit-learn, ydf and ranger: python -m tests.benchmarks.forest_speed

Everyone grows 100 trees, each on 63% of the rows, with the same `mtry` and smallest leaf, on every
core. Ours also chooses its shrinkage and finds its out-of-bag error; the peers are spared theirs.
A time is the best of a second's runs, so work that takes longer than that is run once.
"""

import os
from functools import partial

import numpy as np
import pandas as pd
import ydf
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from rpartpy import Method, datasets, forest

from ..support import BIRTHWEIGHT
from .data import friedman
from .peers import best_time, times_in_r
from .tables import duration, print_table

_TREES, _LEAF = 100, 5
_THREADS = os.cpu_count()


def factors(rows, predictors=20):
    """Friedman's function, seen through unordered factors of 2 to 8 levels."""
    _, data = friedman(rows, predictors=predictors)
    random = np.random.default_rng(2)
    for at, name in enumerate(data.columns[:-1]):
        levels = random.permutation(list("abcdefgh"[: 8 - at % 7]))
        data[name] = pd.Categorical(levels[(data[name] * len(levels)).astype(int)])
    return data.assign(y=pd.qcut(data.y, 2, ["low", "high"]).cat.as_unordered())


def _with_classes(data, response):
    return data.drop(columns=response).assign(y=pd.Categorical(data[response].astype(str)))


def workloads():
    """Each one's name, its frame with the response as `y`, and its `mtry`."""
    births = datasets.load("lowbwt")[BIRTHWEIGHT.replace("~", "+").split(" + ")]
    cells = datasets.load("Bcell")
    yield "20,000 x 20 numbers, regression", friedman(20_000)[1], 6
    yield "20,000 x 20 numbers, 5 classes", _with_classes(friedman(20_000, "class")[1], "y"), 4
    yield "20,000 x 20 factors, 2 classes", factors(20_000), 4
    yield "Bcell, 90 x 12,625", _with_classes(cells, "stage"), 112
    yield "lowbwt, 189 x 8", _with_classes(births, "Category"), 2


def ours(data, mtry, **settings):
    like_peers = {"minbucket": _LEAF, "minsplit": 2 * _LEAF, "maxsurrogate": 0, "correction": False}
    return forest("y ~ .", data, _TREES, mtry=mtry, **like_peers, **settings)


def time_ours(data, mtry):
    model = ours(data, mtry)
    growing = best_time(partial(ours, data, mtry), warm_up=False)
    return growing, best_time(partial(model.predict, data))


def time_scikit_learn(data, mtry):
    """It gets a ready array, with factors as their codes, and the better of one thread and all."""
    codes = {name: each.cat.codes for name, each in data.select_dtypes("category").items()}
    x, is_class = data.assign(**codes).drop(columns="y").to_numpy(np.float32), "y" in codes
    kind = RandomForestClassifier if is_class else RandomForestRegressor
    model = kind(_TREES, max_features=mtry, min_samples_leaf=_LEAF, random_state=0)
    times = []
    for threads in (1, _THREADS) if len(data) < 1000 else (_THREADS,):
        fit = partial(model.set_params(n_jobs=threads).fit, x, codes.get("y", data.y))
        predict = partial(model.predict_proba if is_class else model.predict, x)
        times.append((best_time(fit, warm_up=False), best_time(predict, warm_up=False)))
    return np.min(times, axis=0)


def time_ydf(data, mtry):
    columns = {name: np.array(each.tolist()) for name, each in data.items()}
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if data.y.dtype == "category" else ydf.Task.REGRESSION,
        num_trees=_TREES,
        num_candidate_attributes=mtry,
        min_examples=_LEAF,
        max_depth=31,
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=_THREADS,
    )
    models = []
    growing = best_time(lambda: models.append(learner.train(columns, verbose=0)), warm_up=False)
    return growing, best_time(partial(models[0].predict, columns), warm_up=False)


def time_ranger(data, mtry):
    """It gets `x` and `y`, since its formulas are slow. It orders each factor's levels once."""
    setup = f"""
library(ranger); x <- d[names(d) != "y"]
if (all(sapply(x, is.numeric))) x <- as.matrix(x)
grow <- function() ranger(
  x = x, y = d$y, num.trees = {_TREES}, mtry = {mtry}, min.bucket = {_LEAF},
  min.node.size = {2 * _LEAF - 1}, probability = is.factor(d$y), oob.error = FALSE,
  respect.unordered.factors = "order", num.threads = {_THREADS}, verbose = FALSE)
"""
    predicting = f"predict(model, x, num.threads = {_THREADS})"
    return times_in_r(data, ["model <<- grow()", predicting], setup)


PEERS = {"scikit-learn": time_scikit_learn, "ydf": time_ydf, "ranger": time_ranger}


def forests():
    """Forests of 100 trees with leaves of 5: growing, and predicting the same rows"""
    for name, data, mtry in workloads():
        times = {peer: measure(data, mtry) for peer, measure in PEERS.items()}
        for at, (work, taken) in enumerate(zip(("Grow", "Predict"), time_ours(data, mtry))):
            theirs = {peer: duration(each[at]) for peer, each in times.items()}
            fastest = min(each[at] for each in times.values())
            lead = {"Ours": duration(taken), "Over the fastest": f"{fastest / taken:.1f}x"}
            yield {"Data": name, "mtry": str(mtry), "Work": work, **theirs, **lead}


def forests_from_sums():
    """A forest of 100 trees from a user's method, against the built-in one that it copies"""
    squares = Method.from_sums(
        lambda y, wt, parms: np.column_stack([wt, wt * y, wt * y**2]),
        lambda sums, parms: sums[1] / sums[0],
        lambda sums, parms: sums[2] - sums[1] ** 2 / sums[0],
        error=lambda y, label, parms: (y - label) ** 2,
    )
    name, data, mtry = next(workloads())
    built_in, own = (
        best_time(partial(ours, data, mtry, method=each), seconds=5) for each in ("anova", squares)
    )
    times = {"anova": duration(built_in), "from_sums": duration(own)}
    yield {"Data": name, **times, "Ratio": f"{own / built_in:.2f}"}


if __name__ == "__main__":
    print_table(forests)
    print_table(forests_from_sums)
