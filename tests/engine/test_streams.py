import numpy as np
import pytest

from rpartpy.engine.streams import count_draws, shuffle_runs, start_streams

SEEDS = np.append(
    [0, 1, 2**32 - 1, 2**32, 2**63 - 1], np.random.default_rng(0).integers(2**63, size=9)
)


# With a million rows, some hundreds of draws are rejected.
@pytest.mark.parametrize("rows", [1, 2, 7, 256, 1_000_001])
@pytest.mark.parametrize("weighted", [slice(None), slice(1)])
def test_samples_are_numpys(rows, weighted):
    has_weight, copies = np.zeros(rows, bool), np.empty((len(SEEDS), rows), np.uint8)
    has_weight[weighted] = True
    count_draws(start_streams(SEEDS), has_weight, copies)
    for generator, own in zip(map(np.random.default_rng, SEEDS.tolist()), copies):
        while not has_weight[drawn := generator.integers(rows, size=rows)].any():
            pass
        np.testing.assert_array_equal(own, np.bincount(drawn, minlength=rows))


def test_shuffles_are_numpys():
    sizes = [9, 100, 70_000, 33, 64, 0, 1, 2, 3, 4, 5, 255, 256, 257]
    values = np.concatenate(list(map(np.arange, sizes)))
    shuffle_runs(start_streams(SEEDS, 1), np.cumsum([0, *sizes]), values)
    wanted = [np.random.default_rng([s, 1]).permutation(n) for s, n in zip(SEEDS.tolist(), sizes)]
    np.testing.assert_array_equal(values, np.concatenate(wanted))
