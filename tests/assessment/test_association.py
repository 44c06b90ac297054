import numpy as np
import pandas as pd
import pytest

from rpartpy import ordinal_gamma

SATISFACTION = np.array([[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]])


def test_the_error_on_agrestis_table():
    gamma, se, lower, upper = ordinal_gamma(SATISFACTION, confidence=0.95)
    assert gamma == ordinal_gamma(SATISFACTION) and se == pytest.approx(0.11716, abs=5e-6)
    assert [lower, upper] == pytest.approx([gamma - 1.959964 * se, gamma + 1.959964 * se])


def test_a_weight_is_a_count():
    rows, columns = np.indices(SATISFACTION.shape).reshape(2, -1)
    counts, wanted = SATISFACTION.ravel(), ordinal_gamma(SATISFACTION, confidence=0.9)
    assert ordinal_gamma(rows, columns, counts, 0.9) == pytest.approx(wanted)
    assert ordinal_gamma(rows.repeat(counts), columns.repeat(counts), None, 0.9) == pytest.approx(
        wanted
    )


@pytest.mark.parametrize("values", [(5, 7), (1500, 4000), (4000, 1500)])
def test_against_every_pair(values):
    random = np.random.default_rng(0)
    x = random.integers(values[0], size=2000)
    y = np.round(values[1] * (x / values[0] + random.random(2000)) / 2)
    weights = random.random(2000)
    signs = np.sign(x[:, None] - x) * np.sign(y[:, None] - y)
    agreeing, opposing = (signs > 0) @ weights, (signs < 0) @ weights
    p, q = weights @ agreeing, weights @ opposing
    error = 4 / (p + q) ** 2 * np.sqrt(weights @ (q * agreeing - p * opposing) ** 2)
    assert ordinal_gamma(x, y, weights, 0.95)[:2] == pytest.approx(
        [(p - q) / (p + q), error], 1e-10
    )


def test_weights_are_aligned_and_go_with_their_rows():
    x, y = pd.Series([1, 2, 3, np.nan], list("abcd")), pd.Series([1, 3, 2, 4], list("abcd"))
    weights = pd.Series([np.nan, 1, 2, 3], list("dcba"))
    assert ordinal_gamma(x, y, weights) == (6 + 3 - 2) / (6 + 3 + 2)


def test_limits_stay_in_range_and_ties_give_nothing():
    assert ordinal_gamma([[9, 1], [1, 3]], confidence=0.99).upper == 1
    assert np.isnan(ordinal_gamma([1, 1], [1, 2], confidence=0.95)).all()
    assert np.isnan(ordinal_gamma([[0, 0], [0, 0]], confidence=0.95)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 2], [1, -1]), "weights must be finite and not negative"),
        (([1, 2], [1, 2], [1]), "weights must have a value for each"),
        (([1, 2], [1, 2], ["a", "b"]), "weights must hold only numbers"),
        ((SATISFACTION, None, [1, 2, 3, 4]), "weights needs both x and y"),
        ((SATISFACTION, None, None, 95), "confidence must be between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ordinal_gamma(*arguments)
