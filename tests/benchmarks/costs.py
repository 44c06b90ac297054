"""What has no peer: start-up, memory, scaling, and the search of many levels."""

import io
import os
import tempfile
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from rpartpy import Method, rpart
from rpartpy.methods.compiled import CompiledSplit
from rpartpy.methods.protocol import as_method

from ..support import run_python
from .data import friedman
from .peers import best_time
from .tables import duration

_SMALL_FIT = """
import sys, time
from tests.support import formula_for, mixed_data
from rpartpy import rpart
data, start = mixed_data(0), time.perf_counter()
rpart(formula_for(sys.argv[1]), data, method=sys.argv[1])
print(time.perf_counter() - start)
"""
_FIRST_CRITERION = """
import time
from rpartpy import ordinal, rpart
from tests.benchmarks.against_r import equation_3, friedman
formula, data = friedman(200, "class")
rpart(formula, data, method=ordinal)
start = time.perf_counter()
rpart(formula, data, method=ordinal.with_criterion(equation_3))
print(time.perf_counter() - start)
"""
_MEMORY = """
import re, sys
from rpartpy import rpart
from tests.benchmarks.data import friedman
formula, data = friedman(1_000_000)
def peak():
    size = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    return size / data.memory_usage().sum()
rpart(formula, data.head(5000))
open("/proc/self/clear_refs", "w").write("5")
before = peak()
rpart(formula, data, n_jobs=int(sys.argv[1]))
print(f"{peak() - before:.1f} times the input; the whole process, {peak():.1f}")
"""


def overheads():
    """Start-up, memory and scaling"""
    firsts = []
    for method in ("anova", "class", "exp"):
        with tempfile.TemporaryDirectory() as folder:
            firsts.append(
                float(run_python(_SMALL_FIT, method, env=os.environ | {"NUMBA_CACHE_DIR": folder}))
            )
    yield {
        "Cost": "First fit ever, by the slowest of three methods",
        "Measured": duration(max(firsts)),
    }
    code = "from rpartpy import *; rpart('Species ~ .', datasets.load('iris'))"
    yield {
        "Cost": "A new process after that: import and fit",
        "Measured": duration(best_time(lambda: run_python(code))),
    }
    yield {
        "Cost": "First fit with a new criterion",
        "Measured": duration(float(run_python(_FIRST_CRITERION))),
    }
    for threads in (2, 32):
        name = f"Peak memory that a fit adds, 1,000,000 x 20, {threads} threads"
        yield {"Cost": name, "Measured": run_python(_MEMORY, threads).strip()}
    for small, large in [
        ((20_000, 20), (200_000, 20)),
        ((100_000, 20), (1_000_000, 20)),
        ((20_000, 20), (20_000, 200)),
    ]:
        cases = [friedman(rows, predictors=predictors) for rows, predictors in (small, large)]
        times = [best_time(lambda case=case: rpart(*case)) for case in cases]
        name = "From {:,} x {} to {:,} x {}".format(*small, *large)
        yield {"Cost": name, "Measured": f"{times[1] / times[0]:.1f} times the time"}
    formula, data = friedman(3000, predictors=6)
    fit = rpart(formula, data, cp=0).prune(nsplit=60)

    def draw():
        fit.plot().figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    yield {
        "Cost": f"Draw {len(fit.rules())} leaves, and write a PNG",
        "Measured": duration(best_time(draw)),
    }


def many_levels():
    """The fast search of a factor's levels, beside the full one: 100 random tables each"""
    for name in ("class", "ordinal", "twoing"):
        full = as_method(name)
        fast = CompiledSplit(
            lambda *given, full=full: replace(full.split.describe(*given), full_search_levels=2)
        )
        for levels in (12, 16, 20):
            random, ratios = np.random.default_rng(levels), []
            for _ in range(100):
                shares = random.dirichlet(
                    [random.choice([0.5, 2, 50])] * random.integers(3, 9), levels
                )
                codes = random.integers(levels, size=600)
                data = {
                    "g": pd.Categorical(codes),
                    "y": (shares.cumsum(axis=1)[codes] < random.random((600, 1))).sum(axis=1),
                }
                fits = [
                    rpart(
                        "y ~ g",
                        data,
                        method=Method(full.init, full.eval, split),
                        maxdepth=1,
                        cp=-1,
                        xval=0,
                    )
                    for split in (fast, full.split)
                ]
                ratios.append(fits[0].splits.improve[0] / fits[1].splits.improve[0])
            shares = {
                "Found the best": np.mean(np.array(ratios) > 1 - 1e-9),
                "Mean share of its gain": np.mean(ratios),
                "Worst": min(ratios),
            }
            yield {
                "Method": name,
                "Levels": str(levels),
                **{key: f"{share:.1%}" for key, share in shares.items()},
            }
