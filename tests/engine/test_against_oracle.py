import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

from ..support import PREDICTORS, formula_for, mixed_data
from . import oracle


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "method", ["anova", "class", "ordinal", "twoing", "generalized_gini", "poisson"]
)
def test_the_engine_grows_the_obvious_tree(method, seed):
    # Above 128 rows, a scan takes more than one block.
    data = mixed_data(seed, rows=(60, 150)[seed % 2], missing=0.15 * (seed > 0))
    data = data[data[PREDICTORS].notna().any(axis=1)]
    weights = data.weight.to_numpy() * (np.arange(len(data)) % 9 > 0 if seed == 3 else 1)
    responses = {"anova": data.value, "poisson": data[["time", "count"]]}
    y = responses.get(method, data.grade.cat.codes.astype(int)).to_numpy()
    control = {"cp": 0.005 * (1 + seed), "minsplit": 12, "minbucket": 3 + seed}
    wanted = oracle.grow(data[PREDICTORS], oracle.Rules(method, y, weights), **control)
    fit = rpart(formula_for(method), data, method=method, weights=weights, **control)
    assert len(wanted) > 3
    pd.testing.assert_frame_equal(fit.frame[wanted.columns], wanted, check_names=False, rtol=1e-8)
