"""Data and comparisons that many tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from rpartpy import Method

ROOT = Path(__file__).parent.parent
BIRTHWEIGHT = "Category ~ age + lwt + race + smoke + ptl + ht + ui + ftv"
RESPONSES = {
    "anova": "value",
    "class": "grade",
    "ordinal": "grade",
    "twoing": "grade",
    "generalized_gini": "grade",
    "poisson": "cbind(time, count)",
    "exp": "Surv(time, died)",
}
METHODS = list(RESPONSES)
PREDICTORS = ["smooth", "noise", "steps", "colour", "size"]


def formula_for(method):
    return f"{RESPONSES[method]} ~ {' + '.join(PREDICTORS)}"


def mixed_data(seed, rows=200, missing=0.1):
    """Every kind of predictor, and a response for every method."""
    random = np.random.default_rng(seed)
    smooth, codes = random.normal(size=rows), random.integers(5, size=rows)
    steps = np.round(2 * smooth + random.normal(size=rows))
    sizes = np.digitize(smooth + random.normal(size=rows), [-1, 0, 1])
    signal = smooth + np.array([0, 1.5, -1, 0.5, -0.5])[codes] + 0.3 * sizes
    predictors = pd.DataFrame(
        {
            "smooth": smooth,
            "noise": random.random(rows),
            "steps": steps,
            "colour": pd.Categorical.from_codes(codes, list("abcde")),
            "size": pd.Categorical.from_codes(sizes, ["s", "m", "l", "xl"], ordered=True),
        }
    )
    value = signal + random.normal(size=rows)
    return predictors.mask(random.random(predictors.shape) < missing).assign(
        value=value,
        grade=pd.qcut(value, 4, ["low", "fair", "good", "high"]),
        time=random.exponential(np.exp(-signal / 2)),
        count=random.poisson(np.exp(signal / 2)),
        died=(random.random(rows) < 0.7).astype(int),
        weight=random.uniform(0.3, 3, rows),
        fold=random.permutation(np.arange(rows) % 5),
    )


def cycling(rows):
    return np.arange(rows) % 5 + 1


def assert_same_tree(got, wanted, rtol=1e-9):
    for part in ("frame", "splits", "cptable"):
        frames = getattr(got, part), getattr(wanted, part)
        pd.testing.assert_frame_equal(*frames, rtol=rtol, atol=1e-12)


def shape_of(fit):
    return fit.frame[["var", "n"]].reset_index().to_numpy().tolist()


def wrapped(method):
    """A built-in method, seen by the engine only as plain Python."""
    takes_classes = method.name not in ("anova", "poisson", "exp")

    def init(y, offset, parms, wt, classes):
        return method.init(y, offset, parms, wt, *[classes] * takes_classes)

    def split(y, wt, x, parms, continuous, minbucket):
        return method.split(y, wt, x, parms, continuous, minbucket)

    def evaluate(y, wt, parms):
        return method.eval(y, wt, parms)

    def error(y, label, parms):
        return method.error(y, label, parms)

    def refit(y, wt, parms):
        return method.refit(y, wt, parms)

    return Method(init, evaluate, split, error, method.refit and refit, method.relative)


def between_squares(left, right):
    gap = left[1] / left[0] - right[1] / right[0]
    return left[0] * right[0] / (left[0] + right[0]) * gap**2


def run_python(code, *arguments, **options):
    """What a new process prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT, **options})
    assert result.returncode == 0, result.stderr
    return result.stdout
