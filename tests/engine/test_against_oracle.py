from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rpartpy import rpart

from ..support import PREDICTORS, formula_for, mixed_data
from . import oracle

METHODS = ["anova", "class", "ordinal", "twoing", "generalized_gini", "poisson"]


@pytest.fixture(
    scope="module",
    params=[(method, seed) for method in METHODS for seed in range(4)],
    ids=lambda each: f"{each[0]}-{each[1]}",
)
def case(request):
    method, seed = request.param
    # Above 128 rows, a scan takes more than one block, and children inherit histograms.
    data = mixed_data(seed, rows=(60, 150)[seed % 2], missing=0.15 * (seed > 0))
    data = data[data[PREDICTORS].notna().any(axis=1)]
    weights = data.weight.to_numpy() * (np.arange(len(data)) % 9 > 0 if seed == 3 else 1)
    responses = {"anova": data.value, "poisson": data[["time", "count"]]}
    y = responses.get(method, data.grade.cat.codes.astype(int)).to_numpy()
    cp, sizes = 0.005 * (1 + seed), {"minsplit": 12, "minbucket": 3 + seed}
    rules, everyone = oracle.Rules(method, y, weights), np.arange(len(data))
    x, folds = data[PREDICTORS], everyone % 3
    nodes = oracle.grow(x, rules, everyone, cp * rules.risk(everyone), **sizes)
    assert len(nodes) > 3
    return SimpleNamespace(
        fit=rpart(
            formula_for(method), data, method=method, weights=weights, xval=folds, cp=cp, **sizes
        ),
        x=x,
        nodes=nodes,
        cp_table=lambda: oracle.cp_table(x, rules, nodes, folds, cp, **sizes),
    )


def test_the_nodes_are_the_obvious_ones(case):
    wanted = pd.DataFrame(
        {
            "var": node.primaries[0].var if node.primaries else "<leaf>",
            "n": len(node.rows),
            "dev": node.risk,
            "complexity": node.complexity / case.nodes[1].risk,
            "ncompete": len(node.primaries[1:]),
            "nsurrogate": len(node.surrogates),
        }
        for node in case.nodes.values()
    ).set_axis(list(case.nodes))
    got = case.fit.frame[wanted.columns]
    pd.testing.assert_frame_equal(got, wanted, check_names=False, check_dtype=False, rtol=1e-8)


def sides_by(split, column):
    """Where a row of `fit.splits` sends each value, as the oracle writes it."""
    if abs(split["ncat"]) == 1:
        return np.where(column.isna(), np.nan, (column < split["index"]) == (split["ncat"] > 0))
    return np.select([column.isin(split["left"]), column.isin(split["right"])], [0, 1], np.nan)


def test_primaries_competitors_and_surrogates_are_the_obvious_ones(case):
    wanted = [split for node in case.nodes.values() for split in node.primaries + node.surrogates]
    assert any(node.surrogates for node in case.nodes.values())
    for (_, got), split in zip(case.fit.splits.iterrows(), wanted, strict=True):
        assert (got["var"], got["count"]) == (split.var, split.count)
        assert [got["improve"], got["adj"]] == pytest.approx([split.improve, split.adj], rel=1e-8)
        np.testing.assert_array_equal(sides_by(got, case.x[split.var]), split.sides)


def test_the_cp_table_and_its_cross_validation_are_the_obvious_ones(case):
    got = case.fit.cptable.reset_index(drop=True)
    pd.testing.assert_frame_equal(got, case.cp_table(), check_dtype=False, rtol=1e-8)
