import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart
from rpartpy.engine.routing import route
from rpartpy.engine.tree import LEFT, NONE, RIGHT


def fitted(levels, **settings):
    random = np.random.default_rng(levels)
    codes, smooth = random.integers(levels, size=700), random.normal(size=700)
    data = pd.DataFrame(
        {"code": pd.Categorical(codes), "smooth": smooth, "near": smooth + codes % 2}
    )
    data = data.mask(random.random(data.shape) < 0.1)
    y = random.normal(size=levels)[codes] + smooth
    return rpart("y ~ .", data.assign(y=y), xval=0, **settings)


def side_by_hand(tree, at, row):
    split, (lefts, rights) = tree.splits[at], tree.sides(at)
    value = row[split["var"]]
    if split["level_count"]:
        return LEFT if value in lefts else RIGHT if value in rights else None
    return None if np.isnan(value) else split["low_side"] ^ (value >= split["cut"])


def end_by_hand(tree, row):
    at = 0
    while (node := tree.nodes[at])["left"] != NONE:
        surrogates = node["first_surrogate"] + np.arange(node["nrouting"])
        sides = [side_by_hand(tree, each, row) for each in (node["first_split"], *surrogates)]
        side = next(each for each in (*sides, node["fallback"]) if each is not None)
        if side not in (LEFT, RIGHT):
            break
        at = node["left" if side == LEFT else "right"]
    return at


@pytest.mark.parametrize("usesurrogate", [0, 2])
@pytest.mark.parametrize("levels", [3, 31, 32, 33, 70])
def test_factors_on_either_side_of_the_size_that_is_tabled(levels, usesurrogate):
    fit = fitted(levels, cp=0.001, usesurrogate=usesurrogate)
    x = np.random.default_rng(0).permuted(fit.training.x, axis=1)[:, :300].copy()
    x[1, :4] = np.inf, -np.inf, 1e300, -(2.0**52)
    assert route(fit.tree, x).tolist() == [end_by_hand(fit.tree, row) for row in x.T]
