"""Large nodes pass over cuts and predictors that cannot win. A plain triple scores every cut."""

from dataclasses import replace

import numpy as np
import pytest

import rpartpy
from rpartpy import rpart
from rpartpy._jit.criterion import Criterion
from rpartpy.engine.search.scoring import Scoring
from rpartpy.methods.compiled import CompiledSplit
from rpartpy.methods.gains import balance

from ..support import PREDICTORS, assert_same_tree, mixed_data, wrapped

ROWS = 12_000  # Several spans of blocks, and enough for threads.
CASES = {
    "anova": ("anova", "value", None),
    "spikes": ("anova", "spiky", None),
    "poisson": ("poisson", "cbind(time, count)", None),
    "counts": ("poisson", "count", None),
    "large counts": ("poisson", "cbind(time, crowd)", None),
    "rare events": ("poisson", "cbind(time, is_extreme)", None),
    "rare class": ("classification", "is_extreme", {"split": "information"}),
    "gini": ("classification", "is_high", None),
    "information": ("classification", "is_high", {"split": "information"}),
    "priors": ("classification", "is_high", {"prior": [0.2, 0.8]}),
    "twoing": ("twoing", "is_high", None),
    "costs": ("generalized_gini", "is_high", {"loss": [[0, 1], [3, 0]]}),
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_passing_over_cuts_changes_no_split(case, is_weighted):
    name, response, parms = CASES[case]
    method, random, data = getattr(rpartpy, name), np.random.default_rng(1), mixed_data(5, ROWS)
    data = data.assign(
        is_high=(data.value > 1).astype(int),
        is_extreme=(data.value > 2.5).astype(int),
        crowd=random.poisson(500 * data.time * np.exp(data.value / 20)),
        spiky=random.standard_t(1.5, ROWS),
        fine=np.round(data.value + 3 * random.normal(size=ROWS), 2),
        faint=data.value + 20 * random.normal(size=ROWS),
    )
    formula = f"{response} ~ {' + '.join([*PREDICTORS, 'fine', 'faint'])}"
    settings = {"parms": parms, "xval": data.fold, "cp": 0.002, "maxdepth": 4, "maxcompete": 2}
    if is_weighted:
        settings["weights"] = data.weight**3 * (np.arange(ROWS) % 11 > 0)
        settings["cost"] = {"smooth": 4, "faint": 0.1}
    fit = rpart(formula, data, method=method, n_jobs=1, **settings)
    assert len(fit.frame) > 3
    assert_same_tree(fit, rpart(formula, data, method=wrapped(method), **settings))
    threaded = rpart(formula, data, method=method, n_jobs=3, **settings)
    assert threaded.splits.equals(fit.splits) and threaded.cptable.equals(fit.cptable)


@Criterion
def squared_excess(left, total, weight, parms):
    share = left[0] * (1 / weight)
    excess = left[1] - share * total[1]
    return excess * excess / balance(share, weight)


def test_passing_over_cuts_allows_for_a_second_sum_that_falls():
    def method(is_convex):
        def describe(y, wt, parms):
            kinds = np.arange(len(y)) % 2
            stats = np.column_stack([kinds, np.where(kinds, y, 1.0)])
            weights, means = np.eye(2)
            options = {"one_hot": True, "is_convex": is_convex}
            return Scoring(stats, weights, means, squared_excess, np.zeros(2), **options)

        return replace(rpartpy.anova, split=CompiledSplit(describe))

    for seed in range(300):
        random = np.random.default_rng(seed)
        data = {"x": random.random(3000), "y": random.normal(0.3, 5, 3000)}
        fits = [
            rpart("y ~ x", data, method=method(each), maxdepth=1, cp=-1, xval=0) for each in (0, 1)
        ]
        assert fits[0].tree.splits["cut"] == fits[1].tree.splits["cut"]
