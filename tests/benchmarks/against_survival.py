"""Survival forests beside scikit-survival's, and what curves cost a large tree."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sksurv.datasets import load_aids, load_breast_cancer, load_veterans_lung_cancer, load_whas500
from sksurv.ensemble import RandomSurvivalForest
from sksurv.metrics import concordance_index_censored, integrated_brier_score
from sksurv.util import Surv

from rpartpy import datasets, forest, rpart

from .data import friedman
from .peers import best_time
from .tables import duration

TREES, FOLDS = 100, 3
# name: (time, status, predictors), or a function that loads it
COHORTS = {
    "gbsg": ("rfstime", "status", "age meno size grade nodes pgr er hormon"),
    "rotterdam": ("dtime", "death", "year age meno size grade nodes pgr er hormon chemo"),
    "nwtco": ("edrel", "rel", "instit histol stage study age"),
    "flchain": ("futime", "death", "age sex sample.yr kappa lambda flc.grp creatinine mgus"),
    # No default was chosen on these, which come with scikit-survival.
    "whas500": load_whas500,
    "aids": load_aids,
    "veterans": load_veterans_lung_cancer,
    "breast cancer": load_breast_cancer,
}


def _cohort(name):
    """Predictors as numbers, which scikit-survival needs, and the outcomes in its own form."""
    if callable(COHORTS[name]):
        x, y = COHORTS[name]()
        status, time_name = y.dtype.names
        return _as_numbers(x), Surv.from_arrays(y[status], y[time_name])
    time_name, status, predictors = COHORTS[name]
    data = datasets.load(name)
    data = data[data[time_name] > 0]
    return _as_numbers(data[predictors.split()]), Surv.from_arrays(data[status], data[time_name])


def _as_numbers(x):
    return x.apply(lambda each: each.cat.codes if each.dtype == "category" else each).astype(float)


def _ours(x, y):
    data = x.assign(time=y["time"], event=y["event"])
    model = forest("Surv(time, event) ~ .", data, TREES, n_jobs=1)
    return lambda new, times: (model.predict(new), model.predict(new, "survival", times=times))


def _theirs(x, y):
    # The leaf size is that of scikit-survival's guide.
    model = RandomSurvivalForest(TREES, min_samples_leaf=15, random_state=0, n_jobs=1).fit(x, y)

    def predict(new, times):
        steps = np.searchsorted(model.unique_times_, times, "right") - 1
        return model.predict(new), model.predict_survival_function(new, return_array=True)[:, steps]

    return predict


def _cross_validate(fit, x, y):
    """The mean concordance, integrated Brier score and CPU seconds to fit."""
    times, results = np.linspace(*np.quantile(y["time"], [0.1, 0.8]), 30), []
    for kept, held in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y["event"]):
        start = time.process_time()
        predict = fit(x.iloc[kept], y[kept])
        seconds = time.process_time() - start
        risks, survival = predict(x.iloc[held], times)
        concordance = concordance_index_censored(y[held]["event"], y[held]["time"], risks)[0]
        results.append([concordance, integrated_brier_score(y, y[held], survival, times), seconds])
    return np.mean(results, axis=0)


def survival_forests():
    """Forests of 100 trees, cross-validated on one thread: ours, then scikit-survival's"""
    _ours(*_cohort("gbsg"))  # Compiling is not timed.
    scores = []
    for name in COHORTS:
        x, y = _cohort(name)
        scores.append(np.transpose([_cross_validate(fit, x, y) for fit in (_ours, _theirs)]))
        ours, theirs = scores[-1][2]
        fits = f"{duration(ours)}, {duration(theirs)} ({theirs / ours:.0f}x)"
        yield _row(name, f"{len(x) * (FOLDS - 1) // FOLDS:,}", scores[-1], fits)
    yield _row("Mean", "", np.mean(scores, axis=0), "")


def _row(name, rows, scores, fits):
    concordance, brier = (f"{ours:.3f}, {theirs:.3f}" for ours, theirs in scores[:2])
    return {
        "Cohort": name,
        "Rows in a fit": rows,
        "Concordance": concordance,
        "Integrated Brier score": brier,
        "Fit": fits,
    }


def curves():
    """Curves of a survival tree on 200,000 rows, which are worked out on first use"""
    formula, data = friedman(200_000, "exp")
    weights = np.random.default_rng(0).uniform(0.5, 2, len(data))
    for name, settings in (
        ("Default", {}),
        ("xval=0", {"xval": 0}),
        ("xval=0, cp=0.0001", {"xval": 0, "cp": 1e-4}),
        ("xval=0, cp=0.001, weights", {"xval": 0, "cp": 1e-3, "weights": weights}),
    ):
        yield {"Settings": name, **_cost_of_curves(formula, data, settings)}


def _cost_of_curves(formula, data, settings):
    fit = rpart(formula, data, **settings)
    fitting = best_time(lambda: rpart(formula, data, **settings), warm_up=False)
    first_use = best_time(lambda: replace(fit).survival_curves())
    with tempfile.TemporaryDirectory() as folder:
        fit.save(path := Path(folder, "tree.json"))
        size = path.stat().st_size
    return {
        "Leaves": str(len(fit.rules())),
        "Fit": duration(fitting),
        "Curves": f"{duration(first_use)} ({first_use / fitting:.0%})",
        "Saved tree": f"{size / 1e6:.2f} MB",
    }
