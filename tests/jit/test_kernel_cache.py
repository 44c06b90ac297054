"""Whatever is wrong with the cache of compiled kernels, a fit still runs."""

import os
import re
import shutil

import pytest

from rpartpy._jit import cache

from ..support import ROOT, run_python

COMPILES = re.compile(r"^@(kernel|helper|inlined|Criterion)", re.MULTILINE)
NO_CACHES = shutil.ignore_patterns("__pycache__")

# One small kernel goes through the same cache as all the others.
CALL = """
import numpy as np
from rpartpy.methods.rates import poisson_deviances
print(poisson_deviances(np.array([[1.0, 0.0]]), np.ones(1)))
"""
REFUSE = """
import builtins, tempfile
def refuse(*arguments, **options):
    raise PermissionError("read-only file system")
"""


@pytest.fixture
def run(tmp_path):
    def run(code, **variables):
        return run_python(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), **variables})

    return run


def test_a_truncated_cache_is_mended_and_old_versions_go(run, tmp_path):
    assert run(CALL) == "[2.]\n"
    files = sorted(tmp_path.rglob("*.nb?"))
    assert [path.suffix for path in files] == [".nbc", ".nbi"]
    for path in files:
        stale = path.with_name(f"rates.old_0123abcd-12.py311.1{path.suffix}")
        stale.write_bytes(b"old"), path.write_bytes(path.read_bytes()[:20])
        assert run(CALL) == "[2.]\n"
        assert sorted(tmp_path.rglob("*.nb?")) == files and path.stat().st_size > 20


@pytest.mark.parametrize(
    "fault", ["tempfile.TemporaryFile = refuse", "import os; os.replace = refuse"]
)
def test_kernels_compile_where_the_cache_cannot_be_written(run, tmp_path, fault):
    assert run(REFUSE + fault + CALL) == "[2.]\n"
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_notebook_is_told_why_it_waits_and_only_then(run):
    code = "import sys; sys.modules['ipykernel'] = sys; sys.stderr = sys.stdout" + CALL
    assert "compiling for this machine" in run(code)
    assert run(code) == "[2.]\n"


def test_compiling_leaves_the_garbage_collector_alone(run):
    code = "import gc; gc.disable = gc.freeze = gc.enable = lambda: print('touched')\n"
    assert run("import numba, pandas\n" + code + CALL).startswith("[2.]\n")


def test_numba_without_its_compiler_is_refused(run):
    code = """
from rpartpy import rpart
try:
    rpart("y ~ x", {"x": range(40), "y": range(40)})
except RuntimeError as error:
    print(error)
"""
    assert "cannot run with NUMBA_DISABLE_JIT" in run(code, NUMBA_DISABLE_JIT="1")


def test_a_damaged_block_of_a_cached_kernel_is_compiled_anew(run, tmp_path):
    assert run(CALL) == "[2.]\n"
    (path,) = tmp_path.rglob("*.nbc")
    sound = path.read_bytes()
    machine_code = sound.index(b"poisson_deviance")
    for start in (machine_code, len(sound) // 2):
        damaged = sound[:start] + bytes(4096) + sound[start + 4096 :]
        path.write_bytes(damaged)
        assert run(CALL) == "[2.]\n"
        assert path.read_bytes() != damaged


def test_every_file_of_compiled_code_is_in_the_digest(tmp_path):
    copy = shutil.copytree(ROOT / "rpartpy", tmp_path / "rpartpy", ignore=NO_CACHES)
    compiled = [path for path in copy.rglob("*.py") if COMPILES.search(path.read_text("utf-8"))]
    assert {path.parent.name for path in compiled} >= {"search", "builtin", "ensemble"}
    digests = {cache.digest_sources(copy)}
    for path in compiled:
        path.write_bytes(path.read_bytes() + b"# changed")
        digests.add(cache.digest_sources(copy))
    assert len(digests) == 1 + len(compiled)
