import joblib
import pandas as pd
import pytest

from rpartpy import anova, bagging, cross_predict, ordinal
from rpartpy.fit.threads import count_threads

from ..support import formula_for, mixed_data, wrapped


def run_both(**settings):
    data = mixed_data(0, rows=8000)
    criterion = ordinal.with_criterion(
        lambda left, right: abs(left[0] / left.sum() - right[0] / right.sum())
    )
    jobs = [("exp", "exp"), ("anova", wrapped(anova)), ("ordinal", criterion)]
    for name, method in jobs:
        common = {"method": method, "maxdepth": 3, **settings}
        yield cross_predict(formula_for(name) + " + center(weight)", data, 4, **common)
        yield bagging(formula_for(name), data, 7, **common).oob_prediction


def test_threads_change_nothing():
    for one, several in zip(run_both(n_jobs=1), run_both(n_jobs=3)):
        pd.testing.assert_series_equal(one, several, check_exact=True)


def test_processes_change_nothing():
    with joblib.parallel_config(backend="loky"):
        remote = list(run_both())
    for here, there in zip(run_both(), remote, strict=True):
        pd.testing.assert_series_equal(here, there, check_exact=True)


@pytest.mark.cluster
def test_a_dask_cluster_changes_nothing():
    from dask.distributed import Client, get_task_stream

    local = list(run_both())
    with (
        Client(n_workers=2, threads_per_worker=2, dashboard_address=None),
        get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        remote = list(run_both())
    assert len(stream.data) >= 6
    for here, there in zip(local, remote):
        pd.testing.assert_series_equal(here, there, check_exact=True)


def test_the_multiprocessing_backend():
    data = mixed_data(0)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        got = bagging(formula_for("anova"), data, 60).predict(data)
    assert got.equals(bagging(formula_for("anova"), data, 60).predict(data))


def test_the_default_count_of_threads_follows_joblib():
    with joblib.parallel_config(n_jobs=5):
        assert (count_threads(None), count_threads(3)) == (5, 3)
    with joblib.parallel_config(backend="sequential"):
        assert count_threads(None) == 1
    with joblib.parallel_config(backend="loky", inner_max_num_threads=3):
        assert joblib.Parallel(2)([joblib.delayed(count_threads)(None)]) == [3]
    assert joblib.Parallel(2, prefer="threads")([joblib.delayed(count_threads)(None)]) == [1]
