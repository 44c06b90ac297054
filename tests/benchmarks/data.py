"""What the benchmarks run on."""

import numpy as np
import pandas as pd


def friedman(rows, response="anova", predictors=20, missing=0.0):
    """Friedman's first test function: five predictors matter. Returns a formula and the data."""
    random = np.random.default_rng(1)
    x = random.random((rows, predictors))
    y = (
        10 * np.sin(np.pi * x[:, 0] * x[:, 1])
        + 20 * (x[:, 2] - 0.5) ** 2
        + 10 * x[:, 3]
        + 5 * x[:, 4]
    )
    y += random.normal(size=rows)
    if missing:
        x[random.random(x.shape) < missing] = np.nan
    data = pd.DataFrame(x, columns=[f"x{at}" for at in range(predictors)])
    if response == "exp":
        times = random.exponential(np.exp(-y / 7))
        return "Surv(t, y) ~ .", data.assign(t=times, y=(random.random(rows) < 0.7).astype(int))
    if response == "class":
        y = pd.qcut(y, 5, list("abcde"))
    return "y ~ .", data.assign(y=random.poisson(abs(y) / 5) if response == "poisson" else y)
