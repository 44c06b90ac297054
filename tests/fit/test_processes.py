"""Threads, forks, signals and terminals."""

import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from rpartpy import Method, anova, rpart
from rpartpy.base import progress

from ..support import METHODS, formula_for, mixed_data, run_python

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
FIT = """
from rpartpy import rpart
from tests.support import *
data = mixed_data(0, 20_000)
def fit():
    return str(rpart(formula_for("class"), data))
"""


def test_fits_from_several_threads_at_once():
    data = mixed_data(0, rows=6000)

    def fit(method):
        return rpart(formula_for(method), data, method=method).cptable.to_dict()

    with ThreadPoolExecutor(7) as pool:
        assert list(pool.map(fit, METHODS * 2)) == list(map(fit, METHODS * 2))


@on_posix
def test_a_fit_after_a_fork():
    code = """
import multiprocessing
wanted = fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(fit) == wanted)
"""
    assert run_python(FIT + code, timeout=120) == "True\n"


@on_posix
def test_ctrl_c_stops_a_fit_and_leaves_the_package_usable():
    code = """
import os, signal, threading
wanted, random = fit(), np.random.default_rng(0)
endless = pd.DataFrame(random.integers(20, size=(20_000, 300))).astype("category").add_prefix("v")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    rpart("v0 ~ .", endless, cp=0)
except KeyboardInterrupt:
    print(fit() == wanted, [each for each in threading.enumerate() if each.name == "rpartpy"])
"""
    assert run_python(FIT + code, timeout=120) == "True []\n"


def test_importing_and_fitting_are_light_and_silent():
    code = "import sys; fit(); print({'matplotlib', 'sklearn', 'tqdm'} & set(sys.modules))"
    assert run_python(FIT + code) == "set()\n"


@pytest.mark.parametrize(
    ("is_terminal", "wanted", "shows"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_a_progress_bar_shows_only_where_it_is_seen(iris, monkeypatch, is_terminal, wanted, shows):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    rpart("Species ~ .", iris)
    monkeypatch.setattr(sys, "stderr", stream)
    rpart("Species ~ .", iris)
    assert not stream.getvalue()
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_SHOWING", 0)
    rpart("Species ~ .", iris, progress=wanted)
    assert ("%|" in stream.getvalue()) == shows


def test_a_progress_bar_is_closed_if_the_error_function_raises(monkeypatch):
    def error(y, label, parms):
        raise RuntimeError("no loss")

    bar = Mock(n=0)
    monkeypatch.setattr(progress.Progress, "_open_bar", lambda self: bar)
    method = Method(anova.init, anova.eval, anova.split, error)
    # The traceback is kept, as a notebook keeps it, so garbage collection closes nothing.
    with pytest.raises(RuntimeError) as raised:
        rpart(formula_for("anova"), mixed_data(0, rows=100), method=method, progress=True)
    bar.close.assert_called_once()
    assert raised.match("no loss")
