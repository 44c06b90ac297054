"""What a user's method costs, beside the built-in one or its own plain triple."""

import tempfile
import time
from pathlib import Path

import numpy as np

from rpartpy import Method, anova, rpart

from ..methods.examples import RESIDUALS, SQUARES, copy_of_anova, gallery, mean, moments, squares
from .data import friedman
from .peers import best_time
from .tables import duration

SIZES = (20_000, 200_000)


def _time(fit, n_jobs):
    return best_time(lambda: fit(n_jobs), warm_up=False, seconds=0.6)


def _row(method, rows, peer, peer_times, fit):
    row = {"Method": method, "Rows": f"{rows:,}", "Compared with": peer}
    for threads, n_jobs in (("One thread", 1), ("All threads", None)):
        taken = _time(fit, n_jobs)
        ratio = taken / peer_times[n_jobs]
        comparison = f"{ratio:.2f}x the time" if ratio > 0.5 else f"{1 / ratio:.0f}x as fast"
        row[threads] = f"{duration(taken)} ({comparison})"
    return row


def _fitter(formula, data, method, **arguments):
    rpart(formula, data[:2000], method=method, maxdepth=2, **arguments)  # Compile it.
    return lambda n_jobs: rpart(formula, data, method=method, n_jobs=n_jobs, **arguments)


def _plain_causal(page):
    """The gallery's causal tree, as one would write it in numpy without `from_sums`."""

    def risks(s, parms):
        with np.errstate(all="ignore"):
            effects = page.effect(s, parms)
            deviances = s[5] - effects * (2 * s[4] - effects * (s[0] + s[1]))
        return effects, np.where(np.minimum(s[0], s[1]) < parms["least"], np.inf, deviances)

    def evaluate(y, wt, parms):
        label, deviance = risks(page.causal_stats(y, wt, parms).sum(axis=0), parms)
        return {"label": label, "deviance": deviance}

    def split(y, wt, x, parms, continuous):
        sums = page.causal_stats(y, wt, parms).cumsum(axis=0).T
        left, total = sums[:, :-1], sums[:, -1:]
        (low, left_risks), (high, right_risks) = risks(left, parms), risks(total - left, parms)
        goodness = np.maximum(risks(total, parms)[1] - left_risks - right_risks, 0)
        return {"goodness": goodness, "direction": np.where(low < high, -1, 1)}

    return Method(page.causal.init, evaluate, split, page.causal.error)


def user_methods():
    """Users' methods, on 20 predictors with tenfold cross-validation"""
    guarded = Method.from_sums(
        moments,
        mean,
        lambda s, parms: squares(s, parms) if s[0] >= 5 else np.inf,
        error=SQUARES.error,
    )
    with tempfile.TemporaryDirectory() as folder:
        methods = {
            "A copy of anova's file": copy_of_anova(Path(folder)),
            "Least squares by `from_sums`": SQUARES,
            "The same, with small nodes ruled out": guarded,
            "Least squares by `from_scores`": RESIDUALS,
        }
        for rows in SIZES:
            formula, data = friedman(rows)
            built_in = _fitter(formula, data, anova)
            times = {jobs: _time(built_in, jobs) for jobs in (1, None)}
            for name, method in methods.items():
                yield _row(name, rows, "anova", times, _fitter(formula, data, method))
    page = gallery()
    for rows in SIZES:
        random, (_, data) = np.random.default_rng(2), friedman(rows)
        treated = random.integers(2, size=rows)
        # Friedman's function is the effect of the treatment.
        data = data.assign(treated=treated, y=(treated - 0.5) * data.y + random.normal(size=rows))
        problem, settings = ("cbind(y, treated) ~ .", data), {"parms": {"least": 25}}
        start = time.perf_counter()
        plain = rpart(*problem, method=_plain_causal(page), **settings)
        times = dict.fromkeys((1, None), time.perf_counter() - start)
        fit = _fitter(*problem, page.causal, **settings)
        assert np.allclose(fit(None).cptable, plain.cptable)
        peer = f"its plain triple, {duration(times[1])}"
        yield _row("The gallery's causal tree", rows, peer, times, fit)
