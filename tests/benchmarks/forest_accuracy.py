"""How well forests predict: python -m tests.benchmarks.forest_accuracy [table ...]

The tables are `ordinal`, `regression` and `classes`, on held-out sets, and `tuning`, on the sets
that chose the defaults.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from rpartpy import forest

from .forest_sets import SETS, names_of, read_set
from .tables import print_table

_FOLDS = 5
_VARIANTS = {
    "The defaults": {},
    "No corrections": {"correction": False},
    "Leaves of 1": {"minbucket": 1, "minsplit": 2},
    "No shrinkage": {"shrinkage": 0},
}


def ours(method, train, test, **settings):
    trees = forest("y ~ .", train, method=method, **settings)
    return trees.predict(test, "vector" if method == "anova" else "prob").to_numpy()


def _by_class(train, classes, shares):
    """With a column for any class that the training rows lack."""
    table = np.zeros((len(shares), len(train.y.cat.categories)))
    table[:, classes] = shares
    return table


def scikit_learn(method, train, test):
    """Its default forest, on indicator columns."""
    x, new = (pd.get_dummies(each.drop(columns="y")) for each in (train, test))
    if method == "anova":
        return RandomForestRegressor(random_state=0).fit(x, train.y).predict(new)
    model = RandomForestClassifier(random_state=0).fit(x, train.y.cat.codes)
    return _by_class(train, model.classes_, model.predict_proba(new))


def proportional_odds(method, train, test):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    x, new = (
        pd.get_dummies(each.drop(columns="y"), drop_first=True) * 1.0 for each in (train, test)
    )
    x, new = ((each - x.mean()).div(x.std()).loc[:, x.std() > 0] for each in (x, new))
    codes = train.y.cat.codes.to_numpy()
    model = OrderedModel(codes, x.to_numpy(), distr="logit")
    fit = model.fit(method="bfgs", maxiter=1000, disp=False, skip_hessian=True)
    return _by_class(train, np.unique(codes), fit.predict(new.to_numpy()))


def cross_validated(learner, method, data):
    """Each row's prediction from the other folds. The rows are in random order already."""
    folds = np.arange(len(data)) % _FOLDS
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "levels that the fit never saw")
        parts = [learner(method, data[folds != k], data[folds == k]) for k in range(_FOLDS)]
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def score(method, y, predicted):
    """Squared error, Brier score, or ranked probability score."""
    if method == "anova":
        return np.mean((y - predicted) ** 2)
    misses = predicted - pd.get_dummies(y).to_numpy()
    return ((misses.cumsum(axis=1) if method == "ordinal" else misses) ** 2).sum(axis=1).mean()


def distance(y, classes):
    return abs(classes - y.cat.codes).mean()


def median_class(shares):
    return (shares.cumsum(axis=1) < 0.5 - 1e-10).sum(axis=1)


def _with_ratios(rows, references):
    """The rows as text, and then the mean and the median of each reference column over a peer's."""
    kept = []
    for name, size, figures in rows:
        kept.append(figures)
        shown = {column: f"{float(f'{figure:.4g}'):g}" for column, figure in figures.items()}
        yield {"Set": name, "Rows x predictors": f"{size[0]} x {size[1] - 1}", **shown}
    table = pd.DataFrame(kept)
    ratios = pd.DataFrame({peer: table[own] / table[peer] for peer, own in references.items()})
    for name, summary in (("Mean", ratios.mean()), ("Median", ratios.median())):
        cells = {column: f"{summary[column]:.3f}" if column in summary else "" for column in table}
        yield {"Set": f"{name} of ours over theirs", "Rows x predictors": "", **cells}


def ordinal():
    """Ordinal responses: mean class distance, and ranked probability score (RPS)"""

    def row(name):
        data = read_set("ordinal", name)
        learners = {"ours": ours, "odds": proportional_odds, "sklearn": scikit_learn}
        shares = {key: cross_validated(each, "ordinal", data) for key, each in learners.items()}
        classes = {key: median_class(each) for key, each in shares.items()}
        classes["sklearn's mode"] = shares["sklearn"].argmax(axis=1)  # as its `predict` gives
        figures = {f"Distance, {key}": distance(data.y, each) for key, each in classes.items()}
        figures |= {f"RPS, {key}": score("ordinal", data.y, each) for key, each in shares.items()}
        return name, data.shape, figures

    references = {
        f"Distance, {key}": "Distance, ours" for key in ("odds", "sklearn", "sklearn's mode")
    }
    references |= {f"RPS, {key}": "RPS, ours" for key in ("odds", "sklearn")}
    return _with_ratios(map(row, names_of("ordinal", held_out=True)), references)


def _against_scikit_learn(method):
    def row(name):
        data, learners = read_set(method, name), {"Ours": ours, "sklearn": scikit_learn}
        predicted = {key: cross_validated(each, method, data) for key, each in learners.items()}
        figures = {key: score(method, data.y, each) for key, each in predicted.items()}
        return name, data.shape, figures

    rows = map(row, names_of(method, held_out=True))
    return _with_ratios(rows, {"sklearn": "Ours"})


def regression():
    """Regression: squared error"""
    return _against_scikit_learn("anova")


def classes():
    """Classes: Brier score"""
    return _against_scikit_learn("class")


def tuning():
    """The tuning sets: mean loss over that of scikit-learn's default forest"""
    tables = {
        method: [read_set(method, name) for name in names_of(method, held_out=False)]
        for method in SETS
    }

    def scores(learner, method):
        return np.array(
            [
                score(method, data.y, cross_validated(learner, method, data))
                for data in tables[method]
            ]
        )

    theirs = {method: scores(scikit_learn, method) for method in SETS}
    for name, settings in _VARIANTS.items():
        learner = partial(ours, **settings)
        ratios = {method: (scores(learner, method) / theirs[method]).mean() for method in SETS}
        yield {"Settings": name} | {method: f"{each:.3f}" for method, each in ratios.items()}


if __name__ == "__main__":
    suites = {each.__name__: each for each in (ordinal, regression, classes, tuning)}
    for name in sys.argv[1:] or ("ordinal", "regression", "classes"):
        print_table(suites[name])
