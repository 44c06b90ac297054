"""Every verb beside the fit that it is applied to, on small and large data."""

import io
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from rpartpy import cross_predict, datasets, forest, load, ordinal_gamma, rpart

from .data import friedman
from .peers import best_time
from .tables import duration

_SECONDS = 0.2  # There are many, so each gets few runs.


def _drawn(draw):
    def run():
        draw().figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    return run


def _tree_verbs(formula, data, path, **settings):
    fit = rpart(formula, data, **settings)
    middle, y = fit.cptable.CP.iloc[len(fit.cptable) // 2], fit.training.bound.y
    rows = np.arange(len(data))
    predicted = fit.predict(type="vector").to_numpy()

    def fresh():
        return replace(fit)  # without the views that it has cached

    return {
        "the fit": lambda: rpart(formula, data, **settings),
        "the fit, with groups": lambda: rpart(formula, data, groups=rows // 5, **settings),
        "the fit, with counts": lambda: rpart(formula, data, counts=rows % 3, **settings),
        "predict": lambda: fresh().predict(data),
        "reestimate": lambda: fit.reestimate(data),
        "leaves": lambda: fresh().leaves(),
        "leaves, on other rows": lambda: fit.leaves(data),
        "frame, splits, where": lambda: [
            getattr(fresh(), name) for name in ("frame", "splits", "where")
        ],
        "print": lambda: str(fit),
        "summary": lambda: fresh().summary(file=io.StringIO()),
        "prune, snip_rpart": lambda: (fit.prune(middle), fit.snip_rpart(3)),
        "residuals": fit.residuals,
        "xpred, at 10 cps": lambda: fit.xpred(cp=np.geomspace(0.1, middle + 1e-9, 10)),
        "Breiman's importance": lambda: fit.importance("breiman"),
        "rules": lambda: fresh().rules(),
        "to_sql": fit.to_sql,
        "to_sql, for PostgreSQL": lambda: fit.to_sql(dialect="postgres"),
        "save": lambda: fresh().save(path),
        "load": lambda: load(path),
        "ordinal_gamma, with limits": lambda: ordinal_gamma(y, predicted, confidence=0.95),
    }


def _survival_verbs(formula, data, path):
    fit = rpart(formula, data)
    times = np.quantile(fit.survival_curves().time, [0.25, 0.5, 0.75])
    return {
        "the fit": lambda: rpart(formula, data),
        "survival_curves": lambda: replace(fit).survival_curves(),
        "predict, at three times": lambda: replace(fit).predict(data, "survival", times=times),
        "predict, the median": lambda: replace(fit).predict(data, "median"),
        "leaves": lambda: replace(fit).leaves(),
        "save": lambda: replace(fit).save(path),
        "cross_predict, two folds": lambda: cross_predict(formula, data, 2, type="median"),
        "plot": _drawn(lambda: fit.plot(max_depth=3)),
        "plot, with panels": _drawn(lambda: fit.plot(max_depth=3, leaves="panel")),
        "plot_survival": _drawn(fit.prune(nsplit=5).plot_survival),
        "plotcp": _drawn(fit.plotcp),
        "plot_importance": _drawn(fit.plot_importance),
    }


def _forest_verbs(formula, data, path):
    def grow():
        return forest(formula, data, 100)

    bag = grow()
    return {
        "the fit": grow,
        "the fit, then permutation importance": lambda: grow().importance(),
        "predict": lambda: bag.predict(data),
        "oob_predict": lambda: bag.oob_predict("class"),
        "one tree, bag[i]": lambda: bag[7],
        "pickle, and back": lambda: pickle.loads(pickle.dumps(bag)),
        "save": lambda: bag.save(path),
        "load": lambda: load(path),
    }


def _table(list_verbs, cases):
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (formula, data, settings) in cases.items():
            verbs = list_verbs(formula, data, Path(folder, "model.json"), **settings)
            columns[name] = {
                verb: duration(best_time(work, seconds=_SECONDS)) for verb, work in verbs.items()
            }
    yield from pd.DataFrame(columns).rename_axis("Verb").reset_index().to_dict("records")


def tree_verbs():
    """A tree's verbs"""
    cases = {
        "iris": ("Species ~ .", datasets.load("iris"), {}),
        "200,000 x 20": (*friedman(200_000), {}),
        "20,000 x 20, cp=0": (*friedman(20_000), {"cp": 0}),
    }
    return _table(_tree_verbs, cases)


def survival_verbs():
    """A survival tree's verbs, and pictures written as PNG"""
    cases = {
        "stagec": ("Surv(pgtime, pgstat) ~ .", datasets.load("stagec"), {}),
        "200,000 x 20": (*friedman(200_000, "exp"), {}),
    }
    return _table(_survival_verbs, cases)


def forest_verbs():
    """The verbs of a forest of 100 trees"""
    cases = {
        "iris": ("Species ~ .", datasets.load("iris"), {}),
        "5,000 x 20, 5 classes": (*friedman(5000, "class"), {}),
    }
    return _table(_forest_verbs, cases)
