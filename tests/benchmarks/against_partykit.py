"""`ctree` and `stability`: python -m tests.benchmarks.against_partykit [table ...]

The tables are `accuracy`, `speed`, `growth` and `resampling`. Times are of the processor, on one
thread: the best of the runs that fill half a second, after one to warm up.
"""

import statistics
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

from rpartpy import ctree, datasets, rpart, stability

from .against_r_on_tables import draw_tables
from .data import friedman
from .forest_accuracy import score
from .forest_sets import ORDINAL, read_set
from .peers import run_r_on
from .tables import duration, print_table

_SECONDS = 0.5
_FOLDS = 5
_MOST_ROWS = 4500
_LIBRARIES = "suppressMessages({library(partykit); library(survival)})"


def processor_time(work):
    work()
    times = []
    while sum(times) < _SECONDS:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def partykits_time(formula, data):
    """Seconds for its default fit, or None if that fails. A slow fit is run only once."""
    code = f"""{_LIBRARIES}
    d[] <- lapply(d, function(x) if (is.character(x) || is.logical(x)) factor(x) else x)
    d <- d[complete.cases(d[names(d) %in% c("t", "y")]), ]
    invisible(ctree(Species ~ ., iris))
    times <- numeric()
    while (sum(times) < {_SECONDS})
      times <- c(times, sum(system.time(ctree({formula}, d), gcFirst = FALSE)[1:2]))
    cat(min(times))"""
    try:
        return float(run_r_on(data, code))
    except subprocess.CalledProcessError:
        return None


def partykits_probabilities(data, folds):
    """Each row's class probabilities, from its default tree on the other folds."""
    code = f"""{_LIBRARIES}
    d[] <- lapply(d, function(x) if (is.character(x)) factor(x) else x)
    folds <- d$.fold
    d$.fold <- NULL
    shares <- matrix(0, nrow(d), nlevels(d$y), dimnames = list(NULL, levels(d$y)))
    for (fold in unique(folds)) {{
      found <- predict(ctree(y ~ ., d[folds != fold, ]), d[folds == fold, ], type = "prob")
      shares[folds == fold, colnames(found)] <- found
    }}
    cat(t(shares))"""
    y = data.y.cat.rename_categories(lambda level: f"class {level}")  # R would read 1.0 as 1.
    printed = run_r_on(data.assign(y=y, **{".fold": folds}), code)
    return np.array(printed.split(), float).reshape(len(data), -1)


_TREES = {
    "rpart": rpart,
    "Pruned by cost": lambda *given, **more: rpart(*given, **more, cp=0).prune("min"),
    "Pruned by RPS": lambda *given, **more: rpart(
        *given, **more, cp=0, parms={"risk": "rps"}
    ).prune("min"),
    "ctree": ctree,
}


def _held_out(grow, data, folds):
    """Each row's class probabilities, and how many of the trees were lone roots."""
    shares = np.empty((len(data), len(data.y.cat.categories)))
    n_lone = 0
    for fold in range(_FOLDS):
        fit = grow("y ~ .", data[folds != fold], method="ordinal")
        shares[folds == fold] = fit.predict(data[folds == fold], "prob")
        n_lone += len(fit.frame) == 1
    return shares, n_lone


def accuracy():
    """Ordinal trees: the ranked probability score in five folds, over that of partykit's ctree"""
    ratios = {key: [] for key in _TREES}
    n_lone = dict.fromkeys(_TREES, 0)
    for name in ORDINAL:
        data = read_set("ordinal", name, _MOST_ROWS)
        folds = np.random.default_rng(0).permutation(len(data)) % _FOLDS
        peer = score("ordinal", data.y, partykits_probabilities(data, folds))
        for key, grow in _TREES.items():
            shares, count = _held_out(grow, data, folds)
            ratios[key].append(score("ordinal", data.y, shares) / peer)
            n_lone[key] += count
        yield {"Table": name} | {key: f"{found[-1]:.3f}" for key, found in ratios.items()}
    means = {key: f"{statistics.geometric_mean(found):.4f}" for key, found in ratios.items()}
    yield {"Table": "Geometric mean"} | means
    n_trees = _FOLDS * len(ORDINAL)
    yield {"Table": "Lone roots"} | {key: f"{n / n_trees:.0%}" for key, n in n_lone.items()}


def speed():
    """Default fits on the public tables that the engine was not tuned on, beside partykit's"""
    ratios = []
    for name, method, formula, data in draw_tables(1):
        peer = partykits_time(formula, data)
        ours = processor_time(partial(ctree, formula, data, method=method, n_jobs=1))
        predictors = sum(column.startswith("x") for column in data)
        row = {"Table": f"{name}, {len(data):,} x {predictors}, {method}"}
        if peer is None:
            yield row | {"partykit": "no result", "Ours": duration(ours)}
        else:
            ratios.append(peer / ours)
            yield row | {
                "partykit": duration(peer),
                "Ours": f"{duration(ours)} ({ratios[-1]:.1f}x)",
            }
    for label, summarise in {"The median": statistics.median, "The worst": min}.items():
        yield {"Table": label, "partykit": "", "Ours": f"{summarise(ratios):.1f}x"}


def _peak_bytes(work):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def growth():
    """Time and peak memory, in all and for each cell: one row of one predictor"""
    sizes = [(2000, 20), (20_000, 20), (200_000, 20), (20_000, 200)]
    cases = [("Friedman", "anova", *friedman(rows, predictors=width)) for rows, width in sizes]
    cells = datasets.load("Bcell")
    probes = cells.drop(columns="stage")
    for width in (1262, 12_625):
        data = pd.concat([cells.stage, probes.iloc[:, :width]], axis=1)
        cases.append(("Bcell", "ordinal", "stage ~ .", data))
    for name, method, formula, data in cases:
        work = partial(ctree, formula, data, method=method, n_jobs=1)
        taken = processor_time(work)
        peak = _peak_bytes(work)
        n_cells = len(data) * (data.shape[1] - 1)
        yield {
            "Data": f"{name}, {len(data):,} x {data.shape[1] - 1:,}",
            "Leaves": str(len(work().frame) // 2 + 1),
            "Time": duration(taken),
            "For each cell": f"{taken / n_cells * 1e9:.0f} ns",
            "Memory": f"{peak / 1e6:.1f} MB ({peak / n_cells:.0f} bytes a cell)",
        }


def resampling():
    """`stability`, beside a loop that fits as many samples"""
    times = 20
    for rows in (200, 20_000):
        formula, data = friedman(rows)
        samples = [data.sample(frac=0.63, random_state=seed) for seed in range(times)]
        for grow, prune in ((ctree, None), (rpart, None), (rpart, "1se")):

            def loop(formula=formula, samples=samples, grow=grow, prune=prune):
                for sample in samples:
                    fit = grow(formula, sample, xval=10 if prune else 0, n_jobs=1)
                    if prune:
                        fit.prune(prune)

            fits = processor_time(loop)
            work = partial(stability, grow(formula, data), times, prune=prune, n_jobs=1)
            ours = processor_time(work)
            yield {
                "Work": f"{grow.__name__}, {rows:,} x 20, prune={prune}",
                "The fits": duration(fits),
                "stability": f"{duration(ours)} ({ours / fits:.2f} of that)",
            }


if __name__ == "__main__":
    suites = {each.__name__: each for each in (accuracy, speed, growth, resampling)}
    for name in sys.argv[1:] or suites:
        print_table(suites[name])
