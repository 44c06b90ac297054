"""Every verb beside its peers or, where it has none, beside the fit, on small and large data.

A cell gives our time, then the peer's, and in brackets the second over the first. R needs the
packages ranger, rpart.plot and partykit.
"""

import gc
import io
import os
import pickle
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor, plot_tree

from rpartpy import cross_predict, datasets, forest, load, ordinal_gamma, rpart

from .data import friedman
from .peers import best_time, times_in_r
from .tables import duration

_SECONDS = 0.2  # There are many, so each gets few runs.
_FIT = "the fit"

# Each function below returns what R must first run, and the verbs. A verb has our work, and then
# may have its peers' by name, each as a function or as R's code. Otherwise its peer is the fit.


def _tree_verbs(formula, data, path, cp=0.01):
    grow = partial(rpart, formula, data, cp=cp)
    fit, rows = grow(), np.arange(len(data))
    middle, y = fit.cptable.CP.iloc[len(fit.cptable) // 2], fit.training.bound.y
    predicted, cps = fit.predict(type="vector").to_numpy(), np.geomspace(0.1, middle + 1e-9, 10)
    leaves = fit.rules().index.tolist()
    fresh = partial(replace, fit)  # without the views that it has cached
    setup = f"""fit <- rpart({formula}, d, cp = {cp}, xval = 0); null <- file(nullfile(), "w")
leaves <- as.integer(rownames(fit$frame))[fit$frame$var == "<leaf>"]"""
    return setup, {
        _FIT: [grow, {}],
        "the fit, with groups": [partial(grow, groups=rows // 5), {}],
        "the fit, with counts": [partial(grow, counts=rows % 3), {}],
        "predict": [lambda: fresh().predict(data), {"R": "predict(fit, d)"}],
        "reestimate": [lambda: fit.reestimate(data)],
        "leaves": [lambda: fresh().leaves()],
        "leaves, on other rows": [lambda: fit.leaves(data)],
        "frame, splits, where": [lambda: (fresh().frame, fresh().splits, fresh().where)],
        "print": [lambda: str(fit), {"R": "sink(null); print(fit); sink()"}],
        "summary": [
            lambda: fresh().summary(file=io.StringIO()),
            {"R": "sink(null); summary(fit); sink()"},
        ],
        "prune, snip_rpart": [
            lambda: (fit.prune(middle), fit.snip_rpart(3)),
            {"R": f"prune(fit, {middle}); snip.rpart(fit, 3)"},
        ],
        "residuals": [fit.residuals, {"R": "residuals(fit)"}],
        "xpred, two folds at 10 cps": [
            partial(fit.xpred, 2, cps),
            # On a deep tree, R's dies of a segmentation fault.
            {"R": f"xpred.rpart(fit, 2, c{tuple(cps.tolist())})"} if cp else {},
        ],
        "Breiman's importance": [lambda: fit.importance("breiman")],
        "printcp, labels": [
            lambda: (fit.printcp(file=io.StringIO()), fit.labels()),
            {"R": "sink(null); printcp(fit); sink(); labels(fit)"},
        ],
        "path_rpart": [
            lambda: fit.path_rpart(leaves, print_it=False),
            {"R": "path.rpart(fit, leaves, print.it = FALSE)"},
        ],
        "rules": [lambda: fresh().rules()],
        "to_sql": [fit.to_sql],
        "to_sql, for PostgreSQL": [lambda: fit.to_sql(dialect="postgres")],
        "save": [lambda: fresh().save(path), {"R": 'saveRDS(fit, "fit.rds")'}],
        "load": [lambda: load(path), {"R": 'readRDS("fit.rds")'}],
        "ordinal_gamma, with limits": [lambda: ordinal_gamma(y, predicted, confidence=0.95)],
    }


def _picture(draw, peers):
    """Each peer draws on a canvas of the size of ours, and all write a PNG."""

    def write(draw):
        draw()
        plt.gcf().savefig(io.BytesIO(), format="png")
        plt.close("all")

    def on_canvas(peer):
        if callable(peer):
            return partial(write, lambda: peer(ax=plt.figure(figsize=inches).add_subplot()))
        size = f"{inches[0]}, {inches[1]}, 'in', res = {figure.dpi}"
        return f"png('picture.png', {size}, pointsize = 9); {peer}; dev.off()"

    figure = draw().figure
    inches = figure.get_size_inches()
    plt.close(figure)
    return [partial(write, draw), {name: on_canvas(peer) for name, peer in peers.items()}]


def _survival_verbs(formula, data, path):
    grow = partial(rpart, formula, data)
    fit, small = grow(), grow(maxdepth=3)
    times, fresh = fit.survival_curves().time.quantile([0.25, 0.5, 0.75]), partial(replace, fit)
    halves = data[::2], data[1::2]
    numbers = data[fit.description.encoder.names].select_dtypes("number")
    similar = DecisionTreeRegressor(max_depth=3, max_leaf_nodes=len(small.rules()))
    similar.fit(numbers, small.predict(data))
    setup = f"""suppressMessages({{library(rpart.plot); library(partykit)}})
fit <- rpart({formula}, d, xval = 0, model = TRUE); party <- as.party(fit)
folded <- rpart({formula}, head(d, 5000))
small <- snip.rpart(fit, intersect(8:15, as.integer(rownames(fit$frame))))
small_party <- as.party(small); y <- model.response(fit$model); fit$model <- NULL"""
    return setup, {
        _FIT: [grow, {}],
        "survival_curves": [
            lambda: fresh().survival_curves(),
            {"survfit": "survfit(y ~ fit$where)"},
        ],
        "predict, at three times": [
            lambda: fresh().predict(data, "survival", times=times),
            {"partykit": 'predict(party, d, type = "prob")'},
        ],
        "predict, the median": [
            lambda: fresh().predict(data, "median"),
            {"partykit": 'predict(party, d, type = "response")'},
        ],
        "leaves": [lambda: fresh().leaves()],
        "save": [lambda: fresh().save(path), {"R": 'saveRDS(fit, "fit.rds")'}],
        "cross_predict, two folds": [
            lambda: cross_predict(formula, data, 2, type="median"),
            {
                "its fits": lambda: [
                    rpart(formula, own).predict(other, "median")
                    for own, other in (halves, halves[::-1])
                ]
            },
        ],
        "plot": _picture(
            small.plot,
            {
                "scikit-learn": partial(plot_tree, similar, filled=True),
                "rpart.plot": "rpart.plot(small)",
                "R, with text": "plot(small); text(small, use.n = TRUE)",
            },
        ),
        "plot, with panels": _picture(
            partial(small.plot, leaves="panel"), {"partykit": "plot(small_party)"}
        ),
        "plot_survival": _picture(
            small.plot_survival, {"survfit": "plot(survfit(y ~ small$where), col = 1:8)"}
        ),
        "plotcp": _picture(fit.plotcp, {"R": "plotcp(folded)", "empty axes": lambda ax: None}),
        "plot_importance": _picture(
            fit.plot_importance,
            {
                "pandas": fit.variable_importance.plot.barh,
                "R": "barplot(fit$variable.importance, horiz = TRUE)",
            },
        ),
    }


def _forest_verbs(formula, data, path):
    grow, response = partial(forest, formula, data, 100), formula.split()[0]
    bag, x = grow(), data.drop(columns=response)
    theirs = RandomForestClassifier(100, max_features=bag.mtry, random_state=0)
    theirs.fit(x, data[response])
    their_path, threads = path.with_suffix(".joblib"), os.cpu_count()
    setup = f"""library(ranger); x <- as.matrix(d[names(d) != "{response}"])
grow <- function(...) ranger(
  x = x, y = d${response}, num.trees = 100, mtry = {bag.mtry}, num.threads = {threads}, ...)
fit <- grow()"""
    return setup, {
        _FIT: [grow, {"ranger": "grow()"}],
        "the fit, then permutation importance": [
            lambda: grow().importance(),
            {"ranger": 'grow(importance = "permutation")'},
        ],
        "permutation importance": [lambda: replace(bag).importance()],
        "predict": [
            lambda: bag.predict(data),
            {"ranger": f"predict(fit, x, num.threads = {threads})"},
        ],
        "oob_predict": [lambda: bag.oob_predict("class")],
        "one tree, bag[i]": [lambda: bag[7]],
        "pickle, and back": [
            lambda: pickle.loads(pickle.dumps(bag)),
            {"scikit-learn": lambda: pickle.loads(pickle.dumps(theirs))},
        ],
        "save": [
            lambda: bag.save(path),
            {
                "scikit-learn": lambda: joblib.dump(theirs, their_path),
                "ranger": 'saveRDS(fit, "fit.rds")',
            },
        ],
        "load": [
            lambda: load(path),
            {"scikit-learn": lambda: joblib.load(their_path), "ranger": 'readRDS("fit.rds")'},
        ],
    }


def _times(data, setup, verbs):
    """For each verb, our seconds, and each peer's."""
    time = partial(best_time, seconds=_SECONDS)
    peers = {verb: given[0] if given else None for verb, (_, *given) in verbs.items()}
    works = [work for each in peers.values() if each for work in each.values()]
    codes = [work for work in works if isinstance(work, str)]
    in_r, times = dict(zip(codes, times_in_r(data, codes, setup), strict=True)), {}
    gc.freeze()  # Or one sweep of all that the peers import could land on a verb's only run.
    for verb, (ours, *_) in verbs.items():
        if peers[verb] is None:
            times[verb] = time(ours), {_FIT: times[_FIT][0]}
        else:
            theirs = {name: in_r.get(work) or time(work) for name, work in peers[verb].items()}
            times[verb] = time(ours), theirs
    gc.unfreeze()
    return times


def _cell(ours, theirs):
    return duration(ours) + (
        f", {duration(theirs)} ({float(f'{theirs / ours:.2g}'):g}x)" if theirs else ""
    )


def _table(list_verbs, cases):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        columns = {
            case: _times(data, *list_verbs(formula, data, path, **settings))
            for case, (formula, data, settings) in cases.items()
        }
    for verb, (_, peers) in next(iter(columns.values())).items():
        for peer in peers or [""]:
            times = {case: column[verb] for case, column in columns.items()}
            cells = {case: _cell(ours, theirs.get(peer)) for case, (ours, theirs) in times.items()}
            yield {"Verb": verb, "Peer": peer, **cells}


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
