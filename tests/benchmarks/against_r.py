"""Default fits and loops of fits, beside R's rpart. Each function yields the rows of a table."""

import numpy as np

from rpartpy import Method, anova, bagging, datasets, loss_matrix, ordinal, rpart

from ..support import BIRTHWEIGHT, between_squares
from .data import friedman
from .peers import best_time, time_in_r
from .tables import against


def _default_fit(name, formula, data, method=None):
    chosen = f', method = "{method}"' if method else ""
    peer = time_in_r(data, f"rpart({formula}, d{chosen})")
    return against(name, "R", peer, lambda jobs: rpart(formula, data, method=method, n_jobs=jobs))


def large():
    """Default fits on 20 numeric predictors"""
    for rows in (20_000, 200_000):
        for method in ("anova", "class", "poisson", "exp")[: 2 if rows == 20_000 else 4]:
            yield _default_fit(f"{method}, {rows:,} rows", *friedman(rows, method), method)
    for method in ("anova", "class", "poisson"):
        yield _default_fit(
            f"{method}, 200,000 rows, 10% missing", *friedman(200_000, method, missing=0.1), method
        )


def real_data():
    """Default fits on small and on wide data"""
    yield _default_fit("iris", "Species ~ .", datasets.load("iris"))
    yield _default_fit("lowbwt", BIRTHWEIGHT, datasets.load("lowbwt"))
    yield _default_fit("Bcell, 90 x 12,625", "stage ~ .", datasets.load("Bcell"))


_R_PAPER_LOOP = """
folds <- seq_len(nrow(d)) %% 5; distances <- abs(outer(1:4, 1:4, "-"))
for (settings in list(
    list(method = triple(FALSE)), list(method = triple(TRUE)),
    list(parms = list(loss = distances)), list(parms = list(loss = distances^2)))) {
  fit <- do.call(rpart, c(list(stage ~ ., quote(d[folds != 0, ]), xval = 0), settings))
  predict(fit, d[folds == 0, ])
}"""

_R_TRIPLE = """
triple <- function(twoing) list(
  init = function(y, offset, parms, wt)
    list(y = as.integer(y), parms = nlevels(y), numresp = 1, numy = 1, summary = function(...) ""),
  eval = function(y, wt, parms) {
    costs <- vapply(1:parms, function(k) sum(wt * abs(y - k)), 0)
    list(label = which.min(costs), deviance = min(costs))
  },
  split = function(y, wt, x, parms, continuous) {
    n <- length(y); left <- cumsum(wt)[-n]; total <- sum(wt); squares <- 0; lead <- 0
    for (k in 1:(parms - 1)) {
      below <- cumsum(wt * (y <= k)); excess <- below[-n] - left / total * below[n]
      squares <- if (twoing) pmax(squares, 2 * excess^2) else squares + excess^2
      lead <- lead + excess
    }
    list(goodness = squares * total / (left * (total - left)), direction = ifelse(lead > 0, -1, 1))
  })"""


def _evaluate(y, wt, parms):
    ranks = np.arange(parms)
    costs = np.bincount(y, wt, parms) @ abs(ranks[:, None] - ranks)
    return {"label": costs.argmin() + 1, "deviance": costs.min()}


def _split(y, wt, x, parms, continuous):
    left, total, squares, lead = wt.cumsum()[:-1], wt.sum(), 0, 0
    for k in range(parms - 1):
        below = (wt * (y <= k)).cumsum()
        excess = below[:-1] - left / total * below[-1]
        squares, lead = squares + excess**2, lead + excess
    return {
        "goodness": squares * total / (left * (total - left)),
        "direction": np.where(lead > 0, -1, 1),
    }


TRIPLE = Method(
    lambda y, offset, parms, wt: {"y": y.codes, "parms": len(y.categories)}, _evaluate, _split
)


def loops():
    """Many fits, and a plain triple"""
    cells = datasets.load("Bcell")
    losses = [{"parms": {"loss": loss_matrix(kind, cells.stage)}} for kind in ("linear", "quad")]
    is_held_out = np.arange(1, len(cells) + 1) % 5 == 0

    def compare(jobs):
        for settings in [{"method": "ordinal"}, {"method": "twoing"}, *losses]:
            fit = rpart("stage ~ .", cells[~is_held_out], xval=0, n_jobs=jobs, **settings)
            fit.predict(cells[is_held_out])

    yield against(
        "Bcell: four methods, one fold", "R", time_in_r(cells, _R_PAPER_LOOP, _R_TRIPLE), compare
    )
    formula, data = friedman(20_000)
    loop = """for (tree in 1:100) {
      rows <- sample(nrow(d), replace = TRUE)
      predict(rpart(y ~ ., d[rows, ], cp = 0, xval = 0, maxcompete = 0), d[-rows, ])
    }"""
    yield against(
        "100 bagged trees, 20,000 rows",
        "R",
        time_in_r(data, loop),
        lambda jobs: bagging(formula, data, n_jobs=jobs),
    )
    formula, graded = friedman(20_000, "class")
    peer = time_in_r(graded, "rpart(y ~ ., d, method = triple(FALSE), xval = 0)", _R_TRIPLE)
    yield against(
        "Ordinal triple in numpy, 20,000 rows, no folds",
        "R",
        peer,
        lambda jobs: rpart(formula, graded, method=TRIPLE, n_jobs=jobs),
    )
    iris = datasets.load("iris")
    fit, row = rpart("Species ~ .", iris), iris.iloc[[70]]
    peer = time_in_r(iris, "predict(fit, row)", "fit <- rpart(Species ~ ., d); row <- d[71, ]")
    yield against("Predict one row", "R", peer, lambda jobs: fit.predict(row))


def equation_3(left, right):
    a, b = left.sum(), right.sum()
    return a * b / (a + b) * ((np.cumsum(left) / a - np.cumsum(right) / b) ** 2).sum()


def _beside_our_own(rows, base, methods):
    formula, data = friedman(rows, base)
    peer = best_time(lambda: rpart(formula, data, method=base))
    for name, method in methods.items():
        yield against(
            f"{name}, {rows:,} rows",
            base,
            peer,
            lambda jobs, method=method: rpart(formula, data, method=method, n_jobs=jobs),
        )


def criteria():
    """Other criteria, beside our own default fit on all threads"""
    graded = {name: name for name in ("ordinal", "twoing", "generalized_gini")}
    graded["ordinal.with_criterion"] = ordinal.with_criterion(equation_3)
    numeric = {"anova.with_criterion": anova.with_criterion(between_squares)}
    for rows in (20_000, 200_000):
        yield from _beside_our_own(rows, "class", graded)
        yield from _beside_our_own(rows, "anova", numeric)
