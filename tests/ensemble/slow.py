"""What a forest should compute, written the slow and obvious way; and two methods for classes."""

import numpy as np
import pandas as pd

from rpartpy import Method, anova
from rpartpy.ensemble.samples import Sampler


def seeds(trees):
    return np.random.default_rng(0).integers(2**63, size=trees).tolist()


def forest_samples(trees, rows):
    """Whether each of a forest's trees draws each row, under the default `random_state`."""
    sampler = Sampler(np.ones(rows), None, is_bootstrap=False)
    return sampler.draw(np.array(seeds(trees))).astype(int)


def samples(trees, rows):
    """How often each of a bag's trees draws each row, under the default `random_state`."""
    draws = (np.random.default_rng(seed).integers(rows, size=rows) for seed in seeds(trees))
    return np.array([np.bincount(each, minlength=rows) for each in draws])


def shrunk_labels(tree, columns, shrinkage):
    """`tree` is from a forest without shrinkage."""
    frame = tree.frame
    labels, sizes = dict(zip(frame.index, frame[columns].to_numpy())), frame.n.to_dict()
    values = {1: labels[1]}
    for node in frame.index[1:]:
        step = labels[node] - labels[node // 2]
        values[node] = values[node // 2] + step / (1 + shrinkage / sizes[node // 2])
    return pd.DataFrame(values, columns).T


def outcomes(classes):
    return pd.get_dummies(classes).to_numpy(float)


def brier(shares, classes):
    return ((np.asarray(shares) - outcomes(classes)) ** 2).sum(axis=1)


def ranked(shares, classes):
    return ((np.asarray(shares) - outcomes(classes)).cumsum(axis=1) ** 2).sum(axis=1)


def _vote(y, wt, parms):
    weights = np.bincount(y.astype(int), wt)
    return {"label": weights.argmax(), "deviance": weights.sum() - weights.max()}


VOTES = Method(
    lambda y, offset, parms, wt: {"y": y.codes + 1.0, "ylevels": y.categories}, _vote, anova.split
)
PROBABILITIES = Method.from_sums(
    lambda y, wt, parms: wt[:, None] * outcomes(y),
    lambda sums, parms: sums / sums.sum(),
    lambda sums, parms: sums.sum() - (sums**2).sum() / sums.sum(),
    probabilities=True,
)
