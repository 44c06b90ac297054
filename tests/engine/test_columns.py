import numpy as np
import pytest

from rpartpy.engine.columns import prepare_columns
from rpartpy.engine.workers import Workers

EXTREMES = [-np.inf, np.inf, -0.0, 0.0, 5e-324, -5e-324, 1.7e308, -1.7e308, np.nan]
COLUMNS = {
    "normal": lambda random, rows: random.normal(size=rows),
    "few values": lambda random, rows: random.integers(-2, 3, rows),
    "many ties": lambda random, rows: random.integers(rows // 6 + 1, size=rows) / 7,
    "last bits": lambda random, rows: 1 + random.integers(rows, size=rows) * 2.0**-52,
    "cluster and outlier": lambda random, rows: np.r_[-1e300, 1e9 + random.random(rows - 1)],
    "extremes": lambda random, rows: random.choice(
        [*EXTREMES * rows, *random.random(9 * rows)], rows
    ),
    "all missing": lambda random, rows: np.full(rows, np.nan),
    "constant": lambda random, rows: np.ones(rows),
}


@pytest.mark.parametrize("mtry", [None, 1])
@pytest.mark.parametrize("rows", [1, 9, 100, 5000])
def test_each_column_is_sorted_or_binned_exactly(rows, mtry):
    random = np.random.default_rng(rows)
    x = np.array([make(random, rows) for make in [*COLUMNS.values()] * 2], np.float64)
    nothing = np.zeros(len(x), int)
    columns = prepare_columns(x, nothing, nothing, Workers(0), mtry)
    assert bool(len(columns.sorted_vars)) == (mtry is None and rows >= 100)
    for values, variable, encoded in zip(x, columns.variables, columns.encoded):
        assert variable["has_missing"] == np.isnan(values).any()
        if variable["bins"]:
            wanted = np.r_[np.unique(values[~np.isnan(values)]), np.nan]
            bin_values = columns.bin_values[variable["first_value"] :][: variable["bins"]]
            np.testing.assert_array_equal(bin_values, wanted)
            np.testing.assert_array_equal(bin_values[encoded], values)
        else:
            np.testing.assert_array_equal(encoded, np.argsort(values, kind="stable"))


@pytest.mark.parametrize("outlier", [-1.0, 0.0, np.inf])
def test_an_outlier_does_not_hide_how_many_values_differ(outlier):
    """Times with a code for "never" share their leading bits, but are too many to bin."""
    random = np.random.default_rng(0)
    values = np.r_[outlier, np.nan, 1.7e9 + random.integers(10**6, size=5000) / 1000]
    columns = prepare_columns(values[None], np.zeros(1, int), np.zeros(1, int), Workers(0))
    assert columns.sorted_vars.tolist() == [0]
    np.testing.assert_array_equal(columns.encoded[0], np.argsort(values, kind="stable"))
