import pytest

from . import formulas, model_files, r_files


@pytest.mark.parametrize(
    ("reader", "cases"), [(formulas, 1500), (model_files, 300), (r_files, 150)]
)
def test_no_obscure_failure(reader, cases):
    accepted = sum(map(reader.try_case, range(cases)))
    assert 0.05 * cases < accepted < 0.95 * cases
