"""One deep tree beside scikit-learn and ydf, through the formula and through the estimators."""

import ydf
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rpartpy import rpart
from rpartpy.sklearn import RpartClassifier, RpartRegressor

from .data import friedman
from .peers import best_time
from .tables import against

DEEP = {"cp": 0, "xval": 0, "maxcompete": 0, "maxsurrogate": 0}
SAME_LEAVES = {"min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30}
KINDS = {
    "anova": (RpartRegressor, DecisionTreeRegressor, ydf.Task.REGRESSION),
    "class": (RpartClassifier, DecisionTreeClassifier, ydf.Task.CLASSIFICATION),
}


def _deep(method, rows):
    formula, data = friedman(rows, method)
    ours, theirs, task = KINDS[method]
    x = data.drop(columns="y")
    name = f"{method}, {rows:,} rows"
    theirs = theirs(**SAME_LEAVES)

    def fit(jobs):
        return rpart(formula, data, n_jobs=jobs, **DEEP)

    peer = best_time(lambda: theirs.fit(x, data.y), warm_up=False)
    yield against(f"Fit {name}", "scikit-learn", peer, fit)
    yield against(
        f"Fit {name}, estimator",
        "scikit-learn",
        peer,
        lambda jobs: ours(n_jobs=jobs or -1, **DEEP).fit(x, data.y),
    )
    if rows < 200_000:
        return
    cart = ydf.CartLearner("y", task, min_examples=7, max_depth=31, validation_ratio=0.0)
    plain = data.astype({"y": str}) if method == "class" else data
    yield against(
        f"Fit {name}", "ydf", best_time(lambda: cart.train(plain, verbose=0), warm_up=False), fit
    )
    tree, estimator = fit(None), ours(**DEEP).fit(x, data.y)
    peer, type = best_time(lambda: theirs.predict(x)), "class" if method == "class" else "vector"
    yield against(
        f"Predict {name}", "scikit-learn", peer, lambda jobs: tree.predict(x, type, n_jobs=jobs)
    )
    yield against(
        f"Predict {name}, estimator",
        "scikit-learn",
        peer,
        lambda jobs: estimator.set_params(n_jobs=jobs or -1).predict(x),
    )


def deep():
    """One deep tree, without folds, competitors or surrogates"""
    for method in KINDS:
        for rows in (1000, 200_000):
            yield from _deep(method, rows)
