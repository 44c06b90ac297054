import sys
import threading
import time
from dataclasses import replace

import joblib
import pytest

from rpartpy import forest
from rpartpy.ensemble import growing

from ..methods.examples import SQUARES, squared_error
from ..support import formula_for, mixed_data, run_python

DATA = mixed_data(0, rows=3000)


@pytest.fixture
def several_tasks(monkeypatch):
    monkeypatch.setattr(growing, "trees_per_batch", lambda *arguments: 3)


def results(**settings):
    for name, method in (("exp", "exp"), ("anova", SQUARES)):
        trees = forest(formula_for(name), DATA, 12, method=method, groups="fold", **settings)
        assert len(trees.trees.blocks) == 4
        yield trees.predict(DATA).tolist(), trees.importance().to_dict(), str(trees)


def test_processes_change_nothing(several_tasks):
    with joblib.parallel_config(backend="loky", n_jobs=2):
        remote = list(results())
    assert remote == list(results(n_jobs=1))


@pytest.mark.cluster
def test_a_dask_cluster_changes_nothing(several_tasks):
    from dask.distributed import Client, get_task_stream

    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
        get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        remote = list(results())
    assert len(stream.data) >= 6 and remote == list(results(n_jobs=1))


def test_a_compiled_method_grows_in_threads_while_its_python_takes_turns(
    several_tasks, monkeypatch
):
    both_growing, busy, grow = threading.Barrier(2, timeout=60), threading.Lock(), growing.grow

    def grow_together(*arguments):
        both_growing.wait()
        return grow(*arguments)

    def error(*arguments):
        assert busy.acquire(blocking=False)
        time.sleep(0.001)
        busy.release()
        return squared_error(*arguments)

    monkeypatch.setattr(growing, "grow", grow_together)
    trees = forest(formula_for("anova"), DATA, 6, method=replace(SQUARES, error=error), n_jobs=2)
    assert trees.importance().index[-1] == "noise"


@pytest.mark.parametrize("wanted", [True, False])
def test_progress(wanted, several_tasks, capsys):
    forest(formula_for("anova"), DATA, 6, progress=wanted)
    assert ("%|" in capsys.readouterr().err) == wanted


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_forest_and_leaves_the_package_usable(n_jobs):
    code = f"""
import os, signal, threading
from rpartpy import forest
from tests.support import formula_for, mixed_data
def grow(count):
    data = mixed_data(0, 20_000)
    return str(forest(formula_for("anova"), data, count, maxdepth=4, n_jobs={n_jobs}))
wanted = grow(2)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    grow(200_000)
except KeyboardInterrupt:
    print(grow(2) == wanted)
"""
    assert run_python(code, timeout=120) == "True\n"


@pytest.mark.parametrize(
    "method, lock, waits_in, inner",
    [
        ("SQUARES", "FIT_LOCK", "bag.method_loss", "oob_error"),
        ("SQUARES", "FIT_LOCK", "bag.PermutationImportance.measure", "importance()"),
        ("RESIDUALS", "CALL_LOCK", "growing.build_problem", "mtry"),
    ],
)
def test_a_users_function_may_use_a_bag_while_another_bag_awaits_its_turn(
    method, lock, waits_in, inner
):
    """It runs in a process of its own, since a deadlock would hang every later test."""
    code = f"""
import threading
from rpartpy import bagging
from rpartpy.ensemble import bag, growing
from rpartpy.methods.locks import {lock}
from tests.methods.examples import {method}
from tests.support import formula_for, mixed_data
def grow(method):
    return bagging(formula_for("anova"), mixed_data(0, 60), 2, method=method, n_jobs=1)
arrived, taken, original = threading.Event(), threading.Event(), {waits_in}
def pause(*arguments):
    arrived.set()
    taken.wait()
    return original(*arguments)
{waits_in} = pause
other = threading.Thread(target=lambda: grow({method}).importance(), daemon=True)
other.start()
arrived.wait()
with {lock}.hold():  # as a user's function does
    taken.set()
    grow("anova").{inner}
other.join()
print("done")
"""
    assert run_python(code, timeout=120) == "done\n"
