import numpy as np
import pytest

from rpartpy import exp


@pytest.mark.parametrize("days", [40, 900])
def test_repeating_the_rows_leaves_each_ones_exposure_as_it_was(days):
    random = np.random.default_rng(0)
    y = np.column_stack([random.integers(1, days, 300), random.random(300) < 0.7]).astype(float)
    once, often = (
        exp.init(np.tile(y, (times, 1)), None, None, np.ones(300 * times))["y"] for times in (1, 12)
    )
    np.testing.assert_allclose(often[:300], once, rtol=1e-10)
